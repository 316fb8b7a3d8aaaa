//! The logical type of a column, and its parser.

mod logical_type;
mod parser;
mod syntax;

pub use logical_type::{SqlType, StructField};
pub use syntax::TypeName;
