//! Tells data tables from those that only arrange a page.

use super::table::{HtmlTable, TableRole, TableShape};
use crate::profile::is_typed_text;

/// A table of header cells beside values is data if it has more rows than this.
const MAX_PROPERTY_ROWS: usize = 10;
/// One column with this many rows is a list, whatever they look like.
const MIN_LIST_ROWS: usize = 6;

/// `is_from_excel` says that the page has no tables but those of a sheet.
pub(super) fn measure_shape(table: &HtmlTable, is_from_excel: bool) -> TableShape {
    if is_pager(table) {
        return TableShape::default();
    }
    let mut nested_tables = table.nested_tables.iter();
    let mut shape = TableShape {
        has_nested_data: nested_tables.any(|nested| nested.table.shape.contains_data()),
        has_typed_cell: table
            .cells
            .iter()
            .any(|cell| is_typed_text(table.get_text(cell))),
        ..TableShape::default()
    };
    let mut property_row_count = 0;
    for row_index in 0..table.row_count() {
        let (mut filled_count, mut header_count) = (0, 0);
        for index in table
            .get_cell_indexes(row_index)
            .filter(|index| table.has_text(*index))
        {
            filled_count += 1;
            header_count += usize::from(table.cells[index].is_header);
        }
        shape.filled_row_count += usize::from(filled_count > 0);
        shape.wide_row_count += usize::from(filled_count > 1);
        shape.has_header_row |= filled_count > 1 && header_count == filled_count;
        property_row_count += usize::from(filled_count == 2 && header_count == 1);
    }

    let has_rows = shape.wide_row_count > 1;
    let is_properties = table.width == 2
        && property_row_count == shape.filled_row_count
        && property_row_count <= MAX_PROPERTY_ROWS;
    let is_navigation = table.cells.iter().all(|cell| cell.is_link);
    shape.role = if shape.filled_row_count == 0 {
        TableRole::Layout
    } else if is_properties && !is_from_excel && !shape.has_nested_data {
        TableRole::Properties
    } else if shape.has_header_row || (has_rows && shape.has_typed_cell) {
        TableRole::Data
    } else if shape.has_nested_data || table.is_presentational || is_navigation {
        TableRole::Layout
    } else if has_rows || is_list(table, shape) || (is_from_excel && shape.filled_row_count > 1) {
        TableRole::Data
    } else if table.width > 1 && shape.filled_row_count <= shape.wide_row_count + 1 {
        TableRole::Fragment
    } else {
        TableRole::Layout
    };
    shape
}

/// Whether `table` is the links to a grid's other pages, which ASP.NET puts in the grid's last row.
fn is_pager(table: &HtmlTable) -> bool {
    let link_count = || table.cells.iter().filter(|cell| cell.is_link).count();
    if table.row_count() != 1 || link_count() + 1 != table.cells.len() {
        return false;
    }
    let texts = table.cells.iter().map(|cell| table.get_text(cell));
    let numbers: Result<Vec<u64>, _> = texts
        .filter(|text| *text != "...")
        .map(str::parse)
        .collect();
    numbers.is_ok_and(|numbers| {
        numbers.len() > 1
            && numbers
                .array_windows()
                .all(|[left, right]| right.checked_sub(*left) == Some(1))
    })
}

/// Whether a table with few or no wide rows is a name above values, and not the lines of a message.
fn is_list(table: &HtmlTable, shape: TableShape) -> bool {
    let Some((name, values)) = table.cells.split_first() else {
        return false;
    };
    let is_short = |cell| {
        let text = table.get_text(cell);
        !text.contains(' ') || is_typed_text(text)
    };
    shape.filled_row_count >= MIN_LIST_ROWS
        || (shape.filled_row_count > 1 && values.iter().all(is_short))
        || (shape.filled_row_count > 2 && name.is_header)
}
