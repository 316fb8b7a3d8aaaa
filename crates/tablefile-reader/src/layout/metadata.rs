//! Tells the properties and summaries above a table from a table of their own.

use super::column_classes::ColumnClasses;
use super::first_values::MAX_HEADER_ROWS;
use super::header_rows::is_single_column_table;
use super::row_features::{RowFeatures, RowShape};
use super::section::Section;

/// The most rows of keys and values that are metadata without a colon to show it.
pub(super) const MAX_METADATA_ROWS: usize = 12;
/// Up to this many rows are metadata on weaker evidence.
const MAX_SUMMARY_ROWS: usize = 3;

/// Whether `section` is metadata of `table`, the section below it.
pub(super) fn is_metadata(rows: &[RowFeatures], section: &Section, table: &Section) -> bool {
    let own_rows = &rows[section.header().start..section.rows.end];
    let wide_rows: Vec<_> = own_rows
        .iter()
        .filter(|row| matches!(row.shape, RowShape::Wide | RowShape::KeyValue))
        .collect();
    if !table.has_header()
        || wide_rows.iter().map(|row| row.row_count).sum::<u64>() > MAX_METADATA_ROWS as u64
    {
        return false;
    }
    let body: Vec<_> = rows[section.body()]
        .iter()
        .filter(|row| row.is_wide())
        .collect();
    if body.is_empty() {
        return !is_single_column_table(own_rows);
    }
    let width = wide_rows
        .iter()
        .map(|row| row.cell_count())
        .max()
        .unwrap_or(0);
    let table_rows = rows[table.header().start..table.rows.end]
        .iter()
        .take(MAX_HEADER_ROWS);
    let table_width = table_rows.map(RowFeatures::cell_count).max().unwrap_or(0);
    let is_short = body.len() <= MAX_SUMMARY_ROWS;
    // Titles with a date at the far side of the page are scattered, unlike a table's cells.
    let is_scattered = wide_rows
        .iter()
        .all(|row| 3 * row.cell_count() <= (row.last_column() - row.first_column()) as usize + 2);
    let is_regular = is_regular_table(&rows[section.header()], &body);
    let is_own_table = section.has_header() && is_regular && body.len() > 1;

    if is_short && (is_scattered || (3 * width <= table_width && !is_own_table)) {
        true
    } else if !section.has_header() {
        let is_much_shorter = body.len() <= 2 && table.body().len() > 4 * body.len();
        !is_regular || is_much_shorter || (width < table_width && (width <= 2 || is_short))
    } else {
        let is_adjacent = !rows[table.rows.start].is_after_blank_row;
        let is_narrow = width <= 2 || 2 * width <= table_width;
        width < table_width
            && (body.len() == 1 || (!is_regular && (is_narrow || (is_short && is_adjacent))))
    }
}

/// Whether each column holds one class of values. The values of properties are of any class.
fn is_regular_table(header: &[RowFeatures], body: &[&RowFeatures]) -> bool {
    let is_pair = |row: &RowFeatures| row.cell_count() <= 2;
    let classes = ColumnClasses::from_rows(body.iter().copied());
    if classes.value_columns().next().is_none() {
        return header.iter().any(|row| {
            !is_pair(row)
                && body
                    .iter()
                    .all(|other| other.cell_count() == row.cell_count())
        });
    }
    let fits = |row: &&RowFeatures| {
        let fit = classes.compare_row(row);
        fit.value_count > 0 && fit.label_count() + fit.conflict_count == 0
    };
    body.iter().all(fits) && !header.iter().any(|row| is_pair(row) && row.has_values())
}
