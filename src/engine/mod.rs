//! The only code that holds a DuckDB connection.
//!
//! An [`Engine`] makes a [`SourceTable`] visible to SQL as the view `src`, applies transforms to it, and prepares
//! the job's query, which can be analyzed and then bound. A sink reads the resulting [`BoundQuery`] with
//! [`stream_result`], or through a [`Projection`].

mod analysis;
mod background_open;
mod bound_query;
mod bypass;
mod cell_source;
mod compatibility;
mod connection;
mod constraints;
mod empty_source;
mod error;
mod extensions;
mod file_view;
mod latest_by;
mod open;
mod parquet_copy;
mod parquet_source;
mod parquet_validation;
mod parquet_values;
mod partition_keys;
mod prepared_query;
mod projection;
mod query_config;
mod raw_connection;
mod result_column;
mod session;
mod single_thread_guard;
mod source_table;
mod source_view;
mod stream;
mod table_function;
mod transforms;
mod typed_parameter;
mod validate_sql;

pub use analysis::{QueryAnalysis, QueryScope, find_run_time_function};
pub use background_open::BackgroundEngine;
pub use bound_query::BoundQuery;
pub use bypass::is_passed_through;
pub use error::EngineError;
pub use extensions::ExtensionManager;
pub use parquet_copy::{GroupedRows, copy_to_parquet};
pub use parquet_values::build_parquet_interval_check_sql;
pub use partition_keys::{
    NullPartitionValue, PartitionValues, invalid_partition_error, null_partition_error,
};
pub use prepared_query::PreparedQuery;
pub use projection::Projection;
pub use query_config::{QueryConfig, RowOrder, Transform, TransformStep};
pub use raw_connection::RawConnection;
pub use result_column::{ResultColumn, find_result_column};
pub use session::Engine;
pub use source_table::{SourceTable, format_file_list};
pub use stream::{StreamControl, StreamEnd, StreamOptions, stream_result};
