//! A run that exceeds a limit fails with the limit's name. Within the limits, cost is proportional to the input.

use apache_avro::types::Value as Avro;
use serde_json::{Value, json};

use crate::support::{RunOutput, Sandbox, build_zip, compress_gzip};

fn build_single_sheet_workbook(
    write_cells: impl FnOnce(&mut rust_xlsxwriter::Worksheet),
) -> Vec<u8> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    write_cells(workbook.add_worksheet());
    workbook.save_to_buffer().unwrap()
}

fn encode_avro(schema: &Value, rows: impl IntoIterator<Item = Avro>) -> Vec<u8> {
    let schema = apache_avro::Schema::parse_str(&schema.to_string()).unwrap();
    let codec = apache_avro::Codec::Zstandard(Default::default());
    let mut writer = apache_avro::Writer::with_codec(&schema, Vec::new(), codec).unwrap();
    writer.extend(rows).unwrap();
    writer.into_inner().unwrap()
}

/// Encodes an Avro file without validation. Each of `blocks` is a record count and the bytes of the records.
fn encode_raw_avro(schema: &Value, blocks: &[(u8, &[u8])]) -> Vec<u8> {
    let schema = schema.to_string();
    let sync_marker = [7; 16];
    let mut bytes = b"Obj\x01\x02\x16avro.schema".to_vec();
    bytes.extend(encode_avro_long(schema.len()));
    bytes.extend(schema.as_bytes());
    bytes.push(0);
    bytes.extend(sync_marker);
    for &(record_count, records) in blocks {
        bytes.extend(encode_avro_long(record_count.into()));
        bytes.extend(encode_avro_long(records.len()));
        bytes.extend(records);
        bytes.extend(sync_marker);
    }
    bytes
}

/// Encodes `number` as a zigzag varint.
fn encode_avro_long(number: usize) -> Vec<u8> {
    let mut remaining = number * 2;
    let mut bytes = Vec::new();
    while remaining > 0x7F {
        bytes.push(remaining as u8 | 0x80);
        remaining >>= 7;
    }
    bytes.push(remaining as u8);
    bytes
}

fn encode_parquet(sql: &str) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let duckdb = duckdb::Connection::open_in_memory().unwrap();
    let path = directory.path().join("a.parquet");
    duckdb
        .execute_batch(&format!(
            "COPY ({sql}) TO '{}' (COMPRESSION zstd)",
            path.display()
        ))
        .unwrap();
    std::fs::read(path).unwrap()
}

fn build_nested_json(depth: usize) -> String {
    format!(
        "{{\"a\":{}\"[\\\"[\"{}}}\n",
        "[".repeat(depth),
        "]".repeat(depth)
    )
}

/// Runs `load` with ulimits of 1 GB of data, 600,000 blocks per file and 60 seconds of CPU time.
fn load_with_ulimits(sandbox: &Sandbox, args: &str) -> RunOutput {
    let script = format!(
        "ulimit -d 1000000 -f 600000 -t 60; exec \"$0\" load {args} --threads 2 --dest out/"
    );
    let mut shell = std::process::Command::new("bash");
    shell
        .args(["-c", &script, env!("CARGO_BIN_EXE_tablefile")])
        .current_dir(sandbox.resolve_path(""));
    sandbox.decode_output(
        shell
            .env("MIMALLOC_ARENA_RESERVE", "64MiB")
            .output()
            .unwrap(),
    )
}

#[test]
fn each_limit_is_configurable_and_named_in_its_error() {
    let table = b"a,b\n1,2\n3,4\n";
    let small_workbook = build_single_sheet_workbook(|sheet| {
        drop(sheet.write_row_matrix(0, 0, [[1, 2], [3, 4], [5, 6]]))
    });
    let long_cell_workbook =
        build_single_sheet_workbook(|sheet| drop(sheet.write(0, 0, "&".repeat(32_000))));
    let long_row = format!("a,b\n1,{}\n3,4\n", "x".repeat(600_000));
    let schema = json!({"type": "record", "name": "Row", "fields": [
        {"name": "text", "type": "string"},
        {"name": "lists", "type": {"type": "array", "items": {"type": "array", "items": "int"}}},
    ]});
    let lists = Avro::Array(vec![Avro::Array(vec![Avro::Int(1)])]);
    let avro = encode_avro(
        &schema,
        [Avro::Record(vec![
            ("text".into(), "x".repeat(2000).into()),
            ("lists".into(), lists),
        ])],
    );
    let parquet = encode_parquet("SELECT repeat('x', 2000) AS text, [[1]] AS lists");
    let binary_format_limits = [
        "inflated_bytes=2000",
        "cell_bytes=1999",
        "columns=1",
        "nesting=1",
    ];
    for content in [&avro, &parquet] {
        let exact_limit_args = [
            "--limit",
            "cell_bytes=2000",
            "--limit",
            "columns=2",
            "--limit",
            "nesting=2",
            "a",
        ];
        Sandbox::with_file("a", content)
            .load_to_stdout(&exact_limit_args)
            .assert_success();
    }
    let binary_format_limits = binary_format_limits
        .into_iter()
        .flat_map(|limit| [(limit, avro.clone(), 3), (limit, parquet.clone(), 3)]);
    for (limit, content, exit_code) in binary_format_limits.chain([
        ("nesting=2", build_nested_json(3).into_bytes(), 3),
        ("columns=1", br#"{"a": 1, "b": 2}"#.to_vec(), 3),
        ("inflated_bytes=10", compress_gzip(table), 3),
        ("inflated_bytes=1000", small_workbook.clone(), 3),
        ("archive_members=2", small_workbook.clone(), 3),
        ("archive_depth=1", compress_gzip(&compress_gzip(table)), 3),
        ("cells=5", small_workbook, 3),
        ("cell_bytes=1000", long_cell_workbook, 3),
        ("row_bytes=1000", long_row.into_bytes(), 3),
        ("columns=1", table.to_vec(), 3),
        ("partitions=1", table.to_vec(), 2),
        ("backtracking=5", table.to_vec(), 2),
    ]) {
        let sandbox = Sandbox::with_file("aaaaaaaa-report", content);
        let load_args = [
            "load",
            "aaaaaaaa-report",
            "--dest",
            "out",
            "--filename-pattern",
            "^(a+)+(?=b)|report",
        ];
        let load_args = [
            &load_args[..],
            &[
                "--sql",
                "SELECT row_number() OVER () AS n FROM src",
                "--partition-by",
                "n",
            ],
        ]
        .concat();
        let name = format!("limits.{}", limit.split('=').next().unwrap());
        sandbox
            .run_cli(&[&load_args[..], &["--limit", limit]].concat())
            .assert_failure(exit_code, &[&name]);
        assert!(!sandbox.resolve_path("out").exists());
        sandbox.run_cli(&load_args).assert_success();
    }
    Sandbox::with_file("a.csv", table)
        .load_to_stdout(&["a.csv", "--limit", "cels=1"])
        .assert_failure(2, &["did you mean \"cells\""]);
}

#[test]
fn column_and_nesting_limits_can_be_raised_to_hard_max() {
    let build_wide_csv = |column_count: usize| {
        let format_line = |prefix| {
            (1..=column_count)
                .map(|column| format!("{prefix}{column}"))
                .collect::<Vec<_>>()
                .join(",")
        };
        format!("{}\n{}\n", format_line("c"), format_line(""))
    };
    let sandbox = Sandbox::with_file("wide.csv", build_wide_csv(16_385));
    sandbox
        .load_to_stdout(&["wide.csv"])
        .assert_failure(3, &["limits.columns"]);
    let last_column_run = sandbox.load_to_stdout(&[
        "wide.csv",
        "--limit",
        "columns=65535",
        "--sql",
        "SELECT c16385 FROM src",
    ]);
    assert_eq!(last_column_run.parse_result(), json!({"c16385": 16_385}));
    sandbox
        .write_file("wide.csv", build_wide_csv(65_536))
        .load_to_stdout(&["wide.csv", "--limit", "columns=65535"])
        .assert_failure(3, &["65535"]);

    sandbox
        .write_file("a.json", build_nested_json(100))
        .load_to_stdout(&["a.json"])
        .assert_success();
    sandbox
        .write_file("a.json", build_nested_json(200))
        .load_to_stdout(&["a.json"])
        .assert_failure(3, &["record 1", "raise limits.nesting"]);
    assert_eq!(
        sandbox
            .load_to_stdout(&["a.json", "--limit", "nesting=200"])
            .assert_success()
            .stdout,
        build_nested_json(200)
    );
    sandbox
        .write_file("a.json", build_nested_json(100_000))
        .load_to_stdout(&["a.json"])
        .assert_failure(3, &["limits.nesting cannot be higher"]);
    for limit in ["columns=65536", "nesting=201", "row_bytes=1073741825"] {
        sandbox
            .load_to_stdout(&["a.json", "--limit", limit])
            .assert_failure(2, &["must be a number from 1 to"]);
    }
}

#[test]
fn avro_and_parquet_bombs_are_rejected_within_ulimits() {
    let build_large_string = || Avro::String("x".repeat(30_000_000));
    let sandbox = Sandbox::with_file(
        "a.avro",
        encode_avro(&json!("string"), [build_large_string()]),
    );
    load_with_ulimits(&sandbox, "a.avro --limit cell_bytes=1000000")
        .assert_failure(3, &["record 1", "limits.cell_bytes"]);
    sandbox.write_file(
        "a.parquet",
        encode_parquet("SELECT repeat('x', 1000000) || range AS text FROM range(300)"),
    );
    load_with_ulimits(&sandbox, "a.parquet").assert_failure(3, &["limits.inflation_ratio"]);

    // 200,000 groups, each nested in the previous one.
    let nodes = [
        &b"\x48\x01r\x15\x02\0"[..],
        &b"\x35\x02\x18\x01g\x15\x02\0".repeat(200_000),
        b"\x15\x02\x25\x02\x18\x01x\0",
    ];
    let footer = [
        &b"\x15\x02\x19\xfc\xc2\x9a\x0c"[..],
        &nodes.concat(),
        b"\x16\0\x19\x0c\0",
    ]
    .concat();
    sandbox.write_file(
        "a.parquet",
        [
            &b"PAR1"[..],
            &footer,
            &(footer.len() as u32).to_le_bytes(),
            b"PAR1",
        ]
        .concat(),
    );
    load_with_ulimits(&sandbox, "a.parquet").assert_failure(3, &["limits.nesting"]);

    // Each record contains the previous record twice, so the last has a billion fields.
    let exponential_schema = (0..30).fold(json!("int"), |inner: Value, level| {
        let reference = inner.get("name").unwrap_or(&inner);
        let fields = json!([{"name": "a", "type": inner}, {"name": "b", "type": reference}]);
        json!({"type": "record", "name": format!("R{level}"), "fields": fields})
    });
    sandbox.write_file("a.avro", encode_raw_avro(&exponential_schema, &[]));
    load_with_ulimits(&sandbox, "a.avro").assert_failure(3, &["limits.columns"]);

    let linked_list_schema = json!({"type": "record", "name": "Link", "fields": [{"name": "next", "type": ["null", "Link"]}]});
    for (link_count, limit, is_accepted) in [
        (100, 100, true),
        (101, 100, false),
        (200, 200, true),
        (100_000, 200, false),
    ] {
        sandbox.write_file(
            "a.avro",
            encode_raw_avro(
                &linked_list_schema,
                &[(1, &[vec![2; link_count], vec![0]].concat())],
            ),
        );
        let run = load_with_ulimits(&sandbox, &format!("a.avro --limit nesting={limit}"));
        if is_accepted {
            run.assert_success();
        } else {
            run.assert_failure(3, &["limits.nesting"]);
        }
    }
}

#[test]
fn avro_reader_continues_after_empty_block_and_rejects_truncated_varint() {
    let complete_file = encode_raw_avro(&json!("int"), &[(1, &[2]), (0, &[]), (1, &[4])]);
    assert_eq!(
        Sandbox::with_file("a.avro", &complete_file)
            .load_to_stdout(&["a.avro"])
            .parse_table(),
        json!([["value"], [1], [2]])
    );
    Sandbox::with_file("a.avro", [&complete_file[..], &[0x80]].concat())
        .load_to_stdout(&["a.avro"])
        .assert_failure(3, &["cut off"]);
}

#[test]
fn compression_bomb_is_rejected_within_ulimits() {
    // The concatenated frames decompress to 100 GB.
    let frame = zstd::bulk::compress(&vec![b'\n'; 10_000_000], 1).unwrap();
    let sandbox = Sandbox::with_file("bomb.csv.zst", frame.repeat(10_000));
    load_with_ulimits(&sandbox, "bomb.csv.zst --limit inflation_ratio=50")
        .assert_failure(3, &["limits.inflation_ratio"]);
    sandbox.write_file("small.csv.zst", frame.repeat(100));
    load_with_ulimits(&sandbox, "small.csv.zst").assert_failure(3, &["limits.inflation_ratio"]);
}

#[test]
fn sheet_is_read_within_ulimits_when_only_last_cell_is_set() {
    let sandbox = Sandbox::with_file(
        "far.xlsx",
        build_single_sheet_workbook(|sheet| drop(sheet.write(1_048_575, 16_383, 7))),
    );
    assert_eq!(
        load_with_ulimits(&sandbox, "far.xlsx").parse_result()["rows"]["read"],
        1
    );
}

#[test]
fn backtracking_limit_fails_run_even_when_rejects_is_set() {
    let sandbox = Sandbox::with_file("a.log", format!("b\n{}!\n", "a".repeat(40)));
    let options = r#"{"line_pattern": "^(?P<a>(a|aa)+)(?=b)\\1$"}"#;
    let run = sandbox.load_to_stdout(&[
        "a.log",
        "--read-options",
        options,
        "--rejects",
        "bad.jsonl",
        "--limit=backtracking=1KiB",
    ]);
    run.assert_failure(3, &["a.log, line 2", "--limit backtracking=N"]);
}

#[test]
fn file_size_ulimit_fails_run_like_full_disk() {
    let sandbox = Sandbox::with_file("a.csv", "n\n1\n");
    let script = "ulimit -f 100; exec \"$0\" load a.csv --sql 'FROM range(100000)' --dest out";
    let output = sandbox
        .build_program_command("/bin/sh", &["-c", script, env!("CARGO_BIN_EXE_tablefile")])
        .output()
        .unwrap();
    sandbox
        .decode_output(output)
        .assert_failure(5, &["File too large"]);
    assert_eq!(
        (sandbox.read_files("").len(), sandbox.count_temp_files()),
        (1, 0)
    );
}

/// Creates `a.xlsx` with rows 1 to 99, the row `last_row_number`, and the merged cells `merged_range`.
fn create_merged_sheet_sandbox(last_row_number: u32, merged_range: &str) -> Sandbox {
    let rows: String = (1..100)
        .chain([last_row_number])
        .map(|number| format!(r#"<row r="{number}"><c><v>1</v></c><c><v>2</v></c></row>"#))
        .collect();
    let sheet = format!(
        r#"<worksheet><sheetData>{rows}</sheetData><mergeCell ref="{merged_range}"/></worksheet>"#
    );
    let parts = [
        (
            "xl/workbook.xml",
            r#"<workbook><sheets><sheet name="a" id="1"/></sheets></workbook>"#,
        ),
        (
            "xl/_rels/workbook.xml.rels",
            r#"<Relationship Id="1" Type="worksheet" Target="a.xml"/>"#,
        ),
        ("xl/a.xml", &sheet),
    ];
    Sandbox::with_file(
        "a.xlsx",
        build_zip(&parts.map(|(name, xml)| (name, xml.as_bytes()))),
    )
}

#[test]
fn unbounded_merged_ranges_and_row_numbers_stay_within_limits() {
    assert_eq!(
        create_merged_sheet_sandbox(100, "A1:B")
            .load_to_stdout(&["a.xlsx", "--read-options", r#"{"header": false}"#])
            .parse_rows()
            .len(),
        100
    );
    assert!(
        [0, 3].contains(
            &create_merged_sheet_sandbox(100, "A1:B")
                .load_to_stdout(&["a.xlsx"])
                .exit_code
        )
    );
    create_merged_sheet_sandbox(u32::MAX, "A1:A2")
        .load_to_stdout(&["a.xlsx"])
        .assert_failure(3, &["row number 4294967295"]);
    let fill_merged_args = [
        "a.xlsx",
        "--read-options",
        r#"{"fill_merged": true}"#,
        "--limit",
        "cells=100000",
    ];
    create_merged_sheet_sandbox(100, "5:99")
        .load_to_stdout(&fill_merged_args)
        .assert_failure(3, &["merged ones are filled", "limits.cells"]);
}

#[test]
fn duckdb_gets_its_share_of_process_memory_limit() {
    let sandbox = Sandbox::with_file("in.csv", "id\n1\n");
    let sql = "SELECT current_setting('memory_limit') AS size FROM src";
    let script = r#"ulimit -d 1048576; exec "$0" load in.csv --dest - --sql "$1""#;
    let arguments = ["-c", script, env!("CARGO_BIN_EXE_tablefile"), sql];
    let output = sandbox
        .build_program_command("sh", &arguments)
        .output()
        .unwrap();
    assert_eq!(
        sandbox.decode_output(output).parse_rows(),
        [json!({"size": "384.0 MiB"})]
    );
}
