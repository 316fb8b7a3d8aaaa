//! Reads the test files of other projects.
//!
//! `TABLEFILE_TEST_CORPUS` names their directory, in which `NAME.expected.json` holds either the
//! cells of `NAME`, or its row count and column names.

// Clippy's exemption for tests does not cover helper functions outside a `#[test]`.
#![allow(clippy::unwrap_used)]

use std::error::Error;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Map, Value, json};
use tablefile_reader::calendar::MICROS_PER_DAY;
use tablefile_reader::{
    Cell, InputFile, InputFormat, Limits, ReadOptions, ReaderBuilder, Row, RowSource, extract_input,
};

const EXPECTED_SUFFIX: &str = ".expected.json";
const MAX_RELATIVE_DIFFERENCE: f64 = 1e-14;

#[test]
#[ignore = "needs TABLEFILE_TEST_CORPUS"]
fn corpus_files_match_the_results_of_other_readers() {
    let root =
        std::env::var_os("TABLEFILE_TEST_CORPUS").expect("TABLEFILE_TEST_CORPUS should be set");
    let paths = list_corpus_files(Path::new(&root));
    assert!(
        !paths.is_empty(),
        "{} has no *{EXPECTED_SUFFIX} file",
        root.display()
    );
    let failures: Vec<_> = paths
        .par_iter()
        .filter_map(|path| {
            let message = check_file(path).err()?.to_string();
            Some(format!("{}: {message:.400}", path.display()))
        })
        .collect();
    assert!(
        failures.is_empty(),
        "{} of {} fail:\n{}",
        failures.len(),
        paths.len(),
        failures.join("\n")
    );
}

/// Returns the files under `directory` that have an expected result.
fn list_corpus_files(directory: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in directory.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            paths.extend(list_corpus_files(&path));
        } else if let Some(input_path) = path.to_str().unwrap().strip_suffix(EXPECTED_SUFFIX) {
            paths.push(input_path.into());
        }
    }
    paths.sort();
    paths
}

fn check_file(path: &Path) -> Result<(), Box<dyn Error>> {
    let expected: Value = serde_json::from_slice(&std::fs::read(format!(
        "{}{EXPECTED_SUFFIX}",
        path.display()
    ))?)?;
    let temp_dir = tempfile::TempDir::new()?;
    let options = ReadOptions::from_json(&build_options(path, &expected), Limits::default())?;
    let files = extract_input(
        InputFile::from_path(path)?,
        None,
        &options.limits,
        temp_dir.path(),
    )?
    .files;
    let reader = ReaderBuilder::new(options)
        .with_temp_dir(temp_dir.path())
        .build()?;

    if let Some(expected_rows) = expected["rows"].as_array() {
        return compare_rows(
            &read_rows(&reader.open_row_source(&files[0])?)?,
            expected_rows,
        );
    }
    // This crate detects Parquet, and does not read it.
    if reader.detect_format(&files[0])? == InputFormat::Parquet {
        return Ok(());
    }
    let table = reader.read_table(&files)?;
    let column_names: Vec<_> = table.columns().iter().map(|column| column.name()).collect();
    let actual_shape = json!([table.row_count(), column_names]);
    let expected_shape = json!([expected["row_count"], expected["columns"]]);
    if actual_shape != expected_shape {
        return Err(format!("expected {expected_shape}, but read {actual_shape}").into());
    }
    Ok(())
}

fn build_options(path: &Path, expected: &Value) -> Value {
    let mut options = Map::new();
    if let Some(sheet) = expected.get("sheet") {
        options.insert("sheet".to_owned(), sheet.clone());
    }
    if let Some(python_name) = expected["encoding"].as_str()
        && !python_name.starts_with("utf-8")
        && encoding_rs::Encoding::for_bom(&std::fs::read(path).unwrap()).is_none()
    {
        let label = python_name
            .replace("latin-1", "latin1")
            .replace("-le", "le")
            .replace("-be", "be");
        options.insert("encoding".to_owned(), label.into());
    }
    options.into()
}

/// Returns the rows in the form of the expected files.
fn read_rows(source: &RowSource) -> Result<Vec<Value>, Box<dyn Error>> {
    let blocks = source.read_all_blocks()?;
    let rows: Vec<_> = blocks.iter().flat_map(|block| block.rows()).collect();
    if source.info.delimiter.is_some() {
        Ok(rows.into_iter().map(encode_csv_row).collect())
    } else {
        Ok(encode_used_range(&rows))
    }
}

fn encode_csv_row(row: Row<'_>) -> Value {
    (0..row.line.field_count)
        .map(|column| row.get_cell(column).map_or(json!(""), encode_cell))
        .collect()
}

/// Encodes the smallest rectangle that contains every value of a worksheet.
fn encode_used_range(rows: &[Row<'_>]) -> Vec<Value> {
    let mut cells = Vec::new();
    for row in rows {
        // A formula with no cached result has no value.
        for (column, cell) in row.cells().filter(|(_, cell)| *cell != Cell::Error("")) {
            cells.push((row.number as usize, column as usize, cell));
        }
    }
    let Some(&(first_row, ..)) = cells.first() else {
        return Vec::new();
    };
    let (last_row, ..) = cells[cells.len() - 1];
    let first_column = cells.iter().map(|(_, column, _)| *column).min().unwrap();
    let last_column = cells.iter().map(|(_, column, _)| *column).max().unwrap();
    let mut grid =
        vec![vec![Value::Null; last_column - first_column + 1]; last_row - first_row + 1];
    for (row, column, cell) in cells {
        grid[row - first_row][column - first_column] = encode_cell(cell);
    }
    grid.into_iter().map(Value::from).collect()
}

fn encode_cell(cell: Cell<'_>) -> Value {
    match cell {
        Cell::Number(number) => json!(number),
        Cell::Bool(boolean) => json!(boolean),
        Cell::Error(code) => json!({"e": code}),
        Cell::Duration(micros) => json!({"d": micros as f64 / 1e6}),
        Cell::Timestamp(micros) if micros % MICROS_PER_DAY == 0 => {
            encode_cell(Cell::Date((micros / MICROS_PER_DAY) as i32))
        }
        Cell::Date(_) | Cell::Time(_) | Cell::Timestamp(_) => json!({"t": cell.to_text()}),
        _ => json!(cell.to_text()),
    }
}

fn compare_rows(actual: &[Value], expected: &[Value]) -> Result<(), Box<dyn Error>> {
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        if !is_equivalent(actual, expected) {
            return Err(format!(
                "expected row {} to be {expected}, but read {actual}",
                index + 1
            )
            .into());
        }
    }
    if actual.len() != expected.len() {
        return Err(format!(
            "expected {} rows, but read {}",
            expected.len(),
            actual.len()
        )
        .into());
    }
    Ok(())
}

fn is_equivalent(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual
                    .iter()
                    .zip(expected)
                    .all(|(left, right)| is_equivalent(left, right))
        }
        (Value::Object(actual), Value::Object(expected)) => {
            actual.keys().eq(expected.keys())
                && actual.values().zip(expected.values()).all(|(left, right)| {
                    is_equivalent(&normalize_datetime(left), &normalize_datetime(right))
                })
        }
        _ => match actual.as_f64().zip(expected.as_f64()) {
            Some((left, right)) => {
                (left - right).abs() <= MAX_RELATIVE_DIFFERENCE * left.abs().max(right.abs())
            }
            None => actual == expected,
        },
    }
}

/// Separates the date from the time with a space, and removes trailing zeros of the fraction.
fn normalize_datetime(value: &Value) -> Value {
    let Some(mut text) = value.as_str() else {
        return value.clone();
    };
    if text.contains('.') {
        text = text.trim_end_matches('0').trim_end_matches('.');
    }
    text.replace('T', " ").into()
}
