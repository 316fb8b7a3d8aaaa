//! The `<c>` element of a sheet, and the fast path that parses its usual form.

use wide::u8x32;

use super::shared_strings::parse_simple_text;
use crate::cell::{Cell, CellAddress};
use crate::format::workbook::serial_date::parse_iso_text;
use crate::format::workbook::sheet_builder::CellHeader;
use crate::format::workbook::stored_number::parse_stored_number;
use crate::format::workbook::xml_scanner::{ScanStop, decode_utf8, strip_literal};
use crate::limits::MAX_SHEET_COLUMNS;

/// The most digits that always fit in a `u32`.
const MAX_INTEGER_DIGITS: usize = 9;

/// The `t` attribute of a cell.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum XlsxCellType {
    Number,
    SharedString,
    Text,
    Bool,
    Error,
    IsoDate,
}

/// A `<c>` element whose value is not parsed yet.
pub(super) struct XlsxCell<'a> {
    pub header: CellHeader,
    pub cell_type: XlsxCellType,
    pub value: &'a [u8],
}

impl<'a> XlsxCell<'a> {
    /// Parses a value that is not empty and not a shared string.
    #[inline(always)]
    pub fn parse_value(&self) -> Result<Cell<'a>, ScanStop> {
        let value = self.value;
        Ok(match self.cell_type {
            XlsxCellType::Number => match parse_integer_prefix(value) {
                Some((integer, [])) => Cell::Number(integer.into()),
                _ => match parse_stored_number(value) {
                    Some(number) => Cell::Number(number),
                    None => Cell::Field(decode_utf8(value)?),
                },
            },
            XlsxCellType::Bool => {
                Cell::Bool(value != b"0" && !value.eq_ignore_ascii_case(b"false"))
            }
            XlsxCellType::Text | XlsxCellType::SharedString => Cell::Text(decode_utf8(value)?),
            XlsxCellType::Error => Cell::Error(decode_utf8(value)?),
            XlsxCellType::IsoDate => parse_iso_text(decode_utf8(value)?),
        })
    }
}

/// The fast path for a cell in exactly the form that Excel and most libraries write, as nearly all
/// cells are. Returns the cell and the bytes after it.
#[inline(always)]
pub(super) fn parse_canonical_cell(xml: &[u8]) -> Option<(XlsxCell<'_>, &[u8])> {
    let mut rest = strip_literal(xml, b"<c r=\"")?;
    let mut column_number = 0;
    while let [letter @ b'A'..=b'Z', after_letter @ ..] = rest
        && column_number <= MAX_SHEET_COLUMNS
    {
        column_number = column_number * 26 + u32::from(letter - b'A') + 1;
        rest = after_letter;
    }
    let (row, rest) = parse_integer_prefix(rest).filter(|(row, _)| *row > 0)?;
    let (style_index, rest) = match strip_literal(rest, b"\" s=\"") {
        Some(style) => parse_integer_prefix(style)?,
        None => (0, rest),
    };
    let mut cell = XlsxCell {
        header: CellHeader {
            address: CellAddress {
                row,
                column: column_number.checked_sub(1)?,
            },
            style_index: style_index as usize,
        },
        cell_type: XlsxCellType::Number,
        value: b"",
    };
    let rest = match rest {
        [b'"', b'/', b'>', rest @ ..] => return Some((cell, rest)),
        [b'"', b'>', rest @ ..] => rest,
        [
            b'"',
            b' ',
            b't',
            b'=',
            b'"',
            type_code,
            b'"',
            b'>',
            rest @ ..,
        ] => {
            cell.cell_type = match type_code {
                b's' => XlsxCellType::SharedString,
                b'n' => XlsxCellType::Number,
                b'b' => XlsxCellType::Bool,
                _ => return None,
            };
            rest
        }
        _ => {
            let (text, rest) =
                parse_simple_text(rest, b"\" t=\"inlineStr\"><is><t>", b"</t></is></c>")?;
            cell.cell_type = XlsxCellType::Text;
            cell.value = text.as_bytes();
            return Some((cell, rest));
        }
    };
    let content = strip_literal(rest, b"<v>")?;
    // One comparison of 32 bytes finds the end of any number, with no branch on its length. It
    // also stops at whitespace and `&`, which need the general path.
    let lanes = u8x32::from(*content.first_chunk::<32>()?);
    let stops = lanes.simd_eq(u8x32::splat(b'<')) | lanes.min(u8x32::splat(b'&')).simd_eq(lanes);
    let (value, rest) = content.split_at(stops.to_bitmask().trailing_zeros() as usize);
    cell.value = value;
    Some((cell, strip_literal(rest, b"</v></c>")?))
}

/// Parses one to [`MAX_INTEGER_DIGITS`] leading digits. Returns their value and the bytes after them.
#[inline(always)]
pub(super) fn parse_integer_prefix(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let mut number = 0;
    let mut length = 0;
    while let Some(digit @ b'0'..=b'9') = bytes.get(length)
        && length < MAX_INTEGER_DIGITS
    {
        number = number * 10 + u32::from(digit - b'0');
        length += 1;
    }
    if length == 0 {
        return None;
    }
    Some((number, &bytes[length..]))
}
