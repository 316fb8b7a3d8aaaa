//! Applies the options that name and type a fragment's columns by position or by selection.

use std::collections::HashMap;
use std::mem;

use super::column_names::{ColumnNaming, UniqueNames};
use super::fragment::{ColumnSource, FragmentColumn};
use crate::cell::{SourceShape, SourceTraits};
use crate::contract::{ActualColumn, ContractColumn, diff_schema};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::options::{ReadOptions, TypeOverrides};
use crate::profile::ColumnStats;
use crate::sql_type::SqlType;

/// Applies `columns`, `names`, `normalize_names` and a list of `types`, and makes the names unique.
pub(super) fn apply_column_options(
    columns: &mut Vec<FragmentColumn>,
    traits: SourceTraits,
    options: &ReadOptions,
) -> Result<()> {
    if !options.types.columns.is_empty() {
        declare_columns(columns, &options.types.columns, traits.shape)?;
    }
    let names = &options.layout.names;
    if names.len() > columns.len() {
        return Err(entry_count_error("names", names.len(), columns));
    }
    let naming = ColumnNaming::from_traits(traits);
    let mut unique_names = UniqueNames::default();
    for (index, column) in columns.iter_mut().enumerate() {
        if let Some(name) = names.get(index) {
            column.base_name.clone_from(name);
        } else if options.types.normalize_names && column.declared_type.is_none() {
            column.base_name = naming.normalize_name(&column.base_name);
        }
        column.name = unique_names.allocate_name(&column.base_name);
    }
    if options.columns.name_case.is_some() {
        validate_case_insensitive_names(columns)?;
    }
    if let Some(TypeOverrides::ByPosition(types)) = &options.overrides.types {
        if types.len() > columns.len() {
            return Err(entry_count_error("types", types.len(), columns));
        }
        for (column, sql_type) in columns.iter_mut().zip(types) {
            column.declared_type = Some(sql_type.clone());
        }
    }
    Ok(())
}

/// For each declared column, the index of the one among `names` that it matches.
pub(super) fn match_declared_names<'a>(
    declared: &[(String, SqlType)],
    names: impl Iterator<Item = &'a String>,
) -> Vec<Option<usize>> {
    let expected: Vec<_> = declared
        .iter()
        .map(|(name, sql_type)| ContractColumn::new(name, sql_type.clone()))
        .collect();
    let actual: Vec<_> = names.map(|name| ActualColumn::from_name(name)).collect();
    diff_schema(&expected, &actual).matches
}

/// `columns` selects keys from records. In a grid it renames by position, unless the header has the
/// same names.
fn declare_columns(
    columns: &mut Vec<FragmentColumn>,
    declared: &[(String, SqlType)],
    shape: SourceShape,
) -> Result<()> {
    let mut indexes = match_declared_names(declared, columns.iter().map(|column| &column.name));
    if shape == SourceShape::Grid {
        if declared.len() != columns.len() {
            return Err(entry_count_error("columns", declared.len(), columns));
        }
        if indexes.contains(&None) {
            validate_no_moved_name(columns, declared, &indexes)?;
            indexes = (0..declared.len()).map(Some).collect();
        }
    }
    let mut available: Vec<_> = mem::take(columns).into_iter().map(Some).collect();
    for ((name, sql_type), index) in declared.iter().zip(indexes) {
        let column = match index.and_then(|index| available[index].take()) {
            Some(column) => FragmentColumn::new(name.clone(), column.source, column.stats),
            None => FragmentColumn::new(
                name.clone(),
                ColumnSource::Constant(None),
                ColumnStats::default(),
            ),
        };
        columns.push(FragmentColumn {
            declared_type: Some(sql_type.clone()),
            ..column
        });
    }
    Ok(())
}

/// Fails if renaming by position would give a column the name that another has in the header.
///
/// `indexes` has the position in the header of each declared name.
fn validate_no_moved_name(
    columns: &[FragmentColumn],
    declared: &[(String, SqlType)],
    indexes: &[Option<usize>],
) -> Result<()> {
    let is_moved =
        |(position, index): &(usize, &Option<usize>)| index.is_some_and(|index| index != *position);
    let Some((position, _)) = indexes.iter().enumerate().find(is_moved) else {
        return Ok(());
    };
    let missing_names: Vec<_> = declared
        .iter()
        .zip(indexes)
        .filter(|(_, index)| index.is_none())
        .map(|((name, _), _)| name)
        .collect();
    let header_names: Vec<_> = columns.iter().map(|column| &column.name).collect();
    let message = format!(
        "read_options.columns has {missing_names:?}, which the header {header_names:?} does not, and has {:?} at another position",
        declared[position].0
    );
    Err(ReadError::new(ReadErrorKind::SchemaMismatch, message)
        .with_hint("list read_options.columns in the order of the header, to rename the columns by position"))
}

/// Rejects two names that differ only in letter case, which `name_case` would make equal.
fn validate_case_insensitive_names(columns: &[FragmentColumn]) -> Result<()> {
    let mut names_by_lower_case = HashMap::new();
    for name in columns.iter().map(|column| &column.base_name) {
        if let Some(earlier) = names_by_lower_case.insert(name.to_lowercase(), name)
            && earlier != name
        {
            let message = format!("the columns {earlier:?} and {name:?} would both be named alike");
            return Err(ReadError::new(ReadErrorKind::SchemaMismatch, message)
                .with_hint("leave read_options.name_case out"));
        }
    }
    Ok(())
}

fn entry_count_error(option: &str, entry_count: usize, columns: &[FragmentColumn]) -> ReadError {
    let names: Vec<_> = columns
        .iter()
        .map(|column| format!("{:?}", column.name))
        .collect();
    let message = format!(
        "read_options.{option} has {entry_count} entries for the columns {}",
        names.join(", ")
    );
    ReadError::new(ReadErrorKind::SchemaMismatch, message)
}
