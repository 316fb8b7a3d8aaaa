//! Prepares listed inputs for a comparison with a state.

use jiff::Timestamp;
use rayon::prelude::*;
use tablefile_reader::{InputFile, format_count};

use super::config::IncrementalJob;
use crate::error::{Error, Result};
use crate::input::{InputObject, fetch_versioned_metadata};
use crate::sha256::compute_file_digest;

/// The inputs of a run that are not older than `modified_since`, each with its version.
pub struct ListedInputs {
    pub inputs: Vec<InputObject>,
    old_count: usize,
}

impl ListedInputs {
    /// `modified_since` is the state's value.
    pub fn new(
        job: IncrementalJob<'_>,
        modified_since: Option<&str>,
        mut inputs: Vec<InputObject>,
    ) -> Result<Self> {
        let configured_cutoff = job.config.format_modified_since();
        if configured_cutoff.is_some() && configured_cutoff.as_deref() != modified_since {
            let stored_cutoff = modified_since.unwrap_or("none");
            tracing::info!(
                "modified_since counts only in a first run; the state's is {stored_cutoff}"
            );
        }
        let total_count = inputs.len();
        if let Some(cutoff) = modified_since {
            let cutoff = parse_timestamp(cutoff, job)?;
            inputs.retain(|input| input.metadata.modified >= cutoff);
        }
        for input in &mut inputs {
            // Some servers omit the version from a listing.
            if input.metadata.version.is_empty() {
                input.metadata = fetch_versioned_metadata(job.input, input, job.context)?;
            }
        }
        Ok(Self {
            old_count: total_count - inputs.len(),
            inputs,
        })
    }

    /// Logs how many inputs are left out, if `new_count` is not all of them.
    pub fn log_counts(&self, new_count: usize) {
        let total_count = self.inputs.len() + self.old_count;
        if new_count < total_count {
            tracing::info!(
                "of {}, {} loaded already and {} older than modified_since",
                format_count(total_count as u64, "file"),
                self.inputs.len() - new_count,
                self.old_count
            );
        }
    }
}

/// Parses a timestamp of the job's state.
pub fn parse_timestamp(text: &str, job: IncrementalJob<'_>) -> Result<Timestamp> {
    text.parse()
        .map_err(|source| job.add_state_context(Error::validation_error(source)))
}

/// The SHA-256 of each file.
pub fn compute_file_digests(files: &[InputFile], job: IncrementalJob<'_>) -> Result<Vec<String>> {
    job.context.thread_pool().install(|| {
        files
            .par_iter()
            .map(|file| compute_file_digest(&file.path))
            .collect()
    })
}
