//! The conversion pass: the data rows of a block become Arrow arrays of the table's types.

mod array_builder;
mod block_converter;
mod cell_parser;
mod cell_sequence;
mod invalid_value;
mod nested_arrays;
mod nested_cells;
mod physical_type;
mod validate_types;

pub use array_builder::CastValidator;
pub(crate) use array_builder::accept_all_casts;
pub use block_converter::{Batch, BlockRef};
pub(crate) use block_converter::{BlockConverter, list_blocks};
pub(crate) use physical_type::to_arrow_type;
pub use physical_type::to_physical_type;
pub(crate) use validate_types::{nulls_invalid_values, validate_declared_types};
