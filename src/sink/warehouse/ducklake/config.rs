//! The settings of a DuckLake connection, whose keys are those of airflow-provider-ducklake. The doc comments of the
//! fields are the job-file schema's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::airflow::Connection;
use crate::error::{Error, Result};
use crate::runtime::{MemoryPlan, ResourceLimits, THREAD_COUNT_RANGE};
use crate::secret::Secret;
use crate::sink::warehouse::connection_parts::{
    ConnectionOrigin, ConnectionParts, ConnectionSource,
};
use crate::sink::warehouse::embedded::build_file_connection;

/// A DuckLake's catalog and data.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct DuckLakeConfig {
    /// The catalog's database engine: duckdb, sqlite, postgres or mysql.
    #[schemars(required)]
    pub(super) engine: Option<CatalogEngine>,
    /// The catalog's file, for duckdb and sqlite.
    pub(super) metadata_file: Option<String>,
    pub(super) host: Option<String>,
    pub(super) port: Option<u16>,
    pub(super) user: Option<String>,
    pub(super) password: Option<Secret>,
    /// The catalog's database in Postgres.
    #[serde(rename = "pgdbname")]
    pub(super) postgres_database: Option<String>,
    /// The catalog's database in MySQL.
    #[serde(rename = "mysqldbname")]
    pub(super) mysql_database: Option<String>,
    pub(super) sslmode: Option<String>,
    pub(super) sslrootcert: Option<String>,
    /// The schema that holds the catalog's metadata tables.
    #[serde(rename = "schema")]
    pub(super) metadata_schema: Option<String>,
    /// The name of the lake in SQL [default: my_ducklake]
    #[serde(rename = "dbname")]
    pub(super) lake_name: Option<String>,
    /// A directory, or a URI in s3://, gs:// or az://.
    pub(super) data_path: Option<String>,
    /// Instead of data_path: local, s3, gcs or azure, together with the keys that have that prefix.
    pub(super) storage_type: Option<StorageType>,
    pub(super) local_data_path: Option<String>,
    pub(super) s3_bucket: Option<String>,
    pub(super) s3_path: Option<String>,
    pub(super) aws_access_key_id: Option<Secret>,
    pub(super) aws_secret_access_key: Option<Secret>,
    pub(super) aws_session_token: Option<Secret>,
    pub(super) aws_region: Option<String>,
    /// The URL of an S3- or GCS-compatible server.
    pub(super) endpoint_url: Option<String>,
    pub(super) gcs_bucket: Option<String>,
    pub(super) gcs_path: Option<String>,
    /// With gcs_secret, an HMAC key.
    pub(super) gcs_key_id: Option<Secret>,
    pub(super) gcs_secret: Option<Secret>,
    /// Instead of an HMAC key, the JSON key of a service account.
    #[serde(alias = "gcs_service_account_key")]
    pub(super) service_account_key: Option<Secret>,
    pub(super) azure_account_name: Option<String>,
    pub(super) azure_container: Option<String>,
    pub(super) azure_path: Option<String>,
    pub(super) azure_connection_string: Option<Secret>,
    /// Whether a new lake's files are encrypted [default: true]
    pub(super) encrypted: Option<bool>,
    /// [default: 1 day, in a new lake]
    pub(super) expire_older_than: Option<String>,
    /// [default: 1 day, in a new lake]
    pub(super) delete_older_than: Option<String>,
    /// [default: 2, in a new lake]
    // A string, because a URL or an Airflow connection may also have DuckLake's own form, `V2`.
    #[schemars(with = "Option<u8>")]
    pub(super) parquet_version: Option<String>,
    /// Extensions to load, which must be installed already.
    pub(super) install_extensions: Option<Vec<String>>,
    /// More extensions to load.
    pub(super) load_extensions: Option<Vec<String>>,
    /// Statements to execute before the lake is attached.
    #[schemars(extend("contentMediaType" = "application/sql"))]
    pub(super) connect_stack: Option<Vec<String>>,
    #[serde(
        rename = "threads",
        default,
        deserialize_with = "deserialize_thread_count"
    )]
    pub(super) thread_count: Option<usize>,
    pub(super) memory_limit: Option<String>,
    pub(super) memory_plan: Option<MemoryPlan>,
    pub(super) max_temp_directory_size: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum CatalogEngine {
    DuckDb,
    Sqlite,
    Postgres,
    MySql,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum StorageType {
    S3,
    Azure,
    Gcs,
    Local,
}

/// The extras that only an Airflow connection may have.
#[derive(Deserialize)]
struct DuckLakeAirflowExtras {
    username: Option<String>,
}

/// `threads` where a value that is not a number is an error.
#[derive(Deserialize)]
struct StrictThreadCount {
    threads: Option<usize>,
}

/// Ignores a value that is not a number, as airflow-provider-ducklake does.
fn deserialize_thread_count<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<usize>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    Ok(text.and_then(|text| text.trim().parse().ok()))
}

pub(super) fn parse_config(parts: ConnectionParts) -> Result<DuckLakeConfig> {
    let mut extras: DuckLakeConfig = parts.parse_extras()?;
    if !matches!(parts.origin.source, ConnectionSource::Airflow(_)) {
        extras.thread_count = parts.parse_extras::<StrictThreadCount>()?.threads;
    }
    let airflow_extras: DuckLakeAirflowExtras = parts.parse_extras()?;
    let mut config = DuckLakeConfig {
        port: parts.port,
        user: parts.user.or(airflow_extras.username),
        password: parts.password,
        metadata_schema: parts.path.or(extras.metadata_schema),
        ..extras
    };
    // The provider's connection form uses the host field for a catalog file too.
    if matches!(
        config.engine,
        Some(CatalogEngine::DuckDb | CatalogEngine::Sqlite)
    ) {
        config.metadata_file = config.metadata_file.or(parts.host);
    } else {
        config.host = config.host.or(parts.host);
    }
    Ok(config)
}

/// Parses `ducklake:FILE` and `ducklake:sqlite:FILE`, with an optional query. Returns `None` for any other URL.
pub(super) fn parse_catalog_file_url(url: &str) -> Result<Option<Connection>> {
    let Some(rest) = url
        .strip_prefix("ducklake:")
        .filter(|rest| !rest.starts_with("//"))
    else {
        return Ok(None);
    };
    let (catalog, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (engine, file) = match catalog.split_once(':') {
        Some((engine @ ("duckdb" | "sqlite" | "postgres" | "postgresql" | "mysql"), file)) => {
            (engine, file)
        }
        _ => ("duckdb", catalog),
    };
    // Rejects DuckDB's own syntax for a catalog server, and a URL with a missing slash. Both may contain a password.
    let first_segment = file
        .trim_start_matches('/')
        .split('/')
        .next()
        .unwrap_or_default();
    let has_credentials =
        first_segment.contains(':') && !first_segment.ends_with(':') && file.contains('@');
    let has_connection_string = !file.is_empty() && !matches!(engine, "duckdb" | "sqlite");
    if has_credentials || has_connection_string {
        return Err(Error::validation_error(
            "dest names a DuckLake catalog's server in a form that is not supported",
        )
        .with_hint(
            "write ducklake://user@host:port?engine=postgres&pgdbname=NAME&data_path=…, \
                 or engine=mysql with mysqldbname",
        ));
    }
    let settings = [("engine", engine), ("metadata_file", file)];
    Ok(Some(build_file_connection("ducklake", query, &settings)))
}

/// Overrides `run_limits` with the limits that `config` sets.
pub(super) fn resolve_resource_limits(
    config: &DuckLakeConfig,
    run_limits: &ResourceLimits,
    origin: &ConnectionOrigin,
) -> Result<ResourceLimits> {
    if config
        .thread_count
        .is_some_and(|count| !THREAD_COUNT_RANGE.contains(&count))
    {
        let expected = format!(
            "a number from {} to {}",
            THREAD_COUNT_RANGE.start(),
            THREAD_COUNT_RANGE.end()
        );
        return Err(origin.invalid_setting_error("threads", &expected));
    }
    let run_limits = run_limits.clone();
    Ok(ResourceLimits {
        thread_count: config.thread_count.unwrap_or(run_limits.thread_count),
        memory_limit: config.memory_limit.clone().or(run_limits.memory_limit),
        memory_plan: config.memory_plan.or(run_limits.memory_plan),
        max_temp_directory_size: config
            .max_temp_directory_size
            .clone()
            .or(run_limits.max_temp_directory_size),
        temp_dir: run_limits.temp_dir,
    })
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
        let expected = DuckLakeConfig {
            engine: Some(CatalogEngine::Postgres),
            host: Some("db".into()),
            user: Some("etl".into()),
            password: Some("p@ss".into()),
            postgres_database: Some("lake".into()),
            metadata_schema: Some("meta".into()),
            encrypted: Some(false),
            parquet_version: Some("1".into()),
            load_extensions: Some(vec!["icu".into()]),
            thread_count: Some(2),
            ..DuckLakeConfig::default()
        };
        let url = "ducklake://etl:p%40ss@db/meta?engine=postgres&pgdbname=lake&encrypted=no&parquet_version=1\
                   &load_extensions=icu&threads=2";
        let job_file = json!({
            "engine": "postgres", "host": "db", "user": "etl", "password": "p@ss", "pgdbname": "lake", "schema": "meta",
            "encrypted": false, "parquet_version": 1, "load_extensions": ["icu"], "threads": 2,
        });
        let airflow = json!({"conn_type": "ducklake", "schema": "meta", "extra": {
            "engine": "postgres", "host": "db", "username": "etl", "password": "p@ss", "pgdbname": "lake",
            "encrypted": "false", "parquet_version": "1", "load_extensions": r#"["icu"]"#, "threads": "2",
        }});
        for config in parse_all_sources(url, &job_file, &airflow) {
            assert_matches!(config, WarehouseConfig::DuckLake(config) if *config == expected);
        }
    }

    #[test]
    fn thread_count_that_is_no_number_is_ignored_only_in_airflow_connection() {
        let job_file = json!({"engine": "duckdb", "metadata_file": "lake.db"});
        let airflow = json!({"conn_type": "ducklake", "host": "lake.db", "extra": {"engine": "duckdb", "threads": "abc"}});
        for config in parse_all_sources("ducklake:lake.db", &job_file, &airflow) {
            assert_matches!(config, WarehouseConfig::DuckLake(config) if config.thread_count.is_none());
        }
        let error = parse_test_url::<DuckLakeConfig>("ducklake:lake.db?threads=abc").unwrap_err();
        assert_eq!(error.to_string(), "in dest, threads must be a whole number");
    }

    #[test]
    fn catalog_file_url_sets_engine_and_file() {
        for (url, engine, file) in [
            ("ducklake:a/lake.db", CatalogEngine::DuckDb, "a/lake.db"),
            (
                "ducklake:sqlite:/a@b/lake.db?encrypted=true",
                CatalogEngine::Sqlite,
                "/a@b/lake.db",
            ),
        ] {
            let (config, _) = parse_test_url::<DuckLakeConfig>(url).unwrap();
            assert_eq!(
                (config.engine, config.metadata_file.as_deref()),
                (Some(engine), Some(file))
            );
        }
    }

    #[test]
    fn catalog_file_url_rejects_server_without_showing_password() {
        for url in [
            "ducklake:/etl:hunter2@db/lake",
            "ducklake:postgres:host=db password=hunter2",
        ] {
            let error = parse_catalog_file_url(url).err().unwrap();
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn resource_limits_of_connection_override_those_of_run() {
        let run_limits = ResourceLimits {
            memory_limit: Some("1GB".into()),
            ..ResourceLimits::default()
        };
        let (mut config, origin) =
            parse_test_url("ducklake:lake.db?threads=3&memory_plan=midtier").unwrap();
        let limits = resolve_resource_limits(&config, &run_limits, &origin).unwrap();
        assert_eq!(
            (limits.thread_count, limits.memory_plan),
            (3, Some(MemoryPlan::Midtier))
        );
        assert_eq!(limits.memory_limit, run_limits.memory_limit);
        config.thread_count = Some(0);
        assert!(resolve_resource_limits(&config, &run_limits, &origin).is_err());
    }
}
