//! The credentials for Google's APIs, and the bearer tokens that they yield.

use std::sync::Arc;

use object_store::gcp::{GcpCredentialProvider, GoogleCloudStorageBuilder};

use super::config::BigQueryConfig;
use crate::error::{Error, Result};
use crate::net::install_crypto_provider;
use crate::runtime::RunContext;
use crate::secret::Secret;
use crate::sink::warehouse::connection_parts::{ConnectionOrigin, read_secret};
use crate::sink::warehouse::rest_client::RestClient;
use crate::store::{GoogleTokenSource, read_default_google_credentials};

pub(super) enum GoogleCredentials {
    /// No `Authorization` header, as for an emulator.
    Anonymous,
    AccessToken(Secret),
    CredentialFile(Box<GoogleTokenSource>),
    /// The instance's service account.
    MetadataServer(GcpCredentialProvider),
}

impl GoogleCredentials {
    /// Credentials from the environment are used only if `is_google_endpoint` is true.
    pub(super) fn from_config(
        config: &BigQueryConfig,
        is_google_endpoint: bool,
        origin: &ConnectionOrigin,
    ) -> Result<Self> {
        let configured_key = read_secret(
            config.keyfile_dict.as_ref(),
            config.key_path.as_deref(),
            "key_path",
        )?;
        if let Some(token) = &config.access_token {
            return Ok(Self::AccessToken(token.clone()));
        }
        let ca_bundle = origin.parse_ca_bundle(config.verify.as_deref())?;
        let parse_file = |json, subject| {
            GoogleTokenSource::from_json(&json, subject, ca_bundle)
                .map(|source| Self::CredentialFile(Box::new(source)))
        };
        if let Some(json) = configured_key {
            return parse_file(json, "keyfile_dict or key_path");
        }
        if !is_google_endpoint || config.is_anonymous {
            return Ok(Self::Anonymous);
        }
        if let Some(json) = read_default_google_credentials()? {
            return parse_file(json, "Google's default credentials");
        }
        install_crypto_provider();
        // object_store exposes its credential chain only through a store.
        let store = GoogleCloudStorageBuilder::from_env()
            .with_bucket_name("unused")
            .build()
            .map_err(|_| {
                Error::validation_error("Google's default credentials cannot be read")
                    .with_hint("set key_path or keyfile_dict")
            })?;
        Ok(Self::MetadataServer(store.credentials().clone()))
    }

    /// The project of a service account.
    pub(super) fn project_id(&self) -> Option<&str> {
        let Self::CredentialFile(source) = self else {
            return None;
        };
        source.project_id()
    }

    /// Returns a bearer token that is valid for at least some minutes, or `None` for anonymous access.
    pub(super) fn fetch_token(&self, client: &RestClient) -> Result<Option<Secret>> {
        match self {
            Self::Anonymous => Ok(None),
            Self::AccessToken(token) => Ok(Some(token.clone())),
            Self::CredentialFile(source) => {
                client.context().block_on(source.fetch_token()).map(Some)
            }
            Self::MetadataServer(provider) => client.context().block_on(async {
                let credential = provider.get_credential().await.map_err(|source| {
                    Error::infrastructure_error(format!(
                        "no Google credentials were found: {source}"
                    ))
                    .with_hint("set key_path or keyfile_dict, or GOOGLE_APPLICATION_CREDENTIALS")
                })?;
                Ok(Some(credential.bearer.as_str().into()))
            }),
        }
    }
}

/// A new bearer token of the service account whose JSON key is `key_json`, the value of `setting`.
pub fn fetch_service_account_token(
    key_json: &Secret,
    setting: &str,
    context: &Arc<RunContext>,
) -> Result<Secret> {
    context.block_on(GoogleTokenSource::from_json(key_json, setting, None)?.fetch_token())
}
