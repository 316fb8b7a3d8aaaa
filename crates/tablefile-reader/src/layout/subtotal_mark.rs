//! The first cells that mark a subtotal without a word for it. A marked row is a total only if it adds up.

use crate::cell::{Cell, Row, trim_whitespace};
use crate::value::is_one_of;

/// Words for a span of several months.
const PERIOD_WORDS: [&str; 10] = [
    "q",
    "qtr",
    "quarter",
    "quartal",
    "квартал",
    "h",
    "half",
    "fy",
    "ytd",
    "year",
];
const ORDINAL_SUFFIXES: [&str; 4] = ["st", "nd", "rd", "th"];
const MAX_PERIOD_LABEL_BYTES: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SubtotalMark {
    /// `*`, `**` or `* 4100`, as ERP systems mark each level of totals.
    Asterisks,
    /// `Q1`, `1st quarter 2026`, `H2` or `YTD`, among rows of months.
    Period,
}

pub(super) fn find_subtotal_mark(row: Row<'_>) -> Option<SubtotalMark> {
    let (_, cell) = row.visible_cells().next()?;
    let (Cell::Field(text) | Cell::Text(text)) = cell else {
        return None;
    };
    let text = trim_whitespace(text);
    if let Some(rest) = text.strip_prefix('*') {
        let label = rest.trim_start_matches('*');
        return (label.is_empty() || label.starts_with(' ')).then_some(SubtotalMark::Asterisks);
    }
    is_period_label(text).then_some(SubtotalMark::Period)
}

fn is_period_label(text: &str) -> bool {
    if text.len() > MAX_PERIOD_LABEL_BYTES {
        return false;
    }
    let mut words = text
        .split(|character: char| !character.is_alphabetic())
        .filter(|word| !word.is_empty() && !is_one_of(word, &ORDINAL_SUFFIXES));
    let (Some(word), None) = (words.next(), words.next()) else {
        return false;
    };
    // One letter alone is a code, and so is one with a long number: `H`, `Q17`.
    let has_period_number = || {
        let mut numbers = text.split(|character: char| !character.is_ascii_digit());
        numbers.any(|number| ["1", "2", "3", "4"].contains(&number))
    };
    is_one_of(word, &PERIOD_WORDS) && (word.len() > 1 || has_period_number())
}
