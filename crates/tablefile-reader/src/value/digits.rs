//! Conversion of ASCII digit sequences to integers.

/// Every power of ten that a double represents exactly.
pub(super) const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// Parses one to eight bytes that are digits, apart from at most one `separator`.
/// Returns the digits' value and the separator's index.
///
/// The bytes are processed as one 64-bit word (SWAR), because the exit branch of a loop would be mispredicted.
#[inline(always)]
pub(super) fn parse_eight_digits(bytes: &[u8], separator: u8) -> Option<(u64, Option<usize>)> {
    /// Multiplying a byte by this repeats it in all eight lanes.
    const LANES: u64 = u64::MAX / 255;
    let length = bytes.len();
    // Overlapping loads cover every length with no loop.
    let word = match bytes.first_chunk().zip(bytes.last_chunk()) {
        Some((first, last)) => {
            u64::from(u32::from_le_bytes(*first))
                | u64::from(u32::from_le_bytes(*last)) << (8 * (length - 4))
        }
        None => load_lane(bytes, 0) | load_lane(bytes, length / 2) | load_lane(bytes, length - 1),
    };
    // This puts the last digit in the highest lane, with zeros before the first digit.
    let mut word = (word ^ (LANES * 0x30)) << (64 - 8 * length);
    let mut separator_index = None;
    let non_digit_mask = (word | word.wrapping_add(LANES * 0x76)) & (LANES * 0x80);
    if non_digit_mask != 0 {
        let shift = non_digit_mask.trailing_zeros() & !7;
        if non_digit_mask & (non_digit_mask - 1) != 0 || (word >> shift) as u8 != separator ^ 0x30 {
            return None;
        }
        word = (word & ((1 << shift) - 1)) << 8 | word & (u64::MAX << 8 << shift);
        separator_index = Some(shift as usize / 8 + length - 8);
    }
    let pairs = (word.wrapping_mul(10) + (word >> 8)) & 0x00FF_00FF_00FF_00FF;
    let halves = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    Some((halves.wrapping_mul(10_000 << 32 | 1) >> 32, separator_index))
}

/// Returns `bytes[index]` in lane `index` of a little-endian word.
#[inline(always)]
fn load_lane(bytes: &[u8], index: usize) -> u64 {
    u64::from(bytes[index]) << (8 * index)
}

/// Consumes the leading digits of `rest`, appends them to `mantissa`, and returns their count.
/// Returns `None` if `mantissa` overflows, which takes more than 38 digits.
#[inline]
pub(super) fn consume_digits(rest: &mut &[u8], mantissa: &mut u128) -> Option<usize> {
    let mut digit_count = 0;
    let mut value = 0_u64;
    while let Some(digit @ b'0'..=b'9') = rest.get(digit_count) {
        value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        digit_count += 1;
    }
    let (digits, remainder) = rest.split_at(digit_count);
    *rest = remainder;
    *mantissa = match u64::try_from(*mantissa) {
        Ok(0) if digit_count <= 19 => value.into(),
        Ok(prefix) if digit_count <= 15 => {
            u128::from(prefix) * u128::from(POWERS_OF_TEN[digit_count] as u64) + u128::from(value)
        }
        _ => digits.iter().try_fold(*mantissa, |sum, digit| {
            sum.checked_mul(10)?.checked_add(u128::from(digit - b'0'))
        })?,
    };
    Some(digit_count)
}
