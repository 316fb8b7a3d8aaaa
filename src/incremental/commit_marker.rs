//! Hidden files beside the state: one for each run that has started publishing and has not yet reported its result.
//!
//! A marker tells later runs that files which the state does not record belong to no finished load. It also holds its
//! run's result, which a retry would otherwise never report, because the retry finds those inputs loaded.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::batch_id::{BatchId, BatchStatus};
use super::config::IncrementalJob;
use super::hidden_files::HiddenFiles;
use super::state::{LoadedFile, State};
use crate::error::Result;
use crate::load_result::LoadResult;
use crate::sink::Destination;

/// The content of a marker.
#[derive(Serialize, Deserialize)]
pub struct CommitMarker {
    #[serde(flatten)]
    pub result: LoadResult,
    /// Set if the run appends to a table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table_load: Option<TableLoad>,
}

/// What a later run needs to finish an append that was committed to its table, and not to the state.
#[derive(Serialize, Deserialize)]
pub struct TableLoad {
    /// The id that the database has if the rows were committed.
    pub load_id: String,
    /// The entries that the run adds to the state.
    pub files: BTreeMap<String, LoadedFile>,
}

pub struct CommitMarkers<'a> {
    files: HiddenFiles<'a>,
    /// The batches that had a marker when this run started.
    existing_batches: Vec<BatchId>,
}

impl<'a> CommitMarkers<'a> {
    pub fn list_markers(job: IncrementalJob<'a>) -> Result<Self> {
        let mut markers = Self {
            files: HiddenFiles {
                job,
                suffix: ".unfinished",
            },
            existing_batches: Vec::new(),
        };
        if markers.are_enabled() {
            markers.existing_batches = markers
                .files
                .list_ids()?
                .iter()
                .filter_map(|id| BatchId::from_key(id))
                .collect();
        }
        Ok(markers)
    }

    /// Rows on stdout do not persist, so such a job has no markers.
    pub fn are_enabled(&self) -> bool {
        !matches!(self.files.job.destination, Destination::Stdout(_))
    }

    pub fn existing_batches(&self) -> &[BatchId] {
        &self.existing_batches
    }

    pub fn read_marker(&self, batch: &BatchId) -> Result<Option<CommitMarker>> {
        self.files.read_file(&batch.to_string())
    }

    /// The results of the runs that `state` records, and that ended before they reported them.
    pub fn read_unreported_results(&self, state: &State) -> Result<Vec<LoadResult>> {
        let mut results = Vec::new();
        for batch in &self.existing_batches {
            if batch.get_status(state) == BatchStatus::Recorded {
                results.extend(self.read_marker(batch)?.map(|marker| marker.result));
            }
        }
        Ok(results)
    }

    pub fn write_marker(&self, batch: &BatchId, marker: &CommitMarker) -> Result<()> {
        self.files.write_file(&batch.to_string(), marker)
    }

    /// Deletes the marker of a batch that is known to have published nothing.
    pub fn delete_marker(&self, batch: &BatchId) -> Result<()> {
        self.files.delete_files(&[batch.to_string()])
    }

    pub fn remove_markers(&self, batches: &[BatchId]) {
        self.files
            .remove_files(&batches.iter().map(BatchId::to_string).collect::<Vec<_>>());
    }
}
