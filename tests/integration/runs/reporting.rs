//! What a run reports, and what makes it fail before it publishes.

use std::path::Path;

use serde_json::json;

use super::{run_load, write_lines};
use crate::support::{Sandbox, list_files};

/// Each file has a total row, and a file of its own with no table.
fn create_inbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for day in 1..=3 {
        write_lines(
            &sandbox,
            &format!("in/{day}.csv"),
            &format!("name,dt,n / a,{day},1 / b,{day},2 / Total,,3"),
        );
        sandbox.write_file(&format!("in/empty-{day}.csv"), "");
    }
    sandbox
}

#[test]
fn repeated_lines_are_merged_and_warnings_are_counted() {
    let run = run_load(&create_inbox(), "in/", &[]).assert_success();
    assert_eq!(
        run.stderr
            .lines()
            .filter(|line| line.contains("likewise in 3 files"))
            .count(),
        2,
        "{run}"
    );
    assert_eq!(run.stderr.lines().count(), 3, "{run}");
    let expected =
        json!([{"code": "no_table", "count": 3, "message": "in/empty-1.csv holds no table"}]);
    assert_eq!(run.parse_result()["warnings"], expected);
}

#[test]
fn result_omits_lists_that_are_empty() {
    let result = run_load(&Sandbox::with_file("a.csv", "dt,n\n1,1\n"), "a.csv", &[]).parse_result();
    assert_eq!(
        result.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["partitions", "source_files", "rows"]
    );
}

#[test]
fn fail_on_warning_fails_for_all_or_the_named_codes() {
    let sandbox = create_inbox();
    for flags in [
        &["--fail-on-warning"][..],
        &["--fail-on-warning", "rows_rejected,no_table"],
    ] {
        run_load(&sandbox, "in/", flags).assert_failure(2, &["no_table (3)"]);
    }
    let params = json!({"inputs": "in/", "dest": "-", "fail_on_warning": true});
    sandbox
        .load_with_params(&sandbox.resolve_path(""), &params)
        .assert_failure(2, &["fail_on_warning"]);
    assert!(!sandbox.resolve_path("lake").exists());
    run_load(&sandbox, "in/", &["--fail-on-warning=rows_rejected"]).assert_success();
}

#[test]
fn fail_on_warning_accepts_every_code_and_rejects_a_misspelled_one() {
    let mut codes = Vec::new();
    for directory in ["src", "crates/tablefile-reader/src"] {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory);
        for file in list_files(&root)
            .iter()
            .filter(|file| file.ends_with(".rs"))
        {
            let source = std::fs::read_to_string(root.join(file)).unwrap();
            for rest in source.split("DiagnosticCode::new(\"").skip(1) {
                codes.push(rest.split_once('"').unwrap().0.to_owned());
            }
        }
    }
    let sandbox = create_inbox();
    let flag = format!("--fail-on-warning={}", codes.join(","));
    run_load(&sandbox, "in/", &[&flag]).assert_failure(2, &["no_table (3)"]);
    run_load(&sandbox, "in/", &["--fail-on-warning=no_tabel"])
        .assert_failure(2, &["not \"no_tabel\""]);
}

#[test]
fn fail_on_warning_sees_warnings_about_the_destination() {
    let sandbox = Sandbox::with_file("lake/dt=1/data.json", "{\"dt\":1,\"old\":1}\n");
    write_lines(&sandbox, "a.csv", "dt,new / 2,1");
    run_load(&sandbox, "a.csv", &["--fail-on-warning"]).assert_failure(2, &["json_schema_differs"]);
    assert!(!sandbox.resolve_path("lake/dt=2").exists());
}

#[test]
fn aggregate_check_is_evaluated_on_all_rows_or_on_none() {
    let sandbox = Sandbox::with_file("a.csv", "dt,n\n1,1\n2,5\n");
    sandbox.write_file("empty.csv", "dt,n\n");
    run_load(
        &sandbox,
        "a.csv",
        &["--check", "count(*) > 1 AND sum(n) = 6", "--check", "n > 0"],
    )
    .assert_success();
    run_load(&sandbox, "a.csv", &["--check", "count(*) > 100"])
        .assert_failure(2, &["count(*) > 100", "2 rows"]);
    run_load(&sandbox, "empty.csv", &["--check", "count(n) > 0"]).assert_failure(2, &["0 rows"]);
    run_load(
        &sandbox,
        "empty.csv",
        &["--check", "count(*) < 9", "--check", "n > 0"],
    )
    .assert_success();
}

#[test]
fn sql_that_combines_rows_is_rejected_with_shard() {
    let sandbox = Sandbox::with_file("a.csv", "dt,n\n1,1\n");
    for flags in [
        ["--sql", "SELECT dt, sum(n) FROM src GROUP BY ALL"],
        ["--sql", "FROM src LIMIT 1"],
        ["--check", "count(*) > 0"],
    ] {
        run_load(
            &sandbox,
            "a.csv",
            &[&flags[..], &["--shard", "1/2"]].concat(),
        )
        .assert_failure(2, &["one shard's rows", "two stages", "Parquet"]);
    }
    run_load(
        &sandbox,
        "a.csv",
        &[
            "--sql",
            "FROM src JOIN range(3) AS r(n) USING (n)",
            "--shard",
            "1/2",
        ],
    )
    .assert_success();
}
