//! Verifies a server's key against `host_key` or `known_hosts`.

use std::path::PathBuf;

use ring::hmac;
use russh::keys::ssh_key::Fingerprint;
use russh::keys::ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use russh::keys::{Algorithm, HashAlg, PublicKey, parse_public_key_base64};

use super::config::SftpConfig;
use super::ssh_config::{expand_home, matches_host_patterns, read_optional_file};
use crate::error::{Error, Result};

/// The keys that one server may present.
#[derive(Debug, Clone, Default)]
pub(super) struct TrustedHostKeys {
    /// The server's name in `known_hosts`: `host`, or `[host]:port`.
    known_name: String,
    keys: Vec<PublicKey>,
    fingerprints: Vec<Fingerprint>,
    revoked_keys: Vec<PublicKey>,
    /// The setting or the files that the keys come from, for messages.
    origin: String,
    host_key_setting: String,
}

impl TrustedHostKeys {
    /// Reads `host_key`, or else `known_hosts`, or else the files at `default_paths`.
    pub fn from_config(
        config: &SftpConfig,
        known_name: String,
        default_paths: &[PathBuf],
    ) -> Result<Self> {
        let mut trusted = Self {
            known_name,
            host_key_setting: config.source.format_setting("host_key"),
            ..Self::default()
        };
        if let Some(host_key) = &config.options.host_key {
            trusted.origin = trusted.host_key_setting.clone();
            trusted.add_host_key_lines(host_key)?;
        } else if let Some(path) = &config.options.known_hosts {
            let content = std::fs::read(expand_home(path)).map_err(|source| {
                let setting = config.source.format_setting("known_hosts");
                Error::validation_error(format!("{setting}: cannot read {path:?}: {source}"))
            })?;
            trusted.origin = format!("{path:?}");
            trusted.add_known_hosts(&String::from_utf8_lossy(&content));
        } else {
            let names: Vec<_> = default_paths
                .iter()
                .map(|path| format!("{path:?}"))
                .collect();
            trusted.origin = names.join(" or ");
            for path in default_paths {
                trusted.add_known_hosts(&read_optional_file(path)?);
            }
        }
        Ok(trusted)
    }

    /// A line is a fingerprint, or has a key in base64. Airflow allows a key with no type before it.
    fn add_host_key_lines(&mut self, host_key: &str) -> Result<()> {
        let lines = host_key.lines().map(str::trim);
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let words = || line.split_whitespace();
            if let Some(key) = words().find_map(|word| parse_public_key_base64(word).ok()) {
                self.keys.push(key);
            } else if let Some(fingerprint) =
                words().find_map(|word| word.trim_end_matches('=').parse().ok())
            {
                self.fingerprints.push(fingerprint);
            } else {
                // The value is omitted, because it may be a private key that was set by mistake.
                return Err(Error::validation_error(format!(
                    "{} must be a public key (ssh-ed25519 AAAA…) or a fingerprint (SHA256:…)",
                    self.host_key_setting
                )));
            }
        }
        Ok(())
    }

    /// Skips the lines that cannot be parsed, as OpenSSH does.
    fn add_known_hosts(&mut self, content: &str) {
        let lines = content
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        for entry in lines.filter_map(|line| line.parse::<Entry>().ok()) {
            if !matches_host(entry.host_patterns(), &self.known_name) {
                continue;
            }
            match entry.marker() {
                None => self.keys.push(entry.into()),
                Some(Marker::Revoked) => self.revoked_keys.push(entry.into()),
                Some(Marker::CertAuthority) => {}
            }
        }
    }

    /// Whether a trusted key signs with `algorithm`.
    pub fn has_key_for(&self, algorithm: &Algorithm) -> bool {
        self.keys
            .iter()
            .any(|key| is_same_key_type(&key.algorithm(), algorithm))
    }

    /// A fingerprint does not say which of the server's keys it belongs to.
    pub fn has_fingerprints(&self) -> bool {
        !self.fingerprints.is_empty()
    }

    pub fn is_trusted(&self, key: &PublicKey) -> bool {
        let has_fingerprint =
            |expected: &Fingerprint| key.fingerprint(expected.algorithm()) == *expected;
        !contains_key(&self.revoked_keys, key)
            && (contains_key(&self.keys, key) || self.fingerprints.iter().any(has_fingerprint))
    }

    /// The error for a key that is not trusted.
    pub fn untrusted_key_error(&self, key: &PublicKey) -> Error {
        let Self {
            known_name,
            origin,
            host_key_setting,
            ..
        } = self;
        let fingerprint = key.fingerprint(HashAlg::Sha256);
        let actual = format!("{} {fingerprint}", key.algorithm());
        if contains_key(&self.revoked_keys, key) {
            return Error::validation_error(format!(
                "the host key of {known_name}, {actual}, is revoked in {origin}"
            ));
        }
        let trusted_fingerprints = self.keys.iter().map(|key| key.fingerprint(HashAlg::Sha256));
        let expected: Vec<_> = trusted_fingerprints
            .chain(self.fingerprints.iter().copied())
            .map(|fingerprint| fingerprint.to_string())
            .collect();
        let message = if expected.is_empty() {
            format!(
                "the host key of {known_name} is unknown: the server presents {actual}, which is not in {origin}"
            )
        } else {
            format!(
                "the host key of {known_name} has changed: the server presents {actual}, but {origin} has {}",
                expected.join(", ")
            )
        };
        let openssh_key = key.to_openssh().unwrap_or_else(|_| fingerprint.to_string());
        Error::validation_error(message).with_hint(format!(
            "confirm the fingerprint with the server's owner, then set {host_key_setting} to {openssh_key:?}"
        ))
    }
}

/// One RSA key signs with several algorithms.
pub(super) fn is_same_key_type(left: &Algorithm, right: &Algorithm) -> bool {
    left == right
        || matches!(
            (left, right),
            (Algorithm::Rsa { .. }, Algorithm::Rsa { .. })
        )
}

/// Ignores the keys' comments.
fn contains_key(keys: &[PublicKey], expected: &PublicKey) -> bool {
    keys.iter().any(|key| key.key_data() == expected.key_data())
}

fn matches_host(patterns: &HostPatterns, known_name: &str) -> bool {
    match patterns {
        HostPatterns::Patterns(patterns) => matches_host_patterns(patterns, known_name),
        HostPatterns::HashedName { salt, hash } => {
            let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt);
            hmac::verify(&key, known_name.as_bytes(), hash).is_ok()
        }
    }
}

#[cfg(test)]
mod tests {
    use russh::keys::PrivateKey;
    use russh::keys::ssh_key::private::Ed25519Keypair;

    use super::*;

    fn generate_key(seed: u8) -> PublicKey {
        PrivateKey::from(Ed25519Keypair::from_seed(&[seed; 32]))
            .public_key()
            .clone()
    }

    #[test]
    fn known_hosts_entry_applies_only_to_its_hosts() {
        let key = generate_key(1);
        for (content, known_name, expected) in [
            ("a,Vendor KEY comment", "vendor", true),
            ("invalid line\n*.example\tKEY", "a.example", true),
            ("[*.example]:2222 KEY", "[a.example]:2222", true),
            ("vendor KEY", "[vendor]:2222", false),
            ("*.example,!a.example KEY", "a.example", false),
            ("#a,vendor KEY", "vendor", false),
            ("@cert-authority vendor KEY", "vendor", false),
            ("vendor KEY\n@revoked * KEY", "vendor", false),
        ] {
            let mut trusted = TrustedHostKeys {
                known_name: known_name.into(),
                ..TrustedHostKeys::default()
            };
            trusted.add_known_hosts(&content.replace("KEY", &key.to_openssh().unwrap()));
            assert_eq!(trusted.is_trusted(&key), expected, "{content}");
            assert!(!trusted.is_trusted(&generate_key(2)));
        }
    }

    #[test]
    fn host_key_accepts_keys_and_fingerprints() {
        let key = generate_key(1);
        let line = key.to_openssh().unwrap();
        let fingerprint = key.fingerprint(HashAlg::Sha256);
        for host_key in [
            format!("{line} comment"),
            line.replace("ssh-ed25519 ", ""),
            format!("# vendor:22\nvendor {line}\n"),
            format!("{fingerprint}="),
        ] {
            let mut trusted = TrustedHostKeys::default();
            trusted.add_host_key_lines(&host_key).unwrap();
            assert!(trusted.is_trusted(&key), "{host_key}");
            assert!(!trusted.is_trusted(&generate_key(2)));
        }
        assert!(
            TrustedHostKeys::default()
                .add_host_key_lines("ssh-rsa")
                .is_err()
        );
    }
}
