//! Column types: inferred, declared and expected, and the messages that explain them.

mod layout_support;
mod support;

use insta::assert_snapshot;
use layout_support::{
    create_builder, read_csv, read_file, read_with_builder, read_with_options, read_xlsx,
};
use serde_json::json;
use support::TempInput;
use tablefile_reader::{InputFormat, ReadErrorKind, ReaderBuilder, SqlType};

const LOG: &str = "INFO 1\nWARN x\n";
const LOG_PATTERN: &str = r"^(?P<level>\w+) (?P<n>\w+)(?: (?P<detail>.+))?$";

#[test]
fn untyped_column_warns_with_reason() {
    for (result, fragments) in [
        (
            read_csv("day,n\n01/07/2026,1\n"),
            &["\"day\" is text", "dateformat"][..],
        ),
        (
            read_csv("day,n\n2026-07-01,1\n02.07.2026,1\n"),
            &["\"day\" is text", "line 3"],
        ),
        (
            read_csv("a,cost\nx,$1.50\ny,€2\n"),
            &["\"cost\" is text", "another currency"],
        ),
        (
            read_xlsx(json!([["a", "code"], ["x", "15"]])),
            &["\"code\" is text", "cell B2", "DOUBLE"],
        ),
        (
            read_file("in.json", r#"{"day": "7/13/2026", "cost": "1.5"}"#),
            &["dateformat", "DOUBLE"],
        ),
        (
            read_file("in.json", r#"[{"n": 1}, {"n": "n/a"}]"#),
            &["\"n\" is JSON", "record 2"],
        ),
        (
            read_csv("id,t,n\n1,10:20:30,5\n2,25:00:00,12E3\n"),
            &["\"25:00:00\" (in.csv, line 3", "12E3, which may be codes"],
        ),
    ] {
        result.assert_warns("column_not_typed", fragments);
        assert!(result.table().schema_warnings()[0].location.is_some());
    }
}

#[test]
fn cell_that_decides_separator_of_another_column_is_named() {
    read_csv("id,price,ref\n1,1.250,5\n2,2.375,1.234.567\n").assert_fails(
        ReadErrorKind::AmbiguousValue,
        &[
            r#""1.250" (in.csv, line 2, field 2)"#,
            r#""1.234.567" (in.csv, line 3, field 3)"#,
        ],
    );
}

#[test]
fn suggested_options_remove_warnings() {
    let options = json!({"dateformat": "%m/%d/%Y", "types": {"cost": "DOUBLE"}});
    let result = read_with_options(
        "in.json",
        r#"{"day": "7/13/2026", "cost": "1.5", "id": "12"}"#,
        options,
    );
    assert_eq!(result.table().warnings().count(), 0);
    assert_eq!(
        result.to_json(),
        json!([["day", "cost", "id"], ["2026-07-13", 1.5, "12"]])
    );
}

#[test]
fn ambiguous_separator_is_error_that_names_option() {
    assert_snapshot!(read_csv("a\tn\nx\t1,234\ny\t2,500\n").format_error(), @r#"
    "1,234" (in.csv, line 2, field 2) can be read as a fraction or as thousands
    hint: set read_options.decimal_separator to "." if 1.5 is one and a half, or to "," if 1,5 is
    "#);
}

#[test]
fn explicit_options_state_what_was_detected() {
    let result = read_csv("Sales\nday;cost;note\n13/07/2026;1,5;\n");
    let expected = json!({
        "delim": ";", "skip": 1, "header": true, "decimal_separator": ",", "dateformat": "%d/%m/%Y",
        "types": {"day": "DATE", "cost": "DOUBLE"},
    });
    assert_eq!(json!(result.table().to_explicit_options()), expected);
}

#[test]
fn log_enum_value_is_text_without_json_quotes() {
    let options = json!({"line_pattern": LOG_PATTERN, "types": {"level": "ENUM('INFO','WARN')"}});
    let result = read_with_options("app.log", LOG, options);
    assert!(!result.table().is_json());
    assert_eq!(
        result.to_rows(),
        [json!(["INFO", "1", null]), json!(["WARN", "x", null])]
    );
}

#[test]
fn log_group_that_never_matches_is_text() {
    let result = read_with_options("app.log", LOG, json!({"line_pattern": LOG_PATTERN}));
    assert_eq!(result.format_column_types(), ["VARCHAR"; 3]);
}

#[test]
fn log_line_with_invalid_value_is_rejected_when_ignoring_errors() {
    let options =
        json!({"line_pattern": LOG_PATTERN, "types": {"n": "INTEGER"}, "ignore_errors": true});
    let result = read_with_options("app.log", LOG, options);
    assert_eq!(result.to_rows(), [json!(["INFO", 1, null])]);
    assert_eq!(result.table().rejected_row_count(), 1);
}

#[test]
fn expected_schema_orders_types_and_adds_columns() {
    let expected = vec![
        ("B".to_owned(), SqlType::Double),
        ("c".to_owned(), SqlType::Date),
    ];
    let builder = ReaderBuilder::default().with_expected_schema(expected);
    let result = read_with_builder("in.json", r#"{"a": 1, "b": 2}"#, builder.clone());
    assert_eq!(result.to_json(), json!([["B", "c", "a"], [2.0, null, 1]]));
    assert_eq!(result.format_column_types(), ["DOUBLE", "DATE", "BIGINT"]);
    read_with_builder("in.csv", "a,b\n1,2\n", builder).assert_fails(
        ReadErrorKind::SchemaMismatch,
        &["the expected schema names \"c\""],
    );
}

#[test]
fn text_columns_apply_unless_type_is_declared() {
    let names = ["a", "b", "absent"].map(str::to_owned).to_vec();
    let builder = create_builder(json!({"types": {"b": "DOUBLE"}})).with_text_columns(names);
    let result = read_with_builder("in.csv", "a,b,c\n1.50,1.50,1.50\n", builder);
    assert_eq!(result.to_rows(), [json!(["1.50", 1.5, 1.5])]);
}

#[test]
fn conversion_fails_until_declared_types_are_validated() {
    let input = TempInput::new("in.csv", b"n\n1\n1.5\n".as_slice());
    let reader = create_builder(json!({"types": {"n": "INTEGER"}}))
        .build()
        .unwrap();
    let table = reader
        .infer_table(std::slice::from_ref(input.file()), InputFormat::Csv, &|| {})
        .unwrap();
    let error = table.record_batches().next().unwrap().unwrap_err();
    assert_eq!(error.kind(), ReadErrorKind::Internal);
}
