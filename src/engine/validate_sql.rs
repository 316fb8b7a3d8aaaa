//! Validates a job's types and SQL with DuckDB before any row is read.

use tablefile_reader::{ReadOptions, SqlType, TypeOverrides};

use super::connection::DuckDbConnection;
use super::error::{EngineError, SqlOrigin};
use super::query_config::{QueryConfig, TransformStep};
use super::transforms::build_user_sql;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::split_query;

/// DuckDB parses all statements before it runs the first, so after this failing one the others are only parsed.
const FAILING_STATEMENT: &str = "SELECT error('');";

/// Rejects a declared type that DuckDB does not know.
pub(super) fn validate_type_names(
    connection: &DuckDbConnection,
    options: &ReadOptions,
) -> Result<()> {
    for (_, sql_type) in &options.types.columns {
        validate_type_name(connection, "read_options.columns", sql_type)?;
    }
    for column in options
        .contract()
        .into_iter()
        .flat_map(|contract| &contract.columns)
    {
        validate_type_name(connection, "contract", &column.sql_type)?;
    }
    let override_types: Vec<&SqlType> = match &options.overrides.types {
        Some(TypeOverrides::ByName(types)) => types.iter().map(|(_, sql_type)| sql_type).collect(),
        Some(TypeOverrides::ByPosition(types)) => types.iter().collect(),
        None => Vec::new(),
    };
    for sql_type in override_types {
        validate_type_name(connection, "read_options.types", sql_type)?;
    }
    Ok(())
}

/// Parses the query, the transforms and the checks, and runs none of them.
pub(super) fn validate_query_syntax(
    connection: &DuckDbConnection,
    query: &QueryConfig,
) -> Result<()> {
    validate_syntax(connection, &query.sql)
        .map_err(|error| error.with_context("the query fails"))?;
    split_query(&query.sql)?;
    validate_step_syntax(connection, &query.steps)?;
    for check in &query.checks {
        validate_syntax(connection, &format!("SELECT ({check}\n)"))
            .map_err(|error| error.with_context(format!("check {check:?}")))?;
    }
    if let Some(latest_by) = &query.latest_by {
        validate_syntax(connection, &format!("SELECT ({latest_by}\n)"))
            .map_err(|error| error.with_context("latest_by"))?;
    }
    Ok(())
}

/// Parses the SQL of transforms, and runs none of it.
pub(super) fn validate_step_syntax(
    connection: &DuckDbConnection,
    steps: &[TransformStep],
) -> Result<()> {
    for step in steps {
        let add_label = |error: Error| error.with_context(&step.label);
        if let Some(sql) = build_user_sql(&step.transform).map_err(add_label)? {
            validate_syntax(connection, &sql).map_err(add_label)?;
        }
    }
    Ok(())
}

fn validate_type_name(
    connection: &DuckDbConnection,
    setting: &str,
    sql_type: &SqlType,
) -> Result<()> {
    if sql_type.requires_duckdb_validation() {
        connection
            .execute_sql(&format!("SELECT CAST(NULL AS {sql_type})"))
            .map_err(|error| error.into_setting_error(setting).with_kind(ErrorKind::Read))?;
    }
    Ok(())
}

fn validate_syntax(connection: &DuckDbConnection, sql: &str) -> Result<()> {
    if sql.contains('\0') {
        return Err(Error::query_error("the SQL contains a NUL byte"));
    }
    match connection.execute_sql(&format!("{FAILING_STATEMENT}{sql}")) {
        Err(error) if error.kind == EngineError::Syntax => {
            Err(error.into_located_error(SqlOrigin {
                user_sql: sql,
                user_offset: 0,
                statement_offset: FAILING_STATEMENT.len(),
            }))
        }
        _ => Ok(()),
    }
}
