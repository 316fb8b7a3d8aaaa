//! Streams a query's result as [`RowEncoder`]s.

use std::sync::atomic::Ordering;

use tablefile_reader::{Diagnostic, DiagnosticCode, format_count};

use super::column_encoding::{ColumnEncoding, build_column_sql};
use super::compression::compress_bytes;
use super::csv;
use super::format::{OutputEncoding, OutputFormat};
use super::row_encoder::RowEncoder;
use super::xlsx::{validate_sheet_size, write_workbook};
use crate::engine::{
    BoundQuery, ResultColumn, StreamControl, StreamEnd, StreamOptions, stream_result,
};
use crate::error::{Error, Result};
use crate::runtime::RunContext;

const NON_FINITE_WRITTEN_AS_NULL: DiagnosticCode =
    DiagnosticCode::new("non_finite_written_as_null");

/// The size of the rows that one thread encodes as lines at a time.
const LINE_GROUP_BYTES: usize = 1 << 20;

/// The size of a group for Parquet. It is larger, so that each partition's arrays have more than a few rows.
const PARQUET_GROUP_BYTES: usize = 1 << 23;

/// A group has [`LINE_GROUP_BYTES`] for this many partitions, so that each partition gets more than one row of it.
const PARTITIONS_PER_GROUP: usize = 1000;
const MAX_GROUP_SCALE: usize = 8;

/// The bytes that precede the lines of `format`.
pub fn encode_header(columns: &[ResultColumn], format: OutputFormat) -> Vec<u8> {
    match format {
        OutputFormat::Csv(style) => {
            csv::encode_header_line(columns.iter().map(|column| column.name.as_str()), style)
        }
        OutputFormat::Jsonl | OutputFormat::Parquet | OutputFormat::Xlsx => Vec::new(),
    }
}

/// A file that has no rows, and whose header, if its format has one, names `columns`. It is not for Parquet.
pub fn encode_empty_file(
    columns: &[ResultColumn],
    encoding: OutputEncoding,
    context: &RunContext,
) -> Result<Vec<u8>> {
    if encoding.format == OutputFormat::Xlsx {
        validate_sheet_size(0, columns.len())?;
        let directory = context.create_temp_dir()?;
        let path = directory.path().join("empty.xlsx");
        write_workbook(columns, std::io::empty(), 0, &path)?;
        return std::fs::read(&path).map_err(|source| Error::from_io("read", &path, source));
    }
    let header = match columns {
        [] => Vec::new(),
        _ => encode_header(columns, encoding.format),
    };
    compress_bytes(header, encoding.compression)
}

/// Runs the query, calls `encode` on groups of its rows in parallel, and passes the results to `write` in order.
///
/// A line has the columns at `line_columns`, or all of them.
pub fn encode_result<T: Send>(
    query: &BoundQuery<'_>,
    format: OutputFormat,
    line_columns: Option<&[usize]>,
    context: &RunContext,
    warnings: &mut Vec<Diagnostic>,
    encode: impl Fn(&[RowEncoder<'_>]) -> Result<T> + Sync,
    write: impl FnMut(T) -> Result<StreamControl> + Send,
) -> Result<StreamEnd> {
    let encodings: Vec<_> = query
        .columns()
        .iter()
        .enumerate()
        .map(|(index, column)| {
            let position =
                line_columns.map_or(Some(index), |indexes| indexes.binary_search(&index).ok());
            ColumnEncoding::new(position, column, format)
        })
        .collect();
    let options = StreamOptions {
        column_expression: &|column, reference| {
            build_column_sql(&column.sql_type, reference, format)
        },
        group_bytes: get_group_bytes(format),
    };
    let end = stream_result(
        query,
        options,
        context,
        |batches| {
            let encoders = batches
                .iter()
                .map(|batch| RowEncoder::new(batch, &encodings, format));
            encode(&encoders.collect::<Result<Vec<_>>>()?)
        },
        write,
    )?;
    for (column, encoding) in query.columns().iter().zip(&encodings) {
        let count = encoding.non_finite_count.load(Ordering::Relaxed);
        if count > 0 {
            let message = format!(
                "column {:?}: NaN or infinity is written as null, {}",
                column.name,
                format_count(count, "time")
            );
            warnings.push(Diagnostic::new(NON_FINITE_WRITTEN_AS_NULL, message));
        }
    }
    Ok(end)
}

/// The `group_scale` of [`StreamControl::Continue`] for a result that has `partition_count` partitions so far.
pub fn compute_group_scale(format: OutputFormat, partition_count: usize) -> usize {
    (partition_count * LINE_GROUP_BYTES / get_group_bytes(format) / PARTITIONS_PER_GROUP)
        .clamp(1, MAX_GROUP_SCALE)
}

fn get_group_bytes(format: OutputFormat) -> usize {
    match format {
        OutputFormat::Parquet => PARQUET_GROUP_BYTES,
        OutputFormat::Jsonl | OutputFormat::Csv(_) | OutputFormat::Xlsx => LINE_GROUP_BYTES,
    }
}
