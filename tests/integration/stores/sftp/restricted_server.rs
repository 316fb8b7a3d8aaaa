//! A server with no extensions, short reads and few handles, whose requests a test can intercept.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use russh::MethodKind;
use russh_sftp::protocol::StatusCode;
use serde_json::json;

use super::{OLD_TIME, REPORT, generate_report, run_with_empty_home};
use crate::stores::conformance::{
    assert_one_concurrent_write_succeeds, assert_store_conforms, run_with_store,
};
use crate::support::sftp_server::SftpServer;
use crate::support::{list_files, write_dated_file};

#[test]
fn restricted_store_conforms() {
    run_with_empty_home(
        "restricted_server::restricted_store_conforms",
        assert_restricted_server_conforms,
    );
}

fn assert_restricted_server_conforms() {
    let server = SftpServer::new();
    let connection =
        json!({"password": SftpServer::PASSWORD, "extra": {"host_key": server.host_key}});
    run_with_store(&server.format_uri(""), &connection, async |store| {
        assert_store_conforms(store, "suite/").await;
        assert_one_concurrent_write_succeeds(store, "lease").await;
    });
}

#[test]
fn many_files_are_copied_within_the_limit_on_handles() {
    let server = SftpServer::new();
    for id in 0..40 {
        write_dated_file(
            &server.resolve_path(&format!("in/{id}.csv")),
            format!("id,n\n{id},1\n"),
            OLD_TIME,
        );
    }
    let sandbox = server.create_sandbox();
    let lake = server.format_uri("lake");
    sandbox
        .run_cli(&[
            "load",
            &server.format_uri("in/"),
            "--partition-by",
            "id",
            "--dest",
            &lake,
        ])
        .assert_success();
    let sql = "SELECT count(*) AS rows, count(DISTINCT id) AS ids FROM src";
    assert_eq!(
        sandbox
            .load_to_stdout(&[&lake, "--recursive", "--sql", sql])
            .parse_result(),
        json!({"rows": 40, "ids": 40})
    );
}

#[test]
fn file_that_changes_during_its_download_is_not_loaded() {
    let report = generate_report(500);
    for (new_content, new_time) in [
        (format!("{report}500,x\n"), OLD_TIME),
        (generate_report(300), OLD_TIME),
        (report.replace('x', "y"), OLD_TIME + 1),
    ] {
        let path_to_change = Arc::new(Mutex::new(None::<PathBuf>));
        let hook_path = path_to_change.clone();
        let server = SftpServer::with_hook(MethodKind::Password, move |request| {
            if request == "read 32768"
                && let Some(path) = hook_path.lock().unwrap().take()
            {
                write_dated_file(&path, &new_content, new_time);
            }
            Ok(())
        });
        write_dated_file(&server.resolve_path("a.csv"), &report, OLD_TIME);
        *path_to_change.lock().unwrap() = Some(server.resolve_path("a.csv"));
        server
            .create_sandbox()
            .load_to_stdout(&[&server.format_uri("a.csv")])
            .assert_failure(5, &["changed while it was being read"]);
    }
}

#[test]
fn file_is_not_read_in_the_second_of_its_last_change() {
    let read_time = Arc::new(Mutex::new(0));
    let hook_time = read_time.clone();
    let server = SftpServer::with_hook(MethodKind::Password, move |request| {
        if request == "read 0" {
            *hook_time.lock().unwrap() = jiff::Timestamp::now().as_second();
        }
        Ok(())
    });
    let modified = jiff::Timestamp::now().as_second() + 1;
    write_dated_file(&server.resolve_path("a.csv"), REPORT, modified as u64);
    server
        .create_sandbox()
        .load_to_stdout(&[&server.format_uri("a.csv")])
        .assert_success();
    assert!(*read_time.lock().unwrap() > modified);
}

#[test]
fn failed_write_or_close_publishes_nothing() {
    for failing_request in ["write 32768", "close"] {
        let server = SftpServer::with_hook(MethodKind::Password, move |request| {
            if request == failing_request {
                Err(StatusCode::Failure)
            } else {
                Ok(())
            }
        });
        let sandbox = server.create_sandbox();
        sandbox.write_file("a.csv", generate_report(500));
        sandbox
            .run_cli(&[
                "load",
                "a.csv",
                "--dest-file",
                &server.format_uri("out/a.csv"),
            ])
            .assert_failure(5, &["cannot write"]);
        assert!(!server.resolve_path("out/a.csv").exists());
    }
}

#[test]
fn state_is_restored_when_its_replacement_was_interrupted() {
    let is_failing = Arc::new(AtomicBool::new(false));
    let hook_flag = is_failing.clone();
    let server = SftpServer::with_hook(MethodKind::Password, move |request| {
        if hook_flag.load(Ordering::Relaxed)
            && request.starts_with("rename ")
            && request.ends_with(" /state.json")
        {
            return Err(StatusCode::PermissionDenied);
        }
        Ok(())
    });
    let sandbox = server.create_sandbox();
    let args = [
        "load",
        "in/",
        "--dest",
        "lake",
        "--mode",
        "append",
        "--state",
        &server.format_uri("state.json"),
    ];
    sandbox.write_file("in/a.csv", REPORT);
    sandbox.run_cli(&args).assert_success();

    sandbox.write_file("in/b.csv", "id,n\n3,4\n");
    is_failing.store(true, Ordering::Relaxed);
    sandbox.run_cli(&args).assert_failure(5, &["state.json"]);
    assert!(!server.resolve_path("state.json").exists());

    is_failing.store(false, Ordering::Relaxed);
    assert_eq!(
        sandbox.run_cli(&args).parse_result()["source_files"],
        json!(["in/b.csv"])
    );
    let table = sandbox
        .load_to_stdout(&["lake", "--sql", "SELECT id FROM src ORDER BY id"])
        .parse_table();
    assert_eq!(table, json!([["id"], [1], [3]]));
    assert_eq!(list_files(&server.resolve_path("")), ["state.json"]);
}
