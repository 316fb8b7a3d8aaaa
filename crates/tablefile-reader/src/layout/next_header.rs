//! Recognizes the header of another table among the rows of one.

use super::cell_features::{CellClass, CellFeatures};
use super::column_classes::ColumnClasses;
use super::header_rows::MAX_TITLE_ROWS;
use super::label_rows::{
    has_duplicate_texts, has_one_text, has_ordered_periods, is_label_sequence, is_missing_key,
};
use super::metadata::MAX_METADATA_ROWS;
use super::note_text::is_marked_footnote;
use super::row_features::{RowFeatures, RowShape};
use super::section::Section;

/// The most rows between a header's first row and its first value.
const MAX_LABEL_ROWS: usize = 8;
/// How far from a row its words are looked for among values.
const MAX_RECURRENCE_DISTANCE: usize = 40;

/// A column with this many numbers and no words is not expected to have any.
const MIN_UNIFORM_CELLS: u64 = 5;

/// The part of a table's body that is above the current row.
pub(super) struct BodyAbove<'a> {
    pub rows: &'a [RowFeatures],
    pub section: &'a Section,
    /// The first row of the body, or of its current page.
    pub start: usize,
    pub classes: &'a ColumnClasses,
    pub has_bold_rows: bool,
}

impl BodyAbove<'_> {
    /// Whether `rows[index]` is the first row of another table.
    pub fn is_ended_by(&self, index: usize) -> bool {
        let row = &self.rows[index];
        let has_data =
            self.classes.columns().next().is_some() || index - self.start >= MAX_TITLE_ROWS;
        if !has_data
            || index == self.start
            || row.is_ordinary
            || !(row.is_wide() || self.is_header_with_colon(row))
            || row.as_row().parse_error().is_some()
            || is_marked_footnote(row)
        {
            return false;
        }
        let above = &self.rows[index - 1];
        let is_titled_list = !self.section.has_header() && !self.section.titles().is_empty();
        if is_titled_list
            && above.is_single_text()
            && above.is_after_blank_row
            && above.first_column() == row.first_column()
        {
            return true;
        }
        if row.is_after_blank_row && self.starts_unlike_block(index) {
            return true;
        }
        let is_separated = row.is_after_blank_row
            || !above.is_wide()
            || (above.total_label.is_some() && above.has_values());
        // Properties above a table are a section with no header, and nothing need set the table apart from them.
        let is_below_properties = !self.section.has_header()
            && index - self.start <= MAX_METADATA_ROWS
            && row.cell_count() > 2;
        let is_wider = row.cell_count() > self.classes.columns().count();
        let fit_above = self.classes.compare_row(row);
        if !(is_separated || is_below_properties || is_wider || fit_above.label_count() >= 2) {
            return false;
        }

        let classes_below = ColumnClasses::from_rows_below(self.rows, index + 1);
        let mut wide_rows_below = self.rows[index + 1..]
            .iter()
            .take(4 * MAX_LABEL_ROWS)
            .filter(|below| below.is_wide())
            .take(MAX_LABEL_ROWS);
        if !wide_rows_below.any(|below| classes_below.compare_row(below).value_count > 0) {
            return is_separated && self.is_text_table_header(index);
        }
        if is_separated && is_label_sequence(row, &classes_below) {
            return true;
        }
        if fit_above.value_count > fit_above.label_count() && !is_below_properties {
            return false;
        }
        let fit = classes_below.compare_row(row);
        let is_filled_with_code = !is_missing_key(row, &classes_below)
            && fit.period_count == 0
            && has_one_text(row, &classes_below);
        if fit.label_count() <= 2 * fit.value_count
            || is_filled_with_code
            || self.has_recurring_words(index, &classes_below)
        {
            return false;
        }
        let labels_most_columns = 2 * fit.label_count() > classes_below.value_columns().count();
        if fit.word_count == 0 {
            has_ordered_periods(row) && (is_separated || fit.period_count >= 3)
        } else if is_separated {
            let is_styled = row.format.is_bold
                && !self.rows[index + 1].format.is_bold
                && row.is_after_blank_row
                && !has_duplicate_texts(row);
            labels_most_columns || (fit.value_count == 0 && (fit.label_count() >= 2 || is_styled))
        } else if is_below_properties && fit.word_count > 2 {
            true
        } else {
            labels_most_columns
                && !row.has_values()
                && (is_wider || is_below_properties || fit.label_count() >= 2)
        }
    }

    /// Whether rows with values, but no header, start at `index` and have text in columns that had only numbers.
    fn starts_unlike_block(&self, index: usize) -> bool {
        let is_misplaced = |cell: &&CellFeatures| {
            cell.class == CellClass::Word
                && self.classes.count_class(cell.column, CellClass::Number) >= MIN_UNIFORM_CELLS
                && self.classes.count_class(cell.column, CellClass::Word) == 0
        };
        let is_unlike = |row: &&RowFeatures| {
            !row.is_ordinary
                && row.total_label.is_none()
                && row.cells.iter().filter(is_misplaced).count() > 1
        };
        let block: Vec<_> = self.rows[index..]
            .iter()
            .take(3)
            .take_while(is_unlike)
            .collect();
        block.len() == 3
            && block[1..]
                .iter()
                .all(|row| row.has_values() && !row.is_after_blank_row && !has_duplicate_texts(row))
    }

    /// Whether each word of `rows[index]` in a column of values also stands beside values in a nearby row.
    fn has_recurring_words(&self, index: usize, classes: &ColumnClasses) -> bool {
        let row = &self.rows[index];
        let end = self.rows.len().min(index + MAX_RECURRENCE_DISTANCE);
        let is_data = |other: &&RowFeatures| {
            let fit = classes.compare_row(other);
            other.number != row.number && fit.value_count > fit.label_count() / 2
        };
        let data_rows: Vec<_> = self.rows[index.saturating_sub(MAX_RECURRENCE_DISTANCE)..end]
            .iter()
            .filter(is_data)
            .collect();
        let recurs = |column: u32| {
            data_rows
                .iter()
                .any(|other| other.get_text(column) == row.get_text(column))
        };
        let mut words = row
            .cells
            .iter()
            .filter(|cell| cell.class == CellClass::Word && classes.is_value_column(cell.column))
            .peekable();
        words.peek().is_some() && words.all(|cell| recurs(cell.column))
    }

    /// Whether a separated row heads rows of only text, which are not the notes or the rest of the table above.
    fn is_text_table_header(&self, index: usize) -> bool {
        let (above, row) = (&self.rows[index - 1], &self.rows[index]);
        let Some(below) = self.rows.get(index + 1).filter(|below| below.is_wide()) else {
            return false;
        };
        if row.has_values()
            || below.first_column() != row.first_column()
            || 2 * below.cell_count() < row.cell_count()
        {
            return false;
        }
        let is_wider = row.cell_count().min(below.cell_count()) > self.classes.columns().count();
        let is_styled = row.format.is_bold && !below.format.is_bold && !self.has_bold_rows;
        // Footnotes are pairs of cells too, but their first is a mark.
        let is_item = |other: &&RowFeatures| {
            other.is_wide()
                && other.last_column() == row.last_column()
                && other.first_text().chars().count() > 3
        };
        let is_list =
            row.cell_count() > 2 || self.rows[index..].iter().take(4).filter(is_item).count() == 4;
        let has_other_fields = above.is_wide() && row.field_count() != above.field_count();
        let is_in_value_columns = [row, below]
            .iter()
            .all(|row| self.classes.compare_row(row).word_count > 0);
        // In a list with group rows, the first group has one too.
        let is_titled = above.is_single_text()
            && above.is_after_blank_row
            && self.classes.value_columns().next().is_none()
            && self.rows[self.start..index - 1]
                .iter()
                .all(RowFeatures::is_wide);
        is_wider
            || is_styled
            || (is_titled && row.cell_count() == self.classes.columns().count())
            || self.shares_labels(row)
            || (is_list && (has_other_fields || is_in_value_columns))
    }

    /// Whether a row like `Phase 2: | Type` ends in a label of this table's header, and so is no key with its value.
    fn is_header_with_colon(&self, row: &RowFeatures) -> bool {
        let column = row.last_column();
        let header = &self.rows[self.section.header()];
        row.shape == RowShape::KeyValue
            && header
                .iter()
                .any(|level| level.get_text(column) == row.get_text(column))
    }

    /// Whether most of the row's cells have the text that this table's header has in their columns.
    fn shares_labels(&self, row: &RowFeatures) -> bool {
        let header = &self.rows[self.section.header()];
        let is_shared = |cell: &&CellFeatures| {
            header
                .iter()
                .any(|level| level.get_text(cell.column) == row.get_text(cell.column))
        };
        2 * row.cells.iter().filter(is_shared).count() > row.cell_count()
    }

    /// The first row that belongs to the table whose header includes `rows[header_index]`.
    pub fn find_first_title(&self, header_index: usize) -> usize {
        let min_index = self
            .start
            .max(header_index.saturating_sub(MAX_TITLE_ROWS / 2));
        let mut first = header_index;
        // The topmost title that is below a blank row. Text directly under the data is a note on it.
        let mut boundary = None;
        while first > min_index {
            if self.rows[first].is_after_blank_row {
                boundary = Some(first);
            }
            let above = &self.rows[first - 1];
            let is_isolated_pair =
                boundary == Some(first) && above.is_after_blank_row && above.cell_count() == 2;
            if !self.can_be_title(above, boundary.is_none() || is_isolated_pair) {
                break;
            }
            first -= 1;
        }
        let text_count = self.rows[first..header_index]
            .iter()
            .rev()
            .take_while(|row| !row.has_values())
            .count();
        boundary.unwrap_or(header_index - text_count)
    }

    fn can_be_title(&self, row: &RowFeatures, may_have_values: bool) -> bool {
        let fit = self.classes.compare_row(row);
        let is_sparse =
            2 * row.cell_count() <= self.classes.columns().count() && row.total_label.is_none();
        let is_text = if row.is_wide() {
            fit.label_count() > fit.value_count
        } else {
            row.cell_count() > 1 || !row.has_values()
        };
        !row.is_ordinary && (is_text || (may_have_values && is_sparse))
    }
}
