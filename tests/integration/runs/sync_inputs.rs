//! `mode: sync` with corrected, late, repeated, deleted and forgotten inputs.

use serde_json::json;

use super::{
    assert_equals_clean_run, list_members, read_column, run_append, run_sync, write_lines,
};
use crate::support::{S3Server, Sandbox, build_zip, list_files};

fn create_synced_lake() -> Sandbox {
    let sandbox = Sandbox::new();
    write_lines(
        &sandbox,
        "in/a.csv",
        "dt,id / 2026-03-01,a / 2026-03-01,b / 2026-03-01,c",
    );
    write_lines(&sandbox, "in/b.csv", "dt,id / 2026-03-02,d");
    run_sync(&sandbox, &[]).assert_success();
    sandbox
}

fn count_copies(sandbox: &Sandbox) -> usize {
    list_files(&sandbox.resolve_path("state/.sync.json.inputs")).len()
}

#[test]
fn corrected_file_replaces_its_rows_and_empty_partition_is_deleted() {
    let sandbox = create_synced_lake();
    write_lines(&sandbox, "in/a.csv", "dt,id / 2026-03-03,a / 2026-03-03,B");
    let result = run_sync(&sandbox, &[]).parse_result();
    assert_eq!(read_column(&sandbox, "id"), json!(["d", "B", "a"]));
    assert_eq!(
        list_members(&result, "partitions", "dt"),
        json!(["2026-03-03"])
    );
    assert_eq!(
        list_members(&result, "deleted_partitions", "dt"),
        json!(["2026-03-01"])
    );
    assert!(!sandbox.resolve_path("lake/dt=2026-03-01").exists());
    assert_eq!(count_copies(&sandbox), 2);
}

#[test]
fn late_row_joins_its_day_although_the_earlier_input_is_gone() {
    let sandbox = create_synced_lake();
    std::fs::remove_file(sandbox.resolve_path("in/a.csv")).unwrap();
    assert_eq!(run_sync(&sandbox, &[]).parse_result()["skipped"], true);
    write_lines(
        &sandbox,
        "in/c.csv",
        "dt,id / 2026-03-01,late / 2026-03-03,e",
    );
    let result = run_sync(&sandbox, &[]).parse_result();
    assert_eq!(
        read_column(&sandbox, "id"),
        json!(["a", "b", "c", "late", "d", "e"])
    );
    assert_eq!(result["source_files"], json!(["in/a.csv", "in/c.csv"]));
    assert_eq!(
        list_members(&result, "replaced_partitions", "dt"),
        json!(["2026-03-01"])
    );
}

#[test]
fn duplicate_is_reported_once_and_loaded_only_when_its_original_changes() {
    let sandbox = create_synced_lake();
    sandbox.write_file("in/b (1).csv", sandbox.read_file("in/b.csv"));
    let result = run_sync(&sandbox, &[]).parse_result();
    assert_eq!(
        result["duplicate_files"],
        json!([{"path": "in/b (1).csv", "duplicate_of": "in/b.csv"}])
    );
    assert_eq!(result["partitions"], json!([]));
    assert_eq!(
        run_sync(&sandbox, &[])
            .parse_result()
            .get("duplicate_files"),
        None
    );

    run_sync(&sandbox, &["--allow-duplicate-files"]).assert_success();
    assert_equals_clean_run(&sandbox, &[]);
    run_sync(&sandbox, &[]).assert_success();
    assert_eq!(read_column(&sandbox, "id"), json!(["a", "b", "c", "d"]));
    write_lines(&sandbox, "in/b.csv", "dt,id / 2026-03-02,e");
    run_sync(&sandbox, &[])
        .assert_success()
        .assert_stderr_contains(&["in/b (1).csv is now loaded"]);
    assert_equals_clean_run(&sandbox, &[]);
}

#[test]
fn equal_files_are_both_loaded_when_their_names_give_the_date() {
    let sandbox = Sandbox::new();
    let flags = [
        "--read-options",
        r#"{"filename_columns": "(?P<dt>\\d{4}-\\d\\d-\\d\\d)"}"#,
    ];
    for name in ["in/2026-03-01.csv", "in/2026-03-02.csv"] {
        write_lines(&sandbox, name, "sku,stock / a,1");
        run_sync(&sandbox, &flags).assert_success();
    }
    assert_eq!(
        read_column(&sandbox, "dt"),
        json!(["2026-03-01", "2026-03-02"])
    );
}

#[test]
fn forgotten_input_loses_its_rows_and_its_copy_until_it_is_delivered_again() {
    let sandbox = create_synced_lake();
    let result = run_sync(&sandbox, &["--forget", "a.*", "--skip-on-empty"]).parse_result();
    assert_eq!(
        list_members(&result, "deleted_partitions", "dt"),
        json!(["2026-03-01"])
    );
    run_sync(&sandbox, &["--reload"]).assert_success();
    assert_eq!(
        (read_column(&sandbox, "id"), count_copies(&sandbox)),
        (json!(["d"]), 1)
    );

    write_lines(&sandbox, "in/a.csv", "dt,id / 2026-03-01,z");
    run_sync(&sandbox, &["--forget", "missing.csv"])
        .assert_success()
        .assert_stderr_contains(&["matches no input"]);
    assert_equals_clean_run(&sandbox, &[]);
    run_sync(&sandbox, &["--forget", "*"]).assert_success();
    assert_eq!(
        (read_column(&sandbox, "id"), count_copies(&sandbox)),
        (json!([]), 0)
    );
}

#[test]
fn changed_settings_rebuild_from_copies_and_publish_only_what_differs() {
    let sandbox = create_synced_lake();
    std::fs::remove_dir_all(sandbox.resolve_path("in")).unwrap();
    std::fs::create_dir(sandbox.resolve_path("in")).unwrap();
    let result = run_sync(&sandbox, &["--sql", "FROM src WHERE id <> 'b'"]).parse_result();
    assert_eq!(
        list_members(&result, "partitions", "dt"),
        json!(["2026-03-01"])
    );
    assert_eq!(read_column(&sandbox, "id"), json!(["a", "c", "d"]));
    let result = run_sync(&sandbox, &["--output-format", "csv"]).parse_result();
    assert_eq!(result.get("deleted_partitions"), None);
    assert_eq!(
        list_members(&result, "replaced_partitions", "dt"),
        json!(["2026-03-01", "2026-03-02"])
    );
    assert_eq!(
        list_files(&sandbox.resolve_path("lake")),
        ["dt=2026-03-01/data.csv", "dt=2026-03-02/data.csv"]
    );
}

#[test]
fn changed_filename_pattern_keeps_rows_of_earlier_inputs() {
    let sandbox = Sandbox::new();
    sandbox.write_file(
        "in/a.zip",
        build_zip(&[("1.csv", b"dt,id\n1,1\n"), ("notes.txt", b"see below")]),
    );
    write_lines(&sandbox, "in/x1.csv", "dt,id / 1,2");
    run_sync(&sandbox, &["--filename-pattern", "1.csv"]).assert_success();
    std::fs::remove_file(sandbox.resolve_path("in/a.zip")).unwrap();
    write_lines(&sandbox, "in/x2.csv", "dt,id / 1,3");
    run_sync(&sandbox, &["--filename-pattern", "2.csv"]).assert_success();
    assert_eq!(read_column(&sandbox, "id"), json!([1, 2, 3]));
}

#[test]
fn error_message_instead_of_a_loaded_report_keeps_its_rows() {
    let sandbox = create_synced_lake();
    write_lines(&sandbox, "in/b.csv", "Error 503: service unavailable");
    run_sync(&sandbox, &[]).assert_failure(3, &["in/b.csv", "get the file again"]);
    let result = run_sync(&sandbox, &["--max-bad-files", "1"]).parse_result();
    assert_eq!(
        list_members(&result, "bad_files", "path"),
        json!(["in/b.csv"])
    );
    assert_eq!(read_column(&sandbox, "id"), json!(["a", "b", "c", "d"]));
    write_lines(&sandbox, "in/b.csv", "dt,id");
    run_sync(&sandbox, &[]).assert_success();
    assert_eq!(read_column(&sandbox, "id"), json!(["a", "b", "c"]));
}

#[test]
fn changed_or_missing_copy_fails_until_reload() {
    let sandbox = create_synced_lake();
    for name in list_files(&sandbox.resolve_path("state/.sync.json.inputs")) {
        write_lines(
            &sandbox,
            &format!("state/.sync.json.inputs/{name}"),
            "dt,id / 2026-03-01,x",
        );
    }
    write_lines(&sandbox, "in/c.csv", "dt,id / 2026-03-01,late");
    run_sync(&sandbox, &[]).assert_failure(2, &["in/a.csv", "has been changed"]);
    std::fs::remove_dir_all(sandbox.resolve_path("state/.sync.json.inputs")).unwrap();
    run_sync(&sandbox, &[]).assert_failure(2, &["in/a.csv", "is missing"]);
    run_sync(&sandbox, &["--reload"]).assert_success();
    assert_equals_clean_run(&sandbox, &[]);
    assert_eq!(count_copies(&sandbox), 3);
}

#[test]
fn rejected_rows_are_reported_only_for_new_inputs() {
    let sandbox = Sandbox::new();
    write_lines(&sandbox, "in/a.csv", "dt,id / 1,1 / 1,2,3 / 1,4");
    let flags = ["--rejects", "bad/rows.json"];
    assert_eq!(
        run_sync(&sandbox, &flags).parse_result()["rows"]["rejected"],
        1
    );
    write_lines(&sandbox, "in/b.csv", "dt,id / 1,5");
    run_sync(&sandbox, &[&flags[..], &["--fail-on-warning"]].concat()).assert_success();
    assert_eq!(
        list_files(&sandbox.resolve_path("bad")),
        ["rows.000001.json"]
    );
}

#[test]
fn sql_that_uses_the_run_date_is_rejected() {
    let sandbox = create_synced_lake();
    sandbox
        .write_file("outer.sql", "{% include 'inner.sql' %}")
        .write_file("inner.sql", "SELECT *, '{{ ds }}' FROM src");
    for flags in [
        ["--sql-file", "outer.sql"],
        ["--sql", "SELECT *, current_date FROM src"],
    ] {
        run_sync(
            &sandbox,
            &[&flags[..], &["--logical-date", "2026-03-01"]].concat(),
        )
        .assert_failure(2, &["filename_columns"]);
    }
    run_sync(
        &sandbox,
        &[
            "--check",
            "dt <= '{{ ds }}'",
            "--logical-date",
            "2026-03-09",
        ],
    )
    .assert_success();
}

#[test]
fn state_belongs_to_one_destination_and_mode() {
    let sandbox = create_synced_lake();
    let load = |dest, state, mode| {
        sandbox.run_cli(&[
            "load", "in/", "--dest", dest, "--state", state, "--mode", mode,
        ])
    };
    load("other", "state/sync.json", "sync").assert_failure(2, &["another destination"]);
    load("lake", "state/sync.json", "append").assert_failure(2, &["belongs to the mode sync"]);
    load("appended", "a.json", "append").assert_success();
    load("other", "a.json", "append").assert_failure(2, &["another destination"]);

    let format_1 = json!({"version": 1, "modified_since": null, "lineage": "0123abcd", "batches": [], "files": {}});
    sandbox.write_file("old.json", format_1.to_string());
    load("other", "old.json", "sync").assert_failure(2, &["append or merge"]);
    run_append(&sandbox, &["--reload"]).assert_failure(2, &["reload is for the mode sync"]);
    sandbox
        .run_cli(&["load", "in/", "--dest", "x", "--mode", "sync"])
        .assert_failure(2, &["needs state"]);
}

#[test]
fn dry_run_writes_nothing() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,id\n1,1\n");
    assert_eq!(
        run_sync(&sandbox, &["--dry-run"]).parse_result()["rows"]["written"],
        1
    );
    assert_eq!(list_files(&sandbox.resolve_path("")), ["in/a.csv"]);
}

#[test]
fn purged_objects_are_read_from_their_copies_in_the_bucket() {
    let s3 = S3Server::new();
    let sandbox = Sandbox::new().with_s3(&s3);
    let job = "sources: {inbox: {path: 's3://inbox/in/', state: 's3://reports/state.json', purge: true}}\n\
               targets: {lake: {path: 's3://reports/out/', partition_by: dt, mode: sync}}\n";
    sandbox.write_file("job.yaml", job);
    for (name, content) in [("in/a.csv", "dt,id\n1,1\n"), ("in/b.csv", "dt,id\n1,2\n")] {
        s3.put_object("inbox", name, content);
        assert_eq!(
            sandbox.run_cli(&["load", "-c", "job.yaml"]).parse_result()["purged"],
            1
        );
    }
    assert_eq!(
        s3.read_objects("reports")["out/dt=1/data.json"],
        "{\"dt\":1,\"id\":1}\n{\"dt\":1,\"id\":2}\n"
    );
}

#[test]
fn new_report_with_the_name_of_a_purged_one_fails() {
    let sandbox = Sandbox::new();
    let deliver = |lines: &str, flags: &[&str]| {
        write_lines(&sandbox, "in/report.csv", lines);
        sandbox.set_modified("in/report.csv", lines.len() as u64);
        run_sync(&sandbox, &[&["--purge"], flags].concat())
    };
    deliver("dt,id / 1,1", &[]).assert_success();
    deliver("dt,id / 1,22", &[]).assert_success();
    deliver("dt,id / 2,333", &[]).assert_failure(2, &["in/report.csv", "name of a purged file"]);
    assert_eq!(read_column(&sandbox, "id"), json!([22]));
    deliver("dt,id / 2,333", &["--allow-shrink"]).assert_success();
    assert_eq!(read_column(&sandbox, "id"), json!([333]));
}

#[test]
fn forgotten_input_is_not_loaded_when_it_is_only_touched() {
    let sandbox = create_synced_lake();
    run_sync(&sandbox, &["--forget", "a.csv"]).assert_success();
    for (seconds, flags) in [(100, &[][..]), (200, &["--reload"])] {
        sandbox.set_modified("in/a.csv", seconds);
        run_sync(&sandbox, flags).assert_success();
        assert_eq!(read_column(&sandbox, "id"), json!(["d"]));
    }
}

#[test]
fn unlisted_duplicate_is_not_loaded_when_its_original_is_corrected_or_forgotten() {
    for (flags, expected) in [(&[][..], json!([10])), (&["--forget", "a.csv"], json!([]))] {
        let sandbox = Sandbox::new();
        for name in ["in/a.csv", "in/b.csv"] {
            write_lines(&sandbox, name, "dt,id / 1,1000");
            run_sync(&sandbox, &[]).assert_success();
        }
        std::fs::remove_file(sandbox.resolve_path("in/b.csv")).unwrap();
        write_lines(&sandbox, "in/a.csv", "dt,id / 1,10");
        run_sync(&sandbox, flags).assert_success();
        assert_eq!(read_column(&sandbox, "id"), expected);
    }
}

#[test]
fn reused_name_of_a_purged_file_cannot_shrink_its_partition() {
    for sql in [
        "FROM src",
        "SELECT *, sum(id) OVER (ORDER BY dt) AS total FROM src",
    ] {
        let sandbox = Sandbox::new();
        let deliver = |lines: &str, flags: &[&str]| {
            write_lines(&sandbox, "in/report.csv", lines);
            sandbox.set_modified("in/report.csv", lines.len() as u64);
            run_sync(&sandbox, &[&["--purge", "--sql", sql], flags].concat())
        };
        deliver("dt,id / 1,1 / 1,2 / 1,3", &[]).assert_success();
        for lines in ["dt,id / 1,4 / 2,5", "dt,id"] {
            deliver(lines, &[])
                .assert_failure(2, &["in/report.csv", "from 3 rows", "--allow-shrink"]);
            assert_eq!(read_column(&sandbox, "id"), json!([1, 2, 3]));
        }
        deliver("dt,id / 1,4 / 2,5", &["--allow-shrink"]).assert_success();
        assert_eq!(read_column(&sandbox, "id"), json!([4, 5]));
    }
}

#[test]
fn moved_directory_keeps_its_inputs_when_the_state_is_edited_as_hinted() {
    let sandbox = Sandbox::new();
    let sync_directory = |root: &str| {
        let [input, dest, state] = ["in/", "lake", "s.json"].map(|name| format!("{root}/{name}"));
        sandbox.run_cli(&[
            "load", &input, "--dest", &dest, "--state", &state, "--mode", "sync",
        ])
    };
    write_lines(&sandbox, "old_root/in/a.csv", "dt,id / 1,1000");
    sync_directory("old_root").assert_success();
    std::fs::rename(
        sandbox.resolve_path("old_root"),
        sandbox.resolve_path("new_root"),
    )
    .unwrap();
    sync_directory("new_root").assert_failure(2, &["everywhere in the state"]);
    let state = sandbox.read_file("new_root/s.json");
    sandbox.write_file("new_root/s.json", state.replace("/old_root/", "/new_root/"));
    assert_eq!(
        sync_directory("new_root")
            .parse_result()
            .get("duplicate_files"),
        None
    );
    write_lines(&sandbox, "new_root/in/a.csv", "dt,id / 1,10");
    sync_directory("new_root").assert_success();
    assert_eq!(
        sandbox.read_file("new_root/lake/data.json"),
        "{\"dt\":1,\"id\":10}\n"
    );
}

#[test]
fn null_partition_error_names_the_input_without_the_column() {
    let sandbox = Sandbox::with_file("in/a.json", r#"{"dt":1,"id":1}"#);
    sandbox.write_file("in/b.json", r#"{"dt":2,"id":2}"#);
    run_sync(&sandbox, &[]).assert_success();
    sandbox.write_file("in/a.json", r#"{"error":"rate limit"}"#);
    run_sync(&sandbox, &["--max-bad-files", "1"])
        .assert_failure(2, &["no column \"dt\" in in/a.json", "get that file again"]);
    assert_eq!(read_column(&sandbox, "id"), json!([1, 2]));
}
