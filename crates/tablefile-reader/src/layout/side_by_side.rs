//! Finds tables that stand side by side, with an empty column between them.

use std::ops::RangeInclusive;

use super::cell_features::{CellClass, CellFeatures};
use super::column_classes::ColumnClasses;
use super::row_features::RowFeatures;
use crate::value::{TotalLabel, parse_total_label};

/// Adjacent columns that have cells, with empty columns on both sides.
struct Band<'a> {
    columns: RangeInclusive<u32>,
    /// The last row of labels above the band's first values, or its first row of several cells.
    header: Option<&'a RowFeatures>,
    first_data_row: u32,
    last_data_row: u32,
    /// The number of cells in the fullest column.
    height: u64,
    /// Whether the first column holds names, dates or periods.
    has_key: bool,
    has_values: bool,
    /// Whether the band has no cells in the last rows of a long grid, so that only `height` says where it ends.
    ends_among_ordinary_rows: bool,
}

/// Returns the first column of each table that stands to the right of another.
pub(crate) fn find_table_columns(rows: &[RowFeatures]) -> Vec<u32> {
    let classes = ColumnClasses::from_rows(rows);
    // A title or a note may have a cell in the column between two tables.
    let is_gap = |column: u32| {
        let mut rows_with_cell = rows.iter().filter(|row| row.has_cell(column));
        classes.count_cells(column) <= 2
            && classes.max_height() >= 10
            && rows_with_cell.all(|row| row.cell_count() <= 4)
    };
    let columns: Vec<_> = classes
        .columns()
        .filter(|column| !is_gap(*column))
        .collect();
    let groups: Vec<_> = columns.chunk_by(|left, right| left + 1 == *right).collect();
    let mut starts = Vec::new();
    let mut left: Option<Band<'_>> = None;
    for group in groups {
        let columns = group[0]..=group[group.len() - 1];
        let Some(table) = &left else {
            left = Some(Band::from_columns(rows, columns, &classes));
            continue;
        };
        let band = Band::from_columns(rows, columns.clone(), &classes);
        if band.is_other_table_than(table) || band.has_data_beside_total(table, rows) {
            starts.push(*columns.start());
            left = Some(band);
        } else if table.header.is_none() {
            left = Some(Band::from_columns(
                rows,
                *table.columns.start()..=*columns.end(),
                &classes,
            ));
        }
    }
    starts
}

impl<'a> Band<'a> {
    fn from_columns(
        rows: &'a [RowFeatures],
        columns: RangeInclusive<u32>,
        classes: &ColumnClasses,
    ) -> Self {
        let has_values = columns
            .clone()
            .any(|column| classes.is_value_column(column));
        let mut band = Self {
            header: None,
            first_data_row: 0,
            last_data_row: 0,
            height: columns
                .clone()
                .map(|column| classes.count_cells(column))
                .max()
                .unwrap_or(0),
            has_key: matches!(
                classes.get_class(*columns.start()),
                Some(CellClass::Word | CellClass::Date | CellClass::Period)
            ),
            has_values,
            ends_among_ordinary_rows: false,
            columns,
        };
        for row in rows.iter().filter(|row| !row.is_single_text()) {
            let cells = band.select_cells(row);
            let cell_count = cells.clone().count();
            let is_labels = !row.is_ordinary && cells.clone().all(|cell| !cell.class.is_value());
            if band.first_data_row == 0 && is_labels && (has_values || band.header.is_none()) {
                let is_over_values = cells
                    .clone()
                    .any(|cell| classes.is_value_column(cell.column));
                if cell_count > 1 || is_over_values {
                    band.header = Some(row);
                }
            } else if cell_count > 1 {
                if band.first_data_row == 0 {
                    band.first_data_row = row.number;
                }
                band.last_data_row = row.last_number;
                band.ends_among_ordinary_rows = row.is_ordinary;
            }
        }
        band
    }

    fn select_cells<'r>(
        &self,
        row: &'r RowFeatures,
    ) -> impl Iterator<Item = &'r CellFeatures> + Clone + use<'r> {
        let start = row
            .cells
            .partition_point(|cell| cell.column < *self.columns.start());
        let end = row
            .cells
            .partition_point(|cell| cell.column <= *self.columns.end());
        row.cells[start..end].iter()
    }

    /// The header's labels, each with its column's distance from the band's first.
    fn list_labels(&self) -> Vec<(u32, String)> {
        let Some(header) = self.header else {
            return Vec::new();
        };
        let cells = self.select_cells(header);
        cells
            .map(|cell| {
                (
                    cell.column - self.columns.start(),
                    header.get_text(cell.column).into_owned(),
                )
            })
            .collect()
    }

    fn is_other_table_than(&self, left: &Self) -> bool {
        let Some(left_header) = left
            .header
            .filter(|_| self.first_data_row > 0 && left.first_data_row > 0)
        else {
            return false;
        };
        let Some(header) = self.header else {
            // A list of names and numbers beside a table has rows of its own.
            let is_list = self.has_key && self.has_values && self.height > 2;
            let starts_lower = self.first_data_row > left.first_data_row + 1 && self.is_dense();
            return is_list && (starts_lower || self.last_data_row > left.last_data_row + 2);
        };
        let labels = self.list_labels();
        let left_labels = left.list_labels();
        let shared_count = labels
            .iter()
            .filter(|label| left_labels.contains(label))
            .count();
        let has_same_width = self.columns.clone().count() == left.columns.clone().count();
        if shared_count > 1
            && (labels == left_labels || (has_same_width && 2 * shared_count > labels.len()))
        {
            return true;
        }
        let starts_lower =
            header.number > left.first_data_row || left_header.number > self.first_data_row;
        let is_shorter = |short: &Self, long: &Self| 10 * short.height <= 9 * long.height;
        let has_other_height = is_shorter(self, left) || is_shorter(left, self);
        let has_other_end = self.last_data_row != left.last_data_row && self.is_dense();
        self.has_key
            && (starts_lower
                || (has_other_height && (has_other_end || self.ends_among_ordinary_rows)))
    }

    /// Whether the band has a header, and a name of its own in a row that is the total of `left`.
    fn has_data_beside_total(&self, left: &Self, rows: &[RowFeatures]) -> bool {
        let key_column = *self.columns.start();
        let is_beside_total = |row: &RowFeatures| {
            row.total_label == Some((TotalLabel::Bare, *left.columns.start()))
                && row.number > self.first_data_row
                && row.has_cell(key_column)
                && parse_total_label(&row.get_text(key_column)).is_none()
        };
        self.header.is_some() && self.has_key && self.has_values && rows.iter().any(is_beside_total)
    }

    fn is_dense(&self) -> bool {
        4 * self.height >= 3 * u64::from(self.last_data_row - self.first_data_row)
    }
}
