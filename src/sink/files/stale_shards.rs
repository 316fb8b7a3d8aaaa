//! Deletes the files that a load replaces under other names, because an earlier run had other shards or none.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;

use super::file_name::to_base_name;
use super::file_size::measure_stored_files;
use crate::error::{ErrorKind, Result};
use crate::runtime::RunContext;
use crate::sink::shrink_guard::validate_partition_size;
use crate::sink::sizes::{FileSize, RowFormat, ShardSizes, WrittenSize};
use crate::store::{
    ListDepth, Location, ObjectMetadata, ObjectStore, StoreCredentials, split_suffix,
};

const MAX_CONCURRENT_PARTITIONS: usize = 32;

/// The files that one shard wrote.
pub struct ShardFiles<'a> {
    /// In the order of the shard's partitions.
    pub locations: Vec<Location>,
    /// `None` if the shard may shrink a partition, or could not read the destination.
    pub sizes: Option<&'a ShardSizes>,
}

/// The files of all shards in one partition, and those that they replace.
struct ShardedPartition<'a> {
    untagged: Location,
    written: Vec<(&'a Location, Option<WrittenSize>)>,
    /// The files of this load and of earlier ones.
    stored: Vec<ObjectMetadata>,
}

/// Deletes the files whose names differ from one of `shards` only by their shard tag or their compression.
///
/// If the load adds a partition and shrinks another to under half, this deletes the files that it added, and fails.
pub async fn delete_stale_shards(
    shards: &[ShardFiles<'_>],
    credentials: &StoreCredentials,
    context: &RunContext,
) -> Result<()> {
    let mut files_by_partition = IndexMap::<_, Vec<_>>::new();
    for shard in shards {
        for (index, location) in shard.locations.iter().enumerate() {
            let size = shard
                .sizes
                .and_then(|sizes| sizes.files.get(index).copied());
            let files = files_by_partition.entry(to_untagged_location(location));
            files.or_default().push((location, size));
        }
    }
    let partitions: Vec<_> = stream::iter(files_by_partition)
        .map(async |(untagged, written)| {
            let store = context.open_store(credentials, &untagged).await?;
            let stored = list_partition_files(&*store, &untagged).await?;
            Result::<_>::Ok((
                store,
                ShardedPartition {
                    untagged,
                    written,
                    stored,
                },
            ))
        })
        .buffered(MAX_CONCURRENT_PARTITIONS)
        .try_collect()
        .await?;

    let mut validation = Ok(());
    if let Some(sizes) = shards.iter().find_map(|shard| shard.sizes)
        && partitions.iter().any(|(_, partition)| partition.is_new())
    {
        validation = stream::iter(&partitions)
            .map(|(store, partition)| partition.validate_size(&**store, sizes.format))
            .buffered(MAX_CONCURRENT_PARTITIONS)
            .try_collect::<()>()
            .await;
    }
    let shrink_error = match validation {
        Err(error) if error.kind() != ErrorKind::Validation => return Err(error),
        result => result.err(),
    };
    stream::iter(&partitions)
        .map(async |(store, partition)| {
            let (objects, reason) = match shrink_error {
                Some(_) => (partition.list_added_files(), "which this load added"),
                None => (
                    partition.list_stale_files(),
                    "whose rows this load replaces",
                ),
            };
            for object in objects {
                tracing::info!(
                    "deleting {}, {reason}",
                    partition.untagged.with_key(&object.key)
                );
                store.delete_if_unchanged(object).await?;
            }
            Result::<()>::Ok(())
        })
        .buffer_unordered(MAX_CONCURRENT_PARTITIONS)
        .try_collect::<()>()
        .await?;
    shrink_error.map_or(Ok(()), |error| {
        Err(error.with_detail(
            "the files that the shards added are deleted, and those that they overwrote are not restored; run all shards again before another merge",
        ))
    })
}

impl ShardedPartition<'_> {
    fn list_stale_files(&self) -> Vec<&ObjectMetadata> {
        let written_keys: HashSet<_> = self.written.iter().map(|(file, _)| &file.key).collect();
        let objects = self.stored.iter();
        objects
            .filter(|object| !written_keys.contains(&object.key))
            .collect()
    }

    /// The written files that are known to have overwritten none.
    fn list_added_files(&self) -> Vec<&ObjectMetadata> {
        let added_keys: HashSet<_> = self
            .written
            .iter()
            .filter(|(_, size)| size.is_some_and(|size| size.overwritten.is_none()))
            .map(|(file, _)| &file.key)
            .collect();
        let objects = self.stored.iter();
        objects
            .filter(|object| added_keys.contains(&object.key))
            .collect()
    }

    fn is_new(&self) -> bool {
        self.list_added_files().len() == self.stored.len()
    }

    async fn validate_size(&self, store: &dyn ObjectStore, format: RowFormat) -> Result<()> {
        let sizes: Option<Vec<_>> = self.written.iter().map(|(_, size)| *size).collect();
        let sizes = sizes.unwrap_or_default();
        let Some(new_size) = sizes
            .iter()
            .map(|file| file.size)
            .reduce(FileSize::add_size)
        else {
            return Ok(());
        };
        let stale_size = measure_stored_files(store, &self.list_stale_files(), format).await?;
        let old_size = sizes
            .iter()
            .filter_map(|file| file.overwritten)
            .fold(stale_size, FileSize::add_size);
        let directory = self.untagged.with_key(self.untagged.directory_key());
        validate_partition_size(directory, old_size.compare_with(new_size))
    }
}

/// The stored files that have the name `untagged` apart from a shard tag and their compression.
async fn list_partition_files(
    store: &dyn ObjectStore,
    untagged: &Location,
) -> Result<Vec<ObjectMetadata>> {
    let (stem, _) = split_suffix(untagged.file_name());
    let key_prefix = format!("{}{stem}", untagged.directory_key());
    let mut objects = store
        .list_objects(&key_prefix, ListDepth::Shallow)
        .await?
        .objects;
    objects.retain(|object| to_untagged_location(&untagged.with_key(&object.key)) == *untagged);
    Ok(objects)
}

fn to_untagged_location(file: &Location) -> Location {
    file.with_key(format!(
        "{}{}",
        file.directory_key(),
        to_base_name(file.file_name())
    ))
}
