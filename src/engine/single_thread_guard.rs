//! Runs row-wise queries on the calling thread.
//!
//! A query that must preserve its order runs on one thread. If that is not the caller's, the caller busy-waits.

use serde_json::Value;

use super::connection::{DuckDbConnection, SET_LARGE_STREAM_BUFFER};
use super::table_function::SCAN_FUNCTION_NAME;
use crate::error::Result;

/// The plan operators that process one row at a time.
const ROW_WISE_OPERATORS: [&str; 4] = ["PROJECTION", "FILTER", "UNION", SCAN_FUNCTION_NAME];

/// Restricts DuckDB to the calling thread until it is dropped.
pub(super) struct SingleThreadGuard<'a> {
    connection: &'a DuckDbConnection,
    previous_thread_count: String,
}

impl<'a> SingleThreadGuard<'a> {
    pub fn new(connection: &'a DuckDbConnection) -> Result<Self> {
        let previous_thread_count =
            connection.query_string("SELECT CAST(current_setting('threads') AS VARCHAR)")?;
        // With no other thread to fill it, a large buffer would only make rows arrive in bursts.
        connection.execute_sql("SET threads = 1; SET streaming_buffer_size = '128KB'")?;
        Ok(Self {
            connection,
            previous_thread_count,
        })
    }
}

impl Drop for SingleThreadGuard<'_> {
    fn drop(&mut self) {
        let sql = format!(
            "SET threads = {}; {SET_LARGE_STREAM_BUFFER}",
            self.previous_thread_count
        );
        // If this fails, later queries are only slower.
        let _ = self.connection.execute_sql(&sql);
    }
}

/// Whether `sql` only filters and projects rows of the table function. False if its plan is unavailable.
pub(super) fn is_row_wise_query(connection: &DuckDbConnection, sql: &str) -> bool {
    let Ok(values) = connection.query_values(&format!("EXPLAIN (FORMAT json) {sql}")) else {
        return false;
    };
    let plan = values
        .iter()
        .find_map(|value| serde_json::from_str::<Value>(value).ok());
    plan.is_some_and(|plan| is_row_wise_plan(&plan[0]))
}

fn is_row_wise_plan(node: &Value) -> bool {
    let name = node["name"].as_str().unwrap_or_default().trim();
    ROW_WISE_OPERATORS
        .iter()
        .any(|operator| operator.eq_ignore_ascii_case(name))
        && node["children"]
            .as_array()
            .is_some_and(|children| children.iter().all(is_row_wise_plan))
}
