//! The `Data` element of SpreadsheetML.

use crate::cell::Cell;
use crate::cell::calendar::MICROS_PER_DAY;
use crate::format::workbook::package::is_true;
use crate::format::workbook::serial_date::{DateEpoch, NumberFormatKind, parse_iso_text};
use crate::format::workbook::stored_number::parse_stored_number;
use crate::format::workbook::xml_scanner::{ScanStop, TagKind, XmlCursor, XmlTag};

/// 30 December 1899, in days since 1970: day 0 for LibreOffice, and for Excel's dates from March 1900 on.
const OLE_EPOCH_DAYS: i64 = -25_569;
/// Excel counts the days before this serial number from one day later.
const FIRST_SERIAL_OF_MARCH_1900: i64 = 61;

/// The `Type` attribute.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DataType {
    Number,
    DateTime,
    Bool,
    Text,
    Error,
}

/// Appends the text of the `Data` element that `tag` starts to `output`, without any rich text markup.
#[inline]
pub(super) fn read_data(
    cursor: &mut XmlCursor<'_>,
    tag: &XmlTag<'_>,
    output: &mut String,
) -> Result<DataType, ScanStop> {
    let mut depth = usize::from(tag.kind == TagKind::Start);
    while depth > 0 {
        cursor.read_characters(output)?;
        let inner_tag = cursor.read_tag()?;
        match inner_tag.kind {
            // An unclosed element would take the following cells as its content.
            TagKind::End if (inner_tag.name == tag.name) != (depth == 1) => {
                return Err(ScanStop::from_corruption(
                    "the text has an unclosed tag or an unescaped <",
                ));
            }
            TagKind::Start => depth += 1,
            TagKind::End => depth -= 1,
            TagKind::Empty => {}
        }
    }
    let type_attribute = tag.local_attributes().find(|(name, _)| *name == b"Type");
    Ok(match type_attribute.unwrap_or_default().1 {
        b"Number" => DataType::Number,
        b"DateTime" => DataType::DateTime,
        b"Boolean" => DataType::Bool,
        b"Error" => DataType::Error,
        _ => DataType::Text,
    })
}

impl DataType {
    /// Returns `None` if a type other than text has no value.
    #[inline]
    pub fn parse_value(
        self,
        text: &str,
        format: NumberFormatKind,
        epoch: DateEpoch,
    ) -> Option<Cell<'_>> {
        let value = text.trim_ascii();
        Some(match self {
            Self::Text => Cell::Text(text),
            _ if value.is_empty() => return None,
            Self::Number => {
                parse_stored_number(value.as_bytes()).map_or(Cell::Field(value), Cell::Number)
            }
            Self::DateTime => parse_date_time(value, format, epoch),
            Self::Bool => Cell::Bool(is_true(value)),
            Self::Error => Cell::Error(value),
        })
    }
}

/// Times of day and durations are stored as timestamps too, counted from the start of the epoch.
fn parse_date_time(text: &str, format: NumberFormatKind, epoch: DateEpoch) -> Cell<'_> {
    let cell = parse_iso_text(text);
    let Cell::Timestamp(micros) = cell else {
        return cell;
    };
    let unix_days = micros.div_euclid(MICROS_PER_DAY);
    let time_micros = micros.rem_euclid(MICROS_PER_DAY);
    let serial_days = match (epoch, unix_days - OLE_EPOCH_DAYS) {
        (DateEpoch::Year1904, _) => unix_days - epoch.to_unix_days(0),
        (DateEpoch::Year1900, days @ 1..FIRST_SERIAL_OF_MARCH_1900) => days - 1,
        (DateEpoch::Year1900, days) => days,
    };
    let is_time =
        serial_days == 0 && (epoch == DateEpoch::Year1900 || format == NumberFormatKind::Time);
    match format {
        NumberFormatKind::Duration => Cell::Duration(serial_days * MICROS_PER_DAY + time_micros),
        _ if is_time => Cell::Time(time_micros),
        NumberFormatKind::Number => NumberFormatKind::Date.convert_iso_cell(cell),
        _ => cell,
    }
}
