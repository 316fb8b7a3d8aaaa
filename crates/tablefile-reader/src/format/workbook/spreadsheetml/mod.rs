//! The backend for SpreadsheetML 2003, which Excel calls XML Spreadsheet: one XML file with all sheets.

mod sheet;
mod styles;
mod value;

use std::io::{Seek, SeekFrom};

use self::sheet::read_sheet;
use self::styles::NamedStyles;
use super::backend::{ReadExtent, WorkbookReader, no_sheets_error};
use super::cell_style::StyleTable;
use super::formula::convert_r1c1_to_a1;
use super::serial_date::DateEpoch;
use super::xml_outline::{OutlineElement, Traversal, visit_outline};
use super::xml_scanner::ScanStop;
use crate::cell::{CellAddress, CellRange, GridBuilder};
use crate::error::Result;
use crate::format::markup::{decode_markup, find_xml_encoding};
use crate::format::traits::{ReadContext, SheetInfo};
use crate::input_file::InputFile;
use crate::limits::Limits;

/// The number of ancestors of a worksheet's own children.
const SHEET_CHILD_DEPTH: usize = 2;

pub(super) struct SpreadsheetMlReader {
    /// The input as UTF-8.
    file: InputFile,
    outline: WorkbookOutline,
    style_table: StyleTable,
    limits: Limits,
}

/// Everything but the cells.
#[derive(Default)]
struct WorkbookOutline {
    sheets: Vec<SheetInfo>,
    layouts: Vec<SheetLayout>,
    styles: NamedStyles,
    epoch: DateEpoch,
}

#[derive(Default)]
struct SheetLayout {
    /// The offset of each `Table` element. Excel writes at most one.
    table_offsets: Vec<u64>,
    is_frozen: bool,
    split_row_count: u32,
    filter_range: Option<CellRange>,
}

impl SpreadsheetMlReader {
    pub fn new(file: &InputFile, context: ReadContext<'_>) -> Result<Self> {
        let label = find_xml_encoding(&file.read_head()?);
        let file = decode_markup(file, label.as_deref(), context)?;
        let limits = context.options.limits;
        let mut outline = WorkbookOutline::default();
        visit_outline(file.open_handle()?, limits.cell_bytes, |element| {
            outline.parse_element(element)
        })?;
        if outline.sheets.is_empty() {
            return Err(no_sheets_error());
        }
        Ok(Self {
            file,
            style_table: outline.styles.to_style_table(outline.epoch),
            outline,
            limits,
        })
    }
}

impl WorkbookReader for SpreadsheetMlReader {
    fn sheets(&self) -> &[SheetInfo] {
        &self.outline.sheets
    }

    fn epoch(&self) -> DateEpoch {
        self.outline.epoch
    }

    fn read_cells(&mut self, sheet_index: usize, extent: ReadExtent) -> Result<GridBuilder> {
        let layout = &self.outline.layouts[sheet_index];
        let tables = layout.table_offsets.iter().map(|offset| {
            let mut xml = self.file.open_handle()?;
            xml.seek(SeekFrom::Start(*offset))
                .map_err(|source| self.file.io_error(&source))?;
            Ok(xml)
        });
        let styles = &self.outline.styles;
        let mut grid = read_sheet(tables, styles, &self.style_table, extent, self.limits)?;
        grid.formatting.filter_range = layout.filter_range;
        if layout.is_frozen {
            grid.formatting.frozen_row_count = layout.split_row_count;
        }
        Ok(grid)
    }
}

impl WorkbookOutline {
    fn parse_element(&mut self, element: &OutlineElement<'_>) -> Result<Traversal, ScanStop> {
        let tag = &element.tag;
        match (tag.name, self.sheets.last_mut(), self.layouts.last_mut()) {
            (b"Date1904", ..) => self.epoch = DateEpoch::Year1904,
            (b"Worksheet", ..) => {
                let default_name = || format!("Sheet{}", self.sheets.len() + 1);
                let name = tag.find_local_attribute(b"Name")?;
                self.sheets.push(SheetInfo {
                    name: name.map_or_else(default_name, Into::into),
                    hidden: false,
                    has_cells: true,
                });
                self.layouts.push(SheetLayout::default());
            }
            (b"Table", _, Some(layout)) if element.depth == SHEET_CHILD_DEPTH => {
                layout.table_offsets.push(element.offset);
                return Ok(Traversal::Skip);
            }
            (b"Visible", Some(sheet), _) => sheet.hidden |= element.read_text()?.contains("Hidden"),
            (b"FreezePanes", _, Some(layout)) => layout.is_frozen = true,
            (b"SplitHorizontal", _, Some(layout)) => {
                layout.split_row_count = element.read_text()?.trim().parse().unwrap_or(0);
            }
            (b"AutoFilter", _, Some(layout)) => {
                let range = tag.find_local_attribute(b"Range")?.unwrap_or_default();
                let origin = CellAddress::from_indexes(0, 0);
                layout.filter_range = CellRange::from_a1(&convert_r1c1_to_a1(&range, origin));
            }
            _ => self.styles.parse_element(tag)?,
        }
        Ok(Traversal::Enter)
    }
}
