//! Opens the store of a server.

use std::sync::Arc;

use async_trait::async_trait;

use super::client::SftpClient;
use super::config::{SettingSource, SftpConfig, SftpOptions};
use super::endpoint::Endpoint;
use super::store::SftpStore;
use super::uri::Authority;
use crate::error::Result;
use crate::net::NetworkTimeouts;
use crate::store::address::StoreAddress;
use crate::store::backend::{
    BackendOptions, SharedConnector, StoreConnector, TempDirProvider, find_first_set_key,
};
use crate::store::object::ObjectStore;

impl BackendOptions for SftpOptions {
    fn find_configured_key(&self) -> Option<&'static str> {
        find_first_set_key(&[
            ("password", self.password.is_some()),
            ("private_key", self.private_key.is_some()),
            ("key_file", self.key_file.is_some()),
            (
                "private_key_passphrase",
                self.private_key_passphrase.is_some(),
            ),
            ("host_key", self.host_key.is_some()),
            ("known_hosts", self.known_hosts.is_some()),
        ])
    }

    fn accepts_endpoint_url(&self) -> bool {
        false
    }

    fn create_connector(&self, _endpoint_url: Option<&str>) -> Result<SharedConnector> {
        Ok(Arc::new(SftpConfig::new(
            self.clone(),
            SettingSource::JobFile,
        )?))
    }
}

#[async_trait]
impl StoreConnector for SftpConfig {
    async fn open_store(
        &self,
        address: &StoreAddress,
        _: &TempDirProvider<'_>,
    ) -> Result<Arc<dyn ObjectStore>> {
        let authority = Authority::from_address(address);
        self.validate_authority(&authority)?;
        let endpoint = Endpoint::from_config(self, authority)?;
        let client = SftpClient::new(address.clone(), endpoint, NetworkTimeouts::from_env()?);
        Ok(Arc::new(SftpStore::new(client)))
    }
}
