//! HTTP servers, which can only be read.

mod config;
mod store;

use std::sync::Arc;

use self::config::HttpConfig;
pub(super) use self::config::HttpOptions;
use super::address::{StoreAddress, StoreUri};
use super::backend::{StoreBackend, StoreCapabilities};
use crate::error::{Error, Result};

/// The backend of `http://` and `https://` URLs.
pub static HTTP_BACKEND: StoreBackend = StoreBackend {
    name: "http",
    schemes: &["https", "http"],
    capabilities: StoreCapabilities {
        supports_listing: false,
        supports_writes: false,
        has_buckets: false,
        has_directories: false,
    },
    display_name: "an HTTP server",
    path_syntax: "https://host/path",
    connection_types: &["http", "https", "generic"],
    parse_uri: parse_url,
    create_connector: |connection| Ok(Arc::new(HttpConfig::from_connection(connection)?)),
};

/// The key is the URL's path and its fragment, which can be a sheet number.
fn parse_url(uri: &StoreUri<'_>) -> Result<(StoreAddress, String)> {
    let url = url::Url::parse(&format!("{}://{}", uri.scheme, uri.rest)).map_err(|source| {
        Error::validation_error(format!("{} is not a valid URL: {source}", uri.setting))
    })?;
    let has_user_info = !url.username().is_empty() || url.password().is_some();
    let address = StoreAddress {
        uri_prefix: format!("{}/", url.origin().ascii_serialization()),
        user_info: has_user_info
            .then(|| format!("{}:{}", url.username(), url.password().unwrap_or_default()).into()),
        query: url.query().map(Into::into),
        ..StoreAddress::default()
    };
    let path = &url.path()[1..];
    let key = match url.fragment() {
        Some(fragment) => format!("{path}#{fragment}"),
        None => path.to_owned(),
    };
    Ok((address, key))
}
