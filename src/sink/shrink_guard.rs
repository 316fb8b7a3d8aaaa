//! Keeps a late row from replacing its whole partition.

use std::fmt::Display;

use tablefile_reader::format_count;

use crate::error::{Error, Result};

/// The size of a partition before and after a run, in `unit`s.
pub(super) struct SizeChange {
    pub old_size: u64,
    pub new_size: u64,
    pub unit: &'static str,
}

/// Whether `new_size` is under half of `old_size`.
pub fn is_shrunk_below_half(old_size: u64, new_size: u64) -> bool {
    new_size.saturating_mul(2) < old_size
}

/// Fails if `partition` shrinks to under half. Call this only for a run that also adds a partition: a run that adds
/// none is a correction.
pub(super) fn validate_partition_size(partition: impl Display, change: SizeChange) -> Result<()> {
    if !is_shrunk_below_half(change.old_size, change.new_size) {
        return Ok(());
    }
    let message = format!(
        "the run adds a partition, and would shrink {partition} from {} to {}, as a late row does",
        format_count(change.old_size, change.unit),
        change.new_size
    );
    Err(Error::validation_error(message).with_hint(
        "mode: sync, with state, adds late rows to their partition; --allow-shrink (allow_shrink) replaces it",
    ))
}
