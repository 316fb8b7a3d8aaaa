//! Recognizes columns that are aligned with spaces, which must not be read as CSV.

use super::column_spans::{count_pieces, derive_widths};
use super::lines::{has_wide_gap, is_ruler, read_complete_lines, split_lines};
use crate::error::{ReadErrorKind, Result};
use crate::format::text::TextFile;
use crate::options::ReadOptions;

const DETECTION_BYTES: usize = 1 << 15;
/// How much of an aligned file the widths in the hint are derived from.
const MEASURED_BYTES: usize = 1 << 26;
/// Fewer lines than this are no evidence of a pattern.
const MIN_PATTERN_LINES: usize = 3;
const ONE_COLUMN_HINT: &str = "if the file has one column, set read_options.delim to \"\\t\"";

/// Fails if spaces separate the columns of `text`, and not `delimiter`, which was detected.
pub(in crate::format) fn validate_not_aligned(
    text: &TextFile,
    delimiter: &str,
    options: &ReadOptions,
) -> Result<()> {
    let sample = read_complete_lines(text, DETECTION_BYTES)?;
    let lines = list_lines(&sample, options);
    let Some(table) = select_table_lines(&lines) else {
        return Ok(());
    };
    if is_delimited(&lines, table, delimiter) {
        return Ok(());
    }
    let hint = if let Some(sample_widths) = derive_widths(table, &lines) {
        let measured = read_complete_lines(text, MEASURED_BYTES)?;
        let widths = derive_widths(table, &list_lines(&measured, options)).unwrap_or(sample_widths);
        if has_one_label_above_two_columns(table, &widths) {
            format!("{ONE_COLUMN_HINT}; otherwise set read_options.widths to {widths:?}")
        } else {
            format!("set read_options.widths to {widths:?}; {ONE_COLUMN_HINT}")
        }
    } else if has_equal_piece_counts(table) {
        // Characters of double width are aligned only on a screen.
        format!(
            "the columns have no fixed widths in characters, so export the file as CSV; {ONE_COLUMN_HINT}"
        )
    } else {
        return Ok(());
    };
    let message = "the columns are aligned with spaces, so the file is not CSV";
    Err(text
        .file
        .create_error(ReadErrorKind::AmbiguousLayout, message)
        .with_hint(hint))
}

/// Whether the table more likely is one column of values with a gap in them, such as the postcode `W1A  0AX`.
fn has_one_label_above_two_columns(table: &[&str], widths: &[usize]) -> bool {
    matches!((table, widths), ([label, ..], [left, right])
        if !has_wide_gap(label) && (left + 1..=left + right + 1).contains(&label.chars().count()))
}

/// Lists the lines that are not skipped. Blank lines remain.
fn list_lines<'a>(text: &'a str, options: &ReadOptions) -> Vec<&'a str> {
    let is_comment = |line: &str| {
        options
            .csv
            .comment
            .as_ref()
            .is_some_and(|prefix| line.starts_with(prefix))
    };
    split_lines(text)
        .skip(options.layout.skip.unwrap_or(0) as usize)
        .map(|(_, line)| line.trim_ascii_end())
        .filter(|line| !is_comment(line) && (line.is_empty() || !is_ruler(line)))
        .collect()
}

/// Returns the lines that would be the table: the first paragraph of rows, or else all lines.
fn select_table_lines<'a>(lines: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let count_rows =
        |paragraph: &[&str]| paragraph.iter().filter(|line| has_wide_gap(line)).count();
    let paragraphs = || lines.split(|line| line.is_empty());
    let max_row_count = paragraphs().map(count_rows).max()?;
    if max_row_count < 2 {
        return Some(lines);
    }
    // A few aligned lines among many others are metadata.
    if count_rows(lines) * 4 < lines.iter().filter(|line| !line.is_empty()).count() {
        return Some(lines);
    }
    // A title block is much shorter than a page of rows.
    paragraphs().find(|paragraph| count_rows(paragraph) * 4 > max_row_count * 3)
}

/// Whether `delimiter` separates fields, and does not just occur in some values.
fn is_delimited(lines: &[&str], table: &[&str], delimiter: &str) -> bool {
    let list_delimiter_offsets = |line: &str| -> Vec<usize> {
        let is_digit = |character: char| character.is_ascii_digit();
        let is_in_number = |offset: usize| {
            delimiter == ","
                && line[..offset].ends_with(is_digit)
                && line[offset + 1..].starts_with(is_digit)
        };
        let offsets = line.match_indices(delimiter).map(|(offset, _)| offset);
        offsets.filter(|offset| !is_in_number(*offset)).collect()
    };
    // Aligned metadata may precede a delimited table. In prose, a space follows a comma.
    let has_compact_rows = lines.array_windows().any(|[header, row]| {
        !has_wide_gap(header)
            && header.matches(delimiter).count() == row.matches(delimiter).count()
            && list_delimiter_offsets(header)
                .iter()
                .any(|offset| !header[offset + 1..].starts_with(' '))
    });
    if has_compact_rows || is_true_for_most(table, |line| line.starts_with('"')) {
        return true;
    }
    // The header of an aligned table has no delimiter, even if all its rows do.
    let mut top_rows = table.iter().take_while(|line| !line.contains(delimiter));
    let first_delimited = table.iter().find(|line| line.contains(delimiter));
    let has_aligned_header = first_delimited.is_some_and(|row| {
        has_wide_gap(row) && top_rows.any(|line| count_pieces(line) == count_pieces(row))
    });
    // A few commas in titles do not make delimiters of the commas in numbers.
    let has_compact_delimiter = |line: &str| {
        let offsets = list_delimiter_offsets(line);
        offsets
            .iter()
            .any(|offset| delimiter != "," || !line[offset + 1..].starts_with(' '))
    };
    let is_in_most_lines = || {
        let delimited_lines: Vec<_> = lines
            .iter()
            .copied()
            .filter(|line| line.contains(delimiter))
            .collect();
        is_true_for_most(&delimited_lines, |line| {
            !list_delimiter_offsets(line).is_empty()
        })
    };
    !has_aligned_header
        && is_true_for_most(lines, |line| line.contains(delimiter))
        && (lines.iter().any(|line| has_compact_delimiter(line)) || is_in_most_lines())
}

/// Blank lines do not count.
fn is_true_for_most(lines: &[&str], predicate: impl Fn(&str) -> bool) -> bool {
    let filled_lines = || lines.iter().filter(|line| !line.is_empty());
    filled_lines().filter(|line| predicate(line)).count() * 2 > filled_lines().count()
}

fn has_equal_piece_counts(table: &[&str]) -> bool {
    let piece_counts: Vec<_> = table.iter().map(|line| count_pieces(line)).collect();
    piece_counts.len() >= MIN_PATTERN_LINES
        && piece_counts[0] > 1
        && piece_counts.iter().all(|count| *count == piece_counts[0])
}
