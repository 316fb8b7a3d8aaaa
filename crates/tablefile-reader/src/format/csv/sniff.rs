//! Infers the delimiter from the start of the file.

use super::dialect::CsvDialect;
use super::row_tally::RowTally;
use super::sample::CsvSample;
use super::tokenizer::tokenize_text;
use crate::cell::{Cell, Row};
use crate::options::{CsvOptions, ReadOptions};
use crate::profile::is_typed_text;

/// How many rows are examined for typed values.
const SAMPLE_ROW_COUNT: usize = 20;
/// On a tie the later one wins, because commas are the most likely to occur inside values.
const CANDIDATE_DELIMITERS: [&str; 4] = [",", "|", ";", "\t"];
/// The weight of a header above values, in lines: enough for a short table to outweigh titles
/// that contain commas.
const HEADER_WEIGHT: usize = 5;

/// How well a dialect parses the sample as a table. A greater score is better.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct DialectScore {
    /// `line_count`, plus [`HEADER_WEIGHT`] if one of those lines is a header.
    weight: usize,
    /// The number of lines of the well-formed rows that have the most common field count. Lines
    /// count, because a wrong delimiter makes a row of each line of a quoted field.
    line_count: usize,
    /// How many of a thousand fields are numbers, dates or other typed values.
    typed_per_mille: usize,
}

/// Returns `base` with the delimiter that the options set, that a `sep=` line declares, or that
/// parses `sample` best.
pub(super) fn sniff_delimiter(
    sample: &CsvSample,
    mut base: CsvDialect,
    options: &CsvOptions,
) -> CsvDialect {
    let sep_line_delimiter = parse_sep_line(sample.get_first_line(&base));
    base.has_sep_line = sep_line_delimiter.is_some();
    if let Some(delimiter) = options.delim.as_deref().or(sep_line_delimiter) {
        return base.with_delimiter(delimiter);
    }
    let best = CANDIDATE_DELIMITERS
        .into_iter()
        .filter(|delimiter| {
            sample.text.contains(delimiter) && is_available_delimiter(&base, delimiter)
        })
        .filter_map(|delimiter| {
            let dialect = sample.sniff_quoting(&base.with_delimiter(delimiter), options);
            Some((delimiter, score_dialect(sample, &dialect)?))
        })
        .max_by(|(_, left), (_, right)| left.cmp(right));
    match best {
        Some((delimiter, _)) => base.with_delimiter(delimiter),
        // The file has one column.
        None if is_available_delimiter(&base, &base.delimiter) => base,
        None => base.with_delimiter("\t"),
    }
}

/// Returns the default dialect with every configured option but the delimiter applied.
pub(super) fn create_base_dialect(options: &ReadOptions) -> CsvDialect {
    let default = CsvDialect::default();
    let quote = options.csv.quote.unwrap_or(default.quote);
    CsvDialect {
        quote,
        escape: options
            .csv
            .escape
            .flatten()
            .filter(|escape| Some(*escape) != quote),
        comment_prefix: options.csv.comment.clone(),
        line_terminator: options.csv.new_line,
        skipped_line_count: options.layout.skip.unwrap_or(0),
        ..default
    }
}

/// Whether `delimiter` differs from the quote and the line terminator.
fn is_available_delimiter(dialect: &CsvDialect, delimiter: &str) -> bool {
    ![dialect.quote, dialect.line_terminator].contains(&Some(delimiter.as_bytes()[0]))
}

/// Returns the delimiter that a line such as `sep=;` declares.
fn parse_sep_line(line: &str) -> Option<&str> {
    let (key, value) = line.trim_matches('"').split_at_checked(4)?;
    let delimiter = value.get(..value.chars().next()?.len_utf8())?;
    let is_declaration =
        key.eq_ignore_ascii_case("sep=") && value.trim_start_matches(delimiter).trim().is_empty();
    is_declaration.then_some(delimiter)
}

/// Returns `None` if the sample is no table of several columns in `dialect`.
fn score_dialect(sample: &CsvSample, dialect: &CsvDialect) -> Option<DialectScore> {
    let tokenized = tokenize_text(&sample.text, 1, dialect);
    let rows = sample.select_candidate_rows(&tokenized, dialect);
    let field_count = RowTally::from_rows(rows.iter().copied(), dialect).common_field_count()?;
    let consistent_rows: Vec<_> = rows
        .iter()
        .copied()
        .filter(|row| row.line.field_count == field_count && row.parse_error().is_none())
        .collect();
    let has_header = (0..consistent_rows.len().min(SAMPLE_ROW_COUNT))
        .any(|index| is_header_row(consistent_rows[index], &consistent_rows[index + 1..]));
    if !has_header && is_single_column(&rows) {
        return None;
    }
    let cells: Vec<_> = consistent_rows
        .iter()
        .take(SAMPLE_ROW_COUNT)
        .flat_map(|row| row.cells())
        .collect();
    let typed_count = cells
        .iter()
        .filter(|(_, cell)| is_typed_cell(*cell))
        .count();
    let line_count = consistent_rows
        .iter()
        .map(|row| row.line.extra_line_count as usize + 1)
        .sum();
    Some(DialectScore {
        weight: line_count + if has_header { HEADER_WEIGHT } else { 0 },
        line_count,
        typed_per_mille: typed_count * 1000 / cells.len().max(1),
    })
}

/// Whether the delimiter only occurs in a few values of a single column. `rows` is not empty.
fn is_single_column(rows: &[Row<'_>]) -> bool {
    if rows[0].line.field_count >= 2 {
        return false;
    }
    let mut multi_field_count = 0;
    let mut single_field_count = 0;
    for row in rows.iter().skip_while(|row| row.line.field_count < 2) {
        if row.line.field_count >= 2 {
            multi_field_count += 1;
        } else {
            single_field_count += 1;
        }
    }
    multi_field_count < single_field_count || (multi_field_count == 1 && rows.len() > 3)
}

fn is_typed_cell(cell: Cell<'_>) -> bool {
    cell.as_text().is_some_and(is_typed_text)
}

/// Whether `cell` is untyped text that contains no candidate delimiter other than a comma.
fn is_column_name(cell: Cell<'_>) -> bool {
    !is_typed_cell(cell)
        && !CANDIDATE_DELIMITERS[1..]
            .iter()
            .any(|delimiter| cell.to_text().contains(delimiter))
}

/// Whether `row` consists of column names, directly above rows that mostly have typed values.
fn is_header_row(row: Row<'_>, rows_below: &[Row<'_>]) -> bool {
    let rows_below = &rows_below[..rows_below.len().min(SAMPLE_ROW_COUNT)];
    let is_adjacent = rows_below
        .first()
        .is_some_and(|next| next.number == row.last_line() + 1);
    if !is_adjacent || !row.cells().all(|(_, cell)| is_column_name(cell)) {
        return false;
    }
    let typed_row_count = rows_below
        .iter()
        .filter(|row| row.cells().any(|(_, cell)| is_typed_cell(cell)))
        .count();
    typed_row_count * 2 > rows_below.len()
}
