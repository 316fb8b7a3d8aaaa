//! The digits that the numbers of a column need.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};

use crate::error::Result;
use crate::profile::ValueFlags;
use crate::sql_type::SqlType;
use crate::table::Table;
use crate::value::Decimal;

/// The digits of a decimal beyond those of the samples, before and after its separator.
const SPARE_INTEGER_DIGITS: u32 = 3;
const SPARE_FRACTION_DIGITS: u32 = 2;
const MIN_SCALE: u32 = 4;
/// A number with more fraction digits was computed, and a later one may have any number of them.
const MAX_SAMPLE_SCALE: u32 = 8;
/// The widths up to which a decimal takes 8 and 16 bytes.
const DECIMAL_WIDTHS: [u32; 2] = [18, 38];

/// The greatest numbers of digits before and after the decimal separator.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct NumberRange {
    integer_digit_count: u32,
    pub fraction_digit_count: u32,
}

impl NumberRange {
    /// A DECIMAL with spare digits, if the numbers look like amounts.
    pub fn to_decimal_type(self) -> Option<SqlType> {
        let scale = (self.fraction_digit_count + SPARE_FRACTION_DIGITS).max(MIN_SCALE);
        let min_width = self.integer_digit_count + SPARE_INTEGER_DIGITS + scale;
        let width = DECIMAL_WIDTHS
            .into_iter()
            .find(|width| *width >= min_width)?;
        (self.fraction_digit_count <= MAX_SAMPLE_SCALE).then_some(SqlType::Decimal { width, scale })
    }

    /// Whether all numbers are integers that a DOUBLE holds exactly, or that were read as BIGINT.
    pub fn fits_bigint(self, inferred_type: &SqlType) -> bool {
        *inferred_type == SqlType::BIGINT
            || (self.fraction_digit_count == 0 && self.integer_digit_count <= 15)
    }

    fn add_number(&mut self, number: f64, is_stored: bool) {
        // A spreadsheet's own rounding error is not a digit of the amount.
        let decimal = if is_stored {
            Decimal::from_rounded_double(number)
        } else {
            Decimal::from_double(number)
        };
        let is_exact =
            |scale: &u32| decimal.is_some_and(|decimal| decimal.to_scaled(*scale).is_some());
        let scale = (self.fraction_digit_count..=MAX_SAMPLE_SCALE).find(is_exact);
        self.fraction_digit_count = scale.unwrap_or(MAX_SAMPLE_SCALE + 1);
        self.integer_digit_count = self.integer_digit_count.max(
            (number.abs() as u128)
                .checked_ilog10()
                .map_or(0, |log| log + 1),
        );
    }
}

/// Returns the range of each column of `table`. It is empty for a column that is not BIGINT or DOUBLE.
pub(super) fn measure_numbers(table: &Table) -> Result<Vec<NumberRange>> {
    let mut ranges = vec![NumberRange::default(); table.columns().len()];
    for batch in table.record_batches() {
        for ((array, range), column) in batch?
            .columns()
            .iter()
            .zip(&mut ranges)
            .zip(table.columns())
        {
            let is_stored = column.stats.has_any(ValueFlags::STORED);
            if let Some(doubles) = array.as_primitive_opt::<Float64Type>() {
                doubles
                    .iter()
                    .flatten()
                    .for_each(|number| range.add_number(number, is_stored));
            } else if let Some(integers) = array.as_primitive_opt::<Int64Type>() {
                let max = integers.iter().flatten().map(i64::unsigned_abs).max();
                range.add_number(max.unwrap_or(0) as f64, false);
            }
        }
    }
    Ok(ranges)
}
