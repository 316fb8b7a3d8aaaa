//! Values as people write them: amounts, signs, placeholders and dates. Each hint is followed.

mod layout_support;
mod support;

use layout_support::{
    ReadResult, create_builder, read_csv, read_file, read_with_options, read_xlsx,
};
use serde_json::{Value, json};
use support::{TempInput, build_sheet, build_workbook};
use tablefile_reader::ReadErrorKind;

/// Reads `values`, which `|` separates, as the last column of a file whose delimiter is `delimiter`.
fn read_column(values: &str, delimiter: char, options: Value) -> ReadResult {
    let mut text = format!("id{delimiter}name{delimiter}value\n");
    for (value, id) in values.split('|').zip(1..) {
        let value = value.replace('"', "\"\"");
        text += &format!("{id}{delimiter}item{delimiter}\"{value}\"\n");
    }
    read_with_options("in.csv", text, options)
}

/// Reads `values`, which `|` separates, as the last column of a sheet of text cells.
fn read_text_cells(values: &str) -> ReadResult {
    let rows = values
        .split('|')
        .zip(1..)
        .map(|(value, id)| json!([id, "item", value]));
    read_xlsx(
        std::iter::once(json!(["id", "name", "value"]))
            .chain(rows)
            .collect(),
    )
}

#[track_caller]
fn list_values(result: &ReadResult) -> Value {
    result.to_rows().iter().map(|row| row[2].clone()).collect()
}

#[test]
fn csv_fields_and_text_cells_give_same_values() {
    for (values, expected) in [
        ("1 234,56|1\u{a0}000,5", json!([1234.56, 1000.5])),
        ("1'234.5|1,23,456.7", json!([1234.5, 123_456.7])),
        (
            "(1.50)|1.50-|−1.50|'-1.50|2",
            json!([-1.5, -1.5, -1.5, -1.5, 2.0]),
        ),
        ("+1,50|+2|-3,25", json!([1.5, 2.0, -3.25])),
        ("3.20-|5-|7", json!([-3.2, -5.0, 7.0])),
        ("200|(500)", json!([200, -500])),
        ("-$1,250.00|($2.50)| $ - ", json!([-1250.0, -2.5, null])),
        ("$1,250|$15", json!([1250, 15])),
        ("19,99 €|1.250,00 €", json!([19.99, 1250.0])),
        ("USD 5|USD 7.25", json!([5.0, 7.25])),
        ("12.5%|1.1%|-7%", json!([0.125, 0.011, -0.07])),
        (
            "1|--|..|N/A|(NA)|na|NULL|None|NaN|Not available|#N/A|-2",
            json!([
                1, null, null, null, null, null, null, null, null, null, null, -2
            ]),
        ),
        ("ok|n/a|-|#REF!|#5", json!(["ok", "n/a", "-", null, "#5"])),
        (r#"="0123"|="45"|="""#, json!(["0123", "45", null])),
        ("TRUE|false", json!([true, false])),
        (
            "1 janv. 2026|15 août 2026|n/a",
            json!(["2026-01-01", "2026-08-15", null]),
        ),
        ("01.07.26|10.11.26", json!(["2026-07-01", "2026-11-10"])),
        ("7/13/26|7/1/26", json!(["2026-07-13", "2026-07-01"])),
        ("1-Jul-49|2-Jul-00", json!(["2049-07-01", "2000-07-02"])),
    ] {
        assert_eq!(
            list_values(&read_column(values, ',', json!({}))),
            expected,
            "{values}"
        );
        assert_eq!(list_values(&read_text_cells(values)), expected, "{values}");
    }
}

#[test]
fn column_without_one_format_keeps_every_value() {
    for values in [
        "$10.00|€10.00",
        "$10.00|5",
        "12.5%|0.3",
        "+49|+1",
        "+79005550102|5",
        "1|2-|3",
        "1+|2",
        "(495)|(812)",
        "5|12E3",
        "1.234.567.890|5",
        "99999999999999999999|5",
        "10.11.12|11.10.20",
        "1/2/26|3/4/26",
        "13/7/26|7/13/26",
        "yes|no",
    ] {
        let expected: Value = values.split('|').collect();
        assert_eq!(list_values(&read_column(values, ',', json!({}))), expected);
        assert_eq!(list_values(&read_text_cells(values)), expected);
    }
}

#[test]
fn column_reports_its_currency() {
    for (values, expected) in [
        ("19,99 €|n/a", Some("€")),
        ("CHF 5", Some("CHF")),
        ("$1|€1", None),
        ("5%", None),
    ] {
        assert_eq!(
            read_column(values, ';', json!({})).table().columns()[2].currency(),
            expected
        );
    }
}

#[test]
fn declared_number_converts_ambiguous_values_but_not_second_currency() {
    let options = json!({"types": {"value": "DOUBLE"}});
    for (values, expected) in [
        ("$10.00|5", json!([10.0, 5.0])),
        ("+49|2-", json!([49.0, -2.0])),
        ("(1)|(2)", json!([-1.0, -2.0])),
    ] {
        read_column(values, ',', json!({})).assert_warns("column_not_typed", &["DOUBLE converts"]);
        assert_eq!(
            list_values(&read_column(values, ',', options.clone())),
            expected
        );
    }
    read_column("$10.00|€5.00", ',', options).assert_fails(
        ReadErrorKind::InvalidValue,
        &["line 3", "is in €", "is in $"],
    );
}

#[test]
fn placeholder_warning_counts_cells_and_names_first() {
    read_column("1|None|..", ',', json!({})).assert_warns(
        "placeholder_is_null",
        &["2 placeholders", "\"None\" (in.csv, line 3"],
    );
}

#[test]
fn all_varchar_keeps_error_values_of_csv() {
    assert_eq!(
        list_values(&read_column("#N/A|1", ',', json!({"all_varchar": true}))),
        json!(["#N/A", "1"])
    );
}

#[test]
fn single_decimal_comma_fails_until_separator_is_set() {
    let values = "1.250|2.375|1,5";
    read_column(values, ',', json!({})).assert_fails(
        ReadErrorKind::AmbiguousValue,
        &["\"1,5\" (in.csv, line 4", "decimal_separator"],
    );
    for (separator, expected) in [
        (".", json!(["1.250", "2.375", "1,5"])),
        (",", json!([1250.0, 2375.0, 1.5])),
    ] {
        assert_eq!(
            list_values(&read_column(
                values,
                ',',
                json!({"decimal_separator": separator})
            )),
            expected
        );
    }
}

#[test]
fn file_of_another_dialect_does_not_turn_fractions_into_thousands() {
    let inputs = [
        TempInput::new("de.csv", "item;kg\na;1,5\nb;2,5\n"),
        TempInput::new("us.csv", "item,kg\nc,1.250\n"),
    ];
    let files = inputs.each_ref().map(|input| input.file().clone());
    let error = create_builder(json!({}))
        .build()
        .unwrap()
        .read_table(&files)
        .unwrap_err();
    assert_eq!(error.kind(), ReadErrorKind::AmbiguousValue);
}

#[test]
fn first_suggested_dateformat_reads_column() {
    for (values, expected) in [
        ("01-02-2026|03-04-2026", ["2026-02-01", "2026-04-03"]),
        ("1/2/26|3/4/26", ["2026-02-01", "2026-04-03"]),
        ("7/13/86|7/1/26", ["1986-07-13", "2026-07-01"]),
        ("10.11.12|11.10.20", ["2012-11-10", "2020-10-11"]),
        ("07.01.2026|07.13.2026", ["2026-07-01", "2026-07-13"]),
        ("26-07-01|26-07-15", ["2026-07-01", "2026-07-15"]),
        ("28/Jun/86|01/Jul/26", ["1986-06-28", "2026-07-01"]),
        ("1 mai 86|2 déc. 86", ["1986-05-01", "1986-12-02"]),
    ] {
        let result = read_column(values, ',', json!({}));
        let note = result.table().get_inference_note(2).expect(values);
        let format = note
            .split_once("dateformat to \"")
            .unwrap()
            .1
            .split('"')
            .next()
            .unwrap();
        assert_eq!(
            list_values(&read_column(values, ',', json!({"dateformat": format}))),
            json!(expected),
            "{note}"
        );
        let declared = read_column(values, ',', json!({"types": {"value": "DATE"}}));
        declared.assert_fails(ReadErrorKind::AmbiguousValue, &[format]);
    }
}

#[test]
fn json_string_with_ambiguous_order_is_invalid_for_declared_date() {
    let read = |options| read_with_options("in.json", r#"{"day": "07/01/2026"}"#, options);
    read(json!({"types": {"day": "DATE"}}))
        .assert_fails(ReadErrorKind::InvalidValue, &["dateformat"]);
    assert_eq!(
        read(json!({"types": {"day": "DATE"}, "dateformat": "%m/%d/%Y"})).to_rows(),
        [json!(["2026-07-01"])]
    );
}

#[test]
fn declared_date_accepts_serial_number() {
    let options = json!({"types": {"value": "DATE"}, "dateformat": "%Y%m%d"});
    let rows = json!([
        ["id", "name", "value"],
        [1, "a", 46204],
        [2, "b", 20_260_702]
    ]);
    let result = read_with_options(
        "in.xlsx",
        build_workbook([build_sheet("Data", rows)]),
        options.clone(),
    );
    assert_eq!(list_values(&result), json!(["2026-07-01", "2026-07-02"]));
    assert_eq!(
        list_values(&read_column("46204", ',', options.clone())),
        json!(["2026-07-01"])
    );
    for values in ["2026", "46204.5"] {
        read_column(values, ',', options.clone())
            .assert_fails(ReadErrorKind::InvalidValue, &[values]);
    }
}

#[test]
fn padded_text_warns_until_trim_is_set() {
    let values = "a|b\u{a0}| c| ";
    read_column(values, ',', json!({})).assert_warns("padded_text", &["line 3"]);
    for (trim, expected) in [
        (true, json!(["a", "b", "c", null])),
        (false, json!(["a", "b\u{a0}", " c", " "])),
    ] {
        let result = read_column(values, ',', json!({"trim": trim}));
        assert_eq!(list_values(&result), expected);
        assert_eq!(result.table().warnings().count(), 0);
    }
}

#[test]
fn header_label_is_unwrapped_from_formula() {
    let result = read_csv("\"=\"\"code\"\"\",n\nx,1\n");
    assert_eq!(result.to_json(), json!([["code", "n"], ["x", 1]]));
}

#[test]
fn filename_groups_become_typed_columns() {
    let pattern = r"(?P<store>\d+)_(?P<day>\d{4}-\d\d-\d\d)(?:_v(?P<version>\d+))?";
    let options = json!({"filename_columns": pattern});
    for (name, content) in [
        ("007_2026-07-01.csv", "n\n1\n"),
        ("007_2026-07-01.json", r#"{"n": 1}"#),
    ] {
        let result = read_with_options(name, content, options.clone());
        assert_eq!(
            result.to_json(),
            json!([
                ["n", "store", "day", "version"],
                [1, "007", "2026-07-01", null]
            ])
        );
        assert_eq!(result.format_column_types()[2], "DATE");
    }
    read_with_options("other.csv", "n\n1\n", options).assert_fails(
        ReadErrorKind::SchemaMismatch,
        &["other.csv", "filename_columns"],
    );
}

#[test]
fn file_without_rows_needs_declared_columns_in_its_header() {
    let options = json!({"types": {"dt": "DATE", "amount": "DOUBLE"}});
    for (name, content) in [
        ("in.csv", "amount,dt\n"),
        ("in.json", "[]"),
        ("in.csv", "No data available\n"),
    ] {
        assert_eq!(
            read_with_options(name, content, options.clone())
                .table()
                .row_count(),
            0
        );
    }
    for (content, expected) in [
        ("dt,cost\n", "\"amount\""),
        ("Forbidden\n", "only the line"),
    ] {
        read_with_options("in.csv", content, options.clone())
            .assert_fails(ReadErrorKind::SchemaMismatch, &[expected]);
    }
}

#[test]
fn sentence_is_no_header() {
    let content = "Error 503: service unavailable\n";
    read_file("in.csv", content).assert_fails(
        ReadErrorKind::SchemaMismatch,
        &["Error 503", "read_options.header"],
    );
    assert_eq!(
        read_with_options("in.csv", content, json!({"header": true})).to_json(),
        json!([[content.trim()]])
    );
    assert_eq!(read_csv("email\n").to_json(), json!([["email"]]));
}

#[test]
fn columns_option_fails_when_renaming_would_move_header_name() {
    let read = |columns| {
        read_with_options(
            "in.csv",
            "dt,impressions,Link clicks\n2026-03-02,2000,7\n",
            json!({"columns": columns}),
        )
    };
    read(json!({"dt": "DATE", "clicks": "BIGINT", "impressions": "BIGINT"})).assert_fails(
        ReadErrorKind::SchemaMismatch,
        &["\"clicks\"", "order of the header"],
    );
    assert_eq!(
        read(json!({"dt": "DATE", "impressions": "BIGINT", "clicks": "BIGINT"})).to_json(),
        json!([["dt", "impressions", "clicks"], ["2026-03-02", 2000, 7]])
    );
}
