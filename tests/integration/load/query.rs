//! Queries over `src`, row order and time zones.

use serde_json::{Value, json};

use super::{COSTS_CSV, run_load};
use crate::support::Sandbox;

fn run_query(sandbox: &Sandbox, sql: &str) -> Value {
    sandbox
        .load_to_stdout(&["in.csv", "--sql", sql])
        .parse_table()
}

#[test]
fn rows_are_sorted_by_all_columns_unless_order_is_query() {
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV);
    let load_costs = |order: &str| {
        let flags = [
            "load",
            "in.csv",
            "--dest",
            "-",
            "--sql",
            "SELECT cost FROM src ORDER BY region DESC",
            "--order",
            order,
        ];
        sandbox.run_cli(&flags).parse_table()
    };
    assert_eq!(load_costs("all"), json!([["cost"], [-1.0], [2.0], [3.5]]));
    assert_eq!(load_costs("query"), json!([["cost"], [3.5], [2.0], [-1.0]]));
}

#[test]
fn query_is_not_run_when_inputs_have_no_rows() {
    let sandbox = Sandbox::with_file("in.csv", "dt,cost\n");
    let result = run_load(
        &sandbox,
        &[
            "--sql",
            "SELECT dt + 1 AS dt, count(*) FROM src",
            "--partition-by",
            "dt",
        ],
    )
    .parse_result();
    assert_eq!(result["rows"]["written"], 0);
}

#[test]
fn source_table_supports_any_projection() {
    let sandbox = Sandbox::with_file("in.csv", COSTS_CSV);
    assert_eq!(
        run_query(&sandbox, "SELECT count(*) AS n FROM src"),
        json!([["n"], [3]])
    );
    assert_eq!(
        run_query(&sandbox, "SELECT 1 AS n FROM src LIMIT 2"),
        json!([["n"], [1], [1]])
    );
    assert_eq!(
        run_query(
            &sandbox,
            "SELECT cost, dt, cost AS c FROM src WHERE region = 'east'"
        )[1],
        json!([-1.0, "2026-07-01", -1.0])
    );
    assert_eq!(
        run_query(
            &sandbox,
            "SELECT count(*) AS n FROM src a, src b WHERE a.dt = b.dt"
        )[1],
        json!([5])
    );
    assert_eq!(
        run_query(&sandbox, "PIVOT src ON dt USING sum(cost) ORDER BY region")[1],
        json!(["east", -1.0, null])
    );
    assert_eq!(
        run_query(&sandbox, "SELECT region FROM src ORDER BY cost LIMIT 1")[1],
        json!(["east"])
    );
}

#[test]
fn source_table_keeps_row_order_when_scanned_in_parallel() {
    let sandbox = Sandbox::with_file(
        "in.csv",
        (0..260_000).fold("n,k\n".to_owned(), |csv, n| csv + &format!("{n},x\n")),
    );
    let sql = "SELECT count(*) AS rows, count(*) FILTER (n + 1 <> position) AS mismatch_count FROM (SELECT n, row_number() OVER () AS position FROM src)";
    let counts = sandbox
        .load_to_stdout(&["in.csv", "--threads", "4", "--sql", sql])
        .parse_result();
    assert_eq!(counts, json!({"rows": 260_000, "mismatch_count": 0}));
    let rows = sandbox
        .load_to_stdout(&[
            "in.csv",
            "--threads",
            "4",
            "--sql",
            "SELECT n FROM src WHERE n % 1000 = 0",
        ])
        .parse_rows();
    assert_eq!(
        rows,
        (0..260).map(|n| json!({"n": n * 1000})).collect::<Vec<_>>()
    );
}

#[test]
fn timestamps_ignore_host_time_zone() {
    let sandbox = Sandbox::with_file("in.csv", "at\n2026-07-01T23:30:00-02:00\n")
        .with_env("TZ", "Asia/Tokyo");
    assert_eq!(
        sandbox.load_to_stdout(&["in.csv"]).parse_result()["at"],
        "2026-07-02 01:30:00+00"
    );
    assert_eq!(
        sandbox
            .load_to_stdout(&["in.csv", "--timezone", "Europe/Berlin"])
            .parse_result()["at"],
        "2026-07-02 03:30:00+02"
    );
}
