//! Actions: the statements that a job file holds beside its loads.

use std::sync::Arc;

use serde_json::Value;

use super::action_options::ActionOptions;
use super::connection::WarehouseConnection;
use super::placeholders::bind_parameters;
use super::query_result::QueryResult;
use super::registry::{ActionEntry, WarehouseConfig, WarehouseKind};
use super::session::Session;
use super::trino;
use super::typed_result::TypedResult;
use crate::error::{Error, Result};
use crate::runtime::RunContext;

/// The most rows of a query's result that are retained for printing.
const MAX_PRINTED_ROWS: usize = 20;

/// A validated action.
#[derive(Debug)]
pub struct WarehouseAction {
    /// The action's `kind` in the job file.
    pub kind: &'static str,
    /// The database that the action runs on.
    pub connection: WarehouseConnection,
    operation: ActionOperation,
}

#[derive(Debug)]
enum ActionOperation {
    /// A statement with the database's own placeholders, and a value for each of them in order.
    Query {
        sql: String,
        parameters: Vec<Value>,
    },
    AddFiles(Box<trino::AddFilesRequest>),
}

/// The result of an action.
pub struct ActionResult<R> {
    /// The full name of the table, if the action is about one.
    pub table_name: Option<String>,
    /// The result of the action's statement.
    pub query_result: R,
}

impl ActionEntry {
    /// Validates the entry, without reading any Airflow connection.
    pub fn into_action(self) -> Result<WarehouseAction> {
        let (kind, warehouse_kind, keys, options) = self.into_parts();
        let operation = match options {
            ActionOptions::Query { query, params } => {
                build_query_operation(&query, &params, warehouse_kind)?
            }
            ActionOptions::AddFiles(options) => {
                ActionOperation::AddFiles(Box::new(options.validate()?))
            }
        };
        Ok(WarehouseAction {
            kind,
            connection: WarehouseConnection::from_job_file(warehouse_kind, keys)?,
            operation,
        })
    }
}

fn build_query_operation(
    query: &str,
    params: &Value,
    warehouse_kind: WarehouseKind,
) -> Result<ActionOperation> {
    if query.trim().is_empty() {
        return Err(Error::validation_error("query is blank").with_setting("query"));
    }
    let backend = warehouse_kind.backend();
    let (sql, parameters) = bind_parameters(
        query,
        params,
        backend.placeholder_style,
        backend.has_backslash_escapes,
    )
    .map_err(|error| error.with_setting("params"))?;
    Ok(ActionOperation::Query { sql, parameters })
}

/// Connects to the action's database, runs the action, and returns its first rows as strings.
pub fn execute_action(
    action: &WarehouseAction,
    context: &Arc<RunContext>,
) -> Result<ActionResult<QueryResult>> {
    run_operation(action, context, Ok, |session, sql, parameters| {
        session.execute_action(sql, parameters, MAX_PRINTED_ROWS)
    })
}

/// Works like [`execute_action`], but returns all rows with their types.
pub fn execute_typed_action(
    action: &WarehouseAction,
    context: &Arc<RunContext>,
) -> Result<ActionResult<TypedResult>> {
    run_operation(
        action,
        context,
        |result| TypedResult::from_text(&result),
        |session, sql, parameters| session.execute_typed_action(sql, parameters),
    )
}

/// `execute_query` runs a query action. `convert_result` converts the result of any other.
fn run_operation<R>(
    action: &WarehouseAction,
    context: &Arc<RunContext>,
    convert_result: impl FnOnce(QueryResult) -> Result<R>,
    execute_query: impl FnOnce(&dyn Session, &str, &[Value]) -> Result<R>,
) -> Result<ActionResult<R>> {
    let connection = action.connection.resolve_config()?;
    match (&action.operation, &connection.config) {
        (ActionOperation::Query { sql, parameters }, _) => {
            let session = connection.open_session(context)?;
            let query_result = execute_query(&*session, sql, parameters)?;
            Ok(ActionResult {
                table_name: None,
                query_result,
            })
        }
        (ActionOperation::AddFiles(request), WarehouseConfig::Trino(config)) => {
            let (table, query_result) =
                trino::add_files(config, &connection.origin, request, context)?;
            Ok(ActionResult {
                table_name: Some(table.to_string()),
                query_result: convert_result(query_result)?,
            })
        }
        (ActionOperation::AddFiles(_), _) => Err(Error::internal_error(format!(
            "{} has a {} connection",
            action.kind,
            connection.kind.as_str()
        ))),
    }
}
