//! Tests of the `tablefile` binary. They form one test program, so that it is linked only once.
//!
//! `make test-stores` runs the modules `s3_load` and `stores` again on MinIO and Azurite.
#![allow(clippy::unwrap_used, clippy::panic)]

mod airflow_support;
mod column_bypass;
mod containers;
mod contracts;
mod doc_examples;
mod duckdb_compatibility;
mod external_corpus;
mod fault_injection;
mod import_order;
mod incremental;
mod input_formats;
mod inspect;
mod job_files;
mod json_encoder_differential;
mod limits;
mod load;
mod log_input;
mod output_formats;
mod output_values;
mod read_options;
mod runs;
mod s3_load;
mod schema_sampling;
mod security;
mod shards;
mod stores;
mod support;
mod xlsx_output;
