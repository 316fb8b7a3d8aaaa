//! A branchless test of a string's first two bytes, which spares most cells a comparison with a list of words.

/// A set of two-byte prefixes, with false positives and no false negatives.
///
/// For each first byte, it has one bit for the low five bits of the second byte, which ASCII case does not affect.
pub struct PrefixFilter([u32; 256]);

impl PrefixFilter {
    /// The filter that contains no prefix.
    pub const EMPTY: Self = Self([0; 256]);

    /// Adds the prefix of each of the lowercase `words`, in any letter case.
    pub const fn with_words(mut self, mut words: &[&str]) -> Self {
        while let [word, rest @ ..] = words {
            if let [first, second, ..] = word.as_bytes() {
                self = self.with_pair(*first, *second);
            }
            words = rest;
        }
        self
    }

    /// Adds the last two bytes of each of the lowercase `words`, for a filter that is applied to endings.
    pub const fn with_endings(mut self, mut words: &[&str]) -> Self {
        while let [word, rest @ ..] = words {
            if let [.., first, second] = word.as_bytes() {
                self = self.with_pair(*first, *second);
            }
            words = rest;
        }
        self
    }

    const fn with_pair(mut self, first: u8, second: u8) -> Self {
        self.0[first as usize] |= 1 << (second & 31);
        self.0[first.to_ascii_uppercase() as usize] |= 1 << (second & 31);
        self
    }

    /// Adds every prefix whose first byte is in `first..=last`.
    pub const fn with_first_bytes(mut self, first: u8, last: u8) -> Self {
        let mut byte = first as usize;
        while byte <= last as usize {
            self.0[byte] = u32::MAX;
            byte += 1;
        }
        self
    }

    /// Whether `text` may start with a prefix in the set. Always true if `text` is shorter than two bytes.
    #[inline(always)]
    pub fn may_match(&self, text: &str) -> bool {
        text.as_bytes()
            .first_chunk()
            .is_none_or(|[first, second]| self.may_match_bytes(*first, *second))
    }

    #[inline(always)]
    pub fn may_match_bytes(&self, first: u8, second: u8) -> bool {
        self.0[usize::from(first)] >> (second & 31) & 1 != 0
    }
}
