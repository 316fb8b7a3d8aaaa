//! Serializes the commits of loads into one table.
//!
//! DuckLake detects no conflict between two inserts, so both could add the same key or the same partition. Altering
//! the table would cause a conflict, but would also create a schema version for every load.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use super::catalog::{LakeCatalog, format_libpq_timeouts};
use super::client::DuckLakeClient;
use super::config::CatalogEngine;
use crate::error::{Error, Result};
use crate::runtime::{ResourceLimits, RunContext};
use crate::sink::warehouse::embedded::EmbeddedClient;
use crate::sink::warehouse::table_name::TableName;
use crate::sql::quote_literal;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// A lock that is released when it is dropped, or when the process ends.
pub(super) enum TableLock {
    /// An advisory lock in a Postgres catalog, held by the open transaction of `client`.
    Advisory {
        client: Box<DuckLakeClient>,
        try_lock_sql: String,
    },
    /// A lock on a file beside a SQLite catalog.
    File(File),
}

/// Waits for the lock on `table`. Returns `None` if the catalog needs no lock: a DuckDB file allows only one process,
/// and with MySQL every load creates its table.
pub(super) fn acquire_table_lock(
    catalog: &LakeCatalog,
    table: &TableName,
    context: &RunContext,
) -> Result<Option<TableLock>> {
    let lock = match (catalog.engine(), catalog.local_file()) {
        (CatalogEngine::Postgres, _) => open_advisory_lock(catalog, table, context)?,
        (CatalogEngine::Sqlite, Some(catalog_file)) => {
            catalog.create_directory()?;
            open_file_lock(catalog_file)?
        }
        _ => return Ok(None),
    };
    // Polls, because a signal could not interrupt a blocking wait inside the driver.
    if !lock.try_acquire()? {
        tracing::info!("waiting for another load before writing {table}");
        while !lock.try_acquire()? {
            context.sleep(POLL_INTERVAL)?;
        }
    }
    Ok(Some(lock))
}

impl TableLock {
    /// Fails if the server has closed the session that held the lock.
    pub(super) fn verify_held(&self) -> Result<()> {
        if matches!(self, Self::File(_)) || matches!(self.try_acquire(), Ok(true)) {
            return Ok(());
        }
        Err(Error::infrastructure_error(
            "DuckLake: the catalog dropped this load's lock, so nothing is written",
        ))
    }

    fn try_acquire(&self) -> Result<bool> {
        match self {
            Self::Advisory {
                client,
                try_lock_sql,
            } => match client.run_query(try_lock_sql, &[], 1) {
                Ok(result) => Ok(result.into_first_column() == ["true"]),
                Err(error) => Err(Error::infrastructure_error(format!(
                    "cannot lock the table: {error}"
                ))),
            },
            Self::File(file) => match file.try_lock() {
                Ok(()) => Ok(true),
                Err(TryLockError::WouldBlock) => Ok(false),
                Err(TryLockError::Error(source)) => Err(Error::infrastructure_error(format!(
                    "cannot lock the catalog: {source}"
                ))),
            },
        }
    }
}

/// Uses a second DuckDB connection, whose transaction stays open until the load has committed.
fn open_advisory_lock(
    catalog: &LakeCatalog,
    table: &TableName,
    context: &RunContext,
) -> Result<TableLock> {
    let limits = ResourceLimits {
        thread_count: 1,
        ..context.config().resources.clone()
    };
    let client = DuckLakeClient::new(
        catalog.engine(),
        catalog.connection_script().clone(),
        limits,
        context,
    )?;
    client.execute_statement(&format!(
        "ATTACH {} AS locks (TYPE postgres)",
        quote_literal(&format_libpq_timeouts()?)
    ))?;
    client.execute_statement("BEGIN")?;
    // The key omits the lake's name, which each connection chooses, and is in lower case, because DuckDB ignores case.
    let key = format!(
        "tablefile ducklake {}.{}",
        table.parent().name(),
        table.name()
    )
    .to_lowercase()
    .replace('\\', "/");
    let postgres_sql = format!(
        "SELECT pg_try_advisory_xact_lock(hashtext({}))",
        quote_literal(&key)
    );
    let try_lock_sql = format!(
        "FROM postgres_query('locks', {})",
        quote_literal(&postgres_sql)
    );
    Ok(TableLock::Advisory {
        client: Box::new(client),
        try_lock_sql,
    })
}

fn open_file_lock(catalog_file: &Path) -> Result<TableLock> {
    let path = catalog_file.with_added_extension("lock");
    // A lock file that another user created can be locked without write permission.
    let file =
        File::create(&path).or_else(|create_error| File::open(&path).map_err(|_| create_error));
    file.map(TableLock::File)
        .map_err(|source| Error::from_io("create", &path, source))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_lock_is_exclusive_until_dropped() {
        let directory = tempfile::tempdir().unwrap();
        let catalog_file = directory.path().join("meta.sqlite");
        let first = open_file_lock(&catalog_file).unwrap();
        let second = open_file_lock(&catalog_file).unwrap();
        assert!(directory.path().join("meta.sqlite.lock").exists());
        assert!(first.try_acquire().unwrap());
        assert!(!second.try_acquire().unwrap());
        drop(first);
        assert!(second.try_acquire().unwrap());
    }
}
