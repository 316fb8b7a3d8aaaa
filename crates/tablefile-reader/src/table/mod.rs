//! Fragments combined into one typed table, from all rows or from a sample.

mod complete_table;
mod data_loss;
mod sampled_table;
mod table_scan;

pub use complete_table::Table;
pub use data_loss::DataLoss;
pub use sampled_table::{InferredTable, SampledTable};
pub(crate) use table_scan::ReaderState;
pub use table_scan::TableScan;
