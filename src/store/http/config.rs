//! The headers and credentials to send to an HTTP server.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;

use super::store::HttpStore;
use crate::airflow::Connection;
use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::store::address::{StoreAddress, add_default_scheme};
use crate::store::backend::{BackendOptions, SharedConnector, StoreConnector, TempDirProvider};
use crate::store::object::ObjectStore;

const UNSUPPORTED_EXTRAS: [&str; 5] = ["verify", "verify_ssl", "cert", "proxies", "proxy"];
/// The extras that configure Airflow's own client, and are not headers.
const CLIENT_EXTRAS: [&str; 7] = [
    "timeout",
    "stream",
    "trust_env",
    "check_response",
    "allow_redirects",
    "max_redirects",
    "srv_lookup",
];
const DEFAULT_MAX_REDIRECT_COUNT: usize = 10;

/// The client's extras that have an effect here. An error status fails a run whatever `check_response` says.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ClientExtras {
    allow_redirects: Option<bool>,
    max_redirects: Option<usize>,
    srv_lookup: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub(in crate::store) struct HttpOptions {
    /// HTTP: sent with each request.
    #[schemars(extend("writeOnly" = true))]
    headers: Option<BTreeMap<String, Secret>>,
}

impl BackendOptions for HttpOptions {
    fn find_configured_key(&self) -> Option<&'static str> {
        self.headers.is_some().then_some("headers")
    }

    fn accepts_endpoint_url(&self) -> bool {
        false
    }

    fn create_connector(&self, _endpoint_url: Option<&str>) -> Result<SharedConnector> {
        let mut headers: Vec<_> = self.headers.clone().into_iter().flatten().collect();
        headers.retain(|(_, value)| !value.expose().is_empty());
        Ok(Arc::new(HttpConfig {
            headers,
            ..HttpConfig::default()
        }))
    }
}

/// What a connection adds to each request.
#[derive(Debug, Default)]
pub(super) struct HttpConfig {
    connection_id: String,
    /// The only host that may receive the headers and credentials. `None` allows any.
    host: Option<String>,
    headers: Vec<(String, Secret)>,
    /// `user:password`.
    basic_credentials: Option<Secret>,
    max_redirect_count: Option<usize>,
}

impl HttpConfig {
    /// Reads a connection of the type `http`, whose extras are headers.
    pub(super) fn from_connection(connection: Option<&Connection>) -> Result<Self> {
        let Some(connection) = connection else {
            return Ok(Self::default());
        };
        connection.reject_extras(
            &UNSUPPORTED_EXTRAS,
            "every extra of an HTTP connection is sent as a header",
        )?;
        let extras: ClientExtras = connection
            .extras
            .parse(&format!("connection {:?}", connection.id))?;
        if extras.srv_lookup {
            return Err(connection.unsupported_extra_error(
                "srv_lookup",
                "set the connection's host to the server's name",
            ));
        }
        let mut headers = Vec::new();
        for name in connection
            .extras
            .keys()
            .filter(|name| !CLIENT_EXTRAS.contains(name))
        {
            if let Some(value) = connection.extras.get_string(name) {
                headers.push((name.to_owned(), value.into()));
            }
        }
        let password = connection.password.as_ref().map_or("", Secret::expose);
        Ok(Self {
            connection_id: connection.id.clone(),
            host: connection.host.clone(),
            max_redirect_count: match extras.allow_redirects {
                Some(false) => Some(0),
                _ => extras.max_redirects,
            },
            headers,
            basic_credentials: connection
                .login
                .as_ref()
                .map(|user| format!("{user}:{password}").into()),
        })
    }

    /// The headers for requests to `origin`. The URL's `user_info` overrides the connection's credentials.
    fn build_headers(&self, origin: &str, user_info: Option<&Secret>) -> Result<HeaderMap> {
        if let Some(host) = &self.host
            && parse_host(host) != parse_host(origin)
        {
            let message = format!(
                "connection {:?} is for {host:?}, not {origin}",
                self.connection_id
            );
            return Err(Error::validation_error(message));
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            insert_sensitive_header(&mut headers, name, value.expose())?;
        }
        let credentials: Option<Vec<u8>> = match user_info {
            Some(user_info) => Some(percent_decode_str(user_info.expose()).collect()),
            None => self
                .basic_credentials
                .as_ref()
                .map(|credentials| credentials.expose().into()),
        };
        if let Some(credentials) = credentials {
            let value = format!("Basic {}", BASE64_STANDARD.encode(credentials));
            insert_sensitive_header(&mut headers, "authorization", &value)?;
        }
        Ok(headers)
    }
}

#[async_trait]
impl StoreConnector for HttpConfig {
    async fn open_store(
        &self,
        address: &StoreAddress,
        get_temp_dir: &TempDirProvider<'_>,
    ) -> Result<Arc<dyn ObjectStore>> {
        let origin = address.uri_prefix.trim_end_matches('/');
        let headers = self.build_headers(origin, address.user_info.as_ref())?;
        Ok(Arc::new(HttpStore::new(
            address,
            origin,
            headers,
            self.max_redirect_count
                .unwrap_or(DEFAULT_MAX_REDIRECT_COUNT),
            get_temp_dir()?,
        )?))
    }
}

fn parse_host(url: &str) -> Option<String> {
    url::Url::parse(&add_default_scheme(url, "http"))
        .ok()?
        .host_str()
        .map(str::to_owned)
}

fn insert_sensitive_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<()> {
    let (Ok(header_name), Ok(mut header_value)) =
        (HeaderName::try_from(name), HeaderValue::try_from(value))
    else {
        return Err(Error::validation_error(format!(
            "{name:?} cannot be sent as a header"
        )));
    };
    header_value.set_sensitive(true);
    headers.insert(header_name, header_value);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_config(text: &str) -> Result<HttpConfig> {
        HttpConfig::from_connection(Connection::parse("reports", text).as_ref())
    }

    #[test]
    fn headers_are_built_only_for_connection_host() {
        let config = parse_config("http://u:p@reports.example?X-Key=dummy&timeout=5").unwrap();
        let headers = config
            .build_headers("https://reports.example", None)
            .unwrap();
        assert_eq!(headers.len(), 2);
        assert_eq!(headers["authorization"], "Basic dTpw");
        assert_eq!(headers["x-key"], "dummy");
        assert!(config.build_headers("https://other.example", None).is_err());
    }

    #[test]
    fn url_credentials_override_connection_credentials() {
        let config = parse_config("http://other:dummy@").unwrap();
        let headers = config
            .build_headers("https://reports.example", Some(&"%75:p".into()))
            .unwrap();
        assert_eq!(headers["authorization"], "Basic dTpw");
    }
}
