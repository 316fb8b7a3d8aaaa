//! The result line and the log of a successful run.

use super::{COSTS_CSV, run_load};
use crate::support::Sandbox;

#[test]
fn dry_run_returns_result_and_publishes_nothing() {
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV);
    let dry_run_result = run_load(
        &sandbox,
        &[
            "--partition-by",
            "dt",
            "--dry-run",
            "--rejects",
            "bad.jsonl",
        ],
    )
    .parse_result();
    assert!(!sandbox.resolve_path("out").exists() && !sandbox.resolve_path("bad.jsonl").exists());
    let load_result = run_load(&sandbox, &["--partition-by", "dt"]).parse_result();
    assert_eq!(
        [&dry_run_result["partitions"], &dry_run_result["rows"]],
        [&load_result["partitions"], &load_result["rows"]]
    );
}

#[test]
fn xcom_file_contains_result_line_only_when_load_succeeds() {
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV);
    run_load(
        &sandbox,
        &["--xcom-file", "xcom/return.json", "--sql", "SELECT nothing"],
    )
    .assert_failure(4, &["\"nothing\""]);
    assert!(!sandbox.resolve_path("xcom/return.json").exists());
    assert_eq!(
        run_load(&sandbox, &["--xcom-file", "xcom/return.json"])
            .assert_success()
            .stdout,
        sandbox.read_file("xcom/return.json")
    );
}

#[test]
fn skipped_rows_and_warnings_are_logged() {
    let text = "item,n,amount\na,1,10\nb,3,20\n,4,30\n";
    let run = Sandbox::with_file("in.csv", text).load_to_stdout(&["in.csv"]);
    run.assert_success().assert_stderr_contains(&[
        "line 4 (total)",
        "warning",
        "sums of their columns",
    ]);
}
