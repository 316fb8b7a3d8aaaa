//! The settings `max_rejects` and `max_bad_files`.

use super::values::setting_error;
use crate::error::Result;

/// The maximum number of rejected rows, or of bad files.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CountLimit {
    /// An absolute count.
    Count(u64),
    /// A fraction, from 0 to 1, of all rows or files, the bad ones included.
    Fraction(f64),
}

impl CountLimit {
    /// The number of bad rows or files that is allowed among `total_count`.
    pub fn compute_max_count(self, total_count: u64) -> u64 {
        match self {
            Self::Count(count) => count,
            // The addend keeps a product such as 0.29 * 100 from being truncated to 28.
            Self::Fraction(fraction) => (fraction * total_count as f64 + 1e-9) as u64,
        }
    }
}

/// Parses `10`, `1%` or `0.01`.
pub fn parse_count_limit(key: &str, value: Option<&str>) -> Result<Option<CountLimit>> {
    let Some(text) = value else {
        return Ok(None);
    };
    let limit = if let Some(percentage) = text.strip_suffix('%') {
        percentage
            .parse()
            .ok()
            .map(|percentage: f64| CountLimit::Fraction(percentage / 100.0))
    } else if text.contains('.') {
        text.parse().ok().map(CountLimit::Fraction)
    } else {
        text.parse().ok().map(CountLimit::Count)
    };
    match limit {
        Some(CountLimit::Count(_) | CountLimit::Fraction(0.0..=1.0)) => Ok(limit),
        _ => Err(setting_error(
            key,
            format!(
                "must be a count such as 10, or a fraction such as \"1%\" or 0.01, not {text:?}"
            ),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reject_limit_accepts_counts_and_fractions() {
        for (text, expected) in [
            ("10", 10),
            ("29%", 29),
            ("0.29", 29),
            ("1.0", 100),
            ("0", 0),
        ] {
            assert_eq!(
                parse_count_limit("max_rejects", Some(text))
                    .unwrap()
                    .unwrap()
                    .compute_max_count(100),
                expected,
                "{text}"
            );
        }
        for text in ["", "-1", "101%", "1.5", "NaN%", "many"] {
            assert_eq!(
                parse_count_limit("max_rejects", Some(text))
                    .unwrap_err()
                    .setting(),
                Some("max_rejects"),
                "{text}"
            );
        }
    }
}
