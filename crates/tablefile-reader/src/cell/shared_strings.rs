//! A workbook's table of strings, which cells refer to by index.

use std::ops::Range;

/// Strings stored end to end in one buffer.
#[derive(Debug, Default)]
pub struct SharedStrings {
    text: String,
    end_offsets: Vec<usize>,
}

impl SharedStrings {
    /// Appends a string, which gets the next index.
    pub fn push_string(&mut self, string: &str) {
        self.text.push_str(string);
        self.end_offsets.push(self.text.len());
    }

    /// Whether the string at `index` is empty; `None` if `index` is out of range.
    #[inline]
    pub fn is_empty_at(&self, index: usize) -> Option<bool> {
        self.count_bytes_at(index).map(|byte_count| byte_count == 0)
    }

    #[inline]
    pub(super) fn count_bytes_at(&self, index: usize) -> Option<usize> {
        self.get_byte_range(index)
            .map(|byte_range| byte_range.len())
    }

    #[inline(always)]
    pub(super) fn get_string(&self, index: usize) -> Option<&str> {
        self.get_byte_range(index)
            .map(|byte_range| &self.text[byte_range])
    }

    #[inline]
    fn get_byte_range(&self, index: usize) -> Option<Range<usize>> {
        let start = match index.checked_sub(1) {
            Some(previous_index) => *self.end_offsets.get(previous_index)?,
            None => 0,
        };
        Some(start..*self.end_offsets.get(index)?)
    }
}
