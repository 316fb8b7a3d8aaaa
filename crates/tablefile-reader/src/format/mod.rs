//! File formats, which turn the bytes of a file into [`RowSource`](crate::cell::RowSource)s.
//!
//! A format does not interpret its cells: table bounds and column types are decided later, in the
//! same way for all formats. To add one, add its [`InputFormat`](crate::options::InputFormat)
//! variant, implement [`FileFormat`](traits::FileFormat) and list it in `registry::FORMATS`.

mod avro;
mod csv;
mod detect;
mod fixed_width;
mod json;
mod log;
mod markup;
mod parquet;
mod registry;
#[cfg(test)]
mod test_support;
mod text;
mod traits;
mod unsupported;
mod workbook;

pub(crate) use detect::{detect_format, validate_options};
pub(crate) use json::SINGLE_COLUMN_HINT;
pub use registry::{find_format_by_suffix, get_format_suffixes, has_known_suffix};
pub(crate) use registry::{open_file, read_raw_source};
pub(crate) use traits::ReadContext;
pub use traits::SheetInfo;
pub(crate) use workbook::{DateEpoch, NumberFormatKind, parse_iso_text};
