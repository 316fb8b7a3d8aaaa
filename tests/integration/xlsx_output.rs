//! xlsx output, read back with calamine, which shares no code with the writer or with this project's reader.

use std::fs::File;
use std::io::{Cursor, Read};

use calamine::{Data, Reader, Xlsx};

use crate::support::{RunOutput, Sandbox};

const SEED_CSV: &str = "n\n1\n";

fn write_report(sandbox: &Sandbox, sql: &str) -> RunOutput {
    sandbox.run_cli(&["load", "in.csv", "--sql", sql, "--dest-file", "report.xlsx"])
}

fn write_partitions(sandbox: &Sandbox, sql: &str, flags: &[&str]) -> RunOutput {
    let args = [
        "load",
        "in.csv",
        "--sql",
        sql,
        "--dest",
        "out",
        "--partition-by",
        "day",
        "--output-format",
        "xlsx",
    ];
    sandbox.run_cli(&[&args, flags].concat())
}

fn read_bytes(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    std::fs::read(sandbox.resolve_path(name)).unwrap()
}

/// Each row of the workbook, with each cell as its kind and its value.
fn read_rows(sandbox: &Sandbox, name: &str) -> Vec<Vec<String>> {
    let mut workbook = Xlsx::new(Cursor::new(read_bytes(sandbox, name))).unwrap();
    assert!(workbook.worksheet_formula("Sheet1").unwrap().is_empty());
    let range = workbook.worksheet_range("Sheet1").unwrap();
    range
        .rows()
        .map(|row| row.iter().map(format_cell).collect())
        .collect()
}

fn format_cell(cell: &Data) -> String {
    match cell {
        Data::Empty => String::new(),
        Data::String(text) => format!("text {text}"),
        Data::Float(number) => format!("number {number:?}"),
        Data::Bool(value) => format!("bool {value}"),
        Data::DateTime(serial) if serial.as_f64() < 1.0 || serial.is_duration() => {
            format!("seconds {:.3}", serial.as_f64() * 86_400.0)
        }
        Data::DateTime(serial) => format!("date {:?}", serial.to_ymd_hms_milli()),
        other => panic!("unexpected cell {other:?}"),
    }
}

#[test]
fn values_keep_their_kind_or_become_exact_text() {
    let cases = [
        ("true", "bool true"),
        ("NULL", ""),
        ("-999999999999999", "number -999999999999999.0"),
        ("1000000000000000", "text 1000000000000000"),
        ("7::UBIGINT", "number 7.0"),
        ("7::HUGEINT", "number 7.0"),
        ("18446744073709551615::UBIGINT", "text 18446744073709551615"),
        ("0.1::DOUBLE + 0.2::DOUBLE", "number 0.30000000000000004"),
        ("1e-300", "number 1e-300"),
        ("0.1::FLOAT", "number 0.1"),
        ("19.99::DECIMAL(38,20)", "number 19.99"),
        ("1234567890.123456::DECIMAL(16,6)", "text 1234567890.123456"),
        ("DATE '1900-02-28'", "date (1900, 2, 28, 0, 0, 0, 0)"),
        ("DATE '9999-12-31'", "date (9999, 12, 31, 0, 0, 0, 0)"),
        (
            "TIMESTAMP '2026-07-03 23:59:59'",
            "date (2026, 7, 3, 23, 59, 59, 0)",
        ),
        (
            "TIMESTAMP_NS '1969-07-20 20:17:40.001'",
            "date (1969, 7, 20, 20, 17, 40, 1)",
        ),
        (
            "TIMESTAMPTZ '2026-07-03 12:00:00+03'",
            "text 2026-07-03 09:00:00+00",
        ),
        ("TIME '01:00:01.5'", "seconds 3601.500"),
        ("INTERVAL 36 HOUR", "seconds 129600.000"),
        ("INTERVAL '-1 second'", "text -00:00:01"),
        ("INTERVAL '1 month 1 hour'", "text 1 month 01:00:00"),
        ("TIME '24:00:00'", "text 24:00:00"),
        ("'=1+1'", "text =1+1"),
        ("'007'", "text 007"),
        ("' <a> & _x0041_ Ж🙂 '", "text  <a> & _x0041_ Ж🙂 "),
        ("'a' || chr(1) || chr(13) || chr(10)", "text a\u{1}\r\n"),
        ("{'a': [1]}", "text {\"a\":[1]}"),
    ];
    let items: Vec<_> = cases
        .iter()
        .enumerate()
        .map(|(index, (sql, _))| format!("{sql} AS \"={index}\""))
        .collect();
    let sandbox = Sandbox::with_file("in.csv", SEED_CSV);
    write_report(&sandbox, &format!("SELECT {}", items.join(", "))).assert_success();
    let rows = read_rows(&sandbox, "report.xlsx");
    assert_eq!(rows[0][0], "text =0");
    assert_eq!(rows[1..], [cases.map(|(_, expected)| expected)]);

    let mut archive =
        zip::ZipArchive::new(File::open(sandbox.resolve_path("report.xlsx")).unwrap()).unwrap();
    let mut xml = String::new();
    archive
        .by_name("xl/worksheets/sheet1.xml")
        .unwrap()
        .read_to_string(&mut xml)
        .unwrap();
    assert!(
        xml.contains(
            r#"<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>"#
        )
    );
}

#[test]
fn value_that_sheet_cannot_hold_is_error_that_names_its_cell() {
    let sandbox = Sandbox::with_file("in.csv", SEED_CSV);
    for (value, fragment) in [
        ("repeat('🙂', 16384)", "32768"),
        ("'_x0041' || chr(13)", "control character"),
        ("'nan'::DOUBLE", "NaN"),
        ("'-inf'::FLOAT", "-inf"),
        ("5e-324", "5e-324"),
        ("DATE '1899-12-31'", "1900 to 9999"),
        ("'infinity'::TIMESTAMP", "1900 to 9999"),
        ("TIMESTAMP '2026-07-03 01:02:03.000004'", "millisecond"),
        ("TIME '01:02:03.0004'", "millisecond"),
    ] {
        write_report(&sandbox, &format!("SELECT {value} AS v"))
            .assert_failure(2, &["row 2, column \"v\"", fragment]);
    }
    write_report(&sandbox, "FROM range(1048576)")
        .assert_failure(2, &["1048575 rows", "partition_by"]);
    assert!(!sandbox.resolve_path("report.xlsx").exists());
    write_report(&sandbox, "SELECT repeat('Ж', 32767)").assert_success();
}

#[test]
fn partitions_are_sorted_and_equal_rows_give_equal_bytes() {
    let sandbox = Sandbox::with_file("in.csv", SEED_CSV);
    let mut contents = Vec::new();
    // There are enough rows for the lines to be spilled to files.
    for (direction, thread_count) in [("ASC", "1"), ("DESC", "2")] {
        let sql = format!(
            "SELECT i % 2 AS day, i, 'row ' || i AS name FROM range(20000) t(i) ORDER BY i {direction}"
        );
        write_partitions(
            &sandbox,
            &sql,
            &["--omit-partition-columns", "--threads", thread_count],
        )
        .assert_success();
        contents.push(read_bytes(&sandbox, "out/day=1/data.xlsx"));
    }
    assert!(contents[0] == contents[1]);
    let expected_rows = (1..20_000)
        .step_by(2)
        .map(|index| vec![format!("number {index}.0"), format!("text row {index}")]);
    let rows = read_rows(&sandbox, "out/day=1/data.xlsx");
    assert_eq!(rows[0], ["text i", "text name"]);
    assert!(rows.into_iter().skip(1).eq(expected_rows));

    let mut archive = zip::ZipArchive::new(Cursor::new(&contents[0])).unwrap();
    let properties =
        std::io::read_to_string(archive.by_name("docProps/core.xml").unwrap()).unwrap();
    assert_eq!(
        properties.matches("2000-01-01T00:00:00Z").count(),
        2,
        "{properties}"
    );
}

#[test]
fn stored_workbooks_guard_their_columns_and_row_counts() {
    let sandbox = Sandbox::with_file("in.csv", SEED_CSV);
    let name = "\"a & _x0041_\"";
    write_partitions(
        &sandbox,
        &format!("SELECT 1 AS day, NULL AS {name} FROM range(9)"),
        &[],
    )
    .assert_success();
    write_partitions(&sandbox, "SELECT 2 AS day, 1 AS other", &[])
        .assert_failure(2, &["adds [\"other\"]", name]);
    write_partitions(
        &sandbox,
        &format!("SELECT i AS day, 1 AS {name} FROM range(1, 3) t(i)"),
        &[],
    )
    .assert_failure(2, &["9 rows to 1"]);
    write_partitions(&sandbox, &format!("SELECT 5 AS {name}, 2 AS day"), &[]).assert_success();
    assert_eq!(
        read_rows(&sandbox, "out/day=2/data.xlsx")[1],
        ["number 2.0", "number 5.0"]
    );
}

#[test]
fn result_with_no_rows_leaves_header() {
    let sandbox = Sandbox::with_file("in.csv", SEED_CSV);
    write_report(&sandbox, "FROM src WHERE n > 1").assert_success();
    assert_eq!(read_rows(&sandbox, "report.xlsx"), [["text n"]]);
    let directory_args = ["load", "in.csv", "--dest", "out", "--output-format", "xlsx"];
    sandbox.run_cli(&directory_args).assert_success();
    sandbox.write_file("in.csv", "a,b\n");
    write_report(&sandbox, "FROM src").assert_success();
    assert_eq!(read_rows(&sandbox, "report.xlsx"), [["text a", "text b"]]);
    sandbox.run_cli(&directory_args).assert_success();
    assert_eq!(read_rows(&sandbox, "out/data.xlsx"), [["text n"]]);
}

#[test]
fn stdout_gets_same_workbook_and_other_options_are_rejected() {
    let sandbox = Sandbox::with_file("in.csv", SEED_CSV);
    write_report(&sandbox, "FROM src").assert_success();
    let output = sandbox
        .build_command(&["load", "in.csv", "--dest", "-", "--output-format", "xlsx"])
        .output()
        .unwrap();
    assert!(output.stdout == read_bytes(&sandbox, "report.xlsx"));
    for (flags, fragment) in [
        (&["a.xlsx", "--compression", "gzip"][..], "compression"),
        (&["a.xls", "--output-format", "xlsx"], "would hold xlsx"),
        (&["a.xlsx", "--output-format", "csv"], "would hold csv"),
        (&["a.xlsx.gz"], "would hold jsonl"),
    ] {
        sandbox
            .run_cli(&[&["load", "in.csv", "--dest-file"], flags].concat())
            .assert_failure(2, &[fragment]);
    }
}
