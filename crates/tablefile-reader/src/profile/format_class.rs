//! The classes into which the fast column parser sorts cells.

use bitflags::bitflags;

use crate::options::DecimalSeparator;

bitflags! {
    /// The format of one cell, or the set of formats in a column.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(super) struct FormatClass: u32 {
        /// Text, or a boolean or an integer that is written as text.
        const SIMPLE = 1;
        /// A stored integer or boolean.
        const STORED_INTEGER = 1 << 1;
        const STORED_FRACTION = 1 << 2;
        const FRACTION_DOT = 1 << 3;
        const FRACTION_COMMA = 1 << 4;
        /// `1.234`, which may have another amount with the other decimal separator.
        const AMBIGUOUS_DOT = 1 << 5;
        /// `1,234`, which may have another amount with the other decimal separator.
        const AMBIGUOUS_COMMA = 1 << 6;
        const STORED_DATE = 1 << 7;
        const ISO_DATE = 1 << 8;
        const DOTTED_DATE = 1 << 9;
        const STORED_TIMESTAMP = 1 << 10;
        const ISO_TIMESTAMP = 1 << 11;
        const DOTTED_TIMESTAMP = 1 << 12;
        /// A cell that only the general path can parse.
        const OTHER = 1 << 13;
        const EMPTY = 1 << 14;
        /// Text that starts or ends with whitespace.
        const PADDED_TEXT = 1 << 15;
        /// An integer such as `$5` or `1 234`. All formatted numbers of a column have one unit.
        const FORMATTED_INTEGER = 1 << 16;
        /// A number such as `5%` or `5e-2`, which has no separator and need not be an integer.
        const SCALED_INTEGER = 1 << 17;
        /// A fraction such as `$1.50` or `1,234.50`.
        const FORMATTED_FRACTION_DOT = 1 << 18;
        /// A fraction such as `1,50 €` or `1.234,50`.
        const FORMATTED_FRACTION_COMMA = 1 << 19;
    }
}

impl FormatClass {
    /// Indexed by [`DecimalSeparator`].
    pub const FRACTIONS: [Self; 2] = [Self::FRACTION_DOT, Self::FRACTION_COMMA];
    /// Indexed by [`DecimalSeparator`].
    pub const AMBIGUOUS_FRACTIONS: [Self; 2] = [Self::AMBIGUOUS_DOT, Self::AMBIGUOUS_COMMA];
    /// Indexed by [`DecimalSeparator`].
    pub const FORMATTED_FRACTIONS: [Self; 2] =
        [Self::FORMATTED_FRACTION_DOT, Self::FORMATTED_FRACTION_COMMA];
    /// The classes whose cells are numbers with only one of the decimal separators.
    pub const ANY_FRACTION: Self = Self::FRACTION_DOT
        .union(Self::FRACTION_COMMA)
        .union(Self::FORMATTED_FRACTION_DOT)
        .union(Self::FORMATTED_FRACTION_COMMA);
    pub const INTEGERS: Self = Self::SIMPLE
        .union(Self::STORED_INTEGER)
        .union(Self::FORMATTED_INTEGER);
    pub const DATES: Self = Self::STORED_DATE
        .union(Self::ISO_DATE)
        .union(Self::DOTTED_DATE);
    /// The classes whose first cell does not represent the others.
    pub const ALWAYS_SLOW_PATH: Self = Self::AMBIGUOUS_DOT
        .union(Self::AMBIGUOUS_COMMA)
        .union(Self::OTHER)
        .union(Self::EMPTY);

    /// The classes whose cells are valid in a DOUBLE column with `separator`.
    pub fn from_double_separator(separator: DecimalSeparator) -> Self {
        let index = separator as usize;
        Self::INTEGERS
            | Self::STORED_FRACTION
            | Self::SCALED_INTEGER
            | Self::FRACTIONS[index]
            | Self::AMBIGUOUS_FRACTIONS[index]
            | Self::FORMATTED_FRACTIONS[index]
    }
}
