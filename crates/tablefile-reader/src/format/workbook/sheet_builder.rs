//! Applies styles and formulas to the cells of a sheet, in the same way for every type of workbook.

use std::sync::Arc;

use super::backend::corrupt_workbook_error;
use super::cell_style::StyleTable;
use super::formula::Formula;
use crate::cell::{Cell, CellAddress, GridBuilder, RowFormat, SharedStrings};
use crate::error::{ReadError, Result};

/// A cell's address and style.
#[derive(Debug, Clone, Copy)]
pub(super) struct CellHeader {
    pub address: CellAddress,
    pub style_index: usize,
}

pub(super) struct SheetBuilder<'a> {
    pub grid: GridBuilder,
    /// Whether the file says, or shows, that its writer did not calculate formulas.
    pub needs_calculation: bool,
    styles: &'a StyleTable,
    shared_strings: Arc<SharedStrings>,
    /// The row of the last non-empty cell; 0 before the first.
    last_row: u32,
    /// The formulas whose stored result is 0; `None` once another number proves that results were calculated.
    zero_results: Option<Vec<CellAddress>>,
}

impl<'a> SheetBuilder<'a> {
    pub fn new(styles: &'a StyleTable, shared_strings: Arc<SharedStrings>) -> Self {
        Self {
            grid: GridBuilder::new(Arc::clone(&shared_strings)),
            needs_calculation: false,
            styles,
            shared_strings,
            last_row: 0,
            zero_results: Some(Vec::new()),
        }
    }

    /// Adds a cell, unless it is empty text. A number with a date format becomes a date.
    #[inline(always)]
    pub fn push_cell(&mut self, header: CellHeader, cell: Cell<'_>) {
        let cell = match cell {
            Cell::Text("") => return,
            Cell::Number(number) => {
                let format_kind = self.styles.get_style(header.style_index).number_format;
                format_kind.convert_number(number, self.styles.epoch)
            }
            Cell::Date(_) | Cell::Timestamp(_) | Cell::Time(_) => self
                .styles
                .get_style(header.style_index)
                .number_format
                .convert_iso_cell(cell),
            _ => cell,
        };
        self.track_row(header);
        self.grid.push_cell(header.address, cell);
    }

    /// Adds the shared string at `string_index`, unless it is empty.
    #[inline(always)]
    pub fn push_shared_string(&mut self, header: CellHeader, string_index: usize) -> Result<()> {
        match self.shared_strings.is_empty_at(string_index) {
            None => return Err(missing_string_error(header.address)),
            Some(true) => {}
            Some(false) => {
                self.track_row(header);
                self.grid.push_shared_string(header.address, string_index);
            }
        }
        Ok(())
    }

    /// Adds the value of a formula. `result` is the value that the file stores for it.
    pub fn push_formula(
        &mut self,
        header: CellHeader,
        formula: &Formula,
        result: Option<Cell<'_>>,
    ) {
        self.track_formula(header.address.row, formula);
        // LibreOffice exports a formula that it cannot parse as a literal, with an error as its result.
        if let Some(literal) = formula.to_literal()
            && !matches!(result, Some(Cell::Error(_)))
        {
            let is_nonzero = matches!(literal, Cell::Number(number) if number != 0.0);
            self.needs_calculation |= is_nonzero && result == Some(Cell::Number(0.0));
            return self.push_cell(header, literal);
        }
        let cell = match result {
            None => Cell::UNCALCULATED,
            // Arithmetic cannot give text, so this is a placeholder.
            Some(Cell::Text("")) if *formula != Formula::Other => Cell::UNCALCULATED,
            Some(cell) => cell,
        };
        match (cell, &mut self.zero_results) {
            (Cell::Number(0.0), Some(addresses)) => addresses.push(header.address),
            (Cell::Number(_), _) => self.zero_results = None,
            _ => {}
        }
        self.push_cell(header, cell);
    }

    /// Records what `formula` says about the row with the number `row`.
    pub fn track_formula(&mut self, row: u32, formula: &Formula) {
        if *formula == Formula::ColumnSum {
            let format = RowFormat {
                has_sum_formula: true,
                ..RowFormat::default()
            };
            self.add_row_format(row, format);
        }
    }

    pub fn set_outline_level(&mut self, row: u32, outline_level: u8) {
        let format = RowFormat {
            outline_level,
            ..RowFormat::default()
        };
        self.add_row_format(row, format);
    }

    /// Libraries that cannot calculate store 0 for every formula, so those zeros are no values.
    pub fn into_grid(mut self) -> GridBuilder {
        if self.needs_calculation {
            self.grid.uncalculated_cells = self.zero_results.unwrap_or_default();
        }
        self.grid
    }

    #[inline(always)]
    fn track_row(&mut self, header: CellHeader) {
        if header.address.row != self.last_row {
            self.start_row(header);
        }
    }

    #[inline(never)]
    fn start_row(&mut self, first_cell: CellHeader) {
        self.last_row = first_cell.address.row;
        let style = self.styles.get_style(first_cell.style_index);
        let format = RowFormat {
            indent: style.indent,
            is_bold: style.is_bold,
            ..RowFormat::default()
        };
        self.add_row_format(self.last_row, format);
    }

    fn add_row_format(&mut self, row: u32, format: RowFormat) {
        self.grid.formatting.add_row_format(row, format);
    }
}

#[cold]
fn missing_string_error(address: CellAddress) -> ReadError {
    corrupt_workbook_error(format!(
        "the cell {address} refers to a shared string that does not exist"
    ))
}
