//! The state of the view `src`: what it reads, and the transforms that are stacked on that.

use std::sync::Arc;

use tablefile_reader::ReadOptions;

use super::connection::DuckDbConnection;
use super::error::DuckDbError;
use super::parquet_source::{ParquetInput, find_corrupt_file_error};
use super::result_column::format_column_list;
use super::source_table::SourceTable;
use super::table_function::ScanPartition;
use crate::error::Error;

/// What the view `src` consists of.
#[derive(Default)]
pub(super) struct SourceView {
    /// The scans of a table of cells.
    pub scan_partitions: Vec<Arc<ScanPartition>>,
    /// The files of a Parquet table.
    pub parquet_files: Vec<ParquetInput>,
    /// The options that `parquet_files` are read with.
    pub parquet_options: ReadOptions,
    /// The query of each transform. Each reads the result of the previous one as `src`.
    transform_queries: Vec<String>,
}

impl SourceView {
    pub fn transform_queries(&self) -> &[String] {
        &self.transform_queries
    }

    /// The name of the view that has the table's rows before any transform.
    pub fn base_view_name(&self) -> String {
        if self.transform_queries.is_empty() {
            "src".to_owned()
        } else {
            format_input_view_name(0)
        }
    }

    /// Makes `src` the result of `sql`, which reads the current `src`.
    pub fn push_transform(
        &mut self,
        connection: &DuckDbConnection,
        sql: String,
    ) -> Result<(), DuckDbError> {
        let input_view = format_input_view_name(self.transform_queries.len());
        connection.execute_sql(&format!("ALTER VIEW src RENAME TO {input_view}"))?;
        let query = wrap_source_query(&format!("FROM {input_view}"), &sql);
        self.transform_queries.push(sql);
        connection.execute_sql(&format!("CREATE VIEW src AS {query}"))?;
        Ok(())
    }

    /// The error in an input file that made a statement fail with `error`, if that was the cause.
    pub fn find_input_error(
        &self,
        connection: &DuckDbConnection,
        error: &DuckDbError,
    ) -> Option<Error> {
        if let Some(scan_error) = self.find_scan_error() {
            return Some(scan_error);
        }
        if !error.kind.may_come_from_corrupt_file() {
            return None;
        }
        find_corrupt_file_error(connection, &self.parquet_files)
    }

    /// The reader's error that ended a scan of `src`, if any.
    pub fn find_scan_error(&self) -> Option<Error> {
        self.scan_partitions
            .iter()
            .find_map(|partition| partition.error().cloned())
    }

    /// The lines about the files and the columns of `src` that follow an error in the user's SQL.
    pub fn format_details(&self, connection: &DuckDbConnection, table: &SourceTable) -> String {
        let details = table.format_details();
        if !self.transform_queries.is_empty()
            && let Ok(columns) = connection.describe_relation("src")
        {
            return format!(
                "{details}\nsrc after transforms: {}",
                format_column_list(&columns)
            );
        }
        details
    }
}

/// The name of the view that the transform at `transform_index` reads.
pub(super) fn format_input_view_name(transform_index: usize) -> String {
    format!("_src{}", transform_index + 1)
}

/// The query `sql`, in which `src` refers to the result of `source_query`.
pub(super) fn wrap_source_query(source_query: &str, sql: &str) -> String {
    format!("WITH src AS NOT MATERIALIZED ({source_query}) FROM ({sql}\n)")
}
