//! A file with no rows that has the columns of the file that it replaces.

use std::sync::Arc;

use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::writer::SerializedFileWriter;

use super::stored_files::StoredFiles;
use super::stored_schema::{list_csv_columns, parse_footer};
use crate::error::{Error, Result};
use crate::sink::encode::xlsx::list_sheet_columns;
use crate::sink::encode::{OutputFormat, encode_empty_file};
use crate::store::{ObjectBody, ObjectMetadata};

/// The content of the empty file that replaces `replaced`.
pub(super) fn build_empty_body(
    stored_files: StoredFiles<'_>,
    replaced: &ObjectMetadata,
) -> Result<ObjectBody> {
    let encoding = stored_files.layout.encoding;
    let context = stored_files.context;
    let read_head = || -> Result<String> {
        let head = context.block_on(stored_files.read_text_head(replaced))?;
        Ok(String::from_utf8_lossy(&head).into_owned())
    };
    let columns = match encoding.format {
        OutputFormat::Jsonl => Vec::new(),
        OutputFormat::Csv(style) => list_csv_columns(&read_head()?, style.delimiter),
        OutputFormat::Xlsx => list_sheet_columns(&read_head()?),
        OutputFormat::Parquet => {
            let tail = context.block_on(stored_files.read_parquet_tail(replaced))?;
            return Ok(ObjectBody::Bytes(build_empty_parquet(&tail)?.into()));
        }
    };
    Ok(ObjectBody::Bytes(
        encode_empty_file(&columns, encoding, context)?.into(),
    ))
}

fn build_empty_parquet(tail: &bytes::Bytes) -> Result<Vec<u8>> {
    parse_footer(tail)?;
    let metadata = ParquetMetaDataReader::new()
        .parse_and_finish(tail)
        .map_err(Error::read_error)?;
    let schema = metadata.file_metadata().schema_descr().root_schema_ptr();
    SerializedFileWriter::new(Vec::new(), schema, Arc::default())
        .and_then(SerializedFileWriter::into_inner)
        .map_err(Error::read_error)
}
