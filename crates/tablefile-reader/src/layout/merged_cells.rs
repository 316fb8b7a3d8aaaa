//! `fill_merged`: copies the value of a merged cell into every cell that it covers.

use std::cmp::Reverse;
use std::sync::Arc;

use super::footer::find_footer_start;
use super::region::TableRegion;
use crate::cell::{Block, CellRange, Row, RowSource};
use crate::error::{ReadErrorKind, Result};
use crate::options::ReadOptions;

/// The merged ranges of a table's body, as its rows are visited in order.
struct MergeFiller {
    /// The ranges that start below the current row, the nearest last.
    upcoming: Vec<CellRange>,
    /// The ranges that cover the current row, each with the index of its value in `values`.
    active: Vec<(CellRange, usize)>,
    values: Block,
}

/// Fills the merged cells in the body of `region`, if `fill_merged` is set.
///
/// Titles and headers keep their shape. The footer is located again, because a filled row may no
/// longer be blank.
pub(crate) fn fill_merged_cells(
    source: &mut RowSource,
    region: &mut TableRegion,
    options: &ReadOptions,
) -> Result<()> {
    if !options.workbook.fill_merged || source.merged_ranges.is_empty() {
        return Ok(());
    }
    let mut filler = MergeFiller::new(&source.merged_ranges, region.header.body_start);
    let mut blocks = Vec::new();
    let mut cell_count = 0;
    for block_index in 0..source.blocks.block_count() {
        let mut filled = Block::default();
        for row in source.blocks.read_block(block_index)?.rows() {
            filler.advance_to(row);
            filler.push_cells(row, &mut filled);
            if filled.sort_open_row().is_err() {
                let kind = ReadErrorKind::CorruptInput;
                return Err(source
                    .info
                    .row_error(kind, row.number, "merged cells overlap"));
            }
            filled.end_row(row.number);
            let total_count = (cell_count + filled.cell_count()) as u64;
            options
                .limits
                .cells
                .check_count(total_count, "cells once the merged ones are filled")
                .map_err(|error| error.with_location(source.info.location()))?;
        }
        cell_count += filled.cell_count();
        blocks.push(Arc::new(filled));
    }
    source.blocks = Arc::new(blocks);
    region.footer_start = find_footer_start(source, options)?;
    Ok(())
}

impl MergeFiller {
    fn new(merges: &[CellRange], body_start: u32) -> Self {
        let mut upcoming = merges.to_vec();
        upcoming.retain(|merge| merge.first.row >= body_start);
        upcoming.sort_by_key(|merge| Reverse(merge.first));
        Self {
            upcoming,
            active: Vec::new(),
            values: Block::default(),
        }
    }

    fn advance_to(&mut self, row: Row<'_>) {
        self.active
            .retain(|(merge, _)| merge.last.row >= row.number);
        while let Some(merge) = self.upcoming.pop_if(|merge| merge.first.row <= row.number) {
            // A row's only cell, merged along that row, is a heading or a note and not a value.
            let is_value = merge.first.row == row.number
                && (merge.last.row > row.number || row.cells().len() > 1);
            if is_value && let Some(cell) = row.get_cell(merge.first.column) {
                self.active.push((merge, self.values.cell_count()));
                self.values.push_cell(0, cell);
            }
        }
    }

    /// Pushes the cells of `row`, and then the merged values that it does not store.
    fn push_cells(&self, row: Row<'_>, filled: &mut Block) {
        for (column, cell) in row.cells() {
            filled.push_cell(column, cell);
        }
        for (merge, value_index) in &self.active {
            for column in merge.first.column..=merge.last.column {
                if row.get_cell(column).is_none() {
                    filled.push_cell(column, self.values.get_cell(*value_index));
                }
            }
        }
    }
}
