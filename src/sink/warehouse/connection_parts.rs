//! The common form of a URL, a job file's `connection` and an Airflow connection, from which a backend builds its config.

use std::fmt::{self, Display};

use serde::de::DeserializeOwned;

use crate::airflow::{Connection, ConnectionRef, Extras};
use crate::env::read_variable;
use crate::error::{Error, Result};
use crate::secret::Secret;

/// Where a connection's settings were written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ConnectionSource {
    /// The URL in `dest`.
    Url,
    /// The `connection` of a job file's entry.
    JobFile,
    /// An Airflow connection.
    Airflow(ConnectionRef),
}

/// Names a connection in errors about its settings.
#[derive(Debug, Clone)]
pub struct ConnectionOrigin {
    /// The database's name in messages.
    pub product_name: &'static str,
    /// Where the settings were written.
    pub source: ConnectionSource,
}

/// A connection's settings before they are typed. It has no `Debug`, because its extras can hold secrets.
pub struct ConnectionParts {
    /// Names the connection in errors.
    pub origin: ConnectionOrigin,
    /// The host of the URL's authority, without the brackets of an IPv6 address.
    pub host: Option<String>,
    /// The port of the URL's authority.
    pub port: Option<u16>,
    /// The user name.
    pub user: Option<String>,
    /// The password of the URL's authority, or else the extra `password`.
    pub password: Option<Secret>,
    /// The URL's path, which Airflow calls the schema.
    pub path: Option<String>,
    extras: Extras,
}

impl Display for ConnectionSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url => f.write_str("dest"),
            Self::Airflow(ConnectionRef::Named { id, .. }) => write!(f, "the connection {id:?}"),
            Self::JobFile | Self::Airflow(_) => f.write_str("the connection"),
        }
    }
}

impl Display for ConnectionOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}

impl ConnectionOrigin {
    /// The error for a required setting that is not set.
    pub fn missing_setting_error(&self, setting: &str) -> Error {
        Error::validation_error(format!(
            "{self} has no {setting}, which {} needs",
            self.product_name
        ))
    }

    /// The error for a setting whose value is not what `expected` describes. It omits the value, which may be secret.
    pub fn invalid_setting_error(&self, setting: &str, expected: &str) -> Error {
        Error::validation_error(format!("in {self}, {setting} must be {expected}"))
    }

    /// Parses the setting `verify`. Returns the path of a CA bundle, or `None` for the system's certificates.
    pub fn parse_ca_bundle<'a>(&self, verify: Option<&'a str>) -> Result<Option<&'a str>> {
        let Some(verify) = verify else {
            return Ok(None);
        };
        match verify.trim().to_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" => Ok(None),
            "false" | "f" | "no" | "n" | "off" | "0" => Err(self.invalid_setting_error(
                "verify",
                "true or a CA file, because certificates are always checked",
            )),
            _ => Ok(Some(verify)),
        }
    }
}

impl ConnectionParts {
    /// The parts of `connection`.
    pub fn new(connection: Connection, origin: ConnectionOrigin) -> Self {
        let extras = connection.extras;
        Self {
            origin,
            host: connection
                .host
                .map(|host| host.trim_matches(['[', ']']).to_owned()),
            port: connection.port,
            user: connection.login,
            password: connection
                .password
                .or_else(|| extras.get_string("password").map(Secret::from)),
            path: connection.schema,
            extras,
        }
    }

    /// Deserializes the extras, converting strings to each field's type. Unknown keys are ignored.
    pub fn parse_extras<T: DeserializeOwned>(&self) -> Result<T> {
        self.extras.parse(&self.origin.to_string())
    }

    /// Completes the extras `catalog` and `schema` from the path.
    ///
    /// A path with a slash is `catalog/schema`. Any other is the schema, except in a URL that sets no catalog.
    pub fn resolve_catalog_and_schema(
        &self,
        catalog: Option<String>,
        schema: Option<String>,
    ) -> (Option<String>, Option<String>) {
        let path = self.path.as_deref().map(|path| path.trim_end_matches('/'));
        let (path_catalog, path_schema) = match path.and_then(|path| path.split_once('/')) {
            Some((path_catalog, path_schema)) => (Some(path_catalog), Some(path_schema)),
            None if self.origin.source == ConnectionSource::Url && catalog.is_none() => {
                (path, None)
            }
            None => (None, path),
        };
        (
            catalog.or_else(|| path_catalog.map(str::to_owned)),
            schema.or_else(|| path_schema.map(str::to_owned)),
        )
    }
}

/// `password`, or else the value of the environment variable `variable`.
pub fn resolve_password(password: Option<&Secret>, variable: &str) -> Option<Secret> {
    password
        .cloned()
        .or_else(|| read_variable(variable).map(Secret::from))
}

/// `content`, or else the content of the file at `path`, which the setting `path_setting` gave.
pub fn read_secret(
    content: Option<&Secret>,
    path: Option<&str>,
    path_setting: &str,
) -> Result<Option<Secret>> {
    let (None, Some(path)) = (content, path) else {
        return Ok(content.cloned());
    };
    // The message omits the path, in case the setting holds the key itself.
    let content = std::fs::read_to_string(path).map_err(|error| {
        Error::validation_error(format!("{path_setting} cannot be read: {error}"))
    })?;
    Ok(Some(Secret::from(content)))
}
