//! Compares a staged file with the one that the destination has.

use jiff::Timestamp;

use crate::error::Result;
use crate::store::{ObjectBody, ObjectStore};

/// Each comparison holds one part of both files in memory.
pub(super) const MAX_CONCURRENT_COMPARISONS: usize = 8;

/// Whether the object at `key` was written before `time`, and has the bytes of `body`.
pub(super) async fn is_unchanged(
    store: &dyn ObjectStore,
    key: &str,
    body: &ObjectBody,
    time: Timestamp,
) -> Result<bool> {
    let Some(object) = store.head_object(key).await? else {
        return Ok(false);
    };
    let ranges = body.compute_part_ranges()?;
    if object.modified >= time || object.size != ranges.last().map_or(0, |range| range.end) {
        return Ok(false);
    }
    for range in ranges.into_iter().filter(|range| !range.is_empty()) {
        if store.get_range(&object, range.clone()).await? != body.read_range(range)? {
            return Ok(false);
        }
    }
    Ok(true)
}
