//! Searches for the rows that add up to a total.

use std::collections::VecDeque;

use super::body::Body;
use super::row_features::RowFeatures;
use super::sums::{Candidate, RowSums, SumMatch};

/// The number of earlier totals that a total of totals may span.
const MAX_CHECKPOINTS: usize = 256;
/// The number of rows, or ranges of ordinary rows, that a search goes through one by one.
pub(super) const MAX_SEARCHED_ROWS: usize = 300;

/// How much of the evidence for a total its terms must give.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Terms {
    /// Two or more rows from the top or from a total, or sums that cannot be a coincidence.
    Certain,
    /// Also two or more rows from a blank row or a group row.
    Several,
    /// Also a single row.
    Any,
}

/// The sums of the data rows that were visited so far, from the top of the body.
#[derive(Default)]
pub(super) struct TermSearch {
    running: RowSums,
    /// `running`, and the rows of `unverified`.
    running_with_unverified: RowSums,
    /// The index of the row below each recent total, and `running` there.
    checkpoints: VecDeque<(usize, RowSums)>,
    total_count: usize,
    /// The labelled rows that nothing adds up to, each with its match with all rows above.
    pub unverified: Vec<(usize, SumMatch)>,
}

impl TermSearch {
    pub fn add_data_row(&mut self, row: &RowFeatures) {
        self.running.add_row(row);
        self.running_with_unverified.add_row(row);
    }

    pub fn add_total(&mut self, index: usize) {
        self.total_count += 1;
        self.push_checkpoint(index);
    }

    pub fn add_unverified_total(&mut self, index: usize, row: &RowFeatures, sum_match: SumMatch) {
        self.unverified.push((index, sum_match));
        self.running_with_unverified.add_row(row);
        self.push_checkpoint(index);
    }

    fn push_checkpoint(&mut self, index: usize) {
        if self.checkpoints.len() == MAX_CHECKPOINTS {
            self.checkpoints.pop_front();
        }
        self.checkpoints
            .push_back((index + 1, self.running.clone()));
    }

    pub fn has_totals(&self) -> bool {
        self.total_count > 0
    }

    pub fn data_row_count(&self) -> u64 {
        self.running.row_count
    }

    pub fn compare_with_all_rows(&self, candidate: &Candidate) -> SumMatch {
        candidate.compare_sums(&self.running)
    }

    /// If the candidate is the sum of all rows including the unverified totals, makes those data.
    pub fn accept_unverified_as_data(&mut self, candidate: &Candidate) -> bool {
        let sum_match = candidate.compare_sums(&self.running_with_unverified);
        let is_sum = !self.unverified.is_empty()
            && sum_match.has_sum()
            && sum_match.exceeded_column.is_none();
        if is_sum {
            self.unverified.clear();
            self.checkpoints.clear();
            self.running = self.running_with_unverified.clone();
        }
        is_sum
    }

    /// The index of the first of the rows above `index` that add up best to the candidate, and the match.
    pub fn find_terms_above(
        &self,
        body: &Body<'_>,
        index: usize,
        candidate: &Candidate,
        terms: Terms,
    ) -> Option<(usize, SumMatch)> {
        let mut best: Option<(usize, SumMatch)> = None;
        let mut consider = |start: usize, sum_match: SumMatch| {
            if best.is_none_or(|(_, best)| sum_match.equal_count > best.equal_count) {
                best = Some((start, sum_match));
            }
            sum_match.different_count == 0
        };
        let is_plausible = |sum_match: SumMatch| {
            sum_match.has_sum() || (terms == Terms::Any && sum_match.is_single_row())
        };

        // Directly below another total, the row may be of a higher level and span several totals.
        let follows_total = self
            .checkpoints
            .back()
            .is_some_and(|(_, sums)| sums.row_count == self.running.row_count);
        let recent =
            self.checkpoints
                .iter()
                .rev()
                .take(if follows_total { MAX_CHECKPOINTS } else { 1 });
        for (start, sums) in recent.chain([&(0, RowSums::default())]) {
            let sum_match = candidate.compare_sums(&self.running.subtract_sums(sums));
            if is_plausible(sum_match) && consider(*start, sum_match) {
                return best;
            }
        }

        let mut sums = RowSums::default();
        for start in (index.saturating_sub(MAX_SEARCHED_ROWS)..index)
            .rev()
            .filter(|start| self.is_term(body, *start))
        {
            sums.add_row(&body.rows[start]);
            let sum_match = candidate.compare_sums(&sums);
            let starts_block = body.rows[start].is_after_blank_row
                || start == 0
                || !body.rows[start - 1].is_wide();
            let is_total = sum_match.is_conclusive()
                || (terms != Terms::Certain && starts_block && is_plausible(sum_match));
            if (is_total && consider(start, sum_match)) || candidate.is_outgrown_by(&sums) {
                break;
            }
        }
        best
    }

    /// The match with rows below `index` that add up to the candidate.
    pub fn find_terms_below(
        &self,
        body: &Body<'_>,
        index: usize,
        candidate: &Candidate,
    ) -> Option<SumMatch> {
        let is_first = self.running.row_count == 0 && self.checkpoints.is_empty();
        let end = if is_first {
            body.data_end
        } else {
            body.data_end.min(index + MAX_SEARCHED_ROWS)
        };
        let mut sums = RowSums::default();
        let mut sum_match = SumMatch::default();
        for below in index + 1..end {
            let row = &body.rows[below];
            if row.total_label.is_some() && !body.has_key(row) {
                if sum_match.has_sum() && sum_match.different_count == 0 {
                    return Some(sum_match);
                }
            } else if self.is_term(body, below) {
                sums.add_row(row);
                sum_match = candidate.compare_sums(&sums);
                if sum_match.is_conclusive() {
                    return Some(sum_match);
                }
                if candidate.is_outgrown_by(&sums) {
                    break;
                }
            }
        }
        let is_sum_of_rest = sum_match.has_sum()
            && (is_first || (self.has_totals() && sum_match.different_count == 0));
        if is_sum_of_rest {
            return Some(sum_match);
        }
        find_outer_terms_below(&body.rows[index + 1..], candidate)
    }

    fn is_term(&self, body: &Body<'_>, index: usize) -> bool {
        let is_unverified = self
            .unverified
            .binary_search_by_key(&index, |(index, _)| *index)
            .is_ok();
        body.roles[index].is_none() && !body.is_parent[index] && !is_unverified
    }
}

/// The match with the outermost of `rows`, if they add up to the candidate, whatever is nested in them.
fn find_outer_terms_below(rows: &[RowFeatures], candidate: &Candidate) -> Option<SumMatch> {
    let mut sums = RowSums::default();
    let mut outer_depth = None;
    for row in rows
        .iter()
        .take(MAX_SEARCHED_ROWS)
        .filter(|row| row.has_values())
    {
        if row.depth() > *outer_depth.get_or_insert(row.depth()) {
            continue;
        }
        sums.add_row(row);
        let sum_match = candidate.compare_sums(&sums);
        if sum_match.is_conclusive() {
            return Some(sum_match);
        }
        if candidate.is_outgrown_by(&sums) {
            break;
        }
    }
    None
}
