//! Splits a text file into chunks at record boundaries.
//!
//! Only a scan from the start of the file can tell whether a line terminator is inside quotes.
//! Usually none is, so segments of the file are split in parallel, on the speculation that each
//! starts with a record. A segment's result is used if the previous chunk ends at its start.

use std::ops::Range;

use rayon::prelude::*;

use super::file::{CHUNK_BYTES, TextChunk, TextFile};
use crate::error::{ReadError, ReadErrorKind, Result};

const SEGMENT_BYTES: u64 = 1 << 22;
/// How far the search for a line start goes past the nominal start of a segment.
const LINE_SEARCH_BYTES: usize = 1 << 16;
/// Replaces a line number that is only known to exceed [`RecordSplitter::preamble_line_count`].
const UNKNOWN_LINE_NUMBER: u32 = 1 << 31;

/// Finds record boundaries in one format.
pub(in crate::format) trait RecordSplitter: Sync {
    /// Finds the last boundary in `window`, which starts at a boundary in the line `first_line`.
    fn find_last_boundary(
        &self,
        window: &[u8],
        first_line: u32,
        is_file_start: bool,
    ) -> Option<RecordBoundary>;

    /// Finds a boundary in a `window` whose first record exceeds the row size limit. `None` makes
    /// that an error.
    fn split_oversized_record(&self, _window: &[u8]) -> Option<RecordBoundary> {
        None
    }

    /// Receives windows that together cover the text, in any order.
    fn observe_window(&self, _window: &[u8]) {}

    /// The number of lines after which boundaries do not depend on the line number.
    fn preamble_line_count(&self) -> u32 {
        0
    }

    fn chunk_bytes(&self) -> usize {
        CHUNK_BYTES
    }
}

/// The start of a record in a window of text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::format) struct RecordBoundary {
    pub offset: usize,
    /// How many records of the window precede it; 0 if the format numbers its records by line.
    pub record_count: u32,
}

impl RecordBoundary {
    /// A boundary in a format that numbers its records by line.
    pub fn from_offset(offset: usize) -> Self {
        Self {
            offset,
            record_count: 0,
        }
    }
}

/// The splitter of formats in which every line is a record.
pub(in crate::format) struct LineSplitter;

impl RecordSplitter for LineSplitter {
    fn find_last_boundary(&self, window: &[u8], _: u32, _: bool) -> Option<RecordBoundary> {
        memchr::memrchr(b'\n', window).map(|offset| RecordBoundary::from_offset(offset + 1))
    }
}

/// The size of a chunk whose line number and record number are not known yet.
struct ChunkSize {
    length: usize,
    line_count: u32,
    record_count: u32,
}

/// Measures consecutive chunks, with one reused buffer.
struct ChunkScanner<'a, S> {
    text: &'a TextFile,
    splitter: &'a S,
    window: Vec<u8>,
}

pub(in crate::format) fn split_text(
    text: &TextFile,
    splitter: &impl RecordSplitter,
) -> Result<Vec<TextChunk>> {
    let segments = list_segments(text);
    let speculative_sizes: Vec<_> = segments
        .par_iter()
        .map(|segment| ChunkScanner::new(text, splitter).measure_segment(segment.clone()))
        .collect();

    let mut scanner = ChunkScanner::new(text, splitter);
    let mut chunks = Vec::new();
    let mut next = TextChunk {
        offset: text.start_offset,
        length: 0,
        first_line: 1,
        preceding_record_count: 0,
    };
    for (segment, mut sizes) in segments.into_iter().zip(speculative_sizes) {
        let is_speculation_valid = next.offset == segment.start
            && (segment.start == text.start_offset
                || next.first_line > splitter.preamble_line_count());
        if !is_speculation_valid {
            sizes.clear();
        }
        let mut sizes = sizes.into_iter();
        while next.offset < segment.end {
            let size = match sizes.next() {
                Some(size) => size,
                None => scanner.measure_next_chunk(next.offset..segment.end, next.first_line)?,
            };
            chunks.push(TextChunk {
                length: size.length,
                ..next
            });
            next = advance_chunk(next, &size).ok_or_else(|| {
                text.file.create_error(
                    ReadErrorKind::LimitExceeded,
                    "the file has over 4 billion rows",
                )
            })?;
        }
    }
    Ok(chunks)
}

/// Returns the entire text as one chunk, to which the row size limit applies, or `None` if it is empty.
pub(in crate::format) fn create_single_chunk(text: &TextFile) -> Result<Option<TextChunk>> {
    let length = text.end_offset - text.start_offset;
    if length > text.row_bytes_limit.max() {
        return Err(row_too_long_error(text, 1));
    }
    if length == 0 {
        return Ok(None);
    }
    Ok(Some(TextChunk {
        offset: text.start_offset,
        length: length as usize,
        first_line: 1,
        preceding_record_count: 0,
    }))
}

/// Returns the empty chunk that follows `chunk`, or `None` if a count overflows.
fn advance_chunk(chunk: TextChunk, size: &ChunkSize) -> Option<TextChunk> {
    Some(TextChunk {
        offset: chunk.offset + size.length as u64,
        length: 0,
        first_line: chunk.first_line.checked_add(size.line_count)?,
        preceding_record_count: chunk
            .preceding_record_count
            .checked_add(size.record_count)?,
    })
}

/// Divides the text into byte ranges of about [`SEGMENT_BYTES`], each starting at a line.
fn list_segments(text: &TextFile) -> Vec<Range<u64>> {
    let mut segments = Vec::new();
    let mut start = text.start_offset;
    let mut nominal_end = start + SEGMENT_BYTES;
    while nominal_end < text.end_offset {
        if let Some(end) = find_next_line_start(text, nominal_end) {
            segments.push(start..end);
            start = end;
        }
        nominal_end += SEGMENT_BYTES;
    }
    segments.push(start..text.end_offset);
    segments
}

/// An I/O error gives `None`; the sequential pass reads the same bytes and reports it.
fn find_next_line_start(text: &TextFile, offset: u64) -> Option<u64> {
    let mut bytes = Vec::new();
    text.read_range(&mut bytes, offset, LINE_SEARCH_BYTES)
        .ok()?;
    let terminator_index = memchr::memchr(text.line_terminator.unwrap_or(b'\n'), &bytes)?;
    let line_start = offset + terminator_index as u64 + 1;
    (line_start < text.end_offset).then_some(line_start)
}

fn row_too_long_error(text: &TextFile, line_number: u32) -> ReadError {
    let unit = format!("bytes in the row that starts in line {line_number}, which may never end");
    text.row_bytes_limit
        .exceeded_error(&unit)
        .with_location(text.file.location())
}

impl<'a, S: RecordSplitter> ChunkScanner<'a, S> {
    fn new(text: &'a TextFile, splitter: &'a S) -> Self {
        Self {
            text,
            splitter,
            window: Vec::new(),
        }
    }

    /// Measures the chunks of `segment`, up to the first error or the first record that ends past it.
    fn measure_segment(&mut self, segment: Range<u64>) -> Vec<ChunkSize> {
        let mut sizes = Vec::new();
        let mut offset = segment.start;
        let mut line_number = if offset == self.text.start_offset {
            1
        } else {
            UNKNOWN_LINE_NUMBER
        };
        while offset < segment.end
            && let Ok(Some(size)) = self.measure_chunk_within(offset..segment.end, line_number)
        {
            offset += size.length as u64;
            line_number = line_number.saturating_add(size.line_count);
            sizes.push(size);
        }
        sizes
    }

    /// Measures the chunk at the start of `range`. It ends past `range` only if its first record does.
    fn measure_next_chunk(&mut self, range: Range<u64>, first_line: u32) -> Result<ChunkSize> {
        if let Some(size) = self.measure_chunk_within(range.clone(), first_line)? {
            return Ok(size);
        }
        self.measure_chunk_within(range.start..self.text.end_offset, first_line)?
            .ok_or_else(|| row_too_long_error(self.text, first_line))
    }

    /// Measures the chunk at the start of `range`. Returns `None` if its first record ends past
    /// `range` or exceeds the row size limit.
    fn measure_chunk_within(
        &mut self,
        range: Range<u64>,
        first_line: u32,
    ) -> Result<Option<ChunkSize>> {
        let text = self.text;
        // A splitter may need to see one byte past a boundary.
        let max_window_bytes = (range.end + 1 - range.start) as usize;
        let mut window_bytes = self.splitter.chunk_bytes();
        loop {
            text.read_range(
                &mut self.window,
                range.start,
                window_bytes.min(max_window_bytes),
            )?;
            self.splitter.observe_window(&self.window);
            let is_oversized = self.window.len() as u64 >= text.row_bytes_limit.max();
            let is_file_end = range.start + self.window.len() as u64 == text.end_offset;
            let mut boundary = if is_file_end {
                Some(RecordBoundary::from_offset(self.window.len()))
            } else {
                self.splitter.find_last_boundary(
                    &self.window,
                    first_line,
                    range.start == text.start_offset,
                )
            };
            if boundary.is_none() && is_oversized && window_bytes < max_window_bytes {
                boundary = self.splitter.split_oversized_record(&self.window);
            }
            if let Some(boundary) = boundary {
                return Ok(Some(ChunkSize {
                    length: boundary.offset,
                    line_count: text.count_lines(&self.window[..boundary.offset]),
                    record_count: boundary.record_count,
                }));
            }
            if window_bytes >= max_window_bytes || is_oversized {
                return Ok(None);
            }
            window_bytes *= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::format::test_support::TestFile;

    #[test]
    fn chunks_cover_the_text_and_start_at_lines() {
        let line_bytes = 1000;
        let content = format!("{}\n", "x".repeat(line_bytes - 1)).repeat(9000);
        let input = TestFile::new("a.log", &content, json!({}));
        let text = TextFile::open_file(&input.file, input.context()).unwrap();
        assert_eq!(list_segments(&text).len(), 3);

        let mut expected_offset = 0;
        for chunk in split_text(&text, &LineSplitter).unwrap() {
            assert_eq!(chunk.offset as usize, expected_offset);
            assert_eq!(
                (chunk.first_line as usize - 1) * line_bytes,
                expected_offset
            );
            expected_offset += chunk.length;
        }
        assert_eq!(expected_offset, content.len());
    }

    #[test]
    fn split_fails_when_a_row_exceeds_the_limit() {
        let mut input = TestFile::new(
            "a.log",
            format!("a\n{}", "x".repeat(3 * CHUNK_BYTES)),
            json!({}),
        );
        input.options.limits.row_bytes = input.options.limits.row_bytes.with_max(1000).unwrap();
        let text = TextFile::open_file(&input.file, input.context()).unwrap();
        let error = split_text(&text, &LineSplitter).unwrap_err();
        assert_eq!(error.kind(), ReadErrorKind::LimitExceeded);
        assert!(error.to_string().contains("starts in line 2"), "{error}");
    }
}
