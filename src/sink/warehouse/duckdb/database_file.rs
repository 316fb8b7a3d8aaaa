//! Creates and attaches a database file.

use std::io::ErrorKind as IoErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempPath;

use super::config::DuckDbConfig;
use crate::engine::{EngineError, RawConnection};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::RunContext;
use crate::sink::warehouse::embedded::EmbeddedClient;
use crate::sql::{quote_identifier, quote_literal};

const DEFAULT_LOCK_TIMEOUT_SECONDS: u64 = 300;
/// The format of a new file. An existing file keeps its own.
const STORAGE_VERSION: &str = "v1.5.0";
/// The names that an attached database cannot have.
const RESERVED_NAMES: [&str; 4] = ["main", "memory", "system", "temp"];

/// A database file, which need not exist.
pub(super) struct DatabaseFile {
    pub path: PathBuf,
    /// The database's name in SQL. It is the one that DuckDB's clients use, because the file's views may refer to it.
    pub name: String,
    lock_timeout: Duration,
}

impl DatabaseFile {
    pub fn from_config(config: &DuckDbConfig) -> Self {
        let prefix = config.path.file_prefix().unwrap_or_default();
        let mut name = prefix.to_string_lossy().trim_start_matches('.').to_owned();
        if RESERVED_NAMES.contains(&name.to_ascii_lowercase().as_str()) {
            name += "_db";
        }
        Self {
            path: config.path.clone(),
            name,
            lock_timeout: Duration::from_secs(
                config.lock_timeout.unwrap_or(DEFAULT_LOCK_TIMEOUT_SECONDS),
            ),
        }
    }

    pub fn is_created(&self) -> Result<bool> {
        self.path
            .try_exists()
            .map_err(|source| Error::from_io("read", &self.path, source))
    }

    /// Creates an empty database, unless the file exists.
    ///
    /// DuckDB checks for a file and then initializes it in place, so a concurrent run could find it incomplete or
    /// initialize it again, and a killed run would leave it invalid. Here it appears complete, or not at all.
    pub fn create_if_missing(
        &self,
        connection: &RawConnection,
        context: &RunContext,
    ) -> Result<()> {
        if self.is_created()? {
            return Ok(());
        }
        let create_error = |source| Error::from_io("create", &self.path, source);
        let directory = self.path.parent().unwrap_or(Path::new("/"));
        std::fs::create_dir_all(directory).map_err(create_error)?;
        let temp_dir = context.create_temp_dir_in(directory)?;
        let temp_path = temp_dir.path().join("new.duckdb");
        connection.execute_statement(
            &self.build_attach_sql(&temp_path, &format!("STORAGE_VERSION '{STORAGE_VERSION}'")),
        )?;
        connection.detach_database(&self.name)?;
        let result = TempPath::try_from_path(temp_path)
            .and_then(|path| Ok(path.persist_noclobber(&self.path)?));
        match result {
            Err(source) if source.kind() == IoErrorKind::AlreadyExists => Ok(()),
            result => result.map_err(create_error),
        }
    }

    /// Attaches the file, once no other process has a conflicting lock on it.
    pub fn attach_to(
        &self,
        connection: &RawConnection,
        is_read_only: bool,
        context: &RunContext,
    ) -> Result<()> {
        let sql = self.build_attach_sql(&self.path, &format!("READ_ONLY {is_read_only}"));
        connection
            .attach_database(&sql, self.lock_timeout, context)
            .map_err(|error| match error.find_source() {
                Some(EngineError::InvalidDatabaseFile) => error
                    .with_kind(ErrorKind::Validation)
                    .with_hint("name a DuckDB file, or a file that does not exist yet"),
                _ => error,
            })
    }

    /// Without `TYPE`, DuckDB would open a SQLite or a CSV file as a database too.
    fn build_attach_sql(&self, path: &Path, option: &str) -> String {
        format!(
            "ATTACH {} AS {} (TYPE duckdb, {option})",
            quote_literal(&path.to_string_lossy()),
            quote_identifier(&self.name)
        )
    }
}
