//! The state of one run in the mode `append` or `merge`, from reading the state file to committing it.

use std::collections::HashMap;

use tablefile_reader::InputFile;

use super::batch_id::{BatchId, BatchStatus};
use super::commit_marker::{CommitMarker, CommitMarkers, TableLoad};
use super::config::IncrementalJob;
use super::lease::{Lease, Takeover};
use super::listing::{ListedInputs, compute_file_digests};
use super::output_files::OutputFiles;
use super::purge::purge_inputs;
use super::recorder::RunRecorder;
use super::state::{IncompatibleFile, LoadedFile, State, compute_state_key};
use super::state_file::{StoredState, read_state, state_conflict_error, write_state_if_unchanged};
use super::table_recovery::recover_table_append;
use crate::error::Result;
use crate::input::InputObject;
use crate::load_result::{DuplicateFile, LoadResult};
use crate::net::generate_request_id;
use crate::sha256::compute_short_digest;
use crate::sink::{Destination, Partition};

/// Tracks which inputs a run loads, and records them.
pub struct StateTracker<'a> {
    job: IncrementalJob<'a>,
    /// The state as it was read; `None` if the file did not exist.
    stored: Option<StoredState<State>>,
    /// The state that this run will write.
    state: State,
    batch: BatchId,
    /// The id that is committed with the rows, if the run appends to a table.
    load_id: Option<String>,
    listed: ListedInputs,
    /// The content digest of each downloaded input that the state does not have yet, by its key.
    new_digests: HashMap<String, String>,
    /// The destination's files before this run.
    output_files: Option<OutputFiles<'a>>,
    markers: CommitMarkers<'a>,
    unreported_results: Vec<LoadResult>,
    /// Held from before a table's rows are published until the run ends.
    lease: Option<Lease<'a>>,
}

/// What [`StateTracker::record_inputs`] found.
#[derive(Default)]
pub struct RecordedInputs {
    /// For each input, whether it is to be loaded.
    pub is_loaded: Vec<bool>,
    pub duplicates: Vec<DuplicateFile>,
    /// The inputs of which an earlier version has been appended.
    pub changed_names: Vec<String>,
}

impl<'a> StateTracker<'a> {
    /// Reads the state, and retains in `inputs` only those that may be new.
    pub fn open_state(job: IncrementalJob<'a>, inputs: &mut Vec<InputObject>) -> Result<Self> {
        let appends_to_table =
            matches!(job.destination, Destination::Table(_)) && job.destination.is_append();
        // Until this run ends, no other may commit rows of the inputs that it finds new.
        let lease = (appends_to_table && !job.dry_run)
            .then(|| Lease::acquire_for_job(job, Takeover::AfterExpiry))
            .transpose()?;
        // In this order, a run whose files are listed either has a marker or is recorded in the state.
        let output_files = OutputFiles::list_destination(job)?;
        let markers = CommitMarkers::list_markers(job)?;
        let mut stored = read_state(job)?;
        if lease.is_some()
            && recover_table_append(
                job,
                &markers,
                build_initial_state(job, stored.as_ref()),
                stored.as_ref(),
            )?
        {
            stored = read_state(job)?;
        }
        let state = build_initial_state(job, stored.as_ref());
        if let Some(output_files) = &output_files
            && stored.is_none()
            && job.config.modified_since.is_none()
        {
            output_files
                .validate_no_foreign_files(&state)
                .map_err(|error| job.add_state_context(error))?;
        }

        let listed =
            ListedInputs::new(job, state.modified_since.as_deref(), std::mem::take(inputs))?;
        inputs.extend(
            listed
                .inputs
                .iter()
                .filter(|input| state.find_unchanged_file(input).is_none())
                .cloned(),
        );
        listed.log_counts(inputs.len());
        let candidates = BatchId::list_candidates(inputs, &state);
        let batch = candidates[inputs.len()].clone();
        if let Some(output_files) = &output_files {
            let replaceable = candidates
                .iter()
                .chain(markers.existing_batches())
                .cloned()
                .collect();
            output_files
                .validate_state_is_current(&state, &replaceable)
                .map_err(|error| job.add_state_context(error))?;
        }

        let unreported_results = if job.dry_run {
            Vec::new()
        } else {
            markers.read_unreported_results(&state)?
        };
        Ok(Self {
            job,
            stored,
            state,
            batch,
            load_id: appends_to_table.then(generate_request_id),
            listed,
            new_digests: HashMap::new(),
            output_files,
            markers,
            unreported_results,
            lease,
        })
    }

    /// The tag in the names of this run's output files.
    pub fn file_tag(&self) -> String {
        self.batch.to_string()
    }

    /// The id that is committed with the rows, if the run appends to a table.
    pub fn load_id(&self) -> Option<&str> {
        self.load_id.as_deref()
    }

    /// The number of inputs that the state records or that this run has listed.
    pub fn count_known_inputs(&self) -> usize {
        let unrecorded_keys = self
            .new_digests
            .keys()
            .filter(|key| !self.state.files.contains_key(*key));
        self.state.files.len() + unrecorded_keys.count()
    }

    /// For each input, whether its content differs from what was loaded under its name. `files` has their downloads.
    pub fn find_changed_content(
        &mut self,
        inputs: &[InputObject],
        files: &[InputFile],
    ) -> Result<Vec<bool>> {
        let mut is_changed = Vec::new();
        for (input, sha256) in inputs.iter().zip(compute_file_digests(files, self.job)?) {
            let key = compute_state_key(input);
            let loaded = self
                .state
                .files
                .get_mut(&key)
                .filter(|loaded| loaded.sha256 == sha256);
            is_changed.push(loaded.is_none());
            match loaded {
                Some(loaded) => loaded.version.clone_from(&input.metadata.version),
                None => drop(self.new_digests.insert(key, sha256)),
            }
        }
        Ok(is_changed)
    }

    /// The error that an earlier run recorded for `input`, if its content and `read_settings` are the same.
    pub fn find_incompatibility(&self, input: &InputObject, read_settings: &str) -> Option<&str> {
        let key = compute_state_key(input);
        let file = self.state.incompatible_files.get(&key)?;
        (file.fingerprint == self.compute_fingerprint(&key, read_settings))
            .then_some(file.error.as_str())
    }

    /// Records that `input` cannot be read with the other inputs.
    pub fn record_incompatibility(
        &mut self,
        input: &InputObject,
        read_settings: &str,
        error: String,
    ) {
        let key = compute_state_key(input);
        let fingerprint = self.compute_fingerprint(&key, read_settings);
        self.state
            .add_incompatible_file(key, IncompatibleFile { fingerprint, error });
    }

    fn compute_fingerprint(&self, key: &str, read_settings: &str) -> String {
        compute_short_digest(&format!("{} {read_settings}", self.new_digests[key]))
    }

    /// Records inputs whose content has changed and can be read, and finds those that repeat another file's bytes.
    pub fn record_inputs(
        &mut self,
        inputs: &[InputObject],
        skips_duplicates: bool,
    ) -> Result<RecordedInputs> {
        let mut recorded = RecordedInputs {
            is_loaded: vec![true; inputs.len()],
            ..RecordedInputs::default()
        };
        let mut originals = self.state.index_by_content();
        // Of `report.csv` and `report (1).csv`, the first is the original.
        let mut shortest_first: Vec<_> = inputs
            .iter()
            .map(compute_state_key)
            .zip(0_usize..)
            .collect();
        shortest_first.sort_by_key(|(key, _)| key.len());
        for (key, index) in shortest_first {
            let input = &inputs[index];
            let sha256 = self.new_digests[&key].clone();
            self.state.incompatible_files.remove(&key);
            let original = originals
                .entry((sha256.clone(), input.sheet_number))
                .or_insert_with(|| key.clone());
            let is_duplicate = skips_duplicates && *original != key;
            if is_duplicate {
                recorded.is_loaded[index] = false;
                recorded.duplicates.push(DuplicateFile {
                    path: input.to_string(),
                    duplicate_of: original.clone(),
                });
            }
            let file = LoadedFile {
                version: input.metadata.version.clone(),
                sha256,
                may_be_purged: false,
                has_no_rows: is_duplicate,
            };
            if self
                .state
                .files
                .insert(key, file)
                .is_some_and(|earlier| earlier.has_rows())
            {
                recorded.changed_names.push(input.to_string());
            }
        }
        if recorded.is_loaded.contains(&true) {
            self.state.add_batch(&self.batch.digest, self.job)?;
        }
        Ok(recorded)
    }

    /// Records that no row of an input was loaded, so that a later version of it can be.
    pub fn record_empty_input(&mut self, input: &InputObject) {
        let key = compute_state_key(input);
        let had_rows = self
            .stored
            .as_ref()
            .and_then(|stored| stored.state.files.get(&key))
            .is_some_and(LoadedFile::has_rows);
        if let Some(loaded) = self.state.files.get_mut(&key) {
            loaded.has_no_rows = !had_rows;
        }
    }

    /// Records that all of an input's content was loaded.
    pub fn allow_purge(&mut self, input: &InputObject) {
        if let Some(loaded) = self.state.files.get_mut(&compute_state_key(input)) {
            loaded.may_be_purged = true;
        }
    }

    fn has_state_changed(&self) -> bool {
        match &self.stored {
            Some(stored) => stored.state != self.state,
            None => self.state.modified_since.is_some() || !self.state.files.is_empty(),
        }
    }

    /// Succeeds if the state records this batch although the conditional write failed.
    fn resolve_write_conflict(&self) -> Result<()> {
        let current = read_state(self.job)?;
        match current.map_or(BatchStatus::Unknown, |current| {
            self.batch.get_status(&current.state)
        }) {
            // The write's response was lost, or a concurrent run with the same inputs wrote the same state.
            BatchStatus::Recorded => Ok(()),
            BatchStatus::Superseded => {
                if let Some(output_files) = OutputFiles::list_destination(self.job)? {
                    output_files.delete_batch(&self.batch)?;
                }
                self.markers
                    .remove_markers(std::slice::from_ref(&self.batch));
                Err(state_conflict_error(self.job))
            }
            // The batch number is still free, so a concurrent run may yet record these same files.
            BatchStatus::Unknown => Err(state_conflict_error(self.job)),
        }
    }

    fn build_marker(&self, result: &LoadResult) -> CommitMarker {
        let mut files = self.state.files.clone();
        if let Some(stored) = &self.stored {
            files.retain(|key, file| stored.state.files.get(key) != Some(file));
        }
        CommitMarker {
            result: result.clone(),
            table_load: self
                .load_id
                .clone()
                .map(|load_id| TableLoad { load_id, files }),
        }
    }

    fn needs_marker(&self) -> bool {
        self.markers.are_enabled() && self.has_rows_to_publish()
    }

    fn has_rows_to_publish(&self) -> bool {
        self.batch.get_status(&self.state) != BatchStatus::Unknown
    }
}

impl RunRecorder for StateTracker<'_> {
    fn begin_publishing(&mut self, result: &LoadResult) -> Result<()> {
        if matches!(self.job.destination, Destination::Table(_))
            && self.has_rows_to_publish()
            && self.lease.is_none()
        {
            self.lease = Some(Lease::acquire_for_job(self.job, Takeover::AfterExpiry)?);
        }
        let current_state = read_state::<State>(self.job)?.map(|current| current.state);
        if current_state.as_ref() != self.stored.as_ref().map(|stored| &stored.state) {
            return Err(state_conflict_error(self.job));
        }
        if self.needs_marker() {
            self.markers
                .write_marker(&self.batch, &self.build_marker(result))?;
        }
        Ok(())
    }

    fn verify_lease(&self) -> Result<()> {
        self.lease.as_ref().map_or(Ok(()), Lease::verify_ownership)
    }

    /// Also deletes the files of runs that can never be recorded.
    fn commit_state(&mut self, published: &[Partition]) -> Result<()> {
        if let Some(output_files) = &self.output_files {
            output_files.sync_published_files(published)?;
        }
        self.state.share_purge_permissions();
        if self.has_state_changed()
            && !write_state_if_unchanged(self.job, &self.state, self.stored.as_ref())?
        {
            self.resolve_write_conflict()?;
        }
        if let Some(output_files) = &self.output_files {
            output_files.remove_orphans(&self.state, &self.batch, published)?;
        }
        Ok(())
    }

    fn purge_inputs(&self) -> Result<Option<u64>> {
        purge_inputs(self.job, &self.listed.inputs, |input| {
            self.state
                .find_unchanged_file(input)
                .is_some_and(|loaded| loaded.may_be_purged)
        })
    }

    fn remove_markers(&self) {
        let mut finished_batches = self.markers.existing_batches().to_vec();
        finished_batches.retain(|batch| batch.get_status(&self.state) != BatchStatus::Unknown);
        if self.needs_marker() {
            finished_batches.push(self.batch.clone());
        }
        self.markers.remove_markers(&finished_batches);
    }

    fn unreported_results(&self) -> &[LoadResult] {
        &self.unreported_results
    }
}

fn build_initial_state(job: IncrementalJob<'_>, stored: Option<&StoredState<State>>) -> State {
    match stored {
        Some(stored) => stored.state.clone(),
        None => {
            let state_id = compute_short_digest(&job.config.state.canonicalize().to_string());
            State::new(state_id, job.config.format_modified_since())
        }
    }
}
