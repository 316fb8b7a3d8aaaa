//! Parses and classifies the number cells of one column, for the fast column parser.

use std::cell::OnceCell;

use super::cell_profile::is_integral;
use super::format_class::FormatClass;
use super::number_profile::ends_with_group_of_three;
use crate::cell::{Cell, Row};
use crate::options::DecimalSeparator;
use crate::value::{Decimal, Sign, Unit};

/// The number of rows that are searched for a comma, to choose the decimal separator of the fast path.
const SEPARATOR_SAMPLE_ROW_COUNT: usize = 32;

/// Chooses a decimal separator from the first rows. A wrong choice only sends more cells to the general path.
pub(super) fn sample_separator(rows: &[Row<'_>], column: u32) -> DecimalSeparator {
    let texts = rows
        .iter()
        .take(SEPARATOR_SAMPLE_ROW_COUNT)
        .filter_map(|row| row.get_cell(column)?.as_text());
    let mut separator = DecimalSeparator::Dot;
    for text in texts {
        match (text.rfind(','), text.rfind('.')) {
            (Some(comma), Some(dot)) if comma < dot => return DecimalSeparator::Dot,
            (Some(_), _) => separator = DecimalSeparator::Comma,
            (None, _) => {}
        }
    }
    separator
}

/// `unit` is that of the column's first formatted number. A number with another unit is in no class.
#[inline(always)]
pub(super) fn parse_number_cell(
    cell: Cell<'_>,
    separator: DecimalSeparator,
    unit: &OnceCell<Unit>,
) -> Option<(f64, FormatClass)> {
    let (text, separator) = match cell {
        Cell::Field(text) => (text, separator),
        Cell::JsonNumber(text) => (text, DecimalSeparator::Dot),
        Cell::Number(number) => {
            let class = if is_integral(number) {
                FormatClass::STORED_INTEGER
            } else {
                FormatClass::STORED_FRACTION
            };
            return (number.abs() < 1e15).then_some((number, class));
        }
        _ => return None,
    };
    let Some(number) = Decimal::parse_simple(text, separator) else {
        return parse_formatted_number(cell.as_text()?, separator, unit);
    };
    let class = match number.fraction_digit_count() {
        _ if number.looks_like_code => return None,
        0 => FormatClass::SIMPLE,
        3 => FormatClass::AMBIGUOUS_FRACTIONS[separator as usize],
        _ => FormatClass::FRACTIONS[separator as usize],
    };
    Some((number.to_exact_double()?, class))
}

/// Parses a number that has a unit, parentheses or groups of digits.
#[inline(never)]
fn parse_formatted_number(
    text: &str,
    separator: DecimalSeparator,
    unit: &OnceCell<Unit>,
) -> Option<(f64, FormatClass)> {
    let number = Decimal::parse_text(text, separator)?;
    let has_plain_sign = match number.sign {
        Sign::None | Sign::Minus => true,
        Sign::Parentheses => number.depends_on_separator || number.unit != Unit::None,
        Sign::Plus | Sign::TrailingMinus => false,
    };
    if !has_plain_sign
        || number.looks_like_code
        || number.has_bare_exponent
        || number.unit != *unit.get_or_init(|| number.unit)
    {
        return None;
    }
    let class = match (number.depends_on_separator, number.is_integer) {
        (false, true) => FormatClass::FORMATTED_INTEGER,
        (false, false) => FormatClass::SCALED_INTEGER,
        (true, false) if !ends_with_group_of_three(text) => {
            FormatClass::FORMATTED_FRACTIONS[separator as usize]
        }
        (true, _) => return None,
    };
    Some((number.to_exact_double()?, class))
}
