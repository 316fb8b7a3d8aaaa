//! The error type of every command. Its kind decides the exit code, and so whether a scheduler should retry.

mod warnings;

use std::error::Error as StdError;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use tablefile_reader::{ReadError, ReadErrorKind, SourceLocation};
pub use warnings::{
    RepeatedLines, WarningSummary, list_reported_warnings, report_warning, report_warnings,
};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// A setting is invalid, or the result violates a constraint of the job.
    Validation,
    /// A path that the job names does not exist in its store.
    MissingInput,
    /// There is no input or no result row.
    Empty,
    /// There is no input or no result row, and `skip_on_empty` is set. Airflow marks the task as skipped.
    Skipped,
    /// A file cannot be read correctly.
    Read,
    /// The SQL failed, or a database rejected a statement.
    Query,
    /// An invariant of this program does not hold.
    Internal,
    /// The network, access rights or the disk failed. A retry may succeed.
    Infrastructure,
    /// A target was published, and a later one failed with an error that a retry will not fix. Also an append
    /// whose outcome is unknown, so that a retry could duplicate its rows.
    PartiallyPublished,
    /// The process that read the rows from standard output closed the pipe.
    ClosedPipe,
}

/// What failed and where, and what to change.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<ErrorDetails>);

#[derive(Debug, Clone)]
struct ErrorDetails {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<dyn StdError + Send + Sync>>,
    hint: Option<String>,
    setting: Option<String>,
    location: Option<SourceLocation>,
}

impl ErrorKind {
    /// The process's exit code for this kind of error.
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Validation | Self::MissingInput | Self::Empty => 2,
            Self::Read => 3,
            Self::Query | Self::Internal => 4,
            Self::Infrastructure => 5,
            Self::PartiallyPublished => 6,
            Self::Skipped => 99,
            Self::ClosedPipe => 141,
        }
    }
}

impl Error {
    /// An error with no source, hint or setting.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self(Box::new(ErrorDetails {
            kind,
            message,
            source: None,
            hint: None,
            setting: None,
            location: None,
        }))
    }

    /// An error of the kind [`ErrorKind::Validation`].
    pub fn validation_error(message: impl Display) -> Self {
        Self::new(ErrorKind::Validation, message)
    }

    /// An error of the kind [`ErrorKind::Read`].
    pub fn read_error(message: impl Display) -> Self {
        Self::new(ErrorKind::Read, message)
    }

    /// An error of the kind [`ErrorKind::Query`].
    pub fn query_error(message: impl Display) -> Self {
        Self::new(ErrorKind::Query, message)
    }

    /// An error of the kind [`ErrorKind::Internal`]. The message gets the prefix `internal error: `.
    pub fn internal_error(message: impl Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {message}"))
    }

    /// An error of the kind [`ErrorKind::Infrastructure`].
    pub fn infrastructure_error(message: impl Display) -> Self {
        Self::new(ErrorKind::Infrastructure, message)
    }

    /// A failed file operation: `Error::from_io("write", path, error)`.
    pub fn from_io(verb: &str, path: &Path, source: impl Display) -> Self {
        Self::infrastructure_error(format!("cannot {verb} {}: {source}", path.display()))
    }

    /// Attaches the typed error that callers match on with [`Error::find_source`]. It is never printed.
    #[must_use]
    pub fn with_source(mut self, source: impl StdError + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// Sets what the user should change.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.0.hint = Some(hint.to_string());
        self
    }

    /// Prefixes the message with a file, a location or a setting.
    #[must_use]
    pub fn with_context(mut self, context: impl Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Appends a line to the message.
    #[must_use]
    pub fn with_detail(mut self, detail: impl Display) -> Self {
        self.0.message = format!("{}\n{detail}", self.0.message);
        self
    }

    /// Replaces the message, for example with one whose secrets are redacted.
    #[must_use]
    pub fn with_message(mut self, message: impl Display) -> Self {
        self.0.message = message.to_string();
        self
    }

    /// Replaces the kind.
    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Turns [`ErrorKind::Empty`] into [`ErrorKind::Skipped`] if the job sets `skip_on_empty`.
    #[must_use]
    pub fn with_skip_on_empty(self, skip_on_empty: bool) -> Self {
        if skip_on_empty && self.kind() == ErrorKind::Empty {
            self.with_kind(ErrorKind::Skipped)
        } else {
            self
        }
    }

    /// Sets the key whose value caused the error, unless one is set already, so that a job file can name its line.
    #[must_use]
    pub fn with_setting(mut self, setting: impl Display) -> Self {
        self.0.setting.get_or_insert_with(|| setting.to_string());
        self
    }

    /// Sets the position in an input that caused the error, unless one is set already. It is never printed.
    #[must_use]
    pub fn with_location(mut self, location: SourceLocation) -> Self {
        self.0.location.get_or_insert(location);
        self
    }

    /// The position in an input that caused the error.
    pub fn location(&self) -> Option<&SourceLocation> {
        self.0.location.as_ref()
    }

    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The attached typed error, if it is a `T`.
    pub fn find_source<T: StdError + 'static>(&self) -> Option<&T> {
        self.0.source.as_deref()?.downcast_ref()
    }

    /// What the user should change.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The key whose value caused the error.
    pub fn setting(&self) -> Option<&str> {
        self.0.setting.as_deref()
    }
}

impl From<ReadError> for Error {
    fn from(source: ReadError) -> Self {
        let kind = match source.kind() {
            ReadErrorKind::Io | ReadErrorKind::InputChanged => ErrorKind::Infrastructure,
            ReadErrorKind::NameMatchFailed => ErrorKind::Validation,
            ReadErrorKind::Internal => ErrorKind::Internal,
            _ => ErrorKind::Read,
        };
        let mut error = Self::new(kind, &source);
        error.0.hint = source.hint().map(str::to_owned);
        error.0.setting = source.setting().map(str::to_owned);
        error.0.location = source.location().cloned();
        error.with_source(source)
    }
}
