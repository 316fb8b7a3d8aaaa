//! Builds the arrays of lists and structs.

use std::sync::Arc;

use arrow_array::{ListArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, Field};

use super::array_builder::{ArrayBuilder, BuiltArray};
use super::cell_sequence::{CellSequence, CellStore};
use super::nested_cells::{NestedCells, ValueState};
use crate::error::{ReadError, ReadErrorKind, Result};
use crate::sql_type::SqlType;

impl ArrayBuilder<'_> {
    pub(super) fn build_nested<'c>(
        &self,
        cells: impl CellSequence<'c>,
        sql_type: &SqlType,
    ) -> Result<BuiltArray> {
        let mut store = CellStore::default();
        let mut nested = NestedCells::new(sql_type);
        for cell in cells.iter() {
            nested.push_cell(cell, &mut store);
        }
        self.build_from_nested(nested, &store)
    }

    fn build_from_nested(&self, nested: NestedCells<'_>, store: &CellStore) -> Result<BuiltArray> {
        match nested {
            NestedCells::Leaf {
                sql_type,
                cell_indexes,
            } => self.build_from_cells(store.get_cells(&cell_indexes), sql_type),
            NestedCells::List {
                states,
                ends,
                items,
            } => {
                let values = self.build_from_nested(*items, store)?;
                let mut invalid_indexes = list_invalid_indexes(&states);
                for item_index in values.invalid_indexes {
                    invalid_indexes.push(ends.partition_point(|end| *end <= item_index));
                }
                let offsets = std::iter::once(0).chain(ends.iter().map(|end| *end as i32));
                let field = Field::new_list_field(values.array.data_type().clone(), true);
                let array = ListArray::try_new(
                    Arc::new(field),
                    OffsetBuffer::new(offsets.collect()),
                    values.array,
                    build_nulls(&states),
                );
                Ok(BuiltArray::from_unsorted(
                    Arc::new(array.map_err(arrow_error)?),
                    invalid_indexes,
                ))
            }
            NestedCells::Struct {
                states,
                fields,
                members,
                ..
            } => {
                let mut invalid_indexes = list_invalid_indexes(&states);
                let mut arrow_fields = Vec::new();
                let mut arrays = Vec::new();
                for (field, mut member) in fields.iter().zip(members) {
                    member.resize(states.len());
                    let values = self.build_from_nested(member, store)?;
                    invalid_indexes.extend(values.invalid_indexes);
                    arrow_fields.push(Field::new(
                        &field.name,
                        values.array.data_type().clone(),
                        true,
                    ));
                    arrays.push(values.array);
                }
                let array = StructArray::try_new(arrow_fields.into(), arrays, build_nulls(&states));
                Ok(BuiltArray::from_unsorted(
                    Arc::new(array.map_err(arrow_error)?),
                    invalid_indexes,
                ))
            }
        }
    }
}

fn list_invalid_indexes(states: &[ValueState]) -> Vec<usize> {
    (0..states.len())
        .filter(|index| states[*index] == ValueState::Invalid)
        .collect()
}

fn build_nulls(states: &[ValueState]) -> Option<NullBuffer> {
    let nulls: NullBuffer = states
        .iter()
        .map(|state| *state == ValueState::Valid)
        .collect();
    (nulls.null_count() > 0).then_some(nulls)
}

fn arrow_error(source: ArrowError) -> ReadError {
    ReadError::new(ReadErrorKind::Internal, source)
}
