//! The statistics of blocks that were profiled during conversion, which need not be read again.

use std::collections::BTreeMap;
use std::ops::Range;

use super::block_stats::BlockStats;

/// The statistics of ranges of blocks that hold only data, by the index of each range's first block.
///
/// Adjacent ranges merge, so there are few entries.
#[derive(Default)]
pub(super) struct BlockStatsCache(BTreeMap<usize, CacheEntry>);

struct CacheEntry {
    /// One past the index of the last block.
    end: usize,
    stats: BlockStats,
}

impl BlockStatsCache {
    pub fn contains_block(&self, block_index: usize) -> bool {
        self.0
            .range(..=block_index)
            .next_back()
            .is_some_and(|(_, entry)| block_index < entry.end)
    }

    pub fn insert_block(&mut self, block_index: usize, stats: BlockStats) {
        if self.contains_block(block_index) {
            return;
        }
        let mut entry = CacheEntry {
            end: block_index + 1,
            stats,
        };
        if self
            .0
            .get(&entry.end)
            .is_some_and(|later| entry.stats.can_append(&later.stats))
            && let Some(later) = self.0.remove(&entry.end)
        {
            entry.append_entry(&later);
        }
        if let Some((_, earlier)) = self.0.range_mut(..block_index).next_back()
            && earlier.end == block_index
            && earlier.stats.can_append(&entry.stats)
        {
            earlier.append_entry(&entry);
        } else {
            self.0.insert(block_index, entry);
        }
    }

    /// The ranges of block indexes in order, each with its statistics.
    pub fn into_ranges(self) -> impl Iterator<Item = (Range<usize>, BlockStats)> {
        self.0
            .into_iter()
            .map(|(start, entry)| (start..entry.end, entry.stats))
    }
}

impl CacheEntry {
    fn append_entry(&mut self, later: &Self) {
        self.stats.append_stats(&later.stats);
        self.end = later.end;
    }
}
