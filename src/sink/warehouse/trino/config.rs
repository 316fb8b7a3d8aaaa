//! The settings of a Trino connection. The doc comments of the fields are the job-file schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::error::Result;
use crate::secret::Secret;
use crate::sink::warehouse::connection_parts::{ConnectionOrigin, ConnectionParts};

/// A Trino coordinator.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct TrinoConfig {
    #[schemars(required)]
    pub(super) host: Option<String>,
    pub(super) port: Option<u16>,
    #[schemars(required)]
    pub(super) user: Option<String>,
    /// [default: TRINO_PASSWORD]
    pub(super) password: Option<Secret>,
    /// A JSON Web Token, instead of a password.
    #[serde(rename = "jwt__token")]
    pub(super) token: Option<Secret>,
    pub(super) catalog: Option<String>,
    pub(super) schema: Option<String>,
    /// http or https [default: https with any credential, or with the port 443]
    pub(super) protocol: Option<String>,
    /// The CA bundle file [default: the system's root certificates]
    pub(super) verify: Option<String>,
    /// The client name that Trino records for each query [default: tablefile]
    pub(super) source: Option<String>,
    pub(super) session_properties: Option<Map<String, Value>>,
    /// The role for each catalog, or for system. ALL and NONE are keywords.
    #[serde(default, deserialize_with = "deserialize_roles")]
    pub(super) roles: Option<BTreeMap<String, String>>,
    /// The credentials that Trino passes to its connectors, by name.
    #[serde(default, deserialize_with = "deserialize_credentials")]
    pub(super) extra_credential: Option<BTreeMap<String, Secret>>,
    /// The tags that select a resource group.
    pub(super) client_tags: Option<Vec<String>>,
    /// The session's time zone [default: the job's timezone, or UTC]
    pub(super) timezone: Option<String>,
    /// The catalog of the Hive connector that reads the staging prefix [default: hive]
    pub(super) staging_catalog: Option<String>,
    /// The schema for staging tables in staging_catalog [default: the target table's schema]
    pub(super) staging_schema: Option<String>,
}

/// The extras that only an Airflow connection may have.
#[derive(Deserialize)]
struct TrinoAirflowExtras {
    http_scheme: Option<String>,
}

pub(super) fn parse_config(parts: ConnectionParts) -> Result<TrinoConfig> {
    let extras: TrinoConfig = parts.parse_extras()?;
    let airflow_extras: TrinoAirflowExtras = parts.parse_extras()?;
    let (catalog, schema) = parts.resolve_catalog_and_schema(extras.catalog, extras.schema);
    Ok(TrinoConfig {
        host: parts.host,
        port: parts.port,
        user: parts.user,
        password: parts.password,
        catalog: catalog.map(|name| name.to_lowercase()),
        schema: schema.map(|name| name.to_lowercase()),
        protocol: extras.protocol.or(airflow_extras.http_scheme),
        ..extras
    })
}

/// As in Trino's Python client, a name alone is the role for `system`.
fn deserialize_roles<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<BTreeMap<String, String>>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(role) => Ok(Some([("system".to_owned(), role)].into())),
        roles => serde_json::from_value(roles)
            .map_err(|_| D::Error::custom("a role, or a mapping of catalogs to roles")),
    }
}

/// Airflow has a list of pairs, which is a string of JSON in a URI.
fn deserialize_credentials<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<BTreeMap<String, Secret>>, D::Error> {
    let json = Secret::deserialize(deserializer)?;
    serde_json::from_str(json.expose())
        .or_else(|_| {
            serde_json::from_str::<Vec<(String, Secret)>>(json.expose()).map(BTreeMap::from_iter)
        })
        .map(Some)
        .map_err(|_| D::Error::custom("a mapping of names to values, or a list of such pairs"))
}

/// Returns `scheme://host:port`. With `has_credentials`, the scheme must be https.
pub(super) fn build_base_url(
    config: &TrinoConfig,
    has_credentials: bool,
    origin: &ConnectionOrigin,
) -> Result<String> {
    let host = config
        .host
        .as_deref()
        .ok_or_else(|| origin.missing_setting_error("host"))?;
    let (default_scheme, host) = match host.split_once("://") {
        Some(scheme_and_host) => scheme_and_host,
        None if has_credentials || config.port == Some(443) => ("https", host),
        None => ("http", host),
    };
    let scheme = config.protocol.as_deref().unwrap_or(default_scheme);
    let default_port = match scheme {
        "https" => 443,
        "http" if !has_credentials => 8080,
        "http" => {
            return Err(origin.invalid_setting_error(
                "protocol",
                "https, because a password, a token or extra_credential is set",
            ));
        }
        _ => return Err(origin.invalid_setting_error("protocol", "http or https")),
    };
    Ok(format!(
        "{scheme}://{host}:{}",
        config.port.unwrap_or(default_port)
    ))
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use serde_json::json;

    use super::*;
    use crate::sink::warehouse::connection::parse_test_url;
    use crate::sink::warehouse::registry::WarehouseConfig;
    use crate::sink::warehouse::rest_client::test_support::parse_all_sources;

    #[test]
    fn url_job_file_and_airflow_give_equal_configs() {
        let expected = TrinoConfig {
            host: Some("db".into()),
            port: Some(8443),
            user: Some("etl".into()),
            password: Some("p@ss".into()),
            catalog: Some("iceberg".into()),
            schema: Some("raw".into()),
            protocol: Some("https".into()),
            session_properties: json!({"task_concurrency": 2}).as_object().cloned(),
            ..TrinoConfig::default()
        };
        let url = r#"trino://etl:p%40ss@db:8443/Iceberg/Raw?protocol=https&session_properties={"task_concurrency":2}"#;
        let job_file = json!({
            "host": "db", "port": 8443, "user": "etl", "password": "p@ss", "catalog": "iceberg", "schema": "raw",
            "protocol": "https", "session_properties": {"task_concurrency": 2},
        });
        let airflow = json!({
            "conn_type": "trino", "host": "db", "port": 8443, "login": "etl", "password": "p@ss", "schema": "raw",
            "extra": {"catalog": "iceberg", "http_scheme": "https", "session_properties": {"task_concurrency": 2}},
        });
        for config in parse_all_sources(url, &job_file, &airflow) {
            assert_matches!(config, WarehouseConfig::Trino(config) if *config == expected);
        }
        assert!(!format!("{expected:?}").contains("p@ss"));
    }

    #[test]
    fn base_url_uses_https_when_credentials_are_set() {
        for (url, has_credentials, expected) in [
            ("trino://etl@db", false, Some("http://db:8080")),
            ("trino://etl@db", true, Some("https://db:443")),
            ("trino://etl@db:443", false, Some("https://db:443")),
            (
                "trino://etl@db:9000?protocol=https",
                false,
                Some("https://db:9000"),
            ),
            ("trino://etl@db?protocol=http", true, None),
            ("trino://etl@db?protocol=ftp", false, None),
        ] {
            let (config, origin) = parse_test_url::<TrinoConfig>(url).unwrap();
            assert_eq!(
                build_base_url(&config, has_credentials, &origin)
                    .ok()
                    .as_deref(),
                expected,
                "{url}"
            );
        }
    }
}
