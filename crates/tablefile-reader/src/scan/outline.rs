//! Reduces a grid to its outline: the irregular rows one by one, and the ranges of ordinary rows between them.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::block_stats::{BlockStats, ProfiledBlock, profile_rows, split_into_batches};
use super::block_stats_cache::BlockStatsCache;
use crate::cell::{Block, OwnedRow, Row};
use crate::error::Result;
use crate::layout::{RegionContext, RowFeatures, RowKind, RowRange, RowRole, has_extra_field};
use crate::profile::ColumnStats;

/// This many rows at the end of a source are never ordinary, since totals and notes are there.
const CLASSIFIED_TAIL_ROWS: usize = 24;

/// The rows of a range of a grid. Its size depends on the number of irregular rows.
#[derive(Default)]
pub(super) struct Outline {
    pub rows: Vec<RowFeatures>,
    /// The rows that their position or a comment mark excludes, in order.
    pub excluded_ranges: Vec<RowRange>,
    /// The statistics of all ordinary rows, by grid column.
    pub ordinary_stats: Vec<ColumnStats>,
    /// Whether some row may be malformed, and must be checked where it stands in its block.
    pub has_unchecked_rows: bool,
    /// The last line that is not blank within the range.
    last_line: u32,
}

/// A block's rows by the way that they enter the outline.
#[derive(Default)]
struct SplitBlock<'a> {
    /// The rows that can belong to a table, clipped to the range.
    rows: Vec<Row<'a>>,
    /// The index in the block of each of `rows`.
    block_indexes: Vec<usize>,
    is_irregular: Vec<bool>,
    excluded_ranges: Vec<RowRange>,
}

/// Builds the outline of the context's range. Blocks that `cache` covers hold only ordinary rows.
pub(super) fn build_outline(context: RegionContext<'_>, cache: BlockStatsCache) -> Result<Outline> {
    let mut outline = Outline::default();
    let mut next_index = 0;
    for (cached, stats) in cache.into_ranges() {
        outline.append_blocks(next_index..cached.start, context)?;
        let first_block = context.source.blocks.read_block(cached.start)?;
        let first_row = OwnedRow::new(&first_block, 0, context.region.range);
        outline.append_outline(Outline {
            rows: vec![summarize_ordinary_rows(first_row, &stats, context)],
            ordinary_stats: stats.columns,
            ..Outline::default()
        });
        next_index = cached.end;
    }
    outline.append_blocks(next_index..context.source.blocks.block_count(), context)?;
    Ok(outline)
}

/// Profiles a block if all its rows are ordinary rows of the first table.
pub(super) fn profile_ordinary_block(
    block: &Block,
    block_index: usize,
    context: RegionContext<'_>,
) -> Option<ProfiledBlock> {
    let mut split = SplitBlock::new(block, block_index, context);
    if split.rows.len() < block.row_count()
        || split.is_irregular.contains(&true)
        || has_malformed_row(&split.rows, context)
        || split.has_extra_field(context)
    {
        return None;
    }
    let mut profiles = split.profile_ordinary_rows(block, context).ok()?;
    profiles
        .pop()
        .filter(|profiled| profiled.stats.row_count() == block.row_count())
}

impl Outline {
    fn append_blocks(
        &mut self,
        block_indexes: Range<usize>,
        context: RegionContext<'_>,
    ) -> Result<()> {
        for batch in split_into_batches(block_indexes) {
            let results: Vec<_> = batch
                .into_par_iter()
                .map(|index| outline_block(index, context))
                .collect();
            for result in results {
                self.append_outline(result?);
            }
        }
        Ok(())
    }

    fn append_outline(&mut self, later: Self) {
        ColumnStats::merge_columns(&mut self.ordinary_stats, &later.ordinary_stats);
        self.has_unchecked_rows |= later.has_unchecked_rows;
        let mut excluded_ranges = later.excluded_ranges.into_iter().peekable();
        for mut row in later.rows {
            let mut follows_excluded_row = false;
            while let Some(range) = excluded_ranges.next_if(|range| range.first < row.number) {
                self.append_excluded_range(range);
                follows_excluded_row = true;
            }
            row.is_after_blank_row = row.number > self.last_line + 1;
            self.last_line = row.last_line;
            let is_adjacent = !row.is_after_blank_row && !follows_excluded_row;
            match self.rows.last_mut() {
                Some(above) if above.is_ordinary && row.is_ordinary && is_adjacent => {
                    above.append_ordinary_rows(&row)
                }
                _ => self.rows.push(row),
            }
        }
        for range in excluded_ranges {
            self.append_excluded_range(range);
        }
    }

    fn append_excluded_range(&mut self, range: RowRange) {
        // A row that has cells only beside the range is a blank row of the table.
        if range.kind != RowKind::OutsideRange {
            self.last_line = range.last;
        }
        self.excluded_ranges.push(range);
    }
}

fn outline_block(block_index: usize, context: RegionContext<'_>) -> Result<Outline> {
    let block = context.source.blocks.read_block(block_index)?;
    let mut split = SplitBlock::new(&block, block_index, context);
    let profiles = split.profile_ordinary_rows(&block, context)?;

    // The rows that the outline retains are copied, so that the block can be dropped.
    let mut copies = Block::default();
    copies.parse_error_hint = block.parse_error_hint;
    let mut profiles = profiles.iter().peekable();
    let mut entries = Vec::new();
    let mut index = 0;
    while index < split.rows.len() {
        copy_row(block.get_row(split.block_indexes[index]), &mut copies);
        let stats = profiles
            .next_if(|profiled| profiled.stats.row_indexes.start == index)
            .map(|profiled| &profiled.stats);
        index += stats.map_or(1, BlockStats::row_count);
        entries.push(stats);
    }
    let copies = Arc::new(copies);
    let mut outline = Outline {
        has_unchecked_rows: split.has_extra_field(context),
        excluded_ranges: split.excluded_ranges,
        ..Outline::default()
    };
    for (copy_index, stats) in entries.into_iter().enumerate() {
        let row = OwnedRow::new(&copies, copy_index, context.region.range);
        if let Some(stats) = stats {
            ColumnStats::merge_columns(&mut outline.ordinary_stats, &stats.columns);
            outline.has_unchecked_rows |=
                has_malformed_row(&split.rows[stats.row_indexes.clone()], context);
            outline
                .rows
                .push(summarize_ordinary_rows(row, stats, context));
        } else {
            let format = context
                .source
                .formatting
                .get_row_format(row.as_row().number);
            outline
                .rows
                .push(RowFeatures::from_row(row, format, context.options)?);
        }
    }
    Ok(outline)
}

fn summarize_ordinary_rows(
    first_row: OwnedRow,
    stats: &BlockStats,
    context: RegionContext<'_>,
) -> RowFeatures {
    let format = context
        .source
        .formatting
        .get_row_format(first_row.as_row().number);
    let mut features = RowFeatures::from_ordinary_rows(first_row, format, &stats.columns);
    features.row_count = stats.row_count() as u64;
    features.last_number = stats.last_row.number;
    features.last_line = stats.last_row.last_line;
    features
}

fn has_malformed_row(rows: &[Row<'_>], context: RegionContext<'_>) -> bool {
    let field_count = context.region.header.field_count;
    rows.iter()
        .any(|row| row.line.field_count != field_count && context.find_malformation(*row).is_some())
}

fn copy_row(row: Row<'_>, copies: &mut Block) {
    for (column, cell) in row.cells() {
        copies.push_cell(column, cell);
    }
    let mut line = *row.line;
    line.byte_range = copies.append_text(row.raw_text().unwrap_or_default());
    match row.parse_error() {
        Some(message) => copies.end_malformed_line(row.number, line, message.to_owned()),
        None => copies.end_line(row.number, line),
    }
}

impl<'a> SplitBlock<'a> {
    fn new(block: &'a Block, block_index: usize, context: RegionContext<'_>) -> Self {
        let mut split = Self {
            rows: Vec::with_capacity(block.row_count()),
            block_indexes: Vec::with_capacity(block.row_count()),
            ..Self::default()
        };
        let mut follows_excluded_row = false;
        let mut separated_indexes = Vec::new();
        for (index, full_row) in block.rows().enumerate() {
            if full_row.is_blank() {
                continue;
            }
            let row = full_row.clip_to(&context.region.range);
            let Some(kind) = context.classify_by_position(row) else {
                if follows_excluded_row {
                    separated_indexes.push(split.rows.len());
                }
                follows_excluded_row = false;
                split.rows.push(row);
                split.block_indexes.push(index);
                continue;
            };
            match split.excluded_ranges.last_mut() {
                Some(range) if follows_excluded_row && range.kind == kind => {
                    range.last = row.number;
                    range.row_count += 1;
                }
                _ => split
                    .excluded_ranges
                    .push(RowRange::from_row(full_row, RowRole::from_option(kind))),
            }
            follows_excluded_row = true;
        }
        split.is_irregular = vec![false; split.rows.len()];
        // A range of ordinary rows has no other row inside it.
        for index in separated_indexes {
            split.is_irregular[index] = true;
        }
        context.mark_irregular_shapes(&split.rows, &mut split.is_irregular);
        let ends_table = block_index + 1 == context.source.blocks.block_count()
            || block.rows().next_back().is_some_and(|row| {
                row.number
                    >= context
                        .region
                        .footer_start
                        .min(context.region.range.last.row)
            });
        if ends_table {
            let tail_start = split.rows.len().saturating_sub(CLASSIFIED_TAIL_ROWS);
            split.is_irregular[tail_start..].fill(true);
        }
        split
    }

    /// Profiles each range of ordinary rows. Its statistics show whether its text needs a second look.
    fn profile_ordinary_rows(
        &mut self,
        block: &Block,
        context: RegionContext<'_>,
    ) -> Result<Vec<ProfiledBlock>> {
        let profile_range = |rows: &[Row<'_>], indexes: Range<usize>| {
            let mut profiled = profile_rows(
                &rows[indexes.clone()],
                &block.keys,
                context.to_profile_context(),
            );
            profiled.stats.row_indexes = indexes;
            profiled
        };
        let mut profiles = Vec::new();
        for indexes in self.list_ordinary_ranges(0..self.rows.len()) {
            let profiled = profile_range(&self.rows, indexes.clone());
            let needs_second_look = profiled.has_total_label
                || context.options.layout.total_pattern.is_some()
                || context
                    .region
                    .ordinary_shape
                    .may_hide_header(&profiled.stats.columns);
            if needs_second_look {
                for index in indexes.clone() {
                    self.is_irregular[index] = context.has_irregular_text(self.rows[index])?;
                }
            }
            let ranges = self.list_ordinary_ranges(indexes.clone());
            if ranges == [indexes] {
                profiles.push(profiled);
            } else {
                profiles.extend(
                    ranges
                        .into_iter()
                        .map(|indexes| profile_range(&self.rows, indexes)),
                );
            }
        }
        Ok(profiles)
    }

    fn has_extra_field(&self, context: RegionContext<'_>) -> bool {
        self.rows.iter().any(|row| has_extra_field(*row, &context))
    }

    fn list_ordinary_ranges(&self, indexes: Range<usize>) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let mut start = indexes.start;
        for chunk in self.is_irregular[indexes].chunk_by(|left, right| left == right) {
            if !chunk[0] {
                ranges.push(start..start + chunk.len());
            }
            start += chunk.len();
        }
        ranges
    }
}
