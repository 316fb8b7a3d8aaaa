//! What the backends share that run in an embedded DuckDB: a database file, and DuckLake.
//!
//! Both attach their database only while they describe or modify it, because a file allows one writer at a time. So
//! a load is planned with no lock, and its plan is reconciled with the table inside the committing transaction.

mod client;
mod file_url;
mod reconcile;
mod types;

pub use client::{EmbeddedClient, build_table_filter_sql, resolve_attached_name};
pub use file_url::build_file_connection;
pub use reconcile::apply_plan;
pub use types::{build_staging_cast_sql, format_scalar_type};
