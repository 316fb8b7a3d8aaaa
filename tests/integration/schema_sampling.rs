//! The schema of a large input is inferred from a sample, which must not change any result.

use serde_json::json;

use crate::support::{Sandbox, compare_with_general_path};

const ROW_COUNT: usize = 4500;
/// The index of a row that is in no sampled block.
const UNSAMPLED_ROW_INDEX: usize = 1100;
const RERUN_MESSAGE: &str = "the query runs again";

/// Builds over 4 MB of CSV in which the unsampled row has `outlier` for all fields but the last.
fn build_csv(outlier: &str) -> String {
    let padding = "x".repeat(1000);
    let mut csv = "Sales\n\nid;amount;day;remark;filler\n".to_owned();
    for id in 0..ROW_COUNT {
        if id == UNSAMPLED_ROW_INDEX {
            csv += &format!("{outlier};{padding}\n");
        } else {
            csv += &format!("{id};{};01/01/2026;;{padding}\n", id % 7);
        }
    }
    csv
}

#[test]
fn unsampled_row_affects_inference_like_sampled_row() {
    for (outlier, expects_rerun, expected) in [
        (
            "1100;3;01/01/2026;",
            false,
            r#"{"amount":3,"day":"2026-01-01","remark":null}"#,
        ),
        (
            "1100;-;01/01/2026;",
            false,
            r#"{"amount":null,"day":"2026-01-01","remark":null}"#,
        ),
        (
            "1100;19.99;01/01/2026;",
            true,
            r#"{"amount":19.99,"day":"2026-01-01","remark":null}"#,
        ),
        (
            "1100;19,99;01/01/2026;",
            true,
            r#"{"amount":19.99,"day":"2026-01-01","remark":null}"#,
        ),
        (
            "1100;007;01/01/2026;",
            true,
            r#"{"amount":"007","day":"2026-01-01","remark":null}"#,
        ),
        (
            "1100;3;01/02/2026;",
            true,
            r#"{"amount":3,"day":"01/02/2026","remark":null}"#,
        ),
        (
            "1100;3;01/13/2026;",
            true,
            r#"{"amount":3,"day":"2026-01-13","remark":null}"#,
        ),
        (
            "1100;3;01/01/2026;5",
            true,
            r#"{"amount":3,"day":"2026-01-01","remark":5}"#,
        ),
    ] {
        let sandbox = Sandbox::with_file("in.csv", build_csv(outlier));
        let (run, rows) = compare_with_general_path(
            &sandbox,
            "in.csv",
            "SELECT amount, day, remark FROM src",
            &[],
        );
        assert_eq!(
            (rows.lines().nth(UNSAMPLED_ROW_INDEX), rows.lines().count()),
            (Some(expected), ROW_COUNT),
            "{outlier}"
        );
        assert_eq!(
            run.stderr.contains(RERUN_MESSAGE),
            expects_rerun,
            "{outlier}"
        );
    }
}

#[test]
fn inference_includes_rows_that_query_does_not_read() {
    let sandbox = Sandbox::with_file("in.csv", build_csv("1100;19.99;01/01/2026;"));
    let (_, rows) =
        compare_with_general_path(&sandbox, "in.csv", "SELECT amount FROM src LIMIT 1", &[]);
    assert_eq!(rows, "{\"amount\":0.0}\n");
    let type_flags = ["--read-options", r#"{"types": {"amount": "BIGINT"}}"#];
    compare_with_general_path(&sandbox, "in.csv", "SELECT id FROM src", &type_flags)
        .0
        .assert_failure(3, &["line 1104", "19.99"]);
}

#[test]
fn warnings_are_logged_once_when_query_is_rerun() {
    let sql = "SELECT CASE WHEN id = 0 THEN 'nan'::DOUBLE END AS not_a_number FROM src";
    for outlier in ["1100;3;01/01/2026;", "1100;19.99;01/01/2026;"] {
        let (run, _) = compare_with_general_path(
            &Sandbox::with_file("in.csv", build_csv(outlier)),
            "in.csv",
            sql,
            &[],
        );
        assert_eq!(run.stderr.matches("NaN or infinity").count(), 1);
    }
}

#[test]
fn query_succeeds_when_it_fails_only_on_sampled_schema() {
    let sandbox = Sandbox::with_file("in.csv", build_csv("1100;A7;01/01/2026;"));
    let (_, rows) = compare_with_general_path(
        &sandbox,
        "in.csv",
        "SELECT id FROM src WHERE amount LIKE 'A%'",
        &[],
    );
    assert_eq!(rows, "{\"id\":1100}\n");
}

#[test]
fn subtotal_and_invalid_row_are_detected_when_unsampled() {
    let sum: usize = (0..UNSAMPLED_ROW_INDEX).map(|id| id % 7).sum();
    let sandbox = Sandbox::with_file("in.csv", build_csv(&format!("Total;{sum};;")));
    let (run, _) = compare_with_general_path(&sandbox, "in.csv", "SELECT id FROM src", &[]);
    assert_eq!(
        run.parse_result()["rows"],
        json!({"read": ROW_COUNT - 1, "skipped": 2, "rejected": 0, "written": ROW_COUNT - 1})
    );

    sandbox.write_file("in.csv", build_csv("1100;3;01/01/2026;;;"));
    compare_with_general_path(&sandbox, "in.csv", "SELECT id FROM src", &[])
        .0
        .assert_failure(3, &["line 1104", "7 fields"]);
    let (run, _) = compare_with_general_path(
        &sandbox,
        "in.csv",
        "SELECT id FROM src",
        &["--rejects", "bad.jsonl"],
    );
    assert_eq!(
        run.parse_result()["rows"],
        json!({"read": ROW_COUNT - 1, "skipped": 1, "rejected": 1, "written": ROW_COUNT - 1})
    );
}

#[test]
fn json_key_becomes_column_when_only_unsampled_record_has_it() {
    let build_record = |id| {
        let extra = if id == UNSAMPLED_ROW_INDEX {
            r#""rare": 1, "#
        } else {
            ""
        };
        format!(r#"{{"id": {id}, {extra}"filler": "{}"}}"#, "x".repeat(1000))
    };
    let records: Vec<_> = (0..ROW_COUNT).map(build_record).collect();
    for text in [records.join("\n"), format!("[{}]", records.join(",\n"))] {
        let sandbox = Sandbox::with_file("in.json", text);
        let (_, rows) = compare_with_general_path(
            &sandbox,
            "in.json",
            "SELECT * EXCLUDE (filler) FROM src",
            &[],
        );
        assert_eq!(
            (rows.lines().nth(UNSAMPLED_ROW_INDEX), rows.lines().count()),
            (Some(r#"{"id":1100,"rare":1}"#), ROW_COUNT)
        );
    }
}

#[test]
fn quoted_line_breaks_never_split_row() {
    let text = "1,a\n".repeat(250);
    let rows = (0..9000).map(|id| format!("{id},\"{text}\"\n"));
    let sandbox = Sandbox::with_file(
        "in.csv",
        format!("id,text\n{}1,2,3\n", rows.collect::<String>()),
    );
    let sql = "SELECT count(*) AS n, sum(id) AS ids, count(DISTINCT text) AS texts FROM src";
    let rows = sandbox
        .load_to_stdout(&["in.csv", "--sql", sql, "--rejects", "bad.jsonl"])
        .parse_rows();
    assert_eq!(
        rows,
        [json!({"n": 9000, "ids": 9000 * 8999 / 2, "texts": 1})]
    );
    assert!(
        sandbox
            .read_file("bad.jsonl")
            .contains(&format!("\"row\":{}", 2 + 9000 * 251))
    );
}
