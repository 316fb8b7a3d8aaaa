//! Log files.

use serde_json::json;

use crate::support::Sandbox;

const LOG_PATTERN: &str = r"^(?P<level>\w+)(?: (?P<detail>.+))?$";

#[test]
fn log_lines_are_typed_and_never_dropped() {
    let sandbox = Sandbox::with_file(
        "app.log",
        "2026-07-01 10:00:00 007 12 up\r\n\n2026-07-01 10:00:01 010 1.5\n  at line 3\n",
    );
    let options =
        json!({"line_pattern": r"^(?P<at>\S+ \S+) (?P<code>\d+) (?P<took>\S+)(?: (?P<text>.*))?$"})
            .to_string();
    sandbox
        .load_to_stdout(&["app.log", "--read-options", &options])
        .assert_failure(3, &["app.log, line 4", "does not match"]);
    let rows = sandbox
        .load_to_stdout(&[
            "app.log",
            "--read-options",
            &options,
            "--max-rejects",
            "1",
            "--sql",
            "SELECT second(\"at\") AS s, code, took, text FROM src",
        ])
        .parse_rows();
    assert_eq!(
        rows,
        [
            json!({"s": 0, "code": "007", "took": 12.0, "text": "up"}),
            json!({"s": 1, "code": "010", "took": 1.5, "text": null})
        ]
    );
}

#[test]
fn log_column_is_validated_as_declared_enum() {
    let options = json!({"line_pattern": LOG_PATTERN, "types": {"level": "ENUM('INFO','WARN')"}});
    let table = Sandbox::with_file("app.log", "INFO up\nWARN slow\n")
        .load_with_read_options("app.log", &options)
        .parse_table();
    assert_eq!(
        table,
        json!([["level", "detail"], ["INFO", "up"], ["WARN", "slow"]])
    );
    Sandbox::with_file("app.log", "INFO up\nFATAL down\n")
        .load_with_read_options("app.log", &options)
        .assert_failure(3, &["app.log, line 2", "\"FATAL\" does not fit"]);
}

#[test]
fn log_group_that_never_matches_is_varchar() {
    let options = json!({"line_pattern": LOG_PATTERN}).to_string();
    let sql = "SELECT typeof(detail) AS detail_type FROM src";
    let run = Sandbox::with_file("app.log", "INFO\n").load_to_stdout(&[
        "app.log",
        "--read-options",
        &options,
        "--sql",
        sql,
    ]);
    assert_eq!(run.parse_result(), json!({"detail_type": "VARCHAR"}));
}

#[test]
fn log_without_pattern_is_one_exact_string_for_each_line() {
    let lines = ["007", "", "  at line 3 ", "#N/A", "=\"a\""];
    let sandbox = Sandbox::with_file("app.log", lines.join("\n"));
    let run = sandbox.load_to_stdout(&["app.log", "--fail-on-warning"]);
    assert_eq!(run.parse_rows(), lines.map(|line| json!({"message": line})));
    sandbox.write_file("digits.log", "1\n2\n");
    assert_eq!(
        sandbox.load_to_stdout(&["digits.log"]).parse_table(),
        json!([["message"], ["1"], ["2"]])
    );
}

#[test]
fn record_start_joins_lines_across_chunks() {
    // Over 8 MB, so that segments are split in parallel, and start inside records.
    let detail = format!("\n  at {}", "x".repeat(995)).repeat(9);
    let content: String = (0..1000)
        .map(|index| format!("ERROR {index}{detail}\n"))
        .collect();
    let sandbox = Sandbox::with_file("app.log", content);
    let options = json!({"record_start": "^[A-Z]+ "}).to_string();
    let sql = "SELECT count(*) AS records, bool_and(len(split(message, chr(10))) = 10) AS complete FROM src";
    let run = sandbox.load_to_stdout(&["app.log", "--read-options", &options, "--sql", sql]);
    assert_eq!(
        run.parse_result(),
        json!({"records": 1000, "complete": true})
    );

    sandbox.write_file("app.log", "ERROR 1\r\n  at a\r\n\r\nINFO 2\r\n");
    let options =
        json!({"record_start": "^[A-Z]+ ", "line_pattern": r"(?s)^(?P<level>\w+) (?P<text>.*)"});
    assert_eq!(
        sandbox
            .load_with_read_options("app.log", &options)
            .parse_table(),
        json!([["level", "text"], ["ERROR", "1\n  at a"], ["INFO", "2"]])
    );
}
