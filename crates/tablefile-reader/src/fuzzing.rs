//! Entry points of the fuzz targets that check private parsers. Not part of the stable API.
//!
//! Each function accepts any bytes, and panics if a parser violates an invariant.

use jiff::civil::Date;

use crate::format::{DateEpoch, NumberFormatKind, parse_iso_text};
use crate::options::{DecimalSeparator, ReadOptions};
use crate::value::{Decimal, ParsedDateTime, parse_duration, parse_iso_cell};

/// Checks workbook number formats. `data` is the eight bytes of a number, then a format code.
pub fn check_number_format(data: &[u8]) {
    let Some((number, code)) = data.split_first_chunk() else {
        return;
    };
    let code = String::from_utf8_lossy(code);
    let kind = NumberFormatKind::from_format_code(&code);
    assert_eq!(
        kind,
        NumberFormatKind::from_format_code(&code.to_ascii_uppercase())
    );
    for epoch in [DateEpoch::Year1900, DateEpoch::Year1904] {
        assert!(
            !kind
                .convert_number(f64::from_le_bytes(*number), epoch)
                .to_text()
                .is_empty()
        );
    }
    let _ = parse_iso_text(&code).to_text();
}

/// Checks the number and date parsers against the standard library and jiff. `data` is a value,
/// then optionally a line with a `dateformat`.
pub fn check_value_parsers(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else {
        return;
    };
    let (value, date_format) = text.split_once('\n').unwrap_or((text, ""));
    check_number_parser(value.trim());
    check_date_parsers(value.trim(), date_format);
}

fn check_number_parser(text: &str) {
    for separator in [DecimalSeparator::Dot, DecimalSeparator::Comma] {
        if let Some(number) = Decimal::parse_text(text, separator) {
            let _ = number.to_double();
            let _ = number.to_exact_double();
            let _ = number.last_digit_value();
            let _ = number.to_scaled(38);
        }
    }
    if let Some(actual) = Decimal::parse_text(text, DecimalSeparator::Dot)
        && let Ok(expected) = text.parse::<f64>()
    {
        assert_eq!(actual.to_double(), expected);
        if let Ok(integer) = text.parse::<i128>() {
            assert_eq!(actual.to_scaled(0), Some(integer));
        }
    }
}

fn check_date_parsers(text: &str, date_format: &str) {
    if let Some(actual) = ParsedDateTime::parse_strict_iso(text)
        && let Some(Ok(expected)) = text.get(..10).map(str::parse::<Date>)
    {
        let expected_days = expected
            .duration_since(Date::constant(1970, 1, 1))
            .as_hours()
            / 24;
        assert_eq!(actual.days[0], Some(expected_days as i32));
    }
    let mut options = ReadOptions::default();
    options.types.dateformat = Some(date_format.to_owned());
    let _ = ParsedDateTime::parse_any(text);
    let _ = ParsedDateTime::parse_declared(text, &options);
    let _ = parse_duration(text);
    if let Some(cell) = parse_iso_cell(text) {
        let _ = cell.to_text();
    }
}
