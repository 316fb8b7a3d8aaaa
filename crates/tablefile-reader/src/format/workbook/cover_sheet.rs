//! Tells a sheet of free text, such as a cover or a table of contents, from a table of one column.

use crate::cell::{Cell, Row};
use crate::format::traits::SheetInfo;

/// A sheet with more rows than this is no cover.
pub(super) const MAX_COVER_ROWS: usize = 100;
/// This many consecutive values under a name are a list, whatever they look like.
const MIN_LIST_VALUES: usize = 5;
const MIN_SENTENCE_WORDS: usize = 8;

/// Whether `rows`, the non-blank rows of one of `sheets`, are lines of text and no table.
pub(super) fn is_free_text(rows: &[Row<'_>], sheets: &[SheetInfo]) -> bool {
    rows.len() <= MAX_COVER_ROWS
        && rows.iter().all(|row| is_text_line(*row))
        && !ends_with_list(rows, sheets)
}

/// Whether `row` has one cell, or is a pair such as `Period: | July`.
fn is_text_line(row: Row<'_>) -> bool {
    let mut cells = row.visible_cells();
    let is_key = cells.next().is_some_and(|(_, cell)| is_caption(cell));
    cells.count() <= usize::from(is_key)
}

fn is_caption(cell: Cell<'_>) -> bool {
    cell.as_text()
        .is_some_and(|text| text.trim_end().ends_with(':'))
}

/// Whether the last consecutive rows are a name above values, in one column.
fn ends_with_list(rows: &[Row<'_>], sheets: &[SheetInfo]) -> bool {
    let get_column = |row: &Row<'_>| row.visible_cells().last().map(|(column, _)| column);
    let Some([first_row, value_rows @ ..]) = rows
        .chunk_by(|above, below| {
            above.number + 1 == below.number && get_column(above) == get_column(below)
        })
        .next_back()
    else {
        return false;
    };
    let values: Vec<_> = value_rows
        .iter()
        .flat_map(|row| row.visible_cells())
        .map(|(_, cell)| cell)
        .collect();
    let count_words = |cell: &Cell<'_>| {
        cell.as_text()
            .map_or(1, |text| text.split_whitespace().count())
    };
    let is_sheet_name = |cell: &Cell<'_>| {
        sheets
            .iter()
            .any(|sheet| cell.as_text() == Some(&sheet.name))
    };
    let sentence_count = values
        .iter()
        .filter(|cell| count_words(cell) >= MIN_SENTENCE_WORDS)
        .count();
    let has_caption = first_row
        .visible_cells()
        .map(|(_, cell)| cell)
        .chain(values.iter().copied())
        .any(is_caption);
    if values.is_empty()
        || has_caption
        || values.iter().all(is_sheet_name)
        || sentence_count * 2 > values.len()
    {
        return false;
    }
    values.len() >= MIN_LIST_VALUES || values.iter().all(|cell| count_words(cell) == 1)
}
