//! How the values of one column are written.

use crate::value::{Currency, Decimal, Unit};

/// What conversion must know of a column, besides its type.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ValueFormat {
    /// Whether dates with slashes have the month before the day; `None` if no value shows it.
    pub is_month_first: Option<bool>,
    /// Whether two-digit years are known to be 2000 to 2049, with the parts in a certain order.
    pub allows_short_years: bool,
    /// The only currency that an amount may have.
    pub currency: Option<Currency>,
    /// Whether a number that is written as text must have a percent sign, unless it is zero.
    pub requires_percent_sign: bool,
    /// The `strptime` format of this column's dates, which replaces detection and the read options.
    pub date_format: Option<String>,
    /// Whether an integer with a leading zero is invalid.
    pub rejects_leading_zeros: bool,
}

impl ValueFormat {
    /// Accepts only values that are unambiguous and have no currency.
    pub const DEFAULT: Self = Self {
        is_month_first: None,
        allows_short_years: false,
        currency: None,
        requires_percent_sign: false,
        date_format: None,
        rejects_leading_zeros: false,
    };

    /// Whether `number` could be 100 times too large: `1.5` where `1.5%` is expected.
    #[inline(always)]
    pub fn is_missing_percent_sign(&self, number: Decimal) -> bool {
        self.requires_percent_sign && number.unit != Unit::Percent && number.to_double() != 0.0
    }
}
