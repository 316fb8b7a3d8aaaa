//! Standard input as an input, and Arrow on standard output.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use arrow_ipc::reader::StreamReader;
use serde_json::json;

use super::COSTS_CSV;
use crate::support::{RunOutput, Sandbox, compress_gzip};

const ARROW_FLAGS: [&str; 6] = ["load", "in.csv", "--dest", "-", "--output-format", "arrow"];

fn run_with_stdin(sandbox: &Sandbox, content: &[u8], args: &[&str]) -> RunOutput {
    let mut child = sandbox
        .build_command(args)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(content).unwrap();
    sandbox.decode_output(child.wait_with_output().unwrap())
}

#[test]
fn stdin_is_read_like_a_file() {
    let sandbox = Sandbox::new();
    let content = compress_gzip(COSTS_CSV.as_bytes());
    let result =
        run_with_stdin(&sandbox, &content, &["load", "-", "--dest-file", "out.csv"]).parse_result();
    assert_eq!(
        (&result["source_files"], &result["rows"]["written"]),
        (&json!(["-"]), &json!(3))
    );
    assert_eq!(sandbox.count_temp_files(), 0);
    let args = ["load", "-", "--stdin-name", "app.log", "--dest", "-"];
    assert_eq!(
        run_with_stdin(&sandbox, b"a,b\n", &args).parse_result(),
        json!({"message": "a,b"})
    );
    let report =
        run_with_stdin(&sandbox, COSTS_CSV.as_bytes(), &["inspect", "-", "--json"]).parse_result();
    assert_eq!(report["files"][0]["rows"], 3);
}

#[test]
fn stdin_is_rejected_when_it_also_holds_params() {
    run_with_stdin(
        &Sandbox::new(),
        b"{}",
        &["load", "-", "--params", "-", "--dest", "out"],
    )
    .assert_failure(2, &["both -"]);
}

#[test]
fn arrow_stream_is_written_to_a_pipe() {
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV);
    let output = sandbox.build_command(&ARROW_FLAGS).output().unwrap();
    let reader = StreamReader::try_new(output.stdout.as_slice(), None).unwrap();
    assert_eq!(reader.schema().field(2).name(), "cost");
    assert_eq!(
        reader.map(|batch| batch.unwrap().num_rows()).sum::<usize>(),
        3
    );
    sandbox
        .run_cli(&[
            "load",
            "in.csv",
            "--dest",
            "out",
            "--output-format",
            "arrow",
        ])
        .assert_failure(2, &["needs dest to be -"]);
}

#[test]
fn arrow_stream_is_rolled_back_when_query_fails() {
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV);
    let path = sandbox.resolve_path("out.arrows");
    let args = [&ARROW_FLAGS[..], &["--sql", "SELECT region::INT FROM src"]].concat();
    let output = sandbox
        .build_command(&args)
        .stdout(File::create(&path).unwrap())
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), path.metadata().unwrap().len()),
        (Some(4), 0)
    );
}
