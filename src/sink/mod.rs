//! The destinations of a result. Each sink first stages the complete result, invisibly, and only then publishes it.

mod arrow;
mod destination;
mod encode;
mod files;
mod options;
mod shrink_guard;
mod sizes;
mod stdout;
mod sync;
mod traits;
pub mod warehouse;

use std::sync::Arc;

pub use arrow::ArrowStdoutStream;
pub use destination::{Destination, StdoutFormat};
pub use encode::{Compression, OutputEncoding, OutputFormatName, OutputOptions, format_flat_value};
pub use files::{
    FileLayout, FileLayoutOptions, MAX_SHARDS, OutputPath, PartitionColumn, Shard, ShardFiles,
    delete_stale_shards,
};
pub use options::{OutputGuard, SinkOptions};
pub use shrink_guard::is_shrunk_below_half;
pub use sizes::ShardSizes;
pub use stdout::stdout_error;
pub use sync::{
    Drift, PartitionChanges, RecreatePolicy, ResultPartition, StoredPartition, SyncRequest,
    SyncSink,
};
pub use traits::{Partition, PartitionName, Sink, Staged};

use crate::error::{Error, Result};
use crate::runtime::RunContext;
use crate::store::StoreCredentials;

/// Creates the sink for `destination`, and validates all that can be validated without a result.
pub fn create_sink<'a>(
    destination: &'a Destination,
    options: SinkOptions<'a>,
    context: &'a Arc<RunContext>,
) -> Result<Box<dyn Sink + 'a>> {
    Ok(match destination {
        Destination::Stdout(StdoutFormat::Arrow) => Box::new(arrow::ArrowStdoutSink {
            dry_run: options.dry_run,
            context,
        }),
        Destination::Stdout(StdoutFormat::File(encoding)) => {
            Box::new(stdout::StdoutSink::new(*encoding, options.dry_run, context))
        }
        Destination::Files(layout) => Box::new(files::FileSink::new(layout, options, context)?),
        Destination::Table(table) => Box::new(warehouse::TableSink::from_destination(
            table,
            options.dry_run,
            context,
        )?),
    })
}

/// Creates a sink that runs the query, counts its rows, and writes nothing.
pub fn create_counting_sink(context: &RunContext) -> Box<dyn Sink + '_> {
    Box::new(arrow::ArrowStdoutSink {
        dry_run: true,
        context,
    })
}

/// Works like [`create_sink`], for `mode: sync`.
pub fn create_sync_sink<'a>(
    destination: &'a Destination,
    options: SinkOptions<'a>,
    context: &'a Arc<RunContext>,
) -> Result<Box<dyn SyncSink + 'a>> {
    Ok(match destination {
        Destination::Stdout(_) => {
            return Err(Error::internal_error("standard output cannot be synced"));
        }
        Destination::Files(layout) => Box::new(files::FileSink::new(layout, options, context)?),
        Destination::Table(table) => Box::new(warehouse::TableSink::from_destination(
            table,
            options.dry_run,
            context,
        )?),
    })
}

/// The version that a listing of `destination` gives each of `partitions`, which have just been published.
pub fn read_partition_versions(
    destination: &Destination,
    partitions: &[ResultPartition],
    credentials: &StoreCredentials,
    context: &RunContext,
) -> Result<Vec<String>> {
    match destination {
        Destination::Files(layout) => {
            files::read_file_versions(layout, partitions, credentials, context)
        }
        Destination::Stdout(_) | Destination::Table(_) => Ok(partitions
            .iter()
            .map(|partition| sync::StoredContent::Rows(partition.row_count).to_version())
            .collect()),
    }
}
