//! The statistics of a column's cells. They can be merged, so blocks and files are profiled in parallel.

use std::sync::Arc;

use indexmap::IndexMap;

use super::cell_profile::profile_cell;
use super::example_cell::ExampleCell;
use super::flags::{CandidateTypes, ValueFlags};
use super::profile_type::{CellProfile, ValueKind};
use super::short_dates::ShortDateFields;
use crate::cell::{Cell, CellAddress, Row, SourceInfo};
use crate::options::ReadOptions;
use crate::value::{Currency, Unit, is_total_label};

/// The flags for which a column retains the first cell that has one.
const EXAMPLE_FLAGS: ValueFlags = ValueFlags::AMBIGUOUS
    .union(ValueFlags::TEXT_DATE)
    .union(ValueFlags::PADDED);

/// The source and the options of the cells that are being profiled.
#[derive(Clone, Copy)]
pub struct ProfileContext<'a> {
    pub source: &'a Arc<SourceInfo>,
    pub options: &'a ReadOptions,
}

/// The statistics of the cells of one column that were added so far.
#[derive(Debug, Clone)]
pub struct ColumnStats {
    /// The types that every cell allows.
    pub candidates: CandidateTypes,
    /// The flags that any cell has.
    pub flags: ValueFlags,
    /// The sum of the cells' amounts, indexed by decimal separator.
    pub sum: [f64; 2],
    /// The sum of the absolute amounts, which bounds the rounding error of `sum`.
    pub magnitude: f64,
    /// The number of cells, indexed by [`ValueKind`].
    counts: [u64; ValueKind::COUNT],
    /// The first cell, indexed by [`ValueKind`].
    first_examples: [Option<ExampleCell>; ValueKind::COUNT],
    conflicts: Vec<TypeConflict>,
    /// The first number or date that can be parsed in two ways.
    pub first_ambiguous: Option<ExampleCell>,
    /// The first date that is written as text.
    pub first_text_date: Option<ExampleCell>,
    /// The first text that starts or ends with whitespace.
    pub first_padded: Option<ExampleCell>,
    /// Each unit that some number has, with the first such number, in the order of the rows.
    pub units: Vec<(Unit, ExampleCell)>,
    /// The number of cells that are numbers with only one decimal separator, indexed by that separator.
    pub separator_counts: [u64; 2],
    /// The number of cells whose value depends on the decimal separator.
    pub ambiguous_number_count: u64,
    pub short_dates: ShortDateFields,
    /// The statistics of the contents of JSON objects and arrays.
    pub nested: Option<Box<NestedStats>>,
}

/// A cell that removed at least one candidate type from its column.
#[derive(Debug, Clone)]
struct TypeConflict {
    /// The types that the cell allows.
    candidates: CandidateTypes,
    cell: ExampleCell,
}

/// The statistics of the values inside a column's JSON objects and arrays.
#[derive(Debug, Clone, Default)]
pub struct NestedStats {
    /// The statistics of each object key, for up to one more than `MAX_STRUCT_KEYS` keys.
    pub keys: IndexMap<String, ColumnStats>,
    /// The statistics of all array items.
    pub items: ColumnStats,
    /// Whether some object has one key twice, which only the type JSON can represent.
    pub has_duplicate_keys: bool,
    pub(super) object_count: u64,
    /// For each of `keys`, the `object_count` of the last object that had it.
    pub(super) last_object_numbers: Vec<u64>,
}

impl ProfileContext<'_> {
    /// Adds each cell of `row` to its entry in `columns`. Returns whether any cell is a total label.
    pub fn add_row(self, row: Row<'_>, columns: &mut Vec<ColumnStats>) -> bool {
        let mut has_total_label = false;
        for (column, cell) in row.cells() {
            if column as usize >= columns.len() {
                columns.resize_with(column as usize + 1, ColumnStats::default);
            }
            has_total_label |= columns[column as usize].add_cell(
                cell,
                CellAddress {
                    row: row.number,
                    column,
                },
                self,
            );
        }
        has_total_label
    }
}

impl Default for ColumnStats {
    fn default() -> Self {
        Self {
            candidates: CandidateTypes::all(),
            flags: ValueFlags::empty(),
            sum: [0.0; 2],
            magnitude: 0.0,
            counts: [0; ValueKind::COUNT],
            first_examples: Default::default(),
            conflicts: Vec::new(),
            first_ambiguous: None,
            first_text_date: None,
            first_padded: None,
            units: Vec::new(),
            separator_counts: [0; 2],
            ambiguous_number_count: 0,
            short_dates: ShortDateFields::default(),
            nested: None,
        }
    }
}

impl ColumnStats {
    /// Adds a cell. Returns whether it is a total label.
    pub fn add_cell(
        &mut self,
        cell: Cell<'_>,
        address: CellAddress,
        context: ProfileContext<'_>,
    ) -> bool {
        if let Cell::JsonNested(text) = cell {
            self.nested
                .get_or_insert_default()
                .add_value(text, address, context);
        }
        self.add_outer_cell(cell, address, context)
    }

    /// Adds a cell, without the contents of an object or an array.
    pub(super) fn add_outer_cell(
        &mut self,
        cell: Cell<'_>,
        address: CellAddress,
        context: ProfileContext<'_>,
    ) -> bool {
        let profile = profile_cell(cell, context.options);
        let kind_index = profile.kind as usize;
        if self.counts[kind_index] == 0
            || !profile.candidates.contains(self.candidates)
            || !self.flags.contains(profile.flags & EXAMPLE_FLAGS)
            || (profile.kind == ValueKind::Number && !self.has_unit(profile.unit))
        {
            self.record_example(&profile, ExampleCell::new(context.source, address, cell));
        }
        self.counts[kind_index] += 1;
        self.flags |= profile.flags;
        self.sum = [
            self.sum[0] + profile.amount[0],
            self.sum[1] + profile.amount[1],
        ];
        self.magnitude += profile.amount[0].abs();
        for (count, flag) in self
            .separator_counts
            .iter_mut()
            .zip(ValueFlags::ONLY_SEPARATORS)
        {
            *count += u64::from(profile.flags.contains(flag));
        }
        self.ambiguous_number_count +=
            u64::from(profile.flags.intersects(ValueFlags::AMBIGUOUS_SEPARATOR));
        if profile.flags.contains(ValueFlags::SHORT_YEAR) {
            self.short_dates.add_date(&cell.to_text());
        }
        profile.kind == ValueKind::Text && cell.as_text().is_some_and(is_total_label)
    }

    /// Adds `cell_count` cells, each with the same profile as a cell already added, apart from its amount.
    /// `amounts` is empty unless the cells are numbers.
    pub fn add_repeats(&mut self, kind: ValueKind, cell_count: usize, amounts: &[f64]) {
        self.counts[kind as usize] += cell_count as u64;
        let mut sum = 0.0;
        let mut magnitude = 0.0;
        for amount in amounts {
            sum += amount;
            magnitude += amount.abs();
        }
        self.sum = [self.sum[0] + sum, self.sum[1] + sum];
        self.magnitude += magnitude;
    }

    /// Merges the statistics of cells that come after those added so far.
    pub fn merge_from(&mut self, later: &Self) {
        for conflict in &later.conflicts {
            self.restrict_candidates(conflict.candidates, &conflict.cell);
        }
        self.flags |= later.flags;
        self.sum = [self.sum[0] + later.sum[0], self.sum[1] + later.sum[1]];
        self.magnitude += later.magnitude;
        for kind_index in 0..ValueKind::COUNT {
            self.counts[kind_index] += later.counts[kind_index];
            if self.first_examples[kind_index].is_none() {
                self.first_examples[kind_index] = later.first_examples[kind_index].clone();
            }
        }
        for (example, later_example) in [
            (&mut self.first_ambiguous, &later.first_ambiguous),
            (&mut self.first_text_date, &later.first_text_date),
            (&mut self.first_padded, &later.first_padded),
        ] {
            if example.is_none() {
                example.clone_from(later_example);
            }
        }
        for (unit, example) in &later.units {
            self.add_unit(*unit, example);
        }
        self.separator_counts[0] += later.separator_counts[0];
        self.separator_counts[1] += later.separator_counts[1];
        self.ambiguous_number_count += later.ambiguous_number_count;
        self.short_dates.merge_from(later.short_dates);
        if let Some(later_nested) = &later.nested {
            self.nested.get_or_insert_default().merge_from(later_nested);
        }
    }

    /// Merges each of `later_columns` into the entry of `columns` with the same index.
    pub fn merge_columns(columns: &mut Vec<Self>, later_columns: &[Self]) {
        columns.resize_with(columns.len().max(later_columns.len()), Self::default);
        for (column, later) in columns.iter_mut().zip(later_columns) {
            column.merge_from(later);
        }
    }

    /// Returns the number of cells of `kind`.
    pub fn count_kind(&self, kind: ValueKind) -> u64 {
        self.counts[kind as usize]
    }

    /// The first cell of `kind`.
    pub fn first_example(&self, kind: ValueKind) -> Option<&ExampleCell> {
        self.first_examples[kind as usize].as_ref()
    }

    /// The number of cells that hold a number, a date, a time or a boolean.
    pub fn typed_count(&self) -> u64 {
        ValueKind::TYPED
            .iter()
            .map(|kind| self.count_kind(*kind))
            .sum()
    }

    /// The number of cells that hold a typed value or text.
    pub fn value_count(&self) -> u64 {
        self.typed_count() + self.count_kind(ValueKind::Text)
    }

    /// The number of cells that hold a value, a placeholder or a spreadsheet error.
    pub fn non_empty_count(&self) -> u64 {
        self.value_count()
            + self.count_kind(ValueKind::Placeholder)
            + self.count_kind(ValueKind::Error)
    }

    /// Returns each currency that some number has, with the first such number, in the order of the rows.
    pub fn list_currencies(&self) -> impl Iterator<Item = (Currency, &ExampleCell)> {
        self.units.iter().filter_map(|(unit, example)| match unit {
            Unit::Currency(currency) => Some((*currency, example)),
            Unit::None | Unit::Percent => None,
        })
    }

    /// Whether some cell has one of `flags`.
    pub fn has_any(&self, flags: ValueFlags) -> bool {
        self.flags.intersects(flags)
    }

    /// Whether one of `candidates` is allowed by every cell.
    pub fn allows_any(&self, candidates: CandidateTypes) -> bool {
        self.candidates.intersects(candidates)
    }

    /// Returns the cell that removed the last of `candidates`, if all of them were removed.
    pub fn find_conflict(&self, candidates: CandidateTypes) -> Option<&ExampleCell> {
        let mut remaining = candidates;
        for conflict in &self.conflicts {
            remaining &= conflict.candidates;
            if remaining.is_empty() {
                return Some(&conflict.cell);
            }
        }
        None
    }

    #[cold]
    fn record_example(&mut self, profile: &CellProfile, example: ExampleCell) {
        for (first, flags) in [
            (&mut self.first_ambiguous, ValueFlags::AMBIGUOUS),
            (&mut self.first_text_date, ValueFlags::TEXT_DATE),
            (&mut self.first_padded, ValueFlags::PADDED),
        ] {
            if profile.flags.intersects(flags) {
                first.get_or_insert_with(|| example.clone());
            }
        }
        if profile.kind == ValueKind::Number {
            self.add_unit(profile.unit, &example);
        }
        self.restrict_candidates(profile.candidates, &example);
        self.first_examples[profile.kind as usize].get_or_insert(example);
    }

    #[inline]
    fn has_unit(&self, unit: Unit) -> bool {
        self.units.iter().any(|(known_unit, _)| *known_unit == unit)
    }

    fn add_unit(&mut self, unit: Unit, example: &ExampleCell) {
        if !self.has_unit(unit) {
            self.units.push((unit, example.clone()));
        }
    }

    fn restrict_candidates(&mut self, candidates: CandidateTypes, cell: &ExampleCell) {
        if !candidates.contains(self.candidates) {
            self.candidates &= candidates;
            self.conflicts.push(TypeConflict {
                candidates,
                cell: cell.clone(),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cell::SourceTraits;

    fn build_stats(cells: &[Cell<'_>], first_row: u32) -> ColumnStats {
        let source = Arc::new(SourceInfo::from_traits(SourceTraits::from_delimiter(",")));
        let context = ProfileContext {
            source: &source,
            options: &ReadOptions::default(),
        };
        let mut stats = ColumnStats::default();
        for (row, cell) in (first_row..).zip(cells) {
            stats.add_cell(*cell, CellAddress { row, column: 0 }, context);
        }
        stats
    }

    #[test]
    fn merged_stats_equal_sequential_stats() {
        let cells = [
            "-", "1", "1.125", "2.5", "x", "1,500", " ", "$5", "x ", "1.7.26",
        ]
        .map(Cell::Field);
        let expected = format!("{:?}", build_stats(&cells, 1));
        for split_index in 0..=cells.len() {
            let mut stats = build_stats(&cells[..split_index], 1);
            stats.merge_from(&build_stats(&cells[split_index..], split_index as u32 + 1));
            assert_eq!(format!("{stats:?}"), expected, "{split_index}");
        }
    }

    #[test]
    fn find_conflict_returns_cell_that_removed_last_candidate() {
        let stats = build_stats(&["1", "2.5", "2,5", "x"].map(Cell::Field), 1);
        assert_eq!(
            stats.find_conflict(CandidateTypes::INTEGER).unwrap().text(),
            "2.5"
        );
        assert_eq!(
            stats
                .find_conflict(CandidateTypes::NUMBER)
                .unwrap()
                .to_string(),
            "\"2,5\" (f, line 3, field 1)"
        );
        assert!(
            build_stats(&[Cell::Field("1")], 1)
                .find_conflict(CandidateTypes::NUMBER)
                .is_none()
        );
    }

    #[test]
    fn nested_stats_track_keys_items_and_duplicates() {
        let cells = [
            r#"{"a": 1, "b": null}"#,
            "[true, null]",
            r#"{"a": 2, "a": 3}"#,
        ]
        .map(Cell::JsonNested);
        assert!(
            !build_stats(&cells[..2], 1)
                .nested
                .unwrap()
                .has_duplicate_keys
        );
        let nested = build_stats(&cells, 1).nested.unwrap();
        assert!(nested.has_duplicate_keys);
        assert_eq!(nested.keys["a"].value_count(), 3);
        assert_eq!(nested.keys["b"].value_count(), 0);
        assert_eq!(nested.items.count_kind(ValueKind::Bool), 1);
    }
}
