//! Output formats, and the encoders of CSV, JSON Lines and xlsx.
//!
//! Values of flat types are encoded here, several times faster than DuckDB does it; DuckDB formats the others. The
//! JSON has DuckDB's bytes, except that it is always valid and that `-0.0` is written as `0.0`.

mod column_encoding;
mod column_values;
mod compression;
mod csv;
mod format;
mod json;
mod result_encoder;
mod row_encoder;
pub(super) mod xlsx;

pub(super) use column_encoding::supports_sort_keys;
pub(super) use column_values::ColumnValues;
pub use column_values::format_flat_value;
pub use compression::Compression;
pub(super) use compression::{compress_body, compress_bytes};
pub use format::{OutputEncoding, OutputFormatName, OutputOptions};
pub(super) use format::{OutputFormat, has_table_file_suffix};
pub(super) use result_encoder::{
    compute_group_scale, encode_empty_file, encode_header, encode_result,
};
pub(super) use row_encoder::RowEncoder;
