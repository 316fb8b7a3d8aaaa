//! The settings of a job that a sink needs besides its destination.

use tablefile_reader::Limits;

use crate::error::Result;
use crate::store::{Location, StoreCredentials};

/// Rejects a location that the job must not write to.
pub type OutputGuard<'a> = &'a dyn Fn(&Location) -> Result<()>;

/// The settings of a job that a sink needs besides its destination.
#[derive(Clone, Copy)]
pub struct SinkOptions<'a> {
    /// The credentials for output files.
    pub credentials: &'a StoreCredentials,
    /// Whether the result will not be published.
    pub dry_run: bool,
    /// Whether other runs write the other shards of the same partitions.
    pub is_shard: bool,
    /// The job's limits, of which `partitions` applies to output files.
    pub limits: &'a Limits,
    /// Is called with the location of each output file before anything is published.
    pub output_guard: OutputGuard<'a>,
}
