//! Profiles every row of a region, whatever the shape of its source.

use super::block_stats_cache::BlockStatsCache;
use super::grid::profile_grid;
use super::profile_result::{ProfiledColumns, RegionProfile};
use super::records::profile_records;
use crate::cell::SourceShape;
use crate::error::Result;
use crate::layout::RegionContext;

/// Classifies every row of the region, and profiles every cell of its data rows.
pub(crate) fn profile_region(context: RegionContext<'_>) -> Result<RegionProfile> {
    profile_region_with_cache(context, BlockStatsCache::default())
}

/// Profiles the region without reading the blocks that `cache` covers.
pub(super) fn profile_region_with_cache(
    context: RegionContext<'_>,
    cache: BlockStatsCache,
) -> Result<RegionProfile> {
    match context.source.info.traits.shape {
        SourceShape::Grid => profile_grid(context, cache),
        SourceShape::Records => {
            let (columns, report) = profile_records(context, cache)?;
            Ok(RegionProfile {
                region: context.region.clone(),
                columns: ProfiledColumns::Records(columns),
                report,
            })
        }
    }
}
