//! The header of a table: its rows, and the labels on each of its levels.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::cell::{Block, Cell, Row, trim_whitespace};
use crate::error::Diagnostic;
use crate::value::unwrap_text_formula;

/// The header of a table, or the equivalent measurements of a table that has none.
#[derive(Debug, Clone)]
pub(crate) struct Header {
    /// The header's row numbers; `None` if the table has no header.
    pub rows: Option<RangeInclusive<u32>>,
    /// The first row number that can be data; `u32::MAX` if the grid has no rows.
    pub body_start: u32,
    pub levels: HeaderLevels,
    /// The columns that the table's first rows fill.
    pub columns: RangeInclusive<u32>,
    /// In a text file, the number of fields that a row should have.
    pub field_count: u32,
    /// The number of fields that a row must have: a header may end in delimiters that rows omit.
    pub min_field_count: u32,
    /// Set if the first row could have been either the header or data.
    pub warning: Option<Diagnostic>,
}

/// The labels of a header, with their stored types, as one row of cells for each level.
///
/// A label that spans several columns is present in each of them.
#[derive(Debug, Clone, Default)]
pub(crate) struct HeaderLevels {
    cells: Block,
    labelled_columns: BTreeSet<u32>,
    /// The last label of the lowest level, with its column.
    last_label: Option<(u32, String)>,
}

impl Header {
    /// The header of a source that has no grid rows.
    pub fn new_empty() -> Self {
        Self {
            rows: None,
            body_start: u32::MAX,
            levels: HeaderLevels::default(),
            columns: 0..=0,
            field_count: 0,
            min_field_count: 0,
            warning: None,
        }
    }

    /// Whether the source has no row that could belong to a table.
    pub fn is_source_empty(&self) -> bool {
        self.body_start == u32::MAX
    }

    pub fn has_multiple_columns(&self) -> bool {
        self.columns.start() < self.columns.end() || self.min_field_count > 1
    }

    /// Whether the same rows are well-formed under both headers.
    pub fn has_same_fields(&self, other: &Self) -> bool {
        (self.field_count, self.min_field_count) == (other.field_count, other.min_field_count)
    }

    pub fn first_column(&self) -> u32 {
        *self.columns.start()
    }
}

impl HeaderLevels {
    /// `cells` has one row for each level, from the top.
    pub fn new(cells: Block) -> Self {
        let labels = cells.rows().flat_map(Row::cells);
        let labelled_columns: BTreeSet<u32> = labels.map(|(column, _)| column).collect();
        let lowest_level = cells.rows().next_back().into_iter().flat_map(Row::cells);
        let last_label = lowest_level
            .last()
            .map(|(column, cell)| (column, cell.to_text().trim().to_owned()));
        Self {
            cells,
            labelled_columns,
            last_label,
        }
    }

    /// The levels, from the top.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.cells.rows()
    }

    /// The range from the first to the last column that has a label.
    pub fn column_range(&self) -> Option<RangeInclusive<u32>> {
        Some(*self.labelled_columns.first()?..=*self.labelled_columns.last()?)
    }

    pub fn labelled_columns(&self) -> impl Iterator<Item = u32> {
        self.labelled_columns.iter().copied()
    }

    /// The labels of `column` from the top. A label that an export repeated down a merged cell counts once.
    pub fn list_labels(&self, column: u32) -> Vec<Cell<'_>> {
        let mut labels: Vec<_> = self
            .rows()
            .filter_map(|level| level.get_cell(column))
            .collect();
        labels.dedup();
        labels
    }

    /// The labels of `column`, joined with spaces; `None` if it has none.
    pub fn join_labels(&self, column: u32) -> Option<String> {
        let labels: Vec<_> = self
            .list_labels(column)
            .into_iter()
            .map(|label| {
                unwrap_text_formula(label.to_text().trim())
                    .trim()
                    .to_owned()
            })
            .collect();
        (!labels.is_empty()).then(|| labels.join(" "))
    }

    /// A quick test that excludes most rows from being the header again.
    #[inline]
    pub fn may_be_repeated_by(&self, row: Row<'_>) -> bool {
        self.last_label.as_ref().is_some_and(|(column, label)| {
            row.get_cell(*column)
                .and_then(Cell::as_text)
                .is_some_and(|text| trim_whitespace(text) == label)
        })
    }
}
