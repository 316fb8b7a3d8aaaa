//! Finishes an append whose rows were committed to a table before its run could write the state.

use super::commit_marker::CommitMarkers;
use super::config::IncrementalJob;
use super::state::State;
use super::state_file::{StoredState, state_conflict_error, write_state_if_unchanged};
use crate::error::Result;
use crate::sink::Destination;
use crate::sink::warehouse::is_load_committed;

/// Adds such a load to `state`, writes that, and returns whether there was one. The caller holds the lease.
pub fn recover_table_append(
    job: IncrementalJob<'_>,
    markers: &CommitMarkers<'_>,
    mut state: State,
    stored: Option<&StoredState<State>>,
) -> Result<bool> {
    let Destination::Table(table) = job.destination else {
        return Ok(false);
    };
    for batch in markers.existing_batches() {
        if batch.state_id != state.state_id || batch.number != state.batch_digests.len() + 1 {
            continue;
        }
        let Some(load) = markers
            .read_marker(batch)?
            .and_then(|marker| marker.table_load)
        else {
            continue;
        };
        if !is_load_committed(table, &load.load_id, job.context)? {
            // Where only row counts tell, a later load could be mistaken for this one.
            markers.delete_marker(batch)?;
            continue;
        }
        tracing::info!(
            "an earlier run appended its rows and did not write the state, so they are not loaded again"
        );
        state.files.extend(load.files);
        state.add_batch(&batch.digest, job)?;
        if !write_state_if_unchanged(job, &state, stored)? {
            return Err(state_conflict_error(job));
        }
        return Ok(true);
    }
    Ok(false)
}
