//! What a shard reports so that `merge` can apply the shrink guard. A shard cannot: it sees a part of each partition.

use futures::{StreamExt, TryStreamExt, stream};

use super::file_size::measure_stored_files;
use super::shard::to_alternate_name;
use super::staged_files::OutputFile;
use super::stored_files::{MAX_CONCURRENT_REQUESTS, StoredFiles};
use crate::error::Result;
use crate::sink::shrink_guard::is_shrunk_below_half;
use crate::sink::sizes::{FileSize, ShardSizes, WrittenSize};
use crate::store::{Location, ObjectMetadata};

/// Measures `files`, and what each overwrites among its entry of `replaced`. One that would overwrite a file of over
/// twice its size gets its alternate name, so that the earlier rows exist until `merge` has compared the partition.
pub(super) fn prepare_shard_files(
    files: &mut [OutputFile],
    replaced: &[Vec<&ObjectMetadata>],
    stored_files: StoredFiles<'_>,
) -> Result<ShardSizes> {
    let format = stored_files.layout.encoding.format.into();
    let measure_file = async |objects: &[&ObjectMetadata], location: &Location| -> Result<_> {
        let Some(object) = objects.iter().find(|object| object.key == location.key) else {
            return Ok(None);
        };
        let store = stored_files.open_store().await?;
        measure_stored_files(&*store, &[object], format)
            .await
            .map(Some)
    };
    let prepare_file =
        async |(file, objects): (&mut OutputFile, &Vec<&ObjectMetadata>)| -> Result<_> {
            let size = FileSize::from_output(file)?;
            let mut overwritten = measure_file(objects, &file.location).await?;
            if let Some(change) = overwritten.map(|old_size| old_size.compare_with(size))
                && is_shrunk_below_half(change.old_size, change.new_size)
                && let Some(name) = to_alternate_name(file.location.file_name())
            {
                let key = format!("{}{name}", file.location.directory_key());
                file.location = file.location.with_key(key);
                file.partition.path = file.location.to_string();
                overwritten = measure_file(objects, &file.location).await?;
            }
            Ok(WrittenSize { size, overwritten })
        };
    let sizes = stream::iter(files.iter_mut().zip(replaced))
        .map(prepare_file)
        .buffered(MAX_CONCURRENT_REQUESTS)
        .try_collect();
    Ok(ShardSizes {
        format,
        files: stored_files.context.block_on(sizes)?,
    })
}
