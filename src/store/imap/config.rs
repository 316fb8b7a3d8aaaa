//! The server and the credentials, from a URL, a job file, an Airflow connection and the environment.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_rustls::TlsConnector;

use super::connection::{MailCredentials, MailServer};
use super::mailbox_url::{CREDENTIALS_HINT, MailAuthority};
use super::oauth::TokenRequest;
use super::store::ImapStore;
use crate::airflow::Connection;
use crate::env::read_variable;
use crate::error::{Error, Result};
use crate::net::{NetworkTimeouts, TlsVerifyMode, build_tls_config};
use crate::secret::Secret;
use crate::store::address::StoreAddress;
use crate::store::backend::{
    BackendOptions, SharedConnector, StoreConnector, TempDirProvider, deserialize_non_empty,
    find_first_set_key,
};
use crate::store::object::ObjectStore;

const DEFAULT_PORT: u16 = 993;
const PASSWORD_VARIABLE: &str = "TABLEFILE_IMAP_PASSWORD";
const TOKEN_VARIABLE: &str = "TABLEFILE_IMAP_TOKEN";

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub(in crate::store) struct ImapOptions {
    /// Set from a source's `password`.
    #[serde(skip)]
    pub password: Option<Secret>,
    /// IMAP: an OAuth 2 access token, in place of a password.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    access_token: Option<Secret>,
}

impl BackendOptions for ImapOptions {
    fn find_configured_key(&self) -> Option<&'static str> {
        find_first_set_key(&[
            ("password", self.password.is_some()),
            ("access_token", self.access_token.is_some()),
        ])
    }

    fn accepts_endpoint_url(&self) -> bool {
        false
    }

    fn create_connector(&self, _endpoint_url: Option<&str>) -> Result<SharedConnector> {
        Ok(Arc::new(ImapConfig {
            credentials: select_credentials(self.access_token.clone(), self.password.clone()),
            ..ImapConfig::default()
        }))
    }
}

/// What a connection or a job file adds to a URL.
#[derive(Default)]
pub(super) struct ImapConfig {
    connection_id: String,
    /// The only host that may receive the credentials. `None` allows any.
    host: Option<String>,
    port: Option<u16>,
    user: Option<String>,
    credentials: Option<MailCredentials>,
    /// Takes precedence over `credentials`.
    token_request: Option<TokenRequest>,
    ca_bundle: Option<String>,
}

impl ImapConfig {
    /// Reads a connection of the type `imap`.
    pub(super) fn from_connection(connection: Option<&Connection>) -> Result<Self> {
        let Some(connection) = connection else {
            return Ok(Self::default());
        };
        let extras = &connection.extras;
        // With these, Airflow's hook connects without TLS or without verification.
        for (name, insecure_value) in [("use_ssl", "false"), ("ssl_context", "none")] {
            if extras
                .get_string(name)
                .is_some_and(|value| value.eq_ignore_ascii_case(insecure_value))
            {
                return Err(Error::validation_error(format!(
                    "connection {:?} sets {name} to {insecure_value}, but IMAP always uses TLS with a verified certificate",
                    connection.id
                ))
                .with_hint(format!("remove {name}; for a private CA, set the extra ca_bundle to its PEM file")));
            }
        }
        let token = extras.get_string("access_token").map(Secret::from);
        Ok(Self {
            connection_id: connection.id.clone(),
            host: connection.host.clone(),
            port: connection.port,
            user: connection.login.clone(),
            credentials: select_credentials(token, connection.password.clone()),
            token_request: TokenRequest::from_connection(connection)?,
            ca_bundle: extras.get_string("ca_bundle"),
        })
    }

    async fn resolve_credentials(&self) -> Result<MailCredentials> {
        if let Some(request) = &self.token_request {
            let token = request.fetch_token(self.ca_bundle.as_deref()).await?;
            return Ok(MailCredentials::Token(token));
        }
        let read_secret = |name| read_variable(name).map(Secret::from);
        self.credentials
            .clone()
            .or_else(|| {
                select_credentials(read_secret(TOKEN_VARIABLE), read_secret(PASSWORD_VARIABLE))
            })
            .ok_or_else(|| {
                Error::validation_error("the IMAP password or token is not set")
                    .with_hint(CREDENTIALS_HINT)
            })
    }

    async fn resolve_server(&self, authority: MailAuthority) -> Result<MailServer> {
        if let (Some(expected), Some(actual)) = (&self.host, &authority.host)
            && !expected.eq_ignore_ascii_case(actual)
        {
            let message = format!(
                "connection {:?} is for {expected:?}, not {actual:?}",
                self.connection_id
            );
            return Err(Error::validation_error(message));
        }
        let missing_part_error = |part| {
            Error::validation_error(format!("the IMAP {part} is not set")).with_hint(
                "write imaps://user@host/INBOX, or name an imap connection with input_conn_id",
            )
        };
        let host = authority
            .host
            .or_else(|| self.host.clone())
            .ok_or_else(|| missing_part_error("host"))?;
        let user = authority
            .user
            .or_else(|| self.user.clone())
            .ok_or_else(|| missing_part_error("user"))?;
        let credentials = self.resolve_credentials().await?;
        let tls_config =
            build_tls_config(TlsVerifyMode::VerifyFull, self.ca_bundle.as_deref(), None)?;
        Ok(MailServer {
            host,
            port: authority.port.or(self.port).unwrap_or(DEFAULT_PORT),
            user,
            credentials,
            tls_connector: TlsConnector::from(Arc::new(tls_config)),
            timeouts: NetworkTimeouts::from_env()?,
        })
    }
}

#[async_trait]
impl StoreConnector for ImapConfig {
    async fn open_store(
        &self,
        address: &StoreAddress,
        _get_temp_dir: &TempDirProvider<'_>,
    ) -> Result<Arc<dyn ObjectStore>> {
        let authority = address.host.as_deref().and_then(MailAuthority::parse_text);
        let server = self
            .resolve_server(authority.expect("the authority was validated with its URL"))
            .await?;
        Ok(Arc::new(ImapStore::new(server, address.clone())))
    }
}

fn select_credentials(token: Option<Secret>, password: Option<Secret>) -> Option<MailCredentials> {
    token
        .map(MailCredentials::Token)
        .or(password.map(MailCredentials::Password))
}
