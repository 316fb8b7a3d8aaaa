//! The DuckDB connection of a lake. It is separate from the one that runs the job's SQL, which therefore cannot access
//! the lake or its secrets.

use serde_json::Value;

use super::config::CatalogEngine;
use super::setup_script::SetupScript;
use super::watchdog::WatchedConnection;
use crate::engine::{EngineError, RawConnection};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{ResourceLimits, RunContext};
use crate::sink::warehouse::embedded::EmbeddedClient;
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::typed_result::TypedResult;

pub(super) const MYSQL_HINT: &str = "with a MySQL catalog, DuckLake cannot write to a table a second time, because of a bug in \
     DuckDB's MySQL connector; use the mode replace, or a postgres, sqlite or duckdb catalog";

/// A connection whose errors have the secrets of its setup script redacted.
pub(super) struct DuckLakeClient {
    connection: Box<dyn EmbeddedClient>,
    is_duckdb_1: bool,
    catalog_engine: CatalogEngine,
    setup_script: SetupScript,
}

impl DuckLakeClient {
    /// Opens a connection, and executes `setup_script` on it.
    pub(super) fn new(
        catalog_engine: CatalogEngine,
        setup_script: SetupScript,
        limits: ResourceLimits,
        context: &RunContext,
    ) -> Result<Self> {
        let connection = RawConnection::open_with_limits(limits, context)?;
        for sql in setup_script.iter_statements() {
            connection
                .execute_statement(sql)
                .map_err(|error| convert_error(error, catalog_engine, &setup_script))?;
        }
        Ok(Self {
            is_duckdb_1: connection.is_duckdb_1()?,
            connection: if catalog_engine.is_server() {
                Box::new(WatchedConnection::new(connection)?)
            } else {
                Box::new(connection)
            },
            catalog_engine,
            setup_script,
        })
    }

    pub(super) fn is_duckdb_1(&self) -> bool {
        self.is_duckdb_1
    }
}

impl EmbeddedClient for DuckLakeClient {
    fn run_typed_query(&self, sql: &str, parameters: &[Value]) -> Result<TypedResult> {
        self.connection
            .run_typed_query(sql, parameters)
            .map_err(|error| convert_error(error, self.catalog_engine, &self.setup_script))
    }

    fn run_query(&self, sql: &str, parameters: &[Value], max_rows: usize) -> Result<QueryResult> {
        self.connection
            .run_query(sql, parameters, max_rows)
            .map_err(|error| convert_error(error, self.catalog_engine, &self.setup_script))
    }
}

fn convert_error(error: Error, catalog_engine: CatalogEngine, setup_script: &SetupScript) -> Error {
    // A catalog's driver may quote its entire connection string.
    let message = setup_script.redact_secrets(error.to_string());
    let error = error.with_message(message).with_context("DuckLake");
    match error.find_source() {
        Some(EngineError::UnsupportedOperator) if catalog_engine == CatalogEngine::MySql => {
            error.with_kind(ErrorKind::Query).with_hint(MYSQL_HINT)
        }
        // A concurrent writer committed first, so a retry may succeed.
        Some(EngineError::Transaction) => error.with_kind(ErrorKind::Infrastructure),
        _ => error,
    }
}
