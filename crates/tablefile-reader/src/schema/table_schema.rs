//! The columns of a table, and where each fragment has them.

use super::column::{Column, treats_placeholders_as_null};
use super::contract_differences::ContractDifferences;
use super::date_rules::list_date_formats;
use super::fragment::{ColumnSource, FragmentColumn, TableFragment, count_data_rows};
use crate::error::Diagnostic;
use crate::options::DecimalSeparator;
use crate::profile::{ValueFlags, ValueKind};

/// The columns of a table that consists of a list of fragments.
#[derive(Clone, Default)]
pub(crate) struct TableSchema {
    pub columns: Vec<Column>,
    /// By fragment, and then by column of the table; `None` where the fragment has no such column.
    pub(super) mappings: Vec<Vec<Option<ColumnMapping>>>,
    /// The warnings that concern the table as a whole.
    pub warnings: Vec<Diagnostic>,
    /// What differs from the contract, apart from values. Validation adds those, and fails.
    pub contract_differences: ContractDifferences,
}

/// A fragment's column for one column of the table.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ColumnMapping {
    /// The index among the fragment's columns.
    pub column_index: usize,
    pub separator: DecimalSeparator,
}

impl TableSchema {
    /// The column of `fragments[fragment_index]` that provides the table's column `column_index`.
    pub fn get_fragment_column<'a>(
        &self,
        fragments: &'a [TableFragment],
        fragment_index: usize,
        column_index: usize,
    ) -> Option<&'a FragmentColumn> {
        let mapping = self.mappings[fragment_index][column_index]?;
        Some(&fragments[fragment_index].columns[mapping.column_index])
    }

    /// The decimal separator with which a fragment writes the table's column `column_index`.
    pub fn get_separator(&self, fragment_index: usize, column_index: usize) -> DecimalSeparator {
        self.mappings[fragment_index][column_index]
            .map_or(DecimalSeparator::Dot, |mapping| mapping.separator)
    }

    /// Whether the same cells give the same arrays under both schemas.
    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        self.columns.len() == other.columns.len()
            && self
                .columns
                .iter()
                .zip(&other.columns)
                .all(|(left, right)| left.is_equivalent_to(right))
            && self.mappings == other.mappings
    }

    /// The number of data rows that have no value in the column `column_index`.
    pub fn count_nulls(&self, fragments: &[TableFragment], column_index: usize) -> u64 {
        let are_placeholders_values =
            !treats_placeholders_as_null(&self.columns[column_index].sql_type);
        let mut non_null_count = 0;
        for (fragment_index, fragment) in fragments.iter().enumerate() {
            let Some(column) = self.get_fragment_column(fragments, fragment_index, column_index)
            else {
                continue;
            };
            let mut value_count = column.stats.value_count();
            if are_placeholders_values {
                value_count += column.stats.count_kind(ValueKind::Placeholder);
            }
            let row_count = fragment.report.data_row_count();
            non_null_count += match column.source {
                ColumnSource::RowNumber => row_count,
                ColumnSource::Constant(_) => row_count * value_count,
                _ => value_count,
            };
        }
        count_data_rows(fragments).saturating_sub(non_null_count)
    }

    /// Whether some numbers are read with a decimal comma, and none with a decimal dot.
    pub fn has_decimal_commas(&self) -> bool {
        let mut mappings = self.mappings.iter().flatten().flatten();
        let has_commas = mappings.any(|mapping| mapping.separator == DecimalSeparator::Comma);
        let has_dots = self.columns.iter().any(|column| {
            column.sql_type.is_number() && column.stats.has_any(ValueFlags::ONLY_DOT)
        });
        has_commas && !has_dots
    }

    /// The format that all dates have whose order a part of the rows may leave open, if there is one.
    pub fn get_slashed_date_format(&self) -> Option<String> {
        let mut formats = self
            .columns
            .iter()
            .filter(|column| column.sql_type.is_date())
            .filter(|column| {
                column.format.is_month_first.is_some()
                    || column.stats.has_any(ValueFlags::SHORT_YEAR)
            })
            .map(|column| list_date_formats(&column.stats).into_iter().next());
        let first = formats.next()??;
        formats
            .all(|format| format.as_ref() == Some(&first))
            .then_some(first)
    }
}
