//! Stages a result as one CSV, JSON Lines or xlsx file for each partition.

use rayon::prelude::*;
use tablefile_reader::Diagnostic;

use super::group_by_partition::encode_grouped_lines;
use super::partition::{Partitioner, list_stored_columns, select_items};
use super::partition_buffer::PartitionBuffers;
use super::staging::{FileStaging, PartitionFile};
use crate::engine::{BoundQuery, RowOrder};
use crate::error::Result;
use crate::sink::encode::xlsx::{convert_lines, validate_sheet_size};
use crate::sink::encode::{
    OutputEncoding, OutputFormat, compress_body, encode_header, encode_result, supports_sort_keys,
};
use crate::store::ObjectBody;

/// Runs the query, and returns each partition's file in the order of the partition keys.
pub(super) fn stage_text_files(
    query: &BoundQuery<'_>,
    staging: &FileStaging<'_>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<PartitionFile>> {
    let OutputEncoding {
        format,
        compression,
    } = staging.layout.encoding;
    let partitioner = Partitioner::new(&staging.layout.partition_by, query)?;
    let stored_columns = list_stored_columns(staging.layout, query)?;
    let columns = select_items(query.columns(), &stored_columns);
    let mut buffers = PartitionBuffers::new(staging, encode_header(&columns, format));
    // DuckDB sorts only a result that has a type for which the encoder has no sort key.
    let sorts_lines = query.order() == RowOrder::All && supports_sort_keys(query.columns(), format);
    let sort_columns = sorts_lines.then(|| partitioner.find_varying_columns(query.columns()));
    let query = if sorts_lines {
        &query.to_unsorted()
    } else {
        query
    };
    encode_result(
        query,
        format,
        Some(&stored_columns),
        staging.context,
        warnings,
        |encoders| encode_grouped_lines(encoders, &partitioner, sort_columns.as_deref()),
        |grouped_lines| {
            buffers.append_lines(grouped_lines)?;
            if format == OutputFormat::Xlsx {
                validate_sheet_size(buffers.max_row_count(), columns.len())?;
            }
            staging.continue_stream(buffers.partition_count())
        },
    )?;
    staging.context.thread_pool().install(|| {
        buffers
            .into_files()?
            .into_par_iter()
            .enumerate()
            .map(|(file_index, file)| {
                let body = if format == OutputFormat::Xlsx {
                    let directory = staging.get_or_create_directory()?;
                    let path = directory.join(format!("{file_index}.xlsx"));
                    convert_lines(&columns, file.body, &path)?;
                    ObjectBody::File(path)
                } else {
                    compress_body(file.body, compression)?
                };
                Ok(PartitionFile { body, ..file })
            })
            .collect()
    })
}
