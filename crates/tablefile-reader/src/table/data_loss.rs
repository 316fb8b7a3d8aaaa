//! Decides whether a table holds all the data of a file, as it must before the file is deleted.

use std::collections::HashMap;
use std::fmt::{self, Display};

use crate::convert::nulls_invalid_values;
use crate::layout::RowKind;
use crate::options::ReadOptions;
use crate::schema::{Column, TableFragment, has_ignored_columns};

/// Data that a file has and that its table may be missing. `Display` gives a noun phrase.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataLoss {
    /// Rows were rejected.
    RejectedRows,
    /// `range` is set, `table` selected one of several, or `stop_at_empty` excluded rows.
    ExcludedCells,
    /// `truncate_rows` is set.
    TruncatedFields,
    /// The contract's `extra_columns` is `ignore`, and the file has such a column.
    IgnoredColumns,
    /// `ignore_errors` may have made values NULL.
    NulledValues,
    /// Rows were skipped as totals or notes, in a file that has a warning.
    SkippedRowsWithWarning,
}

impl Display for DataLoss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RejectedRows => "rejected rows",
            Self::ExcludedCells => {
                "cells outside read_options.range or table, or below a blank row"
            }
            Self::TruncatedFields => "fields that read_options.truncate_rows may have dropped",
            Self::IgnoredColumns => "columns that the contract ignores",
            Self::NulledValues => "values that read_options.ignore_errors may have made NULL",
            Self::SkippedRowsWithWarning => "rows that were skipped, and a warning",
        })
    }
}

/// The first kind of loss in each file that has one.
pub(super) fn find_data_loss<'a>(
    fragments: &'a [TableFragment],
    columns: &[Column],
    options: &ReadOptions,
) -> HashMap<&'a str, DataLoss> {
    let mut fragments_by_file = HashMap::<&str, Vec<&TableFragment>>::new();
    for fragment in fragments {
        fragments_by_file
            .entry(&fragment.source.info.file)
            .or_default()
            .push(fragment);
    }
    let ignores_invalid_values =
        options.types.ignore_errors && columns.iter().any(Column::is_declared);
    fragments_by_file
        .into_iter()
        .filter_map(|(file, fragments)| {
            Some((
                file,
                find_file_loss(&fragments, options, ignores_invalid_values)?,
            ))
        })
        .collect()
}

fn find_file_loss(
    fragments: &[&TableFragment],
    options: &ReadOptions,
    ignores_invalid_values: bool,
) -> Option<DataLoss> {
    let has_warnings = fragments
        .iter()
        .any(|fragment| !fragment.report.warnings().is_empty());
    if has_any_row_kind(fragments, &[RowKind::Rejected]) {
        Some(DataLoss::RejectedRows)
    } else if options.layout.range.is_some()
        || has_any_row_kind(fragments, &[RowKind::OutsideRange, RowKind::BelowBlankRow])
        || fragments
            .iter()
            .any(|fragment| fragment.report.tables().len() > 1)
    {
        Some(DataLoss::ExcludedCells)
    } else if options.csv.truncate_rows {
        Some(DataLoss::TruncatedFields)
    } else if options.contract().is_some_and(|contract| {
        fragments
            .iter()
            .any(|fragment| has_ignored_columns(fragment, contract))
    }) {
        Some(DataLoss::IgnoredColumns)
    } else if ignores_invalid_values
        && fragments
            .iter()
            .any(|fragment| nulls_invalid_values(fragment))
    {
        Some(DataLoss::NulledValues)
    } else if has_warnings && has_any_row_kind(fragments, &[RowKind::Note, RowKind::Total]) {
        Some(DataLoss::SkippedRowsWithWarning)
    } else {
        None
    }
}

fn has_any_row_kind(fragments: &[&TableFragment], kinds: &[RowKind]) -> bool {
    fragments
        .iter()
        .any(|fragment| fragment.report.has_any_kind(kinds))
}
