//! Dropped connections and stalled servers.

use serde_json::json;

use super::{OLD_TIME, generate_report};
use crate::support::openssh::OpenSsh;
use crate::support::tcp_proxy::{Interruption, TcpProxy};
use crate::support::{NETWORK_TIMEOUT_VARIABLE, list_files};

const ROW_COUNT: usize = 5000;
/// About a third of the report.
const TRANSFER_BYTES: u64 = 300_000;

fn format_proxy_uri(server: &OpenSsh, proxy: &TcpProxy, name: &str) -> String {
    format!("sftp://{}@{}/~/{name}", server.user, proxy.address)
}

#[test]
#[ignore = "needs OpenSSH"]
fn interrupted_transfer_is_repeated_on_a_new_connection() {
    let server = OpenSsh::new();
    let report = generate_report(ROW_COUNT);
    server.deliver_file("in/a.csv", &report, OLD_TIME);
    let sandbox = server
        .create_sandbox()
        .with_env(NETWORK_TIMEOUT_VARIABLE, "6");
    for (interruption, byte_count) in [
        (Interruption::Disconnect, 100),
        (Interruption::Disconnect, TRANSFER_BYTES),
        (Interruption::Stall, TRANSFER_BYTES),
    ] {
        let proxy = TcpProxy::new(server.address, interruption, byte_count, 1);
        let uri = format_proxy_uri(&server, &proxy, "in/");
        let args = [
            "load",
            &uri,
            "--chunk-size",
            "100000",
            "--order",
            "query",
            "--dest-file",
            "copy.csv",
        ];
        sandbox.run_cli(&args).assert_success();
        assert!(sandbox.read_file("copy.csv") == report);
        assert!(proxy.count_connections() > 1);

        let proxy = TcpProxy::new(server.address, interruption, byte_count, 1);
        let uri = format_proxy_uri(&server, &proxy, "out/a.csv");
        sandbox
            .run_cli(&["load", "copy.csv", "--order", "query", "--dest-file", &uri])
            .assert_success();
        assert!(server.read_file("home/out/a.csv") == report);
        assert!(proxy.count_connections() > 1);
        assert_eq!(list_files(&server.resolve_path("home/out")), ["a.csv"]);
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn failed_upload_leaves_the_old_file() {
    let server = OpenSsh::new();
    server.deliver_file("out/a.csv", "id,text\n1,old\n", OLD_TIME);
    let sandbox = server.create_sandbox();
    sandbox.write_file("a.csv", generate_report(ROW_COUNT));
    let proxy = TcpProxy::new(
        server.address,
        Interruption::Disconnect,
        TRANSFER_BYTES,
        usize::MAX,
    );
    sandbox
        .run_cli(&[
            "load",
            "a.csv",
            "--dest-file",
            &format_proxy_uri(&server, &proxy, "out/a.csv"),
        ])
        .assert_failure(5, &["cannot write", "out/a.csv"]);
    assert_eq!(
        sandbox
            .load_to_stdout(&[&server.format_uri("out/")])
            .parse_result(),
        json!({"id": 1, "text": "old"})
    );
}

#[test]
#[ignore = "needs OpenSSH"]
fn stalled_server_times_out() {
    let server = OpenSsh::new();
    server.deliver_file("a.csv", generate_report(ROW_COUNT), OLD_TIME);
    for (byte_count, timeout) in [(0, "0.2"), (TRANSFER_BYTES, "1")] {
        let proxy = TcpProxy::new(server.address, Interruption::Stall, byte_count, usize::MAX);
        server
            .create_sandbox()
            .with_env(NETWORK_TIMEOUT_VARIABLE, timeout)
            .load_to_stdout(&[&format_proxy_uri(&server, &proxy, "a.csv")])
            .assert_failure(5, &["timed out", NETWORK_TIMEOUT_VARIABLE]);
    }
}
