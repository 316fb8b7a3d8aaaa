//! Google Cloud Storage.

mod auth;
mod config;

use std::sync::Arc;

pub use self::auth::{GoogleTokenSource, read_default_google_credentials};
use self::config::GcsConfig;
pub(super) use self::config::GcsOptions;
use super::backend::{StoreBackend, StoreCapabilities};

/// The backend of `gs://` URIs.
pub static GCS_BACKEND: StoreBackend = StoreBackend {
    name: "gcs",
    schemes: &["gs", "gcs"],
    capabilities: StoreCapabilities::BUCKET,
    display_name: "Google Cloud Storage",
    path_syntax: "gs://bucket/key",
    connection_types: &["google_cloud_platform", "gcpbigquery"],
    parse_uri: |uri| uri.parse_bucket_and_key("gs"),
    create_connector: |connection| match connection {
        Some(connection) => Ok(Arc::new(GcsConfig::from_connection(connection)?)),
        None => Ok(Arc::new(GcsConfig::from_env())),
    },
};
