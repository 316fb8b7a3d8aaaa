//! Extends a header from its main row to the rows above and below that also label columns.

use std::ops::Range;

use super::cell_features::CellClass;
use super::column_classes::ColumnClasses;
use super::first_values::MAX_HEADER_ROWS;
use super::label_rows::{
    has_one_text, has_scale_labels, is_complete_header, is_label_sequence, is_missing_key,
    is_short_label, is_unit_symbol, labels_spanned_columns,
};
use super::row_features::{RowFeatures, RowShape};
use crate::cell::{CellRange, RowSource};

/// A text of more words above the header is a title, and not a label of some columns.
const MAX_SPANNING_LABEL_WORDS: usize = 12;
/// One text of more words above a complete header is a centred title.
const MAX_SINGLE_LABEL_WORDS: usize = 4;
/// The number of data rows in which a word of the header is looked for.
const MAX_COMPARED_ROWS: usize = 48;

/// The rows of a table from its first title on, and what its columns hold.
pub(super) struct HeaderExtent<'a> {
    pub rows: &'a [RowFeatures],
    pub source: &'a RowSource,
    pub classes: &'a ColumnClasses,
}

impl HeaderExtent<'_> {
    /// The end of the header whose main row is `rows[main]`, above the first values in `rows[first_data]`.
    pub fn find_end(&self, main: usize, first_data: usize) -> usize {
        let last =
            (main + 1..first_data).rfind(|index| self.is_lower_level(main, *index, first_data));
        last.unwrap_or(main) + 1
    }

    /// The end of the header of a table of text, where only shapes show more levels.
    pub fn find_end_in_text(&self, main: usize) -> usize {
        let row = &self.rows[main];
        let merges = self.list_merges(row);
        let is_level = |index: &usize| {
            let lower = &self.rows[*index];
            let is_under_merge = |merge: &CellRange| {
                let groups_labels = merge.last.column > merge.first.column
                    && lower.has_cell(merge.first.column)
                    && lower.has_cell(merge.last.column);
                merge.last.row >= lower.number
                    || (groups_labels && *index == main + 1 && !lower.has_cell(row.first_column()))
            };
            let rows_below = self.rows[index + 1..].iter().take(MAX_HEADER_ROWS);
            let data_rows =
                rows_below.skip_while(|below| below.first_column() > row.first_column());
            merges.iter().any(is_under_merge)
                || has_scale_labels(lower)
                || (*index < main + 3
                    && labels_spanned_columns(lower, row, &ColumnClasses::from_rows(data_rows)))
        };
        main + 1 + (main + 1..self.rows.len() - 1).take_while(is_level).count()
    }

    /// The first row of the header that includes `rows[header]`.
    pub fn find_start(&self, header: Range<usize>) -> usize {
        let mut first = header.start;
        for index in (header.start.saturating_sub(MAX_HEADER_ROWS)..header.start).rev() {
            let row = &self.rows[index];
            let lower_rows = &self.rows[first..header.end];
            if self.is_upper_level(index, lower_rows) {
                first = index;
                continue;
            }
            // The label of the first column may stand alone, between two rows of the header or on top of them.
            let labels_first_column = row.is_single_text()
                && row.cell_count() == 1
                && index + 1 == first
                && index > 0
                && !has_cell_in_any(lower_rows, row.first_column());
            if !labels_first_column {
                break;
            }
            let above = &self.rows[index - 1];
            if above.is_wide() && above.first_column() > row.first_column() {
                continue;
            }
            let is_attached = row.is_after_blank_row && !lower_rows[0].is_after_blank_row;
            if is_attached
                && is_short_label(row)
                && self.classes.count_cells(row.first_column()) > 0
            {
                first = index;
            }
            break;
        }
        first
    }

    fn is_lower_level(&self, main: usize, index: usize, first_data: usize) -> bool {
        let (main_row, row, next) = (&self.rows[main], &self.rows[index], &self.rows[index + 1]);
        let classes = self.classes;
        let is_damaged_data = row.has_values()
            && row.field_count() != main_row.field_count()
            && row.has_cell(self.first_column());
        let is_in_defined_body = self.source.formatting.is_in_table_body(row.number);
        if row.shape == RowShape::Ruler || is_damaged_data || is_in_defined_body {
            return false;
        }
        let is_merged_into_header = self
            .list_merges(main_row)
            .iter()
            .any(|merge| merge.last.row >= row.number);
        if is_merged_into_header
            || is_label_sequence(row, classes)
            || has_scale_labels(row)
            || labels_spanned_columns(row, main_row, classes)
        {
            return true;
        }
        if row.shape == RowShape::Single && row.first_column() <= self.first_column() {
            return self.is_first_column_label(main, index, first_data);
        }
        let fit = classes.compare_row(row);
        let mut value_cells = row
            .cells
            .iter()
            .filter(|cell| classes.is_value_column(cell.column));
        if fit.label_count() == 0 {
            return is_missing_key(row, classes)
                && value_cells.any(|cell| is_unit_symbol(&row.get_text(cell.column)));
        }
        if fit.period_count > 0 {
            return true;
        }
        if value_cells.any(|cell| self.recurs_in_data(row, cell.column, first_data)) {
            return false;
        }
        // A row of data may have a remark in one column of values, or a status such as `absent` in all of them.
        let has_status = has_one_text(row, classes) && !row.format.is_bold;
        (fit.word_count >= 2 && !has_status)
            || is_missing_key(row, classes)
            || (main_row.format.is_bold
                && row.format.is_bold
                && !self.rows[first_data].format.is_bold)
            || (next.is_after_blank_row || next.shape == RowShape::Ruler)
            || row.number == self.source.formatting.frozen_row_count
            || row
                .cells
                .iter()
                .any(|cell| row.get_text(cell.column).starts_with(['(', '[']))
            || !is_complete_header(main_row, classes)
    }

    /// Whether one text under the header names the first column, and is not the first of several group rows.
    fn is_first_column_label(&self, main: usize, index: usize, first_data: usize) -> bool {
        let row = &self.rows[index];
        let is_labelled = self.rows[main.saturating_sub(2)..index]
            .iter()
            .any(|above| above.is_wide() && above.has_cell(self.first_column()));
        let mut row_pairs = self.rows[first_data..]
            .array_windows()
            .take(MAX_COMPARED_ROWS);
        let is_group = row_pairs.any(|[upper, lower]| upper.is_single_text() && lower.has_values())
            || row.first_text().ends_with(':')
            || self.rows[index + 1].depth() > row.depth();
        is_short_label(row)
            && !is_labelled
            && !is_group
            && self.rows[index - 1].shape != RowShape::Single
    }

    /// Whether the text of `row` in `column` is also one of that column's values.
    fn recurs_in_data(&self, row: &RowFeatures, column: u32, first_data: usize) -> bool {
        let text = row.get_text(column);
        let rows_below = self.rows[first_data..]
            .iter()
            .take(MAX_COMPARED_ROWS)
            .filter(|below| below.is_wide());
        rows_below
            .take_while(|below| below.has_values())
            .any(|below| below.get_text(column) == text)
    }

    fn is_upper_level(&self, index: usize, lower_rows: &[RowFeatures]) -> bool {
        let row = &self.rows[index];
        let first_column = lower_rows
            .iter()
            .map(RowFeatures::first_column)
            .fold(self.first_column(), u32::min);
        let last_column = lower_rows
            .iter()
            .map(RowFeatures::last_column)
            .chain(self.classes.columns().last())
            .fold(0, u32::max);
        let merges = self.list_merges(row);
        let defined_tables = &self.source.formatting.defined_tables;
        let has_other_fields = row.is_wide()
            && row.field_count() > lower_rows[0].field_count()
            && row.last_column() > last_column;
        let is_outside = row.first_column() > last_column
            || has_other_fields
            || merges.iter().any(|merge| {
                merge.first.column <= first_column && merge.last.column >= last_column
            })
            || defined_tables
                .iter()
                .any(|table| table.has_header_row && table.range.first.row == lower_rows[0].number);
        if is_outside {
            return false;
        }
        if merges
            .iter()
            .any(|merge| merge.last.row >= lower_rows[0].number)
        {
            return true;
        }

        // Under a complete header, a row above needs more evidence: the names do not depend on it.
        let is_needed = !lower_rows
            .iter()
            .any(|lower| is_complete_header(lower, self.classes));
        let is_separated = self.rows[index + 1].is_after_blank_row;
        let starts_at_left = row.first_column() <= first_column;
        let has_class = |class: CellClass| row.cells.iter().any(|cell| cell.class == class);
        let max_word_count = if is_needed || row.cell_count() > 1 {
            MAX_SPANNING_LABEL_WORDS
        } else {
            MAX_SINGLE_LABEL_WORDS
        };
        let has_sentence = row
            .cells
            .iter()
            .any(|cell| row.get_text(cell.column).split_whitespace().count() > max_word_count);
        let has_values = has_class(CellClass::Number) || has_class(CellClass::Date);
        let labels_first_column = !has_cell_in_any(lower_rows, row.first_column());
        let is_pair = starts_at_left && row.cell_count() == 2;
        match row.shape {
            RowShape::Ruler | RowShape::KeyValue => false,
            RowShape::Single if starts_at_left || row.first_text().contains(": ") => false,
            RowShape::Single if is_needed => !(is_separated && has_sentence),
            RowShape::Single => {
                !(is_separated
                    || has_sentence
                    || has_class(CellClass::Date)
                    || row.first_text().ends_with(':'))
            }
            RowShape::Wide
                if is_separated && row.cell_count() < 4 && has_class(CellClass::Date) =>
            {
                false
            }
            RowShape::Wide if is_needed => !(is_pair && has_values && !labels_first_column),
            RowShape::Wide if is_separated => {
                (!starts_at_left || labels_first_column) && !has_values && !has_sentence
            }
            RowShape::Wide if is_pair => {
                !has_values && (labels_first_column || lower_rows[0].cell_count() == 2)
            }
            RowShape::Wide => {
                let is_dense = 2 * row.cell_count() > self.classes.columns().count();
                !starts_at_left || is_dense || !(has_values || has_sentence)
            }
        }
    }

    fn first_column(&self) -> u32 {
        self.classes.columns().next().unwrap_or(u32::MAX)
    }

    /// The merged ranges whose value is in `row`.
    fn list_merges(&self, row: &RowFeatures) -> Vec<CellRange> {
        let merges = self.source.merged_ranges.iter();
        merges
            .filter(|merge| merge.first.row == row.number && row.has_cell(merge.first.column))
            .copied()
            .collect()
    }
}

fn has_cell_in_any(rows: &[RowFeatures], column: u32) -> bool {
    rows.iter().any(|row| row.has_cell(column))
}
