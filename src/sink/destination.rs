//! [`Destination`]: the config of each kind of sink.

use std::fmt;

use super::encode::OutputEncoding;
use super::files::FileLayout;
use super::warehouse::{TableDestination, TableMode};
use crate::error::{Error, Result};

/// Where the result goes.
#[derive(Debug, Clone)]
#[expect(clippy::large_enum_variant, reason = "a job has only one")]
pub enum Destination {
    /// Only the rows, on standard output.
    Stdout(StdoutFormat),
    /// Files in a directory or under a prefix.
    Files(FileLayout),
    /// A table in a database.
    Table(Box<TableDestination>),
}

/// How rows are encoded on standard output.
#[derive(Debug, Clone, Copy)]
pub enum StdoutFormat {
    /// As the content of an output file.
    File(OutputEncoding),
    /// As an Arrow IPC stream.
    Arrow,
}

impl Destination {
    /// Rejects a mode that loses rows in an incremental load, or duplicates them in a full load.
    pub fn validate_mode(&self, is_incremental: bool) -> Result<()> {
        let error = match self {
            Self::Files(layout) if is_incremental && !layout.is_append => Error::validation_error(
                "with state, a run holds only the new rows, and would replace a file's old rows with them",
            )
            .with_hint("set mode to sync, which rebuilds each changed partition; or set mode to append, which gives each run files of its own"),
            Self::Files(layout) if !is_incremental && layout.is_append => {
                Error::validation_error("mode is append, so every run would add the same rows again")
                    .with_hint("set state, so that each file is loaded once")
            }
            Self::Table(table)
                if is_incremental && matches!(table.mode, TableMode::Replace | TableMode::ReplacePartitions) =>
            {
                Error::validation_error(
                    "with state, a run holds only the new rows, and would replace the table's old rows with them",
                )
                .with_hint("set mode to sync, to merge, or to append")
            }
            _ => return Ok(()),
        };
        Err(error.with_setting("mode"))
    }

    /// Rejects a local destination that is a file where a directory is required, or the reverse.
    pub fn validate_local_paths(&self) -> Result<()> {
        match self {
            Self::Files(layout) => layout.validate_local_paths(),
            Self::Stdout(_) | Self::Table(_) => Ok(()),
        }
    }

    /// Whether a result with no rows would empty a table that the job does not allow to be emptied.
    pub fn requires_rows(&self) -> bool {
        matches!(self, Self::Table(table) if table.mode == TableMode::Replace && !table.allow_empty)
    }

    /// Whether each run adds its rows to those of earlier runs.
    pub fn is_append(&self) -> bool {
        match self {
            Self::Stdout(_) => false,
            Self::Files(layout) => layout.is_append,
            Self::Table(table) => table.mode == TableMode::Append,
        }
    }

    pub fn allows_shrink(&self) -> bool {
        match self {
            Self::Files(layout) => layout.allow_shrink,
            Self::Table(table) => table.allow_shrink,
            Self::Stdout(_) => false,
        }
    }

    /// What a state records as its destination. It has no file name, host or credentials, which may change.
    pub fn to_identity(&self) -> Result<String> {
        Ok(match self {
            Self::Stdout(_) => self.to_string(),
            Self::Files(layout) => layout.directory.canonicalize().to_string(),
            Self::Table(table) => table.to_identity()?,
        })
    }

    /// Distinguishes this run's files from those of other runs: `data.json` becomes `data.<tag>.json`.
    pub fn tag_files(&mut self, tag: &str) {
        if let Self::Files(layout) = self {
            layout.tag_filename(tag);
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout(_) => f.write_str("standard output"),
            Self::Files(layout) => layout.fmt(f),
            Self::Table(table) => table.fmt(f),
        }
    }
}
