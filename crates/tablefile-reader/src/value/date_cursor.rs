//! The general parser of dates, times and UTC offsets.

use super::month_names::{is_english_month_name, parse_month_name};
use crate::cell::calendar::{NANOS_PER_DAY, NANOS_PER_SECOND, days_from_civil};

const MAX_MONTH_NAME_BYTES: usize = 24;

/// The format that a date was parsed from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateFormat {
    /// The option `dateformat` or `timestampformat`.
    Declared,
    /// `2026-07-01`.
    Iso,
    /// `2026/07/01`, `2026.07.01`.
    YearFirst,
    /// `01.07.2026`.
    Dotted,
    /// `1 Jul 2026`, `July 1, 2026`.
    Named,
    /// `7/13/2026`, `13-07-2026`: the day or the month may come first.
    Slashed,
    /// `07.13.2026`, which needs a declared format, because dots mean that the day comes first.
    DottedMonthFirst,
}

/// The date part of a text.
#[derive(Clone, Copy)]
pub(super) struct ParsedDate {
    pub format: DateFormat,
    /// Days since 1970 if the day comes first, and if the month does.
    pub days: [Option<i32>; 2],
    /// The year as written, if it has two digits. `days` then assumes the years 2000 to 2099.
    pub short_year: Option<u8>,
}

/// The bytes that are not consumed yet. After a method returns `None`, the position is unspecified.
pub(super) struct DateCursor<'a>(&'a [u8]);

impl<'a> DateCursor<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub(super) fn is_at_end(&self) -> bool {
        self.0.is_empty()
    }

    /// Consumes a date in any [`DateFormat`] but `Declared`.
    #[inline]
    pub(super) fn read_date(&mut self) -> Option<ParsedDate> {
        let Some((first, first_width)) = self.read_number(4) else {
            return self.read_month_name_first();
        };
        let [separator @ (b'-' | b'/' | b'.'), b'0'..=b'9', ..] = *self.0 else {
            return self
                .read_month_name_after_day(first)
                .filter(|_| first_width <= 2);
        };
        self.0 = &self.0[1..];
        let (second, _) = self.read_number(2)?;
        if !self.skip_byte(separator) {
            return None;
        }
        if first_width == 4 {
            let (day, _) = self.read_number(2)?;
            return Some(ParsedDate {
                format: if separator == b'-' {
                    DateFormat::Iso
                } else {
                    DateFormat::YearFirst
                },
                days: [days_from_civil(first, second, day); 2],
                short_year: None,
            });
        }
        let (year, short_year) = self.read_year().filter(|_| first_width <= 2)?;
        let day_first = days_from_civil(year, second, first);
        let (format, days) = match (separator, day_first) {
            (b'.', Some(_)) => (DateFormat::Dotted, [day_first; 2]),
            (b'.', None) => (
                DateFormat::DottedMonthFirst,
                [None, days_from_civil(year, first, second)],
            ),
            _ => (
                DateFormat::Slashed,
                [day_first, days_from_civil(year, first, second)],
            ),
        };
        Some(ParsedDate {
            format,
            days,
            short_year,
        })
    }

    /// Consumes ` Jul 2026`, `-Jul-26`, `st July 2026` or ` de julio de 2026`.
    fn read_month_name_after_day(&mut self, day: u32) -> Option<ParsedDate> {
        self.skip_ordinal_suffix();
        self.read_word_separator()?;
        let month_name = self.read_word()?;
        self.read_year_of_named_date(month_name, day)
    }

    /// Consumes `Jul 1, 2026`.
    fn read_month_name_first(&mut self) -> Option<ParsedDate> {
        let name = self.read_word()?;
        self.skip_byte(b'.');
        if !name.starts_with(|first: char| first.is_ascii()) || !self.skip_byte(b' ') {
            return None;
        }
        let (day, _) = self.read_number(2)?;
        self.skip_ordinal_suffix();
        let has_comma = self.0.starts_with(b",");
        // Without a comma, only English has this order, and `Gen 2 2021` is no Italian date.
        self.read_year_of_named_date(name, day)
            .filter(|_| has_comma || is_english_month_name(name))
    }

    fn read_year_of_named_date(&mut self, month_name: &str, day: u32) -> Option<ParsedDate> {
        self.read_word_separator()?;
        let (year, short_year) = self.read_year()?;
        // The Russian, Ukrainian and Polish abbreviations of "year".
        self.skip_any(&[" г.", " р.", " r."]);
        Some(ParsedDate {
            format: DateFormat::Named,
            days: [days_from_civil(year, parse_month_name(month_name)?, day); 2],
            short_year,
        })
    }

    /// Consumes four or two digits. Returns the year, and the digits if they are two.
    #[inline]
    fn read_year(&mut self) -> Option<(u32, Option<u8>)> {
        match self.read_number(4)? {
            (year, 4) => Some((year, None)),
            (year, 2) => Some((2000 + year, Some(year as u8))),
            _ => None,
        }
    }

    fn skip_ordinal_suffix(&mut self) {
        self.skip_any(&["st", "nd", "rd", "th", "er", "º"]);
    }

    /// Consumes the punctuation, and the Spanish and Portuguese `de`, beside a month's name.
    fn read_word_separator(&mut self) -> Option<()> {
        let length = self
            .0
            .iter()
            .take(3)
            .take_while(|byte| b" ,.-/".contains(byte))
            .count();
        self.0 = &self.0[length..];
        self.skip_any(&["de "]);
        (length > 0).then_some(())
    }

    /// Consumes the first of `tokens` that is next, if any is.
    fn skip_any(&mut self, tokens: &[&str]) {
        if let Some(rest) = tokens
            .iter()
            .find_map(|token| self.0.strip_prefix(token.as_bytes()))
        {
            self.0 = rest;
        }
    }

    /// Consumes the rest of the text, which must be empty or a time of day with an optional UTC offset.
    /// Returns the nanoseconds since midnight and the offset in seconds.
    #[inline]
    pub(super) fn read_time_after_date(&mut self) -> Option<(Option<i64>, Option<i32>)> {
        self.0 = match self.0 {
            [] => return Some((None, None)),
            [b',' | b' ', b' ', rest @ ..] | [b'T' | b' ', rest @ ..] => rest,
            _ => return None,
        };
        let time = self.read_time().filter(|nanos| *nanos < NANOS_PER_DAY)?;
        let offset = if self.is_at_end() {
            None
        } else {
            Some(self.read_offset()?)
        };
        Some((Some(time), offset))
    }

    /// Consumes `10:20`, `9:05:30.5 PM` or `36:30`, and returns nanoseconds.
    #[inline]
    pub(super) fn read_time(&mut self) -> Option<i64> {
        let (mut hours, _) = self.read_number(5)?;
        if !self.skip_byte(b':') {
            return None;
        }
        let minutes = self.read_sexagesimal()?;
        let mut seconds = 0;
        let mut fraction_nanos = 0;
        if self.skip_byte(b':') {
            seconds = self.read_sexagesimal()?;
            if self.skip_byte(b'.') {
                let (fraction, width) = self.read_number(9)?;
                fraction_nanos = i64::from(fraction) * 10_i64.pow(9 - width as u32);
            }
        }
        let suffix = self
            .0
            .strip_prefix(b" ")
            .or_else(|| self.0.strip_prefix("\u{202f}".as_bytes()))
            .unwrap_or(self.0);
        if let [
            meridiem @ (b'a' | b'A' | b'p' | b'P'),
            b'm' | b'M',
            rest @ ..,
        ] = suffix
        {
            if !(1..=12).contains(&hours) {
                return None;
            }
            hours %= 12;
            if meridiem.eq_ignore_ascii_case(&b'p') {
                hours += 12;
            }
            self.0 = rest;
        }
        Some(i64::from(hours * 3600 + minutes * 60 + seconds) * NANOS_PER_SECOND + fraction_nanos)
    }

    /// Parses the rest of the text as `Z`, `UTC`, `+03`, `-0330` or `+03:30`, and returns seconds east of UTC.
    fn read_offset(&mut self) -> Option<i32> {
        self.skip_byte(b' ');
        let sign = match self.0 {
            b"Z" | b"UTC" => return Some(0),
            [b'+', ..] => 1,
            [b'-', ..] => -1,
            _ => return None,
        };
        self.0 = &self.0[1..];
        let (hours @ 0..24, 2) = self.read_number(2)? else {
            return None;
        };
        let has_minutes = self.skip_byte(b':') || !self.is_at_end();
        let minutes = if has_minutes {
            self.read_sexagesimal()?
        } else {
            0
        };
        self.is_at_end()
            .then_some(sign * (hours * 3600 + minutes * 60) as i32)
    }

    /// Consumes minutes or seconds: exactly two digits, below 60.
    #[inline]
    fn read_sexagesimal(&mut self) -> Option<u32> {
        match self.read_number(2)? {
            (number @ 0..60, 2) => Some(number),
            _ => None,
        }
    }

    /// Consumes one to `max_width` digits, and returns their value and their count. Consumes nothing on failure.
    #[inline]
    fn read_number(&mut self, max_width: usize) -> Option<(u32, usize)> {
        let mut number = 0;
        let mut width = 0;
        while width < max_width
            && let Some(digit @ b'0'..=b'9') = self.0.get(width)
        {
            number = number * 10 + u32::from(digit - b'0');
            width += 1;
        }
        self.0 = &self.0[width..];
        (width > 0).then_some((number, width))
    }

    /// Consumes a word that could be the name of a month.
    fn read_word(&mut self) -> Option<&'a str> {
        let length = self
            .0
            .iter()
            .take(MAX_MONTH_NAME_BYTES)
            .take_while(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii())
            .count();
        let (word, rest) = self.0.split_at(length);
        self.0 = rest;
        str::from_utf8(word).ok()
    }

    /// Consumes `byte` if it is next, and returns whether it was.
    #[inline]
    pub(super) fn skip_byte(&mut self, byte: u8) -> bool {
        let Some(rest) = self.0.strip_prefix(&[byte]) else {
            return false;
        };
        self.0 = rest;
        true
    }
}
