//! Queries of `information_schema`, for databases that have one in each catalog.

use super::query_result::QueryResult;
use super::session::Session;
use super::staging_name::STAGING_PREFIX;
use super::table_name::TableName;
use crate::error::Result;

/// Selects the rows of `view` that describe `table`. `clauses` follow the `WHERE` clause.
pub fn query_table_view(
    session: &dyn Session,
    table: &TableName,
    select_list: &str,
    view: &str,
    clauses: &str,
) -> Result<QueryResult> {
    let name = session.dialect().quote_literal(table.name());
    let condition = format!("table_name = {name} {clauses}");
    query_schema_view(session, &table.parent(), select_list, view, &condition)
}

/// Whether `schema` exists.
pub fn has_schema(session: &dyn Session, schema: &TableName) -> Result<bool> {
    let condition = format!(
        "schema_name = {}",
        session.dialect().quote_literal(schema.name())
    );
    Ok(query_view(session, schema, "1", "schemata", &condition)?.returned_row_count > 0)
}

/// The tables in `schema` whose names have the prefix of staging tables.
pub fn list_staging_tables(session: &dyn Session, schema: &TableName) -> Result<Vec<String>> {
    let condition = format!(
        "table_name LIKE '{}%'",
        session.dialect().normalize_column_name(STAGING_PREFIX)
    );
    Ok(query_schema_view(session, schema, "table_name", "tables", &condition)?.into_first_column())
}

fn query_schema_view(
    session: &dyn Session,
    schema: &TableName,
    select_list: &str,
    view: &str,
    condition: &str,
) -> Result<QueryResult> {
    let name = session.dialect().quote_literal(schema.name());
    let condition = format!("table_schema = {name} AND {condition}");
    query_view(session, schema, select_list, view, &condition)
}

fn query_view(
    session: &dyn Session,
    schema: &TableName,
    select_list: &str,
    view: &str,
    condition: &str,
) -> Result<QueryResult> {
    let catalog = session.dialect().quote_identifier(&schema.0[0]);
    session.execute_sql(&format!(
        "SELECT {select_list} FROM {catalog}.information_schema.{view} WHERE {condition}"
    ))
}
