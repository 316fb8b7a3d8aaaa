//! The implementation of the `tablefile` binary. To read report files from Rust, use the `tablefile-reader` crate.
//!
//! Start at `commands::load`, which runs the stages of a load. `docs/architecture.md` has the map.
//! The public modules exist for the binary, its tests and the fuzz targets, and are not a stable API.

pub mod airflow;
pub mod cli;
mod commands;
mod config;
mod engine;
mod env;
pub mod error;
mod incremental;
mod input;
mod load_result;
mod net;
pub mod runtime;
pub mod secret;
mod sha256;
mod sink;
mod sql;
pub mod store;
mod text_format;
