//! A table whose schema and reports come from all its rows.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use serde_json::{Map, Value};

use super::data_loss::{DataLoss, find_data_loss};
use super::table_scan::{ReaderState, TableScan};
use crate::convert::{Batch, CastValidator};
use crate::error::{Diagnostic, ReadError, ReadErrorKind, Result};
use crate::layout::RejectedRow;
use crate::options::{ReadOptions, Unpivot};
use crate::schema::{Column, TableFragment, detect_explicit_options, suggest_unpivot};

/// The tables of some files as one, with types that were decided from every row.
///
/// It holds statistics and reports. The rows of a text file stay on disk until they are converted.
/// Cloning is cheap.
///
/// ```
/// use tablefile_reader::{InputFile, ReaderBuilder, RowKind};
///
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("sales.csv");
/// std::fs::write(&path, "item,units\ntea,3\nmilk,n/a\ncoffee,4\nTotal,7\n")?;
/// let table = ReaderBuilder::default().build()?.read_table(&[InputFile::from_path(path)?])?;
///
/// assert_eq!(table.row_count(), 3);
/// assert_eq!(table.fragments()[0].report().get_row_kind(5), Some(RowKind::Total));
/// let codes: Vec<_> = table.warnings().map(|warning| warning.code.as_str()).collect();
/// assert_eq!(codes, ["placeholder_is_null"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Table {
    scan: TableScan,
}

impl Table {
    /// None of `fragments` may be sampled.
    pub(crate) fn from_fragments(
        fragments: Vec<TableFragment>,
        reader: &Arc<ReaderState>,
    ) -> Result<Self> {
        Ok(Self {
            scan: TableScan::from_fragments(fragments, reader)?,
        })
    }

    /// The table's blocks, for converting selected columns or converting in parallel.
    pub fn scan(&self) -> &TableScan {
        &self.scan
    }

    /// Checks every value against its column's declared type, which conversion requires.
    ///
    /// A clone of the table or of its scan that was made earlier stays unvalidated.
    ///
    /// # Errors
    ///
    /// Fails at the first invalid value, unless `ignore_errors` or
    /// [`ReaderBuilder::with_rejects`](crate::ReaderBuilder::with_rejects) is set. Then its row is
    /// rejected, or the value becomes NULL.
    pub fn validate_declared_types(&mut self, validator: CastValidator<'_>) -> Result<()> {
        self.scan.validate_declared_types(validator)
    }

    /// The names of the columns, with the Arrow types of their arrays.
    pub fn arrow_schema(&self) -> SchemaRef {
        self.scan.arrow_schema()
    }

    /// Converts all rows in order, one block at a time, on the calling thread.
    pub fn record_batches(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        let schema = self.arrow_schema();
        let column_indexes: Vec<_> = (0..self.columns().len()).collect();
        self.scan.list_blocks().into_iter().flat_map(move |block| {
            match self.scan.convert_block(block, &column_indexes) {
                Ok(batches) => batches
                    .into_iter()
                    .map(|batch| to_record_batch(batch, &schema))
                    .collect(),
                Err(error) => vec![Err(error)],
            }
        })
    }

    /// The table's columns.
    pub fn columns(&self) -> &[Column] {
        self.scan.columns()
    }

    /// The options that the table was read with.
    pub fn options(&self) -> &ReadOptions {
        self.scan.options()
    }

    /// Whether the cells are JSON values, as in JSON and Avro files.
    pub fn is_json(&self) -> bool {
        self.scan.is_json()
    }

    /// The number of data rows.
    pub fn row_count(&self) -> u64 {
        self.scan.row_count()
    }

    /// The number of the files' rows that are data. With `unpivot`, each makes several rows of the table.
    pub fn source_row_count(&self) -> u64 {
        self.fragments()
            .iter()
            .map(|fragment| fragment.report.source_row_count())
            .sum()
    }

    /// The number of rows that were excluded on purpose, such as titles and totals.
    pub fn skipped_row_count(&self) -> u64 {
        let ranges = self
            .fragments()
            .iter()
            .flat_map(|fragment| fragment.report.skipped_ranges());
        ranges.map(|range| range.row_count).sum()
    }

    /// The table of each worksheet and file, in reading order.
    pub fn fragments(&self) -> &[TableFragment] {
        self.scan.fragments()
    }

    /// The warnings of each fragment, and then [`Table::schema_warnings`].
    pub fn warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        let fragment_warnings = self
            .fragments()
            .iter()
            .flat_map(|fragment| fragment.report.warnings());
        fragment_warnings.chain(self.schema_warnings())
    }

    /// The warnings from combining the fragments, and about the columns' types and values.
    pub fn schema_warnings(&self) -> &[Diagnostic] {
        &self.scan.schema().warnings
    }

    /// The number of rows that were rejected.
    pub fn rejected_row_count(&self) -> u64 {
        let fragments = self.fragments().iter();
        fragments
            .map(|fragment| fragment.report.rejected_row_count())
            .sum()
    }

    /// The first few rows of each fragment that were rejected, in file and row order.
    pub fn list_first_rejected_rows(&self) -> impl Iterator<Item = &RejectedRow> {
        self.fragments()
            .iter()
            .flat_map(|fragment| fragment.report.list_first_rejected_rows())
    }

    /// The number of rows that have no value in the column at `column_index`.
    pub fn count_nulls(&self, column_index: usize) -> u64 {
        self.scan
            .schema()
            .count_nulls(self.fragments(), column_index)
    }

    /// Why the column at `column_index` is text, if its values resemble another type.
    pub fn get_inference_note(&self, column_index: usize) -> Option<&str> {
        self.columns()[column_index].inference_note.as_deref()
    }

    /// Whether some numbers were read with a decimal comma, and none with a decimal dot.
    pub fn has_decimal_commas(&self) -> bool {
        self.scan.schema().has_decimal_commas()
    }

    /// The `dateformat` of the dates with slashes, if all have day and month in the same order.
    pub fn get_slashed_date_format(&self) -> Option<String> {
        self.scan.schema().get_slashed_date_format()
    }

    /// The read options that give the same result without detection, for a table of one fragment.
    pub fn to_explicit_options(&self) -> Map<String, Value> {
        detect_explicit_options(self.scan.schema(), self.fragments(), self.options()).to_json()
    }

    /// The value of the option `unpivot` that suits the first fragment, if it is a crosstab.
    pub fn suggest_unpivot(&self) -> Option<Unpivot> {
        suggest_unpivot(self.fragments().first()?, self.options())
    }

    /// What the table may be missing of each file, by file name.
    ///
    /// A file that has no entry was read without loss, apart from any worksheets that were not
    /// selected: see [`Reader::has_unread_sheets`](crate::Reader::has_unread_sheets).
    pub fn find_data_loss(&self) -> HashMap<&str, DataLoss> {
        find_data_loss(self.fragments(), self.columns(), self.options())
    }
}

fn to_record_batch(batch: Batch, schema: &SchemaRef) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(batch.row_count));
    RecordBatch::try_new_with_options(Arc::clone(schema), batch.arrays, &options)
        .map_err(|error| ReadError::new(ReadErrorKind::Internal, error))
}
