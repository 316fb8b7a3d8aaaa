//! One table of one file, with named and profiled columns, before files are combined.

use std::sync::Arc;

use super::settings::ReadSettings;
use crate::cell::{Block, CellRange, CellTyping, Row, RowSource, SourceShape};
use crate::error::Result;
use crate::layout::{RegionContext, RowReport, TableRegion};
use crate::profile::ColumnStats;
use crate::reshape::Unpivoter;
use crate::scan::DeferredScan;
use crate::sql_type::SqlType;

/// One table of one worksheet or file: a source, and a region of it.
#[derive(Clone)]
pub struct TableFragment {
    pub(crate) source: RowSource,
    pub(crate) region: Arc<TableRegion>,
    pub(crate) report: RowReport,
    pub(crate) columns: Vec<FragmentColumn>,
    /// The values of the columns that are the same in every row.
    pub(crate) constants: Block,
    /// Set if the columns are those of the unpivoted rows.
    pub(crate) unpivoter: Option<Arc<Unpivoter>>,
    /// Set if only a sample of the rows has been profiled.
    pub(crate) deferred_scan: Option<Arc<DeferredScan>>,
}

/// A column of a fragment.
#[derive(Clone)]
pub(crate) struct FragmentColumn {
    /// Unique within the fragment.
    pub name: String,
    /// The name before a suffix made it unique.
    pub base_name: String,
    pub source: ColumnSource,
    pub stats: ColumnStats,
    pub declared_type: Option<SqlType>,
}

/// Where a column's cells come from.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum ColumnSource {
    GridColumn(u32),
    RecordKey(String),
    /// The index of a cell in the fragment's constants; `None` for NULL.
    Constant(Option<usize>),
    RowNumber,
    /// The labels of the group rows above.
    Group,
    /// Whether the row is data, a total or a group row.
    RowKind,
}

impl TableFragment {
    /// The worksheet or file that holds the table.
    pub fn source(&self) -> &RowSource {
        &self.source
    }

    /// How the table's rows were classified.
    pub fn report(&self) -> &RowReport {
        &self.report
    }

    /// The cells in which the table was found. Another table may stand beside them.
    pub fn range(&self) -> CellRange {
        self.region.range
    }

    /// Reads a block in the shape that the columns refer to.
    pub(crate) fn read_block(&self, block_index: usize) -> Result<Arc<Block>> {
        let block = self.source.blocks.read_block(block_index)?;
        let Some(unpivoter) = &self.unpivoter else {
            return Ok(block);
        };
        Ok(Arc::new(unpivoter.unpivot_rows(
            &self.report.select_data_rows(&block, &self.region.range),
        )))
    }

    /// The data rows of a block from [`TableFragment::read_block`], clipped to the table.
    pub(crate) fn select_data_rows<'a>(&self, block: &'a Block) -> Vec<Row<'a>> {
        if self.is_grid() && self.unpivoter.is_none() {
            return self.report.select_data_rows(block, &self.region.range);
        }
        let mut rows = Vec::with_capacity(block.row_count());
        rows.extend(
            block
                .rows()
                .filter(|row| self.report.get_row_kind(row.number).is_none()),
        );
        rows
    }

    pub(crate) fn is_grid(&self) -> bool {
        self.source.info.traits.shape == SourceShape::Grid
    }

    pub(crate) fn cell_typing(&self) -> CellTyping {
        self.source.info.traits.cells
    }

    pub(crate) fn to_region_context<'a>(&'a self, settings: &'a ReadSettings) -> RegionContext<'a> {
        RegionContext {
            source: &self.source,
            region: &self.region,
            options: &settings.options,
            rejects_malformed_rows: settings.rejects_malformed_rows(),
            reject_spool: settings.reject_spool.as_ref(),
        }
    }
}

impl FragmentColumn {
    pub fn new(name: String, source: ColumnSource, stats: ColumnStats) -> Self {
        Self {
            base_name: name.clone(),
            name,
            source,
            stats,
            declared_type: None,
        }
    }

    /// False for a column that the reader adds.
    pub fn is_stored_in_rows(&self) -> bool {
        matches!(
            self.source,
            ColumnSource::GridColumn(_) | ColumnSource::RecordKey(_)
        )
    }
}

/// The number of data rows in all `fragments`.
pub(super) fn count_data_rows(fragments: &[TableFragment]) -> u64 {
    fragments
        .iter()
        .map(|fragment| fragment.report.data_row_count())
        .sum()
}

/// Whether some fragment's cells are of `cell_typing`.
pub(super) fn has_cell_typing(fragments: &[TableFragment], cell_typing: CellTyping) -> bool {
    fragments
        .iter()
        .any(|fragment| fragment.cell_typing() == cell_typing)
}
