//! The records of one xlsb worksheet.

use std::collections::HashMap;
use std::io::Read;

use super::record::{RecordReader, read_range, read_string};
use crate::cell::{Cell, CellAddress, GridBuilder};
use crate::error::Result;
use crate::format::workbook::backend::{
    ReadExtent, corrupt_workbook_error, malformed_record_error,
};
use crate::format::workbook::byte_reader::ByteReader;
use crate::format::workbook::formula::{
    BiffVersion, Formula, SHARED_FORMULA_TOKEN, parse_binary_formula,
};
use crate::format::workbook::sheet_builder::{CellHeader, SheetBuilder};
use crate::limits::{Limit, MAX_SHEET_COLUMNS};

const ROW: u32 = 0;
const BLANK: u32 = 1;
const RK_NUMBER: u32 = 2;
const ERROR: u32 = 3;
const BOOL: u32 = 4;
const NUMBER: u32 = 5;
const STRING: u32 = 6;
const SHARED_STRING: u32 = 7;
const STRING_FORMULA: u32 = 8;
const NUMBER_FORMULA: u32 = 9;
const BOOL_FORMULA: u32 = 10;
const ERROR_FORMULA: u32 = 11;
/// From here on, the types from `BLANK` to `SHARED_STRING` recur in a form with no column index.
const SHORT_BLANK: u32 = 12;
const SHORT_SHARED_STRING: u32 = 18;
const RICH_STRING: u32 = 62;
const END_SHEET: u32 = 130;
const PANE: u32 = 151;
const BEGIN_FILTER: u32 = 161;
const MERGED_CELL: u32 = 176;
const SHARED_FORMULA: u32 = 427;

const STYLE_INDEX_MASK: u32 = 0x00FF_FFFF;

struct SheetParser<'a> {
    builder: SheetBuilder<'a>,
    /// The address of the next cell, if it has no column index.
    next_address: CellAddress,
    /// The kind of each shared formula, by the bytes that refer to it.
    shared_formulas: HashMap<Vec<u8>, Formula>,
    /// The last reference to a shared formula. The formula follows the first cell that uses it.
    last_reference: Option<(CellAddress, Vec<u8>)>,
}

pub(super) fn read_sheet(
    mut records: RecordReader<impl Read>,
    builder: SheetBuilder<'_>,
    extent: ReadExtent,
    cell_limit: Limit,
) -> Result<GridBuilder> {
    let mut parser = SheetParser {
        builder,
        next_address: CellAddress::from_indexes(0, 0),
        shared_formulas: HashMap::new(),
        last_reference: None,
    };
    let mut has_end = false;
    while let Some((id, mut data)) = records.read_record()? {
        match id {
            END_SHEET => has_end = true,
            ROW if extent.is_covered_by(&parser.builder.grid) => {
                return Ok(parser.builder.into_grid());
            }
            _ => parser
                .parse_record(id, &mut data)
                .ok_or_else(|| malformed_record_error(id))?,
        }
        cell_limit.check_count(parser.builder.grid.cell_count(), "cells")?;
    }
    if !has_end {
        return Err(corrupt_workbook_error("its records end too early"));
    }
    Ok(parser.builder.into_grid())
}

impl SheetParser<'_> {
    fn parse_record(&mut self, id: u32, data: &mut ByteReader<'_>) -> Option<()> {
        let grid = &mut self.builder.grid;
        match id {
            ROW => {
                self.next_address = CellAddress::from_indexes(data.read_u32()?, 0);
                self.builder
                    .set_outline_level(self.next_address.row, data.rest.get(7)? & 0x07);
            }
            BLANK..=ERROR_FORMULA | RICH_STRING => {
                self.next_address.column = data.read_u32()?;
                self.parse_cell(id, data)?;
            }
            SHORT_BLANK..=SHORT_SHARED_STRING => self.parse_cell(id - SHORT_BLANK + BLANK, data)?,
            SHARED_FORMULA => {
                data.read_bytes(16)?;
                let (address, reference) = self.last_reference.take()?;
                let formula =
                    parse_binary_formula(read_tokens(data)?, BiffVersion::Biff12, address);
                self.builder.track_formula(address.row, &formula);
                self.shared_formulas.insert(reference, formula);
            }
            MERGED_CELL => grid.merged_ranges.extend(read_range(data)),
            // Saved views follow with filters and panes of their own.
            BEGIN_FILTER if grid.formatting.filter_range.is_none() => {
                grid.formatting.filter_range = read_range(data);
            }
            PANE if grid.cell_count() == 0 && data.rest.get(28)? & 0x03 != 0 => {
                let _column_count = data.read_f64()?;
                grid.formatting.frozen_row_count = data.read_f64()? as u32;
            }
            _ => {}
        }
        Some(())
    }

    /// Parses a cell's record from its style index on.
    fn parse_cell(&mut self, id: u32, data: &mut ByteReader<'_>) -> Option<()> {
        let header = CellHeader {
            address: Some(self.next_address)
                .filter(|address| address.column < MAX_SHEET_COLUMNS)?,
            style_index: (data.read_u32()? & STYLE_INDEX_MASK) as usize,
        };
        self.next_address.column += 1;
        let text;
        let cell = match id {
            BLANK => return Some(()),
            SHARED_STRING => {
                return self
                    .builder
                    .push_shared_string(header, data.read_u32()? as usize)
                    .ok();
            }
            RK_NUMBER => Cell::Number(data.read_rk_number()?),
            NUMBER | NUMBER_FORMULA => Cell::Number(data.read_f64()?),
            BOOL | BOOL_FORMULA => Cell::Bool(data.read_u8()? != 0),
            ERROR | ERROR_FORMULA => data.read_error_cell()?,
            _ => {
                debug_assert!(matches!(id, STRING | STRING_FORMULA | RICH_STRING));
                if id == RICH_STRING {
                    let _flags = data.read_u8()?;
                }
                text = read_string(data)?;
                Cell::Text(&text)
            }
        };
        if (STRING_FORMULA..=ERROR_FORMULA).contains(&id) {
            let formula = self.read_formula(data, header.address)?;
            self.builder.push_formula(header, &formula, Some(cell));
        } else {
            self.builder.push_cell(header, cell);
        }
        Some(())
    }

    fn read_formula(&mut self, data: &mut ByteReader<'_>, address: CellAddress) -> Option<Formula> {
        let _flags = data.read_u16()?;
        // A reference to a shared formula has its column after the tokens.
        let reference = data.rest;
        let tokens = read_tokens(data)?;
        if tokens.first() != Some(&SHARED_FORMULA_TOKEN) {
            return Some(parse_binary_formula(tokens, BiffVersion::Biff12, address));
        }
        self.last_reference = Some((address, reference.to_vec()));
        Some(
            self.shared_formulas
                .get(reference)
                .cloned()
                .unwrap_or(Formula::Other),
        )
    }
}

fn read_tokens<'a>(data: &mut ByteReader<'a>) -> Option<&'a [u8]> {
    let length = data.read_u32()?;
    data.read_bytes(length as usize)
}
