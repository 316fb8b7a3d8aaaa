//! The status of a job, and what its error means for a retry.

use serde::Deserialize;

use crate::error::{Error, ErrorKind};
use crate::net::AttemptError;

const MAX_ERROR_DETAILS: usize = 5;
/// The values of an error's `reason` with which BigQuery refuses a statement before it changes anything.
const RATE_LIMIT_REASONS: [&str; 2] = ["rateLimitExceeded", "jobRateLimitExceeded"];
/// The reasons for a failure of BigQuery itself, at any point of a job.
const BACKEND_REASONS: [&str; 4] = [
    "backendError",
    "internalError",
    "jobBackendError",
    "jobInternalError",
];
/// The other reasons that the job itself did not cause.
const ACCESS_REASONS: [&str; 2] = ["accessDenied", "quotaExceeded"];

/// What a job that has failed can have changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum JobAtomicity {
    /// Nothing: the job is a load or one statement.
    Atomic,
    /// The job is a transaction, and may have failed after its `COMMIT`.
    Script,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct JobStatus {
    state: Option<String>,
    error_result: Option<JobError>,
    errors: Option<Vec<JobError>>,
}

#[derive(Deserialize)]
struct JobError {
    reason: Option<String>,
    message: Option<String>,
}

impl JobStatus {
    pub(super) fn is_done(&self) -> bool {
        self.error_result.is_some() || self.state.as_deref() == Some("DONE")
    }

    /// The error of a job that is done. It is transient if a new job may succeed, and cannot repeat a change.
    pub(super) fn into_result(self, atomicity: JobAtomicity) -> Result<(), AttemptError> {
        let Some(error_result) = self.error_result else {
            return Ok(());
        };
        let reason = error_result.reason.as_deref().unwrap_or_default();
        let message = error_result.message.as_deref().unwrap_or_default();
        // A write conflict has no reason code of its own, so only the message identifies it.
        let is_refused =
            message.contains("concurrent update") || RATE_LIMIT_REASONS.contains(&reason);
        let is_backend_failure = BACKEND_REASONS.contains(&reason);
        let kind = if is_refused || is_backend_failure || ACCESS_REASONS.contains(&reason) {
            ErrorKind::Infrastructure
        } else {
            ErrorKind::Query
        };
        let mut error = Error::new(kind, format!("BigQuery: {message} ({reason})"));
        let details = self
            .errors
            .into_iter()
            .flatten()
            .filter_map(|detail| detail.message);
        for detail in details
            .filter(|detail| detail != message)
            .take(MAX_ERROR_DETAILS)
        {
            error = error.with_detail(detail);
        }
        let is_transient = is_refused || (is_backend_failure && atomicity == JobAtomicity::Atomic);
        Err(AttemptError::new(error, is_transient))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn error_is_transient_only_when_job_changed_nothing() {
        use ErrorKind::{Infrastructure, Query};
        use JobAtomicity::{Atomic, Script};
        for (reason, message, atomicity, expected) in [
            ("invalidQuery", "Syntax error", Atomic, (Query, false)),
            (
                "invalidQuery",
                "aborted due to concurrent update",
                Script,
                (Infrastructure, true),
            ),
            (
                "quotaExceeded",
                "Quota exceeded",
                Atomic,
                (Infrastructure, false),
            ),
            (
                "jobRateLimitExceeded",
                "Too many updates",
                Script,
                (Infrastructure, true),
            ),
            ("jobBackendError", "Retry", Atomic, (Infrastructure, true)),
            ("jobBackendError", "Retry", Script, (Infrastructure, false)),
        ] {
            let error_result = json!({"reason": reason, "message": message});
            let status = json!({"state": "DONE", "errorResult": error_result, "errors": [error_result, {"message": "row 3"}]});
            let status: JobStatus = serde_json::from_value(status).unwrap();
            let (error, is_transient) = match status.into_result(atomicity).unwrap_err() {
                AttemptError::Transient { error, .. } => (error, true),
                AttemptError::Permanent(error) => (error, false),
            };
            assert_eq!((error.kind(), is_transient), expected, "{reason}");
            assert_eq!(
                error.to_string(),
                format!("BigQuery: {message} ({reason})\nrow 3")
            );
        }
    }
}
