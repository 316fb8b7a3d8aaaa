//! Reads and writes the state file of any mode. Later versions must read every format that was ever released.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::config::{IncrementalJob, StateMode};
use crate::error::{Error, Result};
use crate::store::ObjectMetadata;

/// Format 1 has no `mode` and no `destination`, and is never that of `sync`.
pub const FORMAT_VERSION: u32 = 2;

/// A state as it was read.
pub struct StoredState<T> {
    pub metadata: ObjectMetadata,
    pub state: T,
}

/// The keys that say whether a job may use a state.
#[derive(Deserialize)]
struct StateHeader {
    version: Option<u64>,
    mode: Option<String>,
    destination: Option<String>,
}

/// Reads the job's state, and rejects that of another destination or mode. `None` if the file does not exist.
pub fn read_state<T: DeserializeOwned>(job: IncrementalJob<'_>) -> Result<Option<StoredState<T>>> {
    let Some((metadata, json)) = job
        .context
        .read_object(job.credentials, &job.config.state)
        .map_err(|error| job.add_state_context(error))?
    else {
        return Ok(None);
    };
    let state = parse_state(&json, job).map_err(|error| job.add_state_context(error))?;
    Ok(Some(StoredState { metadata, state }))
}

/// Writes `state` if the file is still `stored`, and returns whether it was.
pub fn write_state_if_unchanged<T: Serialize>(
    job: IncrementalJob<'_>,
    state: &T,
    stored: Option<&StoredState<T>>,
) -> Result<bool> {
    let mut json = serde_json::to_vec_pretty(state).expect("a state has only string keys");
    json.push(b'\n');
    let location = &job.config.state;
    job.context.block_on(async {
        let store = job.context.open_store(job.credentials, location).await?;
        store
            .put_if_unchanged(
                &location.key,
                json.into(),
                stored.map(|stored| &stored.metadata),
            )
            .await
    })
}

/// The error for a state that another run wrote after this one read it.
pub fn state_conflict_error(job: IncrementalJob<'_>) -> Error {
    let state_name = job.config.state.to_string();
    Error::infrastructure_error(format!(
        "another run changed the state {state_name:?} during this one"
    ))
    .with_hint("run again, and let only one run use a state at a time (max_active_runs=1)")
}

fn parse_state<T: DeserializeOwned>(json: &[u8], job: IncrementalJob<'_>) -> Result<T> {
    let header: StateHeader = serde_json::from_slice(json).map_err(invalid_state_error)?;
    let version = header.version.unwrap_or_default();
    if version > u64::from(FORMAT_VERSION) {
        let message = format!(
            "the file has the format {version}, and this tablefile reads only up to {FORMAT_VERSION}"
        );
        return Err(Error::validation_error(message).with_hint("upgrade tablefile"));
    }
    let mode = job.get_mode();
    let is_other_mode = match &header.mode {
        Some(stored_mode) => stored_mode != mode.as_str(),
        None => version == 1 && mode == StateMode::Sync,
    };
    if is_other_mode {
        let stored_mode = header.mode.as_deref().unwrap_or("append or merge");
        let message = format!(
            "it belongs to the mode {stored_mode}, and this job's is {}",
            mode.as_str()
        );
        return Err(Error::validation_error(message).with_hint("give this job a state of its own"));
    }
    let destination = job.destination.to_identity()?;
    if let Some(stored_destination) = header.destination.filter(|stored| *stored != destination) {
        let message = format!(
            "it belongs to another destination, {stored_destination:?}, and this job's is {destination:?}"
        );
        return Err(Error::validation_error(message)
            .with_hint("give this job a state of its own; if a directory has moved, replace its old path with the new one everywhere in the state: in `destination`, and in the paths of the inputs that moved with it"));
    }
    serde_json::from_slice(json).map_err(invalid_state_error)
}

fn invalid_state_error(source: serde_json::Error) -> Error {
    Error::validation_error(format!("the file is not a state file: {source}"))
        .with_hint("restore it, or name a new file to load everything again")
}
