//! Listing, writing and purging on OpenSSH.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{OLD_TIME, REPORT, run_with_empty_home, start_server_with_report};
use crate::stores::conformance::{
    assert_one_concurrent_write_succeeds, assert_store_conforms, run_with_store,
};
use crate::stores::round_trip::assert_sync_follows_inputs;
use crate::support::list_files;
use crate::support::openssh::OpenSsh;

#[test]
#[ignore = "needs OpenSSH"]
fn openssh_store_conforms() {
    run_with_empty_home("files::openssh_store_conforms", assert_openssh_conforms);
}

fn assert_openssh_conforms() {
    let server = OpenSsh::new();
    let extra = json!({"key_file": server.resolve_path("client"), "host_key": server.read_file("ed25519.pub")});
    let root = format!(
        "{}/suite/",
        &server.resolve_path("home").to_str().unwrap()[1..]
    );
    run_with_store(
        &server.format_uri(""),
        &json!({"conn_type": "sftp", "extra": extra}),
        async |store| {
            assert_store_conforms(store, &root).await;
            assert_one_concurrent_write_succeeds(store, "~/lease").await;
        },
    );
    let names = list_files(&server.resolve_path("home"));
    assert!(
        !names.iter().any(|name| name.contains(".tablefile")),
        "{names:?}"
    );
}

#[test]
#[ignore = "needs OpenSSH"]
fn globs_and_directories_select_files_as_they_do_locally() {
    let server = OpenSsh::new();
    for (name, id) in [
        ("in/a.csv", 1),
        ("in/.b.csv", 2),
        ("in/b.csv.filepart", 2),
        ("in/x/c.csv", 3),
        ("in/x/y/d.csv", 4),
        ("e.csv", 5),
    ] {
        server.deliver_file(name, format!("id,n\n{id},0\n"), OLD_TIME);
    }
    for (target, name) in [
        ("../e.csv", "in/link.csv"),
        ("..", "in/x/cycle"),
        ("absent", "in/broken.csv"),
    ] {
        symlink(target, server.resolve_path("home").join(name)).unwrap();
    }
    let sandbox = server.create_sandbox();
    for (flag, path, expected_ids) in [
        ("--glob", "in/*.csv", &[1, 5][..]),
        ("--glob", "in/*/*.csv", &[3]),
        ("--glob", "in//**/?.csv", &[1, 3, 4]),
        ("--recursive", "in", &[1, 5, 3, 4]),
        ("--", "in/", &[1, 5]),
    ] {
        let rows = sandbox
            .load_to_stdout(&[flag, &server.format_uri(path)])
            .parse_rows();
        let actual_ids: Vec<_> = rows.iter().map(|row| row["id"].as_i64().unwrap()).collect();
        assert_eq!(actual_ids, expected_ids, "{path}");
    }
    sandbox
        .load_to_stdout(&[&server.format_uri("absent/")])
        .assert_failure(2, &["does not exist"]);
    sandbox
        .run_cli(&[
            "load",
            &server.format_uri("in/"),
            "--dest-file",
            &server.format_uri("in/./new.csv"),
        ])
        .assert_failure(2, &["next run"]);
}

#[test]
#[ignore = "needs OpenSSH"]
fn state_loads_each_file_once_and_purge_keeps_recent_files() {
    let server = OpenSsh::new();
    let sandbox = server.create_sandbox();
    let [inbox, lake, state] = ["in/", "lake", "state/a.json"].map(|name| server.format_uri(name));
    let args = [
        "load", &inbox, "--dest", &lake, "--state", &state, "--mode", "append", "--purge",
    ];
    server.deliver_file("in/old.csv", REPORT, OLD_TIME);
    // A time in the future stays recent however long the test takes.
    server.deliver_file(
        "in/new.csv",
        "id,n\n3,4\n",
        jiff::Timestamp::now().as_second() as u64 + 3600,
    );
    assert_eq!(sandbox.run_cli(&args).parse_result()["purged"], 1);
    assert_eq!(list_files(&server.resolve_path("home/in")), ["new.csv"]);
    assert_eq!(sandbox.run_cli(&args).parse_result()["skipped"], true);

    std::fs::remove_file(server.resolve_path("home/in/new.csv")).unwrap();
    assert_eq!(sandbox.run_cli(&args).parse_result()["skipped"], true);
    let table = sandbox
        .load_to_stdout(&[&lake, "--sql", "SELECT id FROM src ORDER BY id"])
        .parse_table();
    assert_eq!(table, json!([["id"], [1], [3]]));
}

#[test]
#[ignore = "needs OpenSSH"]
fn openssh_sync_follows_inputs() {
    let server = OpenSsh::new();
    assert_sync_follows_inputs(&server.create_sandbox(), &server.format_uri("acme"));
}

#[test]
#[ignore = "needs OpenSSH"]
fn replaced_file_keeps_its_permissions() {
    let server = start_server_with_report();
    let sandbox = server.create_sandbox();
    sandbox.write_file("b.csv", "id,n\n3,4\n");
    let path = server.resolve_path("home/a.csv");
    for mode in [0o600, 0o666] {
        std::fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
        sandbox
            .run_cli(&["load", "b.csv", "--dest-file", &server.format_uri("a.csv")])
            .assert_success();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, mode);
    }
    assert_eq!(server.read_file("home/a.csv"), "id,n\n3,4\n");
}
