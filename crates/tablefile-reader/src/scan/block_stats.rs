//! The statistics of consecutive data rows, which any thread can compute and which merge.

use std::ops::Range;

use indexmap::IndexSet;

use crate::cell::Row;
use crate::profile::{ColumnStats, FastColumn, ProfileContext};

/// The number of blocks that are profiled together. It bounds the memory of their statistics.
const MAX_PARALLEL_BLOCKS: usize = 64;

/// The statistics of consecutive data rows.
pub(super) struct BlockStats {
    pub columns: Vec<ColumnStats>,
    /// For records, the key of each column.
    pub keys: IndexSet<String>,
    /// The indexes of the rows in their block. They continue through any appended blocks.
    pub row_indexes: Range<usize>,
    first_row: u32,
    pub last_row: RowPosition,
}

/// The lines that a row occupies.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct RowPosition {
    pub number: u32,
    /// Greater than `number` if a quoted field contains line breaks.
    pub last_line: u32,
}

/// A block's statistics, and the values that were parsed to compute them.
pub(super) struct ProfiledBlock {
    pub stats: BlockStats,
    /// One for each column; empty if the block was profiled row by row.
    pub parsed_columns: Vec<FastColumn>,
    pub has_total_label: bool,
}

impl BlockStats {
    pub fn row_count(&self) -> usize {
        self.row_indexes.len()
    }

    /// Whether `later` has the same keys and starts on the next line.
    pub fn can_append(&self, later: &Self) -> bool {
        later.first_row == self.last_row.last_line + 1 && self.keys.iter().eq(&later.keys)
    }

    pub fn append_stats(&mut self, later: &Self) {
        ColumnStats::merge_columns(&mut self.columns, &later.columns);
        self.row_indexes.end += later.row_count();
        self.last_row = later.last_row;
    }
}

/// Profiles every cell of `rows`.
pub(super) fn profile_rows(
    rows: &[Row<'_>],
    keys: &IndexSet<String>,
    context: ProfileContext<'_>,
) -> ProfiledBlock {
    let last_column = rows.iter().filter_map(|row| row.last_column()).max();
    let column_count = last_column
        .map_or(0, |last| last as usize + 1)
        .max(keys.len());
    let cell_count: usize = rows.iter().map(|row| row.cells().len()).sum();
    let mut columns = vec![ColumnStats::default(); column_count];
    let mut parsed_columns = Vec::new();
    let mut has_total_label = false;
    // Column by column is faster, unless most cells are empty.
    if rows.len() * column_count <= 3 * cell_count {
        for (column, stats) in (0..).zip(&mut columns) {
            let parsed =
                parsed_columns.push_mut(FastColumn::parse_detected(rows, column, context.options));
            has_total_label |= parsed.add_to_stats(stats, rows, column, context);
        }
    } else {
        for row in rows {
            has_total_label |= context.add_row(*row, &mut columns);
        }
    }
    let last_row = rows.last().map(|row| RowPosition {
        number: row.number,
        last_line: row.last_line(),
    });
    let stats = BlockStats {
        columns,
        keys: keys.clone(),
        row_indexes: 0..rows.len(),
        first_row: rows.first().map_or(0, |row| row.number),
        last_row: last_row.unwrap_or_default(),
    };
    ProfiledBlock {
        stats,
        parsed_columns,
        has_total_label,
    }
}

/// Splits block indexes into the batches that are profiled in parallel.
pub(super) fn split_into_batches(
    block_indexes: Range<usize>,
) -> impl Iterator<Item = Range<usize>> {
    let end = block_indexes.end;
    block_indexes
        .step_by(MAX_PARALLEL_BLOCKS)
        .map(move |start| start..end.min(start + MAX_PARALLEL_BLOCKS))
}
