//! Finds the rows whose numbers are the sums of the rows under them.

use super::body::Body;
use super::cell_features::CellClass;
use super::row_features::RowFeatures;
use super::row_kind::{RowKind, RowRole};
use super::sums::{Candidate, RowSums, SumMatch};
use super::term_search::MAX_SEARCHED_ROWS;

/// How a row that is the sum of the rows under it differs from them.
#[derive(Clone, Copy, PartialEq)]
enum ParentShape {
    /// An outline level, an indent or bold type.
    Styled,
    /// An empty cell in a column of names or dates that the data fills.
    Sparser,
    Same,
}

/// Marks each such row as no term of any total, and as a group row if more than its sums shows that.
///
/// The search goes from the bottom up, so that inner groups are known before outer ones.
pub(super) fn find_parent_rows(body: &mut Body<'_>) {
    let rows = body.rows;
    // A sparse row that equals the next one is a group only where other groups look the same.
    let mut single_row_groups = Vec::new();
    let mut has_sparser_group = false;
    for (index, row) in rows.iter().enumerate().rev().skip(1) {
        let has_label = row.cells[0].class == CellClass::Word;
        if row.is_ordinary || !has_label || body.roles[index].is_some() || row.total_label.is_some()
        {
            continue;
        }
        let shape = compare_shapes(body, row, &rows[index + 1]);
        let Some((end, sum_match)) = find_children(body, index, shape) else {
            continue;
        };
        body.is_parent[index] = true;
        body.parent_ends.insert(index, end);
        if shape == ParentShape::Sparser && sum_match.row_count == 1 {
            single_row_groups.push(index);
        } else if shape != ParentShape::Same
            || (index == 0
                && end >= body.data_end
                && sum_match.row_count > 2
                && sum_match.is_significant)
        {
            body.roles[index] = Some(PARENT_ROLE);
            has_sparser_group |= shape == ParentShape::Sparser;
        }
    }
    for index in single_row_groups {
        body.is_parent[index] = has_sparser_group;
        body.roles[index] = has_sparser_group.then_some(PARENT_ROLE);
    }
}

const PARENT_ROLE: RowRole = RowRole::new(RowKind::Group, "the sums of the rows under it");

fn compare_shapes(body: &Body<'_>, row: &RowFeatures, next: &RowFeatures) -> ParentShape {
    let is_missing_key = |column| {
        body.is_key_column(column) && body.classes.is_dense_column(column) && !row.has_cell(column)
    };
    if next.depth() > row.depth() || (row.format.is_bold && !next.format.is_bold) {
        ParentShape::Styled
    } else if next.cells.iter().any(|cell| is_missing_key(cell.column)) {
        ParentShape::Sparser
    } else {
        ParentShape::Same
    }
}

/// One past the last of the rows that add up to `body.rows[index]`, and how well they do.
fn find_children(body: &Body<'_>, index: usize, shape: ParentShape) -> Option<(usize, SumMatch)> {
    let row = &body.rows[index];
    let candidate = Candidate::from_row(row);
    if candidate.is_all_zero() {
        return None;
    }
    let mut sums = RowSums::default();
    let max_count = if index == 0 {
        usize::MAX
    } else {
        MAX_SEARCHED_ROWS
    };
    for (below, child) in body.rows.iter().enumerate().skip(index + 1).take(max_count) {
        let is_total = child.total_label.is_some() && !body.has_key(child);
        if body.roles[below].is_some() || body.is_parent[below] || is_total {
            continue;
        }
        sums.add_row(child);
        let sum_match = candidate.compare_sums(&sums);
        let ends_group = body.rows.get(below + 1).is_none_or(|after| {
            after.total_label.is_some()
                || !after.is_wide()
                || compare_shapes(body, after, child) != ParentShape::Same
        });
        // A sum has an amount in most of the columns in which its terms have one.
        let does_add_up = sum_match.equal_count > 0
            && sum_match.equal_count >= sum_match.different_count
            && 3 * row.amounts().count() >= child.amounts().count();
        let is_evidence = match shape {
            ParentShape::Styled => {
                does_add_up
                    && ends_group
                    && (sum_match.row_count > 1 || child.depth() > row.depth())
            }
            ParentShape::Sparser => {
                does_add_up && ends_group && (sum_match.equal_count > 1 || sum_match.is_significant)
            }
            ParentShape::Same => false,
        };
        if is_evidence || (sum_match.is_conclusive() && sum_match.equal_count > 1) {
            return Some((below + 1, sum_match));
        }
        if candidate.is_outgrown_by(&sums) {
            break;
        }
    }
    None
}
