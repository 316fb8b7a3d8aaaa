//! Errors after which the start of the next JSON value is unknown.

use crate::error::{ReadError, ReadErrorKind};
use crate::format::text::TextFile;
use crate::limits::MAX_COLUMNS;

/// The hint for records whose keys cannot become columns.
pub(crate) const SINGLE_COLUMN_HINT: &str =
    "set read_options.records to \"false\" to read each record as one value";

const SYNTAX_HINT: &str = "correct the JSON at that position, or get the file again; if it is valid, \
    set read_options.format to its layout: array, newline_delimited or unstructured";

pub(super) enum JsonParseError {
    /// `offset` is relative to the chunk.
    Syntax {
        offset: usize,
        message: String,
    },
    TooManyKeys,
}

impl JsonParseError {
    /// Locates the error in `file`. `chunk_text` starts at the line `first_line`.
    pub fn to_read_error(&self, file: &TextFile, chunk_text: &str, first_line: u32) -> ReadError {
        match self {
            Self::TooManyKeys => too_many_keys_error().with_location(file.file.location()),
            Self::Syntax { offset, message } => {
                let prefix = &chunk_text[..chunk_text.floor_char_boundary(*offset)];
                let line_number = first_line + file.count_lines(prefix.as_bytes());
                let character_number = prefix
                    .chars()
                    .rev()
                    .take_while(|character| *character != '\n')
                    .count()
                    + 1;
                let message = format!(
                    "the JSON is malformed or cut off at character {character_number}: {message}"
                );
                ReadError::new(ReadErrorKind::CorruptInput, message)
                    .with_location(file.locate_line(line_number))
                    .with_hint(SYNTAX_HINT)
            }
        }
    }
}

/// The error for records that have more distinct keys than a table can have columns.
fn too_many_keys_error() -> ReadError {
    let message = format!("the records have more than {MAX_COLUMNS} different keys");
    ReadError::new(ReadErrorKind::LimitExceeded, message).with_hint(SINGLE_COLUMN_HINT)
}
