//! Each directory of `tests/cases` is one test: inputs (`in/`), a job (`case.json`) and its result (`expected.json`).
//!
//! To run one: `cargo test --test golden_cases reading::xlsx-blank-last-header`.
#![allow(clippy::unwrap_used, clippy::panic)]

#[allow(
    dead_code,
    unused_imports,
    reason = "this program uses a part of the integration tests' support code"
)]
#[path = "integration/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use libtest_mimic::{Arguments, Failed, Trial};
use serde_json::{Value, json};
use support::{RunOutput, S3Server, Sandbox, list_files, read_json};

/// Idle S3 servers. All cases use the same bucket names, so each running case has a server of its own.
type ServerPool = Mutex<Vec<S3Server>>;

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let servers = Arc::new(ServerPool::default());
    let mut trials = Vec::new();
    for file in list_files(&root) {
        let Some(case_name) = file.strip_suffix("/case.json") else {
            continue;
        };
        let directory = root.join(case_name);
        let servers = servers.clone();
        trials.push(Trial::test(case_name.replace('/', "::"), move || {
            run_case(&directory, &servers)
        }));
    }
    assert!(!trials.is_empty(), "{} has no cases", root.display());
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn run_case(directory: &Path, servers: &ServerPool) -> Result<(), Failed> {
    let idle_server = servers.lock().unwrap().pop();
    let s3 = idle_server.unwrap_or_else(S3Server::new);
    let case = read_json(&directory.join("case.json"));

    let mut sandbox = Sandbox::new().with_s3(&s3);
    for (name, value) in case["env"].as_object().into_iter().flatten() {
        sandbox = sandbox.with_env(name, value.as_str().unwrap());
    }
    let uploads_inputs = case["upload"] == true;
    if uploads_inputs {
        let input_directory = directory.join("in");
        for name in list_files(&input_directory) {
            s3.put_object(
                "inbox",
                &name,
                std::fs::read(input_directory.join(&name)).unwrap(),
            );
        }
    }
    let run = sandbox.load_with_params(directory, &case["params"]);
    if uploads_inputs {
        s3.drain_bucket("inbox");
    }
    let objects = s3.drain_bucket("reports");
    servers.lock().unwrap().push(s3);

    let expected = read_json(&directory.join("expected.json"));
    compare_run(&expected, &run, &objects).map_err(|message| format!("{message}\n{run}").into())
}

fn compare_run(
    expected: &Value,
    run: &RunOutput,
    objects: &BTreeMap<String, String>,
) -> Result<(), String> {
    let expected_exit_code = match expected["error"].as_str() {
        None => 0,
        Some("validation") => 2,
        Some("read") => 3,
        Some("other") => 4,
        Some(kind) => panic!("{kind:?} is not a kind of error"),
    };
    compare_values(
        "the exit code",
        &json!(run.exit_code),
        &json!(expected_exit_code),
    )?;
    for key in ["mentions", "warns"] {
        for fragment in expected[key].as_array().into_iter().flatten() {
            if !run.stderr.contains(fragment.as_str().unwrap()) {
                return Err(format!("stderr does not contain {fragment}"));
            }
        }
    }
    compare_values(
        "the bucket",
        &json!(objects),
        expected.get("objects").unwrap_or(&json!({})),
    )?;

    let expected_line_count = usize::from(expected_exit_code == 0);
    compare_values(
        "the line count of stdout",
        &json!(run.stdout.lines().count()),
        &json!(expected_line_count),
    )?;
    let result: Value = serde_json::from_str(&run.stdout).unwrap_or_default();
    compare_listed_keys(&result, &expected["xcom"])?;
    compare_listed_keys(&result["rows"], &expected["rows"])
}

/// Compares only the keys that `expected` has.
fn compare_listed_keys(actual: &Value, expected: &Value) -> Result<(), String> {
    for (key, expected_value) in expected.as_object().into_iter().flatten() {
        compare_values(key, &actual[key], expected_value)?;
    }
    Ok(())
}

fn compare_values(subject: &str, actual: &Value, expected: &Value) -> Result<(), String> {
    if actual == expected {
        Ok(())
    } else {
        Err(format!("{subject} is {actual}, expected {expected}"))
    }
}
