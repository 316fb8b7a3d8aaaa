//! Overlapping reports: each partition takes the rows of one.

use serde_json::json;

use super::{assert_equals_clean_run, read_column, run_append, run_load, run_sync, write_lines};
use crate::support::Sandbox;

#[test]
fn older_report_that_arrives_late_does_not_overwrite_newer_rows() {
    let sandbox = Sandbox::new();
    let flags = [
        "--sql",
        "SELECT dt, sum(n) AS n FROM src GROUP BY dt",
        "--latest-by",
        "max(dt)",
    ];
    for (name, lines) in [
        ("c", "dt,n / 3,30 / 4,30"),
        ("a", "dt,n / 1,10 / 2,10"),
        ("b", "dt,n / 2,20 / 2,1 / 3,20"),
    ] {
        write_lines(&sandbox, &format!("in/{name}.csv"), lines);
        run_sync(&sandbox, &flags).assert_success();
    }
    assert_eq!(read_column(&sandbox, "n"), json!([10, 21, 30, 30]));
    assert_equals_clean_run(&sandbox, &flags);
    run_sync(&sandbox, &[&flags[..], &["--forget", "b.csv"]].concat()).assert_success();
    assert_eq!(read_column(&sandbox, "n"), json!([10, 10, 30, 30]));
}

#[test]
fn tie_is_broken_by_modification_time_and_then_by_name() {
    let sandbox = Sandbox::new();
    for (name, seconds) in [("a", 200), ("b", 200), ("c", 100)] {
        let path = format!("in/{name}.csv");
        write_lines(&sandbox, &path, &format!("dt,name / 1,{name}"));
        sandbox.set_modified(&path, seconds);
    }
    for (latest_by, expected) in [
        ("max(dt)", "b"),
        ("max(_file)", "c"),
        ("-epoch(max(_modified))", "c"),
    ] {
        run_load(&sandbox, "in/", &["--latest-by", latest_by]).assert_success();
        assert_eq!(
            sandbox.read_file("lake/dt=1/data.json"),
            format!("{{\"dt\":1,\"name\":\"{expected}\"}}\n")
        );
    }
}

#[test]
fn expression_must_give_each_file_one_value() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,n\n1,1\n2,2\n");
    run_load(&sandbox, "in/", &["--latest-by", "dt"])
        .assert_failure(2, &["several values", "in/a.csv"]);
    run_load(&sandbox, "in/", &["--latest-by", "max(dt) FILTER (n > 5)"])
        .assert_failure(2, &["is NULL for in/a.csv"]);
    run_load(&sandbox, "in/", &["--latest-by", "max(day)"])
        .assert_failure(4, &["latest_by", "day"]);
    run_append(&sandbox, &["--latest-by", "max(dt)"]).assert_failure(2, &["only one run's files"]);
}

#[test]
fn touched_input_keeps_its_rank_in_sync() {
    let sandbox = Sandbox::new();
    for (name, lines, seconds) in [
        ("in/a.csv", "dt,n / 1,1000", 100),
        ("in/a_v2.csv", "dt,n / 1,10", 200),
    ] {
        write_lines(&sandbox, name, lines);
        sandbox.set_modified(name, seconds);
    }
    run_sync(&sandbox, &["--latest-by", "max(dt)"]).assert_success();
    sandbox.set_modified("in/a.csv", 300);
    for flags in [&[][..], &["--reload"]] {
        run_sync(&sandbox, &[&["--latest-by", "max(dt)"], flags].concat()).assert_success();
        assert_eq!(read_column(&sandbox, "n"), json!([10]));
    }
}

#[test]
fn latest_file_without_result_rows_is_a_warning() {
    for (name, lines, is_latest) in [
        ("in/3.csv", "sku,stock", true),
        ("in/3.csv", "sku,stock / A,0", true),
        ("in/1.csv", "sku,stock", false),
    ] {
        let sandbox = Sandbox::with_file("in/2.csv", "sku,stock\nA,5\nB,7\n");
        write_lines(&sandbox, name, lines);
        let output = sandbox.run_cli(&[
            "load",
            "in/",
            "--latest-by",
            "max(_file)",
            "--sql",
            "FROM src WHERE stock > 0",
            "--fail-on-warning",
            "--dest-file",
            "stock.json",
        ]);
        if is_latest {
            output.assert_failure(2, &["in/3.csv gives no rows", "in/2.csv"]);
        }
        assert_eq!(sandbox.resolve_path("stock.json").exists(), !is_latest);
    }
}
