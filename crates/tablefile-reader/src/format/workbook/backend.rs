//! The interface of a workbook backend.

use std::fmt::Display;

use super::cover_sheet::MAX_COVER_ROWS;
use super::serial_date::DateEpoch;
use crate::cell::{GridBuilder, LocaleHint};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::format::traits::SheetInfo;
use crate::limits::MAX_SHEET_COLUMNS;

/// Reads the sheets of one type of workbook.
pub(super) trait WorkbookReader {
    fn sheets(&self) -> &[SheetInfo];

    /// The date system of the serial numbers.
    fn epoch(&self) -> DateEpoch;

    /// What the type of workbook suggests about the decimal separator of numbers in text.
    fn locale_hint(&self) -> LocaleHint {
        LocaleHint::Unknown
    }

    fn read_cells(&mut self, sheet_index: usize, extent: ReadExtent) -> Result<GridBuilder>;
}

/// How much of a sheet the caller needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ReadExtent {
    AllRows,
    /// Enough to tell whether the sheet is empty, a cover or a table. A backend may read more.
    FirstRows,
}

impl ReadExtent {
    /// Whether reading can stop.
    #[inline(always)]
    pub fn is_covered_by(self, grid: &GridBuilder) -> bool {
        self == Self::FirstRows && grid.row_count() > MAX_COVER_ROWS
    }
}

pub(super) fn corrupt_workbook_error(reason: impl Display) -> ReadError {
    ReadError::new(
        ReadErrorKind::CorruptInput,
        format!("the workbook is damaged or cut off: {reason}"),
    )
    .with_hint("get the file again, or open and save it in a spreadsheet")
}

pub(super) fn too_many_columns_error(row_number: u32) -> ReadError {
    let message = format!("row {row_number} has a value beyond {MAX_SHEET_COLUMNS} columns");
    ReadError::new(ReadErrorKind::LimitExceeded, message)
}

pub(super) fn encrypted_workbook_error() -> ReadError {
    ReadError::new(
        ReadErrorKind::UnsupportedFormat,
        "the workbook is password-protected, and an encrypted xls or ods cannot be opened",
    )
    .with_hint(
        "save a copy without the password, or as xlsx, which opens with TABLEFILE_INPUT_PASSWORD",
    )
}

pub(super) fn malformed_record_error(record_type: u32) -> ReadError {
    corrupt_workbook_error(format!("a record of type {record_type:#06X} is malformed"))
}

pub(super) fn missing_sheet_part_error() -> ReadError {
    corrupt_workbook_error("the sheet's part is missing")
}

pub(super) fn no_sheets_error() -> ReadError {
    let message = "the file is a document with no sheets, not a workbook";
    ReadError::new(ReadErrorKind::UnsupportedFormat, message)
}
