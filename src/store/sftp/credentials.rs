//! Reads the keys and the password with which a user logs in.

use std::path::PathBuf;
use std::sync::Arc;

use russh::MethodKind;
use russh::keys::{HashAlg, PrivateKey, PublicKey, decode_secret_key};

use super::config::{SettingSource, SftpConfig};
use super::ssh_config::{expand_home, read_optional_file};
use crate::env::read_variable;
use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::store::error::StoreError;

/// A user, and the ways to log in, in the order in which they are tried.
pub(super) struct Credentials {
    pub user: String,
    pub candidates: Vec<Credential>,
    pub agent_socket: Option<String>,
    /// The default key files that cannot be decoded, for the message if the login fails.
    skipped_key_paths: Vec<PathBuf>,
    source: SettingSource,
}

#[derive(Clone)]
pub(super) enum Credential {
    Key(Arc<PrivateKey>),
    AgentKey(Box<PublicKey>),
    Password(Secret),
}

impl Credentials {
    /// A configured key replaces the agent and the files at `default_key_paths`, because servers limit the attempts.
    pub fn from_config(
        config: &SftpConfig,
        user: String,
        default_key_paths: &[PathBuf],
    ) -> Result<Self> {
        let options = &config.options;
        // paramiko, and so Airflow, decrypts a key with the password if no passphrase is set.
        let passphrase = options
            .private_key_passphrase
            .as_ref()
            .or(options.password.as_ref());
        let configured_key = read_configured_key(config, passphrase)?;
        let uses_default_keys = configured_key.is_none() && config.uses_default_keys;
        let mut candidates = Vec::from_iter(configured_key);
        candidates.extend(options.password.clone().map(Credential::Password));
        let mut skipped_key_paths = Vec::new();
        for path in default_key_paths
            .iter()
            .filter(|path| uses_default_keys && path.is_file())
        {
            match decode_key(&read_optional_file(path)?, passphrase) {
                Ok(key) => candidates.push(key),
                Err(_) => skipped_key_paths.push(path.clone()),
            }
        }
        Ok(Self {
            user,
            candidates,
            agent_socket: read_variable("SSH_AUTH_SOCK").filter(|_| uses_default_keys),
            skipped_key_paths,
            source: config.source.clone(),
        })
    }

    pub fn login_error(&self, server: &str, tried: &[String], methods: &[MethodKind]) -> Error {
        let tried = if tried.is_empty() {
            "none".to_owned()
        } else {
            tried.join(", ")
        };
        let methods: Vec<_> = methods.iter().map(String::from).collect();
        let format_setting = |key| self.source.format_setting(key);
        let hint = match self.skipped_key_paths.first() {
            Some(path) => format!(
                "{path:?} could not be decoded: if it is encrypted, set {} or add it to ssh-agent",
                format_setting("private_key_passphrase")
            ),
            None => format!(
                "check the user, and set {} or {}",
                format_setting("key_file"),
                format_setting("password")
            ),
        };
        Error::infrastructure_error(format!(
            "{server} rejected the login of {:?} (credentials tried: {tried}; methods that the server accepts: {})",
            self.user,
            methods.join(", ")
        ))
        .with_hint(hint)
        .with_source(StoreError::PermissionDenied)
    }
}

fn read_configured_key(
    config: &SftpConfig,
    passphrase: Option<&Secret>,
) -> Result<Option<Credential>> {
    let format_setting = |key| config.source.format_setting(key);
    let (setting, content) = match (&config.options.private_key, &config.options.key_file) {
        (Some(content), _) => (format_setting("private_key"), content.expose().to_owned()),
        (None, Some(path)) => {
            let setting = format_setting("key_file");
            // The path is omitted, because it may be the content of a key that was set by mistake.
            let content = std::fs::read_to_string(expand_home(path)).map_err(|source| {
                Error::validation_error(format!(
                    "cannot read the file that {setting} names: {source}"
                ))
            })?;
            (setting, content)
        }
        (None, None) => return Ok(None),
    };
    let key = decode_key(&content, passphrase).map_err(|_| {
        Error::validation_error(format!(
            "{setting} is not a private key, or its passphrase is missing or incorrect"
        ))
        .with_hint(format!(
            "give an Ed25519, ECDSA or RSA key in OpenSSH, PEM or PuTTY format, and for an encrypted one set {}",
            format_setting("private_key_passphrase")
        ))
    })?;
    Ok(Some(key))
}

fn decode_key(
    content: &str,
    passphrase: Option<&Secret>,
) -> Result<Credential, russh::keys::Error> {
    // A key in a variable often has indentation, or `\n` for its line breaks.
    let content = content.replace("\\n", "\n");
    let content = content
        .lines()
        .map(str::trim)
        .collect::<Vec<_>>()
        .join("\n");
    // The library fails on some unencrypted formats if it is given a passphrase.
    let key = decode_secret_key(&content, None)
        .or_else(|_| decode_secret_key(&content, passphrase.map(Secret::expose)))?;
    Ok(Credential::Key(Arc::new(key)))
}

impl Credential {
    pub fn is_accepted(&self, methods: &[MethodKind]) -> bool {
        match self {
            Self::Key(_) | Self::AgentKey(_) => methods.contains(&MethodKind::PublicKey),
            Self::Password(_) => {
                methods.contains(&MethodKind::Password)
                    || methods.contains(&MethodKind::KeyboardInteractive)
            }
        }
    }

    pub fn format_name(&self) -> String {
        match self {
            Self::Key(key) => format!("key {}", key.fingerprint(HashAlg::Sha256)),
            Self::AgentKey(key) => format!("agent key {}", key.fingerprint(HashAlg::Sha256)),
            Self::Password(_) => "password".to_owned(),
        }
    }
}
