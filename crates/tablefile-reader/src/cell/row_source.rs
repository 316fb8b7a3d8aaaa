//! The output of every format: the blocks of one worksheet or file.

use std::sync::Arc;

use super::block::{Block, Row};
use super::range::CellRange;
use super::sheet_formatting::SheetFormatting;
use super::source_info::SourceInfo;
use crate::error::Result;

/// Blocks that can be read in any order and more than once, so that no file has to fit in memory.
pub trait BlockSource: Send + Sync {
    /// The number of blocks.
    fn block_count(&self) -> usize;

    /// Reads the block at `index`, which must be below [`BlockSource::block_count`].
    fn read_block(&self, index: usize) -> Result<Arc<Block>>;
}

impl BlockSource for Vec<Arc<Block>> {
    fn block_count(&self) -> usize {
        self.len()
    }

    fn read_block(&self, index: usize) -> Result<Arc<Block>> {
        Ok(self[index].clone())
    }
}

/// The rows of a worksheet, or of a CSV, JSON or log file.
#[derive(Clone)]
pub struct RowSource {
    /// The file and the sheet that the rows come from.
    pub info: Arc<SourceInfo>,
    /// The rows.
    pub blocks: Arc<dyn BlockSource>,
    /// The ranges of merged cells.
    pub merged_ranges: Vec<CellRange>,
    /// The other evidence about layout that a worksheet has.
    pub formatting: Arc<SheetFormatting>,
}

impl RowSource {
    /// Reads every block into memory.
    pub fn read_all_blocks(&self) -> Result<Vec<Arc<Block>>> {
        (0..self.blocks.block_count())
            .map(|index| self.blocks.read_block(index))
            .collect()
    }
}

/// A row that shares ownership of its block.
#[derive(Clone)]
pub struct OwnedRow {
    block: Arc<Block>,
    index: usize,
    range: CellRange,
}

impl OwnedRow {
    /// Retains the row at `index` of `block`, clipped to `range`.
    pub fn new(block: &Arc<Block>, index: usize, range: CellRange) -> Self {
        Self {
            block: block.clone(),
            index,
            range,
        }
    }

    /// Borrows the clipped row.
    pub fn as_row(&self) -> Row<'_> {
        self.block.get_row(self.index).clip_to(&self.range)
    }
}
