//! The content of the state file in the mode `sync`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::input_profile::InputProfile;
use crate::engine::{PartitionValues, ResultColumn};
use crate::error::Result;
use crate::incremental::config::IncrementalJob;
use crate::incremental::state_file::FORMAT_VERSION;

/// Every input that a job has seen, and every partition that it has written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SyncState {
    version: u32,
    mode: String,
    destination: String,
    /// The first run's cutoff, in RFC 3339.
    pub modified_since: Option<String>,
    /// The number of runs that have changed the state.
    pub run_count: u64,
    /// `None` before the first load.
    pub evaluation: Option<Evaluation>,
    /// By the input's URI or absolute path.
    pub inputs: BTreeMap<String, SyncedInput>,
    /// The distinct profiles of the inputs, by their digest.
    pub profiles: BTreeMap<String, InputProfile>,
    /// The version of each forgotten input that still existed, so that it is not loaded again.
    pub forgotten: BTreeMap<String, String>,
    /// The SHA-256 of each of `forgotten`, so that a new version with the same content is not loaded either.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub forgotten_digests: BTreeMap<String, String>,
    /// By the sink's id for the partition.
    pub outputs: BTreeMap<String, SyncedOutput>,
}

/// What the last run over all inputs found. A run over some of them must agree with it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evaluation {
    /// A digest of the settings that decide the result.
    pub definition: String,
    /// The version of tablefile, since another may read a file differently.
    pub program_version: String,
    pub source_columns: Vec<ResultColumn>,
    pub result_columns: Vec<ResultColumn>,
    /// Whether each input's `partitions` are all that its rows can affect.
    pub is_partition_local: bool,
    /// Whether the result can change although no input does.
    pub reads_other_data: bool,
}

/// The latest version of an input.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SyncedInput {
    /// The name under which it was listed.
    pub name: String,
    #[serde(rename = "sheet", default, skip_serializing_if = "Option::is_none")]
    pub sheet_number: Option<usize>,
    /// The `filename_pattern` that selects its members. The job's may have changed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filename_pattern: Option<String>,
    /// Its modification time when this content was first seen, in RFC 3339.
    pub modified: String,
    /// The store's version. While it is unchanged, the content is not downloaded.
    pub version: String,
    /// The name of its copy.
    pub sha256: String,
    /// Whether a run with `purge` found that all of its content was loaded.
    pub may_be_purged: bool,
    /// The key of the loaded input that has the same bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duplicate_of: Option<String>,
    #[serde(rename = "rows")]
    pub row_count: u64,
    /// A key of [`SyncState::profiles`].
    pub profile: String,
    /// The partitions that its rows can affect.
    pub partitions: BTreeSet<PartitionValues>,
}

/// A partition as it was written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SyncedOutput {
    pub values: PartitionValues,
    pub digest: String,
    /// The destination's version of it, which changes if others do.
    pub version: String,
    #[serde(rename = "rows")]
    pub row_count: u64,
}

/// Formats as an input is written, with `#2` for a sheet.
impl fmt::Display for SyncedInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.sheet_number
            .map_or(Ok(()), |number| write!(f, "#{number}"))
    }
}

impl SyncState {
    pub fn new(job: IncrementalJob<'_>) -> Result<Self> {
        Ok(Self {
            version: FORMAT_VERSION,
            mode: job.get_mode().as_str().to_owned(),
            destination: job.destination.to_identity()?,
            modified_since: job.config.format_modified_since(),
            run_count: 0,
            evaluation: None,
            inputs: BTreeMap::new(),
            profiles: BTreeMap::new(),
            forgotten: BTreeMap::new(),
            forgotten_digests: BTreeMap::new(),
            outputs: BTreeMap::new(),
        })
    }

    /// The inputs that are not duplicates, in reading order.
    pub fn list_loaded_inputs(&self) -> impl Iterator<Item = (&String, &SyncedInput)> {
        self.inputs
            .iter()
            .filter(|(_, input)| input.duplicate_of.is_none())
    }

    /// The loaded inputs, each with its profile.
    pub fn list_profiles(&self) -> impl Iterator<Item = (&String, &InputProfile)> {
        self.list_loaded_inputs()
            .filter_map(|(key, input)| Some((key, self.profiles.get(&input.profile)?)))
    }

    /// The names of the copies that the inputs need.
    pub fn list_digests(&self) -> BTreeSet<&str> {
        self.inputs
            .values()
            .map(|input| input.sha256.as_str())
            .collect()
    }

    /// Of each set of inputs with the same bytes, marks all but one as duplicates. One that `previous` has loaded
    /// stays loaded.
    pub fn mark_duplicates(&mut self, previous: &Self, skips_duplicates: bool) {
        let mut inputs: Vec<_> = self.inputs.iter_mut().collect();
        inputs.sort_by_cached_key(|(key, input)| {
            let was_loaded = previous
                .inputs
                .get(*key)
                .is_some_and(|old| old.duplicate_of.is_none() && old.sha256 == input.sha256);
            // Of `report.csv` and `report (1).csv`, the first is the original.
            (!was_loaded, key.len())
        });
        let mut originals = HashMap::new();
        for (key, input) in inputs {
            let original = *originals
                .entry((input.sha256.clone(), input.sheet_number))
                .or_insert(key);
            input.duplicate_of = (skips_duplicates && original != key).then(|| original.clone());
        }
    }

    /// Each input whose loaded version in `previous` was purged and had other content, with that version.
    pub fn list_replaced_purged_inputs<'a>(
        &'a self,
        previous: &'a Self,
    ) -> impl Iterator<Item = (&'a SyncedInput, &'a SyncedInput)> {
        previous.list_loaded_inputs().filter_map(|(key, old)| {
            let input = self.inputs.get(key)?;
            (old.may_be_purged && old.sha256 != input.sha256).then_some((input, old))
        })
    }

    /// Drops what no input refers to, and lets each duplicate be purged if its original may be.
    pub fn normalize(&mut self) {
        let purgeable_keys: BTreeSet<_> = self
            .inputs
            .iter()
            .filter(|(_, input)| input.may_be_purged)
            .map(|(key, _)| key.clone())
            .collect();
        for input in self.inputs.values_mut() {
            if let Some(original) = &input.duplicate_of {
                input.may_be_purged = purgeable_keys.contains(original);
                input.partitions.clear();
            }
        }
        let used_profiles: BTreeSet<_> = self.inputs.values().map(|input| &input.profile).collect();
        self.profiles
            .retain(|digest, _| used_profiles.contains(digest));
    }
}
