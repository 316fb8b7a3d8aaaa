//! The backend for xlsb: the package of an xlsx, with the records of [MS-XLSB] in place of XML.

mod record;
mod sheet;

use std::sync::Arc;

use self::record::{open_records, read_range, read_string, visit_records};
use self::sheet::read_sheet;
use super::backend::{ReadExtent, WorkbookReader, missing_sheet_part_error};
use super::byte_reader::ByteReader;
use super::cell_style::{MIN_BOLD_WEIGHT, StyleDefinitions, StyleRecord, StyleTable};
use super::package::{PartReader, find_target};
use super::serial_date::{DateEpoch, NumberFormatKind};
use super::sheet_builder::SheetBuilder;
use crate::cell::{DefinedTable, GridBuilder, SharedStrings};
use crate::error::Result;
use crate::format::traits::SheetInfo;
use crate::limits::{Limit, Limits};

pub(super) const WORKBOOK_PART: &str = "xl/workbook.bin";

const SHARED_STRING: u32 = 19;
const FONT: u32 = 43;
const NUMBER_FORMAT: u32 = 44;
const CELL_STYLE: u32 = 47;
const WORKBOOK_PROPERTIES: u32 = 153;
const SHEET: u32 = 156;
const CALCULATION_PROPERTIES: u32 = 157;
const BEGIN_TABLE: u32 = 343;
const BEGIN_CELL_STYLES: u32 = 617;
const END_CELL_STYLES: u32 = 618;

pub(super) struct XlsbReader {
    parts: PartReader,
    sheets: Vec<SheetInfo>,
    /// For each sheet, the name of its part; empty if the sheet has none.
    sheet_parts: Vec<String>,
    styles: StyleTable,
    shared_strings: Arc<SharedStrings>,
    needs_calculation: bool,
    limits: Limits,
}

impl XlsbReader {
    pub fn new(mut parts: PartReader, limits: Limits) -> Result<Self> {
        let size_limit = limits.cell_bytes;
        let relationships = parts.read_relationships(WORKBOOK_PART)?;
        let (mut sheets, mut sheet_parts) = (Vec::new(), Vec::new());
        let mut epoch = DateEpoch::Year1900;
        let mut needs_calculation = false;
        visit_records(&mut parts, WORKBOOK_PART, size_limit, |id, data| {
            match id {
                WORKBOOK_PROPERTIES if data.read_u8()? & 1 == 1 => epoch = DateEpoch::Year1904,
                CALCULATION_PROPERTIES => needs_calculation = data.rest.get(24)? & 1 == 1,
                SHEET => {
                    let (visibility, _tab_id) = (data.read_u32()?, data.read_u32()?);
                    let relationship_id = read_string(data)?;
                    let relationship = relationships
                        .iter()
                        .find(|found| found.id == relationship_id);
                    sheet_parts.push(
                        relationship
                            .map(|found| found.target.clone())
                            .unwrap_or_default(),
                    );
                    sheets.push(SheetInfo {
                        name: read_string(data)?,
                        hidden: visibility != 0,
                        has_cells: relationship.is_none_or(|found| found.type_name == "worksheet"),
                    });
                }
                _ => {}
            }
            Some(())
        })?;

        let strings_part =
            find_target(&relationships, "sharedStrings").unwrap_or("xl/sharedstrings.bin");
        let mut shared_strings = SharedStrings::default();
        visit_records(&mut parts, strings_part, size_limit, |id, data| {
            if id == SHARED_STRING {
                let _flags = data.read_u8()?;
                shared_strings.push_string(&read_string(data)?);
            }
            Some(())
        })?;

        let styles_part = find_target(&relationships, "styles").unwrap_or("xl/styles.bin");
        let styles = StyleTable::new(&read_styles(&mut parts, styles_part, size_limit)?, epoch);
        Ok(Self {
            parts,
            sheets,
            sheet_parts,
            styles,
            shared_strings: Arc::new(shared_strings),
            needs_calculation,
            limits,
        })
    }

    fn read_defined_tables(&mut self, sheet_index: usize) -> Result<Vec<DefinedTable>> {
        let mut tables = Vec::new();
        for relationship in self
            .parts
            .read_relationships(&self.sheet_parts[sheet_index])?
        {
            if relationship.type_name == "table" {
                visit_records(
                    &mut self.parts,
                    &relationship.target,
                    self.limits.cell_bytes,
                    |id, data| {
                        if id == BEGIN_TABLE {
                            tables.push(read_table(data)?);
                        }
                        Some(())
                    },
                )?;
            }
        }
        Ok(tables)
    }
}

impl WorkbookReader for XlsbReader {
    fn sheets(&self) -> &[SheetInfo] {
        &self.sheets
    }

    fn epoch(&self) -> DateEpoch {
        self.styles.epoch
    }

    fn read_cells(&mut self, sheet_index: usize, extent: ReadExtent) -> Result<GridBuilder> {
        let mut builder = SheetBuilder::new(&self.styles, Arc::clone(&self.shared_strings));
        builder.needs_calculation = self.needs_calculation;
        let part_name = &self.sheet_parts[sheet_index];
        let records = open_records(&mut self.parts, part_name, self.limits.cell_bytes)?
            .ok_or_else(missing_sheet_part_error)?;
        let mut grid = read_sheet(records, builder, extent, self.limits.cells)?;
        // Tables are only evidence about the layout, so a damaged definition fails nothing.
        grid.formatting.defined_tables = self.read_defined_tables(sheet_index).unwrap_or_default();
        Ok(grid)
    }
}

fn read_styles(
    parts: &mut PartReader,
    part_name: &str,
    size_limit: Limit,
) -> Result<StyleDefinitions> {
    let mut styles = StyleDefinitions::default();
    let mut is_in_cell_styles = false;
    visit_records(parts, part_name, size_limit, |id, data| {
        match id {
            NUMBER_FORMAT => {
                let format_id = data.read_u16()?.into();
                let kind = NumberFormatKind::from_format_code(&read_string(data)?);
                styles.custom_formats.insert(format_id, kind);
            }
            FONT => {
                data.read_bytes(4)?;
                styles.bold_fonts.push(data.read_u16()? >= MIN_BOLD_WEIGHT);
            }
            BEGIN_CELL_STYLES | END_CELL_STYLES => is_in_cell_styles = id == BEGIN_CELL_STYLES,
            CELL_STYLE if is_in_cell_styles => {
                let _parent_index = data.read_u16()?;
                styles.records.push(StyleRecord {
                    format_id: data.read_u16()?.into(),
                    font_index: data.read_u16()?.into(),
                    indent: *data.rest.get(5)?,
                });
            }
            _ => {}
        }
        Some(())
    })?;
    Ok(styles)
}

/// Reads a `BrtBeginList` record.
fn read_table(data: &mut ByteReader<'_>) -> Option<DefinedTable> {
    let range = read_range(data)?;
    data.read_bytes(8)?;
    let (header_row_count, totals_row_count) = (data.read_u32()?, data.read_u32()?);
    data.read_bytes(32)?;
    let _internal_name = read_string(data)?;
    Some(DefinedTable {
        name: read_string(data)?,
        range,
        has_header_row: header_row_count > 0,
        has_totals_row: totals_row_count > 0,
    })
}
