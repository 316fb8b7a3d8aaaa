//! Azure Blob Storage.

mod client;
mod config;
mod delete;
mod options;

use std::sync::Arc;

use self::client::AzureConnector;
use self::config::AzureConfig;
pub(super) use self::options::AzureOptions;
use super::address::{StoreAddress, StoreUri};
use super::backend::{StoreBackend, StoreCapabilities};
use crate::error::Result;

/// The backend of `az://` URIs and their equivalents.
pub static AZURE_BACKEND: StoreBackend = StoreBackend {
    name: "azure",
    schemes: &["az", "abfs", "abfss", "wasb", "wasbs"],
    capabilities: StoreCapabilities::BUCKET,
    display_name: "Azure Blob Storage",
    path_syntax: "az://container/key",
    connection_types: &["wasb", "adls"],
    parse_uri,
    create_connector: |connection| {
        let config = connection.map_or_else(AzureConfig::from_env, AzureConfig::from_connection)?;
        Ok(Arc::new(AzureConnector(config)))
    },
};

/// Parses `container/key` or `container@host/key`. The address keeps the scheme as it was written.
fn parse_uri(uri: &StoreUri<'_>) -> Result<(StoreAddress, String)> {
    let (authority, key) = uri.split_authority();
    let Some((container, host)) = authority.split_once('@') else {
        return uri.parse_bucket_and_key(uri.scheme);
    };
    uri.validate_bucket(container)?;
    uri.validate_bucket(host)?;
    let address = StoreAddress {
        uri_prefix: format!("{}://{authority}/", uri.scheme),
        bucket: container.to_owned(),
        host: Some(host.to_owned()),
        ..StoreAddress::default()
    };
    Ok((address, key.to_owned()))
}
