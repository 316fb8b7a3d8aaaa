//! Splits JSON objects and arrays into one column of cells for each leaf of their type, in one pass over their text.

use std::collections::HashMap;

use jiter::{Jiter, JiterError, Peek};

use super::cell_sequence::CellStore;
use crate::cell::Cell;
use crate::sql_type::{SqlType, StructField};
use crate::value::json::{create_parser, read_cell};

/// The values of one type. A struct's members may be shorter than it: their last values are then NULL.
pub(super) enum NestedCells<'t> {
    Leaf {
        sql_type: &'t SqlType,
        /// Indexes in a [`CellStore`].
        cell_indexes: Vec<Option<usize>>,
    },
    List {
        states: Vec<ValueState>,
        /// For each list, one past the index of its last item.
        ends: Vec<usize>,
        items: Box<Self>,
    },
    Struct {
        states: Vec<ValueState>,
        fields: &'t [StructField],
        field_indexes: HashMap<&'t str, usize>,
        members: Vec<Self>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ValueState {
    Null,
    Valid,
    /// The value is not the list or the object that its type requires.
    Invalid,
}

impl<'t> NestedCells<'t> {
    pub fn new(sql_type: &'t SqlType) -> Self {
        match sql_type {
            SqlType::List(item) => Self::List {
                states: Vec::new(),
                ends: Vec::new(),
                items: Box::new(Self::new(item)),
            },
            SqlType::Struct(fields) => Self::Struct {
                states: Vec::new(),
                fields,
                field_indexes: fields
                    .iter()
                    .map(|field| field.key.as_str())
                    .zip(0..)
                    .collect(),
                members: fields
                    .iter()
                    .map(|field| Self::new(&field.sql_type))
                    .collect(),
            },
            _ => Self::Leaf {
                sql_type,
                cell_indexes: Vec::new(),
            },
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Leaf { cell_indexes, .. } => cell_indexes.len(),
            Self::List { states, .. } | Self::Struct { states, .. } => states.len(),
        }
    }

    /// Appends a cell of a column whose type is a list or a struct.
    pub fn push_cell(&mut self, cell: Option<Cell<'_>>, store: &mut CellStore) {
        let index = self.len();
        let is_valid = match cell {
            None => true,
            Some(Cell::JsonNested(text)) => self
                .push_value(&mut create_parser(text), text, store)
                .is_ok(),
            Some(_) => false,
        };
        if !is_valid {
            self.resize(index);
            self.push_invalid();
        }
        self.resize(index + 1);
    }

    /// Drops the values from `length` on, or appends NULLs up to it.
    pub fn resize(&mut self, length: usize) {
        match self {
            Self::Leaf { cell_indexes, .. } => cell_indexes.resize(length, None),
            Self::List {
                states,
                ends,
                items,
            } => {
                states.resize(length, ValueState::Null);
                ends.truncate(length);
                let item_count = ends.last().copied().unwrap_or(0);
                ends.resize(length, item_count);
                items.resize(item_count);
            }
            Self::Struct {
                states, members, ..
            } => {
                if length < states.len() {
                    for member in members.iter_mut().filter(|member| member.len() > length) {
                        member.resize(length);
                    }
                }
                states.resize(length, ValueState::Null);
            }
        }
    }

    fn push_invalid(&mut self) {
        self.resize(self.len() + 1);
        if let Self::List { states, .. } | Self::Struct { states, .. } = self
            && let Some(state) = states.last_mut()
        {
            *state = ValueState::Invalid;
        }
    }

    /// Consumes the next value of `parser`, whose input is `text`.
    fn push_value(
        &mut self,
        parser: &mut Jiter<'_>,
        text: &str,
        store: &mut CellStore,
    ) -> Result<(), JiterError> {
        let next = parser.peek()?;
        match self {
            Self::Leaf { cell_indexes, .. } => {
                cell_indexes.push(store.push_cell(read_cell(parser, text, next)?));
            }
            Self::List {
                states,
                ends,
                items,
            } if next == Peek::Array => {
                let mut next_item = parser.known_array()?;
                while next_item.is_some() {
                    items.push_value(parser, text, store)?;
                    next_item = parser.array_step()?;
                }
                states.push(ValueState::Valid);
                ends.push(items.len());
            }
            Self::Struct {
                states,
                fields,
                field_indexes,
                members,
            } if next == Peek::Object => {
                let row_index = states.len();
                states.push(ValueState::Valid);
                // Keys mostly come in the order of the fields.
                let mut expected_index = 0;
                let mut next_key = parser.known_object()?;
                while let Some(key) = next_key {
                    let field_index = match fields.get(expected_index) {
                        Some(field) if field.key == key => Some(expected_index),
                        _ => field_indexes.get(key).copied(),
                    };
                    if let Some(field_index) = field_index {
                        let member = &mut members[field_index];
                        // This also drops the earlier value of a repeated key.
                        if member.len() != row_index {
                            member.resize(row_index);
                        }
                        member.push_value(parser, text, store)?;
                        expected_index = field_index + 1;
                    } else {
                        parser.next_skip()?;
                    }
                    next_key = parser.next_key()?;
                }
            }
            _ => {
                parser.known_skip(next)?;
                if next == Peek::Null {
                    self.resize(self.len() + 1);
                } else {
                    self.push_invalid();
                }
            }
        }
        Ok(())
    }
}
