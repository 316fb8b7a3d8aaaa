//! The open stores of a run.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::address::StoreAddress;
use super::backend::{SharedConnector, StoreBackend, TempDirProvider};
use super::credentials::StoreCredentials;
use super::location::Location;
use super::object::ObjectStore;
use crate::error::Result;

/// Opens each store once for each set of credentials.
#[derive(Default)]
pub(crate) struct StorePool(
    Mutex<HashMap<(StoreCredentials, &'static StoreBackend), ConnectorStores>>,
);

/// A connector, and the stores that it has opened.
struct ConnectorStores {
    connector: SharedConnector,
    stores: HashMap<StoreAddress, Arc<dyn ObjectStore>>,
}

impl StorePool {
    /// The store that contains `location`. `get_temp_dir` is called only by a store that needs a directory.
    pub(crate) async fn open_store(
        &self,
        credentials: &StoreCredentials,
        location: &Location,
        get_temp_dir: &TempDirProvider<'_>,
    ) -> Result<Arc<dyn ObjectStore>> {
        let mut connectors = self.0.lock().await;
        let backend = location.backend();
        let ConnectorStores { connector, stores } =
            match connectors.entry((credentials.clone(), backend)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(ConnectorStores {
                    connector: credentials.create_connector(backend)?,
                    stores: HashMap::new(),
                }),
            };
        if let Some(store) = stores.get(location.address()) {
            return Ok(store.clone());
        }
        let store = connector
            .open_store(location.address(), get_temp_dir)
            .await?;
        stores.insert(location.address().clone(), store.clone());
        Ok(store)
    }

    /// Aborts the unfinished writes of every open store.
    pub(crate) async fn abort_writes(&self) {
        let stores: Vec<_> = self
            .0
            .lock()
            .await
            .values()
            .flat_map(|entry| entry.stores.values().cloned())
            .collect();
        futures::future::join_all(stores.iter().map(|store| store.abort_writes())).await;
    }
}
