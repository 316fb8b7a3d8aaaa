use std::sync::LazyLock;

use arrow_array::cast::AsArray;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{ArrayBuilder, BuiltArray, accept_all_casts};
use crate::cell::{Cell, CellTyping};
use crate::convert::cell_parser::CellParser;
use crate::convert::cell_sequence::RowColumn;
use crate::convert::physical_type::to_arrow_type;
use crate::format::DateEpoch;
use crate::options::{DecimalSeparator, ReadOptions};
use crate::profile::FastColumn;
use crate::profile::test_support::generate_column;
use crate::schema::ValueFormat;
use crate::sql_type::SqlType;
use crate::value::Currency;

static DOLLAR_FORMAT: LazyLock<ValueFormat> = LazyLock::new(|| ValueFormat {
    currency: Currency::parse("$"),
    ..ValueFormat::DEFAULT
});

fn create_builder(
    options: &ReadOptions,
    separator: DecimalSeparator,
    is_json: bool,
) -> ArrayBuilder<'_> {
    let parser = CellParser {
        options,
        separator,
        format: &DOLLAR_FORMAT,
        epoch: DateEpoch::Year1900,
        is_json,
    };
    ArrayBuilder {
        parser,
        validator: &accept_all_casts,
    }
}

fn build_column(cells: &[Cell<'_>], sql_type: &SqlType) -> BuiltArray {
    let options = ReadOptions::default();
    let is_json = matches!(cells[0], Cell::JsonNested(_));
    let builder = create_builder(&options, DecimalSeparator::Dot, is_json);
    let built = builder
        .build_from_cells(cells.iter().copied().map(Some).collect(), sql_type)
        .unwrap();
    assert_eq!(
        *built.array.data_type(),
        to_arrow_type(sql_type),
        "{sql_type}"
    );
    built
}

#[test]
fn value_is_invalid_when_its_type_would_change_it() {
    for (type_name, valid, invalid) in [
        ("BOOLEAN", "yes", "maybe"),
        ("TINYINT", "127", "128"),
        ("UBIGINT", "18446744073709551615", "-1"),
        ("BIGINT", "2.0", "2.5"),
        ("DECIMAL(4,2)", "99.99", "1.234"),
        ("FLOAT", "0.1", "0.123456789"),
        ("DOUBLE", "inf", "1e999"),
        ("DATE", "2026-07-01", "2026-07-01 10:00:00"),
        ("TIME", "23:59:59", "25:00:00"),
        (
            "TIMESTAMP_S",
            "2026-07-01 10:00:00",
            "2026-07-01 10:00:00.5",
        ),
        ("TIMESTAMP_NS", "2026-07-01 10:00:00.0000001", "1200-01-01"),
        (
            "TIMESTAMPTZ",
            "2026-07-01T10:00:00Z",
            "2026-07-01 10:00:00.0000001",
        ),
        ("INTERVAL", "3 days", "3"),
        ("JSON", "[1]", "[1"),
    ] {
        let cells = [valid, invalid, " "].map(Cell::Field);
        let built = build_column(&cells, &SqlType::parse(type_name).unwrap());
        assert_eq!(built.invalid_indexes, [1], "{type_name}");
        assert_eq!(built.array.null_count(), 2, "{type_name}");
    }
}

#[test]
fn decimal_is_written_with_all_its_digits() {
    let sql_type = SqlType::Decimal { width: 6, scale: 3 };
    let built = build_column(&[Cell::Field("-0.05"), Cell::Number(12.0)], &sql_type);
    let strings: Vec<_> = built.array.as_string::<i32>().iter().flatten().collect();
    assert_eq!(strings, ["-0.050", "12.000"]);
}

#[test]
fn invalid_member_makes_its_row_invalid() {
    let cells = [r#"{"a":[1,2]}"#, r#"{"a":[]}"#, r#"{"a":[3,1.5]}"#, "[1]"].map(Cell::JsonNested);
    let built = build_column(&cells, &SqlType::parse("STRUCT(a INTEGER[])").unwrap());
    assert_eq!(built.invalid_indexes, [2, 3]);
}

#[test]
fn list_of_blobs_stays_list_of_strings() {
    let built = build_column(
        &[Cell::JsonNested(r#"["\\xFF"]"#)],
        &SqlType::List(Box::new(SqlType::Blob)),
    );
    assert_eq!(
        built
            .array
            .as_list::<i32>()
            .values()
            .as_string::<i32>()
            .value(0),
        r"\xFF"
    );
}

#[test]
fn list_in_text_field_is_invalid_when_cast_would_round() {
    let cells = ["[1]", "[1.5]", "[a]"].map(Cell::Field);
    let built = build_column(&cells, &SqlType::Other("INTEGER[]".to_owned()));
    assert_eq!(built.invalid_indexes, [1]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn fast_column_matches_array_builder(column in generate_column()) {
        let rows: Vec<_> = column.block.rows().collect();
        let builder = create_builder(&column.options, column.separator, column.cells == CellTyping::Json);
        for sql_type in [SqlType::BIGINT, SqlType::Double, SqlType::Date, SqlType::TIMESTAMP, SqlType::Boolean] {
            let parsed = FastColumn::parse_detected(&rows, 0, &column.options);
            if let Some(array) = parsed.into_array(&sql_type, column.separator, DOLLAR_FORMAT.currency) {
                let built = builder.build_array(RowColumn { rows: &rows, column: 0 }, &sql_type).unwrap();
                prop_assert_eq!(&array, &built.array);
                prop_assert!(built.invalid_indexes.is_empty());
            }
        }
    }
}
