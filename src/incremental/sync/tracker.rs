//! The state of one run in the mode `sync`, from acquiring the lease to committing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tablefile_reader::{Diagnostic, DiagnosticCode, InputFile, format_count};

use super::destination_diff::{DestinationDiff, OutputChanges};
use super::input_copies::{delete_copies, download_copies, upload_copies};
use super::input_profile::{
    InputProfile, add_deciding_inputs, has_evidence_changed, list_reference_inputs,
};
use super::new_inputs::{NewInput, download_new_inputs, format_forgotten_version};
use super::purge_guard::validate_no_reused_name;
use super::state::{Evaluation, SyncState, SyncedInput, SyncedOutput};
use crate::engine::{PartitionValues, ResultColumn};
use crate::error::{Result, report_warning};
use crate::incremental::config::{IncrementalJob, SyncConfig};
use crate::incremental::hidden_files::HiddenFiles;
use crate::incremental::lease::{Lease, Takeover};
use crate::incremental::listing::ListedInputs;
use crate::incremental::purge::purge_inputs;
use crate::incremental::recorder::RunRecorder;
use crate::incremental::state::compute_state_key;
use crate::incremental::state_file::{
    StoredState, read_state, state_conflict_error, write_state_if_unchanged,
};
use crate::input::InputObject;
use crate::load_result::{DuplicateFile, LoadResult};
use crate::net::generate_request_id;
use crate::sha256::compute_short_digest;
use crate::sink::{Partition, SyncSink, read_partition_versions};

const NOTHING_FORGOTTEN: DiagnosticCode = DiagnosticCode::new("forget_matches_nothing");
const DUPLICATE_LOADED: DiagnosticCode = DiagnosticCode::new("duplicate_file_loaded");
const COPY_NOT_DELETED: DiagnosticCode = DiagnosticCode::new("input_copy_not_deleted");

/// Tracks the inputs and the outputs of a run, and records them.
pub struct SyncTracker<'a> {
    job: IncrementalJob<'a>,
    config: &'a SyncConfig,
    /// The state as it was read; `None` if the file did not exist.
    stored: Option<StoredState<SyncState>>,
    /// The state that this run will write.
    state: SyncState,
    listed_inputs: Vec<InputObject>,
    /// The local file of each copy that this run adds, by its digest.
    new_copies: BTreeMap<String, PathBuf>,
    output_changes: OutputChanges,
    markers: HiddenFiles<'a>,
    /// The ids of the markers of unfinished runs, and of this run once it has one.
    marker_ids: Vec<String>,
    /// What those runs may have changed.
    pending: PendingChanges,
    /// `None` in a dry run.
    lease: Option<Lease<'a>>,
}

/// The content of a pending marker.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct PendingChanges {
    /// The partitions that are written or deleted, by id.
    outputs: BTreeMap<String, PartitionValues>,
    /// The copies that are added, or that the new state no longer needs.
    copies: BTreeSet<String>,
    /// Whether the partitions may be those of other settings.
    is_redefined: bool,
    /// Whether a table may have been recreated.
    rewrites_all: bool,
}

/// How the loaded inputs differ from those of the last run.
#[derive(Default)]
pub struct InputChanges {
    /// The inputs that are new or have changed.
    pub changed_keys: BTreeSet<String>,
    /// Whether an input, or an earlier version of one, is gone.
    pub has_removals: bool,
    /// The partitions that those had rows in.
    pub outdated_partitions: BTreeSet<PartitionValues>,
    /// The inputs that this run has found to be duplicates.
    pub duplicates: Vec<DuplicateFile>,
}

impl<'a> SyncTracker<'a> {
    /// Waits until no other run uses the state, and reads it.
    pub fn open_state(job: IncrementalJob<'a>, config: &'a SyncConfig) -> Result<Self> {
        let lease = (!job.dry_run)
            .then(|| Lease::acquire_for_job(job, Takeover::AfterExit))
            .transpose()?;
        let stored = read_state::<SyncState>(job)?;
        let markers = HiddenFiles {
            job,
            suffix: ".pending",
        };
        let marker_ids = markers.list_ids()?;
        let mut pending = PendingChanges::default();
        for id in &marker_ids {
            pending.merge_from(markers.read_file(id)?.unwrap_or_default());
        }
        Ok(Self {
            job,
            config,
            state: match &stored {
                Some(stored) => stored.state.clone(),
                None => SyncState::new(job)?,
            },
            stored,
            listed_inputs: Vec::new(),
            new_copies: BTreeMap::new(),
            output_changes: OutputChanges::default(),
            markers,
            marker_ids,
            pending,
            lease,
        })
    }

    /// Applies `forget`, and downloads the listed inputs whose content is new.
    pub fn download_new_inputs(&mut self, inputs: Vec<InputObject>) -> Result<Vec<NewInput>> {
        let listed = ListedInputs::new(self.job, self.state.modified_since.as_deref(), inputs)?;
        self.forget_inputs(&listed.inputs);
        let new_inputs = download_new_inputs(
            self.job,
            &mut self.state,
            &listed.inputs,
            self.config.is_reload,
        )?;
        self.drop_unlisted_duplicates(&listed.inputs);
        listed.log_counts(new_inputs.len());
        self.listed_inputs = listed.inputs;
        Ok(new_inputs)
    }

    /// A duplicate has no rows to keep. If it stayed in the state, a correction of its original would load it.
    fn drop_unlisted_duplicates(&mut self, listed: &[InputObject]) {
        let versions: BTreeMap<_, _> = listed
            .iter()
            .map(|object| (compute_state_key(object), &object.metadata.version))
            .collect();
        self.state.inputs.retain(|key, input| {
            input.duplicate_of.is_none() || versions.get(key) == Some(&&input.version)
        });
    }

    fn forget_inputs(&mut self, listed: &[InputObject]) {
        for pattern in &self.config.forget_patterns {
            let earlier_count = self.state.inputs.len();
            self.state
                .inputs
                .retain(|key, input| !pattern.is_match(key) && !pattern.is_match(&input.name));
            let forgotten_count = earlier_count - self.state.inputs.len();
            tracing::info!(
                "forgetting {} for {pattern}",
                format_count(forgotten_count as u64, "input")
            );
            let mut is_matched = forgotten_count > 0;
            for object in listed {
                let key = compute_state_key(object);
                if pattern.is_match(&key) || pattern.is_match(&object.location.to_string()) {
                    self.state.forgotten_digests.remove(&key);
                    self.state
                        .forgotten
                        .insert(key, format_forgotten_version(object));
                    is_matched = true;
                }
            }
            if !is_matched {
                let warning = Diagnostic::new(
                    NOTHING_FORGOTTEN,
                    format!("forget {pattern} matches no input"),
                );
                report_warning(&warning.with_hint("it is a glob, such as '*2026-07-*.csv'"));
            }
        }
    }

    /// The latest version of each input that the state has, by its key.
    pub fn inputs(&self) -> &BTreeMap<String, SyncedInput> {
        &self.state.inputs
    }

    /// The keys of the inputs that are not duplicates, in reading order.
    pub fn list_loaded_keys(&self) -> BTreeSet<String> {
        self.state
            .list_loaded_inputs()
            .map(|(key, _)| key.clone())
            .collect()
    }

    /// The inputs with which `new_inputs` have to be readable. None is needed if each has a header that those have.
    pub fn list_reference_keys(&self, new_inputs: &[(&str, &InputProfile)]) -> BTreeSet<String> {
        let replaced_keys: BTreeSet<_> = new_inputs.iter().map(|(key, _)| *key).collect();
        let profiles: Vec<_> = self
            .state
            .list_profiles()
            .filter(|(key, _)| !replaced_keys.contains(key.as_str()))
            .collect();
        let headers: BTreeSet<_> = profiles
            .iter()
            .map(|(_, profile)| &profile.header)
            .collect();
        let is_known = |profile: &InputProfile| {
            profile.header.is_none()
                || (headers.contains(&profile.header) && !profile.types.is_empty())
        };
        if new_inputs.iter().all(|(_, profile)| is_known(profile)) {
            return BTreeSet::new();
        }
        list_reference_inputs(&profiles)
    }

    /// Makes `input` the latest version of its key.
    pub fn add_input(&mut self, input: &NewInput) {
        let record = input.record.clone();
        self.new_copies
            .insert(record.sha256.clone(), input.file.path.clone());
        self.state.forgotten.remove(&input.key);
        self.state.forgotten_digests.remove(&input.key);
        self.state.inputs.insert(input.key.clone(), record);
    }

    /// Decides which inputs are duplicates, and compares the others with those of the last run.
    ///
    /// With `uses_origin`, the result depends on each input's name and modification time.
    pub fn find_input_changes(
        &mut self,
        skips_duplicates: bool,
        uses_origin: bool,
    ) -> Result<InputChanges> {
        let empty_state = SyncState::new(self.job)?;
        let previous = self
            .stored
            .as_ref()
            .map_or(&empty_state, |stored| &stored.state);
        self.state.mark_duplicates(previous, skips_duplicates);
        let is_same = |old: &SyncedInput, new: &SyncedInput| {
            (
                old.duplicate_of.is_some(),
                &old.sha256,
                &old.filename_pattern,
            ) == (
                new.duplicate_of.is_some(),
                &new.sha256,
                &new.filename_pattern,
            ) && (!uses_origin || (&old.name, &old.modified) == (&new.name, &new.modified))
        };
        let mut changes = InputChanges::default();
        for (key, input) in &self.state.inputs {
            if previous
                .inputs
                .get(key)
                .is_some_and(|old| is_same(old, input))
            {
                continue;
            }
            match &input.duplicate_of {
                Some(original) => changes.duplicates.push(DuplicateFile {
                    path: input.name.clone(),
                    duplicate_of: self.state.inputs[original].name.clone(),
                }),
                None => {
                    changes.changed_keys.insert(key.clone());
                    if skips_duplicates {
                        warn_if_former_duplicate(key, input, previous);
                    }
                }
            }
        }
        for (key, old) in previous.list_loaded_inputs() {
            if !self
                .state
                .inputs
                .get(key)
                .is_some_and(|input| is_same(old, input))
            {
                changes.has_removals = true;
                changes
                    .outdated_partitions
                    .extend(old.partitions.iter().cloned());
            }
        }
        Ok(changes)
    }

    /// The state's copies of the inputs with `keys`, as local files.
    pub fn download_copies(&self, keys: &[&String]) -> Result<Vec<InputFile>> {
        let inputs: Vec<_> = keys.iter().map(|key| &self.state.inputs[*key]).collect();
        download_copies(self.job, &inputs)
    }

    /// Records what reading an input alone has shown.
    pub fn set_profile(&mut self, key: &str, profile: &InputProfile, row_count: u64) {
        let digest = compute_short_digest(
            &serde_json::to_string(profile).expect("a profile has only string keys"),
        );
        let input = self.get_input(key);
        input.profile.clone_from(&digest);
        input.row_count = row_count;
        self.state.profiles.insert(digest, profile.clone());
    }

    /// Records the partitions that an input's rows can affect.
    pub fn set_partitions(&mut self, key: &str, partitions: BTreeSet<PartitionValues>) {
        self.get_input(key).partitions = partitions;
    }

    /// Records that all of an input's content was loaded.
    pub fn allow_purge(&mut self, input: &InputObject) {
        self.get_input(&compute_state_key(input)).may_be_purged = true;
    }

    fn get_input(&mut self, key: &str) -> &mut SyncedInput {
        self.state
            .inputs
            .get_mut(key)
            .expect("only inputs of the state are read")
    }

    /// `keys`, and the inputs without which those might not be read into `columns` as they are among all inputs.
    pub fn add_deciding_keys(
        &self,
        mut keys: BTreeSet<String>,
        columns: &[ResultColumn],
    ) -> BTreeSet<String> {
        if !keys.iter().any(|key| self.state.inputs[key].row_count > 0) {
            let input_with_rows = self
                .state
                .list_loaded_inputs()
                .find(|(_, input)| input.row_count > 0);
            keys.extend(input_with_rows.map(|(key, _)| key.clone()));
        }
        add_deciding_inputs(
            &mut keys,
            &self.state.list_profiles().collect::<Vec<_>>(),
            columns,
        );
        keys
    }

    /// Whether the values of an unchanged input may be read differently than in the last run.
    pub fn has_evidence_changed(&self) -> bool {
        let old: Vec<_> = self
            .stored
            .iter()
            .flat_map(|stored| stored.state.list_profiles())
            .collect();
        has_evidence_changed(&old, &self.state.list_profiles().collect::<Vec<_>>())
    }

    /// What the last run over all inputs found.
    pub fn evaluation(&self) -> Option<&Evaluation> {
        self.state.evaluation.as_ref()
    }

    /// Whether an unfinished run had other settings or other columns than the state.
    pub fn has_pending_redefinition(&self) -> bool {
        self.pending.is_redefined
    }

    /// Whether an unfinished run may have recreated the table.
    pub fn has_pending_rewrite(&self) -> bool {
        self.pending.rewrites_all
    }

    /// The tag in the name of this run's rejects file.
    pub fn file_tag(&self) -> String {
        format!("{:06}", self.state.run_count + 1)
    }

    /// Lists the destination, and compares it with the state.
    pub fn compare_destination(&mut self, sink: &dyn SyncSink) -> Result<DestinationDiff> {
        let diff = DestinationDiff::new(
            sink,
            self.state.outputs.clone(),
            self.pending.outputs.clone(),
            self.config.is_reload,
        )?;
        self.state.outputs.clone_from(&diff.outputs);
        Ok(diff)
    }

    /// Sets what publishing changes, and what a run over all inputs has found.
    pub fn set_output_changes(&mut self, changes: OutputChanges, evaluation: Option<Evaluation>) {
        self.output_changes = changes;
        if evaluation.is_some() {
            self.state.evaluation = evaluation;
        }
    }

    /// Fails if a new report has the name of a purged one. As a correction, it would delete that report's only copy.
    pub fn validate_no_reused_name(&self) -> Result<()> {
        self.stored.as_ref().map_or(Ok(()), |stored| {
            validate_no_reused_name(&self.state, &stored.state, &self.output_changes)
        })
    }

    fn build_marker(&self) -> PendingChanges {
        let changes = &self.output_changes;
        let mut outputs = changes.removed.clone();
        outputs.extend(
            changes
                .written
                .iter()
                .map(|partition| (partition.id.clone(), partition.values.clone())),
        );
        let stored = self.stored.as_ref().map(|stored| &stored.state);
        let old_digests = stored.map(SyncState::list_digests).unwrap_or_default();
        let copies = old_digests
            .symmetric_difference(&self.state.list_digests())
            .map(|digest| (*digest).to_owned())
            .collect();
        PendingChanges {
            is_redefined: stored.and_then(|state| state.evaluation.as_ref())
                != self.state.evaluation.as_ref(),
            rewrites_all: changes.rewrites_all,
            outputs,
            copies,
        }
    }

    fn record_output_changes(&mut self) -> Result<()> {
        let changes = &self.output_changes;
        let versions = read_partition_versions(
            self.job.destination,
            &changes.written,
            self.job.credentials,
            self.job.context,
        )?;
        self.state
            .outputs
            .retain(|id, _| !changes.removed.contains_key(id));
        for (partition, version) in changes.written.iter().zip(versions) {
            let output = SyncedOutput {
                values: partition.values.clone(),
                digest: partition.digest.clone(),
                version,
                row_count: partition.row_count,
            };
            self.state.outputs.insert(partition.id.clone(), output);
        }
        Ok(())
    }

    fn has_state_changed(&self) -> bool {
        match &self.stored {
            Some(stored) => stored.state != self.state,
            None => {
                self.state.modified_since.is_some()
                    || !self.state.inputs.is_empty()
                    || !self.state.forgotten.is_empty()
            }
        }
    }

    /// Succeeds also if the write's response was lost, so that its retry found a conflict.
    fn write_state(&mut self) -> Result<()> {
        self.state.run_count += 1;
        if write_state_if_unchanged(self.job, &self.state, self.stored.as_ref())?
            || read_state::<SyncState>(self.job)?.is_some_and(|current| current.state == self.state)
        {
            return Ok(());
        }
        Err(state_conflict_error(self.job))
    }
}

/// Warns if `input` is loaded only because its original in `previous` was corrected or forgotten.
fn warn_if_former_duplicate(key: &str, input: &SyncedInput, previous: &SyncState) {
    if let Some(old) = previous.inputs.get(key)
        && old.sha256 == input.sha256
        && let Some(original_key) = &old.duplicate_of
        && let Some(original) = previous.inputs.get(original_key)
    {
        let message = format!(
            "{input} is now loaded: it was a duplicate of {original}, which has changed or is forgotten"
        );
        report_warning(
            &Diagnostic::new(DUPLICATE_LOADED, message)
                .with_hint("if its rows are outdated too, forget it"),
        );
    }
}

impl PendingChanges {
    fn merge_from(&mut self, other: Self) {
        self.outputs.extend(other.outputs);
        self.copies.extend(other.copies);
        self.is_redefined |= other.is_redefined;
        self.rewrites_all |= other.rewrites_all;
    }
}

impl RunRecorder for SyncTracker<'_> {
    fn begin_publishing(&mut self, _result: &LoadResult) -> Result<()> {
        let marker = self.build_marker();
        if marker != PendingChanges::default() {
            let id = generate_request_id();
            self.markers.write_file(&id, &marker)?;
            self.marker_ids.push(id);
            self.pending.merge_from(marker);
        }
        upload_copies(self.job, &self.new_copies)
    }

    fn verify_lease(&self) -> Result<()> {
        self.lease.as_ref().map_or(Ok(()), Lease::verify_ownership)
    }

    fn commit_state(&mut self, _published: &[Partition]) -> Result<()> {
        self.record_output_changes()?;
        self.state.normalize();
        if !self.marker_ids.is_empty()
            && let Err(error) = self.verify_lease()
        {
            // The run that took the lease has removed this run's marker, and may have published before this one did.
            self.markers
                .write_file(&generate_request_id(), &self.pending)?;
            return Err(
                error.with_hint("run again, which repairs the partitions that both runs wrote")
            );
        }
        if self.has_state_changed() {
            self.write_state()?;
        }
        // Only copies that a marker names are deleted: with a lost state, the others may be all that is left of inputs.
        let needed_digests = self.state.list_digests();
        let unneeded: Vec<_> = self
            .pending
            .copies
            .iter()
            .filter(|digest| !needed_digests.contains(digest.as_str()))
            .collect();
        if let Err(error) = delete_copies(self.job, &unneeded) {
            report_warning(&Diagnostic::new(COPY_NOT_DELETED, error));
        }
        Ok(())
    }

    fn purge_inputs(&self) -> Result<Option<u64>> {
        purge_inputs(self.job, &self.listed_inputs, |input| {
            let record = self.state.inputs.get(&compute_state_key(input));
            record.is_some_and(|record| {
                record.may_be_purged && record.version == input.metadata.version
            })
        })
    }

    fn remove_markers(&self) {
        self.markers.remove_files(&self.marker_ids);
    }
}
