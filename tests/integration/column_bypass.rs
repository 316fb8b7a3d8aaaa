//! Columns that a query only selects bypass DuckDB, which must not change any result.

use serde_json::json;

use crate::support::{RunOutput, Sandbox, compare_with_general_path};

fn parse_bypassed_column_count(run: &RunOutput) -> Option<usize> {
    run.stderr
        .split_once("columns that bypass DuckDB: ")?
        .1
        .lines()
        .next()?
        .parse()
        .ok()
}

#[test]
fn bypassed_columns_stay_aligned_with_their_rows() {
    let build_row = |id: usize| {
        let amount = if id.is_multiple_of(5) {
            String::new()
        } else {
            format!("{id}.5")
        };
        format!(
            "{id},n{},{amount},2026-07-01,{},10:20{}\n",
            id % 11,
            id.is_multiple_of(3),
            ",1".repeat(24)
        )
    };
    let extra_headers: String = (0..24).map(|number| format!(",c{number}")).collect();
    let sandbox = Sandbox::with_file(
        "in.csv",
        format!(
            "id,Name,amount,day,ok,start_time{extra_headers}\n{}",
            (0..7000).map(build_row).collect::<String>()
        ),
    );
    for (sql, row_count, bypassed_count) in [
        (
            "SELECT *, id * 2 AS twice FROM src WHERE id % 1000 <> 0",
            6993,
            Some(28),
        ),
        (
            "SELECT name, amount, ok, name AS again, start_time FROM src WHERE id % 500 = 0",
            14,
            Some(4),
        ),
        ("SELECT name, day FROM src WHERE id < 0", 0, Some(2)),
        ("WITH other AS (SELECT 1) SELECT name FROM src", 7000, None),
        (
            "SELECT * REPLACE (upper(name) AS name) FROM src",
            7000,
            None,
        ),
        (
            "SELECT amount, name AS n, upper(n) AS upper_name FROM src",
            7000,
            Some(1),
        ),
        (
            "SELECT amount, name FROM src WHERE NAME.upper() = 'N3'",
            637,
            Some(1),
        ),
        (
            "SELECT src.amount, name, src.name || 'x' AS longer FROM src",
            7000,
            Some(1),
        ),
        (
            "SELECT amount, name, #2 || 'x' AS longer FROM src",
            7000,
            None,
        ),
        (
            "SELECT amount, name FROM src WHERE COLUMNS('^N') = 'n3'",
            637,
            None,
        ),
        (
            "SELECT name, amount, to_json(src)->>'Name' AS json_name FROM src WHERE id < 9",
            9,
            None,
        ),
        (
            "SELECT name, row_number() OVER () AS position FROM src",
            7000,
            None,
        ),
    ] {
        let (run, rows) = compare_with_general_path(&sandbox, "in.csv", sql, &[]);
        assert_eq!(
            (rows.lines().count(), parse_bypassed_column_count(&run)),
            (row_count, bypassed_count),
            "{sql}"
        );
    }
    let steps = json!({"steps": [
        {"kind": "rename", "mapping": {"Name": "label", "c0": "name"}},
        {"kind": "filter", "where": "label <> 'n3' AND id < 22"},
        {"kind": "cast", "columns": {"c1": "VARCHAR"}},
    ]});
    sandbox.write_file("steps.json", steps.to_string());
    let sql = "SELECT label, name + 1 AS two, c1, amount FROM src";
    let (run, rows) =
        compare_with_general_path(&sandbox, "in.csv", sql, &["--params", "steps.json"]);
    assert_eq!(
        (rows.lines().count(), parse_bypassed_column_count(&run)),
        (20, Some(1))
    );
    assert_eq!(
        rows.lines().nth(3),
        Some(r#"{"label":"n4","two":2,"c1":"1","amount":4.5}"#)
    );

    // The bypass has a connection of its own, which needs the settings that keep the meaning of DuckDB 1.5 SQL.
    let sql = "SELECT amount, id // 0 AS ratio, list_transform([id], x -> x + 1) AS next FROM src WHERE name !~ 'n'";
    let (run, rows) = compare_with_general_path(&sandbox, "in.csv", sql, &[]);
    assert_eq!(
        (rows.lines().count(), parse_bypassed_column_count(&run)),
        (7000, Some(1))
    );
    assert_eq!(
        rows.lines().nth(1),
        Some(r#"{"amount":1.5,"ratio":null,"next":[2]}"#)
    );

    let failing_sql = "SELECT amount, CAST(name AS INTEGER) AS n FROM src";
    compare_with_general_path(&sandbox, "in.csv", failing_sql, &[])
        .0
        .assert_failure(4, &["'n0'", "src: \"id\" BIGINT"]);

    let rows = sandbox
        .load_to_stdout(&["in.csv", "--sql", "SELECT *, now() AS stamp FROM src"])
        .parse_rows();
    assert!(rows.len() == 7000 && rows.iter().all(|row| row["stamp"] == rows[0]["stamp"]));
}
