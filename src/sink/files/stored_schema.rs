//! The columns of the files that a run leaves at its destination, from a few of their footers or headers.

use std::os::unix::fs::FileExt;

use indexmap::IndexMap;
use serde_json::Value;
use tablefile_reader::{Diagnostic, DiagnosticCode, MAX_NESTING, SqlType, find_column_index};

use super::file_name::{has_same_format, is_same_series};
use super::staged_files::OutputFile;
use super::stored_files::{StoredFiles, decompress_head};
use crate::engine::{BoundQuery, ResultColumn};
use crate::error::{Error, ErrorKind, Result};
use crate::input::ParquetFooter;
use crate::sink::encode::OutputFormat;
use crate::sink::encode::xlsx::list_sheet_columns;
use crate::store::{ObjectBody, ObjectMetadata, StoreError, is_permission_denied};

pub(super) const DESTINATION_NOT_READ: DiagnosticCode = DiagnosticCode::new("destination_not_read");
const DESTINATION_SCHEMAS_DIFFER: DiagnosticCode =
    DiagnosticCode::new("destination_schemas_differ");

/// The number of most recently written files that are read. The oldest file is read too.
const MAX_RECENT_FILES: usize = 3;
/// The number of lines of a JSON Lines file from which its keys and types are taken.
const MAX_JSON_LINES: usize = 100;

/// The columns of some files. In CSV and xlsx each is text, and in JSON Lines each has the name of its JSON type.
pub(super) struct StoredSchema {
    /// The most recent of the files, for messages.
    pub path: String,
    pub columns: Vec<ResultColumn>,
}

/// Reads the columns of files in the format of a destination.
#[derive(Clone, Copy)]
pub(super) struct SchemaReader<'a> {
    pub stored_files: StoredFiles<'a>,
    /// Gives access to DuckDB, which reads Parquet footers.
    pub query: &'a BoundQuery<'a>,
}

impl SchemaReader<'_> {
    /// The columns of a sample of `remaining`, or `None` if none of those files belongs to the job's data set.
    pub fn read_stored_schema(
        self,
        mut remaining: Vec<&ObjectMetadata>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<StoredSchema>> {
        let layout = self.stored_files.layout;
        remaining.retain(|object| {
            let file = layout.directory.with_key(&object.key);
            // A directory with no partitions may hold unrelated files.
            let is_in_data_set = !layout.partition_by.is_empty()
                || is_same_series(file.file_name(), &layout.filename);
            object.size > 0 && is_in_data_set && has_same_format(file.file_name(), &layout.filename)
        });
        remaining.sort_by_key(|object| std::cmp::Reverse((object.modified, &object.key)));
        let oldest = remaining.get(MAX_RECENT_FILES..).and_then(<[_]>::last);

        let mut schema = None;
        for object in remaining.iter().take(MAX_RECENT_FILES).chain(oldest) {
            let path = layout.directory.with_key(&object.key).to_string();
            match self.read_stored_columns(object) {
                Ok(columns) => merge_columns(&mut schema, StoredSchema { path, columns }, warnings),
                // Another run has replaced the file.
                Err(error) if error.find_source() == Some(&StoreError::ObjectChanged) => {}
                Err(error)
                    if error.kind() == ErrorKind::Infrastructure
                        && !is_permission_denied(&error) =>
                {
                    return Err(error);
                }
                Err(error) => {
                    let message = format!(
                        "the result's columns are not compared with those of {path}: {error}"
                    );
                    warnings.push(Diagnostic::new(DESTINATION_NOT_READ, message));
                }
            }
        }
        Ok(schema.filter(|schema| !schema.columns.is_empty()))
    }

    /// The columns that a reader of `file` will see. Parquet does not keep every type of a result.
    pub fn read_staged_columns(self, file: &OutputFile) -> Result<Vec<ResultColumn>> {
        match (&file.body, self.stored_files.layout.encoding.format) {
            (ObjectBody::File(path), OutputFormat::Parquet) => {
                self.query.describe_parquet_file(path)
            }
            (body, _) => {
                let first_part = body.compute_part_ranges()?.swap_remove(0);
                Ok(self.parse_text_columns(&decompress_head(&body.read_range(first_part)?)))
            }
        }
    }

    fn read_stored_columns(self, object: &ObjectMetadata) -> Result<Vec<ResultColumn>> {
        let context = self.stored_files.context;
        if self.stored_files.layout.encoding.format != OutputFormat::Parquet {
            return Ok(self
                .parse_text_columns(&context.block_on(self.stored_files.read_text_head(object))?));
        }
        let tail = context.block_on(self.stored_files.read_parquet_tail(object))?;
        parse_footer(&tail)?;
        // DuckDB reads only the footer of this sparse file.
        let directory = context.create_run_directory()?;
        let path = directory.join("footer.parquet");
        std::fs::File::create(&path)
            .and_then(|file| file.write_all_at(&tail, object.size - tail.len() as u64))
            .map_err(|source| Error::from_io("write", &path, source))?;
        self.query.describe_parquet_file(&path)
    }

    fn parse_text_columns(self, head: &[u8]) -> Vec<ResultColumn> {
        let text = String::from_utf8_lossy(head);
        match self.stored_files.layout.encoding.format {
            OutputFormat::Csv(style) => list_csv_columns(&text, style.delimiter),
            OutputFormat::Xlsx => list_sheet_columns(&text),
            OutputFormat::Jsonl | OutputFormat::Parquet => list_json_columns(&text),
        }
    }
}

/// Scans the end of a Parquet file, and rejects a schema that would overflow the stack of a reader.
pub(super) fn parse_footer(tail: &[u8]) -> Result<ParquetFooter> {
    ParquetFooter::from_bytes(tail)
        .filter(|footer| footer.nesting_depth <= MAX_NESTING)
        .ok_or_else(|| Error::read_error("its Parquet footer is invalid"))
}

/// Adds the columns of an older file. Where types differ, the more recent file decides.
fn merge_columns(
    schema: &mut Option<StoredSchema>,
    older: StoredSchema,
    warnings: &mut Vec<Diagnostic>,
) {
    let Some(schema) = schema else {
        *schema = Some(older);
        return;
    };
    for column in older.columns {
        let Some(index) = find_column_index(
            schema.columns.iter().map(|column| &column.name),
            &column.name,
        ) else {
            schema.columns.push(column);
            continue;
        };
        let recent = &mut schema.columns[index];
        if recent.sql_type == SqlType::Null {
            *recent = column;
        } else if recent.sql_type != column.sql_type && column.sql_type != SqlType::Null {
            let message = format!(
                "{} has the column {recent}, and {} has {column}",
                schema.path, older.path
            );
            warnings.push(Diagnostic::new(DESTINATION_SCHEMAS_DIFFER, message));
        }
    }
}

/// The columns that the header names. There are none if `text` ends before the header does.
pub(super) fn list_csv_columns(text: &str, delimiter: u8) -> Vec<ResultColumn> {
    let names = split_csv_header(text, delimiter.into());
    names
        .into_iter()
        .map(|name| ResultColumn::new(name, SqlType::Text))
        .collect()
}

/// The fields of the first record.
fn split_csv_header(text: &str, delimiter: char) -> Vec<String> {
    let mut names = Vec::new();
    let mut name = String::new();
    let mut is_quoted = false;
    let mut characters = text.trim_start_matches('\u{feff}').chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if is_quoted && characters.next_if_eq(&'"').is_some() => name.push('"'),
            '"' => is_quoted = !is_quoted,
            '\r' | '\n' if !is_quoted => {
                names.push(name);
                return names;
            }
            _ if character == delimiter && !is_quoted => names.push(std::mem::take(&mut name)),
            _ => name.push(character),
        }
    }
    Vec::new()
}

/// The keys of the first lines, each with the type of its first value that is not null.
fn list_json_columns(text: &str) -> Vec<ResultColumn> {
    let mut types = IndexMap::new();
    for line in text.lines().take(MAX_JSON_LINES) {
        let Ok(Value::Object(record)) = serde_json::from_str(line) else {
            continue;
        };
        for (key, value) in record {
            let sql_type = types.entry(key).or_insert(SqlType::Null);
            let type_name = match value {
                Value::Null => continue,
                Value::Bool(_) => "boolean",
                Value::Number(_) => "number",
                Value::String(_) => "string",
                Value::Array(_) => "array",
                Value::Object(_) => "object",
            };
            if *sql_type == SqlType::Null {
                *sql_type = SqlType::Other(type_name.to_owned());
            }
        }
    }
    types
        .into_iter()
        .map(|(key, sql_type)| ResultColumn::new(key, sql_type))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_header_is_split_at_unquoted_delimiters() {
        assert_eq!(
            split_csv_header("a;\"b;\"\"c\"\"\n\";d\r\n1;2", ';'),
            ["a", "b;\"c\"\n", "d"]
        );
        assert!(split_csv_header("a,b", ',').is_empty());
    }
}
