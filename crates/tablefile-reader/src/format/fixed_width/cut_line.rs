//! A line that is cut into fields.

use std::ops::Range;

use super::lines::has_wide_gap;
use crate::profile::is_typed_text;

#[derive(Default)]
pub(super) struct CutLine<'a> {
    pub text: &'a str,
    /// The byte range of each field that the line reaches, with its padding. None is empty.
    pub fields: Vec<Range<usize>>,
}

impl<'a> CutLine<'a> {
    /// Replaces the line with `text`. `widths` count characters.
    #[inline]
    pub fn cut_text(&mut self, text: &'a str, widths: &[usize]) {
        self.text = text;
        self.fields.clear();
        let mut start = 0;
        for &width in widths {
            let rest = &text[start..];
            let length = match rest.as_bytes().get(..width) {
                _ if rest.is_empty() => break,
                Some(bytes) if bytes.is_ascii() => width,
                _ => rest
                    .char_indices()
                    .nth(width)
                    .map_or(rest.len(), |(offset, _)| offset),
            };
            self.fields.push(start..start + length);
            start += length;
        }
    }

    pub fn get_value(&self, index: usize) -> &'a str {
        let field = self.fields.get(index).cloned().unwrap_or_default();
        self.text[field].trim_ascii()
    }

    pub fn is_typed(&self, index: usize) -> bool {
        is_typed_text(self.get_value(index))
    }

    /// Returns the text after the last field.
    #[inline]
    pub fn get_excess(&self) -> &'a str {
        self.text[self.fields.last().map_or(0, |field| field.end)..].trim_ascii()
    }

    /// Whether there is no space on either side of the end of the field at `index`.
    #[inline]
    pub fn splits_word(&self, index: usize) -> bool {
        let Some(field) = self.fields.get(index) else {
            return false;
        };
        let bytes = self.text.as_bytes();
        bytes[field.end - 1] != b' ' && bytes.get(field.end).is_some_and(|byte| *byte != b' ')
    }

    /// Whether a word is split at the end of the field at `index`, and one of its parts is apart
    /// from the value of the field that it is in. Values that merely touch have no such part.
    #[inline]
    pub fn has_overflow(&self, index: usize) -> bool {
        self.splits_word(index)
            && (has_wide_gap(self.get_value(index)) || has_wide_gap(self.get_value(index + 1)))
    }
}
