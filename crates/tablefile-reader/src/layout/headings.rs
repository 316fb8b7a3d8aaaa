//! Finds the group rows that have a label and no numbers.

use std::collections::HashMap;

use super::body::Body;
use super::cell_features::CellClass;
use super::row_features::{RowFeatures, RowShape};
use super::row_kind::{RowKind, RowRole};

/// A shorter word in capitals is a heading only if there are others.
const MIN_CAPITALIZED_CHARS: usize = 8;
/// Words in capitals that are all this short are acronyms, however many there are.
const MAX_ACRONYM_CHARS: usize = 4;
/// The endings of a label that goes on in the next row.
const OPEN_ENDINGS: [&str; 10] = [
    ",", "-", "&", " and", " of", " or", " for", " the", " in", " to",
];

/// What most data rows have in common.
struct DataStyle {
    is_bold: bool,
    is_capitalized: bool,
    /// Whether the rows have values, so that a row with none is unusual.
    has_values: bool,
    /// Whether several of the candidates are in capitals.
    has_capitalized_headings: bool,
    candidate_count: usize,
    /// The index of the total that closes each candidate's rows, where that is evidence.
    closing_totals: HashMap<usize, usize>,
}

/// Gives such rows their role, where there is evidence of grouping.
pub(super) fn find_headings(body: &mut Body<'_>) {
    let is_candidate =
        |index: &usize| body.roles[*index].is_none() && has_heading_shape(body, &body.rows[*index]);
    let candidates: Vec<_> = (0..body.data_end).filter(is_candidate).collect();
    if candidates.is_empty() {
        return;
    }
    let style = DataStyle::from_body(body, &candidates);
    let mut undecided = Vec::new();
    for &index in &candidates {
        if let Some(evidence) = find_heading_evidence(body, index, &style) {
            body.roles[index] = Some(RowRole::new(RowKind::Group, evidence));
        } else if style.has_values && is_above_data(body, index) && !is_part_of_label(body, index) {
            undecided.push(index);
        }
    }

    let is_group = |index: &&usize| body.roles[**index].is_some();
    if undecided.len() <= candidates.iter().filter(is_group).count() {
        for index in undecided {
            body.roles[index] = Some(RowRole::new(
                RowKind::Group,
                "no values, like the other group rows",
            ));
        }
        return;
    }
    undecided.retain(|index| {
        *index == 0 || body.rows[*index].is_after_blank_row || body.roles[*index - 1].is_some()
    });
    let is_unusual =
        undecided.len() > 1 || (undecided != [0] && body.classes.value_columns().count() > 3);
    if is_unusual && !body.has_blank_rows {
        for index in undecided {
            body.roles[index] = Some(RowRole::new(
                RowKind::Group,
                "no values, and a blank row or a total above it",
            ));
        }
    }
}

impl DataStyle {
    fn from_body(body: &Body<'_>, candidates: &[usize]) -> Self {
        let is_data = |index: &usize| {
            body.roles[*index].is_none() && candidates.binary_search(index).is_err()
        };
        let data_rows: Vec<_> = (0..body.data_end)
            .filter(is_data)
            .map(|index| &body.rows[index])
            .collect();
        let is_common = |has_feature: fn(&RowFeatures) -> bool| {
            3 * data_rows.iter().filter(|row| has_feature(row)).count() > data_rows.len()
        };
        let mut closing_totals: HashMap<_, _> = body.pair_headings_with_totals().collect();
        // The total of the whole table closes its first row too, unless the total names that row.
        if closing_totals.len() == 1 {
            closing_totals.retain(|heading, total| {
                let label = body.rows[*heading].first_text().to_lowercase();
                !body.is_last_row(*total)
                    || body.rows[*total]
                        .join_texts()
                        .to_lowercase()
                        .contains(&label)
            });
        }
        let mut capitalized = candidates
            .iter()
            .map(|index| &body.rows[*index])
            .filter(|row| is_capitalized(row));
        Self {
            is_bold: is_common(|row| row.format.is_bold),
            is_capitalized: is_common(is_capitalized),
            has_values: body.has_value_columns() && !is_common(|row| !row.has_values()),
            has_capitalized_headings: capitalized.clone().count() > 1
                && capitalized.any(|row| row.first_text().chars().count() > MAX_ACRONYM_CHARS),
            candidate_count: candidates.len(),
            closing_totals,
        }
    }
}

fn has_heading_shape(body: &Body<'_>, row: &RowFeatures) -> bool {
    let column = row.first_column();
    let is_label = match row.cells[0].class {
        CellClass::Word => true,
        CellClass::Period => !body.classes.is_value_column(column),
        _ => false,
    };
    // Text alone in a later column of text goes on from the row above.
    let is_name_column = |column: u32| {
        body.classes.get_class(column) == Some(CellClass::Word)
            && body.classes.is_dense_column(column)
    };
    let is_in_later_column =
        !body.classes.is_value_column(column) && (0..column).any(is_name_column);
    let has_code = row.shape == RowShape::KeyValue
        && !row.has_values()
        && body.classes.value_columns().count() > 1;
    // A short line that starts with a value, or has another delimiter in it, is a damaged row.
    let text = row.first_text();
    let is_damaged = row.as_row().parse_error().is_some()
        || (body.is_malformed(row)
            && (text.contains([';', '|', '\t'])
                || text.starts_with(|character: char| character.is_ascii_digit())));
    let is_parsed = !row.is_ordinary && !is_damaged;
    (row.shape == RowShape::Single || has_code) && is_label && !is_in_later_column && is_parsed
}

fn find_heading_evidence(body: &Body<'_>, index: usize, style: &DataStyle) -> Option<&'static str> {
    let row = &body.rows[index];
    let next = body.rows.get(index + 1)?;
    let text = row.first_text();
    let without_footnote_mark = text.trim_end_matches(|character: char| {
        character.is_ascii_digit() || " \\/*,".contains(character)
    });
    let is_next_in_later_column = next.first_column() > row.first_column()
        && !body.classes.is_value_column(next.first_column());
    let evidence = if without_footnote_mark.ends_with([':', '：', '—'])
        || without_footnote_mark.ends_with("--")
    {
        "a colon"
    } else if row.cell_count() > 1 || body.is_merged_across(row) {
        "a cell merged across the table"
    } else if body.has_kind(index + 1, RowKind::RepeatedHeader) {
        "its position, above a repeated header"
    } else if next.format.outline_level > row.format.outline_level {
        "an outline level"
    } else if style.has_values && style.closing_totals.contains_key(&index) {
        "a total that closes it"
    } else if is_part_of_label(body, index) {
        return None;
    } else if next.format.indent > row.format.indent
        || (style.has_values && is_next_in_later_column)
    {
        "the indent of the rows under it"
    } else if row.format.is_bold && !style.is_bold {
        "bold type"
    } else if body.classes.is_value_column(row.first_column())
        && (style.candidate_count > 1 || (index == 0 && body.options.layout.header_rows.is_none()))
    {
        "text alone in a column of values"
    } else if style.has_values
        && !style.is_capitalized
        && is_capitalized(row)
        && (style.has_capitalized_headings || text.chars().count() >= MIN_CAPITALIZED_CHARS)
    {
        "capital letters"
    } else {
        return None;
    };
    Some(evidence)
}

/// Whether the label is in capitals, apart from any unit in brackets.
fn is_capitalized(row: &RowFeatures) -> bool {
    let text = row.first_text();
    let label = text.split('(').next().unwrap_or_default();
    label.contains(char::is_uppercase) && !label.contains(char::is_lowercase)
}

/// Whether a row of several cells follows, directly or below one more label.
fn is_above_data(body: &Body<'_>, index: usize) -> bool {
    (index + 1..body.data_end)
        .take(2)
        .any(|below| body.rows[below].is_wide() || body.rows[below].has_values())
}

/// Whether the text is a line of a long label that takes several rows, as in tables that were typed for print.
fn is_part_of_label(body: &Body<'_>, index: usize) -> bool {
    let row = &body.rows[index];
    let continues = |upper: &RowFeatures, lower: &RowFeatures| {
        let text = upper.first_text();
        let is_mid_sentence =
            text.contains(char::is_uppercase) && lower.first_text().starts_with(char::is_lowercase);
        let is_adjacent = !lower.is_after_blank_row && lower.first_column() == upper.first_column();
        is_adjacent
            && text.contains(' ')
            && (is_mid_sentence || OPEN_ENDINGS.iter().any(|ending| text.ends_with(ending)))
    };
    let next = body
        .rows
        .get(index + 1)
        .filter(|next| next.is_wide() || !next.first_text().contains(':'));
    next.is_some_and(|next| continues(row, next))
        || (index > 0
            && row.first_text().starts_with(char::is_lowercase)
            && continues(&body.rows[index - 1], row))
}
