//! The rows behind `src`, and what an error message says about them.

use std::sync::Arc;

use tablefile_reader::{Diagnostic, SampledTable, SqlType, Table, TableScan};

use super::result_column::{ResultColumn, format_column_list};
use crate::error::Error;

const MAX_LISTED_FILES: usize = 10;
const MAX_LISTED_INFERENCE_NOTES: usize = 5;

/// The table that `src` reads, before any transform.
#[derive(Clone)]
pub enum SourceTable {
    /// Cells whose types were inferred from all rows.
    Scanned(Arc<Table>),
    /// Cells whose types were inferred from a sample. A result is speculative until the sample is confirmed.
    Sampled(Arc<SampledTable>),
    /// Parquet files, which have their own types and which DuckDB reads itself.
    Parquet(Arc<ParquetTable>),
}

/// What is known about a set of Parquet files.
pub struct ParquetTable {
    /// The name and the row count of each file.
    pub(super) files: Vec<(String, u64)>,
    pub(super) columns: Vec<ResultColumn>,
    pub(super) warnings: Vec<Diagnostic>,
}

/// What was read from one table fragment or one Parquet file.
pub struct SourceReport<'a> {
    /// The input's name.
    pub file: &'a str,
    /// The number of data rows.
    pub row_count: u64,
}

/// A column whose type was inferred from its values.
pub struct InferredColumn<'a> {
    /// The column's name.
    pub name: &'a str,
    /// The inferred type.
    pub sql_type: &'a SqlType,
    /// Whether the column has no value from which to infer a type.
    pub is_all_null: bool,
}

impl SourceTable {
    /// The table, if all its rows were profiled.
    pub fn as_scanned(&self) -> Option<&Table> {
        match self {
            Self::Scanned(table) => Some(table),
            Self::Sampled(_) | Self::Parquet(_) => None,
        }
    }

    /// The cells of the table. Parquet has none.
    pub(super) fn as_cell_scan(&self) -> Option<&TableScan> {
        match self {
            Self::Scanned(table) => Some(table.scan()),
            Self::Sampled(table) => Some(table.scan()),
            Self::Parquet(_) => None,
        }
    }

    /// The number of data rows, which is an estimate for a sampled table.
    pub fn row_count(&self) -> u64 {
        match self {
            Self::Scanned(table) => table.row_count(),
            Self::Sampled(table) => table.scan().row_count(),
            Self::Parquet(table) => table.files.iter().map(|(_, row_count)| row_count).sum(),
        }
    }

    /// The number of the files' rows that are data, before any `unpivot`.
    pub fn source_row_count(&self) -> u64 {
        self.as_scanned()
            .map_or(self.row_count(), Table::source_row_count)
    }

    /// The number of titles, notes, totals and rows that read options exclude.
    pub fn skipped_row_count(&self) -> u64 {
        self.as_scanned().map_or(0, Table::skipped_row_count)
    }

    /// The number of rows times the number of columns.
    pub(super) fn cell_count(&self) -> u64 {
        let column_count = match self {
            Self::Scanned(table) => table.columns().len(),
            Self::Sampled(table) => table.scan().columns().len(),
            Self::Parquet(table) => table.columns.len(),
        };
        self.row_count().saturating_mul(column_count as u64)
    }

    /// The columns, before `flatten` and `name_case`.
    pub fn columns(&self) -> Vec<ResultColumn> {
        let columns = match self {
            Self::Scanned(table) => table.columns(),
            Self::Sampled(table) => table.scan().columns(),
            Self::Parquet(table) => return table.columns.clone(),
        };
        columns
            .iter()
            .map(|column| ResultColumn::new(column.name().to_owned(), column.sql_type().clone()))
            .collect()
    }

    /// The columns that have no declared type.
    pub fn inferred_columns(&self) -> Vec<InferredColumn<'_>> {
        let Some(scan) = self.as_cell_scan() else {
            return Vec::new();
        };
        scan.columns()
            .iter()
            .enumerate()
            .filter(|(_, column)| !column.is_declared())
            .map(|(index, column)| InferredColumn {
                name: column.name(),
                sql_type: column.sql_type(),
                is_all_null: scan.is_all_null(index),
            })
            .collect()
    }

    /// One report for each fragment or Parquet file. A sampled table has none yet.
    pub fn reports(&self) -> Vec<SourceReport<'_>> {
        match self {
            Self::Scanned(table) => table
                .fragments()
                .iter()
                .map(|fragment| SourceReport {
                    file: &fragment.source().info.file,
                    row_count: fragment.report().data_row_count(),
                })
                .collect(),
            Self::Sampled(_) => Vec::new(),
            Self::Parquet(table) => table
                .files
                .iter()
                .map(|(file, row_count)| SourceReport {
                    file,
                    row_count: *row_count,
                })
                .collect(),
        }
    }

    /// The warnings about the table as a whole. Those about one fragment are in its row report.
    pub fn warnings(&self) -> &[Diagnostic] {
        match self {
            Self::Scanned(table) => table.schema_warnings(),
            Self::Sampled(_) => &[],
            Self::Parquet(table) => &table.warnings,
        }
    }

    /// Appends the files and the columns of `src` to an error in the user's SQL.
    pub fn add_source_details(&self, error: Error) -> Error {
        error.with_detail(self.format_details())
    }

    pub(super) fn format_details(&self) -> String {
        let mut file_names = match self {
            Self::Scanned(table) => table.scan().file_names(),
            Self::Sampled(table) => table.scan().file_names(),
            Self::Parquet(table) => table.files.iter().map(|(name, _)| name.as_str()).collect(),
        };
        file_names.dedup();
        format!(
            "{}\nsrc: {}",
            format_file_list(&file_names),
            format_column_list(&self.columns())
        )
    }

    /// Why the column `name` is text, if its values resemble another type.
    pub fn find_inference_note(&self, name: &str) -> Option<&str> {
        let table = self.as_scanned()?;
        let index = table
            .columns()
            .iter()
            .position(|column| column.name() == name)?;
        table.get_inference_note(index)
    }

    /// The hint for an error that an inferred type may have caused, or `None` if all types are declared.
    pub fn format_types_hint(&self) -> Option<String> {
        let columns = self.as_cell_scan()?.columns();
        if columns.iter().all(|column| column.is_declared()) {
            return None;
        }
        let mut hint =
            "the types of src come from its values, and read_options.types declares others"
                .to_owned();
        if let Some(table) = self.as_scanned() {
            let notes = columns.iter().enumerate().filter_map(|(index, column)| {
                let note = table.get_inference_note(index)?;
                Some(format!("\ncolumn {:?} is text: {note}", column.name()))
            });
            hint.extend(notes.take(MAX_LISTED_INFERENCE_NOTES));
        }
        Some(hint)
    }
}

/// A line for an error message that names the first ten of `files`.
pub fn format_file_list(files: &[impl ToString]) -> String {
    let names: Vec<_> = files
        .iter()
        .take(MAX_LISTED_FILES)
        .map(|file| format!("{:?}", file.to_string()))
        .collect();
    match files.len() - names.len() {
        0 => format!("files: {}", names.join(", ")),
        omitted_count => format!("files: {} and {omitted_count} more", names.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_list_counts_omitted_files() {
        assert_eq!(format_file_list(&["a", "b"]), r#"files: "a", "b""#);
        assert!(format_file_list(&Vec::from_iter(1..=12)).ends_with(r#""10" and 2 more"#));
    }
}
