//! The files of a destination, compared with the state. For a table or stdout there are none.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::batch_id::{BatchId, BatchStatus};
use super::config::{IncrementalJob, MAX_CONCURRENT_DELETES};
use super::state::State;
use crate::error::{Error, Result};
use crate::sink::{Destination, FileLayout, Partition};
use crate::store::{ListDepth, ObjectMetadata, split_suffix};

/// A listing of the destination.
pub struct OutputFiles<'a> {
    job: IncrementalJob<'a>,
    layout: &'a FileLayout,
    objects: Vec<ObjectMetadata>,
}

impl<'a> OutputFiles<'a> {
    /// `None` if the destination is not files.
    pub fn list_destination(job: IncrementalJob<'a>) -> Result<Option<Self>> {
        let Destination::Files(layout) = job.destination else {
            return Ok(None);
        };
        let depth = if layout.partition_by.is_empty() {
            ListDepth::Shallow
        } else {
            ListDepth::Recursive
        };
        let listing = job.context.block_on(async {
            let store = job
                .context
                .open_store(job.credentials, &layout.directory)
                .await?;
            store.list_objects(&layout.key_prefix(), depth).await
        })?;
        Ok(Some(Self {
            job,
            layout,
            objects: listing.objects,
        }))
    }

    /// Rejects a first run into files of this name that another state, or a run with none, wrote. It would
    /// duplicate their rows.
    pub fn validate_no_foreign_files(&self, state: &State) -> Result<()> {
        let (name_prefix, suffix) = split_suffix(&self.layout.filename);
        for object in &self.objects {
            let file_name = object.key.rsplit('/').next().unwrap_or_default();
            let is_from_other_state = BatchId::from_key(&object.key).is_some_and(|batch| {
                batch.state_id != state.state_id
                    && file_name == format!("{name_prefix}.{batch}{suffix}")
            });
            if file_name == self.layout.filename || is_from_other_state {
                let message = format!(
                    "the state does not exist yet, but the destination has {:?} already",
                    object.key
                );
                return Err(Error::validation_error(message).with_hint(
                    "check the state's path; to add to rows that were loaded otherwise, set modified_since or another filename",
                ));
            }
        }
        Ok(())
    }

    /// Rejects a state that is older than the destination. `replaceable` has the unrecorded batches that may be redone.
    pub fn validate_state_is_current(
        &self,
        state: &State,
        replaceable: &HashSet<BatchId>,
    ) -> Result<()> {
        let next_number = state.batch_digests.len() + 1;
        for (object, batch) in self.list_tagged_objects() {
            let is_later = batch.number > next_number
                || (batch.number == next_number && !replaceable.contains(&batch));
            if batch.state_id == state.state_id && is_later {
                let message = format!(
                    "the state is older than the destination, which has {:?} from a later run",
                    object.key
                );
                return Err(Error::validation_error(message)
                    .with_hint("restore the state; or, to load those rows again, delete that run's files and all later ones"));
            }
        }
        Ok(())
    }

    /// Returns when the published files would survive a power failure.
    pub fn sync_published_files(&self, published: &[Partition]) -> Result<()> {
        let keys: Vec<_> = published
            .iter()
            .map(|partition| partition.path.as_str())
            .collect();
        self.job.context.block_on(async {
            let store = self
                .job
                .context
                .open_store(self.job.credentials, &self.layout.directory)
                .await?;
            store.sync_objects(&keys).await
        })
    }

    /// Deletes the files of one batch.
    pub fn delete_batch(&self, batch_to_delete: &BatchId) -> Result<()> {
        let mut to_delete = Vec::new();
        for (object, batch) in self.list_tagged_objects() {
            if batch == *batch_to_delete {
                to_delete.push(object);
            }
        }
        self.delete_objects(to_delete)
    }

    /// Deletes the files of batches that can never be recorded, and those that an earlier attempt at `current_batch`
    /// wrote and this attempt did not.
    pub fn remove_orphans(
        &self,
        state: &State,
        current_batch: &BatchId,
        published: &[Partition],
    ) -> Result<()> {
        let published_paths: HashSet<_> =
            published.iter().map(|partition| &partition.path).collect();
        let mut orphans = Vec::new();
        for (object, batch) in self.list_tagged_objects() {
            let is_orphan = match batch.get_status(state) {
                BatchStatus::Superseded => true,
                BatchStatus::Recorded => {
                    batch == *current_batch && !published_paths.contains(&self.format_path(object))
                }
                BatchStatus::Unknown => false,
            };
            if is_orphan {
                orphans.push(object);
            }
        }
        self.delete_objects(orphans)
    }

    fn list_tagged_objects(&self) -> impl Iterator<Item = (&ObjectMetadata, BatchId)> {
        self.objects
            .iter()
            .filter_map(|object| Some((object, BatchId::from_key(&object.key)?)))
    }

    fn format_path(&self, object: &ObjectMetadata) -> String {
        self.layout.directory.with_key(&object.key).to_string()
    }

    fn delete_objects(&self, objects: Vec<&ObjectMetadata>) -> Result<()> {
        let deletes = stream::iter(objects).map(|object| self.delete_object(object));
        self.job.context.block_on(
            deletes
                .buffer_unordered(MAX_CONCURRENT_DELETES)
                .try_collect(),
        )
    }

    async fn delete_object(&self, object: &ObjectMetadata) -> Result<()> {
        tracing::info!(
            "deleting {}, which is from a run that the state does not record",
            self.format_path(object)
        );
        let store = self
            .job
            .context
            .open_store(self.job.credentials, &self.layout.directory)
            .await?;
        store.delete_if_unchanged(object).await?;
        Ok(())
    }
}
