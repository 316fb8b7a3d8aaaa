//! The part of a URI that identifies a store, and the checks that backends share when they parse one.

use super::mail_filter::MailFilter;
use crate::error::{Error, Result};
use crate::secret::Secret;

/// Identifies one store of a backend. The local file system has the default value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct StoreAddress {
    /// What precedes the key in a URI, with no secret: `s3://bucket/` or `https://host:8443/`.
    pub uri_prefix: String,
    /// The bucket or container. Empty for a backend that has none.
    pub bucket: String,
    /// The host that follows the bucket's `@`.
    pub host: Option<String>,
    /// The `user:password` of a URL, percent-encoded.
    pub user_info: Option<Secret>,
    /// The query of a URL, which may contain a signature.
    pub query: Option<Secret>,
    /// Which messages an IMAP store has.
    pub mail_filter: MailFilter,
}

impl StoreAddress {
    /// The address `scheme://bucket/`.
    pub fn from_bucket(scheme: &str, bucket: &str) -> Self {
        Self {
            uri_prefix: format!("{scheme}://{bucket}/"),
            bucket: bucket.to_owned(),
            ..Self::default()
        }
    }

    /// The URI of `key`, with secrets redacted.
    pub fn format_uri(&self, key: &str) -> String {
        let query = if self.query.is_some() { "?***" } else { "" };
        format!("{}{key}{query}", self.uri_prefix)
    }
}

/// A URI whose scheme belongs to a backend.
pub(super) struct StoreUri<'a> {
    /// The setting that contains the URI, for messages.
    pub setting: &'a str,
    pub scheme: &'a str,
    /// What follows `://`.
    pub rest: &'a str,
}

impl StoreUri<'_> {
    /// The text before the first `/`, and the key after it.
    pub fn split_authority(&self) -> (&str, &str) {
        self.rest.split_once('/').unwrap_or((self.rest, ""))
    }

    /// Validates a bucket or host name in this URI.
    pub fn validate_bucket(&self, bucket: &str) -> Result<()> {
        validate_bucket_name(&format!("the bucket of {}", self.setting), bucket)
    }

    /// Parses `bucket/key`. The address is formatted with `canonical_scheme`.
    pub fn parse_bucket_and_key(&self, canonical_scheme: &str) -> Result<(StoreAddress, String)> {
        let (bucket, key) = self.split_authority();
        self.validate_bucket(bucket)?;
        Ok((
            StoreAddress::from_bucket(canonical_scheme, bucket),
            key.to_owned(),
        ))
    }
}

/// The scheme of a URI, and what follows its `://`.
pub fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once("://")?;
    let is_scheme = !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_scheme.then_some((scheme, rest))
}

/// Whether Python's `splitlines`, and so Airflow's log reader, may start a new line at `character`.
pub fn is_line_break_or_control(character: char) -> bool {
    character.is_ascii_control() || matches!(character, '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Rejects a name with which a URL parser would address another bucket or key.
pub(super) fn validate_bucket_name(setting: &str, bucket: &str) -> Result<()> {
    if bucket.trim().is_empty() {
        return Err(Error::validation_error(format!("{setting} is empty")));
    }
    let invalid_character = bucket
        .chars()
        .find(|&character| is_line_break_or_control(character) || "/?#%@:[]\\".contains(character));
    match invalid_character {
        // The name is omitted, because one with `:` or `@` may contain a password.
        Some(character) => Err(Error::validation_error(format!(
            "{setting} may not contain {character:?}"
        ))
        .with_hint("give only the bucket's name")),
        None => Ok(()),
    }
}

/// Rejects an endpoint that could contain a secret, without showing it. Libraries quote the endpoint in their errors.
pub(super) fn validate_endpoint(endpoint: &str) -> Result<()> {
    let is_http_url =
        url::Url::parse(endpoint).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    if !is_http_url || endpoint.contains(['@', '?', '#', ' ']) {
        return Err(Error::validation_error(
            "the store's endpoint must be a URL with no login and no query",
        )
        .with_hint("write it like https://storage.example.com:9000"));
    }
    Ok(())
}

/// Prefixes `endpoint` with `default_scheme` unless it has a scheme.
pub(super) fn add_default_scheme(endpoint: &str, default_scheme: &str) -> String {
    if endpoint.contains("://") {
        endpoint.to_owned()
    } else {
        format!("{default_scheme}://{endpoint}")
    }
}
