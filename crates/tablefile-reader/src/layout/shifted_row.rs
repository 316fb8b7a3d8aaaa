//! Detects a CSV row whose values have shifted to the right.
//!
//! One delimiter too many gives a row an extra field. If the table's last column is empty, that
//! field is empty too, and the row looks as if it only ended with a delimiter.

use std::cell::LazyCell;

use super::region::{Malformation, RegionContext};
use crate::cell::{Cell, Row};
use crate::options::ReadOptions;
use crate::profile::{ColumnStats, ValueKind, profile_cell};

/// How many rows above and below a row show whether its number of fields is usual.
const NEIGHBOR_DISTANCE: usize = 8;
/// How many rows below a row are profiled, since it may have few rows above it, or none.
const LOOKAHEAD_ROW_COUNT: usize = 64;

/// Whether `row` has more fields than the header, and most rows around it do not. Only such a row
/// can be shifted, so it must reach [`find_shifted_value`].
#[inline]
pub(crate) fn has_extra_field(row: Row<'_>, context: &RegionContext<'_>) -> bool {
    let header = &context.region.header;
    if row.line.field_count <= header.field_count || context.options.csv.truncate_rows {
        return false;
    }
    let (mut shorter_count, mut equal_count) = (0, 0);
    for neighbor in row.list_neighbors(NEIGHBOR_DISTANCE, NEIGHBOR_DISTANCE) {
        if neighbor.number >= header.body_start && neighbor.width > 0 {
            shorter_count += usize::from(neighbor.line.field_count == header.field_count);
            equal_count += usize::from(neighbor.line.field_count == row.line.field_count);
        }
    }
    shorter_count > equal_count
}

/// Finds a value of a row with an extra field that does not fit its column, or is in a column that
/// is otherwise empty. `columns` describes the other data rows, by grid column.
pub(crate) fn find_shifted_value(
    row: Row<'_>,
    columns: &[ColumnStats],
    context: &RegionContext<'_>,
) -> Option<Malformation> {
    if !has_extra_field(row, context) {
        return None;
    }
    let field_count = context.region.header.field_count;
    let columns_below = LazyCell::new(|| {
        let mut columns = Vec::new();
        for below in row.list_neighbors(0, LOOKAHEAD_ROW_COUNT) {
            if below.line.field_count == field_count {
                context.to_profile_context().add_row(below, &mut columns);
            }
        }
        columns
    });
    let (column, cell) = row.visible_cells().find(|(column, cell)| {
        let index = *column as usize;
        !fits_column(*cell, columns.get(index), context.options)
            && !fits_column(*cell, columns_below.get(index), context.options)
    })?;
    Some(Malformation {
        message: format!(
            "the row has {} fields, the table has {field_count}, and {} does not belong in field {}",
            row.line.field_count,
            cell.to_excerpt(),
            column + 1
        ),
        hint: "the row's values have shifted: remove its extra delimiter, or quote the value that holds one",
    })
}

/// Whether the column has text, which any value may be, or a value of the same kind as `cell`.
fn fits_column(cell: Cell<'_>, stats: Option<&ColumnStats>, options: &ReadOptions) -> bool {
    let kind = profile_cell(cell, options).kind;
    if kind != ValueKind::Text && !kind.is_typed() {
        return true;
    }
    stats.is_some_and(|stats| stats.count_kind(kind) + stats.count_kind(ValueKind::Text) > 0)
}
