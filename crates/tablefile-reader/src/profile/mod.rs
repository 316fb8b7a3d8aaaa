//! What each cell can be parsed as, and the mergeable statistics of a column that type inference reads.
//!
//! [`profile_cell`] holds the rules. [`ColumnStats`] accumulates its results, and [`FastColumn`] gives the same
//! statistics while calling it for few cells.

mod cell_profile;
mod column_stats;
mod date_profile;
mod example_cell;
mod fast_column_parser;
mod fast_numbers;
mod flags;
mod format_class;
mod nested_stats;
mod number_profile;
mod profile_type;
mod short_dates;
#[cfg(test)]
pub mod test_support;

pub use cell_profile::{is_typed_text, profile_cell};
pub use column_stats::{ColumnStats, NestedStats, ProfileContext};
pub use example_cell::ExampleCell;
pub use fast_column_parser::{FastColumn, build_null_buffer};
pub use flags::{CandidateTypes, ValueFlags};
pub use nested_stats::MAX_STRUCT_KEYS;
pub use profile_type::ValueKind;
