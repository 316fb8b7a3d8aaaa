//! Airflow connections, from `AIRFLOW_CONN_*` or from a job, as a URI or as JSON.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::extras::Extras;
use crate::error::{Error, Result};
use crate::secret::Secret;

/// A connection of any type. It has no `Debug`, because extras can contain secrets too.
#[derive(Clone, Default)]
pub struct Connection {
    /// The connection's id in Airflow, or the setting that contains it.
    pub id: String,
    /// The connection type, such as `aws` or `postgres`.
    pub conn_type: Option<String>,
    /// The host, with its scheme if it was given one.
    pub host: Option<String>,
    /// The server's port.
    pub port: Option<u16>,
    /// For most databases, the database name.
    pub schema: Option<String>,
    /// The user name, or an access key's id.
    pub login: Option<String>,
    /// The password, or an access key's secret.
    pub password: Option<Secret>,
    /// The settings that are specific to the connection type.
    pub extras: Extras,
}

/// A connection that a job names or contains. It is resolved when a run starts, so validation needs no credentials.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ConnectionRef {
    /// A connection in the environment.
    Named {
        /// The setting that names the connection.
        setting: &'static str,
        /// The connection's id in Airflow.
        id: String,
    },
    /// A connection in the job itself, in Airflow's format.
    Inline {
        /// The setting that contains the connection.
        setting: &'static str,
        /// The connection as JSON or as a URI.
        text: Secret,
    },
}

impl ConnectionRef {
    /// A reference to the connection `id`, which is the value of `setting`.
    pub fn from_id(setting: &'static str, id: &str) -> Result<Self> {
        validate_connection_id(setting, id)?;
        Ok(Self::Named {
            setting,
            id: id.to_owned(),
        })
    }

    /// Reads and parses the connection.
    pub fn resolve(&self) -> Result<Connection> {
        match self {
            Self::Named { setting, id } => Connection::from_env(setting, id),
            Self::Inline { setting, text } => Connection::parse(setting, text.expose())
                .ok_or_else(|| invalid_connection_error(setting)),
        }
    }
}

impl Connection {
    fn from_env(setting: &str, id: &str) -> Result<Self> {
        validate_connection_id(setting, id)?;
        let variable = format!("AIRFLOW_CONN_{}", id.to_uppercase());
        let Ok(text) = std::env::var(&variable) else {
            let hint = format!(
                "Airflow does not export its connections: \
                 pass env={{\"{variable}\": \"{{{{ conn.{id}.as_json() }}}}\"}} and append_env=True"
            );
            return Err(Error::validation_error(format!(
                "{setting} is {id:?}, but {variable} is not set"
            ))
            .with_hint(hint));
        };
        Self::parse(id, &text).ok_or_else(|| invalid_connection_error(&variable))
    }

    /// Parses a URI or JSON. Invalid text gives `None`, because a parser's error could quote a password.
    pub fn parse(id: &str, text: &str) -> Option<Self> {
        let text = text.trim();
        if text.starts_with('{') {
            Self::from_json(id, text)
        } else {
            Self::from_uri(id, text)
        }
    }

    fn from_json(id: &str, json: &str) -> Option<Self> {
        let fields: Map<String, Value> = serde_json::from_str(json).ok()?;
        let get_field = |key: &str| {
            fields
                .get(key)?
                .as_str()
                .filter(|value| !value.is_empty())
                .map(str::to_owned)
        };
        let extras = match fields.get("extra") {
            Some(Value::Object(extras)) => extras.clone(),
            Some(Value::String(json)) if !json.is_empty() => serde_json::from_str(json).ok()?,
            None | Some(Value::Null | Value::String(_)) => Map::new(),
            Some(_) => return None,
        };
        let port = match fields.get("port") {
            Some(Value::Number(port)) => Some(u16::try_from(port.as_u64()?).ok()?),
            _ => get_field("port")
                .map(|port| port.parse())
                .transpose()
                .ok()?,
        };
        Some(Self {
            id: id.to_owned(),
            conn_type: get_field("conn_type"),
            host: get_field("host"),
            port,
            schema: get_field("schema"),
            login: get_field("login"),
            password: get_field("password").map(Secret::from),
            extras: Extras::new(extras),
        })
    }

    fn from_uri(id: &str, uri: &str) -> Option<Self> {
        let (conn_type, rest) = uri.split_once("://")?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (host_scheme, rest) = match rest.split_once("://") {
            Some((scheme, rest)) => (format!("{scheme}://"), rest),
            None => (String::new(), rest),
        };
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let mut query_keys = query.split('&').filter_map(|pair| pair.split('=').next());
        if path.contains('@') || query_keys.any(|key| key.contains('@')) {
            // The password has an unencoded `/` or `?`, so parsing on would drop the credentials.
            return None;
        }
        let (user_info, host_and_port) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (login, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        let (host, port) = split_port(host_and_port)?;
        Some(Self {
            id: id.to_owned(),
            conn_type: decode_uri_part(
                &conn_type
                    .replace("postgresql", "postgres")
                    .replace('-', "_"),
            ),
            host: decode_uri_part(host).map(|host| host_scheme + &host),
            port,
            schema: decode_uri_part(path),
            login: decode_uri_part(login),
            password: decode_uri_part(password).map(Secret::from),
            extras: parse_query_extras(query)?,
        })
    }

    /// Fails on the first of these extras that is set. A nested path is `outer/inner`.
    pub fn reject_extras(&self, paths: &[&str], hint: &str) -> Result<()> {
        match paths
            .iter()
            .find(|path| self.extras.get_value(path).is_some())
        {
            Some(path) => Err(self.unsupported_extra_error(path, hint)),
            None => Ok(()),
        }
    }

    /// The error for an extra that must not be ignored and is not implemented.
    pub fn unsupported_extra_error(&self, path: &str, hint: &str) -> Error {
        let key = path.replace('/', ".");
        Error::validation_error(format!(
            "connection {:?}: the extra {key} cannot be honoured",
            self.id
        ))
        .with_hint(hint)
    }
}

/// Rejects a complete connection that is given as an id, because messages show ids.
pub fn validate_connection_id(setting: &str, id: &str) -> Result<()> {
    if id.contains(":/") || (id.contains(':') && id.contains(['@', '{'])) {
        let message =
            format!("{setting} holds a URL or JSON, and not the id of an Airflow connection");
        return Err(Error::validation_error(message)
            .with_hint("put the connection in AIRFLOW_CONN_<ID> and give that id; a database's URL can also go in dest"));
    }
    Ok(())
}

/// Splits `host:port`. Gives `None` if the port is not a number.
fn split_port(host_and_port: &str) -> Option<(&str, Option<u16>)> {
    match host_and_port.rsplit_once(':') {
        Some((host, "")) => Some((host, None)),
        // A colon before `]` is part of an IPv6 address.
        Some((host, port)) if !port.contains(']') => Some((host, Some(port.parse().ok()?))),
        _ => Some((host_and_port, None)),
    }
}

fn decode_uri_part(part: &str) -> Option<String> {
    (!part.is_empty()).then(|| percent_decode_str(part).decode_utf8_lossy().into_owned())
}

fn parse_query_extras(query: &str) -> Option<Extras> {
    let mut values: Map<_, _> = form_urlencoded::parse(query.as_bytes())
        .map(|(key, value)| (key.into_owned(), Value::from(value)))
        .collect();
    if let Some(Value::String(json)) = values.get("__extra__") {
        values = serde_json::from_str(json).ok()?;
    }
    Some(Extras::new(values))
}

fn invalid_connection_error(name: &str) -> Error {
    Error::validation_error(format!("{name} is not an Airflow connection URI or JSON"))
        .with_hint("in a URI, any / ? # @ or % inside a password has to be percent-encoded")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uri_and_json_give_equal_fields() {
        for text in [
            "postgresql://loader:p%40ss@[::1]:5433/sales?sslmode=require",
            r#"{"conn_type": "postgres", "login": "loader", "password": "p@ss", "host": "[::1]", "port": "5433",
                "schema": "sales", "extra": "{\"sslmode\": \"require\"}"}"#,
        ] {
            let connection = Connection::parse("id", text).unwrap();
            assert_eq!(connection.conn_type.as_deref(), Some("postgres"));
            assert_eq!(connection.login.as_deref(), Some("loader"));
            assert_eq!(connection.password, Some("p@ss".into()));
            assert_eq!(connection.host.as_deref(), Some("[::1]"));
            assert_eq!(connection.port, Some(5433));
            assert_eq!(connection.schema.as_deref(), Some("sales"));
            assert_eq!(
                connection.extras.get_string("sslmode").as_deref(),
                Some("require")
            );
        }
    }

    #[test]
    fn resolve_rejects_unencoded_password_without_quoting_it() {
        for text in ["aws://KEY:dummy/rest@", "aws://KEY:dummy?rest@host"] {
            let reference = ConnectionRef::Inline {
                setting: "input_connection",
                text: text.into(),
            };
            let error = reference.resolve().err().unwrap();
            assert_eq!(
                error.to_string(),
                "input_connection is not an Airflow connection URI or JSON"
            );
        }
    }

    #[test]
    fn from_id_rejects_complete_connection() {
        assert!(ConnectionRef::from_id("aws_conn_id", "aws_default").is_ok());
        let error = ConnectionRef::from_id("aws_conn_id", "aws://KEY:dummy@").unwrap_err();
        assert!(!error.to_string().contains("dummy"));
    }
}
