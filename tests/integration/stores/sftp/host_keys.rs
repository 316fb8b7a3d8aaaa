//! The verification of a server's key.

use serde_json::json;

use super::{assert_loads_report, start_server_with_report};
use crate::support::Sandbox;
use crate::support::openssh::{HOST_KEY_TYPES, generate_key, run_keygen};
use crate::support::sftp_server::SftpServer;

const HOST_KEY_VARIABLE: &str = "TABLEFILE_SFTP_HOST_KEY";

#[test]
#[ignore = "needs OpenSSH"]
fn any_one_key_of_the_server_is_enough() {
    let server = start_server_with_report();
    let uri = server.format_uri("a.csv");
    for key_type in HOST_KEY_TYPES {
        let public_key = server.read_file(&format!("{key_type}.pub"));
        for host_key in [&public_key, &server.compute_fingerprint(key_type)] {
            assert_loads_report(
                &server
                    .create_sandbox()
                    .with_env(HOST_KEY_VARIABLE, host_key),
                &[&uri],
            );
        }
        let sandbox = server
            .create_sandbox()
            .with_env(HOST_KEY_VARIABLE, "")
            .with_env("TABLEFILE_SFTP_KNOWN_HOSTS", "hosts");
        sandbox.write_file(
            "hosts",
            format!("[127.0.0.1]:{} {public_key}", server.address.port()),
        );
        run_keygen(&["-H"], &sandbox.resolve_path("hosts"));
        assert!(sandbox.read_file("hosts").starts_with("|1|"));
        assert_loads_report(&sandbox, &[&uri]);
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn unknown_or_changed_key_is_rejected_with_its_fingerprint() {
    let server = start_server_with_report();
    let uri = server.format_uri("a.csv");
    let fingerprint = server.compute_fingerprint("ed25519");
    let other_key = generate_key(&server.resolve_path("other"), &["-t", "ed25519"]);
    let sandbox = server.create_sandbox().with_env(HOST_KEY_VARIABLE, "");
    let port = server.address.port();
    for (known_hosts, message) in [
        (
            format!("127.0.0.1 {}", server.read_file("ed25519.pub")),
            "is unknown",
        ),
        (format!("[127.0.0.1]:{port} {other_key}"), "has changed"),
    ] {
        sandbox.write_file("../home/.ssh/known_hosts", known_hosts);
        sandbox
            .load_to_stdout(&[&uri])
            .assert_failure(2, &[message, &fingerprint, HOST_KEY_VARIABLE]);
    }
    for host_key in [other_key, server.compute_fingerprint("other")] {
        let sandbox = server
            .create_sandbox()
            .with_env(HOST_KEY_VARIABLE, host_key);
        sandbox
            .load_to_stdout(&[&uri])
            .assert_failure(2, &["has changed", &fingerprint]);
    }
}

#[test]
fn password_is_not_sent_to_unknown_server_whatever_the_extras() {
    let server = SftpServer::new();
    let connection = json!({
        "conn_type": "sftp", "password": SftpServer::PASSWORD,
        "extra": {"no_host_key_check": true, "allow_host_key_change": true, "known_hosts": "none"},
    });
    Sandbox::new()
        .with_env("AIRFLOW_CONN_VENDOR", connection)
        .load_to_stdout(&[&server.format_uri("in/"), "--input-conn-id", "vendor"])
        .assert_failure(
            2,
            &[
                "is unknown",
                "the extra host_key of connection \"vendor\"",
                &server.host_key,
            ],
        );
    assert_eq!(server.count_passwords(), 0);
}
