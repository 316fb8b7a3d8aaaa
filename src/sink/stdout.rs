//! Rows on standard output. A pipe cannot be staged, so rows are written as they are produced.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tablefile_reader::Diagnostic;

use super::encode::xlsx::{convert_lines, validate_sheet_size};
use super::encode::{
    OutputEncoding, OutputFormat, RowEncoder, compress_bytes, encode_empty_file, encode_header,
    encode_result,
};
use super::traits::{NoopStaged, Sink, Staged};
use crate::engine::{BoundQuery, ResultColumn, StreamControl, copy_to_parquet};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::RunContext;
use crate::store::ObjectBody;

pub(super) struct StdoutSink<'a> {
    encoding: OutputEncoding,
    dry_run: bool,
    context: &'a RunContext,
}

impl<'a> StdoutSink<'a> {
    pub fn new(encoding: OutputEncoding, dry_run: bool, context: &'a RunContext) -> Self {
        Self {
            encoding,
            dry_run,
            context,
        }
    }

    /// Prints the result as Parquet, and returns its row count.
    fn print_parquet(&self, query: &BoundQuery<'_>) -> Result<u64> {
        let temp_dir = self.context.create_temp_dir()?;
        let path = temp_dir.path().join("stdout.parquet");
        let row_count = copy_to_parquet(query, &path, self.encoding.compression.to_duckdb_codec())?;
        self.print_file(&path)?;
        Ok(row_count)
    }

    /// Prints the result as a workbook, and returns its row count.
    fn print_workbook(
        &self,
        query: &BoundQuery<'_>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<u64> {
        let temp_dir = self.context.create_temp_dir()?;
        let lines_path = temp_dir.path().join("lines");
        let write_error = |source| Error::from_io("write", &lines_path, source);
        let mut lines_file = File::create(&lines_path).map_err(write_error)?;
        let column_count = query.columns().len();
        let row_count = self.stream_lines(query, warnings, |row_count, lines| {
            validate_sheet_size(row_count, column_count)?;
            lines_file.write_all(lines).map_err(write_error)
        })?;
        let path = temp_dir.path().join("stdout.xlsx");
        convert_lines(query.columns(), ObjectBody::File(lines_path), &path)?;
        self.print_file(&path)?;
        Ok(row_count)
    }

    fn print_file(&self, path: &Path) -> Result<()> {
        self.write_stdout(|stdout| io::copy(&mut File::open(path)?, stdout).map(drop))
    }

    /// Prints the result as CSV or JSON Lines, and returns its row count.
    fn print_lines(&self, query: &BoundQuery<'_>, warnings: &mut Vec<Diagnostic>) -> Result<u64> {
        let OutputEncoding {
            format,
            compression,
        } = self.encoding;
        // The header is written with the first rows, so that a query that fails at once prints nothing.
        let mut header = compress_bytes(encode_header(query.columns(), format), compression)?;
        self.stream_lines(query, warnings, |_, lines| {
            self.write_stdout(|stdout| {
                stdout.write_all(&std::mem::take(&mut header))?;
                stdout.write_all(lines)
            })
        })
    }

    /// Passes each group of compressed lines to `on_lines`, with the row count so far. Returns the final row count.
    fn stream_lines(
        &self,
        query: &BoundQuery<'_>,
        warnings: &mut Vec<Diagnostic>,
        mut on_lines: impl FnMut(u64, &[u8]) -> Result<()> + Send,
    ) -> Result<u64> {
        let OutputEncoding {
            format,
            compression,
        } = self.encoding;
        let mut total_row_count = 0;
        encode_result(
            query,
            format,
            None,
            self.context,
            warnings,
            |encoders| {
                let row_count: usize = encoders.iter().map(RowEncoder::row_count).sum();
                Ok((
                    row_count,
                    compress_bytes(encode_lines(encoders), compression)?,
                ))
            },
            |(row_count, bytes)| {
                total_row_count += row_count as u64;
                on_lines(total_row_count, &bytes)?;
                Ok(StreamControl::Continue { group_scale: 1 })
            },
        )?;
        Ok(total_row_count)
    }

    /// Calls `write` and flushes, unless this is a dry run.
    fn write_stdout(&self, write: impl FnOnce(&mut io::Stdout) -> io::Result<()>) -> Result<()> {
        if self.dry_run {
            return Ok(());
        }
        let mut stdout = io::stdout();
        write(&mut stdout)
            .and_then(|()| stdout.flush())
            .map_err(stdout_error)
    }
}

impl Sink for StdoutSink<'_> {
    fn stage_result(
        &self,
        query: &BoundQuery<'_>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>> {
        let row_count = match self.encoding.format {
            OutputFormat::Parquet => self.print_parquet(query)?,
            OutputFormat::Xlsx => self.print_workbook(query, warnings)?,
            OutputFormat::Jsonl | OutputFormat::Csv(_) => self.print_lines(query, warnings)?,
        };
        Ok(Box::new(NoopStaged { row_count }))
    }

    fn writes_header(&self) -> bool {
        self.encoding.format.has_header()
    }

    fn stage_header(
        &self,
        columns: &[ResultColumn],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>> {
        let content = encode_empty_file(columns, self.encoding, self.context)?;
        self.write_stdout(|stdout| stdout.write_all(&content))?;
        self.stage_empty(warnings)
    }

    fn supports_rollback(&self) -> Result<bool> {
        Ok(false)
    }
}

/// The error for a failed write to standard output.
pub fn stdout_error(source: io::Error) -> Error {
    let kind = if source.kind() == io::ErrorKind::BrokenPipe {
        ErrorKind::ClosedPipe
    } else {
        ErrorKind::Infrastructure
    };
    Error::new(kind, format!("cannot write to standard output: {source}"))
}

fn encode_lines(encoders: &[RowEncoder<'_>]) -> Vec<u8> {
    let mut lines = Vec::new();
    for encoder in encoders {
        for row_index in 0..encoder.row_count() {
            encoder.write_line(row_index, &mut lines);
        }
    }
    lines
}
