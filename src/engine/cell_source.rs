//! `src` over a table of cells, which the reader converts and DuckDB casts to the columns' types.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use duckdb::arrow::array::StringArray;
use rayon::ThreadPool;
use tablefile_reader::{
    BlockRef, ReadError, ReadErrorKind, SqlType, Table, TableScan, to_physical_type,
};

use super::connection::DuckDbConnection;
use super::error::DuckDbError;
use super::table_function::ScanPartition;
use crate::error::{Error, Result};
use crate::sql::quote_identifier;

/// The size of DuckDB's row groups. Up to this size `src` is one scan, so that sums of doubles do not depend on the
/// thread count.
const MIN_PARTITION_ROWS: u64 = 122_880;

/// Validates every value against its column's declared type, with DuckDB for the types that only it can parse.
pub(super) fn validate_declared_types(
    connection: &DuckDbConnection,
    table: &mut Table,
    thread_pool: &ThreadPool,
) -> Result<()> {
    let shared_connection = Mutex::new(connection.clone_raw()?);
    let is_json = table.is_json();
    // A `ReadError` cannot represent a DuckDB error's kind and hint, so the original is kept here.
    let engine_error = OnceLock::<Error>::new();
    let validator = |sql_type: &SqlType, values: &StringArray| {
        let connection = shared_connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        find_invalid_values(&connection, sql_type, values, is_json).map_err(|error| {
            let error = engine_error.get_or_init(|| DuckDbError::from(error).into());
            ReadError::new(ReadErrorKind::Internal, error)
        })
    };
    let result = thread_pool.install(|| table.validate_declared_types(&validator));
    result.map_err(|error| engine_error.into_inner().unwrap_or_else(|| error.into()))
}

/// Creates the view `src`. It is valid for as long as the returned partitions live.
pub(super) fn create_cell_view(
    connection: &DuckDbConnection,
    table: &TableScan,
    thread_pool: &Arc<ThreadPool>,
) -> Result<Vec<Arc<ScanPartition>>> {
    let (sql, partitions) = build_cell_query(table, &table.list_blocks(), thread_pool);
    connection.execute_sql(&format!("CREATE OR REPLACE VIEW src AS {sql}"))?;
    Ok(partitions)
}

/// The query of the rows in `blocks`. It is valid for as long as the returned partitions live.
pub(super) fn build_cell_query(
    table: &TableScan,
    blocks: &[BlockRef],
    thread_pool: &Arc<ThreadPool>,
) -> (String, Vec<Arc<ScanPartition>>) {
    // With several scans DuckDB can use its threads. It runs them in sequence wherever order matters.
    let partitions: Vec<_> = split_blocks(blocks, thread_pool.current_num_threads())
        .into_iter()
        .map(|blocks| {
            ScanPartition::from_blocks(table.clone(), blocks.to_vec(), thread_pool.clone())
        })
        .collect();
    let scans: Vec<_> = partitions
        .iter()
        .map(|partition| format!("FROM {}", partition.to_sql()))
        .collect();
    let mut select_items = Vec::new();
    for (index, column) in table.columns().iter().enumerate() {
        let value = build_cast_sql(&format!("c{index}"), column.sql_type(), table.is_json());
        select_items.push(format!("{value} AS {}", quote_identifier(column.name())));
    }
    let sql = format!(
        "SELECT {} FROM ({})",
        select_items.join(", "),
        scans.join(" UNION ALL ")
    );
    (sql, partitions)
}

/// The SQL that casts `value` from its physical type to `sql_type`. A cast that can fail has been validated on every
/// row.
pub(super) fn build_cast_sql(value: &str, sql_type: &SqlType, is_json: bool) -> String {
    // A list or a struct arrives as one, whatever its members' types. One that arrives as a string is `SqlType::Other`.
    let is_parsed_by_duckdb = sql_type.requires_duckdb_validation()
        && !matches!(sql_type, SqlType::List(_) | SqlType::Struct(_));
    if is_parsed_by_duckdb && is_json && sql_type.is_cast_from_json() {
        format!("TRY_CAST(CAST({value} AS JSON) AS {sql_type})")
    } else if is_parsed_by_duckdb || *sql_type == SqlType::Interval {
        format!("TRY_CAST({value} AS {sql_type})")
    } else if to_physical_type(sql_type) == *sql_type {
        value.to_owned()
    } else {
        format!("CAST({value} AS {sql_type})")
    }
}

/// The indexes of the `values` that DuckDB cannot cast to `sql_type`.
fn find_invalid_values(
    connection: &duckdb::Connection,
    sql_type: &SqlType,
    values: &StringArray,
    is_json: bool,
) -> duckdb::Result<Vec<usize>> {
    let sql = format!(
        "SELECT ordinal - 1 FROM unnest(from_json(?, '[\"VARCHAR\"]')) WITH ORDINALITY AS cells(value, ordinal) \
         WHERE value IS NOT NULL AND {} IS NULL ORDER BY 1",
        build_cast_sql("value", sql_type, is_json)
    );
    let json_array = serde_json::Value::from_iter(values.iter()).to_string();
    connection
        .prepare(&sql)?
        .query_map([json_array], |row| Ok(row.get::<_, i64>(0)? as usize))?
        .collect()
}

/// Splits `blocks` into at most `thread_count` ranges with about the same number of rows.
fn split_blocks(blocks: &[BlockRef], thread_count: usize) -> Vec<&[BlockRef]> {
    let total_row_count: u64 = blocks.iter().map(|block| block.estimated_row_count()).sum();
    let target_row_count = total_row_count
        .div_ceil(thread_count as u64)
        .max(MIN_PARTITION_ROWS);
    let mut ranges = Vec::new();
    let mut start = 0;
    let mut row_count = 0;
    for (index, block) in blocks.iter().enumerate() {
        row_count += block.estimated_row_count();
        if row_count >= target_row_count || index + 1 == blocks.len() {
            ranges.push(&blocks[start..=index]);
            start = index + 1;
            row_count = 0;
        }
    }
    ranges
}
