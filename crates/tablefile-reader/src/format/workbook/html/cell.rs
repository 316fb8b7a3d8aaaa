//! A `td` or `th` element, and its value.

use std::ops::Range;

use super::css::{CellFormat, Style};
use super::tag::HtmlTag;
use crate::cell::{Cell, trim_whitespace};
use crate::format::workbook::serial_date::{DateEpoch, NumberFormatKind};
use crate::format::workbook::stored_number::parse_stored_number;

/// The limit of the HTML standard.
const MAX_COLSPAN: u32 = 1000;

#[derive(Debug, Clone)]
pub(super) struct HtmlCell {
    /// The offsets of the displayed text in the text of the table.
    pub text_range: Range<usize>,
    /// The number that a spreadsheet stored beside the displayed text; NaN if there is none.
    stored_number: f64,
    pub column: u32,
    /// How many rows the cell covers besides its own, unless its row group ends sooner.
    pub extra_row_count: u32,
    pub extra_column_count: u16,
    pub is_merged: bool,
    format: CellFormat,
    /// Whether the displayed text is declared to be the stored number.
    is_declared_number: bool,
    pub is_header: bool,
    pub is_bold: bool,
    /// Whether the text starts inside a link.
    pub is_link: bool,
    pub indent: u8,
}

impl HtmlCell {
    /// A cell with no attributes.
    pub const PLAIN: Self = Self {
        text_range: 0..0,
        stored_number: f64::NAN,
        column: 0,
        extra_row_count: 0,
        extra_column_count: 0,
        is_merged: false,
        format: CellFormat::Value(NumberFormatKind::Number),
        is_declared_number: false,
        is_header: false,
        is_bold: false,
        is_link: false,
        indent: 0,
    };

    /// Excel stores a number in the attribute `x:num`, and LibreOffice in `sdval`, with its format in `sdnum`.
    #[inline]
    pub fn from_tag(tag: &HtmlTag, style: Style) -> Self {
        let is_header = tag.name == b"th";
        let colspan = tag
            .parse_integer("colspan")
            .unwrap_or(1)
            .clamp(1, MAX_COLSPAN);
        // A rowspan of 0 covers the rest of the row group.
        let extra_row_count = tag
            .parse_integer("rowspan")
            .unwrap_or(1_u32)
            .wrapping_sub(1);
        let number_text = tag.find_attribute("x:num").or(tag.find_attribute("sdval"));
        let format = match tag.find_attribute("sdnum") {
            Some(value) => CellFormat::from_code(value.splitn(3, ';').nth(2).unwrap_or_default()),
            None if tag.find_attribute("x:str").is_some() => CellFormat::Text,
            None => style.format.unwrap_or(Self::PLAIN.format),
        };
        Self {
            stored_number: number_text
                .and_then(|text| parse_stored_number(text.as_bytes()))
                .unwrap_or(f64::NAN),
            extra_row_count,
            extra_column_count: (colspan - 1) as u16,
            is_merged: !style.is_unmerged,
            format,
            is_declared_number: number_text == Some(""),
            is_header,
            is_bold: is_header || style.is_bold == Some(true),
            indent: style.indent.unwrap_or(0),
            ..Self::PLAIN
        }
    }

    /// Returns the value of this cell, which displays `text`.
    #[inline]
    pub fn parse_value<'a>(&self, text: &'a str, epoch: DateEpoch) -> Cell<'a> {
        let text = trim_whitespace(text);
        let kind = match self.format {
            CellFormat::Text => return Cell::Text(text),
            CellFormat::Unknown => return Cell::Field(text),
            CellFormat::Value(kind) => kind,
        };
        let number = if self.is_declared_number && kind == NumberFormatKind::Number {
            parse_stored_number(text.as_bytes())
        } else {
            Some(self.stored_number).filter(|number| !number.is_nan())
        };
        // A format such as `00000` displays a code, whose zeros the number lacks.
        let is_code = || {
            text.len() > 1
                && text.starts_with('0')
                && text.bytes().all(|byte| byte.is_ascii_digit())
        };
        match number {
            Some(number) if !is_code() => kind.convert_number(number, epoch),
            _ => Cell::Field(text),
        }
    }
}
