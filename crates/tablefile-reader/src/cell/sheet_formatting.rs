//! What a worksheet's formatting says about its tables.

use super::range::CellRange;

/// The evidence about layout that a worksheet has besides its values. A text file has none.
#[derive(Debug, Clone, Default)]
pub struct SheetFormatting {
    /// The number and the format of each row whose format is not the default, in row order.
    pub row_formats: Vec<(u32, RowFormat)>,
    /// The number of rows above the frozen pane's split; 0 if no row is frozen.
    pub frozen_row_count: u32,
    /// The range of the sheet's filter, whose first row is a header row.
    pub filter_range: Option<CellRange>,
    /// The tables that the workbook defines on this sheet.
    pub defined_tables: Vec<DefinedTable>,
}

/// The formatting of one row.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RowFormat {
    /// The row's outline level; 0 if the row is in no group.
    pub outline_level: u8,
    /// The indent of the row's first non-empty cell.
    pub indent: u8,
    /// Whether the row's first non-empty cell is bold.
    pub is_bold: bool,
    /// Whether a cell is `SUM` or `SUBTOTAL` of two or more other rows of its own column.
    pub has_sum_formula: bool,
}

/// A range that the workbook declares to be a table.
#[derive(Debug, Clone)]
pub struct DefinedTable {
    /// The name that formulas use.
    pub name: String,
    /// The table's cells, including its header and totals rows.
    pub range: CellRange,
    /// Whether the first row of `range` is a header.
    pub has_header_row: bool,
    /// Whether the last row of `range` holds totals.
    pub has_totals_row: bool,
}

impl DefinedTable {
    /// Whether the row is one of those between the table's header and its totals.
    pub fn has_body_row(&self, row_number: u32) -> bool {
        let first = self.range.first.row + u32::from(self.has_header_row);
        let end = self.range.last.row + u32::from(!self.has_totals_row);
        (first..end).contains(&row_number)
    }
}

impl RowFormat {
    fn merge_format(&mut self, other: Self) {
        self.outline_level = self.outline_level.max(other.outline_level);
        self.indent = self.indent.max(other.indent);
        self.is_bold |= other.is_bold;
        self.has_sum_formula |= other.has_sum_formula;
    }
}

impl SheetFormatting {
    /// Whether the workbook declares the row to be in the body of a table.
    pub fn is_in_table_body(&self, row_number: u32) -> bool {
        self.defined_tables
            .iter()
            .any(|table| table.has_body_row(row_number))
    }

    /// Adds the fields of `format` that are set to the row with the number `row`. If rows arrive
    /// out of order, [`SheetFormatting::sort_row_formats`] must follow.
    #[inline]
    pub fn add_row_format(&mut self, row: u32, format: RowFormat) {
        match self.row_formats.last_mut() {
            _ if format == RowFormat::default() => {}
            Some((last_row, last_format)) if *last_row == row => last_format.merge_format(format),
            _ => self.row_formats.push((row, format)),
        }
    }

    /// Sorts `row_formats`, and merges the entries of each row.
    pub fn sort_row_formats(&mut self) {
        let mut entries = std::mem::take(&mut self.row_formats);
        entries.sort_by_key(|(row, _)| *row);
        for (row, format) in entries {
            self.add_row_format(row, format);
        }
    }

    /// Returns the format of the row with the number `row`.
    #[inline]
    pub fn get_row_format(&self, row: u32) -> RowFormat {
        match self
            .row_formats
            .binary_search_by_key(&row, |(number, _)| *number)
        {
            Ok(index) => self.row_formats[index].1,
            Err(_) => RowFormat::default(),
        }
    }
}
