//! Compares the xls, xlsb and ods parsers with calamine, on the files under `TABLEFILE_TEST_CORPUS`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use calamine::{Data, Reader, SheetType};
use rayon::prelude::*;
use serde_json::json;
use tablefile_reader::{Cell, InputFile};

use crate::create_reader;

#[test]
#[ignore = "needs TABLEFILE_TEST_CORPUS"]
fn corpus_workbooks_have_the_cells_that_calamine_reads() {
    let paths = list_workbooks(Path::new(
        &std::env::var_os("TABLEFILE_TEST_CORPUS").unwrap(),
    ));
    assert!(!paths.is_empty());
    let differences: Vec<_> = paths
        .par_iter()
        .filter_map(|path| Some(format!("{}: {}", path.display(), find_difference(path)?)))
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn list_workbooks(directory: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in directory.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let suffix = path.extension().unwrap_or_default();
        if path.is_dir() {
            paths.extend(list_workbooks(&path));
        } else if suffix == "xls" || suffix == "xlsb" || suffix == "ods" {
            paths.push(path);
        }
    }
    paths
}

fn find_difference(path: &Path) -> Option<String> {
    let mut workbook = calamine::open_workbook_auto(path).ok()?;
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ != SheetType::WorkSheet {
            continue;
        }
        let range = workbook.worksheet_range(&sheet.name).ok()?;
        let (first_row, first_column) = range.start().unwrap_or_default();
        let mut expected_cells: BTreeMap<_, _> = range
            .used_cells()
            .filter(|(_, _, data)| **data != "")
            .map(|(row, column, data)| {
                (
                    (first_row + row as u32 + 1, first_column + column as u32),
                    data,
                )
            })
            .collect();
        let reader = create_reader(&json!({"sheet": [sheet.name]})).unwrap();
        let source = match reader.open_row_source(&InputFile::from_path(path).unwrap()) {
            Ok(source) => source,
            Err(error) => return Some(error.to_string()),
        };
        for block in source.read_all_blocks().unwrap() {
            for row in block.rows() {
                for (column, cell) in row.cells() {
                    let expected = expected_cells.remove(&(row.number, column));
                    if !expected.is_some_and(|data| is_same_value(cell, data)) {
                        let location = (&sheet.name, row.number, column);
                        return Some(format!(
                            "{location:?}: expected {expected:?}, read {cell:?}"
                        ));
                    }
                }
            }
        }
        if let Some(cell) = expected_cells.first_key_value() {
            return Some(format!("{:?}: {cell:?} is missing", sheet.name));
        }
    }
    None
}

fn is_same_value(cell: Cell<'_>, expected: &Data) -> bool {
    match (cell, expected) {
        (Cell::Text(text), Data::String(expected)) => text == expected,
        (Cell::Number(number), Data::Float(expected)) => number == *expected,
        (Cell::Number(number), Data::Int(expected)) => number == *expected as f64,
        // A serial number outside the range of dates stays a number.
        (Cell::Number(number), Data::DateTime(expected)) => {
            number == expected.as_f64() && !(0.0..2e6).contains(&number)
        }
        (Cell::Bool(value), Data::Bool(expected)) => value == *expected,
        (Cell::Error(code), Data::Error(expected)) => code == expected.to_string(),
        (Cell::Date(_) | Cell::Timestamp(_), Data::DateTime(expected)) => {
            let (year, month, ..) = expected.to_ymd_hms_milli();
            cell.to_text().starts_with(&format!("{year}-{month:02}"))
        }
        (Cell::Time(_) | Cell::Duration(_), Data::DateTime(_) | Data::DurationIso(_)) => true,
        (Cell::Date(_) | Cell::Timestamp(_), Data::DateTimeIso(expected)) => {
            expected.get(..10) == cell.to_text().get(..10)
        }
        _ => false,
    }
}
