//! The sink of `dest: -` with `output_format: arrow`.
//!
//! If standard output is an empty regular file, such as the memory file of the Python function `read`, truncating it
//! rolls the stream back. The types can then come from a sample, so that a large text file is parsed only once.

use std::fs::File;
use std::io::Seek;

use duckdb::arrow::datatypes::Schema;
use tablefile_reader::{Diagnostic, SqlType};

use super::portable::{build_portable_batch, build_portable_schema};
use super::stream::{ArrowStdoutStream, open_stdout};
use crate::engine::{BoundQuery, ResultColumn, StreamControl, StreamOptions, stream_result};
use crate::error::Result;
use crate::runtime::RunContext;
use crate::sink::stdout::stdout_error;
use crate::sink::traits::{Partition, Sink, Staged};

/// The approximate size of a record batch.
const GROUP_BYTES: usize = 2 << 20;

pub(in crate::sink) struct ArrowStdoutSink<'a> {
    pub dry_run: bool,
    pub context: &'a RunContext,
}

struct StagedStream {
    row_count: u64,
    /// Standard output, until the stream is published, if it can be truncated.
    rollback_file: Option<File>,
}

impl ArrowStdoutSink<'_> {
    fn start_stream(&self, schema: &Schema) -> Result<Option<ArrowStdoutStream>> {
        if self.dry_run {
            return Ok(None);
        }
        ArrowStdoutStream::new(schema).map(Some)
    }
}

impl Sink for ArrowStdoutSink<'_> {
    fn stage_result(
        &self,
        query: &BoundQuery<'_>,
        _warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>> {
        let options = StreamOptions {
            column_expression: &build_column_sql,
            group_bytes: GROUP_BYTES,
        };
        let data_types = query.describe_arrow_types(options.column_expression)?;
        let names = query.columns().iter().map(|column| column.name.as_str());
        let schema = build_portable_schema(names.zip(&data_types));

        let mut staged = StagedStream::new()?;
        let mut stream = self.start_stream(&schema)?;
        stream_result(
            query,
            options,
            self.context,
            |batches| build_portable_batch(&schema, batches),
            |batch| {
                staged.row_count += batch.num_rows() as u64;
                if let Some(stream) = &mut stream {
                    stream.write_batch(&batch)?;
                }
                Ok(StreamControl::Continue { group_scale: 1 })
            },
        )?;
        if let Some(stream) = stream {
            stream.finish_stream()?;
        }
        Ok(Box::new(staged))
    }

    fn stage_empty(&self, _warnings: &mut Vec<Diagnostic>) -> Result<Box<dyn Staged>> {
        let staged = StagedStream::new()?;
        if let Some(stream) = self.start_stream(&Schema::empty())? {
            stream.finish_stream()?;
        }
        Ok(Box::new(staged))
    }

    fn supports_rollback(&self) -> Result<bool> {
        Ok(open_rollback_file()?.is_some())
    }
}

impl StagedStream {
    fn new() -> Result<Self> {
        Ok(Self {
            row_count: 0,
            rollback_file: open_rollback_file()?,
        })
    }
}

impl Staged for StagedStream {
    fn row_count(&self) -> u64 {
        self.row_count
    }

    fn partitions(&self) -> Vec<Partition> {
        Vec::new()
    }

    fn publish_output(mut self: Box<Self>, _context: &RunContext) -> Result<()> {
        self.rollback_file = None;
        Ok(())
    }
}

impl Drop for StagedStream {
    fn drop(&mut self) {
        if let Some(mut file) = self.rollback_file.take() {
            // A second stream after this one would be ignored by every reader, so the run must not continue.
            let result = file.set_len(0).and_then(|()| file.rewind());
            assert!(
                result.is_ok() || std::thread::panicking(),
                "cannot truncate standard output: {result:?}"
            );
        }
    }
}

/// Standard output, if it is an empty regular file.
fn open_rollback_file() -> Result<Option<File>> {
    let file = open_stdout()?;
    let metadata = file.metadata().map_err(stdout_error)?;
    Ok((metadata.is_file() && metadata.len() == 0).then_some(file))
}

/// Casts the types that DuckDB would export with a loss, or as bytes of its own format.
fn build_column_sql(column: &ResultColumn, reference: &str) -> String {
    let is_union = |sql_type: &SqlType| matches!(sql_type, SqlType::Union(_));
    if column.sql_type.contains_type(&is_union) {
        return format!("CAST({reference} AS VARCHAR)");
    }
    let exported_type = column.sql_type.map_scalar_types(&|scalar| match *scalar {
        SqlType::HUGEINT | SqlType::UHugeInt => SqlType::Decimal {
            width: 38,
            scale: 0,
        },
        SqlType::BigNum
        | SqlType::Bit
        | SqlType::Enum(_)
        | SqlType::Variant
        | SqlType::Other(_) => SqlType::Text,
        _ => scalar.clone(),
    });
    if exported_type == column.sql_type {
        return reference.to_owned();
    }
    format!("CAST({reference} AS {exported_type})")
}
