//! Full or read-only file systems, and missing directories and streams. Mounts are in a namespace private to the run.

use std::process::Stdio;

use super::build_csv;
use crate::support::{RunOutput, Sandbox, compress_gzip};

/// Runs a shell script in which `$0` is the binary. Where namespaces are not allowed, `unshare` reports an error.
fn run_script(sandbox: &Sandbox, script: &str) -> RunOutput {
    let args = [
        "--map-root-user",
        "--mount",
        "sh",
        "-ec",
        script,
        env!("CARGO_BIN_EXE_tablefile"),
    ];
    sandbox.decode_output(
        sandbox
            .build_program_command("unshare", &args)
            .env("PATH", std::env::var_os("PATH").unwrap())
            .output()
            .unwrap(),
    )
}

#[test]
fn load_keeps_old_files_and_inputs_when_destination_is_full() {
    for (row_count, flags) in [
        (3000, ""),
        (30_000, ""),
        (30_000, "--compression gzip"),
        (30_000, "--output-format parquet"),
        (
            3000,
            "--state state.json --mode append --purge --filename new.json",
        ),
    ] {
        let sandbox = Sandbox::with_file("in/a.csv", build_csv(0..row_count));
        let script = format!(
            "mkdir out; mount -t tmpfs -o size=16k tmpfs out; echo old > out/data.json
             $0 load in/ --dest out {flags} || echo $?; ls -A in out; cat out/data.json"
        );
        let run = run_script(&sandbox, &script)
            .assert_success()
            .assert_stderr_contains(&["No space left"]);
        assert_eq!(
            run.stdout, "5\nin:\na.csv\n\nout:\ndata.json\nold\n",
            "{flags}: {run}"
        );
        assert!(!sandbox.resolve_path("state.json").exists());
    }
}

#[test]
fn load_purges_and_duplicates_nothing_when_state_disk_is_full() {
    let sandbox = Sandbox::with_file("in/a.csv", build_csv(0..3));
    sandbox.set_modified("in/a.csv", 0);
    let script = "mkdir state; mount -t tmpfs -o size=8k tmpfs state; echo filler > state/filler
        load() { $0 load in/ --dest out --state state/s.json --mode append --purge; }
        load || echo $?; ls in; rm state/filler; load > /dev/null; ls in; cat out/* | wc -l";
    assert_eq!(
        run_script(&sandbox, script)
            .assert_success()
            .assert_stderr_contains(&["No space left"])
            .stdout,
        "5\na.csv\n3\n"
    );
}

#[test]
fn load_publishes_nothing_when_temp_directory_is_full() {
    let sandbox = Sandbox::with_file("a.csv.gz", compress_gzip(build_csv(0..30_000).as_bytes()));
    let script = "mount -t tmpfs -o size=16k tmpfs $TMPDIR; $0 load a.csv.gz --dest out || echo $?; ls -A $TMPDIR";
    assert_eq!(
        run_script(&sandbox, script)
            .assert_success()
            .assert_stderr_contains(&["No space left"])
            .stdout,
        "5\n"
    );
    assert!(!sandbox.resolve_path("out").exists());
}

#[test]
fn load_needs_only_temp_directory_and_destination_when_root_is_read_only() {
    let sandbox = Sandbox::with_file("in.csv", build_csv(0..3));
    let script = "mkdir out; for directory in out $TMPDIR; do mount --bind $directory $directory; done
        for directory in $HOME $PWD; do mount --rbind $directory $directory; mount -o remount,bind,ro $directory; done
        mount -o remount,bind,ro /; cd $PWD
        $0 load in.csv --dest out > /dev/null; cat out/* | wc -l
        $0 load in.csv --dest other || echo $?
        $0 load in.csv --dest out --temp-dir $HOME || echo $?";
    assert_eq!(
        run_script(&sandbox, script)
            .assert_success()
            .assert_stderr_contains(&["set temp_dir"])
            .stdout,
        "3\n5\n5\n"
    );
}

#[test]
fn load_needs_no_home_path_or_working_directory() {
    let (s3, sandbox) = super::set_up_s3_inputs();
    sandbox
        .decode_output(
            sandbox
                .build_command(&super::LOAD_ARGS)
                .env_remove("HOME")
                .env_remove("TMPDIR")
                .output()
                .unwrap(),
        )
        .assert_success();
    assert_eq!(
        super::parse_output_ids(&s3.read_objects("reports")).len(),
        200
    );

    sandbox.write_file("in.csv", build_csv(0..3));
    let script = "here=$PWD; mkdir gone; cd gone; rmdir ../gone
        $0 load $here/in.csv --dest $here/out --state $here/state.json --mode append > /dev/null; cat $here/out/* | wc -l
        $0 load $here/in.csv --dest out || echo $?
        $0 load in.csv --dest $here/out || echo $?";
    assert_eq!(
        run_script(&sandbox, script).assert_success().stdout,
        "3\n2\n2\n"
    );
}

#[test]
fn write_error_fails_run_on_stdout_but_not_on_stderr() {
    let sandbox = Sandbox::with_file("in.csv", build_csv(0..3));
    let open_closed_pipe = || Stdio::from(std::io::pipe().unwrap().1);
    let open_full_device = || {
        Stdio::from(
            std::fs::File::options()
                .write(true)
                .open("/dev/full")
                .unwrap(),
        )
    };
    for dest in ["-", "out"] {
        let build_load_command = || sandbox.build_command(&["load", "in.csv", "--dest", dest]);
        sandbox
            .decode_output(
                build_load_command()
                    .stdout(open_full_device())
                    .output()
                    .unwrap(),
            )
            .assert_failure(5, &["standard output"]);
        sandbox
            .decode_output(
                build_load_command()
                    .stdout(open_closed_pipe())
                    .output()
                    .unwrap(),
            )
            .assert_silent_failure(141);
        assert!(
            !sandbox
                .decode_output(
                    build_load_command()
                        .stderr(open_closed_pipe())
                        .output()
                        .unwrap()
                )
                .parse_rows()
                .is_empty()
        );
    }
    let incremental_args = ["load", "in.csv", "--dest", "-", "--state", "state.json"];
    sandbox
        .decode_output(
            sandbox
                .build_command(&incremental_args)
                .stdout(open_closed_pipe())
                .output()
                .unwrap(),
        )
        .assert_silent_failure(141);
    assert_eq!(
        (
            sandbox.run_cli(&incremental_args).parse_rows().len(),
            sandbox.count_temp_files()
        ),
        (3, 0)
    );
}
