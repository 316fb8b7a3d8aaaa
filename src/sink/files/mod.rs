//! Hive partitions in a directory or a bucket.

mod empty_file;
mod external_sort;
mod file_name;
mod file_sink;
mod file_size;
mod file_sync;
mod group_by_partition;
mod key_layout;
mod output_path;
mod parquet;
mod partition;
mod partition_buffer;
mod replaced_files;
mod schema_conformance;
mod shard;
mod shard_sizes;
mod staged_files;
mod staging;
mod stale_shards;
mod stored_files;
mod stored_schema;
mod text_writer;
mod unchanged_files;

pub(super) use file_sink::FileSink;
pub(super) use file_sync::read_file_versions;
pub use key_layout::{FileLayout, FileLayoutOptions, PartitionColumn};
pub use output_path::OutputPath;
pub use shard::{MAX_SHARDS, Shard};
pub use stale_shards::{ShardFiles, delete_stale_shards};
