//! The account, endpoint and credentials for Azure, from an Airflow connection or the environment.

use serde::Deserialize;

use crate::airflow::Connection;
use crate::env::read_variable;
use crate::error::{Error, Result};
use crate::secret::Secret;

const UNSUPPORTED_EXTRAS: [&str; 2] = ["client_secret_auth_config", "proxies"];

/// How to connect to Azure Blob Storage.
#[derive(Debug, Default, PartialEq)]
pub(super) struct AzureConfig {
    pub account_name: Option<String>,
    pub endpoint: Option<String>,
    pub account_key: Option<Secret>,
    pub sas_token: Option<Secret>,
    pub tenant_id: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub is_anonymous: bool,
    /// Selects Azurite's account, which its documentation publishes.
    pub uses_emulator: bool,
}

/// The extras of an Airflow connection of the type `wasb` or `adls`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AzureExtras {
    connection_string: Option<Secret>,
    account_url: Option<String>,
    account_name: Option<String>,
    account_key: Option<Secret>,
    shared_access_key: Option<Secret>,
    sas_token: Option<Secret>,
    tenant_id: Option<String>,
    workload_identity_tenant_id: Option<String>,
    managed_identity_client_id: Option<String>,
    public_read: bool,
}

impl AzureConfig {
    /// Reads the variables of Azure's command-line tool.
    pub(super) fn from_env() -> Result<Self> {
        let mut config = Self {
            account_name: read_variable("AZURE_STORAGE_ACCOUNT"),
            account_key: read_variable("AZURE_STORAGE_KEY").map(Secret::from),
            ..Self::default()
        };
        if let Some(connection_string) = read_variable("AZURE_STORAGE_CONNECTION_STRING") {
            config.apply_connection_string(&connection_string)?;
        }
        Ok(config)
    }

    /// Reads a connection of the type `wasb` or `adls`.
    pub(super) fn from_connection(connection: &Connection) -> Result<Self> {
        let hint = "use a connection string, an account key, a SAS token or a client secret";
        connection.reject_extras(&UNSUPPORTED_EXTRAS, hint)?;
        let extras: AzureExtras = connection
            .extras
            .parse(&format!("connection {:?}", connection.id))?;
        let mut config = Self::default();
        if let Some(connection_string) = &extras.connection_string {
            config.apply_connection_string(connection_string.expose())?;
            return Ok(config);
        }
        if let Some(host) = &connection.host {
            config.apply_host(AzureHost::new(host, connection.port));
        }
        if let Some(url) = &extras.account_url {
            // A private endpoint's name need not start with the account's.
            let host = AzureHost::new(url, None);
            config.endpoint = host.endpoint;
            config.account_name.get_or_insert(host.account_name);
        }
        config.is_anonymous = extras.public_read;
        config.client_id = extras.managed_identity_client_id;
        if extras.tenant_id.is_some() {
            // The login and the password are those of an application.
            config.account_name = extras.account_name.or(config.account_name);
            config.client_id = connection.login.clone().or(config.client_id);
            config.client_secret = connection.password.clone();
        } else {
            config.account_name = extras
                .account_name
                .or(connection.login.clone())
                .or(config.account_name);
            match connection.password.clone() {
                Some(password) if Self::is_sas_token(&password) => {
                    config.sas_token = Some(password)
                }
                password => {
                    config.account_key =
                        extras.shared_access_key.or(password).or(extras.account_key)
                }
            }
        }
        config.tenant_id = extras.tenant_id.or(extras.workload_identity_tenant_id);
        if let Some(token) = &extras.sas_token {
            config.apply_sas_token(token, connection.login.as_deref());
        }
        Ok(config)
    }

    /// Whether a secret that is given in place of an account key is a shared access signature.
    pub(super) fn is_sas_token(secret: &Secret) -> bool {
        secret.expose().contains("sig=")
    }

    /// Whether credentials are configured, in which case those in the environment must not be mixed in.
    pub(super) fn has_credentials(&self) -> bool {
        self.account_key.is_some()
            || self.sas_token.is_some()
            || self.client_secret.is_some()
            || self.is_anonymous
            || self.uses_emulator
    }

    pub(super) fn apply_host(&mut self, host: AzureHost) {
        self.account_name = Some(host.account_name);
        self.endpoint = host.endpoint.or(self.endpoint.take());
    }

    /// `token` is a query string, or a URL that also names the endpoint. `account_name` overrides the URL's account.
    pub(super) fn apply_sas_token(&mut self, token: &Secret, account_name: Option<&str>) {
        match token.expose().split_once('?') {
            Some((url, query)) if url.contains("://") => {
                self.apply_host(AzureHost::new(url, None));
                if let Some(account_name) = account_name {
                    self.account_name = Some(account_name.to_owned());
                }
                self.sas_token = Some(query.into());
            }
            _ => self.sas_token = Some(token.clone()),
        }
    }

    pub(super) fn apply_connection_string(&mut self, connection_string: &str) -> Result<()> {
        let get_field = |name| find_connection_string_field(connection_string, name);
        if get_field("UseDevelopmentStorage").is_some() {
            self.uses_emulator = true;
            return Ok(());
        }
        let blob_endpoint = get_field("BlobEndpoint");
        let account_name = match (get_field("AccountName"), blob_endpoint) {
            (Some(account_name), _) => account_name.to_owned(),
            (None, Some(endpoint)) => AzureHost::new(endpoint, None).account_name,
            (None, None) => {
                let message =
                    "the Azure connection string has neither AccountName nor BlobEndpoint";
                return Err(Error::validation_error(message));
            }
        };
        if let Some(endpoint) = blob_endpoint {
            self.endpoint = Some(endpoint.trim_end_matches('/').to_owned());
        } else if let Some(suffix) = get_field("EndpointSuffix") {
            let protocol = get_field("DefaultEndpointsProtocol").unwrap_or("https");
            self.endpoint = Some(format!("{protocol}://{account_name}.blob.{suffix}"));
        }
        self.account_name = Some(account_name);
        if let Some(key) = get_field("AccountKey") {
            self.account_key = Some(key.into());
        }
        self.sas_token = get_field("SharedAccessSignature").map(Secret::from);
        Ok(())
    }
}

fn find_connection_string_field<'a>(connection_string: &'a str, name: &str) -> Option<&'a str> {
    connection_string
        .split(';')
        .filter_map(|field| field.trim().split_once('='))
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}

/// The account and the blob endpoint that a host name or a URL implies.
pub(super) struct AzureHost {
    pub account_name: String,
    /// `None` if the host is only an account name.
    pub endpoint: Option<String>,
}

impl AzureHost {
    /// The account is the URL's path, as with an emulator, or else the first label of the host name.
    pub(super) fn new(host: &str, port: Option<u16>) -> Self {
        let (scheme, rest) = host
            .trim_end_matches('/')
            .split_once("://")
            .unwrap_or(("https", host));
        let (host_name, path) = match rest.split_once('/') {
            Some((host_name, path)) => (host_name, Some(path)),
            None => (rest, None),
        };
        let first_label = host_name
            .split_once('.')
            .map_or(host_name, |(label, _)| label);
        let mut endpoint = format!("{scheme}://{}", host_name.replace(".dfs.", ".blob."));
        if let Some(port) = port {
            endpoint = format!("{endpoint}:{port}");
        }
        if let Some(path) = path {
            endpoint = format!("{endpoint}/{path}");
        }
        let is_endpoint = host.contains("://") || host_name.contains('.');
        Self {
            account_name: path.unwrap_or(first_label).to_owned(),
            endpoint: is_endpoint.then_some(endpoint),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_config(endpoint: Option<&str>) -> AzureConfig {
        AzureConfig {
            account_name: Some("acct".to_owned()),
            endpoint: endpoint.map(str::to_owned),
            ..AzureConfig::default()
        }
    }

    #[test]
    fn from_connection_reads_each_credential_form() {
        let example_endpoint = Some("https://acct.blob.example");
        for (text, expected) in [
            (
                r#"{"host":"acct","extra":{"account_url":"https://private.dfs.example/"}}"#,
                create_config(Some("https://private.blob.example")),
            ),
            (
                "wasb://acct:a2V5@",
                AzureConfig {
                    account_key: Some("a2V5".into()),
                    ..create_config(None)
                },
            ),
            (
                r#"{"host":"acct.dfs.core.windows.net","login":"app","password":"s","extra":{"tenant_id":"t"}}"#,
                AzureConfig {
                    client_id: Some("app".into()),
                    client_secret: Some("s".into()),
                    tenant_id: Some("t".into()),
                    ..create_config(Some("https://acct.blob.core.windows.net"))
                },
            ),
            (
                r#"{"host":"acct","extra":{"extra__wasb__sas_token":"sv=1&sig=x"}}"#,
                AzureConfig {
                    sas_token: Some("sv=1&sig=x".into()),
                    ..create_config(None)
                },
            ),
            (
                r#"{"extra":{"sas_token":"https://acct.blob.example/?sig=x"}}"#,
                AzureConfig {
                    sas_token: Some("sig=x".into()),
                    ..create_config(example_endpoint)
                },
            ),
            (
                r#"{"extra":{"connection_string":"AccountName=acct;AccountKey=a2V5==;EndpointSuffix=example"}}"#,
                AzureConfig {
                    account_key: Some("a2V5==".into()),
                    ..create_config(example_endpoint)
                },
            ),
        ] {
            let connection = Connection::parse("blob", text).unwrap();
            assert_eq!(
                AzureConfig::from_connection(&connection).unwrap(),
                expected,
                "{text}"
            );
        }
    }
}
