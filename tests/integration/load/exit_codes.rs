//! Exit codes and messages of runs that do not succeed.

use std::io::{BufRead, BufReader};

use insta::assert_snapshot;
use serde_json::json;

use super::{COSTS_CSV, run_load};
use crate::support::{Sandbox, send_signal};

#[test]
fn empty_load_exits_99_only_when_skip_on_empty_is_set() {
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV);
    std::fs::create_dir(sandbox.resolve_path("empty")).unwrap();
    sandbox
        .run_cli(&["load", "empty", "--dest", "out"])
        .assert_failure(2, &["empty"]);
    sandbox
        .run_cli(&["load", "empty", "--dest", "out", "--skip-on-empty"])
        .assert_failure(99, &["nothing to do"]);
    let empty_query_flag = "--sql=FROM src WHERE false";
    assert_eq!(
        run_load(&sandbox, &[empty_query_flag]).parse_result()["partitions"],
        json!([])
    );
    run_load(&sandbox, &[empty_query_flag, "--skip-on-empty"])
        .assert_failure(99, &["nothing to do"]);
    run_load(&sandbox, &[empty_query_flag, "--fail-on-empty"])
        .assert_failure(2, &["fail_on_empty"]);
    assert!(sandbox.read_files("out").is_empty());
}

#[test]
fn query_error_lists_files_and_columns_and_omits_sql() {
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV);
    let sql = "SELECT 'hunter2', price FROM src";
    assert_snapshot!(run_load(&sandbox, &["--source", "acme", "--sql", sql]), @r#"
    exit 4
    --- stderr
    error: source "acme": the query fails: Binder Error: Referenced column "price" not found in FROM clause!
        Candidate bindings: "region"
        files: "in.csv"
        src: "dt" DATE, "region" VARCHAR, "cost" DOUBLE
    "#);
    run_load(&sandbox, &["--sql", sql, "-L", "debug"]).assert_stderr_contains(&["hunter2"]);
}

#[test]
fn signal_stops_query_and_leaves_no_files() {
    for (signal, exit_code) in [("TERM", 143), ("INT", 130)] {
        let sandbox = Sandbox::with_file("in.csv", format!("A title\n{COSTS_CSV}"));
        let long_running_sql = "SELECT sum(hash(range)) AS n FROM range(1000000000000000), src";
        let mut child = sandbox
            .build_command(&["load", "in.csv", "--dest", "out", "--sql", long_running_sql])
            .spawn()
            .unwrap();
        // The title row is logged after the input has been read.
        let mut log = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map(Result::unwrap);
        assert!(log.any(|line| line.contains("title")));
        send_signal(&child, signal);
        let mut run = sandbox.decode_output(child.wait_with_output().unwrap());
        run.stderr = log.last().unwrap();
        assert_eq!(run.stderr, "error: stopped by a signal");
        run.assert_failure(exit_code, &["stopped by a signal"]);
        assert_eq!(
            (sandbox.read_files("").len(), sandbox.count_temp_files()),
            (1, 0)
        );
    }
}

#[test]
fn layout_error_exits_3_with_location_and_hint() {
    let run = Sandbox::with_file("in.csv", "firm,n\nShell,10\nBP,20\nTotal,15\n")
        .load_to_stdout(&["in.csv"]);
    assert_snapshot!(run, @r#"
    exit 3
    --- stderr
    error: in.csv, line 4: "Total,15" is labelled as a total, but no column adds up to it, such as "n"
    hint: check that no rows are missing; in read_options, totals: "skip" skips totals without a check, skip_footer: 1 drops this row and those below it, and skip_footer: 0 keeps it as data
    "#);
}
