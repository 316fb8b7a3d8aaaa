//! Buffers a result as Arrow arrays, then sorts and writes its partitions in parallel.

use std::path::Path;

use duckdb::arrow::array::{Array, UInt32Array};
use duckdb::arrow::compute::{concat, take};
use duckdb::arrow::datatypes::SchemaRef;
use duckdb::arrow::error::ArrowError;
use rayon::prelude::*;
use tablefile_reader::Diagnostic;

use super::arrays::{ColumnArrays, count_rows, slice_batch, sort_batches};
use super::arrow_writer::{build_arrow_schema, write_parquet_file};
use super::batch_buffer::{BatchBuffer, spill_error};
use crate::engine::{BoundQuery, RowOrder, StreamControl, StreamEnd};
use crate::error::{Error, Result};
use crate::sink::encode::{OutputFormat, RowEncoder, encode_result};
use crate::sink::files::group_by_partition::{RowGrouping, group_rows};
use crate::sink::files::partition::{PartitionKey, Partitioner, list_stored_columns, select_items};
use crate::sink::files::staging::{FileStaging, PartitionFile};
use crate::store::ObjectBody;

const ESTIMATED_CELL_BYTES: u64 = 12;
/// The estimated size of an array, apart from its cells.
const ARRAY_OVERHEAD_BYTES: usize = 128;

/// The files, or why DuckDB has to write them.
pub(super) enum ArrowAttempt {
    Staged(Vec<PartitionFile>),
    /// A column's type is not flat. The query has not run.
    UnsupportedType,
    /// A partition exceeds the memory budget. The query may have run in part.
    PartitionTooLarge,
}

/// A group of rows, split by partition.
struct SplitGroup {
    batches: Vec<(PartitionKey, ColumnArrays)>,
    average_row_bytes: usize,
}

/// Runs the query and writes each partition's file to `directory`, if the result allows that.
pub(super) fn stage_with_arrow(
    query: &BoundQuery<'_>,
    staging: &FileStaging<'_>,
    directory: &Path,
    warnings: &mut Vec<Diagnostic>,
) -> Result<ArrowAttempt> {
    let stored_columns = list_stored_columns(staging.layout, query)?;
    let Some(schema) = build_arrow_schema(&select_items(query.columns(), &stored_columns)) else {
        return Ok(ArrowAttempt::UnsupportedType);
    };
    // A larger partition is left to DuckDB, which can sort on disk.
    let memory_budget = staging.context.config().resources.buffer_bytes();
    let is_partitioned = !staging.layout.partition_by.is_empty();
    let cell_count = query
        .source_table()
        .row_count()
        .saturating_mul(query.columns().len() as u64);
    if !is_partitioned && cell_count > memory_budget as u64 / ESTIMATED_CELL_BYTES {
        return Ok(ArrowAttempt::PartitionTooLarge);
    }
    // Partitions are sorted here, in parallel. DuckDB sorts a result that has none.
    let sorts_rows = is_partitioned && query.order() == RowOrder::All;
    let query = if sorts_rows {
        &query.to_unsorted()
    } else {
        query
    };
    let Some(buffer) = buffer_result(query, &stored_columns, staging, memory_budget, warnings)?
    else {
        return Ok(ArrowAttempt::PartitionTooLarge);
    };
    write_partitions(
        buffer,
        &schema,
        sorts_rows,
        memory_budget,
        staging,
        directory,
    )
    .map(ArrowAttempt::Staged)
}

/// Each partition's rows, or `None` if one partition exceeds `memory_budget` bytes.
fn buffer_result(
    query: &BoundQuery<'_>,
    stored_columns: &[usize],
    staging: &FileStaging<'_>,
    memory_budget: usize,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<BatchBuffer>> {
    let partitioner = Partitioner::new(&staging.layout.partition_by, query)?;
    let is_partitioned = !staging.layout.partition_by.is_empty();
    let mut buffer = BatchBuffer::new(staging.context.temp_dir()?)?;
    // A single file is written even if it gets no rows.
    if staging.layout.is_single_file {
        buffer.partitions.entry(PartitionKey::new()).or_default();
    }
    let end = encode_result(
        query,
        OutputFormat::Parquet,
        None,
        staging.context,
        warnings,
        |encoders| {
            split_group(
                encoders,
                is_partitioned.then_some(&partitioner),
                stored_columns,
            )
        },
        |group| buffer_group(&mut buffer, group, memory_budget, staging),
    )?;
    Ok((end == StreamEnd::Completed).then_some(buffer))
}

fn split_group(
    encoders: &[RowEncoder<'_>],
    partitioner: Option<&Partitioner<'_>>,
    stored_columns: &[usize],
) -> Result<SplitGroup> {
    let row_count: usize = encoders.iter().map(RowEncoder::row_count).sum();
    let byte_count: usize = encoders
        .iter()
        .flat_map(RowEncoder::arrays)
        .filter_map(|array| array.to_data().get_slice_memory_size().ok())
        .sum();
    let batches = match partitioner {
        Some(partitioner) => {
            split_by_partition(encoders, group_rows(encoders, partitioner)?, stored_columns)
                .map_err(Error::query_error)?
        }
        None => encoders
            .iter()
            .map(|encoder| (PartitionKey::new(), encoder.arrays().to_vec()))
            .collect(),
    };
    Ok(SplitGroup {
        batches,
        average_row_bytes: byte_count.div_ceil(row_count.max(1)),
    })
}

fn split_by_partition(
    encoders: &[RowEncoder<'_>],
    grouping: RowGrouping,
    stored_columns: &[usize],
) -> Result<Vec<(PartitionKey, ColumnArrays)>, ArrowError> {
    let row_indexes = UInt32Array::from(grouping.row_indexes);
    if encoders.is_empty() {
        return Ok(Vec::new());
    }
    let mut grouped = ColumnArrays::with_capacity(stored_columns.len());
    for &column_index in stored_columns {
        let arrays: Vec<_> = encoders
            .iter()
            .map(|encoder| encoder.arrays()[column_index].as_ref())
            .collect();
        grouped.push(take(&concat(&arrays)?, &row_indexes, None)?);
    }
    let mut batches = Vec::with_capacity(grouping.row_counts.len());
    let mut offset = 0;
    for (key, row_count) in grouping.row_counts {
        batches.push((key, slice_batch(&grouped, offset, row_count)));
        offset += row_count;
    }
    Ok(batches)
}

/// Adds `group` to `buffer`, and stops the stream if a partition then exceeds `memory_budget` bytes.
fn buffer_group(
    buffer: &mut BatchBuffer,
    group: SplitGroup,
    memory_budget: usize,
    staging: &FileStaging<'_>,
) -> Result<StreamControl> {
    for (key, batch) in group.batches {
        let batch_bytes =
            count_rows(&batch) * group.average_row_bytes + batch.len() * ARRAY_OVERHEAD_BYTES;
        let partition_bytes = buffer.add_batch(key, batch, batch_bytes);
        if partition_bytes > memory_budget {
            return Ok(StreamControl::Stop);
        }
    }
    if buffer.memory_bytes() > memory_budget {
        staging
            .context
            .thread_pool()
            .install(|| buffer.spill_all())
            .map_err(spill_error)?;
    }
    staging.continue_stream(buffer.partitions.len())
}

fn write_partitions(
    buffer: BatchBuffer,
    schema: &SchemaRef,
    sorts_rows: bool,
    memory_budget: usize,
    staging: &FileStaging<'_>,
    directory: &Path,
) -> Result<Vec<PartitionFile>> {
    // Spilled partitions are read back only as many at a time as fit in the memory budget.
    let mut max_concurrent_partitions = usize::MAX;
    if !buffer.spill_file.is_empty() {
        let max_partition_bytes = buffer
            .partitions
            .values()
            .map(|partition| partition.byte_count)
            .max()
            .unwrap_or(0);
        max_concurrent_partitions = (memory_budget / max_partition_bytes.max(1)).max(1);
    }
    let mut remaining_partitions = buffer.partitions.into_iter().enumerate();
    let mut files = Vec::new();
    while remaining_partitions.len() > 0 {
        let partitions: Vec<_> = remaining_partitions
            .by_ref()
            .take(max_concurrent_partitions)
            .collect();
        let written = partitions
            .into_par_iter()
            .map(|(file_index, (key, partition))| {
                let mut batches = partition
                    .into_batches(&buffer.spill_file)
                    .map_err(spill_error)?;
                if sorts_rows {
                    batches = vec![sort_batches(batches).map_err(Error::query_error)?];
                }
                let path = directory.join(file_index.to_string());
                let row_count = write_parquet_file(
                    &path,
                    schema,
                    &batches,
                    staging.layout.encoding.compression,
                )
                .map_err(|source| Error::from_io("write", &path, source))?;
                Ok(PartitionFile {
                    key,
                    body: ObjectBody::File(path),
                    row_count,
                })
            });
        files.extend(
            staging
                .context
                .thread_pool()
                .install(|| written.collect::<Result<Vec<_>>>())?,
        );
    }
    Ok(files)
}
