//! Turns a URL, a job file's `connection` or an Airflow connection into a backend's typed config.

use std::fmt::{self, Display};
use std::rc::Rc;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use tablefile_reader::suggest_name;

use super::connection_entry::ConnectionKeys;
use super::connection_parts::{ConnectionOrigin, ConnectionParts, ConnectionSource};
use super::registry::{
    TableEntry, WarehouseConfig, WarehouseKind, find_kind_by_connection_type, find_kind_by_url,
};
use super::session::Session;
use crate::airflow::{Connection, ConnectionRef, Extras};
use crate::error::{Error, Result};
use crate::runtime::RunContext;
use crate::secret::Secret;

/// The database that a job names.
#[derive(Debug, Clone)]
pub struct WarehouseConnection(ConnectionState);

#[derive(Debug, Clone)]
enum ConnectionState {
    Resolved(Box<ResolvedConnection>),
    /// An Airflow connection, which is read only when it is needed, so that validation needs no credentials.
    Deferred {
        reference: ConnectionRef,
        expected_kind: Option<WarehouseKind>,
    },
}

/// A database whose settings are typed and validated.
#[derive(Debug, Clone)]
pub struct ResolvedConnection {
    /// The kind of database.
    pub kind: WarehouseKind,
    /// The backend's settings.
    pub config: WarehouseConfig,
    /// Names the connection in errors.
    pub origin: ConnectionOrigin,
    /// `host:port/database`, or as much of it as is set.
    address: String,
    /// The name of the database, if the connection has one.
    pub database: Option<String>,
}

/// A table in a database.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct WarehouseTarget<T>(TableEntry<T>);

impl<T> WarehouseTarget<T> {
    /// Returns the target's database and its other options.
    pub fn into_parts(self) -> Result<(WarehouseConnection, T)> {
        let (kind, (keys, options)) = self.0.into_parts();
        Ok((WarehouseConnection::from_job_file(kind, keys)?, options))
    }
}

impl WarehouseConnection {
    /// Whether `text` has the scheme of a database.
    pub fn is_url(text: &str) -> bool {
        find_kind_by_url(text).is_some()
    }

    /// The hint that lists the URL schemes of databases.
    pub fn format_url_hint() -> String {
        format!(
            "dest takes {}",
            join_alternatives(
                WarehouseKind::ALL.map(|kind| kind.backend().url_prefix),
                "or"
            )
        )
    }

    /// Parses the URL in `dest`.
    pub fn from_url(url: &str) -> Result<Self> {
        let (kind, parts) = parse_url(url)?;
        Self::from_parts(kind, parts)
    }

    /// An Airflow connection, which must be of `expected_kind` if that is set.
    pub fn from_airflow(reference: ConnectionRef, expected_kind: Option<WarehouseKind>) -> Self {
        Self(ConnectionState::Deferred {
            reference,
            expected_kind,
        })
    }

    pub(super) fn from_job_file(kind: WarehouseKind, keys: ConnectionKeys) -> Result<Self> {
        match (keys.conn_id, keys.connection) {
            (Some(id), None) => Ok(Self::from_airflow(
                ConnectionRef::from_id("dest_conn_id", &id)?,
                Some(kind),
            )),
            (None, Some(values)) => Self::from_parts(kind, parse_inline_connection(kind, values)?),
            _ => Err(Error::validation_error("set either connection or conn_id")
                .with_setting("connection")),
        }
    }

    fn from_parts(kind: WarehouseKind, parts: ConnectionParts) -> Result<Self> {
        Ok(Self(ConnectionState::Resolved(Box::new(
            ResolvedConnection::new(kind, parts)?,
        ))))
    }

    /// The kind of database, if it is known without reading an Airflow connection.
    pub fn kind(&self) -> Option<WarehouseKind> {
        match &self.0 {
            ConnectionState::Resolved(connection) => Some(connection.kind),
            ConnectionState::Deferred { expected_kind, .. } => *expected_kind,
        }
    }

    /// The id of the Airflow connection, if the settings are in the environment.
    pub fn conn_id(&self) -> Option<&str> {
        match &self.0 {
            ConnectionState::Deferred {
                reference: ConnectionRef::Named { id, .. },
                ..
            } => Some(id),
            _ => None,
        }
    }

    /// `host:port/database`, if the job contains the connection's settings.
    pub fn address(&self) -> Option<&str> {
        match &self.0 {
            ConnectionState::Resolved(connection) => Some(&connection.address),
            ConnectionState::Deferred { .. } => None,
        }
    }

    /// Returns the typed settings, reading the Airflow connection if there is one.
    pub(super) fn resolve_config(&self) -> Result<ResolvedConnection> {
        match &self.0 {
            ConnectionState::Resolved(connection) => Ok((**connection).clone()),
            ConnectionState::Deferred {
                reference,
                expected_kind,
            } => {
                let connection = reference.resolve()?;
                let source = ConnectionSource::Airflow(reference.clone());
                let kind = select_kind(&connection, *expected_kind, &source)?;
                reject_unsupported_auth(&connection, kind)?;
                ResolvedConnection::new(kind, build_parts(connection, kind, source))
            }
        }
    }
}

impl Display for WarehouseConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(id) = self.conn_id() {
            return write!(f, "the connection {id:?}");
        }
        match self.resolve_config() {
            Ok(connection) => write!(
                f,
                "{} ({})",
                connection.origin.product_name, connection.address
            ),
            Err(_) => f.write_str("a database"),
        }
    }
}

impl ResolvedConnection {
    fn new(kind: WarehouseKind, parts: ConnectionParts) -> Result<Self> {
        let origin = parts.origin.clone();
        let host = parts.host.clone();
        let port = parts.port;
        let path = parts.path.clone();
        let config = WarehouseConfig::from_connection(kind, parts)?;
        let mut address = host
            .as_deref()
            .or(config.server_name())
            .unwrap_or_default()
            .to_owned();
        if let Some(port) = port {
            address = format!("{address}:{port}");
        }
        let database = path.or_else(|| config.database_name().map(str::to_owned));
        if let Some(database) = &database {
            address = format!("{address}/{database}");
        }
        Ok(Self {
            kind,
            config,
            origin,
            address,
            database,
        })
    }

    /// Connects to the database.
    pub fn open_session(&self, context: &Arc<RunContext>) -> Result<Rc<dyn Session>> {
        self.config.open_session(&self.origin, context)
    }
}

/// Parses a URL as Airflow parses a connection URI, unless the backend has a form of its own.
fn parse_url(url: &str) -> Result<(WarehouseKind, ConnectionParts)> {
    let kind = find_kind_by_url(url).ok_or_else(invalid_url_error)?;
    let connection = match kind.parse_custom_url(url)? {
        Some(connection) => connection,
        None => Connection::parse("dest", url).ok_or_else(invalid_url_error)?,
    };
    reject_unsupported_auth(&connection, kind)?;
    // An Airflow connection also holds extras for other clients, but in a URL an unknown key is a typo.
    let mut valid_keys = list_config_keys(kind);
    valid_keys.retain(|key| match key.as_str() {
        "user" => false,
        "host" | "port" => kind.backend().allows_host_in_url_query,
        _ => true,
    });
    if let Some(key) = connection
        .extras
        .keys()
        .find(|key| !valid_keys.iter().any(|valid| valid == key))
    {
        return Err(unknown_key_error("dest", key, &valid_keys));
    }
    Ok((kind, build_parts(connection, kind, ConnectionSource::Url)))
}

fn parse_inline_connection(
    kind: WarehouseKind,
    mut values: Map<String, Value>,
) -> Result<ConnectionParts> {
    if let Some(actual) = take_string(&mut values, "kind")
        && actual != kind.as_str()
    {
        let message = format!(
            "connection.kind must be {:?}, not {actual:?}",
            kind.as_str()
        );
        return Err(Error::validation_error(message).with_setting("connection.kind"));
    }
    let valid_keys = list_config_keys(kind);
    if let Some(key) = values.keys().find(|key| !valid_keys.contains(key)) {
        return Err(unknown_key_error("connection", key, &valid_keys)
            .with_setting(format!("connection.{key}")));
    }
    let port = take_string(&mut values, "port")
        .map(|port| port.trim().parse())
        .transpose()
        .map_err(|_| {
            Error::validation_error("connection.port must be an integer from 0 to 65535")
                .with_setting("connection.port")
        })?;
    let connection = Connection {
        host: take_string(&mut values, "host"),
        port,
        login: take_string(&mut values, "user"),
        password: take_string(&mut values, "password").map(Secret::from),
        extras: Extras::new(values),
        ..Connection::default()
    };
    Ok(build_parts(connection, kind, ConnectionSource::JobFile))
}

/// Removes `key`, and returns its value as a string unless it is null or empty.
fn take_string(values: &mut Map<String, Value>, key: &str) -> Option<String> {
    match values.shift_remove(key)? {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::String(text) => Some(text),
        value => Some(value.to_string()),
    }
}

fn build_parts(
    connection: Connection,
    kind: WarehouseKind,
    source: ConnectionSource,
) -> ConnectionParts {
    ConnectionParts::new(
        connection,
        ConnectionOrigin {
            product_name: kind.backend().product_name,
            source,
        },
    )
}

/// The kind of an Airflow connection. Of two backends that share a wire protocol, the derived one is selected.
fn select_kind(
    connection: &Connection,
    expected_kind: Option<WarehouseKind>,
    source: &ConnectionSource,
) -> Result<WarehouseKind> {
    let connection_type = connection.conn_type.as_deref().unwrap_or_default();
    match (find_kind_by_connection_type(connection_type), expected_kind) {
        (Some(actual), None) => Ok(actual),
        (Some(actual), Some(expected))
            if actual == expected || uses_protocol_of(actual, expected) =>
        {
            Ok(actual)
        }
        (Some(actual), Some(expected)) if uses_protocol_of(expected, actual) => Ok(expected),
        _ => {
            let expected = expected_kind.map_or("a database that can be loaded", |kind| {
                kind.backend().product_name
            });
            let valid_types = WarehouseKind::ALL
                .into_iter()
                .filter_map(|kind| kind.backend().connection_types.last().copied());
            Err(Error::validation_error(format!(
                "{source} is of the type {connection_type:?}, which is not {expected}"
            ))
            .with_hint(format!(
                "the types are {}",
                join_alternatives(valid_types, "and")
            )))
        }
    }
}

fn uses_protocol_of(derived: WarehouseKind, base: WarehouseKind) -> bool {
    let base_types = base.backend().connection_types;
    derived
        .backend()
        .compatible_connection_types
        .iter()
        .any(|compatible| base_types.contains(compatible))
}

fn reject_unsupported_auth(connection: &Connection, kind: WarehouseKind) -> Result<()> {
    for (key, supported_values) in kind.backend().auth_extras {
        if let Some(value) = connection.extras.get_string(key)
            && !supported_values.contains(&value.to_lowercase().as_str())
        {
            return Err(connection
                .unsupported_extra_error(key, "docs/warehouses.md lists the ways to log in"));
        }
    }
    Ok(())
}

fn list_config_keys(kind: WarehouseKind) -> Vec<String> {
    let schema = kind.build_config_schema();
    let properties = schema
        .get("properties")
        .and_then(Value::as_object)
        .expect("a backend's config is a struct");
    properties.keys().cloned().collect()
}

/// `a, b or c`, with `conjunction` before the last item.
fn join_alternatives(items: impl IntoIterator<Item = &'static str>, conjunction: &str) -> String {
    let mut items = Vec::from_iter(items);
    let last = items.pop().unwrap_or_default();
    format!("{} {conjunction} {last}", items.join(", "))
}

fn invalid_url_error() -> Error {
    Error::validation_error("dest is not a database's URL")
        .with_hint("write scheme://user@host:port/database, with any / ? # @ or % inside a part percent-encoded")
}

fn unknown_key_error(setting: &str, key: &str, valid_keys: &[String]) -> Error {
    let hint = suggest_name(key, valid_keys.iter().map(String::as_str))
        .unwrap_or_else(|| format!("the valid keys are {}", valid_keys.join(", ")));
    Error::validation_error(format!("{setting} has the unknown key {key:?}")).with_hint(hint)
}

/// Builds the config `C` from a URL, for a backend's unit tests.
#[cfg(test)]
pub fn parse_test_url<C: super::backend::BackendConfig>(
    url: &str,
) -> Result<(C, ConnectionOrigin)> {
    let (_, parts) = parse_url(url)?;
    let origin = parts.origin.clone();
    Ok((C::from_connection(parts)?, origin))
}
