//! Gives the columns of a contract its formats and constraints, in place of those that were detected.

use super::column::Column;
use super::contract_differences::ContractDifference;
use super::date_rules::{detect_date_ambiguity, format_date_hint};
use super::fragment::TableFragment;
use super::table_schema::TableSchema;
use crate::error::ReadErrorKind;
use crate::sql_type::SqlType;
use crate::value::Currency;

/// Sets the format of each column of the contract, and whether its values must be validated.
pub(super) fn apply_contract_rules(schema: &mut TableSchema, fragments: &[TableFragment]) {
    for index in 0..schema.columns.len() {
        let Some(expected) = schema.columns[index].contract.clone() else {
            continue;
        };
        let may_have_forbidden_nulls =
            !expected.nullable && schema.count_nulls(fragments, index) > 0;
        let column = &mut schema.columns[index];
        let currency = expected.currency.as_deref().and_then(Currency::parse);
        let has_other_currency = column
            .format
            .currency
            .is_some_and(|actual| Some(actual) != currency);
        column.needs_validation |= may_have_forbidden_nulls
            || has_other_currency
            || expected.percent
            || expected.format.is_some();
        column.format.currency = currency;
        column.format.requires_percent_sign = expected.percent;
        column.format.date_format = expected.format;
        column.format.rejects_leading_zeros = matches!(column.sql_type, SqlType::Integer { .. });
        if let Some(difference) = describe_ambiguous_dates(column) {
            schema.contract_differences.add_difference(difference);
            // The read fails anyway, and each date need not be reported as invalid too.
            column.format.is_month_first.get_or_insert(false);
        }
    }
    // Validation reports the differences, and so must precede any conversion.
    if !schema.contract_differences.is_empty() {
        schema.columns[0].needs_validation = true;
    }
}

fn describe_ambiguous_dates(column: &Column) -> Option<ContractDifference> {
    if !column.sql_type.is_date() || column.format.date_format.is_some() {
        return None;
    }
    let ambiguity = detect_date_ambiguity(&column.stats)?;
    let example = ambiguity.find_example(&column.stats)?;
    Some(ContractDifference {
        kind: ReadErrorKind::AmbiguousValue,
        location: example.location(),
        message: format!(
            "{:?} of column {:?} {}",
            example.text(),
            column.name,
            ambiguity.as_str()
        ),
        remedy: format_date_hint(&column.stats, "its format"),
    })
}
