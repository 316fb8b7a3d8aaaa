//! The errors of a store that callers tell apart.

use std::error::Error as StdError;
use std::fmt::Display;

use tablefile_reader::{Diagnostic, DiagnosticCode};

use crate::error::{Error, ErrorKind, report_warning};

const IRREGULAR_FILE_SKIPPED: DiagnosticCode = DiagnosticCode::new("irregular_file_skipped");

/// The typed source of a store's [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The credentials are invalid, or lack a permission.
    #[error("permission denied")]
    PermissionDenied,
    /// The bucket or container does not exist.
    #[error("bucket not found")]
    BucketNotFound,
    /// The object is no longer the version that was listed.
    #[error("object changed")]
    ObjectChanged,
}

/// The operation that a failed request was part of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum StoreOperation {
    List,
    Read,
    Write,
    Delete,
    AbortUpload,
}

impl StoreOperation {
    /// The error for this operation on `uri`.
    pub(super) fn request_error(self, uri: &str, reason: impl Display) -> Error {
        let verb = match self {
            Self::List => "list",
            Self::Read => "read",
            Self::Write => "write",
            Self::Delete => "delete",
            Self::AbortUpload => "remove the unfinished upload of",
        };
        Error::infrastructure_error(format!("cannot {verb} {uri}: {reason}"))
    }

    /// The error for a missing bucket. In a listing it means an invalid input path, which no retry fixes.
    pub(super) fn bucket_not_found_error(self, uri: &str, reason: impl Display) -> Error {
        let error = self
            .request_error(uri, reason)
            .with_source(StoreError::BucketNotFound);
        if self == Self::List {
            error.with_kind(ErrorKind::Validation)
        } else {
            error
        }
    }
}

/// Whether a store rejected a request because of its credentials.
pub fn is_permission_denied(error: &Error) -> bool {
    error.find_source() == Some(&StoreError::PermissionDenied)
}

/// The error for an object that is no longer the version that was listed.
pub fn object_changed_error(name: impl Display) -> Error {
    Error::infrastructure_error(format!("{name} changed while it was being read"))
        .with_hint("run again once it is complete")
        .with_source(StoreError::ObjectChanged)
}

/// The error for a listing whose next page cannot be requested.
pub(super) fn truncated_listing_error(uri: &str) -> Error {
    Error::infrastructure_error(format!("the listing of {uri} is truncated"))
}

/// Warns that a listing skips the directory entry `key`.
pub(super) fn report_irregular_file(key: &str) {
    let message = format!("{key:?} is skipped: it is a broken link, or not a regular file");
    report_warning(&Diagnostic::new(IRREGULAR_FILE_SKIPPED, message));
}

/// The last two errors in a chain of sources, which are the most specific.
pub(super) fn format_root_causes(error: &(dyn StdError + 'static)) -> String {
    let mut messages: Vec<_> = std::iter::successors(Some(error), |error| (*error).source())
        .map(ToString::to_string)
        .collect();
    messages.dedup();
    messages[messages.len().saturating_sub(2)..].join(": ")
}
