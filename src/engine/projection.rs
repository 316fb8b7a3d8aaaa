//! Expressions over a query's result, with which a sink converts values to the types of a table.

use std::ops::ControlFlow;
use std::path::Path;

use duckdb::arrow::array::StructArray;

use super::bound_query::{BoundQuery, format_positional_names};
use super::error::REJECTION_DELIMITER;
use super::raw_connection::RawConnection;
use crate::error::Result;
use crate::sql::{quote_identifier, quote_literal};

/// Not a temporary table, which other connections could not read.
const MATERIALIZED_TABLE: &str = "memory.main._projection";

/// Expressions over a [`BoundQuery`], as the columns `c0`, `c1`, ….
///
/// The query runs again for each read, until [`Projection::materialize_rows`] is called.
pub struct Projection<'a> {
    query: &'a BoundQuery<'a>,
    from_item: String,
}

impl<'a> Projection<'a> {
    /// The query's rows, unchanged.
    pub fn new(query: &'a BoundQuery<'a>) -> Self {
        Self {
            query,
            from_item: query.build_from_item(),
        }
    }

    /// An expression that ends the run with a validation error, whose message is the value of `message_sql`.
    pub fn build_rejection_sql(message_sql: &str) -> String {
        let delimiter = quote_literal(REJECTION_DELIMITER);
        format!("error({delimiter} || {message_sql} || {delimiter})")
    }

    /// The values of `expressions` for each row.
    pub fn map_columns(&self, expressions: impl IntoIterator<Item = String>) -> Self {
        let items: Vec<_> = expressions
            .into_iter()
            .enumerate()
            .map(|(index, expression)| format!("{expression} AS v{index}"))
            .collect();
        let from_item = format!(
            "(SELECT {} FROM {}) AS r({})",
            items.join(", "),
            self.from_item,
            format_positional_names(items.len())
        );
        Self {
            query: self.query,
            from_item,
        }
    }

    /// The rows for which `condition` is true.
    pub fn filter_rows(&self, condition: &str) -> Self {
        Self {
            query: self.query,
            from_item: format!("(FROM {} WHERE {condition}) AS r", self.from_item),
        }
    }

    /// Runs the query once, so that every later read sees the same rows.
    pub fn materialize_rows(&mut self) -> Result<()> {
        self.execute_sql(&format!(
            "CREATE OR REPLACE TABLE {MATERIALIZED_TABLE} AS FROM {}",
            self.from_item
        ))?;
        self.from_item = MATERIALIZED_TABLE.to_owned();
        Ok(())
    }

    /// Runs `SELECT select_list FROM … clauses`, in which every selected value must be VARCHAR.
    pub fn query_strings(
        &self,
        select_list: &str,
        clauses: &str,
    ) -> Result<Vec<Vec<Option<String>>>> {
        let sql = format!("SELECT {select_list} FROM {} {clauses}", self.from_item);
        self.query
            .connection
            .query_strings(&sql)
            .map_err(|error| self.query.convert_error(error, None))
    }

    /// Passes the rows to `on_batch`, in the query's order.
    pub fn stream_batches(
        &self,
        mut on_batch: impl FnMut(StructArray) -> Result<()>,
    ) -> Result<()> {
        let sql = format!("FROM {}", self.from_item);
        self.query
            .stream_sql(&sql, |batch| on_batch(batch).map(ControlFlow::Continue))
    }

    /// Writes the rows to Parquet files of about `file_bytes` each in `directory`, and returns their count.
    pub fn write_parquet_files(&self, directory: &Path, file_bytes: u64) -> Result<u64> {
        let directory = quote_literal(&directory.to_string_lossy());
        self.execute_sql(&format!(
            "COPY (FROM {}) TO {directory} (FORMAT parquet, FILE_SIZE_BYTES {file_bytes})",
            self.from_item
        ))
    }

    /// Writes the rows to a local Parquet file, and returns their count.
    pub fn write_parquet(&self, path: &Path) -> Result<u64> {
        let path = quote_literal(&path.to_string_lossy());
        self.execute_sql(&format!(
            "COPY (FROM {}) TO {path} (FORMAT parquet)",
            self.from_item
        ))
    }

    /// Returns a new connection on which the materialized rows are the view `view_name`. No row is copied.
    ///
    /// The files that the job's SQL has attached are detached, so that the connection can attach them for writing.
    pub fn share_as_view(&self, view_name: &str) -> Result<RawConnection> {
        let connection = self.query.connection;
        connection.execute_sql("USE memory")?;
        for name in connection.query_values(
            "SELECT database_name FROM duckdb_databases() WHERE NOT internal AND database_name <> 'memory'",
        )? {
            connection.execute_sql(&format!("DETACH {}", quote_identifier(&name)))?;
        }
        self.execute_sql(&format!(
            "CREATE VIEW {} AS FROM {}",
            quote_identifier(view_name),
            self.from_item
        ))?;
        RawConnection::from_sibling(connection)
    }

    fn execute_sql(&self, sql: &str) -> Result<u64> {
        self.query
            .connection
            .execute_sql(sql)
            .map_err(|error| self.query.convert_error(error, None))
    }
}
