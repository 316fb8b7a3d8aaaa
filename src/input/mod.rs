//! Turns the paths that a job names into local files: [`list_inputs`], then [`download_inputs`].

mod config;
mod download;
mod error;
mod glob;
mod input_object;
mod list;
mod name_prefix;
mod overlap;
mod parquet_footer;
mod resolve_path;
mod stdin;

pub use config::{CHUNK_SIZE_RANGE, DEFAULT_CHUNK_SIZE, InputConfig, InputPaths};
pub use download::{download_inputs, fetch_versioned_metadata, verify_inputs_unchanged};
pub use error::InputError;
pub use glob::Glob;
pub use input_object::InputObject;
pub use list::{InputListing, list_inputs};
pub use overlap::InputScope;
pub use parquet_footer::ParquetFooter;
pub use stdin::STDIN_PATH;
