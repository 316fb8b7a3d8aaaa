//! Decides whether a column's dates can be read without a declared format, and which formats fit them otherwise.

use crate::profile::{CandidateTypes, ColumnStats, ExampleCell, ValueFlags};
use crate::value::{DateOrder, derive_date_format};

/// Why a column of dates needs a declared format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DateAmbiguity {
    /// No value decides the order of day and month.
    DayOrMonthFirst,
    /// The dates have dots, but not the day first.
    DottedMonthFirst,
    /// The years have two digits, and the order of the parts is not certain.
    ShortYearOrder,
    /// A year has two digits, from 50 to 99.
    Century,
}

impl DateAmbiguity {
    /// Returns a date of the column for a message to quote.
    pub fn find_example(self, stats: &ColumnStats) -> Option<&ExampleCell> {
        match self {
            Self::DayOrMonthFirst => stats.first_ambiguous.as_ref(),
            _ => stats.first_text_date.as_ref(),
        }
    }

    /// The predicate of a sentence about one of the dates.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::DayOrMonthFirst => "can be read day first or month first",
            Self::DottedMonthFirst => "is among dates with dots that have the month first",
            Self::ShortYearOrder => "may be a date with a two-digit year",
            Self::Century => {
                "is among dates with two-digit years above 49, whose century is unknown"
            }
        }
    }
}

/// Returns whether the month precedes the day in the column's dates with slashes, if the values show one order.
pub(super) fn detect_month_first(stats: &ColumnStats) -> Option<bool> {
    let is_month_first = stats.has_any(ValueFlags::ONLY_MONTH_FIRST);
    (is_month_first != stats.has_any(ValueFlags::ONLY_DAY_FIRST)).then_some(is_month_first)
}

/// Returns what prevents reading the column's dates without a declared format, if anything does.
pub(crate) fn detect_date_ambiguity(stats: &ColumnStats) -> Option<DateAmbiguity> {
    let is_order_decided = detect_month_first(stats).is_some();
    let is_short_order_certain = !stats.short_dates.suggests_year_first()
        && (is_order_decided
            || stats.has_any(
                ValueFlags::CERTAIN_DOTTED_DATE | ValueFlags::DOTTED_DATE | ValueFlags::STORED,
            ));
    if stats.has_any(ValueFlags::AMBIGUOUS_ORDER) && !is_order_decided {
        Some(DateAmbiguity::DayOrMonthFirst)
    } else if stats.has_any(ValueFlags::DOTTED_MONTH_FIRST) {
        Some(DateAmbiguity::DottedMonthFirst)
    } else if stats.has_any(ValueFlags::UNKNOWN_CENTURY) {
        Some(DateAmbiguity::Century)
    } else if stats.has_any(ValueFlags::SHORT_YEAR) && !is_short_order_certain {
        Some(DateAmbiguity::ShortYearOrder)
    } else {
        None
    }
}

/// Returns the formats that fit the column's dates that are written as text, the most likely first.
pub(crate) fn list_date_formats(stats: &ColumnStats) -> Vec<String> {
    let Some(example) = &stats.first_text_date else {
        return Vec::new();
    };
    let is_month_first =
        stats.has_any(ValueFlags::ONLY_MONTH_FIRST | ValueFlags::DOTTED_MONTH_FIRST);
    let may_be_month_first = !stats.has_any(ValueFlags::ONLY_DAY_FIRST)
        && (is_month_first || stats.allows_any(CandidateTypes::MONTH_FIRST_DATE));
    let orders = [
        (DateOrder::Ymd, stats.short_dates.suggests_year_first()),
        (DateOrder::Dmy, !is_month_first),
        (DateOrder::Mdy, may_be_month_first),
    ];
    let mut formats: Vec<_> = orders
        .into_iter()
        .filter(|(_, is_possible)| *is_possible)
        .filter_map(|(order, _)| derive_date_format(example.text().trim(), order))
        .collect();
    formats.dedup();
    formats
}

/// Formats the advice to set `setting` to one of the formats that fit the column.
pub(super) fn format_date_hint(stats: &ColumnStats, setting: &str) -> String {
    let formats: Vec<_> = list_date_formats(stats)
        .iter()
        .map(|format| format!("{format:?}"))
        .collect();
    if formats.is_empty() {
        return "no one format fits all of the dates, so read them as VARCHAR and convert them in the query".to_owned();
    }
    let century_note = if stats.has_any(ValueFlags::UNKNOWN_CENTURY) {
        ", where %y is a year from 1969 to 2068"
    } else {
        ""
    };
    format!("set {setting} to {}{century_note}", formats.join(" or "))
}
