//! The errors of one attempt at an operation.

use russh_sftp::client::error::Error as ProtocolError;
use russh_sftp::protocol::{Status, StatusCode};

use crate::error::Error;

#[derive(Debug, thiserror::Error)]
pub(super) enum SftpError {
    /// The server responded with an error.
    #[error("{}", format_status(.0))]
    Status(Status),
    #[error("the connection failed: {0}")]
    Disconnected(String),
    #[error("timed out")]
    TimedOut,
    /// An error that no other attempt would avoid.
    #[error(transparent)]
    Permanent(#[from] Error),
}

impl SftpError {
    pub fn has_status(&self, expected: StatusCode) -> bool {
        matches!(self, Self::Status(status) if status.status_code == expected)
    }

    /// Whether the session cannot be used again.
    pub fn is_connection_failure(&self) -> bool {
        matches!(self, Self::Disconnected(_) | Self::TimedOut)
    }
}

/// Converts the status `expected`, such as that of a missing file, to `None`.
pub(super) fn allow_status<T>(
    result: Result<T, SftpError>,
    expected: StatusCode,
) -> Result<Option<T>, SftpError> {
    match result {
        Err(error) if error.has_status(expected) => Ok(None),
        result => result.map(Some),
    }
}

/// Ignores an error response to a request that need not succeed.
pub(super) fn ignore_status<T>(result: Result<T, SftpError>) -> Result<(), SftpError> {
    match result {
        Ok(_) | Err(SftpError::Status(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

fn format_status(status: &Status) -> String {
    let code = status.status_code.to_string();
    if status.error_message.is_empty() || status.error_message.eq_ignore_ascii_case(&code) {
        code
    } else {
        format!("{code}: {:?}", status.error_message)
    }
}

impl From<ProtocolError> for SftpError {
    fn from(source: ProtocolError) -> Self {
        match source {
            ProtocolError::Status(status) => Self::Status(status),
            ProtocolError::Timeout => Self::TimedOut,
            // The library has this variant for a stream that has ended.
            ProtocolError::UnexpectedBehavior(_) => {
                Self::Disconnected("the session ended".to_owned())
            }
            source => Self::Disconnected(source.to_string()),
        }
    }
}

impl From<russh::Error> for SftpError {
    fn from(source: russh::Error) -> Self {
        Self::Disconnected(source.to_string())
    }
}

impl From<std::io::Error> for SftpError {
    fn from(source: std::io::Error) -> Self {
        Self::Disconnected(source.to_string())
    }
}

impl From<tokio::time::error::Elapsed> for SftpError {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::TimedOut
    }
}
