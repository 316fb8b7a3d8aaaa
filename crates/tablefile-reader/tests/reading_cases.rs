//! The golden cases of the reading rules, in the reader's process. Each case is a test.
//!
//! The binary runs the same cases in full. Here a case with SQL is checked up to its row counts.
#![allow(clippy::unwrap_used, clippy::panic)]

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Float64Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow_array::{Array, RecordBatch};
use libtest_mimic::{Arguments, Trial};
use serde_json::{Map, Value, json};
use tablefile_reader::{
    Cell, InputFile, InputFormat, Limits, ReadOptions, ReaderBuilder, Result, SqlType, Table,
    extract_input, is_ignored_file_name,
};

struct ReadingCase {
    input_directory: PathBuf,
    params: Value,
    expected: Value,
}

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cases");
    let mut trials = Vec::new();
    for directory in ["reading", "exports"]
        .iter()
        .flat_map(|name| list_directory(&root.join(name)))
    {
        let Some(case) = ReadingCase::from_directory(&directory) else {
            continue;
        };
        let name = directory.file_name().unwrap().to_str().unwrap();
        trials.push(Trial::test(name, move || {
            case.assert_result();
            Ok(())
        }));
    }
    assert!(!trials.is_empty(), "{} has no cases", root.display());
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

impl ReadingCase {
    /// `None` for a case about listing files, about partitions or about SQL statements.
    fn from_directory(directory: &Path) -> Option<Self> {
        let params = read_json(&directory.join("case.json"))["params"].take();
        let expected = read_json(&directory.join("expected.json"));
        let input_directory = directory.join(params["input_paths"].as_str()?);
        let is_about_reading =
            input_directory.is_dir() && matches!(expected["error"].as_str(), None | Some("read"));
        is_about_reading.then_some(Self {
            input_directory,
            params,
            expected,
        })
    }

    fn assert_result(&self) {
        let temp_dir = tempfile::tempdir().unwrap();
        let result = self.read_table(temp_dir.path());
        if self.expected["error"] == "read" {
            let Err(error) = result else {
                panic!("expected a read error")
            };
            let message = format!("{error}\n{}", error.hint().unwrap_or_default());
            assert_contains_fragments(&message, &self.expected["mentions"]);
            return;
        }

        let table = result.unwrap();
        let row_counts = json!({"read": table.source_row_count(), "skipped": table.skipped_row_count(), "rejected": table.rejected_row_count()});
        for (key, expected_count) in self.expected["rows"].as_object().into_iter().flatten() {
            assert_eq!(&row_counts[key], expected_count, "rows.{key}");
        }
        if self.params["sql"].is_string() {
            return;
        }
        let mut warnings: Vec<_> = table.warnings().map(ToString::to_string).collect();
        warnings.extend(
            table
                .list_first_rejected_rows()
                .map(|row| format!("rejected {row}")),
        );
        assert_contains_fragments(&warnings.join("\n"), &self.expected["warns"]);
        // The reader passes a zoned timestamp on as text, and DuckDB converts it.
        if table
            .columns()
            .iter()
            .all(|column| *column.sql_type() != SqlType::TimestampTz)
        {
            assert_eq!(format_sorted_rows(&table), self.list_expected_rows());
        }
    }

    fn read_table(&self, temp_dir: &Path) -> Result<Table> {
        let limits = Limits::default();
        let options = match self.params.get("read_options") {
            Some(json) => ReadOptions::from_json(json, limits)?,
            None => ReadOptions::default(),
        };
        let mut files = Vec::new();
        for path in list_directory(&self.input_directory) {
            if path.is_file() && !is_ignored_file_name(path.file_name().unwrap().to_str().unwrap())
            {
                files.extend(
                    extract_input(InputFile::from_path(path)?, None, &limits, temp_dir)?.files,
                );
            }
        }
        let format = InputFormat::NAMES
            .iter()
            .find(|(name, _)| self.params["input_format"] == *name)
            .unwrap()
            .1;
        ReaderBuilder::new(options)
            .with_format(Some(format))
            .with_temp_dir(temp_dir)
            .build()?
            .read_table(&files)
    }

    fn list_expected_rows(&self) -> Vec<String> {
        let mut rows = Vec::new();
        for content in self.expected["objects"].as_object().unwrap().values() {
            for line in content.as_str().unwrap().lines() {
                rows.push(serde_json::from_str::<Value>(line).unwrap().to_string());
            }
        }
        rows.sort();
        rows
    }
}

fn assert_contains_fragments(message: &str, fragments: &Value) {
    for fragment in fragments.as_array().into_iter().flatten() {
        assert!(
            message.contains(fragment.as_str().unwrap()),
            "{fragment} is not in {message:?}"
        );
    }
}

fn format_sorted_rows(table: &Table) -> Vec<String> {
    let mut rows = Vec::new();
    for batch in table.record_batches() {
        let batch = batch.unwrap();
        rows.extend((0..batch.num_rows()).map(|row_index| format_row(table, &batch, row_index)));
    }
    rows.sort();
    rows
}

fn format_row(table: &Table, batch: &RecordBatch, row_index: usize) -> String {
    let mut row = Map::new();
    for (column, array) in table.columns().iter().zip(batch.columns()) {
        row.insert(
            column.name().to_owned(),
            convert_value(array, row_index, column.sql_type()),
        );
    }
    Value::from(row).to_string()
}

/// The value as the binary writes it in JSON Lines.
fn convert_value(array: &dyn Array, index: usize, sql_type: &SqlType) -> Value {
    if array.is_null(index) {
        return Value::Null;
    }
    match sql_type {
        SqlType::Boolean => json!(array.as_boolean().value(index)),
        SqlType::Integer { .. } => json!(array.as_primitive::<Int64Type>().value(index)),
        SqlType::Double => json!(array.as_primitive::<Float64Type>().value(index)),
        SqlType::Text => json!(array.as_string::<i32>().value(index)),
        SqlType::Json => serde_json::from_str(array.as_string::<i32>().value(index)).unwrap(),
        SqlType::List(item_type) => {
            let items = array.as_list::<i32>().value(index);
            (0..items.len())
                .map(|item_index| convert_value(&items, item_index, item_type))
                .collect()
        }
        SqlType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            members
                .map(|(field, member)| {
                    (
                        field.name.clone(),
                        convert_value(member, index, &field.sql_type),
                    )
                })
                .collect()
        }
        _ => json!(format_temporal_value(array, index, sql_type)),
    }
}

fn format_temporal_value(array: &dyn Array, index: usize, sql_type: &SqlType) -> String {
    let cell = match sql_type {
        SqlType::Date => Cell::Date(array.as_primitive::<Date32Type>().value(index)),
        SqlType::Time => Cell::Time(array.as_primitive::<Time64MicrosecondType>().value(index)),
        &SqlType::TIMESTAMP => Cell::Timestamp(
            array
                .as_primitive::<TimestampMicrosecondType>()
                .value(index),
        ),
        _ => panic!("no case compares values of the type {sql_type}"),
    };
    cell.to_text().into_owned()
}

fn list_directory(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = directory
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}
