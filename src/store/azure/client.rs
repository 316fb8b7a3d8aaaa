//! Builds the client for an Azure container.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};

use super::config::{AzureConfig, AzureHost};
use super::delete::BlobDeleter;
use crate::error::{Error, Result};
use crate::net::{NetworkTimeouts, install_crypto_provider};
use crate::secret::Secret;
use crate::store::address::{StoreAddress, validate_endpoint};
use crate::store::backend::{StoreConnector, TempDirProvider};
use crate::store::object::ObjectStore;
use crate::store::object_store_adapter::{
    KeyEncodingConnector, ObjectStoreAdapter, build_retry_config, build_timeout_settings,
};

const AZURE_DOMAINS: [&str; 4] = [
    ".core.windows.net",
    ".core.chinacloudapi.cn",
    ".core.usgovcloudapi.net",
    ".fabric.microsoft.com",
];

pub(super) struct AzureConnector(pub(super) AzureConfig);

#[async_trait]
impl StoreConnector for AzureConnector {
    async fn open_store(
        &self,
        address: &StoreAddress,
        _: &TempDirProvider<'_>,
    ) -> Result<Arc<dyn ObjectStore>> {
        Ok(Arc::new(build_store(&self.0, address)?))
    }
}

fn build_store(config: &AzureConfig, address: &StoreAddress) -> Result<ObjectStoreAdapter> {
    install_crypto_provider();
    let timeouts = NetworkTimeouts::from_env()?;
    let mut builder = create_builder(config);
    if let Some(host) = &address.host {
        builder = apply_uri_host(builder, host)?;
    }
    let mut allow_http = false;
    if let Some(endpoint) = builder.get_config_value(&AzureConfigKey::Endpoint) {
        validate_endpoint(&endpoint)?;
        allow_http = endpoint.starts_with("http://");
    }
    for (key, value) in build_timeout_settings(timeouts) {
        builder = builder.with_config(AzureConfigKey::Client(key), value);
    }
    let builder = builder
        .with_container_name(&address.bucket)
        .with_allow_http(allow_http)
        .with_http_connector(KeyEncodingConnector)
        .with_retry(build_retry_config(timeouts));
    let client = builder.clone().build().map_err(invalid_config_error)?;
    let deleter = BlobDeleter::new(&builder, &client, &address.bucket, timeouts)
        .map_err(invalid_config_error)?;
    Ok(ObjectStoreAdapter::new(address, client).with_deleter(deleter))
}

fn invalid_config_error(source: object_store::Error) -> Error {
    Error::validation_error(format!("Azure is not set up: {source}")).with_hint(
        "give a connection, or set AZURE_STORAGE_CONNECTION_STRING or AZURE_STORAGE_ACCOUNT_NAME",
    )
}

fn create_builder(config: &AzureConfig) -> MicrosoftAzureBuilder {
    let mut builder = if config.has_credentials() {
        MicrosoftAzureBuilder::new()
    } else {
        MicrosoftAzureBuilder::from_env()
    };
    for (key, value) in [
        (AzureConfigKey::AccountName, config.account_name.as_deref()),
        (AzureConfigKey::Endpoint, config.endpoint.as_deref()),
        (
            AzureConfigKey::AccessKey,
            config.account_key.as_ref().map(Secret::expose),
        ),
        (
            AzureConfigKey::SasKey,
            config.sas_token.as_ref().map(Secret::expose),
        ),
        (AzureConfigKey::AuthorityId, config.tenant_id.as_deref()),
        (AzureConfigKey::ClientId, config.client_id.as_deref()),
        (
            AzureConfigKey::ClientSecret,
            config.client_secret.as_ref().map(Secret::expose),
        ),
        (
            AzureConfigKey::SkipSignature,
            config.is_anonymous.then_some("true"),
        ),
        (
            AzureConfigKey::UseEmulator,
            config.uses_emulator.then_some("true"),
        ),
    ] {
        if let Some(value) = value {
            builder = builder.with_config(key, value);
        }
    }
    builder
}

/// Applies the account and the endpoint of a URI such as `abfss://container@host/`. A configured endpoint is kept.
fn apply_uri_host(mut builder: MicrosoftAzureBuilder, host: &str) -> Result<MicrosoftAzureBuilder> {
    let AzureHost {
        account_name,
        endpoint,
    } = AzureHost::new(host, None);
    if let Some(configured_account) = builder.get_config_value(&AzureConfigKey::AccountName)
        && configured_account != account_name
    {
        return Err(Error::validation_error(format!(
            "the URI names the Azure account {account_name:?}, but the credentials are for {configured_account:?}"
        )));
    }
    if let Some(endpoint) = endpoint
        && builder
            .get_config_value(&AzureConfigKey::Endpoint)
            .is_none()
    {
        // A token from the environment is sent only to Azure, whatever host a URI names.
        if !AZURE_DOMAINS
            .iter()
            .any(|domain| endpoint.ends_with(domain))
        {
            return Err(Error::validation_error(format!(
                "{host:?} is not a host of Azure Storage"
            ))
            .with_hint("give another server's address in the connection, or as endpoint_url"));
        }
        builder = builder.with_endpoint(endpoint);
    }
    Ok(builder.with_account(account_name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uri_host_must_match_account_and_azure_domain() {
        let builder = || MicrosoftAzureBuilder::new().with_account("acct");
        let configured = apply_uri_host(builder(), "acct.dfs.core.windows.net").unwrap();
        let endpoint = configured.get_config_value(&AzureConfigKey::Endpoint);
        assert_eq!(
            endpoint.as_deref(),
            Some("https://acct.blob.core.windows.net")
        );
        assert!(apply_uri_host(builder(), "other.dfs.core.windows.net").is_err());
        assert!(apply_uri_host(builder(), "acct.storage.example").is_err());
    }
}
