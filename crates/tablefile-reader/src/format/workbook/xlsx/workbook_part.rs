//! The workbook part of an xlsx, and the small parts that it refers to.

use quick_xml::events::BytesStart;

use super::shared_strings::decode_xstring;
use super::styles::read_styles;
use crate::cell::{CellRange, DefinedTable};
use crate::error::Result;
use crate::format::traits::SheetInfo;
use crate::format::workbook::backend::no_sheets_error;
use crate::format::workbook::cell_style::StyleTable;
use crate::format::workbook::package::{
    PartReader, Relationship, find_target, is_true, parse_attribute, read_attribute,
    resolve_related_part,
};
use crate::format::workbook::serial_date::DateEpoch;

const DEFAULT_WORKBOOK_PART: &str = "xl/workbook.xml";

pub(super) struct XlsxWorkbook {
    pub sheets: Vec<SheetInfo>,
    /// For each sheet, the name of its part; empty if the sheet has none.
    pub sheet_parts: Vec<String>,
    /// The index of the shared strings part in the archive.
    pub shared_strings_index: Option<usize>,
    pub styles: StyleTable,
    /// Whether the workbook asks to be calculated on load, or lacks the calculation properties that
    /// every spreadsheet application writes.
    pub needs_calculation: bool,
}

impl XlsxWorkbook {
    pub fn from_parts(parts: &mut PartReader) -> Result<Self> {
        let root_relationships = parts.read_relationships("")?;
        let workbook_part =
            find_target(&root_relationships, "officeDocument").unwrap_or(DEFAULT_WORKBOOK_PART);
        let relationships = parts.read_relationships(workbook_part)?;

        let mut sheets = Vec::new();
        let mut sheet_parts = Vec::new();
        let mut epoch = DateEpoch::Year1900;
        let mut needs_calculation = true;
        parts.visit_elements(workbook_part, |ancestors, element| {
            let has_flag = |name| read_attribute(element, name).is_some_and(|flag| is_true(&flag));
            match (ancestors, element.local_name().into_inner()) {
                ([.., "sheets"], "sheet") => {
                    let id = read_attribute(element, "id");
                    let relationship = relationships
                        .iter()
                        .find(|relationship| Some(&relationship.id) == id.as_ref());
                    sheets.push(parse_sheet_element(element, relationship));
                    sheet_parts.push(
                        relationship
                            .map(|found| found.target.clone())
                            .unwrap_or_default(),
                    );
                }
                (_, "workbookPr") if has_flag("date1904") => epoch = DateEpoch::Year1904,
                (_, "calcPr") => needs_calculation = has_flag("fullCalcOnLoad"),
                _ => {}
            }
        })?;
        if sheets.is_empty() {
            return Err(no_sheets_error());
        }

        let shared_strings_part =
            resolve_related_part(workbook_part, &relationships, "sharedStrings");
        let styles_part = resolve_related_part(workbook_part, &relationships, "styles");
        Ok(Self {
            sheets,
            sheet_parts,
            shared_strings_index: parts.find_index(&shared_strings_part),
            styles: StyleTable::new(&read_styles(parts, &styles_part)?, epoch),
            needs_calculation,
        })
    }
}

/// Reads the tables that are defined on the sheet in `sheet_part`.
pub(super) fn read_defined_tables(
    parts: &mut PartReader,
    sheet_part: &str,
) -> Result<Vec<DefinedTable>> {
    let mut tables = Vec::new();
    for relationship in parts.read_relationships(sheet_part)? {
        if relationship.type_name == "table" {
            parts.visit_elements(&relationship.target, |_, element| {
                if element.local_name().into_inner() == "table" {
                    tables.extend(parse_table_element(element));
                }
            })?;
        }
    }
    Ok(tables)
}

fn parse_table_element(element: &BytesStart<'_>) -> Option<DefinedTable> {
    Some(DefinedTable {
        name: read_attribute(element, "displayName").or_else(|| read_attribute(element, "name"))?,
        range: CellRange::from_a1(&read_attribute(element, "ref")?)?,
        has_header_row: parse_attribute(element, "headerRowCount").unwrap_or(1_u32) > 0,
        has_totals_row: parse_attribute(element, "totalsRowCount").unwrap_or(0_u32) > 0,
    })
}

fn parse_sheet_element(element: &BytesStart<'_>, relationship: Option<&Relationship>) -> SheetInfo {
    SheetInfo {
        name: decode_xstring(&read_attribute(element, "name").unwrap_or_default()).into_owned(),
        hidden: read_attribute(element, "state").is_some_and(|state| state != "visible"),
        has_cells: relationship.is_none_or(|relationship| relationship.type_name == "worksheet"),
    }
}
