//! The errors of listing that callers tell apart.

use std::fmt::Display;

use crate::error::{Error, ErrorKind};

/// The typed source of an [`Error`] from [`list_inputs`](super::list_inputs).
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum InputError {
    /// The paths select no file.
    #[error("no input files")]
    NoFiles,
    /// A path does not exist.
    #[error("input path not found")]
    PathNotFound,
}

impl InputError {
    /// An error with this source, its kind and `message`.
    pub(super) fn into_error(self, message: impl Display) -> Error {
        let kind = match self {
            Self::NoFiles => ErrorKind::Empty,
            Self::PathNotFound => ErrorKind::MissingInput,
        };
        Error::new(kind, message).with_source(self)
    }
}
