//! The identity of a row source, and the properties of its format that the reading rules depend on.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::range::CellAddress;
use crate::error::{ReadError, ReadErrorKind, RowUnit, SourceLocation};
use crate::input_file::MailHeaders;

/// The file and the sheet that rows come from.
#[derive(Debug, Clone)]
pub struct SourceInfo {
    /// The input's name; for a member of an archive, `archive.zip/member`.
    pub file: String,
    /// The worksheet's name.
    pub sheet: Option<String>,
    /// The worksheet's position in its workbook, from 1 and counting hidden sheets.
    pub sheet_position: Option<usize>,
    /// The input's modification time.
    pub modified: Timestamp,
    /// The headers of the mail message that the input was attached to.
    pub mail_headers: Option<Arc<MailHeaders>>,
    /// The properties of the format.
    pub traits: SourceTraits,
    /// The delimiter of a CSV file, for reports. The reading rules use [`SourceTraits::locale_hint`].
    pub delimiter: Option<String>,
}

/// The properties of a format that table detection, type inference and messages depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SourceTraits {
    /// How columns are identified.
    pub shape: SourceShape,
    /// How much type information the cells carry.
    pub cells: CellTyping,
    /// What row numbers count.
    pub row_unit: RowUnit,
    /// What the format suggests about the decimal separator.
    pub locale_hint: LocaleHint,
    /// Whether serial dates count days from 1904, and not from 1900.
    pub has_1904_epoch: bool,
}

/// How a source identifies its columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceShape {
    /// By position. The table's header and bounds have to be detected.
    Grid,
    /// By key. Every row is data.
    Records,
}

/// How much type information a source's cells carry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CellTyping {
    /// Numbers, dates and booleans are stored as such.
    Typed,
    /// Every cell is text, from which types are inferred.
    Text,
    /// Cells are JSON values, which can be nested.
    Json,
}

/// Evidence about the decimal separator, for numbers such as `1.234` that are valid with either.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LocaleHint {
    /// The format gives no evidence.
    Unknown,
    /// The format belongs to locales with a decimal dot, as comma-separated files do.
    DecimalDot,
    /// The format is common in locales with a decimal comma, as semicolon-separated files are.
    Continental,
    /// Equivalent to [`LocaleHint::Continental`] if the source has dates such as `31.12.2026`.
    ContinentalIfDottedDates,
}

impl SourceTraits {
    /// A worksheet.
    pub const WORKSHEET: Self = Self::new(SourceShape::Grid, CellTyping::Typed, RowUnit::Row);
    /// JSON with one record on each line.
    pub const JSON_LINES: Self = Self::new(SourceShape::Records, CellTyping::Json, RowUnit::Line);
    /// JSON values that are numbered in sequence, such as the items of an array.
    pub const JSON_RECORDS: Self =
        Self::new(SourceShape::Records, CellTyping::Json, RowUnit::Record);
    /// Lines whose fields are the named groups of a regular expression.
    pub const LOG_LINES: Self = Self::new(SourceShape::Records, CellTyping::Text, RowUnit::Line);

    const fn new(shape: SourceShape, cells: CellTyping, row_unit: RowUnit) -> Self {
        Self {
            shape,
            cells,
            row_unit,
            locale_hint: LocaleHint::Unknown,
            has_1904_epoch: false,
        }
    }

    /// The traits of text whose fields are separated by `delimiter`.
    pub fn from_delimiter(delimiter: &str) -> Self {
        let locale_hint = match delimiter {
            "," => LocaleHint::DecimalDot,
            ";" => LocaleHint::Continental,
            "\t" => LocaleHint::ContinentalIfDottedDates,
            _ => LocaleHint::Unknown,
        };
        Self {
            shape: SourceShape::Grid,
            cells: CellTyping::Text,
            row_unit: RowUnit::Line,
            locale_hint,
            has_1904_epoch: false,
        }
    }
}

impl SourceInfo {
    /// The location of the whole source.
    pub fn location(&self) -> SourceLocation {
        SourceLocation {
            sheet: self.sheet.clone(),
            row_unit: self.traits.row_unit,
            ..SourceLocation::from_file(&self.file)
        }
    }

    /// Returns the location of the row with the number `row`.
    pub fn locate_row(&self, row: u32) -> SourceLocation {
        SourceLocation {
            row: Some(row),
            ..self.location()
        }
    }

    /// Returns the location of a cell. A record's column index is not a position in the file, so it is omitted.
    pub fn locate_cell(&self, address: CellAddress) -> SourceLocation {
        let column = match self.traits.shape {
            SourceShape::Grid => Some(address.column),
            SourceShape::Records => None,
        };
        SourceLocation {
            column,
            ..self.locate_row(address.row)
        }
    }

    /// Builds an error that is located at the row with the number `row`.
    pub fn row_error(
        &self,
        kind: ReadErrorKind,
        row: u32,
        message: impl fmt::Display,
    ) -> ReadError {
        ReadError::new(kind, message).with_location(self.locate_row(row))
    }

    /// An unnamed sheet of the file `f`.
    #[cfg(test)]
    pub(crate) fn from_traits(traits: SourceTraits) -> Self {
        Self {
            file: "f".to_owned(),
            sheet: None,
            sheet_position: None,
            modified: Timestamp::UNIX_EPOCH,
            mail_headers: None,
            traits,
            delimiter: None,
        }
    }
}

impl fmt::Display for SourceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locate_cell_names_column_only_in_grids() {
        for (traits, expected) in [
            (SourceTraits::WORKSHEET, "f, cell B7"),
            (SourceTraits::from_delimiter(";"), "f, line 7, field 2"),
            (SourceTraits::JSON_LINES, "f, line 7"),
            (SourceTraits::LOG_LINES, "f, line 7"),
            (SourceTraits::JSON_RECORDS, "f, record 7"),
        ] {
            let location =
                SourceInfo::from_traits(traits).locate_cell(CellAddress { row: 7, column: 1 });
            assert_eq!(location.to_string(), expected);
        }
    }
}
