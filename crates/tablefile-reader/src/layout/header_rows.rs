//! Decides which of a table's first rows are titles, which are its header, and where its data starts.

use std::ops::Range;

use super::column_classes::ColumnClasses;
use super::first_values::{MAX_HEADER_ROWS, find_first_value_row};
use super::header_extent::HeaderExtent;
use super::label_rows::is_complete_header;
use super::row_features::{RowFeatures, RowShape};
use crate::cell::RowSource;

/// More rows of one cell than this, or more of them that are values, are a table of one column and not titles.
pub(super) const MAX_TITLE_ROWS: usize = 50;
const MAX_TITLE_VALUES: usize = 3;
/// Shorter codes, such as `01`, may label months or hours.
const MIN_CODE_DIGITS: usize = 3;

/// The top of a table, as indexes of its rows. The rows before `header` are titles.
#[derive(Debug, Clone)]
pub(crate) struct TableTop {
    /// Empty if the table has no header. The body starts at its end.
    pub header: Range<usize>,
    /// Whether the header is one row that also has numbers like those below it.
    pub has_numbers: bool,
}

/// The rows of a table from its first title on, and their source.
#[derive(Clone, Copy)]
pub(super) struct HeaderSearch<'a> {
    pub rows: &'a [RowFeatures],
    pub source: &'a RowSource,
    /// Whether the options say that `rows[0]` is the table's first row.
    pub is_start_fixed: bool,
}

impl TableTop {
    pub fn from_header(header: Range<usize>) -> Self {
        Self {
            header,
            has_numbers: false,
        }
    }
}

/// Whether `rows`, which have one cell each, are too many to be titles.
pub(super) fn is_single_column_table(rows: &[RowFeatures]) -> bool {
    let values = rows
        .iter()
        .filter(|row| row.shape == RowShape::Single && row.has_values());
    rows.len() > MAX_TITLE_ROWS || values.count() > MAX_TITLE_VALUES
}

impl HeaderSearch<'_> {
    pub fn find_top(&self) -> TableTop {
        let top = self.find_top_by_classes();
        let start = top.header.start;
        if !top.header.is_empty() && self.has_code_of_next_row(start) {
            return TableTop::from_header(start..start);
        }
        top
    }

    /// Whether `rows[index]` has a zero-padded code, such as `0042`, above another of its length.
    /// Such codes are text, so their class does not tell them from labels.
    fn has_code_of_next_row(&self, index: usize) -> bool {
        let Some([row, next]) = self.rows.get(index..index + 2) else {
            return false;
        };
        let find_code_length = |row: &RowFeatures, column: u32| {
            let text = row.get_text(column);
            let is_code = text.len() >= MIN_CODE_DIGITS
                && text.starts_with('0')
                && text.bytes().all(|byte| byte.is_ascii_digit());
            is_code.then_some(text.len())
        };
        row.cells.iter().any(|cell| {
            find_code_length(row, cell.column)
                .is_some_and(|length| find_code_length(next, cell.column) == Some(length))
        })
    }

    fn find_top_by_classes(&self) -> TableTop {
        let Some(first_wide) = self.find_first_wide_row() else {
            return TableTop::from_header(self.find_single_column_header());
        };
        let Some(first_data) = find_first_value_row(self.rows, first_wide) else {
            let main = self.find_text_table_header(first_wide);
            let classes = ColumnClasses::from_rows_below(self.rows, main + 1);
            return self.extend_up(
                main..self.build_extent(&classes).find_end_in_text(main),
                &classes,
            );
        };
        let classes = ColumnClasses::from_rows_below(self.rows, first_data);
        match self.find_main_row(first_wide..first_data, &classes) {
            Some(main) => self.extend_up(
                main..self.build_extent(&classes).find_end(main, first_data),
                &classes,
            ),
            None => self.find_top_without_labels(first_data),
        }
    }

    fn build_extent<'a>(&'a self, classes: &'a ColumnClasses) -> HeaderExtent<'a> {
        HeaderExtent {
            rows: self.rows,
            source: self.source,
            classes,
        }
    }

    fn extend_up(&self, header: Range<usize>, classes: &ColumnClasses) -> TableTop {
        let start = if self.is_start_fixed {
            0
        } else {
            self.build_extent(classes).find_start(header.clone())
        };
        TableTop::from_header(start..header.end)
    }

    /// The first row of several cells; `None` if the table has one column.
    fn find_first_wide_row(&self) -> Option<usize> {
        if self.is_start_fixed && self.rows[0].cell_count() > 1 {
            return Some(0);
        }
        let index = self
            .rows
            .iter()
            .take(MAX_TITLE_ROWS + 1)
            .position(RowFeatures::is_wide)?;
        let (above, row, below) = (
            &self.rows[..index],
            &self.rows[index],
            &self.rows[index + 1..],
        );
        // One wide row inside a list of single cells is a value that holds the delimiter, or has a remark.
        let has_same_fields =
            |other: &RowFeatures| row.field_count() > 0 && other.field_count() == row.field_count();
        let is_isolated = below
            .iter()
            .take(2 * MAX_HEADER_ROWS)
            .all(|below| below.cell_count() == 1 && !has_same_fields(below));
        let is_inside_list = !row.is_after_blank_row
            && row.cell_count() == 2
            && (index > 3 || (index > 0 && !below.is_empty()));
        (!is_single_column_table(above) && !(is_isolated && is_inside_list)).then_some(index)
    }

    /// The row among `indexes` that labels most columns. The first values are in the row after them.
    fn find_main_row(&self, indexes: Range<usize>, classes: &ColumnClasses) -> Option<usize> {
        if self.is_start_fixed {
            return (indexes.end > 0).then_some(0);
        }
        // A label above values counts twice.
        let count_labels = |row: &RowFeatures| {
            let cells = row
                .cells
                .iter()
                .filter(|cell| row.is_wide() && classes.count_cells(cell.column) > 0);
            cells
                .map(|cell| 1 + usize::from(classes.is_value_column(cell.column)))
                .sum::<usize>()
        };
        let max_count = self.rows[indexes.clone()]
            .iter()
            .map(count_labels)
            .max()
            .unwrap_or(0);
        if max_count == 0 {
            // Group rows may stand between the label and the first values.
            let first_column = classes.columns().next()?;
            let is_group_row =
                |row: &RowFeatures| row.is_single_text() && row.first_column() <= first_column;
            return (indexes.end.saturating_sub(MAX_HEADER_ROWS)..indexes.end)
                .rfind(|index| !is_group_row(&self.rows[*index]))
                .filter(|index| is_single_label(&self.rows[*index], classes));
        }
        // Of equally full rows the first is the header, unless a blank row or its fields set it apart from a complete one.
        let field_count = self.rows[indexes.end].field_count();
        let mut main = None;
        let mut is_separated = false;
        for index in indexes {
            let row = &self.rows[index];
            is_separated |= row.is_after_blank_row;
            let is_better = |main: usize| {
                let has_table_fields = row.field_count() == field_count
                    && self.rows[main].field_count() != field_count;
                (is_separated || has_table_fields) && is_complete_header(row, classes)
            };
            if count_labels(row) == max_count && main.is_none_or(is_better) {
                main = Some(index);
            }
            is_separated &= !row.is_wide();
        }
        main
    }

    /// Handles a table whose first row of several cells has values like those below it.
    fn find_top_without_labels(&self, index: usize) -> TableTop {
        let row = &self.rows[index];
        let classes = ColumnClasses::from_rows_below(self.rows, index + 1);
        let fit = classes.compare_row(row);
        let is_all_stored_text =
            |row: &RowFeatures| row.cells.iter().all(|cell| cell.is_stored_text);
        let is_stored_as_text = is_all_stored_text(row)
            && !self.rows[index + 1..]
                .iter()
                .take(3)
                .all(is_all_stored_text);
        let has_labels =
            fit.label_count() + fit.conflict_count > fit.value_count - fit.integer_count;
        if row.is_ordinary || !(is_stored_as_text || has_labels) {
            let start = if self.is_start_fixed { 0 } else { index };
            return TableTop::from_header(start..start);
        }
        TableTop {
            has_numbers: fit.value_count > 0 && !is_stored_as_text,
            ..self.extend_up(index..index + 1, &classes)
        }
    }

    /// The first row that is about as full as those below it, unless a style or a value contradicts that.
    fn find_text_table_header(&self, first_wide: usize) -> usize {
        if self.is_start_fixed {
            return 0;
        }
        let window = self
            .rows
            .iter()
            .enumerate()
            .skip(first_wide)
            .take(MAX_HEADER_ROWS);
        let mut wide_rows = window.filter(|(_, row)| row.is_wide());
        let max_count = wide_rows
            .clone()
            .map(|(_, row)| row.cell_count())
            .max()
            .unwrap_or(0);
        let Some((index, row)) = wide_rows.find(|(_, row)| 2 * row.cell_count() > max_count) else {
            return first_wide;
        };
        let is_fuller_text =
            |next: &RowFeatures| !next.has_values() && next.cell_count() > row.cell_count();
        if row.has_values()
            && self.rows.get(index + 1).is_some_and(is_fuller_text)
            && !self.has_texts_of_next_row(index + 1)
        {
            return index + 1;
        }
        let is_styled_header = |above: &RowFeatures| {
            let is_merged = self
                .source
                .merged_ranges
                .iter()
                .any(|merge| merge.first.row == above.number);
            above.format.is_bold
                && above.last_column() > row.first_column()
                && above.shape != RowShape::KeyValue
                && !is_merged
        };
        match index.checked_sub(1) {
            Some(above) if !row.format.is_bold && is_styled_header(&self.rows[above]) => above,
            _ => index,
        }
    }

    /// Whether most cells of `rows[index]` recur directly below, as values do and labels do not.
    fn has_texts_of_next_row(&self, index: usize) -> bool {
        let (row, Some(next)) = (&self.rows[index], self.rows.get(index + 1)) else {
            return false;
        };
        let columns = row.cells.iter().map(|cell| cell.column);
        let recurring = columns.filter(|column| row.get_text(*column) == next.get_text(*column));
        2 * recurring.count() > row.cell_count()
    }

    fn find_single_column_header(&self) -> Range<usize> {
        let rows = self.rows;
        let is_single = |row: &RowFeatures| row.shape == RowShape::Single;
        let first_value = rows
            .iter()
            .take(MAX_HEADER_ROWS)
            .position(|row| is_single(row) && row.has_values());
        let index = match first_value {
            Some(0) if !rows[0].cells[0].is_stored_text => return 0..0,
            _ if self.is_start_fixed => 0,
            // A blank row sets a title apart from the header.
            Some(index) if index > 1 && rows[index - 1].is_after_blank_row => index - 1,
            _ => rows.iter().position(is_single).unwrap_or(0),
        };
        index..index + 1
    }
}

/// Whether a row that is not wide still labels a column of values: `| Amount`, or `Name: | Value`.
fn is_single_label(row: &RowFeatures, classes: &ColumnClasses) -> bool {
    match row.shape {
        RowShape::Single => {
            let is_right_of_first = classes
                .columns()
                .next()
                .is_some_and(|first| row.first_column() > first);
            row.cell_count() == 1
                && is_right_of_first
                && classes.count_cells(row.first_column()) > 0
        }
        RowShape::KeyValue => classes.compare_row(row).word_count > 0 && !row.has_values(),
        RowShape::Ruler | RowShape::Wide => false,
    }
}
