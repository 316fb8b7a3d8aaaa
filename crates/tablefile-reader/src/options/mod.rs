//! The read options, as typed structs.
//!
//! Each option is one field of a *group*: a struct whose serde field names are the options' JSON keys, and whose
//! `OptionGroup` implementation lists the formats that those options apply to. To add an option, add a field to the
//! group that has its formats. To add a group, add it to [`ReadOptions`] and to [`ReadOptions::from_json`].

mod choices;
mod common_groups;
mod deserialize;
mod detected;
mod format_groups;
mod input_format;
mod layout_group;
mod parse;
mod read_options;
mod text_group;
mod transcoding;

pub use choices::{
    DecimalSeparator, JsonFormat, JsonLayout, NameCase, SheetSelector, TypeOverrides,
};
pub use common_groups::{
    ColumnOptions, EmptyFileOptions, FilenameOptions, NullOptions, NumberOptions, OverrideOptions,
    TypeOptions,
};
pub use detected::DetectedOptions;
pub use format_groups::{CsvOptions, JsonOptions, LogOptions, ParquetOptions, WorkbookOptions};
pub use input_format::InputFormat;
pub use layout_group::{LayoutOptions, TableSelector, TotalsMode, Unpivot};
pub use read_options::ReadOptions;
pub use text_group::TextOptions;
pub use transcoding::{Transcoding, TranscodingOptions};
