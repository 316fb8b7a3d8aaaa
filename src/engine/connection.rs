//! A DuckDB connection whose errors are [`DuckDbError`]s.

use std::ops::ControlFlow;

use duckdb::arrow::array::StructArray;
use duckdb::arrow::datatypes::SchemaRef;

use super::error::DuckDbError;
use super::result_column::ResultColumn;
use crate::error::{Error, Result};
use crate::sql::quote_literal;

/// As JSON, an error has a type to match on, and no echo of the statement.
pub(super) const ENABLE_JSON_ERRORS: &str = "SET errors_as_json = true";
pub(super) const SET_LARGE_STREAM_BUFFER: &str = "SET streaming_buffer_size = '16MB'";

/// A connection to an in-memory DuckDB.
pub(super) struct DuckDbConnection(duckdb::Connection);

impl DuckDbConnection {
    pub fn new(connection: duckdb::Connection) -> Self {
        Self(connection)
    }

    pub fn as_raw(&self) -> &duckdb::Connection {
        &self.0
    }

    /// Opens another connection to the same database.
    pub fn clone_raw(&self) -> Result<duckdb::Connection, DuckDbError> {
        Ok(self.0.try_clone()?)
    }

    pub fn is_duckdb_1(&self) -> Result<bool, DuckDbError> {
        Ok(self.0.version()?.starts_with("v1."))
    }

    /// Executes one or more statements, and returns the number of rows that the last one changed.
    pub fn execute_sql(&self, sql: &str) -> Result<u64, DuckDbError> {
        Ok(self.0.prepare(sql)?.execute([])? as u64)
    }

    pub fn set_global(&self, setting: &str, value: &str) -> Result<(), DuckDbError> {
        self.execute_sql(&format!("SET GLOBAL {setting} = {}", quote_literal(value)))?;
        Ok(())
    }

    /// The columns of `relation`, which is a table's name or a query.
    pub fn describe_relation(&self, relation: &str) -> Result<Vec<ResultColumn>, DuckDbError> {
        let mut statement = self.0.prepare(&format!(
            "SELECT column_name, column_type FROM (DESCRIBE {relation})"
        ))?;
        let columns = statement.query_map([], |row| {
            Ok(ResultColumn::from_type_name(row.get(0)?, row.get(1)?))
        })?;
        Ok(columns.collect::<Result<_, _>>()?)
    }

    /// The Arrow schema of a query's rows.
    pub fn describe_arrow_schema(&self, sql: &str) -> Result<SchemaRef, DuckDbError> {
        let mut statement = self.0.prepare(&format!("{sql} LIMIT 0"))?;
        Ok(statement.query_arrow([])?.get_schema())
    }

    /// The rows of a query whose columns are all VARCHAR.
    pub fn query_strings(&self, sql: &str) -> Result<Vec<Vec<Option<String>>>, DuckDbError> {
        let mut statement = self.0.prepare(sql)?;
        let rows = statement.query_map([], |row| {
            (0..row.as_ref().column_count())
                .map(|index| row.get(index))
                .collect()
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// The non-NULL values, row by row, of a query whose columns are all VARCHAR.
    pub fn query_values(&self, sql: &str) -> Result<Vec<String>, DuckDbError> {
        Ok(self
            .query_strings(sql)?
            .into_iter()
            .flatten()
            .flatten()
            .collect())
    }

    /// The first row of a query or a `COPY` whose columns are all counts.
    pub fn query_counts(&self, sql: &str) -> Result<Vec<u64>, DuckDbError> {
        let mut statement = self.0.prepare(sql)?;
        Ok(statement.query_row([], |row| {
            (0..row.as_ref().column_count())
                .map(|index| row.get(index).map(i64::unsigned_abs))
                .collect()
        })?)
    }

    /// The first value of a query.
    pub fn query_string(&self, sql: &str) -> Result<String, DuckDbError> {
        Ok(self.0.query_row(sql, [], |row| row.get(0))?)
    }

    /// Passes the rows of a query to `on_batch` in order, until that breaks.
    pub fn stream_batches(
        &self,
        sql: &str,
        convert_error: impl Fn(DuckDbError) -> Error,
        mut on_batch: impl FnMut(StructArray) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let convert_error = |error: duckdb::Error| convert_error(error.into());
        let mut statement = self.0.prepare(sql).map_err(convert_error)?;
        // The iterator that this returns would panic on an error, so the loop below steps through the rows.
        let _ = statement.stream_arrow([]).map_err(convert_error)?;
        while let Some(batch) = statement.step().map_err(convert_error)? {
            if on_batch(batch)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
