//! Byte search for short distances.

use wide::u8x16;

/// Returns the offset of the first of `needles` at or after `offset`, or the length of `bytes`.
///
/// This is `memchr` without the function call, which costs more than scanning a short field.
#[inline(always)]
pub(super) fn find_any_byte<const N: usize>(
    bytes: &[u8],
    mut offset: usize,
    needles: [u8; N],
) -> usize {
    while let Some(chunk) = bytes[offset..].first_chunk::<16>() {
        let lanes = u8x16::from(*chunk);
        let mut matches = u8x16::splat(0);
        for needle in needles {
            matches |= lanes.simd_eq(u8x16::splat(needle));
        }
        let mask = matches.to_bitmask();
        if mask != 0 {
            return offset + mask.trailing_zeros() as usize;
        }
        offset += 16;
    }
    bytes[offset..]
        .iter()
        .position(|byte| needles.contains(byte))
        .map_or(bytes.len(), |index| offset + index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn simd_search_matches_scalar_search() {
        for needle_offset in 0..50 {
            let mut bytes = [b'a'; 50];
            bytes[needle_offset] = b'\n';
            for offset in 0..=bytes.len() {
                let expected = if offset <= needle_offset {
                    needle_offset
                } else {
                    bytes.len()
                };
                assert_eq!(find_any_byte(&bytes, offset, *b",\n"), expected);
            }
        }
    }
}
