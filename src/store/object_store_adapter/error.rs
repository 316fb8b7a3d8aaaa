//! Converts the errors of the `object_store` crate.

use object_store::Error as ClientError;

use crate::error::Error;
use crate::store::error::{StoreError, StoreOperation};

/// The crate exposes the server's error code only as XML inside its message.
pub(super) fn convert_client_error(
    operation: StoreOperation,
    uri: &str,
    source: &ClientError,
) -> Error {
    let message = remove_url_queries(&source.to_string());
    let code = message
        .split_once("<Code>")
        .and_then(|(_, rest)| rest.split('<').next());
    let reason = code.unwrap_or(&message);
    if matches!(code, Some("ContainerNotFound" | "NoSuchBucket")) {
        return operation
            .bucket_not_found_error(uri, reason)
            .with_hint("check its name and the account; a container or bucket is never created");
    }
    let error = operation.request_error(uri, reason);
    let is_denied = matches!(
        source,
        ClientError::PermissionDenied { .. } | ClientError::Unauthenticated { .. }
    ) || matches!(
        code,
        Some("AccessDenied" | "AuthorizationFailure" | "AuthorizationPermissionMismatch")
    );
    if is_denied {
        error
            .with_hint("check the credentials and their permissions")
            .with_source(StoreError::PermissionDenied)
    } else {
        error.with_hint("check the endpoint, the credentials and their permissions")
    }
}

/// The crate's messages quote the request's URL, whose query may contain a signature.
fn remove_url_queries(message: &str) -> String {
    let words: Vec<_> = message
        .split_whitespace()
        .map(|word| match word.split_once('?') {
            Some((url, _query)) if word.contains("://") => url,
            _ => word,
        })
        .collect();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    fn convert_message(operation: StoreOperation, message: &str) -> Error {
        convert_client_error(
            operation,
            "az://lake/a",
            &ClientError::Generic {
                store: "test",
                source: message.into(),
            },
        )
    }

    #[test]
    fn error_code_selects_typed_source() {
        let error = convert_message(StoreOperation::Write, "<Code>AuthorizationFailure</Code>");
        assert_eq!(error.find_source(), Some(&StoreError::PermissionDenied));
        for (operation, expected_kind) in [
            (StoreOperation::List, ErrorKind::Validation),
            (StoreOperation::Write, ErrorKind::Infrastructure),
        ] {
            let error = convert_message(operation, "<Code>ContainerNotFound</Code>");
            assert_eq!(error.find_source(), Some(&StoreError::BucketNotFound));
            assert_eq!(error.kind(), expected_kind);
        }
    }

    #[test]
    fn error_message_omits_url_signature() {
        let error = convert_message(StoreOperation::Read, "GET https://host/a?sig=dummy failed");
        assert!(
            error.to_string().ends_with("GET https://host/a failed"),
            "{error}"
        );
    }
}
