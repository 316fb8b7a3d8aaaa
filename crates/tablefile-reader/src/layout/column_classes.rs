//! The most common class of each column of some rows, and how another row compares with them.

use super::cell_features::CellClass;
use super::row_features::RowFeatures;

/// The number of rows below a row that decide what its columns hold.
const MAX_ROWS_BELOW: usize = 24;

/// The number of cells of each class, by grid column.
#[derive(Debug, Clone, Default)]
pub(crate) struct ColumnClasses {
    counts: Vec<[u64; CellClass::COUNT]>,
    /// The number of cells in the fullest column.
    max_height: u64,
}

/// The cells of a row, counted by how they compare with their columns.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct RowFit {
    /// Values of the column's class.
    pub value_count: usize,
    /// Those of the values that are integers, which a header may hold too.
    pub integer_count: usize,
    /// Words in columns of values.
    pub word_count: usize,
    /// Years, dates and times in columns of numbers.
    pub period_count: usize,
    /// Other values in a column of another class.
    pub conflict_count: usize,
}

impl ColumnClasses {
    /// Counts the cells of the rows that have several.
    pub fn from_rows<'a>(rows: impl IntoIterator<Item = &'a RowFeatures>) -> Self {
        let mut classes = Self::default();
        for row in rows {
            classes.add_row(row);
        }
        classes
    }

    /// Counts the rows from `rows[start]` on, up to the header of a next table.
    pub(super) fn from_rows_below(rows: &[RowFeatures], start: usize) -> Self {
        let mut classes = Self::default();
        let mut has_values = false;
        let mut is_separated = false;
        let mut row_count = 0;
        for row in rows.iter().skip(start).take(4 * MAX_ROWS_BELOW) {
            is_separated |= row.is_after_blank_row;
            if !row.is_wide() {
                is_separated |= row.is_single_text();
                continue;
            }
            let fit = classes.compare_row(row);
            let is_header = has_values && fit.value_count == 0 && fit.word_count > 0;
            if row_count == MAX_ROWS_BELOW || (is_separated && is_header) {
                break;
            }
            // The lower rows of a header say nothing about the values under them.
            if !has_values && row.has_values() && row_count <= MAX_ROWS_BELOW / 3 {
                classes.forget_words_above_values(row);
            }
            classes.add_row(row);
            has_values |= row.has_values();
            is_separated = false;
            row_count += 1;
        }
        classes
    }

    pub fn add_row(&mut self, row: &RowFeatures) {
        if row.is_single_text() {
            return;
        }
        for cell in &row.cells {
            let index = cell.column as usize;
            if index >= self.counts.len() {
                self.counts.resize(index + 1, Default::default());
            }
            self.counts[index][cell.class as usize] += u64::from(cell.cell_count);
            self.max_height = self.max_height.max(self.count_cells(cell.column));
        }
    }

    fn forget_words_above_values(&mut self, row: &RowFeatures) {
        for cell in row.cells.iter().filter(|cell| cell.class.is_value()) {
            if let Some(counts) = self.counts.get_mut(cell.column as usize) {
                counts[CellClass::Word as usize] = counts[CellClass::Word as usize].min(1);
            }
        }
    }

    /// The class of most cells in `column`. Values win a tie with words.
    pub fn get_class(&self, column: u32) -> Option<CellClass> {
        let counts = self.counts.get(column as usize)?;
        let count = |class: CellClass| counts[class as usize];
        let number_count = count(CellClass::Number) + count(CellClass::Period);
        let value_count = number_count + count(CellClass::Date) + count(CellClass::Time);
        let class = if value_count == 0 && count(CellClass::Word) == 0 {
            return (count(CellClass::Symbol) > 0).then_some(CellClass::Symbol);
        } else if count(CellClass::Word) > value_count {
            CellClass::Word
        } else if count(CellClass::Date) > number_count {
            CellClass::Date
        } else if count(CellClass::Time) > number_count {
            CellClass::Time
        } else if count(CellClass::Period) > 2 * count(CellClass::Number) {
            CellClass::Period
        } else {
            CellClass::Number
        };
        Some(class)
    }

    pub fn is_value_column(&self, column: u32) -> bool {
        self.get_class(column).is_some_and(CellClass::is_value)
    }

    pub fn is_amount_column(&self, column: u32) -> bool {
        self.get_class(column).is_some_and(CellClass::is_amount)
    }

    /// Whether at least half of the rows have a cell in `column`.
    pub fn is_dense_column(&self, column: u32) -> bool {
        2 * self.count_cells(column) >= self.max_height
    }

    pub fn max_height(&self) -> u64 {
        self.max_height
    }

    /// The columns that have any cell, in order.
    pub fn columns(&self) -> impl Iterator<Item = u32> + Clone {
        (0..self.counts.len() as u32).filter(|column| self.count_cells(*column) > 0)
    }

    pub fn value_columns(&self) -> impl Iterator<Item = u32> + Clone {
        self.columns()
            .filter(|column| self.is_value_column(*column))
    }

    pub fn count_cells(&self, column: u32) -> u64 {
        self.counts
            .get(column as usize)
            .map_or(0, |counts| counts.iter().sum())
    }

    pub fn count_class(&self, column: u32, class: CellClass) -> u64 {
        self.counts
            .get(column as usize)
            .map_or(0, |counts| counts[class as usize])
    }

    pub(super) fn compare_row(&self, row: &RowFeatures) -> RowFit {
        use CellClass::{Date, Number, Period, Symbol, Time, Word};
        let mut fit = RowFit::default();
        for cell in &row.cells {
            match (cell.class, self.get_class(cell.column)) {
                (Symbol, _) | (Word, None | Some(Word | Symbol)) | (_, None) => {}
                (Word, _) => fit.word_count += 1,
                (Number, Some(Number | Period | Symbol)) | (Period, Some(Period)) => {
                    fit.value_count += 1;
                    fit.integer_count += usize::from(!cell.has_fraction);
                }
                (Date | Time, Some(Date | Time)) => fit.value_count += 1,
                (Period | Date | Time, Some(Number | Symbol)) => fit.period_count += 1,
                _ => fit.conflict_count += 1,
            }
        }
        fit
    }
}

impl RowFit {
    /// The number of cells that label a column of values.
    pub fn label_count(self) -> usize {
        self.word_count + self.period_count
    }
}
