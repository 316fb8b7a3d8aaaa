//! The writer of an Arrow IPC stream on standard output.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter};
use std::os::fd::AsFd;

use arrow_ipc::writer::StreamWriter;
use duckdb::arrow::array::RecordBatch;
use duckdb::arrow::datatypes::{Field, Schema};
use duckdb::arrow::error::ArrowError;

use super::temporal_range::check_temporal_range;
use crate::error::{Error, Result};
use crate::sink::stdout::stdout_error;

/// An Arrow IPC stream on standard output.
pub struct ArrowStdoutStream(StreamWriter<BufWriter<File>>);

impl ArrowStdoutStream {
    /// Starts a stream of `schema`. A repeated column name gets a suffix, as in `id_1`.
    pub fn new(schema: &Schema) -> Result<Self> {
        StreamWriter::try_new_buffered(open_stdout()?, &rename_repeated_fields(schema))
            .map(Self)
            .map_err(convert_error)
    }

    /// Writes `batch`, unless it has no rows.
    pub fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        check_temporal_range(batch)?;
        self.0.write(batch).map_err(convert_error)
    }

    /// Writes the end-of-stream marker, and flushes.
    pub fn finish_stream(mut self) -> Result<()> {
        self.0.finish().map_err(convert_error)?;
        self.0.flush().map_err(convert_error)
    }
}

/// The result of an action can repeat a name, and data frame libraries identify a column by its name.
fn rename_repeated_fields(schema: &Schema) -> Schema {
    let original_names: HashSet<_> = schema.fields().iter().map(|field| field.name()).collect();
    let mut used_names = HashSet::new();
    let mut fields = Vec::new();
    for field in schema.fields() {
        let mut name = field.name().clone();
        let mut suffix = 0;
        while used_names.contains(&name) || (suffix > 0 && original_names.contains(&name)) {
            suffix += 1;
            name = format!("{}_{suffix}", field.name());
        }
        used_names.insert(name.clone());
        fields.push(Field::clone(field).with_name(name));
    }
    Schema::new(fields)
}

/// Standard output without its line buffer, which would search all bytes for line ends.
pub(super) fn open_stdout() -> Result<File> {
    let descriptor = io::stdout().as_fd().try_clone_to_owned();
    descriptor.map(File::from).map_err(stdout_error)
}

fn convert_error(source: ArrowError) -> Error {
    match source {
        ArrowError::IoError(_, source) => stdout_error(source),
        other => Error::internal_error(other),
    }
}
