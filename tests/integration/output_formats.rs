//! Parquet, CSV and compressed output.

use std::io::Read;

use serde_json::json;

use crate::support::{Sandbox, list_files};

const SEED_CSV: &str = "n\n1\n";

#[test]
fn parquet_partitions_match_jsonl_partitions() {
    // DuckDB writes the files that have a decimal.
    for (order, data_type) in [
        ("all", "BIGINT"),
        ("query", "BIGINT"),
        ("all", "DECIMAL(9, 1)"),
        ("query", "DECIMAL(9, 1)"),
    ] {
        let dt = "TIMESTAMP '2026-07-01' + INTERVAL (i * 7 % 50) HOUR";
        let sql = &format!(
            "SELECT {dt} AS dt, i % 2 AS half, CAST(i * 31 % 97 AS {data_type}) AS v FROM range(5000) t(i)"
        );
        let sandbox = Sandbox::with_file("seed.csv", SEED_CSV);
        let load_partitions = |format| {
            let flags = [
                "--sql",
                sql,
                "--partition-by",
                "dt,half",
                "--order",
                order,
                "--output-format",
                format,
                "--dest",
                format,
            ];
            sandbox
                .run_cli(&[&["load", "seed.csv"], &flags[..]].concat())
                .parse_result()["partitions"]
                .to_string()
        };
        assert_eq!(
            load_partitions("parquet")
                .replace("data.parquet", "data.json")
                .replace("/parquet/", "/jsonl/"),
            load_partitions("jsonl")
        );
        for (name, lines) in sandbox.read_files("jsonl") {
            assert_eq!(
                sandbox
                    .load_to_stdout(&[&format!("parquet/{}", name.replace(".json", ".parquet"))])
                    .assert_success()
                    .stdout,
                lines
            );
        }
    }
}

#[test]
fn parquet_keeps_rows_and_order_when_memory_limit_is_exceeded() {
    let sandbox = Sandbox::with_file("seed.csv", SEED_CSV);
    // Rows spill to disk, and DuckDB writes a partition that still exceeds the memory limit.
    for (partition_count, order, first_value) in [(4, "all", 1), (4, "query", 8000), (1, "all", 1)]
    {
        let sql = format!(
            "SELECT i % {partition_count} AS p, 8000 - i AS n, repeat('x', 20000) || i AS text FROM range(8000) t(i)"
        );
        let flags = [
            "--partition-by=p",
            "--memory-limit=1GB",
            "--output-format=parquet",
            "--compression=none",
        ];
        sandbox
            .run_cli(
                &[
                    &[
                        "load", "seed.csv", "--sql", &sql, "--order", order, "--dest", "out",
                    ],
                    &flags[..],
                ]
                .concat(),
            )
            .assert_success();
        let sql = format!(
            "SELECT count(*) AS n, bool_and(text[20001:] = (8000 - n)::VARCHAR) AS is_complete, \
             bool_and(abs(n - {first_value}) // {partition_count} = file_row_number) AS is_in_order \
             FROM read_parquet('out/*/*', file_row_number = true)"
        );
        let actual = sandbox
            .load_to_stdout(&["seed.csv", "--sql", &sql])
            .parse_rows();
        assert_eq!(
            actual,
            [json!({"n": 8000, "is_complete": true, "is_in_order": true})],
            "{partition_count} {order}"
        );
        std::fs::remove_dir_all(sandbox.resolve_path("out")).unwrap();
    }
}

#[test]
fn csv_quotes_fields_and_optionally_escapes_formulas() {
    let sql = "SELECT 'a,\"b\"\n' AS \"=x\", '' AS empty, NULL AS missing, -1.5::DOUBLE AS d, -2.50 AS exact, '=1+1' AS f, 'x;=2' AS g, [1] AS l, \
               TIMESTAMP '2026-07-01 10:00:00' AS at";
    let sandbox = Sandbox::with_file("seed.csv", SEED_CSV);
    let load_as_csv = |flags: &[&str]| {
        sandbox
            .load_to_stdout(&[&["seed.csv", "--output-format", "csv"], flags].concat())
            .assert_success()
            .stdout
    };
    assert_eq!(
        load_as_csv(&["--sql", sql]),
        "=x,empty,missing,d,exact,f,g,l,at\n\"a,\"\"b\"\"\n\",\"\",,-1.5,-2.50,=1+1,x;=2,[1],2026-07-01 10:00:00\n"
    );
    assert_eq!(
        load_as_csv(&["--sql", sql, "--escape-formulas", "--csv-delimiter", "|"]),
        "\"'=x\"|empty|missing|d|exact|f|g|l|at\n\"a,\"\"b\"\"\n\"|\"\"||-1.5|-2.50|\"'=1+1\"|\"x;=2\"|[1]|2026-07-01 10:00:00\n"
    );
    assert_eq!(load_as_csv(&["--sql", "SELECT NULL AS a"]), "a\n\"\"\n");
}

#[test]
fn compressed_output_decompresses_to_uncompressed_output() {
    let sandbox = Sandbox::with_file("seed.csv", SEED_CSV);
    let sql = "SELECT (i > 0)::INT AS part, repeat(i::VARCHAR, 200) AS text FROM range(9000) t(i)";
    for codec in ["none", "gzip", "zstd"] {
        let flags = [
            "--sql",
            sql,
            "--partition-by",
            "part",
            "--output-format",
            "csv",
            "--compression",
            codec,
            "--dest",
            codec,
        ];
        sandbox
            .run_cli(&[&["load", "seed.csv"], &flags[..]].concat())
            .assert_success();
    }
    assert_eq!(
        list_files(&sandbox.resolve_path("zstd")),
        ["part=0/data.csv.zst", "part=1/data.csv.zst"]
    );
    for (name, expected) in sandbox.read_files("none") {
        let open_file = |path: String| std::fs::File::open(sandbox.resolve_path(&path)).unwrap();
        let mut decompressed = String::new();
        flate2::read::MultiGzDecoder::new(open_file(format!("gzip/{name}.gz")))
            .read_to_string(&mut decompressed)
            .unwrap();
        assert!(expected.starts_with("part,text\n") && decompressed == expected);
        assert!(
            zstd::decode_all(open_file(format!("zstd/{name}.zst"))).unwrap() == expected.as_bytes()
        );
    }
}
