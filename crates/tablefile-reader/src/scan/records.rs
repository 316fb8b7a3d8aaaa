//! Profiles a source of keyed records.

use std::ops::Range;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::block_stats::{BlockStats, ProfiledBlock, profile_rows, split_into_batches};
use super::block_stats_cache::BlockStatsCache;
use crate::cell::{Block, Cell, Row};
use crate::error::{ReadErrorKind, Result};
use crate::format::SINGLE_COLUMN_HINT;
use crate::layout::{RegionContext, Rejections, RowReport};
use crate::profile::ColumnStats;
use crate::value::json::check_depth;

/// The statistics of the records so far.
struct RecordProfiler<'a> {
    context: RegionContext<'a>,
    columns: IndexMap<String, ColumnStats>,
    report: RowReport,
    rejections: Rejections,
}

/// Returns the statistics by key, and the report.
pub(super) fn profile_records(
    context: RegionContext<'_>,
    cache: BlockStatsCache,
) -> Result<(IndexMap<String, ColumnStats>, RowReport)> {
    let mut profiler = RecordProfiler {
        context,
        columns: IndexMap::new(),
        report: RowReport::default(),
        rejections: Rejections::default(),
    };
    let mut next_index = 0;
    for (cached, stats) in cache.into_ranges() {
        profiler.scan_blocks(next_index..cached.start)?;
        profiler.add_stats(stats)?;
        next_index = cached.end;
    }
    profiler.scan_blocks(next_index..context.source.blocks.block_count())?;
    profiler.report.add_rejections(profiler.rejections);
    Ok((profiler.columns, profiler.report))
}

/// Profiles the well-formed records of `block`, and reports the others as rejected.
pub(super) fn profile_record_block(
    block: &Block,
    context: RegionContext<'_>,
) -> Result<(ProfiledBlock, Rejections)> {
    let source = &context.source.info;
    let mut rows = Vec::with_capacity(block.row_count());
    let mut rejections = Rejections::new(context.reject_spool);
    let mut previous_row = 0;
    for row in block.rows() {
        match row.parse_error() {
            None => {
                check_nesting(row, context)?;
                rows.push(row);
            }
            Some(reason) if context.rejects_malformed_rows => {
                rejections.reject_row(source, row, previous_row, || reason.to_owned());
            }
            Some(reason) => {
                let message = format!("{reason}: {}", row.to_excerpt());
                return Err(source
                    .row_error(ReadErrorKind::MalformedRow, row.number, message)
                    .with_hint(
                        "--rejects or read_options.ignore_errors sets bad records aside; \
                     read_options.format and read_options.records say how the file is laid out",
                    ));
            }
        }
        previous_row = row.number;
    }
    Ok((
        profile_rows(&rows, &block.keys, context.to_profile_context()),
        rejections,
    ))
}

impl RecordProfiler<'_> {
    fn scan_blocks(&mut self, block_indexes: Range<usize>) -> Result<()> {
        let context = self.context;
        for batch in split_into_batches(block_indexes) {
            let results: Vec<_> = batch
                .into_par_iter()
                .map(|index| scan_block(index, context))
                .collect();
            for result in results {
                let (stats, rejections) = result?;
                self.rejections.append_rejections(rejections)?;
                self.add_stats(stats)?;
            }
        }
        Ok(())
    }

    fn add_stats(&mut self, stats: BlockStats) -> Result<()> {
        self.report.add_data_rows(stats.row_count() as u64);
        for (key, column) in stats.keys.into_iter().zip(&stats.columns) {
            self.columns.entry(key).or_default().merge_from(column);
        }
        let limit = self.context.options.limits.columns;
        if self.columns.len() as u64 > limit.max() {
            return Err(limit
                .exceeded_error("different keys")
                .with_hint(format!("{SINGLE_COLUMN_HINT}; or, {}", limit.format_hint()))
                .with_location(self.context.source.info.location()));
        }
        Ok(())
    }
}

fn scan_block(block_index: usize, context: RegionContext<'_>) -> Result<(BlockStats, Rejections)> {
    let block = context.source.blocks.read_block(block_index)?;
    let (profiled, rejections) = profile_record_block(&block, context)?;
    Ok((profiled.stats, rejections))
}

fn check_nesting(row: Row<'_>, context: RegionContext<'_>) -> Result<()> {
    let limits = &context.options.limits;
    for (_, cell) in row.cells() {
        if let Cell::JsonNested(text) = cell
            && let Err(error) = check_depth(text, limits)
        {
            return Err(error
                .with_location(context.source.info.locate_row(row.number))
                .with_hint(limits.nesting.format_hint()));
        }
    }
    Ok(())
}
