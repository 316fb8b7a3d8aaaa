//! Reads one file in this process, and makes assertions about its rows, warnings or error.

// Each test binary compiles this module and uses only a part of it.
#![allow(dead_code)]
// Clippy's exemption for tests does not cover helper functions outside a `#[test]`.
#![allow(clippy::unwrap_used, clippy::panic)]

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type};
use arrow_schema::DataType;
use serde_json::{Value, json};
use tablefile_reader::{Cell, Limits, ReadError, ReadErrorKind, ReadOptions, ReaderBuilder, Table};

use crate::support::{TempInput, build_sheet, build_workbook};

/// The result of reading a file, which stays on disk until this is dropped.
pub struct ReadResult {
    pub result: Result<Table, ReadError>,
    input: TempInput,
}

pub fn create_builder(options: Value) -> ReaderBuilder {
    ReaderBuilder::new(ReadOptions::from_json(&options, Limits::default()).unwrap())
}

pub fn read_with_builder(
    name: &str,
    content: impl AsRef<[u8]>,
    builder: ReaderBuilder,
) -> ReadResult {
    let input = TempInput::new(name, content.as_ref());
    let result = builder
        .build()
        .unwrap()
        .read_table(std::slice::from_ref(input.file()));
    ReadResult { result, input }
}

pub fn read_with_options(name: &str, content: impl AsRef<[u8]>, options: Value) -> ReadResult {
    read_with_builder(name, content, create_builder(options))
}

pub fn read_file(name: &str, content: impl AsRef<[u8]>) -> ReadResult {
    read_with_builder(name, content, ReaderBuilder::default())
}

pub fn read_csv(text: &str) -> ReadResult {
    read_file("in.csv", text)
}

pub fn read_xlsx(rows: Value) -> ReadResult {
    read_file("in.xlsx", build_workbook([build_sheet("Data", rows)]))
}

impl ReadResult {
    #[track_caller]
    pub fn table(&self) -> &Table {
        self.result.as_ref().unwrap()
    }

    /// The data rows, each as a list of values. Dates are ISO strings.
    #[track_caller]
    pub fn to_rows(&self) -> Vec<Value> {
        let mut rows = Vec::new();
        for batch in self.table().record_batches() {
            let batch = batch.unwrap();
            for index in 0..batch.num_rows() {
                rows.push(
                    batch
                        .columns()
                        .iter()
                        .map(|array| to_json_value(array, index))
                        .collect(),
                );
            }
        }
        rows
    }

    /// The list of column names, followed by the data rows.
    #[track_caller]
    pub fn to_json(&self) -> Value {
        let names: Value = self
            .table()
            .columns()
            .iter()
            .map(|column| column.name())
            .collect();
        std::iter::once(names).chain(self.to_rows()).collect()
    }

    /// The first letter of the kind of each row up to `row_count`: `d` for data and for a blank row, and `T` for a total.
    #[track_caller]
    pub fn format_row_kinds(&self, row_count: usize) -> String {
        let report = self.table().fragments()[0].report();
        let letters = (1..=row_count as u32).map(|number| match report.get_row_kind(number) {
            None => 'd',
            Some(tablefile_reader::RowKind::Total) => 'T',
            Some(kind) => kind.to_string().chars().next().unwrap(),
        });
        letters.collect()
    }

    #[track_caller]
    pub fn list_column_names(&self) -> Vec<&str> {
        self.table()
            .columns()
            .iter()
            .map(|column| column.name())
            .collect()
    }

    #[track_caller]
    pub fn format_column_types(&self) -> Vec<String> {
        self.table()
            .columns()
            .iter()
            .map(|column| column.sql_type().to_string())
            .collect()
    }

    /// Asserts that every warning has `code`, and that each fragment is in the text of one.
    #[track_caller]
    pub fn assert_warns(&self, code: &str, fragments: &[&str]) {
        let mut text = String::new();
        for warning in self.table().warnings() {
            assert_eq!(warning.code.as_str(), code, "{warning}");
            text += &format!("{warning}\n");
        }
        assert_contains_all(&text, fragments);
    }

    /// Asserts an error of `kind`, with each fragment in its message or its hint.
    #[track_caller]
    pub fn assert_fails(&self, kind: ReadErrorKind, fragments: &[&str]) {
        let text = self.format_error();
        assert_eq!(self.result.as_ref().unwrap_err().kind(), kind, "{text}");
        assert_contains_all(&text, fragments);
    }

    /// The error's message, and its hint on a second line.
    #[track_caller]
    pub fn format_error(&self) -> String {
        let error = self.result.as_ref().unwrap_err();
        format!("{error}\nhint: {}", error.hint().unwrap_or("none"))
    }
}

#[track_caller]
fn assert_contains_all(text: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert!(text.contains(fragment), "{fragment:?} is not in {text:?}");
    }
}

fn to_json_value(array: &dyn Array, index: usize) -> Value {
    if array.is_null(index) {
        return Value::Null;
    }
    match array.data_type() {
        DataType::Boolean => json!(array.as_boolean().value(index)),
        DataType::Int64 => json!(array.as_primitive::<Int64Type>().value(index)),
        DataType::Float64 => json!(array.as_primitive::<Float64Type>().value(index)),
        DataType::Date32 => {
            json!(Cell::Date(array.as_primitive::<Date32Type>().value(index)).to_text())
        }
        DataType::Utf8 => json!(array.as_string::<i32>().value(index)),
        other => panic!("no conversion from {other} to JSON"),
    }
}
