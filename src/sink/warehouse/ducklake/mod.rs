//! DuckLake, through DuckDB's extension. A load stages its rows in a local Parquet file, and commits them in one
//! transaction.
//!
//! The lake is attached only while it is described or modified, because a catalog file allows one writer at a time.

mod catalog;
mod client;
mod commit;
mod config;
mod dialect;
mod lake;
mod script;
mod session;
mod setup_script;
mod statement_kind;
mod storage;
mod table_lock;
mod watchdog;

use std::rc::Rc;
use std::sync::Arc;

pub use config::DuckLakeConfig;
use dialect::DuckLakeDialect;
pub(super) use session::DuckLakeSession;

use crate::airflow::Connection;
use crate::error::Result;
use crate::runtime::RunContext;
use crate::sink::warehouse::backend::{Backend, BackendConfig};
use crate::sink::warehouse::connection_parts::{ConnectionOrigin, ConnectionParts};
use crate::sink::warehouse::placeholders::PlaceholderStyle;
use crate::sink::warehouse::session::Session;

impl BackendConfig for DuckLakeConfig {
    const BACKEND: Backend = Backend {
        product_name: "DuckLake",
        url_prefix: "ducklake:",
        connection_types: &["ducklake"],
        compatible_connection_types: &[],
        auth_extras: &[],
        allows_host_in_url_query: false,
        staging_stores: &[],
        staging_hint: "leave staging out",
        supports_load_options: false,
        placeholder_style: PlaceholderStyle::QuestionMarkOrNumbered,
        has_backslash_escapes: false,
        dialect: &DuckLakeDialect,
    };

    fn from_connection(parts: ConnectionParts) -> Result<Self> {
        config::parse_config(parts)
    }

    fn open_session(
        &self,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Rc<dyn Session>> {
        Ok(Rc::new(DuckLakeSession::from_config(
            self, origin, context,
        )?))
    }

    fn parse_custom_url(url: &str) -> Result<Option<Connection>> {
        config::parse_catalog_file_url(url)
    }

    fn server_name(&self) -> Option<&str> {
        self.metadata_file.as_deref()
    }
}
