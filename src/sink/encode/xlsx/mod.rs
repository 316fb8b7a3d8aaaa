//! Workbooks of one sheet.
//!
//! A row is first encoded as a line of binary cells, so that it is partitioned, sorted and spilled like a line of CSV.
//! Each file's lines then become a workbook, one row at a time.

mod cell;
mod conversion;
mod sheet_head;
mod workbook;

pub(super) use cell::write_line_cell;
pub use sheet_head::{count_sheet_rows, inflate_sheet_head, list_sheet_columns};
pub use workbook::{convert_lines, validate_sheet_size, write_workbook};
