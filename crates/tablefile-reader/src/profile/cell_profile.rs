//! What one cell can be parsed as. A column's type is one that all of its cells can be parsed as.

use std::sync::LazyLock;

use super::date_profile::{profile_datetime, profile_temporal_text};
use super::flags::{CandidateTypes, ValueFlags};
use super::number_profile::{profile_decimal, profile_numeric_text};
use super::profile_type::{CellProfile, ValueKind};
use crate::cell::{Cell, trim_whitespace};
use crate::options::{DecimalSeparator, ReadOptions};
use crate::value::{
    Decimal, MAX_EXACT_INTEGER, ParsedDateTime, find_formula_literal, is_error_value,
    is_null_string, is_placeholder, may_be_value, parse_bool,
};

/// Profiles a cell of any format.
#[inline(always)]
pub fn profile_cell(cell: Cell<'_>, options: &ReadOptions) -> CellProfile {
    const ANY_DATE: CandidateTypes = CandidateTypes::LOCAL_DATE;
    match cell {
        Cell::Field(text) => profile_text(text, options),
        Cell::Text(text) => profile_sheet_text(text, options),
        Cell::Number(number) => profile_stored_number(number),
        Cell::Bool(_) => CellProfile::from_stored(ValueKind::Bool, CandidateTypes::BOOL),
        Cell::Date(_) => CellProfile::from_stored(ValueKind::Date, ANY_DATE),
        Cell::Timestamp(_) => {
            CellProfile::from_stored(ValueKind::Date, ANY_DATE).with_flags(ValueFlags::TIME_OF_DAY)
        }
        Cell::Time(micros) => CellProfile::from_stored(
            ValueKind::Time,
            CandidateTypes::TIME | CandidateTypes::DURATION,
        )
        .with_amount(micros as f64 / 1e6),
        Cell::Duration(micros) => {
            CellProfile::from_stored(ValueKind::Time, CandidateTypes::DURATION)
                .with_amount(micros as f64 / 1e6)
        }
        Cell::Error(_) => CellProfile::from_missing(ValueKind::Error),
        Cell::JsonString(text) => profile_json_string(text, options)
            .with_candidates(CandidateTypes::JSON_STRING)
            .with_flags(ValueFlags::JSON),
        Cell::JsonNumber(text) => profile_json_number(text)
            .with_candidates(CandidateTypes::JSON_NUMBER)
            .with_flags(ValueFlags::JSON),
        Cell::JsonNested(text) => {
            let candidate = if text.starts_with('{') {
                CandidateTypes::JSON_OBJECT
            } else {
                CandidateTypes::JSON_ARRAY
            };
            CellProfile::TEXT
                .with_candidates(candidate)
                .with_flags(ValueFlags::JSON)
        }
    }
}

/// Profiles the text of a [`Cell::Field`].
#[inline(always)]
pub(super) fn profile_text(text: &str, options: &ReadOptions) -> CellProfile {
    let has_text_options = !options.nulls.nullstr.is_empty() || options.types.has_date_formats();
    if has_text_options || may_be_value(text) {
        profile_any_text(text, options)
    } else {
        CellProfile::TEXT
    }
}

/// Whether a CSV field would be parsed as a number, a date, a time or a boolean under the default options.
pub fn is_typed_text(text: &str) -> bool {
    static DEFAULT_OPTIONS: LazyLock<ReadOptions> = LazyLock::new(ReadOptions::default);
    profile_text(text, &DEFAULT_OPTIONS).kind.is_typed()
}

/// Whether `number` has no fraction and is in the range of `i64`.
#[inline(always)]
pub(super) fn is_integral(number: f64) -> bool {
    number as i64 as f64 == number
}

#[inline(always)]
fn profile_stored_number(number: f64) -> CellProfile {
    let profile =
        CellProfile::from_stored(ValueKind::Number, CandidateTypes::DOUBLE).with_amount(number);
    if !is_integral(number) {
        profile.with_flags(ValueFlags::FRACTION)
    } else if number.abs() <= MAX_EXACT_INTEGER as f64 {
        // Its column is BIGINT if another integer has more digits than a DOUBLE holds.
        profile.with_candidates(CandidateTypes::INTEGER)
    } else {
        profile
    }
}

#[inline(always)]
fn profile_sheet_text(text: &str, options: &ReadOptions) -> CellProfile {
    const FIXED_ORDER_DATE: CandidateTypes =
        CandidateTypes::LOCAL_DATE.difference(CandidateTypes::SLASHED_DATE);
    const DETECTED_DATE: CandidateTypes =
        CandidateTypes::LOCAL_DATE.difference(CandidateTypes::DECLARED_DATE);
    let mut profile = profile_text(text, options);
    // Dates that were typed into a sheet mix formats, so an unambiguous one is compatible with every other format.
    if profile.candidates.intersects(FIXED_ORDER_DATE) {
        profile.candidates |= DETECTED_DATE;
    }
    if profile.kind == ValueKind::Number
        && trim_whitespace(text)
            .bytes()
            .all(|byte| byte.is_ascii_digit())
    {
        profile.candidates |= CandidateTypes::DIGITS_AS_TEXT;
        // A long identifier is stored as text so that it does not become a number.
        if !profile.candidates.intersects(CandidateTypes::DOUBLE) {
            profile.candidates -= CandidateTypes::INTEGER;
        }
    }
    profile.with_flags(ValueFlags::SHEET_TEXT)
}

#[inline(always)]
fn profile_json_string(text: &str, options: &ReadOptions) -> CellProfile {
    match (
        ParsedDateTime::parse_declared(text, options),
        ParsedDateTime::parse_strict_iso(text),
    ) {
        (Some(declared), _) => profile_datetime(declared),
        (None, Some(detected)) if options.types.detect_dates => profile_datetime(detected),
        _ => CellProfile::TEXT,
    }
}

#[inline(always)]
fn profile_json_number(text: &str) -> CellProfile {
    match Decimal::parse_text(text, DecimalSeparator::Dot) {
        Some(number) => profile_decimal(number, DecimalSeparator::Dot),
        // `NaN`, `Infinity` or `-Infinity`.
        None if text.ends_with(['N', 'y']) => {
            CellProfile::new(ValueKind::Number, CandidateTypes::DOUBLE_DOT)
        }
        None => CellProfile::TEXT,
    }
}

/// The general path of [`profile_text`].
#[inline(never)]
fn profile_any_text(text: &str, options: &ReadOptions) -> CellProfile {
    if is_null_string(text, options) {
        return CellProfile::from_missing(ValueKind::Null);
    }
    if is_error_value(text, options) {
        return CellProfile::from_missing(ValueKind::Error);
    }
    let untrimmed_length = text.len();
    let text = trim_whitespace(text);
    let mut profile = profile_trimmed_text(text, options);
    if profile.kind == ValueKind::Text && text.len() < untrimmed_length {
        profile.flags |= ValueFlags::PADDED;
    }
    match ParsedDateTime::parse_declared(text, options).map(profile_datetime) {
        // `20260701` remains a number too, because the column's other cells may not be dates.
        Some(date) if profile.kind == ValueKind::Number => profile
            .with_candidates(date.candidates)
            .with_flags(date.flags),
        Some(date) => date,
        None => profile,
    }
}

#[inline]
fn profile_trimmed_text(text: &str, options: &ReadOptions) -> CellProfile {
    let profile = match text.as_bytes() {
        [] => Some(CellProfile::from_missing(ValueKind::Null).with_flags(ValueFlags::WHITESPACE)),
        // Any other literal is text, whatever it looks like.
        [b'=', ..] if find_formula_literal(text) == Some("") => {
            Some(CellProfile::from_missing(ValueKind::Null))
        }
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', ..] => profile_temporal_text(text, options),
        _ if is_placeholder(text) => Some(CellProfile::from_missing(ValueKind::Placeholder)),
        _ if parse_bool(text).is_some() => {
            Some(CellProfile::new(ValueKind::Bool, CandidateTypes::BOOL))
        }
        // After a leading word, a value ends with a digit, a sign, `AM` or `PM`.
        [
            b'A'..=b'Z' | b'a'..=b'z',
            ..,
            b'A'..=b'L' | b'N'..=b'Z' | b'a'..=b'l' | b'n'..=b'z',
        ] => None,
        _ => profile_numeric_text(text, options).or_else(|| profile_temporal_text(text, options)),
    };
    profile.unwrap_or(CellProfile::TEXT)
}

#[cfg(test)]
mod tests;
