//! Applies the options to the detected top of a table, and builds its header.

use std::ops::Range;

use super::cell_features::{CellClass, CellFeatures};
use super::header::{Header, HeaderLevels};
use super::header_rows::{HeaderSearch, TableTop};
use super::row_features::{RowFeatures, RowShape};
use crate::cell::{Block, CellAddress, CellRange, RowSource};
use crate::error::{Diagnostic, DiagnosticCode};
use crate::options::ReadOptions;

const FIRST_ROW_READ_AS_DATA: DiagnosticCode = DiagnosticCode::new("first_row_read_as_data");
const HEADER_HAS_NUMBERS: DiagnosticCode = DiagnosticCode::new("header_has_numbers");

/// Finds the top of the table that starts in `rows`, as far as the options leave that open.
pub(super) fn resolve_top(
    rows: &[RowFeatures],
    source: &RowSource,
    options: &ReadOptions,
    is_first_table: bool,
) -> TableTop {
    let layout = &options.layout;
    let is_start_fixed = is_first_table && (layout.skip.is_some() || layout.is_one_table());
    let detected = HeaderSearch {
        rows,
        source,
        is_start_fixed,
    }
    .find_top();
    let has_header = layout.header.or(layout.header_rows.map(|_| true));
    let main = find_fullest_row(rows, detected.header.clone());
    let header = match (has_header, layout.header_rows) {
        (Some(false), _) => main..main,
        (_, Some(row_count)) if is_start_fixed => 0..row_count,
        (_, Some(row_count)) => select_rows_by_count(rows, detected.header, main, row_count),
        (None, _) if !has_configured_names_in(rows, &detected, options) => main..main,
        (None, _) if detected.header.is_empty() => return detected,
        // The rows that the user skips are not joined to the header.
        _ if layout.skip_after_header > 0 || detected.header.is_empty() => {
            let main = if is_start_fixed { 0 } else { main };
            detected.header.start..main + 1
        }
        (Some(true), _) => detected.header,
        (None, _) => return detected,
    };
    let individual_count = rows[header.start..]
        .iter()
        .take(header.len())
        .take_while(|row| !row.is_ordinary)
        .count();
    TableTop::from_header(header.start..header.start + individual_count)
}

/// The first of the rows with the most cells; `indexes.start` if there are none.
fn find_fullest_row(rows: &[RowFeatures], indexes: Range<usize>) -> usize {
    let start = indexes.start;
    indexes
        .rev()
        .max_by_key(|index| rows[*index].cell_count())
        .unwrap_or(start)
}

/// Grows or shrinks the detected header to `row_count` rows that include `rows[main]`.
fn select_rows_by_count(
    rows: &[RowFeatures],
    detected: Range<usize>,
    main: usize,
    row_count: usize,
) -> Range<usize> {
    if row_count <= detected.len() {
        let start = main.min(detected.end - row_count);
        return start..start + row_count;
    }
    let text_row_count = rows[detected.end..]
        .iter()
        .take_while(|row| !row.has_values())
        .count();
    let is_above_values = detected.end + text_row_count < rows.len();
    let mut missing_count = row_count - detected.len().max(1);
    if is_above_values {
        missing_count = missing_count.saturating_sub(text_row_count);
    }
    let mut start = detected.start;
    while missing_count > 0 && start > 0 && !rows[start].is_after_blank_row {
        let above = &rows[start - 1];
        if above.cell_count() == 1 && above.first_column() <= rows[main].first_column() {
            break;
        }
        start -= 1;
        missing_count -= 1;
    }
    start..start + row_count
}

/// Names are configured mostly for files that have none, so then a row of text is not evidence enough of a header.
fn has_configured_names_in(rows: &[RowFeatures], top: &TableTop, options: &ReadOptions) -> bool {
    let declared_columns = &options.types.columns;
    let mut names = options
        .layout
        .names
        .iter()
        .chain(declared_columns.iter().map(|(name, _)| name));
    let Some(row) = rows[top.header.clone()].last() else {
        return true;
    };
    if options.layout.names.is_empty() && declared_columns.is_empty() {
        return true;
    }
    let is_above_value = |cell: &CellFeatures| {
        let mut cells_below = rows[top.header.end..]
            .iter()
            .take(3)
            .filter_map(|below| below.get_cell(cell.column));
        cells_below.any(|below| below.class.is_value() && below.class != cell.class)
    };
    let violates_declared_type =
        row.cells
            .iter()
            .zip(declared_columns)
            .any(|(cell, (_, sql_type))| {
                cell.class == CellClass::Word && (sql_type.is_number() || sql_type.is_date())
            });
    row.cells.iter().any(is_above_value)
        || violates_declared_type
        || names.any(|name| {
            row.cells
                .iter()
                .any(|cell| name.eq_ignore_ascii_case(&row.get_text(cell.column)))
        })
}

/// Builds the header of the table whose titles, header and body are `rows`.
pub(crate) fn build_header(
    rows: &[RowFeatures],
    top: &TableTop,
    source: &RowSource,
    options: &ReadOptions,
) -> Header {
    let header_rows: Vec<_> = rows[top.header.clone()]
        .iter()
        .filter(|row| row.shape != RowShape::Ruler)
        .collect();
    let (Some(first), Some(last)) = (header_rows.first(), header_rows.last()) else {
        return measure_headerless_table(&rows[top.header.end..], source, options);
    };
    let levels = build_levels(&header_rows, &source.merged_ranges);
    let warning = top.has_numbers.then(|| {
        let message = "taken as the header, though it holds numbers";
        build_warning(HEADER_HAS_NUMBERS, source, last.number, message)
            .with_hint("if it is data, set read_options.header to false")
    });
    Header {
        rows: Some(first.number..=last.number),
        body_start: last.number + 1,
        columns: levels.column_range().unwrap_or(0..=0),
        levels,
        field_count: header_rows
            .iter()
            .map(|row| row.field_count())
            .fold(0, u32::max),
        min_field_count: header_rows
            .iter()
            .map(|row| row.as_row().width)
            .fold(0, u32::max),
        warning,
    }
}

fn build_warning(
    code: DiagnosticCode,
    source: &RowSource,
    row_number: u32,
    message: &str,
) -> Diagnostic {
    let location = source.info.locate_row(row_number);
    Diagnostic::new(code, format!("{location}: {message}")).with_location(location)
}

/// Measures a table whose data starts at `rows[0]`.
fn measure_headerless_table(
    rows: &[RowFeatures],
    source: &RowSource,
    options: &ReadOptions,
) -> Header {
    /// With `null_padding`, the widest of this many rows gives the number of fields.
    const MAX_MEASURED_ROWS: usize = 100;
    let Some(first) = rows.first() else {
        return Header::new_empty();
    };
    let measured_count = if options.csv.null_padding {
        MAX_MEASURED_ROWS
    } else {
        1
    };
    let field_count = rows
        .iter()
        .take(measured_count)
        .map(RowFeatures::field_count)
        .fold(0, u32::max);
    let layout = &options.layout;
    let warning = layout.header.is_none().then(|| {
        let message = "taken as data, because it looks like the rows below";
        build_warning(FIRST_ROW_READ_AS_DATA, source, first.number, message)
            .with_hint("if it is the header, set read_options.header to true")
    });
    Header {
        body_start: first.number,
        columns: first.first_column()..=first.last_column(),
        field_count,
        min_field_count: field_count,
        warning,
        ..Header::new_empty()
    }
}

/// Copies the labels of `header_rows`, each into every column that it spans.
fn build_levels(header_rows: &[&RowFeatures], merges: &[CellRange]) -> HeaderLevels {
    let first_number = header_rows[0].number;
    let last_number = header_rows[header_rows.len() - 1].number;
    let merges: Vec<_> = merges
        .iter()
        .filter(|merge| (first_number..=last_number).contains(&merge.first.row))
        .copied()
        .collect();
    let mut cells = Block::default();
    for (index, row) in header_rows.iter().enumerate() {
        for (column, label) in row.as_row().visible_cells() {
            for spanned_column in find_label_span(header_rows, index, column, &merges) {
                cells.push_cell(spanned_column, label);
            }
        }
        cells.end_row(row.number);
    }
    HeaderLevels::new(cells)
}

/// The columns to which the label in `column` of `header_rows[index]` applies.
fn find_label_span(
    header_rows: &[&RowFeatures],
    index: usize,
    column: u32,
    merges: &[CellRange],
) -> Range<u32> {
    let row = header_rows[index];
    let has_label_below = |column| {
        header_rows[index + 1..]
            .iter()
            .any(|lower| lower.has_cell(column))
    };
    let has_label_above = |column| {
        header_rows[..index]
            .iter()
            .any(|upper| upper.has_cell(column))
    };
    let address = CellAddress {
        row: row.number,
        column,
    };
    let merge = merges.iter().find(|merge| merge.first == address);
    let mut end = column + 1;
    while !row.has_cell(end) && has_label_below(end) {
        let is_spanned = match merge {
            Some(merge) => merge.contains_column(end),
            // A merged cell that was saved as text leaves empty fields to its right.
            None => merges.is_empty() && has_label_below(column) && !has_label_above(end),
        };
        if !is_spanned {
            break;
        }
        end += 1;
    }
    column..end
}
