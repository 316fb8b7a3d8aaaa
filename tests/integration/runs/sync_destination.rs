//! `mode: sync` changes only what it wrote, and repairs that.

use serde_json::json;

use super::{assert_equals_clean_run, list_members, read_column, run_load, run_sync, write_lines};
use crate::support::{Sandbox, list_files};

#[test]
fn other_data_in_the_way_fails_until_reload_takes_it_over() {
    let sandbox = Sandbox::new();
    write_lines(&sandbox, "old.csv", "dt,id / 1,10 / 2,20");
    run_load(&sandbox, "old.csv", &[]).assert_success();
    sandbox.write_file("lake/dt=2/data.shard-0001.json", "{\"dt\":2,\"id\":21}\n");
    write_lines(&sandbox, "in/a.csv", "dt,id / 2,2 / 3,3");
    run_sync(&sandbox, &[]).assert_failure(
        2,
        &["dt=2/data.json", "dt=2/data.shard-0001.json", "--reload"],
    );
    assert_eq!(read_column(&sandbox, "id"), json!([10, 20, 21]));

    run_sync(&sandbox, &["--reload"]).assert_success();
    assert_eq!(read_column(&sandbox, "id"), json!([10, 2, 3]));
    run_sync(&sandbox, &["--forget", "a.csv"]).assert_success();
    assert_eq!(read_column(&sandbox, "id"), json!([10]));
}

#[test]
fn deleted_file_is_written_again_and_overwritten_file_fails() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,id\n1,1\n2,2\n");
    run_sync(&sandbox, &[]).assert_success();
    std::fs::remove_file(sandbox.resolve_path("lake/dt=1/data.json")).unwrap();
    sandbox.write_file(
        "lake/dt=2/data.json",
        sandbox.read_file("lake/dt=2/data.json"),
    );
    assert_eq!(
        list_members(&run_sync(&sandbox, &[]).parse_result(), "partitions", "dt"),
        json!(["1"])
    );

    sandbox.write_file("lake/dt=2/data.json", "{\"dt\":2,\"id\":9}\n");
    run_sync(&sandbox, &[]).assert_failure(2, &["did not write", "dt=2"]);
    run_sync(&sandbox, &["--reload"]).assert_success();
    assert_equals_clean_run(&sandbox, &[]);
}

#[test]
fn partitions_of_a_failed_run_are_undone_when_its_input_is_withdrawn() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,id\n1,1\n");
    run_sync(&sandbox, &[]).assert_success();
    write_lines(&sandbox, "in/b.csv", "dt,id / 1,2 / 2,3 / 3,4");
    sandbox.write_file("lake/dt=3", "not a directory");
    run_sync(&sandbox, &[]).assert_failure(5, &["dt=3"]);
    for name in ["lake/dt=3", "in/b.csv"] {
        std::fs::remove_file(sandbox.resolve_path(name)).unwrap();
    }
    run_sync(&sandbox, &[]).assert_success();
    assert_equals_clean_run(&sandbox, &[]);
    assert_eq!(
        list_files(&sandbox.resolve_path("state")).len(),
        2,
        "the state and one copy"
    );
}

#[test]
fn retry_reports_partitions_when_run_failed_after_state_write() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,id\n1,1\n");
    run_sync(&sandbox, &["--xcom-file", "in/a.csv/result.json"])
        .assert_failure(5, &["result.json"]);
    assert_eq!(
        list_members(&run_sync(&sandbox, &[]).parse_result(), "partitions", "dt"),
        json!(["1"])
    );
    run_sync(&sandbox, &["--skip-on-empty"]).assert_failure(99, &["nothing to do"]);
}

#[test]
fn other_partitions_with_other_types_fail() {
    let sandbox = Sandbox::with_file("old.csv", "dt,n\n1,1.5\n");
    run_load(&sandbox, "old.csv", &["--output-format", "parquet"]).assert_success();
    write_lines(&sandbox, "in/a.csv", "dt,n / 2,2");
    run_sync(&sandbox, &["--output-format", "parquet"])
        .assert_failure(2, &["\"n\" BIGINT", "DOUBLE"]);
}

#[test]
fn single_file_follows_its_inputs() {
    let sandbox = Sandbox::with_file("in/a.csv", "id\n1\n");
    let args = [
        "load",
        "in/",
        "--dest-file",
        "out/all.csv",
        "--state",
        "out/state.json",
        "--mode",
        "sync",
    ];
    sandbox.run_cli(&args).assert_success();
    sandbox
        .write_file("in/b.csv", "id\n2\n")
        .run_cli(&args)
        .assert_success();
    assert_eq!(sandbox.read_file("out/all.csv"), "id\n1\n2\n");
}
