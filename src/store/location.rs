//! A local path, an object URI or a URL, as the user wrote it.

use std::fmt;
use std::path::{Path, PathBuf};

use tablefile_reader::strip_compression_suffix;

use super::address::{
    StoreAddress, StoreUri, is_line_break_or_control, split_scheme, validate_bucket_name,
};
use super::backend::{StoreBackend, StoreCapabilities};
use super::imap::IMAP_BACKEND;
use super::local::LOCAL_BACKEND;
use super::mail_filter::MailFilter;
use super::registry::{StoreKind, find_backend_by_scheme, unsupported_scheme_error};
use super::s3::S3_BACKEND;
use crate::error::{Error, Result};
use crate::sha256::compute_short_digest;

/// The schemes of database URLs. A mistyped one must not be parsed as a local path, which messages would show.
pub const DATABASE_SCHEMES: &[&str] = &[
    "postgres",
    "postgresql",
    "redshift",
    "ducklake",
    "trino",
    "snowflake",
    "bigquery",
    "gcpbigquery",
    "google_cloud_platform",
];
const MAX_FILE_NAME_BYTES: usize = 255;

/// A file, a directory or a prefix in a store. Its `Display` and `Debug` contain no secret.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Location {
    backend: &'static StoreBackend,
    address: StoreAddress,
    /// The key, used as written. In the local store, the path.
    pub key: String,
}

impl Location {
    /// Parses the value of `setting`. A value with no scheme is a local path.
    pub fn parse(setting: &str, text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::validation_error(format!("{setting} is empty")));
        }
        let Some((scheme, rest)) = split_scheme(text) else {
            reject_mistyped_uri(setting, text)?;
            return Ok(Self::from_local_path(text));
        };
        let backend = find_backend_by_scheme(scheme)
            .ok_or_else(|| unsupported_scheme_error(setting, scheme))?;
        let (address, key) = (backend.parse_uri)(&StoreUri {
            setting,
            scheme,
            rest,
        })?;
        let location = Self {
            backend,
            address,
            key,
        };
        if backend.capabilities.has_buckets {
            location
                .validate_remote_key()
                .map_err(|error| error.with_context(setting))?;
        }
        Ok(location)
    }

    /// Parses the value of a setting that names an output.
    pub fn parse_writable(setting: &str, text: &str) -> Result<Self> {
        let location = Self::parse(setting, text)?;
        if !location.capabilities().supports_writes {
            let store = location.backend.display_name;
            return Err(Error::validation_error(format!(
                "{setting} is a URL on {store}, which can only be read"
            )));
        }
        Ok(location)
    }

    /// A path on the local file system.
    pub fn from_local_path(path: impl Into<String>) -> Self {
        Self {
            backend: &LOCAL_BACKEND,
            address: StoreAddress::default(),
            key: path.into(),
        }
    }

    /// A key in the S3 bucket that is the value of `setting`.
    pub fn from_s3_bucket(setting: &str, bucket: &str, key: impl Into<String>) -> Result<Self> {
        validate_bucket_name(setting, bucket)?;
        Ok(Self {
            backend: &S3_BACKEND,
            address: StoreAddress::from_bucket("s3", bucket),
            key: key.into(),
        })
    }

    /// Another key in the same store.
    #[must_use]
    pub fn with_key(&self, key: impl Into<String>) -> Self {
        Self {
            backend: self.backend,
            address: self.address.clone(),
            key: key.into(),
        }
    }

    /// A sibling file with `tag` before the suffix: `rejects.json` becomes `rejects.<tag>.json`.
    #[must_use]
    pub fn with_tag(&self, tag: &str) -> Self {
        let (base_name, suffix) = split_suffix(self.file_name());
        self.with_key(format!("{}{base_name}.{tag}{suffix}", self.directory_key()))
    }

    /// The part of the key after the last `/`.
    pub fn file_name(&self) -> &str {
        self.key
            .rsplit_once('/')
            .map_or(&self.key, |(_, name)| name)
    }

    /// The key up to and including its last `/`.
    pub fn directory_key(&self) -> &str {
        &self.key[..self.key.len() - self.file_name().len()]
    }

    /// Splits `report.xlsx#2` into the workbook and the sheet number.
    pub fn split_sheet_number(&self) -> Option<(Self, usize)> {
        let (key, sheet_number) = self.key.rsplit_once('#')?;
        if !sheet_number.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        Some((self.with_key(key), sheet_number.parse().ok()?))
    }

    /// The kind of store.
    pub fn backend(&self) -> &'static StoreBackend {
        self.backend
    }

    /// What the store can do.
    pub fn capabilities(&self) -> StoreCapabilities {
        self.backend.capabilities
    }

    pub(super) fn address(&self) -> &StoreAddress {
        &self.address
    }

    /// Whether the key is a path on the local file system.
    pub fn is_local(&self) -> bool {
        self.backend == &LOCAL_BACKEND
    }

    /// Whether this is a mailbox on an IMAP server, or a message in one.
    pub fn is_mailbox(&self) -> bool {
        self.backend == &IMAP_BACKEND
    }

    /// Restricts a mailbox to the messages that `filter` selects.
    pub fn set_mail_filter(&mut self, filter: MailFilter) {
        self.address.mail_filter = filter;
    }

    /// Whether both locations name their store in the same way.
    pub fn is_same_store(&self, other: &Self) -> bool {
        self.backend == other.backend && self.address == other.address
    }

    /// Whether this is a URL with a query.
    pub fn has_query(&self) -> bool {
        self.address.query.is_some()
    }

    /// Whether this is a URL with a query or credentials, which `Display` omits.
    pub fn has_secrets(&self) -> bool {
        self.has_query() || self.address.user_info.is_some()
    }

    /// A digest of the URL's query, which tells apart URLs that display alike.
    pub fn compute_query_digest(&self) -> Option<String> {
        self.address
            .query
            .as_ref()
            .map(|query| compute_short_digest(query.expose()))
    }

    /// The one form of all the ways to write this location. A local path need not exist.
    #[must_use]
    pub fn canonicalize(&self) -> Self {
        if self.is_local() {
            return self.with_key(
                canonicalize_path(&self.key)
                    .to_string_lossy()
                    .trim_end_matches('/'),
            );
        }
        let mut location = self.clone();
        if self.capabilities().has_buckets {
            location.address =
                StoreAddress::from_bucket(self.backend.schemes[0], &self.address.bucket);
        }
        location
    }

    /// Rejects a remote key that could forge a log line, or that a server could resolve to another object.
    pub fn validate_remote_key(&self) -> Result<()> {
        if self.is_local() {
            return Ok(());
        }
        let reason = if self.key.contains(is_line_break_or_control) {
            "a line break or control character in its key"
        } else if self.file_name() == ".." {
            "the file name \"..\""
        } else if self.file_name().len() > MAX_FILE_NAME_BYTES {
            "a name longer than 255 bytes"
        } else {
            return Ok(());
        };
        Err(
            Error::validation_error(format!("{:?} has {reason}", self.to_string()))
                .with_hint("rename the object"),
        )
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address.format_uri(&self.key))
    }
}

/// The backend that the keys `kind` and `path` of a job file agree on.
pub fn select_backend(
    kind: Option<StoreKind>,
    path: Option<&str>,
) -> Result<&'static StoreBackend> {
    let Some(path) = path else {
        return Ok(kind.map_or(&LOCAL_BACKEND, |kind| kind.0));
    };
    let actual = Location::parse("path", path)?.backend;
    match kind {
        Some(StoreKind(expected)) if expected != actual => Err(Error::validation_error(format!(
            "kind is {}, so path must be {}",
            expected.name, expected.path_syntax
        ))),
        _ => Ok(actual),
    }
}

/// Splits a file name before its format and compression suffixes: `a.b.csv.gz` gives `a.b` and `.csv.gz`.
pub fn split_suffix(name: &str) -> (&str, &str) {
    let uncompressed_name = strip_compression_suffix(name);
    name.split_at(
        uncompressed_name
            .rfind('.')
            .unwrap_or(uncompressed_name.len()),
    )
}

/// Rejects a URI whose `://` has a typo.
fn reject_mistyped_uri(setting: &str, text: &str) -> Result<()> {
    if let Some(scheme) = find_mistyped_database_scheme(text) {
        // The rest of the value is omitted, because it may contain a password.
        return Err(Error::validation_error(format!(
            "{setting} looks like a database's URL, and not like a path"
        ))
        .with_hint(format!(
            "a database goes in dest, as {scheme}://… with two slashes; start a path with ./"
        )));
    }
    // Joining a URI as a path collapses its two slashes.
    if let Some((scheme, _)) = text.split_once(":/")
        && find_backend_by_scheme(scheme).is_some()
    {
        return Err(Error::validation_error(format!(
            "{setting} starts with {scheme}:/, which lacks a slash"
        )));
    }
    Ok(())
}

fn find_mistyped_database_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_at(text.find([':', '/'])?);
    let has_credentials = rest.contains('@') && (rest.starts_with(':') || rest.starts_with("//"));
    let is_url = rest.starts_with(":/") || has_credentials;
    // SQLAlchemy appends a driver's name after `+`.
    let base_scheme = scheme.split('+').next()?.to_lowercase();
    (is_url && DATABASE_SCHEMES.contains(&base_scheme.as_str())).then_some(scheme)
}

/// Makes `path` absolute, and resolves the links in its longest ancestor that exists.
fn canonicalize_path(path: &str) -> PathBuf {
    let absolute_path =
        std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| PathBuf::from(path));
    for ancestor in absolute_path.ancestors() {
        if let Ok(canonical_ancestor) = ancestor.canonicalize()
            && let Ok(remainder) = absolute_path.strip_prefix(ancestor)
        {
            return canonical_ancestor.join(remainder);
        }
    }
    absolute_path
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_input(text: &str) -> Location {
        Location::parse("input", text).unwrap()
    }

    #[test]
    fn parse_selects_backend_and_redacts_secrets() {
        for (text, expected_backend, expected_key, expected_uri) in [
            ("httpd/a.csv", "local", "httpd/a.csv", "httpd/a.csv"),
            ("s3://inbox", "s3", "", "s3://inbox/"),
            (
                "gcs://inbox/a b.csv",
                "gcs",
                "a b.csv",
                "gs://inbox/a b.csv",
            ),
            (
                "abfss://lake@acct.example/a",
                "azure",
                "a",
                "abfss://lake@acct.example/a",
            ),
            (
                "https://u:dummy@host/a.xlsx?sig=dummy#2",
                "http",
                "a.xlsx#2",
                "https://host/a.xlsx#2?***",
            ),
        ] {
            let location = parse_input(text);
            assert_eq!(location.backend().name, expected_backend);
            assert_eq!(location.key, expected_key);
            assert_eq!(location.to_string(), expected_uri);
            assert!(!format!("{location:?}").contains("dummy"));
        }
    }

    #[test]
    fn parse_rejects_invalid_uris_without_quoting_passwords() {
        for text in [
            "",
            "s3:/a",
            "s3://",
            "s3://u:dummy@b/a",
            "ftp://u:dummy@h",
            "postgres:/u:dummy@h",
            "s3://b/a\n",
        ] {
            let error = Location::parse("input", text).unwrap_err();
            assert!(!error.to_string().contains("dummy"), "{error}");
        }
        assert!(Location::parse_writable("dest", "https://host/a.csv").is_err());
    }

    #[test]
    fn canonicalize_unifies_equivalent_forms() {
        assert_eq!(
            parse_input("abfss://lake@acct.example/a").canonicalize(),
            parse_input("az://lake/a")
        );
        assert_eq!(
            parse_input("./absent//a/").canonicalize(),
            parse_input("absent/a").canonicalize()
        );
    }

    #[test]
    fn with_tag_inserts_before_all_suffixes() {
        assert_eq!(
            parse_input("out.d/a.b.csv.gz").with_tag("1").key,
            "out.d/a.b.1.csv.gz"
        );
        assert_eq!(parse_input("out.d/a").with_tag("1").key, "out.d/a.1");
    }

    #[test]
    fn select_backend_rejects_conflicting_kind() {
        let kind = Some(StoreKind(&S3_BACKEND));
        assert_eq!(select_backend(kind, None).unwrap(), &S3_BACKEND);
        let error = select_backend(kind, Some("a.csv")).unwrap_err();
        assert_eq!(
            error.to_string(),
            "kind is s3, so path must be s3://bucket/key"
        );
    }
}
