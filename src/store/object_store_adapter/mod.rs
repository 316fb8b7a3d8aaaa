//! An adapter over the clients of the `object_store` crate, which the Azure and GCS backends share.

mod config;
mod error;
mod listed_keys;
mod store;

pub(super) use config::{build_retry_config, build_timeout_settings};
pub(super) use listed_keys::KeyEncodingConnector;
pub(super) use store::{ObjectDeleter, ObjectStoreAdapter};
