//! Reads workbooks of every type, as their various writers store them.

// Clippy's exemption for tests does not cover helper functions outside a `#[test]`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod calamine_comparison;
mod cover_sheet;
mod html;
#[path = "../layout_support/mod.rs"]
mod layout_support;
mod ods;
mod other_files;
mod spreadsheetml;
#[path = "../support/mod.rs"]
mod support;
mod xls;
mod xls_builder;
mod xlsb;
mod xlsx;

use serde_json::Value;
use support::TempInput;
use tablefile_reader::{Limits, ReadOptions, Reader, ReaderBuilder, Result, RowSource};

fn create_reader(options: &Value) -> Result<Reader> {
    ReaderBuilder::new(ReadOptions::from_json(options, Limits::default())?).build()
}

/// Reads the first selected sheet of the workbook in `bytes`.
fn read_sheet(bytes: &[u8], options: Value) -> Result<RowSource> {
    let input = TempInput::new("in.xlsx", bytes);
    create_reader(&options)?.open_row_source(input.file())
}

/// Formats each cell as `A1=Number(1.0)`.
fn list_cells(source: &RowSource) -> Vec<String> {
    let mut cells = Vec::new();
    for block in source.read_all_blocks().unwrap() {
        for row in block.rows() {
            for (column, cell) in row.cells() {
                let letters = tablefile_reader::format_column_letters(column);
                cells.push(format!("{letters}{}={cell:?}", row.number));
            }
        }
    }
    cells
}

/// Formats each row that has a format as its number and its fields that are set.
fn list_row_formats(source: &RowSource) -> Vec<String> {
    let mut rows = Vec::new();
    for (row, format) in &source.formatting.row_formats {
        let mut text = row.to_string();
        for (is_set, field) in [
            (
                format.outline_level > 0,
                format!(" level={}", format.outline_level),
            ),
            (format.indent > 0, format!(" indent={}", format.indent)),
            (format.is_bold, " bold".to_owned()),
            (format.has_sum_formula, " sum".to_owned()),
        ] {
            if is_set {
                text += &field;
            }
        }
        rows.push(text);
    }
    rows
}
