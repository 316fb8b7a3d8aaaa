//! An HTTP server as a read-only [`ObjectStore`].
//!
//! Many servers support neither HEAD, ranges nor `Content-Length`, and a signed URL allows only GET. So the first
//! `head_object` of a key downloads it, and the object's version is the digest of its content.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use reqwest::Response;
use reqwest::header::{HeaderMap, LAST_MODIFIED, LOCATION, TRANSFER_ENCODING};
use tablefile_reader::{Diagnostic, DiagnosticCode};
use url::Url;

use crate::error::{Error, Result, report_warning};
use crate::net::{
    AttemptError, NetworkTimeouts, RetryPolicy, USER_AGENT, install_crypto_provider,
    parse_retry_after,
};
use crate::sha256::Sha256;
use crate::store::address::StoreAddress;
use crate::store::error::{StoreOperation, format_root_causes, object_changed_error};
use crate::store::object::{ListDepth, Listing, ObjectBody, ObjectMetadata, ObjectStore};

const DOWNLOAD_LENGTH_UNKNOWN: DiagnosticCode = DiagnosticCode::new("download_length_unknown");

/// One origin, with one set of credentials and one query.
pub(super) struct HttpStore {
    address: StoreAddress,
    origin: String,
    client: reqwest::Client,
    headers: HeaderMap,
    max_redirect_count: usize,
    retry_policy: RetryPolicy,
    download_directory: PathBuf,
    downloads: Mutex<HashMap<String, DownloadedObject>>,
}

#[derive(Clone)]
struct DownloadedObject {
    metadata: ObjectMetadata,
    path: PathBuf,
}

impl HttpStore {
    /// `headers` are sent only to `origin`.
    pub(super) fn new(
        address: &StoreAddress,
        origin: &str,
        headers: HeaderMap,
        max_redirect_count: usize,
        download_directory: PathBuf,
    ) -> Result<Self> {
        install_crypto_provider();
        let timeouts = NetworkTimeouts::from_env()?;
        let client = reqwest::Client::builder()
            .user_agent(USER_AGENT)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(timeouts.connect_timeout())
            // A server may generate an export only when it is requested.
            .read_timeout(timeouts.transfer_timeout())
            .build()
            .map_err(|source| Error::infrastructure_error(format_root_causes(&source)))?;
        Ok(Self {
            address: address.clone(),
            origin: origin.to_owned(),
            client,
            headers,
            max_redirect_count,
            retry_policy: RetryPolicy::new(timeouts),
            download_directory,
            downloads: Mutex::default(),
        })
    }

    /// Follows redirects here and not in the client, so that the headers are never sent to another origin.
    async fn send_request(&self, key: &str) -> Result<Response, AttemptError> {
        let mut url = format!("{}/{key}", self.origin);
        if let Some(query) = &self.address.query {
            url = format!("{url}?{}", query.expose());
        }
        let mut url = Url::parse(&url).map_err(|_| self.read_error(key, "the URL is invalid"))?;
        for _ in 0..=self.max_redirect_count {
            let mut request = self.client.get(url.clone());
            if url.origin().ascii_serialization() == self.origin {
                request = request.headers(self.headers.clone());
            }
            let response = request
                .send()
                .await
                .map_err(|source| self.transport_error(key, source))?;
            let Some(redirect_url) = find_redirect_url(&url, &response) else {
                return Ok(response);
            };
            if url.scheme() == "https" && redirect_url.scheme() != "https" {
                return Err(self
                    .read_error(key, "the server redirects from https to a URL without TLS")
                    .into());
            }
            url = redirect_url;
        }
        let reason = format!(
            "the server redirects more than {} times",
            self.max_redirect_count
        );
        let hint =
            "name the final URL; a connection's allow_redirects and max_redirects set the limit";
        Err(self.read_error(key, &reason).with_hint(hint).into())
    }

    /// Makes one attempt to download `key`. Gives `None` if the server does not have it.
    async fn download_object(&self, key: &str) -> Result<Option<DownloadedObject>, AttemptError> {
        let response = self.send_request(key).await?;
        let status = response.status();
        let status_error = || self.read_error(key, &format!("the server responded with {status}"));
        match status.as_u16() {
            200 => self.save_response(key, response).await.map(Some),
            404 | 410 => Ok(None),
            408 | 429 | 500.. => Err(AttemptError::Transient {
                error: status_error(),
                retry_after: parse_retry_after(response.headers()),
            }),
            _ => Err(AttemptError::Permanent(status_error())),
        }
    }

    async fn save_response(
        &self,
        key: &str,
        mut response: Response,
    ) -> Result<DownloadedObject, AttemptError> {
        let is_framed = response.content_length().is_some()
            || response.headers().contains_key(TRANSFER_ENCODING);
        if !is_framed && response.url().scheme() == "http" {
            let uri = self.address.format_uri(key);
            let message = format!(
                "{uri:?} has no Content-Length, so a truncated download would not be detected"
            );
            report_warning(&Diagnostic::new(DOWNLOAD_LENGTH_UNKNOWN, message));
        }
        let write_error =
            |source: io::Error| Error::from_io("write in", &self.download_directory, source);
        let mut file =
            tempfile::NamedTempFile::new_in(&self.download_directory).map_err(write_error)?;
        let mut hasher = Sha256::default();
        let mut size = 0;
        while let Some(bytes) = response
            .chunk()
            .await
            .map_err(|source| self.transport_error(key, source))?
        {
            file.write_all(&bytes).map_err(write_error)?;
            hasher.add(&bytes);
            size += bytes.len() as u64;
        }
        let metadata = ObjectMetadata {
            key: key.to_owned(),
            size,
            modified: parse_last_modified(response.headers()).unwrap_or_else(Timestamp::now),
            version: hasher.into_hex(),
        };
        let path = file
            .into_temp_path()
            .keep()
            .map_err(|source| write_error(source.error))?;
        Ok(DownloadedObject { metadata, path })
    }

    fn lock_downloads(&self) -> MutexGuard<'_, HashMap<String, DownloadedObject>> {
        self.downloads
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn find_download(&self, key: &str) -> Option<DownloadedObject> {
        self.lock_downloads().get(key).cloned()
    }

    fn read_error(&self, key: &str, reason: &str) -> Error {
        StoreOperation::Read.request_error(&self.address.format_uri(key), reason)
    }

    fn transport_error(&self, key: &str, source: reqwest::Error) -> AttemptError {
        AttemptError::transient(self.read_error(key, &format_root_causes(&source.without_url())))
    }

    fn read_only_error(&self, key: &str) -> Error {
        Error::validation_error(format!(
            "{} is an HTTP URL, which can only be read",
            self.address.format_uri(key)
        ))
    }
}

fn find_redirect_url(url: &Url, response: &Response) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    url.join(response.headers().get(LOCATION)?.to_str().ok()?)
        .ok()
}

fn parse_last_modified(headers: &HeaderMap) -> Option<Timestamp> {
    let value = headers.get(LAST_MODIFIED)?.to_str().ok()?;
    jiff::fmt::rfc2822::DateTimeParser::new()
        .parse_timestamp(value)
        .ok()
}

#[async_trait]
impl ObjectStore for HttpStore {
    async fn head_object(&self, key: &str) -> Result<Option<ObjectMetadata>> {
        // A server never receives what follows `#`, so no object has that in its key.
        if key.contains('#') {
            return Ok(None);
        }
        if self.find_download(key).is_none()
            && let Some(download) = self
                .retry_policy
                .retry(|_| self.download_object(key))
                .await?
        {
            // Of concurrent downloads of one key, the first is kept, so that every caller sees one version.
            self.lock_downloads()
                .entry(key.to_owned())
                .or_insert(download);
        }
        Ok(self.find_download(key).map(|download| download.metadata))
    }

    async fn list_objects(&self, prefix: &str, _depth: ListDepth) -> Result<Listing> {
        let uri = self.address.format_uri(prefix);
        Err(Error::validation_error(format!(
            "{uri} is an HTTP URL, which cannot be listed"
        )))
    }

    async fn get_range(&self, object: &ObjectMetadata, range: Range<u64>) -> Result<Bytes> {
        match self.find_download(&object.key) {
            Some(download) if download.metadata == *object => {
                ObjectBody::File(download.path).read_range(range)
            }
            _ => Err(object_changed_error(self.address.format_uri(&object.key))),
        }
    }

    async fn put_object(&self, key: &str, _body: ObjectBody, _content_type: &str) -> Result<()> {
        Err(self.read_only_error(key))
    }

    async fn put_if_unchanged(
        &self,
        key: &str,
        _json: Bytes,
        _expected: Option<&ObjectMetadata>,
    ) -> Result<bool> {
        Err(self.read_only_error(key))
    }

    async fn delete_if_unchanged(&self, object: &ObjectMetadata) -> Result<bool> {
        Err(self.read_only_error(&object.key))
    }

    fn get_local_path(&self, key: &str) -> Option<PathBuf> {
        self.find_download(key).map(|download| download.path)
    }
}
