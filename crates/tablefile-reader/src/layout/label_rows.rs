//! Tests of whether one row consists of column labels.

use std::collections::HashSet;

use super::cell_features::CellClass;
use super::column_classes::ColumnClasses;
use super::row_features::RowFeatures;
use crate::value::is_placeholder;

/// This many consecutive integers are the numbers of columns or of days, wherever they stand.
const MIN_SEQUENCE_LENGTH: usize = 8;
/// Units that parse as negative numbers.
const SCALE_LABELS: [&str; 5] = ["(1,000)", "(1000)", "(000)", "($1,000)", "($000)"];

/// Whether `row` alone gives a different name to nearly every column. The first column often has none.
pub(super) fn is_complete_header(row: &RowFeatures, classes: &ColumnClasses) -> bool {
    let mut dense_columns = classes
        .columns()
        .skip(1)
        .filter(|column| classes.is_dense_column(*column));
    dense_columns.all(|column| row.has_cell(column))
        && !has_duplicate_texts(row)
        && row.cells.iter().any(|cell| cell.class == CellClass::Word)
}

pub(super) fn has_duplicate_texts(row: &RowFeatures) -> bool {
    let mut texts = HashSet::new();
    !row.cells
        .iter()
        .all(|cell| texts.insert(row.get_text(cell.column)))
}

/// Whether the row's cells in columns of values all have one text, as a code for a missing value fills a row.
pub(super) fn has_one_text(row: &RowFeatures, classes: &ColumnClasses) -> bool {
    let cells = row
        .cells
        .iter()
        .filter(|cell| classes.is_value_column(cell.column));
    let texts: Vec<_> = cells.map(|cell| row.get_text(cell.column)).collect();
    texts.len() > 1 && texts.iter().all(|text| *text == texts[0])
}

/// Whether `row` has no cell in the first of the columns.
pub(super) fn is_missing_key(row: &RowFeatures, classes: &ColumnClasses) -> bool {
    classes
        .columns()
        .next()
        .is_some_and(|column| !row.has_cell(column))
}

/// Whether `text`, which is no word, is a unit or a footnote's mark and not a placeholder.
pub(super) fn is_unit_symbol(text: &str) -> bool {
    text.contains(['$', '€', '£', '°', ')']) && !is_placeholder(text)
}

/// Whether the row is one label that is short enough to name the first column.
pub(super) fn is_short_label(row: &RowFeatures) -> bool {
    row.cell_count() == 1
        && row.cells[0].class == CellClass::Word
        && row.first_text().split_whitespace().count() <= 3
}

/// Whether `row` has no key, and has text under a blank cell of `upper` that a label to the left spans.
pub(super) fn labels_spanned_columns(
    row: &RowFeatures,
    upper: &RowFeatures,
    classes: &ColumnClasses,
) -> bool {
    let is_spanned = |column: u32| !upper.has_cell(column) && column > upper.first_column();
    let has_only_labels = row.cells.iter().all(|cell| match cell.class {
        CellClass::Word | CellClass::Period => true,
        CellClass::Symbol => is_unit_symbol(&row.get_text(cell.column)),
        _ => false,
    });
    is_missing_key(row, classes)
        && has_only_labels
        && row.cell_count() > 1
        && row.cells.iter().any(|cell| is_spanned(cell.column))
}

/// Whether the only numbers of `row` are scales such as `(1,000)`, and not negative amounts.
pub(super) fn has_scale_labels(row: &RowFeatures) -> bool {
    let mut values = row
        .cells
        .iter()
        .filter(|cell| cell.class.is_value())
        .peekable();
    let has_only_scales = values.peek().is_some()
        && values.all(|cell| SCALE_LABELS.contains(&&*row.get_text(cell.column)));
    let names_unit = |column: u32| {
        let text = row.get_text(column).to_lowercase();
        text.starts_with('(') || text.starts_with("unit")
    };
    let mut words = row
        .cells
        .iter()
        .filter(|cell| cell.class == CellClass::Word);
    has_only_scales
        && (row.cells[0].class != CellClass::Word || words.any(|cell| names_unit(cell.column)))
}

/// Whether the numbers of `row` are `1 | 2 | 3`, as in forms that number their columns and in calendars.
pub(super) fn is_label_sequence(row: &RowFeatures, classes: &ColumnClasses) -> bool {
    let numbers: Vec<_> = row
        .cells
        .iter()
        .filter(|cell| cell.class == CellClass::Number)
        .collect();
    let is_sequence = !row.is_ordinary
        && numbers.len() >= 3
        && numbers[0].sum.value[0] <= 2.0
        && numbers.array_windows().all(|[left, right]| {
            !left.has_fraction && right.sum.value[0] == left.sum.value[0] + 1.0
        });
    if !is_sequence {
        return false;
    }
    let has_no_numbers = |column: u32| {
        classes.count_cells(column) >= 2
            && classes.count_class(column, CellClass::Number) == 0
            && classes.get_class(column) != Some(CellClass::Symbol)
    };
    let is_long = numbers.len() >= MIN_SEQUENCE_LENGTH
        && numbers.len() < classes.columns().count().max(row.cell_count());
    is_long
        || (is_missing_key(row, classes) && numbers.len() > 3)
        || numbers.iter().any(|cell| has_no_numbers(cell.column))
}

/// Whether the periods of `row` are dates or texts, or years that follow one another.
pub(super) fn has_ordered_periods(row: &RowFeatures) -> bool {
    let periods: Vec<_> = row
        .cells
        .iter()
        .filter(|cell| matches!(cell.class, CellClass::Period | CellClass::Date))
        .collect();
    periods.array_windows().any(|[left, right]| {
        left.sum.term_count == 0 || (right.sum.value[0] - left.sum.value[0]).abs() == 1.0
    })
}
