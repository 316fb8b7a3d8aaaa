//! The record of how each row was classified.
//!
//! Every row that is not blank is counted once: as the header, as data, as skipped or as rejected.

use std::io::{self, Write};
use std::mem;

use super::rejected_row::RejectedRow;
use super::rejections::{Rejections, write_merged_lines};
use super::row_features::RowFeatures;
use super::row_kind::{RowKind, RowRole};
use super::row_range::RowRange;
use super::table_summary::TableSummary;
use crate::cell::{Block, CellRange, Row};
use crate::error::Diagnostic;

/// The first row of a group, or of the rows after one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct GroupStart {
    pub row: u32,
    /// The labels of all levels; `None` outside any group.
    pub label: Option<String>,
    /// The number of rows up to the next start that are loaded.
    pub row_count: u64,
}

/// The classification of one table's rows, and the warnings about it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RowReport {
    data_row_count: u64,
    /// The number of rows that `unpivot` makes of each.
    rows_per_source_row: Option<u64>,
    ranges: Vec<RowRange>,
    /// The totals and group rows that `totals: "keep"` loads, in order.
    kept_rows: Vec<(u32, RowKind)>,
    group_starts: Vec<GroupStart>,
    tables: Vec<TableSummary>,
    /// One entry for each pass that rejected rows: that for malformed rows, and that for declared types.
    rejections: Vec<Rejections>,
    warnings: Vec<Diagnostic>,
}

impl RowReport {
    /// Builds the report of `rows` with their `roles`, and of the rows around them that the options exclude.
    pub(crate) fn from_roles(
        rows: &[RowFeatures],
        roles: &[Option<RowRole>],
        excluded_ranges: &[RowRange],
        keeps_totals: bool,
    ) -> Self {
        let mut report = Self::default();
        let mut excluded_ranges = excluded_ranges.iter().peekable();
        let mut follows_data = true;
        for (row, role) in rows.iter().zip(roles) {
            while let Some(range) = excluded_ranges.next_if(|range| range.first < row.number) {
                report.push_range(range.clone(), mem::take(&mut follows_data));
            }
            match *role {
                Some(role)
                    if keeps_totals && matches!(role.kind, RowKind::Total | RowKind::Group) =>
                {
                    report.kept_rows.push((row.number, role.kind))
                }
                Some(role) => {
                    let range = RowRange {
                        last: row.last_number,
                        row_count: row.row_count,
                        ..RowRange::from_row(row.as_row(), role)
                    };
                    report.push_range(range, mem::take(&mut follows_data));
                    continue;
                }
                None => {}
            }
            report.data_row_count += row.row_count;
            follows_data = true;
        }
        for range in excluded_ranges {
            report.push_range(range.clone(), mem::take(&mut follows_data));
        }
        report
    }

    fn push_range(&mut self, range: RowRange, follows_data: bool) {
        match self.ranges.last_mut() {
            Some(above) if !follows_data && above.kind == range.kind => {
                above.last = range.last;
                above.row_count += range.row_count;
            }
            _ => self.ranges.push(range),
        }
    }

    /// Every table of the worksheet or the file, of which this report covers one.
    pub fn tables(&self) -> &[TableSummary] {
        &self.tables
    }

    pub(crate) fn set_tables(&mut self, tables: Vec<TableSummary>) {
        self.tables = tables;
    }

    pub(crate) fn set_group_starts(&mut self, group_starts: Vec<GroupStart>) {
        self.group_starts = group_starts;
    }

    pub(crate) fn has_groups(&self) -> bool {
        !self.group_starts.is_empty()
    }

    /// Whether some row has a group, or is a total that is loaded.
    pub(crate) fn has_row_labels(&self) -> bool {
        self.has_groups() || !self.kept_rows.is_empty()
    }

    /// The value of the column `_group` in a data row.
    pub(crate) fn get_group(&self, row_number: u32) -> Option<&str> {
        let count = self
            .group_starts
            .partition_point(|start| start.row <= row_number);
        self.group_starts[..count].last()?.label.as_deref()
    }

    /// The value of the column `_row_kind` in a row that is loaded.
    pub(crate) fn get_kept_kind(&self, row_number: u32) -> &'static str {
        match self
            .kept_rows
            .binary_search_by_key(&row_number, |(number, _)| *number)
        {
            Ok(index) if self.kept_rows[index].1 == RowKind::Group => "group",
            Ok(_) => "total",
            Err(_) => "data",
        }
    }

    /// The data rows of a grid's block, clipped to `range`.
    pub(crate) fn select_data_rows<'a>(&self, block: &'a Block, range: &CellRange) -> Vec<Row<'a>> {
        let mut rows = Vec::with_capacity(block.row_count());
        for row in block.rows() {
            if !row.is_blank() && self.get_row_kind(row.number).is_none() {
                rows.push(row.clip_to(range));
            }
        }
        rows
    }

    /// The number of rows of the table. With `unpivot` it is a multiple of [`RowReport::source_row_count`].
    #[inline]
    pub fn data_row_count(&self) -> u64 {
        self.data_row_count * self.rows_per_source_row.unwrap_or(1)
    }

    /// The number of the file's rows that are data.
    pub fn source_row_count(&self) -> u64 {
        self.data_row_count
    }

    pub(crate) fn set_rows_per_source_row(&mut self, row_count: u64) {
        self.rows_per_source_row = Some(row_count);
    }

    /// The number of the table's rows that are in a group.
    pub(crate) fn count_grouped_rows(&self) -> u64 {
        let groups = self
            .group_starts
            .iter()
            .filter(|start| start.label.is_some());
        groups.map(|start| start.row_count).sum::<u64>() * self.rows_per_source_row.unwrap_or(1)
    }

    /// The rows that are neither blank nor data, in order. Of many rejected rows, it has only the first.
    pub fn ranges(&self) -> &[RowRange] {
        &self.ranges
    }

    /// The rows that were excluded on purpose: titles, notes, totals and what options exclude.
    pub fn skipped_ranges(&self) -> impl Iterator<Item = &RowRange> {
        self.ranges.iter().filter(|range| range.kind.is_skipped())
    }

    /// The number of rows that were rejected.
    pub fn rejected_row_count(&self) -> u64 {
        self.rejections.iter().map(Rejections::row_count).sum()
    }

    /// The first few rows that were rejected, in order.
    pub fn list_first_rejected_rows(&self) -> Vec<&RejectedRow> {
        let mut rows: Vec<_> = self
            .rejections
            .iter()
            .flat_map(Rejections::first_rows)
            .collect();
        rows.sort_by_key(|row| row.location().row);
        rows.truncate(Rejections::MAX_RETAINED_ROWS);
        rows
    }

    /// Writes every rejected row as a line of JSON, if the reader was built `with_reject_lines`.
    ///
    /// # Errors
    ///
    /// Fails if `output` does, or the reader's temporary file cannot be read.
    pub fn write_rejected_rows(&self, output: &mut dyn Write) -> io::Result<()> {
        write_merged_lines(&self.rejections, output)
    }

    /// The decisions about these rows that a person should review.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The kind of a row that is not blank; `None` for data.
    #[inline]
    pub fn get_row_kind(&self, row_number: u32) -> Option<RowKind> {
        if self
            .rejections
            .iter()
            .any(|pass| pass.contains_row(row_number))
        {
            return Some(RowKind::Rejected);
        }
        let index = self.ranges.partition_point(|range| range.last < row_number);
        let range = self.ranges.get(index)?;
        (range.first <= row_number).then_some(range.kind)
    }

    /// Whether some row is of one of `kinds`.
    pub(crate) fn has_any_kind(&self, kinds: &[RowKind]) -> bool {
        self.ranges.iter().any(|range| kinds.contains(&range.kind))
    }

    #[inline]
    pub(crate) fn add_data_rows(&mut self, row_count: u64) {
        self.data_row_count += row_count;
    }

    /// Replaces the data row count of a sample with an estimate for the whole source.
    pub(crate) fn set_data_row_count(&mut self, row_count: u64) {
        self.data_row_count = row_count;
    }

    pub(crate) fn add_warning(&mut self, warning: Diagnostic) {
        self.warnings.push(warning);
    }

    /// Records the rejected rows of one pass, none of which this report has counted as data.
    pub(crate) fn add_rejections(&mut self, rejections: Rejections) {
        if rejections.row_count() > 0 {
            self.ranges.extend_from_slice(rejections.first_ranges());
            self.ranges.sort_by_key(|range| range.first);
            self.rejections.push(rejections);
        }
    }

    /// Reclassifies the data rows that one pass rejected.
    pub(crate) fn reject_data_rows(&mut self, rejections: Rejections) {
        self.data_row_count -= rejections.row_count();
        self.add_rejections(rejections);
    }
}
