//! What a backend gives the registry: its capabilities and its typed config.

use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use schemars::JsonSchema;

use super::connection_parts::{ConnectionOrigin, ConnectionParts};
use super::dialect::Dialect;
use super::placeholders::PlaceholderStyle;
use super::session::Session;
use crate::airflow::Connection;
use crate::error::Result;
use crate::runtime::RunContext;
use crate::store::{StoreBackend, StoreConnection};

/// The names and capabilities of a kind of database, all known without connecting.
#[derive(Clone, Copy)]
pub struct Backend {
    /// The name in messages.
    pub product_name: &'static str,
    /// The start of a URL, for hints. If it does not end in `//`, a URL needs no `//`.
    pub url_prefix: &'static str,
    /// The URL schemes and Airflow connection types. Hints show the last one.
    pub connection_types: &'static [&'static str],
    /// The connection types of another backend whose wire protocol this one uses.
    pub compatible_connection_types: &'static [&'static str],
    /// The extras that select an authentication method, each with the values that are implemented.
    pub auth_extras: &'static [(&'static str, &'static [&'static str])],
    /// Whether a URL's query may set `host` and `port`.
    pub allows_host_in_url_query: bool,
    /// The stores from which the database can load files itself.
    pub staging_stores: &'static [&'static StoreBackend],
    /// The hint for a `staging` location in any other store.
    pub staging_hint: &'static str,
    /// Whether the database's loader takes `load_options`.
    pub supports_load_options: bool,
    /// The syntax of bind parameters.
    pub placeholder_style: PlaceholderStyle,
    /// Whether a backslash escapes in every string literal.
    pub has_backslash_escapes: bool,
    /// The database's SQL.
    pub dialect: &'static dyn Dialect,
}

/// The typed connection settings of one backend. The properties of its JSON Schema are the valid keys.
pub trait BackendConfig: Sized + Clone + Debug + JsonSchema {
    /// The backend's names and capabilities.
    const BACKEND: Backend;

    /// Builds the config from a URL, a job file or an Airflow connection. It does no I/O and reads no variable.
    fn from_connection(parts: ConnectionParts) -> Result<Self>;

    /// Opens a session. `origin` names the connection in errors about its settings.
    fn open_session(
        &self,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Rc<dyn Session>>;

    /// Parses a URL that does not have the form of an Airflow connection URI. Returns `None` for one that does.
    fn parse_custom_url(_url: &str) -> Result<Option<Connection>> {
        Ok(None)
    }

    /// What messages show in place of the host, if the connection has none.
    fn server_name(&self) -> Option<&str> {
        None
    }

    /// What messages show in place of the URL's path, if the connection has none.
    fn database_name(&self) -> Option<&str> {
        None
    }

    /// The database's own credentials, if they can also write to the staging location.
    fn build_staging_connection(
        &self,
        _origin: &ConnectionOrigin,
    ) -> Result<Option<StoreConnection>> {
        Ok(None)
    }
}
