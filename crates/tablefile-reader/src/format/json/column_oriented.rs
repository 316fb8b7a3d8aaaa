//! JSON with an entry for each column, as pandas writes it: `{"a": {"0": 1, "1": 2}}`, or
//! `{"a": [1, 2]}`.

use indexmap::{IndexMap, IndexSet};

use super::spool::RecordSpool;
use crate::cell::{Cell, RowSource};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::format::text::{TextFile, create_single_chunk};
use crate::format::traits::ReadContext;
use crate::value::json::{create_parser, describe_error, visit_array_items, visit_object_entries};

/// The column for row labels that are not just positions.
const INDEX_COLUMN: &str = "index";

/// A table whose values are JSON text.
#[derive(Default)]
struct ColumnTable {
    row_labels: IndexSet<String>,
    /// The values of each column, indexed as `row_labels` is.
    columns: IndexMap<String, Vec<Option<String>>>,
}

/// The values of the column that is being parsed.
#[derive(Default)]
struct ColumnValues {
    values: Vec<Option<String>>,
    entry_count: usize,
    has_duplicate_label: bool,
}

/// Reads the entire file into memory, and returns its rows as records.
pub(super) fn transpose_columns(text: &TextFile, context: ReadContext<'_>) -> Result<RowSource> {
    let mut table = ColumnTable::default();
    if let Some(chunk) = create_single_chunk(text)? {
        table = text.parse_chunk(chunk, |json| {
            parse_table(json).map_err(|error| {
                error.with_location(text.file.location()).with_hint(
                    r#"read_options.format is "columns", which is like {"a": {"0": 1, "1": 2}}"#,
                )
            })
        })?;
    }
    table
        .add_index_column()
        .map_err(|error| error.with_location(text.file.location()))?;
    let mut spool = RecordSpool::new(&text.file, context)?;
    table.write_records(&mut spool)?;
    spool.into_row_source()
}

fn parse_table(json: &str) -> Result<ColumnTable> {
    let mut parser = create_parser(json);
    if let Err(error) = parser.next_skip().and_then(|()| parser.finish()) {
        let message = format!("the JSON is malformed: {}", describe_error(&error));
        return Err(ReadError::new(ReadErrorKind::CorruptInput, message));
    }
    let mut table = ColumnTable::default();
    let mut result = Ok(());
    let is_object = visit_object_entries(json, |name, cell| {
        if result.is_ok() {
            result = table.add_column(name, cell);
        }
    });
    result?;
    if !is_object {
        return Err(ReadError::new(
            ReadErrorKind::CorruptInput,
            "the JSON is not one object",
        ));
    }
    Ok(table)
}

impl ColumnTable {
    fn add_column(&mut self, name: &str, cell: Option<Cell<'_>>) -> Result<()> {
        let Some(Cell::JsonNested(json)) = cell else {
            return Err(invalid_column_error(
                name,
                "is neither an object nor an array",
            ));
        };
        let mut column = ColumnValues::default();
        let is_array = json.starts_with('[');
        let is_valid = if is_array {
            visit_array_items(json, |cell| {
                column.add_value(&mut self.row_labels, None, cell)
            })
        } else {
            visit_object_entries(json, |label, cell| {
                column.add_value(&mut self.row_labels, Some(label), cell)
            })
        };
        if !is_valid {
            return Err(invalid_column_error(
                name,
                "is neither an object nor an array",
            ));
        }
        if column.has_duplicate_label {
            return Err(invalid_column_error(name, "has one row label twice"));
        }
        if is_array
            && self
                .columns
                .first()
                .is_some_and(|(_, first)| first.len() != column.entry_count)
        {
            return Err(invalid_column_error(
                name,
                "differs in length from the first",
            ));
        }
        if self
            .columns
            .insert(name.to_owned(), column.values)
            .is_some()
        {
            return Err(invalid_column_error(name, "is given twice"));
        }
        Ok(())
    }

    /// Inserts the row labels as the first column, unless all are non-negative integers.
    fn add_index_column(&mut self) -> Result<()> {
        if self
            .row_labels
            .iter()
            .all(|label| label.parse::<u64>().is_ok())
        {
            return Ok(());
        }
        let values = self
            .row_labels
            .iter()
            .map(|label| Some(encode_string(label)))
            .collect();
        if self
            .columns
            .shift_insert(0, INDEX_COLUMN.to_owned(), values)
            .is_some()
        {
            let message = format!(
                "the row labels need the column {INDEX_COLUMN:?}, but a column has that name"
            );
            return Err(ReadError::new(ReadErrorKind::SchemaMismatch, message));
        }
        Ok(())
    }

    fn write_records(&self, spool: &mut RecordSpool) -> Result<()> {
        let keys: Vec<_> = self
            .columns
            .keys()
            .map(|name| encode_string(name))
            .collect();
        let mut record = String::new();
        for row_index in 0..self.row_labels.len() {
            record.clear();
            for (key, values) in keys.iter().zip(self.columns.values()) {
                record.push(if record.is_empty() { '{' } else { ',' });
                record.push_str(key);
                record.push(':');
                record.push_str(
                    values
                        .get(row_index)
                        .and_then(Option::as_deref)
                        .unwrap_or("null"),
                );
            }
            record.push('}');
            spool.write_record(record.as_bytes())?;
        }
        Ok(())
    }
}

impl ColumnValues {
    /// Stores `cell` in the row with `label`. An array item has no label, and uses its index.
    fn add_value(
        &mut self,
        row_labels: &mut IndexSet<String>,
        label: Option<&str>,
        cell: Option<Cell<'_>>,
    ) {
        let label = label.map_or_else(|| self.entry_count.to_string(), str::to_owned);
        let (row_index, _) = row_labels.insert_full(label);
        if self.values.len() <= row_index {
            self.values.resize(row_index + 1, None);
        }
        self.has_duplicate_label |= self.values[row_index].replace(encode_cell(cell)).is_some();
        self.entry_count += 1;
    }
}

fn invalid_column_error(name: &str, reason: &str) -> ReadError {
    ReadError::new(
        ReadErrorKind::CorruptInput,
        format!("the column {name:?} {reason}"),
    )
}

/// Encodes a value as JSON on one line.
fn encode_cell(cell: Option<Cell<'_>>) -> String {
    match cell {
        None => "null".to_owned(),
        Some(Cell::JsonString(text)) => encode_string(text),
        Some(cell) => cell.to_text().replace(['\n', '\r'], " "),
    }
}

fn encode_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
