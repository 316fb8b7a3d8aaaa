//! The options that say where a table is, and which of its rows are data.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use super::deserialize;
use super::input_format::InputFormat::{self, Csv, Workbook};
use super::parse::OptionGroup;
use crate::cell::{CellAddress, CellRange};
use crate::error::Result;
use crate::limits::Limit;
use crate::python_regex::PythonRegex;

/// Where the table is in a worksheet or a CSV file. `None` means that the value is detected.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LayoutOptions {
    /// The cells in which to look for the table.
    #[serde(deserialize_with = "deserialize::parse_range")]
    pub range: Option<CellRange>,
    /// The number of leading rows to skip, including blank ones.
    #[serde(deserialize_with = "deserialize::parse_saturating_count")]
    pub skip: Option<u32>,
    /// Whether the table's first row holds column names.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub header: Option<bool>,
    /// The number of rows that are joined into the column names, from 1 to 20.
    #[serde(deserialize_with = "deserialize::parse_header_row_count")]
    pub header_rows: Option<usize>,
    /// The number of non-blank rows to skip below the header.
    #[serde(deserialize_with = "deserialize::parse_count")]
    pub skip_after_header: usize,
    /// The number of trailing non-blank rows to skip.
    #[serde(deserialize_with = "deserialize::parse_count")]
    pub skip_footer: Option<usize>,
    /// Whether the table ends at the first blank row.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub stop_at_empty: bool,
    /// The names of the first columns.
    #[serde(deserialize_with = "deserialize::parse_string_list")]
    pub names: Vec<String>,
    /// Whether a column with no label is named by its position: `column_1`, `column_2`, ….
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub numbered_names: bool,
    /// Constant columns to add, each with the address of the cell that holds its value.
    #[serde(deserialize_with = "deserialize::parse_named_cells")]
    pub cells: Vec<(String, CellAddress)>,
    /// Which of several tables is read.
    #[serde(deserialize_with = "parse_table_selector")]
    pub table: Option<TableSelector>,
    /// What becomes of totals and group rows.
    pub totals: TotalsMode,
    /// The expression's source, until it is compiled into `total_pattern`.
    #[serde(
        rename = "total_pattern",
        deserialize_with = "deserialize::parse_non_empty_string"
    )]
    total_pattern_source: Option<String>,
    /// Matches the cells that label a total, besides the built-in labels.
    #[serde(skip)]
    pub total_pattern: Option<PythonRegex>,
    /// How the columns of a crosstab become rows.
    pub unpivot: Option<Unpivot>,
}

/// One of the tables of a worksheet or a CSV file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TableSelector {
    /// From 1, from top to bottom and then from left to right.
    Position(usize),
    /// The name of a defined table, or text in one table's title or header.
    Text(String),
    /// `"*"`: stacked tables that have the same header, as one.
    All,
}

/// The value of the option `totals`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TotalsMode {
    /// Totals are skipped, and one that shows that rows are missing is an error.
    #[default]
    Verify,
    /// Totals are skipped, whatever their sums.
    Skip,
    /// Totals and group rows are loaded, and the column `_row_kind` tells them from data.
    Keep,
}

/// The value of the option `unpivot`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Unpivot {
    /// The columns that stay columns.
    #[serde(default)]
    pub keep: Vec<String>,
    /// For each level of the other columns' labels, the name of the column that takes them.
    pub names: Vec<String>,
    /// The name of the column that takes the cells.
    pub value: String,
}

impl LayoutOptions {
    pub(super) fn compile_pattern(&mut self, backtracking: Limit) -> Result<()> {
        if let Some(source) = self.total_pattern_source.take() {
            self.total_pattern = Some(PythonRegex::new(
                "read_options.total_pattern",
                &source,
                backtracking,
            )?);
        }
        Ok(())
    }

    /// Whether the options say that `range` is one table, which starts at its first row.
    pub(crate) fn is_one_table(&self) -> bool {
        self.range.is_some() && self.header.is_some()
    }
}

impl fmt::Display for TableSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Position(position) => position.fmt(f),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::All => f.write_str("\"*\""),
        }
    }
}

fn parse_table_selector<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<Option<TableSelector>, D::Error> {
    let expected = "a position from 1, text from a table's title or header, or \"*\"";
    let selector =
        deserialize::deserialize_value(deserializer, expected, |value| match value.as_str() {
            Some("") => None,
            Some("*") => Some(TableSelector::All),
            Some(text) => Some(TableSelector::Text(text.to_owned())),
            None => Some(TableSelector::Position(
                usize::try_from(value.as_u64().filter(|position| *position > 0)?).ok()?,
            )),
        });
    selector.map(Some)
}

impl OptionGroup for LayoutOptions {
    const FORMATS: &[InputFormat] = &[Workbook, Csv];
}
