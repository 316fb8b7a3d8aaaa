//! Collects the cells of a worksheet into blocks in row order, whatever order they arrive in.

use std::sync::Arc;

use super::block::Block;
use super::range::{CellAddress, CellRange};
use super::raw_value::Cell;
use super::row_source::RowSource;
use super::shared_strings::SharedStrings;
use super::sheet_formatting::SheetFormatting;
use super::source_info::SourceInfo;
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::limits::MAX_SHEET_COLUMNS;

const BLOCK_CELL_CAPACITY: usize = 1 << 15;
/// A block ends when it has less free capacity than this, so that its last row rarely reallocates it.
const MIN_FREE_CELLS: usize = 256;
const MAX_BLOCK_TEXT_BYTES: usize = 1 << 21;
/// Far above any real sheet, and far enough below `u32::MAX` that arithmetic on row numbers cannot overflow.
const MAX_ROW_NUMBER: u32 = 1 << 31;

/// Builds an in-memory [`RowSource`] from addressed cells.
pub struct GridBuilder {
    /// The ranges of merged cells.
    pub merged_ranges: Vec<CellRange>,
    /// The other evidence about the sheet's layout.
    pub formatting: SheetFormatting,
    /// The formulas whose stored result turned out to be a placeholder.
    pub uncalculated_cells: Vec<CellAddress>,
    shared_strings: Arc<SharedStrings>,
    closed_blocks: Vec<Arc<Block>>,
    open_block: Block,
    /// The address of the cell that was added last; row 0 before the first.
    last_address: CellAddress,
    /// The size of the shared strings of `open_block`, which conversion copies for each cell.
    shared_text_bytes: usize,
    is_unordered: bool,
    closed_cell_count: u64,
}

impl GridBuilder {
    /// An empty grid whose cells can refer to `shared_strings`.
    pub fn new(shared_strings: Arc<SharedStrings>) -> Self {
        Self {
            merged_ranges: Vec::new(),
            formatting: SheetFormatting::default(),
            uncalculated_cells: Vec::new(),
            open_block: Block::with_shared_strings(shared_strings.clone(), BLOCK_CELL_CAPACITY),
            shared_strings,
            closed_blocks: Vec::new(),
            last_address: CellAddress { row: 0, column: 0 },
            shared_text_bytes: 0,
            is_unordered: false,
            closed_cell_count: 0,
        }
    }

    /// Adds a cell.
    #[inline(always)]
    pub fn push_cell(&mut self, address: CellAddress, cell: Cell<'_>) {
        self.advance_to(address).push_cell(address.column, cell);
    }

    /// Adds a text cell by its index in the shared strings.
    #[inline]
    pub fn push_shared_string(&mut self, address: CellAddress, index: usize) {
        self.advance_to(address)
            .push_shared_string(address.column, index);
        self.shared_text_bytes += self.shared_strings.count_bytes_at(index).unwrap_or(0);
    }

    /// Merges the cell at `first` with that many rows below it and columns to its right, if there are any.
    #[inline]
    pub fn add_merged_cell(
        &mut self,
        first: CellAddress,
        extra_row_count: u32,
        extra_column_count: u32,
    ) {
        let last = CellAddress {
            row: first.row.saturating_add(extra_row_count),
            column: first.column.saturating_add(extra_column_count),
        };
        if last != first {
            self.merged_ranges.push(CellRange { first, last });
        }
    }

    /// The number of cells added.
    pub fn cell_count(&self) -> u64 {
        self.closed_cell_count + self.open_block.cell_count() as u64
    }

    /// The number of rows that have a cell.
    pub fn row_count(&self) -> usize {
        let closed_row_count: usize = self
            .closed_blocks
            .iter()
            .map(|block| block.row_count())
            .sum();
        closed_row_count + self.open_block.row_count() + usize::from(self.last_address.row > 0)
    }

    /// Finishes the grid. Fails if a row number is too large, or one address has two different values.
    pub fn into_row_source(mut self, info: Arc<SourceInfo>) -> Result<RowSource> {
        let last_row = self.last_address.row;
        if last_row > 0 {
            self.open_block.end_row(last_row);
            self.open_block.shrink_to_fit();
            self.closed_blocks.push(Arc::new(self.open_block));
        }
        if self.is_unordered || !self.uncalculated_cells.is_empty() {
            self.uncalculated_cells.sort();
            let mut sorted = rebuild_grid(&self.closed_blocks, &self.uncalculated_cells)?;
            sorted.formatting = self.formatting;
            sorted.merged_ranges = self.merged_ranges;
            return sorted.into_row_source(info);
        }
        if last_row > MAX_ROW_NUMBER {
            let message =
                format!("the file is damaged: row number {last_row} exceeds {MAX_ROW_NUMBER}");
            return Err(ReadError::new(ReadErrorKind::CorruptInput, message));
        }
        for range in &mut self.merged_ranges {
            range.first = clamp_address(range.first);
            range.last = clamp_address(range.last);
        }
        self.formatting.sort_row_formats();
        Ok(RowSource {
            info,
            blocks: Arc::new(self.closed_blocks),
            merged_ranges: self.merged_ranges,
            formatting: Arc::new(self.formatting),
        })
    }

    /// Returns the block whose open row is the row of `address`.
    #[inline]
    fn advance_to(&mut self, address: CellAddress) -> &mut Block {
        if address.row != self.last_address.row {
            self.start_row(address.row);
        } else if address.column <= self.last_address.column {
            self.is_unordered = true;
        }
        self.last_address = address;
        &mut self.open_block
    }

    fn start_row(&mut self, row: u32) {
        self.is_unordered |= row < self.last_address.row;
        if self.last_address.row > 0 {
            self.open_block.end_row(self.last_address.row);
        }
        if self.open_block.cell_count() >= BLOCK_CELL_CAPACITY - MIN_FREE_CELLS
            || self.open_block.text_byte_count() + self.shared_text_bytes >= MAX_BLOCK_TEXT_BYTES
        {
            self.closed_cell_count += self.open_block.cell_count() as u64;
            self.shared_text_bytes = 0;
            let next_block =
                Block::with_shared_strings(self.shared_strings.clone(), BLOCK_CELL_CAPACITY);
            let full_block = std::mem::replace(&mut self.open_block, next_block);
            self.closed_blocks.push(Arc::new(full_block));
        }
    }
}

/// Copies the cells of `blocks` to a new grid in row-major order, without exact duplicates. The
/// cells at `uncalculated_cells`, which is sorted, lose their values.
fn rebuild_grid(blocks: &[Arc<Block>], uncalculated_cells: &[CellAddress]) -> Result<GridBuilder> {
    let mut cells = Vec::new();
    for row in blocks.iter().flat_map(|block| block.rows()) {
        for (column, cell) in row.cells() {
            cells.push((
                CellAddress {
                    row: row.number,
                    column,
                },
                cell,
            ));
        }
    }
    cells.sort_by_key(|(address, _)| *address);
    cells.dedup();
    if let Some([(address, _), _]) = cells
        .array_windows()
        .find(|[left, right]| left.0 == right.0)
    {
        let message = format!("the file has two values for the cell {address}");
        return Err(ReadError::new(ReadErrorKind::CorruptInput, message));
    }
    let mut sorted = GridBuilder::new(Arc::default());
    for (address, cell) in cells {
        match uncalculated_cells.binary_search(&address) {
            Ok(_) => sorted.push_cell(address, Cell::UNCALCULATED),
            Err(_) => sorted.push_cell(address, cell),
        }
    }
    Ok(sorted)
}

fn clamp_address(address: CellAddress) -> CellAddress {
    CellAddress {
        row: address.row.min(MAX_ROW_NUMBER),
        column: address.column.min(MAX_SHEET_COLUMNS - 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cell::source_info::SourceTraits;

    fn finish_grid(grid: GridBuilder) -> Result<Vec<Arc<Block>>> {
        let info = SourceInfo::from_traits(SourceTraits::WORKSHEET);
        grid.into_row_source(Arc::new(info))?.read_all_blocks()
    }

    fn build_grid(cells: &[(&str, &str)]) -> GridBuilder {
        let mut grid = GridBuilder::new(Arc::default());
        for (address, text) in cells {
            grid.push_cell(CellAddress::from_a1(address).unwrap(), Cell::Text(text));
        }
        grid
    }

    #[test]
    fn grid_sorts_and_deduplicates_unordered_cells() {
        let blocks = finish_grid(build_grid(&[
            ("B2", "d"),
            ("A2", "c"),
            ("A1", "a"),
            ("B2", "d"),
        ]))
        .unwrap();
        let rows = Vec::from_iter(blocks[0].rows().map(|row| (row.number, row.to_excerpt())));
        assert_eq!(rows, [(1, "\"a\"".to_owned()), (2, "\"c | d\"".to_owned())]);
    }

    #[test]
    fn grid_rejects_conflicting_values() {
        let error = finish_grid(build_grid(&[("A1", "a"), ("A1", "b")])).unwrap_err();
        assert_eq!(error.to_string(), "the file has two values for the cell A1");
    }

    #[test]
    fn grid_rejects_row_number_above_maximum() {
        let error = finish_grid(build_grid(&[("A4000000000", "a")])).unwrap_err();
        assert_eq!(error.kind(), ReadErrorKind::CorruptInput);
    }

    #[test]
    fn grid_splits_large_sheet_into_blocks() {
        let mut grid = GridBuilder::new(Arc::default());
        for row in 1..=40_000 {
            grid.push_cell(CellAddress { row, column: 0 }, Cell::Bool(true));
        }
        assert_eq!(grid.cell_count(), 40_000);
        assert_eq!(grid.row_count(), 40_000);
        let blocks = finish_grid(grid).unwrap();
        assert_eq!(blocks.len(), 2);
        assert!(
            blocks
                .iter()
                .flat_map(|block| block.rows())
                .map(|row| row.number)
                .eq(1..=40_000)
        );
    }

    #[test]
    fn repeated_long_shared_string_ends_block() {
        let mut strings = SharedStrings::default();
        strings.push_string(&"x".repeat(MAX_BLOCK_TEXT_BYTES / 2));
        let mut grid = GridBuilder::new(Arc::new(strings));
        for row in 1..=6 {
            grid.push_shared_string(CellAddress { row, column: 0 }, 0);
        }
        let blocks = finish_grid(grid).unwrap();
        let row_counts: Vec<_> = blocks.iter().map(|block| block.row_count()).collect();
        assert_eq!(row_counts, [2, 2, 2]);
    }
}
