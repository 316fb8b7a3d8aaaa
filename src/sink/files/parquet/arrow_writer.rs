//! Writes Arrow arrays as a Parquet file, with its row groups encoded in parallel.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use duckdb::arrow::compute::{cast, interleave};
use duckdb::arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use duckdb::arrow::error::ArrowError;
use duckdb::arrow::row::{RowConverter, SortField};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::Compression as ParquetCodec;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rayon::prelude::*;
use tablefile_reader::SqlType;

use super::arrays::{ColumnArrays, concat_column, count_rows, slice_batch};
use crate::engine::ResultColumn;
use crate::sink::encode::Compression;

/// The size of the row groups that DuckDB writes.
const ROW_GROUP_ROWS: usize = 122_880;
/// A column with a larger dictionary has too many distinct values to gain from one.
const MAX_DICTIONARY_BYTES: usize = 1 << 17;
const DICTIONARY_SAMPLE_ROWS: usize = 256;
const ROW_GROUPS_PER_THREAD: usize = 4;

/// The schema of the file, or `None` if a column has a type that this writer does not support.
pub(super) fn build_arrow_schema(columns: &[ResultColumn]) -> Option<SchemaRef> {
    let mut fields = Vec::new();
    for column in columns {
        fields.push(Field::new(
            &column.name,
            to_arrow_type(&column.sql_type)?,
            true,
        ));
    }
    Some(Arc::new(Schema::new(fields)))
}

/// Writes the file, and returns its row count. Its bytes do not depend on how the rows are divided into `batches`.
pub(super) fn write_parquet_file(
    path: &Path,
    schema: &SchemaRef,
    batches: &[ColumnArrays],
    compression: Compression,
) -> Result<u64> {
    let row_groups = split_into_row_groups(batches);
    let properties = build_properties(schema, row_groups.first().map(Vec::as_slice), compression)?;
    let options = ArrowWriterOptions::new()
        .with_properties(properties)
        .with_skip_arrow_metadata(true);
    let (mut file_writer, writer_factory) =
        ArrowWriter::try_new_with_options(File::create(path)?, schema.clone(), options)?
            .into_serialized_writer()?;
    let indexed_groups: Vec<_> = row_groups.iter().enumerate().collect();
    for concurrent_groups in
        indexed_groups.chunks(ROW_GROUPS_PER_THREAD * rayon::current_num_threads())
    {
        let encoded_groups: Vec<_> = concurrent_groups
            .par_iter()
            .map(|(index, group)| {
                encode_row_group(writer_factory.create_column_writers(*index)?, schema, group)
            })
            .collect::<Result<_>>()?;
        for chunks in encoded_groups {
            let mut group_writer = file_writer.next_row_group()?;
            for chunk in chunks {
                chunk.append_to_row_group(&mut group_writer)?;
            }
            group_writer.close()?;
        }
    }
    Ok(file_writer
        .close()?
        .file_metadata()
        .num_rows()
        .unsigned_abs())
}

fn to_arrow_type(sql_type: &SqlType) -> Option<DataType> {
    Some(match *sql_type {
        SqlType::Boolean => DataType::Boolean,
        SqlType::TINYINT => DataType::Int8,
        SqlType::SMALLINT => DataType::Int16,
        SqlType::INTEGER => DataType::Int32,
        SqlType::BIGINT => DataType::Int64,
        SqlType::Float => DataType::Float32,
        SqlType::Double => DataType::Float64,
        SqlType::Text => DataType::Utf8,
        SqlType::Date => DataType::Date32,
        SqlType::Timestamp { digits: 6 } => DataType::Timestamp(TimeUnit::Microsecond, None),
        SqlType::Timestamp { digits: 9 } => DataType::Timestamp(TimeUnit::Nanosecond, None),
        _ => return None,
    })
}

fn build_properties(
    schema: &Schema,
    first_row_group: Option<&[ColumnArrays]>,
    compression: Compression,
) -> Result<WriterProperties> {
    let codec = match compression {
        Compression::None => ParquetCodec::UNCOMPRESSED,
        Compression::Gzip => ParquetCodec::GZIP(Default::default()),
        Compression::Zstd => ParquetCodec::ZSTD(Default::default()),
        Compression::Snappy => ParquetCodec::SNAPPY,
    };
    let mut builder = WriterProperties::builder()
        .set_compression(codec)
        .set_dictionary_page_size_limit(MAX_DICTIONARY_BYTES)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    if let Some(batches) = first_row_group {
        for (column_index, field) in schema.fields().iter().enumerate() {
            if is_sample_distinct(batches, column_index)? {
                builder =
                    builder.set_column_dictionary_enabled(field.name().as_str().into(), false);
            }
        }
    }
    Ok(builder.build())
}

fn encode_row_group(
    writers: Vec<ArrowColumnWriter>,
    schema: &Schema,
    batches: &[ColumnArrays],
) -> Result<Vec<ArrowColumnChunk>> {
    let mut chunks = Vec::with_capacity(writers.len());
    for (column_index, (mut writer, field)) in writers.into_iter().zip(schema.fields()).enumerate()
    {
        let array = cast(&concat_column(batches, column_index)?, field.data_type())?;
        for leaf in compute_leaves(field, &array)? {
            writer.write(&leaf)?;
        }
        chunks.push(writer.close()?);
    }
    Ok(chunks)
}

/// Whether no value repeats in a sample of a column, in which case a dictionary would cost time and save no space.
///
/// The sample is pseudo-random, because values often repeat in a cycle.
fn is_sample_distinct(batches: &[ColumnArrays], column_index: usize) -> Result<bool, ArrowError> {
    let arrays: Vec<_> = batches
        .iter()
        .map(|batch| batch[column_index].as_ref())
        .collect();
    let mut batch_starts = Vec::with_capacity(arrays.len());
    let mut row_count = 0;
    for array in &arrays {
        batch_starts.push(row_count);
        row_count += array.len();
    }
    let row_indexes: BTreeSet<_> = (0..DICTIONARY_SAMPLE_ROWS)
        .map(|index| (index.pow(3) * 7919 + index.pow(2) * 104_729) % 1_000_003 % row_count)
        .collect();
    let mut positions = Vec::with_capacity(row_indexes.len());
    for row_index in row_indexes {
        let batch_index = batch_starts.partition_point(|start| *start <= row_index) - 1;
        positions.push((batch_index, row_index - batch_starts[batch_index]));
    }
    let converter = RowConverter::new(vec![SortField::new(arrays[0].data_type().clone())])?;
    let sample = converter.convert_columns(&[interleave(&arrays, &positions)?])?;
    let distinct_values: HashSet<_> = sample.iter().collect();
    Ok(distinct_values.len() == positions.len())
}

/// Slices `batches` into row groups of which each but the last has [`ROW_GROUP_ROWS`] rows.
fn split_into_row_groups(batches: &[ColumnArrays]) -> Vec<Vec<ColumnArrays>> {
    let mut row_groups = Vec::new();
    let mut current_group = Vec::new();
    let mut remaining_capacity = ROW_GROUP_ROWS;
    for batch in batches {
        let mut offset = 0;
        while offset < count_rows(batch) {
            let row_count = remaining_capacity.min(count_rows(batch) - offset);
            current_group.push(slice_batch(batch, offset, row_count));
            offset += row_count;
            remaining_capacity -= row_count;
            if remaining_capacity == 0 {
                row_groups.push(std::mem::take(&mut current_group));
                remaining_capacity = ROW_GROUP_ROWS;
            }
        }
    }
    if !current_group.is_empty() {
        row_groups.push(current_group);
    }
    row_groups
}

#[cfg(test)]
mod tests {
    use duckdb::arrow::array::Int64Array;

    use super::*;

    #[test]
    fn file_bytes_are_independent_of_batch_boundaries() {
        let row_count = ROW_GROUP_ROWS + 10;
        let batch: ColumnArrays = vec![Arc::new(Int64Array::from_iter_values(0..row_count as i64))];
        let schema =
            build_arrow_schema(&[ResultColumn::new("a".to_owned(), SqlType::INTEGER)]).unwrap();
        let directory = tempfile::tempdir().unwrap();
        let contents = [0, 7, ROW_GROUP_ROWS].map(|boundary| {
            let path = directory.path().join(boundary.to_string());
            let batches = [
                slice_batch(&batch, 0, boundary),
                slice_batch(&batch, boundary, row_count - boundary),
            ];
            assert_eq!(
                write_parquet_file(&path, &schema, &batches, Compression::None).unwrap(),
                row_count as u64
            );
            std::fs::read(path).unwrap()
        });
        assert!(contents[0] == contents[1] && contents[0] == contents[2]);
    }
}
