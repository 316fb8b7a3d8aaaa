//! Selects the quote, the escape and the spacing of a dialect whose delimiter is known.
//!
//! The same rules run on the sample and then, if it can change their result, on the entire file.

use memchr::memchr2_iter;

use super::dialect::CsvDialect;
use super::row_tally::RowTally;
use crate::options::CsvOptions;

/// The deviations from a base dialect that are worth parsing a text with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct QuotingCandidates {
    pub space_after_delimiter: bool,
    pub backslash_escape: bool,
    pub single_quote: bool,
}

impl QuotingCandidates {
    /// Finds the quoting that `bytes` has traces of, and that `options` leave open. `bytes` starts
    /// at a line.
    pub fn from_traces(bytes: &[u8], base: &CsvDialect, options: &CsvOptions) -> Self {
        let mut candidates = Self::default();
        for offset in memchr2_iter(b'\\', b'\'', bytes) {
            if bytes[offset] == b'\\' {
                candidates.backslash_escape |= bytes.get(offset + 1) == Some(&b'"');
            } else {
                let prefix = &bytes[..offset];
                let prefix = prefix.strip_suffix(b" ").unwrap_or(prefix);
                candidates.single_quote |= prefix.ends_with(base.delimiter.as_bytes())
                    || prefix
                        .last()
                        .is_none_or(|byte| base.terminator_bytes().contains(byte));
            }
        }
        candidates.backslash_escape &= options.escape.is_none() && base.quote == Some(b'"');
        candidates.single_quote &= options.quote.is_none();
        candidates
    }
}

/// Returns `base`, unless a candidate parses more rows consistently. `tally_rows` parses the text.
/// `has_single_quoted_header` lets single quotes win a tie.
pub(super) fn select_quoting(
    base: &CsvDialect,
    candidates: QuotingCandidates,
    has_single_quoted_header: bool,
    tally_rows: impl Fn(&CsvDialect) -> RowTally,
) -> CsvDialect {
    let mut alternatives = Vec::new();
    if candidates.backslash_escape {
        alternatives.push(base.with_backslash_escape());
    }
    if candidates.single_quote {
        alternatives.push(base.with_single_quote());
    }
    let try_spacing = |dialect: &CsvDialect| {
        let spaced = candidates
            .space_after_delimiter
            .then(|| dialect.with_space_after_delimiter())?;
        let tally = tally_rows(&spaced);
        tally.is_spaced().then_some((spaced, tally))
    };
    if alternatives.is_empty() {
        return try_spacing(base).map_or_else(|| base.clone(), |(spaced, _)| spaced);
    }
    let select_spacing = |dialect: &CsvDialect| {
        try_spacing(dialect).unwrap_or_else(|| (dialect.clone(), tally_rows(dialect)))
    };
    let (mut best, mut best_tally) = select_spacing(base);
    for alternative in alternatives {
        let wins_tie = has_single_quoted_header && alternative.quote != base.quote;
        if best_tally.inconsistent_row_count() == 0 && !wins_tie {
            continue;
        }
        let (dialect, tally) = select_spacing(&alternative);
        let ordering = tally
            .consistent_row_count()
            .cmp(&best_tally.consistent_row_count());
        if ordering.is_gt() || (ordering.is_eq() && wins_tie) {
            (best, best_tally) = (dialect, tally);
        }
    }
    best
}
