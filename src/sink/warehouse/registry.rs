//! The list of backends. A new database is one directory and one line in `register_backends!`.

use std::rc::Rc;
use std::sync::Arc;

use schemars::{JsonSchema, Schema};
use serde::Deserialize;

use super::action_options::{ActionOptions, QueryEntry};
use super::backend::{Backend, BackendConfig};
use super::connection_entry::{ConnectionEntry, ConnectionKeys};
use super::connection_parts::{ConnectionOrigin, ConnectionParts};
use super::session::Session;
use super::{bigquery, duckdb, ducklake, postgres, redshift, snowflake, trino};
use crate::airflow::Connection;
use crate::error::Result;
use crate::runtime::RunContext;
use crate::store::StoreConnection;

/// Defines the enums that have one variant for each backend, from `Variant("kind in a job file", ConfigType)`. A
/// third argument is the kind of the backend's query action.
macro_rules! register_backends {
    ($($variant:ident($name:literal, $config:ty $(, $action_name:literal)?),)+) => {
        /// A kind of database.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum WarehouseKind {
            $($variant,)+
        }

        /// The typed connection settings of one database.
        #[derive(Debug, Clone)]
        pub enum WarehouseConfig {
            $($variant(Box<$config>),)+
        }

        /// A table in a database.
        #[derive(Deserialize, JsonSchema)]
        #[serde(tag = "kind")]
        pub enum TableEntry<T> {
            $(#[serde(rename = $name)] $variant(ConnectionEntry<$config, T>),)+
        }

        /// An operation on a database, which `tablefile action` runs.
        #[derive(Deserialize, JsonSchema)]
        #[serde(tag = "kind")]
        pub enum ActionEntry {
            $($(
                /// One statement, with its parameters.
                #[serde(rename = $action_name)]
                $variant(QueryEntry<$config>),
            )?)+
            /// Adds files in a bucket to an Iceberg table, without reading their rows. It needs Trino 461.
            #[serde(rename = "trino_iceberg_register")]
            TrinoIcebergRegister(ConnectionEntry<trino::TrinoConfig, trino::AddFilesOptions>),
        }

        impl ActionEntry {
            /// Separates the kinds and the keys that name the database from what the action does.
            pub(super) fn into_parts(self) -> (&'static str, WarehouseKind, ConnectionKeys, ActionOptions) {
                match self {
                    $($(Self::$variant(entry) => {
                        let (keys, options) = entry.into_parts();
                        let options = ActionOptions::Query { query: options.query, params: options.params };
                        ($action_name, WarehouseKind::$variant, keys, options)
                    })?)+
                    Self::TrinoIcebergRegister(entry) => {
                        let (keys, options) = entry.into_parts();
                        let options = ActionOptions::AddFiles(Box::new(options));
                        ("trino_iceberg_register", WarehouseKind::Trino, keys, options)
                    }
                }
            }
        }

        impl WarehouseKind {
            /// Every kind, in the order in which messages list them.
            pub const ALL: [Self; [$($name),+].len()] = [$(Self::$variant),+];

            /// The value of `kind` in a job file.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            pub(super) fn backend(self) -> Backend {
                match self {
                    $(Self::$variant => <$config>::BACKEND,)+
                }
            }

            pub(super) fn build_config_schema(self) -> Schema {
                match self {
                    $(Self::$variant => schemars::schema_for!($config),)+
                }
            }

            pub(super) fn parse_custom_url(self, url: &str) -> Result<Option<Connection>> {
                match self {
                    $(Self::$variant => <$config as BackendConfig>::parse_custom_url(url),)+
                }
            }
        }

        /// Each method dispatches to the variant's [`BackendConfig`].
        impl WarehouseConfig {
            pub fn from_connection(kind: WarehouseKind, parts: ConnectionParts) -> Result<Self> {
                Ok(match kind {
                    $(WarehouseKind::$variant => {
                        Self::$variant(Box::new(<$config as BackendConfig>::from_connection(parts)?))
                    })+
                })
            }

            pub fn open_session(
                &self,
                origin: &ConnectionOrigin,
                context: &Arc<RunContext>,
            ) -> Result<Rc<dyn Session>> {
                match self {
                    $(Self::$variant(config) => BackendConfig::open_session(&**config, origin, context),)+
                }
            }

            pub fn server_name(&self) -> Option<&str> {
                match self {
                    $(Self::$variant(config) => BackendConfig::server_name(&**config),)+
                }
            }

            pub fn database_name(&self) -> Option<&str> {
                match self {
                    $(Self::$variant(config) => BackendConfig::database_name(&**config),)+
                }
            }

            pub fn build_staging_connection(
                &self,
                origin: &ConnectionOrigin,
            ) -> Result<Option<StoreConnection>> {
                match self {
                    $(Self::$variant(config) => {
                        BackendConfig::build_staging_connection(&**config, origin)
                    })+
                }
            }
        }

        impl<T> TableEntry<T> {
            /// Separates the kind and the keys that name the database from the entry's other options.
            pub fn into_parts(self) -> (WarehouseKind, (ConnectionKeys, T)) {
                match self {
                    $(Self::$variant(entry) => (WarehouseKind::$variant, entry.into_parts()),)+
                }
            }
        }
    };
}

register_backends! {
    Postgres("postgres", postgres::PostgresConfig, "postgres_query"),
    Redshift("redshift", redshift::RedshiftConfig),
    DuckDb("duckdb", duckdb::DuckDbConfig, "duckdb_query"),
    DuckLake("ducklake", ducklake::DuckLakeConfig, "ducklake_query"),
    Trino("trino", trino::TrinoConfig, "trino_query"),
    Snowflake("snowflake", snowflake::SnowflakeConfig, "snowflake_query"),
    BigQuery("bigquery", bigquery::BigQueryConfig),
}

/// The kind of database that a URL scheme or an Airflow connection type names.
pub fn find_kind_by_connection_type(connection_type: &str) -> Option<WarehouseKind> {
    // SQLAlchemy appends `+driver` to a scheme.
    let connection_type = connection_type.split('+').next()?.to_lowercase();
    WarehouseKind::ALL.into_iter().find(|kind| {
        kind.backend()
            .connection_types
            .contains(&connection_type.as_str())
    })
}

/// The kind of database that `url` names. `None` if `url` is not a database's URL.
pub fn find_kind_by_url(url: &str) -> Option<WarehouseKind> {
    let (scheme, rest) = url.split_once(':')?;
    let kind = find_kind_by_connection_type(scheme)?;
    let requires_slashes = kind.backend().url_prefix.ends_with("//");
    (rest.starts_with("//") || !requires_slashes).then_some(kind)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::DATABASE_SCHEMES;

    #[test]
    fn location_parser_knows_every_server_scheme() {
        for kind in WarehouseKind::ALL {
            if !kind.backend().url_prefix.ends_with("//") {
                continue;
            }
            for connection_type in kind.backend().connection_types {
                assert!(
                    DATABASE_SCHEMES.contains(connection_type),
                    "{connection_type}"
                );
            }
        }
    }

    #[test]
    fn url_needs_slashes_unless_backend_has_a_file_form() {
        assert_eq!(
            find_kind_by_url("PostgreSQL+psycopg://db"),
            Some(WarehouseKind::Postgres)
        );
        assert_eq!(
            find_kind_by_url("ducklake:lake.ducklake"),
            Some(WarehouseKind::DuckLake)
        );
        assert_eq!(find_kind_by_url("postgres:db"), None);
        assert_eq!(find_kind_by_url("s3://bucket"), None);
    }
}
