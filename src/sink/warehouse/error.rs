//! The database failures that callers must tell apart.

use crate::error::{Error, ErrorKind};

/// The typed cause of a database error. It is attached with `Error::with_source`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum WarehouseError {
    /// The database or its connector does not implement the statement.
    #[error("the statement is not supported")]
    NotSupported,
    /// An action began a transaction and did not end it.
    #[error("a transaction was left open")]
    TransactionLeftOpen,
    /// A statement was sent, and the server has not reported whether it was committed.
    #[error("the outcome of a statement is unknown")]
    OutcomeUnknown,
}

/// `error`, as the reason for which the outcome of `statement_name` is unknown.
pub fn unknown_outcome_error(error: Error, statement_name: &str) -> Error {
    error
        .with_detail(format!("the outcome of {statement_name} is unknown"))
        .with_kind(ErrorKind::Infrastructure)
        .with_source(WarehouseError::OutcomeUnknown)
}
