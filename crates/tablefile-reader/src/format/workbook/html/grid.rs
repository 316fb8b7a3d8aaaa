//! Places the tables of a page in one grid, each below the lines of text that precede it.

use std::sync::Arc;

use super::table::{CellContent, HtmlTable, TableRole};
use crate::cell::{Cell, CellAddress, GridBuilder, RowFormat};
use crate::format::workbook::serial_date::DateEpoch;

/// Earlier lines above a table are the site's navigation, not the table's titles.
const MAX_TITLE_LINES: usize = 50;
const NO_BREAK_SPACE: char = '\u{A0}';

/// A table, and the text between it and the previous one.
struct PageSection<'a> {
    title: String,
    table: &'a HtmlTable,
}

/// The content of a page in reading order.
#[derive(Default)]
struct PageFlow<'a> {
    sections: Vec<PageSection<'a>>,
    /// The text after the last section.
    text: String,
}

/// Returns `None` if the page has no data table. The text below the last table is not read.
pub(super) fn build_grid(body: &HtmlTable, epoch: DateEpoch) -> Option<GridBuilder> {
    let mut flow = PageFlow::default();
    flow.add_as_text(body);
    let sections = select_sections(flow)?;

    let mut grid = GridBuilder::new(Arc::default());
    let mut row_count = 0;
    for (index, section) in sections.iter().enumerate() {
        if index > 0 && !is_continuation(&sections[index - 1], section) {
            row_count += 1;
        }
        // Above a single column, a title could not be told from the header.
        if section.table.width > 1 {
            // Text between two parts of one table spans its columns, so that it is not read as a row.
            let is_inside_table = index > 0
                && sections[index - 1].table.width == section.table.width
                && !section.table.shape.has_header_row;
            let extra_column_count = if is_inside_table {
                section.table.width - 1
            } else {
                0
            };
            row_count = add_title(&mut grid, &section.title, row_count, extra_column_count);
        }
        row_count = add_table(&mut grid, section.table, row_count, epoch);
    }
    Some(grid)
}

impl<'a> PageFlow<'a> {
    fn add_table(&mut self, table: &'a HtmlTable) {
        if table.shape.role == TableRole::Layout {
            return self.add_as_text(table);
        }
        let title = std::mem::take(&mut self.text);
        self.sections.push(PageSection { title, table });
        for nested in &table.nested_tables {
            if nested.table.shape.contains_data() {
                self.add_table(&nested.table);
            }
        }
    }

    /// Adds a line for each row of `table`, and a section for each table of cells inside it.
    fn add_as_text(&mut self, table: &'a HtmlTable) {
        for row_index in 0..table.row_count() {
            self.text.push('\n');
            for content in table
                .get_cell_indexes(row_index)
                .flat_map(|index| table.list_content(index))
            {
                match content {
                    CellContent::Text(text) => self.text.extend([text, " "]),
                    CellContent::Table(nested) => self.add_table(nested),
                }
            }
        }
        self.text.push('\n');
    }
}

/// Turns the fragments that belong to no table into text. Returns `None` if no data table remains.
fn select_sections(flow: PageFlow<'_>) -> Option<Vec<PageSection<'_>>> {
    let sections = &flow.sections;
    let is_wide = |section: &PageSection<'_>| section.table.shape.wide_row_count > 0;
    let has_data = sections
        .iter()
        .any(|section| section.table.shape.role == TableRole::Data)
        || sections.array_windows().any(|[above, below]| {
            is_wide(above) && is_wide(below) && is_continuation(above, below)
        });
    if !has_data {
        let [section] = sections.as_slice() else {
            return None;
        };
        // A report with no rows is a header alone.
        let is_alone = section.title.trim().is_empty() && flow.text.trim().is_empty();
        let is_bold = section.table.cells.iter().all(|cell| cell.is_bold);
        return (is_wide(section)
            && (is_bold || (is_alone && !section.table.shape.has_typed_cell)))
            .then_some(flow.sections);
    }

    let mut selected = Vec::new();
    let mut title = String::new();
    for (index, section) in sections.iter().enumerate() {
        let table = section.table;
        let above = index.checked_sub(1).map(|index| &sections[index]);
        let is_part_of_table = table.shape.role != TableRole::Fragment
            || sections
                .get(index + 1)
                .is_some_and(|below| is_continuation(section, below))
            || above.is_some_and(|above| {
                is_continuation(above, section)
                    || (above.table.width == table.width && table.shape.has_typed_cell)
            });
        title += &section.title;
        if is_part_of_table {
            let title = std::mem::take(&mut title);
            selected.push(PageSection { title, table });
        } else {
            title.push('\n');
            append_table_text(table, &mut title);
            title.push('\n');
        }
    }
    Some(selected)
}

/// Whether both are parts of one table, as when the header, or each row, is a table of its own.
fn is_continuation(above: &PageSection<'_>, below: &PageSection<'_>) -> bool {
    let (upper, lower) = (above.table, below.table);
    upper.shape.filled_row_count == 1
        && upper.shape.role != TableRole::Properties
        && (upper.width == lower.width || upper.shape.has_header_row)
        && !lower.shape.has_header_row
        && below.title.trim().is_empty()
}

/// Adds the lines of `title` and a blank row below the first `row_count` rows. Returns the new count.
fn add_title(
    grid: &mut GridBuilder,
    title: &str,
    mut row_count: u32,
    extra_column_count: u32,
) -> u32 {
    let lines = title.lines().map(str::trim).filter(|line| !line.is_empty());
    let last_lines: Vec<_> = lines.rev().take(MAX_TITLE_LINES).collect();
    for line in last_lines.iter().rev() {
        let address = CellAddress::from_indexes(row_count, 0);
        grid.push_cell(address, Cell::Text(line));
        grid.add_merged_cell(address, 0, extra_column_count);
        row_count += 1;
    }
    row_count + u32::from(!last_lines.is_empty())
}

/// Adds the rows of `table` below the first `row_count` rows. Returns the new count.
fn add_table(
    grid: &mut GridBuilder,
    table: &HtmlTable,
    mut row_count: u32,
    epoch: DateEpoch,
) -> u32 {
    let mut joined_text = String::new();
    for group in &table.row_groups {
        for row_index in group.clone() {
            let mut is_first_cell = true;
            for cell_index in table.get_cell_indexes(row_index) {
                let cell = &table.cells[cell_index];
                if !table.has_text(cell_index) {
                    continue;
                }
                let mut text = table.get_text(cell);
                if !table.get_nested_tables(cell_index).is_empty() {
                    joined_text.clear();
                    append_cell_text(table, cell_index, &mut joined_text);
                    text = &joined_text;
                }
                let address = CellAddress::from_indexes(row_count, cell.column);
                grid.push_cell(address, cell.parse_value(text, epoch));
                if cell.is_merged {
                    let extra_row_count =
                        cell.extra_row_count.min((group.end - row_index - 1) as u32);
                    grid.add_merged_cell(address, extra_row_count, cell.extra_column_count.into());
                }
                if std::mem::take(&mut is_first_cell) {
                    // A single no-break space is padding.
                    let leading = text
                        .chars()
                        .take_while(|character| [NO_BREAK_SPACE, ' '].contains(character));
                    let space_indent = u8::try_from(leading.count() / 2).unwrap_or(u8::MAX);
                    let format = RowFormat {
                        indent: cell.indent.saturating_add(space_indent),
                        is_bold: cell.is_bold,
                        ..RowFormat::default()
                    };
                    grid.formatting.add_row_format(address.row, format);
                }
            }
            row_count += 1;
        }
    }
    row_count
}

/// Appends the text of a cell and of the tables in it that hold no data, joined with spaces.
fn append_cell_text(table: &HtmlTable, cell_index: usize, output: &mut String) {
    for content in table.list_content(cell_index) {
        match content {
            CellContent::Text(text) if text.trim().is_empty() => {}
            CellContent::Text(text) => output.extend([text.trim(), " "]),
            CellContent::Table(nested) if nested.shape.contains_data() => {}
            CellContent::Table(nested) => append_table_text(nested, output),
        }
    }
}

fn append_table_text(table: &HtmlTable, output: &mut String) {
    for cell_index in 0..table.cells.len() {
        append_cell_text(table, cell_index, output);
    }
}
