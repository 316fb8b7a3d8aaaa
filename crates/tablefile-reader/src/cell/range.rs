//! Cell addresses and ranges, and their A1 notation.

use std::fmt;

use crate::limits::MAX_SHEET_COLUMNS;
use crate::text_format::format_column_letters;

/// The address of one cell, such as `B2`. Addresses sort in row-major order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellAddress {
    /// The row number, from 1.
    pub row: u32,
    /// The column index, from 0.
    pub column: u32,
}

/// A rectangle of cells, including both corners.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CellRange {
    /// The top left corner.
    pub first: CellAddress,
    /// The bottom right corner.
    pub last: CellAddress,
}

/// A corner of a range in A1 notation, which may omit the row or the column.
struct PartialAddress {
    row: Option<u32>,
    column: Option<u32>,
}

impl CellAddress {
    /// The address with a row index and a column index, both from 0.
    pub fn from_indexes(row_index: u32, column: u32) -> Self {
        Self {
            row: row_index.saturating_add(1),
            column,
        }
    }

    /// Parses `B2`, `b2` or `$B$2`.
    pub fn from_a1(text: &str) -> Option<Self> {
        let address = PartialAddress::from_a1(text)?;
        Some(Self {
            row: address.row?,
            column: address.column?,
        })
    }
}

impl fmt::Display for CellAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", format_column_letters(self.column), self.row)
    }
}

impl CellRange {
    /// The range that contains every cell.
    pub const ALL: Self = Self {
        first: CellAddress { row: 1, column: 0 },
        last: CellAddress {
            row: u32::MAX,
            column: u32::MAX,
        },
    };

    /// Parses `A1:F100`, `A2:C`, `A:B` or `1:2`. An omitted row or column leaves that side unbounded.
    pub fn from_a1(text: &str) -> Option<Self> {
        let (first, last) = text.split_once(':')?;
        let first = PartialAddress::from_a1(first)?.with_defaults(Self::ALL.first);
        let last = PartialAddress::from_a1(last)?.with_defaults(Self::ALL.last);
        Self::from_corners(first, last)
    }

    /// Returns `None` if `last` is above or to the left of `first`.
    pub fn from_corners(first: CellAddress, last: CellAddress) -> Option<Self> {
        (first.row <= last.row && first.column <= last.column).then_some(Self { first, last })
    }

    /// Whether the range intersects the row with the number `row`.
    #[inline]
    pub fn contains_row(&self, row: u32) -> bool {
        (self.first.row..=self.last.row).contains(&row)
    }

    /// Whether the range intersects the column with the index `column`.
    #[inline]
    pub fn contains_column(&self, column: u32) -> bool {
        (self.first.column..=self.last.column).contains(&column)
    }
}

impl PartialAddress {
    fn from_a1(text: &str) -> Option<Self> {
        let text = text.strip_prefix('$').unwrap_or(text);
        let letter_count = text.bytes().take_while(u8::is_ascii_alphabetic).count();
        let (letters, digits) = text.split_at(letter_count);
        let digits = digits.strip_prefix('$').unwrap_or(digits);
        if text.is_empty() || letters.len() > 3 || !digits.bytes().all(|byte| byte.is_ascii_digit())
        {
            return None;
        }
        let column_number = letters.bytes().fold(0, |number, letter| {
            number * 26 + u32::from(letter.to_ascii_uppercase() - b'A') + 1
        });
        let row = if digits.is_empty() {
            None
        } else {
            Some(digits.parse().ok()?)
        };
        if row == Some(0) || column_number > MAX_SHEET_COLUMNS {
            return None;
        }
        Some(Self {
            row,
            column: column_number.checked_sub(1),
        })
    }

    fn with_defaults(self, default: CellAddress) -> CellAddress {
        CellAddress {
            row: self.row.unwrap_or(default.row),
            column: self.column.unwrap_or(default.column),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn range_is_unbounded_when_row_or_column_is_omitted() {
        let range = CellRange::from_a1("B2:AA").unwrap();
        assert_eq!(range.first, CellAddress { row: 2, column: 1 });
        assert_eq!(
            range.last,
            CellAddress {
                row: u32::MAX,
                column: 26
            }
        );
        assert_eq!(
            CellRange::from_a1("1:2").unwrap().last,
            CellAddress {
                row: 2,
                column: u32::MAX
            }
        );
    }

    #[test]
    fn address_accepts_absolute_and_lowercase_notation() {
        assert_eq!(CellAddress::from_a1("$xfd$7").unwrap().to_string(), "XFD7");
    }

    #[test]
    fn range_rejects_malformed_notation() {
        for text in [
            "A2",
            "B2:A1",
            "Sheet1!A1:B2",
            "A0:B2",
            ":",
            "A1:XFE2",
            "A1:B+2",
        ] {
            assert_eq!(CellRange::from_a1(text), None, "{text}");
        }
    }
}
