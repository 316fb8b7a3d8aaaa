//! Selects the hint for rows whose quotes are malformed.

use super::dialect::CsvDialect;
use super::row_tally::RowTally;
use crate::cell::{Block, Row};

const LITERAL_QUOTES_HINT: &str =
    "the file seems not to quote its values: set read_options.quote to \"\"";
const TRUNCATED_FILE_HINT: &str = "the file seems to be cut off: get it again";
const DAMAGED_ROW_HINT: &str =
    "correct the line: a quoted value ends with a quote, and each quote inside it is doubled";

/// Returns the hint for the malformed rows of `block`; empty if it has none.
///
/// Disabling quotes is only offered where it cannot leave the quotes of well-formed values in them.
pub(super) fn select_quote_hint(block: &Block, dialect: &CsvDialect) -> &'static str {
    let Some(malformed) = block.find_malformed_row() else {
        return "";
    };
    if malformed.line.is_unterminated {
        return TRUNCATED_FILE_HINT;
    }
    let field_count = RowTally::from_rows(block.rows(), dialect).common_field_count();
    // A malformed row has the fields that it would have without quoting.
    let has_table_width = malformed.line.field_count == field_count.unwrap_or(1);
    let mut well_formed_rows = block.rows().filter(|row| row.parse_error().is_none());
    if has_table_width && !well_formed_rows.any(|row| has_quoted_field(row, dialect)) {
        return LITERAL_QUOTES_HINT;
    }
    DAMAGED_ROW_HINT
}

fn has_quoted_field(row: Row<'_>, dialect: &CsvDialect) -> bool {
    let mut pieces = row.raw_text().unwrap_or_default().split(&dialect.delimiter);
    pieces.any(|piece| dialect.is_quote_at(piece.trim_start().as_bytes(), 0))
}
