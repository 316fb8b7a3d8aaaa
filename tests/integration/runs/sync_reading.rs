//! `mode: sync` reads only the inputs that it must, and reads them as one run over all inputs does.

use serde_json::{Value, json};

use super::{assert_equals_clean_run, run_sync, write_lines};
use crate::support::Sandbox;

/// Delivers each file and syncs. Returns the inputs that each run read, as one string of their names.
fn sync_each(files: &[(&str, &str)], flags: &[&str]) -> Vec<String> {
    let sandbox = Sandbox::new();
    let mut read_names = Vec::new();
    for (name, lines) in files {
        write_lines(&sandbox, &format!("in/{name}.csv"), lines);
        let result = run_sync(&sandbox, flags).parse_result();
        assert_equals_clean_run(&sandbox, flags);
        let paths = result["source_files"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str);
        read_names.push(
            paths
                .map(|path| path.trim_prefix("in/").trim_suffix(".csv"))
                .collect(),
        );
    }
    read_names
}

const THREE_DELIVERIES: [(&str, &str); 3] = [
    ("a", "dt,id,n / 1,1,5"),
    ("b", "dt,id,n / 2,2,5"),
    ("c", "dt,id,n / 1,3,7"),
];

#[test]
fn only_inputs_of_changed_partitions_are_read_when_the_query_allows() {
    for sql in [
        "SELECT * FROM src",
        "CREATE MACRO twice(x) AS x * 2; SELECT dt, twice(n) AS n FROM src",
        "SELECT dt, sum(n) AS n FROM src GROUP BY dt HAVING sum(n) > 10",
    ] {
        assert_eq!(
            sync_each(&THREE_DELIVERIES, &["--sql", sql]),
            ["a", "b", "ac"],
            "{sql}"
        );
    }
}

#[test]
fn all_inputs_are_read_when_the_query_or_a_constraint_is_global() {
    for flags in [
        ["--sql", "SELECT dt, n / sum(n) OVER () AS share FROM src"],
        ["--unique", "id"],
        ["--check", "count(*) > 0"],
    ] {
        assert_eq!(
            sync_each(&THREE_DELIVERIES, &flags),
            ["a", "ab", "abc"],
            "{flags:?}"
        );
    }
}

#[test]
fn types_are_those_of_all_inputs() {
    let files = [
        ("a", "dt,n / 1,10"),
        ("b", "dt,n / 2,19.99"),
        ("c", "dt,n / 3,5"),
        ("d", "dt,n / 4,1.5"),
        ("d", "dt,n / 4,2"),
        ("b", "dt,n / 2,20"),
    ];
    assert_eq!(
        sync_each(&files, &["--output-format", "parquet"]),
        ["a", "ab", "bc", "d", "bd", "abcd"]
    );
}

#[test]
fn date_order_and_decimal_separator_are_those_of_all_inputs() {
    let dates = [
        ("a", "dt,due / 1,13/04/2026"),
        ("b", "dt,due / 2,03/04/2026"),
        ("a", "dt,due / 1,04/13/2026"),
    ];
    assert_eq!(sync_each(&dates, &[]), ["a", "ab", "ab"]);
    let numbers = [
        ("a", "dt,n / 1,1.234"),
        ("b", "dt,n / 2,\"2,5\" / 2,\"3,5\""),
        ("c", "dt,n / 3,2.5"),
    ];
    assert_eq!(sync_each(&numbers, &[]), ["a", "ab", "abc"]);
}

#[test]
fn column_order_is_that_of_the_first_input() {
    let files = [
        ("b", "dt,x,y / 1,1,2"),
        ("c", "dt,y,x / 2,2,1"),
        ("a", "dt,y,x / 3,2,1"),
    ];
    assert_eq!(sync_each(&files, &[]), ["b", "bc", "abc"]);
}

#[test]
fn joined_file_is_read_again_although_no_input_has_changed() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,id\n1,1\n");
    let flags = ["--sql", "FROM src JOIN read_csv('rates.csv') USING (id)"];
    for rates in ["id,rate / 1,2", "id,rate / 1,3"] {
        write_lines(&sandbox, "rates.csv", rates);
        run_sync(&sandbox, &flags).assert_success();
        assert_equals_clean_run(&sandbox, &flags);
    }
}

#[test]
fn parquet_inputs_are_read_by_partition_through_transforms() {
    let sandbox = Sandbox::new();
    let job = "sources: {inbox: {path: in/, state: state.json}}\n\
               targets: {lake: {path: lake/, partition_by: dt, mode: sync}}\n\
               transforms: {sum: [{kind: rename, mapping: {day: dt}}, {kind: sql, sql: 'SELECT dt, sum(n) AS n FROM <source> GROUP BY dt'}]}\n";
    sandbox.write_file("job.yaml", job);
    let mut result = Value::Null;
    for (name, lines) in [
        ("a", "day,n / 1,1"),
        ("b", "day,n / 2,2"),
        ("c", "day,n / 1,4"),
    ] {
        write_lines(&sandbox, "rows.csv", lines);
        sandbox
            .run_cli(&[
                "load",
                "rows.csv",
                "--dest-file",
                &format!("in/{name}.parquet"),
            ])
            .assert_success();
        result = sandbox
            .run_cli(&["load", "-c", "job.yaml", "--transform", "sum"])
            .parse_result();
    }
    assert_eq!(
        result["source_files"],
        json!(["in/a.parquet", "in/c.parquet"])
    );
    assert_eq!(super::read_column(&sandbox, "n"), json!([5, 2]));
}

#[test]
fn null_partition_value_fails_as_in_a_clean_run() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,id\n1,1\n");
    run_sync(&sandbox, &[]).assert_success();
    write_lines(&sandbox, "in/b.csv", "id,dt / 2,2 / 3, / 4,4");
    run_sync(&sandbox, &[]).assert_failure(2, &["\"dt\" is NULL"]);
}

#[test]
fn renamed_column_is_read_by_its_alias_in_a_daily_run_and_in_a_rebuild() {
    let build_contract = |cost_type| {
        format!(
            "{{version: 1, columns: [{{name: dt, type: BIGINT}}, {{name: cost, aliases: [Spend], type: {cost_type}}}]}}"
        )
    };
    let sandbox = Sandbox::with_file("contract.yaml", build_contract("BIGINT"));
    let flags = ["--contract", "contract.yaml"];
    for (name, lines) in [
        ("in/a.csv", "dt,Cost / 1,10"),
        ("in/b.csv", "Spend,dt / 20,2"),
    ] {
        write_lines(&sandbox, name, lines);
        assert_eq!(
            run_sync(&sandbox, &flags).parse_result()["source_files"],
            json!([name])
        );
    }
    write_lines(&sandbox, "in/c.csv", "dt,Spend / 3,19.99");
    run_sync(&sandbox, &flags).assert_failure(3, &["in/c.csv", "19.99"]);
    sandbox.write_file("contract.yaml", build_contract("DOUBLE"));
    run_sync(&sandbox, &flags).assert_success();
    assert_eq!(
        super::read_column(&sandbox, "cost"),
        json!([10.0, 20.0, 19.99])
    );
}
