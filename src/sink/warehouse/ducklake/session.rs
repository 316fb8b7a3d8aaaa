//! A DuckLake connection as a [`Session`].

use std::cell::RefCell;
use std::sync::Arc;

use serde_json::Value;

use super::client::{DuckLakeClient, MYSQL_HINT};
use super::commit::{CommitRejected, commit_in_server};
use super::config::{CatalogEngine, DuckLakeConfig};
use super::dialect::DuckLakeDialect;
use super::lake::Lake;
use super::script::run_script;
use super::table_lock::acquire_table_lock;
use crate::env::read_variable;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::RunContext;
use crate::sink::warehouse::bulk_load::{BulkLoadRequest, ParquetFile};
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::embedded::{EmbeddedClient, apply_plan, resolve_attached_name};
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn, TableMode};
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::session::Session;
use crate::sink::warehouse::table_name::{NamePart, TableName};
use crate::sink::warehouse::typed_result::TypedResult;
use crate::sql::{quote_identifier, quote_literal};

pub struct DuckLakeSession {
    lake: Lake,
    /// The files that the staging views read. Dropping one deletes it.
    staged_files: RefCell<Vec<ParquetFile>>,
    context: Arc<RunContext>,
}

impl DuckLakeSession {
    pub fn from_config(
        config: &DuckLakeConfig,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        Ok(Self {
            lake: Lake::from_config(config, origin, context)?,
            staged_files: RefCell::default(),
            context: Arc::clone(context),
        })
    }

    /// Creates the lake unless it exists. Returns the statements that give another DuckDB this session's state.
    pub fn build_client_statements(&self, config: &DuckLakeConfig) -> Result<Vec<String>> {
        self.lake.write_lake(|| Ok(()))?;
        let mut settings = vec!["threads", "memory_limit", "TimeZone"];
        if config.max_temp_directory_size.is_some() {
            settings.push("max_temp_directory_size");
        }
        let mut statements = Vec::new();
        if let Some(directory) = read_variable("TABLEFILE_EXTENSION_DIR") {
            statements.push(format!(
                "SET extension_directory = {}",
                quote_literal(&directory)
            ));
        }
        for name in settings {
            let value = self.execute_sql(&format!("SELECT current_setting('{name}')"))?;
            let value = quote_literal(&value.into_first_column().concat());
            statements.push(format!("SET GLOBAL {name} = {value}"));
        }
        statements.extend(
            self.lake
                .setup_script()
                .iter_statements()
                .map(str::to_owned),
        );
        statements.push(self.lake.catalog().build_attach_existing_sql(false));
        statements.push(format!(
            "USE {}",
            quote_identifier(self.lake.catalog().lake_name())
        ));
        Ok(statements)
    }

    /// Creates the lake unless it exists, and runs each statement with its parameters while the lake stays attached.
    pub fn execute_script(&self, statements: &[(String, Vec<Value>)]) -> Result<Vec<TypedResult>> {
        let script: Vec<_> = statements
            .iter()
            .map(|(sql, parameters)| (sql.as_str(), parameters.as_slice()))
            .collect();
        run_script(
            &self.lake,
            &self.context,
            &script,
            DuckLakeClient::execute_typed_query,
        )?
        .into_iter()
        .map(unwrap_typed_result)
        .collect()
    }

    /// Runs the action `sql` with `execute`, in a lake that exists.
    fn run_action<T>(
        &self,
        sql: &str,
        parameters: &[Value],
        execute: impl Fn(&DuckLakeClient, &str, &[Value]) -> Result<T>,
    ) -> Result<Option<T>> {
        if let Some(file) = self.lake.catalog().local_file()
            && !file.exists()
        {
            return Err(Error::validation_error(format!(
                "there is no DuckLake catalog at {}",
                file.display()
            ))
            .with_hint("check metadata_file; a load creates a new lake, and an action does not"));
        }
        let mut results = run_script(&self.lake, &self.context, &[(sql, parameters)], execute)?;
        Ok(results.pop().flatten())
    }

    /// Calls `write` in a transaction of the lake, and commits it.
    fn write_in_transaction<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        self.lake.write_lake(|| {
            self.execute_sql("BEGIN")?;
            let output = write()?;
            if self.lake.catalog().engine().is_server() {
                commit_in_server(&self.lake, &self.context)?;
            } else {
                self.execute_sql("COMMIT")?;
            }
            Ok(output)
        })
    }
}

/// A statement with no result has no columns.
fn unwrap_typed_result(result: Option<TypedResult>) -> Result<TypedResult> {
    result.map_or_else(|| TypedResult::from_text(&QueryResult::default()), Ok)
}

impl Session for DuckLakeSession {
    fn dialect(&self) -> &dyn Dialect {
        &DuckLakeDialect
    }

    fn resolve_table_name(&self, name: &[NamePart]) -> Result<TableName> {
        resolve_attached_name(name, "lake", self.lake.catalog().lake_name())
    }

    fn execute_query(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        self.lake
            .get_or_open_client()?
            .execute_query(sql, parameters, max_rows)
    }

    fn execute_action(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        let result = self.run_action(sql, parameters, |client, sql, parameters| {
            client.execute_query(sql, parameters, max_rows)
        })?;
        Ok(result.unwrap_or_default())
    }

    fn execute_typed_action(&self, sql: &str, parameters: &[Value]) -> Result<TypedResult> {
        unwrap_typed_result(self.run_action(
            sql,
            parameters,
            DuckLakeClient::execute_typed_query,
        )?)
    }

    fn describe_table(&self, table: &TableName) -> Result<Vec<TableColumn>> {
        self.lake
            .read_lake(|client| client.query_columns(table, &DuckLakeDialect))
    }

    fn query_table(&self, sql: &str) -> Result<QueryResult> {
        self.lake
            .read_lake(|client| client.execute_query(sql, &[], usize::MAX))
    }

    /// Always true, because `commit_load` creates the schema in its transaction.
    fn has_schema(&self, _schema: &TableName) -> Result<bool> {
        Ok(true)
    }

    fn bulk_load(&self, request: &BulkLoadRequest<'_>) -> Result<u64> {
        let file = request.write_parquet()?;
        let view = DuckLakeDialect.quote_table_name(request.table);
        let path = quote_literal(&file.path.to_string_lossy());
        self.execute_sql(&format!(
            "CREATE TEMPORARY VIEW {view} AS FROM read_parquet({path}, hive_partitioning = false)"
        ))?;
        let row_count = file.row_count;
        self.staged_files.borrow_mut().push(file);
        Ok(row_count)
    }

    fn commit_load(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Result<()> {
        let catalog = self.lake.catalog();
        // With a MySQL catalog, only a new table can be written.
        let plan = if catalog.engine() == CatalogEngine::MySql && plan.mode == TableMode::Replace {
            &plan.to_recreate_plan()
        } else {
            plan
        };
        if DuckLakeDialect.plan_commit(plan, staging).is_empty() {
            return Ok(());
        }
        let lock = acquire_table_lock(catalog, &plan.table, &self.context)?;
        self.write_in_transaction(|| {
            apply_plan(self, &*self.lake.get_or_open_client()?, plan, staging)?;
            lock.as_ref().map_or(Ok(()), |lock| lock.verify_held())
        })
        .map_err(|error| {
            let is_mysql_update = catalog.engine() == CatalogEngine::MySql && !plan.creates_table();
            if is_mysql_update && error.find_source::<CommitRejected>().is_some() {
                return error.with_kind(ErrorKind::Query).with_hint(MYSQL_HINT);
            }
            error
        })
    }
}
