//! Late materialization for a query that only filters and projects.
//!
//! DuckDB copies each value twice, on one thread. So it gets only the columns that the query's expressions use. In
//! place of each other column it gets a row id, and the ids in its output select the rows of those columns. The query
//! runs on a few blocks at a time, on the thread that converts them.

mod column_plan;
mod column_usage;
mod executor;

pub use column_plan::is_passed_through;
pub(super) use executor::ColumnBypass;
