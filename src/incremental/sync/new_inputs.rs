//! Finds the listed inputs whose content the state does not have.

use tablefile_reader::{InputFile, is_archive_name};

use super::state::{SyncState, SyncedInput};
use crate::error::{Error, Result};
use crate::incremental::config::IncrementalJob;
use crate::incremental::listing::{compute_file_digests, parse_timestamp};
use crate::incremental::state::compute_state_key;
use crate::input::{InputObject, download_inputs, verify_inputs_unchanged};

/// A new input, or a new version of one.
pub struct NewInput {
    /// Its key in the state.
    pub key: String,
    pub object: InputObject,
    /// A private copy, which no writer can change.
    pub file: InputFile,
    pub(super) record: SyncedInput,
}

/// The version of a forgotten input. While it is unchanged, the content is not hashed again.
pub(super) fn format_forgotten_version(input: &InputObject) -> String {
    format!(
        "{} {}",
        input.metadata.version,
        input.metadata.modified.as_second()
    )
}

/// Downloads the inputs that may have changed, or with `is_reload` all. One that was only touched is updated in `state`.
pub(super) fn download_new_inputs(
    job: IncrementalJob<'_>,
    state: &mut SyncState,
    listed: &[InputObject],
    is_reload: bool,
) -> Result<Vec<NewInput>> {
    let pattern = job
        .input
        .filename_pattern
        .as_ref()
        .map(|pattern| pattern.as_str().to_owned());
    let has_same_members =
        |record: &SyncedInput| record.filename_pattern == pattern || !is_archive_name(&record.name);
    let mut keys = Vec::new();
    let mut objects = Vec::new();
    for object in listed {
        let key = compute_state_key(object);
        if has_forgotten_version(state, &key, object) && state.forgotten_digests.contains_key(&key)
        {
            continue;
        }
        match state.inputs.get_mut(&key) {
            Some(record)
                if !is_reload
                    && record.version == object.metadata.version
                    && has_same_members(record) =>
            {
                update_origin(record, object);
            }
            _ => {
                keys.push(key);
                objects.push(object.clone());
            }
        }
    }

    let files = download_private_copies(job, &objects)?;
    let digests = compute_file_digests(&files, job)?;
    let mut new_inputs = Vec::new();
    for (((key, object), mut file), sha256) in keys.into_iter().zip(objects).zip(files).zip(digests)
    {
        if has_forgotten_version(state, &key, &object)
            || state.forgotten_digests.get(&key) == Some(&sha256)
        {
            state
                .forgotten
                .insert(key.clone(), format_forgotten_version(&object));
            state.forgotten_digests.insert(key, sha256);
            continue;
        }
        if let Some(record) = state.inputs.get_mut(&key)
            && !is_reload
            && record.sha256 == sha256
            && has_same_members(record)
        {
            update_origin(record, &object);
            continue;
        }
        let modified = match state.inputs.get(&key) {
            Some(record) if record.sha256 == sha256 => parse_timestamp(&record.modified, job)?,
            _ => object.metadata.modified,
        };
        file.modified = modified;
        let mut record = SyncedInput {
            modified: modified.to_string(),
            sheet_number: object.sheet_number,
            filename_pattern: pattern.clone(),
            sha256,
            ..SyncedInput::default()
        };
        update_origin(&mut record, &object);
        new_inputs.push(NewInput {
            key,
            object,
            file,
            record,
        });
    }
    Ok(new_inputs)
}

fn has_forgotten_version(state: &SyncState, key: &str, object: &InputObject) -> bool {
    state.forgotten.get(key) == Some(&format_forgotten_version(object))
}

/// Keeps `modified`, so that touching a file changes neither `_modified` nor its rank in `latest_by`.
fn update_origin(record: &mut SyncedInput, object: &InputObject) {
    record.name = object.location.to_string();
    record.version.clone_from(&object.metadata.version);
}

/// The bytes that are hashed, read and kept must be the same, so local files are copied too.
fn download_private_copies(
    job: IncrementalJob<'_>,
    objects: &[InputObject],
) -> Result<Vec<InputFile>> {
    let mut files = download_inputs(job.input, objects, job.context)?;
    let directory = job.context.create_run_directory()?;
    for (index, (file, object)) in files.iter_mut().zip(objects).enumerate() {
        if object.location.is_local() {
            let path = directory.join(index.to_string());
            std::fs::copy(&file.path, &path)
                .map_err(|source| Error::from_io("copy", &file.path, source))?;
            file.path = path;
        }
    }
    verify_inputs_unchanged(objects, job.context)?;
    Ok(files)
}
