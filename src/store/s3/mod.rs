//! Amazon S3, and servers that implement its API.

mod bucket;
mod client;
mod config;
mod connector;
mod interceptors;
mod store;
mod upload;

use std::sync::Arc;

pub use self::config::{AwsKeys, AwsRole, IncompleteAwsKeys, S3Config};
use self::connector::S3Connector;
pub(super) use self::connector::S3Options;
pub use self::connector::open_s3_bucket;
use super::backend::{StoreBackend, StoreCapabilities};

/// The backend of `s3://` URIs.
pub static S3_BACKEND: StoreBackend = StoreBackend {
    name: "s3",
    schemes: &["s3"],
    capabilities: StoreCapabilities::BUCKET,
    display_name: "S3",
    path_syntax: "s3://bucket/key",
    connection_types: &[
        "aws",
        "s3",
        "minio",
        "yandexcloud",
        "generic",
        "http",
        "https",
    ],
    parse_uri: |uri| uri.parse_bucket_and_key("s3"),
    create_connector: |connection| {
        let config = connection.map(S3Config::from_connection).transpose()?;
        Ok(Arc::new(S3Connector::new(config.unwrap_or_default())))
    },
};
