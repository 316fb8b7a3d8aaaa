//! Reads report files into typed Arrow batches: workbooks, CSV, JSON, Avro and logs.
//!
//! The reader finds the table among titles, totals and notes, understands local number and date
//! formats, and decides each column's type from all its values. Where a file can be read in two
//! ways, it fails or warns, and names the option that decides.
//!
//! ```
//! use arrow_schema::DataType;
//! use tablefile_reader::{InputFile, ReaderBuilder};
//!
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("sales.csv");
//! std::fs::write(&path, "July sales\n\nday;cost\n01.07.2026;1.234,50\n13.07.2026;0,25\nTotal;1.234,75\n")?;
//!
//! let reader = ReaderBuilder::default().build()?;
//! let table = reader.read_table(&[InputFile::from_path(path)?])?;
//!
//! let schema = table.arrow_schema();
//! assert_eq!(schema.field_with_name("day")?.data_type(), &DataType::Date32);
//! assert_eq!(schema.field_with_name("cost")?.data_type(), &DataType::Float64);
//! for batch in table.record_batches() {
//!     assert_eq!(batch?.num_rows(), 2);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Main types
//!
//! - [`ReaderBuilder`] and [`ReadOptions`] configure a [`Reader`].
//! - A [`Table`] has the schema, the batches, a [`RowReport`] for each file, and the warnings.
//! - A [`SampledTable`] reads a large file in one pass, for a caller that can discard its output.
//! - A [`TableScan`] converts selected columns of either kind of table, on any number of threads.
//! - A [`Contract`] fixes the columns of every table, and an [`InferredContract`] is one from samples.
//! - A [`ReadError`] or a [`Diagnostic`] has a kind or a code, and a [`SourceLocation`].
//!
//! # Two passes
//!
//! A type that is inferred from the first rows would round `19.99` after a million integers. So every
//! [`Block`] of rows is read twice: once to classify its rows and to collect column statistics, and
//! once to convert it. Both passes are parallel, and neither needs a text file to fit in memory.

mod cell;
mod container;
mod contract;
mod contract_inference;
mod convert;
mod currency;
mod error;
mod format;
#[doc(hidden)]
pub mod fuzzing;
mod input_file;
mod layout;
mod limits;
mod options;
mod profile;
mod python_regex;
mod reader;
mod reshape;
mod scan;
mod schema;
mod sql_type;
mod table;
mod text_format;
mod value;

pub use cell::{
    Block, BlockSource, Cell, CellAddress, CellRange, CellTyping, DefinedTable, LineInfo,
    LocaleHint, Row, RowFormat, RowSource, SheetFormatting, SourceInfo, SourceShape, SourceTraits,
    calendar,
};
pub use container::{
    ExtractedInput, GZIP_SUFFIX, ZSTD_SUFFIX, extract_input, is_archive_name, is_ignored_file_name,
    parse_mail_headers, strip_compression_suffix,
};
pub use contract::{ActualColumn, Contract, ContractColumn, ExtraColumns, SchemaDiff, diff_schema};
pub use contract_inference::InferredContract;
pub use convert::{Batch, BlockRef, CastValidator, to_physical_type};
pub use error::{
    Diagnostic, DiagnosticCode, ReadError, ReadErrorKind, Result, RowUnit, SourceLocation,
};
pub use format::{SheetInfo, find_format_by_suffix, get_format_suffixes, has_known_suffix};
pub use input_file::{InputFile, InputPassword, MailHeaders};
pub use layout::{RejectedRow, RowKind, RowRange, RowReport, TableSummary};
pub use limits::{Limit, Limits, MAX_COLUMNS, MAX_NESTING, MAX_SHEET_COLUMNS};
pub use options::{
    ColumnOptions, CsvOptions, DecimalSeparator, DetectedOptions, EmptyFileOptions,
    FilenameOptions, InputFormat, JsonFormat, JsonLayout, JsonOptions, LayoutOptions, LogOptions,
    NameCase, NullOptions, NumberOptions, OverrideOptions, ParquetOptions, ReadOptions,
    SheetSelector, TableSelector, TextOptions, TotalsMode, Transcoding, TranscodingOptions,
    TypeOptions, TypeOverrides, Unpivot, WorkbookOptions,
};
pub use python_regex::PythonRegex;
pub use reader::{FileProfile, Reader, ReaderBuilder};
pub use schema::{Column, OriginColumn, TableFragment, list_hive_directories};
pub use sql_type::{SqlType, StructField, TypeName};
pub use table::{DataLoss, InferredTable, SampledTable, Table, TableScan};
pub use text_format::{
    find_column_index, format_column_letters, format_count, is_same_name, quote_identifier,
    suggest_name,
};
