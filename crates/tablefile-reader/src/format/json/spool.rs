//! Writes generated records to a temporary JSON Lines file, and reads them back as a row source.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use super::row_oriented::{JsonStructure, create_row_source};
use crate::cell::{RowSource, SourceTraits};
use crate::error::{ReadError, Result};
use crate::format::text::TextFile;
use crate::format::traits::{ReadContext, create_source_info};
use crate::input_file::{InputFile, create_temp_file};
use crate::limits::Limit;
use crate::options::JsonLayout;

const WRITE_BUFFER_BYTES: usize = 1 << 18;

/// A temporary copy of an input, with one JSON object for each of its records.
pub(in crate::format) struct RecordSpool {
    /// The input, with the path of the copy.
    file: InputFile,
    writer: BufWriter<File>,
    row_bytes_limit: Limit,
}

impl RecordSpool {
    pub fn new(file: &InputFile, context: ReadContext<'_>) -> Result<Self> {
        let (output, path) = create_temp_file(context.temp_dir)?;
        Ok(Self {
            file: file.with_path(path),
            writer: BufWriter::with_capacity(WRITE_BUFFER_BYTES, output),
            row_bytes_limit: context.options.limits.row_bytes,
        })
    }

    /// Appends `record`, a JSON object with no line terminator in it.
    pub fn write_record(&mut self, record: &[u8]) -> Result<()> {
        self.writer
            .write_all(record)
            .and_then(|()| self.writer.write_all(b"\n"))
            .map_err(|source| self.write_error(&source))
    }

    pub fn into_row_source(mut self) -> Result<RowSource> {
        self.writer
            .flush()
            .map_err(|source| self.write_error(&source))?;
        // The lines of the copy are not the input's, so messages number the rows as records.
        let info = Arc::new(create_source_info(&self.file, SourceTraits::JSON_RECORDS));
        let text = TextFile::from_utf8_file(self.file, self.row_bytes_limit)?;
        let source = create_row_source(
            text,
            JsonStructure {
                layout: JsonLayout::Lines,
                value_column: None,
            },
        )?;
        Ok(RowSource { info, ..source })
    }

    fn write_error(&self, source: &io::Error) -> ReadError {
        ReadError::from_io("write", &self.file.path, source)
    }
}
