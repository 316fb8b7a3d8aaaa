//! The operations that the shared code needs from a database connection.

use serde_json::Value;
use tablefile_reader::DiagnosticCode;

use super::bulk_load::BulkLoadRequest;
use super::dialect::Dialect;
use super::error::WarehouseError;
use super::load_plan::{LoadPlan, TableColumn};
use super::query_result::QueryResult;
use super::table_name::{NamePart, TableName};
use super::typed_result::TypedResult;
use crate::error::{Error, Result};
use crate::store::Location;

/// The warning of a commit during which the table is missing.
pub const NON_ATOMIC_REPLACE: DiagnosticCode = DiagnosticCode::new("non_atomic_replace");

/// A connection to one database. Dropping it rolls back whatever it has not committed.
pub trait Session {
    /// The database's SQL.
    fn dialect(&self) -> &dyn Dialect;

    /// The full name of a table, with the connection's defaults for the omitted parts.
    fn resolve_table_name(&self, name: &[NamePart]) -> Result<TableName>;

    /// Executes a statement with `parameters` bound to its placeholders, and retains its first `max_rows` rows.
    fn execute_query(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult>;

    /// Executes the statement of a job file's action, with the arguments of [`Session::execute_query`].
    fn execute_action(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        self.execute_query(sql, parameters, max_rows)
    }

    /// Executes the statement of an action, and returns all of its rows with their types.
    fn execute_typed_action(&self, sql: &str, parameters: &[Value]) -> Result<TypedResult> {
        TypedResult::from_text(&self.execute_action(sql, parameters, usize::MAX)?)
    }

    /// Begins one transaction for the entire load, if the database's transactions cover DDL and bulk loading.
    ///
    /// Returns whether a transaction is open.
    fn begin_load(&self, _table: &TableName) -> Result<bool> {
        Ok(false)
    }

    /// The columns of `table`. Empty if the table does not exist.
    fn describe_table(&self, table: &TableName) -> Result<Vec<TableColumn>>;

    /// Adds to `plan` what the table's definition requires besides its columns, or rejects the plan.
    fn complete_plan(&self, _plan: &mut LoadPlan) -> Result<()> {
        Ok(())
    }

    /// The quoted column on which the database requires a filter in each query of `table`.
    fn find_filter_column(&self, _table: &TableName) -> Result<Option<String>> {
        Ok(None)
    }

    /// Waits while the server is still executing the commit of `load_id` into `table`, which a killed run sent.
    fn wait_for_load(&self, _table: &TableName, _load_id: &str) -> Result<()> {
        Ok(())
    }

    /// Executes a query of tables that [`Session::describe_table`] has found, and retains all of its rows.
    fn query_table(&self, sql: &str) -> Result<QueryResult> {
        self.execute_sql(sql)
    }

    /// The kinds of object, such as `grants`, that recreating `table` would lose.
    fn list_dependent_objects(
        &self,
        _table: &TableName,
        _has_declared_columns: bool,
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether `schema` exists.
    fn has_schema(&self, schema: &TableName) -> Result<bool>;

    /// Creates `schema` unless it exists.
    fn create_schema(&self, schema: &TableName) -> Result<()> {
        let schema = self.dialect().quote_table_name(schema);
        self.execute_sql(&format!("CREATE SCHEMA IF NOT EXISTS {schema}"))?;
        Ok(())
    }

    /// The name to use in place of `default_table` for a staging table that is loaded from a store.
    fn prepare_external_staging(&self, default_table: &TableName) -> Result<TableName> {
        Ok(default_table.clone())
    }

    /// The tables in `schema` that may be staging tables of earlier runs.
    fn list_staging_tables(&self, _schema: &TableName) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Executes the request's setup statements and sends its rows. Returns the row count.
    fn bulk_load(&self, request: &BulkLoadRequest<'_>) -> Result<u64>;

    /// Executes the request's setup statements, and has the database read the rows from `file`.
    ///
    /// `file` is Parquet, and is the only object under its prefix.
    fn bulk_load_from_store(&self, _request: &BulkLoadRequest<'_>, _file: &Location) -> Result<()> {
        Err(
            Error::validation_error("this database cannot load from a bucket")
                .with_hint("leave staging out")
                .with_source(WarehouseError::NotSupported),
        )
    }

    /// Applies `plan` with the rows in `staging`, atomically.
    fn commit_load(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Result<()> {
        self.execute_statements(&self.dialect().plan_commit(plan, staging))
    }

    /// Commits the transaction of [`Session::begin_load`], when it already holds the entire load.
    fn commit_transaction(&self) -> Result<()> {
        self.execute_sql("COMMIT")?;
        Ok(())
    }

    /// Executes a statement that has no parameters, and retains all of its rows.
    fn execute_sql(&self, sql: &str) -> Result<QueryResult> {
        self.execute_query(sql, &[], usize::MAX)
    }

    /// Executes `statements` in order, until one fails.
    fn execute_statements(&self, statements: &[String]) -> Result<()> {
        for statement in statements {
            self.execute_sql(statement)?;
        }
        Ok(())
    }
}

/// Parses rows that each hold a column's name, its type, and `NO` or `N` if it does not allow NULL.
pub fn parse_column_rows(
    rows: impl IntoIterator<Item = Vec<Option<String>>>,
    dialect: &dyn Dialect,
) -> Vec<TableColumn> {
    rows.into_iter()
        .filter_map(|row| parse_column_row(row, dialect))
        .collect()
}

fn parse_column_row(row: Vec<Option<String>>, dialect: &dyn Dialect) -> Option<TableColumn> {
    let mut fields = row.into_iter().map(Option::unwrap_or_default);
    let name = fields.next()?;
    let type_name = fields.next()?;
    let is_nullable = fields.next()?;
    Some(TableColumn {
        name,
        column_type: dialect.parse_type(&type_name),
        type_name,
        is_required: is_nullable.starts_with('N'),
    })
}

/// Fails if an action left a transaction open, which closing the session would silently roll back.
pub fn reject_open_transaction(session: &dyn Session) -> Result<()> {
    // `now()` is the start of the transaction, so two statements return the same value only inside one.
    let first = session.execute_sql("SELECT now()")?.into_first_column();
    let second = session.execute_sql("SELECT now()")?.into_first_column();
    if first == second {
        return Err(open_transaction_error());
    }
    Ok(())
}

/// The error for an action that left a transaction open.
pub fn open_transaction_error() -> Error {
    Error::query_error("the query leaves a transaction open, so its work there is rolled back")
        .with_hint("end the query with COMMIT")
        .with_source(WarehouseError::TransactionLeftOpen)
}
