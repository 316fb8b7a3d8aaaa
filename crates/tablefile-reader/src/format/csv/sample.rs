//! The start of a delimited file.

use super::dialect::CsvDialect;
use super::quoting::{QuotingCandidates, select_quoting};
use super::row_tally::{RowTally, is_candidate_row};
use super::tokenizer::{TokenizedText, tokenize_text};
use crate::cell::Row;
use crate::error::Result;
use crate::format::text::TextFile;
use crate::options::CsvOptions;

const MIN_SAMPLE_BYTES: usize = 1 << 15;
/// A sample stops growing once it is larger than this.
const LARGE_SAMPLE_BYTES: usize = MIN_SAMPLE_BYTES << 8;
/// How many lines a sample should have after the skipped ones.
const MIN_SAMPLE_LINES: u32 = 20;

pub(super) struct CsvSample {
    pub text: String,
    pub is_entire_file: bool,
}

impl CsvSample {
    /// Reads enough of the file to include some rows after the skipped lines.
    pub fn from_text_file(text: &TextFile, skipped_line_count: u32) -> Result<Self> {
        let min_line_count = skipped_line_count.saturating_add(MIN_SAMPLE_LINES);
        let mut sample_bytes = MIN_SAMPLE_BYTES;
        loop {
            let bytes = text.read_head(sample_bytes)?;
            let is_entire_file = bytes.len() < sample_bytes;
            if is_entire_file
                || sample_bytes > LARGE_SAMPLE_BYTES
                || text.count_lines(&bytes) > min_line_count
            {
                return Ok(Self {
                    text: String::from_utf8_lossy_owned(bytes),
                    is_entire_file,
                });
            }
            sample_bytes *= 4;
        }
    }

    /// Returns `base` with the quoting and the spacing of the sample.
    pub fn sniff_quoting(&self, base: &CsvDialect, options: &CsvOptions) -> CsvDialect {
        let candidates = QuotingCandidates {
            space_after_delimiter: self.text.contains(&format!("{} ", base.delimiter)),
            ..QuotingCandidates::from_traces(self.text.as_bytes(), base, options)
        };
        let is_header_quoted = self.has_single_quoted_header(base);
        select_quoting(base, candidates, is_header_quoted, |dialect| {
            self.tally_rows(dialect)
        })
    }

    pub fn has_single_quoted_header(&self, base: &CsvDialect) -> bool {
        let first_line = self.get_first_line(base);
        let has_adjacent_quotes =
            |space| first_line.contains(&format!("'{}{space}'", base.delimiter));
        first_line.starts_with('\'') && (has_adjacent_quotes("") || has_adjacent_quotes(" "))
    }

    /// Whether a word or a number is in quotes, as it is where a writer quotes every field or every string.
    pub fn has_needless_quotes(&self, dialect: &CsvDialect) -> bool {
        let Some(quote) = dialect.quote else {
            return false;
        };
        // Segments alternate between the outside and the inside of quotes. A doubled quote gives an empty one.
        let segments: Vec<_> = self.text.split(char::from(quote)).collect();
        let is_word_character =
            |character: char| character.is_alphanumeric() || " _.-".contains(character);
        let mut triples = segments.array_windows().step_by(2).enumerate();
        triples.any(|(index, [before, inside, after])| {
            (index == 0 || !before.is_empty())
                && !before.ends_with('\\')
                && !after.is_empty()
                && !inside.is_empty()
                && inside.chars().all(is_word_character)
                && !inside.contains(&dialect.delimiter)
        })
    }

    pub fn get_first_line(&self, dialect: &CsvDialect) -> &str {
        &self.text[..dialect.find_line_end(self.text.as_bytes(), 0)]
    }

    pub fn tally_rows(&self, dialect: &CsvDialect) -> RowTally {
        let tokenized = tokenize_text(&self.text, 1, dialect);
        RowTally::from_rows(self.select_candidate_rows(&tokenized, dialect), dialect)
    }

    /// Returns the rows of the tokenized sample that may belong to the table.
    pub fn select_candidate_rows<'a>(
        &self,
        tokenized: &'a TokenizedText,
        dialect: &CsvDialect,
    ) -> Vec<Row<'a>> {
        let mut rows = Vec::new();
        for row in tokenized.block.rows() {
            // The end of the sample may truncate a row, or a field of many lines. The first row is
            // kept even then.
            let may_be_truncated =
                row.line.is_unterminated || tokenized.open_quote_line == Some(row.number);
            if may_be_truncated
                && !self.is_entire_file
                && row.number > dialect.skipped_line_count + 1
            {
                break;
            }
            if is_candidate_row(row, dialect) {
                rows.push(row);
            }
        }
        rows
    }
}
