//! Input selection, and validation of output paths.

use super::PEOPLE_CSV;
use crate::support::Sandbox;

#[test]
fn output_is_rejected_when_next_run_would_read_it() {
    let sandbox = Sandbox::with_file("in/a.json", "{\"n\": 1}");
    sandbox
        .run_cli(&["load", "in", "--dest", "in"])
        .assert_failure(2, &["in"]);
    sandbox
        .run_cli(&["load", "in", "--recursive", "--dest", "in/out"])
        .assert_failure(2, &["in/out"]);
    sandbox
        .run_cli(&["load", "in", "--dest", "out", "--rejects", "in/bad.json"])
        .assert_failure(2, &["bad.json"]);
    assert_eq!(sandbox.read_files("").len(), 1);
}

#[test]
fn name_prefix_is_rejected_when_it_matches_directories() {
    let sandbox = Sandbox::with_file("in/2026-07.csv", "id\n1\n");
    sandbox.write_file("in/2026-08/a.csv", "id\n2\n");
    sandbox
        .load_to_stdout(&["in/2026"])
        .assert_failure(2, &["in/2026-08/", "glob"]);
    assert_eq!(
        sandbox
            .load_to_stdout(&["--glob", "in/2026*/**"])
            .parse_rows()
            .len(),
        1
    );
}

#[test]
fn job_file_path_is_a_glob_when_it_starts_with_http() {
    let sandbox = Sandbox::with_file("job.yaml", "sources: {logs: {path: 'httpd/*.csv'}}");
    sandbox.write_file("httpd/a.csv", PEOPLE_CSV);
    assert_eq!(
        sandbox
            .run_cli(&["load", "-c", "job.yaml", "--dest", "-"])
            .parse_rows()
            .len(),
        2
    );
}

#[test]
fn destination_under_file_fails_when_there_is_no_input() {
    let sandbox = Sandbox::with_file("file", "");
    sandbox
        .run_cli(&[
            "load",
            "inbox/*.csv",
            "--skip-on-empty",
            "--dest",
            "file/out",
        ])
        .assert_failure(2, &["dest", "is a file, or is under one"]);
}

#[test]
fn missing_file_is_not_replaced_by_its_backup() {
    Sandbox::with_file("r.csv.bak", "a,b\n1,2\n")
        .load_to_stdout(&["r.csv"])
        .assert_failure(2, &["does not exist"]);
}

#[test]
fn missing_file_does_not_load_rotated_or_backup_copy() {
    for (path, existing_path) in [
        ("logs/app.log", "logs/app.log.1"),
        ("logs/app.log.1", "logs/app.log.10"),
        ("in/report.txt", "in/report.txt.bak"),
    ] {
        Sandbox::with_file(existing_path, "a,b\n1,2\n")
            .load_to_stdout(&[path])
            .assert_failure(2, &[path, "does not exist"]);
    }
}

#[test]
fn date_prefix_selects_rotated_files() {
    let sandbox = Sandbox::with_file("in/a.csv.2026-07-01", "a,b\n1,2\n");
    assert_eq!(
        sandbox
            .load_to_stdout(&["in/a.csv.2026-07"])
            .parse_rows()
            .len(),
        1
    );
}
