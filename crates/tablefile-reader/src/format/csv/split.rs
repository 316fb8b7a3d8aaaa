//! Finds row boundaries in delimited text from its quotes alone, without tokenizing it.

use memchr::{memchr_iter, memrchr2};

use super::dialect::CsvDialect;
use super::search::find_any_byte;
use crate::error::Result;
use crate::format::text::{
    CHUNK_BYTES, MAX_WIDE_CHUNK_BYTES, RecordBoundary, RecordSplitter, TextFile,
};
use crate::format::traits::ReadContext;

/// How many bytes are sampled to estimate the number of columns.
const WIDTH_SAMPLE_BYTES: usize = 1 << 14;
const CHUNK_BYTES_PER_COLUMN: usize = 1 << 12;

pub(super) struct CsvSplitter<'a> {
    dialect: &'a CsvDialect,
    estimated_column_count: usize,
    skips_malformed_rows: bool,
    observer: &'a (dyn Fn(&[u8]) + Sync),
}

impl<'a> CsvSplitter<'a> {
    pub fn new(text: &TextFile, dialect: &'a CsvDialect, context: ReadContext<'_>) -> Result<Self> {
        // Delimiters inside quotes count too, which is precise enough for a chunk size.
        let estimated_column_count = text
            .read_head(WIDTH_SAMPLE_BYTES)?
            .split(|byte| dialect.terminator_bytes().contains(byte))
            .map(|line| memchr_iter(dialect.delimiter.as_bytes()[0], line).count())
            .max()
            .unwrap_or(0);
        Ok(Self {
            dialect,
            estimated_column_count,
            skips_malformed_rows: context.skips_malformed_rows,
            observer: &|_| {},
        })
    }

    /// Passes every window of the text to `observer`, while it is in the processor's cache.
    pub fn with_observer(self, observer: &'a (dyn Fn(&[u8]) + Sync)) -> Self {
        Self { observer, ..self }
    }
}

impl RecordSplitter for CsvSplitter<'_> {
    fn find_last_boundary(
        &self,
        window: &[u8],
        first_line: u32,
        _: bool,
    ) -> Option<RecordBoundary> {
        find_last_row_start(self.dialect, window, first_line).map(RecordBoundary::from_offset)
    }

    /// A quote that is still open at the size limit counts as one that never closes.
    fn split_oversized_record(&self, window: &[u8]) -> Option<RecordBoundary> {
        let limit = window
            .len()
            .checked_sub(1)
            .filter(|_| self.skips_malformed_rows)?;
        let line_start = find_last_line_start(self.dialect, window, 0, limit)?;
        Some(RecordBoundary::from_offset(skip_split_crlf(
            self.dialect,
            window,
            line_start,
        )))
    }

    fn observe_window(&self, window: &[u8]) {
        (self.observer)(window);
    }

    fn preamble_line_count(&self) -> u32 {
        self.dialect.skipped_line_count.max(1)
    }

    fn chunk_bytes(&self) -> usize {
        (self.estimated_column_count * CHUNK_BYTES_PER_COLUMN)
            .clamp(CHUNK_BYTES, MAX_WIDE_CHUNK_BYTES)
    }
}

/// Returns the offset of the last row in `window`, unless that is the first row.
fn find_last_row_start(dialect: &CsvDialect, window: &[u8], first_line: u32) -> Option<usize> {
    // The last byte is only lookahead: it may be the first half of a CRLF or of a doubled quote.
    let limit = window.len().checked_sub(1)?;
    let last_preamble_line = dialect.skipped_line_count.max(dialect.has_sep_line.into());
    let mut offset = 0;
    for _ in first_line..=last_preamble_line {
        let next_line_start =
            dialect.skip_terminator(window, dialect.find_line_end(window, offset));
        if next_line_start >= limit {
            return (offset > 0).then_some(offset);
        }
        offset = next_line_start;
    }

    let mut row_start = offset;
    let mut is_after_quoted_field = false;
    while let Some(quote) = dialect.quote {
        let quote_offset = find_any_byte(window, offset, [quote]);
        if quote_offset >= limit {
            break;
        }
        // In a run of quoted fields, only one delimiter byte precedes each quote.
        let follows_quoted_field = is_after_quoted_field
            && matches!((&window[offset..quote_offset], dialect.delimiter.as_bytes()), ([left], [right]) if left == right);
        if !follows_quoted_field {
            row_start =
                find_last_line_start(dialect, window, offset, quote_offset).unwrap_or(row_start);
        }
        offset = quote_offset + 1;
        is_after_quoted_field = follows_quoted_field
            || is_field_start(dialect, &window[row_start..], quote_offset - row_start);
        if !is_after_quoted_field {
            continue;
        }
        let closing_offset = dialect
            .find_closing_quote(window, quote_offset)
            .map_or(limit, |(end, _)| end);
        if closing_offset >= limit {
            return (row_start > 0).then_some(row_start);
        }
        offset = closing_offset + 1;
        let delimiter = dialect.delimiter.as_bytes();
        if matches!(delimiter, [byte] if *byte == window[offset])
            || dialect.terminator_bytes().contains(&window[offset])
        {
            continue;
        }
        let field_end = dialect.find_field_end(window, offset);
        if field_end >= limit {
            return (row_start > 0).then_some(row_start);
        }
        if !window[offset..field_end].trim_ascii().is_empty() {
            // Text follows the quote. As in the tokenizer, each line before this one is then a row,
            // and a row that starts in this line ends with it.
            offset = match find_last_line_start(dialect, window, row_start, closing_offset) {
                Some(line_start) => {
                    row_start = line_start;
                    line_start
                }
                None => dialect.find_line_end(window, field_end).min(limit),
            };
            is_after_quoted_field = false;
        }
    }

    let line_start = find_last_line_start(dialect, window, offset, limit).unwrap_or(row_start);
    let boundary = skip_split_crlf(dialect, window, line_start);
    (boundary > 0).then_some(boundary)
}

/// Moves `line_start` past the LF of a CRLF that it is in the middle of.
fn skip_split_crlf(dialect: &CsvDialect, window: &[u8], line_start: usize) -> usize {
    let is_split = dialect.line_terminator.is_none() && window[..=line_start].ends_with(b"\r\n");
    line_start + usize::from(is_split)
}

/// Returns the offset after the last terminator byte in `window[start..end]`.
#[inline]
fn find_last_line_start(
    dialect: &CsvDialect,
    window: &[u8],
    start: usize,
    end: usize,
) -> Option<usize> {
    let [first, second] = dialect.terminator_bytes();
    memrchr2(first, second, &window[start..end]).map(|index| start + index + 1)
}

/// Whether `offset` is the first byte of a field in `row`.
fn is_field_start(dialect: &CsvDialect, row: &[u8], offset: usize) -> bool {
    let mut prefix = &row[..offset];
    if dialect.has_space_after_delimiter
        && let Some(trimmed) = prefix.strip_suffix(b" ")
        && !trimmed.is_empty()
    {
        prefix = trimmed;
    }
    (prefix.is_empty() || prefix.ends_with(dialect.delimiter.as_bytes()))
        && !dialect.has_comment_prefix(row)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::format::csv::tokenizer::tokenize_text;
    use crate::format::text::count_lines;

    /// The line number, the cells and the error of each row.
    fn tokenize_rows(text: &str, first_line: u32, dialect: &CsvDialect) -> Vec<String> {
        let block = tokenize_text(text, first_line, dialect).block;
        block
            .rows()
            .map(|row| {
                format!(
                    "{}: {:?} {:?}",
                    row.number,
                    Vec::from_iter(row.cells()),
                    row.parse_error()
                )
            })
            .collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn splitting_at_a_boundary_preserves_rows(
            text in r#"([a ,,"\\#\r\n\n]|,"|", |"\n|","){0,50}"#,
            window_bytes in 0_usize..80,
            has_escape in any::<bool>(),
            has_space_after_delimiter in any::<bool>(),
            has_comments in any::<bool>(),
            skipped_line_count in 0_u32..3,
        ) {
            let dialect = CsvDialect {
                escape: has_escape.then_some(b'\\'),
                has_space_after_delimiter,
                comment_prefix: has_comments.then(|| "#".to_owned()),
                skipped_line_count,
                ..CsvDialect::default()
            };
            let window = &text.as_bytes()[..window_bytes.min(text.len())];
            if let Some(boundary) = find_last_row_start(&dialect, window, 1) {
                let (head, tail) = text.split_at(boundary);
                let head_rows = tokenize_rows(head, 1, &dialect);
                let tail_rows = tokenize_rows(tail, 1 + count_lines(head.as_bytes(), None), &dialect);
                prop_assert_eq!([head_rows, tail_rows].concat(), tokenize_rows(&text, 1, &dialect));
            }
        }
    }
}
