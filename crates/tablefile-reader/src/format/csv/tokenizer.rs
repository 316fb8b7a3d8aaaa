//! Tokenizes delimited text into rows of fields.
//!
//! CSV libraries silently read past a quote that never closes, which loses rows. This tokenizer
//! makes the first line of such a row a malformed row, and resumes at the next line.

use std::ops::Range;

use wide::u8x32;

use super::dialect::CsvDialect;
use super::search::find_any_byte;
use crate::cell::{Block, LineInfo};
use crate::format::text::count_lines;
use crate::limits::MAX_COLUMNS;

pub(super) const UNCLOSED_QUOTE_MESSAGE: &str = "a quote opens here and never closes";
const TEXT_AFTER_QUOTE_MESSAGE: &str = "text follows a closing quote";
const MISPLACED_QUOTE_MESSAGE: &str = "a quoted value starts in the middle of a field";

/// Bounds the search for the start of a misplaced value, which may run once for each field.
const MAX_MISPLACED_VALUE_BYTES: usize = 1 << 10;

/// The rows of a text, and the first line of each kind of fault that is more than a malformed row.
#[derive(Default)]
pub(super) struct TokenizedText {
    pub block: Block,
    /// The first line with a quote that does not close, or that closes in a later line before text.
    pub unclosed_quote_line: Option<u32>,
    /// The first line with a quote that is still open at the end of the text.
    pub open_quote_line: Option<u32>,
    /// The line that has more than [`MAX_COLUMNS`] fields. No rows follow it.
    pub overlong_line: Option<u32>,
}

/// Why a row could not be read with quoting.
#[derive(Debug, Clone, Copy)]
enum RowFault {
    /// The row's quotes span lines and are unbalanced, as is evident at `evidence_offset`.
    UnclosedQuote {
        evidence_offset: usize,
    },
    /// Text follows a closing quote in the row's first line.
    TextAfterQuote,
    TooManyFields,
}

/// Tokenizes `text`, which starts at the line `first_line`.
pub(super) fn tokenize_text(text: &str, first_line: u32, dialect: &CsvDialect) -> TokenizedText {
    CsvTokenizer::<true>::new(text, dialect).read_rows(first_line)
}

/// `USES_FAST_PATH` is false only in the test that compares the fast path with the general one.
struct CsvTokenizer<'a, const USES_FAST_PATH: bool> {
    text: &'a str,
    dialect: &'a CsvDialect,
    /// The first byte of the delimiter, then the two terminator bytes.
    stop_bytes: [u8; 3],
    block: Block,
    /// The values of fields that had escape sequences. In the block, they follow `text`.
    unescaped_text: String,
    offset: usize,
    /// The end of the text that an unclosed quote was last followed through. A quote that is open at
    /// a line end before it has the same fate, and following each one would take quadratic time.
    unclosed_quote_end: usize,
}

impl<'a, const USES_FAST_PATH: bool> CsvTokenizer<'a, USES_FAST_PATH> {
    fn new(text: &'a str, dialect: &'a CsvDialect) -> Self {
        let [first_terminator, second_terminator] = dialect.terminator_bytes();
        Self {
            text,
            dialect,
            stop_bytes: [
                dialect.delimiter.as_bytes()[0],
                first_terminator,
                second_terminator,
            ],
            block: Block::with_capacity(text.len() / 8),
            unescaped_text: String::new(),
            offset: 0,
            unclosed_quote_end: 0,
        }
    }

    fn read_rows(mut self, mut line_number: u32) -> TokenizedText {
        let mut result = TokenizedText::default();
        while self.offset < self.text.len() {
            let row_start = self.offset;
            let line_count = match self.read_row(line_number, None) {
                Ok(line_count) => Ok(line_count),
                Err(RowFault::TextAfterQuote) => {
                    self.reread_line(row_start, line_number, TEXT_AFTER_QUOTE_MESSAGE)
                }
                Err(RowFault::UnclosedQuote { evidence_offset }) => {
                    self.unclosed_quote_end = evidence_offset;
                    result.unclosed_quote_line.get_or_insert(line_number);
                    if evidence_offset == self.text.len() {
                        result.open_quote_line.get_or_insert(line_number);
                    }
                    self.reread_line(row_start, line_number, UNCLOSED_QUOTE_MESSAGE)
                }
                Err(fault) => Err(fault),
            };
            let Ok(line_count) = line_count else {
                result.overlong_line = Some(line_number);
                break;
            };
            line_number += line_count;
        }
        self.block
            .set_text([self.text, &self.unescaped_text].concat());
        TokenizedText {
            block: self.block,
            ..result
        }
    }

    /// Reads the line at `row_start` again, as a malformed row whose quotes are literal.
    #[cold]
    #[inline(never)]
    fn reread_line(
        &mut self,
        row_start: usize,
        line_number: u32,
        message: &str,
    ) -> Result<u32, RowFault> {
        self.block.clear_open_row();
        self.offset = row_start;
        self.read_row(line_number, Some(message))
    }

    /// Reads one row, and returns the number of lines that it spans.
    #[inline(always)]
    fn read_row(
        &mut self,
        line_number: u32,
        mut parse_error: Option<&str>,
    ) -> Result<u32, RowFault> {
        let bytes = self.text.as_bytes();
        let dialect = self.dialect;
        let row_start = self.offset;
        let is_comment = dialect.is_comment_line(&bytes[row_start..], line_number);
        let has_literal_quotes =
            is_comment || line_number <= dialect.skipped_line_count || parse_error.is_some();
        let quote = dialect.quote.filter(|_| !has_literal_quotes);
        let mut field_count = 0;
        let mut extra_line_count = 0;

        let row_end = loop {
            if USES_FAST_PATH {
                field_count = self.read_simple_fields(field_count, quote);
            }
            let (value, field_end) = if quote.is_some() && dialect.is_quote_at(bytes, self.offset) {
                self.read_quoted_field(&mut extra_line_count)?
            } else {
                let field_end = dialect.find_field_end(bytes, self.offset);
                if field_end > self.offset
                    && Some(bytes[field_end - 1]) == quote
                    && ends_with_misplaced_value(&self.text[row_start..field_end], dialect)
                {
                    parse_error = Some(MISPLACED_QUOTE_MESSAGE);
                }
                (self.offset..field_end, field_end)
            };
            if !value.is_empty() {
                self.block.push_field(field_count, value);
            } else if field_end > self.offset && !dialect.has_needless_quotes {
                self.block.push_empty_string(field_count);
            }
            field_count += 1;
            if bytes.get(field_end) != Some(&self.stop_bytes[0]) {
                break field_end;
            }
            self.offset = field_end + dialect.delimiter.len();
            if dialect.has_space_after_delimiter && bytes.get(self.offset) == Some(&b' ') {
                self.offset += 1;
            }
            if field_count == MAX_COLUMNS {
                return Err(RowFault::TooManyFields);
            }
        };

        self.offset = dialect.skip_terminator(bytes, row_end);
        let line = LineInfo {
            extra_line_count,
            field_count,
            byte_range: (row_start as u32, row_end as u32),
            is_comment,
            is_unterminated: row_end == bytes.len(),
        };
        if let Some(message) = parse_error {
            self.block
                .end_malformed_line(line_number, line, message.to_owned());
        } else if row_start < row_end {
            self.block.end_line(line_number, line);
        }
        Ok(extra_line_count + 1)
    }

    /// Returns the range of the field's value and the offset of the field's end, and adds its line
    /// breaks to `extra_line_count`.
    #[inline(always)]
    fn read_quoted_field(
        &mut self,
        extra_line_count: &mut u32,
    ) -> Result<(Range<usize>, usize), RowFault> {
        let bytes = self.text.as_bytes();
        let dialect = self.dialect;
        let unclosed_until = |evidence_offset| RowFault::UnclosedQuote { evidence_offset };
        let (closing_offset, has_escapes) = dialect
            .find_closing_quote(bytes, self.offset)
            .ok_or(unclosed_until(bytes.len()))?;
        let content = self.offset + 1..closing_offset;
        let needles = [
            self.stop_bytes[1],
            self.stop_bytes[2],
            bytes[closing_offset],
        ];
        if find_any_byte(bytes, content.start, needles) < closing_offset {
            *extra_line_count += count_lines(&bytes[content.clone()], dialect.line_terminator);
            if *extra_line_count > 0 && closing_offset <= self.unclosed_quote_end {
                return Err(unclosed_until(self.unclosed_quote_end));
            }
        }
        let field_end = dialect.find_field_end(bytes, closing_offset + 1);
        if !bytes[closing_offset + 1..field_end].trim_ascii().is_empty() {
            return Err(match extra_line_count {
                0 => RowFault::TextAfterQuote,
                _ => unclosed_until(closing_offset),
            });
        }
        let value = if has_escapes {
            self.unescape_field(content)
        } else {
            content
        };
        Ok((value, field_end))
    }

    /// The fast path: reads fields that end with a one-byte delimiter and contain no escape
    /// sequence or line terminator, 32 bytes at a time. Returns the row's new field count.
    #[inline(always)]
    fn read_simple_fields(&mut self, mut field_count: u32, quote: Option<u8>) -> u32 {
        if self.dialect.delimiter.len() > 1 || self.dialect.has_space_after_delimiter {
            return field_count;
        }
        let bytes = self.text.as_bytes();
        let [delimiter, first_terminator, second_terminator] = self.stop_bytes;
        let mut chunk_offset = self.offset;
        while let Some(chunk) = bytes[chunk_offset..].first_chunk::<32>()
            && field_count + 32 < MAX_COLUMNS
        {
            let lanes = u8x32::from(*chunk);
            let stops = lanes.simd_eq(u8x32::splat(first_terminator))
                | lanes.simd_eq(u8x32::splat(second_terminator))
                | lanes.simd_eq(u8x32::splat(quote.unwrap_or(first_terminator)));
            let stop_mask = stops.to_bitmask();
            let up_to_first_stop = stop_mask ^ stop_mask.wrapping_sub(1);
            let mut delimiter_mask =
                lanes.simd_eq(u8x32::splat(delimiter)).to_bitmask() & up_to_first_stop;
            while delimiter_mask != 0 {
                let field_end = chunk_offset + delimiter_mask.trailing_zeros() as usize;
                if field_end > self.offset {
                    self.block.push_field(field_count, self.offset..field_end);
                }
                self.offset = field_end + 1;
                field_count += 1;
                delimiter_mask &= delimiter_mask - 1;
            }
            chunk_offset += 32;
            if stop_mask != 0 {
                let Some(quote) = quote else { break };
                let previous_count = field_count;
                field_count = self.read_simple_quoted_fields(field_count, quote);
                if field_count == previous_count {
                    break;
                }
                chunk_offset = self.offset;
            }
        }
        field_count
    }

    /// Reads quoted fields that end with the delimiter and contain no escape sequence or line
    /// terminator. Returns the row's new field count.
    #[inline(always)]
    fn read_simple_quoted_fields(&mut self, mut field_count: u32, quote: u8) -> u32 {
        let bytes = self.text.as_bytes();
        let [delimiter, first_terminator, second_terminator] = self.stop_bytes;
        while bytes.get(self.offset) == Some(&quote) && field_count + 1 < MAX_COLUMNS {
            let content_start = self.offset + 1;
            let needles = [
                quote,
                self.dialect.escape.unwrap_or(quote),
                first_terminator,
                second_terminator,
            ];
            let content_end = find_any_byte(bytes, content_start, needles);
            if bytes[content_end..].first_chunk() != Some(&[quote, delimiter]) {
                break;
            }
            if content_end > content_start {
                self.block
                    .push_field(field_count, content_start..content_end);
            } else if !self.dialect.has_needless_quotes {
                self.block.push_empty_string(field_count);
            }
            self.offset = content_end + 2;
            field_count += 1;
        }
        field_count
    }

    /// Appends the unescaped `content` to `unescaped_text`, and returns its range in the block's text.
    fn unescape_field(&mut self, content: Range<usize>) -> Range<usize> {
        let field = &self.text[content];
        let bytes = field.as_bytes();
        let value_start = self.text.len() + self.unescaped_text.len();
        let mut copy_start = 0;
        let mut offset = 0;
        while offset < bytes.len() {
            if self
                .dialect
                .is_escape_sequence(bytes[offset], bytes.get(offset + 1))
            {
                self.unescaped_text.push_str(&field[copy_start..offset]);
                offset += 1;
                copy_start = offset;
            }
            offset += 1;
        }
        self.unescaped_text.push_str(&field[copy_start..]);
        value_start..self.text.len() + self.unescaped_text.len()
    }
}

/// Whether the quote that ends `row` closes prose that contains the delimiter, and that starts
/// directly after other text, as in `5"Red, large"`. The delimiter before that value is missing, and
/// the one inside it may make up for it.
#[cold]
fn ends_with_misplaced_value(row: &str, dialect: &CsvDialect) -> bool {
    let (content, quote) = row.split_at(row.len() - 1);
    let content = &content
        [content.ceil_char_boundary(content.len().saturating_sub(MAX_MISPLACED_VALUE_BYTES))..];
    let content = content.replace(&quote.repeat(2), "");
    content.rsplit_once(quote).is_some_and(|(prefix, value)| {
        prefix.ends_with(|character: char| !character.is_whitespace())
            && value.starts_with(char::is_alphabetic)
            && value.contains(&format!("{} ", dialect.delimiter))
            && !dialect.has_space_after_delimiter
    })
}

#[cfg(test)]
mod tests;
