//! Errors and warnings of reading, and the locations that they refer to.

use std::fmt::{self, Display};
use std::path::Path;

use crate::text_format::{format_column_letters, suggest_name};

/// A result whose error is [`ReadError`].
pub type Result<T, E = ReadError> = std::result::Result<T, E>;

/// The category of a [`ReadError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadErrorKind {
    /// A read option has an invalid value, or does not apply to the file.
    InvalidOption,
    /// A regular expression exceeds `limits.backtracking` on the name of a file or a sheet.
    NameMatchFailed,
    /// The file is not in a format that can be read, or not in the requested format.
    UnsupportedFormat,
    /// The bytes violate the file's format or encoding.
    CorruptInput,
    /// The input exceeds one of the [`Limits`](crate::Limits).
    LimitExceeded,
    /// A row does not have the fields that the table requires.
    MalformedRow,
    /// The table's header or bounds cannot be determined.
    AmbiguousLayout,
    /// A value can be parsed in two ways.
    AmbiguousValue,
    /// A value is invalid for its column's type.
    InvalidValue,
    /// The columns differ between files, or from the declared columns.
    SchemaMismatch,
    /// A file operation failed. A retry may succeed.
    Io,
    /// The file changed while it was being read. A retry may succeed.
    InputChanged,
    /// An invariant of the reader does not hold.
    Internal,
}

/// How a source numbers its rows, which decides how a location is formatted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RowUnit {
    /// The rows of a worksheet: `row 7`, or with a column `cell B7`.
    #[default]
    Row,
    /// The lines of a text file: `line 7`, or with a column `line 7, field 2`.
    Line,
    /// Records in sequence: `record 7`.
    Record,
}

/// A position in an input, as precise as it is known.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SourceLocation {
    /// The input's name; for a member of an archive, `archive.zip/member`.
    pub file: String,
    /// The worksheet's name.
    pub sheet: Option<String>,
    /// The row number, from 1.
    pub row: Option<u32>,
    /// The column index, from 0.
    pub column: Option<u32>,
    /// What `row` counts.
    pub row_unit: RowUnit,
}

/// Why an input cannot be read, where, and what to change.
#[derive(Debug, Clone)]
pub struct ReadError(Box<ReadErrorDetails>);

#[derive(Debug, Clone)]
struct ReadErrorDetails {
    kind: ReadErrorKind,
    message: String,
    location: Option<SourceLocation>,
    hint: Option<String>,
    setting: Option<String>,
}

/// The stable identifier of a kind of warning, in snake case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct DiagnosticCode(&'static str);

/// A warning: a decision that the user should review.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    /// The kind of warning.
    pub code: DiagnosticCode,
    /// The position that the warning is about. `message` names it too.
    pub location: Option<SourceLocation>,
    /// The complete text for the log.
    pub message: String,
    /// The setting that resolves the warning.
    pub hint: Option<String>,
}

impl RowUnit {
    /// The unit's noun in messages: `row`, `line` or `record`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Row => "row",
            Self::Line => "line",
            Self::Record => "record",
        }
    }
}

impl SourceLocation {
    /// The location of a file as a whole.
    pub fn from_file(file: impl Into<String>) -> Self {
        Self {
            file: file.into(),
            ..Self::default()
        }
    }
}

impl Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(sheet) = &self.sheet {
            write!(f, ", sheet {sheet:?}")?;
        }
        let Some(row) = self.row else {
            return Ok(());
        };
        match (self.row_unit, self.column) {
            (RowUnit::Row, Some(column)) => {
                write!(f, ", cell {}{row}", format_column_letters(column))
            }
            (RowUnit::Line, Some(column)) => write!(f, ", line {row}, field {}", column + 1),
            (unit, _) => write!(f, ", {} {row}", unit.as_str()),
        }
    }
}

impl ReadError {
    /// An error with no location, hint or setting.
    pub fn new(kind: ReadErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self(Box::new(ReadErrorDetails {
            kind,
            message,
            location: None,
            hint: None,
            setting: None,
        }))
    }

    /// A failed file operation: `ReadError::from_io("write", path, error)`.
    pub fn from_io(verb: &str, path: &Path, source: impl Display) -> Self {
        Self::new(
            ReadErrorKind::Io,
            format!("cannot {verb} {}: {source}", path.display()),
        )
    }

    /// Sets the location, unless the error already has one, which is then the more precise.
    #[must_use]
    pub fn with_location(mut self, location: SourceLocation) -> Self {
        self.0.location.get_or_insert(location);
        self
    }

    /// Prefixes the message with what was being read, such as a part of a workbook.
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

    /// Sets what the user should change.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.0.hint = Some(hint.to_string());
        self
    }

    /// Sets the key whose value caused the error, unless one is set already.
    #[must_use]
    pub fn with_setting(mut self, setting: impl Display) -> Self {
        self.0.setting.get_or_insert_with(|| setting.to_string());
        self
    }

    /// The category of the error.
    pub fn kind(&self) -> ReadErrorKind {
        self.0.kind
    }

    /// Where in the input the error is.
    pub fn location(&self) -> Option<&SourceLocation> {
        self.0.location.as_ref()
    }

    /// What the user should change.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The key whose value caused the error, such as `read_options.sheet`.
    pub fn setting(&self) -> Option<&str> {
        self.0.setting.as_deref()
    }
}

impl Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.0.location {
            write!(f, "{location}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for ReadError {}

impl DiagnosticCode {
    /// Declares a code. Once released, its name does not change.
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }

    /// The code's name.
    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl Diagnostic {
    /// A warning with no location and no hint.
    pub fn new(code: DiagnosticCode, message: impl Display) -> Self {
        Self {
            code,
            location: None,
            message: message.to_string(),
            hint: None,
        }
    }

    /// Sets the position that the warning is about.
    #[must_use]
    pub fn with_location(mut self, location: SourceLocation) -> Self {
        self.location = Some(location);
        self
    }

    /// Sets the setting that resolves the warning.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }
}

/// Formats as `message`, or `message; hint`.
impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(hint) = &self.hint {
            write!(f, "; {hint}")?;
        }
        Ok(())
    }
}

/// Builds the error `{setting} {message}`, such as `limits.cells must be …`.
pub(crate) fn invalid_option_error(setting: &str, message: impl Display) -> ReadError {
    ReadError::new(ReadErrorKind::InvalidOption, format!("{setting} {message}"))
        .with_setting(setting)
}

/// Builds the error for a `key` of the object `section` that is not among `valid_keys`.
pub(crate) fn unknown_option_error(section: &str, key: &str, valid_keys: &[&str]) -> ReadError {
    let hint = suggest_name(key, valid_keys.iter().copied())
        .unwrap_or_else(|| format!("the settings are {}", valid_keys.join(", ")));
    invalid_option_error(&format!("{section}.{key}"), "is not a known setting").with_hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_location(row_unit: RowUnit, column: Option<u32>) -> String {
        SourceLocation {
            row: Some(7),
            column,
            row_unit,
            ..SourceLocation::from_file("f")
        }
        .to_string()
    }

    #[test]
    fn location_format_follows_row_unit() {
        assert_eq!(format_location(RowUnit::Row, None), "f, row 7");
        assert_eq!(format_location(RowUnit::Row, Some(1)), "f, cell B7");
        assert_eq!(format_location(RowUnit::Line, None), "f, line 7");
        assert_eq!(
            format_location(RowUnit::Line, Some(1)),
            "f, line 7, field 2"
        );
        assert_eq!(format_location(RowUnit::Record, Some(1)), "f, record 7");
    }

    #[test]
    fn error_keeps_first_location_and_setting() {
        let error = invalid_option_error("read_options.skip", "is invalid")
            .with_setting("read_options")
            .with_location(SourceLocation::from_file("a.zip/b.csv"))
            .with_location(SourceLocation::from_file("a.zip"));
        assert_eq!(
            error.to_string(),
            "a.zip/b.csv: read_options.skip is invalid"
        );
        assert_eq!(error.setting(), Some("read_options.skip"));
    }
}
