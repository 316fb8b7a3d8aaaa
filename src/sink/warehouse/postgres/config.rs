//! The connection settings of Postgres. Field comments are schema descriptions.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::secret::Secret;

/// The URL schemes and Airflow connection types.
pub const CONNECTION_TYPES: &[&str] = &["postgresql", "postgres"];
/// The extras that select an authentication method, each with the values that are implemented.
pub const AUTH_EXTRAS: &[(&str, &[&str])] = &[("iam", &["false"]), ("credentials_provider", &[])];

/// A Postgres server.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct PostgresConfig {
    #[schemars(required)]
    pub(super) host: Option<String>,
    pub(super) port: Option<u16>,
    pub(super) user: Option<String>,
    /// [default: PGPASSWORD]
    pub(super) password: Option<Secret>,
    pub(super) database: Option<String>,
    /// The schema of a table whose name has none [default: the first on the search path]
    pub(super) schema: Option<String>,
    /// disable, prefer, require, verify-ca or verify-full [default: prefer, and verify-full for Redshift]
    pub(super) sslmode: Option<String>,
    /// The file of CA certificates to trust [default: the system's]
    pub(super) sslrootcert: Option<String>,
    /// The file of the client's certificate.
    pub(super) sslcert: Option<String>,
    /// The file of the client's key.
    pub(super) sslkey: Option<String>,
    /// In seconds [default: 30]
    pub(super) connect_timeout: Option<u64>,
    /// Such as -c lock_timeout=60s.
    pub(super) options: Option<String>,
    pub(super) application_name: Option<String>,
}
