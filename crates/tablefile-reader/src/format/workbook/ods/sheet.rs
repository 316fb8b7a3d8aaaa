//! The `table:table` element of an ods, whose rows, columns and cells may each be repeated.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use super::cell::OdsCell;
use super::styles::OdsStyles;
use crate::cell::{CellAddress, GridBuilder};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::format::workbook::backend::ReadExtent;
use crate::format::workbook::sheet_builder::{CellHeader, SheetBuilder};
use crate::format::workbook::xml_scanner::{
    ScanStop, TagKind, XmlCursor, XmlTag, parse_count, scan_document,
};
use crate::limits::{Limits, MAX_SHEET_COLUMNS};

/// About the memory that a stored cell takes besides its text.
const CELL_OVERHEAD_BYTES: u64 = 12;

/// A non-empty cell, and the columns that it is repeated in.
struct CellRun {
    cell: OdsCell,
    columns: Range<u32>,
    style_index: Option<usize>,
}

struct SheetParser<'a> {
    builder: SheetBuilder<'a>,
    styles: &'a OdsStyles,
    extent: ReadExtent,
    limits: Limits,
    /// The end of each run of columns, and the style of its cells that name none.
    column_styles: Vec<(u32, usize)>,
    /// The indexes of the rows that the current row element stands for.
    rows: Range<u32>,
    runs: Vec<CellRun>,
    /// The text that the cells of `runs` refer to.
    row_text: String,
    next_column: u32,
    outline_level: u8,
    /// The totals so far, with repetitions.
    cell_count: u64,
    expanded_bytes: u64,
    /// The size of the XML, which bounds `expanded_bytes`.
    content_bytes: u64,
}

/// Reads the sheet whose element is next in `xml`.
pub(super) fn read_sheet(
    xml: impl Read,
    content_bytes: u64,
    styles: &OdsStyles,
    extent: ReadExtent,
    limits: Limits,
) -> Result<GridBuilder> {
    let mut parser = SheetParser {
        builder: SheetBuilder::new(&styles.table, Arc::default()),
        styles,
        extent,
        limits,
        column_styles: Vec::new(),
        rows: 0..0,
        runs: Vec::new(),
        row_text: String::new(),
        next_column: 0,
        outline_level: 0,
        cell_count: 0,
        expanded_bytes: 0,
        content_bytes,
    };
    scan_document(xml, limits.cell_bytes, |cursor| parser.scan_element(cursor))?;
    Ok(parser.builder.into_grid())
}

impl SheetParser<'_> {
    fn scan_element(&mut self, cursor: &mut XmlCursor<'_>) -> Result<(), ScanStop> {
        let tag = cursor.read_tag()?;
        match (tag.name, tag.kind) {
            (b"table", TagKind::End | TagKind::Empty) => return Err(ScanStop::Finished),
            (b"table-row", TagKind::End) => {
                self.store_rows();
                if self.extent.is_covered_by(&self.builder.grid) {
                    return Err(ScanStop::Finished);
                }
            }
            (b"table-row-group", TagKind::End) => {
                self.outline_level = self.outline_level.saturating_sub(1);
            }
            (_, TagKind::End) => {}
            (b"table-cell" | b"covered-table-cell", _) => self.read_cell(cursor, &tag)?,
            (b"table-row", _) => {
                let count = read_repeat_count(&tag, b"number-rows-repeated")?;
                self.rows = self.rows.end..self.rows.end.saturating_add(count);
                self.next_column = 0;
            }
            (b"table-row-group", TagKind::Start) => {
                self.outline_level = self.outline_level.saturating_add(1);
            }
            (b"table-column", _) => {
                let start = self.column_styles.last().map_or(0, |(end, _)| *end);
                let count = read_repeat_count(&tag, b"number-columns-repeated")?;
                let style_index = tag
                    .local_attributes()
                    .find(|(name, _)| *name == b"default-cell-style-name")
                    .and_then(|(_, value)| self.styles.find_index(value));
                self.column_styles
                    .push((start.saturating_add(count), style_index.unwrap_or(0)));
            }
            // A shape may hold a table of its own.
            (b"shapes", _) => cursor.skip_element(&tag)?,
            _ => {}
        }
        Ok(())
    }

    fn read_cell(&mut self, cursor: &mut XmlCursor<'_>, tag: &XmlTag<'_>) -> Result<(), ScanStop> {
        // Drops the text of an empty cell, or of an incomplete attempt at this one.
        let used_bytes = self.runs.last().map_or(0, |run| run.cell.value.end);
        self.row_text.truncate(used_bytes);
        let (cell, style_name) =
            OdsCell::from_element(cursor, tag, &mut self.row_text, self.limits.cell_bytes)?;
        let start = self.next_column;
        self.next_column = start.saturating_add(cell.column_count);
        if !cell.is_empty() {
            self.check_limits(&cell)?;
            self.runs.push(CellRun {
                cell,
                columns: start..self.next_column,
                style_index: style_name.and_then(|name| self.styles.find_index(name)),
            });
        }
        Ok(())
    }

    /// Checks a cell before its repetitions take any memory.
    fn check_limits(&mut self, cell: &OdsCell) -> Result<()> {
        if self.next_column > MAX_SHEET_COLUMNS || self.rows.end == u32::MAX {
            let message = format!(
                "row {} has a value beyond {MAX_SHEET_COLUMNS} columns or {} rows",
                self.rows.start.saturating_add(1),
                u32::MAX
            );
            return Err(ReadError::new(ReadErrorKind::LimitExceeded, message));
        }
        let copy_count = u64::from(cell.column_count) * self.rows.len() as u64;
        self.cell_count += copy_count;
        self.limits.cells.check_count(self.cell_count, "cells")?;
        let cell_bytes = cell.value.len() as u64 + CELL_OVERHEAD_BYTES;
        // A cell outside any row has no copies, but its text is kept.
        let byte_count = copy_count.max(1).saturating_mul(cell_bytes);
        self.expanded_bytes = self.expanded_bytes.saturating_add(byte_count);
        self.limits
            .check_inflation(self.content_bytes, self.expanded_bytes)
    }

    fn store_rows(&mut self) {
        let mut runs = std::mem::take(&mut self.runs);
        for row_index in self.rows.clone() {
            if runs.is_empty() || self.extent.is_covered_by(&self.builder.grid) {
                break;
            }
            self.builder
                .set_outline_level(row_index + 1, self.outline_level);
            for run in &runs {
                for column in run.columns.clone() {
                    self.store_cell(run, CellAddress::from_indexes(row_index, column));
                }
            }
        }
        runs.clear();
        self.runs = runs;
    }

    fn store_cell(&mut self, run: &CellRun, address: CellAddress) {
        let style_index = run.style_index.or_else(|| {
            let index = self
                .column_styles
                .partition_point(|(end, _)| *end <= address.column);
            Some(self.column_styles.get(index)?.1)
        });
        let header = CellHeader {
            address,
            style_index: style_index.unwrap_or(0),
        };
        let text = self.row_text.as_str();
        match (
            run.cell.parse_formula(text, address),
            run.cell.parse_value(text),
        ) {
            (Some(formula), result) => self.builder.push_formula(header, &formula, result),
            (None, Some(cell)) => self.builder.push_cell(header, cell),
            (None, None) => {}
        }
        self.builder.grid.add_merged_cell(
            address,
            run.cell.extra_row_count,
            run.cell.extra_column_count,
        );
    }
}

fn read_repeat_count(tag: &XmlTag<'_>, name: &[u8]) -> Result<u32, ScanStop> {
    match tag.local_attributes().find(|(key, _)| *key == name) {
        Some((_, value)) => Ok(parse_count(name, value)?.max(1)),
        None => Ok(1),
    }
}
