//! Decides how a sheet holds each value exactly, or why it cannot.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use tablefile_reader::SqlType;
use tablefile_reader::calendar::NANOS_PER_DAY;

use super::cell::LineCell;
use crate::error::{Error, Result};

/// A spreadsheet shows, and keeps when a cell is edited, only this many digits of a number.
const MAX_NUMBER_DIGITS: usize = 15;
const MAX_TEXT_UTF16_UNITS: usize = 32_767;
/// 1900-01-01 to 9999-12-31, in days since 1970.
const DAY_RANGE: RangeInclusive<i64> = -25_567..=2_932_896;
/// The serial number of 1970-01-01.
const UNIX_EPOCH_SERIAL: i64 = 25_569;
/// The serial number of 1900-03-01. Serial numbers count a 29 February before it, which did not exist.
const MARCH_1900_SERIAL: i64 = 61;
const NANOS_PER_MILLISECOND: i64 = 1_000_000;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// What a cell of a sheet holds.
#[derive(Debug, PartialEq)]
pub(super) enum SheetValue<'a> {
    Empty,
    Bool(bool),
    Number(f64),
    /// A serial number whose format must show milliseconds.
    PreciseSerial(f64),
    Text(Cow<'a, str>),
}

/// Converts `cell`, which is in a column of `sql_type`.
pub(super) fn convert_cell<'a>(cell: LineCell<'a>, sql_type: &SqlType) -> Result<SheetValue<'a>> {
    match cell {
        LineCell::Null => Ok(SheetValue::Empty),
        LineCell::Bool(value) => Ok(SheetValue::Bool(value)),
        LineCell::Integer(value) if value.unsigned_abs() < 10_u64.pow(MAX_NUMBER_DIGITS as u32) => {
            Ok(SheetValue::Number(value as f64))
        }
        LineCell::Integer(value) => Ok(SheetValue::Text(value.to_string().into())),
        LineCell::Double(value) => convert_double(value),
        LineCell::DateTime { day, nanoseconds } if DAY_RANGE.contains(&day) => {
            let serial = day + UNIX_EPOCH_SERIAL;
            build_serial(serial - i64::from(serial < MARCH_1900_SERIAL), nanoseconds)
        }
        LineCell::DateTime { .. } => Err(date_range_error()),
        LineCell::Text(text) => convert_text(text, sql_type),
    }
}

fn convert_text<'a>(text: &'a str, sql_type: &SqlType) -> Result<SheetValue<'a>> {
    match sql_type {
        SqlType::Date | SqlType::Timestamp { .. } => return Err(date_range_error()),
        SqlType::Float if let Ok(value) = text.parse() => return convert_double(value),
        SqlType::Integer { .. } | SqlType::UHugeInt | SqlType::BigNum | SqlType::Decimal { .. }
            if count_digits(text) <= MAX_NUMBER_DIGITS
                && let Ok(value) = text.parse() =>
        {
            return Ok(SheetValue::Number(value));
        }
        // The format of a time would show the end of the day as 00:00:00.
        SqlType::Time if text == "24:00:00" => {}
        SqlType::Time | SqlType::Interval if let Some(nanoseconds) = parse_duration(text) => {
            return build_serial(nanoseconds / NANOS_PER_DAY, nanoseconds % NANOS_PER_DAY);
        }
        _ => {}
    }
    if text.len() > MAX_TEXT_UTF16_UNITS {
        let length = text.encode_utf16().count();
        if length > MAX_TEXT_UTF16_UNITS {
            let message = format!(
                "a cell holds at most {MAX_TEXT_UTF16_UNITS} characters, and the text has {length}"
            );
            return Err(Error::validation_error(message)
                .with_hint("shorten the text in the query, or write another format"));
        }
    }
    validate_escapes(text)?;
    Ok(SheetValue::Text(text.into()))
}

/// The XML has a control character as `_x0001_`. After a literal `_x0041`, which the writer does not escape, that first
/// underscore would complete the escape sequence of another character.
pub(super) fn validate_escapes(text: &str) -> Result<()> {
    let is_escaped =
        |character| matches!(character, '\0'..='\x08' | '\x0B'..='\x1F' | '\u{FFFE}' | '\u{FFFF}');
    for (index, _) in text.match_indices("_x") {
        if let Some((digits, rest)) = text[index + 2..].split_at_checked(4)
            && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
            && rest.starts_with(is_escaped)
        {
            let message =
                format!("cannot write \"_x{digits}\" directly before a control character");
            return Err(Error::validation_error(message)
                .with_hint("remove the control character in the query, or write another format"));
        }
    }
    Ok(())
}

fn convert_double(value: f64) -> Result<SheetValue<'static>> {
    // Excel reads a subnormal number as 0.
    if value.is_normal() || value == 0.0 {
        return Ok(SheetValue::Number(value + 0.0));
    }
    Err(
        Error::validation_error(format!("a sheet cannot hold the number {value:e}"))
            .with_hint("replace the value with NULL in the query, or cast the column to VARCHAR"),
    )
}

fn build_serial(day_serial: i64, nanoseconds: i64) -> Result<SheetValue<'static>> {
    if nanoseconds % NANOS_PER_MILLISECOND != 0 {
        return Err(
            Error::validation_error("a sheet holds a time only to the millisecond").with_hint(
                "use date_trunc('millisecond', …) in the query, or cast the column to VARCHAR",
            ),
        );
    }
    let serial = day_serial as f64 + nanoseconds as f64 / NANOS_PER_DAY as f64;
    if nanoseconds % NANOS_PER_SECOND == 0 {
        Ok(SheetValue::Number(serial))
    } else {
        Ok(SheetValue::PreciseSerial(serial))
    }
}

/// The number of digits of a decimal number, without its leading zeros and the trailing zeros of its fraction.
fn count_digits(number: &str) -> usize {
    let number = if number.contains('.') {
        number.trim_end_matches('0')
    } else {
        number
    };
    let digits = number.trim_start_matches(['-', '0', '.']).bytes();
    digits.filter(u8::is_ascii_digit).count()
}

/// Parses `H:MM:SS[.F]` as nanoseconds. `None` for an interval that is negative, or has months or days.
fn parse_duration(text: &str) -> Option<i64> {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut seconds: i64 = 0;
    for field in clock.split(':') {
        seconds = seconds * 60 + i64::from(field.parse::<u32>().ok()?);
    }
    let nanoseconds = format!("{fraction:0<9}").parse().ok()?;
    seconds
        .checked_mul(NANOS_PER_SECOND)?
        .checked_add(nanoseconds)
}

fn date_range_error() -> Error {
    Error::validation_error("a sheet holds only dates of the years 1900 to 9999")
        .with_hint("cast the column to VARCHAR in the query")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serial_numbers_count_nonexistent_leap_day_of_1900() {
        let convert_day = |day| {
            convert_cell(
                LineCell::DateTime {
                    day,
                    nanoseconds: 0,
                },
                &SqlType::Date,
            )
            .ok()
        };
        for (day, serial) in [
            (-25_567, 1.0),
            (-25_509, 59.0),
            (-25_508, 61.0),
            (2_932_896, 2_958_465.0),
        ] {
            assert_eq!(convert_day(day), Some(SheetValue::Number(serial)));
        }
        assert_eq!((convert_day(-25_568), convert_day(2_932_897)), (None, None));
    }

    #[test]
    fn digit_count_ignores_only_zeros_that_carry_no_value() {
        for (number, expected) in [
            ("-0.00120", 2),
            ("1000", 4),
            ("100.500", 4),
            ("10.00", 2),
            ("0", 0),
        ] {
            assert_eq!(count_digits(number), expected, "{number}");
        }
    }
}
