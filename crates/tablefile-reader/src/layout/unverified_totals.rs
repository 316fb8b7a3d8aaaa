//! Decides what becomes of a labelled row that the other rows do not add up to.

use super::body::Body;
use super::row_kind::{RowKind, RowRole};
use super::sums::{Candidate, SumMatch};
use super::term_search::TermSearch;
use crate::cell::Cell;
use crate::error::{DiagnosticCode, ReadErrorKind};
use crate::options::TotalsMode;
use crate::value::TotalLabel;

const TOTAL_NOT_VERIFIED: DiagnosticCode = DiagnosticCode::new("total_not_verified");

/// How far from a row its neighbours are, when its amounts are compared with theirs.
const MAX_NEIGHBOR_DISTANCE: usize = 100;

enum Resolution {
    Data,
    Skip(&'static str),
    SkipWithWarning(&'static str),
    Error,
}

pub(super) fn resolve_unverified_totals(body: &mut Body<'_>, search: &TermSearch) {
    let is_data =
        |index: &usize| body.roles[*index].is_none() && body.rows[*index].total_label.is_none();
    let last_data_index = (0..body.data_end).rfind(is_data);
    for &(index, sum_match) in &search.unverified {
        let is_trailing = last_data_index.is_none_or(|last| index > last);
        let evidence = match choose_resolution(body, index, sum_match, is_trailing, search) {
            Resolution::Data => continue,
            Resolution::Skip(evidence) => evidence,
            Resolution::SkipWithWarning(evidence) => {
                warn_of_unverified_total(body, index);
                evidence
            }
            Resolution::Error => {
                let first_column = body.rows[index].amounts().next().map(|cell| cell.column);
                let reason = match sum_match.exceeded_column.or(first_column) {
                    Some(column) if !has_uncalculated_formula(body, index) => {
                        format!(
                            "no column adds up to it, such as {}",
                            body.describe_column(column)
                        )
                    }
                    _ => "its formulas have no stored values".to_owned(),
                };
                record_mismatch(body, index, &reason);
                "its label"
            }
        };
        body.roles[index] = Some(RowRole::new(RowKind::Total, evidence));
    }
}

pub(super) fn warn_of_unverified_total(body: &mut Body<'_>, index: usize) {
    body.warn_of_row(
        TOTAL_NOT_VERIFIED,
        index,
        "a total, though the rows do not add up to it",
    );
}

fn choose_resolution(
    body: &Body<'_>,
    index: usize,
    sum_match: SumMatch,
    is_trailing: bool,
    search: &TermSearch,
) -> Resolution {
    let row = &body.rows[index];
    let layout = &body.options.layout;
    let is_leading = sum_match.row_count == 0 && !is_trailing;
    if is_trailing && layout.skip_footer == Some(0) {
        return Resolution::Data;
    }
    if !is_trailing && !search.has_totals() && !row.is_subtotal() {
        let is_table_of_rates = search.unverified[0].1.row_count == 0;
        let is_like_other_rows =
            !is_leading && can_be_name(body, index) && !body.is_set_apart(index);
        if is_like_other_rows || (is_table_of_rates && is_overall_rate(body, index)) {
            return Resolution::Data;
        }
    }
    if layout.totals != TotalsMode::Verify {
        return Resolution::Skip("its label");
    }
    let has_nothing_to_check =
        !is_trailing || (sum_match.different_count == 0 && !has_uncalculated_formula(body, index));
    if Candidate::from_row(row).is_all_zero() && has_nothing_to_check {
        return Resolution::Skip("its label, and no amounts");
    }
    let is_scoped = row
        .total_label
        .is_some_and(|(label, _)| label == TotalLabel::Scoped);
    if is_leading || (is_trailing && is_scoped) {
        return Resolution::SkipWithWarning(
            "its label, where a total may cover more than the rows shown",
        );
    }
    if is_trailing || (sum_match.exceeded_column.is_some() && closes_rows_above(body, index)) {
        return Resolution::Error;
    }
    Resolution::SkipWithWarning("its label, in a row that is set apart from the data")
}

/// Records an error if a last row exceeds the sum of one column, though another adds up. Returns false if the
/// options make such a row data.
pub(super) fn check_for_missing_rows(
    body: &mut Body<'_>,
    index: usize,
    sum_match: SumMatch,
) -> bool {
    let layout = &body.options.layout;
    let is_scoped = body.rows[index]
        .total_label
        .is_some_and(|(label, _)| label == TotalLabel::Scoped);
    let Some(column) = sum_match
        .exceeded_column
        .filter(|_| body.is_last_row(index) && !is_scoped)
    else {
        return true;
    };
    if layout.skip_footer == Some(0) {
        return false;
    }
    if layout.totals == TotalsMode::Verify {
        let reason = format!(
            "it exceeds the sum of column {}",
            body.describe_column(column)
        );
        record_mismatch(body, index, &reason);
    }
    true
}

/// Whether the label may be the name of a company or a product: `Total`, `Colgate Total`.
pub(super) fn can_be_name(body: &Body<'_>, index: usize) -> bool {
    let row = &body.rows[index];
    row.total_label.is_some_and(|(_, column)| {
        let text = row.get_text(column).to_lowercase();
        text.ends_with("total") && !text.contains([',', ':', '-']) && !text.starts_with("grand")
    })
}

/// Whether each of the row's amounts is within those of the rows around it. Such a row sums nothing: it is a rate
/// for the whole, which cannot be computed from the other rows.
fn is_overall_rate(body: &Body<'_>, index: usize) -> bool {
    let end = body.rows.len().min(index + MAX_NEIGHBOR_DISTANCE);
    let nearby = &body.rows[index.saturating_sub(MAX_NEIGHBOR_DISTANCE)..end];
    let others = nearby
        .iter()
        .filter(|row| !row.is_ordinary && row.total_label.is_none());
    let mut is_below_max = false;
    for amount in body.rows[index].amounts() {
        let cells = others.clone().filter_map(|row| row.get_cell(amount.column));
        let max = cells.map(|cell| cell.sum.magnitude).fold(0.0, f64::max);
        if amount.sum.magnitude > max {
            return false;
        }
        is_below_max |= amount.sum.magnitude < max;
    }
    is_below_max
}

/// Whether the row ends a block, so that its terms can only be above it.
fn closes_rows_above(body: &Body<'_>, index: usize) -> bool {
    let row = &body.rows[index];
    let starts_block = row.is_after_blank_row || !body.rows[index - 1].is_wide();
    let ends_block = body.rows.get(index + 1).is_none_or(|below| {
        below.is_after_blank_row || !below.is_wide() || below.total_label.is_some()
    });
    row.is_subtotal() || (ends_block && !starts_block)
}

fn has_uncalculated_formula(body: &Body<'_>, index: usize) -> bool {
    body.rows[index]
        .as_row()
        .cells()
        .any(|(_, cell)| cell == Cell::Error(""))
}

fn record_mismatch(body: &mut Body<'_>, index: usize, reason: &str) {
    if body.error.is_some() {
        return;
    }
    let row = &body.rows[index];
    let message = format!(
        "{} is labelled as a total, but {reason}",
        row.as_row().to_excerpt()
    );
    let mut hint = "check that no rows are missing; in read_options, totals: \"skip\" skips totals without a check".to_owned();
    if body.is_last_row(index) {
        let footer_count = body.count_footer_rows(index);
        hint += &format!(
            ", skip_footer: {footer_count} drops this row and those below it, and skip_footer: 0 keeps it as data"
        );
    } else {
        hint += ", and totals: \"keep\" loads them with the column _row_kind";
    }
    let error = body
        .source
        .info
        .row_error(ReadErrorKind::AmbiguousLayout, row.number, message);
    body.error = Some(error.with_hint(hint));
}
