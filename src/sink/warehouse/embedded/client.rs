//! The statements that both embedded backends run.

use std::time::{Duration, Instant};

use duckdb::arrow::array::AsArray;
use duckdb::arrow::datatypes::Int64Type;
use serde_json::Value;

use crate::engine::{EngineError, RawConnection};
use crate::error::{Error, Result};
use crate::runtime::RunContext;
use crate::sink::arrow::{build_portable_batch, build_portable_schema};
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::load_plan::TableColumn;
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::session::parse_column_rows;
use crate::sink::warehouse::table_name::{NamePart, TableName, qualify_name};
use crate::sink::warehouse::typed_result::TypedResult;
use crate::sql::{quote_identifier, quote_literal};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A connection to an embedded DuckDB.
pub trait EmbeddedClient {
    /// Executes `sql` with `parameters`, and retains its first `max_rows` rows.
    fn run_query(&self, sql: &str, parameters: &[Value], max_rows: usize) -> Result<QueryResult>;

    /// Executes `sql` with `parameters`, and returns all of its rows with their types.
    fn run_typed_query(&self, sql: &str, parameters: &[Value]) -> Result<TypedResult>;

    /// Executes `sql` and discards its rows.
    fn execute_statement(&self, sql: &str) -> Result<()> {
        self.run_query(sql, &[], 0)?;
        Ok(())
    }

    /// Works like [`EmbeddedClient::run_query`], but a statement that is not a query has no rows.
    fn execute_query(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        let result = self.run_query(sql, parameters, max_rows)?;
        if is_status_result(sql, &result.columns) {
            let affected_row_count = result.into_first_column().concat().parse().ok();
            return Ok(QueryResult {
                affected_row_count,
                ..QueryResult::default()
            });
        }
        Ok(result)
    }

    /// Works like [`EmbeddedClient::run_typed_query`], but a statement that is not a query has no rows.
    fn execute_typed_query(&self, sql: &str, parameters: &[Value]) -> Result<TypedResult> {
        let result = self.run_typed_query(sql, parameters)?;
        let names: Vec<_> = result
            .schema
            .fields()
            .iter()
            .map(|field| field.name().clone())
            .collect();
        if !is_status_result(sql, &names) {
            return Ok(result);
        }
        let counts = result
            .batches
            .first()
            .and_then(|batch| batch.column(0).as_primitive_opt::<Int64Type>());
        TypedResult::from_text(&QueryResult {
            affected_row_count: counts
                .and_then(|counts| counts.values().first())
                .map(|count| count.unsigned_abs()),
            ..QueryResult::default()
        })
    }

    /// Executes an `ATTACH`, and repeats it for up to `lock_timeout` while another process has locked its file.
    fn attach_database(
        &self,
        attach_sql: &str,
        lock_timeout: Duration,
        context: &RunContext,
    ) -> Result<()> {
        let start = Instant::now();
        let mut is_first_attempt = true;
        loop {
            let error = match self.execute_statement(attach_sql) {
                Err(error) if error.find_source() == Some(&EngineError::FileLocked) => error,
                result => return result,
            };
            if start.elapsed() >= lock_timeout {
                return Err(error
                    .with_context(format!(
                        "the database file is still locked after {} s",
                        lock_timeout.as_secs_f64()
                    ))
                    .with_hint("close the program that has the file open: DuckDB allows a writer no other process"));
            }
            if std::mem::take(&mut is_first_attempt) {
                tracing::info!("waiting for another process to close the database file");
            }
            context.sleep(LOCK_POLL_INTERVAL)?;
        }
    }

    /// Detaches the database called `name`, which releases its file.
    fn detach_database(&self, name: &str) -> Result<()> {
        self.execute_statement(&format!("USE memory; DETACH {}", quote_identifier(name)))
    }

    /// The columns of `table`, whose database is attached. Empty if the table does not exist.
    fn query_columns(&self, table: &TableName, dialect: &dyn Dialect) -> Result<Vec<TableColumn>> {
        let sql = format!(
            "SELECT column_name, data_type, if(is_nullable, 'YES', 'NO') FROM duckdb_columns() \
             WHERE {} ORDER BY column_index",
            build_table_filter_sql(table)
        );
        let result = self.run_query(&sql, &[], usize::MAX)?;
        Ok(parse_column_rows(result.rows, dialect))
    }
}

impl EmbeddedClient for RawConnection {
    fn run_query(&self, sql: &str, parameters: &[Value], max_rows: usize) -> Result<QueryResult> {
        let mut result = QueryResult::default();
        let columns = self.visit_rows(sql, parameters, |format_row| {
            result.push_row(max_rows, format_row)
        })?;
        Ok(QueryResult { columns, ..result })
    }

    fn run_typed_query(&self, sql: &str, parameters: &[Value]) -> Result<TypedResult> {
        let mut batches = Vec::new();
        let schema = self.stream_batches(sql, parameters, |batch| batches.push(batch))?;
        let fields = schema.fields().iter();
        let schema =
            build_portable_schema(fields.map(|field| (field.name().as_str(), field.data_type())));
        let batches = batches
            .into_iter()
            .map(|batch| build_portable_batch(&schema, &[batch]));
        Ok(TypedResult {
            batches: batches.collect::<Result<_>>()?,
            schema,
            affected_row_count: None,
        })
    }
}

/// DuckDB returns the column `Count` for DML, and the column `Success` with no rows for other statements.
fn is_status_result(sql: &str, columns: &[String]) -> bool {
    !starts_with_keyword(sql, &["select", "from", "with"])
        && (columns == ["Count"] || columns == ["Success"])
}

/// The full name of a table in the attached database `database_name`. `level` is the backend's term for a database.
pub fn resolve_attached_name(
    name: &[NamePart],
    level: &str,
    database_name: &str,
) -> Result<TableName> {
    let levels = [
        (level, Some(database_name.to_owned())),
        ("schema", Some("main".to_owned())),
    ];
    let table = qualify_name(name, &levels, |part| part.text.clone())?;
    if !table.0[0].eq_ignore_ascii_case(database_name) {
        return Err(Error::validation_error(format!(
            "table is in {:?}, but the connection's {level} is {database_name:?}",
            table.0[0]
        )));
    }
    Ok(table)
}

/// Whether the first word of `sql` is one of `keywords`.
fn starts_with_keyword(sql: &str, keywords: &[&str]) -> bool {
    let first_word = sql.split_whitespace().next().unwrap_or_default();
    keywords
        .iter()
        .any(|keyword| keyword.eq_ignore_ascii_case(first_word))
}

/// The condition that selects the rows about `table` from a function such as `duckdb_columns()`.
pub fn build_table_filter_sql(table: &TableName) -> String {
    // In a name, DuckDB ignores the case of ASCII letters only, so `lower` would also match other tables.
    let conditions: Vec<_> = ["database_name", "schema_name", "table_name"]
        .iter()
        .zip(&table.0)
        .map(|(column, name)| {
            format!(
                "translate({column}, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz') = {}",
                quote_literal(&name.to_ascii_lowercase())
            )
        })
        .collect();
    conditions.join(" AND ")
}
