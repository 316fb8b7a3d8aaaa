//! Consecutive rows, stored sparsely.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;

use super::range::CellRange;
use super::raw_value::{Cell, format_excerpt, trim_whitespace};
use super::shared_strings::SharedStrings;

const MAX_EXCERPT_CELLS: usize = 8;

/// Rows in file order. A row's memory is proportional to its non-empty cells.
///
/// Cells are appended to the *open row*, which [`Block::end_row`] or [`Block::end_line`] closes.
#[derive(Debug, Clone, Default)]
pub struct Block {
    row_entries: Vec<RowEntry>,
    /// One for each row of a text format; empty for a worksheet.
    lines: Vec<LineInfo>,
    slots: Vec<Slot>,
    text: String,
    shared_strings: Arc<SharedStrings>,
    /// The number and the error message of each malformed row, in row order.
    parse_errors: Vec<(u32, String)>,
    /// The row index and the column of each field that is an empty string rather than NULL, in order. They have no
    /// slots, so that layout and types do not depend on them.
    empty_strings: Vec<(u32, u32)>,
    /// For delimited text, what to change so that the malformed rows can be read.
    pub parse_error_hint: &'static str,
    /// For records, the key of each column index in this block.
    pub keys: IndexSet<String>,
}

/// The properties of a row that only a text format has.
#[derive(Debug, Clone, Copy, Default)]
pub struct LineInfo {
    /// The number of line breaks inside the row.
    pub extra_line_count: u32,
    /// The number of fields, including empty ones; 0 in a format that has no fields.
    pub field_count: u32,
    /// The start and end offsets of the row in the block's text.
    pub byte_range: (u32, u32),
    /// Whether the row is a comment or a `sep=` line.
    pub is_comment: bool,
    /// Whether the file ends in this row, with no line terminator.
    pub is_unterminated: bool,
}

#[derive(Debug, Clone, Copy)]
struct RowEntry {
    number: u32,
    /// One past the index of the row's last slot.
    slot_end: u32,
}

/// An encoded cell. Packed, because a large sheet has millions, and page faults cost more than unaligned reads.
#[derive(Debug, Clone, Copy)]
#[repr(C, packed)]
struct Slot {
    payload: u64,
    column: u16,
    kind: SlotKind,
}

#[derive(Debug, Clone, Copy)]
enum SlotKind {
    Field,
    Text,
    SharedString,
    Number,
    Bool,
    Date,
    Timestamp,
    Time,
    Duration,
    Error,
    JsonString,
    JsonNumber,
    JsonNested,
}

/// One row of a [`Block`].
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    block: &'a Block,
    slots: &'a [Slot],
    /// The row's number in a worksheet, or its first line in a text file, from 1.
    pub number: u32,
    /// One past the last non-empty column. [`Row::clip_to`] does not change it.
    pub width: u32,
    /// The row's text properties; all zero in a worksheet.
    pub line: &'a LineInfo,
}

const EMPTY_LINE_INFO: LineInfo = LineInfo {
    extra_line_count: 0,
    field_count: 0,
    byte_range: (0, 0),
    is_comment: false,
    is_unterminated: false,
};

impl Slot {
    #[inline]
    fn column(&self) -> u32 {
        self.column.into()
    }
}

impl Block {
    /// An empty block whose cells can refer to `shared_strings`.
    pub fn with_shared_strings(shared_strings: Arc<SharedStrings>, cell_capacity: usize) -> Self {
        Self {
            shared_strings,
            slots: Vec::with_capacity(cell_capacity),
            ..Self::default()
        }
    }

    /// An empty block with memory reserved for `cell_capacity` cells.
    pub fn with_capacity(cell_capacity: usize) -> Self {
        Self::with_shared_strings(Arc::default(), cell_capacity)
    }

    /// Appends a cell to the open row, and copies its text.
    #[inline(always)]
    pub fn push_cell(&mut self, column: u32, cell: Cell<'_>) {
        let (kind, payload) = match cell {
            Cell::Field(text) => (SlotKind::Field, self.store_text(text)),
            Cell::Text(text) => (SlotKind::Text, self.store_text(text)),
            Cell::Error(text) => (SlotKind::Error, self.store_text(text)),
            Cell::JsonString(text) => (SlotKind::JsonString, self.store_text(text)),
            Cell::JsonNumber(text) => (SlotKind::JsonNumber, self.store_text(text)),
            Cell::JsonNested(text) => (SlotKind::JsonNested, self.store_text(text)),
            Cell::Number(number) => (SlotKind::Number, number.to_bits()),
            Cell::Bool(value) => (SlotKind::Bool, value.into()),
            Cell::Date(days) => (SlotKind::Date, days as u64),
            Cell::Timestamp(micros) => (SlotKind::Timestamp, micros as u64),
            Cell::Time(micros) => (SlotKind::Time, micros as u64),
            Cell::Duration(micros) => (SlotKind::Duration, micros as u64),
        };
        self.push_slot(column, kind, payload);
    }

    /// Appends a [`Cell::Text`] by its index in the shared strings.
    #[inline]
    pub fn push_shared_string(&mut self, column: u32, index: usize) {
        self.push_slot(column, SlotKind::SharedString, index as u64);
    }

    /// Appends a [`Cell::Field`] by its byte range in the text that [`Block::set_text`] provides later.
    #[inline]
    pub fn push_field(&mut self, column: u32, byte_range: Range<usize>) {
        self.push_slot(column, SlotKind::Field, pack_range(byte_range));
    }

    /// Appends a [`Cell::JsonString`] by its byte range in the text that [`Block::set_text`] provides later.
    #[inline]
    pub fn push_json_string(&mut self, column: u32, byte_range: Range<usize>) {
        self.push_slot(column, SlotKind::JsonString, pack_range(byte_range));
    }

    /// Appends a [`Cell::JsonNumber`] by its byte range in the text that [`Block::set_text`] provides later.
    #[inline]
    pub fn push_json_number(&mut self, column: u32, byte_range: Range<usize>) {
        self.push_slot(column, SlotKind::JsonNumber, pack_range(byte_range));
    }

    /// Records that the open row has an empty string in `column`.
    pub fn push_empty_string(&mut self, column: u32) {
        self.empty_strings
            .push((self.row_entries.len() as u32, column));
    }

    /// Whether any row has an empty string.
    pub fn has_empty_strings(&self) -> bool {
        !self.empty_strings.is_empty()
    }

    /// Whether the row with the number `row_number` has an empty string in `column`.
    pub fn is_empty_string(&self, row_number: u32, column: u32) -> bool {
        self.empty_strings
            .binary_search_by_key(&(row_number, column), |&(row_index, column)| {
                (self.row_entries[row_index as usize].number, column)
            })
            .is_ok()
    }

    /// Removes the cells of the open row.
    pub fn clear_open_row(&mut self) {
        self.slots.truncate(self.open_row_start());
        let row_count = self.row_entries.len() as u32;
        while self
            .empty_strings
            .pop_if(|(row_index, _)| *row_index == row_count)
            .is_some()
        {}
    }

    /// Sets the text that the byte ranges of cells and lines refer to. The block must have no text yet.
    pub fn set_text(&mut self, text: String) {
        self.text = text;
    }

    /// Stores a row's source text, and returns its [`LineInfo::byte_range`].
    pub fn append_text(&mut self, text: &str) -> (u32, u32) {
        let packed_range = self.store_text(text);
        ((packed_range >> 32) as u32, packed_range as u32)
    }

    /// Closes the open row of a worksheet.
    #[inline]
    pub fn end_row(&mut self, number: u32) {
        self.row_entries.push(RowEntry {
            number,
            slot_end: self.slots.len() as u32,
        });
    }

    /// Closes the open row of a text format.
    #[inline]
    pub fn end_line(&mut self, number: u32, line: LineInfo) {
        self.lines.push(line);
        self.end_row(number);
    }

    /// Closes the open row of a text format as malformed. [`Row::parse_error`] returns `message`.
    pub fn end_malformed_line(&mut self, number: u32, line: LineInfo, message: String) {
        self.parse_errors.push((number, message));
        self.end_line(number, line);
    }

    /// Releases the unused cell capacity.
    pub fn shrink_to_fit(&mut self) {
        self.slots.shrink_to_fit();
    }

    /// Sorts the open row's cells by column. Fails with the first column that has two cells.
    pub fn sort_open_row(&mut self) -> Result<(), u32> {
        let start = self.open_row_start();
        let open_slots = &mut self.slots[start..];
        open_slots.sort_by_key(|slot| slot.column);
        match open_slots
            .array_windows()
            .find(|[left, right]| left.column() == right.column())
        {
            Some([duplicate, _]) => Err(duplicate.column()),
            None => Ok(()),
        }
    }

    /// The number of cells, including those of the open row.
    pub fn cell_count(&self) -> usize {
        self.slots.len()
    }

    /// The size of the block's text, without the shared strings.
    pub fn text_byte_count(&self) -> usize {
        self.text.len()
    }

    /// The number of closed rows, including blank ones.
    pub fn row_count(&self) -> usize {
        self.row_entries.len()
    }

    /// Returns the row at `index`. Panics if `index` is not below [`Block::row_count`].
    #[inline]
    pub fn get_row(&self, index: usize) -> Row<'_> {
        let entry = &self.row_entries[index];
        let start = index
            .checked_sub(1)
            .map_or(0, |previous| self.row_entries[previous].slot_end);
        let slots = &self.slots[start as usize..entry.slot_end as usize];
        Row {
            block: self,
            slots,
            number: entry.number,
            width: slots.last().map_or(0, |slot| slot.column() + 1),
            line: self.lines.get(index).unwrap_or(&EMPTY_LINE_INFO),
        }
    }

    /// Returns the first row that has a [`Row::parse_error`].
    pub fn find_malformed_row(&self) -> Option<Row<'_>> {
        let (number, _) = self.parse_errors.first()?;
        self.rows().find(|row| row.number == *number)
    }

    /// All closed rows, including blank ones.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = Row<'_>> + ExactSizeIterator {
        (0..self.row_entries.len()).map(|index| self.get_row(index))
    }

    /// Returns the cell at `index`, counted across all rows. Panics if `index` is not below [`Block::cell_count`].
    #[inline]
    pub fn get_cell(&self, index: usize) -> Cell<'_> {
        self.decode_slot(&self.slots[index])
    }

    #[inline]
    fn open_row_start(&self) -> usize {
        self.row_entries
            .last()
            .map_or(0, |entry| entry.slot_end as usize)
    }

    #[inline(always)]
    fn push_slot(&mut self, column: u32, kind: SlotKind, payload: u64) {
        self.slots.push(Slot {
            payload,
            column: column as u16,
            kind,
        });
    }

    /// Appends `text` to the block's text, and returns its packed byte range.
    fn store_text(&mut self, text: &str) -> u64 {
        self.text.push_str(text);
        pack_range(self.text.len() - text.len()..self.text.len())
    }

    #[inline(always)]
    fn get_text(&self, packed_range: u64) -> &str {
        self.text
            .get((packed_range >> 32) as usize..packed_range as u32 as usize)
            .unwrap_or_default()
    }

    #[inline(always)]
    fn decode_slot(&self, slot: &Slot) -> Cell<'_> {
        match slot.kind {
            SlotKind::Field => Cell::Field(self.get_text(slot.payload)),
            SlotKind::Text => Cell::Text(self.get_text(slot.payload)),
            SlotKind::SharedString => Cell::Text(
                self.shared_strings
                    .get_string(slot.payload as usize)
                    .unwrap_or_default(),
            ),
            SlotKind::Number => Cell::Number(f64::from_bits(slot.payload)),
            SlotKind::Bool => Cell::Bool(slot.payload != 0),
            SlotKind::Date => Cell::Date(slot.payload as i32),
            SlotKind::Timestamp => Cell::Timestamp(slot.payload as i64),
            SlotKind::Time => Cell::Time(slot.payload as i64),
            SlotKind::Duration => Cell::Duration(slot.payload as i64),
            SlotKind::Error => Cell::Error(self.get_text(slot.payload)),
            SlotKind::JsonString => Cell::JsonString(self.get_text(slot.payload)),
            SlotKind::JsonNumber => Cell::JsonNumber(self.get_text(slot.payload)),
            SlotKind::JsonNested => Cell::JsonNested(self.get_text(slot.payload)),
        }
    }
}

/// Packs the start into the high 32 bits and the end into the low 32 bits.
#[inline]
fn pack_range(byte_range: Range<usize>) -> u64 {
    (byte_range.start as u64) << 32 | byte_range.end as u64
}

impl<'a> Row<'a> {
    /// The non-empty cells, each with its column index.
    #[inline(always)]
    pub fn cells(self) -> impl DoubleEndedIterator<Item = (u32, Cell<'a>)> + ExactSizeIterator {
        self.slots.iter().map(
            #[inline(always)]
            move |slot| (slot.column(), self.block.decode_slot(slot)),
        )
    }

    /// Returns the cell in `column`, unless it is empty.
    #[inline(always)]
    pub fn get_cell(self, column: u32) -> Option<Cell<'a>> {
        // In a dense row the slot index equals `column`, and after one empty cell it is one less.
        let search_end = self.slots.len().min(column as usize + 1);
        let slot = match &self.slots[..search_end] {
            [.., slot] | [.., slot, _] if slot.column() == column => slot,
            slots => &slots[slots.binary_search_by_key(&column, Slot::column).ok()?],
        };
        Some(self.block.decode_slot(slot))
    }

    /// The last non-empty column, after clipping.
    pub fn last_column(self) -> Option<u32> {
        self.slots.last().map(Slot::column)
    }

    /// The cells that contain more than whitespace, each with its column index.
    pub fn visible_cells(self) -> impl Iterator<Item = (u32, Cell<'a>)> {
        self.cells().filter(|(_, cell)| {
            cell.as_text()
                .is_none_or(|text| !trim_whitespace(text).is_empty())
        })
    }

    /// Whether the row has no visible cell.
    #[inline]
    pub fn is_blank(self) -> bool {
        self.visible_cells().next().is_none()
    }

    /// Returns the row with only the cells that are inside `range`.
    #[inline]
    pub fn clip_to(self, range: &CellRange) -> Self {
        if !range.contains_row(self.number) {
            return Self { slots: &[], ..self };
        }
        if range.first.column == 0 && self.width <= range.last.column {
            return self;
        }
        let start = self
            .slots
            .partition_point(|slot| slot.column() < range.first.column);
        let end = self
            .slots
            .partition_point(|slot| slot.column() <= range.last.column);
        Self {
            slots: &self.slots[start..end],
            ..self
        }
    }

    /// The number of the row's last line, which differs from `number` if a field has line breaks.
    pub fn last_line(self) -> u32 {
        self.number + self.line.extra_line_count
    }

    /// Lists up to `above_count` rows above this one and `below_count` below it, within its block.
    pub fn list_neighbors(
        self,
        above_count: usize,
        below_count: usize,
    ) -> impl Iterator<Item = Self> {
        let entries = &self.block.row_entries;
        let index = entries.partition_point(|entry| entry.number < self.number);
        let above = index.saturating_sub(above_count)..index;
        let below = (index + 1..entries.len()).take(below_count);
        above.chain(below).map(|index| self.block.get_row(index))
    }

    /// The error message of a malformed row.
    #[inline]
    pub fn parse_error(self) -> Option<&'a str> {
        let parse_errors = &self.block.parse_errors;
        let index = parse_errors
            .binary_search_by_key(&self.number, |(number, _)| *number)
            .ok()?;
        Some(&parse_errors[index].1)
    }

    /// What to change so that a malformed row can be read.
    pub fn parse_error_hint(self) -> &'static str {
        self.block.parse_error_hint
    }

    /// The row's source text, in a text format.
    pub fn raw_text(self) -> Option<&'a str> {
        let (start, end) = self.line.byte_range;
        self.block
            .text
            .get(start as usize..end as usize)
            .filter(|text| !text.is_empty())
    }

    /// Formats the start of the row for a message.
    pub fn to_excerpt(self) -> String {
        if let Some(text) = self.raw_text() {
            return format_excerpt(text);
        }
        let cells: Vec<_> = self
            .visible_cells()
            .take(MAX_EXCERPT_CELLS)
            .map(|(_, cell)| cell.to_text())
            .collect();
        format_excerpt(&cells.join(" | "))
    }
}

#[cfg(test)]
mod tests;
