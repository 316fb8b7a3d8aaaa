//! Writes an object in one request, or as a multipart upload when it is large.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use aws_sdk_s3::Client;
use aws_sdk_s3::config::RequestChecksumCalculation;
use aws_sdk_s3::types::{ChecksumAlgorithm, CompletedMultipartUpload, CompletedPart};
use futures::{StreamExt, TryStreamExt, stream};
use tablefile_reader::{Diagnostic, DiagnosticCode};
use tokio::sync::{Mutex, Semaphore};

use super::bucket::{BucketClient, S3RequestError};
use crate::error::{Error, Result, report_warning};
use crate::store::error::StoreOperation;
use crate::store::object::{MAX_CONCURRENT_UPLOADS, ObjectBody};

const S3_UPLOAD_ABORT_FAILED: DiagnosticCode = DiagnosticCode::new("s3_upload_abort_failed");

/// The uploads to one bucket.
pub(super) struct S3Uploader {
    bucket: Arc<BucketClient>,
    upload_permits: Semaphore,
    /// The key of each multipart upload that has started and not ended, by upload id.
    open_uploads: Mutex<HashMap<String, String>>,
}

impl S3Uploader {
    pub(super) fn new(bucket: Arc<BucketClient>) -> Self {
        Self {
            bucket,
            upload_permits: Semaphore::new(MAX_CONCURRENT_UPLOADS),
            open_uploads: Mutex::default(),
        }
    }

    pub(super) async fn upload_object(
        &self,
        key: &str,
        body: &ObjectBody,
        content_type: &str,
    ) -> Result<()> {
        let part_ranges = body.compute_part_ranges()?;
        if let [full_range] = part_ranges.as_slice() {
            return self
                .upload_in_one_request(key, body, full_range.clone(), content_type)
                .await;
        }
        let upload_id = self.create_upload(key, content_type).await?;
        self.open_uploads
            .lock()
            .await
            .insert(upload_id.clone(), key.to_owned());
        if let Err(error) = self.upload_parts(key, &upload_id, body, part_ranges).await {
            self.abort_upload(key, &upload_id).await;
            return Err(error);
        }
        self.open_uploads.lock().await.remove(&upload_id);
        Ok(())
    }

    pub(super) async fn abort_open_uploads(&self) {
        let uploads = self.open_uploads.lock().await.clone();
        futures::future::join_all(
            uploads
                .iter()
                .map(|(upload_id, key)| self.abort_upload(key, upload_id)),
        )
        .await;
    }

    async fn upload_in_one_request(
        &self,
        key: &str,
        body: &ObjectBody,
        range: Range<u64>,
        content_type: &str,
    ) -> Result<()> {
        let _permit = self.upload_permits.acquire().await;
        let bytes = body.read_range(range)?;
        let request = self.bucket.send_request(|client: Client| {
            client
                .put_object()
                .bucket(&self.bucket.name)
                .key(key)
                .content_type(content_type)
                .body(bytes.clone().into())
                .customize()
                .config_override(self.bucket.build_transfer_config())
                .send()
        });
        request
            .await
            .map_err(|source| self.write_error(key, &source))?;
        Ok(())
    }

    /// Starts a multipart upload, and returns its id.
    async fn create_upload(&self, key: &str, content_type: &str) -> Result<String> {
        let request = self.bucket.send_request(|client: Client| {
            // If the SDK adds a checksum to each part, the upload has to declare the algorithm.
            let has_checksums = client.config().request_checksum_calculation()
                != Some(&RequestChecksumCalculation::WhenRequired);
            client
                .create_multipart_upload()
                .bucket(&self.bucket.name)
                .key(key)
                .content_type(content_type)
                .set_checksum_algorithm(has_checksums.then_some(ChecksumAlgorithm::Crc32))
                .send()
        });
        let output = request
            .await
            .map_err(|source| self.write_error(key, &source))?;
        Ok(output.upload_id.unwrap_or_default())
    }

    /// Uploads every part, and completes the upload.
    async fn upload_parts(
        &self,
        key: &str,
        upload_id: &str,
        body: &ObjectBody,
        part_ranges: Vec<Range<u64>>,
    ) -> Result<()> {
        let parts: Vec<_> = stream::iter(part_ranges.into_iter().zip(1..))
            .map(|(range, part_number)| self.upload_part(key, upload_id, body, range, part_number))
            .buffered(MAX_CONCURRENT_UPLOADS)
            .try_collect()
            .await?;
        let completed_upload = CompletedMultipartUpload::builder()
            .set_parts(Some(parts))
            .build();
        let request = self.bucket.send_request(|client: Client| {
            client
                .complete_multipart_upload()
                .bucket(&self.bucket.name)
                .key(key)
                .upload_id(upload_id)
                .multipart_upload(completed_upload.clone())
                .customize()
                .config_override(self.bucket.build_transfer_config())
                .send()
        });
        request
            .await
            .map_err(|source| self.write_error(key, &source))?;
        Ok(())
    }

    async fn upload_part(
        &self,
        key: &str,
        upload_id: &str,
        body: &ObjectBody,
        range: Range<u64>,
        part_number: i32,
    ) -> Result<CompletedPart> {
        let _permit = self.upload_permits.acquire().await;
        let bytes = body.read_range(range)?;
        let request = self.bucket.send_request(|client: Client| {
            client
                .upload_part()
                .bucket(&self.bucket.name)
                .key(key)
                .upload_id(upload_id)
                .part_number(part_number)
                .body(bytes.clone().into())
                .customize()
                .config_override(self.bucket.build_transfer_config())
                .send()
        });
        let output = request
            .await
            .map_err(|source| self.write_error(key, &source))?;
        Ok(CompletedPart::builder()
            .part_number(part_number)
            .set_e_tag(output.e_tag)
            .set_checksum_crc32(output.checksum_crc32)
            .build())
    }

    /// The parts of an incomplete upload are stored, and billed, until it is aborted.
    async fn abort_upload(&self, key: &str, upload_id: &str) {
        let request = self.bucket.send_request(|client: Client| {
            client
                .abort_multipart_upload()
                .bucket(&self.bucket.name)
                .key(key)
                .upload_id(upload_id)
                .send()
        });
        if let Err(source) = request.await
            && source.status != Some(404)
        {
            let error = self
                .bucket
                .request_error(StoreOperation::AbortUpload, key, &source);
            report_warning(&Diagnostic::new(S3_UPLOAD_ABORT_FAILED, error));
        }
        self.open_uploads.lock().await.remove(upload_id);
    }

    fn write_error(&self, key: &str, source: &S3RequestError) -> Error {
        self.bucket
            .request_error(StoreOperation::Write, key, source)
    }
}
