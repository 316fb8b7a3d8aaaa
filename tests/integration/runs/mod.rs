//! A sequence of runs: after any deliveries and retries the destination is right, or a run fails and says why.
//!
//! `tests/warehouses/test_sync_model.py` plays random sequences, with crashes and races.

mod append;
mod bad_files;
mod destination_schema;
mod latest_by;
mod replace;
mod reporting;
mod sync_destination;
mod sync_inputs;
mod sync_reading;

use serde_json::Value;

use crate::support::{RunOutput, Sandbox, list_files};

/// Writes a file whose lines are separated by ` / `.
fn write_lines(sandbox: &Sandbox, name: &str, lines: &str) {
    sandbox.write_file(name, lines.replace(" / ", "\n") + "\n");
}

/// Loads `input` into `lake`, partitioned by `dt`.
fn run_load(sandbox: &Sandbox, input: &str, flags: &[&str]) -> RunOutput {
    sandbox.run_cli(
        &[
            &["load", input, "--partition-by", "dt", "--dest", "lake"],
            flags,
        ]
        .concat(),
    )
}

fn run_sync(sandbox: &Sandbox, flags: &[&str]) -> RunOutput {
    run_load(
        sandbox,
        "in/",
        &[&["--state", "state/sync.json", "--mode", "sync"], flags].concat(),
    )
}

fn run_append(sandbox: &Sandbox, flags: &[&str]) -> RunOutput {
    run_load(
        sandbox,
        "in/",
        &[&["--state", "state/append.json", "--mode", "append"], flags].concat(),
    )
}

/// The value of `column` in each row of `lake`, in the order of the files and their lines.
fn read_column(sandbox: &Sandbox, column: &str) -> Value {
    let lines: String = sandbox.read_files("lake").into_values().collect();
    lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()[column].take())
        .collect()
}

/// The member `key` of each entry of the list `list_key` in a result.
fn list_members(result: &Value, list_key: &str, key: &str) -> Value {
    result[list_key]
        .as_array()
        .into_iter()
        .flatten()
        .map(|entry| entry[key].clone())
        .collect()
}

/// Asserts that `lake` has the keys and the bytes of one run over `in/` into an empty directory.
#[track_caller]
fn assert_equals_clean_run(sandbox: &Sandbox, flags: &[&str]) {
    let _ = std::fs::remove_dir_all(sandbox.resolve_path("clean"));
    sandbox
        .run_cli(
            &[
                &["load", "in/", "--partition-by", "dt", "--dest", "clean"],
                flags,
            ]
            .concat(),
        )
        .assert_success();
    let read_directory = |directory: &str| -> Vec<_> {
        let root = sandbox.resolve_path(directory);
        let read_file = |name: String| {
            (
                std::fs::read(root.join(&name))
                    .unwrap()
                    .escape_ascii()
                    .to_string(),
                name,
            )
        };
        list_files(&root).into_iter().map(read_file).collect()
    };
    assert_eq!(read_directory("lake"), read_directory("clean"));
}
