//! The rows below a header, and what they have in common.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::cell_features::CellClass;
use super::column_classes::ColumnClasses;
use super::header::Header;
use super::note_text::is_page_number;
use super::region::RegionContext;
use super::row_features::{RowFeatures, RowShape};
use super::row_kind::{RowKind, RowRole};
use super::section::Section;
use crate::cell::RowSource;
use crate::error::{Diagnostic, DiagnosticCode, ReadError};
use crate::options::{ReadOptions, TotalsMode};
use crate::text_format::format_column_letters;
use crate::value::parse_total_label;

/// The rows below a header, while their roles are being decided.
pub(super) struct Body<'a> {
    pub source: &'a RowSource,
    pub options: &'a ReadOptions,
    pub header: &'a Header,
    context: RegionContext<'a>,
    pub rows: &'a [RowFeatures],
    pub roles: Vec<Option<RowRole>>,
    pub classes: ColumnClasses,
    pub has_multiple_columns: bool,
    /// Whether blank rows between data rows are common.
    pub has_blank_rows: bool,
    /// Whether the rows' first cells end in colons, so that a colon says nothing.
    pub has_only_key_values: bool,
    /// The median number of cells in a row of several.
    pub typical_cell_count: usize,
    /// The median number of values in such a row.
    pub typical_value_count: usize,
    /// The index of the first note below the data.
    pub data_end: usize,
    /// Whether each row is the sum of rows under it, and so is not a term of any total.
    pub is_parent: Vec<bool>,
    /// For each such row, one past the last of its terms.
    pub parent_ends: HashMap<usize, usize>,
    /// For each total below its terms, the range from the first term to the total.
    pub closed_ranges: Vec<Range<usize>>,
    /// The numbers of the rows in which a merged cell spans several columns.
    merged_rows: HashSet<u32>,
    pub warnings: Vec<Diagnostic>,
    /// The first error. Classification goes on after it.
    pub error: Option<ReadError>,
}

impl<'a> Body<'a> {
    pub fn new(rows: &'a [RowFeatures], context: RegionContext<'a>) -> Self {
        let header = &context.region.header;
        let count_rows = |shape: RowShape| rows.iter().filter(|row| row.shape == shape).count();
        let has_only_key_values =
            count_rows(RowShape::KeyValue) > count_rows(RowShape::Wide).max(1);
        let wide_rows = rows.iter().filter(|row| {
            row.is_wide() || (has_only_key_values && row.shape == RowShape::KeyValue)
        });
        let find_median = |count: fn(&RowFeatures) -> usize| {
            let mut counts: Vec<_> = wide_rows.clone().map(count).collect();
            counts.sort_unstable();
            counts.get(counts.len() / 2).copied().unwrap_or(0)
        };
        // Totals and malformed rows decide what the columns hold only if there are no other rows.
        let is_data = |row: &&RowFeatures| {
            row.total_label.is_none() && context.find_malformation(row.as_row()).is_none()
        };
        let mut classes = ColumnClasses::from_rows(wide_rows.clone().filter(is_data));
        if classes.columns().next().is_none() {
            classes =
                ColumnClasses::from_rows(wide_rows.clone().take(1).filter(|row| row.has_values()));
        }
        let merges = context.source.merged_ranges.iter();
        let wide_row_count = wide_rows.clone().count();
        Self {
            source: context.source,
            options: context.options,
            header,
            context,
            rows,
            roles: vec![None; rows.len()],
            classes,
            has_multiple_columns: header.has_multiple_columns()
                || (header.field_count == 0 && 2 * wide_row_count > rows.len()),
            has_blank_rows: 3 * wide_rows
                .clone()
                .skip(1)
                .filter(|row| row.is_after_blank_row)
                .count()
                > wide_row_count,
            has_only_key_values,
            typical_cell_count: find_median(RowFeatures::cell_count),
            typical_value_count: find_median(|row| {
                row.cells
                    .iter()
                    .filter(|cell| cell.class.is_value())
                    .count()
            }),
            data_end: rows.len(),
            is_parent: vec![false; rows.len()],
            parent_ends: HashMap::new(),
            closed_ranges: Vec::new(),
            merged_rows: merges
                .filter(|merge| merge.last.column > merge.first.column)
                .map(|merge| merge.first.row)
                .collect(),
            warnings: Vec::new(),
            error: None,
        }
    }

    pub fn apply_options(&mut self) {
        let layout = &self.options.layout;
        let mut has_stopped = false;
        for (index, row) in self.rows.iter().enumerate() {
            has_stopped |= layout.stop_at_empty
                && row.is_after_blank_row
                && row.number > self.header.body_start;
            if has_stopped {
                self.roles[index] = Some(RowRole::from_option(RowKind::BelowBlankRow));
                self.data_end = self.data_end.min(index);
            } else if index < layout.skip_after_header {
                self.roles[index] = Some(RowRole::from_option(RowKind::SkipAfterHeader));
            }
        }
    }

    /// Marks what a printed page has besides data: lines, page numbers, wrapped labels, and the titles and the header again.
    pub fn mark_page_rows(&mut self, section: &Section) {
        let offset = section.body().start;
        for index in section.page_headers.iter().cloned().flatten() {
            self.roles[index - offset].get_or_insert(RowRole::new(
                RowKind::RepeatedHeader,
                "the same text as the top of the table",
            ));
        }
        for index in 0..self.rows.len() {
            if let Some(role) = self.find_print_role(index) {
                self.roles[index].get_or_insert(role);
            }
        }
    }

    fn find_print_role(&self, index: usize) -> Option<RowRole> {
        let row = &self.rows[index];
        // In a table of one column, `---` is a placeholder.
        if row.shape == RowShape::Ruler && (self.has_multiple_columns || row.first_text().len() > 3)
        {
            return Some(RowRole::RULER);
        }
        if !self.has_multiple_columns || row.shape != RowShape::Single || row.is_ordinary {
            return None;
        }
        let is_about_page = |other: &RowFeatures| {
            other.has_values() && other.is_wide() && is_page_number(&other.first_text())
        };
        let mut neighbors = self
            .rows
            .iter()
            .take(index + 2)
            .skip(index.saturating_sub(1));
        if is_page_number(&row.first_text()) && !neighbors.any(is_about_page) {
            return Some(RowRole::new(RowKind::Note, "a page number"));
        }
        let above = &self.rows[index.checked_sub(1)?];
        let is_under_label = !row.is_after_blank_row
            && !above.is_ordinary
            && above.has_values()
            && row.first_column() == above.first_column();
        (is_under_label && above.is_wide() && above.first_text().ends_with(',')).then_some(
            RowRole::new(
                RowKind::Note,
                "the rest of the label above, which ends in a comma",
            ),
        )
    }

    pub fn first_column(&self) -> u32 {
        self.classes
            .columns()
            .next()
            .unwrap_or(self.header.first_column())
    }

    pub fn has_value_columns(&self) -> bool {
        self.classes.value_columns().next().is_some()
    }

    pub fn has_kind(&self, index: usize, kind: RowKind) -> bool {
        matches!(self.roles.get(index), Some(Some(role)) if role.kind == kind)
    }

    /// The value of `skip_footer` that excludes the rows from `index` on.
    pub fn count_footer_rows(&self, index: usize) -> u64 {
        let row_count: u64 = self.rows[index..].iter().map(|row| row.row_count).sum();
        row_count + self.options.layout.skip_footer.unwrap_or(0) as u64
    }

    /// Pairs rows of one text with the totals of the rows directly under them. The first total closes the innermost.
    pub fn pair_headings_with_totals(&self) -> impl Iterator<Item = (usize, usize)> {
        let mut paired = HashSet::new();
        self.closed_ranges.iter().filter_map(move |range| {
            let first_term = range.clone().find(|index| self.rows[*index].has_values())?;
            let mut headings = (0..first_term)
                .rev()
                .take_while(|index| self.rows[*index].is_single_text());
            let heading = headings.find(|index| !paired.contains(index))?;
            // A total of several groups closes none of them.
            let has_open_group = (first_term..range.end).any(|index| {
                self.has_kind(index, RowKind::Group)
                    && !paired.contains(&index)
                    && self.rows[index].depth() <= self.rows[heading].depth()
            });
            (!has_open_group && paired.insert(heading)).then_some((heading, range.end))
        })
    }

    /// Whether nothing but notes follows the row.
    pub fn is_last_row(&self, index: usize) -> bool {
        (index + 1..self.data_end).all(|below| self.has_kind(below, RowKind::Note))
    }

    pub fn is_malformed(&self, row: &RowFeatures) -> bool {
        self.context.find_malformation(row.as_row()).is_some()
    }

    /// Whether `column` holds the names or the dates that identify rows.
    pub fn is_key_column(&self, column: u32) -> bool {
        matches!(
            self.classes.get_class(column),
            Some(CellClass::Word | CellClass::Date)
        )
    }

    /// Whether the row has, besides a total label, the date, the id or all the names that data rows have.
    pub fn has_key(&self, row: &RowFeatures) -> bool {
        let is_label = |column: u32| parse_total_label(&row.get_text(column)).is_some();
        let label_column = row.total_label.map(|(_, column)| column);
        let is_required = |column: &u32| {
            self.is_key_column(*column)
                && self.classes.is_dense_column(*column)
                && Some(*column) != label_column
        };
        let mut key_columns = self.classes.columns().filter(is_required).peekable();
        let has_names = key_columns.peek().is_some()
            && key_columns.all(|column| {
                row.get_cell(column)
                    .is_some_and(|cell| cell.class == CellClass::Word && !is_label(column))
            });
        let has_id = label_column.is_some_and(|column| column > self.first_column())
            && row.has_cell(self.first_column())
            && !is_label(self.first_column());
        self.has_date(row) || has_names || has_id
    }

    pub fn has_date(&self, row: &RowFeatures) -> bool {
        row.cells
            .iter()
            .any(|cell| cell.class == CellClass::Date && self.is_key_column(cell.column))
    }

    /// Whether blank rows, a style or missing cells distinguish the row from the one above it.
    pub fn is_set_apart(&self, index: usize) -> bool {
        let row = &self.rows[index];
        let is_above_blank_row = self
            .rows
            .get(index + 1)
            .is_some_and(|below| below.is_after_blank_row || !below.is_wide());
        let differs_from_above = index.checked_sub(1).is_some_and(|above| {
            let above = &self.rows[above];
            above.format != row.format || above.cell_count() > row.cell_count()
        });
        let is_in_value_column = row
            .total_label
            .is_some_and(|(_, column)| self.classes.is_value_column(column));
        row.is_after_blank_row || is_above_blank_row || differs_from_above || is_in_value_column
    }

    pub fn is_merged_across(&self, row: &RowFeatures) -> bool {
        self.merged_rows.contains(&row.number)
    }

    /// Whether a merged cell that starts in a row above covers the first cell of `row`.
    pub fn is_first_cell_merged(&self, row: &RowFeatures) -> bool {
        self.source.merged_ranges.iter().any(|merge| {
            (merge.first.row + 1..=merge.last.row).contains(&row.number)
                && merge.contains_column(self.first_column())
        })
    }

    /// The column's name in quotes, or its letters if it has no label.
    pub fn describe_column(&self, column: u32) -> String {
        match self.header.levels.join_labels(column) {
            Some(name) => format!("{name:?}"),
            None => format_column_letters(column),
        }
    }

    /// Warns that the row was skipped as `description`, unless an earlier row has a warning with this code.
    pub fn warn_of_row(&mut self, code: DiagnosticCode, index: usize, description: &str) {
        let is_skipped = self.options.layout.totals != TotalsMode::Keep;
        if !is_skipped || self.warnings.iter().any(|warning| warning.code == code) {
            return;
        }
        let row = &self.rows[index];
        let location = self.source.info.locate_row(row.number);
        let message = format!(
            "{location}: skipped {} as {description}",
            row.as_row().to_excerpt()
        );
        self.warnings
            .push(Diagnostic::new(code, message).with_location(location));
    }
}
