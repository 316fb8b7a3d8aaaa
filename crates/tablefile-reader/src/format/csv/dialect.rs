//! How a file delimits and quotes its fields.

use memchr::memchr2;

use super::search::find_any_byte;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct CsvDialect {
    /// Never empty.
    pub delimiter: String,
    pub quote: Option<u8>,
    /// Makes the next quote or escape a literal character. A doubled quote is always a literal one.
    pub escape: Option<u8>,
    /// Every delimiter is followed by a space, which is not part of the value.
    pub has_space_after_delimiter: bool,
    pub comment_prefix: Option<String>,
    /// The byte that ends a line, if it is not LF, CRLF or CR.
    pub line_terminator: Option<u8>,
    /// Quotes are literal in this many first lines, so that an unbalanced one there is harmless.
    pub skipped_line_count: u32,
    /// The first line declares the delimiter, as in `sep=;`.
    pub has_sep_line: bool,
    /// The file quotes values that need no quotes, so its `""` is NULL. In any other file that is an empty string.
    pub has_needless_quotes: bool,
}

/// The dialect of RFC 4180.
impl Default for CsvDialect {
    fn default() -> Self {
        Self {
            delimiter: ",".to_owned(),
            quote: Some(b'"'),
            escape: None,
            has_space_after_delimiter: false,
            comment_prefix: None,
            line_terminator: None,
            skipped_line_count: 0,
            has_sep_line: false,
            has_needless_quotes: false,
        }
    }
}

impl CsvDialect {
    pub fn with_delimiter(&self, delimiter: &str) -> Self {
        Self {
            delimiter: delimiter.to_owned(),
            ..self.clone()
        }
    }

    pub fn with_backslash_escape(&self) -> Self {
        Self {
            escape: Some(b'\\'),
            ..self.clone()
        }
    }

    pub fn with_single_quote(&self) -> Self {
        Self {
            quote: Some(b'\''),
            ..self.clone()
        }
    }

    pub fn with_space_after_delimiter(&self) -> Self {
        Self {
            has_space_after_delimiter: true,
            ..self.clone()
        }
    }

    #[inline]
    pub fn is_quote_at(&self, bytes: &[u8], offset: usize) -> bool {
        bytes
            .get(offset)
            .is_some_and(|byte| Some(*byte) == self.quote)
    }

    /// Returns the offset of the next delimiter or line terminator, or the length of `bytes`.
    #[inline]
    pub fn find_field_end(&self, bytes: &[u8], mut offset: usize) -> usize {
        let delimiter = self.delimiter.as_bytes();
        let [first_terminator, second_terminator] = self.terminator_bytes();
        loop {
            let stop = find_any_byte(
                bytes,
                offset,
                [delimiter[0], first_terminator, second_terminator],
            );
            if delimiter.len() == 1
                || bytes.get(stop) != Some(&delimiter[0])
                || bytes[stop..].starts_with(delimiter)
            {
                return stop;
            }
            offset = stop + 1;
        }
    }

    /// The bytes that end a line. Both are equal if there is only one.
    pub fn terminator_bytes(&self) -> [u8; 2] {
        self.line_terminator.map_or(*b"\n\r", |byte| [byte; 2])
    }

    /// Returns the offset of the next line terminator at or after `offset`, or the length of `bytes`.
    pub fn find_line_end(&self, bytes: &[u8], offset: usize) -> usize {
        let [first, second] = self.terminator_bytes();
        memchr2(first, second, &bytes[offset..]).map_or(bytes.len(), |index| offset + index)
    }

    /// Returns the offset after the line terminator at `line_end`.
    #[inline]
    pub fn skip_terminator(&self, bytes: &[u8], line_end: usize) -> usize {
        match bytes[line_end..] {
            [] => line_end,
            [b'\r', b'\n', ..] if self.line_terminator.is_none() => line_end + 2,
            _ => line_end + 1,
        }
    }

    /// Whether the line at the start of `bytes` is a comment or the `sep=` line.
    #[inline]
    pub fn is_comment_line(&self, bytes: &[u8], line_number: u32) -> bool {
        (self.has_sep_line && line_number == 1) || self.has_comment_prefix(bytes)
    }

    #[inline]
    pub fn has_comment_prefix(&self, bytes: &[u8]) -> bool {
        self.comment_prefix
            .as_ref()
            .is_some_and(|prefix| bytes.starts_with(prefix.as_bytes()))
    }

    /// Returns the offset of the quote that closes the one at `opening_offset`, and whether there
    /// is an escape sequence between them.
    #[inline(always)]
    pub fn find_closing_quote(&self, bytes: &[u8], opening_offset: usize) -> Option<(usize, bool)> {
        let quote = bytes[opening_offset];
        let mut offset = opening_offset + 1;
        let mut has_escapes = false;
        loop {
            offset = find_any_byte(bytes, offset, [quote, self.escape.unwrap_or(quote)]);
            let byte = *bytes.get(offset)?;
            if self.is_escape_sequence(byte, bytes.get(offset + 1)) {
                offset += 2;
                has_escapes = true;
            } else if byte == quote {
                return Some((offset, has_escapes));
            } else {
                offset += 1;
            }
        }
    }

    /// Whether, inside quotes, `byte` only makes `next_byte` a literal character.
    #[inline]
    pub fn is_escape_sequence(&self, byte: u8, next_byte: Option<&u8>) -> bool {
        let Some(&next_byte) = next_byte else {
            return false;
        };
        (Some(next_byte) == self.quote && byte == next_byte)
            || (Some(byte) == self.escape && [self.quote, self.escape].contains(&Some(next_byte)))
    }
}
