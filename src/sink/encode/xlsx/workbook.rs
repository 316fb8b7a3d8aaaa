//! Writes lines of cells as a workbook, with only one row in memory.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, Worksheet, XlsxError};
use tablefile_reader::SqlType;

use super::cell::read_line_cell;
use super::conversion::{SheetValue, convert_cell, validate_escapes};
use crate::engine::ResultColumn;
use crate::error::{Error, Result};
use crate::store::ObjectBody;

/// The rows of a sheet, without its header.
const MAX_DATA_ROWS: u64 = (1 << 20) - 1;
const MAX_COLUMNS: usize = 1 << 14;
/// A column is as wide as its name, up to this many characters.
const MAX_COLUMN_WIDTH: usize = 50;
/// The default level would take longer than all other work on a sheet.
const COMPRESSION_LEVEL: u8 = 2;
/// Lines of fewer bytes never become 4 GiB of XML, so their file does without ZIP64, which some readers lack.
const MIN_ZIP64_LINE_BYTES: u64 = 1 << 28;

/// Fails if a sheet cannot have `row_count` rows below a header of `column_count` columns.
pub fn validate_sheet_size(row_count: u64, column_count: usize) -> Result<()> {
    if column_count > MAX_COLUMNS {
        return Err(Error::validation_error(format!(
            "a sheet holds at most {MAX_COLUMNS} columns, and the result has {column_count}"
        )));
    }
    if row_count > MAX_DATA_ROWS {
        let message = format!(
            "a sheet holds at most {MAX_DATA_ROWS} rows below its header, and the result has more"
        );
        return Err(Error::validation_error(message)
            .with_hint("write several files with partition_by, or write another format"));
    }
    Ok(())
}

/// Writes a workbook to `path`, with the rows of `lines`. A file of lines is deleted.
pub fn convert_lines(columns: &[ResultColumn], lines: ObjectBody, path: &Path) -> Result<()> {
    match lines {
        ObjectBody::Bytes(bytes) => write_workbook(columns, &bytes[..], bytes.len() as u64, path),
        ObjectBody::File(lines_path) => {
            let read_error = |source| Error::from_io("read", &lines_path, source);
            let file = File::open(&lines_path).map_err(read_error)?;
            let line_bytes = file.metadata().map_err(read_error)?.len();
            std::fs::remove_file(&lines_path).map_err(read_error)?;
            write_workbook(columns, BufReader::new(file), line_bytes, path)
        }
    }
}

/// Writes a workbook to `path`, with the rows of `lines`, which has `line_bytes` bytes. The path's directory also gets
/// a temporary file.
pub fn write_workbook(
    columns: &[ResultColumn],
    lines: impl BufRead,
    line_bytes: u64,
    path: &Path,
) -> Result<()> {
    for column in columns {
        validate_escapes(&column.name)
            .map_err(|error| error.with_context(format!("xlsx header {:?}", column.name)))?;
    }
    let mut workbook = Workbook::new();
    workbook.use_zip_large_file(line_bytes >= MIN_ZIP64_LINE_BYTES);
    write_rows(create_sheet(&mut workbook, columns, path)?, columns, lines)?;
    let write_error = |source| Error::from_io("write", path, source);
    let mut file = BufWriter::new(File::create(path).map_err(write_error)?);
    workbook.save_to_writer(&mut file)?;
    file.flush().map_err(write_error)
}

fn create_sheet<'a>(
    workbook: &'a mut Workbook,
    columns: &[ResultColumn],
    path: &Path,
) -> Result<&'a mut Worksheet, XlsxError> {
    // The default is the current time, with which equal rows would give different bytes.
    let creation_time = ExcelDateTime::from_ymd(2000, 1, 1)?;
    workbook.set_properties(&DocProperties::new().set_creation_datetime(&creation_time));
    workbook.set_zip_compression_level(COMPRESSION_LEVEL);
    workbook.set_tempdir(path.parent().unwrap_or(path))?;
    let sheet = workbook.add_worksheet_with_constant_memory()?;
    sheet.set_freeze_panes(1, 0)?;
    let header_format = Format::new().set_bold();
    for (column_index, column) in (0..).zip(columns) {
        let (number_format, value_width) = select_number_format(&column.sql_type);
        let width = column
            .name
            .chars()
            .count()
            .clamp(value_width, MAX_COLUMN_WIDTH);
        sheet.set_column_width(column_index, width as f64 + 2.0)?;
        if !number_format.is_empty() {
            sheet.set_column_format(column_index, &Format::new().set_num_format(number_format))?;
        }
        sheet.write_string_with_format(0, column_index, &column.name, &header_format)?;
    }
    Ok(sheet)
}

fn write_rows(
    sheet: &mut Worksheet,
    columns: &[ResultColumn],
    mut lines: impl BufRead,
) -> Result<()> {
    let read_error =
        |source| Error::infrastructure_error(format!("cannot read the staged rows: {source}"));
    let precise_formats: Vec<_> = columns
        .iter()
        .map(|column| {
            Format::new().set_num_format(select_number_format(&column.sql_type).0 + ".000")
        })
        .collect();
    let mut text_buffer = Vec::new();
    let mut row_index = 0;
    while !lines.fill_buf().map_err(read_error)?.is_empty() {
        row_index += 1;
        let mut has_value = false;
        for (column_index, column) in (0..).zip(columns) {
            let cell = read_line_cell(&mut lines, &mut text_buffer).map_err(read_error)?;
            let value = convert_cell(cell, &column.sql_type).map_err(|error| {
                error.with_context(format!(
                    "xlsx row {}, column {:?}",
                    row_index + 1,
                    column.name
                ))
            })?;
            match value {
                SheetValue::Empty => continue,
                SheetValue::Text(text) if text.is_empty() => continue,
                SheetValue::Bool(value) => sheet.write_boolean(row_index, column_index, value),
                SheetValue::Number(value) => sheet.write_number(row_index, column_index, value),
                SheetValue::PreciseSerial(value) => {
                    let format = &precise_formats[usize::from(column_index)];
                    sheet.write_number_with_format(row_index, column_index, value, format)
                }
                SheetValue::Text(text) => sheet.write_string(row_index, column_index, text),
            }?;
            has_value = true;
        }
        // A row with no cell would not count in the sheet's dimension. Only a formatted cell can be blank.
        if !has_value {
            sheet.write_blank(row_index, 0, &Format::new().set_num_format("@"))?;
        }
    }
    Ok(())
}

/// The number format of a column, which is empty for the general one, and the width that its values need.
fn select_number_format(sql_type: &SqlType) -> (String, usize) {
    let (number_format, width) = match *sql_type {
        // The general format would show an integer of 12 digits with an exponent.
        SqlType::Integer { .. }
        | SqlType::UHugeInt
        | SqlType::BigNum
        | SqlType::Decimal { scale: 0, .. } => ("0", 15),
        SqlType::Decimal { scale, .. } => {
            return (
                format!("0.{}", "0".repeat(scale.min(30) as usize)),
                16 + scale as usize / 2,
            );
        }
        SqlType::Date => ("yyyy-mm-dd", 10),
        SqlType::Timestamp { .. } => ("yyyy-mm-dd hh:mm:ss", 22),
        SqlType::Time => ("hh:mm:ss", 12),
        SqlType::Interval => ("[h]:mm:ss", 14),
        _ => ("", 12),
    };
    (number_format.to_owned(), width)
}

impl From<XlsxError> for Error {
    fn from(source: XlsxError) -> Self {
        let message = format!("cannot write the workbook: {source}");
        match source {
            XlsxError::MaxStringLengthExceeded => Self::validation_error(message),
            _ => Self::infrastructure_error(message),
        }
    }
}
