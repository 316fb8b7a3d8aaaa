//! Consecutive rows that are not data, as the log and `inspect` show them.

use serde::Serialize;

use super::row_kind::{RowKind, RowRole};
use crate::cell::{Row, SourceInfo};

/// Consecutive rows of one kind, with any blank rows between them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct RowRange {
    /// The number of the first row.
    pub first: u32,
    /// The number of the last row.
    pub last: u32,
    /// The number of rows that are not blank.
    #[serde(rename = "rows")]
    pub row_count: u64,
    /// Why the rows are not data.
    #[serde(rename = "role")]
    pub kind: RowKind,
    /// The start of the first row, in quotes.
    #[serde(rename = "text")]
    pub excerpt: String,
    /// The features of the first row that decided `kind`.
    pub evidence: &'static str,
}

impl RowRange {
    pub(crate) fn from_row(row: Row<'_>, role: RowRole) -> Self {
        Self {
            first: row.number,
            last: row.number,
            row_count: 1,
            kind: role.kind,
            excerpt: row.to_excerpt(),
            evidence: role.evidence,
        }
    }

    /// Formats the range for a log, such as `row 3 (title): "Sales"`.
    pub fn format_summary(&self, info: &SourceInfo) -> String {
        let Self {
            first,
            last,
            row_count,
            kind,
            excerpt,
            ..
        } = self;
        let unit = info.traits.row_unit.as_str();
        if *row_count == 1 {
            format!("{unit} {first} ({kind}): {excerpt}")
        } else {
            format!("{row_count} {unit}s, {first} to {last} ({kind}), from {excerpt}")
        }
    }
}
