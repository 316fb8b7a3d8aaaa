//! The credentials and host keys of a job file, an Airflow connection or the environment.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::uri::{Authority, normalize_host};
use crate::airflow::Connection;
use crate::env::read_variable;
use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::store::backend::deserialize_non_empty;

/// The keys of a job file, which are also the names of Airflow's extras.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub(in crate::store) struct SftpOptions {
    /// The password of an SFTP or IMAP login. In any other source, or beside conn_id, that of encrypted files.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    pub password: Option<Secret>,
    /// SFTP: the content of a private key, in OpenSSH, PEM or PuTTY format.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    pub(super) private_key: Option<Secret>,
    /// SFTP: the path of a private key.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    pub(super) key_file: Option<String>,
    /// SFTP: decrypts the private key.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    pub(super) private_key_passphrase: Option<Secret>,
    /// SFTP: the server's public key (ssh-ed25519 AAAA…) or its fingerprint (SHA256:…); one on each line.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    pub(super) host_key: Option<String>,
    /// SFTP: the file that has the server's public key [default: ~/.ssh/known_hosts]
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    pub(super) known_hosts: Option<String>,
}

/// The other extras of Airflow's `SSHHook` and `SFTPHookAsync` that have an effect here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct HookExtras {
    passphrase: Option<Secret>,
    look_for_keys: Option<bool>,
    ciphers: Option<Vec<String>>,
    disabled_algorithms: BTreeMap<String, Vec<String>>,
}

/// Where the settings come from, so that a message names what to set.
#[derive(Debug, Clone)]
pub(super) enum SettingSource {
    Environment,
    JobFile,
    Connection { id: String },
}

impl SettingSource {
    pub fn format_setting(&self, key: &str) -> String {
        match self {
            Self::Environment => format_variable_name(key),
            Self::JobFile => key.to_owned(),
            Self::Connection { id } if key == "password" => {
                format!("the password of connection {id:?}")
            }
            Self::Connection { id } => format!("the extra {key} of connection {id:?}"),
        }
    }
}

fn format_variable_name(key: &str) -> String {
    format!("TABLEFILE_SFTP_{}", key.to_uppercase())
}

/// The algorithms that an Airflow connection excludes.
#[derive(Debug, Clone, Default)]
pub(super) struct AlgorithmFilter {
    allowed_ciphers: Option<Vec<String>>,
    /// By paramiko's categories: `kex`, `keys`, `pubkeys`, `ciphers` and `macs`.
    disabled: BTreeMap<String, Vec<String>>,
}

impl AlgorithmFilter {
    pub fn is_allowed(&self, category: &str, algorithm: &str) -> bool {
        let has_algorithm = |names: &Vec<String>| names.iter().any(|name| name == algorithm);
        !self.disabled.get(category).is_some_and(has_algorithm)
            && (category != "ciphers" || self.allowed_ciphers.as_ref().is_none_or(has_algorithm))
    }
}

/// The settings for the servers that a job names.
#[derive(Debug)]
pub(super) struct SftpConfig {
    pub options: SftpOptions,
    pub source: SettingSource,
    /// A connection's server and user. Its credentials are sent to no other.
    pub host: Option<String>,
    pub port: Option<u16>,
    pub user: Option<String>,
    /// Whether the agent and the keys in `~/.ssh` are tried when no key is configured.
    pub uses_default_keys: bool,
    pub algorithm_filter: AlgorithmFilter,
}

impl SftpConfig {
    pub fn new(options: SftpOptions, source: SettingSource) -> Result<Self> {
        if options.private_key.is_some() && options.key_file.is_some() {
            return Err(Error::validation_error(format!(
                "{} cannot be set beside {}",
                source.format_setting("private_key"),
                source.format_setting("key_file")
            )));
        }
        Ok(Self {
            options,
            source,
            host: None,
            port: None,
            user: None,
            uses_default_keys: true,
            algorithm_filter: AlgorithmFilter::default(),
        })
    }

    pub fn from_env() -> Result<Self> {
        let read_key = |key| read_variable(&format_variable_name(key));
        let options = SftpOptions {
            password: read_key("password").map(Secret::from),
            private_key: read_key("private_key").map(Secret::from),
            key_file: read_key("key_file"),
            private_key_passphrase: read_key("private_key_passphrase").map(Secret::from),
            host_key: read_key("host_key"),
            known_hosts: read_key("known_hosts"),
        };
        Self::new(options, SettingSource::Environment)
    }

    /// Reads a connection of the type `sftp` or `ssh`. No extra turns off the verification of the host key.
    pub fn from_connection(connection: &Connection) -> Result<Self> {
        let subject = format!("connection {:?}", connection.id);
        let mut options: SftpOptions = connection.extras.parse(&subject)?;
        let extras: HookExtras = connection.extras.parse(&subject)?;
        // `SSHHook` strips the password too.
        options.password = connection
            .password
            .as_ref()
            .map(|password| password.expose().trim().into());
        options.private_key_passphrase = options.private_key_passphrase.or(extras.passphrase);
        options
            .known_hosts
            .take_if(|path| path.eq_ignore_ascii_case("none"));
        let source = SettingSource::Connection {
            id: connection.id.clone(),
        };
        Ok(Self {
            host: connection.host.as_deref().map(normalize_host),
            port: connection.port,
            user: connection.login.clone(),
            uses_default_keys: extras.look_for_keys.unwrap_or(true),
            algorithm_filter: AlgorithmFilter {
                allowed_ciphers: extras.ciphers,
                disabled: extras.disabled_algorithms,
            },
            ..Self::new(options, source)?
        })
    }

    /// Rejects a URI that names another host, port or user than the connection.
    pub fn validate_authority(&self, authority: &Authority) -> Result<()> {
        let SettingSource::Connection { id } = &self.source else {
            return Ok(());
        };
        let format_port = |port: Option<u16>| port.map(|port| port.to_string());
        for (field, expected, actual) in [
            ("host", self.host.clone(), Some(authority.host.clone())),
            ("port", format_port(self.port), format_port(authority.port)),
            ("user", self.user.clone(), authority.user.clone()),
        ] {
            if let (Some(expected), Some(actual)) = (expected, actual)
                && expected != actual
            {
                return Err(Error::validation_error(format!(
                    "connection {id:?} is for the {field} {expected:?}, but the URI names {actual:?}"
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_config(text: &str) -> Result<SftpConfig> {
        SftpConfig::from_connection(&Connection::parse("vendor", text).unwrap())
    }

    #[test]
    fn connection_is_limited_to_its_host_port_and_user() {
        let config = parse_config("sftp://etl:dummy@Vendor.example:2222").unwrap();
        let validate = |user: Option<&str>, host: &str, port| {
            config.validate_authority(&Authority {
                user: user.map(Into::into),
                host: host.into(),
                port,
            })
        };
        assert!(validate(None, "vendor.example", None).is_ok());
        assert!(validate(Some("etl"), "vendor.example", Some(2222)).is_ok());
        assert!(validate(None, "other.example", None).is_err());
        assert!(validate(None, "vendor.example", Some(22)).is_err());
        assert!(validate(Some("root"), "vendor.example", None).is_err());
    }

    #[test]
    fn connection_extras_filter_algorithms() {
        let extras = r#"{"extra": {"ciphers": ["aes128-ctr"], "disabled_algorithms": {"pubkeys": ["rsa-sha2-512"]}}}"#;
        let filter = parse_config(extras).unwrap().algorithm_filter;
        assert!(filter.is_allowed("ciphers", "aes128-ctr"));
        assert!(!filter.is_allowed("ciphers", "aes256-ctr"));
        assert!(!filter.is_allowed("pubkeys", "rsa-sha2-512"));
        assert!(filter.is_allowed("keys", "rsa-sha2-512"));
    }

    #[test]
    fn connection_rejects_two_private_keys() {
        assert!(parse_config("ssh://h?key_file=a&private_key=b").is_err());
    }
}
