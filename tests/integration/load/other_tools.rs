//! The options that come from Tabsdata, the Astro SDK and dataloader-util.

use rust_xlsxwriter::Workbook;
use serde_json::{Value, json};

use crate::support::{RunOutput, Sandbox};

fn load_rows(sandbox: &Sandbox, mut params: Value) -> RunOutput {
    params["dest"] = "-".into();
    params["order"] = "query".into();
    sandbox.load_with_params(&sandbox.resolve_path(""), &params)
}

/// A workbook whose first sheet is hidden, and whose second has no header.
fn create_workbook_sandbox() -> Sandbox {
    let mut workbook = Workbook::new();
    workbook
        .add_worksheet()
        .set_hidden(true)
        .write_row(0, 0, ["a", "b"])
        .unwrap();
    workbook
        .add_worksheet()
        .set_active(true)
        .write_row(0, 0, [1, 2])
        .unwrap();
    Sandbox::with_file("book.xlsx", workbook.save_to_buffer().unwrap())
}

#[test]
fn every_format_cfg_key_of_csv_applies() {
    let content = b"exported|id;note;cost;day|units;;;|# comment|1;'a;b';1,5;2026-07-01;extra|2;;NA;2026-07-02|3;\xFF;2;2026-07-03|";
    let sandbox = Sandbox::with_file("in.csv", content);
    let options = json!({
        "separator": ";", "quote_char": "'", "eol_char": "|", "encoding": "utf8-lossy", "null_values": ["NA"],
        "missing_is_null": false, "truncate_ragged_lines": true, "comment_prefix": "#", "try_parse_dates": false,
        "decimal_comma": true, "has_header": true, "skip_rows": 1, "skip_rows_after_header": 1,
        "raise_if_empty": true, "ignore_errors": false,
    });
    let sql = "SELECT id, note, cost, typeof(day) AS day FROM src";
    let expected = json!([
        ["id", "note", "cost", "day"],
        [1, "a;b", 1.5, "VARCHAR"],
        [2, "", null, "VARCHAR"],
        [3, "\u{fffd}", 2.0, "VARCHAR"]
    ]);
    let format_cfg = json!({"EXCEL": {"has_header": false}, "CSV": options});
    for params in [
        json!({"inputs": "in.csv", "sql": sql, "read_options": options}),
        json!({"glob": "*.csv", "sql": sql, "input_format": "AUTO", "format_cfg": format_cfg}),
    ] {
        assert_eq!(load_rows(&sandbox, params).parse_table(), expected);
    }
    load_rows(&sandbox, json!({"inputs": ".", "format_cfg": format_cfg}))
        .assert_failure(2, &["several formats"]);
    load_rows(
        &sandbox,
        json!({"inputs": "in.csv", "read_options": {"separator": ";", "delim": ","}}),
    )
    .assert_failure(2, &["read_options.delim is set twice"]);
}

#[test]
fn empty_field_stays_null_when_it_is_a_null_string() {
    let sandbox = Sandbox::with_file("in.csv", "id,note\n1,\n2,NULL\n3,x\n");
    for (nullstr, empty_value) in [
        (json!(["NULL"]), json!("")),
        (json!(["NULL", ""]), json!(null)),
    ] {
        let run = sandbox.load_with_read_options(
            "in.csv",
            &json!({"missing_is_null": false, "nullstr": nullstr}),
        );
        assert_eq!(
            run.parse_table(),
            json!([["id", "note"], [1, empty_value], [2, null], [3, "x"]])
        );
    }
}

#[test]
fn raise_if_empty_names_the_file_with_no_rows() {
    let sandbox = Sandbox::with_file("in/a.csv", "id,n\n1,2\n");
    for content in ["", "id,n\n"] {
        sandbox.write_file("in/b.csv", content);
        sandbox.load_to_stdout(&["in"]).assert_success();
        sandbox
            .load_with_read_options("in", &json!({"raise_if_empty": true}))
            .assert_failure(3, &["in/b.csv", "raise_if_empty"]);
    }
}

#[test]
fn file_column_keeps_sheet_number_and_can_be_read_again() {
    let sandbox = create_workbook_sandbox();
    for input in ["book.xlsx", "book.xlsx#2"] {
        let params = json!({"inputs": input, "format_cfg": {"CSV": {}, "EXCEL": {"has_header": false}}, "src_cfg": {}});
        assert_eq!(
            load_rows(&sandbox, params).parse_result(),
            json!({"column_1": 1.0, "column_2": 2.0, "@td.file.path": "book.xlsx#2"})
        );
    }
    sandbox.write_file("in.csv", "a,b\n1,2\n");
    sandbox
        .run_cli(&["load", "in.csv", "--dest-file", "in.parquet"])
        .assert_success();
    let run = sandbox.load_with_read_options("in.parquet", &json!({"file_column": "path"}));
    assert_eq!(
        run.parse_result(),
        json!({"a": 1, "b": 2, "path": "in.parquet"})
    );
    let params = json!({"inputs": "in.csv", "src_cfg": {"tabsdata.src_metadata.drop": true}});
    assert_eq!(
        load_rows(&sandbox, params).parse_result(),
        json!({"a": 1, "b": 2})
    );
}

#[test]
fn workbook_with_unread_sheets_is_purged_only_when_allowed() {
    for (mode, is_allowed) in [
        ("append", false),
        ("append", true),
        ("sync", false),
        ("sync", true),
    ] {
        let sandbox = create_workbook_sandbox();
        sandbox.set_modified("book.xlsx", 1_700_000_000);
        let params = json!({
            "inputs": "book.xlsx#2", "dest": "out", "mode": mode, "state": "state.json", "purge": true,
            "initial_last_modified": "2020-01-01", "purge_unread_sheets": is_allowed,
        });
        sandbox
            .load_with_params(&sandbox.resolve_path(""), &params)
            .assert_success();
        assert_eq!(
            sandbox.resolve_path("book.xlsx").exists(),
            !is_allowed,
            "{mode}"
        );
    }
}

#[test]
fn astro_keys_flatten_and_rename_columns() {
    let sandbox = Sandbox::with_file("in.txt", "{\"a\": {\"b\": 1}}\n");
    let params = json!({
        "inputs": "in.txt", "input_format": "ndjson", "ndjson_normalize_sep": "__", "columns_names_capitalization": "upper",
    });
    assert_eq!(
        load_rows(&sandbox, params).parse_result(),
        json!({"A__B": 1})
    );
    load_rows(
        &create_workbook_sandbox(),
        json!({"inputs": "book.xlsx", "input_format": "xls"}),
    )
    .assert_success();
}

#[test]
fn offline_dry_run_counts_rows_without_a_connection() {
    let sandbox = Sandbox::with_file("in.csv", "a,b\n1,2\n");
    let args = [
        "load",
        "in.csv",
        "--dest-conn-id",
        "unset",
        "--table",
        "t",
        "--mode",
        "append",
        "--offline",
    ];
    sandbox
        .run_cli(&args)
        .assert_failure(2, &["offline needs dry_run"]);
    let result = sandbox
        .run_cli(&[&args[..], &["--dry-run"]].concat())
        .parse_result();
    assert_eq!(
        (&result["rows"]["written"], &result["dry_run"]),
        (&json!(1), &json!(true))
    );
}

#[test]
fn dest_file_is_rejected_when_its_format_cannot_be_written() {
    let sandbox = Sandbox::with_file("in.csv", "a,b\n1,2\n");
    for name in ["o.avro", "o.ORC", "o.xml.gz", "o.csv.bz2"] {
        sandbox
            .run_cli(&["load", "in.csv", "--dest-file", name])
            .assert_failure(2, &["cannot be written"]);
    }
}

#[test]
fn header_only_input_replaces_the_previous_file() {
    let sandbox = Sandbox::new();
    let job = json!({"sources": {"a": {"path": "in.csv"}}, "targets": {"b": {"path": "out.csv", "mode": "replace"}}});
    for content in ["a,b\n1,2\n", "a,b\n"] {
        sandbox.write_file("in.csv", content);
        sandbox
            .load_with_params(&sandbox.resolve_path(""), &json!({"config": job}))
            .assert_success();
        assert_eq!(sandbox.read_file("out.csv"), content);
    }
}
