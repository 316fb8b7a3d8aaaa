//! Compares the xlsx scanner with calamine on generated workbooks.

// Clippy's exemption for tests does not cover helper functions outside a `#[test]`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod support;

use std::io::Cursor;

use calamine::{Data, Reader, Xlsx};
use rayon::prelude::*;
use serde_json::{Value, json};
use support::{RandomXlsxWriter, SeededRng, TempInput, build_sheet, build_workbook, generate_text};
use tablefile_reader::{Cell, Limits, ReadError, ReadErrorKind, ReaderBuilder, extract_input};

/// A non-empty cell's value, in a form that both readers convert to without loss.
#[derive(Debug, PartialEq)]
enum CellValue {
    Text(String),
    Number(f64),
    Bool(bool),
    Error(String),
    /// `YYYY-MM-DD hh:mm:ss`
    DateTime(String),
}

/// The row index, the column index and the value of a cell.
type IndexedCell = (u32, u32, CellValue);

fn read_with_scanner(bytes: &[u8]) -> Result<Vec<IndexedCell>, ReadError> {
    let input = TempInput::new("in.xlsx", bytes);
    let extracted = extract_input(
        input.file().clone(),
        None,
        &Limits::default(),
        input.directory(),
    )?;
    let reader = ReaderBuilder::default()
        .with_temp_dir(input.directory())
        .build()?;
    let mut cells = Vec::new();
    for block in reader
        .open_row_source(&extracted.files[0])?
        .read_all_blocks()?
    {
        for row in block.rows() {
            for (column_index, cell) in row.cells() {
                cells.push((row.number - 1, column_index, convert_scanner_cell(cell)));
            }
        }
    }
    Ok(cells)
}

fn convert_scanner_cell(cell: Cell<'_>) -> CellValue {
    match cell {
        Cell::Text(text) => CellValue::Text(text.to_owned()),
        Cell::Number(number) => CellValue::Number(number),
        Cell::Bool(boolean) => CellValue::Bool(boolean),
        Cell::Error(code) => CellValue::Error(code.to_owned()),
        Cell::Date(_) => CellValue::DateTime(format!("{} 00:00:00", cell.to_text())),
        Cell::Timestamp(_) => CellValue::DateTime(cell.to_text().into_owned()),
        _ => panic!("no generator writes {cell:?}"),
    }
}

fn read_with_calamine(bytes: &[u8]) -> Vec<IndexedCell> {
    let range = Xlsx::new(Cursor::new(bytes))
        .unwrap()
        .worksheet_range_at(0)
        .unwrap()
        .unwrap();
    let (first_row, first_column) = range.start().unwrap();
    range
        .used_cells()
        .map(|(row, column, data)| {
            (
                first_row + row as u32,
                first_column + column as u32,
                convert_calamine_cell(data),
            )
        })
        .collect()
}

fn convert_calamine_cell(data: &Data) -> CellValue {
    match data {
        Data::String(text) => CellValue::Text(text.clone()),
        Data::Float(number) => CellValue::Number(*number),
        Data::Bool(boolean) => CellValue::Bool(*boolean),
        Data::Error(error) => CellValue::Error(error.to_string()),
        Data::DateTime(datetime) => {
            let (year, month, day, hour, minute, second, _) = datetime.to_ymd_hms_milli();
            CellValue::DateTime(format!(
                "{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}"
            ))
        }
        _ => panic!("no generator writes {data:?}"),
    }
}

fn assert_readers_agree(bytes: &[u8], seed: u64) {
    let actual = read_with_scanner(bytes).unwrap();
    let expected = read_with_calamine(bytes);
    for (actual, expected) in actual.iter().zip(&expected) {
        assert_eq!(actual, expected, "seed {seed}");
    }
    assert_eq!(actual.len(), expected.len(), "seed {seed}");
}

/// Returns a cell for `build_sheet`.
fn generate_cell(rng: &mut SeededRng) -> Value {
    match rng.next_in_range(0..6) {
        0 => Value::Null,
        1 => json!(rng.is_one_in(2)),
        2 => json!(rng.next_u64() as i32 as f64 / 1000.0),
        3 => {
            let year = 2000 + rng.next_in_range(0..99);
            let minute = rng.next_in_range(0..60);
            json!({"t": format!("{year}-02-28 23:{minute:02}:00")})
        }
        4 => json!(format!("_x000D_\r{}", generate_text(rng))),
        _ => json!(generate_text(rng)),
    }
}

#[test]
fn scanner_matches_calamine_on_xml_syntax_variations() {
    (0..48).into_par_iter().for_each(|seed| {
        let mut rng = SeededRng::new(seed);
        let variation_period = rng.choose_item(&[1, 3, 50]);
        let prefix = rng.choose_item(&["", "", "x:"]);
        // The long sheets cross the end of the scanner's window several times.
        let row_count = if seed % 8 == 0 { 1500 } else { 30 };
        let bytes = RandomXlsxWriter::new(rng, variation_period, prefix).build_workbook(row_count);
        assert_readers_agree(&bytes, seed);
    });
}

#[test]
fn scanner_matches_calamine_when_the_sheet_is_prefetched() {
    let bytes = RandomXlsxWriter::new(SeededRng::new(0), 20, "").build_workbook(16_000);
    let mut archive = zip::ZipArchive::new(Cursor::new(&bytes)).unwrap();
    let sheet_bytes = archive.by_name("xl/worksheets/sheet1.xml").unwrap().size();
    assert!(sheet_bytes > 4 << 20, "{sheet_bytes}");
    assert_readers_agree(&bytes, 0);
}

#[test]
fn scanner_matches_calamine_on_rust_xlsxwriter_output() {
    for seed in 0..8 {
        let mut rng = SeededRng::new(seed);
        let rows = (0..200)
            .map(|_| (0..8).map(|_| generate_cell(&mut rng)).collect::<Value>())
            .collect();
        assert_readers_agree(&build_workbook([build_sheet("Data", rows)]), seed);
    }
}

#[test]
fn corrupt_workbook_fails_or_gives_the_original_cells() {
    let original = RandomXlsxWriter::new(SeededRng::new(0), 5, "").build_workbook(20);
    let expected = read_with_scanner(&original).unwrap();
    for seed in 0..40 {
        let mut rng = SeededRng::new(seed);
        let mut bytes = original.clone();
        let offset = rng.next_in_range(4..bytes.len());
        if rng.is_one_in(4) {
            bytes.truncate(offset);
        } else {
            bytes[offset] ^= 1 << rng.next_in_range(0..8);
        }
        match read_with_scanner(&bytes) {
            Ok(actual) => assert_eq!(actual, expected, "seed {seed}"),
            Err(error) => {
                let is_input_error =
                    !matches!(error.kind(), ReadErrorKind::Io | ReadErrorKind::Internal);
                assert!(is_input_error, "seed {seed}: {error}");
            }
        }
    }
}
