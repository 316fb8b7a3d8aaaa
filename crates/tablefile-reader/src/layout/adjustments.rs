//! Finds the taxes, fees and discounts that stand between an invoice's items and its total.

use super::body::Body;
use super::cell_features::CellClass;
use super::row_kind::{RowKind, RowRole};
use crate::error::DiagnosticCode;

const ADJUSTMENT_SKIPPED: DiagnosticCode = DiagnosticCode::new("adjustment_skipped");

/// Marks the rows directly above a total that have their labels where it has its own, in a column of values.
///
/// They are terms of that total, so this runs after the totals are verified.
pub(super) fn find_adjustments(body: &mut Body<'_>) {
    let mut adjustments = Vec::new();
    for (index, total) in body.rows.iter().enumerate() {
        let label_column = total.first_column();
        let is_beside_amounts = body.has_kind(index, RowKind::Total)
            && total.cells[0].class == CellClass::Word
            && label_column > body.first_column();
        if !is_beside_amounts {
            continue;
        }
        let is_adjustment = |above: &usize| {
            let row = &body.rows[*above];
            body.roles[*above].is_none()
                && !row.is_ordinary
                && row.first_column() == label_column
                && row.cells[0].class == CellClass::Word
                && row.cell_count() <= total.cell_count() + 1
        };
        let start = index - (0..index).rev().take_while(is_adjustment).count();
        // The column's class counts the adjustments too, which may outnumber the items.
        let has_value_above = || {
            let last_item = (0..start).rfind(|above| body.roles[*above].is_none());
            last_item
                .and_then(|above| body.rows[above].get_cell(label_column))
                .is_some_and(|cell| cell.class.is_value())
        };
        if start < index && has_value_above() {
            adjustments.extend(start..index);
        }
    }
    for index in adjustments {
        body.roles[index] = Some(RowRole::new(
            RowKind::Total,
            "a label in a column of values, above a total",
        ));
        body.warn_of_row(ADJUSTMENT_SKIPPED, index, "a tax or fee that is no item");
    }
}
