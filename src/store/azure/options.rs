//! The job-file keys for Azure.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::client::AzureConnector;
use super::config::{AzureConfig, AzureHost};
use crate::error::Result;
use crate::secret::Secret;
use crate::store::backend::{
    BackendOptions, SharedConnector, deserialize_non_empty, find_first_set_key,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub(in crate::store) struct AzureOptions {
    /// Azure: the storage account.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    account_name: Option<String>,
    /// Azure: the account's key.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    account_key: Option<Secret>,
    /// Azure: a shared access signature.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    sas_token: Option<Secret>,
    /// Azure: the account, its key and its endpoint in one.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    connection_string: Option<Secret>,
}

impl AzureOptions {
    fn build_config(&self, endpoint_url: Option<&str>) -> Result<AzureConfig> {
        let mut config = AzureConfig::default();
        if let Some(connection_string) = &self.connection_string {
            config.apply_connection_string(connection_string.expose())?;
            return Ok(config);
        }
        if let Some(endpoint_url) = endpoint_url {
            config.apply_host(AzureHost::new(endpoint_url, None));
        }
        config.account_name = self.account_name.clone().or(config.account_name);
        match &self.account_key {
            Some(key) if AzureConfig::is_sas_token(key) => config.sas_token = Some(key.clone()),
            key => config.account_key = key.clone(),
        }
        if let Some(token) = &self.sas_token {
            config.apply_sas_token(token, self.account_name.as_deref());
        }
        Ok(config)
    }
}

impl BackendOptions for AzureOptions {
    fn find_configured_key(&self) -> Option<&'static str> {
        find_first_set_key(&[
            ("account_name", self.account_name.is_some()),
            ("account_key", self.account_key.is_some()),
            ("sas_token", self.sas_token.is_some()),
            ("connection_string", self.connection_string.is_some()),
        ])
    }

    fn create_connector(&self, endpoint_url: Option<&str>) -> Result<SharedConnector> {
        Ok(Arc::new(AzureConnector(self.build_config(endpoint_url)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::airflow::Connection;

    #[test]
    fn options_and_connection_give_equal_config() {
        let options: AzureOptions =
            serde_json::from_str(r#"{"account_name": "acct", "account_key": "a2V5"}"#).unwrap();
        let connection =
            r#"{"login": "acct", "password": "a2V5", "host": "http://127.0.0.1:10000/other"}"#;
        assert_eq!(
            options
                .build_config(Some("http://127.0.0.1:10000/other"))
                .unwrap(),
            AzureConfig::from_connection(&Connection::parse("blob", connection).unwrap()).unwrap()
        );
    }
}
