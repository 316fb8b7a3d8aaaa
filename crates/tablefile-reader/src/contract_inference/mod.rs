//! Infers a contract from sample files, with types that leave room for later files.

mod inferred_column;
mod inferred_contract;
mod name_roles;
mod number_range;
mod render;

pub use inferred_contract::InferredContract;
