//! Files as the destination of `mode: sync`. A file's id is its path below the destination.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use rayon::prelude::*;
use tablefile_reader::Diagnostic;

use super::file_name::to_untagged_name;
use super::file_sink::FileSink;
use super::key_layout::FileLayout;
use super::staged_files::OutputFile;
use super::stored_files::{MAX_CONCURRENT_REQUESTS, StoredFiles};
use crate::error::Result;
use crate::runtime::RunContext;
use crate::sha256::{Sha256, compute_digest, compute_file_digest};
use crate::sink::sync::{
    Drift, ResultPartition, StoredContent, StoredPartition, SyncRequest, SyncSink,
};
use crate::sink::traits::{PartitionName, Staged};
use crate::store::{ObjectBody, ObjectMetadata, StoreCredentials, object_changed_error};

const DOWNLOAD_CHUNK_BYTES: u64 = 8 << 20;

impl SyncSink for FileSink<'_> {
    fn list_stored_partitions(&self) -> Result<Vec<StoredPartition>> {
        let objects = self.context.block_on(self.stored_files().list_all())?;
        Ok(objects
            .into_iter()
            .map(|object| describe_object(object, self.layout))
            .collect())
    }

    fn find_drift(&self, stored: &StoredPartition, digest: &str, _row_count: u64) -> Result<Drift> {
        let StoredContent::File(object) = &stored.content else {
            return Ok(Drift::OtherData);
        };
        let mut hasher = Sha256::default();
        self.context.block_on(async {
            let store = self.stored_files().open_store().await?;
            for start in (0..object.size).step_by(DOWNLOAD_CHUNK_BYTES as usize) {
                hasher.add(
                    &store
                        .get_range(object, start..object.size.min(start + DOWNLOAD_CHUNK_BYTES))
                        .await?,
                );
            }
            Ok(())
        })?;
        Ok(if hasher.into_hex() == digest {
            Drift::None
        } else {
            Drift::OtherData
        })
    }

    fn stage_changes(
        &self,
        request: SyncRequest<'_>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>> {
        let mut staged = self.stage_files(request.query, warnings)?;
        let layout = self.layout;
        let partitions = self.context.thread_pool().install(|| {
            staged
                .files
                .par_iter()
                .map(|file| describe_output(file, layout))
                .collect::<Result<Vec<_>>>()
        })?;
        let result_ids: HashSet<_> = partitions
            .iter()
            .map(|partition| partition.id.clone())
            .collect();
        let changes = (request.plan_changes)(partitions, false)?;
        staged.files.retain(|file| {
            changes
                .written_ids
                .contains(&compute_id(&file.location.key, layout))
        });
        staged.obsolete_objects = changes
            .deleted
            .iter()
            .filter_map(get_object)
            .cloned()
            .collect();
        staged.is_exclusive = true;

        // A converted result would differ from that of a run into an empty destination.
        let remaining = request.foreign_partitions.iter().filter(|stored| {
            stored
                .conflicting_id
                .as_ref()
                .is_none_or(|id| !result_ids.contains(id))
        });
        let remaining = remaining.filter_map(get_object).collect();
        if let Some(query) = request.query
            && let Some(error) =
                self.compare_schemas(query, &staged, remaining, warnings, |comparison| {
                    comparison.mismatch_error()
                })?
        {
            return Err(error);
        }
        Ok(Box::new(staged))
    }
}

/// Returns the version of each published file, once it would survive a power failure.
pub(in crate::sink) fn read_file_versions(
    layout: &FileLayout,
    partitions: &[ResultPartition],
    credentials: &StoreCredentials,
    context: &RunContext,
) -> Result<Vec<String>> {
    let key_prefix = layout.key_prefix();
    let keys: Vec<_> = partitions
        .iter()
        .map(|partition| format!("{key_prefix}{}", partition.id))
        .collect();
    context.block_on(async {
        let store = StoredFiles {
            layout,
            credentials,
            context,
        }
        .open_store()
        .await?;
        store
            .sync_objects(&keys.iter().map(String::as_str).collect::<Vec<_>>())
            .await?;
        let read_version = async |key: &String| match store.head_object(key).await? {
            Some(object) => Ok(object.version),
            None => Err(object_changed_error(layout.directory.with_key(key))),
        };
        stream::iter(&keys)
            .map(read_version)
            .buffered(MAX_CONCURRENT_REQUESTS)
            .try_collect()
            .await
    })
}

fn compute_id(key: &str, layout: &FileLayout) -> String {
    key[layout.key_prefix().len()..].to_owned()
}

fn get_object(stored: &StoredPartition) -> Option<&ObjectMetadata> {
    match &stored.content {
        StoredContent::File(object) => Some(object),
        StoredContent::Rows(_) => None,
    }
}

fn describe_object(object: ObjectMetadata, layout: &FileLayout) -> StoredPartition {
    let id = compute_id(&object.key, layout);
    let location = layout.directory.with_key(&object.key);
    let directories = id.strip_suffix(location.file_name()).unwrap_or_default();
    let is_same_file = to_untagged_name(location.file_name()) == to_untagged_name(&layout.filename);
    let values = directories
        .split('/')
        .filter_map(|directory| directory.split_once('='));
    StoredPartition {
        conflicting_id: is_same_file.then(|| format!("{directories}{}", layout.filename)),
        name: PartitionName {
            values: values
                .map(|(name, value)| (name.to_owned(), value.into()))
                .collect(),
            path: location.to_string(),
        },
        id,
        content: StoredContent::File(object),
    }
}

fn describe_output(file: &OutputFile, layout: &FileLayout) -> Result<ResultPartition> {
    let digest = match &file.body {
        ObjectBody::File(path) => compute_file_digest(path)?,
        ObjectBody::Bytes(bytes) => compute_digest(bytes),
    };
    Ok(ResultPartition {
        id: compute_id(&file.location.key, layout),
        values: file.partition.to_name().list_values(),
        digest,
        row_count: file.partition.row_count,
    })
}
