//! Specific responses that the services document, or that a network fault can cause.

use std::sync::mpsc::channel;
use std::sync::{Mutex, Once};

use serde_json::json;

use super::{
    LOAD_ARGS, MULTIPART_LOAD_ARGS, build_csv, build_expected_multipart_objects,
    build_incremental_args, parse_output_ids, set_up_multipart_load, set_up_s3_inputs,
    spawn_through_proxy, wait_for_exit,
};
use crate::support::fault_proxy::{Fault, FaultProxy};
use crate::support::{NETWORK_TIMEOUT_VARIABLE, RunOutput, S3Server, Sandbox, wait_until};

const ALWAYS: usize = usize::MAX;

fn run_through_proxy(sandbox: &Sandbox, proxy: &FaultProxy, args: &[&str]) -> RunOutput {
    let run = wait_for_exit(sandbox, spawn_through_proxy(sandbox, proxy, 20.0, args));
    assert!(
        !proxy.list_faults().is_empty(),
        "no fault was injected: {run}"
    );
    run
}

/// Runs `args`, and calls `on_pause` while the first request that contains all `fragments` is paused.
fn run_with_paused_request(
    s3: &S3Server,
    sandbox: &Sandbox,
    fragments: &'static [&str],
    args: &[&str],
    on_pause: impl FnOnce(),
) -> RunOutput {
    let (arrival_sender, arrival_receiver) = channel();
    let (resume_sender, resume_receiver) = channel::<()>();
    let once = Once::new();
    let resume_receiver = Mutex::new(resume_receiver);
    let proxy = FaultProxy::new(&s3.endpoint, move |request| {
        if fragments.iter().all(|word| request.contains(word)) {
            once.call_once(|| arrival_sender.send(()).unwrap());
            resume_receiver.lock().unwrap().recv().unwrap_or_default();
        }
        Fault::None
    });
    let child = spawn_through_proxy(sandbox, &proxy, 100.0, args);
    assert!(wait_until(|| arrival_receiver.try_recv().is_ok()));
    on_pause();
    drop(resume_sender);
    wait_for_exit(sandbox, child)
}

#[test]
fn s3_list_rejects_truncated_xml() {
    let (s3, sandbox) = set_up_s3_inputs();
    let truncated_xml = "<ListBucketResult><Name>inbox</Name>";
    let skip_args = [&LOAD_ARGS[..], &["--skip-on-empty"]].concat();
    run_through_proxy(
        &sandbox,
        &FaultProxy::with_fault(
            &s3.endpoint,
            &["list-type"],
            ALWAYS,
            Fault::FakeResponse(truncated_xml),
        ),
        &skip_args,
    )
    .assert_failure(5, &["is truncated"]);
    run_through_proxy(
        &sandbox,
        &FaultProxy::with_fault(&s3.endpoint, &["list-type"], 2, Fault::TruncateUnframed),
        &LOAD_ARGS,
    )
    .assert_success();
    assert_eq!(
        parse_output_ids(&s3.read_objects("reports")),
        Vec::from_iter(0..200)
    );
}

#[test]
fn multipart_upload_completes_only_when_response_body_confirms_it() {
    let (s3, sandbox) = set_up_multipart_load();
    let bodies = [
        "",
        "<Error><Code>InternalError</Code></Error>",
        "<?xml version=\"1.0\"?>\n  ",
        "<CompleteMultipartUploadResult>",
    ];
    let bodies = Mutex::new(bodies.into_iter());
    let proxy = FaultProxy::new(&s3.endpoint, move |request| {
        if request.starts_with("POST")
            && request.contains("uploadId")
            && let Some(body) = bodies.lock().unwrap().next()
        {
            Fault::FakeResponse(body)
        } else {
            Fault::None
        }
    });
    run_through_proxy(&sandbox, &proxy, &MULTIPART_LOAD_ARGS).assert_success();
    assert!(s3.read_objects("reports") == build_expected_multipart_objects());
}

#[test]
fn failed_multipart_upload_is_aborted() {
    let (s3, sandbox) = set_up_multipart_load();
    let proxy = FaultProxy::with_fault(
        &s3.endpoint,
        &["POST", "uploadId"],
        ALWAYS,
        Fault::ErrorResponse(500, "InternalError"),
    );
    run_through_proxy(&sandbox, &proxy, &MULTIPART_LOAD_ARGS).assert_failure(5, &["InternalError"]);
    assert_eq!(
        (
            proxy.list_faults().len(),
            proxy.count_open_uploads(),
            s3.read_objects("reports").len()
        ),
        (5, 0, 0)
    );
}

#[test]
fn conditional_write_and_delete_survive_conflicts_and_dropped_responses() {
    for (fragments, fault) in [
        (
            &["PUT /reports/state.json"],
            Fault::ErrorResponse(409, "ConditionalRequestConflict"),
        ),
        (
            &["PUT /reports/state.json"],
            Fault::ErrorResponse(501, "NotImplemented"),
        ),
        (&["PUT /reports/state.json"], Fault::DropResponse),
        (&["DELETE /inbox/"], Fault::DropResponse),
        (
            &["DELETE /inbox/"],
            Fault::ErrorResponse(429, "TooManyRequests"),
        ),
    ] {
        let (s3, sandbox) = set_up_s3_inputs();
        let result = run_through_proxy(
            &sandbox,
            &FaultProxy::with_fault(&s3.endpoint, fragments, 1, fault),
            &build_incremental_args(),
        )
        .parse_result();
        assert_eq!(
            (
                &result["purged"],
                parse_output_ids(&s3.read_objects("reports"))
            ),
            (&json!(3), Vec::from_iter(0..200)),
            "{fault:?}"
        );
    }
}

#[test]
fn load_fails_when_input_is_replaced_between_ranges() {
    let (s3, sandbox) = set_up_s3_inputs();
    let replace_input = || {
        s3.put_object(
            "inbox",
            "in/a.csv",
            build_csv(0..120).replace("note", "NOTE"),
        )
    };
    run_with_paused_request(
        &s3,
        &sandbox,
        &["a.csv", "bytes=1024-"],
        &LOAD_ARGS,
        replace_input,
    )
    .assert_failure(5, &["a.csv changed"]);
    assert!(s3.read_objects("reports").is_empty());
}

#[test]
fn purge_keeps_input_when_it_was_replaced() {
    let (s3, sandbox) = set_up_s3_inputs();
    let replace_input = || s3.put_object("inbox", "in/a.csv", build_csv(200..210));
    run_with_paused_request(
        &s3,
        &sandbox,
        &["PUT /reports/state.json"],
        &build_incremental_args(),
        replace_input,
    )
    .assert_success()
    .assert_stderr_contains(&["is kept"]);
    let origin_flags = vec!["--read-options", r#"{"row_origin": true}"#];
    sandbox
        .run_cli(&[build_incremental_args(), origin_flags].concat())
        .assert_success();
    assert_eq!(
        parse_output_ids(&s3.read_objects("reports")),
        Vec::from_iter(0..210)
    );
}

#[test]
fn retry_returns_result_when_purge_failed() {
    let (s3, sandbox) = set_up_s3_inputs();
    let denying_proxy = FaultProxy::with_fault(
        &s3.endpoint,
        &["DELETE /inbox/"],
        ALWAYS,
        Fault::ErrorResponse(403, "AccessDenied"),
    );
    let load_args = [&build_incremental_args()[..], &["--skip-on-empty"]].concat();
    for _ in 0..2 {
        run_through_proxy(&sandbox, &denying_proxy, &load_args)
            .assert_failure(5, &["AccessDenied"]);
    }
    drop(denying_proxy);
    let result = sandbox.run_cli(&load_args).parse_result();
    assert_eq!(
        (
            &result["rows"]["written"],
            &result["purged"],
            result.get("skipped")
        ),
        (&json!(200), &json!(3), None)
    );
    let paths = result["partitions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|partition| partition["path"].as_str().unwrap());
    let objects = s3
        .read_objects("reports")
        .into_keys()
        .filter(|key| key != "state.json");
    assert_eq!(
        paths.collect::<Vec<_>>(),
        objects
            .map(|key| format!("s3://reports/{key}"))
            .collect::<Vec<_>>()
    );
    sandbox
        .run_cli(&load_args)
        .assert_failure(99, &["nothing to do"]);
}

#[test]
fn result_is_returned_once_when_commit_marker_cannot_be_deleted() {
    let (s3, sandbox) = set_up_s3_inputs();
    let denying_proxy = FaultProxy::with_fault(
        &s3.endpoint,
        &["DELETE /reports/"],
        ALWAYS,
        Fault::ErrorResponse(403, "AccessDenied"),
    );
    let written_counts =
        [0, 1].map(|_| run_through_proxy(&sandbox, &denying_proxy, &build_incremental_args()).parse_result()["rows"]["written"].clone());
    assert_eq!(written_counts, [200, 0]);
}

#[test]
fn concurrent_run_deletes_its_output_when_state_write_conflicts() {
    let (s3, sandbox) = set_up_s3_inputs();
    let run_concurrent_load = || {
        s3.put_object("inbox", "in/d.csv", build_csv(200..210));
        sandbox.run_cli(&build_incremental_args()).assert_success();
    };
    run_with_paused_request(
        &s3,
        &sandbox,
        &["PUT /reports/out/"],
        &build_incremental_args(),
        run_concurrent_load,
    )
    .assert_failure(5, &["another run"]);
    assert_eq!(
        parse_output_ids(&s3.read_objects("reports")),
        Vec::from_iter(0..210)
    );
}

#[test]
fn conflicting_run_keeps_files_shared_with_concurrent_run() {
    let (s3, sandbox) = set_up_s3_inputs();
    let run_conflicting_load = || {
        let proxy = FaultProxy::with_fault(
            &s3.endpoint,
            &["PUT /reports/state.json"],
            1,
            Fault::ErrorResponse(412, "PreconditionFailed"),
        );
        run_through_proxy(&sandbox, &proxy, &build_incremental_args())
            .assert_failure(5, &["another run"]);
    };
    run_with_paused_request(
        &s3,
        &sandbox,
        &["PUT /reports/state.json"],
        &build_incremental_args(),
        run_conflicting_load,
    )
    .assert_success();
    assert_eq!(
        parse_output_ids(&s3.read_objects("reports")),
        Vec::from_iter(0..200)
    );
}

#[test]
fn prefix_is_not_read_when_object_of_same_name_fails() {
    let (s3, sandbox) = set_up_s3_inputs();
    let listing_xml =
        "<ListBucketResult><Contents><Key>in</Key><Size>9</Size></Contents></ListBucketResult>";
    let load_with_head_status = |status: u16| {
        let proxy = FaultProxy::new(&s3.endpoint, move |request| match request {
            "HEAD /inbox/in " => Fault::ErrorResponse(status, ""),
            _ if request.contains("delimiter") => Fault::FakeResponse(listing_xml),
            _ => Fault::None,
        });
        run_through_proxy(
            &sandbox,
            &proxy,
            &["load", "s3://inbox/in", "--dest", "out"],
        )
    };
    load_with_head_status(500).assert_failure(5, &["500"]);
    load_with_head_status(403).assert_success();
}

#[test]
fn stalled_download_times_out() {
    let (s3, sandbox) = set_up_s3_inputs();
    let proxy = FaultProxy::with_fault(
        &s3.endpoint,
        &["GET /inbox/in/b.csv"],
        ALWAYS,
        Fault::StallResponse,
    );
    wait_for_exit(
        &sandbox,
        spawn_through_proxy(&sandbox, &proxy, 1.0, &LOAD_ARGS),
    )
    .assert_failure(5, &["b.csv", "timed out"]);
}

#[test]
fn every_store_stops_retrying_when_server_stalls_or_fails() {
    let s3 = S3Server::new();
    for (fault, timeout_seconds) in [
        (Fault::Stall, 0.04),
        (Fault::ErrorResponse(503, "ServerBusy"), 5.0),
    ] {
        for input in [
            "s3://inbox/in/",
            "az://inbox/in/",
            "gs://inbox/in/",
            "/a.csv",
        ] {
            let proxy = FaultProxy::with_fault(&s3.endpoint, &[], ALWAYS, fault);
            let connection_string = format!(
                "AccountName=a;AccountKey=dGVzdA==;BlobEndpoint={}/a",
                proxy.endpoint
            );
            let sandbox = Sandbox::new()
                .with_s3(&s3)
                .with_env("AZURE_STORAGE_CONNECTION_STRING", connection_string);
            let sandbox = sandbox.with_env("STORAGE_EMULATOR_HOST", &proxy.endpoint);
            let input = if input.starts_with('/') {
                format!("{}{input}", proxy.endpoint)
            } else {
                input.to_owned()
            };
            wait_for_exit(
                &sandbox,
                spawn_through_proxy(
                    &sandbox,
                    &proxy,
                    timeout_seconds,
                    &["load", &input, "--dest", "out"],
                ),
            )
            .assert_failure(5, &[&input]);
            // On a busy machine, the short timeout can expire before the request has arrived.
            let attempt_count = proxy.list_faults().len();
            assert!(
                attempt_count == 5 || (fault == Fault::Stall && attempt_count < 5),
                "{input}: {attempt_count}"
            );
        }
    }
    Sandbox::new()
        .with_s3(&s3)
        .with_env(NETWORK_TIMEOUT_VARIABLE, "soon")
        .run_cli(&LOAD_ARGS)
        .assert_failure(2, &[NETWORK_TIMEOUT_VARIABLE]);
}

#[test]
fn load_fails_when_stale_shard_files_cannot_be_listed() {
    let (s3, sandbox) = set_up_s3_inputs();
    sandbox
        .run_cli(&[&LOAD_ARGS[..], &["--shard", "1/2"]].concat())
        .assert_success();
    let listing_fragments = &["GET /reports", "list-type"];
    run_through_proxy(
        &sandbox,
        &FaultProxy::with_fault(
            &s3.endpoint,
            listing_fragments,
            ALWAYS,
            Fault::ErrorResponse(403, "AccessDenied"),
        ),
        &LOAD_ARGS,
    )
    .assert_success();
    run_through_proxy(
        &sandbox,
        &FaultProxy::with_fault(
            &s3.endpoint,
            listing_fragments,
            ALWAYS,
            Fault::ErrorResponse(500, "InternalError"),
        ),
        &LOAD_ARGS,
    )
    .assert_failure(5, &["InternalError"]);
    sandbox.run_cli(&LOAD_ARGS).assert_success();
    assert_eq!(
        parse_output_ids(&s3.read_objects("reports")),
        Vec::from_iter(0..200)
    );
}
