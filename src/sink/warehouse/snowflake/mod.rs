//! Snowflake. A load uploads Parquet to a stage or a bucket, runs `COPY INTO` a staging table, and commits with one
//! statement, or with one transaction if the load is recorded.

mod client;
mod config;
mod dialect;
mod login;
mod result_set;
mod session;
mod upload;

use std::rc::Rc;
use std::sync::Arc;

pub use config::SnowflakeConfig;
use dialect::SnowflakeDialect;
use session::SnowflakeSession;

use crate::error::Result;
use crate::runtime::RunContext;
use crate::sink::warehouse::backend::{Backend, BackendConfig};
use crate::sink::warehouse::connection_parts::{ConnectionOrigin, ConnectionParts};
use crate::sink::warehouse::placeholders::PlaceholderStyle;
use crate::sink::warehouse::session::Session;
use crate::store::{GCS_BACKEND, S3_BACKEND};

impl BackendConfig for SnowflakeConfig {
    const BACKEND: Backend = Backend {
        product_name: "Snowflake",
        url_prefix: "snowflake://",
        connection_types: &["snowflake"],
        compatible_connection_types: &[],
        auth_extras: &[
            ("authenticator", &["snowflake", "snowflake_jwt"]),
            ("refresh_token", &[]),
        ],
        allows_host_in_url_query: true,
        staging_stores: &[&S3_BACKEND, &GCS_BACKEND],
        staging_hint: "use a prefix in s3:// or gs://",
        supports_load_options: true,
        placeholder_style: PlaceholderStyle::QuestionMark,
        has_backslash_escapes: true,
        dialect: &SnowflakeDialect,
    };

    fn from_connection(parts: ConnectionParts) -> Result<Self> {
        config::parse_config(parts)
    }

    fn open_session(
        &self,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Rc<dyn Session>> {
        Ok(Rc::new(SnowflakeSession::new(self, origin, context)))
    }

    fn server_name(&self) -> Option<&str> {
        self.account.as_deref()
    }

    fn database_name(&self) -> Option<&str> {
        self.database.as_deref()
    }
}
