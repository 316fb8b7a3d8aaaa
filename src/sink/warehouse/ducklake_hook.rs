//! What the Airflow provider's `DuckLakeHook` does in a lake. Unlike an action, it creates a lake that does not exist.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::backend::BackendConfig;
use super::connection::WarehouseConnection;
use super::ducklake::{DuckLakeConfig, DuckLakeSession};
use super::placeholders::bind_parameters;
use super::registry::{WarehouseConfig, WarehouseKind};
use super::typed_result::TypedResult;
use crate::airflow::ConnectionRef;
use crate::error::{Error, Result};
use crate::runtime::RunContext;
use crate::sql::split_statements;

/// The lake of an Airflow connection.
pub struct DuckLakeHook {
    config: Box<DuckLakeConfig>,
    session: DuckLakeSession,
}

/// The arguments of the hook's `run`.
#[derive(Deserialize)]
pub struct HookScript {
    /// Each gives one result, that of its last statement.
    statements: Vec<String>,
    /// Whether each statement inside an item of `statements` gives a result.
    split_statements: bool,
    /// The parameters of every statement.
    params: Value,
}

impl DuckLakeHook {
    /// Reads the Airflow connection `conn_id`.
    pub fn new(conn_id: &str, context: &Arc<RunContext>) -> Result<Self> {
        let reference = ConnectionRef::from_id("ducklake_conn_id", conn_id)?;
        let connection =
            WarehouseConnection::from_airflow(reference, Some(WarehouseKind::DuckLake))
                .resolve_config()?;
        let WarehouseConfig::DuckLake(config) = connection.config else {
            unreachable!("a connection of another kind is rejected when it is resolved");
        };
        let session = DuckLakeSession::from_config(&config, &connection.origin, context)?;
        Ok(Self { config, session })
    }

    /// The statements that connect another DuckDB to the lake. They contain the connection's secrets.
    pub fn build_client_statements(&self) -> Result<Vec<String>> {
        self.session.build_client_statements(&self.config)
    }

    /// Runs the statements of `script` in one session.
    pub fn execute_script(&self, script: &HookScript) -> Result<Vec<TypedResult>> {
        let mut texts = Vec::new();
        for sql in &script.statements {
            let ranges = split_statements(sql);
            if script.split_statements {
                texts.extend(ranges.into_iter().map(|range| &sql[range]));
            } else if !ranges.is_empty() {
                texts.push(sql);
            }
        }
        if texts.is_empty() {
            return Err(Error::validation_error("sql has no statement"));
        }
        let backend = DuckLakeConfig::BACKEND;
        let statements: Vec<_> = texts
            .into_iter()
            .map(|sql| {
                bind_parameters(
                    sql,
                    &script.params,
                    backend.placeholder_style,
                    backend.has_backslash_escapes,
                )
            })
            .collect::<Result<_>>()?;
        self.session.execute_script(&statements)
    }
}
