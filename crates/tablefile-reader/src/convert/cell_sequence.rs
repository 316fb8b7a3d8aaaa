//! The cells of one column, as the array builder reads them.

use crate::cell::{Block, Cell, Row};

/// A column's cells; `None` is an empty cell.
///
/// Access is by index, because the compiler does not inline an iterator's `next` into so many loops.
pub(super) trait CellSequence<'c> {
    fn len(&self) -> usize;

    fn get_cell(&self, index: usize) -> Option<Cell<'c>>;

    fn iter(&self) -> impl Iterator<Item = Option<Cell<'c>>> {
        (0..self.len()).map(|index| self.get_cell(index))
    }
}

/// One column of some rows.
pub(super) struct RowColumn<'r, 'c> {
    pub rows: &'r [Row<'c>],
    pub column: u32,
}

/// Copies of cells that a JSON parser lends only for the duration of a callback.
#[derive(Default)]
pub(super) struct CellStore(Block);

impl<'c> CellSequence<'c> for Vec<Option<Cell<'c>>> {
    fn len(&self) -> usize {
        Vec::len(self)
    }

    fn get_cell(&self, index: usize) -> Option<Cell<'c>> {
        self[index]
    }
}

impl<'c> CellSequence<'c> for RowColumn<'_, 'c> {
    fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline(always)]
    fn get_cell(&self, index: usize) -> Option<Cell<'c>> {
        self.rows[index].get_cell(self.column)
    }
}

impl CellStore {
    /// Copies `cell`, and returns its index in the store.
    pub fn push_cell(&mut self, cell: Option<Cell<'_>>) -> Option<usize> {
        self.0.push_cell(0, cell?);
        Some(self.0.cell_count() - 1)
    }

    pub fn get_cells(&self, indexes: &[Option<usize>]) -> Vec<Option<Cell<'_>>> {
        indexes
            .iter()
            .map(|index| index.map(|index| self.0.get_cell(index)))
            .collect()
    }
}
