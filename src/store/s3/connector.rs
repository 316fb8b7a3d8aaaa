//! Opens S3 buckets, and reads the job-file keys for S3.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::client::S3Client;
use super::config::{AwsKeys, IncompleteAwsKeys, S3Config};
use super::store::S3Store;
use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::store::address::{StoreAddress, add_default_scheme};
use crate::store::backend::{
    BackendOptions, SharedConnector, StoreConnector, TempDirProvider, deserialize_non_empty,
    find_first_set_key,
};
use crate::store::object::ObjectStore;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub(in crate::store) struct S3Options {
    /// S3: the bucket's region.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    region: Option<String>,
    /// S3: with secret_access_key.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    access_key_id: Option<Secret>,
    /// S3: with access_key_id.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    secret_access_key: Option<Secret>,
    /// S3: for temporary keys.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    session_token: Option<Secret>,
}

impl BackendOptions for S3Options {
    fn find_configured_key(&self) -> Option<&'static str> {
        find_first_set_key(&[
            ("region", self.region.is_some()),
            ("access_key_id", self.access_key_id.is_some()),
            ("secret_access_key", self.secret_access_key.is_some()),
            ("session_token", self.session_token.is_some()),
        ])
    }

    fn create_connector(&self, endpoint_url: Option<&str>) -> Result<SharedConnector> {
        let keys = AwsKeys::from_parts(
            self.access_key_id.clone(),
            self.secret_access_key.clone(),
            self.session_token.clone(),
        )
        .map_err(|IncompleteAwsKeys| {
            Error::validation_error("only one of access_key_id and secret_access_key is set")
                .with_hint("set both, or neither to use the AWS default chain")
        })?;
        Ok(Arc::new(S3Connector::new(S3Config {
            keys,
            region: self.region.clone(),
            endpoint: endpoint_url.map(|url| add_default_scheme(url, "https")),
            ..S3Config::default()
        })))
    }
}

/// All buckets of one connector share a client, and so the cached credentials of an assumed role.
pub(super) struct S3Connector {
    config: S3Config,
    client: OnceCell<S3Client>,
}

impl S3Connector {
    pub(super) fn new(config: S3Config) -> Self {
        Self {
            config,
            client: OnceCell::new(),
        }
    }
}

#[async_trait]
impl StoreConnector for S3Connector {
    async fn open_store(
        &self,
        address: &StoreAddress,
        _: &TempDirProvider<'_>,
    ) -> Result<Arc<dyn ObjectStore>> {
        let client = self
            .client
            .get_or_try_init(|| S3Client::new(&self.config))
            .await?;
        Ok(Arc::new(S3Store::new(client, &address.bucket)))
    }
}

/// Opens a bucket with credentials that are not the job's, such as those of a warehouse's stage.
pub async fn open_s3_bucket(config: &S3Config, bucket: &str) -> Result<Arc<dyn ObjectStore>> {
    Ok(Arc::new(S3Store::new(
        &S3Client::new(config).await?,
        bucket,
    )))
}
