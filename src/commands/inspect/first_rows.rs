//! The first rows of a table as text, without a query, which would cost milliseconds for each file.

use tablefile_reader::Table;

use crate::engine::is_passed_through;
use crate::error::Result;
use crate::sink::format_flat_value;

pub(super) const FIRST_ROW_COUNT: usize = 5;

/// Whether `src` would have exactly the arrays that the reader builds.
pub(super) fn has_only_flat_columns(table: &Table) -> bool {
    let mut columns = table.columns().iter();
    !table.options().columns.has_transforms()
        && columns.all(|column| is_passed_through(column.sql_type()))
}

/// Formats the first rows of a table that [`has_only_flat_columns`], as DuckDB would.
pub(super) fn format_first_rows(table: &Table) -> Result<Vec<Vec<Option<String>>>> {
    let column_indexes: Vec<_> = (0..table.columns().len()).collect();
    let mut rows = Vec::new();
    for block in table.scan().list_blocks() {
        for batch in table.scan().convert_block(block, &column_indexes)? {
            for row_index in 0..batch.row_count {
                let arrays = batch.arrays.iter();
                rows.push(
                    arrays
                        .map(|array| format_flat_value(array, row_index))
                        .collect::<Result<_>>()?,
                );
                if rows.len() == FIRST_ROW_COUNT {
                    return Ok(rows);
                }
            }
        }
    }
    Ok(rows)
}
