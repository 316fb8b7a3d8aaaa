//! BigQuery. A Parquet load job fills a staging table that expires, and one statement or one transaction commits.

mod auth;
mod client;
mod commit;
mod config;
mod dialect;
mod job_status;
mod quoting;
mod session;
mod table_layout;

use std::rc::Rc;
use std::sync::Arc;

pub(super) use auth::fetch_service_account_token;
pub use config::BigQueryConfig;
use dialect::BigQueryDialect;
use session::BigQuerySession;

use crate::error::Result;
use crate::runtime::RunContext;
use crate::sink::warehouse::backend::{Backend, BackendConfig};
use crate::sink::warehouse::connection_parts::{ConnectionOrigin, ConnectionParts};
use crate::sink::warehouse::placeholders::PlaceholderStyle;
use crate::sink::warehouse::session::Session;
use crate::store::{GCS_BACKEND, StoreConnection};

impl BackendConfig for BigQueryConfig {
    const BACKEND: Backend = Backend {
        product_name: "BigQuery",
        url_prefix: "bigquery://",
        connection_types: &["bigquery", "gcpbigquery", "google_cloud_platform"],
        compatible_connection_types: &[],
        auth_extras: &[
            ("impersonation_chain", &[]),
            ("key_secret_name", &[]),
            ("idp_issuer_url", &[]),
        ],
        allows_host_in_url_query: false,
        staging_stores: &[&GCS_BACKEND],
        staging_hint: "use a prefix in gs://, or omit staging to upload the rows",
        supports_load_options: true,
        placeholder_style: PlaceholderStyle::QuestionMark,
        has_backslash_escapes: true,
        dialect: &BigQueryDialect,
    };

    fn from_connection(parts: ConnectionParts) -> Result<Self> {
        config::parse_config(parts)
    }

    fn open_session(
        &self,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Rc<dyn Session>> {
        Ok(Rc::new(BigQuerySession::from_config(
            self, origin, context,
        )?))
    }

    fn server_name(&self) -> Option<&str> {
        self.project.as_deref()
    }

    fn build_staging_connection(
        &self,
        origin: &ConnectionOrigin,
    ) -> Result<Option<StoreConnection>> {
        config::build_gcs_connection(self, origin)
    }
}
