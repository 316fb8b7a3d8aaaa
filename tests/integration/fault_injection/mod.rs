//! Under any fault, no run succeeds with wrong data, no reader sees a partial file, and a retry completes the load.

mod corrupt_inputs;
mod random_network_faults;
mod resource_exhaustion;
mod server_responses;
mod signals;

use std::collections::BTreeMap;
use std::process::Child;

use crate::support::fault_proxy::FaultProxy;
use crate::support::{NETWORK_TIMEOUT_VARIABLE, RunOutput, S3Server, Sandbox, wait_until};

/// Starts a run that reaches S3 through `proxy`, with a network timeout of `timeout_seconds`.
fn spawn_through_proxy(
    sandbox: &Sandbox,
    proxy: &FaultProxy,
    timeout_seconds: f64,
    args: &[&str],
) -> Child {
    sandbox
        .build_command(args)
        .env("AWS_ENDPOINT_URL", &proxy.endpoint)
        .env(NETWORK_TIMEOUT_VARIABLE, timeout_seconds.to_string())
        .spawn()
        .unwrap()
}

/// Waits for `child`, and fails the test if it hangs. Its output must fit in the pipe buffers.
fn wait_for_exit(sandbox: &Sandbox, mut child: Child) -> RunOutput {
    if !wait_until(|| child.try_wait().unwrap().is_some()) {
        child.kill().unwrap();
        panic!(
            "the run timed out: {}",
            sandbox.decode_output(child.wait_with_output().unwrap())
        );
    }
    sandbox.decode_output(child.wait_with_output().unwrap())
}

/// Builds a CSV file with one row for each of `ids`, distributed over three days.
fn build_csv(ids: std::ops::Range<usize>) -> String {
    let mut csv = "day,id,note\n".to_owned();
    for id in ids {
        csv += &format!("{},{id},note number {id}\n", id % 3);
    }
    csv
}

/// Returns the sorted IDs in the objects under `out/`.
fn parse_output_ids(objects: &BTreeMap<String, String>) -> Vec<usize> {
    let mut ids = Vec::new();
    for (key, content) in objects {
        if !key.starts_with("out/") {
            continue;
        }
        for line in content.lines() {
            let row: serde_json::Value = serde_json::from_str(line).unwrap();
            ids.push(row["id"].as_u64().unwrap() as usize);
        }
    }
    ids.sort();
    ids
}

/// Starts a server with IDs 0 to 199 in three objects, of which the first is downloaded in three ranges.
fn set_up_s3_inputs() -> (S3Server, Sandbox) {
    let s3 = S3Server::new();
    for (name, ids) in [("a", 0..120), ("b", 120..160), ("c", 160..200)] {
        s3.put_object("inbox", &format!("in/{name}.csv"), build_csv(ids));
    }
    let sandbox = Sandbox::new().with_s3(&s3);
    (s3, sandbox)
}

const LOAD_ARGS: [&str; 8] = [
    "load",
    "s3://inbox/in/",
    "--chunk-size",
    "1024",
    "--partition-by",
    "day",
    "--dest",
    "s3://reports/out",
];

fn build_incremental_args() -> Vec<&'static str> {
    [
        &LOAD_ARGS[..],
        &[
            "--state",
            "s3://reports/state.json",
            "--mode",
            "append",
            "--purge",
        ],
    ]
    .concat()
}

/// Loads `in.csv` into one object, which is uploaded in two parts.
const MULTIPART_LOAD_ARGS: [&str; 8] = [
    "load",
    "in.csv",
    "--order",
    "query",
    "--sql",
    "SELECT id, repeat(note, 12000) AS text FROM src",
    "--dest",
    "s3://reports/out",
];

fn set_up_multipart_load() -> (S3Server, Sandbox) {
    let s3 = S3Server::new();
    let sandbox = Sandbox::with_file("in.csv", build_csv(10..60)).with_s3(&s3);
    (s3, sandbox)
}

fn build_expected_multipart_objects() -> BTreeMap<String, String> {
    let format_line = |id| {
        format!(
            "{{\"id\":{id},\"text\":\"{}\"}}\n",
            format!("note number {id}").repeat(12000)
        )
    };
    [(
        "out/data.json".to_owned(),
        (10..60).map(format_line).collect(),
    )]
    .into()
}
