//! Builds workbooks and zip archives in memory.

use std::io::{Cursor, Write};

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet};
use serde_json::Value;
use zip::write::SimpleFileOptions;

/// Writes `cells` to one row. Indexes start at 0. `{"t": "2026-07-01"}` is a date or a date-time.
pub fn write_row(
    sheet: &mut Worksheet,
    row_index: usize,
    first_column_index: usize,
    cells: &[Value],
) {
    let row = row_index as u32;
    for (cell, column) in cells.iter().zip(first_column_index as u16..) {
        let result = match cell {
            Value::Null => continue,
            Value::Bool(boolean) => sheet.write(row, column, *boolean),
            Value::Number(number) => sheet.write(row, column, number.as_f64()),
            Value::String(text) => sheet.write(row, column, text),
            date => {
                let text = date["t"].as_str().unwrap();
                let format_code = if text.len() > 10 {
                    "d.m.yy h:mm"
                } else {
                    "dd.mm.yyyy"
                };
                let format = Format::new().set_num_format(format_code);
                let datetime = ExcelDateTime::parse_from_str(text).unwrap();
                sheet.write_with_format(row, column, datetime, &format)
            }
        };
        result.unwrap();
    }
}

/// Builds a worksheet from `rows`, an array of arrays of cells that starts at A1.
pub fn build_sheet(name: &str, rows: Value) -> Worksheet {
    let mut sheet = Worksheet::new();
    sheet.set_name(name).unwrap();
    for (row_index, cells) in rows.as_array().unwrap().iter().enumerate() {
        write_row(&mut sheet, row_index, 0, cells.as_array().unwrap());
    }
    sheet
}

/// Returns the bytes of an xlsx file with these worksheets.
pub fn build_workbook(sheets: impl IntoIterator<Item = Worksheet>) -> Vec<u8> {
    let mut workbook = Workbook::new();
    for sheet in sheets {
        workbook.push_worksheet(sheet);
    }
    workbook.save_to_buffer().unwrap()
}

/// Returns the bytes of a zip archive with these member names and contents.
pub fn build_zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_level(Some(1));
    for (name, content) in members {
        archive.start_file(*name, options).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
