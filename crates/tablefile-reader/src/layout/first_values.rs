//! Finds the first row of a table whose values are data, and not labels or metadata.

use std::ops::Range;

use super::cell_features::CellClass;
use super::column_classes::{ColumnClasses, RowFit};
use super::label_rows::{
    has_duplicate_texts, has_one_text, has_ordered_periods, has_scale_labels, is_complete_header,
    is_label_sequence, is_missing_key,
};
use super::row_features::RowFeatures;

/// The most rows with several cells between the top of a header and the first value.
pub(super) const MAX_HEADER_ROWS: usize = 12;

/// Searches from `rows[first_wide]`, the first row of several cells. `None` means that the table starts with text.
pub(super) fn find_first_value_row(rows: &[RowFeatures], first_wide: usize) -> Option<usize> {
    let mut text_row_count = 0;
    for (index, row) in rows.iter().enumerate().skip(first_wide) {
        if text_row_count > MAX_HEADER_ROWS
            || (row.is_after_blank_row && is_text_table(rows, first_wide..index))
        {
            return None;
        }
        if !row.is_wide() {
            continue;
        }
        let may_be_data = row.has_values() && !has_scale_labels(row);
        if row.is_ordinary || (may_be_data && is_value_row(rows, first_wide, index)) {
            return Some(index);
        }
        text_row_count += 1;
    }
    None
}

/// Whether the rows end in a table of text of their own, and are not the header of the rows that follow.
fn is_text_table(rows: &[RowFeatures], indexes: Range<usize>) -> bool {
    let next_wide = rows[indexes.end..].iter().find(|row| row.is_wide());
    let last_rows = rows[indexes].iter().rev().take_while(|row| row.is_wide());
    let first_column = last_rows.clone().map(RowFeatures::first_column).min();
    let has_key = |row: &RowFeatures| Some(row.first_column()) == first_column;
    let keyed_count = last_rows
        .filter(|row| has_key(row) && row.cell_count() > 2)
        .count();
    next_wide.is_some_and(|row| {
        !row.has_values() && (keyed_count > 5 || (keyed_count > 2 && has_key(row)))
    })
}

/// Whether the values of `rows[index]` are like those of the rows below.
fn is_value_row(rows: &[RowFeatures], first_wide: usize, index: usize) -> bool {
    let row = &rows[index];
    let is_first = index == first_wide;
    let classes = ColumnClasses::from_rows_below(rows, index + 1);
    if classes.value_columns().next().is_none() {
        // With nothing to compare with, values are data. Above several rows of text they are labels.
        let is_above_text = classes
            .columns()
            .any(|column| classes.count_cells(column) > 3);
        let has_periods = row.cells.iter().any(|cell| cell.class == CellClass::Period);
        return !(is_above_text || (is_first && has_periods));
    }
    let is_below_header = rows[first_wide..index]
        .iter()
        .any(|above| is_complete_header(above, &classes));
    let has_numeric_labels = is_label_sequence(row, &classes)
        || (is_first && has_empty_corner(rows, index, &classes))
        || (!is_below_header && is_above_labels(rows, index));
    if has_numeric_labels {
        return false;
    }
    let fit = classes.compare_row(row);
    if fit.value_count == 0 && fit.label_count() == 0 {
        !is_first && fit.conflict_count == 0
    } else if fit.value_count >= fit.label_count() {
        true
    } else if fit.word_count > 0 {
        // Under a header, a row of values may have remarks in place of some.
        !is_first && fit.value_count > fit.integer_count && 3 * fit.value_count >= fit.word_count
    } else {
        !is_first && !has_period_labels(rows, index, fit, &classes)
    }
}

/// Whether the row leaves the cell above a column of names empty, as a crosstab does whatever its labels are.
fn has_empty_corner(rows: &[RowFeatures], index: usize, classes: &ColumnClasses) -> bool {
    let Some(column) = classes.columns().next() else {
        return false;
    };
    classes.get_class(column) == Some(CellClass::Word)
        && rows[index].cell_count() > 2
        && !rows[index].has_cell(column)
        && rows[index + 1..]
            .iter()
            .take(3)
            .all(|below| below.has_cell(column))
}

/// Whether a full row of labels follows closely, so that the numbers in `rows[index]` are part of the header.
fn is_above_labels(rows: &[RowFeatures], index: usize) -> bool {
    let adjacent_rows = rows.iter().enumerate().skip(index + 1).take(3);
    adjacent_rows
        .take_while(|(_, row)| !row.is_after_blank_row)
        .filter(|(_, row)| !row.has_values())
        .any(|(below, row)| {
            let classes = ColumnClasses::from_rows_below(rows, below + 1);
            let word_count = classes.compare_row(row).word_count;
            word_count > 2
                && 2 * word_count > classes.value_columns().count()
                && !has_one_text(row, &classes)
        })
}

/// Whether years in a row below the first are labels, and not numbers that happen to be near 2000.
fn has_period_labels(
    rows: &[RowFeatures],
    index: usize,
    fit: RowFit,
    classes: &ColumnClasses,
) -> bool {
    let row = &rows[index];
    if fit.period_count >= 3 * fit.value_count.max(1) && has_ordered_periods(row) {
        return true;
    }
    let mut periods = row
        .cells
        .iter()
        .filter(|cell| cell.class.is_value() && classes.is_amount_column(cell.column));
    let is_labelled_above = rows[..index]
        .iter()
        .rfind(|above| above.is_wide())
        .is_some_and(|above| {
            above.has_cell(row.first_column())
                && periods.clone().all(|cell| above.has_cell(cell.column))
                && !has_duplicate_texts(above)
        });
    let are_numbers = periods.all(|cell| cell.sum.term_count > 0);
    fit.value_count == 0 && (!is_labelled_above || !are_numbers || is_missing_key(row, classes))
}
