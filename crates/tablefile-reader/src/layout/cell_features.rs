//! What one cell says about the role of its row.

use crate::cell::{Cell, trim_whitespace};
use crate::options::ReadOptions;
use crate::profile::{ColumnStats, ValueFlags, ValueKind, profile_cell};

const YEARS: std::ops::Range<f64> = 1790.0..2101.0;

/// Words that stand in for a value, and never label a column of values.
const STATUS_WORDS: [&str; 5] = ["unknown", "pending", "missing", "tbd", "tba"];

/// The class of a cell. Labels are told from values by comparing classes down a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CellClass {
    /// Text with a word in it.
    Word,
    /// A number that cannot be a year.
    Number,
    /// A year, or text that starts with one: `2012/13`, `2005 (est.)`.
    Period,
    /// A date, a timestamp or a boolean.
    Date,
    /// A time of day or a duration.
    Time,
    /// Neither a label nor a value: a placeholder, an error, `(X)`, `<5`, `9,904E`.
    Symbol,
}

/// One visible cell, or one column of a range of ordinary rows.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CellFeatures {
    pub column: u32,
    pub class: CellClass,
    /// Whether a worksheet stores the cell as text, whatever the text is.
    pub is_stored_text: bool,
    pub has_fraction: bool,
    /// The number of cells that this stands for.
    pub cell_count: u32,
    pub sum: ColumnSum,
}

/// The sum of some numbers or durations of one column.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ColumnSum {
    /// The sum, indexed by decimal separator.
    pub value: [f64; 2],
    /// The sum of the absolute values.
    pub magnitude: f64,
    pub term_count: u64,
}

impl CellClass {
    pub const COUNT: usize = Self::Symbol as usize + 1;

    pub fn is_value(self) -> bool {
        !matches!(self, Self::Word | Self::Symbol)
    }

    /// Whether a column of this class can be summed.
    pub fn is_amount(self) -> bool {
        matches!(self, Self::Number | Self::Time)
    }
}

impl CellFeatures {
    pub fn from_cell(column: u32, cell: Cell<'_>, options: &ReadOptions) -> Self {
        let profile = profile_cell(cell, options);
        let is_amount = matches!(profile.kind, ValueKind::Number | ValueKind::Time);
        let class = match profile.kind {
            ValueKind::Number if is_year(cell, profile.amount[0]) => CellClass::Period,
            ValueKind::Number => CellClass::Number,
            ValueKind::Date | ValueKind::Bool => CellClass::Date,
            ValueKind::Time => CellClass::Time,
            ValueKind::Text => classify_text(cell.as_text().unwrap_or_default()),
            _ => CellClass::Symbol,
        };
        Self {
            column,
            class,
            is_stored_text: matches!(cell, Cell::Text(_)),
            has_fraction: profile.flags.contains(ValueFlags::FRACTION)
                && profile.amount[0].fract() != 0.0,
            cell_count: 1,
            sum: ColumnSum {
                value: profile.amount,
                magnitude: profile.amount[0].abs(),
                term_count: is_amount.into(),
            },
        }
    }

    /// Summarizes a column by its most common kind of value; `None` if it has no cells.
    pub fn from_stats(column: u32, stats: &ColumnStats) -> Option<Self> {
        let classes = [
            (ValueKind::Placeholder, CellClass::Symbol),
            (ValueKind::Text, CellClass::Word),
            (ValueKind::Bool, CellClass::Date),
            (ValueKind::Date, CellClass::Date),
            (ValueKind::Time, CellClass::Time),
            (ValueKind::Number, CellClass::Number),
        ];
        let (kind, class) = classes
            .into_iter()
            .max_by_key(|(kind, _)| stats.count_kind(*kind))?;
        (stats.non_empty_count() > 0).then(|| Self {
            column,
            class: if stats.count_kind(kind) > 0 {
                class
            } else {
                CellClass::Symbol
            },
            is_stored_text: !stats.has_any(ValueFlags::STORED)
                && stats.has_any(ValueFlags::SHEET_TEXT),
            has_fraction: stats.has_any(ValueFlags::FRACTION),
            cell_count: stats.non_empty_count() as u32,
            sum: ColumnSum {
                value: stats.sum,
                magnitude: stats.magnitude,
                term_count: stats.count_kind(ValueKind::Number) + stats.count_kind(ValueKind::Time),
            },
        })
    }
}

impl ColumnSum {
    pub fn add_sum(&mut self, other: &Self) {
        self.value = [
            self.value[0] + other.value[0],
            self.value[1] + other.value[1],
        ];
        self.magnitude += other.magnitude;
        self.term_count += other.term_count;
    }

    /// The part of this sum that was added after `earlier`.
    pub fn subtract_sum(&self, earlier: &Self) -> Self {
        Self {
            value: [
                self.value[0] - earlier.value[0],
                self.value[1] - earlier.value[1],
            ],
            magnitude: self.magnitude - earlier.magnitude,
            term_count: self.term_count - earlier.term_count,
        }
    }
}

/// A year is written without a thousands separator, a sign or a currency.
fn is_year(cell: Cell<'_>, value: f64) -> bool {
    YEARS.contains(&value)
        && value.fract() == 0.0
        && cell.as_text().is_none_or(|text| {
            let text = trim_whitespace(text);
            text.strip_suffix(".0").unwrap_or(text).len() == 4
        })
}

fn classify_text(text: &str) -> CellClass {
    let text = trim_whitespace(text);
    if starts_with_year(text) {
        return CellClass::Period;
    }
    let letter_count = text
        .chars()
        .filter(|character| character.is_alphabetic())
        .take(2)
        .count();
    // One letter in brackets or after a number is a flag: `(X)`, `9,904E`.
    let is_word = letter_count > 1 || text.starts_with(char::is_alphabetic);
    let is_unit = text.contains(['#', '%', '№'])
        && !text.contains(|character: char| character.is_ascii_digit());
    let is_status = STATUS_WORDS
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text));
    if (is_word || is_unit) && !is_status {
        CellClass::Word
    } else {
        CellClass::Symbol
    }
}

/// Whether `text` is a year with a short suffix.
fn starts_with_year(text: &str) -> bool {
    const MAX_SUFFIX_LETTERS: usize = 3;
    let Some((digits, suffix)) = text.split_at_checked(4) else {
        return false;
    };
    digits
        .parse()
        .is_ok_and(|year: u16| YEARS.contains(&year.into()))
        && !suffix.starts_with(|c: char| c.is_ascii_digit())
        && suffix.chars().filter(|c| c.is_alphabetic()).count() <= MAX_SUFFIX_LETTERS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn class_separates_labels_values_and_symbols() {
        for (expected, texts) in [
            (
                CellClass::Word,
                &["Tons", "(kg)", "50 to 99", "円", "%", "2005 persons"][..],
            ),
            (CellClass::Number, &["12", "2,005", "2005.5", "1500"]),
            (
                CellClass::Period,
                &["2005", "1990.0", "2012/13", "2008 \\1", "2026 Q1"],
            ),
            (CellClass::Date, &["2026-07-01", "true"]),
            (CellClass::Symbol, &["-", "(X)", "<5", "9,904E"]),
        ] {
            for text in texts {
                let features =
                    CellFeatures::from_cell(0, Cell::Field(text), &ReadOptions::default());
                assert_eq!(features.class, expected, "{text}");
            }
        }
    }
}
