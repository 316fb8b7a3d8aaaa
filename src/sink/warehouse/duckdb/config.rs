//! The settings of a DuckDB file. Field comments are schema descriptions.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::airflow::Connection;
use crate::error::{Error, Result};
use crate::sink::warehouse::connection_parts::ConnectionParts;
use crate::sink::warehouse::embedded::build_file_connection;

/// A DuckDB database file.
#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct DuckDbConfig {
    /// The file, on the local file system. A load creates it.
    pub(super) path: PathBuf,
    /// How long to wait for another process to close the file, in seconds [default: 300]
    pub(super) lock_timeout: Option<u64>,
}

#[derive(Deserialize)]
struct DuckDbExtras {
    path: Option<String>,
    lock_timeout: Option<u64>,
}

pub(super) fn parse_config(parts: ConnectionParts) -> Result<DuckDbConfig> {
    let extras: DuckDbExtras = parts.parse_extras()?;
    // In airflow-provider-duckdb the host is the file, and a password makes it the name of a MotherDuck database.
    let path = extras
        .path
        .or(parts.host)
        .ok_or_else(|| parts.origin.missing_setting_error("path"))?;
    // DuckDB gives a prefix such as `md:`, `s3:` or `:memory:` a meaning of its own.
    let has_prefix = path
        .split('/')
        .next()
        .is_some_and(|name| name.contains(':'));
    if has_prefix || parts.password.is_some() || path.ends_with('/') {
        return Err(parts
            .origin
            .invalid_setting_error("path", "a file on the local file system"));
    }
    Ok(DuckDbConfig {
        path: std::path::absolute(&path)
            .map_err(|source| Error::from_io("resolve", path.as_ref(), source))?,
        lock_timeout: extras.lock_timeout,
    })
}

/// Parses `duckdb:FILE`, with an optional query.
pub(super) fn parse_file_url(url: &str) -> Result<Connection> {
    let (_, rest) = url.split_once(':').unwrap_or_default();
    // Tools disagree on whether `duckdb:///a.duckdb` is a relative path.
    if rest.starts_with("//") {
        return Err(Error::validation_error("dest has // after duckdb:")
            .with_hint("write duckdb:warehouse.duckdb, or duckdb:/data/warehouse.duckdb"));
    }
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    Ok(build_file_connection("duckdb", query, &[("path", path)]))
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use serde_json::json;

    use super::*;
    use crate::sink::warehouse::connection::parse_test_url;
    use crate::sink::warehouse::registry::WarehouseConfig;
    use crate::sink::warehouse::rest_client::test_support::parse_all_sources;

    #[test]
    fn url_job_file_and_airflow_give_equal_configs() {
        let expected = DuckDbConfig {
            path: "/data/a b.duckdb".into(),
            lock_timeout: Some(5),
        };
        let url = "duckdb:/data/a b.duckdb?lock_timeout=5";
        let job_file = json!({"path": "/data/a b.duckdb", "lock_timeout": 5});
        let airflow = json!({"conn_type": "duckdb", "host": "/data/a b.duckdb", "extra": {"lock_timeout": "5"}});
        for config in parse_all_sources(url, &job_file, &airflow) {
            assert_matches!(config, WarehouseConfig::DuckDb(config) if *config == expected);
        }
    }

    #[test]
    fn url_is_rejected_unless_it_names_local_file() {
        for url in [
            "duckdb:",
            "duckdb:data/",
            "duckdb::memory:",
            "duckdb:md:sales",
            "duckdb:s3://lake/a.duckdb",
            "duckdb:///a.duckdb",
            "duckdb://etl:hunter2@db",
        ] {
            let error = parse_test_url::<DuckDbConfig>(url).unwrap_err();
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}
