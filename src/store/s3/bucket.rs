//! Sends requests to one bucket, and converts their errors.

use std::error::Error as StdError;

use aws_sdk_s3::Client;
use aws_sdk_s3::config::Region;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use tokio::sync::Mutex;

use super::client::{S3Client, build_timeout_config};
use super::interceptors::TruncatedResponseError;
use crate::error::Error;
use crate::net::NetworkTimeouts;
use crate::store::error::{StoreError, StoreOperation, format_root_causes};

/// The client of one bucket.
pub(super) struct BucketClient {
    pub name: String,
    pub timeouts: NetworkTimeouts,
    /// Replaced when a response shows that the bucket is in another region.
    sdk_client: Mutex<Client>,
}

/// A request that failed after the SDK's retries.
pub(super) struct S3RequestError {
    /// `None` if there was no response.
    pub status: Option<u16>,
    reason: String,
}

impl BucketClient {
    pub(super) fn new(client: &S3Client, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            timeouts: client.timeouts,
            sdk_client: Mutex::new(client.sdk_client.clone()),
        }
    }

    pub(super) fn format_uri(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    /// The override for a request that uploads data, or that waits while the server assembles parts.
    pub(super) fn build_transfer_config(&self) -> aws_sdk_s3::config::Builder {
        let timeout_config = build_timeout_config(self.timeouts, self.timeouts.transfer_timeout());
        aws_sdk_s3::Config::builder().timeout_config(timeout_config)
    }

    /// Calls `send`, and calls it again if the bucket is in another region. Unlike boto3, the SDK does not do that.
    pub(super) async fn send_request<T, E, F>(
        &self,
        send: impl Fn(Client) -> F,
    ) -> Result<T, S3RequestError>
    where
        F: Future<Output = Result<T, SdkError<E>>>,
        E: ProvideErrorMetadata + StdError + 'static,
    {
        let client = self.sdk_client.lock().await.clone();
        let error = match send(client.clone()).await {
            Ok(output) => return Ok(output),
            Err(error) => error,
        };
        let Some(region) =
            find_bucket_region(&error).filter(|region| Some(region) != client.config().region())
        else {
            return Err(S3RequestError::new(&error));
        };
        let client = Client::from_conf(client.config().to_builder().region(region).build());
        *self.sdk_client.lock().await = client.clone();
        send(client)
            .await
            .map_err(|error| S3RequestError::new(&error))
    }

    /// The error to report for a failed `operation` on `key`.
    pub(super) fn request_error(
        &self,
        operation: StoreOperation,
        key: &str,
        source: &S3RequestError,
    ) -> Error {
        let uri = self.format_uri(key);
        let error = operation.request_error(&uri, &source.reason);
        match source.status {
            Some(401 | 403) => error
                .with_hint("check the credentials (aws_conn_id, or the AWS_* variables) and their permissions")
                .with_source(StoreError::PermissionDenied),
            Some(404) => operation
                .bucket_not_found_error(&uri, &source.reason)
                .with_hint("check the bucket's name and the endpoint; a bucket is never created"),
            Some(_) => error,
            None => error.with_hint("check the endpoint and the credentials: aws_conn_id, or the AWS_* variables"),
        }
    }
}

fn find_bucket_region<E>(error: &SdkError<E>) -> Option<Region> {
    let response = error.raw_response()?;
    if !matches!(response.status().as_u16(), 301 | 307 | 400) {
        return None;
    }
    Some(Region::new(
        response.headers().get("x-amz-bucket-region")?.to_owned(),
    ))
}

fn is_truncated_response(error: &(dyn StdError + 'static)) -> bool {
    std::iter::successors(Some(error), |error| (*error).source())
        .any(|source| source.is::<TruncatedResponseError>())
}

impl S3RequestError {
    fn new<E: ProvideErrorMetadata + StdError + 'static>(error: &SdkError<E>) -> Self {
        let status = error
            .raw_response()
            .map(|response| response.status().as_u16());
        let reason = match (error.code(), error.message(), status) {
            (Some(code), Some(message), _) => format!("{code}: {message}"),
            (Some(code), None, _) => code.to_owned(),
            (None, _, Some(status @ 300..)) => format!("the server responded with {status}"),
            // The SDK's own description of this error only names the interceptor.
            _ if is_truncated_response(error) => TruncatedResponseError.to_string(),
            _ => format_root_causes(error),
        };
        Self { status, reason }
    }
}
