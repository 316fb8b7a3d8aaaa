//! Postgres: binary `COPY`, streamed from Arrow inside the load's one transaction.

mod client;
mod commit;
mod config;
mod connect;
mod copy_binary;
mod dialect;
mod session;
mod watchdog;

use std::rc::Rc;
use std::sync::Arc;

pub use client::PostgresClient;
pub use config::{AUTH_EXTRAS, CONNECTION_TYPES, PostgresConfig};
pub use connect::ServerProfile;

use super::backend::{Backend, BackendConfig};
use super::connection_parts::{ConnectionOrigin, ConnectionParts};
use super::placeholders::PlaceholderStyle;
use super::session::Session;
use crate::error::Result;
use crate::runtime::RunContext;

impl BackendConfig for PostgresConfig {
    const BACKEND: Backend = Backend {
        product_name: "Postgres",
        url_prefix: "postgres://",
        connection_types: CONNECTION_TYPES,
        compatible_connection_types: &[],
        auth_extras: AUTH_EXTRAS,
        allows_host_in_url_query: false,
        staging_stores: &[],
        staging_hint: "leave staging out",
        supports_load_options: false,
        placeholder_style: PlaceholderStyle::Numbered,
        has_backslash_escapes: false,
        dialect: &dialect::PostgresDialect,
    };

    fn from_connection(parts: ConnectionParts) -> Result<Self> {
        let extras: Self = parts.parse_extras()?;
        Ok(Self {
            host: parts.host,
            port: parts.port,
            user: parts.user,
            password: parts.password,
            database: parts.path.or(extras.database),
            ..extras
        })
    }

    fn open_session(
        &self,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Rc<dyn Session>> {
        Ok(Rc::new(session::PostgresSession::log_in(
            self, origin, context,
        )?))
    }

    fn database_name(&self) -> Option<&str> {
        self.database.as_deref()
    }
}
