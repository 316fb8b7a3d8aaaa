//! Finds the notes below a table's data.

use super::body::Body;
use super::cell_features::CellClass;
use super::note_text::{
    is_marked_footnote, is_sentence, is_title_case, parse_row_count, starts_like_note,
};
use super::row_features::{RowFeatures, RowShape};
use super::row_kind::{RowKind, RowRole};
use crate::value::TotalLabel;

/// The most sparse rows, such as those of a calculation, that are notes although they have values.
const MAX_APPENDIX_ROWS: usize = 30;
/// A first cell of more words reads like the data only if the data has as long ones, and no blank row is above it.
const MAX_NAME_WORDS: usize = 2;

/// Gives the notes their role, and sets `body.data_end` to the first.
pub(super) fn find_notes(body: &mut Body<'_>) {
    let rows = body.rows;
    let mut start = rows.len();
    while start > 0 && (body.roles[start - 1].is_some() || !is_like_data(body, &rows[start - 1])) {
        start -= 1;
    }
    start = find_appendix(body, start).unwrap_or(start);
    let labels = rows[..start].iter().filter(|row| row.is_wide());
    let max_label_chars = labels
        .map(|row| row.first_text().chars().count())
        .max()
        .unwrap_or(0);
    let mut is_in_notes = false;
    for index in start..rows.len() {
        if body.roles[index].is_some() {
            continue;
        }
        let evidence = match find_note_evidence(body, index, max_label_chars) {
            Some(evidence) => evidence,
            None if is_in_notes => "its position, below a note",
            None => continue,
        };
        is_in_notes = true;
        body.data_end = body.data_end.min(index);
        body.roles[index] = Some(RowRole::new(RowKind::Note, evidence));
    }
}

/// Whether a row is data or a total wherever it stands.
fn is_like_data(body: &Body<'_>, row: &RowFeatures) -> bool {
    if row.is_ordinary || row.as_row().parse_error().is_some() {
        return true;
    }
    if body.is_malformed(row) || parse_row_count(row).is_some() {
        return false;
    }
    let fit = body.classes.compare_row(row);
    let mismatch_count = fit.word_count + fit.conflict_count;
    let value_count = fit.value_count + fit.period_count;
    match row.shape {
        _ if row.total_label.is_some() && value_count > 0 => true,
        RowShape::Ruler => false,
        RowShape::Single => value_count > 0 && row.first_column() == body.first_column(),
        RowShape::KeyValue => {
            body.has_only_key_values || (value_count > 0 && !row.is_after_blank_row)
        }
        RowShape::Wide if !body.has_value_columns() => !starts_like_note(&row.first_text()),
        RowShape::Wide if is_marked_footnote(row) && fit.word_count > 0 => false,
        RowShape::Wide => {
            let is_full = row.cell_count() > 2 && 2 * row.cell_count() > body.typical_cell_count;
            value_count > mismatch_count || (is_full && value_count > 0)
        }
    }
}

/// Finds the first of the sparse rows, such as a calculation, that a note or the last total cuts off from the data.
fn find_appendix(body: &Body<'_>, notes_start: usize) -> Option<usize> {
    let rows = &body.rows[..notes_start];
    let is_full = |row: &RowFeatures| {
        let fit = body.classes.compare_row(row);
        row.is_ordinary || 3 * (fit.value_count + fit.period_count) > 2 * body.typical_value_count
    };
    let is_bare_total = |row: &RowFeatures| {
        row.total_label
            .is_some_and(|(label, _)| label == TotalLabel::Bare)
    };
    let tail_start = rows.iter().rposition(is_full)? + 1;
    if rows.len() - tail_start > MAX_APPENDIX_ROWS {
        return None;
    }
    (tail_start..rows.len()).find(|&index| {
        let has_total_below = rows[index..]
            .iter()
            .any(|row| is_bare_total(row) && row.first_column() == body.first_column());
        let is_below_last_total =
            is_bare_total(&rows[index - 1]) && !rows[index - 1].is_subtotal() && !has_total_below;
        rows[index].is_after_blank_row
            && ((is_below_last_total && body.typical_value_count > 2)
                || starts_like_note(&rows[index].first_text()))
    })
}

/// Why one of the last rows is a note; `None` if it may be sparse or truncated data.
fn find_note_evidence(
    body: &Body<'_>,
    index: usize,
    max_label_chars: usize,
) -> Option<&'static str> {
    let row = &body.rows[index];
    let text = row.first_text();
    let fit = body.classes.compare_row(row);
    let above = index.checked_sub(1).map(|above| &body.rows[above]);
    let is_below_end = above.is_some_and(|above| {
        above.shape == RowShape::Ruler || (above.total_label.is_some() && above.has_values())
    });
    let is_separated = row.is_after_blank_row || is_below_end;
    let word_count = text.split_whitespace().count();
    let is_short = body.is_malformed(row) && row.field_count() < body.header.field_count;
    let has_placeholders = row.cells[1..]
        .iter()
        .any(|cell| cell.class == CellClass::Symbol);
    // The first cell is like those above, and no other cell contradicts its column.
    let reads_like_data = row.first_column() == body.first_column()
        && fit.word_count + fit.conflict_count == 0
        && (text.chars().count() <= max_label_chars * 3 / 2 || fit.value_count > 0)
        && (word_count <= MAX_NAME_WORDS || row.cell_count() > 1 || !is_separated);
    let starts_in_value_column =
        body.classes.is_value_column(row.first_column()) && fit.value_count == 0;
    let has_misplaced_text =
        fit.word_count > 0 && (is_separated || row.cell_count() == 1 || starts_in_value_column);
    let has_short_comment = row.last_column() == body.first_column() + 1
        && !is_below_end
        && !is_sentence(&row.get_text(row.last_column()));
    let is_name_with_comment = reads_like_first_cell(body, row, max_label_chars)
        && (body.has_blank_rows || has_short_comment);

    let evidence = if parse_row_count(row).is_some() {
        "a count of rows"
    } else if starts_like_note(&text)
        || (row.shape == RowShape::KeyValue && (is_separated || fit.value_count == 0))
    {
        "the wording of a note"
    } else if is_like_data(body, row) {
        "few values, below the last total"
    } else if is_marked_footnote(row) && fit.word_count > 0 {
        "a footnote's mark"
    } else if row.shape == RowShape::Single && row.cell_count() > 1 {
        "a cell merged across the table"
    } else if !is_separated && may_be_cut_in_value(body, row) {
        return None;
    } else if has_misplaced_text && !is_name_with_comment {
        "text in a column of values"
    } else if row.cell_count() == 1
        && !body.has_value_columns()
        && row.first_column() > body.first_column()
    {
        return None;
    } else if row.cell_count() == 1
        && (body.has_value_columns() || body.typical_cell_count > 2)
        && is_sentence(&text)
    {
        "the wording of a sentence"
    } else if is_below_end && fit.value_count == 0 && !has_placeholders {
        "no values, below a total or a line"
    } else if is_separated && row.cell_count() == 1 && is_above_sentence(body, index) {
        "its position, above a note"
    } else if reads_like_data {
        return None;
    } else if is_short || (body.is_malformed(row) && is_separated && fit.value_count == 0) {
        "another number of fields, and unlike the rows above"
    } else if is_separated && fit.value_count == 0 && !has_placeholders {
        "no values, and a blank row above it"
    } else if row.cell_count() == 1 && word_count > 3 && !can_be_sparse_data(body, index) {
        "a sentence, longer than the values above it"
    } else {
        return None;
    };
    Some(evidence)
}

/// Whether a long text directly under the data is a name, or is as sparse as some of the data.
fn can_be_sparse_data(body: &Body<'_>, index: usize) -> bool {
    let row = &body.rows[index];
    let is_sparse_data = |[above, other]: &[RowFeatures; 2]| {
        above.is_wide()
            && other.is_single_text()
            && !other.is_after_blank_row
            && other.format == above.format
    };
    let is_declared_data = body.options.layout.skip_footer == Some(0)
        || body.source.formatting.is_in_table_body(row.number);
    row.first_column() == body.first_column()
        && !row.is_after_blank_row
        && !body.is_malformed(row)
        && (is_declared_data
            || is_title_case(&row.first_text())
            || body.rows[..index].array_windows().any(is_sparse_data))
}

fn is_above_sentence(body: &Body<'_>, index: usize) -> bool {
    body.rows
        .get(index + 1)
        .is_some_and(|below| !below.is_after_blank_row && is_sentence(&below.first_text()))
}

/// Whether a short line ends in the first digits of a number or a date.
fn may_be_cut_in_value(body: &Body<'_>, row: &RowFeatures) -> bool {
    let text = row.get_text(row.last_column());
    body.is_malformed(row)
        && (body.classes.is_value_column(row.last_column()) || body.typical_cell_count == 0)
        && text.starts_with(|character: char| character.is_ascii_digit())
        && !text.contains(char::is_alphabetic)
}

/// Whether a row of several cells starts with a name like those above it.
fn reads_like_first_cell(body: &Body<'_>, row: &RowFeatures, max_label_chars: usize) -> bool {
    row.cell_count() > 1
        && row.first_column() == body.first_column()
        && body.classes.get_class(row.first_column()) == Some(CellClass::Word)
        && row.first_text().chars().count() <= max_label_chars
}
