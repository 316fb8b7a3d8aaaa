//! Compares the numbers of a row with the sums of other rows.

use super::cell_features::{CellClass, CellFeatures, ColumnSum};
use super::row_features::RowFeatures;
use crate::cell::Cell;
use crate::options::DecimalSeparator;
use crate::value::Decimal;

/// An amount that is this many times its rounding error does not equal a sum by chance.
const MIN_SIGNIFICANT_RATIO: f64 = 300.0;
/// Rounded integers are accepted only as long as their error is at most this share of the total.
const MAX_INTEGER_ERROR_SHARE: f64 = 0.005;

const COARSE_ROUNDING_UNIT: f64 = 5.0;
const MAX_COARSELY_ROUNDED_ROWS: u64 = 100;

/// The sums of some rows, by grid column.
#[derive(Debug, Clone, Default)]
pub(super) struct RowSums {
    columns: Vec<ColumnSum>,
    /// The number of rows that have an amount.
    pub row_count: u64,
}

/// The amounts of a row that may be a total.
pub(super) struct Candidate {
    amounts: Vec<Amount>,
}

struct Amount {
    column: u32,
    value: [f64; 2],
    /// The value of the last digit shown, for each decimal separator with which the cell is valid.
    last_digit: [Option<f64>; 2],
}

/// The amounts of a candidate, counted by how they compare with the sums of their columns.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct SumMatch {
    /// Amounts other than zero that equal their sums.
    pub equal_count: usize,
    /// Amounts that differ from their sums, in columns that have any.
    pub different_count: usize,
    /// Whether an equal amount has too many digits for a coincidence.
    pub is_significant: bool,
    /// The first column whose amount is larger than any sum, average or balance of its rows.
    pub exceeded_column: Option<u32>,
    pub row_count: u64,
}

impl RowSums {
    pub fn add_row(&mut self, row: &RowFeatures) {
        let mut has_amount = false;
        for cell in row.cells.iter().filter(|cell| cell.sum.term_count > 0) {
            let index = cell.column as usize;
            if index >= self.columns.len() {
                self.columns.resize(index + 1, ColumnSum::default());
            }
            self.columns[index].add_sum(&cell.sum);
            has_amount = true;
        }
        if has_amount {
            self.row_count += row.row_count;
        }
    }

    /// The sums of the rows that were added after `earlier`.
    pub fn subtract_sums(&self, earlier: &Self) -> Self {
        let columns = (0..)
            .zip(&self.columns)
            .map(|(column, sum)| sum.subtract_sum(&earlier.get_sum(column)));
        Self {
            columns: columns.collect(),
            row_count: self.row_count - earlier.row_count,
        }
    }

    fn get_sum(&self, column: u32) -> ColumnSum {
        self.columns
            .get(column as usize)
            .copied()
            .unwrap_or_default()
    }
}

impl Candidate {
    pub fn from_row(row: &RowFeatures) -> Self {
        Self {
            amounts: row.amounts().map(|cell| Amount::new(row, cell)).collect(),
        }
    }

    pub fn is_all_zero(&self) -> bool {
        self.amounts.iter().all(|amount| amount.value[0] == 0.0)
    }

    pub fn compare_sums(&self, sums: &RowSums) -> SumMatch {
        let exact = self.compare_with_rounding(sums, 1.0);
        // Statistical offices round counts to multiples of 3 or 5, to protect privacy.
        let may_be_rounded = exact.different_count > 1
            && sums.row_count <= MAX_COARSELY_ROUNDED_ROWS
            && self.has_only_multiples();
        if !may_be_rounded {
            return exact;
        }
        let coarse = self.compare_with_rounding(sums, COARSE_ROUNDING_UNIT);
        if coarse.is_significant && coarse.equal_count > 2 * coarse.different_count {
            coarse
        } else {
            exact
        }
    }

    fn has_only_multiples(&self) -> bool {
        [3.0, 5.0].iter().any(|base| {
            self.amounts
                .iter()
                .all(|amount| amount.value.iter().any(|value| value % base == 0.0))
        })
    }

    /// `unit_scale` multiplies the value of each amount's last digit.
    fn compare_with_rounding(&self, sums: &RowSums, unit_scale: f64) -> SumMatch {
        let mut result = SumMatch {
            row_count: sums.row_count,
            ..SumMatch::default()
        };
        for amount in &self.amounts {
            let sum = sums.get_sum(amount.column);
            if sum.term_count == 0 {
                continue;
            }
            let mut is_equal = false;
            let mut is_larger = true;
            for (index, last_digit) in amount.last_digit.into_iter().enumerate() {
                let Some(last_digit) = last_digit else {
                    continue;
                };
                let value = amount.value[index];
                let tolerance = compute_tolerance(value, last_digit * unit_scale, &sum);
                if (value - sum.value[index]).abs() <= tolerance {
                    is_equal = true;
                    result.is_significant |= value.abs() > MIN_SIGNIFICANT_RATIO * tolerance;
                }
                is_larger &= value.abs() > sum.magnitude.max(sum.value[index].abs()) + tolerance;
            }
            if !is_equal {
                result.different_count += 1;
                if is_larger {
                    result.exceeded_column.get_or_insert(amount.column);
                }
            } else if amount.value[0] != 0.0 {
                // A column of zeros adds up whichever rows are missing, so it is no evidence.
                result.equal_count += 1;
            }
        }
        result
    }

    /// Whether `sums` has outgrown most amounts, so that more rows cannot make it equal.
    pub fn is_outgrown_by(&self, sums: &RowSums) -> bool {
        let outgrown = self.amounts.iter().filter(|amount| {
            let sum = sums.get_sum(amount.column);
            (0..2).all(|index| sum.value[index].abs() > 2.0 * amount.value[index].abs() + 1.0)
        });
        outgrown.count() == self.amounts.len()
    }
}

impl SumMatch {
    /// Whether some column adds up over two or more rows.
    pub fn has_sum(self) -> bool {
        self.equal_count > 0 && self.row_count >= 2
    }

    /// Whether the only amounts that add up are small, and as many others do not.
    pub fn is_weak(self) -> bool {
        !self.is_significant && self.equal_count <= self.different_count
    }

    /// Whether the row equals the only row that it is compared with.
    pub fn is_single_row(self) -> bool {
        self.row_count == 1 && self.equal_count > 0 && self.different_count == 0
    }

    /// Whether the sums are evidence even for a row that has no label, or over rows that were searched for.
    pub fn is_conclusive(self) -> bool {
        self.has_sum()
            && ((self.is_significant && 2 * self.equal_count >= self.different_count)
                || (self.equal_count >= 3 && self.equal_count > self.different_count))
    }
}

impl Amount {
    fn new(row: &RowFeatures, features: &CellFeatures) -> Self {
        let cell = row.as_row().get_cell(features.column);
        let last_digit =
            [DecimalSeparator::Dot, DecimalSeparator::Comma].map(|separator| match cell? {
                Cell::Number(number) if number.fract() != 0.0 => {
                    Some(Decimal::from_double(number)?.last_digit_value())
                }
                cell if features.class == CellClass::Time || cell.as_text().is_none() => Some(1.0),
                cell => {
                    // Exports of spreadsheets write every integer as `1990.0`.
                    let text = cell.as_text()?.trim();
                    let digits = text
                        .strip_suffix(".0")
                        .filter(|digits| digits.len() > 2)
                        .unwrap_or(text);
                    Some(Decimal::parse_text(digits, separator)?.last_digit_value())
                }
            });
        Self {
            column: features.column,
            value: features.sum.value,
            last_digit,
        }
    }
}

/// How far `value` may be from `sum`, if it and the terms were each rounded to `last_digit`.
fn compute_tolerance(value: f64, last_digit: f64, sum: &ColumnSum) -> f64 {
    let term_count = sum.term_count as f64;
    // Rounding errors mostly cancel, so they grow with the square root of their number.
    let mut term_error = last_digit * (term_count / 2.0).min(term_count.sqrt());
    if last_digit >= 1.0 {
        // Integers are more often exact counts than rounded.
        term_error = term_error.min(value.abs() * MAX_INTEGER_ERROR_SHARE);
    }
    let own_error = (last_digit / 2.0).min(value.abs() / 100.0);
    own_error + term_error.min(value.abs() / 100.0) + sum.magnitude.max(value.abs()) * 1e-11
}
