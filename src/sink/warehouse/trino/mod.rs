//! Trino, and Iceberg through Trino. Iceberg tables have no transactions there, so each change is one statement.

mod add_files;
mod client;
mod config;
mod dialect;
mod session;

use std::rc::Rc;
use std::sync::Arc;

pub use add_files::AddFilesOptions;
pub(super) use add_files::{AddFilesRequest, add_files};
pub use config::TrinoConfig;
use dialect::TrinoDialect;
use session::TrinoSession;

use crate::error::Result;
use crate::runtime::RunContext;
use crate::sink::warehouse::backend::{Backend, BackendConfig};
use crate::sink::warehouse::connection_parts::{ConnectionOrigin, ConnectionParts};
use crate::sink::warehouse::placeholders::PlaceholderStyle;
use crate::sink::warehouse::session::Session;
use crate::store::{GCS_BACKEND, S3_BACKEND};

impl BackendConfig for TrinoConfig {
    const BACKEND: Backend = Backend {
        product_name: "Trino",
        url_prefix: "trino://",
        connection_types: &["trino"],
        compatible_connection_types: &[],
        auth_extras: &[
            ("auth", &["basic", "jwt"]),
            ("impersonate_as_owner", &["false"]),
            ("jwt__file", &[]),
        ],
        allows_host_in_url_query: false,
        staging_stores: &[&S3_BACKEND, &GCS_BACKEND],
        staging_hint: "use a prefix in s3:// or gs://",
        supports_load_options: false,
        placeholder_style: PlaceholderStyle::QuestionMark,
        has_backslash_escapes: false,
        dialect: &TrinoDialect,
    };

    fn from_connection(parts: ConnectionParts) -> Result<Self> {
        config::parse_config(parts)
    }

    fn open_session(
        &self,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Rc<dyn Session>> {
        Ok(Rc::new(TrinoSession::from_config(self, origin, context)?))
    }
}
