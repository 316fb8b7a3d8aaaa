//! Keeps a new report that has the name of a purged one from deleting the only copy of that report's rows.

use std::collections::BTreeMap;

use tablefile_reader::format_count;

use super::destination_diff::OutputChanges;
use super::state::{SyncState, SyncedInput};
use crate::error::{Error, Result};
use crate::sink::is_shrunk_below_half;

/// Fails if an input replaces a purged version, and either shares no partition with it, or `changes` shrink one of
/// that version's partitions to under half.
pub(super) fn validate_no_reused_name(
    state: &SyncState,
    previous: &SyncState,
    changes: &OutputChanges,
) -> Result<()> {
    let is_partition_local = previous
        .evaluation
        .as_ref()
        .is_some_and(|evaluation| evaluation.is_partition_local);
    // A partition whose file is renamed is both removed and written, so the written entry comes last.
    let removed = changes.removed.values().map(|values| (values, 0));
    let written = changes
        .written
        .iter()
        .map(|partition| (&partition.values, partition.row_count));
    let mut new_row_counts = BTreeMap::new();
    new_row_counts.extend(removed.chain(written));

    for (input, old) in state.list_replaced_purged_inputs(previous) {
        if !old.partitions.is_empty()
            && !input.partitions.is_empty()
            && old.partitions.is_disjoint(&input.partitions)
        {
            return Err(reused_name_error(
                input,
                "rows of other partitions only, so it would delete that file's rows",
            ));
        }
        for (id, output) in &previous.outputs {
            if (!is_partition_local || old.partitions.contains(&output.values))
                && let Some(&row_count) = new_row_counts.get(&output.values)
                && is_shrunk_below_half(output.row_count, row_count)
            {
                let old_size = format_count(output.row_count, "row");
                return Err(reused_name_error(
                    input,
                    &format!("would shrink {id} from {old_size} to {row_count}"),
                ));
            }
        }
    }
    Ok(())
}

fn reused_name_error(input: &SyncedInput, consequence: &str) -> Error {
    Error::validation_error(format!("{input} has the name of a purged file, and {consequence}"))
        .with_hint("rename it to keep both; if it is a correction, --allow-shrink (allow_shrink) replaces the earlier file")
}
