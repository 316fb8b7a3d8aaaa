//! The settings of a Snowflake connection. The doc comments of the fields are the job-file schema's descriptions.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::Result;
use crate::secret::Secret;
use crate::sink::warehouse::connection_parts::{
    ConnectionOrigin, ConnectionParts, ConnectionSource,
};

const DOMAIN_SUFFIX: &str = ".snowflakecomputing.com";
const CHINA_DOMAIN_SUFFIX: &str = ".snowflakecomputing.cn";
/// The region whose accounts have no region in their host names.
const DEFAULT_REGION: &str = "us-west-2";

/// A Snowflake account.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct SnowflakeConfig {
    #[schemars(required)]
    pub(super) account: Option<String>,
    #[schemars(required)]
    pub(super) user: Option<String>,
    /// The password, or the passphrase of the private key [default: SNOWFLAKE_PASSWORD]
    pub(super) password: Option<Secret>,
    /// The PEM file of an RSA private key, for key-pair authentication.
    pub(super) private_key_file: Option<String>,
    /// The private key as PEM text, instead of private_key_file.
    pub(super) private_key_content: Option<Secret>,
    pub(super) warehouse: Option<String>,
    pub(super) database: Option<String>,
    pub(super) schema: Option<String>,
    pub(super) role: Option<String>,
    pub(super) region: Option<String>,
    /// The storage integration that reads the staging prefix.
    pub(super) storage_integration: Option<String>,
    pub(super) session_parameters: Option<Map<String, Value>>,
    /// [default: the account's host name in snowflakecomputing.com]
    pub(super) host: Option<String>,
    pub(super) port: Option<u16>,
    /// http or https [default: https]
    pub(super) protocol: Option<String>,
    /// The CA bundle file [default: the system's root certificates]
    pub(super) verify: Option<String>,
}

/// The server to log in to.
#[derive(Debug, PartialEq)]
pub(super) struct SnowflakeEndpoint {
    /// The account as the login request names it: in upper case, without a region.
    pub account_name: String,
    pub base_url: String,
}

pub(super) fn parse_config(mut parts: ConnectionParts) -> Result<SnowflakeConfig> {
    let extras: SnowflakeConfig = parts.parse_extras()?;
    // Airflow's hook never reads the host and port fields, and its form hides them, so they may be stale. The hook does
    // not read `protocol` either, so a connection with that extra was written for this program.
    if matches!(parts.origin.source, ConnectionSource::Airflow(_))
        && extras.account.is_some()
        && extras.host.is_none()
        && extras.protocol.is_none()
    {
        parts.host = None;
        parts.port = None;
    }
    let (database, schema) = parts.resolve_catalog_and_schema(extras.database, extras.schema);
    let port = extras.port.or(parts.port);
    let is_custom_server = port.is_some() || extras.protocol.is_some();
    // Without the key `account`, the host in the URL's authority is the account, unless it can only be a server.
    let (account, host) = match (extras.account, parts.host, extras.host) {
        (Some(account), authority_host, extra_host) => {
            (Some(account), extra_host.or(authority_host))
        }
        (None, Some(account_host), Some(host)) => (Some(strip_domain(&account_host)), Some(host)),
        (None, Some(account_host), None) if !is_custom_server => {
            (Some(strip_domain(&account_host)), None)
        }
        (None, None, Some(host)) if !is_custom_server && strip_domain(&host) != host => {
            (Some(strip_domain(&host)), None)
        }
        (None, authority_host, extra_host) => (None, extra_host.or(authority_host)),
    };
    Ok(SnowflakeConfig {
        account,
        user: parts.user,
        password: parts.password,
        database,
        schema,
        host,
        port,
        ..extras
    })
}

pub(super) fn resolve_endpoint(
    config: &SnowflakeConfig,
    origin: &ConnectionOrigin,
) -> Result<SnowflakeEndpoint> {
    let account = config
        .account
        .as_deref()
        .ok_or_else(|| origin.missing_setting_error("account"))?;
    let host = match &config.host {
        Some(host) if host != account => host.clone(),
        // A password that is meant for a local server must not be sent to Snowflake's domain.
        _ if account == "localhost" || account.parse::<IpAddr>().is_ok() => {
            return Err(origin.missing_setting_error("account"));
        }
        _ => build_host_name(account, config.region.as_deref()),
    };
    let mut base_url = if host.contains("://") {
        host
    } else {
        format!("{}://{host}", config.protocol.as_deref().unwrap_or("https"))
    };
    if let Some(port) = config.port {
        base_url.push_str(&format!(":{port}"));
    }
    Ok(SnowflakeEndpoint {
        account_name: parse_account_name(account).to_uppercase(),
        base_url,
    })
}

/// The host name that Snowflake's drivers derive. `region` replaces a region in `account`.
fn build_host_name(account: &str, region: Option<&str>) -> String {
    let (name, account_region) = match account.split_once('.') {
        Some((name, region)) => (name, Some(region)),
        None => (account, None),
    };
    let is_specific = |region: &&str| *region != DEFAULT_REGION;
    match region
        .filter(is_specific)
        .or(account_region.filter(is_specific))
    {
        Some(region) if region.starts_with("cn-") => {
            format!("{name}.{region}{CHINA_DOMAIN_SUFFIX}")
        }
        Some(region) => format!("{name}.{region}{DOMAIN_SUFFIX}"),
        None => format!("{name}{DOMAIN_SUFFIX}"),
    }
}

/// `account` without its region. A global account, `name-id.global`, also loses its id.
fn parse_account_name(account: &str) -> &str {
    match account.split_once('.') {
        Some((name, "global")) => name.rsplit_once('-').map_or(name, |(name, _id)| name),
        Some((name, _region)) => name,
        None => account,
    }
}

fn strip_domain(host: &str) -> String {
    let account = host
        .strip_suffix(DOMAIN_SUFFIX)
        .or(host.strip_suffix(CHINA_DOMAIN_SUFFIX));
    account.unwrap_or(host).to_owned()
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use serde_json::json;

    use super::*;
    use crate::sink::warehouse::connection::parse_test_url;
    use crate::sink::warehouse::registry::WarehouseConfig;
    use crate::sink::warehouse::rest_client::test_support::parse_all_sources;

    fn resolve_url(url_suffix: &str) -> Result<SnowflakeEndpoint> {
        let (config, origin) = parse_test_url(&format!("snowflake://u@{url_suffix}"))?;
        resolve_endpoint(&config, &origin)
    }

    #[test]
    fn url_job_file_and_airflow_give_equal_configs() {
        let expected = SnowflakeConfig {
            account: Some("acct".into()),
            user: Some("etl".into()),
            password: Some("p@ss".into()),
            database: Some("analytics".into()),
            schema: Some("raw".into()),
            role: Some("loader".into()),
            host: Some("proxy".into()),
            port: Some(8443),
            ..SnowflakeConfig::default()
        };
        let url = "snowflake://etl:p%40ss@acct/analytics/raw?role=loader&host=proxy&port=8443";
        let job_file = json!({
            "account": "acct", "user": "etl", "password": "p@ss", "database": "analytics", "schema": "raw",
            "role": "loader", "host": "proxy", "port": 8443,
        });
        let airflow = json!({
            "conn_type": "snowflake", "login": "etl", "password": "p@ss", "schema": "raw", "port": 8443,
            "extra": {"host": "proxy", "extra__snowflake__account": "acct", "database": "analytics", "role": "loader", "insecure_mode": false},
        });
        for config in parse_all_sources(url, &job_file, &airflow) {
            assert_matches!(config, WarehouseConfig::Snowflake(config) if *config == expected);
        }
    }

    #[test]
    fn endpoint_is_derived_from_account_or_host() {
        for (url_suffix, base_url) in [
            (
                "acct/analytics/raw?host=127.0.0.1&port=23330&protocol=http",
                "http://127.0.0.1:23330",
            ),
            ("acct/analytics?host=proxy.example", "https://proxy.example"),
            (
                "127.0.0.1:23330/analytics?account=acct&protocol=http",
                "http://127.0.0.1:23330",
            ),
            // The cases of `construct_hostname` and `parse_account` in snowflake-connector-python's util_text.py.
            (
                "acct/analytics?region=us-west-2",
                "https://acct.snowflakecomputing.com",
            ),
            (
                "acct.eu-central-1/analytics?region=eu-central-1",
                "https://acct.eu-central-1.snowflakecomputing.com",
            ),
            (
                "acct/analytics?region=cn-northwest-1.aws",
                "https://acct.cn-northwest-1.aws.snowflakecomputing.cn",
            ),
            (
                "acct.cn-north-1.snowflakecomputing.cn/analytics",
                "https://acct.cn-north-1.snowflakecomputing.cn",
            ),
            (
                "acct-x7.global/analytics",
                "https://acct-x7.global.snowflakecomputing.com",
            ),
            ("acct/analytics", "https://acct.snowflakecomputing.com"),
            (
                "acct/analytics?account=acct&region=eu-west-1",
                "https://acct.eu-west-1.snowflakecomputing.com",
            ),
            (
                "acct.eu-west-1.snowflakecomputing.com/analytics",
                "https://acct.eu-west-1.snowflakecomputing.com",
            ),
            (
                "/analytics?host=acct.snowflakecomputing.com",
                "https://acct.snowflakecomputing.com",
            ),
        ] {
            let expected = SnowflakeEndpoint {
                account_name: "ACCT".into(),
                base_url: base_url.into(),
            };
            assert_eq!(resolve_url(url_suffix).unwrap(), expected, "{url_suffix}");
        }
    }

    #[test]
    fn airflow_host_field_is_ignored_when_account_is_set() {
        let url = "snowflake://etl@acct";
        let airflow = json!({"conn_type": "snowflake", "login": "etl", "host": "stale.example", "port": 8443, "extra": {"account": "acct"}});
        let [.., WarehouseConfig::Snowflake(config)] = parse_all_sources(url, &json!({}), &airflow)
        else {
            panic!("expected a Snowflake config");
        };
        let (_, origin) = parse_test_url::<SnowflakeConfig>(url).unwrap();
        assert_eq!(
            resolve_endpoint(&config, &origin).unwrap().base_url,
            "https://acct.snowflakecomputing.com"
        );
    }

    #[test]
    fn server_address_is_not_used_as_account() {
        for url_suffix in [
            "127.0.0.1/db",
            "localhost/db?host=localhost",
            "proxy/db?port=8080",
            "/db?host=proxy.example",
        ] {
            assert!(
                resolve_url(url_suffix)
                    .unwrap_err()
                    .to_string()
                    .contains("has no account"),
                "{url_suffix}"
            );
        }
    }
}
