//! From column statistics to a schema: column names, the union of all fragments, and types.
//!
//! A [`TableFragment`] is one table of one file, with named columns. [`infer_schema`] matches the
//! columns of all fragments, and decides each type from all the cells of its column.

mod column;
mod column_names;
mod contract_columns;
mod contract_differences;
mod contract_rules;
mod crosstab;
mod date_rules;
mod decimal_separator;
mod declared_columns;
mod empty_files;
mod explicit_options;
mod fragment;
mod fragment_builder;
mod fragment_summary;
mod inference;
mod inference_notes;
mod metadata_columns;
mod resolve;
mod row_labels;
mod settings;
mod table_schema;
mod union;
mod value_format;

pub use column::Column;
pub(crate) use column::treats_placeholders_as_null;
pub(crate) use contract_columns::has_ignored_columns;
pub(crate) use contract_differences::{ContractDifference, ContractDifferences};
pub(crate) use crosstab::suggest_unpivot;
pub(crate) use date_rules::{detect_date_ambiguity, list_date_formats};
pub(crate) use explicit_options::detect_explicit_options;
pub(crate) use fragment::ColumnSource;
pub use fragment::TableFragment;
pub(crate) use fragment_builder::{
    ProfileMode, build_fragment, finalize_fragment, list_source_tables,
};
pub use metadata_columns::{OriginColumn, list_hive_directories};
pub(crate) use resolve::infer_schema;
pub(crate) use settings::ReadSettings;
pub(crate) use table_schema::TableSchema;
pub(crate) use value_format::ValueFormat;
