//! Concatenating and sorting rows that are stored as Arrow arrays.

use duckdb::arrow::array::{Array, ArrayRef};
use duckdb::arrow::compute::{SortColumn, SortOptions, concat, lexsort_to_indices, take_arrays};
use duckdb::arrow::error::ArrowError;

/// A batch of rows, as one array for each column.
pub(super) type ColumnArrays = Vec<ArrayRef>;

pub(super) fn count_rows(batch: &ColumnArrays) -> usize {
    batch.first().map_or(0, Array::len)
}

pub(super) fn slice_batch(batch: &ColumnArrays, offset: usize, row_count: usize) -> ColumnArrays {
    batch
        .iter()
        .map(|array| array.slice(offset, row_count))
        .collect()
}

pub(super) fn concat_column(
    batches: &[ColumnArrays],
    column_index: usize,
) -> Result<ArrayRef, ArrowError> {
    let arrays: Vec<_> = batches
        .iter()
        .map(|batch| batch[column_index].as_ref())
        .collect();
    concat(&arrays)
}

pub(super) fn concat_batches(batches: &[ColumnArrays]) -> Result<ColumnArrays, ArrowError> {
    let column_count = batches.first().map_or(0, Vec::len);
    (0..column_count)
        .map(|column_index| concat_column(batches, column_index))
        .collect()
}

/// Sorts the rows by all columns, with NULL last.
pub(super) fn sort_batches(batches: Vec<ColumnArrays>) -> Result<ColumnArrays, ArrowError> {
    let columns = concat_batches(&batches)?;
    drop(batches);
    let options = Some(SortOptions {
        descending: false,
        nulls_first: false,
    });
    let sort_columns: Vec<_> = columns
        .iter()
        .map(|column| SortColumn {
            values: column.clone(),
            options,
        })
        .collect();
    let row_indexes = lexsort_to_indices(&sort_columns, None)?;
    if row_indexes.values().is_sorted() {
        Ok(columns)
    } else {
        take_arrays(&columns, &row_indexes, None)
    }
}
