//! The adapter for DuckDB's errors. It drops their echo of the statement, which may contain a rendered secret.

use std::fmt;

use serde::Deserialize;

use crate::error::{Error, ErrorKind};

/// Encloses the message of a rejected value, because SQL's `error()` can raise only a string.
pub(super) const REJECTION_DELIMITER: &str = "[tablefile rejected value]";

/// How libpq and MySQL's client report a failed connection. DuckDB's connectors pass on only the text.
const CONNECTION_FAILURE_MESSAGES: [&str; 9] = [
    "server closed the connection unexpectedly",
    "no connection to the server",
    "could not receive data from server",
    "could not send data to server",
    "terminating connection due to",
    "SSL SYSCALL error",
    "SSL connection has been closed unexpectedly",
    "Lost connection to",
    "erver has gone away",
];

/// The category of a DuckDB error. It is the source of every [`Error`] that comes from DuckDB.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EngineError {
    /// The SQL does not parse.
    #[error("syntax error")]
    Syntax,
    /// The SQL names a column that does not exist.
    #[error("column not found")]
    ColumnNotFound,
    /// The SQL does not bind for another reason, such as an argument's type.
    #[error("binder error")]
    Binder,
    /// The SQL names a table that does not exist.
    #[error("table not found")]
    TableNotFound,
    /// Another catalog entry is missing, or exists already.
    #[error("catalog error")]
    Catalog,
    /// A value is invalid for a cast, a function or an operator.
    #[error("invalid value")]
    Conversion,
    /// The statement exceeded `memory_limit`.
    #[error("out of memory")]
    OutOfMemory,
    /// A file or network operation failed.
    #[error("I/O error")]
    Io,
    /// The statement was interrupted.
    #[error("interrupted")]
    Interrupted,
    /// The transaction failed, for example in a conflict with another writer.
    #[error("transaction error")]
    Transaction,
    /// The file of an extension does not exist.
    #[error("the extension {name} is not installed")]
    ExtensionNotInstalled {
        /// The extension's name.
        name: String,
    },
    /// The SQL needs an extension that is not loaded.
    #[error("the extension {name} is not loaded")]
    ExtensionNotLoaded {
        /// The extension's name.
        name: String,
    },
    /// An expression from [`Projection::build_rejection_sql`](super::Projection::build_rejection_sql) was evaluated.
    #[error("{message}")]
    ValueRejected {
        /// The value of the expression's message.
        message: String,
    },
    /// The catalog contains no DuckLake, and the `ATTACH` was not allowed to create one.
    #[error("DuckLake not found")]
    DuckLakeNotFound,
    /// The connection to a DuckLake's catalog server failed.
    #[error("catalog connection failed")]
    CatalogConnection,
    /// Another process has locked the database file.
    #[error("file locked")]
    FileLocked,
    /// The file to attach is not a DuckDB database.
    #[error("invalid database file")]
    InvalidDatabaseFile,
    /// A connector cannot translate an operator of the plan for its database.
    #[error("unsupported operator")]
    UnsupportedOperator,
    /// Any other error.
    #[error("DuckDB error")]
    Other,
}

/// A parsed DuckDB error. `Display` gives DuckDB's own text.
#[derive(Debug)]
pub(super) struct DuckDbError {
    pub kind: EngineError,
    exception_type: String,
    message: String,
    /// The byte offset of the error in the executed SQL.
    offset: Option<usize>,
}

/// Maps offsets in an executed statement to the user's SQL, of which the statement contains a part.
#[derive(Clone, Copy)]
pub(super) struct SqlOrigin<'a> {
    /// The user's complete SQL.
    pub user_sql: &'a str,
    /// Where the part starts in `user_sql`.
    pub user_offset: usize,
    /// Where the part starts in the executed statement.
    pub statement_offset: usize,
}

/// An error in the format of `errors_as_json`.
#[derive(Default, Deserialize)]
struct JsonException {
    exception_type: String,
    exception_message: String,
    #[serde(default)]
    error_subtype: String,
    #[serde(default, rename = "type")]
    entry_type: String,
    position: Option<String>,
}

impl EngineError {
    /// Whether other column types in `src` could have made the statement succeed.
    pub(super) fn may_depend_on_types(&self) -> bool {
        matches!(self, Self::Binder | Self::Conversion)
    }

    /// Whether a corrupt input file could be the cause.
    pub(super) fn may_come_from_corrupt_file(&self) -> bool {
        matches!(
            self,
            Self::Conversion
                | Self::Io
                | Self::Transaction
                | Self::ValueRejected { .. }
                | Self::Other
        )
    }
}

impl DuckDbError {
    fn from_text(text: &str) -> Self {
        let exception = parse_json_exception(text).unwrap_or_else(|| parse_text_exception(text));
        Self {
            kind: classify_exception(&exception),
            exception_type: exception.exception_type,
            message: exception.exception_message,
            offset: exception
                .position
                .and_then(|position| position.parse().ok()),
        }
    }

    /// The validation error for an invalid value of `setting`.
    pub fn into_setting_error(self, setting: &str) -> Error {
        let error = match self.kind {
            EngineError::ExtensionNotInstalled { .. } | EngineError::ExtensionNotLoaded { .. } => {
                Error::from(self).with_kind(ErrorKind::Validation)
            }
            kind => Error::validation_error(self.message).with_source(kind),
        };
        error.with_context(setting)
    }

    /// The error with its line number, if the user's SQL has several lines.
    pub fn into_located_error(self, origin: SqlOrigin<'_>) -> Error {
        match self.find_line_number(origin) {
            Some(line_number) => Error::from(self).with_context(format!("line {line_number}")),
            None => self.into(),
        }
    }

    fn find_line_number(&self, origin: SqlOrigin<'_>) -> Option<usize> {
        if !origin.user_sql.trim().contains('\n') {
            return None;
        }
        let user_offset = origin.user_offset + self.offset?.checked_sub(origin.statement_offset)?;
        let preceding_bytes = origin.user_sql.as_bytes().get(..user_offset)?;
        Some(
            preceding_bytes
                .iter()
                .filter(|byte| **byte == b'\n')
                .count()
                + 1,
        )
    }
}

impl fmt::Display for DuckDbError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} Error: {}",
            self.exception_type,
            self.message.trim_end()
        )
    }
}

impl From<duckdb::Error> for DuckDbError {
    fn from(error: duckdb::Error) -> Self {
        Self::from_text(&error.to_string())
    }
}

impl From<DuckDbError> for Error {
    fn from(source: DuckDbError) -> Self {
        let error = match &source.kind {
            EngineError::OutOfMemory => {
                Self::infrastructure_error(&source).with_hint("raise memory_limit, or lower threads")
            }
            EngineError::Io | EngineError::CatalogConnection | EngineError::FileLocked | EngineError::InvalidDatabaseFile => Self::infrastructure_error(&source),
            EngineError::TableNotFound => Self::query_error(&source).with_hint("the files are in the table src"),
            EngineError::ExtensionNotInstalled { name } => {
                Self::validation_error(format!("DuckDB's extension {name} is not installed")).with_hint(format!(
                    "a job downloads nothing: run `tablefile extension install {name}` once, or in the image"
                ))
            }
            EngineError::ExtensionNotLoaded { name } => Self::query_error(&source).with_hint(format!(
                "run `tablefile extension install {name}` once, and start the SQL with LOAD {name};"
            )),
            EngineError::ValueRejected { message } => Self::validation_error(message)
                .with_hint("nothing is rounded or cut to fit: change the value in the query, or change the column"),
            _ => Self::query_error(&source),
        };
        error.with_source(source.kind)
    }
}

/// Whether `name` has only the characters of an extension's name, and so is safe in SQL without quotes.
pub(super) fn is_extension_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn parse_json_exception(text: &str) -> Option<JsonException> {
    serde_json::from_str(&text[text.find('{')?..]).ok()
}

/// Parses `Type Error: message`, the format on a connection without `errors_as_json`.
fn parse_text_exception(text: &str) -> JsonException {
    let without_echo = text
        .rsplit_once("\n\nLINE ")
        .map_or(text, |(start, _)| start);
    let (exception_type, message) = without_echo
        .split_once(" Error: ")
        .unwrap_or(("DuckDB", without_echo));
    JsonException {
        exception_type: exception_type.to_owned(),
        exception_message: message.to_owned(),
        ..JsonException::default()
    }
}

fn classify_exception(exception: &JsonException) -> EngineError {
    let exception_type = exception.exception_type.as_str();
    if exception_type == "Parser" {
        return EngineError::Syntax;
    }
    if let Some(kind) = classify_message(&exception.exception_message) {
        return kind;
    }
    match exception_type {
        _ if exception.error_subtype == "COLUMN_NOT_FOUND" => EngineError::ColumnNotFound,
        "Binder" => EngineError::Binder,
        "Catalog" if exception.entry_type == "Table" => EngineError::TableNotFound,
        "Catalog" => EngineError::Catalog,
        "Conversion" | "Invalid Input" | "Mismatch Type" | "Out of Range" => {
            EngineError::Conversion
        }
        "Out of Memory" => EngineError::OutOfMemory,
        "IO" | "HTTP" | "Network" => EngineError::Io,
        "INTERRUPT" => EngineError::Interrupted,
        "TransactionContext" => EngineError::Transaction,
        _ => EngineError::Other,
    }
}

/// Recognizes the errors for which DuckDB has no code.
fn classify_message(message: &str) -> Option<EngineError> {
    if let Some(rejection) = message.split(REJECTION_DELIMITER).nth(1) {
        return Some(EngineError::ValueRejected {
            message: rejection.to_owned(),
        });
    }
    if message.contains("creating a new DuckLake is explicitly disabled") {
        return Some(EngineError::DuckLakeNotFound);
    }
    if CONNECTION_FAILURE_MESSAGES
        .iter()
        .any(|fragment| message.contains(fragment))
    {
        return Some(EngineError::CatalogConnection);
    }
    if message.contains("Could not set lock on file") && !message.contains("not supported") {
        return Some(EngineError::FileLocked);
    }
    if message.contains("not a valid DuckDB database file") {
        return Some(EngineError::InvalidDatabaseFile);
    }
    if message.contains("Unsupported operator type") {
        return Some(EngineError::UnsupportedOperator);
    }
    if let Some((path, _)) = message.split_once(".duckdb_extension\" not found") {
        let name = path.rsplit('/').next()?;
        return is_extension_name(name).then(|| EngineError::ExtensionNotInstalled {
            name: name.to_owned(),
        });
    }
    let (_, install_arguments) = message.split_once(" extension:\nINSTALL ")?;
    let name = install_arguments.split(';').next()?;
    is_extension_name(name).then(|| EngineError::ExtensionNotLoaded {
        name: name.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_error_loses_statement_echo() {
        let error =
            DuckDbError::from_text("Parser Error: syntax error\n\nLINE 1: SELECT 'password' x y");
        assert_eq!(error.kind, EngineError::Syntax);
        assert_eq!(error.to_string(), "Parser Error: syntax error");
    }

    #[test]
    fn missing_extension_is_validation_error_with_install_command() {
        let text = r#"IO Error: Extension "/x/v2/ducklake.duckdb_extension" not found."#;
        let error = Error::from(DuckDbError::from_text(text));
        assert_eq!(error.kind(), ErrorKind::Validation);
        assert!(
            error
                .hint()
                .unwrap()
                .contains("tablefile extension install ducklake")
        );
        let expected = EngineError::ExtensionNotInstalled {
            name: "ducklake".to_owned(),
        };
        assert_eq!(error.find_source(), Some(&expected));
    }

    #[test]
    fn line_number_refers_to_user_sql() {
        let text = r#"{"exception_type":"Binder","exception_message":"m","position":"17"}"#;
        let origin = SqlOrigin {
            user_sql: "SET a = 1;\nSELECT\nx",
            user_offset: 11,
            statement_offset: 10,
        };
        let error = DuckDbError::from_text(text).into_located_error(origin);
        assert_eq!(error.to_string(), "line 3: Binder Error: m");
    }
}
