//! Formulas as postfix tokens, as xls and xlsb store them ([MS-XLS] 2.5.198).

use super::kind::{Formula, FormulaToken};
use crate::cell::{CellAddress, CellRange};
use crate::format::workbook::byte_reader::ByteReader;

/// The first token of a cell that uses a shared formula. The rest identifies that formula.
pub(in crate::format::workbook) const SHARED_FORMULA_TOKEN: u8 = 0x01;
const FUNCTION_SUM: u16 = 4;
const FUNCTION_ROUND: u16 = 27;
const FUNCTION_SUBTOTAL: u16 = 344;
const ATTRIBUTE_SUM: u8 = 0x10;
/// The attributes that only mark a formula as volatile or record its spaces.
const IGNORED_ATTRIBUTES: u8 = 0x41;
const RELATIVE_ROW_FLAG: u16 = 0x8000;
const RELATIVE_COLUMN_FLAG: u16 = 0x4000;

/// The version of the binary file format, which decides the sizes of references and strings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::format::workbook) enum BiffVersion {
    /// The xls of Excel 5 and 95.
    Biff5,
    /// The xls of Excel 97 and later.
    #[default]
    Biff8,
    /// xlsb.
    Biff12,
}

/// Classifies the formula of the cell at `address`.
pub(in crate::format::workbook) fn parse_binary_formula(
    bytes: &[u8],
    version: BiffVersion,
    address: CellAddress,
) -> Formula {
    let mut parser = TokenParser {
        reader: ByteReader::new(bytes),
        version,
        address,
    };
    match parser.read_tokens() {
        Some(tokens) => Formula::from_tokens(&tokens, address),
        None => Formula::Other,
    }
}

struct TokenParser<'a> {
    reader: ByteReader<'a>,
    version: BiffVersion,
    address: CellAddress,
}

impl TokenParser<'_> {
    /// Returns `None` at the first token that is no [`FormulaToken`].
    fn read_tokens(&mut self) -> Option<Vec<FormulaToken>> {
        let mut tokens = Vec::new();
        while let Some(code) = self.reader.read_u8() {
            // Two bits of an operand's code are its class, which does not matter here.
            let code = if code < 0x20 {
                code
            } else {
                code & 0x1F | 0x20
            };
            let token = match code {
                0x03 | 0x12 => FormulaToken::Plus,
                0x04 | 0x13 => FormulaToken::Minus,
                0x05 | 0x06 => FormulaToken::Product,
                // A union, or parentheses.
                0x10 | 0x15 => continue,
                0x17 => FormulaToken::Text(self.read_string()?),
                0x19 => match self.reader.read_array::<3>()? {
                    [ATTRIBUTE_SUM, ..] => FormulaToken::Sum,
                    [flags, ..] if flags & !IGNORED_ATTRIBUTES == 0 => continue,
                    _ => return None,
                },
                0x1D => FormulaToken::Bool(self.reader.read_u8()? != 0),
                0x1E => FormulaToken::Number(self.reader.read_u16()?.into()),
                0x1F => FormulaToken::Number(self.reader.read_f64().filter(|n| n.is_finite())?),
                0x21 => self.read_function()?,
                0x22 => {
                    let _argument_count = self.reader.read_u8()?;
                    self.read_function()?
                }
                0x24 | 0x2C => FormulaToken::Reference(self.read_cell(code == 0x2C)?),
                0x25 | 0x2D => FormulaToken::Reference(self.read_area(code == 0x2D)?),
                // The size of the subexpression that follows.
                0x26 | 0x29 => {
                    self.reader.read_bytes(if code == 0x26 { 6 } else { 2 })?;
                    continue;
                }
                _ => return None,
            };
            tokens.push(token);
        }
        Some(tokens)
    }

    fn read_function(&mut self) -> Option<FormulaToken> {
        match self.reader.read_u16()? {
            FUNCTION_SUM | FUNCTION_SUBTOTAL => Some(FormulaToken::Sum),
            FUNCTION_ROUND => Some(FormulaToken::Round),
            _ => None,
        }
    }

    fn read_string(&mut self) -> Option<String> {
        if self.version == BiffVersion::Biff12 {
            let length = self.reader.read_u16()?;
            return self.reader.read_utf16(length.into());
        }
        let length = usize::from(self.reader.read_u8()?);
        if self.version == BiffVersion::Biff5 {
            // Other text needs the code page, so the stored result is used for it.
            let bytes = self.reader.read_bytes(length)?;
            return bytes
                .is_ascii()
                .then(|| String::from_utf8_lossy(bytes).into_owned());
        }
        if self.reader.read_u8()? & 1 == 1 {
            return self.reader.read_utf16(length);
        }
        Some(encoding_rs::mem::decode_latin1(self.reader.read_bytes(length)?).into_owned())
    }

    fn read_cell(&mut self, is_shared: bool) -> Option<CellRange> {
        let (row, column) = (self.read_row()?, self.read_column()?);
        let first = self.resolve_address(row, column, is_shared);
        Some(CellRange { first, last: first })
    }

    fn read_area(&mut self, is_shared: bool) -> Option<CellRange> {
        let (first_row, last_row) = (self.read_row()?, self.read_row()?);
        let (first_column, last_column) = (self.read_column()?, self.read_column()?);
        Some(CellRange {
            first: self.resolve_address(first_row, first_column, is_shared),
            last: self.resolve_address(last_row, last_column, is_shared),
        })
    }

    fn read_row(&mut self) -> Option<u32> {
        match self.version {
            BiffVersion::Biff5 | BiffVersion::Biff8 => self.reader.read_u16().map(u32::from),
            BiffVersion::Biff12 => self.reader.read_u32(),
        }
    }

    fn read_column(&mut self) -> Option<u16> {
        match self.version {
            BiffVersion::Biff5 => self.reader.read_u8().map(u16::from),
            BiffVersion::Biff8 | BiffVersion::Biff12 => self.reader.read_u16(),
        }
    }

    /// In a shared formula, a relative index is an offset from the cell, modulo the sheet's size.
    fn resolve_address(&self, mut row_index: u32, column: u16, is_shared: bool) -> CellAddress {
        let (flags, row_mask, column_mask) = match self.version {
            BiffVersion::Biff5 => (row_index as u16, 0x3FFF, 0xFF),
            BiffVersion::Biff8 => (column, 0xFFFF, 0xFF),
            BiffVersion::Biff12 => (column, 0xF_FFFF, 0x3FFF),
        };
        let mut column = u32::from(column);
        if is_shared && flags & RELATIVE_ROW_FLAG != 0 {
            row_index = row_index.wrapping_add(self.address.row - 1);
        }
        if is_shared && flags & RELATIVE_COLUMN_FLAG != 0 {
            column = column.wrapping_add(self.address.column);
        }
        CellAddress::from_indexes(row_index & row_mask, column & column_mask)
    }
}
