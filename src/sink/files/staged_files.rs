//! The staged files of a result, and how they are published.

use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::stored_files::MAX_CONCURRENT_REQUESTS;
use super::unchanged_files::{MAX_CONCURRENT_COMPARISONS, is_unchanged};
use crate::error::Result;
use crate::runtime::{ProgressStage, RunContext, TEMP_NAME_PREFIX, TempDirectory};
use crate::sink::sizes::ShardSizes;
use crate::sink::traits::{Partition, PartitionName, Staged};
use crate::store::{Location, ObjectBody, ObjectMetadata, StoreCredentials, object_changed_error};

/// One file of a result, whose location has been validated.
pub(super) struct OutputFile {
    pub partition: Partition,
    pub location: Location,
    pub body: ObjectBody,
}

/// The files that publishing writes and deletes.
pub(super) struct StagedFiles {
    pub files: Vec<OutputFile>,
    /// The partitions of `files` that the destination has already.
    pub replaced_partitions: Vec<PartitionName>,
    /// The files that are deleted after all others are written.
    pub obsolete_objects: Vec<ObjectMetadata>,
    /// Set for a shard whose partitions `merge` must keep from shrinking.
    pub shard_sizes: Option<ShardSizes>,
    pub destination: Location,
    /// Whether no other run writes to these partitions, so that temporary files in them are those of a killed run.
    pub is_exclusive: bool,
    pub credentials: StoreCredentials,
    pub content_type: &'static str,
    /// Contains the bodies that are files.
    pub _directory: Option<TempDirectory>,
}

impl StagedFiles {
    /// The partitions whose stored file was written before `time`, and equals the staged one.
    async fn compare_files(
        &self,
        time: Timestamp,
        context: &RunContext,
    ) -> Result<Vec<PartitionName>> {
        if self.replaced_partitions.is_empty() || !self.obsolete_objects.is_empty() {
            return Ok(Vec::new());
        }
        let store = context
            .open_store(&self.credentials, &self.destination)
            .await?;
        let comparisons: Vec<bool> = stream::iter(&self.files)
            .map(|file| is_unchanged(&*store, &file.location.key, &file.body, time))
            .buffered(MAX_CONCURRENT_COMPARISONS)
            .try_collect()
            .await?;
        let files = self.files.iter().zip(comparisons);
        Ok(files
            .filter(|(_, is_equal)| *is_equal)
            .map(|(file, _)| file.partition.to_name())
            .collect())
    }

    async fn write_changes(&self, files: Vec<OutputFile>, context: &RunContext) -> Result<()> {
        let store = context
            .open_store(&self.credentials, &self.destination)
            .await?;
        let upload_file = async |file: OutputFile| {
            store
                .put_object(&file.location.key, file.body, self.content_type)
                .await?;
            context.progress().advance(1);
            Result::<()>::Ok(())
        };
        let uploads = stream::iter(files).map(upload_file);
        uploads
            .buffer_unordered(MAX_CONCURRENT_REQUESTS)
            .try_collect::<()>()
            .await?;

        let delete_object = async |object: &ObjectMetadata| {
            let file = self.destination.with_key(&object.key);
            tracing::info!("deleting {file}, whose rows this load replaces");
            let is_deleted = store.delete_if_unchanged(object).await?;
            // A delete whose response was lost finds no object when it is retried.
            if self.is_exclusive && !is_deleted && store.head_object(&object.key).await?.is_some() {
                return Err(object_changed_error(file));
            }
            Ok(())
        };
        let deletes = stream::iter(&self.obsolete_objects).map(delete_object);
        deletes
            .buffer_unordered(MAX_CONCURRENT_REQUESTS)
            .try_collect()
            .await
    }
}

impl Staged for StagedFiles {
    fn row_count(&self) -> u64 {
        self.files.iter().map(|file| file.partition.row_count).sum()
    }

    fn partitions(&self) -> Vec<Partition> {
        self.files
            .iter()
            .map(|file| file.partition.clone())
            .collect()
    }

    fn replaced_partitions(&self) -> Vec<PartitionName> {
        self.replaced_partitions.clone()
    }

    fn find_unchanged_partitions(
        &self,
        time: Timestamp,
        context: &RunContext,
    ) -> Vec<PartitionName> {
        // A destination that cannot be read counts as changed. Publishing reports a store that is down.
        context
            .block_on(self.compare_files(time, context))
            .unwrap_or_default()
    }

    fn shard_sizes(&self) -> Option<ShardSizes> {
        self.shard_sizes.clone()
    }

    fn publish_output(mut self: Box<Self>, context: &RunContext) -> Result<()> {
        let files = std::mem::take(&mut self.files);
        let mut changed_keys: Vec<_> = files.iter().map(|file| file.location.key.clone()).collect();
        changed_keys.extend(
            self.obsolete_objects
                .iter()
                .map(|object| object.key.clone()),
        );
        context
            .progress()
            .begin_stage(ProgressStage::Write, Some(files.len() as u64));
        context.block_on(self.write_changes(files, context))?;
        if self.is_exclusive && self.destination.is_local() {
            for key in changed_keys {
                remove_leftovers(Path::new(&key), Path::new(&self.destination.key));
            }
        }
        Ok(())
    }
}

/// Removes the temporary files of killed runs beside `file`, and then its partition directories if they are empty.
/// Neither holds a row that a reader sees, so errors are ignored.
fn remove_leftovers(file: &Path, destination: &Path) {
    let siblings = file
        .parent()
        .and_then(|directory| directory.read_dir().ok());
    for entry in siblings.into_iter().flatten().flatten() {
        let is_temporary = entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(TEMP_NAME_PREFIX.as_bytes());
        if is_temporary {
            let _ = std::fs::remove_file(entry.path());
        }
    }
    for directory in file
        .ancestors()
        .skip(1)
        .take_while(|directory| *directory != destination)
    {
        let _ = std::fs::remove_dir(directory);
    }
}
