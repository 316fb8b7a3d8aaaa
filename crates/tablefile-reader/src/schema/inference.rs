//! Infers a column's type from its statistics.

use super::column_names::UniqueNames;
use super::date_rules::detect_date_ambiguity;
use crate::options::DecimalSeparator;
use crate::profile::{
    CandidateTypes, ColumnStats, MAX_STRUCT_KEYS, NestedStats, ValueFlags, ValueKind,
};
use crate::sql_type::{SqlType, StructField};

/// Values nested deeper than this stay JSON, because DuckDB cannot bind types of unlimited depth.
const MAX_TYPE_DEPTH: usize = 32;
/// Objects with more distinct keys than this stay JSON, if each key is in under a tenth of them.
const MAX_SPARSE_STRUCT_KEYS: usize = 200;

/// The type of a column that has values.
///
/// `fragment_stats` has the column's statistics and decimal separator in each fragment.
pub(super) fn infer_type(
    stats: &ColumnStats,
    fragment_stats: &[(&ColumnStats, DecimalSeparator)],
) -> SqlType {
    if stats.has_any(ValueFlags::JSON) {
        return infer_json_type(stats, 0);
    }
    if stats.value_count() == 0 {
        SqlType::Text
    } else if stats.allows_any(CandidateTypes::BOOL)
        && stats.count_kind(ValueKind::Placeholder) == 0
    {
        SqlType::Boolean
    } else if stats.allows_any(CandidateTypes::LOCAL_DATE) && detect_date_ambiguity(stats).is_none()
    {
        infer_date_type(stats)
    } else if stats.allows_any(CandidateTypes::ZONED_TIMESTAMP)
        && !stats.has_any(ValueFlags::NANOSECONDS)
    {
        SqlType::TimestampTz
    } else if stats.allows_any(CandidateTypes::TIME) {
        SqlType::Time
    } else if stats.allows_any(CandidateTypes::DURATION) && stats.has_any(ValueFlags::STORED) {
        SqlType::Interval
    } else if !can_be_numbers(stats) {
        SqlType::Text
    } else {
        infer_number_type(stats, fragment_stats)
    }
}

fn infer_number_type(
    stats: &ColumnStats,
    fragment_stats: &[(&ColumnStats, DecimalSeparator)],
) -> SqlType {
    let allows_integer = do_all_allow(fragment_stats, CandidateTypes::from_integer_separator);
    let allows_double = do_all_allow(fragment_stats, CandidateTypes::from_double_separator);
    // Spreadsheet numbers are DOUBLE, unless that would lose digits.
    if allows_double && (!allows_integer || stats.has_any(ValueFlags::STORED)) {
        SqlType::Double
    } else if allows_integer {
        SqlType::BIGINT
    } else {
        SqlType::Text
    }
}

/// Whether every value of the column is a number of one unit, under some decimal separator.
pub(super) fn can_be_numbers(stats: &ColumnStats) -> bool {
    stats.value_count() > 0
        && stats.allows_any(CandidateTypes::NUMBER)
        && stats.units.len() <= 1
        && !stats.allows_any(CandidateTypes::CODE)
        && !has_exponent_codes(stats)
        && !has_signed_codes(stats)
}

/// Whether the column has a value such as `12E3`, and nothing shows that it is a number.
pub(super) fn has_exponent_codes(stats: &ColumnStats) -> bool {
    stats.has_any(ValueFlags::BARE_EXPONENT)
        && !stats.has_any(ValueFlags::FRACTION | ValueFlags::STORED)
}

/// Whether the column has a value such as `+49` or `2-`, and nothing shows that its sign is arithmetic.
pub(super) fn has_signed_codes(stats: &ColumnStats) -> bool {
    stats.has_any(ValueFlags::AMBIGUOUS_SIGN) && !stats.has_any(ValueFlags::ARITHMETIC_SIGN)
}

/// Whether each fragment allows the type that `to_candidate` gives for its decimal separator.
fn do_all_allow(
    fragment_stats: &[(&ColumnStats, DecimalSeparator)],
    to_candidate: fn(DecimalSeparator) -> CandidateTypes,
) -> bool {
    fragment_stats
        .iter()
        .all(|(stats, separator)| stats.allows_any(to_candidate(*separator)))
}

/// The type of a column of dates with no time zone; text if no type can hold them all.
fn infer_date_type(stats: &ColumnStats) -> SqlType {
    if stats.has_any(ValueFlags::NANOSECONDS) {
        if stats.has_any(ValueFlags::OUTSIDE_NANOSECOND_RANGE) {
            SqlType::Text
        } else {
            SqlType::Timestamp { digits: 9 }
        }
    } else if stats.has_any(ValueFlags::TIME_OF_DAY) {
        SqlType::TIMESTAMP
    } else {
        SqlType::Date
    }
}

fn infer_json_type(stats: &ColumnStats, depth: usize) -> SqlType {
    if stats.value_count() == 0 || depth > MAX_TYPE_DEPTH {
        SqlType::Json
    } else if stats.allows_any(CandidateTypes::BOOL) {
        SqlType::Boolean
    } else if stats.allows_any(CandidateTypes::INTEGER_DOT) {
        SqlType::BIGINT
    } else if stats.allows_any(CandidateTypes::DOUBLE_DOT) {
        SqlType::Double
    } else if stats.allows_any(CandidateTypes::LOCAL_DATE) {
        infer_date_type(stats)
    } else if stats.allows_any(CandidateTypes::ZONED_TIMESTAMP) {
        SqlType::TimestampTz
    } else if stats.allows_any(CandidateTypes::JSON_STRING | CandidateTypes::JSON_NUMBER) {
        SqlType::Text
    } else if let Some(nested) = &stats.nested
        && stats.allows_any(CandidateTypes::JSON_ARRAY)
    {
        SqlType::List(Box::new(infer_json_type(&nested.items, depth + 1)))
    } else if let Some(nested) = &stats.nested
        && stats.allows_any(CandidateTypes::JSON_OBJECT)
        && can_be_struct(nested, stats.value_count())
    {
        infer_struct_type(nested, depth)
    } else {
        SqlType::Json
    }
}

/// False if SQL cannot name the keys, or if they are data themselves: very many, each in few objects.
fn can_be_struct(nested: &NestedStats, object_count: u64) -> bool {
    let key_count = nested.keys.len();
    let entry_count: u64 = nested.keys.values().map(ColumnStats::value_count).sum();
    let is_sparse = entry_count * 10 < object_count * key_count as u64;
    let is_map = key_count > MAX_STRUCT_KEYS || (key_count > MAX_SPARSE_STRUCT_KEYS && is_sparse);
    let are_keys_identifiers = nested
        .keys
        .keys()
        .all(|key| !key.is_empty() && !key.contains('\0'));
    key_count > 0 && !is_map && are_keys_identifiers && !nested.has_duplicate_keys
}

fn infer_struct_type(nested: &NestedStats, depth: usize) -> SqlType {
    let mut names = UniqueNames::default();
    let fields = nested.keys.iter().map(|(key, stats)| StructField {
        key: key.clone(),
        name: names.allocate_name(key),
        sql_type: infer_json_type(stats, depth + 1),
    });
    SqlType::Struct(fields.collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cell::{Cell, CellAddress};
    use crate::layout::test_support::build_csv_source;
    use crate::options::ReadOptions;
    use crate::profile::ProfileContext;

    fn infer_from_cells<'a>(cells: impl IntoIterator<Item = Cell<'a>>) -> String {
        let source = build_csv_source("").info;
        let context = ProfileContext {
            source: &source,
            options: &ReadOptions::default(),
        };
        let mut stats = ColumnStats::default();
        for (cell, row) in cells.into_iter().zip(1..) {
            stats.add_cell(cell, CellAddress { row, column: 0 }, context);
        }
        infer_type(&stats, &[(&stats, DecimalSeparator::Dot)]).to_string()
    }

    #[test]
    fn text_fields_get_narrowest_type_that_holds_all() {
        for (fields, expected) in [
            ("1|-2|n/a", "BIGINT"),
            ("1|2|10.75", "DOUBLE"),
            ("1|007", "VARCHAR"),
            ("5|12E3", "VARCHAR"),
            ("5.5|12E3", "DOUBLE"),
            ("true|FALSE", "BOOLEAN"),
            ("true|n/a", "VARCHAR"),
            ("2026-07-01", "DATE"),
            ("2026-07-01|2026-07-01 10:20:30", "TIMESTAMP"),
            ("2026-07-01 10:20:30.0000001", "TIMESTAMP_NS"),
            ("2026-07-01 10:20:30.0000001|1200-01-01", "VARCHAR"),
            ("2026-07-01T10:20:30Z", "TIMESTAMPTZ"),
            ("01/07/2026", "VARCHAR"),
            ("01/07/2026|13/07/2026", "DATE"),
            ("10:20:30", "TIME"),
            ("10:20:30|25:00:00", "VARCHAR"),
        ] {
            assert_eq!(
                infer_from_cells(fields.split('|').map(Cell::Field)),
                expected,
                "{fields}"
            );
        }
    }

    #[test]
    fn worksheet_text_of_only_digits_is_number_only_beside_other_numbers() {
        assert_eq!(infer_from_cells([Cell::Text("15")]), "VARCHAR");
        assert_eq!(
            infer_from_cells([Cell::Text("15"), Cell::Text("1.5")]),
            "DOUBLE"
        );
        assert_eq!(
            infer_from_cells([Cell::Text("15"), Cell::Number(2.0)]),
            "DOUBLE"
        );
    }

    #[test]
    fn stored_integers_are_bigint_beside_integer_that_double_would_round() {
        let long_integer = Cell::Field("1234567890123456789");
        assert_eq!(
            infer_from_cells([Cell::Number(2.0), long_integer]),
            "BIGINT"
        );
        assert_eq!(
            infer_from_cells([Cell::Number(2.5), long_integer]),
            "VARCHAR"
        );
    }

    #[test]
    fn nested_json_is_typed_unless_shapes_conflict() {
        for (values, expected) in [
            ("[1]|[2.5]", "DOUBLE[]"),
            ("[]", "JSON[]"),
            (
                r#"{"a":1}|{"A":"x"}"#,
                r#"STRUCT("a" BIGINT, "A_1" VARCHAR)"#,
            ),
            (r#"{"a":1,"a":2}"#, "JSON"),
            (r#"{"":1}"#, "JSON"),
            (r#"[1]|{"a":1}"#, "JSON"),
        ] {
            assert_eq!(
                infer_from_cells(values.split('|').map(Cell::JsonNested)),
                expected,
                "{values}"
            );
        }
    }

    #[test]
    fn objects_with_many_sparse_keys_stay_json() {
        let objects: Vec<_> = (0..=MAX_SPARSE_STRUCT_KEYS)
            .map(|key| format!("{{\"k{key}\":1}}"))
            .collect();
        assert_eq!(
            infer_from_cells(objects.iter().map(|text| Cell::JsonNested(text))),
            "JSON"
        );
    }
}
