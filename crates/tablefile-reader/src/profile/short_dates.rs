//! Evidence about which end of dates such as `26-07-01` is the year.

/// The sets of first and last numbers in a column's numeric dates with two-digit years. Each number is one bit.
#[derive(Debug, Clone, Copy, Default)]
pub struct ShortDateFields {
    first_numbers: u128,
    last_numbers: u128,
}

impl ShortDateFields {
    /// Adds a date of three numbers below 100.
    #[inline(never)]
    pub(super) fn add_date(&mut self, text: &str) {
        let mut numbers = text
            .split(|character: char| !character.is_ascii_digit())
            .filter_map(|digits| 1_u128.checked_shl(digits.parse().ok()?));
        self.first_numbers |= numbers.next().unwrap_or(0);
        self.last_numbers |= numbers.nth(1).unwrap_or(0);
    }

    pub(super) fn merge_from(&mut self, other: Self) {
        self.first_numbers |= other.first_numbers;
        self.last_numbers |= other.last_numbers;
    }

    /// Whether the first numbers could all be recent years, and the last ones could be days and vary more.
    pub fn suggests_year_first(self) -> bool {
        const RECENT_YEARS: u128 = (1 << 30) - (1 << 16);
        const DAYS: u128 = (1 << 32) - (1 << 1);
        self.first_numbers & !RECENT_YEARS == 0
            && self.last_numbers & !DAYS == 0
            && self.first_numbers.count_ones() < self.last_numbers.count_ones()
    }
}
