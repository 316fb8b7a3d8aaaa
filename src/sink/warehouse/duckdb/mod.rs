//! A DuckDB database file. It needs no server and no extension.
//!
//! The rows stay in the DuckDB that ran the query, which attaches the file and commits them in one transaction.

mod collation;
mod config;
mod database_file;
mod dialect;
mod session;

use std::rc::Rc;
use std::sync::Arc;

pub use config::DuckDbConfig;
use database_file::DatabaseFile;
use dialect::DuckDbDialect;
use session::DuckDbSession;

use crate::airflow::Connection;
use crate::error::Result;
use crate::runtime::RunContext;
use crate::sink::warehouse::backend::{Backend, BackendConfig};
use crate::sink::warehouse::connection_parts::{ConnectionOrigin, ConnectionParts};
use crate::sink::warehouse::placeholders::PlaceholderStyle;
use crate::sink::warehouse::session::Session;

impl BackendConfig for DuckDbConfig {
    const BACKEND: Backend = Backend {
        product_name: "DuckDB",
        url_prefix: "duckdb:",
        connection_types: &["duckdb"],
        compatible_connection_types: &[],
        auth_extras: &[],
        allows_host_in_url_query: false,
        staging_stores: &[],
        staging_hint: "leave staging out",
        supports_load_options: false,
        placeholder_style: PlaceholderStyle::QuestionMarkOrNumbered,
        has_backslash_escapes: false,
        dialect: &DuckDbDialect,
    };

    fn from_connection(parts: ConnectionParts) -> Result<Self> {
        config::parse_config(parts)
    }

    fn open_session(
        &self,
        _origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Rc<dyn Session>> {
        let file = DatabaseFile::from_config(self);
        Ok(Rc::new(DuckDbSession::new(file, context)?))
    }

    fn parse_custom_url(url: &str) -> Result<Option<Connection>> {
        config::parse_file_url(url).map(Some)
    }

    fn server_name(&self) -> Option<&str> {
        self.path.parent()?.to_str()
    }

    fn database_name(&self) -> Option<&str> {
        self.path.file_name()?.to_str()
    }
}
