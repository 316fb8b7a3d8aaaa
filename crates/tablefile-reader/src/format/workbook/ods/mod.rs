//! The backend for ods, the spreadsheet of OpenDocument.

mod cell;
mod sheet;
mod styles;

use std::io::{self, Read};

use self::sheet::read_sheet;
use self::styles::{OdsStyles, StyleParser};
use super::backend::{
    ReadExtent, WorkbookReader, corrupt_workbook_error, encrypted_workbook_error,
    missing_sheet_part_error, no_sheets_error,
};
use super::package::{PartReader, get_part_size, open_part};
use super::serial_date::DateEpoch;
use super::xml_outline::{Traversal, visit_outline};
use crate::cell::GridBuilder;
use crate::error::Result;
use crate::format::traits::SheetInfo;
use crate::limits::Limits;

/// The part that holds all sheets.
pub(super) const CONTENT_PART: &str = "content.xml";

pub(super) struct OdsReader {
    parts: PartReader,
    content_index: usize,
    sheets: Vec<SheetInfo>,
    /// For each sheet, the offset of its element in the content part.
    sheet_offsets: Vec<u64>,
    styles: OdsStyles,
    limits: Limits,
}

impl OdsReader {
    pub fn new(mut parts: PartReader, limits: Limits) -> Result<Self> {
        let mut is_encrypted = false;
        parts.visit_elements("meta-inf/manifest.xml", |_, element| {
            is_encrypted |= element.local_name().into_inner() == "encryption-data";
        })?;
        if is_encrypted {
            return Err(encrypted_workbook_error());
        }
        let mut styles = StyleParser::default();
        if let Some(index) = parts.find_index("styles.xml") {
            let xml = open_part(&mut parts.archive, index)?;
            visit_outline(xml, limits.cell_bytes, |element| {
                styles.parse_element(&element.tag);
                Ok(Traversal::Enter)
            })?;
        }

        let content_index = parts
            .find_index(CONTENT_PART)
            .ok_or_else(missing_sheet_part_error)?;
        let xml = open_part(&mut parts.archive, content_index)?;
        let (mut sheets, mut sheet_offsets) = (Vec::new(), Vec::new());
        let mut is_spreadsheet = false;
        visit_outline(xml, limits.cell_bytes, |element| {
            match element.tag.name {
                b"spreadsheet" => is_spreadsheet = true,
                b"table" if is_spreadsheet => {
                    let name = element.tag.find_local_attribute(b"name")?;
                    sheet_offsets.push(element.offset);
                    sheets.push(SheetInfo {
                        name: name.unwrap_or_default().into(),
                        hidden: styles.is_hidden_sheet(&element.tag),
                        has_cells: true,
                    });
                    return Ok(Traversal::Skip);
                }
                // A link to another document caches its cells in a table, which is no sheet.
                b"dde-links" => return Ok(Traversal::Skip),
                _ => styles.parse_element(&element.tag),
            }
            Ok(Traversal::Enter)
        })?;
        if sheets.is_empty() {
            return Err(no_sheets_error());
        }
        Ok(Self {
            parts,
            content_index,
            sheets,
            sheet_offsets,
            styles: styles.into_styles(),
            limits,
        })
    }
}

impl WorkbookReader for OdsReader {
    fn sheets(&self) -> &[SheetInfo] {
        &self.sheets
    }

    fn epoch(&self) -> DateEpoch {
        self.styles.table.epoch
    }

    fn read_cells(&mut self, sheet_index: usize, extent: ReadExtent) -> Result<GridBuilder> {
        let content_bytes = get_part_size(&self.parts.archive, self.content_index);
        let mut xml = open_part(&mut self.parts.archive, self.content_index)?;
        let mut earlier_xml = xml.by_ref().take(self.sheet_offsets[sheet_index]);
        io::copy(&mut earlier_xml, &mut io::sink()).map_err(corrupt_workbook_error)?;
        read_sheet(xml, content_bytes, &self.styles, extent, self.limits)
    }
}
