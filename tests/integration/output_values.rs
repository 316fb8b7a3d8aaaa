//! Values, headers and files that must survive being written and read again.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::json;

use crate::support::{RunOutput, Sandbox};

const SEED_CSV: &str = "n\n1\n";

fn write_file(sandbox: &Sandbox, name: &str, sql: &str) -> RunOutput {
    sandbox.run_cli(&["load", "in.csv", "--sql", sql, "--dest-file", name])
}

#[test]
fn parquet_keeps_equal_intervals_apart_and_has_valid_blob_bounds() {
    let sandbox = Sandbox::with_file("in.csv", SEED_CSV);
    let sql = r"SELECT if(i % 2 = 1, INTERVAL 1 MONTH, INTERVAL 30 DAY) AS v, if(i % 2 = 1, '\xFF', 'a')::BLOB AS b
                FROM range(200) t(i)";
    write_file(&sandbox, "a.parquet", sql).assert_success();
    let sql = r"SELECT v::VARCHAR AS v, count(*) AS n FROM src WHERE b = '\xFF'::BLOB GROUP BY 1";
    let rows = sandbox
        .load_to_stdout(&["a.parquet", "--sql", sql])
        .parse_rows();
    assert_eq!(rows, [json!({"v": "1 month", "n": 100})]);
    let reader = ParquetRecordBatchReaderBuilder::try_new(
        File::open(sandbox.resolve_path("a.parquet")).unwrap(),
    )
    .unwrap();
    let statistics = reader
        .metadata()
        .row_group(0)
        .column(1)
        .statistics()
        .unwrap();
    assert_eq!(
        (statistics.min_bytes_opt(), statistics.max_bytes_opt()),
        (Some(&b"a"[..]), Some(&b"\xFF"[..]))
    );
}

#[test]
fn null_array_in_parquet_is_readable_by_another_reader() {
    let sandbox = Sandbox::with_file("in.csv", SEED_CSV);
    let sql = "SELECT if(i % 2 = 1, [1, 2], NULL)::INT[2] AS f, {'f': f} AS s FROM range(200) t(i)";
    write_file(&sandbox, "a.parquet", sql).assert_success();
    let reader = ParquetRecordBatchReaderBuilder::try_new(
        File::open(sandbox.resolve_path("a.parquet")).unwrap(),
    )
    .unwrap();
    // A NULL list has one level, where DuckDB would write one for each item of an array.
    let level_counts: Vec<_> = reader
        .metadata()
        .row_group(0)
        .columns()
        .iter()
        .map(|column| column.num_values())
        .collect();
    assert_eq!(level_counts, [300, 300]);
    let batch = reader.build().unwrap().next().unwrap().unwrap();
    assert_eq!((batch.num_rows(), batch.column(0).null_count()), (200, 100));
}

#[test]
fn interval_that_parquet_would_change_is_rejected_at_any_depth() {
    let sandbox = Sandbox::with_file("in.csv", SEED_CSV);
    let wrappers = [
        "i",
        "[[i]]",
        "[i]::INTERVAL[1]",
        "{'it''s': [i]}",
        "MAP {i: 1}",
        "MAP {1: i}",
        "union_value(a := i)",
        "(1, i)",
    ];
    let write_interval = |wrapper: &str, interval: &str| {
        write_file(
            &sandbox,
            "a.parquet",
            &format!("SELECT {wrapper} AS v FROM (SELECT INTERVAL '{interval}' AS i)"),
        )
    };
    for wrapper in wrappers {
        write_interval(wrapper, "1500 microseconds").assert_failure(4, &["millisecond", "\"v\""]);
        write_interval(wrapper, "13 months 40 days 4294967295 milliseconds").assert_success();
    }
    for interval in [
        "-1 second",
        "-1 minute",
        "-1 day",
        "-1 month",
        "4294967296 milliseconds",
    ] {
        write_interval("i", interval).assert_failure(4, &["Parquet keeps an interval"]);
    }
}

#[test]
fn replaced_file_keeps_its_links_owner_and_permissions() {
    let sandbox = Sandbox::with_file("in.csv", SEED_CSV);
    sandbox.write_file("data/report.csv", "old");
    let target = sandbox.resolve_path("data/report.csv");
    fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
    // Only root can give the file away.
    let _ = chown(&target, Some(12_345), Some(12_345));
    let read_access = || {
        fs::metadata(&target)
            .map(|file| (file.uid(), file.gid(), file.mode()))
            .unwrap()
    };
    let expected = read_access();
    for (link, link_target) in [
        ("data/latest.csv", "report.csv"),
        ("o.csv", "data/latest.csv"),
        ("new.csv", "data/new.csv"),
        ("input.csv", "in.csv"),
        ("cycle.csv", "cycle.csv"),
    ] {
        symlink(link_target, sandbox.resolve_path(link)).unwrap();
    }
    for (link, file) in [("o.csv", "data/report.csv"), ("new.csv", "data/new.csv")] {
        write_file(&sandbox, link, "FROM src").assert_success();
        assert!(sandbox.resolve_path(link).is_symlink());
        assert_eq!(sandbox.read_file(file), SEED_CSV);
    }
    assert_eq!(read_access(), expected);
    write_file(&sandbox, "input.csv", "SELECT 2 AS other")
        .assert_failure(2, &["one of the inputs"]);
    write_file(&sandbox, "cycle.csv", "FROM src").assert_failure(5, &["cycle.csv"]);
}

#[test]
fn nested_json_numbers_that_become_text_are_reported() {
    let sandbox = Sandbox::with_file(
        "a.json",
        r#"{"b": {"c": 9007199254740993, "d": [9007199254740993], "e": "7"}}
           {"b": {"c": 0.5, "d": [0.5], "e": "x"}}"#,
    );
    let run = sandbox
        .load_to_stdout(&["a.json"])
        .assert_stderr_contains(&["member \"b.c\" is text", "member \"b.d[]\" is text"]);
    assert!(!run.stderr.contains("b.e"), "{run}");
    assert_eq!(run.parse_rows()[0]["b"]["c"], "9007199254740993");
}

#[test]
fn csv_keeps_empty_string_and_null_apart() {
    let sandbox = Sandbox::with_file("in.csv", SEED_CSV);
    let sql = r#"SELECT i, ['', NULL, 'a,"b"'][i % 3 + 1] AS first, repeat('x', 40) AS filler, ['', NULL][i % 2 + 1] AS last
                 FROM range(3000) t(i)"#;
    write_file(&sandbox, "a.csv", sql).assert_success();
    write_file(&sandbox, "expected.json", sql).assert_success();
    sandbox
        .run_cli(&["load", "a.csv", "--dest-file", "actual.json"])
        .assert_success();
    assert!(sandbox.read_file("actual.json") == sandbox.read_file("expected.json"));
}

#[test]
fn quoted_empty_field_is_null_unless_file_tells_it_from_null() {
    for (csv, options, expected) in [
        ("a,b\n1,\"\"\n2,x\n", json!({}), json!("")),
        ("a,b\n1,\"\"\n2,x\n", json!({"nullstr": ""}), json!(null)),
        ("a,b\n1,\"\"\n2,7\n", json!({}), json!(null)),
        (
            "\"a\",\"b\"\n\"1\",\"\"\n\"2\",\"x\"\n",
            json!({}),
            json!(null),
        ),
        ("a,b\n1,\"\"\n2,\"x\"\n", json!({}), json!(null)),
    ] {
        let rows = Sandbox::with_file("a.csv", csv)
            .load_with_read_options("a.csv", &options)
            .parse_rows();
        assert_eq!(rows[0]["b"], expected, "{csv}");
    }
}

#[test]
fn csv_of_result_with_no_rows_has_header() {
    let query = "SELECT upper(a) AS name, b * 2 AS cost FROM src WHERE b > 5";
    for (csv, sql, expected) in [
        ("a,b\nx,1\n", query, "name,cost\n"),
        ("a,b\n", query, "name,cost\n"),
        ("a,b\n", "FROM src", "a,b\n"),
        ("a,b\n", "SELECT count(*) AS n FROM src", "n\n"),
    ] {
        let sandbox = Sandbox::with_file("in.csv", csv);
        let run = sandbox.load_to_stdout(&["in.csv", "--sql", sql, "--output-format", "csv"]);
        assert_eq!(run.assert_success().stdout, expected);
        write_file(&sandbox, "o.csv", sql).assert_success();
        assert_eq!(sandbox.read_file("o.csv"), expected);
    }
}
