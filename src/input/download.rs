//! Downloads inputs to the local disk, concurrently, and large ones in byte ranges.

use std::fs::OpenOptions;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use tablefile_reader::InputFile;

use super::config::InputConfig;
use super::input_object::InputObject;
use crate::error::{Error, Result};
use crate::runtime::{ProgressStage, RunContext};
use crate::store::{ObjectMetadata, ObjectStore, StoreCredentials, object_changed_error};

const MAX_CONCURRENT_REQUESTS: u64 = 32;
/// Limits the concurrency when chunks are large.
const MAX_BYTES_IN_FLIGHT: u64 = 256 << 20;

/// One byte range to download.
struct ChunkRequest {
    input_index: usize,
    byte_range: Range<u64>,
}

/// Returns one local file for each input, in order. A local input is not copied. Downloads last until the run ends.
pub fn download_inputs(
    config: &InputConfig,
    inputs: &[InputObject],
    context: &RunContext,
) -> Result<Vec<InputFile>> {
    let directory = context.create_run_directory()?;
    context.block_on(download_to_directory(
        config,
        inputs.to_vec(),
        &directory,
        context,
    ))
}

async fn download_to_directory(
    config: &InputConfig,
    mut inputs: Vec<InputObject>,
    directory: &Path,
    context: &RunContext,
) -> Result<Vec<InputFile>> {
    let mut files = Vec::new();
    let mut requests = Vec::new();
    for (input_index, input) in inputs.iter_mut().enumerate() {
        let store = context
            .open_store(&config.credentials, &input.location)
            .await?;
        let path = if let Some(path) = store.get_local_path(&input.metadata.key) {
            path
        } else {
            // With no version to compare, ranges of two versions could be combined into one corrupt file.
            if input.metadata.version.is_empty() && input.metadata.size > config.chunk_size {
                input.metadata = head_versioned_object(input, &*store).await?;
            }
            store.wait_until_version_is_stable(&input.metadata).await;
            let chunk_size = if store.supports_ranges() {
                config.chunk_size
            } else {
                input.metadata.size.max(1)
            };
            let byte_ranges = split_into_chunks(input.metadata.size, chunk_size);
            requests.extend(byte_ranges.map(|byte_range| ChunkRequest {
                input_index,
                byte_range,
            }));
            directory.join(input_index.to_string())
        };
        files.push(InputFile {
            sheet_position: input.sheet_number,
            password: config
                .password
                .as_ref()
                .map(|password| password.expose().into()),
            ..InputFile::new(input.location.to_string(), path, input.metadata.modified)
        });
    }
    if !requests.is_empty() {
        let total_bytes = requests
            .iter()
            .map(|request| request.byte_range.end - request.byte_range.start)
            .sum();
        context
            .progress()
            .begin_stage(ProgressStage::Download, Some(total_bytes));
    }
    let max_bytes = MAX_BYTES_IN_FLIGHT.min(context.config().resources.buffer_bytes() as u64);
    let concurrency = (max_bytes / config.chunk_size).clamp(1, MAX_CONCURRENT_REQUESTS);
    stream::iter(requests)
        .map(
            |ChunkRequest {
                 input_index,
                 byte_range,
             }| {
                download_chunk(
                    config,
                    &inputs[input_index],
                    byte_range,
                    &files[input_index].path,
                    context,
                )
            },
        )
        .buffer_unordered(concurrency as usize)
        .try_collect::<()>()
        .await?;
    Ok(files)
}

/// An empty object has one empty range, so that its file is created.
fn split_into_chunks(size: u64, chunk_size: u64) -> impl Iterator<Item = Range<u64>> {
    (0..size.max(1))
        .step_by(chunk_size as usize)
        .map(move |start| start..size.min(start + chunk_size))
}

async fn download_chunk(
    config: &InputConfig,
    input: &InputObject,
    byte_range: Range<u64>,
    path: &Path,
    context: &RunContext,
) -> Result<()> {
    let offset = byte_range.start;
    let store = context
        .open_store(&config.credentials, &input.location)
        .await?;
    let bytes = store.get_range(&input.metadata, byte_range).await?;
    OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .and_then(|file| file.write_all_at(&bytes, offset))
        .map_err(|source| Error::from_io("write", path, source))?;
    context.progress().advance(bytes.len() as u64);
    Ok(())
}

/// Requests an input's metadata with its version, which some servers omit from a listing.
pub fn fetch_versioned_metadata(
    config: &InputConfig,
    input: &InputObject,
    context: &RunContext,
) -> Result<ObjectMetadata> {
    context.block_on(async {
        let store = context
            .open_store(&config.credentials, &input.location)
            .await?;
        head_versioned_object(input, &*store).await
    })
}

async fn head_versioned_object(
    input: &InputObject,
    store: &dyn ObjectStore,
) -> Result<ObjectMetadata> {
    let metadata = store
        .head_object(&input.metadata.key)
        .await?
        .ok_or_else(|| object_changed_error(input))?;
    if metadata.version.is_empty() {
        let message =
            format!("the store gives no ETag for {input}, so a change to it could not be detected");
        return Err(Error::infrastructure_error(message));
    }
    Ok(metadata)
}

/// Fails if a local input, which is read with no copy, is no longer the version that was listed.
pub fn verify_inputs_unchanged(inputs: &[InputObject], context: &RunContext) -> Result<()> {
    context.block_on(async {
        for input in inputs.iter().filter(|input| input.location.is_local()) {
            let store = context
                .open_store(&StoreCredentials::default(), &input.location)
                .await?;
            if store.head_object(&input.metadata.key).await?.as_ref() != Some(&input.metadata) {
                return Err(object_changed_error(&input.location));
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_cover_object_exactly() {
        assert_eq!(
            split_into_chunks(5, 2).collect::<Vec<_>>(),
            [0..2, 2..4, 4..5]
        );
        assert_eq!(split_into_chunks(4, 2).collect::<Vec<_>>(), [0..2, 2..4]);
        assert!(split_into_chunks(0, 2).eq(std::iter::once(0..0)));
    }
}
