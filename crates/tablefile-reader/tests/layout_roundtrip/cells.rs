//! Random cells, and their text in each locale.

use jiff::civil::{Date, date};
use serde_json::{Value, json};

use crate::support::SeededRng;

#[derive(Clone, Copy, PartialEq)]
pub enum ColumnKind {
    Text,
    Code,
    Count,
    Money,
    Date,
    Bool,
}

#[derive(Clone, PartialEq)]
pub enum ReportCell {
    Empty,
    Text(String),
    Count(i64),
    Cents(i64),
    Date(Date),
    Bool(bool),
}

#[derive(Clone, Copy)]
pub struct Locale {
    pub delimiter: &'static str,
    decimal_separator: &'static str,
    group_separator: &'static str,
    date_format: &'static str,
}

const COLUMN_KINDS: [ColumnKind; 6] = [
    ColumnKind::Text,
    ColumnKind::Code,
    ColumnKind::Count,
    ColumnKind::Money,
    ColumnKind::Date,
    ColumnKind::Bool,
];

pub const LOCALES: [Locale; 7] = [
    Locale::new(",", ".", "", "%Y-%m-%d"),
    Locale::new(",", ".", ",", "%-m/%-d/%Y"),
    Locale::new(";", ",", ".", "%d.%m.%Y"),
    Locale::new(";", ",", "\u{a0}", "%d/%m/%Y"),
    Locale::new("\t", ",", " ", "%d.%m.%Y"),
    Locale::new("\t", ".", "", "%Y/%m/%d"),
    Locale::new("|", ".", "'", "%-d %b %Y"),
];

const STRINGS: [&str; 12] = [
    "north",
    "Café, Bar",
    " padded ",
    "say \"hi\"",
    "two\nlines",
    "a;b|c",
    "Москва",
    "東京",
    "#1",
    "Total Care",
    "NA",
    "O'Neil",
];

impl Locale {
    const fn new(
        delimiter: &'static str,
        decimal_separator: &'static str,
        group_separator: &'static str,
        date_format: &'static str,
    ) -> Self {
        Self {
            delimiter,
            decimal_separator,
            group_separator,
            date_format,
        }
    }

    fn format_integer(self, integer: i64) -> String {
        let digits = integer.abs().to_string();
        let groups: Vec<_> = digits
            .as_bytes()
            .rchunks(3)
            .rev()
            .map(String::from_utf8_lossy)
            .collect();
        let sign = if integer < 0 { "-" } else { "" };
        format!("{sign}{}", groups.join(self.group_separator))
    }
}

impl ReportCell {
    pub fn from_text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    pub fn to_field(&self, locale: Locale) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Text(text) => text.clone(),
            Self::Count(count) => locale.format_integer(*count),
            Self::Cents(cents) => {
                format!(
                    "{}{}{:02}",
                    locale.format_integer(cents / 100),
                    locale.decimal_separator,
                    cents % 100
                )
            }
            Self::Date(day) => day.strftime(locale.date_format).to_string(),
            Self::Bool(value) => value.to_string().to_uppercase(),
        }
    }

    pub fn to_worksheet_cell(&self) -> Value {
        match self {
            Self::Date(day) => json!({"t": day.to_string()}),
            _ => self.to_expected_value(true),
        }
    }

    /// A worksheet stores every number as a double.
    pub fn to_expected_value(&self, is_worksheet: bool) -> Value {
        match self {
            Self::Empty => Value::Null,
            Self::Text(text) => json!(text),
            Self::Count(count) if is_worksheet => json!(*count as f64),
            Self::Count(count) => json!(count),
            Self::Cents(cents) => json!(*cents as f64 / 100.0),
            Self::Date(day) => json!(day.to_string()),
            Self::Bool(value) => json!(value),
        }
    }
}

/// The first row is unambiguous: its day of the month is over 12, and its code has a leading zero.
fn generate_cell(kind: ColumnKind, is_first_row: bool, rng: &mut SeededRng) -> ReportCell {
    let digit_count = rng.next_in_range(1..9) as u32;
    let amount = rng.next_in_range(1..10_usize.pow(digit_count)) as i64;
    match kind {
        ColumnKind::Text => ReportCell::from_text(rng.choose_item(&STRINGS)),
        ColumnKind::Code => {
            let end = if is_first_row { 999 } else { 99_999 };
            ReportCell::Text(format!("{:05}", rng.next_in_range(0..end)))
        }
        ColumnKind::Count => ReportCell::Count(amount * rng.choose_item(&[1, 1, 1, -1])),
        ColumnKind::Money => ReportCell::Cents(amount),
        ColumnKind::Date => {
            let min_day = if is_first_row { 13 } else { 1 };
            let month = rng.next_in_range(1..13) as i8;
            ReportCell::Date(date(2026, month, rng.next_in_range(min_day..29) as i8))
        }
        ColumnKind::Bool => ReportCell::Bool(rng.is_one_in(2)),
    }
}

pub fn generate_column_kinds(rng: &mut SeededRng) -> Vec<ColumnKind> {
    let mut kinds = vec![ColumnKind::Money];
    for _ in 0..rng.next_in_range(1..6) {
        kinds.push(rng.choose_item(&COLUMN_KINDS));
    }
    rng.shuffle_items(&mut kinds);
    kinds.insert(
        0,
        rng.choose_item(&[ColumnKind::Text, ColumnKind::Date, ColumnKind::Code]),
    );
    kinds
}

pub fn generate_data_row(
    kinds: &[ColumnKind],
    is_first_row: bool,
    rng: &mut SeededRng,
) -> Vec<ReportCell> {
    let mut row = Vec::new();
    for (column, kind) in kinds.iter().enumerate() {
        let may_be_empty = !is_first_row && column > 0 && *kind != ColumnKind::Money;
        if may_be_empty && rng.is_one_in(8) {
            row.push(ReportCell::Empty);
        } else {
            row.push(generate_cell(*kind, is_first_row, rng));
        }
    }
    row
}
