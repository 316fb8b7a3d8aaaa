//! Bulk loading with multi-row `INSERT` statements, for a database that has no faster way.

use duckdb::arrow::array::{Array, AsArray, StructArray};
use tablefile_reader::SqlType;

use super::bulk_load::BulkLoadRequest;
use super::dialect::Dialect;
use super::load_plan::TableColumn;
use super::session::Session;
use super::sql_builder::join_with_commas;
use crate::error::Result;

/// Below the smallest limit of any database, which is a million characters in a statement.
const MAX_STATEMENT_BYTES: usize = 900_000;

/// Executes the request's setup statements, and inserts its rows. Returns the row count.
pub fn insert_in_batches(session: &dyn Session, request: &BulkLoadRequest<'_>) -> Result<u64> {
    session.execute_statements(request.setup_statements)?;
    let dialect = session.dialect();
    let casts = (0..request.columns.len()).map(|index| format!("CAST(c{index} AS VARCHAR)"));
    let mut tuples = Vec::new();
    let mut pending_bytes = 0;
    let mut row_count = 0;
    request.rows.map_columns(casts).stream_batches(|batch| {
        for row_index in 0..batch.len() {
            let tuple = format_tuple(&batch, row_index, request.columns, dialect);
            if tuples.len() == request.batch_size
                || pending_bytes + tuple.len() > MAX_STATEMENT_BYTES
            {
                insert_tuples(session, request, &tuples)?;
                tuples.clear();
                pending_bytes = 0;
            }
            pending_bytes += tuple.len() + 1;
            row_count += 1;
            tuples.push(tuple);
        }
        Ok(())
    })?;
    insert_tuples(session, request, &tuples)?;
    Ok(row_count)
}

fn insert_tuples(
    session: &dyn Session,
    request: &BulkLoadRequest<'_>,
    tuples: &[String],
) -> Result<()> {
    if tuples.is_empty() {
        return Ok(());
    }
    request.context.progress().advance(tuples.len() as u64);
    let target = request.format_target(session.dialect());
    session.execute_sql(&format!("INSERT INTO {target} VALUES {}", tuples.join(",")))?;
    Ok(())
}

fn format_tuple(
    batch: &StructArray,
    row_index: usize,
    columns: &[TableColumn],
    dialect: &dyn Dialect,
) -> String {
    let values = batch
        .columns()
        .iter()
        .zip(columns)
        .map(|(strings, column)| {
            if strings.is_null(row_index) {
                "NULL".to_owned()
            } else {
                format_literal(strings.as_string::<i32>().value(row_index), column, dialect)
            }
        });
    format!("({})", join_with_commas(values))
}

fn format_literal(text: &str, column: &TableColumn, dialect: &dyn Dialect) -> String {
    match column.column_type.sql_type {
        SqlType::Boolean | SqlType::Integer { .. } => text.to_owned(),
        SqlType::Double => {
            let portable = match text {
                "inf" => "Infinity",
                "-inf" => "-Infinity",
                "nan" | "-nan" => "NaN",
                finite => finite,
            };
            dialect.build_cast_sql(&dialect.quote_literal(portable), column)
        }
        _ => dialect.quote_literal(text),
    }
}
