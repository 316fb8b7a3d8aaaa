//! Finds the rows of a table's body that are totals.

use super::body::Body;
use super::cell_features::CellClass;
use super::row_features::RowFeatures;
use super::row_kind::{RowKind, RowRole};
use super::subtotal_mark::{SubtotalMark, find_subtotal_mark};
use super::sums::{Candidate, SumMatch};
use super::term_search::{TermSearch, Terms};
use super::unverified_totals::{
    can_be_name, check_for_missing_rows, resolve_unverified_totals, warn_of_unverified_total,
};
use crate::error::DiagnosticCode;
use crate::value::{TotalLabel, parse_total_label};

const UNLABELLED_TOTAL_SKIPPED: DiagnosticCode = DiagnosticCode::new("unlabelled_total_skipped");

/// The words that label a statistic under the data.
const STATISTIC_WORDS: [&str; 14] = [
    "average",
    "avg",
    "mean",
    "median",
    "min",
    "max",
    "minimum",
    "maximum",
    "count",
    "среднее",
    "durchschnitt",
    "mittelwert",
    "moyenne",
    "promedio",
];
const MAX_STATISTIC_ROWS: usize = 8;
/// First words that label a total only if the last row has them, and adds up.
const OVERALL_WORDS: [&str; 6] = ["all", "overall", "combined", "alle", "ensemble", "все"];

/// What the rows above and below say about a row.
enum Verdict {
    Data,
    /// The evidence, and the index of the first term if the terms are above.
    Total(&'static str, Option<usize>),
    /// The row has a label, and nothing adds up to it. The match is that with all rows above.
    Unverified(SumMatch),
}

/// Gives the totals of `body` their role, and records an error at one that shows that rows are missing.
pub(super) fn find_totals(body: &mut Body<'_>) {
    let mut search = TermSearch::default();
    // One marked row that is data shows that the marks are names here, as in a table of quarters.
    let mut has_marked_data = false;
    for (index, row) in body.rows.iter().enumerate() {
        if body.roles[index].is_some() {
            continue;
        }
        let mark = find_subtotal_mark(row.as_row()).filter(|_| !has_marked_data);
        let verdict = match row.total_label {
            _ if row.is_ordinary || row.as_row().parse_error().is_some() => Verdict::Data,
            Some((label, _)) => classify_labelled_row(body, &mut search, index, label),
            None => match mark.and_then(|mark| find_marked_terms(body, &search, index, mark)) {
                Some(start) => {
                    Verdict::Total("its mark, and the sums of the rows above", Some(start))
                }
                None => classify_unlabelled_row(body, &search, index),
            },
        };
        has_marked_data |= mark.is_some() && row.has_values() && matches!(verdict, Verdict::Data);
        match verdict {
            Verdict::Data if body.is_parent[index] => {}
            Verdict::Data => search.add_data_row(row),
            Verdict::Total(evidence, first_term) => {
                body.roles[index] = Some(RowRole::new(RowKind::Total, evidence));
                body.closed_ranges
                    .extend(first_term.map(|start| start..index));
                search.add_total(index);
            }
            Verdict::Unverified(sum_match) => search.add_unverified_total(index, row, sum_match),
        }
    }
    resolve_unverified_totals(body, &search);
}

fn classify_labelled_row(
    body: &mut Body<'_>,
    search: &mut TermSearch,
    index: usize,
    label: TotalLabel,
) -> Verdict {
    let row = &body.rows[index];
    let has_key = body.has_key(row);
    if label == TotalLabel::Named && has_key {
        return Verdict::Data;
    }
    let candidate = Candidate::from_row(row);
    let terms = if has_key {
        Terms::Certain
    } else if can_total_one_row(body, search, index, label) {
        Terms::Any
    } else {
        Terms::Several
    };
    // Small counts add up by chance, so a name needs more than one such column against one that differs.
    let is_like_name = (label == TotalLabel::Named
        || (label == TotalLabel::Qualified && can_be_name(body, index)))
        && !search.has_totals()
        && !row.format.has_sum_formula
        && !body.is_set_apart(index);
    let is_coincidence = |sum_match: SumMatch| is_like_name && sum_match.is_weak();
    if let Some((start, sum_match)) = search.find_terms_above(body, index, &candidate, terms) {
        if is_coincidence(sum_match) || !check_for_missing_rows(body, index, sum_match) {
            return Verdict::Data;
        }
        return Verdict::Total("its label, and the sum of the rows above", Some(start));
    }
    if search.accept_unverified_as_data(&candidate) {
        return Verdict::Total("its label, and the sum of the rows above", None);
    }
    if let Some(sum_match) = search.find_terms_below(body, index, &candidate) {
        if is_coincidence(sum_match) {
            return Verdict::Data;
        }
        return Verdict::Total("its label, and the sum of the rows below", None);
    }
    if row.format.has_sum_formula && !has_key {
        return Verdict::Total("its label, and a sum formula", None);
    }
    if label == TotalLabel::Named && is_in_summary(body, index) {
        warn_of_unverified_total(body, index);
        return Verdict::Total("its label, in a summary below the data", None);
    }
    if label == TotalLabel::Named || is_value_of_column(body, index) {
        return Verdict::Data;
    }
    Verdict::Unverified(search.compare_with_all_rows(&candidate))
}

/// Whether a row that equals the only row above it is a total. Two values of a column are equal too often.
fn can_total_one_row(
    body: &Body<'_>,
    search: &TermSearch,
    index: usize,
    label: TotalLabel,
) -> bool {
    let is_like_total = search.has_totals() || body.is_set_apart(index);
    match label {
        TotalLabel::Named => is_like_total || (index > 1 && body.rows[index - 2].is_single_text()),
        TotalLabel::Bare => {
            is_like_total || body.rows[index].is_subtotal() || body.is_last_row(index)
        }
        TotalLabel::Qualified | TotalLabel::Scoped => true,
    }
}

/// Whether only labelled rows follow, and the row lacks a cell that the data has: `Total credits`, `Total debits`.
fn is_in_summary(body: &Body<'_>, index: usize) -> bool {
    let is_labelled = |other: usize| body.rows[other].total_label.is_some();
    if index + MAX_STATISTIC_ROWS < body.data_end || !(index..body.data_end).all(is_labelled) {
        return false;
    }
    let start = (0..index)
        .rfind(|above| !is_labelled(*above))
        .map_or(0, |above| above + 1);
    let row = &body.rows[index];
    let is_missing_cell = row.cell_count() < body.typical_cell_count;
    let is_separated = body.rows[start].is_after_blank_row && !body.has_blank_rows;
    start > 0 && row.has_values() && is_missing_cell && (is_separated || body.data_end - start > 1)
}

/// Whether the label can only be a value: the row has a key, or there is nothing to sum.
fn is_value_of_column(body: &Body<'_>, index: usize) -> bool {
    let row = &body.rows[index];
    let has_amount_columns = body
        .classes
        .columns()
        .any(|column| body.classes.is_amount_column(column));
    if !has_amount_columns && row.amounts().next().is_none() {
        return true;
    }
    // A column of units or of codes is filled in a total too, so a first cell that says total outweighs it.
    let leads_row = row.total_label.is_some_and(|(_, column)| {
        column == body.first_column()
            && (!is_like_proper_name(&row.get_text(column))
                || body.is_set_apart(index)
                || body.is_last_row(index))
    });
    let is_heading = row.is_single_text() && !body.is_last_row(index);
    is_heading || body.has_date(row) || (body.has_key(row) && !leads_row)
}

/// Whether a label is like the company `Total` or the test `Bilirubin, Total`, and not `World, total`.
fn is_like_proper_name(label: &str) -> bool {
    let is_qualified = parse_total_label(label) == Some(TotalLabel::Qualified);
    !label.contains(' ') || (is_qualified && label.ends_with(" Total"))
}

/// The index of the first of the rows above that add up to a marked row.
fn find_marked_terms(
    body: &Body<'_>,
    search: &TermSearch,
    index: usize,
    mark: SubtotalMark,
) -> Option<usize> {
    let row = &body.rows[index];
    let is_sparse = row.cell_count() < body.typical_cell_count;
    let terms = match mark {
        _ if body.has_date(row) => return None,
        SubtotalMark::Asterisks if is_sparse || search.has_totals() => Terms::Any,
        SubtotalMark::Asterisks | SubtotalMark::Period => Terms::Several,
    };
    let (start, sum_match) =
        search.find_terms_above(body, index, &Candidate::from_row(row), terms)?;
    (!sum_match.is_weak()).then_some(start)
}

fn classify_unlabelled_row(body: &mut Body<'_>, search: &TermSearch, index: usize) -> Verdict {
    if is_statistic(body, search, index) {
        return Verdict::Total("the label of a statistic, below the data", None);
    }
    if is_leading_sum(body, search, index) {
        warn_of_unlabelled_total(body, index);
        return Verdict::Total("no label, and the sums of the rows below", None);
    }
    if is_overall_sum(body, search, index) {
        warn_of_unlabelled_total(body, index);
        return Verdict::Total("a label such as All, and the sums of the rows above", None);
    }
    let row = &body.rows[index];
    let has_formula = row.format.has_sum_formula;
    let is_missing_first_cell = !row.has_cell(body.first_column());
    let has_only_amounts = row
        .cells
        .iter()
        .all(|cell| !matches!(cell.class, CellClass::Word | CellClass::Date));
    let is_last = body.is_last_row(index) && body.options.layout.skip_footer.is_none();
    let is_candidate = if is_missing_first_cell {
        (has_formula || is_last || has_only_amounts)
            && !body.has_date(row)
            && !body.is_first_cell_merged(row)
    } else {
        has_formula && !body.has_key(row)
    };
    if !is_candidate {
        return Verdict::Data;
    }
    let has_no_label = is_missing_first_cell && has_only_amounts;
    let Some((start, sum_match)) =
        search.find_terms_above(body, index, &Candidate::from_row(row), Terms::Certain)
    else {
        let has_key_columns = body
            .classes
            .columns()
            .any(|column| body.is_key_column(column));
        let is_total = has_formula && has_no_label && has_key_columns;
        return if is_total {
            Verdict::Total("sum formulas, and no label", None)
        } else {
            Verdict::Data
        };
    };
    if has_formula && (has_no_label || sum_match.equal_count >= sum_match.different_count) {
        return Verdict::Total("sum formulas over the rows above", Some(start));
    }
    // A count of distinct users is less than the sum of its column, so one column may be all the evidence.
    let is_bare_last_row = is_last
        && has_no_label
        && start == 0
        && sum_match.row_count > 2
        && sum_match.exceeded_column.is_none();
    let does_add_up =
        sum_match.equal_count >= 2 || sum_match.different_count == 0 || is_bare_last_row;
    if !(is_missing_first_cell && does_add_up && (is_last || sum_match.is_conclusive())) {
        return Verdict::Data;
    }
    warn_of_unlabelled_total(body, index);
    Verdict::Total("no label, and the sums of the rows above", Some(start))
}

fn warn_of_unlabelled_total(body: &mut Body<'_>, index: usize) {
    body.warn_of_row(
        UNLABELLED_TOTAL_SKIPPED,
        index,
        "a total, because its numbers are the sums of their columns",
    );
}

/// Whether the first row has an empty first cell, and the sums of two columns.
fn is_leading_sum(body: &Body<'_>, search: &TermSearch, index: usize) -> bool {
    let row = &body.rows[index];
    index == 0
        && !row.has_cell(body.first_column())
        && search
            .find_terms_below(body, index, &Candidate::from_row(row))
            .is_some_and(|sum_match| sum_match.equal_count >= 2)
}

/// Whether the last row is like `Overall` or `All regions`, and has the sums of all rows above it.
fn is_overall_sum(body: &Body<'_>, search: &TermSearch, index: usize) -> bool {
    let row = &body.rows[index];
    if !body.is_last_row(index) || body.options.layout.skip_footer.is_some() || body.has_date(row) {
        return false;
    }
    let label = row.first_text().to_lowercase();
    let first_word = label.split_whitespace().next().unwrap_or_default();
    let sum_match = search.compare_with_all_rows(&Candidate::from_row(row));
    OVERALL_WORDS.contains(&first_word) && sum_match.has_sum() && !sum_match.is_weak()
}

/// Whether the row is an average or the like among the last rows, and is not like the data above it.
fn is_statistic(body: &Body<'_>, search: &TermSearch, index: usize) -> bool {
    let row = &body.rows[index];
    if search.data_row_count() < 2 || !has_statistic_label(row) {
        return false;
    }
    let is_below_total = body.has_kind(index - 1, RowKind::Total);
    if is_below_total && !row.has_cell(body.first_column()) {
        return true;
    }
    if index + MAX_STATISTIC_ROWS < body.data_end {
        return false;
    }
    let mut rows_below = (index + 1..body.data_end).map(|below| &body.rows[below]);
    let is_among_last =
        rows_below.all(|below| below.total_label.is_some() || has_statistic_label(below));
    let is_above_total = index + 1 < body.data_end && body.rows[index + 1].total_label.is_some();
    is_among_last
        && (is_above_total || is_below_total || body.classes.is_value_column(row.first_column()))
}

fn has_statistic_label(row: &RowFeatures) -> bool {
    let text = row.first_text().to_lowercase();
    let mut words = text
        .split(|character: char| !character.is_alphabetic())
        .filter(|word| !word.is_empty());
    // `Max Weber` is a name, and `Average price` is not.
    let is_label = match (words.next(), words.next()) {
        (Some(word), None) => STATISTIC_WORDS.contains(&word),
        (Some(word), Some(_)) => word == "average" && words.next().is_none(),
        _ => false,
    };
    row.has_values() && is_label
}
