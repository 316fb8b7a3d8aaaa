//! The named features of a row, from which every layout decision is made.

use std::borrow::Cow;

use super::cell_features::{CellClass, CellFeatures};
use crate::cell::{Cell, OwnedRow, Row, RowFormat, trim_whitespace};
use crate::error::Result;
use crate::options::ReadOptions;
use crate::profile::ColumnStats;
use crate::value::{TotalLabel, parse_total_label};

/// A text that fills several cells is one merged cell if it has this many characters, or several words.
const MIN_MERGED_TEXT_CHARS: usize = 20;
/// One space before a text is more often a typo or padding than an indent.
const MIN_INDENT_SPACES: usize = 2;
const MIN_RULER_CHARS: usize = 3;

/// One row, or a range of ordinary rows, which are never classified individually.
#[derive(Clone)]
pub(crate) struct RowFeatures {
    /// The row; of a range, the first.
    row: OwnedRow,
    pub number: u32,
    /// The number of the last row of a range; otherwise `number`.
    pub last_number: u32,
    /// The last line that the row or the range occupies.
    pub last_line: u32,
    pub row_count: u64,
    /// Whether this stands for a range of ordinary rows.
    pub is_ordinary: bool,
    pub is_after_blank_row: bool,
    pub shape: RowShape,
    /// The visible cells, in column order.
    pub cells: Vec<CellFeatures>,
    /// The strongest total label among the cells, and its column.
    pub total_label: Option<(TotalLabel, u32)>,
    /// In a text file, `indent` counts the leading spaces of the first cell.
    pub format: RowFormat,
}

/// The arrangement of a row's cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowShape {
    /// One cell, or one text that an export repeated in each cell of a merged range.
    Single,
    /// A line of dashes or of equals signs.
    Ruler,
    /// Metadata such as `Currency: | USD`.
    KeyValue,
    /// Two or more cells.
    Wide,
}

impl RowFeatures {
    pub fn from_row(
        owned_row: OwnedRow,
        mut format: RowFormat,
        options: &ReadOptions,
    ) -> Result<Self> {
        let row = owned_row.as_row();
        let cells: Vec<_> = row
            .visible_cells()
            .map(|(column, cell)| CellFeatures::from_cell(column, cell, options))
            .collect();
        format.indent = format.indent.saturating_add(count_leading_spaces(row));
        Ok(Self {
            number: row.number,
            last_number: row.number,
            last_line: row.last_line(),
            row_count: 1,
            is_ordinary: false,
            is_after_blank_row: false,
            shape: detect_shape(row, &cells),
            total_label: find_total_label(row, options)?,
            cells,
            format,
            row: owned_row,
        })
    }

    /// Summarizes consecutive ordinary rows from their statistics by grid column. The caller sets their extent.
    pub fn from_ordinary_rows(
        first_row: OwnedRow,
        mut format: RowFormat,
        columns: &[ColumnStats],
    ) -> Self {
        format.indent = format
            .indent
            .saturating_add(count_leading_spaces(first_row.as_row()));
        let cells: Vec<_> = (0..)
            .zip(columns)
            .filter_map(|(column, stats)| CellFeatures::from_stats(column, stats))
            .collect();
        Self {
            number: first_row.as_row().number,
            last_number: 0,
            last_line: 0,
            row_count: 0,
            is_ordinary: true,
            is_after_blank_row: false,
            shape: if cells.len() > 1 {
                RowShape::Wide
            } else {
                RowShape::Single
            },
            total_label: None,
            cells,
            format,
            row: first_row,
        }
    }

    /// Extends a range of ordinary rows by the range directly below it.
    pub fn append_ordinary_rows(&mut self, later: &Self) {
        for cell in &later.cells {
            match self
                .cells
                .binary_search_by_key(&cell.column, |cell| cell.column)
            {
                Ok(index) => {
                    let merged = &mut self.cells[index];
                    if cell.cell_count > merged.cell_count {
                        merged.class = cell.class;
                    }
                    merged.cell_count = merged.cell_count.saturating_add(cell.cell_count);
                    merged.sum.add_sum(&cell.sum);
                }
                Err(index) => self.cells.insert(index, *cell),
            }
        }
        self.last_number = later.last_number;
        self.last_line = later.last_line;
        self.row_count += later.row_count;
    }

    pub fn as_row(&self) -> Row<'_> {
        self.row.as_row()
    }

    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// The number of fields in a line of text, empty ones included; 0 in a worksheet.
    pub fn field_count(&self) -> u32 {
        self.as_row().line.field_count
    }

    pub fn first_column(&self) -> u32 {
        self.cells.first().map_or(0, |cell| cell.column)
    }

    pub fn last_column(&self) -> u32 {
        self.cells.last().map_or(0, |cell| cell.column)
    }

    pub fn get_cell(&self, column: u32) -> Option<&CellFeatures> {
        let index = self
            .cells
            .binary_search_by_key(&column, |cell| cell.column)
            .ok()?;
        Some(&self.cells[index])
    }

    pub fn has_cell(&self, column: u32) -> bool {
        self.get_cell(column).is_some()
    }

    /// The trimmed text of the cell in `column`; empty if there is none.
    pub fn get_text(&self, column: u32) -> Cow<'_, str> {
        match self.as_row().get_cell(column) {
            Some(Cell::Field(text) | Cell::Text(text)) => {
                // Concatenated files keep their byte order marks.
                trim_whitespace(text).trim_start_matches('\u{feff}').into()
            }
            Some(cell) => cell.to_text(),
            None => "".into(),
        }
    }

    pub fn first_text(&self) -> Cow<'_, str> {
        self.get_text(self.first_column())
    }

    /// The texts of all cells, joined with spaces. A merged cell counts once.
    pub fn join_texts(&self) -> String {
        let mut texts: Vec<_> = self
            .cells
            .iter()
            .map(|cell| self.get_text(cell.column))
            .collect();
        texts.dedup();
        texts.join(" ")
    }

    /// Whether both rows have the same texts in the same columns.
    pub fn has_same_texts(&self, other: &Self) -> bool {
        self.cell_count() == other.cell_count()
            && self
                .cells
                .iter()
                .all(|cell| self.get_text(cell.column) == other.get_text(cell.column))
    }

    /// The outline level, the indent and the first label's column, which all grow with nesting.
    pub fn depth(&self) -> (u8, u8, u32) {
        let label_column = self
            .cells
            .first()
            .filter(|cell| cell.class == CellClass::Word)
            .map_or(0, |cell| cell.column);
        (self.format.outline_level, self.format.indent, label_column)
    }

    pub fn is_wide(&self) -> bool {
        self.shape == RowShape::Wide
    }

    /// Whether the row is one cell that is no value.
    pub fn is_single_text(&self) -> bool {
        self.shape == RowShape::Single && !self.is_ordinary && !self.has_values()
    }

    pub fn is_subtotal(&self) -> bool {
        self.total_label
            .is_some_and(|(_, column)| self.get_text(column).to_lowercase().starts_with("sub"))
    }

    pub fn has_values(&self) -> bool {
        self.cells.iter().any(|cell| cell.class.is_value())
    }

    /// The cells that hold a number or a duration, without any to the left of a total label.
    pub fn amounts(&self) -> impl Iterator<Item = &CellFeatures> {
        let amounts = self.cells.iter().filter(|cell| cell.sum.term_count > 0);
        // Row numbers to the left of a label add up by chance: 1, 2, 3.
        let first_column = match self.total_label {
            Some((_, column)) if amounts.clone().any(|cell| cell.column > column) => column,
            _ => 0,
        };
        amounts.filter(move |cell| cell.column >= first_column)
    }
}

/// The number of spaces before the first visible cell's text. Padding before a number is no indent.
#[inline(always)]
pub(super) fn count_leading_spaces(row: Row<'_>) -> u8 {
    let first_text = row.cells().next().and_then(|(_, cell)| cell.as_text());
    match first_text.map(str::as_bytes) {
        None | Some([b'!'..=b'~', ..]) => 0,
        Some(_) => count_visible_cell_indent(row),
    }
}

fn count_visible_cell_indent(row: Row<'_>) -> u8 {
    let Some(text) = row
        .visible_cells()
        .next()
        .and_then(|(_, cell)| cell.as_text())
    else {
        return 0;
    };
    let count = text
        .chars()
        .take_while(|character| character.is_whitespace())
        .count();
    if count < MIN_INDENT_SPACES || !text.contains(char::is_alphabetic) {
        0
    } else {
        u8::try_from(count).unwrap_or(u8::MAX)
    }
}

/// Whether every cell is a line, and not a single dash, which is a placeholder.
#[inline]
pub(super) fn is_ruler(row: Row<'_>) -> bool {
    let is_line = |text: &str| text.bytes().all(|byte| b"-=_+| ".contains(&byte));
    let mut max_length = 0;
    for (_, cell) in row.cells() {
        match cell.as_text() {
            Some(text) if is_line(text) => max_length = max_length.max(text.trim().len()),
            _ => return false,
        }
    }
    max_length >= MIN_RULER_CHARS
}

fn detect_shape(row: Row<'_>, cells: &[CellFeatures]) -> RowShape {
    if is_ruler(row) {
        return RowShape::Ruler;
    }
    if cells.len() == 1 || (cells[0].class == CellClass::Word && is_merged_text(row)) {
        return RowShape::Single;
    }
    let mut is_key = row.visible_cells().map(|(_, cell)| {
        cell.as_text()
            .is_some_and(|text| text.trim_end().ends_with([':', '：']))
    });
    let is_key_value = is_key.next() == Some(true) && is_key.next() == Some(false);
    // A row with a key and several values is a labelled row of a table.
    let key_count = 1 + is_key.filter(|is_key| *is_key).count();
    if is_key_value && cells.len() <= 2 * key_count + 1 {
        RowShape::KeyValue
    } else {
        RowShape::Wide
    }
}

/// Whether all cells of `row` hold one text, as some exports write a merged cell.
#[inline]
pub(super) fn is_merged_text(row: Row<'_>) -> bool {
    let mut texts = row.visible_cells().map(|(_, cell)| cell.as_text());
    let Some(Some(first)) = texts.next() else {
        return false;
    };
    let mut count = 1;
    for text in texts {
        if text != Some(first) {
            return false;
        }
        count += 1;
    }
    let text = first.trim();
    text.chars().count() >= MIN_MERGED_TEXT_CHARS || (count >= 3 && text.contains(' '))
}

pub(super) fn find_total_label(
    row: Row<'_>,
    options: &ReadOptions,
) -> Result<Option<(TotalLabel, u32)>> {
    let mut strongest: Option<(TotalLabel, u32)> = None;
    for (column, cell) in row.cells() {
        let Some(text) = cell.as_text() else {
            continue;
        };
        let label = parse_configured_total_label(text, options)?;
        if let Some(label) = label
            && strongest.is_none_or(|(best, _)| label > best)
        {
            strongest = Some((label, column));
        }
    }
    Ok(strongest)
}

/// The form of a built-in total label, or of one that `total_pattern` adds.
pub(crate) fn parse_configured_total_label(
    text: &str,
    options: &ReadOptions,
) -> Result<Option<TotalLabel>> {
    match &options.layout.total_pattern {
        Some(pattern) if pattern.is_match(text.trim())? => Ok(Some(TotalLabel::Bare)),
        _ => Ok(parse_total_label(text)),
    }
}
