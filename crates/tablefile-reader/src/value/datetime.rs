//! Parsing of dates, timestamps and durations from text.

use jiff::fmt::strtime::BrokenDownTime;

use super::date_cursor::{DateCursor, DateFormat, ParsedDate};
use super::month_names::{get_english_name, parse_month_name};
use crate::cell::Cell;
use crate::cell::calendar::{MICROS_PER_DAY, NANOS_PER_SECOND, days_from_civil};
use crate::options::ReadOptions;

/// A date, with an optional time and UTC offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ParsedDateTime {
    /// The format that the text matched.
    pub format: DateFormat,
    /// Days since 1970 if the day comes first, and if the month does. They are equal if the format fixes the order.
    pub days: [Option<i32>; 2],
    /// The year as written, if it has two digits and no format is declared. `days` then assumes the years 2000 to 2099.
    pub short_year: Option<u8>,
    /// Nanoseconds since midnight.
    pub time: Option<i64>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

impl ParsedDateTime {
    /// Parses trimmed `text` with the option `timestampformat`, or else with `dateformat`.
    #[inline(always)]
    pub fn parse_declared(text: &str, options: &ReadOptions) -> Option<Self> {
        match [&options.types.timestampformat, &options.types.dateformat] {
            [None, None] => None,
            formats => formats
                .into_iter()
                .flatten()
                .find_map(|format| Self::parse_with_format(text, format)),
        }
    }

    /// Parses trimmed `text` in any built-in format.
    #[inline(always)]
    pub fn parse_any(text: &str) -> Option<Self> {
        match Self::parse_simple_iso(text) {
            None => Self::parse_general(text),
            datetime => datetime,
        }
    }

    /// Parses `text` only as a zero-padded ISO 8601 date or date-time with no offset.
    #[inline(always)]
    pub fn parse_strict_iso(text: &str) -> Option<Self> {
        let is_zero_padded = match text.as_bytes() {
            [_, _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', rest @ ..] => {
                matches!(
                    rest,
                    [] | [b'T' | b' ', b'0'..=b'9', _, b':', .., b'0'..=b'9']
                )
            }
            _ => false,
        };
        if !is_zero_padded {
            return None;
        }
        Self::parse_any(text).filter(|datetime| datetime.offset.is_none())
    }

    /// The fast path: parses exactly `2026-07-01`, `2026-07-01 10:20:30` or `2026-07-01T10:20:30`.
    #[inline(always)]
    fn parse_simple_iso(text: &str) -> Option<Self> {
        let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, rest @ ..] = text.as_bytes() else {
            return None;
        };
        let time = match *rest {
            [] => None,
            [b' ' | b'T', h1, h2, b':', m1, m2, b':', s1, s2] => {
                let hours = parse_two_digits(h1, h2)?;
                let minutes = parse_two_digits(m1, m2)?;
                let seconds = parse_two_digits(s1, s2)?;
                if hours >= 24 || minutes >= 60 || seconds >= 60 {
                    return None;
                }
                Some(i64::from(hours * 3600 + minutes * 60 + seconds) * NANOS_PER_SECOND)
            }
            _ => return None,
        };
        let year = parse_two_digits(*y1, *y2)? * 100 + parse_two_digits(*y3, *y4)?;
        let days = days_from_civil(
            year,
            parse_two_digits(*m1, *m2)?,
            parse_two_digits(*d1, *d2)?,
        )?;
        Some(Self {
            format: DateFormat::Iso,
            days: [Some(days); 2],
            short_year: None,
            time,
            offset: None,
        })
    }

    fn parse_general(text: &str) -> Option<Self> {
        let mut cursor = DateCursor::new(text.as_bytes());
        let ParsedDate {
            format,
            days,
            short_year,
        } = cursor.read_date()?;
        let (time, offset) = cursor.read_time_after_date()?;
        (days != [None; 2]).then_some(Self {
            format,
            days,
            short_year,
            time,
            offset,
        })
    }

    /// Parses trimmed `text` with a `strptime` format. `%b` and `%B` accept a month's name in any known language.
    pub fn parse_with_format(text: &str, format: &str) -> Option<Self> {
        // Every cell is tried, and a failure in jiff costs ten times as much as this check.
        if !contains_format_punctuation(text, format) {
            return None;
        }
        Self::parse_english(text, format)
            .or_else(|| Self::parse_english(&translate_month_name(text, format)?, format))
    }

    fn parse_english(text: &str, format: &str) -> Option<Self> {
        let (mut fields, parsed_length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        if fields.day().is_none() && fields.day_of_year().is_none() && fields.month().is_some() {
            fields.set_day(Some(1)).ok()?;
        }
        // `%Y` also accepts two digits, and would put 01.07.26 in the first century.
        let date = fields
            .to_date()
            .ok()
            .filter(|date| date.year() >= 100 || text.contains("000"))?;
        let days = days_from_civil(date.year() as u32, date.month() as u32, date.day() as u32);
        let mut cursor = DateCursor::new(&text.as_bytes()[parsed_length..]);
        let (time, offset) = match fields.hour() {
            None => cursor.read_time_after_date()?,
            Some(_) if !cursor.is_at_end() => return None,
            Some(_) => {
                let since_midnight = fields
                    .to_time()
                    .ok()?
                    .duration_since(jiff::civil::Time::midnight());
                let offset = fields.offset().map(|offset| offset.seconds());
                (Some(since_midnight.as_nanos() as i64), offset)
            }
        };
        Some(Self {
            format: DateFormat::Declared,
            days: [days; 2],
            short_year: None,
            time,
            offset,
        })
    }
}

/// Replaces the first month name of `text` with the English one that `format` expects.
fn translate_month_name(text: &str, format: &str) -> Option<String> {
    let is_abbreviated = format.contains("%b");
    if !is_abbreviated && !format.contains("%B") {
        return None;
    }
    let (word, month) = text
        .split(|character: char| !character.is_alphabetic())
        .find_map(|word| Some((word, parse_month_name(word)?)))?;
    let name = get_english_name(month);
    let name = if is_abbreviated { &name[..3] } else { name };
    // Only some months of a language are abbreviated, so a format cannot state their dot.
    let dotted_word = format!("{word}.");
    let has_extra_dot = text.contains(&dotted_word) && !format.contains("%b.");
    Some(text.replacen(if has_extra_dot { &dotted_word } else { word }, name, 1))
}

/// Parses a time of day or a duration, such as `10:20`, `9:05:30.5 PM` or `-36:30`, as nanoseconds.
pub fn parse_duration(text: &str) -> Option<i64> {
    let mut cursor = DateCursor::new(text.as_bytes());
    let sign = if cursor.skip_byte(b'-') { -1 } else { 1 };
    let nanos = cursor.read_time()?;
    cursor.is_at_end().then_some(sign * nanos)
}

/// Parses a date or a time that a workbook stores as ISO 8601 text, and rounds it to milliseconds.
pub fn parse_iso_cell(text: &str) -> Option<Cell<'static>> {
    // Some writers add a `Z`, although spreadsheets have no time zones, or a fraction of 20 digits.
    let mut text = text.trim_end_matches('Z');
    if let Some(dot_index) = text.find('.') {
        text = text.get(..text.len().min(dot_index + 10))?;
    }
    let Some(datetime) = ParsedDateTime::parse_any(text) else {
        return Some(Cell::Time(
            to_rounded_micros(parse_duration(text)?) % MICROS_PER_DAY,
        ));
    };
    if datetime.format != DateFormat::Iso || datetime.offset.is_some() {
        return None;
    }
    let days = datetime.days[0]?;
    Some(match datetime.time {
        Some(nanos) => Cell::Timestamp(i64::from(days) * MICROS_PER_DAY + to_rounded_micros(nanos)),
        None => Cell::Date(days),
    })
}

/// Rounds `nanos` to milliseconds, and returns microseconds.
fn to_rounded_micros(nanos: i64) -> i64 {
    (nanos + 500_000) / 1_000_000 * 1000
}

#[inline(always)]
fn parse_two_digits(tens: u8, ones: u8) -> Option<u32> {
    let tens = tens.wrapping_sub(b'0');
    let ones = ones.wrapping_sub(b'0');
    ((tens < 10) & (ones < 10)).then(|| u32::from(tens) * 10 + u32::from(ones))
}

/// Whether the literal punctuation of the `strptime` format occurs in `text`, in order.
#[inline]
fn contains_format_punctuation(text: &str, format: &str) -> bool {
    let mut remaining_bytes = text.bytes();
    format
        .split('%')
        // Punctuation before a specifier's letter is a flag, as in `%-d`.
        .flat_map(|specifier| {
            specifier
                .trim_start_matches(|character: char| !character.is_alphabetic())
                .bytes()
        })
        .filter(u8::is_ascii_punctuation)
        .all(|expected| remaining_bytes.any(|byte| byte == expected))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::string::string_regex;
    use proptest::test_runner::RngSeed;

    use super::*;

    const HOUR: i64 = 3600 * NANOS_PER_SECOND;

    #[test]
    fn every_format_parses_to_same_day() {
        let expected = days_from_civil(2026, 7, 13);
        for text in [
            "2026-07-13",
            "2026/7/13",
            "2026.07.13",
            "13.07.2026",
            "13/7/2026",
            "7-13-2026",
            "13 Jul 2026",
            "13-JUL-2026",
            "July 13, 2026",
            "13. Juli 2026",
            "13 июля 2026 г.",
            "13 juil. 2026",
            "13 de julio de 2026",
            "13 de jul. de 2026",
            "13 luglio 2026",
            "13 lipca 2026 r.",
            "13. července 2026",
            "13 Temmuz 2026",
            "13 Ιουλίου 2026",
            "13th July 2026",
            "July 13th, 2026",
            "lug 13, 2026",
            "13/Jul/26",
        ] {
            let days = ParsedDateTime::parse_any(text).unwrap().days;
            assert_eq!(days[0].or(days[1]), expected, "{text}");
        }
    }

    #[test]
    fn time_and_offset_are_parsed_after_date() {
        for (text, time, offset) in [
            ("7/13/2026 12:00 AM", 0, None),
            ("13.07.2026, 1:00:00 pm", 13 * HOUR, None),
            (
                "2026-07-13T01:00:00.5-0330",
                HOUR + NANOS_PER_SECOND / 2,
                Some(-12_600),
            ),
        ] {
            let datetime = ParsedDateTime::parse_any(text).unwrap();
            assert_eq!(datetime.time, Some(time), "{text}");
            assert_eq!(datetime.offset, offset, "{text}");
        }
    }

    #[test]
    fn duration_may_be_negative_and_exceed_one_day() {
        assert_eq!(parse_duration("-36:30"), Some(-36 * HOUR - HOUR / 2));
        assert_eq!(parse_duration("13:00 PM"), None);
    }

    #[test]
    fn parse_any_rejects_invalid_dates() {
        for text in [
            "31.02.2026",
            "13.13.2026",
            "2026-07",
            "20260713",
            "1.2.3",
            "2026-07-13 24:00",
            "2026-07-13x",
            "5 ma 2026",
            "5 jui 2026",
            "Gen 2 2021",
        ] {
            assert_eq!(ParsedDateTime::parse_any(text), None, "{text}");
        }
    }

    #[test]
    fn declared_four_digit_year_rejects_two_digits() {
        assert_eq!(
            ParsedDateTime::parse_with_format("01.07.26", "%d.%m.%Y"),
            None
        );
        assert!(ParsedDateTime::parse_with_format("1.7.2026", "%-d.%-m.%Y").is_some());
    }

    #[test]
    fn strict_iso_rejects_unpadded_and_zoned_text() {
        assert_eq!(ParsedDateTime::parse_strict_iso("2026-7-1"), None);
        assert_eq!(
            ParsedDateTime::parse_strict_iso("2026-07-01T10:00:00Z"),
            None
        );
    }

    #[test]
    fn iso_cell_rounds_to_milliseconds() {
        assert_eq!(parse_iso_cell("1970-01-02"), Some(Cell::Date(1)));
        assert_eq!(
            parse_iso_cell("1970-01-01T00:00:00.99999999999999999999Z"),
            Some(Cell::Timestamp(1_000_000))
        );
        assert_eq!(parse_iso_cell("23:59:59.9999"), Some(Cell::Time(0)));
        assert_eq!(parse_iso_cell("13.07.2026"), None);
    }

    /// Whether `text` is `YYYY-MM-DD` with an optional time `hh:mm:ss`, whatever its digits are.
    fn has_simple_iso_shape(text: &str) -> bool {
        let shape = text.replace(|character: char| character.is_ascii_digit(), "0");
        ["0000-00-00", "0000-00-00 00:00:00", "0000-00-00T00:00:00"].contains(&shape.as_str())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 10_000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn simple_iso_parser_matches_general_parser(
            date in string_regex("(0000|1900|2000|2024|[0-9]{4})-(02|[01][0-9])-(29|[0-3][0-9])").unwrap(),
            time in string_regex("([ T][0-2][0-9]:[0-6][0-9]:[0-6][0-9](Z|\\.5| PM|||||))?").unwrap(),
            mutation in prop::option::weighted(
                0.3,
                (any::<prop::sample::Index>(), string_regex("[-/:. T0-9é]?").unwrap()),
            ),
        ) {
            let mut text = date + &time;
            if let Some((index, replacement)) = mutation {
                let offset = index.index(text.len());
                text.replace_range(offset..=offset, &replacement);
            }
            let expected = if has_simple_iso_shape(&text) { ParsedDateTime::parse_general(&text) } else { None };
            prop_assert_eq!(ParsedDateTime::parse_simple_iso(&text), expected);
        }
    }
}
