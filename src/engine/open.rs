//! Opens an in-memory DuckDB with a run's resource limits and time zone.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use duckdb::{Config, Connection};

use super::compatibility::apply_compatibility_settings;
use super::connection::{DuckDbConnection, ENABLE_JSON_ERRORS, SET_LARGE_STREAM_BUFFER};
use super::error::DuckDbError;
use super::table_function::{SCAN_FUNCTION_NAME, ScanFunction};
use crate::env::read_variable;
use crate::error::Result;
use crate::runtime::{ResourceLimits, RuntimeConfig};

/// Each database spills to a directory of its own, because DuckDB gives its temporary files fixed names.
static NEXT_DATABASE_ID: AtomicU32 = AtomicU32::new(0);

/// Opens a database that spills to a subdirectory of `temp_dir`.
pub(super) fn open_database(config: &RuntimeConfig, temp_dir: &Path) -> Result<DuckDbConnection> {
    let connection =
        open_raw_connection(config.resources.thread_count, temp_dir).map_err(DuckDbError::from)?;
    let connection = DuckDbConnection::new(connection);
    connection.execute_sql(&format!("{ENABLE_JSON_ERRORS}; {SET_LARGE_STREAM_BUFFER}"))?;
    apply_compatibility_settings(&connection)?;
    apply_size_limits(&connection, &config.resources)?;
    let result = connection.set_global("TimeZone", config.timezone.as_deref().unwrap_or("UTC"));
    // A DuckDB without ICU rejects the setting, and knows no time zone but UTC.
    if config.timezone.is_some() {
        result.map_err(|error| error.into_setting_error("timezone"))?;
    }
    Ok(connection)
}

fn open_raw_connection(thread_count: usize, temp_dir: &Path) -> duckdb::Result<Connection> {
    let spill_directory = temp_dir.join(format!(
        "duckdb-{}",
        NEXT_DATABASE_ID.fetch_add(1, Ordering::Relaxed)
    ));
    let mut config = Config::default()
        .with("threads", thread_count.to_string())?
        .with("temp_directory", spill_directory.to_string_lossy())?
        .with("autoinstall_known_extensions", "false")?;
    if let Some(directory) = read_variable("TABLEFILE_EXTENSION_DIR") {
        config = config.with("extension_directory", directory)?;
    }
    let connection = Connection::open_in_memory_with_flags(config)?;
    connection.register_table_function::<ScanFunction>(SCAN_FUNCTION_NAME)?;
    Ok(connection)
}

fn apply_size_limits(connection: &DuckDbConnection, resources: &ResourceLimits) -> Result<()> {
    let limits = [
        (
            "memory_limit",
            &Some(resources.format_duckdb_memory_limit()),
        ),
        (
            "max_temp_directory_size",
            &resources.max_temp_directory_size,
        ),
    ];
    for (setting, size) in limits {
        if let Some(size) = size {
            connection.set_global(setting, size).map_err(|error| {
                error
                    .into_setting_error(setting)
                    .with_hint("write it like 2GB")
            })?;
        }
    }
    Ok(())
}
