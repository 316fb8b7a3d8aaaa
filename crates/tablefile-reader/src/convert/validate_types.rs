//! Validates every row against the declared types. An inferred type is valid by construction.

use rayon::prelude::*;

use super::array_builder::CastValidator;
use super::block_converter::{BlockConverter, list_blocks};
use super::invalid_value::{Violation, format_declared_type_hint};
use crate::cell::{CellTyping, Row};
use crate::error::{Diagnostic, DiagnosticCode, ReadError, ReadErrorKind, Result, SourceLocation};
use crate::layout::Rejections;
use crate::schema::{
    ContractDifference, ContractDifferences, ReadSettings, TableFragment, TableSchema,
};

const INVALID_VALUE_IS_NULL: DiagnosticCode = DiagnosticCode::new("invalid_value_is_null");
/// The rejected rows of this many blocks for each thread are in memory at a time.
const BLOCKS_PER_THREAD: usize = 16;

/// The invalid values of one block.
#[derive(Default)]
struct InvalidValues {
    /// The rows that were rejected.
    rejections: Rejections,
    /// The number of values that become NULL.
    null_count: u64,
    /// The location of the first such value, and why it is invalid.
    first_null: Option<(SourceLocation, String)>,
    /// The values that break the contract, and are neither rejected nor made NULL.
    differences: ContractDifferences,
}

/// Fails at the first value that is invalid for its declared type, unless the settings say to reject
/// its row or to make it NULL. With a contract, one error lists every difference.
///
/// Records those rows in `fragments`, and those values in `schema`.
pub(crate) fn validate_declared_types(
    fragments: &mut [TableFragment],
    schema: &mut TableSchema,
    settings: &ReadSettings,
    validator: CastValidator<'_>,
) -> Result<()> {
    let column_indexes: Vec<_> = (0..schema.columns.len())
        .filter(|index| schema.columns[*index].needs_validation)
        .collect();
    let blocks = if column_indexes.is_empty() {
        Vec::new()
    } else {
        list_blocks(fragments)
    };
    let mut rejections = vec![Rejections::default(); fragments.len()];
    let mut null_count = 0;
    let mut first_null = None;
    let mut differences = schema.contract_differences.clone();
    for batch in blocks.chunks(BLOCKS_PER_THREAD * rayon::current_num_threads()) {
        let results: Vec<_> = batch
            .par_iter()
            .map(|block| {
                let converter = BlockConverter::read_block(*block, fragments, schema, settings)?;
                validate_block(&converter, &column_indexes, validator)
            })
            .collect();
        for (block, result) in batch.iter().zip(results) {
            let invalid = result?;
            rejections[block.fragment_index].append_rejections(invalid.rejections)?;
            null_count += invalid.null_count;
            first_null = first_null.or(invalid.first_null);
            differences.merge_from(invalid.differences);
        }
    }
    if let Some(error) = differences.to_error() {
        return Err(error);
    }
    for (fragment, rejections) in fragments.iter_mut().zip(rejections) {
        fragment.report.reject_data_rows(rejections);
    }
    if let Some((location, reason)) = first_null {
        let message = format!(
            "ignore_errors made {null_count} of the cells NULL; the first is {location}: {reason}"
        );
        schema
            .warnings
            .push(Diagnostic::new(INVALID_VALUE_IS_NULL, message).with_location(location));
    }
    Ok(())
}

/// Whether `ignore_errors` makes an invalid value of `fragment` NULL. In text, it rejects the row.
pub(crate) fn nulls_invalid_values(fragment: &TableFragment) -> bool {
    fragment.cell_typing() != CellTyping::Text
}

/// Returns the row index and the column index of each invalid cell, in order, and whether it is a forbidden NULL.
fn find_invalid_cells(
    converter: &BlockConverter<'_>,
    rows: &[Row<'_>],
    column_indexes: &[usize],
    validator: CastValidator<'_>,
) -> Result<Vec<(usize, usize, bool)>> {
    let mut invalid_cells = Vec::new();
    for &column_index in column_indexes {
        let source = converter.resolve_source(column_index);
        let built = converter.build_array(column_index, source, rows, validator)?;
        invalid_cells.extend(
            built
                .invalid_indexes
                .iter()
                .map(|row_index| (*row_index, column_index, false)),
        );
        if !converter.schema.columns[column_index].is_nullable() && built.array.null_count() > 0 {
            let null_indexes = (0..rows.len()).filter(|index| {
                built.array.is_null(*index) && built.invalid_indexes.binary_search(index).is_err()
            });
            invalid_cells.extend(null_indexes.map(|row_index| (row_index, column_index, true)));
        }
    }
    invalid_cells.sort_unstable();
    Ok(invalid_cells)
}

fn validate_block(
    converter: &BlockConverter<'_>,
    column_indexes: &[usize],
    validator: CastValidator<'_>,
) -> Result<InvalidValues> {
    let rows = converter.select_data_rows();
    let settings = converter.settings;
    let fragment = converter.fragment();
    let mut invalid = InvalidValues {
        rejections: Rejections::new(settings.reject_spool.as_ref()),
        ..InvalidValues::default()
    };
    for (row_index, column_index, is_null) in
        find_invalid_cells(converter, &rows, column_indexes, validator)?
    {
        let row = rows[row_index];
        let source = converter.resolve_source(column_index);
        let column = &converter.schema.columns[column_index];
        let cell = source.get_cell(row);
        // A column that the file lacks is a difference of its own.
        if is_null && converter.is_column_missing(column_index) {
            continue;
        }
        let violation = if is_null {
            Violation::Null
        } else {
            Violation::from_invalid_cell(cell, column, converter.get_separator(column_index))
        };
        let format_reason = || violation.format_reason(cell, column);
        let locate_cell = || converter.locate_cell(source, row);
        if !settings.rejects_malformed_rows() {
            if column.contract.is_none() {
                return Err(ReadError::new(ReadErrorKind::InvalidValue, format_reason())
                    .with_location(locate_cell())
                    .with_hint(format_declared_type_hint(column.sql_type())));
            }
            invalid
                .differences
                .add_occurrence(format!("{column_index} {violation:?}"), || {
                    ContractDifference {
                        kind: ReadErrorKind::InvalidValue,
                        location: locate_cell(),
                        message: format_reason(),
                        remedy: violation.format_contract_remedy(column),
                    }
                });
        } else if !settings.collects_rejects
            && nulls_invalid_values(fragment)
            && column.is_nullable()
        {
            invalid.null_count += 1;
            invalid
                .first_null
                .get_or_insert_with(|| (locate_cell(), format_reason()));
        } else {
            invalid.rejections.reject_row(
                &fragment.source.info,
                row,
                row.number - 1,
                format_reason,
            );
        }
    }
    Ok(invalid)
}
