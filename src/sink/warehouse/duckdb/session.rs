//! A DuckDB file as a [`Session`].

use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::Value;
use tablefile_reader::{Diagnostic, DiagnosticCode};

use super::collation::add_collations;
use super::database_file::DatabaseFile;
use super::dialect::DuckDbDialect;
use crate::engine::{EngineError, RawConnection};
use crate::error::{Error, ErrorKind, Result, report_warning};
use crate::runtime::RunContext;
use crate::sink::warehouse::bulk_load::BulkLoadRequest;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::embedded::{
    EmbeddedClient, apply_plan, build_table_filter_sql, resolve_attached_name,
};
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn};
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::session::{Session, reject_open_transaction};
use crate::sink::warehouse::table_name::{NamePart, TableName};
use crate::sink::warehouse::typed_result::TypedResult;
use crate::sql::quote_identifier;

const DETACH_FAILED: DiagnosticCode = DiagnosticCode::new("duckdb_detach_failed");

pub(super) struct DuckDbSession {
    file: DatabaseFile,
    own_connection: RawConnection,
    /// A connection to the DuckDB that ran the query. It replaces `own_connection` once rows are staged there.
    staging_connection: OnceCell<RawConnection>,
    context: Arc<RunContext>,
}

impl DuckDbSession {
    /// The file is not accessed until it is needed.
    pub(super) fn new(file: DatabaseFile, context: &Arc<RunContext>) -> Result<Self> {
        let limits = context.config().resources.clone();
        Ok(Self {
            file,
            own_connection: RawConnection::open_with_limits(limits, context)?,
            staging_connection: OnceCell::new(),
            context: Arc::clone(context),
        })
    }

    fn get_connection(&self) -> &RawConnection {
        self.staging_connection
            .get()
            .unwrap_or(&self.own_connection)
    }

    /// Calls `execute`, which runs an action's statement, in a file that exists.
    fn run_action<T>(&self, execute: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.file.is_created()? {
            let message = format!("there is no DuckDB file at {}", self.file.path.display());
            return Err(Error::validation_error(message)
                .with_hint("check path; a load creates a new file, and an action does not"));
        }
        self.write_file(|| {
            self.execute_sql(&format!("USE {}", quote_identifier(&self.file.name)))?;
            let result = execute()?;
            reject_open_transaction(self)?;
            Ok(result)
        })
    }

    /// Calls `read` while the file is attached for reading. Returns the default if there is no file.
    fn read_file<T: Default>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.file.is_created()? {
            return Ok(T::default());
        }
        let connection = self.get_connection();
        self.file.attach_to(connection, true, &self.context)?;
        let result = read();
        connection.detach_database(&self.file.name)?;
        result
    }

    /// Calls `write` while the file is attached for writing.
    fn write_file<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        let connection = self.get_connection();
        self.file.attach_to(connection, false, &self.context)?;
        let output = write().map_err(|error| match error.find_source() {
            // With no other writer, a commit fails only if the file cannot be written.
            Some(EngineError::Transaction) => error.with_kind(ErrorKind::Infrastructure),
            _ => error,
        })?;
        // `write` has committed, so an error here must not cause a retry.
        if let Err(error) = connection.detach_database(&self.file.name) {
            report_warning(&Diagnostic::new(DETACH_FAILED, error));
        }
        Ok(output)
    }
}

impl Session for DuckDbSession {
    fn dialect(&self) -> &dyn Dialect {
        &DuckDbDialect
    }

    fn resolve_table_name(&self, name: &[NamePart]) -> Result<TableName> {
        resolve_attached_name(name, "database", &self.file.name)
    }

    fn execute_query(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        self.get_connection()
            .execute_query(sql, parameters, max_rows)
    }

    fn execute_action(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        self.run_action(|| self.execute_query(sql, parameters, max_rows))
    }

    fn execute_typed_action(&self, sql: &str, parameters: &[Value]) -> Result<TypedResult> {
        self.run_action(|| self.get_connection().execute_typed_query(sql, parameters))
    }

    fn describe_table(&self, table: &TableName) -> Result<Vec<TableColumn>> {
        self.read_file(|| {
            let mut columns = self.get_connection().query_columns(table, &DuckDbDialect)?;
            let filter = build_table_filter_sql(table);
            let definitions =
                self.execute_sql(&format!("SELECT sql FROM duckdb_tables() WHERE {filter}"))?;
            add_collations(&mut columns, &definitions.into_first_column().concat());
            Ok(columns)
        })
    }

    fn query_table(&self, sql: &str) -> Result<QueryResult> {
        self.read_file(|| self.execute_sql(sql))
    }

    fn list_dependent_objects(
        &self,
        table: &TableName,
        _has_declared_columns: bool,
    ) -> Result<Vec<String>> {
        let filter = build_table_filter_sql(table);
        let sql = format!(
            "SELECT 'constraints' FROM duckdb_constraints() WHERE {filter} AND constraint_type <> 'NOT NULL' \
             UNION SELECT 'defaults' FROM duckdb_columns() WHERE {filter} AND column_default IS NOT NULL \
             UNION SELECT 'indexes' FROM duckdb_indexes() WHERE {filter} ORDER BY 1"
        );
        Ok(self.query_table(&sql)?.into_first_column())
    }

    /// Always true, because `commit_load` creates the schema in its transaction.
    fn has_schema(&self, _schema: &TableName) -> Result<bool> {
        Ok(true)
    }

    fn bulk_load(&self, request: &BulkLoadRequest<'_>) -> Result<u64> {
        let connection = request.rows.share_as_view(request.table.name())?;
        self.staging_connection
            .set(connection)
            .map_err(|_| Error::internal_error("a DuckDB session staged rows twice"))?;
        let view = DuckDbDialect.quote_table_name(request.table);
        let counts = self.execute_sql(&format!("SELECT count(*) FROM {view}"))?;
        let row_count = counts.into_first_column().concat();
        row_count.parse().map_err(Error::internal_error)
    }

    fn commit_load(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Result<()> {
        if DuckDbDialect.plan_commit(plan, staging).is_empty() {
            return Ok(());
        }
        let connection = self.get_connection();
        self.file.create_if_missing(connection, &self.context)?;
        self.write_file(|| {
            connection.execute_statement("BEGIN")?;
            apply_plan(self, connection, plan, staging)?;
            connection.execute_statement("COMMIT")
        })
    }
}
