//! The credentials and endpoint for GCS, from a job file, an Airflow connection or the environment.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::gcp::{GoogleCloudStorage, GoogleCloudStorageBuilder, GoogleConfigKey};
use schemars::JsonSchema;
use serde::Deserialize;

use super::auth::{
    GoogleTokenSource, is_federated_or_impersonated, read_default_google_credentials,
};
use crate::airflow::Connection;
use crate::env::read_variable;
use crate::error::{Error, Result};
use crate::net::{NetworkTimeouts, install_crypto_provider};
use crate::secret::Secret;
use crate::store::address::{StoreAddress, add_default_scheme};
use crate::store::backend::{
    BackendOptions, SharedConnector, StoreConnector, TempDirProvider, deserialize_non_empty,
    find_first_set_key,
};
use crate::store::object::ObjectStore;
use crate::store::object_store_adapter::{
    KeyEncodingConnector, ObjectStoreAdapter, build_retry_config, build_timeout_settings,
};

/// Extras that select other credentials, in ways that are not implemented.
const UNSUPPORTED_EXTRAS: [&str; 3] = ["impersonation_chain", "key_secret_name", "idp_issuer_url"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub(in crate::store) struct GcsOptions {
    /// GCS: a service account's key, as JSON text.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    service_account_key: Option<Secret>,
    /// GCS: the file that holds a service account's key.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    service_account_file: Option<String>,
}

impl BackendOptions for GcsOptions {
    fn find_configured_key(&self) -> Option<&'static str> {
        find_first_set_key(&[
            ("service_account_key", self.service_account_key.is_some()),
            ("service_account_file", self.service_account_file.is_some()),
        ])
    }

    fn create_connector(&self, endpoint_url: Option<&str>) -> Result<SharedConnector> {
        Ok(Arc::new(GcsConfig {
            service_account_key: self.service_account_key.clone(),
            service_account_file: self.service_account_file.clone(),
            endpoint_url: endpoint_url.map(str::to_owned),
            is_anonymous: false,
        }))
    }
}

/// How to connect to GCS. It deserializes from the extras of an Airflow connection.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct GcsConfig {
    #[serde(rename = "keyfile_dict")]
    service_account_key: Option<Secret>,
    #[serde(rename = "key_path")]
    service_account_file: Option<String>,
    endpoint_url: Option<String>,
    is_anonymous: bool,
}

impl GcsConfig {
    /// Reads a connection of the type `google_cloud_platform`.
    pub(super) fn from_connection(connection: &Connection) -> Result<Self> {
        let hint = "use keyfile_dict, key_path or credential_config_file, or none of them for Google's default credentials";
        connection.reject_extras(&UNSUPPORTED_EXTRAS, hint)?;
        let mut config: Self = connection
            .extras
            .parse(&format!("connection {:?}", connection.id))?;
        // This extra is a credential file's content or its path.
        match connection.extras.get_string("credential_config_file") {
            Some(json) if json.starts_with('{') => config.service_account_key = Some(json.into()),
            Some(path) => config.service_account_file = Some(path),
            None => {}
        }
        Ok(config)
    }

    /// Google's default credentials, or the emulator that `STORAGE_EMULATOR_HOST` names.
    pub(super) fn from_env() -> Self {
        let emulator_url =
            read_variable("STORAGE_EMULATOR_HOST").map(|host| add_default_scheme(&host, "http"));
        Self {
            is_anonymous: emulator_url.is_some(),
            endpoint_url: emulator_url,
            ..Self::default()
        }
    }

    /// The source of tokens, if the credentials are of a type that the `object_store` crate cannot read.
    fn create_token_source(
        &self,
        builder: &GoogleCloudStorageBuilder,
    ) -> Result<Option<GoogleTokenSource>> {
        let has_own_variable = [
            GoogleConfigKey::ServiceAccount,
            GoogleConfigKey::ServiceAccountKey,
        ]
        .iter()
        .any(|key| builder.get_config_value(key).is_some());
        // The crate reports a file that cannot be read, and a key that is set beside a file.
        let json = match (&self.service_account_key, &self.service_account_file) {
            _ if self.is_anonymous || has_own_variable => None,
            (Some(_), Some(_)) => None,
            (Some(json), None) => Some(json.clone()),
            (None, Some(path)) => std::fs::read_to_string(path).ok().map(Secret::from),
            (None, None) => read_default_google_credentials()?,
        };
        json.filter(is_federated_or_impersonated)
            .map(|json| GoogleTokenSource::from_json(&json, "the credentials for GCS", None))
            .transpose()
    }

    fn build_client(&self, bucket: &str) -> Result<GoogleCloudStorage> {
        install_crypto_provider();
        let timeouts = NetworkTimeouts::from_env()?;
        // Configured credentials must not be mixed with those in the environment.
        let has_credentials = self.service_account_key.is_some()
            || self.service_account_file.is_some()
            || self.is_anonymous;
        let mut builder = if has_credentials {
            GoogleCloudStorageBuilder::new()
        } else {
            GoogleCloudStorageBuilder::from_env()
        };
        if let Some(token_source) = self.create_token_source(&builder)? {
            builder = builder.with_credentials(Arc::new(token_source));
        } else {
            if let Some(key) = &self.service_account_key {
                builder = builder.with_service_account_key(key.expose());
            }
            if let Some(path) = &self.service_account_file {
                builder = builder.with_service_account_path(path);
            }
        }
        for (key, value) in [
            (GoogleConfigKey::BaseUrl, self.endpoint_url.as_deref()),
            (
                GoogleConfigKey::SkipSignature,
                self.is_anonymous.then_some("true"),
            ),
        ] {
            if let Some(value) = value {
                builder = builder.with_config(key, value);
            }
        }
        for (key, value) in build_timeout_settings(timeouts) {
            builder = builder.with_config(GoogleConfigKey::Client(key), value);
        }
        builder
            .with_bucket_name(bucket)
            .with_http_connector(KeyEncodingConnector)
            .with_disable_bulk_delete(true)
            .with_retry(build_retry_config(timeouts))
            .build()
            .map_err(|source| invalid_config_error(&source))
    }
}

#[async_trait]
impl StoreConnector for GcsConfig {
    async fn open_store(
        &self,
        address: &StoreAddress,
        _: &TempDirProvider<'_>,
    ) -> Result<Arc<dyn ObjectStore>> {
        Ok(Arc::new(ObjectStoreAdapter::new(
            address,
            self.build_client(&address.bucket)?,
        )))
    }
}

fn invalid_config_error(source: &object_store::Error) -> Error {
    // A parse error may quote the key, so the message ends before its first quotation mark.
    let message = source.to_string();
    let reason = message.split('"').next().unwrap_or_default();
    Error::validation_error(format!("GCS is not set up: {reason}")).with_hint(
        "give a connection with keyfile_dict or key_path, or set GOOGLE_APPLICATION_CREDENTIALS",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_config(text: &str) -> Result<GcsConfig> {
        GcsConfig::from_connection(&Connection::parse("gcp", text).unwrap())
    }

    #[test]
    fn from_connection_reads_key_object_as_json() {
        let config =
            parse_config(r#"{"extra": {"keyfile_dict": {"a": 1}, "is_anonymous": "False"}}"#)
                .unwrap();
        assert_eq!(config.service_account_key, Some(r#"{"a":1}"#.into()));
        assert!(!config.is_anonymous);
    }

    #[test]
    fn from_connection_rejects_impersonation() {
        let error = parse_config("google-cloud-platform://?impersonation_chain=other")
            .err()
            .unwrap();
        assert!(error.to_string().contains("impersonation_chain"));
    }
}
