//! The credentials and endpoint for S3. An extra that would change the caller's identity is applied or rejected.

use std::path::PathBuf;

use serde_json::Value;
use tablefile_reader::{Diagnostic, DiagnosticCode};

use crate::airflow::Connection;
use crate::env::read_variable;
use crate::error::{Error, Result, report_warning};
use crate::secret::Secret;
use crate::store::address::add_default_scheme;

const CONNECTION_HOST_IGNORED: DiagnosticCode = DiagnosticCode::new("connection_host_ignored");

/// Extras that select other credentials or another route, in ways that are not implemented.
const UNSUPPORTED_EXTRAS: [&str; 9] = [
    "session_kwargs",
    "s3_config_file",
    "profile",
    "aws_account_id",
    "aws_iam_role",
    "assume_role_with_saml",
    "assume_role_with_web_identity_federation",
    "config_kwargs/proxies",
    "config_kwargs/client_cert",
];
const UNSUPPORTED_EXTRA_HINT: &str =
    "use login and password, profile_name or role_arn, or no connection for the AWS default chain";
const AWS_DOMAINS: [&str; 4] = [
    ".amazonaws.com",
    ".amazonaws.com.cn",
    ".amazonaws.eu",
    ".api.aws",
];
const SUPPORTED_ROLE_ARGUMENTS: [&str; 3] = ["RoleSessionName", "ExternalId", "DurationSeconds"];

/// How to connect to S3. A field that is `None` comes from the AWS default chain.
#[derive(Debug, Clone, Default)]
pub struct S3Config {
    /// Static credentials.
    pub keys: Option<AwsKeys>,
    /// A profile in the AWS configuration files.
    pub profile: Option<String>,
    /// A role to assume with the other credentials.
    pub role: Option<AwsRole>,
    /// Whether requests are sent with no signature.
    pub is_unsigned: bool,
    /// The region of the first request. A bucket in another region is followed there.
    pub region: Option<String>,
    /// The URL of the S3 server.
    pub endpoint: Option<String>,
    /// The URL of the STS server.
    pub sts_endpoint: Option<String>,
    /// Whether the bucket goes in the URL's path. By default it does for a custom endpoint.
    pub path_style: Option<bool>,
    /// A PEM file that replaces the system's certificates.
    pub ca_bundle: Option<PathBuf>,
}

/// Static AWS credentials.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AwsKeys {
    /// The access key's id.
    pub access_key_id: Secret,
    /// The access key's secret.
    pub secret_access_key: Secret,
    /// The token of temporary credentials.
    pub session_token: Option<Secret>,
}

/// Only one of an access key's id and its secret is set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IncompleteAwsKeys;

/// A role to assume through STS.
#[derive(Debug, Clone)]
pub struct AwsRole {
    pub(super) arn: String,
    pub(super) session_name: Option<String>,
    pub(super) external_id: Option<String>,
    pub(super) duration_seconds: Option<u64>,
}

impl AwsKeys {
    /// Combines the parts of an access key. Gives `None` if neither its id nor its secret is set.
    pub fn from_parts(
        access_key_id: Option<Secret>,
        secret_access_key: Option<Secret>,
        session_token: Option<Secret>,
    ) -> Result<Option<Self>, IncompleteAwsKeys> {
        match (access_key_id, secret_access_key) {
            (Some(access_key_id), Some(secret_access_key)) => Ok(Some(Self {
                access_key_id,
                secret_access_key,
                session_token,
            })),
            (None, None) => Ok(None),
            _ => Err(IncompleteAwsKeys),
        }
    }

    /// Reads `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN`.
    pub fn from_env() -> Result<Option<Self>, IncompleteAwsKeys> {
        let read_secret = |name| read_variable(name).map(Secret::from);
        Self::from_parts(
            read_secret("AWS_ACCESS_KEY_ID"),
            read_secret("AWS_SECRET_ACCESS_KEY"),
            read_secret("AWS_SESSION_TOKEN"),
        )
    }
}

impl S3Config {
    /// Reads an Airflow connection of the type `aws`.
    pub(super) fn from_connection(connection: &Connection) -> Result<Self> {
        connection.reject_extras(&UNSUPPORTED_EXTRAS, UNSUPPORTED_EXTRA_HINT)?;
        let extras = &connection.extras;
        let get_endpoint = |path: &str| {
            extras
                .get_string(path)
                .map(|url| add_default_scheme(&url, "https"))
        };
        let shared_endpoint = get_endpoint("host").or_else(|| get_endpoint("endpoint_url"));
        let endpoint = get_endpoint("service_config/s3/endpoint_url").or(shared_endpoint.clone());
        // A server such as MinIO is its own STS, but no S3 endpoint of AWS is.
        let sts_endpoint = get_endpoint("service_config/sts/endpoint_url")
            .or(shared_endpoint.filter(|url| !is_aws_endpoint(url)));
        let uses_tls = endpoint
            .as_ref()
            .is_none_or(|url| !url.starts_with("http://"));
        let ca_bundle = if uses_tls {
            read_ca_bundle(connection)?
        } else {
            None
        };
        let is_unsigned = match extras
            .get_string("config_kwargs/signature_version")
            .as_deref()
        {
            None | Some("s3v4" | "v4") => false,
            Some("unsigned") => true,
            Some(_) => {
                return Err(unsupported_extra_error(
                    connection,
                    "config_kwargs/signature_version",
                ));
            }
        };
        if endpoint.is_none() && connection.host.is_some() {
            let message = format!(
                "connection {:?}: its host is ignored, as in Airflow",
                connection.id
            );
            report_warning(
                &Diagnostic::new(CONNECTION_HOST_IGNORED, message)
                    .with_hint("set the extra endpoint_url"),
            );
        }
        Ok(Self {
            keys: read_keys(connection)?,
            profile: extras.get_string("profile_name"),
            role: read_role(connection)?,
            is_unsigned,
            region: extras
                .get_string("region_name")
                .or_else(|| extras.get_string("config_kwargs/region_name")),
            endpoint,
            sts_endpoint,
            path_style: match extras
                .get_string("config_kwargs/s3/addressing_style")
                .as_deref()
            {
                Some("path") => Some(true),
                Some("virtual") => Some(false),
                _ => None,
            },
            ca_bundle,
        })
    }
}

fn is_aws_endpoint(endpoint: &str) -> bool {
    let url = url::Url::parse(endpoint).ok();
    let host = url
        .as_ref()
        .and_then(url::Url::host_str)
        .unwrap_or_default();
    AWS_DOMAINS.iter().any(|domain| host.ends_with(domain))
}

fn read_ca_bundle(connection: &Connection) -> Result<Option<PathBuf>> {
    match connection.extras.get_value("verify") {
        None | Some(Value::Bool(true)) => Ok(None),
        Some(Value::String(value)) if value.eq_ignore_ascii_case("true") => Ok(None),
        Some(Value::String(path)) if !path.eq_ignore_ascii_case("false") => Ok(Some(path.into())),
        Some(_) => Err(connection.unsupported_extra_error(
            "verify",
            "certificates are always checked: set verify to a CA file",
        )),
    }
}

/// A complete access key in the login and password takes precedence over one in the extras.
fn read_keys(connection: &Connection) -> Result<Option<AwsKeys>> {
    let get_secret = |key| connection.extras.get_string(key).map(Secret::from);
    let session_token = get_secret("aws_session_token");
    let field_keys = AwsKeys::from_parts(
        connection.login.clone().map(Secret::from),
        connection.password.clone(),
        session_token.clone(),
    );
    let extra_keys = AwsKeys::from_parts(
        get_secret("aws_access_key_id"),
        get_secret("aws_secret_access_key"),
        session_token,
    );
    match (field_keys, extra_keys) {
        (Ok(Some(keys)), _) | (_, Ok(Some(keys))) => Ok(Some(keys)),
        (Ok(None), Ok(None)) => Ok(None),
        _ => Err(Error::validation_error(format!(
            "connection {:?} has only half of an access key",
            connection.id
        ))
        .with_hint("set both login and password, or neither to use the AWS default chain")),
    }
}

fn read_role(connection: &Connection) -> Result<Option<AwsRole>> {
    let extras = &connection.extras;
    let Some(arn) = extras.get_string("role_arn") else {
        return Ok(None);
    };
    if extras
        .get_string("assume_role_method")
        .is_some_and(|method| method != "assume_role")
    {
        return Err(unsupported_extra_error(connection, "assume_role_method"));
    }
    if let Some(arguments) = extras.get_value("assume_role_kwargs") {
        let arguments = arguments
            .as_object()
            .ok_or_else(|| unsupported_extra_error(connection, "assume_role_kwargs"))?;
        if let Some(key) = arguments
            .keys()
            .find(|key| !SUPPORTED_ROLE_ARGUMENTS.contains(&key.as_str()))
        {
            return Err(unsupported_extra_error(
                connection,
                &format!("assume_role_kwargs/{key}"),
            ));
        }
    }
    Ok(Some(AwsRole {
        arn,
        session_name: extras.get_string("assume_role_kwargs/RoleSessionName"),
        external_id: extras
            .get_string("assume_role_kwargs/ExternalId")
            .or_else(|| extras.get_string("external_id")),
        duration_seconds: extras
            .get_value("assume_role_kwargs/DurationSeconds")
            .and_then(Value::as_u64),
    }))
}

fn unsupported_extra_error(connection: &Connection, path: &str) -> Error {
    connection.unsupported_extra_error(path, UNSUPPORTED_EXTRA_HINT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_config(text: &str) -> Result<S3Config> {
        S3Config::from_connection(&Connection::parse("lake", text).unwrap())
    }

    #[test]
    fn each_connection_format_gives_equal_config() {
        for text in [
            "aws://KEY:se%2Fcr%2Bet@/?region_name=ru-central1&endpoint_url=https%3A%2F%2Fs3.example",
            "aws://KEY:se%2Fcr+et@?__extra__=%7B%22region_name%22%3A+%22ru-central1%22%2C%22endpoint_url%22%3A%22s3.example%22%7D",
            r#" {"login":"KEY","password":"se/cr+et","extra":{"region_name":"ru-central1","endpoint_url":"https://other",
                "service_config":{"s3":{"endpoint_url":"https://s3.example"}}}}"#,
            r#"{"extra":"{\"aws_access_key_id\":\"KEY\",\"aws_secret_access_key\":\"se/cr+et\",\"region_name\":\"ru-central1\",\"host\":\"https://s3.example\"}"}"#,
        ] {
            let config = parse_config(text).unwrap();
            assert!(!format!("{config:?}").contains("se/cr+et"));
            let keys = config.keys.unwrap();
            assert_eq!(keys.access_key_id.expose(), "KEY", "{text}");
            assert_eq!(keys.secret_access_key.expose(), "se/cr+et", "{text}");
            assert_eq!(config.region.as_deref(), Some("ru-central1"));
            assert_eq!(config.endpoint.as_deref(), Some("https://s3.example"));
        }
    }

    /// Airflow's `AwsConnectionWrapper.get_service_endpoint_url` never uses `endpoint_url` to assume a role.
    #[test]
    fn role_is_not_assumed_at_an_s3_endpoint_of_aws() {
        for (extra, expected) in [
            (
                r#"{"endpoint_url":"s3-fips.us-east-1.amazonaws.com"}"#,
                None,
            ),
            (
                r#"{"endpoint_url":"https://bucket.vpce-1.s3.eu-west-1.vpce.amazonaws.com:443/"}"#,
                None,
            ),
            (
                r#"{"endpoint_url":"https://s3.cn-north-1.amazonaws.com.cn"}"#,
                None,
            ),
            (
                r#"{"endpoint_url":"http://minio:9000"}"#,
                Some("http://minio:9000"),
            ),
            (
                r#"{"endpoint_url":"http://minio:9000","service_config":{"sts":{"endpoint_url":"sts.amazonaws.com"}}}"#,
                Some("https://sts.amazonaws.com"),
            ),
        ] {
            let config = parse_config(&format!(r#"{{"extra":{extra}}}"#)).unwrap();
            assert_eq!(config.sts_endpoint.as_deref(), expected, "{extra}");
        }
    }

    #[test]
    fn from_connection_rejects_extras_that_change_identity() {
        for (text, expected) in [
            (
                r#"{"extra":{"role_arn":"r","assume_role_method":"assume_role_with_saml"}}"#,
                "assume_role_method",
            ),
            (
                r#"{"extra":{"role_arn":"r","assume_role_kwargs":{"Policy":"{}"}}}"#,
                "assume_role_kwargs.Policy",
            ),
            (
                r#"{"extra":{"session_kwargs":{"profile_name":"p"}}}"#,
                "session_kwargs",
            ),
            ("aws://?aws_iam_role=r", "aws_iam_role"),
            ("aws://?verify=False", "verify"),
            ("aws://KEY@", "half of an access key"),
        ] {
            assert!(
                parse_config(text)
                    .unwrap_err()
                    .to_string()
                    .contains(expected),
                "{text}"
            );
        }
    }
}
