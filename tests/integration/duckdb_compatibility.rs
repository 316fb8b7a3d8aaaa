//! SQL written for DuckDB 1.5 keeps its meaning on the DuckDB 2.0 library that the binary ships with.

use serde_json::{Value, json};

use crate::support::Sandbox;

#[track_caller]
fn evaluate_sql(sql: &str) -> Value {
    let sandbox = Sandbox::with_file("in.csv", "zero,name\n0,abc\n");
    sandbox
        .load_to_stdout(&["in.csv", "--sql", sql])
        .parse_result()["value"]
        .take()
}

#[test]
fn library_is_duckdb_2_0() {
    let version = evaluate_sql("SELECT version() AS value");
    assert!(version.as_str().unwrap().starts_with("v2.0."), "{version}");
}

#[test]
fn expressions_keep_their_1_5_results_by_default() {
    for (expression, expected) in [
        ("list_transform([zero, 1], x -> x + 1)", json!([1, 2])),
        ("list_transform([zero, 1], lambda x: x + 1)", json!([1, 2])),
        ("name ~ 'b'", json!(false)),
        ("name !~ 'b'", json!(true)),
        ("name ~ 'a.c'", json!(true)),
        ("[1 // zero, 1 % zero]", json!([null, null])),
    ] {
        assert_eq!(
            evaluate_sql(&format!("SELECT {expression} AS value FROM src")),
            expected,
            "{expression}"
        );
    }
}

#[test]
fn round_keeps_its_1_5_results_and_types() {
    for (expression, expected) in [
        ("round(499.65::DOUBLE + zero, 1)", json!(499.7)),
        ("round((82.71::DOUBLE + zero) / 2, 2)", json!(41.36)),
        ("round(2.5::DOUBLE + zero)", json!(3.0)),
        ("round(1250 + zero, -2)", json!(1300)),
        (
            "typeof(round(1.25::DECIMAL(9, 2), 1))",
            json!("DECIMAL(9,1)"),
        ),
        ("typeof(round(1.25::FLOAT, 1))", json!("FLOAT")),
        ("system.main.round(499.65::DOUBLE + zero, 1)", json!(499.6)),
    ] {
        assert_eq!(
            evaluate_sql(&format!("SELECT {expression} AS value FROM src")),
            expected,
            "{expression}"
        );
    }
}

#[test]
fn pivot_with_hugeint_sums_is_written_to_parquet() {
    let sandbox = Sandbox::with_file("in.csv", "day,kind,clicks\n1,a,2\n1,a,3\n1,b,4\n");
    let sql = "PIVOT src ON kind USING sum(clicks)";
    sandbox
        .run_cli(&[
            "load",
            "in.csv",
            "--sql",
            sql,
            "--dest",
            "out",
            "--output-format",
            "parquet",
        ])
        .assert_success();

    let sql = "SELECT [a, b]::INTEGER[] AS value FROM read_parquet('out/**/*.parquet')";
    let result = sandbox
        .load_to_stdout(&["in.csv", "--sql", sql])
        .parse_result();
    assert_eq!(result["value"], json!([5, 4]));
}

#[test]
fn null_column_has_integer_type() {
    let sql = "CREATE TABLE t AS SELECT NULL AS x; SELECT typeof(x) AS value FROM t";
    assert_eq!(evaluate_sql(sql), "INTEGER");
}

#[test]
fn set_statement_overrides_compatibility_setting() {
    let sql = "SET regex_match_operator_semantics = 'partial'; SELECT name ~ 'b' AS value FROM src";
    assert_eq!(evaluate_sql(sql), true);

    let sql = "SET error_on_division_by_zero = true; SELECT 1 // zero FROM src";
    Sandbox::with_file("in.csv", "zero\n0\n")
        .load_to_stdout(&["in.csv", "--sql", sql])
        .assert_failure(4, &["Division by zero"]);
}

#[test]
fn new_database_file_has_storage_version_readable_by_1_5() {
    const MAX_1_5_STORAGE_VERSION: u64 = 68;
    let sandbox = Sandbox::with_file("in.csv", "n\n1\n");
    let sql = "ATTACH 'lake.duckdb'; CREATE TABLE lake.t AS FROM src; DETACH lake; FROM src";
    sandbox
        .load_to_stdout(&["in.csv", "--sql", sql])
        .assert_success();

    // The header is a checksum of 8 bytes, "DUCK", and the version.
    let header = std::fs::read(sandbox.resolve_path("lake.duckdb")).unwrap();
    let storage_version = u64::from_le_bytes(header[12..20].try_into().unwrap());
    assert!(
        storage_version <= MAX_1_5_STORAGE_VERSION,
        "{storage_version}"
    );
}
