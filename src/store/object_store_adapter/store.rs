//! The [`ObjectStore`] implementation of the adapter.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, Error as ClientError, GetOptions, MultipartUpload, ObjectMeta,
    ObjectStoreExt, PutMode, PutOptions, UpdateVersion,
};
use tablefile_reader::{Diagnostic, DiagnosticCode};
use tokio::sync::{Mutex, Semaphore};

use super::error::convert_client_error;
use super::listed_keys::{ListingRequest, decode_key};
use crate::error::{Error, Result, report_warning};
use crate::store::address::StoreAddress;
use crate::store::error::{StoreOperation, object_changed_error, truncated_listing_error};
use crate::store::object::{
    JSON_CONTENT_TYPE, ListDepth, Listing, MAX_CONCURRENT_UPLOADS, ObjectBody, ObjectMetadata,
    ObjectStore, is_unchanged,
};

const UPLOAD_ABORT_FAILED: DiagnosticCode = DiagnosticCode::new("upload_abort_failed");

/// The traits of the `object_store` crate that the adapter needs.
pub(in crate::store) trait CloudClient:
    object_store::ObjectStore + PaginatedListStore
{
}

impl<T: object_store::ObjectStore + PaginatedListStore> CloudClient for T {}

/// Replaces the crate's delete.
#[async_trait]
pub(in crate::store) trait ObjectDeleter: Send + Sync {
    /// Deletes the object unless its version has changed. Returns whether it is gone.
    async fn delete_version(&self, object: &ObjectMetadata) -> Result<bool, ClientError>;
}

type SharedUpload = Arc<Mutex<Box<dyn MultipartUpload>>>;

/// One container or bucket, whose client must have been built with a `KeyEncodingConnector`.
pub(in crate::store) struct ObjectStoreAdapter {
    address: StoreAddress,
    client: Box<dyn CloudClient>,
    deleter: Option<Box<dyn ObjectDeleter>>,
    upload_permits: Semaphore,
    /// The multipart uploads that have started and not completed.
    open_uploads: Mutex<HashMap<Path, SharedUpload>>,
}

impl ObjectStoreAdapter {
    pub(in crate::store) fn new(address: &StoreAddress, client: impl CloudClient) -> Self {
        Self {
            address: address.clone(),
            client: Box::new(client),
            deleter: None,
            upload_permits: Semaphore::new(MAX_CONCURRENT_UPLOADS),
            open_uploads: Mutex::default(),
        }
    }

    pub(in crate::store) fn with_deleter(self, deleter: impl ObjectDeleter + 'static) -> Self {
        Self {
            deleter: Some(Box::new(deleter)),
            ..self
        }
    }

    /// Rejects a key that the crate would normalize to another.
    fn parse_path(&self, key: &str) -> Result<Path> {
        match Path::parse(key) {
            Ok(path) if path.as_ref() == key => Ok(path),
            _ => Err(Error::validation_error(format!(
                "{:?} has an empty name, . or .. in its key",
                self.address.format_uri(key)
            ))
            .with_hint("rename the object, or exclude it with a glob or filename_pattern")),
        }
    }

    async fn fetch_meta(&self, key: &str) -> Result<Option<ObjectMeta>> {
        match self.client.head(&self.parse_path(key)?).await {
            Ok(meta) => Ok(Some(meta)),
            Err(ClientError::NotFound { .. }) => Ok(None),
            Err(source) => Err(self.request_error(StoreOperation::Read, key, &source)),
        }
    }

    fn decode_listed_key(&self, prefix: &str, path: &Path) -> Result<String> {
        decode_key(path).ok_or_else(|| {
            StoreOperation::List.request_error(
                &self.address.format_uri(prefix),
                "the response has an invalid key",
            )
        })
    }

    async fn upload_parts(
        &self,
        path: &Path,
        body: &ObjectBody,
        part_ranges: Vec<Range<u64>>,
        attributes: Attributes,
    ) -> Result<()> {
        let write_error =
            |source| self.request_error(StoreOperation::Write, path.as_ref(), &source);
        let upload = self
            .client
            .put_multipart_opts(path, attributes.into())
            .await
            .map_err(write_error)?;
        let upload = Arc::new(Mutex::new(upload));
        self.open_uploads
            .lock()
            .await
            .insert(path.clone(), upload.clone());
        // Parts are numbered in the order in which they start, so they start sequentially.
        stream::iter(part_ranges)
            .then(|range| self.start_part(path, &upload, body, range))
            .try_buffer_unordered(MAX_CONCURRENT_UPLOADS)
            .try_collect::<()>()
            .boxed()
            .await?;
        upload.lock().await.complete().await.map_err(write_error)?;
        self.open_uploads.lock().await.remove(path);
        Ok(())
    }

    /// Acquires an upload permit, and returns the future that sends one part.
    async fn start_part<'a>(
        &'a self,
        path: &'a Path,
        upload: &SharedUpload,
        body: &ObjectBody,
        range: Range<u64>,
    ) -> Result<BoxFuture<'a, Result<()>>> {
        let permit = self.upload_permits.acquire().await;
        let request = upload.lock().await.put_part(body.read_range(range)?.into());
        Ok(Box::pin(async move {
            let _permit = permit;
            request
                .await
                .map_err(|source| self.request_error(StoreOperation::Write, path.as_ref(), &source))
        }))
    }

    fn request_error(&self, operation: StoreOperation, key: &str, source: &ClientError) -> Error {
        convert_client_error(operation, &self.address.format_uri(key), source)
    }
}

#[async_trait]
impl ObjectStore for ObjectStoreAdapter {
    async fn head_object(&self, key: &str) -> Result<Option<ObjectMetadata>> {
        if key.ends_with('/') {
            return Ok(None);
        }
        Ok(self.fetch_meta(key).await?.map(convert_meta))
    }

    async fn list_objects(&self, prefix: &str, depth: ListDepth) -> Result<Listing> {
        let mut listing = Listing::default();
        let delimiter = (depth == ListDepth::Shallow).then(|| "/".into());
        let mut options = PaginatedListOptions {
            delimiter,
            ..Default::default()
        };
        options.extensions.insert(ListingRequest);
        let request_prefix = (!prefix.is_empty()).then_some(prefix);
        loop {
            let page = self
                .client
                .list_paginated(request_prefix, options.clone())
                .await
                .map_err(|source| self.request_error(StoreOperation::List, prefix, &source))?;
            for meta in page.result.objects {
                let key = self.decode_listed_key(prefix, &meta.location)?;
                if !key.ends_with('/') {
                    listing.objects.push(ObjectMetadata {
                        key,
                        ..convert_meta(meta)
                    });
                }
            }
            for path in &page.result.common_prefixes {
                listing.prefixes.push(self.decode_listed_key(prefix, path)?);
            }
            let Some(page_token) = page.page_token.filter(|token| !token.is_empty()) else {
                break;
            };
            if options.page_token.as_ref() == Some(&page_token) {
                return Err(truncated_listing_error(&self.address.format_uri(prefix)));
            }
            options.page_token = Some(page_token);
        }
        listing.sort_keys();
        Ok(listing)
    }

    async fn get_range(&self, object: &ObjectMetadata, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let options = GetOptions {
            if_match: Some(format!("\"{}\"", object.version)),
            range: (range != (0..object.size)).then(|| range.clone().into()),
            ..GetOptions::default()
        };
        let path = self.parse_path(&object.key)?;
        let download = async { self.client.get_opts(&path, options).await?.bytes().await };
        match download.await {
            Ok(bytes) if bytes.len() as u64 == range.end - range.start => Ok(bytes),
            Ok(_) | Err(ClientError::NotFound { .. } | ClientError::Precondition { .. }) => {
                Err(object_changed_error(self.address.format_uri(&object.key)))
            }
            Err(source) => Err(self.request_error(StoreOperation::Read, &object.key, &source)),
        }
    }

    async fn put_object(&self, key: &str, body: ObjectBody, content_type: &str) -> Result<()> {
        let path = self.parse_path(key)?;
        let part_ranges = body.compute_part_ranges()?;
        let attributes = build_attributes(content_type);
        let [full_range] = part_ranges.as_slice() else {
            return self
                .upload_parts(&path, &body, part_ranges, attributes)
                .await;
        };
        let _permit = self.upload_permits.acquire().await;
        let payload = body.read_range(full_range.clone())?.into();
        match self
            .client
            .put_opts(&path, payload, attributes.into())
            .await
        {
            Ok(_) => Ok(()),
            Err(source) => Err(self.request_error(StoreOperation::Write, key, &source)),
        }
    }

    async fn put_if_unchanged(
        &self,
        key: &str,
        json: Bytes,
        expected: Option<&ObjectMetadata>,
    ) -> Result<bool> {
        // GCS takes its condition as a generation, which a listing does not include.
        let actual = self.fetch_meta(key).await?;
        if actual.as_ref().map(get_version) != expected.map(|object| object.version.as_str()) {
            return Ok(false);
        }
        let mode = match actual {
            Some(meta) => PutMode::Update(UpdateVersion {
                e_tag: meta.e_tag,
                version: Some(meta.version.unwrap_or_default()),
            }),
            None => PutMode::Create,
        };
        let options = PutOptions {
            mode,
            attributes: build_attributes(JSON_CONTENT_TYPE),
            ..PutOptions::default()
        };
        match self
            .client
            .put_opts(&self.parse_path(key)?, json.into(), options)
            .await
        {
            Ok(_) => Ok(true),
            Err(ClientError::AlreadyExists { .. } | ClientError::Precondition { .. }) => Ok(false),
            Err(source) => Err(self.request_error(StoreOperation::Write, key, &source)),
        }
    }

    async fn delete_if_unchanged(&self, object: &ObjectMetadata) -> Result<bool> {
        if !is_unchanged(self, &object.key, Some(object)).await? {
            return Ok(false);
        }
        if let Some(deleter) = &self.deleter {
            let result = deleter.delete_version(object).await;
            return result.map_err(|source| {
                self.request_error(StoreOperation::Delete, &object.key, &source)
            });
        }
        match self.client.delete(&self.parse_path(&object.key)?).await {
            // The object existed just before, so NotFound is the retry of a delete whose response was lost.
            Ok(()) | Err(ClientError::NotFound { .. }) => Ok(true),
            Err(source) => Err(self.request_error(StoreOperation::Delete, &object.key, &source)),
        }
    }

    async fn abort_writes(&self) {
        let uploads = std::mem::take(&mut *self.open_uploads.lock().await);
        futures::future::join_all(uploads.into_values().map(abort_upload)).await;
    }
}

async fn abort_upload(upload: SharedUpload) {
    if upload.lock().await.abort().await.is_err() {
        report_warning(&Diagnostic::new(
            UPLOAD_ABORT_FAILED,
            "an unfinished upload may be left in the bucket",
        ));
    }
}

fn build_attributes(content_type: &str) -> Attributes {
    Attributes::from_iter([(Attribute::ContentType, content_type.to_owned())])
}

/// The ETag with no quotes, which Azure's headers have and its listings omit.
fn get_version(meta: &ObjectMeta) -> &str {
    meta.e_tag.as_deref().unwrap_or_default().trim_matches('"')
}

fn convert_meta(meta: ObjectMeta) -> ObjectMetadata {
    ObjectMetadata {
        version: get_version(&meta).to_owned(),
        key: meta.location.into(),
        size: meta.size,
        modified: Timestamp::from_second(meta.last_modified.timestamp()).unwrap_or_default(),
    }
}
