//! The local file system.

use serde_json::json;

use super::conformance::{assert_store_conforms, run_with_store};
use crate::support::Sandbox;

#[test]
fn local_store_conforms() {
    let directory = tempfile::tempdir().unwrap();
    let root = format!("{}/", directory.path().display());
    run_with_store(&root, &json!({}), async |store| {
        assert_store_conforms(store, &root).await
    });
}

#[test]
fn glob_matches_only_its_directory_levels() {
    let sandbox = Sandbox::new();
    for (path, id) in [
        ("in/a.csv", 1),
        ("in/.b.csv", 2),
        ("in/x/c.csv", 3),
        ("in/x/y/d.csv", 4),
        ("in/x/e.txt", 5),
    ] {
        sandbox.write_file(path, format!("id,n\n{id},0\n"));
    }
    for (glob, expected_ids) in [
        ("in/*.csv", &[1][..]),
        ("*/*/*", &[3, 5]),
        ("./in/**/*.csv", &[1, 3, 4]),
        ("in/x/{c,e}.???", &[3, 5]),
    ] {
        let rows = sandbox.load_to_stdout(&["--glob", glob]).parse_rows();
        let actual_ids: Vec<_> = rows.iter().map(|row| row["id"].as_i64().unwrap()).collect();
        assert_eq!(actual_ids, expected_ids, "{glob}");
    }
    sandbox
        .load_to_stdout(&["--glob", "in/*.xlsx"])
        .assert_failure(2, &["no files", "in/*.xlsx"]);
}

#[test]
fn output_is_rejected_when_input_glob_matches_it() {
    let sandbox = Sandbox::with_file("in/a.csv", "a,b\n1,2\n");
    sandbox
        .run_cli(&["load", "--glob", "in/*.csv", "--dest-file", "in/new.csv"])
        .assert_failure(2, &["next run"]);
    sandbox
        .run_cli(&[
            "load",
            "--glob",
            "in/*.csv",
            "--dest-file",
            "in/new.parquet",
        ])
        .assert_success();
}
