//! What a backend declares in order to be registered.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;

use super::address::{StoreAddress, StoreUri};
use super::object::ObjectStore;
use crate::airflow::Connection;
use crate::error::Result;

/// What the stores of a backend can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoreCapabilities {
    /// Prefixes can be listed. Without it, every path names one object.
    pub supports_listing: bool,
    /// Objects can be written and deleted.
    pub supports_writes: bool,
    /// Keys are in buckets, and a missing bucket is an error of its own.
    pub has_buckets: bool,
    /// Directories exist apart from the keys of objects, so a listing enters subdirectories only on request.
    pub has_directories: bool,
}

impl StoreCapabilities {
    /// The capabilities of a cloud object store.
    pub(super) const BUCKET: Self = Self {
        supports_listing: true,
        supports_writes: true,
        has_buckets: true,
        has_directories: false,
    };
}

/// One kind of store. Backends are compared by name.
pub struct StoreBackend {
    /// The value of `kind` in a job file.
    pub name: &'static str,
    /// The URI schemes, of which the first is the canonical one.
    pub schemes: &'static [&'static str],
    /// What the backend's stores can do.
    pub capabilities: StoreCapabilities,
    /// The backend's name in messages.
    pub(super) display_name: &'static str,
    /// The form of a path, for messages.
    pub(super) path_syntax: &'static str,
    /// The Airflow connection types that the backend accepts, the preferred one first. Empty if it needs no connection.
    pub(super) connection_types: &'static [&'static str],
    /// Splits a URI into a store's address and a key.
    pub(super) parse_uri: fn(&StoreUri<'_>) -> Result<(StoreAddress, String)>,
    /// Reads an Airflow connection, or with `None` selects the backend's default credentials. It sends no request.
    pub(super) create_connector: fn(Option<&Connection>) -> Result<SharedConnector>,
}

impl PartialEq for StoreBackend {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for StoreBackend {}

impl Hash for StoreBackend {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for StoreBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Returns the run's temporary directory, which is created on the first call.
pub(super) type TempDirProvider<'a> = dyn Fn() -> Result<PathBuf> + Sync + 'a;

pub(super) type SharedConnector = Arc<dyn StoreConnector>;

/// Opens the stores of one backend with one set of credentials.
#[async_trait]
pub(super) trait StoreConnector: Send + Sync {
    /// Creates the client for a store. No request is sent until the store is used.
    async fn open_store(
        &self,
        address: &StoreAddress,
        get_temp_dir: &TempDirProvider<'_>,
    ) -> Result<Arc<dyn ObjectStore>>;
}

/// The keys of a job file that belong to one backend.
pub(super) trait BackendOptions {
    /// The name of a key that is set, if any is.
    fn find_configured_key(&self) -> Option<&'static str>;

    /// Whether the key `endpoint_url`, which backends share, applies.
    fn accepts_endpoint_url(&self) -> bool {
        true
    }

    /// Validates the options. It sends no request.
    fn create_connector(&self, endpoint_url: Option<&str>) -> Result<SharedConnector>;
}

/// Deserializes a job-file string and treats an empty one as not set, because an optional variable is often empty.
pub(super) fn deserialize_non_empty<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + From<String> + PartialEq,
{
    let value: Option<T> = serde::Deserialize::deserialize(deserializer)?;
    Ok(value.filter(|value| *value != T::from(String::new())))
}

/// The first key that is set, among pairs of a key and whether it is set.
pub(super) fn find_first_set_key(keys: &[(&'static str, bool)]) -> Option<&'static str> {
    keys.iter().find(|(_, is_set)| *is_set).map(|(key, _)| *key)
}
