//! The arguments of a bulk load, and its rows as a Parquet file.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::dialect::Dialect;
use super::load_plan::TableColumn;
use super::sql_builder::join_with_commas;
use super::table_name::TableName;
use crate::engine::Projection;
use crate::error::Result;
use crate::runtime::{RunContext, TempDirectory};

/// The name of a staged Parquet file, both on disk and in a store.
pub const PARQUET_FILE_NAME: &str = "rows.parquet";

/// Rows to load into a table.
pub struct BulkLoadRequest<'a> {
    /// The table that receives the rows.
    pub table: &'a TableName,
    /// The table's columns, in the order of the rows' values.
    pub columns: &'a [TableColumn],
    /// The statements that must run first. They may lock the table, so they run as late as possible.
    pub setup_statements: &'a [String],
    /// The rows, in their staging types.
    pub rows: &'a Projection<'a>,
    /// The user's options for the database's own loader.
    pub load_options: &'a Map<String, Value>,
    /// The maximum number of rows in one `INSERT`.
    pub batch_size: usize,
    /// The run's temporary directory and progress.
    pub context: &'a RunContext,
}

/// A temporary Parquet file, which is deleted when this value is dropped.
pub struct ParquetFile {
    /// The file's path.
    pub path: PathBuf,
    /// The number of rows in the file.
    pub row_count: u64,
    _directory: TempDirectory,
}

impl BulkLoadRequest<'_> {
    /// `table (column, …)`.
    pub fn format_target(&self, dialect: &dyn Dialect) -> String {
        let names = join_with_commas(
            self.columns
                .iter()
                .map(|column| dialect.quote_identifier(&column.name)),
        );
        format!("{} ({names})", dialect.quote_table_name(self.table))
    }

    /// Writes the rows to a temporary file.
    pub fn write_parquet(&self) -> Result<ParquetFile> {
        let directory = self.context.create_temp_dir()?;
        let path = directory.path().join(PARQUET_FILE_NAME);
        let row_count = self.rows.write_parquet(&path)?;
        Ok(ParquetFile {
            path,
            row_count,
            _directory: directory,
        })
    }
}

/// `column type, …`, for columns whose names need no quotes.
pub fn format_column_definitions(columns: &[TableColumn]) -> String {
    join_with_commas(
        columns
            .iter()
            .map(|column| format!("{} {}", column.name, column.type_name)),
    )
}
