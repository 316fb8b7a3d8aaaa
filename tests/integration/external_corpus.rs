//! Reads the Parquet test files of other projects. The tests of `tablefile-reader` cover the other formats.
//!
//! `TABLEFILE_TEST_CORPUS` names their directory, in which `NAME.expected.json` has the row count and the column
//! names of `NAME`.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Sandbox, list_files, read_json};

const EXPECTED_SUFFIX: &str = ".expected.json";

#[test]
#[ignore = "needs TABLEFILE_TEST_CORPUS"]
fn parquet_files_have_expected_row_counts_and_column_names() {
    let root =
        std::env::var_os("TABLEFILE_TEST_CORPUS").expect("TABLEFILE_TEST_CORPUS should be set");
    let root = Path::new(&root).canonicalize().unwrap();
    let mut file_count = 0;
    let mut failures = Vec::new();
    for expected_name in list_files(&root) {
        if let Some(name) = expected_name.strip_suffix(EXPECTED_SUFFIX)
            && name.ends_with(".parquet")
        {
            file_count += 1;
            let expected = read_json(&root.join(&expected_name));
            if let Err(message) = check_file(&root.join(name), &expected) {
                failures.push(format!("{name}: {message}"));
            }
        }
    }
    assert!(
        file_count > 0,
        "{} has no *.parquet{EXPECTED_SUFFIX} file",
        root.display()
    );
    assert!(
        failures.is_empty(),
        "{} of {file_count} files fail:\n{}",
        failures.len(),
        failures.join("\n")
    );
}

fn check_file(path: &Path, expected: &Value) -> Result<(), String> {
    let run = Sandbox::new().run_cli(&["inspect", path.to_str().unwrap(), "--json"]);
    // This file has the year 290000, which DuckDB cannot decode from INT96. An error is right, and a wrong date is not.
    if path.ends_with("int96_from_spark.parquet") {
        assert_eq!(run.exit_code, 4, "{run}");
        assert!(run.stderr.contains("Int96 timestamp is out of range"));
        return Ok(());
    }
    if run.exit_code != 0 {
        return Err(run.to_string());
    }
    let result = run.parse_result();
    let file = &result["files"][0];
    let column_names: Vec<_> = file["columns"]
        .as_array()
        .unwrap()
        .iter()
        .map(|column| &column["name"])
        .collect();
    let actual_shape = json!([file["rows"], column_names]);
    let expected_shape = json!([expected["row_count"], expected["columns"]]);
    if actual_shape != expected_shape {
        return Err(format!(
            "expected {expected_shape}, but read {actual_shape}"
        ));
    }
    Ok(())
}
