//! The profile of a date or a time that is written as text.

use super::flags::{CandidateTypes, ValueFlags};
use super::profile_type::{CellProfile, ValueKind};
use crate::cell::calendar::{NANOS_PER_DAY, NANOS_PER_SECOND};
use crate::options::ReadOptions;
use crate::value::{DateFormat, ParsedDateTime, parse_duration};

/// A date this many days from 1970, or more, may overflow a timestamp in nanoseconds.
pub(super) const NANOSECOND_RANGE_DAYS: i64 = i64::MAX / NANOS_PER_DAY;
/// Two-digit years up to this one are in the 21st century.
const MAX_SHORT_YEAR: u8 = 49;

/// Profiles `text` as a date, a timestamp, a time of day or a duration.
pub(super) fn profile_temporal_text(text: &str, options: &ReadOptions) -> Option<CellProfile> {
    let mut profile = match ParsedDateTime::parse_any(text) {
        Some(datetime) => {
            profile_datetime(datetime).with_flags(detect_short_year_flags(text, datetime))
        }
        None => profile_duration_text(text)?,
    };
    if !options.types.detect_dates {
        // The kind is kept, because header detection still treats the cell as a date.
        profile.candidates = CandidateTypes::empty();
    }
    Some(profile)
}

/// The evidence that decides whether a date with a two-digit year can be read without a format.
#[inline]
fn detect_short_year_flags(text: &str, datetime: ParsedDateTime) -> ValueFlags {
    let mut flags = ValueFlags::empty();
    let Some(year) = datetime.short_year else {
        return flags;
    };
    flags.set(ValueFlags::SHORT_YEAR, datetime.format != DateFormat::Named);
    flags.set(ValueFlags::UNKNOWN_CENTURY, year > MAX_SHORT_YEAR);
    if datetime.format == DateFormat::Dotted
        && let Some((day, rest)) = text.split_once('.')
    {
        let is_padded = day.starts_with('0') || rest.starts_with('0');
        flags.set(
            ValueFlags::CERTAIN_DOTTED_DATE,
            is_padded || day.parse().is_ok_and(|day: u8| day > 12),
        );
    }
    flags
}

#[inline]
fn profile_duration_text(text: &str) -> Option<CellProfile> {
    let nanos = parse_duration(text).filter(|nanos| nanos % 1000 == 0)?;
    let mut candidates = CandidateTypes::DURATION;
    if (0..NANOS_PER_DAY).contains(&nanos) {
        candidates |= CandidateTypes::TIME;
    }
    Some(
        CellProfile::new(ValueKind::Time, candidates)
            .with_amount(nanos as f64 / NANOS_PER_SECOND as f64),
    )
}

#[inline(always)]
pub(super) fn profile_datetime(datetime: ParsedDateTime) -> CellProfile {
    const NO_FLAGS: ValueFlags = ValueFlags::empty();
    let has_offset = datetime.offset.is_some();
    let (candidates, mut flags) = match (datetime.format, datetime.days) {
        (DateFormat::Iso | DateFormat::Declared, _) if has_offset => {
            (CandidateTypes::ZONED_TIMESTAMP, NO_FLAGS)
        }
        _ if has_offset => return CellProfile::TEXT,
        (DateFormat::Declared, _) => (CandidateTypes::DECLARED_DATE, NO_FLAGS),
        (DateFormat::Iso, _) => (CandidateTypes::ISO_DATE, NO_FLAGS),
        (DateFormat::YearFirst, _) => (CandidateTypes::YEAR_FIRST_DATE, NO_FLAGS),
        // `10.11.12` may be a version, and so says nothing of the file's locale.
        (DateFormat::Dotted, _) if datetime.short_year.is_some() => {
            (CandidateTypes::DOTTED_DATE, NO_FLAGS)
        }
        (DateFormat::Dotted, _) => (CandidateTypes::DOTTED_DATE, ValueFlags::DOTTED_DATE),
        (DateFormat::Named, _) => (CandidateTypes::NAMED_DATE, NO_FLAGS),
        (DateFormat::DottedMonthFirst, _) => {
            (CandidateTypes::DOTTED_DATE, ValueFlags::DOTTED_MONTH_FIRST)
        }
        (DateFormat::Slashed, [_, None]) => {
            (CandidateTypes::DAY_FIRST_DATE, ValueFlags::ONLY_DAY_FIRST)
        }
        (DateFormat::Slashed, [None, _]) => (
            CandidateTypes::MONTH_FIRST_DATE,
            ValueFlags::ONLY_MONTH_FIRST,
        ),
        (DateFormat::Slashed, [day_first, month_first]) if day_first == month_first => {
            (CandidateTypes::SLASHED_DATE, NO_FLAGS)
        }
        (DateFormat::Slashed, _) => (CandidateTypes::SLASHED_DATE, ValueFlags::AMBIGUOUS_ORDER),
    };
    if let Some(nanos) = datetime.time {
        flags |= ValueFlags::TIME_OF_DAY;
        if nanos % 1000 != 0 {
            flags |= ValueFlags::NANOSECONDS;
        }
    }
    if datetime.days[0]
        .or(datetime.days[1])
        .is_some_and(|days| i64::from(days).abs() >= NANOSECOND_RANGE_DAYS)
    {
        flags |= ValueFlags::OUTSIDE_NANOSECOND_RANGE;
    }
    CellProfile::new(ValueKind::Date, candidates).with_flags(flags | ValueFlags::TEXT_DATE)
}
