//! SFTP, against OpenSSH and against a server with the restrictions of others.

mod credentials;
mod faults;
mod files;
mod host_keys;
mod restricted_server;

use serde_json::json;

use crate::support::Sandbox;
use crate::support::openssh::OpenSsh;

const REPORT: &str = "id,n\n1,2\n";
/// A modification time that is old enough for a file to be read and purged at once.
const OLD_TIME: u64 = 1_700_000_000;

/// Starts a server whose home directory has `a.csv`.
fn start_server_with_report() -> OpenSsh {
    let server = OpenSsh::new();
    server.deliver_file("a.csv", REPORT, OLD_TIME);
    server
}

/// Runs the test `name` of this module again in a process whose home directory is empty, unless this is that process.
/// A store that is opened in the test process would otherwise read the user's `~/.ssh`.
fn run_with_empty_home(name: &str, test: impl FnOnce()) {
    const MARKER_VARIABLE: &str = "TABLEFILE_TEST_HAS_EMPTY_HOME";
    if std::env::var_os(MARKER_VARIABLE).is_some() {
        return test();
    }
    let home = tempfile::tempdir().unwrap();
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args([
            "--include-ignored",
            "--exact",
            &format!("stores::sftp::{name}"),
        ])
        .env(MARKER_VARIABLE, "1")
        .env("HOME", home.path())
        .env_remove("SSH_AUTH_SOCK")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}

/// Asserts that `args` load `REPORT`, and that the most detailed log has no secret.
#[track_caller]
fn assert_loads_report(sandbox: &Sandbox, args: &[&str]) {
    let run = sandbox.load_to_stdout(&[args, &["-L", "debug"]].concat());
    assert_has_no_secret(&run.stderr);
    assert_eq!(run.parse_result(), json!({"id": 1, "n": 2}));
}

#[track_caller]
fn assert_has_no_secret(log: &str) {
    assert!(
        !log.contains("MARKER") && !log.contains("PRIVATE KEY"),
        "{log}"
    );
}

/// A CSV file whose column `id` counts from 0.
fn generate_report(row_count: usize) -> String {
    let rows: String = (0..row_count)
        .map(|id| format!("{id},{}\n", "x".repeat(200)))
        .collect();
    format!("id,text\n{rows}")
}
