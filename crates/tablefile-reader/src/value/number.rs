//! Lossless parsing of numbers, with either decimal separator.

use super::affixes::{Affixes, Sign, Unit, split_affixes};
use super::digits::{POWERS_OF_TEN, consume_digits, parse_eight_digits};
use crate::options::DecimalSeparator;

/// A double represents every integer up to this exactly.
pub const MAX_EXACT_INTEGER: u128 = 1 << 53;
const INTEGER_POWERS_OF_TEN: [u64; 9] = [
    1,
    10,
    100,
    1000,
    10_000,
    100_000,
    1_000_000,
    10_000_000,
    100_000_000,
];

/// `mantissa × 10^exponent`, with every digit of the source text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Decimal {
    mantissa: u128,
    exponent: i32,
    pub sign: Sign,
    /// The unit. The value of a percentage is already divided by 100.
    pub unit: Unit,
    /// Whether the text has no fraction, exponent or percent sign.
    pub is_integer: bool,
    /// Whether the text has a leading zero, as codes do, or could be a phone number.
    pub looks_like_code: bool,
    /// Whether the text is four groups of digits with dots between them.
    pub looks_like_ip_address: bool,
    /// Whether the text has the form `12E3`, which is as likely to be a code.
    pub has_bare_exponent: bool,
    /// Whether the text has a dot or a comma, so that the other decimal separator gives another number or none.
    pub depends_on_separator: bool,
}

impl Decimal {
    /// Parses trimmed `text`, which may have a sign and a unit. The other of `.` and `,`, a space or an apostrophe may
    /// group thousands.
    #[inline(always)]
    pub fn parse_text(text: &str, separator: DecimalSeparator) -> Option<Self> {
        match Self::parse_simple(text, separator) {
            None => Self::parse_general(text, separator),
            number => number,
        }
    }

    /// The fast path: parses an optional minus sign, then up to 19 bytes of digits with an optional fraction.
    #[inline(always)]
    pub fn parse_simple(text: &str, separator: DecimalSeparator) -> Option<Self> {
        let (sign, digits) = match text.strip_prefix('-') {
            Some(rest) => (Sign::Minus, rest.as_bytes()),
            None => (Sign::None, text.as_bytes()),
        };
        if digits.len() > 19 {
            return None;
        }
        let mut mantissa = 0_u64;
        let mut integer_length = digits.len();
        for (chunk_index, chunk) in digits.chunks(8).enumerate() {
            let (value, separator_index) = parse_eight_digits(chunk, b".,"[separator as usize])?;
            if let Some(index) = separator_index {
                let offset = 8 * chunk_index + index;
                // A second separator, or one with no digit after it.
                if integer_length != digits.len() || offset + 1 >= digits.len() {
                    return None;
                }
                integer_length = offset;
            }
            mantissa = mantissa
                * INTEGER_POWERS_OF_TEN[chunk.len() - usize::from(separator_index.is_some())]
                + value;
        }
        if integer_length == 0 {
            return None;
        }
        let is_integer = integer_length == digits.len();
        Some(Self {
            mantissa: mantissa.into(),
            exponent: if is_integer {
                0
            } else {
                (integer_length + 1) as i32 - digits.len() as i32
            },
            sign,
            unit: Unit::None,
            is_integer,
            looks_like_ip_address: false,
            looks_like_code: (digits[0] == b'0') & (integer_length > 1),
            has_bare_exponent: false,
            depends_on_separator: !is_integer,
        })
    }

    fn parse_general(text: &str, separator: DecimalSeparator) -> Option<Self> {
        if let [b'0'..=b'9', .., b'0'..=b'9'] = text.as_bytes() {
            return Self::parse_unsigned(text, separator);
        }
        let (prefix, digits, suffix) = split_affixes(text)?;
        let number = Self::parse_unsigned(digits, separator)?;
        if digits.len() == text.len() {
            return Some(number);
        }
        let Affixes { sign, unit } = Affixes::parse(prefix, suffix)?;
        let mut number = Self {
            sign,
            unit,
            ..number
        };
        let is_unformatted = digits.bytes().all(|byte| byte.is_ascii_digit());
        match unit {
            // `- 5` is an item of a list.
            Unit::None if is_unformatted && text.contains(char::is_whitespace) => return None,
            Unit::None => {
                number.looks_like_code |= sign == Sign::Plus && number.is_phone_number(digits)
            }
            Unit::Percent => {
                number.exponent -= 2;
                number.is_integer = false;
            }
            Unit::Currency(currency) => {
                // `EUR2026` and `USD-100` are identifiers.
                let is_identifier = is_unformatted
                    && !prefix.contains(char::is_whitespace)
                    && suffix.is_empty()
                    && currency.is_alphabetic();
                let has_cents_or_groups =
                    number.exponent == -2 || (number.is_integer && !is_unformatted);
                if is_identifier || (!has_cents_or_groups && currency.is_homonym()) {
                    return None;
                }
                number.looks_like_ip_address = false;
            }
        }
        Some(number)
    }

    /// Whether `digits`, after a plus sign, are as likely a phone number: `7900123`, `49 301 234` or `1.4155550100`.
    fn is_phone_number(self, digits: &str) -> bool {
        if self.is_integer {
            return self.mantissa >= 1_000_000 && !self.depends_on_separator;
        }
        self.exponent <= -8 && !digits.starts_with('0') && !digits.contains([',', 'e', 'E'])
    }

    fn parse_unsigned(digits: &str, separator: DecimalSeparator) -> Option<Self> {
        let (decimal_byte, grouping_byte) = match separator {
            DecimalSeparator::Dot => (b'.', b','),
            DecimalSeparator::Comma => (b',', b'.'),
        };
        let mut rest = digits.as_bytes();
        let has_leading_zero = rest.first() == Some(&b'0');
        let mut mantissa = 0;
        let leading_digit_count = consume_digits(&mut rest, &mut mantissa)?;
        let mut number = Self {
            mantissa,
            exponent: 0,
            sign: Sign::None,
            unit: Unit::None,
            is_integer: true,
            looks_like_code: has_leading_zero && leading_digit_count > 1,
            looks_like_ip_address: false,
            has_bare_exponent: false,
            depends_on_separator: false,
        };
        if rest.is_empty() {
            return (leading_digit_count > 0).then_some(number);
        }
        let mut group_count = 0;
        if (1..=3).contains(&leading_digit_count)
            && !has_leading_zero
            && let Some(group_separator) = peek_group_separator(rest, grouping_byte)
        {
            // The Indian system has pairs of digits before the last group: `12,34,567`.
            let allows_pairs = group_separator == b"," && leading_digit_count <= 2;
            let mut pair_count = 0;
            while let Some(remainder) = rest.strip_prefix(group_separator) {
                rest = remainder;
                match consume_digits(&mut rest, &mut number.mantissa)? {
                    2 if allows_pairs && pair_count == group_count => pair_count += 1,
                    3 => {}
                    _ => return None,
                }
                group_count += 1;
            }
            if pair_count > 0 && pair_count + 1 != group_count {
                return None;
            }
            number.depends_on_separator = group_separator == [grouping_byte];
            number.looks_like_ip_address =
                group_count == 3 && group_separator == b"." && rest.is_empty();
        }
        if let Some(remainder) = rest.strip_prefix(&[decimal_byte]) {
            rest = remainder;
            let fraction_digit_count = consume_digits(&mut rest, &mut number.mantissa)?;
            if fraction_digit_count == 0 {
                return None;
            }
            number.exponent = -(fraction_digit_count as i32);
            number.is_integer = false;
            number.depends_on_separator = true;
        } else if leading_digit_count == 0 {
            return None;
        }
        match rest {
            [] => Some(number),
            [letter @ (b'e' | b'E'), exponent_bytes @ ..] if group_count == 0 => {
                let exponent: i16 = str::from_utf8(exponent_bytes).ok()?.parse().ok()?;
                number.has_bare_exponent =
                    *letter == b'E' && number.is_integer && exponent_bytes[0].is_ascii_digit();
                number.exponent += i32::from(exponent);
                number.is_integer = false;
                Some(number)
            }
            _ => None,
        }
    }

    /// The shortest decimal that converts back to `value`. `None` if `value` is not finite.
    pub fn from_double(value: f64) -> Option<Self> {
        Self::parse_text(zmij::Buffer::new().format(value), DecimalSeparator::Dot)
    }

    /// Rounds `value` to the 15 digits that a spreadsheet displays, which removes its floating-point error.
    pub fn from_rounded_double(value: f64) -> Option<Self> {
        Self::parse_text(&format!("{value:.14e}"), DecimalSeparator::Dot)
    }

    /// The nearest double.
    #[inline(always)]
    pub fn to_double(self) -> f64 {
        let magnitude = match POWERS_OF_TEN.get(self.exponent.unsigned_abs() as usize) {
            // Both operands are exact, so the quotient is correctly rounded.
            Some(power) if self.mantissa <= MAX_EXACT_INTEGER && self.exponent <= 0 => {
                self.mantissa as u64 as f64 / power
            }
            _ => self.convert_magnitude_via_text(),
        };
        if self.sign.is_negative() {
            -magnitude
        } else {
            magnitude
        }
    }

    /// The nearest double, if it preserves every digit.
    #[inline(always)]
    pub fn to_exact_double(self) -> Option<f64> {
        if self.mantissa < 10_u128.pow(15) && (-290..=0).contains(&self.exponent) {
            return Some(self.to_double());
        }
        if let Some(value) = self.convert_long_fraction() {
            return Some(value);
        }
        let value = self.to_double();
        self.is_preserved_by(value).then_some(value)
    }

    /// The number of digits after the decimal separator, if the text has no exponent and is no percentage.
    #[inline]
    pub fn fraction_digit_count(self) -> u32 {
        self.exponent.unsigned_abs()
    }

    /// The number times `10^scale`, if that is an integer that fits.
    #[inline(always)]
    pub fn to_scaled(self, scale: u32) -> Option<i128> {
        let magnitude = match self.exponent + scale as i32 {
            0 => self.mantissa,
            _ if self.mantissa == 0 => 0,
            shift @ 1.. => self
                .mantissa
                .checked_mul(10_u128.checked_pow(shift as u32)?)?,
            shift => {
                let divisor = 10_u128.checked_pow(shift.unsigned_abs())?;
                self.mantissa
                    .is_multiple_of(divisor)
                    .then(|| self.mantissa / divisor)?
            }
        };
        if self.sign.is_negative() {
            0_i128.checked_sub_unsigned(magnitude)
        } else {
            magnitude.try_into().ok()
        }
    }

    /// The value of one unit in the last digit: 0.01 for `12.50`.
    pub fn last_digit_value(self) -> f64 {
        10_f64.powi(self.exponent)
    }

    fn convert_magnitude_via_text(self) -> f64 {
        let mut mantissa_buffer = itoa::Buffer::new();
        let mut exponent_buffer = itoa::Buffer::new();
        let digits = match u64::try_from(self.mantissa) {
            Ok(narrow_mantissa) => mantissa_buffer.format(narrow_mantissa),
            Err(_) => mantissa_buffer.format(self.mantissa),
        };
        let mut text = [0; 56];
        let mut length = 0;
        for token in [digits, "e", exponent_buffer.format(self.exponent)] {
            text[length..length + token.len()].copy_from_slice(token.as_bytes());
            length += token.len();
        }
        fast_float2::parse(&text[..length]).expect("two integers joined by `e` are a float literal")
    }

    /// Whether formatting `value` gives this number's significant digits.
    fn is_preserved_by(self, value: f64) -> bool {
        if self.is_integer {
            return self.mantissa <= MAX_EXACT_INTEGER;
        }
        let expected = self.strip_trailing_zeros();
        if Self::from_double(value).map(Self::strip_trailing_zeros) == Some(expected) {
            return true;
        }
        // Programs that print 17 digits format 0.1 as 0.10000000000000001, which is the same double.
        let (mantissa, exponent) = expected;
        let precision = mantissa.checked_ilog10().unwrap_or(0) as usize;
        if precision >= 17 || exponent >= 0 {
            return false;
        }
        let reparsed = Self::parse_text(&format!("{value:.precision$e}"), DecimalSeparator::Dot);
        reparsed.map(Self::strip_trailing_zeros) == Some(expected)
    }

    /// The fast path for a fraction of up to 17 significant digits: returns the nearest double, if its error is less
    /// than half a unit in the last digit.
    #[inline(always)]
    fn convert_long_fraction(self) -> Option<f64> {
        const IMPLICIT_BIT: u64 = 1 << 52;
        let mantissa = u64::try_from(self.mantissa).ok()?;
        let fraction_digit_count = self.exponent.unsigned_abs() as usize;
        if mantissa >= 10_u64.pow(17)
            || !(-18..0).contains(&self.exponent)
            || mantissa.is_multiple_of(10)
        {
            return None;
        }
        // The estimate is rounded twice, so it can be one ULP from the nearest. It equals `significand / 2^shift`.
        let estimate_bits =
            (mantissa as i64 as f64 / POWERS_OF_TEN[fraction_digit_count]).to_bits();
        let significand = estimate_bits & (IMPLICIT_BIT - 1) | IMPLICIT_BIT;
        let shift = 1075 - (estimate_bits >> 52) as i64;
        if !(1..=62).contains(&shift)
            || !(IMPLICIT_BIT + 2..2 * IMPLICIT_BIT - 2).contains(&significand)
        {
            return None;
        }
        // Scaled by `2^shift × 10^fraction_digit_count`, all values are integers. The error is small, so the low
        // 64 bits determine it.
        let ulp = POWERS_OF_TEN[fraction_digit_count] as i64;
        let error = (mantissa << shift).wrapping_sub(significand.wrapping_mul(ulp as u64)) as i64;
        let correction = i64::from(error > ulp / 2) - i64::from(error < -ulp / 2);
        let magnitude = f64::from_bits(estimate_bits.wrapping_add_signed(correction));
        let is_exact = (error - correction * ulp).abs() < (ulp / 2).min(1 << (shift - 1));
        is_exact.then_some(if self.sign.is_negative() {
            -magnitude
        } else {
            magnitude
        })
    }

    /// Returns the equivalent mantissa and exponent with no trailing zero in the mantissa.
    fn strip_trailing_zeros(self) -> (u128, i32) {
        if self.mantissa == 0 {
            return (0, 0);
        }
        let mut mantissa = self.mantissa;
        let mut exponent = self.exponent;
        while has_trailing_zero(mantissa) {
            mantissa /= 10;
            exponent += 1;
        }
        (mantissa, exponent)
    }
}

#[inline]
fn has_trailing_zero(mantissa: u128) -> bool {
    // A 64-bit division is much faster than a 128-bit one.
    match u64::try_from(mantissa) {
        Ok(narrow_mantissa) => narrow_mantissa.is_multiple_of(10),
        Err(_) => mantissa.is_multiple_of(10),
    }
}

/// Returns the thousands separator that `rest` starts with. `grouping_byte` is the dot or the comma that may be one.
#[inline]
fn peek_group_separator(rest: &[u8], grouping_byte: u8) -> Option<&[u8]> {
    let length = match rest {
        [b' ' | b'\'', ..] => 1,
        [byte, ..] if *byte == grouping_byte => 1,
        // The no-break space.
        [0xC2, 0xA0, ..] => 2,
        // The thin space, the narrow no-break space and the curly apostrophe.
        [0xE2, 0x80, 0x89 | 0xAF | 0x99, ..] => 3,
        _ => return None,
    };
    Some(&rest[..length])
}

#[cfg(test)]
mod tests;
