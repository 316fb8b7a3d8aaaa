//! `mode: append` with files that are sent again, and what `purge` deletes.

use serde_json::json;

use super::{list_members, read_column, run_append, write_lines};
use crate::support::{Sandbox, list_files};

#[test]
fn changed_file_fails_unless_rows_have_their_file() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,id\n1,1\n");
    run_append(&sandbox, &[]).assert_success();
    write_lines(&sandbox, "in/a.csv", "dt,id / 1,2");
    run_append(&sandbox, &[]).assert_failure(
        2,
        &["has changed since it was appended", "in/a.csv", "sync"],
    );
    run_append(&sandbox, &["--read-options", r#"{"row_origin": true}"#]).assert_success();
    assert_eq!(read_column(&sandbox, "id"), json!([1, 2]));
}

#[test]
fn file_that_had_no_rows_may_change() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,id\n");
    run_append(&sandbox, &[]).assert_success();
    write_lines(&sandbox, "in/a.csv", "dt,id / 1,2");
    run_append(&sandbox, &[]).assert_success();
    assert_eq!(read_column(&sandbox, "id"), json!([2]));
}

#[test]
fn duplicate_is_not_appended_unless_the_job_dates_its_rows() {
    let sandbox = Sandbox::new();
    for name in ["in/r.csv", "in/r (1).csv"] {
        write_lines(&sandbox, name, "dt,id / 1,1");
        sandbox.set_modified(name, 0);
    }
    let result = run_append(&sandbox, &["--purge"]).parse_result();
    assert_eq!(
        list_members(&result, "duplicate_files", "path"),
        json!(["in/r (1).csv"])
    );
    assert_eq!(
        (read_column(&sandbox, "id"), &result["purged"]),
        (json!([1]), &json!(2))
    );

    write_lines(&sandbox, "in/s.csv", "dt,id / 1,1");
    run_append(
        &sandbox,
        &[
            "--sql",
            "SELECT {{ ds_nodash }} AS dt, id FROM src",
            "--logical-date",
            "2026-03-01",
        ],
    )
    .assert_success();
    write_lines(&sandbox, "in/t.csv", "dt,id / 1,1");
    run_append(&sandbox, &["--allow-duplicate-files"]).assert_success();
    assert_eq!(read_column(&sandbox, "id"), json!([1, 1, 1]));
}

#[test]
fn purge_leaves_recent_file_to_a_later_run() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,id\n1,1\n");
    assert_eq!(
        run_append(&sandbox, &["--purge"]).parse_result()["purged"],
        0
    );
    sandbox.set_modified("in/a.csv", 0);
    assert_eq!(
        run_append(&sandbox, &["--purge"]).parse_result()["purged"],
        1
    );
    assert_eq!(read_column(&sandbox, "id"), json!([1]));
}

#[test]
fn purge_keeps_bad_file_and_file_with_no_table() {
    let sandbox = Sandbox::new();
    for (name, lines) in [
        ("a.csv", "dt,id / 1,1"),
        ("error.csv", "Error 503: service unavailable"),
        ("other.csv", "x,y,z / 1,2,3"),
    ] {
        write_lines(&sandbox, &format!("in/{name}"), lines);
        sandbox.set_modified(&format!("in/{name}"), 0);
    }
    run_append(&sandbox, &["--purge", "--max-bad-files", "2"]).assert_success();
    assert_eq!(
        list_files(&sandbox.resolve_path("in")),
        ["error.csv", "other.csv"]
    );
}

#[test]
fn purge_keeps_file_of_which_columns_omits_a_key() {
    let sandbox = Sandbox::new();
    let records = [
        ("complete", json!({"dt": 1, "s": {"a": 1}})),
        ("key", json!({"dt": 1, "b": 2})),
        ("member", json!({"dt": 1, "s": {"a": 1, "b": 2}})),
    ];
    for (name, record) in records {
        sandbox.write_file(&format!("in/{name}.json"), record.to_string());
        sandbox.set_modified(&format!("in/{name}.json"), 0);
    }
    let options = json!({"columns": {"dt": "INTEGER", "s": "STRUCT(a INTEGER)"}}).to_string();
    run_append(&sandbox, &["--purge", "--read-options", &options])
        .assert_success()
        .assert_stderr_contains(&["omits"]);
    assert_eq!(
        list_files(&sandbox.resolve_path("in")),
        ["key.json", "member.json"]
    );
}

#[test]
fn purge_keeps_file_of_which_the_contract_ignores_a_column() {
    let contract = "{version: 1, columns: [{name: dt, type: BIGINT}, {name: id, type: BIGINT}], extra_columns: ignore}";
    let sandbox = Sandbox::with_file("contract.yaml", contract);
    for (name, lines) in [
        ("in/a.csv", "ID,dt / 1,1"),
        ("in/b.csv", "dt,id,note / 1,2,x"),
    ] {
        write_lines(&sandbox, name, lines);
        sandbox.set_modified(name, 0);
    }
    run_append(&sandbox, &["--purge", "--contract", "contract.yaml"]).assert_success();
    assert_eq!(list_files(&sandbox.resolve_path("in")), ["b.csv"]);
}
