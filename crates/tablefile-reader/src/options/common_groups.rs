//! The groups of options that apply to more than one format.

use serde::Deserialize;
use serde_json::Value;

use super::choices::{DecimalSeparator, NameCase, TypeOverrides};
use super::deserialize;
use super::format_groups::ParquetOptions;
use super::input_format::InputFormat::{self, Avro, Csv, Json, Log, Parquet, Workbook};
use super::parse::OptionGroup;
use crate::error::Result;
use crate::limits::Limit;
use crate::python_regex::PythonRegex;
use crate::sql_type::SqlType;

/// How the schema is inferred, in the formats that have none of their own.
#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TypeOptions {
    /// The names and types of all columns. In JSON, the names select keys.
    #[serde(deserialize_with = "deserialize::parse_column_types")]
    pub columns: Vec<(String, SqlType)>,
    /// Whether names are converted to snake case: `Order ID` becomes `order_id`.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub normalize_names: bool,
    /// Whether every column with no declared type is VARCHAR.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub all_varchar: bool,
    /// The `strptime` format of dates.
    #[serde(deserialize_with = "deserialize::parse_date_format")]
    pub dateformat: Option<String>,
    /// The `strptime` format of timestamps.
    #[serde(deserialize_with = "deserialize::parse_timestamp_format")]
    pub timestampformat: Option<String>,
    /// Whether text in a recognised date format is inferred as a date. The default is `true`.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub detect_dates: bool,
    /// Whether malformed rows are rejected, and invalid values rejected or read as NULL, instead of failing the read.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub ignore_errors: bool,
    /// Accepted for compatibility and ignored: types are inferred from every row.
    #[serde(
        rename = "sample_size",
        deserialize_with = "deserialize::parse_integer"
    )]
    _sample_size: i64,
}

impl TypeOptions {
    /// Whether `dateformat` or `timestampformat` is set.
    #[inline]
    pub fn has_date_formats(&self) -> bool {
        self.dateformat.is_some() || self.timestampformat.is_some()
    }
}

impl Default for TypeOptions {
    fn default() -> Self {
        Self {
            columns: Vec::new(),
            normalize_names: false,
            all_varchar: false,
            dateformat: None,
            timestampformat: None,
            detect_dates: true,
            ignore_errors: false,
            _sample_size: 0,
        }
    }
}

impl OptionGroup for TypeOptions {
    const FORMATS: &[InputFormat] = &[Workbook, Csv, Json, Log];

    fn accepts_value(key: &str, value: &Value) -> bool {
        !ParquetOptions::accepts_value(key, value)
    }
}

/// Types that replace the inferred ones, or those of an Avro schema.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct OverrideOptions {
    /// The declared types of some columns.
    #[serde(deserialize_with = "deserialize::parse_type_overrides")]
    pub types: Option<TypeOverrides>,
}

impl OptionGroup for OverrideOptions {
    const FORMATS: &[InputFormat] = &[Workbook, Csv, Json, Log, Avro];
}

/// How numbers are parsed from the text of a worksheet or a CSV file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct NumberOptions {
    /// The decimal separator; the other of `.` and `,` groups thousands. `None` means that it is detected.
    #[serde(deserialize_with = "deserialize::parse_decimal_separator")]
    pub decimal_separator: Option<DecimalSeparator>,
    /// Whether an ambiguous column is marked and read with the dot, and is no error. Only samples are read so.
    #[serde(skip)]
    pub(crate) allows_ambiguous_separator: bool,
}

impl OptionGroup for NumberOptions {
    const FORMATS: &[InputFormat] = &[Workbook, Csv];
}

/// How NULL and padding are represented in a worksheet, a CSV file or a log.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct NullOptions {
    /// The strings that are read as NULL.
    #[serde(deserialize_with = "deserialize::parse_string_or_list")]
    pub nullstr: Vec<String>,
    /// Whether text loses its leading and trailing whitespace. `None` keeps it, with a warning.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub trim: Option<bool>,
}

impl OptionGroup for NullOptions {
    const FORMATS: &[InputFormat] = &[Workbook, Csv, Log];
}

/// How a file with no data rows is treated.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct EmptyFileOptions {
    /// Whether such a file is an error, even if other files have rows.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub raise_if_empty: bool,
}

impl OptionGroup for EmptyFileOptions {
    const FORMATS: &[InputFormat] = &[Workbook, Csv, Json, Log, Avro];
}

/// The columns that come from a file's name.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FilenameOptions {
    /// The expression whose named groups, found in a file's name, become columns.
    #[serde(skip)]
    pub filename_columns: Option<PythonRegex>,
    /// The expression's source, until it is compiled into `filename_columns`.
    #[serde(
        rename = "filename_columns",
        deserialize_with = "deserialize::parse_string"
    )]
    pattern_source: Option<String>,
}

impl FilenameOptions {
    pub(super) fn compile_pattern(&mut self, backtracking: Limit) -> Result<()> {
        if let Some(source) = self.pattern_source.take() {
            self.filename_columns = Some(PythonRegex::with_named_groups(
                "read_options.filename_columns",
                &source,
                backtracking,
            )?);
        }
        Ok(())
    }
}

impl OptionGroup for FilenameOptions {
    const FORMATS: &[InputFormat] = &[Workbook, Csv, Json, Log, Avro];
}

/// How columns are matched, added and renamed, in every format.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ColumnOptions {
    /// Whether files may have different columns. A missing column is NULL.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub union_by_name: bool,
    /// Whether each `name=value` directory of a file's path becomes a column.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub hive_partitioning: bool,
    /// Whether the columns `_file`, `_sheet`, `_row` and `_modified` are added.
    #[serde(deserialize_with = "deserialize::parse_bool")]
    pub row_origin: bool,
    /// The name of a column to add with the path that selects the row's file and sheet, such as `report.xlsx#2`.
    #[serde(deserialize_with = "deserialize::parse_non_empty_string")]
    pub file_column: Option<String>,
    /// The separator that joins names when struct fields are flattened into columns.
    #[serde(deserialize_with = "deserialize::parse_name_separator")]
    pub flatten: Option<String>,
    /// The letter case that column names are converted to.
    #[serde(deserialize_with = "deserialize::parse_name_case")]
    pub name_case: Option<NameCase>,
}

impl ColumnOptions {
    /// Whether `flatten` or `name_case` is set. The consumer of the batches applies both.
    pub fn has_transforms(&self) -> bool {
        self.flatten.is_some() || self.name_case.is_some()
    }
}

impl OptionGroup for ColumnOptions {
    const FORMATS: &[InputFormat] = &[Workbook, Csv, Json, Log, Avro, Parquet];
}
