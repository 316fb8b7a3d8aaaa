//! One value as a file stores it, before its column's type is inferred.

use std::borrow::Cow;

use super::calendar::{self, MICROS_PER_DAY};

const MAX_EXCERPT_CHARS: usize = 60;

/// A non-empty cell. Empty cells are not stored.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    /// Text from a format that has no types, so its type is inferred from the text.
    Field(&'a str),
    /// Text in a format that could have stored a number or a date, and did not.
    Text(&'a str),
    /// A stored number.
    Number(f64),
    /// A stored boolean.
    Bool(bool),
    /// Days since 1970.
    Date(i32),
    /// Microseconds since 1970.
    Timestamp(i64),
    /// Microseconds since midnight.
    Time(i64),
    /// A duration in microseconds.
    Duration(i64),
    /// A spreadsheet error such as `#N/A`; empty for a formula with no stored value.
    Error(&'a str),
    /// A JSON string, unescaped.
    JsonString(&'a str),
    /// A JSON number, with all its digits.
    JsonNumber(&'a str),
    /// The source text of a JSON object or array.
    JsonNested(&'a str),
}

impl<'a> Cell<'a> {
    /// A formula that was never calculated.
    pub const UNCALCULATED: Self = Self::Error("");

    /// The text of a [`Cell::Field`] or a [`Cell::Text`].
    #[inline]
    pub fn as_text(self) -> Option<&'a str> {
        match self {
            Self::Field(text) | Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Formats the value: dates as in ISO 8601, and integers with no fraction.
    pub fn to_text(self) -> Cow<'a, str> {
        let mut output = Vec::new();
        match self {
            Self::Field(text)
            | Self::Text(text)
            | Self::Error(text)
            | Self::JsonString(text)
            | Self::JsonNumber(text)
            | Self::JsonNested(text) => return text.into(),
            Self::Number(number) => return number.to_string().into(),
            Self::Bool(value) => return value.to_string().into(),
            Self::Date(days) => calendar::write_date(&mut output, days.into()),
            Self::Timestamp(micros) => calendar::write_timestamp(
                &mut output,
                micros.div_euclid(MICROS_PER_DAY),
                micros.rem_euclid(MICROS_PER_DAY) * 1000,
            ),
            Self::Time(micros) | Self::Duration(micros) => {
                if micros < 0 {
                    output.push(b'-');
                }
                calendar::write_time(&mut output, micros.saturating_abs().saturating_mul(1000));
            }
        }
        String::from_utf8_lossy_owned(output).into()
    }

    /// Formats the value for a message, quoted and truncated.
    pub fn to_excerpt(self) -> String {
        match self {
            Self::Error("") => "a formula with no stored value".to_owned(),
            _ => format_excerpt(&self.to_text()),
        }
    }
}

/// Formats `text` for a message, quoted and truncated.
pub(super) fn format_excerpt(text: &str) -> String {
    match text.char_indices().nth(MAX_EXCERPT_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// `str::trim`, with a fast path for text that starts and ends with a visible ASCII character.
#[inline]
pub fn trim_whitespace(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn to_text_formats_stored_values() {
        for (cell, expected) in [
            (Cell::Number(7.0), "7"),
            (Cell::Bool(true), "true"),
            (Cell::Date(-1), "1969-12-31"),
            (Cell::Timestamp(-500_000), "1969-12-31 23:59:59.5"),
            (Cell::Duration(-MICROS_PER_DAY * 5), "-120:00:00"),
        ] {
            assert_eq!(cell.to_text(), expected);
        }
    }

    #[test]
    fn excerpt_truncates_at_character_boundary() {
        let text = "я".repeat(MAX_EXCERPT_CHARS);
        assert_eq!(format_excerpt(&text), format!("\"{text}\""));
        assert_eq!(format_excerpt(&format!("{text}я")), format!("\"{text}\"…"));
    }
}
