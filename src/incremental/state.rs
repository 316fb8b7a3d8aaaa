//! The content of the state file in the modes `append` and `merge`.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::config::IncrementalJob;
use super::state_file::FORMAT_VERSION;
use crate::error::Result;
use crate::input::InputObject;
use crate::sha256::{compute_digest, compute_short_digest};

/// What a job has loaded so far.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    version: u32,
    /// `None` until a load is recorded in format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mode: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    destination: Option<String>,
    /// The first run's cutoff, in RFC 3339.
    pub modified_since: Option<String>,
    /// Distinguishes this state's output files from those of another state.
    #[serde(rename = "lineage")]
    pub state_id: String,
    /// The input digest of each run that loaded something, in order.
    #[serde(rename = "batches")]
    pub batch_digests: Vec<String>,
    /// By the key that [`compute_state_key`] returns.
    pub files: BTreeMap<String, LoadedFile>,
    /// By the same key. Without this record, the next run would read such a file alone and load it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub incompatible_files: BTreeMap<String, IncompatibleFile>,
}

/// A bad file that can be read alone, but not with the other inputs of the run that found it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IncompatibleFile {
    /// A digest of its content and of the settings that it was read with.
    pub fingerprint: String,
    pub error: String,
}

/// An input at the time that it was last loaded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoadedFile {
    /// The store's version. While it is unchanged, the content is not downloaded.
    pub version: String,
    pub sha256: String,
    /// Whether a run with `purge` found that all of the file's content was loaded.
    pub may_be_purged: bool,
    /// Whether no row was loaded from it, because it had none or was a duplicate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_no_rows: bool,
}

impl LoadedFile {
    /// Whether the destination may have rows of the file. Format 1 tells only for an empty file that it has none.
    pub fn has_rows(&self) -> bool {
        !self.has_no_rows && self.sha256 != compute_digest(&[])
    }
}

impl State {
    pub fn new(state_id: String, modified_since: Option<String>) -> Self {
        Self {
            version: FORMAT_VERSION,
            mode: None,
            destination: None,
            modified_since,
            state_id,
            batch_digests: Vec::new(),
            files: BTreeMap::new(),
            incompatible_files: BTreeMap::new(),
        }
    }

    /// Records a load, which ties the state to the job's destination and mode.
    pub fn add_batch(&mut self, digest: &str, job: IncrementalJob<'_>) -> Result<()> {
        self.version = FORMAT_VERSION;
        self.mode = Some(job.get_mode().as_str().to_owned());
        self.destination = Some(job.destination.to_identity()?);
        self.batch_digests.push(digest.to_owned());
        Ok(())
    }

    pub fn add_incompatible_file(&mut self, key: String, file: IncompatibleFile) {
        self.version = FORMAT_VERSION;
        self.incompatible_files.insert(key, file);
    }

    /// The key of the file that was loaded with each digest and sheet number.
    pub fn index_by_content(&self) -> HashMap<(String, Option<usize>), String> {
        let loaded_files = self.files.iter().filter(|(_, file)| file.has_rows());
        loaded_files
            .map(|(key, file)| ((file.sha256.clone(), parse_sheet_number(key)), key.clone()))
            .collect()
    }

    /// Lets each duplicate be purged if its original may be.
    pub fn share_purge_permissions(&mut self) {
        let purgeable_files = self.files.iter().filter(|(_, file)| file.may_be_purged);
        let contents: HashSet<_> = purgeable_files
            .map(|(key, file)| (file.sha256.clone(), parse_sheet_number(key)))
            .collect();
        for (key, file) in self.files.iter_mut().filter(|(_, file)| file.has_no_rows) {
            file.may_be_purged |=
                contents.contains(&(file.sha256.clone(), parse_sheet_number(key)));
        }
    }

    /// The record of an input, if the input still has the recorded version.
    pub fn find_unchanged_file(&self, input: &InputObject) -> Option<&LoadedFile> {
        let loaded = self.files.get(&compute_state_key(input))?;
        (loaded.version == input.metadata.version).then_some(loaded)
    }
}

/// An input's key in the state: its URI or absolute path, with `#2` for a sheet.
pub fn compute_state_key(input: &InputObject) -> String {
    // A signed URL differs each time, and two queries can return two reports, so the content distinguishes them.
    let mut key = if input.location.has_query() {
        format!(
            "{}{}",
            input.location,
            compute_short_digest(&input.metadata.version)
        )
    } else {
        input.to_identity()
    };
    if let Some(sheet_number) = input.sheet_number {
        key += &format!("#{sheet_number}");
    }
    key
}

fn parse_sheet_number(key: &str) -> Option<usize> {
    key.rsplit_once('#')?.1.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{
  "version": 1,
  "modified_since": null,
  "lineage": "0a1b2c3d",
  "batches": [
    "4e5f6a7b"
  ],
  "files": {
    "s3://inbox/a.csv": {
      "version": "etag",
      "sha256": "digest",
      "may_be_purged": true
    }
  }
}"#;

    #[test]
    fn format_1_round_trips_byte_for_byte() {
        let state: State = serde_json::from_str(FORMAT_1).unwrap();
        assert_eq!(state.state_id, "0a1b2c3d");
        assert_eq!(serde_json::to_string_pretty(&state).unwrap(), FORMAT_1);
    }
}
