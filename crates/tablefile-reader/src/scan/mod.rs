//! The profiling pass, which collects the statistics of every column of a table.
//!
//! Blocks are profiled in parallel. A grid is reduced to an outline on the way, from which its layout is decided.

mod block_stats;
mod block_stats_cache;
mod data_rows;
mod grid;
mod outline;
mod profile_result;
mod records;
mod region_profile;
mod sampling;
mod table_search;

pub(crate) use profile_result::{ProfiledColumns, RegionProfile};
pub(crate) use region_profile::profile_region;
pub(crate) use sampling::{DeferredScan, profile_sample, validate_sampled_rows};
pub(crate) use table_search::list_tables;
