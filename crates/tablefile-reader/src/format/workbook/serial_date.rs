//! Serial dates. A spreadsheet stores a date as a number of days, and only the cell's number
//! format identifies it as a date.

use crate::cell::Cell;
use crate::cell::calendar::MICROS_PER_DAY;
use crate::value::parse_iso_cell;

/// 1 January 10000, in days since 1970: the first date that a spreadsheet cannot display.
const END_OF_DATE_RANGE: i64 = 2_932_897;
/// No date or duration has a serial number of this magnitude.
const MAX_SERIAL_MAGNITUDE: f64 = 3e6;
const MILLIS_PER_DAY: f64 = 86_400_000.0;

/// The kind of value that a number format displays.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum NumberFormatKind {
    #[default]
    Number,
    Date,
    Time,
    DateTime,
    Duration,
}

/// The date system that serial numbers count days in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum DateEpoch {
    #[default]
    Year1900,
    Year1904,
}

impl DateEpoch {
    /// Converts the integer part of a serial number to days since 1970.
    #[inline(always)]
    pub(super) fn to_unix_days(self, serial_days: i64) -> i64 {
        match self {
            Self::Year1904 => serial_days - 24_107,
            // Day 60 of the 1900 system is 29 February 1900, which did not exist.
            Self::Year1900 if serial_days < 60 => serial_days - 25_568,
            Self::Year1900 => serial_days - 25_569,
        }
    }
}

impl NumberFormatKind {
    /// Classifies a built-in format, including the East Asian and Thai ones.
    pub fn from_builtin_id(id: u32) -> Self {
        match id {
            14..=17 | 27..=31 | 34..=36 | 50..=58 | 71..=74 | 81 => Self::Date,
            18..=21 | 32 | 33 | 45 | 47 | 75 | 76 | 78 | 80 => Self::Time,
            22 | 77 => Self::DateTime,
            46 | 79 => Self::Duration,
            _ => Self::Number,
        }
    }

    /// Classifies a format code such as `dd.mm.yyyy` or `0.0 "days"`.
    pub fn from_format_code(code: &str) -> Self {
        let code = code
            .to_ascii_lowercase()
            .replace("general", "#")
            .replace("am/pm", "h")
            .replace("a/p", "h");
        let mut characters = code.chars();
        let mut date_tokens = String::new();
        while let Some(character) = characters.next() {
            match character {
                // Only the first section, which formats positive numbers, counts.
                ';' => break,
                '"' => {
                    characters.find(|character| *character == '"');
                }
                // The next character is a literal or padding.
                '\\' | '_' | '*' => {
                    characters.next();
                }
                '[' => {
                    let content: String = characters
                        .by_ref()
                        .take_while(|character| *character != ']')
                        .collect();
                    if is_elapsed_time_token(&content) {
                        return Self::Duration;
                    }
                }
                // Zeros after the seconds are their fraction. With any other digit placeholder,
                // letters are a unit.
                '0' if date_tokens.ends_with('s') => {}
                '0' | '#' | '?' => return Self::Number,
                'y' | 'm' | 'd' | 'h' | 's' => date_tokens.push(character),
                _ => {}
            }
        }
        let has_time = date_tokens.contains(['h', 's']);
        // Beside hours or seconds, `m` and `mm` are minutes.
        let has_month = date_tokens.contains("mmm") || (date_tokens.contains('m') && !has_time);
        let has_date = has_month || date_tokens.contains(['y', 'd']);
        if has_date && has_time {
            Self::DateTime
        } else if has_date {
            Self::Date
        } else if has_time {
            Self::Time
        } else {
            Self::Number
        }
    }

    /// Classifies a format of SpreadsheetML or HTML, which is a code or a name such as `Short Date`.
    pub fn from_name_or_code(format: &str) -> Self {
        match format.to_ascii_lowercase().as_str() {
            "general date" => Self::DateTime,
            "short date" | "medium date" | "long date" => Self::Date,
            "short time" | "medium time" | "long time" => Self::Time,
            "general number" | "standard" | "fixed" | "scientific" | "currency"
            | "euro currency" | "yes/no" | "true/false" => Self::Number,
            _ => Self::from_format_code(format),
        }
    }

    /// Converts a number with this format to a cell, rounded to the millisecond. A time of day is
    /// kept even if the format hides it.
    #[inline(always)]
    pub fn convert_number(self, serial: f64, epoch: DateEpoch) -> Cell<'static> {
        if self == Self::Number || !(-MAX_SERIAL_MAGNITUDE..MAX_SERIAL_MAGNITUDE).contains(&serial)
        {
            return Cell::Number(serial);
        }
        let micros = (serial * MILLIS_PER_DAY + 0.5_f64.copysign(serial)) as i64 * 1000;
        let serial_days = micros / MICROS_PER_DAY;
        let time_micros = micros % MICROS_PER_DAY;
        let unix_days = epoch.to_unix_days(serial_days);
        match self {
            Self::Duration => Cell::Duration(micros),
            Self::Time if micros < 0 => Cell::Duration(micros),
            _ if micros < 0 || unix_days >= END_OF_DATE_RANGE => Cell::Number(serial),
            Self::Time if serial_days == 0 => Cell::Time(time_micros),
            _ if serial_days == 0 && epoch == DateEpoch::Year1900 => Cell::Time(time_micros),
            Self::Date if time_micros == 0 => Cell::Date(unix_days as i32),
            _ => Cell::Timestamp(unix_days * MICROS_PER_DAY + time_micros),
        }
    }

    /// Gives a cell that was stored as ISO text the type that a serial number with this format has.
    pub fn convert_iso_cell(self, cell: Cell<'_>) -> Cell<'_> {
        match (self, cell) {
            (Self::DateTime, Cell::Date(days)) => Cell::Timestamp(i64::from(days) * MICROS_PER_DAY),
            (Self::Date, Cell::Timestamp(micros)) if micros % MICROS_PER_DAY == 0 => {
                Cell::Date((micros / MICROS_PER_DAY) as i32)
            }
            (Self::Duration, Cell::Time(micros)) => Cell::Duration(micros),
            _ => cell,
        }
    }
}

/// Whether the content of a pair of brackets is a unit of elapsed time, as in `[h]` or `[mm]`.
fn is_elapsed_time_token(content: &str) -> bool {
    !content.is_empty()
        && ['h', 'm', 's']
            .into_iter()
            .any(|unit| content.chars().all(|character| character == unit))
}

/// Parses a date, a time or a duration (`PT36H30M`) that a workbook stores as ISO 8601 text. Any
/// other text gives a text cell.
pub(crate) fn parse_iso_text(text: &str) -> Cell<'_> {
    parse_iso_cell(text)
        .or_else(|| parse_iso_duration(text))
        .unwrap_or(Cell::Text(text))
}

/// Rounds to the millisecond. A duration of less than a day gives a time of day.
fn parse_iso_duration(text: &str) -> Option<Cell<'static>> {
    let span = text.parse::<jiff::Span>().ok()?;
    let exact_micros = span
        .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
        .ok()?
        .as_micros();
    let micros = i64::try_from((exact_micros + 500 * exact_micros.signum()) / 1000 * 1000).ok()?;
    if (0..MICROS_PER_DAY).contains(&micros) {
        Some(Cell::Time(micros))
    } else {
        Some(Cell::Duration(micros))
    }
}

#[cfg(test)]
mod tests {
    use DateEpoch::{Year1900, Year1904};
    use NumberFormatKind::{Date, DateTime, Duration, Number, Time};

    use super::*;

    #[test]
    fn format_codes_are_classified_by_their_date_tokens() {
        let cases: [(NumberFormatKind, &[&str]); 5] = [
            (
                Number,
                &[
                    "General",
                    "0.0 \"days\"",
                    "[Red]0.00",
                    "#,##0 \\d",
                    "0.0 kWh",
                    "0.00E+00",
                    "@",
                    "_(* \"-\"??_)",
                ],
            ),
            (
                Date,
                &[
                    "d/m",
                    "mmm",
                    "[$-409]DD.MM.YYYY;@",
                    "yyyy\"h\"",
                    "[Magenta]yy",
                ],
            ),
            (Time, &["h:mm", "mm:ss.0", "h AM/PM"]),
            (DateTime, &["yyyy-mm-dd hh:mm:ss.000", "mmm h"]),
            (Duration, &["[h]:mm", "[Blue][mm]:ss"]),
        ];
        for (expected, codes) in cases {
            for code in codes {
                assert_eq!(NumberFormatKind::from_format_code(code), expected, "{code}");
            }
        }
    }

    #[test]
    fn serial_numbers_follow_the_epoch_and_round_to_the_millisecond() {
        for (kind, serial, epoch, expected) in [
            (Date, 46_204.0, Year1900, "2026-07-01"),
            (Date, 44_742.0, Year1904, "2026-07-01"),
            (Date, 59.0, Year1900, "1900-02-28"),
            (Date, 61.0, Year1900, "1900-03-01"),
            (Date, 46_204.5, Year1900, "2026-07-01 12:00:00"),
            (
                DateTime,
                46_204.999_999_999_9,
                Year1900,
                "2026-07-02 00:00:00",
            ),
            (Duration, -1.5, Year1904, "-36:00:00"),
            (Date, 20_260_701.0, Year1900, "20260701"),
        ] {
            assert_eq!(kind.convert_number(serial, epoch).to_text(), expected);
        }
    }

    #[test]
    fn iso_duration_below_one_day_is_a_time() {
        assert_eq!(parse_iso_text("PT1S"), Cell::Time(1_000_000));
        assert_eq!(parse_iso_text("PT24H"), Cell::Duration(MICROS_PER_DAY));
        assert_eq!(parse_iso_text("PT"), Cell::Text("PT"));
    }
}
