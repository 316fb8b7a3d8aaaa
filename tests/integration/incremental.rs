//! Each file is loaded exactly once, whatever happens between runs, and is purged only when no data is lost.

use std::time::Duration;

use serde_json::json;

use crate::support::{RunOutput, Sandbox, build_zip, list_files};

const LOAD_ARGS: [&str; 10] = [
    "load",
    "in/",
    "--partition-by",
    "day",
    "--dest",
    "out",
    "--state",
    "state.json",
    "--mode",
    "append",
];

fn write_input(sandbox: &Sandbox, name: &str, day: u32, id: u32, modified_epoch_days: u64) {
    sandbox.write_file(&format!("in/{name}"), format!("day,id\n{day},{id}\n"));
    sandbox.set_modified(&format!("in/{name}"), modified_epoch_days * 86_400);
}

fn run_load(sandbox: &Sandbox, flags: &[&str]) -> RunOutput {
    sandbox.run_cli(&[&LOAD_ARGS, flags].concat())
}

fn read_output_ids(sandbox: &Sandbox) -> Vec<u64> {
    let lines: String = sandbox.read_files("out").into_values().collect();
    let mut ids: Vec<_> = lines
        .lines()
        .map(|line| {
            serde_json::from_str::<serde_json::Value>(line).unwrap()["id"]
                .as_u64()
                .unwrap()
        })
        .collect();
    ids.sort();
    ids
}

#[test]
fn late_files_are_loaded_once() {
    let sandbox = Sandbox::new();
    write_input(&sandbox, "too-old.csv", 1, 9, 5);
    write_input(&sandbox, "a.csv", 1, 1, 20);
    run_load(&sandbox, &["--modified-since", "1970-01-11", "--dry-run"]).assert_success();
    assert!(!sandbox.resolve_path("state.json").exists());
    run_load(&sandbox, &["--modified-since", "1970-01-11"]).assert_success();
    assert_eq!(run_load(&sandbox, &[]).parse_result()["skipped"], true);
    run_load(&sandbox, &["--skip-on-empty"]).assert_failure(99, &["nothing to do"]);

    write_input(&sandbox, "late.csv", 1, 2, 10);
    write_input(&sandbox, "same-time.csv", 1, 3, 20);
    write_input(&sandbox, "a.csv", 1, 1, 21);
    let result = run_load(&sandbox, &["--modified-since", "1970-03-01"]).parse_result();
    assert_eq!(
        result["source_files"],
        json!(["in/late.csv", "in/same-time.csv"])
    );
    assert_eq!(read_output_ids(&sandbox), [1, 2, 3]);
}

#[test]
fn retry_duplicates_no_rows_when_run_crashed_before_state_write() {
    let sandbox = Sandbox::new();
    write_input(&sandbox, "a.csv", 1, 1, 1);
    run_load(&sandbox, &[]).assert_success();
    let first_state = sandbox.read_file("state.json");
    write_input(&sandbox, "b.csv", 2, 2, 2);
    run_load(&sandbox, &[]).assert_success();

    let expected_files = sandbox.read_files("out");
    run_load(sandbox.write_file("state.json", &first_state), &[]).assert_success();
    assert_eq!(sandbox.read_files("out"), expected_files);
    write_input(&sandbox, "c.csv", 1, 3, 3);
    run_load(sandbox.write_file("state.json", &first_state), &[]).assert_success();
    assert_eq!(read_output_ids(&sandbox), [1, 2, 3]);

    // This run fails with one of its two partitions written. Before the retry, a corrected input moves that row to
    // another partition.
    write_input(&sandbox, "d.csv", 4, 4, 4);
    write_input(&sandbox, "e.csv", 5, 5, 4);
    run_load(
        sandbox.write_file("out/day=5", "not a directory"),
        &["--threads", "1"],
    )
    .assert_failure(5, &["day=5"]);
    std::fs::remove_file(sandbox.resolve_path("out/day=5")).unwrap();
    write_input(&sandbox, "d.csv", 6, 4, 5);
    run_load(&sandbox, &[]).assert_success();
    assert_eq!(read_output_ids(&sandbox), [1, 2, 3, 4, 5]);
    assert!(
        list_files(&sandbox.resolve_path(""))
            .iter()
            .all(|name| !name.ends_with(".unfinished"))
    );
}

#[test]
fn lost_state_causes_no_deletion_or_duplication() {
    let sandbox = Sandbox::new();
    write_input(&sandbox, "a.csv", 1, 1, 1);
    run_load(&sandbox, &["--purge"]).assert_success();
    std::fs::remove_file(sandbox.resolve_path("state.json")).unwrap();
    write_input(&sandbox, "a.csv", 2, 2, 2);
    run_load(&sandbox, &["--purge"]).assert_failure(2, &["older than the destination"]);
    sandbox
        .run_cli(&[&LOAD_ARGS[..7], &["moved.json", "--mode", "append"]].concat())
        .assert_failure(2, &["check the state's path"]);
    assert_eq!(read_output_ids(&sandbox), [1]);
}

#[test]
fn concurrent_runs_load_each_row_once() {
    let sandbox = Sandbox::new();
    for round in 1..=6 {
        write_input(&sandbox, &format!("{round}a.csv"), 1, round * 2, 1);
        let concurrent_run = sandbox.build_command(&LOAD_ARGS).spawn().unwrap();
        sandbox.write_file(".staged", format!("day,id\n1,{}\n", round * 2 + 1));
        std::thread::sleep(Duration::from_millis(u64::from(round) * 5));
        std::fs::rename(
            sandbox.resolve_path(".staged"),
            sandbox.resolve_path(&format!("in/{round}b.csv")),
        )
        .unwrap();
        let exit_codes = [
            run_load(&sandbox, &[]).exit_code,
            sandbox
                .decode_output(concurrent_run.wait_with_output().unwrap())
                .exit_code,
        ];
        assert!(
            exit_codes.iter().all(|code| [0, 5].contains(code)),
            "{exit_codes:?}"
        );
    }
    run_load(&sandbox, &[]).assert_success();
    assert_eq!(read_output_ids(&sandbox), (2..=13).collect::<Vec<_>>());
}

#[test]
fn configuration_is_rejected_when_it_would_lose_or_duplicate_rows() {
    let sandbox = Sandbox::with_file("in/a.csv", "day,id\n1,1\n");
    sandbox
        .run_cli(&LOAD_ARGS[..8])
        .assert_failure(2, &["only the new rows", "mode to append"]);
    sandbox
        .run_cli(&[&LOAD_ARGS[..6], &LOAD_ARGS[8..]].concat())
        .assert_failure(2, &["again", "set state"]);
    sandbox
        .run_cli(&[&LOAD_ARGS[..6], &["--purge"]].concat())
        .assert_failure(2, &["purge needs state"]);
    sandbox
        .run_cli(
            &[
                &LOAD_ARGS[..6],
                &["--state", "in/state.json", "--mode", "append"],
            ]
            .concat(),
        )
        .assert_failure(2, &["next run"]);
    run_load(
        &sandbox,
        &["--sql", "SELECT error('injected failure') AS day"],
    )
    .assert_failure(4, &["injected failure"]);
    assert!(!sandbox.resolve_path("state.json").exists());
    run_load(sandbox.write_file("state.json", "{\"version\": 1"), &[])
        .assert_failure(2, &["not a state file"]);
    run_load(sandbox.write_file("state.json", "{\"version\": 99}"), &[])
        .assert_failure(2, &["upgrade"]);
    assert!(!sandbox.resolve_path("out").exists());
}

#[test]
fn state_format_1_is_readable() {
    let sandbox = Sandbox::with_file("in/a.csv", "day,id\n1,1\n");
    let file_entry = json!({"version": "any", "sha256": "e4fec3ec3d8142fe5ce4c307bb3328da2e6846b7acd30531584646cce85d9fd5", "may_be_purged": false});
    let path = sandbox
        .resolve_path("in/a.csv")
        .canonicalize()
        .unwrap()
        .display()
        .to_string();
    let state = json!({"version": 1, "modified_since": "2020-01-01T00:00:00Z", "lineage": "0123abcd", "batches": ["89abcdef"], "files": {path: file_entry}});
    sandbox
        .write_file("state.json", state.to_string())
        .write_file("in/b.csv", "day,id\n1,2\n");
    run_load(&sandbox, &[]).assert_success();
    assert_eq!(read_output_ids(&sandbox), [2]);
    assert!(list_files(&sandbox.resolve_path("out"))[0].starts_with("day=1/data.000002-0123abcd-"));
}

#[test]
fn purge_keeps_partially_loaded_files() {
    let sandbox = Sandbox::new();
    write_input(&sandbox, "too-old.csv", 1, 9, 5);
    write_input(&sandbox, "complete.csv", 1, 1, 20);
    sandbox.write_file("in/rejects.csv", "day,id\n1,2\n1,2,3\n1,3\n");
    let member = b"day,id\n1,4\n";
    sandbox.write_file(
        "in/mixed.zip",
        build_zip(&[("report.csv", member), ("notes.txt", member)]),
    );
    sandbox
        .write_file("in/empty.csv", "")
        .write_file("in/sparse.csv", "id,day\nAnn,1\nBob,1\n,2\n");
    let flags = [
        "--purge",
        "--modified-since",
        "1970-01-11",
        "--max-rejects",
        "1",
        "--filename-pattern",
        r"\.csv$",
    ];
    run_load(&sandbox, &[&flags[..], &["--dry-run"]].concat()).assert_success();
    assert_eq!(list_files(&sandbox.resolve_path("in")).len(), 6);
    assert_eq!(
        run_load(&sandbox, &flags)
            .assert_stderr_contains(&["rejected rows", "members that were not read"])
            .parse_result()["purged"],
        1
    );
    assert_eq!(
        list_files(&sandbox.resolve_path("in")),
        [
            "empty.csv",
            "mixed.zip",
            "rejects.csv",
            "sparse.csv",
            "too-old.csv"
        ]
    );
}

#[test]
fn purge_keeps_workbook_when_sheet_is_unread() {
    let sandbox = Sandbox::new();
    for (name, nonempty_sheet_count) in [("one.xlsx", 1), ("two.xlsx", 2)] {
        let mut workbook = rust_xlsxwriter::Workbook::new();
        for sheet_index in 0..2 {
            let sheet = workbook.add_worksheet();
            if sheet_index < nonempty_sheet_count {
                sheet
                    .write_row(0, 0, ["day", "id"])
                    .unwrap()
                    .write_row(1, 0, [1, 1])
                    .unwrap();
            }
        }
        sandbox.write_file(&format!("in/{name}"), workbook.save_to_buffer().unwrap());
        sandbox.set_modified(&format!("in/{name}"), 0);
    }
    run_load(
        &sandbox,
        &["--purge", "--read-options", r#"{"types": {"day": "INT"}}"#],
    )
    .assert_success();
    assert_eq!(list_files(&sandbox.resolve_path("in")), ["two.xlsx"]);
}

#[test]
fn later_run_keeps_earlier_rejects() {
    let sandbox = Sandbox::with_file("in/a.csv", "day,id\n1,1\n1,2,3\n1,4\n");
    run_load(&sandbox, &["--rejects", "bad/rows.json"]).assert_success();
    run_load(
        sandbox.write_file("in/b.csv", "day,id\n2,5\n"),
        &["--rejects", "bad/rows.json"],
    )
    .assert_success();
    let rejects: Vec<_> = sandbox.read_files("bad").into_values().collect();
    assert!(
        rejects.len() == 1 && rejects[0].contains("1,2,3"),
        "{rejects:?}"
    );
}
