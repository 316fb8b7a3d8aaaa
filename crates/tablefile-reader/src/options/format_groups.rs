//! The groups of options that apply to one format each.

use serde::Deserialize;
use serde_json::Value;

use super::choices::{JsonFormat, SheetSelector};
use super::deserialize;
use super::input_format::InputFormat;
use super::parse::OptionGroup;
use crate::error::{Result, invalid_option_error};
use crate::limits::{Limit, MAX_COLUMNS};
use crate::python_regex::PythonRegex;

/// The options of workbooks.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct WorkbookOptions {
    /// The sheets to read, from the key `sheet` or `sheet_pattern`.
    #[serde(
        rename = "sheet",
        deserialize_with = "deserialize::parse_sheet_selectors"
    )]
    pub sheets: Vec<SheetSelector>,
    /// The expression's source, until it is compiled into `sheets`.
    #[serde(
        rename = "sheet_pattern",
        deserialize_with = "deserialize::parse_string"
    )]
    sheet_pattern_source: Option<String>,
    /// Whether a merged cell's value is repeated in every cell that it covers.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub fill_merged: bool,
    /// Whether a column with no values is VARCHAR instead of DOUBLE.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub empty_as_varchar: bool,
}

impl WorkbookOptions {
    pub(super) fn compile_pattern(&mut self, backtracking: Limit) -> Result<()> {
        if let Some(source) = self.sheet_pattern_source.take() {
            let regex = PythonRegex::new("read_options.sheet_pattern", &source, backtracking)?;
            self.sheets.push(SheetSelector::Matching(regex));
        }
        Ok(())
    }
}

impl OptionGroup for WorkbookOptions {
    const FORMATS: &[InputFormat] = &[InputFormat::Workbook];
}

/// The options of delimited text.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CsvOptions {
    /// The field delimiter, of one to four bytes. `None` means that it is detected.
    #[serde(alias = "sep", deserialize_with = "deserialize::parse_delimiter")]
    pub delim: Option<String>,
    /// The quote character. `Some(None)` disables quoting.
    #[serde(deserialize_with = "deserialize::parse_optional_byte")]
    pub quote: Option<Option<u8>>,
    /// The character that escapes a quote. `Some(None)` disables it; a doubled quote is always an escaped quote.
    #[serde(deserialize_with = "deserialize::parse_optional_byte")]
    pub escape: Option<Option<u8>>,
    /// The prefix of lines to skip.
    #[serde(deserialize_with = "deserialize::parse_non_empty_string")]
    pub comment: Option<String>,
    /// The line terminator, which replaces LF, CRLF and CR.
    #[serde(deserialize_with = "deserialize::parse_line_terminator")]
    pub new_line: Option<u8>,
    /// Whether a row with too few fields is padded with NULL.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub null_padding: bool,
    /// Whether the fields beyond the header's last are dropped.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub truncate_rows: bool,
    /// With `Some(false)`, an empty field of a VARCHAR column is the empty string, and not NULL.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub missing_is_null: Option<bool>,
    /// The width of each field in characters, if the file has no delimiter.
    #[serde(deserialize_with = "deserialize::parse_widths")]
    pub widths: Vec<usize>,
}

impl CsvOptions {
    pub(super) fn validate_widths(&self) -> Result<()> {
        if self.widths.is_empty() {
            return Ok(());
        }
        let has_dialect = self.delim.is_some()
            || self.quote.is_some()
            || self.escape.is_some()
            || self.new_line.is_some();
        let message = if has_dialect {
            "cannot be set together with delim, quote, escape or new_line".to_owned()
        } else if self.widths.contains(&0) || self.widths.len() > MAX_COLUMNS as usize {
            format!("must be at most {MAX_COLUMNS} numbers, each 1 or more")
        } else {
            return Ok(());
        };
        Err(invalid_option_error("read_options.widths", message))
    }
}

impl OptionGroup for CsvOptions {
    const FORMATS: &[InputFormat] = &[InputFormat::Csv];
}

/// The options of JSON files.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct JsonOptions {
    /// The file's structure.
    #[serde(deserialize_with = "deserialize::parse_json_format")]
    pub format: JsonFormat,
    /// Whether keys become columns, or else each value is one cell. `None` means that it is detected.
    #[serde(deserialize_with = "deserialize::parse_bool_keyword")]
    pub records: Option<bool>,
    /// Accepted for compatibility and ignored: only `limits.row_bytes` bounds a record's size.
    #[serde(
        rename = "maximum_object_size",
        deserialize_with = "deserialize::parse_count"
    )]
    _maximum_object_size: usize,
}

impl OptionGroup for JsonOptions {
    const FORMATS: &[InputFormat] = &[InputFormat::Json];
}

/// The options of log files.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LogOptions {
    /// The expression whose named groups are the columns. Without it, each record is one string.
    #[serde(skip)]
    pub line_pattern: Option<PythonRegex>,
    /// The expression's source, until it is compiled into `line_pattern`.
    #[serde(
        rename = "line_pattern",
        deserialize_with = "deserialize::parse_string"
    )]
    line_pattern_source: Option<String>,
    /// Matches the first line of each record. Without it, every line is a record.
    #[serde(skip)]
    pub record_start: Option<PythonRegex>,
    /// The expression's source, until it is compiled into `record_start`.
    #[serde(
        rename = "record_start",
        deserialize_with = "deserialize::parse_non_empty_string"
    )]
    record_start_source: Option<String>,
}

impl LogOptions {
    pub(super) fn compile_pattern(&mut self, backtracking: Limit) -> Result<()> {
        if let Some(source) = self.line_pattern_source.take() {
            let regex =
                PythonRegex::with_named_groups("read_options.line_pattern", &source, backtracking)?;
            self.line_pattern = Some(regex);
        }
        if let Some(source) = self.record_start_source.take() {
            self.record_start = Some(PythonRegex::new(
                "read_options.record_start",
                &source,
                backtracking,
            )?);
        }
        Ok(())
    }
}

impl OptionGroup for LogOptions {
    const FORMATS: &[InputFormat] = &[InputFormat::Log];
}

/// The options of Parquet files.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ParquetOptions {
    /// The columns to read; all of them if this is empty.
    #[serde(deserialize_with = "deserialize::parse_name_list")]
    pub columns: Vec<String>,
}

impl OptionGroup for ParquetOptions {
    const FORMATS: &[InputFormat] = &[InputFormat::Parquet];

    /// `columns` selects Parquet columns if it is a list of names. As an object, it declares types in other formats.
    fn accepts_value(key: &str, value: &Value) -> bool {
        key == "columns" && value.as_array().is_some_and(|names| !names.is_empty())
    }
}
