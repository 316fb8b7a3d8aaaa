//! Cells and rows as a file stores them, before any table is detected or any type is inferred.
//!
//! A format yields a [`RowSource`], which is a sequence of [`Block`]s. A block stores its [`Row`]s sparsely, and a row
//! yields [`Cell`]s that borrow from the block.

mod block;
pub mod calendar;
mod grid_builder;
mod range;
mod raw_value;
mod row_source;
mod shared_strings;
mod sheet_formatting;
mod source_info;

pub use block::{Block, LineInfo, Row};
pub use grid_builder::GridBuilder;
pub use range::{CellAddress, CellRange};
pub use raw_value::{Cell, trim_whitespace};
pub use row_source::{BlockSource, OwnedRow, RowSource};
pub use shared_strings::SharedStrings;
pub use sheet_formatting::{DefinedTable, RowFormat, SheetFormatting};
pub use source_info::{CellTyping, LocaleHint, SourceInfo, SourceShape, SourceTraits};
