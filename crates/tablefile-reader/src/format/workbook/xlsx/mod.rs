//! The backend for xlsx and xlsm.
//!
//! The two large kinds of part, sheets and shared strings, are read by this module's scanner,
//! which is several times faster than an XML library. The small parts are read by quick-xml.

mod cell_element;
mod shared_strings;
mod sheet_scanner;
mod styles;
mod workbook_part;

use std::sync::Arc;

use self::shared_strings::read_shared_strings;
use self::sheet_scanner::scan_sheet;
use self::workbook_part::{XlsxWorkbook, read_defined_tables};
use super::backend::{ReadExtent, WorkbookReader, missing_sheet_part_error};
use super::package::{PartReader, PrefetchReader, get_part_size, open_part};
use super::serial_date::DateEpoch;
use crate::cell::{GridBuilder, SharedStrings};
use crate::container::open_zip;
use crate::error::Result;
use crate::format::traits::SheetInfo;
use crate::input_file::InputFile;
use crate::limits::Limits;

/// A sheet with at least this much XML is inflated on a separate thread.
const MIN_PREFETCH_BYTES: u64 = 4 << 20;

pub(super) struct XlsxReader<'a> {
    file: &'a InputFile,
    parts: PartReader,
    workbook: XlsxWorkbook,
    /// Loaded on first use.
    shared_strings: Option<Arc<SharedStrings>>,
    limits: Limits,
}

impl<'a> XlsxReader<'a> {
    pub fn new(file: &'a InputFile, mut parts: PartReader, limits: Limits) -> Result<Self> {
        let workbook = XlsxWorkbook::from_parts(&mut parts)?;
        Ok(Self {
            file,
            parts,
            workbook,
            shared_strings: None,
            limits,
        })
    }

    fn load_shared_strings(&mut self) -> Result<Arc<SharedStrings>> {
        if self.shared_strings.is_none()
            && let Some(part_index) = self.workbook.shared_strings_index
        {
            let xml = open_part(&mut self.parts.archive, part_index)?;
            self.shared_strings = Some(Arc::new(read_shared_strings(xml, self.limits.cell_bytes)?));
        }
        Ok(self.shared_strings.clone().unwrap_or_default())
    }

    fn scan_part(&mut self, part_index: usize, extent: ReadExtent) -> Result<GridBuilder> {
        if extent == ReadExtent::FirstRows
            || get_part_size(&self.parts.archive, part_index) < MIN_PREFETCH_BYTES
        {
            let shared_strings = self.load_shared_strings()?;
            let xml = open_part(&mut self.parts.archive, part_index)?;
            return scan_sheet(xml, &self.workbook, shared_strings, extent, self.limits);
        }
        let archive = open_zip(self.file)?;
        std::thread::scope(|scope| {
            // Started first, so that the sheet inflates while the shared strings load.
            let xml = PrefetchReader::new(scope, archive, part_index);
            let shared_strings = self.load_shared_strings()?;
            scan_sheet(xml, &self.workbook, shared_strings, extent, self.limits)
        })
    }
}

impl WorkbookReader for XlsxReader<'_> {
    fn sheets(&self) -> &[SheetInfo] {
        &self.workbook.sheets
    }

    fn epoch(&self) -> DateEpoch {
        self.workbook.styles.epoch
    }

    fn read_cells(&mut self, sheet_index: usize, extent: ReadExtent) -> Result<GridBuilder> {
        let part_name = self.workbook.sheet_parts[sheet_index].clone();
        let part_index = self
            .parts
            .find_index(&part_name)
            .ok_or_else(missing_sheet_part_error)?;
        let mut grid = self.scan_part(part_index, extent)?;
        if extent == ReadExtent::AllRows {
            // Tables are only evidence about the layout, so a damaged definition fails nothing.
            grid.formatting.defined_tables =
                read_defined_tables(&mut self.parts, &part_name).unwrap_or_default();
        }
        Ok(grid)
    }
}
