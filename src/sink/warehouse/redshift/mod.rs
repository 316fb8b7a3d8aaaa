//! Redshift: `COPY` from S3 under an IAM role, or batched inserts, into a temporary table; then one transaction.
//!
//! It uses Postgres's wire protocol, and so that backend's client.

mod commit;
mod config;
mod dialect;
mod session;

use std::rc::Rc;
use std::sync::Arc;

pub use config::RedshiftConfig;

use super::backend::{Backend, BackendConfig};
use super::connection_parts::{ConnectionOrigin, ConnectionParts};
use super::placeholders::PlaceholderStyle;
use super::postgres::{self, PostgresConfig};
use super::session::Session;
use crate::error::Result;
use crate::runtime::RunContext;
use crate::store::S3_BACKEND;

impl BackendConfig for RedshiftConfig {
    const BACKEND: Backend = Backend {
        product_name: "Redshift",
        url_prefix: "redshift://",
        connection_types: &["redshift"],
        compatible_connection_types: postgres::CONNECTION_TYPES,
        auth_extras: postgres::AUTH_EXTRAS,
        allows_host_in_url_query: false,
        staging_stores: &[&S3_BACKEND],
        staging_hint: "use a prefix in s3://",
        supports_load_options: true,
        placeholder_style: PlaceholderStyle::Numbered,
        has_backslash_escapes: false,
        dialect: &dialect::RedshiftDialect,
    };

    fn from_connection(parts: ConnectionParts) -> Result<Self> {
        Ok(Self {
            copy: parts.parse_extras()?,
            server: PostgresConfig::from_connection(parts)?,
        })
    }

    fn open_session(
        &self,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Rc<dyn Session>> {
        Ok(Rc::new(session::RedshiftSession::log_in(
            self, origin, context,
        )?))
    }

    fn database_name(&self) -> Option<&str> {
        self.server.database_name()
    }
}
