//! The sources and formats of keys and passwords.

use std::process::{Command, Stdio};

use russh::MethodKind;
use serde_json::json;

use super::{
    OLD_TIME, REPORT, assert_has_no_secret, assert_loads_report, start_server_with_report,
};
use crate::support::openssh::{generate_key, locate_program};
use crate::support::sftp_server::SftpServer;
use crate::support::{Sandbox, wait_until, write_dated_file};

const PASSPHRASE: &str = "MARKER passphrase";

#[test]
#[ignore = "needs OpenSSH"]
fn keys_of_each_type_and_format_are_accepted() {
    let server = start_server_with_report();
    for (key_type, format, passphrase) in [
        ("ed25519", "RFC4716", PASSPHRASE),
        ("ecdsa", "RFC4716", ""),
        ("ecdsa", "PEM", ""),
        ("ecdsa", "PKCS8", PASSPHRASE),
        ("rsa", "RFC4716", ""),
        ("rsa", "PEM", PASSPHRASE),
        ("rsa", "PKCS8", ""),
    ] {
        println!("{key_type} in {format}");
        let sandbox = server
            .create_sandbox()
            .with_env("TABLEFILE_SFTP_KEY_FILE", "key")
            .with_env("TABLEFILE_SFTP_PRIVATE_KEY_PASSPHRASE", PASSPHRASE);
        server.authorize_new_key(
            &sandbox.resolve_path("key"),
            &["-t", key_type, "-m", format, "-N", passphrase, "-a", "1"],
        );
        assert_loads_report(&sandbox, &[&server.format_uri("a.csv")]);
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn airflow_connection_gives_user_port_and_keys() {
    let server = start_server_with_report();
    let key_path = server.resolve_path("encrypted");
    server.authorize_new_key(&key_path, &["-t", "ed25519", "-N", PASSPHRASE, "-a", "1"]);
    let private_key = server.read_file("encrypted");
    let rsa_key = server.read_file("rsa.pub");
    // Airflow reads a host key with no type as an RSA key.
    let host_key = rsa_key.split(' ').nth(1).unwrap();
    for (conn_type, password, mut extra) in [
        (
            "sftp",
            "",
            json!({"private_key": private_key, "private_key_passphrase": PASSPHRASE}),
        ),
        (
            "sftp",
            "",
            json!({"private_key": private_key.replace('\n', "\\n"), "passphrase": PASSPHRASE}),
        ),
        (
            "ssh",
            PASSPHRASE,
            json!({"key_file": key_path, "conn_timeout": "10", "ciphers": ["aes256-ctr"]}),
        ),
    ] {
        extra["host_key"] = host_key.into();
        let connection = json!({
            "conn_type": conn_type, "host": "127.0.0.1", "port": server.address.port(),
            "login": server.user, "password": password, "extra": extra,
        });
        let sandbox = Sandbox::new().with_env("AIRFLOW_CONN_VENDOR", connection);
        assert_loads_report(
            &sandbox,
            &["sftp://127.0.0.1/~/a.csv", "--input-conn-id", "vendor"],
        );
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn user_ssh_files_give_alias_key_and_known_hosts() {
    let server = start_server_with_report();
    let sandbox = Sandbox::new();
    let port = server.address.port();
    sandbox.write_file(
        "../home/.ssh/known_hosts",
        format!("[127.0.0.1]:{port} {}", server.read_file("ecdsa.pub")),
    );
    sandbox.write_file("../home/.ssh/id_ed25519", server.read_file("client"));
    assert_loads_report(&sandbox, &[&server.format_uri("a.csv")]);

    std::fs::remove_file(sandbox.resolve_path("../home/.ssh/id_ed25519")).unwrap();
    sandbox.write_file("../home/.ssh/vendor_key", server.read_file("client"));
    let config = format!(
        "Host vendor\n HostName 127.0.0.1\n Port {port}\n User {}\n IdentityFile ~/.ssh/vendor_key\n",
        server.user
    );
    sandbox.write_file("../home/.ssh/config", &config);
    assert_loads_report(&sandbox, &["sftp://vendor/~/a.csv"]);

    sandbox.write_file("../home/.ssh/config", config + " ProxyJump 127.0.0.1\n");
    sandbox
        .load_to_stdout(&["sftp://vendor/~/a.csv"])
        .assert_failure(2, &["ProxyJump"]);
}

#[test]
#[ignore = "needs OpenSSH"]
fn agent_signs_when_no_key_is_configured() {
    let server = start_server_with_report();
    let socket = server.resolve_path("agent");
    let sandbox = server
        .create_sandbox()
        .with_env("TABLEFILE_SFTP_KEY_FILE", "")
        .with_env("SSH_AUTH_SOCK", socket.display());
    server.authorize_new_key(&sandbox.resolve_path("key"), &["-t", "rsa"]);
    let mut command = Command::new(locate_program("bin/ssh-agent"));
    let mut agent = command
        .args(["-D", "-a"])
        .arg(&socket)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut add_key =
        sandbox.build_program_command(locate_program("bin/ssh-add").to_str().unwrap(), &["key"]);
    let has_key = wait_until(|| add_key.output().unwrap().status.success());
    let run = sandbox.load_to_stdout(&[&server.format_uri("a.csv")]);
    agent.kill().and_then(|()| agent.wait()).unwrap();
    assert!(has_key);
    assert_eq!(run.parse_result(), json!({"id": 1, "n": 2}));
}

#[test]
#[ignore = "needs OpenSSH"]
fn wrong_key_or_passphrase_names_the_setting_and_no_secret() {
    let server = start_server_with_report();
    let uri = server.format_uri("a.csv");
    let key_path = server.resolve_path("unauthorized");
    generate_key(&key_path, &["-t", "ed25519", "-N", PASSPHRASE, "-a", "1"]);
    let private_key = server.read_file("unauthorized");
    for (key_file, passphrase, exit_code, message) in [
        (
            key_path.to_str().unwrap(),
            PASSPHRASE,
            5,
            "rejected the login",
        ),
        (
            key_path.to_str().unwrap(),
            "MARKER incorrect",
            2,
            "TABLEFILE_SFTP_PRIVATE_KEY_PASSPHRASE",
        ),
        (
            private_key.as_str(),
            PASSPHRASE,
            2,
            "cannot read the file that TABLEFILE_SFTP_KEY_FILE names",
        ),
    ] {
        let sandbox = server
            .create_sandbox()
            .with_env("TABLEFILE_SFTP_KEY_FILE", key_file)
            .with_env("TABLEFILE_SFTP_PRIVATE_KEY_PASSPHRASE", passphrase);
        let run = sandbox.load_to_stdout(&[&uri, "-L", "debug"]);
        assert_has_no_secret(&run.assert_failure(exit_code, &[message]).stderr);
    }
}

#[test]
fn password_is_sent_once_by_the_method_of_the_server() {
    for method in [MethodKind::Password, MethodKind::KeyboardInteractive] {
        let server = SftpServer::with_hook(method, |_| Ok(()));
        write_dated_file(&server.resolve_path("in/a.csv"), REPORT, OLD_TIME);
        let uri = server.format_uri("in");
        assert_loads_report(&server.create_sandbox(), &[&uri]);
        assert_eq!(server.count_passwords(), 1);

        let sandbox = server
            .create_sandbox()
            .with_env("TABLEFILE_SFTP_PASSWORD", "MARKER incorrect");
        let run = sandbox.load_to_stdout(&[
            &uri,
            &server.format_uri("b.csv"),
            "--fail-on-missing=false",
            "-L",
            "debug",
        ]);
        assert_has_no_secret(
            &run.assert_failure(
                5,
                &["rejected the login of \"etl\"", "TABLEFILE_SFTP_PASSWORD"],
            )
            .stderr,
        );
        assert_eq!(server.count_passwords(), 2);
    }
}

#[test]
fn job_file_gives_password_and_host_key() {
    let server = SftpServer::new();
    write_dated_file(&server.resolve_path("in/a.csv"), REPORT, OLD_TIME);
    let build_entry = |path| json!({"kind": "sftp", "path": server.format_uri(path), "password": "${VENDOR_PASSWORD}", "host_key": server.host_key});
    let job = json!({"sources": {"reports": build_entry("in/*.csv")}, "targets": {"copy": build_entry("out/a.csv")}});
    let sandbox = Sandbox::with_file("job.json", job.to_string())
        .with_env("VENDOR_PASSWORD", SftpServer::PASSWORD);
    let run = sandbox
        .run_cli(&["load", "-c", "job.json", "-L", "debug"])
        .assert_success();
    assert_has_no_secret(&run.to_string());
    assert_eq!(
        std::fs::read_to_string(server.resolve_path("out/a.csv")).unwrap(),
        REPORT
    );
}
