//! Converts the data rows of one block of one fragment.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};

use super::array_builder::{ArrayBuilder, BuiltArray, CastValidator, accept_all_casts};
use super::cell_parser::CellParser;
use super::cell_sequence::RowColumn;
use crate::cell::{Block, Cell, CellAddress, CellTyping, Row};
use crate::error::{ReadError, ReadErrorKind, Result, SourceLocation};
use crate::format::DateEpoch;
use crate::layout::RowReport;
use crate::options::DecimalSeparator;
use crate::profile::FastColumn;
use crate::scan::validate_sampled_rows;
use crate::schema::{ColumnSource, ReadSettings, TableFragment, TableSchema};
use crate::sql_type::SqlType;
use crate::value::is_null_string;

/// The largest number of rows in a batch: DuckDB's vector size.
const MAX_BATCH_ROWS: usize = 2048;

/// One block of one fragment of a table: the unit of parallel work.
#[derive(Debug, Clone, Copy)]
pub struct BlockRef {
    pub(crate) fragment_index: usize,
    block_index: usize,
    estimated_row_count: u64,
}

/// Up to 2,048 rows of some columns.
#[derive(Debug, Clone)]
pub struct Batch {
    /// The number of rows, which is known even if there are no arrays.
    pub row_count: usize,
    /// One array for each requested column, of the type that
    /// [`to_physical_type`](crate::to_physical_type) gives.
    pub arrays: Vec<ArrayRef>,
}

/// A block that has been read, and the table that it belongs to.
pub(crate) struct BlockConverter<'a> {
    fragments: &'a [TableFragment],
    pub(super) schema: &'a TableSchema,
    pub(super) settings: &'a ReadSettings,
    block_ref: BlockRef,
    block: Arc<Block>,
}

/// Where one column's cells are in one block.
#[derive(Clone, Copy)]
pub(super) enum ResolvedColumnSource<'a> {
    Column(u32),
    Constant(Option<Cell<'a>>),
    RowNumber,
    Group(&'a RowReport),
    RowKind(&'a RowReport),
}

impl BlockRef {
    /// The index of the block's fragment in its table.
    pub fn fragment_index(self) -> usize {
        self.fragment_index
    }

    /// The approximate number of data rows in the block.
    #[inline]
    pub fn estimated_row_count(self) -> u64 {
        self.estimated_row_count
    }
}

/// All blocks of `fragments` that may hold data, in file and row order.
pub(crate) fn list_blocks(fragments: &[TableFragment]) -> Vec<BlockRef> {
    let mut blocks = Vec::new();
    for (fragment_index, fragment) in fragments.iter().enumerate() {
        let row_count = fragment.report.data_row_count();
        if row_count == 0 {
            continue;
        }
        let block_count = fragment.source.blocks.block_count();
        let estimated_row_count = row_count.div_ceil(block_count as u64);
        for block_index in 0..block_count {
            blocks.push(BlockRef {
                fragment_index,
                block_index,
                estimated_row_count,
            });
        }
    }
    blocks
}

impl<'a> BlockConverter<'a> {
    /// Reads the block `block_ref` of `fragments`.
    pub fn read_block(
        block_ref: BlockRef,
        fragments: &'a [TableFragment],
        schema: &'a TableSchema,
        settings: &'a ReadSettings,
    ) -> Result<Self> {
        let block = fragments[block_ref.fragment_index].read_block(block_ref.block_index)?;
        Ok(Self {
            fragments,
            schema,
            settings,
            block_ref,
            block,
        })
    }

    /// Converts the table's columns at `column_indexes`.
    ///
    /// Declared types must have been validated. An invalid value that is left becomes NULL.
    pub fn convert_columns(&self, column_indexes: &[usize]) -> Result<Vec<Batch>> {
        let rows = self.select_data_rows();
        let mut parsed_columns = self.run_deferred_scan(&rows)?;
        let mut batches: Vec<_> = rows
            .chunks(MAX_BATCH_ROWS)
            .map(|rows| Batch {
                row_count: rows.len(),
                arrays: Vec::with_capacity(column_indexes.len()),
            })
            .collect();
        for &column_index in column_indexes {
            let source = self.resolve_source(column_index);
            let block_array = self.try_fast_path(column_index, source, &rows, &mut parsed_columns);
            for (index, (batch, rows)) in batches
                .iter_mut()
                .zip(rows.chunks(MAX_BATCH_ROWS))
                .enumerate()
            {
                let array = match &block_array {
                    Some(array) => array.slice(index * MAX_BATCH_ROWS, rows.len()),
                    None => self.build_checked_array(column_index, source, rows)?,
                };
                batch
                    .arrays
                    .push(self.fill_empty_strings(array, column_index, source, rows));
            }
        }
        Ok(batches)
    }

    /// In a VARCHAR column, replaces the NULL of each field that is an empty string: one that the file marks as such,
    /// or with `missing_is_null: false` every empty field.
    fn fill_empty_strings(
        &self,
        array: ArrayRef,
        column_index: usize,
        source: ResolvedColumnSource<'_>,
        rows: &[Row<'_>],
    ) -> ArrayRef {
        let options = &self.settings.options;
        let fills_all = options.csv.missing_is_null == Some(false);
        if (fills_all || self.block.has_empty_strings())
            && !is_null_string("", options)
            && *self.schema.columns[column_index].sql_type() == SqlType::Text
            && let ResolvedColumnSource::Column(column) = source
        {
            let strings = array.as_string::<i32>().iter().zip(rows);
            let is_empty_string = |row: &Row<'_>| {
                (fills_all && row.get_cell(column).is_none())
                    || self.block.is_empty_string(row.number, column)
            };
            let filled =
                strings.map(|(string, row)| string.or_else(|| is_empty_string(row).then_some("")));
            return Arc::new(filled.collect::<StringArray>());
        }
        array
    }

    pub(super) fn get_separator(&self, column_index: usize) -> DecimalSeparator {
        self.schema
            .get_separator(self.block_ref.fragment_index, column_index)
    }

    /// Whether the contract requires a column that the block's fragment does not have.
    pub(super) fn is_column_missing(&self, column_index: usize) -> bool {
        let is_required = self.schema.columns[column_index]
            .contract
            .as_ref()
            .is_some_and(|expected| expected.required);
        is_required
            && self
                .schema
                .get_fragment_column(self.fragments, self.block_ref.fragment_index, column_index)
                .is_none()
    }

    pub(super) fn fragment(&self) -> &'a TableFragment {
        &self.fragments[self.block_ref.fragment_index]
    }

    /// The block's data rows, clipped to the fragment's region.
    pub(super) fn select_data_rows(&self) -> Vec<Row<'_>> {
        self.fragment().select_data_rows(&self.block)
    }

    pub(super) fn resolve_source(&self, column_index: usize) -> ResolvedColumnSource<'a> {
        let fragment_index = self.block_ref.fragment_index;
        let Some(column) =
            self.schema
                .get_fragment_column(self.fragments, fragment_index, column_index)
        else {
            return ResolvedColumnSource::Constant(None);
        };
        match &column.source {
            ColumnSource::GridColumn(column) => ResolvedColumnSource::Column(*column),
            ColumnSource::RecordKey(key) => match self.block.keys.get_index_of(key) {
                Some(column) => ResolvedColumnSource::Column(column as u32),
                None => ResolvedColumnSource::Constant(None),
            },
            ColumnSource::Constant(cell_index) => ResolvedColumnSource::Constant(
                cell_index.map(|index| self.fragment().constants.get_cell(index)),
            ),
            ColumnSource::RowNumber => ResolvedColumnSource::RowNumber,
            ColumnSource::Group => ResolvedColumnSource::Group(&self.fragment().report),
            ColumnSource::RowKind => ResolvedColumnSource::RowKind(&self.fragment().report),
        }
    }

    /// Builds the array of the table's column `column_index` by the general rules.
    pub(super) fn build_array(
        &self,
        column_index: usize,
        source: ResolvedColumnSource<'_>,
        rows: &[Row<'_>],
        validator: CastValidator<'_>,
    ) -> Result<BuiltArray> {
        let column = &self.schema.columns[column_index];
        let parser = CellParser {
            options: &self.settings.options,
            separator: self.get_separator(column_index),
            format: &column.format,
            epoch: if self.fragment().source.info.traits.has_1904_epoch {
                DateEpoch::Year1904
            } else {
                DateEpoch::Year1900
            },
            is_json: self.fragment().cell_typing() == CellTyping::Json,
        };
        let builder = ArrayBuilder { parser, validator };
        if let ResolvedColumnSource::Column(source_column) = source {
            return builder.build_array(
                RowColumn {
                    rows,
                    column: source_column,
                },
                column.sql_type(),
            );
        }
        builder.build_from_cells(
            rows.iter().map(|row| source.get_cell(*row)).collect(),
            column.sql_type(),
        )
    }

    pub(super) fn locate_cell(
        &self,
        source: ResolvedColumnSource<'_>,
        row: Row<'_>,
    ) -> SourceLocation {
        let info = &self.fragment().source.info;
        match source {
            ResolvedColumnSource::Column(_) if self.fragment().unpivoter.is_some() => {
                info.locate_row(row.number)
            }
            ResolvedColumnSource::Column(column) => info.locate_cell(CellAddress {
                row: row.number,
                column,
            }),
            _ => info.location(),
        }
    }

    /// Profiles the block if its fragment was only sampled.
    ///
    /// Returns the columns that this parsed, by block column, if they cover exactly `rows`.
    fn run_deferred_scan(&self, rows: &[Row<'_>]) -> Result<Vec<Option<FastColumn>>> {
        let fragment = self.fragment();
        let Some(deferred_scan) = &fragment.deferred_scan else {
            return Ok(Vec::new());
        };
        let context = fragment.to_region_context(self.settings);
        match deferred_scan.profile_block(&self.block, self.block_ref.block_index, context) {
            Some(columns) if rows.len() == self.block.row_count() => {
                Ok(columns.into_iter().map(Some).collect())
            }
            Some(_) => Ok(Vec::new()),
            None => {
                validate_sampled_rows(rows, context)?;
                Ok(Vec::new())
            }
        }
    }

    /// Converts a column of all `rows` with the fast column parser, if its values allow that.
    fn try_fast_path(
        &self,
        column_index: usize,
        source: ResolvedColumnSource<'_>,
        rows: &[Row<'_>],
        parsed_columns: &mut [Option<FastColumn>],
    ) -> Option<ArrayRef> {
        let ResolvedColumnSource::Column(column) = source else {
            return None;
        };
        let table_column = &self.schema.columns[column_index];
        let sql_type = table_column.sql_type();
        let kind = FastColumn::find_kind(sql_type)
            .filter(|_| table_column.format.date_format.is_none())?;
        let parsed = parsed_columns
            .get_mut(column as usize)
            .and_then(Option::take)
            .unwrap_or_else(|| FastColumn::parse_as(rows, column, kind, &self.settings.options));
        parsed.into_array(
            sql_type,
            self.get_separator(column_index),
            table_column.format.currency,
        )
    }

    /// Builds an array, and fails at a value that contradicts the column's statistics.
    fn build_checked_array(
        &self,
        column_index: usize,
        source: ResolvedColumnSource<'_>,
        rows: &[Row<'_>],
    ) -> Result<ArrayRef> {
        let built = self.build_array(column_index, source, rows, &accept_all_casts)?;
        if let Some(row_index) = built.invalid_indexes.first()
            && !self.schema.columns[column_index].needs_validation
        {
            return Err(ReadError::new(
                ReadErrorKind::InputChanged,
                "the file changed while it was being read",
            )
            .with_location(self.locate_cell(source, rows[*row_index])));
        }
        Ok(built.array)
    }
}

impl<'a> ResolvedColumnSource<'a> {
    pub fn get_cell(self, row: Row<'a>) -> Option<Cell<'a>> {
        match self {
            Self::Column(column) => row.get_cell(column),
            Self::Constant(cell) => cell,
            Self::RowNumber => Some(Cell::Number(row.number.into())),
            Self::Group(report) => report.get_group(row.number).map(Cell::Text),
            Self::RowKind(report) => Some(Cell::Text(report.get_kept_kind(row.number))),
        }
    }
}
