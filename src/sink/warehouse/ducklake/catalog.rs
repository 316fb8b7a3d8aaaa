//! A lake's catalog: where it is, and the statements that attach it.

use std::path::{Path, PathBuf};

use super::config::{CatalogEngine, DuckLakeConfig};
use super::setup_script::SetupScript;
use super::storage::{resolve_data_path, to_absolute_path};
use crate::error::{Error, Result};
use crate::net::NetworkTimeouts;
use crate::secret::Secret;
use crate::sink::warehouse::connection_parts::{ConnectionOrigin, resolve_password};
use crate::sql::{quote_identifier, quote_literal};

const DEFAULT_LAKE_NAME: &str = "my_ducklake";
/// The schema in which airflow-provider-ducklake keeps the metadata tables.
const PROVIDER_METADATA_SCHEMA: &str = "duckdb";

/// The validated location of a lake's metadata and data.
pub(super) struct LakeCatalog {
    engine: CatalogEngine,
    lake_name: String,
    /// The part of the `ATTACH` string after `ducklake:`.
    metadata_path: String,
    local_file: Option<PathBuf>,
    metadata_schema: Option<String>,
    data_path: Option<String>,
    is_encrypted: Option<bool>,
    connection_script: SetupScript,
}

/// The names that differ between the drivers for catalog servers.
struct CatalogDriver {
    extension: &'static str,
    database_setting: &'static str,
    password_variable: &'static str,
    ssl_mode_parameter: &'static str,
    ca_bundle_parameter: &'static str,
}

const POSTGRES_DRIVER: CatalogDriver = CatalogDriver {
    extension: "postgres",
    database_setting: "pgdbname",
    password_variable: "PGPASSWORD",
    ssl_mode_parameter: "SSLMODE",
    ca_bundle_parameter: "SSLROOTCERT",
};

const MYSQL_DRIVER: CatalogDriver = CatalogDriver {
    extension: "mysql",
    database_setting: "mysqldbname",
    password_variable: "MYSQL_PWD",
    ssl_mode_parameter: "SSL_MODE",
    ca_bundle_parameter: "SSL_CA",
};

impl CatalogEngine {
    /// Whether the catalog is reached over a network.
    pub(super) fn is_server(self) -> bool {
        matches!(self, Self::Postgres | Self::MySql)
    }
}

impl LakeCatalog {
    pub(super) fn from_config(config: &DuckLakeConfig, origin: &ConnectionOrigin) -> Result<Self> {
        let engine = config
            .engine
            .ok_or_else(|| origin.missing_setting_error("engine"))?;
        let data_path = resolve_data_path(config, origin)?;
        let mut connection_script = SetupScript::default();
        let (metadata_path, file) = match engine {
            CatalogEngine::DuckDb => {
                let file = resolve_metadata_file(config, origin)?;
                (file.clone(), Some(file))
            }
            CatalogEngine::Sqlite => {
                let file = resolve_metadata_file(config, origin)?;
                connection_script.load_extension("sqlite");
                (format!("sqlite:{file}"), Some(file))
            }
            CatalogEngine::Postgres => {
                let database = config.postgres_database.as_deref();
                add_server_setup(
                    &mut connection_script,
                    &POSTGRES_DRIVER,
                    database,
                    config,
                    origin,
                )?;
                (format!("postgres:{}", format_libpq_timeouts()?), None)
            }
            CatalogEngine::MySql => {
                let database = config.mysql_database.as_deref();
                add_server_setup(
                    &mut connection_script,
                    &MYSQL_DRIVER,
                    database,
                    config,
                    origin,
                )?;
                ("mysql:".to_owned(), None)
            }
        };
        // The provider's connections describe the data's path with `storage_type`, and never with `data_path`.
        let is_provider_connection = data_path.is_some() && config.data_path.is_none();
        let metadata_schema = match &config.metadata_schema {
            _ if engine == CatalogEngine::Sqlite => None,
            None if is_provider_connection => Some(PROVIDER_METADATA_SCHEMA.to_owned()),
            schema => schema.clone(),
        };
        Ok(Self {
            engine,
            lake_name: config
                .lake_name
                .as_deref()
                .unwrap_or(DEFAULT_LAKE_NAME)
                .to_owned(),
            metadata_path,
            local_file: file.filter(|file| !file.contains("://")).map(PathBuf::from),
            metadata_schema,
            data_path,
            is_encrypted: config.encrypted,
            connection_script,
        })
    }

    pub(super) fn engine(&self) -> CatalogEngine {
        self.engine
    }

    /// The name of the attached lake in SQL.
    pub(super) fn lake_name(&self) -> &str {
        &self.lake_name
    }

    /// The catalog's file, if it is on the local file system.
    pub(super) fn local_file(&self) -> Option<&Path> {
        self.local_file.as_deref()
    }

    pub(super) fn data_path(&self) -> Option<&str> {
        self.data_path.as_deref()
    }

    /// The statements that load the catalog's driver and give it the credentials.
    pub(super) fn connection_script(&self) -> &SetupScript {
        &self.connection_script
    }

    /// Creates the parent directory of a local catalog file.
    pub(super) fn create_directory(&self) -> Result<()> {
        let Some(directory) = self.local_file().and_then(Path::parent) else {
            return Ok(());
        };
        std::fs::create_dir_all(directory)
            .map_err(|source| Error::from_io("create", directory, source))
    }

    /// Builds an `ATTACH` that fails if the catalog has no lake.
    pub(super) fn build_attach_existing_sql(&self, is_read_only: bool) -> String {
        // The provider stores an Azure path with the account name in it, so there the stored path must be used.
        let data_path = self.data_path().filter(|path| !path.starts_with("az://"));
        let mut options = vec!["CREATE_IF_NOT_EXISTS false"];
        if is_read_only {
            options.push("READ_ONLY");
        }
        if self.is_encrypted == Some(true) {
            options.push("ENCRYPTED");
        }
        self.build_attach_sql(data_path, &options)
    }

    /// Builds an `ATTACH` that creates the lake.
    pub(super) fn build_attach_new_sql(&self, is_duckdb_1: bool) -> Result<String> {
        let default_path = self
            .local_file()
            .map(|file| format!("{}.files", file.display()));
        let data_path = self.data_path().or(default_path.as_deref()).ok_or_else(|| {
            Error::validation_error("the catalog holds no DuckLake, and the connection has no data_path for a new one")
                .with_hint("set data_path, such as s3://bucket/lake/")
        })?;
        let mut options = Vec::new();
        if self.is_encrypted.unwrap_or(true) {
            options.push("ENCRYPTED");
        }
        // DuckDB 2 would create the format 1.1, which clients on DuckDB 1.5 cannot open.
        if !is_duckdb_1 {
            options.push("DUCKLAKE_VERSION '1.0'");
        }
        Ok(self.build_attach_sql(Some(data_path), &options))
    }

    fn build_attach_sql(&self, data_path: Option<&str>, extra_options: &[&str]) -> String {
        // Rows are always written to data files, where they are encrypted, and never inlined in the catalog.
        let mut options = vec!["DATA_INLINING_ROW_LIMIT 0".to_owned()];
        // For the type `duckdb` in lower case, DuckLake upgrades the file to the latest storage format, irreversibly.
        if self.engine == CatalogEngine::DuckDb {
            options.push("META_TYPE 'DuckDB'".to_owned());
        }
        if let Some(schema) = &self.metadata_schema {
            options.push(format!("METADATA_SCHEMA {}", quote_literal(schema)));
        }
        if let Some(path) = data_path {
            options.push(format!("DATA_PATH {}", quote_literal(path)));
        }
        options.extend(extra_options.iter().map(ToString::to_string));
        let target = quote_literal(&format!("ducklake:{}", self.metadata_path));
        format!(
            "ATTACH {target} AS {} ({})",
            quote_identifier(&self.lake_name),
            options.join(", ")
        )
    }
}

/// The libpq connection parameters that detect an unreachable Postgres server.
pub(super) fn format_libpq_timeouts() -> Result<String> {
    let timeouts = NetworkTimeouts::from_env()?;
    let login_seconds = timeouts.login_timeout().as_secs().max(2);
    let keepalive_seconds = timeouts.keepalive_interval().as_secs();
    Ok(format!(
        "connect_timeout={login_seconds} keepalives_idle={keepalive_seconds} \
         keepalives_interval={keepalive_seconds} keepalives_count=4"
    ))
}

fn resolve_metadata_file(config: &DuckLakeConfig, origin: &ConnectionOrigin) -> Result<String> {
    to_absolute_path(
        config
            .metadata_file
            .as_deref()
            .ok_or_else(|| origin.missing_setting_error("metadata_file"))?,
    )
}

fn add_server_setup(
    script: &mut SetupScript,
    driver: &CatalogDriver,
    database: Option<&str>,
    config: &DuckLakeConfig,
    origin: &ConnectionOrigin,
) -> Result<()> {
    let host = config
        .host
        .as_deref()
        .ok_or_else(|| origin.missing_setting_error("host"))?;
    let database = database.ok_or_else(|| origin.missing_setting_error(driver.database_setting))?;
    let port = config.port.map(|port| port.to_string());
    let password = resolve_password(config.password.as_ref(), driver.password_variable);
    let parameters = [
        ("HOST", Some(host)),
        ("PORT", port.as_deref()),
        ("DATABASE", Some(database)),
        ("USER", config.user.as_deref()),
        ("PASSWORD", password.as_ref().map(Secret::expose)),
        (driver.ssl_mode_parameter, config.sslmode.as_deref()),
        (driver.ca_bundle_parameter, config.sslrootcert.as_deref()),
    ];
    script.load_extension(driver.extension);
    // The driver uses the default secret, which has no name.
    script.create_secret("", driver.extension, &parameters);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sink::warehouse::connection::parse_test_url;

    fn parse_catalog(url: &str) -> LakeCatalog {
        let (config, origin) = parse_test_url(url).unwrap();
        LakeCatalog::from_config(&config, &origin).unwrap()
    }

    #[test]
    fn new_lake_is_encrypted_with_data_beside_catalog_file() {
        assert_eq!(
            parse_catalog("ducklake:sqlite:/lake.db?schema=ignored")
                .build_attach_new_sql(false)
                .unwrap(),
            "ATTACH 'ducklake:sqlite:/lake.db' AS \"my_ducklake\" \
             (DATA_INLINING_ROW_LIMIT 0, DATA_PATH '/lake.db.files', ENCRYPTED, DUCKLAKE_VERSION '1.0')"
        );
    }

    #[test]
    fn provider_connection_uses_its_schema_and_stored_azure_path() {
        let catalog = parse_catalog(
            "ducklake:/lake.db?storage_type=azure&azure_container=c&azure_path=p&dbname=lake",
        );
        assert_eq!(
            catalog.build_attach_existing_sql(true),
            "ATTACH 'ducklake:/lake.db' AS \"lake\" \
             (DATA_INLINING_ROW_LIMIT 0, META_TYPE 'DuckDB', METADATA_SCHEMA 'duckdb', CREATE_IF_NOT_EXISTS false, READ_ONLY)"
        );
    }

    #[test]
    fn server_catalog_passes_credentials_in_secret_and_requires_data_path() {
        let catalog = parse_catalog(
            "ducklake://etl:dummy@db:3306?engine=mysql&mysqldbname=lake&sslmode=required",
        );
        assert_eq!(
            catalog
                .connection_script()
                .iter_statements()
                .collect::<Vec<_>>(),
            [
                "LOAD \"mysql\"",
                "CREATE OR REPLACE SECRET  (TYPE mysql, HOST 'db', PORT '3306', DATABASE 'lake', USER 'etl', \
                 PASSWORD 'dummy', SSL_MODE 'required')",
            ]
        );
        assert!(!catalog.build_attach_existing_sql(false).contains("dummy"));
        assert!(
            catalog
                .build_attach_new_sql(true)
                .unwrap_err()
                .to_string()
                .contains("data_path")
        );
    }
}
