//! Detects the dialect of a file, and splits the file into chunks by it.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::dialect::CsvDialect;
use super::quoting::{QuotingCandidates, select_quoting};
use super::row_tally::{RowTally, is_candidate_row};
use super::sample::CsvSample;
use super::sniff::{create_base_dialect, sniff_delimiter};
use super::split::CsvSplitter;
use super::tokenizer::tokenize_text;
use crate::error::Result;
use crate::format::text::{TextChunk, TextFile, split_text};
use crate::format::traits::ReadContext;

/// The delimiter comes from the start of the file. Quoting and spacing come from all of it, but
/// only a file with traces of an unusual kind is parsed once more for that.
pub(super) fn detect_dialect(
    text: &TextFile,
    context: ReadContext<'_>,
) -> Result<(CsvDialect, Vec<TextChunk>)> {
    let options = &context.options.csv;
    let configured = create_base_dialect(context.options);
    let sample = CsvSample::from_text_file(text, configured.skipped_line_count)?;
    let mut base = sniff_delimiter(&sample, configured, options);
    let mut sniffed = sample.sniff_quoting(&base, options);
    sniffed.has_needless_quotes = sample.has_needless_quotes(&sniffed);
    base.has_needless_quotes = sniffed.has_needless_quotes;

    let (has_backslash, has_single_quote) = (AtomicBool::new(false), AtomicBool::new(false));
    let record_traces = |window: &[u8]| {
        let traces = QuotingCandidates::from_traces(window, &base, options);
        has_backslash.fetch_or(traces.backslash_escape, Ordering::Relaxed);
        has_single_quote.fetch_or(traces.single_quote, Ordering::Relaxed);
    };
    let splitter = CsvSplitter::new(text, &sniffed, context)?;
    let chunks = split_text(text, &splitter.with_observer(&record_traces));
    if sample.is_entire_file {
        return Ok((sniffed, chunks?));
    }

    // An alternative that breaks rows of the sample cannot be the file's dialect.
    let fits_sample = |alternative: CsvDialect| {
        let alternative = CsvDialect {
            has_space_after_delimiter: sniffed.has_space_after_delimiter,
            ..alternative
        };
        sample.tally_rows(&alternative).inconsistent_row_count()
            <= sample.tally_rows(&sniffed).inconsistent_row_count()
    };
    let candidates = QuotingCandidates {
        space_after_delimiter: sniffed.has_space_after_delimiter,
        backslash_escape: has_backslash.into_inner() && fits_sample(base.with_backslash_escape()),
        single_quote: has_single_quote.into_inner() && fits_sample(base.with_single_quote()),
    };
    // A dialect with which the file cannot be read has no consistent rows.
    let tally_rows = |dialect: &CsvDialect| tally_file(text, dialect, context).unwrap_or_default();
    let dialect = select_quoting(
        &base,
        candidates,
        sample.has_single_quoted_header(&base),
        tally_rows,
    );
    if dialect == sniffed {
        return Ok((dialect, chunks?));
    }
    let chunks = split_text(text, &CsvSplitter::new(text, &dialect, context)?)?;
    Ok((dialect, chunks))
}

fn tally_file(text: &TextFile, dialect: &CsvDialect, context: ReadContext<'_>) -> Result<RowTally> {
    let chunks = split_text(text, &CsvSplitter::new(text, dialect, context)?)?;
    let tally_chunk = |chunk: TextChunk| {
        text.parse_chunk(chunk, |text| {
            let block = tokenize_text(text, chunk.first_line, dialect).block;
            let rows = block.rows().filter(|row| is_candidate_row(*row, dialect));
            Ok(RowTally::from_rows(rows, dialect))
        })
    };
    chunks
        .into_par_iter()
        .map(tally_chunk)
        .try_reduce(RowTally::default, |earlier, later| {
            Ok(earlier.with_later_rows(later))
        })
}

#[cfg(test)]
mod tests;
