//! Resolves `skip_footer` to a row number.

use crate::cell::{CellRange, Row, RowSource};
use crate::error::Result;
use crate::options::ReadOptions;

/// The first row that `skip_footer` excludes; `u32::MAX` if it excludes none.
pub(super) fn find_footer_start(source: &RowSource, options: &ReadOptions) -> Result<u32> {
    let mut remaining_count = options.layout.skip_footer.unwrap_or(0);
    if remaining_count == 0 {
        return Ok(u32::MAX);
    }
    let range = options.layout.range.unwrap_or(CellRange::ALL);
    for block_index in (0..source.blocks.block_count()).rev() {
        for row in source.blocks.read_block(block_index)?.rows().rev() {
            if can_belong_to_table(row.clip_to(&range), options) {
                remaining_count -= 1;
                if remaining_count == 0 {
                    return Ok(row.number);
                }
            }
        }
    }
    Ok(0)
}

/// False for blank rows, comments, and the rows that `skip` excludes.
pub(super) fn can_belong_to_table(row: Row<'_>, options: &ReadOptions) -> bool {
    !row.is_blank()
        && !row.line.is_comment
        && options.layout.skip.is_none_or(|skip| row.number > skip)
}
