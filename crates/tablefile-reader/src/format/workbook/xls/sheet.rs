//! The substream of one xls worksheet.

use std::collections::HashMap;
use std::sync::Arc;

use super::globals::XlsGlobals;
use super::record::{XlsRecord, XlsString, visit_records};
use crate::cell::{Cell, CellAddress, CellRange, DefinedTable, GridBuilder};
use crate::error::Result;
use crate::format::workbook::byte_reader::ByteReader;
use crate::format::workbook::formula::{SHARED_FORMULA_TOKEN, parse_binary_formula};
use crate::format::workbook::sheet_builder::{CellHeader, SheetBuilder};
use crate::limits::MAX_SHEET_COLUMNS;

const FORMULA: u16 = 0x0006;
const PANE: u16 = 0x0041;
const UNCALCULATED: u16 = 0x005E;
const FILTER_INFO: u16 = 0x009D;
const RK_NUMBERS: u16 = 0x00BD;
const RICH_LABEL: u16 = 0x00D6;
const MERGED_CELLS: u16 = 0x00E5;
const SHARED_LABEL: u16 = 0x00FD;
const NUMBER: u16 = 0x0203;
const LABEL: u16 = 0x0204;
const BOOL_OR_ERROR: u16 = 0x0205;
const FORMULA_STRING: u16 = 0x0207;
const ROW: u16 = 0x0208;
const WINDOW: u16 = 0x023E;
const RK_NUMBER: u16 = 0x027E;
const SHARED_FORMULA: u16 = 0x04BC;
const TABLE: u16 = 0x0872;
const TABLE_2007: u16 = 0x0878;

const FROZEN_WINDOW_FLAG: u16 = 0x0008;
const CALCULATE_ON_LOAD_FLAG: u16 = 0x0002;

enum XlsValue<'a> {
    Stored(Cell<'static>),
    String(XlsString<'a>),
    SharedString(usize),
}

struct XlsCell<'a> {
    header: CellHeader,
    value: XlsValue<'a>,
    formula_tokens: Option<&'a [u8]>,
}

struct SheetParser<'a> {
    globals: &'a XlsGlobals,
    sheet_index: usize,
    builder: SheetBuilder<'a>,
    /// In file order, which need not be the order of their addresses.
    cells: Vec<XlsCell<'a>>,
    /// The tokens of each shared formula, by the tokens that refer to it.
    shared_formulas: HashMap<&'a [u8], &'a [u8]>,
    /// The number of rows above the first visible one, while a frozen window awaits its pane.
    frozen_window_offset: Option<u32>,
}

/// Reads the worksheet at the start of `stream`.
pub(super) fn read_sheet(
    stream: &[u8],
    globals: &XlsGlobals,
    sheet_index: usize,
) -> Result<GridBuilder> {
    let mut parser = SheetParser {
        globals,
        sheet_index,
        builder: SheetBuilder::new(&globals.styles, Arc::clone(&globals.shared_strings)),
        cells: Vec::new(),
        shared_formulas: HashMap::new(),
        frozen_window_offset: None,
    };
    visit_records(stream, |record| parser.parse_record(record))?;
    let mut cells = std::mem::take(&mut parser.cells);
    cells.sort_by_key(|cell| cell.header.address);
    // As in Excel, the last of several records for one address wins.
    for records in cells.chunk_by(|left, right| left.header.address == right.header.address) {
        parser.store_cell(&records[records.len() - 1])?;
    }
    Ok(parser.builder.into_grid())
}

impl<'a> SheetParser<'a> {
    fn parse_record(&mut self, record: &mut XlsRecord<'a>) -> Option<()> {
        let data = &mut record.data;
        match record.id {
            NUMBER | RK_NUMBER | SHARED_LABEL | BOOL_OR_ERROR | LABEL | RICH_LABEL => {
                let header = read_cell_header(data)?;
                let value = self.read_value(record)?;
                self.add_cell(header, value, None)?;
            }
            RK_NUMBERS => {
                let mut address = read_address(data)?;
                // The record ends with the index of its last column.
                while data.rest.len() > 2 {
                    let style_index = data.read_u16()?.into();
                    let value = XlsValue::Stored(Cell::Number(data.read_rk_number()?));
                    self.add_cell(
                        CellHeader {
                            address,
                            style_index,
                        },
                        value,
                        None,
                    )?;
                    address.column += 1;
                }
            }
            FORMULA => self.parse_formula(data)?,
            FORMULA_STRING => {
                let value = self.read_value(record)?;
                self.cells
                    .last_mut()
                    .filter(|cell| cell.formula_tokens.is_some())?
                    .value = value;
            }
            SHARED_FORMULA => {
                data.read_bytes(8)?;
                let length = data.read_u16()?;
                let reference = self.cells.last()?.formula_tokens?;
                self.shared_formulas
                    .insert(reference, data.read_bytes(length.into())?);
            }
            UNCALCULATED => self.builder.needs_calculation = true,
            MERGED_CELLS => {
                for _ in 0..data.read_u16()? {
                    let range = read_range(&mut ByteReader::new(data.read_bytes(8)?));
                    self.builder.grid.merged_ranges.extend(range);
                }
            }
            // Formatting is only evidence, so a malformed record of it fails nothing.
            _ => _ = self.parse_formatting(record),
        }
        Some(())
    }

    fn parse_formatting(&mut self, record: &mut XlsRecord<'_>) -> Option<()> {
        let data = &mut record.data;
        let formatting = &mut self.builder.grid.formatting;
        match record.id {
            ROW => {
                let row = u32::from(data.read_u16()?) + 1;
                self.builder
                    .set_outline_level(row, data.rest.get(10)? & 0x07);
            }
            WINDOW if data.read_u16()? & FROZEN_WINDOW_FLAG != 0 => {
                self.frozen_window_offset = Some(data.read_u16()?.into());
            }
            PANE => {
                let offset = self.frozen_window_offset.take()?;
                let _column_count = data.read_u16()?;
                let row_count = data.read_u16().filter(|count| *count > 0)?;
                formatting.frozen_row_count = offset + u32::from(row_count);
            }
            // The name of a filter's range outlives the filter; this record does not.
            FILTER_INFO => {
                formatting.filter_range =
                    self.globals.filter_ranges.get(&self.sheet_index).copied();
            }
            TABLE | TABLE_2007 => formatting.defined_tables.push(read_table(record)?),
            _ => {}
        }
        Some(())
    }

    /// Reads the value of a record that has one, after its cell header.
    fn read_value(&self, record: &mut XlsRecord<'a>) -> Option<XlsValue<'a>> {
        let data = &mut record.data;
        Some(match record.id {
            NUMBER => XlsValue::Stored(Cell::Number(data.read_f64()?)),
            RK_NUMBER => XlsValue::Stored(Cell::Number(data.read_rk_number()?)),
            SHARED_LABEL => XlsValue::SharedString(data.read_u32()? as usize),
            BOOL_OR_ERROR if *data.rest.get(1)? == 0 => {
                XlsValue::Stored(Cell::Bool(data.read_u8()? != 0))
            }
            BOOL_OR_ERROR => XlsValue::Stored(data.read_error_cell()?),
            _ => {
                let length = data.read_u16()?;
                XlsValue::String(record.read_string(length.into(), self.globals.version)?)
            }
        })
    }

    fn parse_formula(&mut self, data: &mut ByteReader<'a>) -> Option<()> {
        let header = read_cell_header(data)?;
        let result = match data.read_array()? {
            [1, _, value, _, _, _, 0xFF, 0xFF] => Cell::Bool(value != 0),
            [2, _, code, _, _, _, 0xFF, 0xFF] => ByteReader::new(&[code]).read_error_cell()?,
            // Text that is not empty follows in a record of its own.
            [.., 0xFF, 0xFF] => Cell::Text(""),
            bytes => Cell::Number(f64::from_le_bytes(bytes)),
        };
        self.builder.needs_calculation |= data.read_u16()? & CALCULATE_ON_LOAD_FLAG != 0;
        data.read_bytes(4)?;
        let tokens = data
            .read_u16()
            .and_then(|length| data.read_bytes(length.into()));
        self.add_cell(
            header,
            XlsValue::Stored(result),
            Some(tokens.unwrap_or_default()),
        )
    }

    fn add_cell(
        &mut self,
        header: CellHeader,
        value: XlsValue<'a>,
        formula_tokens: Option<&'a [u8]>,
    ) -> Option<()> {
        self.cells.push(XlsCell {
            header,
            value,
            formula_tokens,
        });
        (header.address.column < MAX_SHEET_COLUMNS).then_some(())
    }

    fn store_cell(&mut self, cell: &XlsCell<'_>) -> Result<()> {
        let address = cell.header.address;
        let text;
        let value = match &cell.value {
            XlsValue::SharedString(index) => {
                return self.builder.push_shared_string(cell.header, *index);
            }
            XlsValue::Stored(value) => *value,
            XlsValue::String(string) => {
                text = string
                    .decode_text(self.globals.encoding)
                    .map_err(|error| error.with_context(format!("cell {address}")))?;
                Cell::Text(&text)
            }
        };
        let Some(mut tokens) = cell.formula_tokens else {
            self.builder.push_cell(cell.header, value);
            return Ok(());
        };
        if tokens.first() == Some(&SHARED_FORMULA_TOKEN) {
            tokens = self.shared_formulas.get(tokens).unwrap_or(&tokens);
        }
        let formula = parse_binary_formula(tokens, self.globals.version, address);
        self.builder
            .push_formula(cell.header, &formula, Some(value));
        Ok(())
    }
}

fn read_address(data: &mut ByteReader<'_>) -> Option<CellAddress> {
    Some(CellAddress::from_indexes(
        data.read_u16()?.into(),
        data.read_u16()?.into(),
    ))
}

fn read_cell_header(data: &mut ByteReader<'_>) -> Option<CellHeader> {
    Some(CellHeader {
        address: read_address(data)?,
        style_index: data.read_u16()?.into(),
    })
}

fn read_range(data: &mut ByteReader<'_>) -> Option<CellRange> {
    let (first_row, last_row) = (data.read_u16()?, data.read_u16()?);
    CellRange::from_corners(
        CellAddress::from_indexes(first_row.into(), data.read_u16()?.into()),
        CellAddress::from_indexes(last_row.into(), data.read_u16()?.into()),
    )
}

/// Reads a `Feature11` record ([MS-XLS] 2.4.114), whose data is a `TableFeatureType`.
fn read_table(record: &mut XlsRecord<'_>) -> Option<DefinedTable> {
    let data = &mut record.data;
    data.read_bytes(4)?;
    let range = read_range(data)?;
    data.read_bytes(7)?;
    let range_count = usize::from(data.read_u16()?);
    data.read_bytes(6 + 8 * range_count + 8)?;
    let (header_row_count, totals_row_count) = (data.read_u32()?, data.read_u32()?);
    data.read_bytes(48)?;
    let name_length = data.read_u16()?;
    Some(DefinedTable {
        name: record.read_unicode_string(name_length.into())?,
        range,
        has_header_row: header_row_count > 0,
        has_totals_row: totals_row_count > 0,
    })
}
