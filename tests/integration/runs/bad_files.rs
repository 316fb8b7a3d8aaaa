//! One bad file neither hides the others nor has to block the good ones.

use serde_json::json;

use super::{list_members, read_column, run_append, run_load, run_sync, write_lines};
use crate::support::{RunOutput, Sandbox};

const BAD_PATHS: [&str; 4] = ["in/a.csv", "in/c.csv.gz", "in/e.csv", "in/f.json"];

/// Two good files, and files that are of another report, truncated, invalid, and of another format.
fn create_inbox() -> Sandbox {
    let sandbox = Sandbox::with_file("in/c.csv.gz", b"\x1f\x8b\x08 truncated");
    write_lines(&sandbox, "in/a.csv", "dt,id,other / 1,9,x");
    write_lines(&sandbox, "in/b.csv", "dt,id / 1,1");
    write_lines(&sandbox, "in/d.csv", "dt,id / 2,2");
    write_lines(&sandbox, "in/e.csv", "dt,id / 3,3 / 3,many");
    write_lines(&sandbox, "in/f.json", r#"{"dt": 1, "id": 9}"#);
    sandbox
}

fn run_in_mode(sandbox: &Sandbox, mode: &str, flags: &[&str]) -> RunOutput {
    let flags = [
        &["--read-options", r#"{"types": {"id": "INTEGER"}}"#],
        flags,
    ]
    .concat();
    match mode {
        "sync" => run_sync(sandbox, &flags),
        "append" => run_append(sandbox, &flags),
        _ => run_load(sandbox, "in/", &flags),
    }
}

#[test]
fn error_names_every_bad_file() {
    for mode in ["replace", "append", "sync"] {
        let sandbox = create_inbox();
        run_in_mode(&sandbox, mode, &[])
            .assert_failure(3, &BAD_PATHS)
            .assert_stderr_contains(&["4 files cannot be read", "max_bad_files"]);
        run_in_mode(&sandbox, mode, &["--max-bad-files", "50%"])
            .assert_failure(3, &["max_bad_files allows 3"]);
        assert!(!sandbox.resolve_path("lake").exists());
    }
}

#[test]
fn good_files_are_loaded_and_bad_ones_are_tried_again() {
    for mode in ["replace", "append", "sync"] {
        let sandbox = create_inbox();
        for _ in 0..2 {
            let result = run_in_mode(&sandbox, mode, &["--max-bad-files", "4"]).parse_result();
            assert_eq!(
                list_members(&result, "bad_files", "path"),
                json!(BAD_PATHS),
                "{mode}"
            );
            assert_eq!(read_column(&sandbox, "id"), json!([1, 2]), "{mode}");
        }
        write_lines(&sandbox, "in/e.csv", "dt,id / 3,3");
        run_in_mode(&sandbox, mode, &["--max-bad-files", "3"]).assert_success();
        assert_eq!(read_column(&sandbox, "id"), json!([1, 2, 3]), "{mode}");
    }
}

#[test]
fn file_that_others_make_readable_is_not_bad() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt;n\n1;1.200\n");
    write_lines(&sandbox, "in/b.csv", "dt;n / 2;2,5 / 2;3,5");
    let result = run_load(&sandbox, "in/", &["--max-bad-files", "1"]).parse_result();
    assert_eq!(
        (result.get("bad_files"), read_column(&sandbox, "n")),
        (None, json!([1200.0, 2.5, 3.5]))
    );
}

#[test]
fn run_with_no_state_fails_when_every_file_is_bad() {
    let sandbox = Sandbox::with_file("in/a.csv.gz", b"\x1f\x8b\x08 truncated");
    run_load(&sandbox, "in/", &["--max-bad-files", "5"]).assert_failure(3, &["in/a.csv.gz"]);
}

#[test]
fn contract_errors_of_several_files_share_their_heading() {
    let contract = "version: 1\ncolumns: [{name: dt, type: BIGINT}, {name: id, type: BIGINT}]\n";
    let sandbox = Sandbox::with_file("contract.yaml", contract);
    write_lines(&sandbox, "in/a.csv", "dt,code / 1,1");
    write_lines(&sandbox, "in/b.csv", "dt,code / 2,2");
    let output = run_sync(&sandbox, &["--contract", "contract.yaml"]);
    let output = output.assert_failure(3, &["in/a.csv", "in/b.csv"]);
    assert_eq!(output.stderr.matches("from its contract").count(), 1);
}
