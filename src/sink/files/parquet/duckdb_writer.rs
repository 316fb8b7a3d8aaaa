//! Has DuckDB write the Parquet files, which works for any type and any size.

use std::path::Path;

use tablefile_reader::Diagnostic;

use crate::engine::{BoundQuery, GroupedRows, copy_to_parquet};
use crate::error::Result;
use crate::runtime::ProgressStage;
use crate::sink::encode::{OutputFormat, RowEncoder, encode_result};
use crate::sink::files::partition::{
    PartitionKey, PartitionValue, Partitioner, list_stored_columns,
};
use crate::sink::files::staging::{FileStaging, PartitionFile};
use crate::store::ObjectBody;

/// The key and the row count of each range of consecutive rows with equal keys.
type KeyRanges = Vec<(PartitionKey, u64)>;

/// Runs the query, and writes each partition's file to `directory`.
pub(super) fn stage_with_duckdb(
    query: &BoundQuery<'_>,
    staging: &FileStaging<'_>,
    directory: &Path,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<PartitionFile>> {
    let partition_by = &staging.layout.partition_by;
    let codec = staging.layout.encoding.compression.to_duckdb_codec();
    staging
        .context
        .progress()
        .begin_stage(ProgressStage::Query, None);
    if partition_by.is_empty() {
        let path = directory.join("0");
        let row_count = copy_to_parquet(query, &path, codec)?;
        return Ok(vec![PartitionFile {
            key: PartitionKey::new(),
            body: ObjectBody::File(path),
            row_count,
        }]);
    }
    // DuckDB's own PARTITION_BY does not preserve order, and may split a partition into several files.
    let grouped_rows = GroupedRows::new(
        query,
        Partitioner::new(partition_by, query)?.column_indexes(),
    )?;
    let stored_columns = list_stored_columns(staging.layout, query)?;
    let mut files = Vec::new();
    let mut start = 0;
    for (key, range_length) in read_key_ranges(&grouped_rows.select_keys(), staging, warnings)? {
        let path = directory.join(files.len().to_string());
        let row_count = copy_to_parquet(
            &grouped_rows.select_rows(&stored_columns, start..start + range_length),
            &path,
            codec,
        )?;
        files.push(PartitionFile {
            key,
            body: ObjectBody::File(path),
            row_count,
        });
        start += range_length;
    }
    files.sort_by(|left, right| left.key.cmp(&right.key));
    Ok(files)
}

fn read_key_ranges(
    key_query: &BoundQuery<'_>,
    staging: &FileStaging<'_>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<KeyRanges> {
    let partitioner = Partitioner::new(&staging.layout.partition_by, key_query)?;
    let mut all_ranges = KeyRanges::new();
    encode_result(
        key_query,
        OutputFormat::Parquet,
        None,
        staging.context,
        warnings,
        |encoders| count_key_ranges(encoders, &partitioner),
        |ranges| {
            for (key, row_count) in &ranges {
                append_rows(&mut all_ranges, key, *row_count);
            }
            staging.continue_stream(all_ranges.len())
        },
    )?;
    Ok(all_ranges)
}

fn count_key_ranges(
    encoders: &[RowEncoder<'_>],
    partitioner: &Partitioner<'_>,
) -> Result<KeyRanges> {
    let mut ranges = KeyRanges::new();
    let mut key = PartitionKey::new();
    for encoder in encoders {
        for row_index in 0..encoder.row_count() {
            partitioner.read_key(encoder, row_index, &mut key)?;
            append_rows(&mut ranges, &key, 1);
        }
    }
    Ok(ranges)
}

fn append_rows(ranges: &mut KeyRanges, key: &[PartitionValue], row_count: u64) {
    match ranges.last_mut() {
        Some((last_key, last_row_count)) if last_key == key => *last_row_count += row_count,
        _ => ranges.push((key.to_vec(), row_count)),
    }
}
