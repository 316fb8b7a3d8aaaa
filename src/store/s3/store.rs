//! An S3 bucket as an [`ObjectStore`].

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_s3::Client;
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;
use aws_sdk_s3::primitives::{ByteStream, DateTime};
use aws_sdk_s3::types::EncodingType;
use bytes::Bytes;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;

use super::bucket::{BucketClient, S3RequestError};
use super::client::S3Client;
use super::upload::S3Uploader;
use crate::error::Result;
use crate::net::{AttemptError, RetryPolicy};
use crate::store::error::{
    StoreOperation, format_root_causes, object_changed_error, truncated_listing_error,
};
use crate::store::object::{
    JSON_CONTENT_TYPE, ListDepth, Listing, ObjectBody, ObjectMetadata, ObjectStore, is_unchanged,
    split_key,
};

const NOT_FOUND: Option<u16> = Some(404);
const PRECONDITION_FAILED: Option<u16> = Some(412);
const RANGE_NOT_SATISFIABLE: Option<u16> = Some(416);
const NOT_IMPLEMENTED: Option<u16> = Some(501);

/// The names of S3 Express directory buckets and of their access points end in these.
const DIRECTORY_BUCKET_SUFFIXES: [&str; 2] = ["--x-s3", "--xa-s3"];

/// One bucket.
pub(super) struct S3Store {
    bucket: Arc<BucketClient>,
    uploader: S3Uploader,
}

impl S3Store {
    /// The bucket is not contacted, and is never created.
    pub(super) fn new(client: &S3Client, bucket_name: &str) -> Self {
        let bucket = Arc::new(BucketClient::new(client, bucket_name));
        Self {
            uploader: S3Uploader::new(bucket.clone()),
            bucket,
        }
    }

    /// A directory bucket accepts only a prefix that ends in `/`, so the rest of `prefix` is matched here.
    async fn list_directory_bucket(&self, prefix: &str, depth: ListDepth) -> Result<Listing> {
        let (directory, name_prefix) = split_key(prefix);
        if name_prefix.is_empty() {
            return self.fetch_all_pages(prefix, depth).await;
        }
        let mut listing = self.fetch_all_pages(directory, ListDepth::Shallow).await?;
        listing
            .objects
            .retain(|object| object.key.starts_with(prefix));
        listing.prefixes.retain(|key| key.starts_with(prefix));
        if depth == ListDepth::Recursive {
            for subdirectory in std::mem::take(&mut listing.prefixes) {
                listing
                    .objects
                    .extend(self.fetch_all_pages(&subdirectory, depth).await?.objects);
            }
        }
        Ok(listing)
    }

    async fn fetch_all_pages(&self, prefix: &str, depth: ListDepth) -> Result<Listing> {
        let mut listing = Listing::default();
        let mut page_token = None;
        loop {
            let mut page = self
                .fetch_page(prefix, depth, page_token.as_deref())
                .await?;
            let has_next_page = page.is_truncated == Some(true);
            let next_page_token = page.next_continuation_token.take();
            append_page(&mut listing, page);
            if !has_next_page {
                break;
            }
            if next_page_token.is_none() || next_page_token == page_token {
                return Err(truncated_listing_error(&self.bucket.format_uri(prefix)));
            }
            page_token = next_page_token;
        }
        Ok(listing)
    }

    async fn fetch_page(
        &self,
        prefix: &str,
        depth: ListDepth,
        page_token: Option<&str>,
    ) -> Result<ListObjectsV2Output> {
        let request = self.bucket.send_request(|client: Client| {
            client
                .list_objects_v2()
                .bucket(&self.bucket.name)
                .prefix(prefix)
                // XML cannot represent every character of a key.
                .encoding_type(EncodingType::Url)
                .set_delimiter((depth == ListDepth::Shallow).then(|| "/".into()))
                .set_continuation_token(page_token.map(str::to_owned))
                .send()
        });
        request.await.map_err(|source| {
            self.bucket
                .request_error(StoreOperation::List, prefix, &source)
        })
    }

    /// Makes one attempt to download `range`. Only an error in the body is transient: the SDK retries the others.
    async fn download_range(
        &self,
        object: &ObjectMetadata,
        range: Range<u64>,
    ) -> Result<Bytes, AttemptError> {
        let uri = self.bucket.format_uri(&object.key);
        let range_header =
            (range != (0..object.size)).then(|| format!("bytes={}-{}", range.start, range.end - 1));
        let expected_version = get_known_version(object);
        let request = self.bucket.send_request(|client: Client| {
            client
                .get_object()
                .bucket(&self.bucket.name)
                .key(&object.key)
                .set_range(range_header.clone())
                .set_if_match(expected_version.map(str::to_owned))
                .send()
        });
        let response = request.await.map_err(|source| match source.status {
            NOT_FOUND | PRECONDITION_FAILED | RANGE_NOT_SATISFIABLE => object_changed_error(&uri),
            _ => self
                .bucket
                .request_error(StoreOperation::Read, &object.key, &source),
        })?;
        // Not every server implements If-Match.
        if let Some(expected_version) = expected_version
            && let Some(actual_version) = response.e_tag()
            && expected_version.trim_matches('"') != actual_version.trim_matches('"')
        {
            return Err(object_changed_error(uri).into());
        }
        self.read_body(response.body, range.end - range.start)
            .await
            .map_err(|reason| {
                AttemptError::transient(StoreOperation::Read.request_error(&uri, reason))
            })
    }

    /// Reads exactly `expected_size` bytes with an idle timeout, because the SDK's timeouts end with the headers.
    async fn read_body(&self, mut body: ByteStream, expected_size: u64) -> Result<Bytes, String> {
        let mut bytes = Vec::with_capacity(expected_size as usize);
        while bytes.len() as u64 <= expected_size {
            match tokio::time::timeout(self.bucket.timeouts.idle_timeout(), body.try_next()).await {
                Ok(Ok(Some(chunk))) => bytes.extend_from_slice(&chunk),
                Ok(Ok(None)) => break,
                Ok(Err(source)) => return Err(format_root_causes(&source)),
                Err(_) => return Err("the download timed out".to_owned()),
            }
        }
        if bytes.len() as u64 != expected_size {
            return Err(format!(
                "expected {expected_size} bytes, but received {}",
                bytes.len()
            ));
        }
        Ok(bytes.into())
    }

    /// Calls `send` with the object's ETag for `If-Match`, and again while the server rejects a condition that holds.
    ///
    /// Ceph and DigitalOcean Spaces return an ETag in quotes, and match it only without them. For a server that matches
    /// neither form, as for one that does not implement the header, the preceding comparison is the only protection.
    async fn send_conditional_request<F>(
        &self,
        object: &ObjectMetadata,
        send: impl Fn(Option<String>) -> F,
    ) -> Result<Result<(), S3RequestError>>
    where
        F: Future<Output = Result<(), S3RequestError>>,
    {
        if let Some(e_tag) = get_known_version(object) {
            for if_match in [e_tag, e_tag.trim_matches('"')] {
                let result = send(Some(if_match.to_owned())).await;
                match result.as_ref().err().and_then(|source| source.status) {
                    NOT_IMPLEMENTED => break,
                    PRECONDITION_FAILED
                        if is_unchanged(self, &object.key, Some(object)).await? => {}
                    _ => return Ok(result),
                }
            }
        }
        Ok(send(None).await)
    }

    async fn send_put(
        &self,
        key: &str,
        json: &Bytes,
        if_match: Option<String>,
        if_none_match: Option<&str>,
    ) -> Result<(), S3RequestError> {
        let request = self.bucket.send_request(|client: Client| {
            client
                .put_object()
                .bucket(&self.bucket.name)
                .key(key)
                .content_type(JSON_CONTENT_TYPE)
                .body(json.clone().into())
                .set_if_match(if_match.clone())
                .set_if_none_match(if_none_match.map(str::to_owned))
                .customize()
                .config_override(self.bucket.build_transfer_config())
                .send()
        });
        request.await?;
        Ok(())
    }

    async fn send_delete(&self, key: &str, if_match: Option<String>) -> Result<(), S3RequestError> {
        let request = self.bucket.send_request(|client: Client| {
            client
                .delete_object()
                .bucket(&self.bucket.name)
                .key(key)
                .set_if_match(if_match.clone())
                .send()
        });
        request.await?;
        Ok(())
    }
}

#[async_trait]
impl ObjectStore for S3Store {
    async fn head_object(&self, key: &str) -> Result<Option<ObjectMetadata>> {
        let request = self.bucket.send_request(|client: Client| {
            client
                .head_object()
                .bucket(&self.bucket.name)
                .key(key)
                .send()
        });
        match request.await {
            Ok(output) => Ok(Some(build_metadata(
                key.to_owned(),
                output.content_length,
                output.last_modified,
                output.e_tag,
            ))),
            Err(source) if source.status == NOT_FOUND => Ok(None),
            Err(source) => Err(self
                .bucket
                .request_error(StoreOperation::Read, key, &source)),
        }
    }

    async fn list_objects(&self, prefix: &str, depth: ListDepth) -> Result<Listing> {
        let is_directory_bucket = DIRECTORY_BUCKET_SUFFIXES
            .iter()
            .any(|suffix| self.bucket.name.ends_with(suffix));
        let mut listing = if is_directory_bucket {
            self.list_directory_bucket(prefix, depth).await?
        } else {
            self.fetch_all_pages(prefix, depth).await?
        };
        listing.sort_keys();
        Ok(listing)
    }

    async fn get_range(&self, object: &ObjectMetadata, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        RetryPolicy::new(self.bucket.timeouts)
            .retry(|_| self.download_range(object, range.clone()))
            .await
    }

    async fn put_object(&self, key: &str, body: ObjectBody, content_type: &str) -> Result<()> {
        self.uploader.upload_object(key, &body, content_type).await
    }

    async fn put_if_unchanged(
        &self,
        key: &str,
        json: Bytes,
        expected: Option<&ObjectMetadata>,
    ) -> Result<bool> {
        // Some servers ignore or reject conditional writes. For those, this comparison is the only protection.
        if !is_unchanged(self, key, expected).await? {
            return Ok(false);
        }
        let result = match expected {
            Some(object) => {
                self.send_conditional_request(object, |if_match| {
                    self.send_put(key, &json, if_match, None)
                })
                .await?
            }
            None => self.send_put(key, &json, None, Some("*")).await,
        };
        let Err(source) = result else {
            return Ok(true);
        };
        match source.status {
            PRECONDITION_FAILED => Ok(false),
            NOT_FOUND if expected.is_some() => Ok(false),
            NOT_IMPLEMENTED => {
                self.put_object(key, ObjectBody::Bytes(json), JSON_CONTENT_TYPE)
                    .await?;
                Ok(true)
            }
            _ => Err(self
                .bucket
                .request_error(StoreOperation::Write, key, &source)),
        }
    }

    async fn delete_if_unchanged(&self, object: &ObjectMetadata) -> Result<bool> {
        let key = &object.key;
        if !is_unchanged(self, key, Some(object)).await? {
            return Ok(false);
        }
        let result = self
            .send_conditional_request(object, |if_match| self.send_delete(key, if_match))
            .await?;
        match result {
            Ok(()) => Ok(true),
            // The retry of a delete whose response was lost gets these statuses too.
            Err(source) if matches!(source.status, NOT_FOUND | PRECONDITION_FAILED) => {
                is_unchanged(self, key, None).await
            }
            Err(source) => Err(self
                .bucket
                .request_error(StoreOperation::Delete, key, &source)),
        }
    }

    async fn abort_writes(&self) {
        self.uploader.abort_open_uploads().await;
    }
}

fn get_known_version(object: &ObjectMetadata) -> Option<&str> {
    (!object.version.is_empty()).then_some(&object.version)
}

fn append_page(listing: &mut Listing, page: ListObjectsV2Output) {
    let is_encoded = page.encoding_type == Some(EncodingType::Url);
    for object in page.contents.unwrap_or_default() {
        let Some(key) = object.key else {
            continue;
        };
        let key = decode_key(key, is_encoded);
        if !key.ends_with('/') {
            listing.objects.push(build_metadata(
                key,
                object.size,
                object.last_modified,
                object.e_tag,
            ));
        }
    }
    for common_prefix in page.common_prefixes.unwrap_or_default() {
        if let Some(prefix) = common_prefix.prefix {
            listing.prefixes.push(decode_key(prefix, is_encoded));
        }
    }
}

fn decode_key(key: String, is_encoded: bool) -> String {
    if !is_encoded {
        return key;
    }
    percent_decode_str(&key.replace('+', " "))
        .decode_utf8_lossy()
        .into_owned()
}

fn build_metadata(
    key: String,
    size: Option<i64>,
    modified: Option<DateTime>,
    e_tag: Option<String>,
) -> ObjectMetadata {
    // A listing has milliseconds, and a header only seconds, so both are truncated to seconds.
    let modified = modified
        .and_then(|time| Timestamp::from_second(time.secs()).ok())
        .unwrap_or_default();
    ObjectMetadata {
        key,
        size: size.unwrap_or(0).unsigned_abs(),
        modified,
        version: e_tag.unwrap_or_default(),
    }
}
