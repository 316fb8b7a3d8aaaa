//! Derives the widths of aligned columns from the character positions that their values occupy.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::profile::is_typed_text;

/// No report has longer lines.
const MAX_LINE_CHARS: usize = 1 << 14;
/// Single spaces are evidence of columns only in this many lines.
const MIN_SINGLE_SPACED_LINES: usize = 3;

/// For each character position, whether any line has text there.
#[derive(Clone, Default)]
struct Occupancy(Vec<bool>);

/// Consecutive positions that the header or the rows occupy.
struct ColumnSpan {
    positions: Range<usize>,
    has_name: bool,
    has_values: bool,
}

/// Counts the parts of `line` that two or more spaces separate.
pub(super) fn count_pieces(line: &str) -> usize {
    line.split("  ")
        .filter(|piece| !piece.trim_ascii().is_empty())
        .count()
}

/// Returns `None` unless `table` has two or more aligned columns. The widths also fit the rows among `all_lines`.
pub(super) fn derive_widths(table: &[&str], all_lines: &[&str]) -> Option<Vec<usize>> {
    let (header, rows) =
        select_widely_spaced_lines(table).or_else(|| select_single_spaced_lines(table))?;
    let names = Occupancy::from_lines(&[header]);
    let mut values = Occupancy::from_lines(&rows);
    let typical_spans = list_spans(&names, &values);
    if typical_spans.len() < 2 {
        return None;
    }
    // Longer values narrow the gaps. A line that closes a gap is a title or a note.
    let fits_columns = |line: &str| {
        let line = Occupancy::from_lines(&[line]);
        let mut gaps = typical_spans
            .array_windows()
            .map(|[left, right]| left.positions.end..right.positions.start);
        gaps.all(|mut gap| gap.any(|position| !line.is_occupied(position)))
    };
    let last_start = typical_spans.last()?.positions.start;
    let mut follows_blank_line = false;
    for line in all_lines.iter().skip_while(|line| **line != header) {
        // A row whose values fill their columns has only single spaces, as a note has.
        let is_row =
            count_pieces(line) > 1 || (!follows_blank_line && line.chars().count() > last_start);
        if is_row && *line != header && fits_columns(line) {
            values.add_line(line);
        }
        follows_blank_line = line.is_empty();
    }

    let spans = list_spans(&names, &values);
    let mut widths = Vec::new();
    let mut start = 0;
    for [left, right] in spans.array_windows() {
        // Text grows to the right and numbers to the left, so neither column gets all the spare positions.
        let is_left_aligned = rows.iter().all(|row| {
            row.chars()
                .nth(right.positions.start)
                .is_some_and(|character| character != ' ')
        });
        let end = if is_left_aligned && names.is_occupied(right.positions.start) {
            right.positions.start
        } else {
            left.positions.end.midpoint(right.positions.start + 1)
        };
        widths.push(end - start);
        start = end;
    }
    widths.push(spans.last()?.positions.end - start);
    (widths.len() > 1).then_some(widths)
}

/// Returns the first line of the table, and the lines below it that have the most common number of pieces.
fn select_widely_spaced_lines<'a>(table: &[&'a str]) -> Option<(&'a str, Vec<&'a str>)> {
    let mut line_counts = BTreeMap::new();
    for line in table {
        *line_counts.entry(count_pieces(line)).or_insert(0) += 1;
    }
    let narrow_count = line_counts.get(&1).copied().unwrap_or(0);
    let wide_counts = line_counts.split_off(&2);
    let wide_count: usize = wide_counts.values().sum();
    if wide_count < 2 || wide_count * 2 < narrow_count {
        return None;
    }
    let (piece_count, _) = wide_counts
        .into_iter()
        .max_by_key(|(_, line_count)| *line_count)?;
    let first_index = table
        .iter()
        .position(|line| count_pieces(line) == piece_count)?;
    let mut rows: Vec<_> = table[first_index + 1..]
        .iter()
        .copied()
        .filter(|line| count_pieces(line) == piece_count)
        .collect();
    // Names are often longer than their values, so that single spaces separate some of them.
    let first_line = table[first_index];
    let first_words = || first_line.split_ascii_whitespace();
    let header = table[..first_index]
        .iter()
        .rev()
        .take_while(|line| !line.is_empty())
        .find(|line| !line.split_ascii_whitespace().any(is_typed_text));
    if let Some(header) = header
        && (rows.is_empty() || first_words().any(is_typed_text))
    {
        let mut all_rows = rows.clone();
        all_rows.push(first_line);
        let spans = list_spans(
            &Occupancy::from_lines(&[header]),
            &Occupancy::from_lines(&all_rows),
        );
        if spans.len() >= piece_count
            && spans.iter().filter(|span| span.has_name).count() >= piece_count
        {
            return Some((header, all_rows));
        }
    }
    if rows.is_empty() {
        rows.extend(
            table[first_index + 1..]
                .iter()
                .filter(|line| count_pieces(line) > 1),
        );
    }
    (!rows.is_empty()).then_some((first_line, rows))
}

/// Accepts a line of names above rows that all have a number or a date, and as many words.
fn select_single_spaced_lines<'a>(table: &[&'a str]) -> Option<(&'a str, Vec<&'a str>)> {
    let lines: Vec<_> = table
        .iter()
        .copied()
        .filter(|line| !line.is_empty())
        .collect();
    let (header, rows) = lines.split_first()?;
    let count_words = |line: &str| line.split_ascii_whitespace().count();
    let has_typed_word = |line: &str| line.split_ascii_whitespace().any(is_typed_text);
    let is_table = lines.len() >= MIN_SINGLE_SPACED_LINES
        && !has_typed_word(header)
        && rows.iter().all(|row| {
            count_words(row) == count_words(header) && has_typed_word(row) && !is_typed_text(row)
        });
    is_table.then(|| (*header, rows.to_vec()))
}

/// Lists the columns. A gap inside every value, or inside a name, separates none.
fn list_spans(names: &Occupancy, values: &Occupancy) -> Vec<ColumnSpan> {
    let is_occupied = |position| names.is_occupied(position) || values.is_occupied(position);
    let mut spans: Vec<ColumnSpan> = Vec::new();
    let length = names.0.len().max(values.0.len());
    let mut start = 0;
    while let Some(first) = (start..length).find(|position| is_occupied(*position)) {
        start = (first..length)
            .find(|position| !is_occupied(*position))
            .unwrap_or(length);
        let span = ColumnSpan {
            positions: first..start,
            has_name: (first..start).any(|position| names.is_occupied(position)),
            has_values: (first..start).any(|position| values.is_occupied(position)),
        };
        match spans.last_mut() {
            Some(left) if left.is_continued_by(&span) => {
                left.positions.end = start;
                left.has_name |= span.has_name;
                left.has_values |= span.has_values;
            }
            _ => spans.push(span),
        }
    }
    spans
}

impl ColumnSpan {
    fn is_continued_by(&self, right: &Self) -> bool {
        if right.positions.start - self.positions.end == 1 {
            !(self.has_name && self.has_values && right.has_name && right.has_values)
        } else {
            // A name on the left of its column, above numbers on the right.
            !self.has_values && !right.has_name
        }
    }
}

impl Occupancy {
    fn from_lines(lines: &[&str]) -> Self {
        let mut occupancy = Self::default();
        for line in lines {
            occupancy.add_line(line);
        }
        occupancy
    }

    /// A single space between words may be a gap, so only the words count.
    fn add_line(&mut self, line: &str) {
        for (position, character) in line.chars().take(MAX_LINE_CHARS).enumerate() {
            if position == self.0.len() {
                self.0.push(false);
            }
            self.0[position] |= character != ' ';
        }
    }

    fn is_occupied(&self, position: usize) -> bool {
        self.0.get(position) == Some(&true)
    }
}
