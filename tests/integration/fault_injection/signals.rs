//! SIGTERM and SIGKILL.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{
    MULTIPART_LOAD_ARGS, build_csv, set_up_multipart_load, spawn_through_proxy, wait_for_exit,
};
use crate::support::fault_proxy::{Fault, FaultProxy};
use crate::support::{Sandbox, SeededRng, list_files, send_signal, wait_until};

fn list_temp_directories(directory: PathBuf) -> Vec<PathBuf> {
    let paths = directory
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .filter(|path| {
            path.file_name()
                .unwrap()
                .to_string_lossy()
                .starts_with(".tablefile-")
        })
        .collect()
}

#[test]
fn sigterm_aborts_multipart_upload() {
    let (s3, sandbox) = set_up_multipart_load();
    let proxy = FaultProxy::with_fault(&s3.endpoint, &["partNumber=1"], 1, Fault::Stall);
    let child = spawn_through_proxy(&sandbox, &proxy, 1000.0, &MULTIPART_LOAD_ARGS);
    assert!(wait_until(
        || proxy.count_open_uploads() == 1 && !proxy.list_faults().is_empty()
    ));
    send_signal(&child, "TERM");
    wait_for_exit(&sandbox, child).assert_failure(143, &["stopped by a signal"]);
    assert!(wait_until(|| proxy.count_open_uploads() == 0));
    assert_eq!(
        (s3.read_objects("reports").len(), sandbox.count_temp_files()),
        (0, 0)
    );
}

#[test]
fn sigterm_exits_promptly_when_stderr_is_blocked() {
    let sandbox = Sandbox::with_file("in.csv", build_csv(0..3));
    // The fallback timer ends a run after 5 seconds and never sooner, so one faster run proves the short log timeout.
    assert!((0..10).any(|_| exits_promptly_with_blocked_stderr(&sandbox)));
}

fn exits_promptly_with_blocked_stderr(sandbox: &Sandbox) -> bool {
    let (mut full_socket, _unread_peer) = UnixStream::pair().unwrap();
    full_socket.set_nonblocking(true).unwrap();
    while full_socket.write(&[0; 4096]).is_ok() {}
    full_socket.set_nonblocking(false).unwrap();
    let long_running_sql = "SELECT sum(hash(range)) FROM range(1000000000000000)";
    let mut command = sandbox.build_command(&[
        "load",
        "in.csv",
        "--sql",
        long_running_sql,
        "--dest",
        "out",
        "--threads",
        "1",
    ]);
    let child = command.stderr(OwnedFd::from(full_socket)).spawn().unwrap();
    assert!(wait_until(|| sandbox.count_temp_files() > 0));
    let start_time = Instant::now();
    send_signal(&child, "TERM");
    wait_for_exit(sandbox, child).assert_silent_failure(143);
    start_time.elapsed() < Duration::from_secs(5) && sandbox.count_temp_files() == 0
}

#[test]
fn temp_directories_are_private_and_removed_after_their_run_dies() {
    let sandbox = Sandbox::with_file("in.csv", build_csv(0..3));
    sandbox.write_file("out/.tablefile-notes/mine.txt", "created by the user");
    let long_running_sql =
        "SELECT range AS id FROM range(1000000000000000) WHERE range < 100000 OR hash(range) = 7";
    let load_args = [
        "load",
        "in.csv",
        "--dest",
        "out",
        "--output-format",
        "parquet",
        "--threads",
        "1",
    ];
    let mut child = sandbox
        .build_command(&[&load_args[..], &["--sql", long_running_sql]].concat())
        .spawn()
        .unwrap();
    let list_directories = || {
        [
            list_temp_directories(sandbox.resolve_path("out")),
            list_temp_directories(sandbox.resolve_path("../tmp")),
        ]
        .concat()
    };
    let is_staging = wait_until(|| {
        list_directories()
            .iter()
            .filter(|directory| directory.join("files").exists())
            .count()
            == 2
    });
    let concurrent_run = sandbox.run_cli(&load_args);
    let live_directories = list_directories();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(
        is_staging && concurrent_run.exit_code == 0,
        "{concurrent_run}"
    );

    let is_private =
        |directory: &&PathBuf| directory.metadata().unwrap().permissions().mode() & 0o777 == 0o700;
    assert_eq!(live_directories.iter().filter(is_private).count(), 2);
    sandbox.run_cli(&load_args).assert_success();
    assert_eq!(
        list_files(&sandbox.resolve_path("out")),
        [".tablefile-notes/mine.txt", "data.parquet"]
    );
    assert_eq!(sandbox.count_temp_files(), 0);
}

fn create_input_sandbox() -> Sandbox {
    let sandbox = Sandbox::with_file("in/a.csv", build_csv(0..300));
    sandbox
        .write_file("in/b.csv", build_csv(300..600))
        .write_file("out/_SUCCESS", "");
    // `--purge` keeps a file that changed in the last minute.
    sandbox.set_modified("in/a.csv", 0);
    sandbox.set_modified("in/b.csv", 0);
    sandbox
}

/// Returns only the contents: file names differ between sandboxes, because they include a digest of the input paths.
fn read_published_files(sandbox: &Sandbox) -> Vec<String> {
    list_files(&sandbox.resolve_path("out"))
        .into_iter()
        .filter(|name| !name.contains(".tablefile-"))
        .map(|name| sandbox.read_file(&format!("out/{name}")))
        .collect()
}

#[test]
#[ignore = "long"]
fn signal_at_any_time_leaves_complete_files_and_loses_no_row() {
    let load_args = [
        "load",
        "in/",
        "--sql",
        "SELECT id % 60 AS part, id, repeat(note, 10 + 900 * (part % 2)) AS text FROM src",
    ];
    let load_args = [
        &load_args[..],
        &[
            "--partition-by",
            "part",
            "--dest",
            "out",
            "--state",
            "state.json",
            "--mode",
            "append",
            "--purge",
        ],
    ]
    .concat();

    let sandbox = create_input_sandbox();
    let start_time = Instant::now();
    sandbox.run_cli(&load_args).assert_success();
    let run_duration = start_time.elapsed();
    let expected = read_published_files(&sandbox);
    let mut stopped_count = 0;
    let mut partially_published_count = 0;
    for seed in 0..40 {
        let sandbox = create_input_sandbox();
        let mut rng = SeededRng::new(seed);
        let signal_name = ["TERM", "KILL"][seed as usize % 2];
        let child = sandbox.build_command(&load_args).spawn().unwrap();
        // Publishing is a small part of a run, so half the seeds wait for it.
        if seed % 4 < 2 {
            std::thread::sleep(run_duration * rng.next_in_range(0..100) as u32 / 100);
        } else {
            let partition_path = sandbox.resolve_path(&format!("out/part={}", seed + 20));
            assert!(wait_until(|| partition_path.exists()));
        }
        send_signal(&child, signal_name);
        let run = wait_for_exit(&sandbox, child);
        let actual = read_published_files(&sandbox);
        assert!(
            [0, 137, 143].contains(&run.exit_code)
                && actual.iter().all(|text| expected.contains(text)),
            "seed {seed}: {run}"
        );
        let orphaned_files = list_files(&sandbox.resolve_path(".."))
            .into_iter()
            .filter(|name| name.contains(".tablefile-"));
        assert!(
            signal_name == "KILL" || orphaned_files.count() + sandbox.count_temp_files() == 0,
            "seed {seed}: {run}"
        );
        stopped_count += usize::from(run.exit_code != 0);
        partially_published_count += usize::from(run.exit_code != 0 && actual.len() > 1);
        sandbox.run_cli(&load_args).assert_success();
        assert!(
            read_published_files(&sandbox) == expected && sandbox.read_files("in").is_empty(),
            "seed {seed}: {run}"
        );
    }
    println!(
        "signals: {stopped_count} of 40 runs were stopped, {partially_published_count} of them after they had begun to publish"
    );
    assert!(stopped_count > 0);
}
