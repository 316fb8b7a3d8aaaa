//! Runs the binary in a temporary directory, isolated from the environment of the host.

pub mod azurite;
pub mod fault_proxy;
mod general_path;
pub mod http_server;
pub mod openssh;
mod s3;
#[expect(dead_code, reason = "some methods are used only by the reader's tests")]
#[path = "../../../crates/tablefile-reader/tests/support/seeded_rng.rs"]
mod seeded_rng;
pub mod sftp_server;
pub mod tcp_proxy;
#[path = "../../../crates/tablefile-reader/tests/support/workbook_builder.rs"]
mod workbook_builder;

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

pub use general_path::compare_with_general_path;
pub use s3::S3Server;
pub use seeded_rng::SeededRng;
use serde_json::Value;
use tempfile::TempDir;
pub use workbook_builder::{build_sheet, build_workbook, build_zip};

pub const NETWORK_TIMEOUT_VARIABLE: &str = "TABLEFILE_NETWORK_TIMEOUT";
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

/// A working directory, and the environment variables of the runs in it.
pub struct Sandbox {
    root: TempDir,
    variables: Vec<(String, String)>,
}

/// The output of a finished run. `Display` formats it for a snapshot.
pub struct RunOutput {
    /// The exit code as a shell reports it, such as 137 after SIGKILL.
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    working_directory: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        for name in ["work", "home", "tmp"] {
            std::fs::create_dir(root.path().join(name)).unwrap();
        }
        Self {
            root,
            variables: Vec::new(),
        }
    }

    /// Creates a sandbox that contains one file.
    pub fn with_file(name: &str, content: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write_file(name, content);
        sandbox
    }

    /// Sets an environment variable for every run.
    pub fn with_env(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    /// Points the default AWS credential chain and endpoint at `s3`.
    pub fn with_s3(self, s3: &S3Server) -> Self {
        self.with_env("AWS_ENDPOINT_URL", &s3.endpoint)
            .with_env("AWS_ACCESS_KEY_ID", S3Server::ACCESS_KEY_ID)
            .with_env("AWS_SECRET_ACCESS_KEY", S3Server::SECRET_ACCESS_KEY)
            .with_env("AWS_REGION", "us-east-1")
    }

    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.resolve_path(name).parent().unwrap()).unwrap();
        std::fs::write(self.resolve_path(name), content).unwrap();
        self
    }

    /// Sets a file's modification time, in seconds since 1970.
    pub fn set_modified(&self, name: &str, seconds: u64) {
        set_file_modified(&self.resolve_path(name), seconds);
    }

    pub fn read_file(&self, name: &str) -> String {
        std::fs::read_to_string(self.resolve_path(name))
            .unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Returns the content of every file under `directory`, by relative path.
    pub fn read_files(&self, directory: &str) -> BTreeMap<String, String> {
        let root = self.resolve_path(directory);
        let mut contents = BTreeMap::new();
        for name in list_files(&root) {
            let content = std::fs::read_to_string(root.join(&name)).unwrap();
            contents.insert(name, content);
        }
        contents
    }

    /// Counts the entries of `TMPDIR`.
    pub fn count_temp_files(&self) -> usize {
        self.root.path().join("tmp").read_dir().unwrap().count()
    }

    pub fn build_command(&self, args: &[&str]) -> Command {
        self.build_program_command(env!("CARGO_BIN_EXE_tablefile"), args)
    }

    /// Builds a command that runs `program` with the working directory and environment of the sandbox.
    pub fn build_program_command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(self.resolve_path(""))
            .env_clear();
        command
            .env("HOME", self.root.path().join("home"))
            .env("TMPDIR", self.root.path().join("tmp"));
        command
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .envs(self.variables.clone());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run_cli(&self, args: &[&str]) -> RunOutput {
        self.decode_output(self.build_command(args).output().unwrap())
    }

    /// Runs `load --params -` in `directory`, with `params` on stdin.
    pub fn load_with_params(&self, directory: &Path, params: &Value) -> RunOutput {
        let mut command = self.build_command(&["load", "--params", "-"]);
        let mut child = command
            .current_dir(directory)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(params.to_string().as_bytes())
            .unwrap();
        self.decode_output(child.wait_with_output().unwrap())
    }

    /// Runs `load ARGS --dest - --order query`.
    pub fn load_to_stdout(&self, args: &[&str]) -> RunOutput {
        self.run_cli(&[&["load", "--dest", "-", "--order", "query"], args].concat())
    }

    /// Loads `input` to stdout with `options` as `--read-options`.
    pub fn load_with_read_options(&self, input: &str, options: &Value) -> RunOutput {
        self.load_to_stdout(&[input, "--read-options", &options.to_string()])
    }

    pub fn decode_output(&self, output: Output) -> RunOutput {
        RunOutput {
            exit_code: output
                .status
                .code()
                .or(output.status.signal().map(|signal| 128 + signal))
                .unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            working_directory: self
                .root
                .path()
                .join("work")
                .canonicalize()
                .unwrap()
                .display()
                .to_string(),
        }
    }
}

impl RunOutput {
    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert_eq!(self.exit_code, 0, "{}", self.stderr);
        self
    }

    /// Asserts `exit_code`, an empty stdout, and that stderr contains all `fragments`.
    #[track_caller]
    pub fn assert_failure(self, exit_code: i32, fragments: &[&str]) -> Self {
        assert!(!fragments.is_empty(), "fragments must identify the error");
        assert!(
            self.exit_code == exit_code && self.stdout.is_empty(),
            "expected exit {exit_code}, got {self}"
        );
        self.assert_stderr_contains(fragments)
    }

    /// Asserts `exit_code` and an empty stdout, and that no error message was captured.
    #[track_caller]
    pub fn assert_silent_failure(self, exit_code: i32) {
        assert!(
            self.exit_code == exit_code
                && self.stdout.is_empty()
                && !self.stderr.contains("error:"),
            "expected exit {exit_code} with no error message, got {self}"
        );
    }

    #[track_caller]
    pub fn assert_stderr_contains(self, fragments: &[&str]) -> Self {
        for fragment in fragments {
            assert!(
                self.stderr.contains(fragment),
                "{fragment:?} is not in {}",
                self.stderr
            );
        }
        self
    }

    /// Asserts success, and parses the only line of stdout as JSON.
    #[track_caller]
    pub fn parse_result(self) -> Value {
        let mut lines = self.parse_rows();
        assert_eq!(lines.len(), 1, "{lines:?}");
        lines.remove(0)
    }

    /// Asserts success, and returns an array of the column names, followed by an array of values for each row.
    #[track_caller]
    pub fn parse_table(self) -> Value {
        let mut table: Vec<Value> = Vec::new();
        for row in self.parse_rows() {
            let row = row.as_object().unwrap();
            if table.is_empty() {
                table.push(row.keys().cloned().collect());
            }
            table.push(row.values().cloned().collect());
        }
        table.into()
    }

    /// Asserts success, and parses each line of stdout as JSON.
    #[track_caller]
    pub fn parse_rows(self) -> Vec<Value> {
        self.assert_success()
            .stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

impl fmt::Display for RunOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "exit {}", self.exit_code)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                write!(
                    f,
                    "--- {name}\n{}",
                    text.replace(&self.working_directory, "[WORK_DIR]")
                )?;
            }
        }
        Ok(())
    }
}

/// Returns the sorted relative paths of all files under `directory`, which need not exist.
pub fn list_files(directory: &Path) -> Vec<String> {
    let mut paths = Vec::new();
    for entry in directory.read_dir().into_iter().flatten() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            for child in list_files(&entry.path()) {
                paths.push(format!("{name}/{child}"));
            }
        } else {
            paths.push(name);
        }
    }
    paths.sort();
    paths
}

/// Finds a loopback address for a server in another process. The port is below the kernel's ephemeral range and is
/// returned only once, so it is still free when the server binds it.
pub fn find_free_address() -> SocketAddr {
    static NEXT_PORT_OFFSET: AtomicU32 = AtomicU32::new(0);
    let first_port = 20_000 + std::process::id() % 100 * 100;
    for _ in 0..1000 {
        let port = first_port + NEXT_PORT_OFFSET.fetch_add(1, Ordering::Relaxed);
        if let Ok(listener) = TcpListener::bind(("127.0.0.1", port as u16)) {
            return listener.local_addr().unwrap();
        }
    }
    panic!("found no free port from {first_port}");
}

/// Polls `condition`, and returns whether it became true within `WAIT_TIMEOUT`.
#[must_use]
pub fn wait_until(mut condition: impl FnMut() -> bool) -> bool {
    let start_time = Instant::now();
    while !condition() {
        if start_time.elapsed() > WAIT_TIMEOUT {
            return false;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}

/// Sends the signal `name`, such as `TERM`, to `child`.
pub fn send_signal(child: &Child, name: &str) {
    let script = format!("kill -{name} {}", child.id());
    let status = Command::new("sh").args(["-c", &script]).status().unwrap();
    assert!(status.success(), "{script}: {status}");
}

/// Writes a file and its directories, and sets its modification time to `seconds` since 1970.
pub fn write_dated_file(path: &Path, content: impl AsRef<[u8]>, seconds: u64) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
    set_file_modified(path, seconds);
}

fn set_file_modified(path: &Path, seconds: u64) {
    let file = std::fs::File::options().write(true).open(path).unwrap();
    file.set_modified(std::time::UNIX_EPOCH + Duration::from_secs(seconds))
        .unwrap();
}

pub fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}
