//! Finds the first header of a source, from its first rows alone.

use super::footer::{can_belong_to_table, find_footer_start};
use super::header::Header;
use super::header_builder::build_header;
use super::ordinary_shape::OrdinaryShape;
use super::region::TableRegion;
use super::row_features::RowFeatures;
use super::stacked_tables::split_stacked_tables;
use crate::cell::{CellRange, OwnedRow, RowSource, SourceShape};
use crate::error::Result;
use crate::options::ReadOptions;

/// The number of rows in which the first header is searched for.
const MAX_HEADER_SEARCH_ROWS: usize = 80;
/// This many rows at the start of a source are always classified one by one.
const CLASSIFIED_HEAD_ROWS: usize = 256;

/// The region of a source that has one table. Only a scan of all rows shows whether there are more.
pub(crate) fn detect_first_region(
    source: &RowSource,
    range: CellRange,
    options: &ReadOptions,
) -> Result<TableRegion> {
    let mut region = TableRegion {
        range,
        is_range_explicit: options.layout.range.is_some(),
        header: Header::new_empty(),
        footer_start: u32::MAX,
        ordinary_shape: OrdinaryShape::default(),
    };
    if source.info.traits.shape == SourceShape::Records {
        return Ok(region);
    }
    region.footer_start = find_footer_start(source, options)?;
    let (rows, last_head_row) = read_head_rows(source, &region, options)?;
    if let Some(section) = split_stacked_tables(&rows, source, options).first() {
        region.header = build_header(&rows[section.rows.clone()], &section.top, source, options);
        region.ordinary_shape = OrdinaryShape::from_body(&rows[section.body()], last_head_row);
    }
    Ok(region)
}

/// Returns the rows in which the header is searched for, and the number of the last row that is always classified.
fn read_head_rows(
    source: &RowSource,
    region: &TableRegion,
    options: &ReadOptions,
) -> Result<(Vec<RowFeatures>, u32)> {
    let max_count = CLASSIFIED_HEAD_ROWS.saturating_add(options.layout.skip_after_header);
    let mut rows = Vec::new();
    let mut row_count = 0;
    let mut last_line = 0;
    for block_index in 0..source.blocks.block_count() {
        let block = source.blocks.read_block(block_index)?;
        for (row_index, row) in block.rows().enumerate() {
            let row = row.clip_to(&region.range);
            if row_count == max_count
                || row.number > region.range.last.row
                || row.number >= region.footer_start
            {
                return Ok((rows, row.number - 1));
            }
            if can_belong_to_table(row, options) {
                row_count += 1;
                if rows.len() < MAX_HEADER_SEARCH_ROWS {
                    let format = source.formatting.get_row_format(row.number);
                    let features = rows.push_mut(RowFeatures::from_row(
                        OwnedRow::new(&block, row_index, region.range),
                        format,
                        options,
                    )?);
                    features.is_after_blank_row = row.number > last_line + 1;
                }
            }
            if !row.is_blank() {
                last_line = row.last_line();
            }
        }
    }
    Ok((rows, u32::MAX))
}
