//! Parses JSON text into rows, with a column for each key.

use std::ops::Range;

use indexmap::IndexSet;
use jiter::{Jiter, JiterError, Peek};

use super::error::JsonParseError;
use super::fast_path;
use crate::cell::{Block, LineInfo};
use crate::limits::MAX_COLUMNS;
use crate::value::json::{create_parser, describe_error, read_cell, read_entries};

/// Parses the text of one chunk into a block.
pub(super) struct RecordParser<'a> {
    text: &'a str,
    block: Block,
    keys: IndexSet<String>,
    /// The committed keys as the fast path expects to find them.
    encoded_keys: Vec<Vec<u8>>,
    /// For each key, the number of the last row that had it.
    last_row_numbers: Vec<u32>,
    /// How many of `keys` belong to well-formed rows before the open one.
    committed_key_count: usize,
    /// Each value is one cell, and is not split by key.
    has_value_column: bool,
    key_buffer: String,
}

impl<'a> RecordParser<'a> {
    pub fn new(text: &'a str, value_column: Option<&str>) -> Self {
        let mut block = Block::with_capacity(text.len() / 16);
        // The general parser appends its cells' text, so leave some capacity for it.
        let mut block_text = String::with_capacity(text.len() * 9 / 8);
        block_text.push_str(text);
        block.set_text(block_text);
        let keys: IndexSet<_> = value_column.map(str::to_owned).into_iter().collect();
        Self {
            text,
            block,
            encoded_keys: Vec::new(),
            last_row_numbers: vec![0; keys.len()],
            committed_key_count: keys.len(),
            keys,
            has_value_column: value_column.is_some(),
            key_buffer: String::new(),
        }
    }

    pub fn into_block(mut self) -> Block {
        self.block.keys = self.keys;
        self.block
    }

    /// Parses one value per line, so a malformed value does not affect the other lines.
    pub fn parse_lines(&mut self, first_line: u32) -> Result<(), JsonParseError> {
        let text = self.text;
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
        let mut line_start = 0;
        for (line_end, line_number) in line_ends.zip(first_line..) {
            let unindented = text[line_start..line_end].trim_ascii_start();
            line_start = line_end + 1;
            let line = unindented.trim_ascii_end();
            if line.is_empty() {
                continue;
            }
            let value_start = line_end - unindented.len();
            let value_end = value_start + line.len();
            if self
                .try_fast_path(value_start, line_number, Some(value_end))
                .is_some()
            {
                continue;
            }
            let row_error = match self.parse_line(line, line_number) {
                Ok(row_error) => row_error,
                Err(error) => Some(format!("the JSON is malformed: {}", describe_error(&error))),
            };
            self.end_row(line_number, value_start..value_end, row_error)?;
        }
        Ok(())
    }

    /// Parses concatenated values.
    pub fn parse_stream(&mut self, first_record_number: u32) -> Result<(), JsonParseError> {
        let mut rest = self.text.trim_ascii_start();
        let mut record_number = first_record_number;
        while !rest.is_empty() {
            rest = self.parse_next_row(rest, record_number)?;
            record_number += 1;
        }
        Ok(())
    }

    /// Parses consecutive items of an array. The first chunk includes the opening bracket, and
    /// the last chunk the closing one.
    pub fn parse_array_items(
        &mut self,
        first_record_number: u32,
        is_first_chunk: bool,
        is_last_chunk: bool,
    ) -> Result<(), JsonParseError> {
        let mut rest = self.text.trim_ascii_start();
        if is_first_chunk {
            let Some(items) = rest.strip_prefix('[') else {
                return Err(self.unexpected_token_error("`[`", rest));
            };
            rest = items.trim_ascii_start();
        }
        for record_number in first_record_number.. {
            let is_chunk_end = rest.is_empty() && !is_last_chunk;
            let is_empty_array = record_number == 1 && rest.starts_with(']');
            if is_chunk_end || is_empty_array {
                break;
            }
            rest = self.parse_next_row(rest, record_number)?;
            let Some(next_item) = rest.strip_prefix(',') else {
                break;
            };
            rest = next_item.trim_ascii_start();
        }
        match rest.strip_prefix(']').map(str::trim_ascii_start) {
            Some("") if is_last_chunk => Ok(()),
            None if rest.is_empty() && !is_last_chunk => Ok(()),
            Some(trailing) => Err(self.unexpected_token_error("nothing after the array", trailing)),
            None => Err(self.unexpected_token_error("`,` or `]`", rest)),
        }
    }

    /// `rest` is the suffix of the text that starts with the unexpected token.
    fn unexpected_token_error(&self, expected: &str, rest: &str) -> JsonParseError {
        JsonParseError::Syntax {
            offset: self.text.len() - rest.len(),
            message: format!("expected {expected}"),
        }
    }

    /// Parses the value at the start of `rest`, a suffix of the text, and returns what follows it.
    fn parse_next_row(
        &mut self,
        rest: &'a str,
        row_number: u32,
    ) -> Result<&'a str, JsonParseError> {
        let start = self.text.len() - rest.len();
        if let Some(end) = self.try_fast_path(start, row_number, None) {
            return Ok(rest[end - start..].trim_ascii_start());
        }
        let mut parser = create_parser(rest);
        let row_error = self
            .parse_value(&mut parser, rest, row_number)
            .map_err(|error| JsonParseError::Syntax {
                offset: start + error.index,
                message: describe_error(&error),
            })?;
        let length = parser.current_index();
        self.end_row(row_number, start..start + length, row_error)?;
        Ok(rest[length..].trim_ascii_start())
    }

    /// Adds the record at `start` if the fast path accepts it and it ends at any `expected_end`.
    /// Returns its end offset.
    #[inline(always)]
    fn try_fast_path(
        &mut self,
        start: usize,
        row_number: u32,
        expected_end: Option<usize>,
    ) -> Option<usize> {
        if let Some(end) =
            fast_path::parse_record(self.text, start, &self.encoded_keys, &mut self.block)
            && expected_end.is_none_or(|expected_end| end == expected_end)
        {
            self.block
                .end_line(row_number, create_line_info(start..end));
            return Some(end);
        }
        self.block.clear_open_row();
        None
    }

    /// Calls `parse_value` on a line that must contain nothing else.
    fn parse_line(&mut self, line: &str, line_number: u32) -> Result<Option<String>, JiterError> {
        let mut parser = create_parser(line);
        let row_error = self.parse_value(&mut parser, line, line_number)?;
        parser.finish()?;
        Ok(row_error)
    }

    /// Adds the cells of the next value to the open row. Returns a message if the value is valid
    /// JSON but not a valid record.
    fn parse_value(
        &mut self,
        parser: &mut Jiter<'_>,
        text: &str,
        row_number: u32,
    ) -> Result<Option<String>, JiterError> {
        let next = parser.peek()?;
        if !self.has_value_column && next == Peek::Object {
            return self.parse_object(parser, text, row_number);
        }
        if let Some(cell) = read_cell(parser, text, next)? {
            self.block.push_cell(0, cell);
        }
        if self.has_value_column {
            Ok(None)
        } else {
            Ok(Some("the value is not an object".to_owned()))
        }
    }

    fn parse_object(
        &mut self,
        parser: &mut Jiter<'_>,
        text: &str,
        row_number: u32,
    ) -> Result<Option<String>, JiterError> {
        let mut expected_column = 0;
        let mut is_in_order = true;
        let mut row_error = None;
        read_entries(parser, text, &mut self.key_buffer, |key, cell| {
            // Most records repeat the previous order of keys, which avoids hashing.
            let column = if self
                .keys
                .get_index(expected_column)
                .is_some_and(|expected| expected == key)
            {
                expected_column
            } else if let Some(column) = self.keys.get_index_of(key) {
                column
            } else {
                self.last_row_numbers.push(0);
                self.keys.insert_full(key.to_owned()).0
            };
            is_in_order &= column >= expected_column;
            expected_column = column + 1;
            if std::mem::replace(&mut self.last_row_numbers[column], row_number) == row_number {
                row_error = Some(format!("the object has the key {key:?} twice"));
            }
            if let Some(cell) = cell {
                self.block.push_cell(column as u32, cell);
            }
        })?;
        if !is_in_order && row_error.is_none() {
            // The keys are distinct, so two cells share a column only above `MAX_COLUMNS`, which
            // `end_row` reports.
            let _ = self.block.sort_open_row();
        }
        Ok(row_error)
    }

    fn end_row(
        &mut self,
        row_number: u32,
        byte_range: Range<usize>,
        row_error: Option<String>,
    ) -> Result<(), JsonParseError> {
        let line = create_line_info(byte_range);
        if let Some(message) = row_error {
            // A key that only a malformed record has does not become a column.
            self.keys.truncate(self.committed_key_count);
            self.last_row_numbers.truncate(self.committed_key_count);
            self.block.end_malformed_line(row_number, line, message);
        } else {
            self.block.end_line(row_number, line);
        }
        if !self.has_value_column {
            let new_keys = self.keys.iter().skip(self.committed_key_count);
            self.encoded_keys
                .extend(new_keys.map(|key| fast_path::encode_key(key)));
        }
        self.committed_key_count = self.keys.len();
        if self.keys.len() > MAX_COLUMNS as usize {
            return Err(JsonParseError::TooManyKeys);
        }
        Ok(())
    }
}

#[inline]
fn create_line_info(byte_range: Range<usize>) -> LineInfo {
    LineInfo {
        byte_range: (byte_range.start as u32, byte_range.end as u32),
        ..LineInfo::default()
    }
}
