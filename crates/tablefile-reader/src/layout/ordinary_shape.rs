//! What an ordinary row of a source's first table looks like.

use super::cell_features::CellClass;
use super::column_classes::ColumnClasses;
use super::row_features::RowFeatures;
use super::subtotal_mark::find_subtotal_mark;
use crate::profile::{ColumnStats, ValueKind};

/// What the rows under the first header have in common.
#[derive(Debug, Clone, Default)]
pub(crate) struct OrdinaryShape {
    /// The rows up to this number are never ordinary.
    pub last_head_row: u32,
    pub(super) value_columns: Vec<u32>,
    /// The columns of names and dates. A row with none of them may be a total with no label.
    pub(super) key_columns: Vec<u32>,
    /// A column of names that the first row lacks. Rows that lack it may head groups.
    pub(super) group_marker_column: Option<u32>,
    pub(super) has_indents: bool,
    /// Whether a few of the first rows have a subtotal's mark, so that later ones may too.
    pub(super) has_subtotal_marks: bool,
}

impl OrdinaryShape {
    pub(super) fn from_body(body: &[RowFeatures], last_head_row: u32) -> Self {
        let classes = ColumnClasses::from_rows_below(body, 0);
        let is_key = |column: &u32| {
            matches!(
                classes.get_class(*column),
                Some(CellClass::Word | CellClass::Date)
            )
        };
        let key_columns: Vec<_> = classes.columns().filter(is_key).collect();
        let group_marker_column = match body {
            [first, second, ..] if is_at_least_as_large(first, second) => key_columns
                .iter()
                .copied()
                .find(|column| !first.has_cell(*column) && second.has_cell(*column)),
            _ => None,
        };
        let is_marked = |row: &RowFeatures| find_subtotal_mark(row.as_row()).is_some();
        // A column of quarters has marks in every row, from the first on.
        let starts_with_mark = body.first().is_some_and(is_marked);
        Self {
            has_subtotal_marks: !starts_with_mark && body.iter().any(is_marked),
            last_head_row,
            value_columns: classes.value_columns().collect(),
            key_columns,
            group_marker_column,
            has_indents: body.iter().any(|row| row.format.indent > 0),
        }
    }

    /// Whether the statistics of some rows show text where a header or a label would put it.
    pub fn may_hide_header(&self, columns: &[ColumnStats]) -> bool {
        let has_text = |column: &&u32| {
            columns
                .get(**column as usize)
                .is_some_and(|stats| stats.count_kind(ValueKind::Text) > 0)
        };
        self.value_columns.iter().filter(has_text).count() >= 2
    }
}

fn is_at_least_as_large(row: &RowFeatures, other: &RowFeatures) -> bool {
    let mut amounts = other.amounts().peekable();
    amounts.peek().is_some()
        && amounts.all(|cell| {
            row.get_cell(cell.column)
                .is_some_and(|own| own.sum.magnitude >= cell.sum.magnitude)
        })
}
