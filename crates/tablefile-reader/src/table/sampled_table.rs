//! A table whose schema comes from a sample, for reading large files in one pass.

use std::sync::Arc;

use rayon::prelude::*;

use super::complete_table::Table;
use super::table_scan::{ReaderState, TableScan};
use crate::error::Result;
use crate::schema::{TableFragment, finalize_fragment};

/// The result of [`Reader::sample_table`](crate::Reader::sample_table).
#[derive(Debug, Clone)]
pub enum InferredTable {
    /// Every row was profiled, because the files are small or their sample was not conclusive.
    Complete(Table),
    /// Some files were only sampled.
    Sampled(SampledTable),
}

/// A table whose types and skipped rows are speculative, because they come from a sample.
///
/// Its blocks are profiled while they are converted, so [`SampledTable::finalize`] need not read
/// them again. Converted batches are correct only if the table [is equivalent
/// to](SampledTable::is_equivalent_to) the finalized one. It has no reports and no warnings.
///
/// ```
/// use tablefile_reader::{InferredTable, InputFile, InputFormat, ReaderBuilder};
///
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("large.csv");
/// # std::fs::write(&path, format!("id,text\n{}", format!("1,{}\n", "x".repeat(500)).repeat(10_000)))?;
/// let reader = ReaderBuilder::default().build()?;
/// let files = [InputFile::from_path(path)?];
/// let InferredTable::Sampled(sampled) = reader.sample_table(&files, InputFormat::Csv, &|| {})? else {
///     unreachable!("a regular file of 5 MB is sampled");
/// };
/// let scan = sampled.scan();
/// let batches: Result<Vec<_>, _> =
///     scan.list_blocks().into_iter().map(|block| scan.convert_block(block, &[0])).collect();
///
/// // If this were false, the batches or their error would be discarded, and `table` converted.
/// let table = sampled.finalize()?;
/// assert!(sampled.is_equivalent_to(&table));
/// assert_eq!(batches?.iter().flatten().map(|batch| batch.row_count).sum::<usize>(), 10_000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct SampledTable {
    scan: TableScan,
}

impl InferredTable {
    /// Combines fragments, of which some may be sampled.
    ///
    /// The result is sampled only if it can be converted without another pass over its rows.
    pub(crate) fn from_fragments(
        fragments: Vec<TableFragment>,
        reader: &Arc<ReaderState>,
    ) -> Result<Self> {
        if fragments
            .iter()
            .all(|fragment| fragment.deferred_scan.is_none())
        {
            return Table::from_fragments(fragments, reader).map(Self::Complete);
        }
        // An error from a sample is not reported, because all rows may give another or none.
        match TableScan::from_fragments(fragments.clone(), reader) {
            Ok(scan) if !scan.needs_validation() => Ok(Self::Sampled(SampledTable { scan })),
            _ => finalize_fragments(&fragments, reader).map(Self::Complete),
        }
    }
}

impl SampledTable {
    /// The speculative schema, and the blocks.
    pub fn scan(&self) -> &TableScan {
        &self.scan
    }

    /// Builds the table from all rows. Blocks of data rows that were converted are not read again.
    ///
    /// # Errors
    ///
    /// Fails exactly where [`Reader::infer_table`](crate::Reader::infer_table) would.
    pub fn finalize(&self) -> Result<Table> {
        finalize_fragments(self.scan.fragments(), self.scan.reader())
    }

    /// Whether this table gives the same batches as `table`, the result of [`SampledTable::finalize`].
    pub fn is_equivalent_to(&self, table: &Table) -> bool {
        let mut fragment_pairs = self.scan.fragments().iter().zip(table.fragments());
        self.scan.schema().is_equivalent_to(table.scan().schema())
            && fragment_pairs.all(|(left, right)| selects_same_cells(left, right))
    }
}

fn finalize_fragments(fragments: &[TableFragment], reader: &Arc<ReaderState>) -> Result<Table> {
    // Collected first, so that the error of the first file is the one reported.
    let results: Vec<_> = fragments
        .par_iter()
        .map(|fragment| finalize_fragment(fragment, &reader.settings))
        .collect();
    Table::from_fragments(results.into_iter().collect::<Result<_>>()?, reader)
}

/// Whether two fragments exclude the same rows, and take their columns from the same sources.
fn selects_same_cells(left: &TableFragment, right: &TableFragment) -> bool {
    let left_rows = left
        .report
        .ranges()
        .iter()
        .map(|range| range.first..=range.last);
    let right_rows = right
        .report
        .ranges()
        .iter()
        .map(|range| range.first..=range.last);
    let left_sources = left.columns.iter().map(|column| &column.source);
    let right_sources = right.columns.iter().map(|column| &column.source);
    left_rows.eq(right_rows) && left_sources.eq(right_sources)
}

#[cfg(test)]
mod tests;
