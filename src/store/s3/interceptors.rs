//! Corrections to how the SDK classifies responses.

use aws_sdk_s3::config::interceptors::{
    AfterDeserializationInterceptorContextRef, InterceptorContext,
};
use aws_sdk_s3::config::retry::{ClassifyRetry, RetryAction};
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use aws_sdk_s3::operation::complete_multipart_upload::CompleteMultipartUploadOutput;
use aws_sdk_s3::operation::create_multipart_upload::CreateMultipartUploadOutput;
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;

#[derive(Debug, thiserror::Error)]
#[error("the response is truncated")]
pub(super) struct TruncatedResponseError;

/// Fails a truncated XML response. The SDK accepts one, so a partial listing would appear complete.
#[derive(Debug)]
pub(super) struct TruncatedXmlInterceptor;

impl Intercept for TruncatedXmlInterceptor {
    fn name(&self) -> &'static str {
        "TruncatedXmlInterceptor"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let Ok(output) = context.output_or_error() else {
            return Ok(());
        };
        let closing_tag = if output.downcast_ref::<ListObjectsV2Output>().is_some() {
            "</ListBucketResult>"
        } else if output
            .downcast_ref::<CreateMultipartUploadOutput>()
            .is_some()
        {
            "</InitiateMultipartUploadResult>"
        } else if output
            .downcast_ref::<CompleteMultipartUploadOutput>()
            .is_some()
        {
            "</CompleteMultipartUploadResult>"
        } else {
            return Ok(());
        };
        let body = context.response().body().bytes().unwrap_or_default();
        if memchr::memmem::rfind(body, closing_tag.as_bytes()).is_none() {
            return Err(TruncatedResponseError.into());
        }
        Ok(())
    }
}

/// Retries more errors than the SDK does: any inside a 200 response, a request timeout, a conflict with a concurrent
/// write, and 429, which servers other than AWS return for `SlowDown`.
#[derive(Debug)]
pub(super) struct TransientErrorClassifier;

impl ClassifyRetry for TransientErrorClassifier {
    fn name(&self) -> &'static str {
        "TransientErrorClassifier"
    }

    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        if !context.is_failed() {
            return RetryAction::NoActionIndicated;
        }
        match context
            .response()
            .map(|response| response.status().as_u16())
        {
            Some(200 | 408 | 409) => RetryAction::server_error(),
            Some(429) => RetryAction::throttling_error(),
            _ => RetryAction::NoActionIndicated,
        }
    }
}
