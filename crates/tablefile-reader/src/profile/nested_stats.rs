//! The statistics of the values inside JSON objects and arrays, collected in one pass over their text.

use jiter::{Jiter, JiterError, Peek};

use super::column_stats::{ColumnStats, NestedStats, ProfileContext};
use crate::cell::{Cell, CellAddress};
use crate::value::json::{create_parser, read_cell};

/// Objects with more distinct keys than this are maps and not records, so their type is JSON.
pub const MAX_STRUCT_KEYS: usize = 2000;

/// The text of one cell while it is parsed.
struct NestedReader<'a> {
    parser: Jiter<'a>,
    text: &'a str,
    address: CellAddress,
    context: ProfileContext<'a>,
}

impl NestedStats {
    /// Adds the contents of a JSON object or array.
    #[inline(never)]
    pub(super) fn add_value(
        &mut self,
        text: &str,
        address: CellAddress,
        context: ProfileContext<'_>,
    ) {
        let mut reader = NestedReader {
            parser: create_parser(text),
            text,
            address,
            context,
        };
        // The text was parsed when it became a cell, so this cannot fail.
        let _ = reader.read_contents(self);
    }

    pub(super) fn merge_from(&mut self, later: &Self) {
        self.items.merge_from(&later.items);
        self.has_duplicate_keys |= later.has_duplicate_keys;
        for (key, later_stats) in &later.keys {
            if let Some(index) = self.find_or_insert_key(key, 0) {
                self.keys[index].merge_from(later_stats);
            }
        }
    }

    /// Returns the index of `key`, or `None` once there are more than [`MAX_STRUCT_KEYS`] keys.
    fn find_or_insert_key(&mut self, key: &str, expected_index: usize) -> Option<usize> {
        if self.keys.len() > MAX_STRUCT_KEYS {
            return None;
        }
        if self
            .keys
            .get_index(expected_index)
            .is_some_and(|(expected, _)| expected == key)
        {
            return Some(expected_index);
        }
        Some(self.keys.get_index_of(key).unwrap_or_else(|| {
            self.last_object_numbers.push(0);
            self.keys
                .insert_full(key.to_owned(), ColumnStats::default())
                .0
        }))
    }
}

impl NestedReader<'_> {
    /// Consumes an object or an array.
    fn read_contents(&mut self, nested: &mut NestedStats) -> Result<(), JiterError> {
        if self.parser.peek()? == Peek::Array {
            let mut next_item = self.parser.known_array()?;
            while next_item.is_some() {
                self.read_value(&mut nested.items)?;
                next_item = self.parser.array_step()?;
            }
            return Ok(());
        }
        nested.object_count += 1;
        // Objects mostly have their keys in the same order.
        let mut expected_index = 0;
        let mut next_key = self.parser.next_object()?;
        while let Some(key) = next_key {
            if let Some(index) = nested.find_or_insert_key(key, expected_index) {
                nested.has_duplicate_keys |=
                    nested.last_object_numbers[index] == nested.object_count;
                nested.last_object_numbers[index] = nested.object_count;
                self.read_value(&mut nested.keys[index])?;
                expected_index = index + 1;
            } else {
                self.parser.next_skip()?;
            }
            next_key = self.parser.next_key()?;
        }
        Ok(())
    }

    fn read_value(&mut self, stats: &mut ColumnStats) -> Result<(), JiterError> {
        let next = self.parser.peek()?;
        let cell = if matches!(next, Peek::Array | Peek::Object) {
            let start = self.parser.current_index();
            self.read_contents(stats.nested.get_or_insert_default())?;
            Some(Cell::JsonNested(
                &self.text[start..self.parser.current_index()],
            ))
        } else {
            read_cell(&mut self.parser, self.text, next)?
        };
        if let Some(cell) = cell {
            stats.add_outer_cell(cell, self.address, self.context);
        }
        Ok(())
    }
}
