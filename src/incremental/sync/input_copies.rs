//! The copy of each input beside the state, named by its SHA-256. Rebuilds read these, so an input may disappear.

use std::collections::BTreeMap;
use std::path::PathBuf;

use futures::{StreamExt, TryStreamExt, stream};
use tablefile_reader::InputFile;

use super::state::SyncedInput;
use crate::error::{Error, Result};
use crate::incremental::config::IncrementalJob;
use crate::incremental::listing::{compute_file_digests, parse_timestamp};
use crate::input::{InputConfig, InputObject, download_inputs};
use crate::store::{Location, ObjectBody};

const MAX_CONCURRENT_REQUESTS: usize = 32;
const CONTENT_TYPE: &str = "application/octet-stream";

/// Returns the copy of each of `inputs` as a local file that has the input's name, after verifying its content.
pub(super) fn download_copies(
    job: IncrementalJob<'_>,
    inputs: &[&SyncedInput],
) -> Result<Vec<InputFile>> {
    let objects: Vec<_> = job.context.block_on(async {
        let store = job
            .context
            .open_store(job.credentials, &job.config.state)
            .await?;
        let find_copy = async |input: &&SyncedInput| {
            let location = locate_copy(job, &input.sha256);
            match store.head_object(&location.key).await? {
                Some(metadata) => Ok(InputObject {
                    location,
                    metadata,
                    sheet_number: input.sheet_number,
                }),
                None => Err(invalid_copy_error(job, input, "is missing")),
            }
        };
        stream::iter(inputs)
            .map(find_copy)
            .buffered(MAX_CONCURRENT_REQUESTS)
            .try_collect()
            .await
    })?;
    let config = InputConfig {
        credentials: job.credentials.clone(),
        ..job.input.clone()
    };
    let mut files = download_inputs(&config, &objects, job.context)?;
    let digests = compute_file_digests(&files, job)?;
    for ((file, input), sha256) in files.iter_mut().zip(inputs).zip(digests) {
        if sha256 != input.sha256 {
            return Err(invalid_copy_error(job, input, "has been changed"));
        }
        file.name.clone_from(&input.name);
        file.modified = parse_timestamp(&input.modified, job)?;
    }
    Ok(files)
}

/// Moves or uploads each file to the copy with its digest, and returns once they would survive a power failure.
pub(super) fn upload_copies(
    job: IncrementalJob<'_>,
    paths: &BTreeMap<String, PathBuf>,
) -> Result<()> {
    let keys: Vec<_> = paths
        .keys()
        .map(|sha256| locate_copy(job, sha256).key)
        .collect();
    job.context.block_on(async {
        let store = job
            .context
            .open_store(job.credentials, &job.config.state)
            .await?;
        stream::iter(keys.iter().zip(paths.values()))
            .map(|(key, path)| store.put_object(key, ObjectBody::File(path.clone()), CONTENT_TYPE))
            .buffer_unordered(MAX_CONCURRENT_REQUESTS)
            .try_collect::<()>()
            .await?;
        store
            .sync_objects(&keys.iter().map(String::as_str).collect::<Vec<_>>())
            .await
    })
}

/// Deletes the copies with `digests`, if they exist.
pub(super) fn delete_copies(job: IncrementalJob<'_>, digests: &[&String]) -> Result<()> {
    job.context.block_on(async {
        let store = job
            .context
            .open_store(job.credentials, &job.config.state)
            .await?;
        let delete_copy = async |sha256: &&String| {
            if let Some(object) = store.head_object(&locate_copy(job, sha256).key).await? {
                store.delete_if_unchanged(&object).await?;
            }
            Ok(())
        };
        stream::iter(digests)
            .map(delete_copy)
            .buffer_unordered(MAX_CONCURRENT_REQUESTS)
            .try_collect()
            .await
    })
}

fn locate_copy(job: IncrementalJob<'_>, sha256: &str) -> Location {
    // The digest comes from a file that can be edited, and must not name another path.
    let name: String = sha256.chars().filter(char::is_ascii_hexdigit).collect();
    job.config.locate_hidden_file(&format!("inputs/{name}"))
}

fn invalid_copy_error(job: IncrementalJob<'_>, input: &SyncedInput, predicate: &str) -> Error {
    let copy = locate_copy(job, &input.sha256).to_string();
    Error::validation_error(format!("{copy:?}, the state's copy of {:?}, {predicate}", input.name))
        .with_hint("restore it; or set reload, which copies the input again if it still exists; or forget the input")
}
