//! The local file system.

mod list;
mod replaced_file;
mod store;

use std::sync::Arc;

use async_trait::async_trait;

use self::store::LocalStore;
use super::address::StoreAddress;
use super::backend::{
    BackendOptions, SharedConnector, StoreBackend, StoreCapabilities, StoreConnector,
    TempDirProvider,
};
use super::object::ObjectStore;
use crate::error::Result;

/// The backend of every path that has no scheme.
pub static LOCAL_BACKEND: StoreBackend = StoreBackend {
    name: "local",
    schemes: &[],
    capabilities: StoreCapabilities {
        supports_listing: true,
        supports_writes: true,
        has_buckets: false,
        has_directories: true,
    },
    display_name: "the local file system",
    path_syntax: "a path with no scheme",
    connection_types: &[],
    parse_uri: |uri| Ok((StoreAddress::default(), uri.rest.to_owned())),
    create_connector: |_| Ok(Arc::new(LocalConnector)),
};

/// The local file system has no job-file keys.
pub(super) struct LocalOptions;

impl BackendOptions for LocalOptions {
    fn find_configured_key(&self) -> Option<&'static str> {
        None
    }

    fn accepts_endpoint_url(&self) -> bool {
        false
    }

    fn create_connector(&self, _endpoint_url: Option<&str>) -> Result<SharedConnector> {
        Ok(Arc::new(LocalConnector))
    }
}

struct LocalConnector;

#[async_trait]
impl StoreConnector for LocalConnector {
    async fn open_store(
        &self,
        _: &StoreAddress,
        _: &TempDirProvider<'_>,
    ) -> Result<Arc<dyn ObjectStore>> {
        Ok(Arc::new(LocalStore))
    }
}
