//! Tables in databases. The load modes, staging and type checks are shared; each backend adds a config, a dialect and
//! a session in its own directory, and one line in `registry.rs`.
//!
//! A load is planned against the table's current definition, and DuckDB converts each value to its column's type or
//! rejects it. The rows then go into a staging table, or directly into the table where a transaction isolates them.
//! Publishing is one transaction or one statement.

mod action;
mod action_options;
mod backend;
mod batch_insert;
mod bigquery;
mod bulk_load;
mod column_type;
mod connection;
mod connection_entry;
mod connection_parts;
mod conversion;
mod declared_column;
mod destination;
mod dialect;
mod duckdb;
mod ducklake;
mod ducklake_hook;
mod embedded;
mod error;
mod inferred_type_check;
mod information_schema;
mod json_numbers;
mod key_conflicts;
mod load_log;
mod load_plan;
mod placeholders;
mod planner;
mod postgres;
mod query_result;
mod redshift;
mod registry;
mod rest_client;
mod session;
mod snowflake;
mod sql_builder;
mod staged_load;
mod staging_location;
mod staging_name;
mod staging_table;
mod stored_partitions;
mod table_name;
mod table_sink;
mod table_sync;
#[cfg(test)]
mod tests;
mod trino;
mod typed_result;
mod validate_rows;

pub use action::{ActionResult, WarehouseAction, execute_action, execute_typed_action};
pub use connection::{WarehouseConnection, WarehouseTarget};
pub(super) use conversion::build_lossless_cast;
pub use declared_column::DeclaredColumn;
pub use destination::TableDestination;
pub use ducklake_hook::DuckLakeHook;
pub(super) use inferred_type_check::loses_source_text;
pub use load_log::is_load_committed;
pub use load_plan::TableMode;
pub use query_result::QueryResult;
pub use registry::ActionEntry;
pub use staging_location::StagingConfig;
pub use table_name::NamePart;
pub use table_sink::TableSink;
pub use typed_result::TypedResult;
