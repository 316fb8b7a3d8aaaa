//! Scans the XML of a sheet into cells.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use super::cell_element::{XlsxCell, XlsxCellType, parse_canonical_cell, parse_integer_prefix};
use super::shared_strings::{decode_xstring, read_rich_text};
use super::workbook_part::XlsxWorkbook;
use crate::cell::{CellAddress, CellRange, GridBuilder, SharedStrings};
use crate::error::Result;
use crate::format::workbook::backend::ReadExtent;
use crate::format::workbook::formula::{Formula, parse_text_formula};
use crate::format::workbook::sheet_builder::{CellHeader, SheetBuilder};
use crate::format::workbook::xml_scanner::{ScanStop, TagKind, XmlCursor, XmlTag, scan_document};
use crate::limits::{Limit, Limits, MAX_SHEET_COLUMNS};

struct SheetScanner<'a> {
    builder: SheetBuilder<'a>,
    /// The address of the next cell, if it has no `r` attribute.
    next_address: CellAddress,
    is_in_sheet_data: bool,
    /// The number of rows above the first visible one, in the current `<sheetView>`.
    scrolled_row_count: u32,
    /// The kind of each shared formula, by its `si` attribute.
    shared_formulas: HashMap<u32, Formula>,
    text_buffer: String,
    formula_buffer: String,
    cell_limit: Limit,
}

pub(super) fn scan_sheet(
    xml: impl Read,
    workbook: &XlsxWorkbook,
    shared_strings: Arc<SharedStrings>,
    extent: ReadExtent,
    limits: Limits,
) -> Result<GridBuilder> {
    let mut scanner = SheetScanner {
        builder: SheetBuilder::new(&workbook.styles, shared_strings),
        next_address: CellAddress { row: 0, column: 0 },
        is_in_sheet_data: false,
        scrolled_row_count: 0,
        shared_formulas: HashMap::new(),
        text_buffer: String::new(),
        formula_buffer: String::new(),
        cell_limit: limits.cells,
    };
    scanner.builder.needs_calculation = workbook.needs_calculation;
    scan_document(xml, limits.cell_bytes, |cursor| {
        if extent.is_covered_by(&scanner.builder.grid) {
            return Err(ScanStop::Finished);
        }
        scanner.scan_element(cursor)
    })?;
    Ok(scanner.builder.into_grid())
}

impl SheetScanner<'_> {
    #[inline(always)]
    fn scan_element(&mut self, cursor: &mut XmlCursor<'_>) -> Result<(), ScanStop> {
        if let Some((cell, rest)) = parse_canonical_cell(cursor.rest)
            && self.is_in_sheet_data
        {
            cursor.rest = rest;
            return self.store_cell(cell);
        }
        self.scan_general_element(cursor)
    }

    /// Never inlined, so that the loop over canonical cells stays small.
    #[inline(never)]
    fn scan_general_element(&mut self, cursor: &mut XmlCursor<'_>) -> Result<(), ScanStop> {
        self.cell_limit
            .check_count(self.builder.grid.cell_count(), "cells")
            .map_err(ScanStop::Failed)?;
        let tag = cursor.read_tag()?;
        match (tag.name, tag.kind) {
            (b"worksheet", TagKind::End | TagKind::Empty) => return Err(ScanStop::Finished),
            (b"sheetData", kind) => self.is_in_sheet_data = kind == TagKind::Start,
            (_, TagKind::End) => {}
            (b"row", _) if self.is_in_sheet_data => self.start_row(&tag)?,
            (b"c", _) if self.is_in_sheet_data => self.scan_general_cell(cursor, &tag)?,
            _ => self.scan_formatting(cursor, &tag)?,
        }
        Ok(())
    }

    fn scan_formatting(
        &mut self,
        cursor: &mut XmlCursor<'_>,
        tag: &XmlTag<'_>,
    ) -> Result<(), ScanStop> {
        let grid = &mut self.builder.grid;
        let read_range = || {
            Ok::<_, ScanStop>(
                tag.find_attribute(b"ref")?
                    .and_then(|text| CellRange::from_a1(&text)),
            )
        };
        match tag.name {
            b"mergeCell" => grid.merged_ranges.extend(read_range()?),
            b"autoFilter" => grid.formatting.filter_range = read_range()?,
            // A saved view has a pane and a filter of its own.
            b"customSheetView" => cursor.skip_element(tag)?,
            b"sheetView" => {
                let top_left = tag.find_attribute(b"topLeftCell")?;
                let address = top_left.and_then(|text| CellAddress::from_a1(&text));
                self.scrolled_row_count = address.map_or(0, |address| address.row - 1);
            }
            b"pane" => {
                let state = tag.find_attribute(b"state")?.unwrap_or_default();
                let row_count = tag.parse_attribute(b"ySplit")?.unwrap_or(0.0_f64) as u32;
                if state.starts_with("frozen") && row_count > 0 {
                    grid.formatting.frozen_row_count =
                        row_count.saturating_add(self.scrolled_row_count);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn start_row(&mut self, tag: &XmlTag<'_>) -> Result<(), ScanStop> {
        let row = match tag.find_attribute(b"r")? {
            Some(number) => number.trim().parse().ok().filter(|row| *row > 0),
            None => self.next_address.row.checked_add(1),
        };
        let row = row.ok_or_else(|| ScanStop::from_corruption("a row has an invalid number"))?;
        self.next_address = CellAddress { row, column: 0 };
        if tag.contains_byte(b'L')
            && let Some(level) = tag.parse_attribute(b"outlineLevel")?
        {
            self.builder.set_outline_level(row, level);
        }
        Ok(())
    }

    fn scan_general_cell(
        &mut self,
        cursor: &mut XmlCursor<'_>,
        tag: &XmlTag<'_>,
    ) -> Result<(), ScanStop> {
        let header = CellHeader {
            address: self.resolve_address(tag)?,
            style_index: tag.parse_attribute(b"s")?.unwrap_or(0),
        };
        let mut cell_type = match tag.find_attribute(b"t")?.as_deref() {
            Some("s") => XlsxCellType::SharedString,
            Some("str" | "inlineStr") => XlsxCellType::Text,
            Some("b") => XlsxCellType::Bool,
            Some("e") => XlsxCellType::Error,
            Some("d") => XlsxCellType::IsoDate,
            _ => XlsxCellType::Number,
        };

        let mut text = std::mem::take(&mut self.text_buffer);
        text.clear();
        let mut formula = None;
        let mut has_value = false;
        let mut has_inline_string = false;
        while let Some(child) = cursor.read_child(tag)? {
            match child.name {
                b"v" if !has_inline_string => cursor.read_text(&child, &mut text)?,
                b"is" => {
                    text.clear();
                    cell_type = XlsxCellType::Text;
                    has_inline_string = true;
                    read_rich_text(cursor, &child, &mut text)?;
                }
                b"f" => {
                    formula = Some(self.read_formula(cursor, &child, header.address)?);
                    continue;
                }
                _ => {
                    cursor.skip_element(&child)?;
                    continue;
                }
            }
            has_value = cell_type == XlsxCellType::Text || !text.trim().is_empty();
        }

        let value = match cell_type {
            XlsxCellType::Text => decode_xstring(&text),
            _ => text.trim().into(),
        };
        let cell = XlsxCell {
            header,
            cell_type,
            value: value.as_bytes(),
        };
        match formula {
            Some(formula) if !has_value || cell_type != XlsxCellType::SharedString => {
                self.advance_past(header.address)?;
                let result = has_value.then(|| cell.parse_value()).transpose()?;
                self.builder.push_formula(header, &formula, result);
            }
            _ => self.store_cell(cell)?,
        }
        self.text_buffer = text;
        Ok(())
    }

    fn read_formula(
        &mut self,
        cursor: &mut XmlCursor<'_>,
        tag: &XmlTag<'_>,
        address: CellAddress,
    ) -> Result<Formula, ScanStop> {
        self.formula_buffer.clear();
        cursor.read_text(tag, &mut self.formula_buffer)?;
        let shared_index = tag.parse_attribute(b"si")?;
        // Only the first cell of a shared formula has its text.
        if self.formula_buffer.is_empty() {
            let shared = shared_index.and_then(|index| self.shared_formulas.get(&index));
            return Ok(shared.cloned().unwrap_or(Formula::Other));
        }
        let formula = parse_text_formula(&decode_xstring(&self.formula_buffer), address);
        if let Some(index) = shared_index {
            self.shared_formulas.insert(index, formula.clone());
        }
        Ok(formula)
    }

    fn resolve_address(&self, tag: &XmlTag<'_>) -> Result<CellAddress, ScanStop> {
        // Some writers put only a column number in `r`. Their cells are in order.
        if let Some(reference) = tag.find_attribute(b"r")?
            && reference.starts_with(|character: char| !character.is_ascii_digit())
        {
            return CellAddress::from_a1(&reference).ok_or_else(|| {
                ScanStop::from_corruption(format!("{reference:?} is not a cell address"))
            });
        }
        Ok(CellAddress {
            row: self.next_address.row.max(1),
            ..self.next_address
        })
    }

    #[inline(always)]
    fn advance_past(&mut self, address: CellAddress) -> Result<(), ScanStop> {
        if address.column >= MAX_SHEET_COLUMNS {
            return Err(ScanStop::from_corruption(format!(
                "row {} has more than {MAX_SHEET_COLUMNS} cells",
                address.row
            )));
        }
        self.next_address = CellAddress {
            column: address.column + 1,
            ..address
        };
        Ok(())
    }

    #[inline(always)]
    fn store_cell(&mut self, cell: XlsxCell<'_>) -> Result<(), ScanStop> {
        self.advance_past(cell.header.address)?;
        // This includes `<c t="e"/>`, which some writers use for an empty cell with a style.
        if cell.value.is_empty() {
            return Ok(());
        }
        if cell.cell_type != XlsxCellType::SharedString {
            self.builder.push_cell(cell.header, cell.parse_value()?);
            return Ok(());
        }
        let string_index = match parse_integer_prefix(cell.value) {
            Some((index, [])) => index as usize,
            _ => usize::MAX,
        };
        self.builder
            .push_shared_string(cell.header, string_index)
            .map_err(ScanStop::Failed)
    }
}
