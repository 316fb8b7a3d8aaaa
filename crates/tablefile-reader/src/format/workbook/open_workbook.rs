//! An open workbook, which yields a row source for each selected sheet.

use std::sync::Arc;

use super::backend::{ReadExtent, WorkbookReader};
use super::cover_sheet::{MAX_COVER_ROWS, is_free_text};
use super::select::select_sheets;
use super::serial_date::DateEpoch;
use crate::cell::{RowSource, SourceInfo, SourceTraits};
use crate::error::{Diagnostic, DiagnosticCode, ReadError, ReadErrorKind, Result};
use crate::format::traits::{OpenFile, SheetInfo, create_source_info};
use crate::input_file::InputFile;
use crate::options::{ReadOptions, SheetSelector};

const UNREAD_SHEETS: DiagnosticCode = DiagnosticCode::new("unread_sheets");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum SheetContent {
    Empty,
    OneRow,
    FreeText,
    Table,
}

pub(super) struct OpenWorkbook<'a> {
    file: &'a InputFile,
    options: &'a ReadOptions,
    reader: Box<dyn WorkbookReader + 'a>,
    /// Never empty.
    selected_indexes: Vec<usize>,
    /// How many of the selected sheets have been read.
    read_count: usize,
    /// What the first selected sheet holds, once it has been read.
    first_content: SheetContent,
}

impl<'a> OpenWorkbook<'a> {
    /// Selects the sheets. The file's own sheet position overrides those of `options`.
    pub fn new(
        file: &'a InputFile,
        reader: Box<dyn WorkbookReader + 'a>,
        options: &'a ReadOptions,
    ) -> Result<Self> {
        let selection = match file.sheet_position {
            Some(position) => select_sheets(reader.sheets(), &[SheetSelector::Position(position)]),
            None => select_sheets(reader.sheets(), &options.workbook.sheets),
        };
        let selected_indexes = selection.map_err(|error| error.with_location(file.location()))?;
        Ok(Self {
            file,
            options,
            reader,
            selected_indexes,
            read_count: 0,
            first_content: SheetContent::Empty,
        })
    }

    fn describe_sheet(&self, sheet_index: usize) -> SourceInfo {
        let traits = SourceTraits {
            has_1904_epoch: self.reader.epoch() == DateEpoch::Year1904,
            locale_hint: self.reader.locale_hint(),
            ..SourceTraits::WORKSHEET
        };
        SourceInfo {
            sheet: Some(self.reader.sheets()[sheet_index].name.clone()),
            sheet_position: Some(sheet_index + 1),
            ..create_source_info(self.file, traits)
        }
    }

    fn read_sheet(&mut self, sheet_index: usize, info: Arc<SourceInfo>) -> Result<RowSource> {
        let grid = self.reader.read_cells(sheet_index, ReadExtent::AllRows)?;
        self.options
            .limits
            .cells
            .check_count(grid.cell_count(), "cells")?;
        grid.into_row_source(info)
    }

    fn classify_sheet(&mut self, sheet_index: usize) -> SheetContent {
        let info = Arc::new(self.describe_sheet(sheet_index));
        self.reader
            .read_cells(sheet_index, ReadExtent::FirstRows)
            .and_then(|grid| self.classify_source(&grid.into_row_source(info)?))
            // A sheet that cannot be read is not known to be empty.
            .unwrap_or(SheetContent::OneRow)
    }

    fn classify_source(&self, source: &RowSource) -> Result<SheetContent> {
        let blocks = source.read_all_blocks()?;
        let rows = blocks
            .iter()
            .flat_map(|block| block.rows())
            .filter(|row| !row.is_blank());
        let rows: Vec<_> = rows.take(MAX_COVER_ROWS + 1).collect();
        Ok(match rows.len() {
            0 => SheetContent::Empty,
            1 => SheetContent::OneRow,
            _ if is_free_text(&rows, self.reader.sheets()) => SheetContent::FreeText,
            _ => SheetContent::Table,
        })
    }

    /// Fails if the default sheet has no table and a visible sheet among `unread_sheets` has, or if
    /// it has no data rows and that sheet has any.
    fn check_default_sheet(
        &self,
        has_data_rows: bool,
        unread_sheets: &[(&SheetInfo, SheetContent)],
    ) -> Result<()> {
        let find_visible = |expected| {
            unread_sheets
                .iter()
                .find(|(sheet, content)| !sheet.hidden && *content == expected)
        };
        let (problem, alternative) = if !has_data_rows {
            (
                "has no data rows",
                find_visible(SheetContent::Table).or_else(|| find_visible(SheetContent::FreeText)),
            )
        } else if self.first_content == SheetContent::FreeText {
            ("has only lines of text", find_visible(SheetContent::Table))
        } else {
            return Ok(());
        };
        let Some((sheet, _)) = alternative else {
            return Ok(());
        };
        let message = format!(
            "this sheet {problem}, but the sheet {:?} has data",
            sheet.name
        );
        let position = self.selected_indexes[0] + 1;
        Err(ReadError::new(ReadErrorKind::AmbiguousLayout, message)
            .with_location(self.describe_sheet(self.selected_indexes[0]).location())
            .with_hint(format!(
                "set read_options.sheet to {:?}, or to {position} for this sheet",
                sheet.name
            )))
    }
}

impl OpenFile for OpenWorkbook<'_> {
    fn read_next_source(&mut self) -> Result<Option<RowSource>> {
        let Some(&sheet_index) = self.selected_indexes.get(self.read_count) else {
            return Ok(None);
        };
        self.read_count += 1;
        let info = Arc::new(self.describe_sheet(sheet_index));
        let source = self
            .read_sheet(sheet_index, Arc::clone(&info))
            .map_err(|error| error.with_location(info.location()))?;
        if self.read_count == 1 {
            self.first_content = self.classify_source(&source)?;
        }
        Ok(Some(source))
    }

    fn sheets(&self) -> &[SheetInfo] {
        self.reader.sheets()
    }

    /// Fails if the default sheet has no table and another visible sheet has.
    fn check_unread_sheets(&mut self, has_data_rows: bool) -> Result<Option<Diagnostic>> {
        let selectors = &self.options.workbook.sheets;
        let is_default_selection = self.file.sheet_position.is_none() && selectors.is_empty();
        let selects_all = selectors
            .iter()
            .any(|selector| matches!(selector, SheetSelector::All));
        if !is_default_selection && !selects_all {
            return Ok(None);
        }

        let sheets = self.reader.sheets().to_vec();
        let mut unread_sheets = Vec::new();
        for (sheet_index, sheet) in sheets.iter().enumerate() {
            if sheet.has_cells && !self.selected_indexes.contains(&sheet_index) {
                unread_sheets.push((sheet, self.classify_sheet(sheet_index)));
            }
        }
        unread_sheets.retain(|(_, content)| *content != SheetContent::Empty);
        if is_default_selection {
            self.check_default_sheet(has_data_rows, &unread_sheets)?;
        }
        let unread_names: Vec<_> = unread_sheets
            .iter()
            .map(|(sheet, _)| sheet.to_string())
            .collect();
        if unread_names.is_empty() {
            return Ok(None);
        }
        let message = format!(
            "{}: sheets with data that were not read: {}",
            self.file.name,
            unread_names.join(", ")
        );
        let warning = Diagnostic::new(UNREAD_SHEETS, message)
            .with_location(self.file.location())
            .with_hint("read_options.sheet picks sheets");
        Ok(Some(warning))
    }
}
