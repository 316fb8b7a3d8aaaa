//! The two bit sets that describe a cell or a column.

use bitflags::bitflags;

use crate::options::DecimalSeparator;

bitflags! {
    /// The ways in which a cell can be parsed. A column has the intersection over its cells.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct CandidateTypes: u32 {
        const BOOL = 1;
        /// A BIGINT, if the decimal separator is the dot.
        const INTEGER_DOT = 1 << 1;
        /// A BIGINT, if the decimal separator is the comma.
        const INTEGER_COMMA = 1 << 2;
        /// A DOUBLE that preserves every digit, if the decimal separator is the dot.
        const DOUBLE_DOT = 1 << 3;
        /// A DOUBLE that preserves every digit, if the decimal separator is the comma.
        const DOUBLE_COMMA = 1 << 4;
        /// A date in the format of the option `dateformat` or `timestampformat`.
        const DECLARED_DATE = 1 << 5;
        const ISO_DATE = 1 << 6;
        const YEAR_FIRST_DATE = 1 << 7;
        const DOTTED_DATE = 1 << 8;
        const NAMED_DATE = 1 << 9;
        const DAY_FIRST_DATE = 1 << 10;
        const MONTH_FIRST_DATE = 1 << 11;
        /// A worksheet's text cell of nothing but digits, which may be a code.
        const DIGITS_AS_TEXT = 1 << 12;
        /// A timestamp with a UTC offset.
        const ZONED_TIMESTAMP = 1 << 13;
        /// A time of day.
        const TIME = 1 << 14;
        const DURATION = 1 << 15;
        const JSON_STRING = 1 << 16;
        const JSON_NUMBER = 1 << 17;
        const JSON_OBJECT = 1 << 18;
        const JSON_ARRAY = 1 << 19;
        /// An integer in parentheses, which may be a footnote's marker or an area code.
        const PARENTHESIZED_CODE = 1 << 20;
    }
}

impl CandidateTypes {
    pub const INTEGER: Self = Self::INTEGER_DOT.union(Self::INTEGER_COMMA);
    pub const DOUBLE: Self = Self::DOUBLE_DOT.union(Self::DOUBLE_COMMA);
    pub const NUMBER: Self = Self::INTEGER.union(Self::DOUBLE);
    /// A column of numbers that are all one of these is text.
    pub const CODE: Self = Self::DIGITS_AS_TEXT.union(Self::PARENTHESIZED_CODE);
    pub const SLASHED_DATE: Self = Self::DAY_FIRST_DATE.union(Self::MONTH_FIRST_DATE);
    /// A date with no UTC offset.
    pub const LOCAL_DATE: Self = Self::DECLARED_DATE
        .union(Self::ISO_DATE)
        .union(Self::YEAR_FIRST_DATE)
        .union(Self::DOTTED_DATE)
        .union(Self::NAMED_DATE)
        .union(Self::SLASHED_DATE);

    /// `INTEGER_DOT` or `INTEGER_COMMA`.
    #[inline(always)]
    pub fn from_integer_separator(separator: DecimalSeparator) -> Self {
        [Self::INTEGER_DOT, Self::INTEGER_COMMA][separator as usize]
    }

    /// `DOUBLE_DOT` or `DOUBLE_COMMA`.
    #[inline(always)]
    pub fn from_double_separator(separator: DecimalSeparator) -> Self {
        [Self::DOUBLE_DOT, Self::DOUBLE_COMMA][separator as usize]
    }

    /// The comma counterparts of `INTEGER_DOT` and `DOUBLE_DOT`, each of which is the next bit.
    #[inline(always)]
    pub(super) fn to_comma_counterparts(self) -> Self {
        Self::from_bits_retain((self & Self::INTEGER_DOT.union(Self::DOUBLE_DOT)).bits() << 1)
    }
}

bitflags! {
    /// The features of a cell. A column has the union over its cells.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct ValueFlags: u32 {
        /// A number, date or boolean that the file stores as one.
        const STORED = 1;
        /// A worksheet's text cell.
        const SHEET_TEXT = 1 << 1;
        /// A JSON string, number, object or array.
        const JSON = 1 << 2;
        /// A number that is valid only if the decimal separator is the dot.
        const ONLY_DOT = 1 << 3;
        /// A number that is valid only if the decimal separator is the comma.
        const ONLY_COMMA = 1 << 4;
        /// A number such as `1.234`, whose value depends on the decimal separator.
        const AMBIGUOUS_DOT = 1 << 5;
        /// A number such as `1,234`, whose value depends on the decimal separator.
        const AMBIGUOUS_COMMA = 1 << 6;
        const FRACTION = 1 << 7;
        /// A number such as `12E3`.
        const BARE_EXPONENT = 1 << 8;
        /// A date such as `13/7/2026`.
        const ONLY_DAY_FIRST = 1 << 9;
        /// A date such as `7/13/2026`.
        const ONLY_MONTH_FIRST = 1 << 10;
        /// A date such as `1/2/2026`, whose value depends on the order of day and month.
        const AMBIGUOUS_ORDER = 1 << 11;
        const DOTTED_DATE = 1 << 12;
        /// A date with a time.
        const TIME_OF_DAY = 1 << 13;
        /// A time that is not a multiple of one microsecond.
        const NANOSECONDS = 1 << 14;
        /// A date outside the five centuries that 64-bit nanoseconds can represent.
        const OUTSIDE_NANOSECOND_RANGE = 1 << 15;
        /// Text that is only whitespace.
        const WHITESPACE = 1 << 16;
        /// A number with a currency symbol or code.
        const CURRENCY = 1 << 17;
        /// A number with a percent sign. Its amount is the fraction.
        const PERCENT = 1 << 18;
        /// An integer such as `+49` or `2-`, which may be a dialling code or a grade.
        const AMBIGUOUS_SIGN = 1 << 19;
        /// A number such as `+1.50` or `1.50-`, which shows that such signs are arithmetic in its column.
        const ARITHMETIC_SIGN = 1 << 20;
        /// A date whose year has two digits, and whose month is a number.
        const SHORT_YEAR = 1 << 21;
        /// A date whose year is 50 to 99.
        const UNKNOWN_CENTURY = 1 << 22;
        /// A date with dots that is no version number: its day is above 12, or its day or month is zero-padded.
        const CERTAIN_DOTTED_DATE = 1 << 23;
        /// Text that starts or ends with whitespace.
        const PADDED = 1 << 24;
        /// A date such as `07.13.2026`, which is not read without a declared format.
        const DOTTED_MONTH_FIRST = 1 << 25;
        /// A date that is written as text.
        const TEXT_DATE = 1 << 26;
    }
}

impl ValueFlags {
    pub const AMBIGUOUS_SEPARATOR: Self = Self::AMBIGUOUS_DOT.union(Self::AMBIGUOUS_COMMA);
    pub const AMBIGUOUS: Self = Self::AMBIGUOUS_SEPARATOR.union(Self::AMBIGUOUS_ORDER);
    /// Indexed by [`DecimalSeparator`].
    pub const ONLY_SEPARATORS: [Self; 2] = [Self::ONLY_DOT, Self::ONLY_COMMA];
}
