//! A `table` element, with its cells and the tables inside them.

use std::ops::Range;

use super::cell::HtmlCell;
use crate::cell::trim_whitespace;
use crate::limits::MAX_SHEET_COLUMNS;

/// A complete table. The page's body is one too, of a single cell.
#[derive(Default)]
pub(super) struct HtmlTable {
    text: String,
    /// The cells that have text or a table, in document order.
    pub cells: Vec<HtmlCell>,
    /// For each row, one past the index of its last cell.
    row_ends: Vec<usize>,
    /// The row indexes of each `thead`, `tbody` and `tfoot`, in the order of display.
    pub row_groups: Vec<Range<usize>>,
    /// In document order.
    pub nested_tables: Vec<NestedTable>,
    /// The number of columns, including empty ones.
    pub width: u32,
    /// Whether the table has a form control, or declares that it only arranges the page.
    pub is_presentational: bool,
    pub shape: TableShape,
}

pub(super) struct NestedTable {
    cell_index: usize,
    /// The offset in the outer table's text at which this table is displayed.
    text_offset: usize,
    pub table: HtmlTable,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum TableRole {
    Data,
    /// A few rows of a header cell and a value. It is read only beside a data table.
    Properties,
    /// One row that may be a header or a data row of the table next to it.
    Fragment,
    /// It arranges text or other tables, and its rows are lines of text.
    #[default]
    Layout,
}

/// The role of a table, and the facts that decide how it combines with the tables around it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct TableShape {
    pub role: TableRole,
    /// The number of rows with any text.
    pub filled_row_count: usize,
    /// The number of rows with text in two or more cells.
    pub wide_row_count: usize,
    /// Whether a wide row has only header cells.
    pub has_header_row: bool,
    /// Whether any cell is a number, a date or a boolean.
    pub has_typed_cell: bool,
    /// Whether a table inside this one, at any depth, is a data table.
    pub has_nested_data: bool,
}

/// A part of a cell's content.
pub(super) enum CellContent<'a> {
    Text(&'a str),
    Table(&'a HtmlTable),
}

/// The whitespace that is due before the next text. A stronger kind replaces a weaker one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Separator {
    #[default]
    None,
    Space,
    LineBreak,
}

/// A table whose end tag has not been read. Starting a part of it ends the previous one.
#[derive(Default)]
pub(super) struct TableBuilder {
    pub table: HtmlTable,
    text: Vec<u8>,
    pub open_cell: Option<HtmlCell>,
    separator: Separator,
    is_row_open: bool,
    next_column: u32,
    /// For each column, the index of the first row that no `rowspan` covers.
    covered_row_ends: Vec<usize>,
    group_start: usize,
    is_in_footer: bool,
    /// HTML 4 puts `tfoot` before `tbody`.
    footer_groups: Vec<Range<usize>>,
}

impl TableShape {
    pub fn contains_data(self) -> bool {
        self.role == TableRole::Data || self.has_nested_data
    }

    /// Whether the table, inside a cell of a data table, is part of that cell's text.
    pub fn is_inline_text(self) -> bool {
        self.filled_row_count > 0 && !self.contains_data()
    }
}

impl HtmlTable {
    pub fn row_count(&self) -> usize {
        self.row_ends.len()
    }

    /// Returns the indexes in `cells` of the row at `row_index`.
    #[inline]
    pub fn get_cell_indexes(&self, row_index: usize) -> Range<usize> {
        let start = row_index
            .checked_sub(1)
            .map_or(0, |previous| self.row_ends[previous]);
        start..self.row_ends[row_index]
    }

    /// Returns the text of `cell`, without that of the tables in it.
    #[inline]
    pub fn get_text(&self, cell: &HtmlCell) -> &str {
        self.text.get(cell.text_range.clone()).unwrap_or_default()
    }

    /// Returns the tables in the cell at `cell_index`.
    #[inline]
    pub fn get_nested_tables(&self, cell_index: usize) -> &[NestedTable] {
        let find_start = |index| {
            self.nested_tables
                .partition_point(|nested| nested.cell_index < index)
        };
        &self.nested_tables[find_start(cell_index)..find_start(cell_index + 1)]
    }

    /// Whether the cell at `cell_index` displays text that is not part of another data table.
    #[inline]
    pub fn has_text(&self, cell_index: usize) -> bool {
        !trim_whitespace(self.get_text(&self.cells[cell_index])).is_empty()
            || self
                .get_nested_tables(cell_index)
                .iter()
                .any(|nested| nested.table.shape.is_inline_text())
    }

    pub fn list_content(&self, cell_index: usize) -> Vec<CellContent<'_>> {
        let Range { mut start, end } = self.cells[cell_index].text_range;
        let slice_text = |range| CellContent::Text(self.text.get(range).unwrap_or_default());
        let mut content = Vec::new();
        for nested in self.get_nested_tables(cell_index) {
            content.push(slice_text(start..nested.text_offset));
            content.push(CellContent::Table(&nested.table));
            start = nested.text_offset;
        }
        content.push(slice_text(start..end));
        content
    }
}

impl TableBuilder {
    pub fn start_row_group(&mut self, is_footer: bool) {
        self.end_row();
        let rows = self.group_start..self.table.row_count();
        self.group_start = rows.end;
        match (rows.is_empty(), self.is_in_footer) {
            (true, _) => {}
            (false, true) => self.footer_groups.push(rows),
            (false, false) => self.table.row_groups.push(rows),
        }
        self.is_in_footer = is_footer;
        self.covered_row_ends.clear();
    }

    pub fn start_row(&mut self) {
        self.end_row();
        self.is_row_open = true;
    }

    pub fn end_row(&mut self) {
        self.end_cell();
        if std::mem::take(&mut self.is_row_open) {
            self.table.row_ends.push(self.table.cells.len());
        }
        self.next_column = 0;
    }

    /// Puts `cell` in the next column that no cell of a row above covers.
    #[inline]
    pub fn start_cell(&mut self, mut cell: HtmlCell) {
        self.end_cell();
        self.is_row_open = true;
        let row_index = self.table.row_count();
        let later_ends = self.covered_row_ends.iter().skip(self.next_column as usize);
        let covered_count = later_ends.take_while(|end| **end > row_index).count();
        cell.column = self.next_column + covered_count as u32;
        self.next_column =
            (cell.column + u32::from(cell.extra_column_count) + 1).min(MAX_SHEET_COLUMNS);
        self.table.width = self.table.width.max(self.next_column);
        if cell.extra_row_count > 0 {
            let columns = cell.column as usize..self.next_column as usize;
            let length = self.covered_row_ends.len().max(columns.end);
            self.covered_row_ends.resize(length, 0);
            let row_end = (row_index + 1).saturating_add(cell.extra_row_count as usize);
            self.covered_row_ends[columns].fill(row_end);
        }
        cell.text_range = self.text.len()..self.text.len();
        self.open_cell = Some(cell);
        self.separator = Separator::None;
    }

    #[inline]
    pub fn end_cell(&mut self) {
        let Some(cell) = self.open_cell.take() else {
            return;
        };
        let last_nested = self.table.nested_tables.last();
        if !cell.text_range.is_empty()
            || last_nested.is_some_and(|nested| nested.cell_index == self.table.cells.len())
        {
            self.table.cells.push(cell);
        }
    }

    /// Appends text to the open cell, with each run of whitespace collapsed as a browser does.
    #[inline]
    pub fn add_text(&mut self, bytes: &[u8]) {
        for (index, word) in bytes.split(u8::is_ascii_whitespace).enumerate() {
            if index > 0 {
                self.add_separator(Separator::Space);
            }
            if !word.is_empty() {
                self.add_verbatim_text(word);
            }
        }
    }

    #[inline]
    pub fn add_verbatim_text(&mut self, bytes: &[u8]) {
        let Some(cell) = &mut self.open_cell else {
            return;
        };
        match std::mem::take(&mut self.separator) {
            _ if cell.text_range.is_empty() => {}
            Separator::None => {}
            Separator::Space => self.text.push(b' '),
            Separator::LineBreak => self.text.push(b'\n'),
        }
        self.text.extend_from_slice(bytes);
        cell.text_range.end = self.text.len();
    }

    #[inline]
    pub fn add_separator(&mut self, separator: Separator) {
        self.separator = self.separator.max(separator);
    }

    /// Unlike the end of a block, each `br` makes a line of its own.
    pub fn add_line_break(&mut self) {
        if self.separator == Separator::LineBreak {
            self.add_verbatim_text(b"");
        }
        self.separator = Separator::LineBreak;
    }

    /// Adds `table` to the open cell.
    pub fn add_nested_table(&mut self, table: HtmlTable) {
        self.table.nested_tables.push(NestedTable {
            cell_index: self.table.cells.len(),
            text_offset: self.text.len(),
            table,
        });
        self.add_separator(Separator::LineBreak);
    }

    pub fn into_table(mut self) -> HtmlTable {
        self.start_row_group(false);
        self.table.row_groups.append(&mut self.footer_groups);
        self.table.text = String::from_utf8_lossy_owned(self.text);
        self.table
    }
}
