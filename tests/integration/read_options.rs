//! Read options, through the binary.

use insta::assert_snapshot;
use rust_xlsxwriter::Format;
use serde_json::{Value, json};

use crate::support::{RunOutput, Sandbox, build_sheet, build_workbook};

fn load_csv(text: &str, options: Value) -> RunOutput {
    Sandbox::with_file("in.csv", text).load_with_read_options("in.csv", &options)
}

fn load_xlsx(rows: Value, options: Value) -> RunOutput {
    Sandbox::with_file("in.xlsx", build_workbook([build_sheet("Data", rows)]))
        .load_with_read_options("in.xlsx", &options)
}

fn create_monthly_workbook_sandbox() -> Sandbox {
    let mut sheets = [("June", 6), ("Draft", 0), ("July", 7), ("Notes", 9)]
        .map(|(name, n)| build_sheet(name, json!([["n"], [n]])));
    sheets[1].set_hidden(true);
    Sandbox::with_file("in.xlsx", build_workbook(sheets))
}

#[test]
fn sheets_are_selected_by_name_index_or_pattern() {
    let sandbox = create_monthly_workbook_sandbox();
    for (input, options, expected) in [
        ("in.xlsx", json!({"sheet": "July"}), &[7.0][..]),
        ("in.xlsx", json!({"sheet": 2}), &[0.0]),
        ("in.xlsx#3", json!({}), &[7.0]),
        ("in.xlsx", json!({"sheet": ["July", 1]}), &[7.0, 6.0]),
        ("in.xlsx", json!({"sheet": "*"}), &[6.0, 7.0, 9.0]),
        ("in.xlsx", json!({"sheet_pattern": "^Ju"}), &[6.0, 7.0]),
    ] {
        let actual: Vec<_> = sandbox
            .load_with_read_options(input, &options)
            .parse_rows()
            .iter()
            .map(|row| row["n"].clone())
            .collect();
        assert_eq!(actual, expected, "{input} {options}");
    }
    assert_eq!(
        sandbox
            .load_to_stdout(&["in.xlsx#1", "in.xlsx#3"])
            .parse_rows()
            .len(),
        2
    );
    assert_eq!(
        sandbox
            .write_file("in.xlsx#3", "n\n1\n")
            .load_to_stdout(&["in.xlsx#3"])
            .parse_result()["n"],
        1
    );
}

#[test]
fn messages_name_unread_and_missing_sheets() {
    assert_snapshot!(create_monthly_workbook_sandbox().load_to_stdout(&["in.xlsx"]), @r#"
    exit 0
    --- stdout
    {"n":6.0}
    --- stderr
    warning: in.xlsx: sheets with data that were not read: "Draft" (hidden), "July", "Notes"; read_options.sheet picks sheets
    info: read 1 row from 1 file (0 skipped, 0 rejected); wrote 1 row
    "#);
    assert_snapshot!(create_monthly_workbook_sandbox().load_with_read_options("in.xlsx", &json!({"sheet": "july"})), @r#"
    exit 3
    --- stderr
    error: in.xlsx: the workbook has no worksheet "july"; its sheets are ["June", "Draft", "July", "Notes"]
    hint: did you mean "July"?
    "#);
}

#[test]
fn row_origin_lets_query_select_newest_file() {
    let sandbox = Sandbox::new();
    for (name, value, modified_epoch_seconds) in
        [("a", "new", 1_782_900_000), ("b", "old", 1_782_800_000)]
    {
        let name = format!("in/{name}.xlsx");
        sandbox.write_file(
            &name,
            build_workbook([build_sheet(
                "Data",
                json!([["Title"], [], ["id", "value"], ["x", value]]),
            )]),
        );
        let modified =
            std::time::UNIX_EPOCH + std::time::Duration::from_secs(modified_epoch_seconds);
        std::fs::File::open(sandbox.resolve_path(&name))
            .unwrap()
            .set_modified(modified)
            .unwrap();
    }
    let sql = "FROM src QUALIFY row_number() OVER (PARTITION BY id ORDER BY _modified DESC) = 1";
    assert_eq!(
        sandbox
            .load_to_stdout(&[
                "in",
                "--read-options",
                r#"{"row_origin": true}"#,
                "--sql",
                sql
            ])
            .parse_result(),
        json!({"id": "x", "value": "new", "_file": "in/a.xlsx", "_sheet": "Data", "_row": 4, "_modified": "2026-07-01 10:00:00"})
    );
    load_csv("_row,n\n1,2\n", json!({"row_origin": true})).assert_failure(3, &["_row"]);
}

#[test]
fn title_cell_becomes_column() {
    let options = json!({"cells": {"day": "B2"}});
    let expected = json!([["a", "b", "c", "day"], ["x", "y", 1.5, "2026-07-13"]]);
    let rows = json!([["Sales"], ["Date:", {"t": "2026-07-13"}], ["a", "b", "c"], ["x", "y", 1.5]]);
    assert_eq!(load_xlsx(rows, options.clone()).parse_table(), expected);
    assert_eq!(
        load_csv("Sales\nDate:;13.07.2026\na;b;c\nx;y;1,5\n", options).parse_table(),
        expected
    );
}

#[test]
fn csv_options_yield_same_table() {
    for (text, options) in [
        (
            "// one\na,n\nx,1\n// \"two, three, four\ny,2\n",
            json!({"comment": "//"}),
        ),
        ("a,n~x,1~y,2~", json!({"new_line": "~"})),
        ("a,n\nname,kg\nx,1\ny,2\n", json!({"skip_after_header": 1})),
        ("a,n\nx,1,9\ny,2\n", json!({"truncate_rows": true})),
        ("a||n\nx||1\ny||2\n", json!({"delim": "||"})),
        ("one,\"two\n\nthree,4\na,n\nx,1\ny,2\n", json!({"skip": 3})),
        (
            "a,n\nx,1\ny,2\nTotal,9\n\nSigned,Anna\n",
            json!({"skip_footer": 2}),
        ),
        ("a,n\nx,1\ny,2\n\nz,3\n", json!({"stop_at_empty": true})),
        (
            "-,-,-\n-,a,n\n-,x,1\n-,y,2\n-,z,3\n",
            json!({"range": "B2:C4"}),
        ),
        ("a,n\nx,1\ny,2\n", json!({"sample_size": 1})),
    ] {
        assert_eq!(
            load_csv(text, options).parse_table(),
            json!([["a", "n"], ["x", 1], ["y", 2]]),
            "{text}"
        );
    }
}

#[test]
fn skip_footer_0_keeps_last_row_when_it_resembles_total() {
    let options = json!({"skip_footer": 0});
    assert_eq!(
        load_csv("firm,n\nShell,1\nBP,2\nTotal,9\n", options.clone()).parse_table()[3],
        json!(["Total", 9])
    );
    assert_eq!(
        load_csv("firm,n\nShell,1\nBP,2\n,3\n", options).parse_table()[3],
        json!([null, 3])
    );
}

#[test]
fn dates_stay_text_when_detect_dates_is_false() {
    assert_eq!(
        load_csv("day,n\n01.07.2026,1\n", json!({"detect_dates": false})).parse_result(),
        json!({"day": "01.07.2026", "n": 1})
    );
}

#[test]
fn declared_types_apply_to_sheets_and_never_round() {
    let build_rows = || json!([["id", "day", "cost"], [7, "13.07.2026", 19.99]]);
    let types = json!({"types": {"id": "INTEGER", "day": "DATE", "cost": "DECIMAL(18, 3)"}});
    assert_eq!(
        load_xlsx(build_rows(), types).assert_success().stdout,
        "{\"id\":7,\"day\":\"2026-07-13\",\"cost\":19.990}\n"
    );
    let columns = json!({"columns": {"a": "VARCHAR", "b": "VARCHAR", "c": "DOUBLE"}});
    assert_eq!(
        load_xlsx(build_rows(), columns).parse_result(),
        json!({"a": "7", "b": "13.07.2026", "c": 19.99})
    );
    assert_snapshot!(load_xlsx(build_rows(), json!({"types": {"cost": "INTEGER"}})), @r#"
    exit 3
    --- stderr
    error: in.xlsx, sheet "Data", cell C2: "19.99" does not fit INTEGER, the type of column "cost"
    hint: nothing is rounded or cut to fit: in read_options, set decimal_separator, nullstr or another type in types; --rejects sets such rows aside
    "#);
    let lenient_run = load_xlsx(
        build_rows(),
        json!({"types": {"cost": "INTEGER"}, "ignore_errors": true}),
    )
    .assert_stderr_contains(&["cell C2"]);
    assert_eq!(lenient_run.parse_result()["cost"], Value::Null);
}

#[test]
fn invalid_cell_rejects_its_sheet_row() {
    let sandbox = Sandbox::with_file(
        "in.xlsx",
        build_workbook([build_sheet(
            "Data",
            json!([["id", "n"], ["x", 1], ["y", 1.5]]),
        )]),
    );
    let flags = [
        "in.xlsx",
        "--rejects",
        "bad.jsonl",
        "--read-options",
        r#"{"types": {"n": "BIGINT"}}"#,
    ];
    assert_eq!(
        sandbox.load_to_stdout(&flags).parse_result(),
        json!({"id": "x", "n": 1})
    );
    assert_snapshot!(sandbox.read_file("bad.jsonl"), @r#"{"file":"in.xlsx","sheet":"Data","row":3,"reason":"\"1.5\" does not fit BIGINT, the type of column \"n\"","cells":{"A":"y","B":"1.5"}}"#);
}

#[test]
fn header_rows_are_joined() {
    let table = load_csv(
        ",Sales,,Returns,\nitem,qty,sum,qty,sum\na,1,2,3,4\n",
        json!({"header_rows": 2}),
    )
    .parse_table();
    assert_eq!(
        table[0],
        json!([
            "item",
            "Sales qty",
            "Sales sum",
            "Returns qty",
            "Returns sum"
        ])
    );
}

#[test]
fn merged_cell_fills_rows_only_when_requested_and_is_not_total() {
    let mut merged_sheet = build_sheet(
        "Data",
        json!([["group", "n"], [null, 1], [null, 2], [null, 3]]),
    );
    merged_sheet
        .merge_range(1, 0, 3, 0, "A", &Format::new())
        .unwrap();
    let sandbox = Sandbox::with_file("in.xlsx", build_workbook([merged_sheet]));
    assert_eq!(
        sandbox.load_to_stdout(&["in.xlsx"]).parse_table(),
        json!([["group", "n"], ["A", 1.0], [null, 2.0], [null, 3.0]])
    );
    assert_eq!(
        sandbox
            .load_with_read_options("in.xlsx", &json!({"fill_merged": true}))
            .parse_table()[3],
        json!(["A", 3.0])
    );
}

#[test]
fn directory_names_become_columns_when_hive_partitioning_is_set() {
    let sandbox = Sandbox::with_file("in/dt=2026-07-01/a.csv", "n\n1\n");
    let row = sandbox
        .load_to_stdout(&[
            "in",
            "--recursive",
            "--read-options",
            r#"{"hive_partitioning": true}"#,
        ])
        .parse_result();
    assert_eq!(row, json!({"n": 1, "dt": "2026-07-01"}));
}

#[test]
fn name_case_applies_to_flattened_names() {
    let sandbox = Sandbox::with_file(
        "a.jsonl",
        r#"{"Id": 1, "User": {"First Name": "x", "a\"b": {"c": 2}}}"#,
    );
    let table = sandbox
        .load_with_read_options("a.jsonl", &json!({"flatten": "_", "name_case": "upper"}))
        .parse_table();
    assert_eq!(
        table,
        json!([["ID", "USER_FIRST NAME", "USER_A\"B_C"], [1, "x", 2]])
    );
}

#[test]
fn duckdb_only_type_is_validated_on_every_row() {
    let id = "123e4567-e89b-12d3-a456-426614174000";
    let options = json!({"types": {"id": "UUID"}, "ignore_errors": true});
    let text = format!("id,n\n{}bad,2\n", format!("{id},1\n").repeat(3000));
    load_csv(&text, json!({"types": {"id": "UUID"}})).assert_failure(3, &["line 3002", "UUID"]);
    assert_eq!(
        load_csv(&text, options)
            .assert_stderr_contains(&["1 rejected"])
            .parse_rows(),
        vec![json!({"id": id, "n": 1}); 3000]
    );
}

#[test]
fn declared_list_in_csv_is_never_rounded() {
    let load_list = |list: &str, sql_type: &str| {
        load_csv(
            &format!("a;b\n{list};x\n"),
            json!({"types": {"a": sql_type}}),
        )
    };
    assert_eq!(
        load_list("[1, null]", "INTEGER[]").parse_result()["a"],
        json!([1, null])
    );
    assert_eq!(
        load_list("[p, q]", "VARCHAR[]").parse_result()["a"],
        json!(["p", "q"])
    );
    load_list("[1.5, 2]", "INTEGER[]").assert_failure(3, &["line 2", "INTEGER[]"]);
}

#[test]
fn partition_error_suggests_dateformat_first() {
    let sandbox = Sandbox::with_file("a.csv", "dt,n\n13/11/86,1\n10/11/12,2\n");
    let flags = ["load", "a.csv", "--partition-by", "dt", "--dest", "out"];
    let run = sandbox.run_cli(&flags).assert_failure(2, &["partition_by"]);
    let hint = run
        .stderr
        .lines()
        .find(|line| line.starts_with("hint: "))
        .unwrap();
    assert!(hint.contains(r#"dateformat to "%d/%m/%y""#), "{hint}");

    let options = ["--read-options", r#"{"dateformat": "%d/%m/%y"}"#];
    let result = sandbox
        .run_cli(&[&flags[..], &options].concat())
        .parse_result();
    assert_eq!(result["partitions"][0]["dt"], "1986-11-13");
}

#[test]
fn log_names_currency_of_column() {
    Sandbox::with_file("a.csv", "item,cost\ntea,$1.50\n")
        .load_to_stdout(&["a.csv"])
        .assert_stderr_contains(&["\"cost\" has amounts in $"]);
}
