//! Works out the group of each row from the group rows above it.

use std::collections::HashMap;

use super::body::Body;
use super::row_kind::RowKind;
use super::row_report::GroupStart;
use crate::options::TotalsMode;

/// A group that the current row may belong to.
struct OpenGroup {
    label: String,
    /// The nesting depth of the group's row, if its rows are nested deeper.
    depth: Option<(u8, u8, u32)>,
    /// One past the group's last row, if its sums or a total show that.
    end: Option<usize>,
}

impl OpenGroup {
    /// Whether only the next group row ends the group.
    fn is_unbounded(&self) -> bool {
        self.end.is_none() && self.depth.is_none()
    }
}

/// Lists the rows at which the group changes. `title` labels the rows above the first group row.
pub(super) fn list_group_starts(body: &Body<'_>, title: Option<String>) -> Vec<GroupStart> {
    let is_group = |index: usize| body.has_kind(index, RowKind::Group);
    if title.is_none() && !(0..body.rows.len()).any(is_group) {
        return Vec::new();
    }
    let ends = find_group_ends(body);
    let keeps_totals = body.options.layout.totals == TotalsMode::Keep;
    let mut open: Vec<_> = title
        .into_iter()
        .map(|label| OpenGroup {
            label,
            depth: None,
            end: None,
        })
        .collect();
    let mut starts: Vec<GroupStart> = Vec::new();
    for (index, row) in body.rows.iter().enumerate() {
        let can_leave_group = body.roles[index].is_none() || is_group(index);
        let has_ended = |group: &OpenGroup| {
            group.end.is_some_and(|end| index >= end)
                || (can_leave_group && group.depth.is_some_and(|depth| row.depth() <= depth))
        };
        open.truncate(open.iter().position(has_ended).unwrap_or(open.len()));
        if is_group(index) {
            if index == 0 || !is_group(index - 1) {
                // Several group rows, one below another, replace as many levels.
                for _ in (index..).take_while(|index| is_group(*index)) {
                    open.pop_if(|group| group.is_unbounded());
                }
            }
            let is_next_nested = body
                .rows
                .get(index + 1)
                .is_some_and(|next| next.depth() > row.depth());
            open.push(OpenGroup {
                label: row
                    .first_text()
                    .trim_end_matches([':', '：'])
                    .trim_end()
                    .to_owned(),
                depth: (is_next_nested && !ends.contains_key(&index)).then(|| row.depth()),
                end: ends.get(&index).copied(),
            });
        }
        let labels: Vec<_> = open.iter().map(|group| group.label.as_str()).collect();
        let label = (!labels.is_empty()).then(|| labels.join(" / "));
        if starts.last().is_none_or(|last| last.label != label) {
            starts.push(GroupStart {
                row: row.number,
                label,
                row_count: 0,
            });
        }
        let is_loaded = body.roles[index].is_none()
            || (keeps_totals && (is_group(index) || body.has_kind(index, RowKind::Total)));
        if let Some(start) = starts.last_mut().filter(|_| is_loaded) {
            start.row_count += row.row_count;
        }
    }
    starts
}

/// For each group row whose sums or total show where the group ends, one past its last row.
fn find_group_ends(body: &Body<'_>) -> HashMap<usize, usize> {
    let mut ends = body.parent_ends.clone();
    for (heading, total) in body.pair_headings_with_totals() {
        ends.entry(heading).or_insert(total + 1);
    }
    ends
}
