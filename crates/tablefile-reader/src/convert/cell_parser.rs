//! Parses one cell as a value of its column's type: exactly, or not at all.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;

use crate::cell::calendar::{self, MICROS_PER_DAY, NANOS_PER_DAY, NANOS_PER_SECOND};
use crate::cell::{Cell, trim_whitespace};
use crate::format::{DateEpoch, NumberFormatKind};
use crate::options::{DecimalSeparator, ReadOptions};
use crate::schema::ValueFormat;
use crate::value::{
    Decimal, MAX_EXACT_INTEGER, ParsedDateTime, Unit, find_formula_literal, is_error_value,
    is_null_string, is_placeholder, parse_bool, parse_duration, unwrap_text_formula,
};

/// The serial numbers, of 1927 to 2099, that are accepted as text. Others are more likely years or `ymmdd`.
const TEXT_SERIAL_RANGE: Range<f64> = 10_000.0..73_051.0;

/// Parses the cells of one column of one fragment. Each method gives `None` for an invalid value.
#[derive(Clone, Copy)]
pub(super) struct CellParser<'a> {
    pub options: &'a ReadOptions,
    pub separator: DecimalSeparator,
    pub format: &'a ValueFormat,
    /// The date system of serial numbers.
    pub epoch: DateEpoch,
    /// Whether the cells are JSON values.
    pub is_json: bool,
}

/// A date and a time of day.
struct DateTimeParts {
    /// Days since 1970.
    days: i64,
    /// Nanoseconds since midnight.
    nanos: i64,
    /// Seconds east of UTC.
    offset: Option<i32>,
}

impl CellParser<'_> {
    /// Whether `cell` is NULL in a column of any type.
    #[inline(always)]
    pub fn is_null(&self, cell: Cell<'_>) -> bool {
        match cell {
            Cell::Error(_) => true,
            Cell::Field(text) | Cell::Text(text) => {
                // Each string that is NULL without `nullstr` starts with `#`, `=` or whitespace, which may be non-ASCII.
                let may_be_null = !self.options.nulls.nullstr.is_empty()
                    || !matches!(
                        text.as_bytes(),
                        [b'$'..=b'<' | b'>'..=b'~' | 0xC3..=0xE0 | 0xE4.., ..]
                    );
                may_be_null && self.is_null_text(text)
            }
            _ => false,
        }
    }

    #[inline(never)]
    fn is_null_text(&self, text: &str) -> bool {
        is_null_string(text, self.options)
            || is_error_value(text, self.options)
            || find_formula_literal(trim_whitespace(text)) == Some("")
            || (self.options.nulls.trim == Some(true) && text.trim().is_empty())
    }

    /// Parses trimmed `text` as a number that has no currency, or that of the column.
    #[inline(always)]
    fn parse_decimal(&self, text: &str) -> Option<Decimal> {
        let number = Decimal::parse_text(text, self.separator)?;
        match number.unit {
            Unit::Currency(currency) if self.format.currency != Some(currency) => None,
            _ if self.format.is_missing_percent_sign(number) => None,
            _ if number.looks_like_code && self.format.rejects_leading_zeros => None,
            _ => Some(number),
        }
    }

    #[inline(always)]
    pub fn parse_boolean(&self, cell: Cell<'_>) -> Option<bool> {
        if let Cell::Bool(value) = cell {
            return Some(value);
        }
        if let Some(value) = get_trimmed_text(cell).and_then(parse_bool) {
            return Some(value);
        }
        match cell.to_text().trim().to_ascii_lowercase().as_str() {
            "t" | "yes" | "y" | "1" => Some(true),
            "f" | "no" | "n" | "0" => Some(false),
            _ => None,
        }
    }

    /// The number multiplied by `10^scale`, if that is an integer.
    #[inline(always)]
    pub fn parse_scaled(&self, cell: Cell<'_>, scale: u32) -> Option<i128> {
        match cell {
            // A spreadsheet has already lost digits of a larger number.
            Cell::Number(number) if number.abs() > MAX_EXACT_INTEGER as f64 => None,
            Cell::Number(number) => Decimal::from_double(number)?
                .to_scaled(scale)
                .or_else(|| Decimal::from_rounded_double(number)?.to_scaled(scale)),
            _ => self
                .parse_decimal(get_trimmed_text(cell)?)?
                .to_scaled(scale),
        }
    }

    /// An integer from `min` to `max`.
    #[inline(always)]
    pub fn parse_integer(&self, cell: Cell<'_>, min: i128, max: i128) -> Option<i128> {
        self.parse_scaled(cell, 0)
            .filter(|integer| (min..=max).contains(integer))
    }

    /// A `DECIMAL(width, scale)`, as text with `scale` digits after the dot.
    pub fn format_decimal(&self, cell: Cell<'_>, width: u32, scale: u32) -> Option<String> {
        let scaled = self.parse_scaled(cell, scale)?;
        let magnitude = scaled.unsigned_abs();
        if magnitude >= 10_u128.pow(width) {
            return None;
        }
        let sign = if scaled < 0 { "-" } else { "" };
        let divisor = 10_u128.pow(scale);
        let digit_count = scale as usize;
        Some(format!(
            "{sign}{}.{:0digit_count$}",
            magnitude / divisor,
            magnitude % divisor
        ))
    }

    #[inline(always)]
    pub fn parse_double(&self, cell: Cell<'_>) -> Option<f64> {
        if let Cell::Number(number) = cell {
            return Some(number);
        }
        let text = get_trimmed_text(cell)?;
        if let Some(decimal) = self.parse_decimal(text) {
            return decimal.to_exact_double();
        }
        if cell.as_text().is_some() && is_placeholder(text) {
            return None;
        }
        // `inf`, and the `NaN` of JSON, are valid, but a number that overflows is not.
        let number: f64 = text.parse().ok()?;
        (!number.is_finite() && !text.contains(|c: char| c.is_ascii_digit())).then_some(number)
    }

    /// A double whose digits a `FLOAT` preserves.
    pub fn parse_float(&self, cell: Cell<'_>) -> Option<f64> {
        let number = self.parse_double(cell)?;
        let float = number as f32;
        let is_preserved = number.is_nan()
            || f64::from(float) == number
            || float.to_string().parse() == Ok(number);
        is_preserved.then_some(number)
    }

    /// Days since 1970.
    #[inline(always)]
    pub fn parse_date(&self, cell: Cell<'_>) -> Option<i32> {
        let parts = self.parse_datetime(cell)?;
        (parts.nanos == 0 && parts.offset.is_none()).then_some(parts.days as i32)
    }

    /// Microseconds since 1970, with at most `digits` fractional-second digits.
    #[inline(always)]
    pub fn parse_timestamp_micros(&self, cell: Cell<'_>, digits: u32) -> Option<i64> {
        let DateTimeParts {
            days,
            nanos,
            offset,
        } = self.parse_datetime(cell)?;
        let is_exact = nanos % NANOS_PER_SECOND == 0 || nanos % 10_i64.pow(9 - digits) == 0;
        if offset.is_some() || !is_exact {
            return None;
        }
        Some(days * MICROS_PER_DAY + nanos / 1000)
    }

    /// Nanoseconds since 1970.
    pub fn parse_timestamp_nanos(&self, cell: Cell<'_>) -> Option<i64> {
        let parts = self.parse_datetime(cell)?;
        if parts.offset.is_some() {
            return None;
        }
        parts
            .days
            .checked_mul(NANOS_PER_DAY)?
            .checked_add(parts.nanos)
    }

    /// A timestamp as text: in UTC if it has an offset, and otherwise for the session's time zone.
    pub fn format_zoned_timestamp(&self, cell: Cell<'_>) -> Option<String> {
        let DateTimeParts {
            days,
            nanos,
            offset,
        } = self.parse_datetime(cell)?;
        if nanos % 1000 != 0 {
            return None;
        }
        let utc_nanos = nanos - i64::from(offset.unwrap_or(0)) * NANOS_PER_SECOND;
        let utc_days = days + utc_nanos.div_euclid(NANOS_PER_DAY);
        let mut text = Vec::new();
        calendar::write_timestamp(&mut text, utc_days, utc_nanos.rem_euclid(NANOS_PER_DAY));
        if offset.is_some() {
            text.extend(b"+00");
        }
        Some(String::from_utf8(text).expect("a formatted timestamp is ASCII"))
    }

    /// Microseconds since midnight.
    pub fn parse_time(&self, cell: Cell<'_>) -> Option<i64> {
        let micros = match cell {
            Cell::Time(micros) | Cell::Duration(micros) => micros,
            _ => to_exact_micros(parse_duration(get_trimmed_text(cell)?)?)?,
        };
        (0..MICROS_PER_DAY).contains(&micros).then_some(micros)
    }

    /// An interval as text, for DuckDB to convert.
    pub fn format_interval<'c>(&self, cell: Cell<'c>) -> Option<Cow<'c, str>> {
        if matches!(cell, Cell::Time(_) | Cell::Duration(_)) {
            return Some(cell.to_text());
        }
        let text = get_trimmed_text(cell)?;
        if let Some(nanos) = parse_duration(text) {
            return Some(Cell::Duration(to_exact_micros(nanos)?).to_text());
        }
        (text.contains(char::is_alphabetic) && !is_placeholder(text)).then_some(text.into())
    }

    #[inline(always)]
    pub fn format_text<'c>(&self, cell: Cell<'c>) -> Cow<'c, str> {
        match cell {
            Cell::Field(text) | Cell::Text(text) if self.options.nulls.trim == Some(true) => {
                trim_text(unwrap_text_formula(trim_whitespace(text)))
            }
            Cell::Field(text) | Cell::Text(text) => unwrap_text_formula(text),
            Cell::JsonString(text) => text.into(),
            // A worksheet stores these digits, and DuckDB's `read_xlsx` returns them.
            Cell::Bool(value) if self.options.types.all_varchar && !self.is_json => {
                Cow::Borrowed(if value { "1" } else { "0" })
            }
            _ => cell.to_text(),
        }
    }

    pub fn format_json<'c>(&self, cell: Cell<'c>) -> Option<Cow<'c, str>> {
        match cell {
            Cell::Field(text) | Cell::Text(text) => is_valid_json(text).then_some(text.into()),
            Cell::Number(_) | Cell::Bool(_) | Cell::JsonNumber(_) | Cell::JsonNested(_) => {
                Some(cell.to_text())
            }
            _ => Some(
                serde_json::to_string(&cell.to_text())
                    .expect("a string is serializable")
                    .into(),
            ),
        }
    }

    #[inline(always)]
    fn parse_datetime(&self, cell: Cell<'_>) -> Option<DateTimeParts> {
        let parts = match cell {
            Cell::Date(days) => DateTimeParts {
                days: days.into(),
                nanos: 0,
                offset: None,
            },
            Cell::Timestamp(micros) => DateTimeParts::from_micros(micros),
            Cell::Number(serial) => {
                return self
                    .parse_datetime_text(&cell.to_text())
                    .or_else(|| self.convert_serial(serial));
            }
            _ => {
                let text = get_trimmed_text(cell)?;
                return self
                    .parse_datetime_text(text)
                    .or_else(|| self.parse_serial_text(cell.as_text()?));
            }
        };
        Some(parts)
    }

    #[inline(always)]
    fn parse_datetime_text(&self, text: &str) -> Option<DateTimeParts> {
        if let Some(format) = &self.format.date_format {
            return parse_in_column_format(text, format);
        }
        let parsed = match ParsedDateTime::parse_declared(text, self.options) {
            Some(parsed) => parsed,
            None => ParsedDateTime::parse_any(text)
                .filter(|parsed| parsed.short_year.is_none() || self.format.allows_short_years)?,
        };
        let days = match (self.format.is_month_first, parsed.days) {
            (None, [Some(day_first), Some(month_first)]) if day_first != month_first => {
                return None;
            }
            (is_month_first, days) => days[usize::from(is_month_first == Some(true))]?,
        };
        Some(DateTimeParts {
            days: days.into(),
            nanos: parsed.time.unwrap_or(0),
            offset: parsed.offset,
        })
    }

    #[inline(never)]
    fn parse_serial_text(&self, text: &str) -> Option<DateTimeParts> {
        if self.format.date_format.is_some() {
            return None;
        }
        let number = Decimal::parse_simple(text.trim(), self.separator)
            .filter(|number| !number.looks_like_code)?;
        Some(number.to_double())
            .filter(|serial| TEXT_SERIAL_RANGE.contains(serial))
            .and_then(|serial| self.convert_serial(serial))
    }

    /// Converts a spreadsheet's serial number.
    #[inline(never)]
    fn convert_serial(&self, serial: f64) -> Option<DateTimeParts> {
        match NumberFormatKind::DateTime.convert_number(serial, self.epoch) {
            Cell::Timestamp(micros) => Some(DateTimeParts::from_micros(micros)),
            _ => None,
        }
    }
}

impl DateTimeParts {
    #[inline(always)]
    fn from_micros(micros: i64) -> Self {
        Self {
            days: micros.div_euclid(MICROS_PER_DAY),
            nanos: micros.rem_euclid(MICROS_PER_DAY) * 1000,
            offset: None,
        }
    }
}

/// Parses a date in `format`, or in ISO 8601 unless that could be confused with `format`.
#[inline(never)]
fn parse_in_column_format(text: &str, format: &str) -> Option<DateTimeParts> {
    let parsed = ParsedDateTime::parse_with_format(text, format).or_else(|| {
        ParsedDateTime::parse_strict_iso(text).filter(|_| !format.starts_with("%Y-"))
    })?;
    Some(DateTimeParts {
        days: parsed.days[0]?.into(),
        nanos: parsed.time.unwrap_or(0),
        offset: parsed.offset,
    })
}

/// Whether a cell that cannot be parsed only states that there is no value.
pub(super) fn is_missing_value(cell: Cell<'_>, is_placeholder_null: bool) -> bool {
    let Some(text) = cell.as_text().map(str::trim) else {
        return false;
    };
    text.is_empty() || (is_placeholder_null && is_placeholder(text))
}

pub(super) fn is_valid_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// The trimmed text of a cell that has to be parsed.
#[inline(always)]
fn get_trimmed_text(cell: Cell<'_>) -> Option<&str> {
    match cell {
        Cell::Field(text) | Cell::Text(text) => {
            let text = trim_whitespace(text);
            Some(find_formula_literal(text).map_or(text, str::trim))
        }
        Cell::JsonString(text) | Cell::JsonNumber(text) => Some(trim_whitespace(text)),
        _ => None,
    }
}

fn trim_text(text: Cow<'_, str>) -> Cow<'_, str> {
    match text {
        Cow::Borrowed(text) => trim_whitespace(text).into(),
        Cow::Owned(text) => text.trim().to_owned().into(),
    }
}

fn to_exact_micros(nanos: i64) -> Option<i64> {
    (nanos % 1000 == 0).then_some(nanos / 1000)
}
