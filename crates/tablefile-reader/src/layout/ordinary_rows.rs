//! Tells the rows that need a close look from the ordinary ones, which are only profiled, on any thread.
//!
//! Every rule that excludes a row from the data must be able to see that row, so its trigger belongs here.

use super::cell_features::{CellClass, CellFeatures};
use super::region::RegionContext;
use super::row_features::{count_leading_spaces, find_total_label, is_merged_text, is_ruler};
use super::subtotal_mark::find_subtotal_mark;
use crate::cell::{Cell, CellTyping, Row};
use crate::error::Result;

impl RegionContext<'_> {
    /// Marks those of a block's consecutive `rows` whose shape or format differs from the data's. No cell is parsed
    /// in a block of plain data.
    pub fn mark_irregular_shapes(&self, rows: &[Row<'_>], is_irregular: &mut [bool]) {
        let shape = &self.region.ordinary_shape;
        let formatting = &self.source.formatting;
        let get_format = |row: Row<'_>| {
            (
                formatting.get_row_format(row.number),
                count_leading_spaces(row),
            )
        };
        let has_multiple_columns = self.region.header.has_multiple_columns();
        let is_beside_table = |row: Row<'_>| row.width > self.region.header.columns.end() + 2;
        let mut was_after_blank_row = true;
        let mut previous_format = None;
        for (index, &row) in rows.iter().enumerate() {
            let previous = rows[index.saturating_sub(1)];
            let is_after_blank_row = row.number > previous.last_line() + 1;
            let follows_irregular_row = index == 0 || is_irregular[index - 1];
            let format = get_format(row);
            if previous_format
                .replace(format)
                .is_some_and(|previous| previous != format)
            {
                is_irregular[index - 1] = true;
                is_irregular[index] = true;
            }
            is_irregular[index] |= row.number <= shape.last_head_row
                || format.0.has_sum_formula
                || (is_after_blank_row
                    && (!was_after_blank_row || self.options.layout.stop_at_empty))
                || row.parse_error().is_some()
                || (row.line.field_count != previous.line.field_count
                    && self.has_unexpected_fields(row)
                    && (shape.value_columns.is_empty() || self.is_missing_values(row)))
                || (index == 0 && self.find_malformation(row).is_some())
                || (has_multiple_columns && self.has_irregular_cells(row))
                || (!has_multiple_columns && row.cells().len() > previous.cells().len())
                || (is_beside_table(row) && !is_beside_table(previous))
                || ((is_after_blank_row || follows_irregular_row) && self.is_missing_values(row));
            was_after_blank_row = is_after_blank_row;
        }
        // The neighbours of a block's outer rows are in other blocks.
        if shape.has_indents
            || self.source.info.traits.cells == CellTyping::Typed
                && !formatting.row_formats.is_empty()
        {
            for index in [0, rows.len().saturating_sub(1)] {
                if let Some(is_irregular) = is_irregular.get_mut(index) {
                    *is_irregular = true;
                }
            }
        }
    }

    /// Whether the text of `row` may make it a total or a header.
    pub fn has_irregular_text(&self, row: Row<'_>) -> Result<bool> {
        Ok(self.is_missing_values(row) || find_total_label(row, self.options)?.is_some())
    }

    #[inline]
    fn has_unexpected_fields(&self, row: Row<'_>) -> bool {
        row.line.field_count > self.region.header.field_count
            || self.find_malformation(row).is_some()
    }

    #[inline]
    fn has_irregular_cells(&self, row: Row<'_>) -> bool {
        let shape = &self.region.ordinary_shape;
        let has_cell = |column: &u32| row.get_cell(*column).is_some();
        let has_plain_start = starts_with_distinct_values(row);
        if !has_plain_start && row.visible_cells().nth(1).is_none() {
            return !self.has_value_in(row, row.visible_cells().map(|(column, _)| column));
        }
        let is_missing_key =
            !shape.key_columns.is_empty() && !shape.key_columns.iter().any(has_cell);
        is_missing_key
            || shape
                .group_marker_column
                .is_some_and(|column| !has_cell(&column))
            || self.region.header.levels.may_be_repeated_by(row)
            || (!has_plain_start && (is_ruler(row) || is_merged_text(row)))
            || ((shape.has_subtotal_marks || !has_plain_start) && find_subtotal_mark(row).is_some())
    }

    /// Whether the table has columns of values, and `row` has at most years in them.
    fn is_missing_values(&self, row: Row<'_>) -> bool {
        let value_columns = &self.region.ordinary_shape.value_columns;
        !value_columns.is_empty() && !self.has_value_in(row, value_columns.iter().copied())
    }

    fn has_value_in(&self, row: Row<'_>, mut columns: impl Iterator<Item = u32>) -> bool {
        columns.any(|column| {
            row.get_cell(column).is_some_and(|cell| {
                let class = CellFeatures::from_cell(column, cell, self.options).class;
                class.is_value() && class != CellClass::Period
            })
        })
    }
}

/// A quick test that most rows pass, and that no single cell, line or merged text does.
#[inline(always)]
fn starts_with_distinct_values(row: Row<'_>) -> bool {
    let is_value = |cell: Cell<'_>| {
        cell.as_text().is_none_or(|text| {
            text.bytes()
                .next()
                .is_some_and(|byte| byte.is_ascii_alphanumeric())
        })
    };
    let mut cells = row.cells();
    match (cells.next(), cells.next()) {
        (Some((_, first)), Some((_, second))) => {
            is_value(first)
                && is_value(second)
                && (first.as_text().is_none() || first.as_text() != second.as_text())
        }
        _ => false,
    }
}
