//! The identifier in the names of a run's output files, which makes a repeated run idempotent.
//!
//! A run's files are tagged `<number>-<state id>-<digest of its inputs>`. The same inputs give the same names, so a
//! retry overwrites them. After the state records a number, no other run with that number can be recorded. Files with
//! that number and another digest are orphans, left by a crash or a conflicting run, and can be deleted.
//!
//! A lost or restored state also leaves files unrecorded, and those may be the only copy of their rows. So a run uses
//! a number only if the files that have it are known to be unfinished, or are from inputs that the run loads too.

use std::fmt;

use super::state::{State, compute_state_key};
use crate::input::InputObject;
use crate::sha256::compute_short_digest;

const MIN_NUMBER_LENGTH: usize = 6;
const DIGEST_LENGTH: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct BatchId {
    /// The run's position in the state, from 1.
    pub number: usize,
    pub state_id: String,
    pub digest: String,
}

/// What a state records about a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BatchStatus {
    /// The state has this batch under its number.
    Recorded,
    /// The state has another batch under that number, so this one can never be recorded.
    Superseded,
    /// The state has no batch of that number, or the batch belongs to another state.
    Unknown,
}

impl BatchId {
    /// The id that the next batch would have with no inputs, with only the oldest input, with the two oldest, and so
    /// on. The last one is for all `inputs`.
    pub fn list_candidates(inputs: &[InputObject], state: &State) -> Vec<Self> {
        let mut oldest_first = Vec::new();
        for input in inputs {
            oldest_first.push((
                input.metadata.modified,
                compute_state_key(input),
                &input.metadata.version,
            ));
        }
        oldest_first.sort();

        let mut batch = Self {
            number: state.batch_digests.len() + 1,
            state_id: state.state_id.clone(),
            digest: compute_short_digest(""),
        };
        let mut candidates = vec![batch.clone()];
        for (_, key, version) in oldest_first {
            batch.digest = compute_short_digest(&format!("{}{key:?}{version}", batch.digest));
            candidates.push(batch.clone());
        }
        candidates
    }

    /// The id in the file name of an object's key.
    pub fn from_key(key: &str) -> Option<Self> {
        let file_name = key.rsplit('/').next()?;
        file_name.split('.').find_map(Self::from_tag)
    }

    fn from_tag(tag: &str) -> Option<Self> {
        let fields: Vec<_> = tag.split('-').collect();
        let [number, state_id, digest] = fields[..] else {
            return None;
        };
        if number.len() < MIN_NUMBER_LENGTH
            || state_id.len() != DIGEST_LENGTH
            || digest.len() != DIGEST_LENGTH
        {
            return None;
        }
        Some(Self {
            number: number.parse().ok()?,
            state_id: state_id.to_owned(),
            digest: digest.to_owned(),
        })
    }

    pub fn get_status(&self, state: &State) -> BatchStatus {
        if self.state_id != state.state_id || self.number == 0 {
            return BatchStatus::Unknown;
        }
        match state.batch_digests.get(self.number - 1) {
            Some(digest) if *digest == self.digest => BatchStatus::Recorded,
            Some(_) => BatchStatus::Superseded,
            None => BatchStatus::Unknown,
        }
    }
}

impl fmt::Display for BatchId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:0MIN_NUMBER_LENGTH$}-{}-{}",
            self.number, self.state_id, self.digest
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn id_is_parsed_from_the_file_name_only() {
        let batch = BatchId::from_key("out/dt=1/data.000012-aaaaaaaa-bbbbbbbb.json").unwrap();
        assert_eq!(batch.to_string(), "000012-aaaaaaaa-bbbbbbbb");
        assert_eq!(
            BatchId::from_key("000012-aaaaaaaa-bbbbbbbb/data.json"),
            None
        );
        assert_eq!(BatchId::from_key("data.2026-07-01.json"), None);
    }

    #[test]
    fn status_compares_number_state_id_and_digest() {
        let mut state = State::new("aaaaaaaa".to_owned(), None);
        state.batch_digests.push("bbbbbbbb".to_owned());
        for (tag, expected) in [
            ("000001-aaaaaaaa-bbbbbbbb", BatchStatus::Recorded),
            ("000001-aaaaaaaa-cccccccc", BatchStatus::Superseded),
            ("000002-aaaaaaaa-bbbbbbbb", BatchStatus::Unknown),
            ("000000-aaaaaaaa-bbbbbbbb", BatchStatus::Unknown),
            ("000001-dddddddd-bbbbbbbb", BatchStatus::Unknown),
        ] {
            assert_eq!(
                BatchId::from_tag(tag).unwrap().get_status(&state),
                expected,
                "{tag}"
            );
        }
    }
}
