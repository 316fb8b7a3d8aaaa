//! Stages a result as one Parquet file for each partition.
//!
//! DuckDB preserves row order only when it writes one file at a time, on one thread. So a result that has only flat
//! types, and whose partitions each fit in memory, is written with the `parquet` crate on all threads.

mod arrays;
mod arrow_staging;
mod arrow_writer;
mod batch_buffer;
mod duckdb_writer;

use arrow_staging::{ArrowAttempt, stage_with_arrow};
use duckdb_writer::stage_with_duckdb;
use tablefile_reader::Diagnostic;

use super::staging::{FileStaging, PartitionFile};
use crate::engine::BoundQuery;
use crate::error::Result;

/// Runs the query, and returns each partition's file in the order of the partition keys.
pub(super) fn stage_parquet_files(
    query: &BoundQuery<'_>,
    staging: &FileStaging<'_>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<PartitionFile>> {
    let directory = staging.get_or_create_directory()?;
    match stage_with_arrow(query, staging, directory, warnings)? {
        ArrowAttempt::Staged(files) => Ok(files),
        ArrowAttempt::UnsupportedType | ArrowAttempt::PartitionTooLarge => {
            stage_with_duckdb(query, staging, directory, warnings)
        }
    }
}
