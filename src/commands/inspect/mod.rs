//! What `load` would read from each file, and why.

mod failure;
mod first_rows;
mod inspector;
mod preview;
mod raw_cells;
mod report;

pub use inspector::inspect_source;
pub use preview::{Preview, PreviewRow};
pub use raw_cells::read_raw_cells;
pub use report::{ColumnReport, Inspection, TableReport};
