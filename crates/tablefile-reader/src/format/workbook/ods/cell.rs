//! The `table:table-cell` element of an ods.

use std::ops::Range;

use crate::cell::{Cell, CellAddress};
use crate::format::workbook::formula::{Formula, parse_text_formula};
use crate::format::workbook::package::is_true;
use crate::format::workbook::serial_date::parse_iso_text;
use crate::format::workbook::stored_number::parse_stored_number;
use crate::format::workbook::xml_scanner::{
    ScanStop, TagKind, XmlCursor, XmlTag, parse_count, unescape_text,
};
use crate::limits::Limit;

#[derive(Debug, Clone, Copy, PartialEq)]
enum OdsValueType {
    Number,
    DateOrTime,
    Bool,
    Text,
    Error,
}

/// A cell, whose strings are byte ranges in the text of its row.
pub(super) struct OdsCell {
    /// `None` if the cell has neither a type nor a paragraph.
    value_type: Option<OdsValueType>,
    /// The last of the cell's strings.
    pub value: Range<usize>,
    formula: Option<Range<usize>>,
    /// How many columns the cell is repeated in.
    pub column_count: u32,
    /// How many rows a merged cell covers besides its own.
    pub extra_row_count: u32,
    pub extra_column_count: u32,
}

impl OdsCell {
    /// Reads the cell that `tag` starts, up to its end tag, and appends its strings to `row_text`.
    /// Also returns the name of its style.
    #[inline]
    pub fn from_element<'a>(
        cursor: &mut XmlCursor<'_>,
        tag: &XmlTag<'a>,
        row_text: &mut String,
        size_limit: Limit,
    ) -> Result<(Self, Option<&'a [u8]>), ScanStop> {
        let mut cell = Self {
            value_type: None,
            value: 0..0,
            formula: None,
            column_count: 1,
            extra_row_count: 0,
            extra_column_count: 0,
        };
        let mut is_string = false;
        let mut is_error = false;
        let mut stored = None;
        let mut style_name = None;
        for (name, value) in tag.local_attributes() {
            let parse_positive_count = || parse_count(name, value).map(|count| count.max(1));
            match name {
                // LibreOffice adds a second attribute of this name, in its own namespace.
                b"value-type" => {
                    is_error |= value == b"error";
                    is_string |= value == b"string";
                }
                b"value" => stored = Some((OdsValueType::Number, value)),
                b"date-value" | b"time-value" => stored = Some((OdsValueType::DateOrTime, value)),
                b"boolean-value" => stored = Some((OdsValueType::Bool, value)),
                b"string-value" if !value.is_empty() => stored = Some((OdsValueType::Text, value)),
                b"formula" => {
                    let start = row_text.len();
                    row_text.push_str(&unescape_text(value)?);
                    cell.formula = Some(start..row_text.len());
                }
                b"style-name" => style_name = Some(value),
                b"number-columns-repeated" => cell.column_count = parse_positive_count()?,
                b"number-rows-spanned" => cell.extra_row_count = parse_positive_count()? - 1,
                b"number-columns-spanned" => cell.extra_column_count = parse_positive_count()? - 1,
                _ => {}
            }
        }
        let start = row_text.len();
        read_paragraphs(cursor, tag, row_text, size_limit)?;
        let has_text = row_text.len() > start;
        cell.value_type = match stored {
            _ if is_error && has_text => Some(OdsValueType::Error),
            Some((stored_type, value)) if !is_string || stored_type == OdsValueType::Text => {
                row_text.truncate(start);
                row_text.push_str(&unescape_text(value)?);
                Some(stored_type)
            }
            // The type is optional.
            _ => (has_text || is_string).then_some(OdsValueType::Text),
        };
        cell.value = start..row_text.len();
        Ok((cell, style_name))
    }

    pub fn is_empty(&self) -> bool {
        self.value.is_empty() && self.formula.is_none()
    }

    pub fn parse_value<'a>(&self, row_text: &'a str) -> Option<Cell<'a>> {
        let value = &row_text[self.value.clone()];
        Some(match self.value_type? {
            OdsValueType::Number => parse_stored_number(value.trim().as_bytes())
                .map_or(Cell::Field(value), Cell::Number),
            OdsValueType::DateOrTime => parse_iso_text(value),
            OdsValueType::Bool => Cell::Bool(is_true(value)),
            OdsValueType::Text => Cell::Text(value),
            OdsValueType::Error => Cell::Error(value),
        })
    }

    /// Classifies a formula such as `of:=SUM([.B2:.B8])`.
    pub fn parse_formula(&self, row_text: &str, address: CellAddress) -> Option<Formula> {
        let formula = &row_text[self.formula.clone()?];
        let text = formula.split_once('=').map_or(formula, |(_, text)| text);
        if text.starts_with('"') {
            return Some(parse_text_formula(text, address));
        }
        let a1_text = text.replace("[.", "").replace(":.", ":").replace(']', "");
        Some(parse_text_formula(&a1_text, address))
    }
}

/// Reads up to the end tag of a cell, and joins its own paragraphs, not those of a comment or a shape.
#[inline]
fn read_paragraphs(
    cursor: &mut XmlCursor<'_>,
    cell_tag: &XmlTag<'_>,
    output: &mut String,
    size_limit: Limit,
) -> Result<(), ScanStop> {
    let start = output.len();
    let mut has_paragraph = false;
    while let Some(child) = cursor.read_child(cell_tag)? {
        if !matches!(child.name, b"p" | b"h") {
            cursor.skip_element(&child)?;
            continue;
        }
        if std::mem::replace(&mut has_paragraph, true) {
            output.push('\n');
        }
        let mut depth = usize::from(child.kind == TagKind::Start);
        while depth > 0 {
            cursor.read_characters(output)?;
            let tag = cursor.read_tag()?;
            match (tag.name, tag.kind) {
                (_, TagKind::End) => depth -= 1,
                (b"annotation" | b"ruby-text", _) => {
                    cursor.skip_element(&tag)?;
                    continue;
                }
                (b"s", _) => {
                    let space_count = tag.find_local_attribute(b"c")?;
                    let space_count = space_count.and_then(|text| text.trim().parse().ok());
                    let space_count = space_count.unwrap_or(1_usize);
                    let cell_bytes = space_count.saturating_add(output.len() - start);
                    size_limit.check_count(cell_bytes as u64, "bytes in one cell")?;
                    output.extend(std::iter::repeat_n(' ', space_count));
                }
                (b"tab", _) => output.push('\t'),
                (b"line-break", _) => output.push('\n'),
                _ => {}
            }
            depth += usize::from(tag.kind == TagKind::Start);
        }
    }
    Ok(size_limit.check_count((output.len() - start) as u64, "bytes in one cell")?)
}
