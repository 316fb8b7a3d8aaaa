//! Contracts: the columns that a table must have, whatever one day's files hold.

mod model;
mod schema_diff;

pub(crate) use model::is_valid_date_format;
pub use model::{Contract, ContractColumn, ExtraColumns};
pub use schema_diff::{ActualColumn, SchemaDiff, diff_schema};
