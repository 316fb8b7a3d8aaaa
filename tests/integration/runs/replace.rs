//! What `mode: replace` leaves in a partition.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{list_members, read_column, run_load, write_lines};
use crate::support::{Sandbox, list_files};

fn load_first_day(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    write_lines(&sandbox, "1.csv", "dt,id / 1,a / 1,b / 1,c");
    run_load(&sandbox, "1.csv", flags).assert_success();
    sandbox
}

#[test]
fn late_row_does_not_replace_its_day() {
    for flags in [
        ["--output-format", "jsonl"],
        ["--output-format", "parquet"],
        ["--output-format", "csv"],
        ["--compression", "zstd"],
    ] {
        let sandbox = load_first_day(&flags);
        write_lines(&sandbox, "2.csv", "dt,id / 1,late / 2,d");
        run_load(&sandbox, "2.csv", &flags).assert_failure(
            2,
            &["dt=1", "from 3 rows to 1", "mode: sync", "--allow-shrink"],
        );
        assert_eq!(list_files(&sandbox.resolve_path("lake")).len(), 1);
    }
}

#[test]
fn large_text_file_is_compared_by_its_bytes() {
    let sandbox = Sandbox::with_file("1.csv", format!("dt,id\n{}", "1,a\n".repeat(20_000)));
    run_load(&sandbox, "1.csv", &[]).assert_success();
    write_lines(&sandbox, "2.csv", "dt,id / 1,late / 2,d");
    run_load(&sandbox, "2.csv", &[]).assert_failure(2, &["from 360000 bytes to 21"]);
}

#[test]
fn partition_may_shrink_when_allowed_or_when_none_is_added() {
    for (lines, flags, expected) in [
        (
            "dt,id / 1,late / 2,d",
            &["--allow-shrink"][..],
            json!(["late", "d"]),
        ),
        ("dt,id / 1,corrected", &[], json!(["corrected"])),
        ("dt,id / 1,a / 1,b / 2,d", &[], json!(["a", "b", "d"])),
    ] {
        let sandbox = load_first_day(&[]);
        write_lines(&sandbox, "2.csv", lines);
        let result = run_load(&sandbox, "2.csv", flags).parse_result();
        assert_eq!(read_column(&sandbox, "id"), expected);
        assert_eq!(
            list_members(&result, "replaced_partitions", "dt"),
            json!(["1"])
        );
    }
}

#[test]
fn file_in_another_compression_is_replaced() {
    let sandbox = load_first_day(&[]);
    run_load(&sandbox, "1.csv", &["--compression", "gzip"]).assert_success();
    assert_eq!(
        list_files(&sandbox.resolve_path("lake")),
        ["dt=1/data.json.gz"]
    );
}

#[test]
fn replaced_file_keeps_its_permissions() {
    for format in ["csv", "parquet"] {
        let sandbox = load_first_day(&["--output-format", format]);
        let path = sandbox.resolve_path(&format!("lake/dt=1/data.{format}"));
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o440)).unwrap();
        run_load(&sandbox, "1.csv", &["--output-format", format]).assert_success();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o440);
    }
}

#[test]
fn empty_result_empties_unpartitioned_output() {
    let sandbox = Sandbox::with_file("rows.csv", "id,name\n1,a\n");
    sandbox.write_file("header.csv", "id,name\n");
    let cases = [
        ["--dest-file", "k.parquet"],
        ["--dest-file", "k.csv"],
        ["--dest", "out"],
    ];
    for destination in cases {
        for input in ["rows.csv", "header.csv"] {
            sandbox
                .run_cli(&[&["load", input], &destination[..]].concat())
                .assert_success();
        }
    }
    assert_eq!(
        (
            sandbox.read_file("k.csv"),
            sandbox.read_file("out/data.json")
        ),
        ("id,name\n".into(), String::new())
    );
    let sql = "SELECT count(id) + count(name) AS n FROM 'k.parquet'";
    assert_eq!(
        sandbox
            .load_to_stdout(&["rows.csv", "--sql", sql])
            .parse_result()["n"],
        0
    );
}

#[test]
fn files_lack_partition_columns_when_they_are_omitted() {
    let sandbox = Sandbox::with_file("a.csv", "dt,id,name\n1,2,b\n1,1,a\n");
    let load = |flags: &[&str]| {
        run_load(
            &sandbox,
            "a.csv",
            &[&["--omit-partition-columns"], flags].concat(),
        )
    };
    load(&[]).assert_success();
    let expected = "{\"id\":1,\"name\":\"a\"}\n{\"id\":2,\"name\":\"b\"}\n";
    assert_eq!(sandbox.read_file("lake/dt=1/data.json"), expected);
    load(&["--output-format", "csv"]).assert_success();
    assert_eq!(
        sandbox.read_file("lake/dt=1/data.csv"),
        "id,name\n1,a\n2,b\n"
    );
    // DuckDB writes the second file, whose type the other writer does not support.
    for sql in ["FROM src", "SELECT dt, id::UTINYINT AS id, name FROM src"] {
        load(&["--output-format", "parquet", "--sql", sql]).assert_success();
        assert_eq!(
            sandbox.load_to_stdout(&["lake/dt=1/data.parquet"]).stdout,
            expected
        );
    }
    load(&["--sql", "SELECT dt FROM src"]).assert_failure(2, &["leaves no column"]);
    load(&[
        "--sql",
        "SELECT TIMESTAMP '2026-07-01 10:00' AS dt, id FROM src",
    ])
    .assert_failure(2, &["time of day"]);
}
