//! Matches the columns of all fragments by name.

use std::collections::HashMap;

use super::column::Column;
use super::column_names::UniqueNames;
use super::fragment::{FragmentColumn, TableFragment, count_data_rows};
use super::metadata_columns::OriginColumn;
use super::row_labels::GROUP_COLUMN;
use super::settings::ReadSettings;
use super::table_schema::{ColumnMapping, TableSchema};
use crate::error::{Diagnostic, DiagnosticCode, ReadError, ReadErrorKind, Result};
use crate::options::{DecimalSeparator, ReadOptions};
use crate::text_format::find_column_index;

const NO_TABLE: DiagnosticCode = DiagnosticCode::new("no_table");

/// The indexes of the table's columns, by base name.
#[derive(Default)]
struct ColumnIndex {
    by_name: HashMap<String, Vec<usize>>,
    by_lower_case_name: HashMap<String, Vec<usize>>,
    unique_names: UniqueNames,
    column_count: usize,
}

/// Builds the union of the fragments' columns, with merged statistics and no inferred types yet.
pub(super) fn union_columns(
    fragments: &[TableFragment],
    options: &ReadOptions,
) -> Result<TableSchema> {
    let mut schema = TableSchema::default();
    let mut index = ColumnIndex::default();
    let mut first_fragment = None;
    let has_data = count_data_rows(fragments) > 0;
    for fragment in fragments {
        if fragment.is_grid() && (fragment.columns.is_empty() || (has_data && is_notice(fragment)))
        {
            schema.warnings.push(build_no_table_warning(fragment));
            schema.mappings.push(Vec::new());
            continue;
        }
        let earlier_count = schema.columns.len();
        let mappings = add_fragment_columns(&mut schema.columns, &mut index, fragment);
        if let Some(first) = first_fragment
            && fragment.is_grid()
            && !options.columns.union_by_name
        {
            validate_same_columns(first, fragment, &schema.columns[..earlier_count], &mappings)?;
        }
        validate_column_count(&schema, fragment, options)?;
        first_fragment.get_or_insert(fragment);
        schema.mappings.push(mappings);
    }
    if schema.columns.is_empty()
        && let Some(fragment) = fragments
            .iter()
            .find(|fragment| fragment.report.data_row_count() > 0)
    {
        return Err(
            ReadError::new(ReadErrorKind::SchemaMismatch, "the records have no keys")
                .with_location(fragment.source.info.location()),
        );
    }
    for mappings in &mut schema.mappings {
        let has_table = !mappings.is_empty();
        mappings.resize(schema.columns.len(), None);
        for (column, mapping) in schema.columns.iter_mut().zip(mappings) {
            column.is_in_every_fragment &= !has_table || mapping.is_some();
        }
    }
    Ok(schema)
}

pub(super) fn build_no_table_warning(fragment: &TableFragment) -> Diagnostic {
    let location = fragment.source.info.location();
    Diagnostic::new(NO_TABLE, format!("{location} holds no table")).with_location(location)
}

/// Fails if `fragment` has brought the number of columns past the limit.
pub(super) fn validate_column_count(
    schema: &TableSchema,
    fragment: &TableFragment,
    options: &ReadOptions,
) -> Result<()> {
    options
        .limits
        .columns
        .check_count(
            schema.columns.len() as u64,
            "columns, with the files before it",
        )
        .map_err(|error| error.with_location(fragment.source.info.location()))
}

/// Moves the columns of the expected schema to the front, in its order and with its names.
///
/// An expected column that no fragment has is added as NULL, if files may differ in their columns.
pub(super) fn align_with_expected_schema(
    schema: &mut TableSchema,
    fragments: &[TableFragment],
    settings: &ReadSettings,
) {
    let allows_missing_columns = settings.options.columns.union_by_name
        || settings.options.contract().is_some()
        || fragments.iter().any(|fragment| !fragment.is_grid());
    let mut target_index = 0;
    for (name, _) in &settings.expected_schema {
        let remaining_names = schema.columns[target_index..].iter().map(Column::name);
        let index = match find_column_index(remaining_names, name) {
            Some(offset) => target_index + offset,
            None if allows_missing_columns => {
                schema.columns.push(Column::new(name.clone(), None));
                for mappings in &mut schema.mappings {
                    mappings.push(None);
                }
                schema.columns.len() - 1
            }
            None => continue,
        };
        schema.columns[index].name.clone_from(name);
        schema.columns[target_index..=index].rotate_right(1);
        for mappings in &mut schema.mappings {
            mappings[target_index..=index].rotate_right(1);
        }
        target_index += 1;
    }
}

/// Whether a grid has one line in place of a table, as a report for a day without data often has.
pub(super) fn is_notice(fragment: &TableFragment) -> bool {
    let stored_columns = fragment
        .columns
        .iter()
        .filter(|column| column.is_stored_in_rows());
    fragment.report.data_row_count() == 0 && stored_columns.count() <= 1
}

/// Merges a fragment's columns into `columns`, and returns its mapping for each of those.
fn add_fragment_columns(
    columns: &mut Vec<Column>,
    index: &mut ColumnIndex,
    fragment: &TableFragment,
) -> Vec<Option<ColumnMapping>> {
    let mut mappings = vec![None; columns.len()];
    let matches = index.match_columns(&fragment.columns);
    for (column_index, (column, matched_index)) in fragment.columns.iter().zip(matches).enumerate()
    {
        let table_index = matched_index.unwrap_or(columns.len());
        if matched_index.is_none() {
            columns.push(Column::new(
                index.add_column(column),
                column.declared_type.clone(),
            ));
            mappings.push(None);
        }
        columns[table_index].stats.merge_from(&column.stats);
        mappings[table_index] = Some(ColumnMapping {
            column_index,
            separator: DecimalSeparator::Dot,
        });
    }
    mappings
}

/// Fails unless `fragment` has exactly `earlier_columns`, those of the fragments before it.
fn validate_same_columns(
    first: &TableFragment,
    fragment: &TableFragment,
    earlier_columns: &[Column],
    mappings: &[Option<ColumnMapping>],
) -> Result<()> {
    // A report has no group rows on a day when it has few rows, or none.
    // Only an attachment has the columns of a mail message.
    let is_required = |name: &&str| {
        let is_mail_column =
            |column: &OriginColumn| column.is_mail_header() && column.name() == *name;
        *name != GROUP_COLUMN && !OriginColumn::ALL.iter().any(is_mail_column)
    };
    let added_names: Vec<_> = mappings[earlier_columns.len()..]
        .iter()
        .flatten()
        .map(|mapping| fragment.columns[mapping.column_index].name.as_str())
        .filter(is_required)
        .collect();
    let missing_names: Vec<_> = earlier_columns
        .iter()
        .zip(mappings)
        .filter(|(_, mapping)| mapping.is_none())
        .map(|(column, _)| column.name())
        .filter(is_required)
        .collect();
    let mut differences = Vec::new();
    if !added_names.is_empty() {
        differences.push(format!("adds {added_names:?}"));
    }
    if !missing_names.is_empty() {
        differences.push(format!("lacks {missing_names:?}"));
    }
    if differences.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the columns differ from those of {}: this table {}",
        first.source.info,
        differences.join(" and ")
    );
    Err(ReadError::new(ReadErrorKind::SchemaMismatch, message)
        .with_location(fragment.source.info.location())
        .with_hint("read_options.union_by_name fills the gaps with NULL; filename_pattern leaves other reports out"))
}

impl ColumnIndex {
    /// The index of the table's column for each of `columns`.
    ///
    /// Exact names are matched first, so that `id` and `ID` cannot be swapped.
    fn match_columns(&self, columns: &[FragmentColumn]) -> Vec<Option<usize>> {
        let mut is_matched = vec![false; self.column_count];
        let mut matches: Vec<_> = columns
            .iter()
            .map(|column| {
                claim_first_unmatched(self.by_name.get(&column.base_name)?, &mut is_matched)
            })
            .collect();
        for (column, matched_index) in columns.iter().zip(&mut matches) {
            if matched_index.is_none()
                && let Some(candidates) = self
                    .by_lower_case_name
                    .get(&column.base_name.to_lowercase())
            {
                *matched_index = claim_first_unmatched(candidates, &mut is_matched);
            }
        }
        matches
    }

    /// Registers a new column of the table, and returns its unique name.
    fn add_column(&mut self, column: &FragmentColumn) -> String {
        let index = self.column_count;
        self.by_name
            .entry(column.base_name.clone())
            .or_default()
            .push(index);
        self.by_lower_case_name
            .entry(column.base_name.to_lowercase())
            .or_default()
            .push(index);
        self.column_count += 1;
        self.unique_names.allocate_name(&column.name)
    }
}

fn claim_first_unmatched(candidates: &[usize], is_matched: &mut [bool]) -> Option<usize> {
    let index = candidates
        .iter()
        .copied()
        .find(|index| !is_matched[*index])?;
    is_matched[index] = true;
    Some(index)
}
