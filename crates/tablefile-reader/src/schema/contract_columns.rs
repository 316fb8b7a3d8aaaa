//! Builds a table's columns from a contract, and finds each of them in each fragment.

use super::column::Column;
use super::column_names::UniqueNames;
use super::contract_differences::{ContractDifference, ContractDifferences};
use super::fragment::{ColumnSource, FragmentColumn, TableFragment};
use super::table_schema::{ColumnMapping, TableSchema};
use super::union::{build_no_table_warning, validate_column_count};
use crate::contract::{ActualColumn, Contract, ExtraColumns, SchemaDiff, diff_schema};
use crate::error::{ReadErrorKind, Result};
use crate::options::{DecimalSeparator, ReadOptions};
use crate::text_format::find_column_index;

/// Builds the contract's columns, followed by the others that are kept. Records what differs, and does not fail on it.
pub(super) fn match_contract_columns(
    fragments: &[TableFragment],
    contract: &Contract,
    options: &ReadOptions,
) -> Result<TableSchema> {
    let mut schema = TableSchema::default();
    let mut unique_names = UniqueNames::default();
    for expected in &contract.columns {
        let mut column = Column::new(
            unique_names.allocate_name(&expected.name),
            Some(expected.sql_type.clone()),
        );
        column.contract = Some(expected.clone());
        schema.columns.push(column);
    }
    // The names in the files of the columns after those of the contract.
    let mut kept_names = Vec::new();
    for fragment in fragments {
        if fragment.holds_no_table() && !is_header_of_contract(fragment, contract) {
            schema.warnings.push(build_no_table_warning(fragment));
            schema.mappings.push(Vec::new());
            continue;
        }
        let diff = diff_fragment(fragment, contract);
        add_differences(&mut schema.contract_differences, &diff, fragment, contract);
        let mut column_indexes = diff.matches;
        column_indexes.resize(schema.columns.len(), None);
        for index in diff.extra {
            let column = &fragment.columns[index];
            if contract.extra_columns != ExtraColumns::Keep && !is_added_by_option(column) {
                continue;
            }
            let table_index = find_column_index(&kept_names, &column.name)
                .map(|offset| contract.columns.len() + offset);
            match table_index {
                Some(table_index) if column_indexes[table_index].is_none() => {
                    column_indexes[table_index] = Some(index)
                }
                _ => {
                    kept_names.push(column.name.as_str());
                    column_indexes.push(Some(index));
                    schema.columns.push(Column::new(
                        unique_names.allocate_name(&column.name),
                        column.declared_type.clone(),
                    ));
                }
            }
        }
        validate_column_count(&schema, fragment, options)?;
        add_mappings(&mut schema, fragment, &column_indexes);
    }
    for mappings in &mut schema.mappings {
        mappings.resize(schema.columns.len(), None);
    }
    Ok(schema)
}

/// Whether `fragment` has values in a column that `contract` ignores.
pub(crate) fn has_ignored_columns(fragment: &TableFragment, contract: &Contract) -> bool {
    let is_lost =
        |column: &FragmentColumn| !is_added_by_option(column) && column.stats.value_count() > 0;
    contract.extra_columns == ExtraColumns::Ignore
        && diff_fragment(fragment, contract)
            .extra
            .iter()
            .any(|index| is_lost(&fragment.columns[*index]))
}

fn diff_fragment(fragment: &TableFragment, contract: &Contract) -> SchemaDiff {
    let actual: Vec<_> = fragment
        .column_names()
        .map(ActualColumn::from_name)
        .collect();
    diff_schema(&contract.columns, &actual)
}

/// Whether a fragment's one line names a column of the contract.
fn is_header_of_contract(fragment: &TableFragment, contract: &Contract) -> bool {
    let matches = diff_fragment(fragment, contract).matches;
    matches
        .into_iter()
        .flatten()
        .any(|index| !is_added_by_option(&fragment.columns[index]))
}

/// A column such as `_file` was asked for, and so is never extra.
fn is_added_by_option(column: &FragmentColumn) -> bool {
    matches!(
        column.source,
        ColumnSource::Constant(_) | ColumnSource::RowNumber | ColumnSource::RowKind
    )
}

/// `column_indexes` has the fragment's column for each column of `schema`.
fn add_mappings(
    schema: &mut TableSchema,
    fragment: &TableFragment,
    column_indexes: &[Option<usize>],
) {
    let mut mappings = Vec::new();
    for (column, column_index) in schema.columns.iter_mut().zip(column_indexes) {
        if let Some(column_index) = column_index {
            column
                .stats
                .merge_from(&fragment.columns[*column_index].stats);
        }
        mappings.push(column_index.map(|column_index| ColumnMapping {
            column_index,
            separator: DecimalSeparator::Dot,
        }));
    }
    schema.mappings.push(mappings);
}

fn add_differences(
    differences: &mut ContractDifferences,
    diff: &SchemaDiff,
    fragment: &TableFragment,
    contract: &Contract,
) {
    // Only their rows name the columns of records.
    if !fragment.is_grid() && fragment.report.data_row_count() == 0 {
        return;
    }
    let mut add_difference = |message: String, remedy: String| {
        let location = fragment.source.info.location();
        differences.add_difference(ContractDifference {
            kind: ReadErrorKind::SchemaMismatch,
            location,
            message,
            remedy,
        });
    };
    let renames: Vec<_> = diff
        .renames
        .iter()
        .filter(|(_, extra)| !is_added_by_option(&fragment.columns[*extra]))
        .collect();
    let get_actual_name = |index: usize| &fragment.columns[index].name;
    for index in &diff.missing {
        let name = &contract.columns[*index].name;
        match renames.iter().find(|(renamed, _)| renamed == index) {
            Some((_, extra)) => add_difference(
                format!(
                    "the column {name:?} is missing, and {:?} is new",
                    get_actual_name(*extra)
                ),
                format_alias_remedy(name, get_actual_name(*extra)),
            ),
            None => add_difference(
                format!("the column {name:?} is missing"),
                "set its required to false to read it as NULL".to_owned(),
            ),
        }
    }
    for index in &diff.extra {
        if contract.extra_columns != ExtraColumns::Error
            || is_added_by_option(&fragment.columns[*index])
        {
            continue;
        }
        let renamed = renames
            .iter()
            .find(|(_, extra)| extra == index)
            .map(|(renamed, _)| &contract.columns[*renamed]);
        let remedy = match renamed {
            Some(column) if column.required => continue,
            Some(column) => format_alias_remedy(&column.name, get_actual_name(*index)),
            None => {
                "add it with required: false, or set extra_columns to ignore or keep".to_owned()
            }
        };
        add_difference(
            format!(
                "the column {:?} is not in the contract",
                get_actual_name(*index)
            ),
            remedy,
        );
    }
}

fn format_alias_remedy(expected_name: &str, actual_name: &str) -> String {
    format!("if it was renamed, add {actual_name:?} to the aliases of {expected_name:?}")
}
