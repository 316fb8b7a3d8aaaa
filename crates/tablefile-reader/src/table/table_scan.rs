//! The columns and blocks of a table, which any thread can convert.

use std::fmt;
use std::sync::Arc;

use arrow_schema::{Field, Schema, SchemaRef};
use tempfile::TempDir;

use crate::cell::CellTyping;
use crate::convert::{
    Batch, BlockConverter, BlockRef, CastValidator, list_blocks, to_arrow_type,
    validate_declared_types,
};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::options::ReadOptions;
use crate::schema::{Column, ReadSettings, TableFragment, TableSchema, infer_schema};

/// The estimated size of one converted value.
const VALUE_BYTES: usize = 8;
/// The least estimated size of a block of a source that has several. Long strings are not counted
/// otherwise: they show only in the number of blocks.
const MIN_FULL_BLOCK_BYTES: usize = 1 << 18;
/// The least estimated size of a source's only block.
const MIN_SINGLE_BLOCK_BYTES: usize = 1 << 14;

/// What a reader shares with the tables that it has read.
#[derive(Debug, Default)]
pub(crate) struct ReaderState {
    pub settings: ReadSettings,
    /// The reader's own temporary directory. Blocks may be read from the files in it.
    pub owned_temp_dir: Option<TempDir>,
}

/// The schema and the blocks of a [`Table`](crate::Table) or a [`SampledTable`](crate::SampledTable).
///
/// It is all that a query engine needs. Cloning is cheap, and blocks can be converted in any order,
/// on any thread, and more than once.
///
/// ```
/// # use tablefile_reader::{InputFile, ReaderBuilder};
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("sales.csv");
/// # std::fs::write(&path, "item,units\ntea,3\ncoffee,4\n")?;
/// # let table = ReaderBuilder::default().build()?.read_table(&[InputFile::from_path(path)?])?;
/// let scan = table.scan();
/// let mut row_count = 0;
/// for block in scan.list_blocks() {
///     for batch in scan.convert_block(block, &[1])? {
///         row_count += batch.row_count;
///     }
/// }
/// assert_eq!(row_count, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct TableScan(Arc<TableData>);

#[derive(Clone)]
struct TableData {
    fragments: Vec<TableFragment>,
    schema: TableSchema,
    reader: Arc<ReaderState>,
    is_validated: bool,
}

impl TableScan {
    pub(super) fn from_fragments(
        fragments: Vec<TableFragment>,
        reader: &Arc<ReaderState>,
    ) -> Result<Self> {
        let schema = infer_schema(&fragments, &reader.settings)?;
        Ok(Self(Arc::new(TableData {
            fragments,
            schema,
            reader: Arc::clone(reader),
            is_validated: false,
        })))
    }

    /// The table's columns.
    #[inline]
    pub fn columns(&self) -> &[Column] {
        &self.0.schema.columns
    }

    /// The number of data rows. For a sampled table it is an estimate.
    pub fn row_count(&self) -> u64 {
        self.fragments()
            .iter()
            .map(|fragment| fragment.report.data_row_count())
            .sum()
    }

    /// The options that the table was read with.
    pub fn options(&self) -> &ReadOptions {
        &self.0.reader.settings.options
    }

    /// Whether the cells are JSON values, as in JSON and Avro files.
    pub fn is_json(&self) -> bool {
        self.fragments()
            .iter()
            .any(|fragment| fragment.cell_typing() == CellTyping::Json)
    }

    /// Whether no profiled row has a value in the column at `column_index`.
    pub fn is_all_null(&self, column_index: usize) -> bool {
        self.schema().count_nulls(self.fragments(), column_index) == self.row_count()
    }

    /// The names of the files, in reading order.
    pub fn file_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self
            .fragments()
            .iter()
            .map(|fragment| fragment.source.info.file.as_str())
            .collect();
        names.dedup();
        names
    }

    /// The names of the columns, with the Arrow types of their arrays. Every field is nullable.
    ///
    /// Values of a type such as `DECIMAL` are strings: see [`to_physical_type`](crate::to_physical_type).
    pub fn arrow_schema(&self) -> SchemaRef {
        let fields: Vec<_> = self
            .columns()
            .iter()
            .map(|column| Field::new(column.name(), to_arrow_type(column.sql_type()), true))
            .collect();
        Arc::new(Schema::new(fields))
    }

    /// All blocks that may hold data, in file and row order.
    pub fn list_blocks(&self) -> Vec<BlockRef> {
        list_blocks(self.fragments())
    }

    /// All blocks that may hold data, in consecutive groups whose arrays take about `group_bytes`.
    pub fn group_blocks(&self, group_bytes: usize) -> Vec<Vec<BlockRef>> {
        let mut groups = Vec::new();
        let mut group = Vec::new();
        let mut size_bytes = 0;
        for block in self.list_blocks() {
            group.push(block);
            size_bytes += self.estimate_block_bytes(block);
            if size_bytes >= group_bytes {
                groups.push(std::mem::take(&mut group));
                size_bytes = 0;
            }
        }
        if !group.is_empty() {
            groups.push(group);
        }
        groups
    }

    /// Reads `block`, and converts its data rows in the columns at `column_indexes`.
    ///
    /// # Errors
    ///
    /// Fails if the file has changed, or if a declared type still needs
    /// [`Table::validate_declared_types`](crate::Table::validate_declared_types). A sampled table also
    /// fails at a row that contradicts its sample.
    ///
    /// # Panics
    ///
    /// May panic if `block` is from another table, or if a column index is out of range.
    pub fn convert_block(&self, block: BlockRef, column_indexes: &[usize]) -> Result<Vec<Batch>> {
        let TableData {
            fragments,
            schema,
            reader,
            is_validated,
        } = &*self.0;
        if !is_validated && self.needs_validation() {
            let message =
                "Table::validate_declared_types must be called before blocks are converted";
            return Err(ReadError::new(ReadErrorKind::Internal, message));
        }
        BlockConverter::read_block(block, fragments, schema, &reader.settings)?
            .convert_columns(column_indexes)
    }

    pub(super) fn fragments(&self) -> &[TableFragment] {
        &self.0.fragments
    }

    pub(super) fn schema(&self) -> &TableSchema {
        &self.0.schema
    }

    pub(super) fn reader(&self) -> &Arc<ReaderState> {
        &self.0.reader
    }

    /// Whether some column's declared type is not proved valid by its statistics.
    pub(super) fn needs_validation(&self) -> bool {
        self.columns().iter().any(|column| column.needs_validation)
    }

    pub(super) fn validate_declared_types(&mut self, validator: CastValidator<'_>) -> Result<()> {
        if !self.0.is_validated {
            let data = Arc::make_mut(&mut self.0);
            validate_declared_types(
                &mut data.fragments,
                &mut data.schema,
                &data.reader.settings,
                validator,
            )?;
            data.is_validated = true;
        }
        Ok(())
    }

    fn estimate_block_bytes(&self, block: BlockRef) -> usize {
        let block_count = self.fragments()[block.fragment_index]
            .source
            .blocks
            .block_count();
        let min_bytes = if block_count > 1 {
            MIN_FULL_BLOCK_BYTES
        } else {
            MIN_SINGLE_BLOCK_BYTES
        };
        (block.estimated_row_count() as usize * self.columns().len() * VALUE_BYTES).max(min_bytes)
    }
}

impl fmt::Debug for TableScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<_> = self
            .columns()
            .iter()
            .map(|column| (column.name(), column.sql_type()))
            .collect();
        f.debug_struct("TableScan")
            .field("files", &self.file_names())
            .field("columns", &columns)
            .field("row_count", &self.row_count())
            .finish()
    }
}
