//! Reads a large source once in place of twice.
//!
//! Types are inferred from a few blocks, and the other blocks are profiled while they are converted.
//! The profile is then finished from all rows, by the same rules as without sampling.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::block_stats_cache::BlockStatsCache;
use super::outline::profile_ordinary_block;
use super::profile_result::RegionProfile;
use super::records::profile_record_block;
use super::region_profile::{profile_region, profile_region_with_cache};
use crate::cell::{Block, Row, RowSource, SourceShape};
use crate::error::{ReadErrorKind, Result};
use crate::layout::RegionContext;
use crate::profile::FastColumn;

/// With fewer blocks than this, the sample would be a large part of the source.
const MIN_SOURCE_BLOCKS: usize = 16;
const MAX_SAMPLE_BLOCKS: usize = 16;

/// The rest of the profiling pass over a sampled region, which runs during conversion.
#[derive(Default)]
pub(crate) struct DeferredScan {
    cache: Mutex<BlockStatsCache>,
}

/// Profiles evenly spaced blocks, including the first and the last, and estimates the row count.
///
/// Returns `None` if the source is small, or if the sample has anything but data in the middle of
/// the table. Errors give `None` too: the full pass reports the first one in the source.
pub(crate) fn profile_sample(context: RegionContext<'_>) -> Option<RegionProfile> {
    let source = context.source;
    let block_count = source.blocks.block_count();
    if block_count < MIN_SOURCE_BLOCKS {
        return None;
    }
    let sample_count = (block_count / MIN_SOURCE_BLOCKS + 2).min(MAX_SAMPLE_BLOCKS);
    let blocks: Vec<_> = (0..sample_count)
        .into_par_iter()
        .map(|step| {
            source
                .blocks
                .read_block(step * (block_count - 1) / (sample_count - 1))
        })
        .collect::<Result<_>>()
        .ok()?;
    let middle_start = blocks[1].rows().next()?.number;
    let middle_end = blocks[sample_count - 1].rows().next()?.number;
    let sample = RowSource {
        blocks: Arc::new(blocks),
        ..source.clone()
    };
    let mut profile = profile_region(RegionContext {
        source: &sample,
        ..context
    })
    .ok()?;

    let is_first_region = profile.region.range == context.region.range
        && profile.region.header.rows == context.region.header.rows;
    let report = &mut profile.report;
    let is_middle_data = report
        .ranges()
        .iter()
        .all(|range| range.last < middle_start || range.first >= middle_end);
    report.set_data_row_count(report.data_row_count() * block_count as u64 / sample_count as u64);
    let is_plain = is_first_region
        && is_middle_data
        && report.rejected_row_count() == 0
        && !report.has_row_labels();
    (is_plain && report.data_row_count() > 0).then_some(profile)
}

/// Fails at a malformed row among `rows`, which the sample's report takes for data.
///
/// The error only stops the speculative work. The finished profile decides what the row is.
pub(crate) fn validate_sampled_rows(rows: &[Row<'_>], context: RegionContext<'_>) -> Result<()> {
    let source = &context.source.info;
    let malformed = match source.traits.shape {
        SourceShape::Grid => rows
            .iter()
            .find(|row| context.find_malformation(**row).is_some()),
        SourceShape::Records => rows.iter().find(|row| row.parse_error().is_some()),
    };
    match malformed {
        Some(row) => Err(source.row_error(
            ReadErrorKind::MalformedRow,
            row.number,
            "the row is malformed",
        )),
        None => Ok(()),
    }
}

impl DeferredScan {
    /// Profiles a block that is about to be converted, unless that was done before.
    ///
    /// If all its rows are data, caches its statistics and returns the columns that were parsed.
    pub fn profile_block(
        &self,
        block: &Block,
        block_index: usize,
        context: RegionContext<'_>,
    ) -> Option<Vec<FastColumn>> {
        if self.lock_cache().contains_block(block_index) {
            return None;
        }
        let profiled = match context.source.info.traits.shape {
            SourceShape::Grid => profile_ordinary_block(block, block_index, context)?,
            SourceShape::Records => profile_record_block(block, context).ok()?.0,
        };
        if profiled.stats.row_count() != block.row_count() {
            return None;
        }
        self.lock_cache().insert_block(block_index, profiled.stats);
        Some(profiled.parsed_columns)
    }

    /// Profiles all rows. Blocks whose statistics are cached are not read again.
    pub fn finish_profile(&self, context: RegionContext<'_>) -> Result<RegionProfile> {
        let cache = mem::take(&mut *self.lock_cache());
        profile_region_with_cache(context, cache)
    }

    fn lock_cache(&self) -> MutexGuard<'_, BlockStatsCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
