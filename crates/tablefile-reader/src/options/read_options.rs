//! All option groups together, and the checks that involve more than one option.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::choices::TypeOverrides;
use super::common_groups::{
    ColumnOptions, EmptyFileOptions, FilenameOptions, NullOptions, NumberOptions, OverrideOptions,
    TypeOptions,
};
use super::deserialize::{VALID_HEADER_ROW_COUNTS, is_valid_delimiter};
use super::format_groups::{CsvOptions, JsonOptions, LogOptions, ParquetOptions, WorkbookOptions};
use super::input_format::InputFormat;
use super::layout_group::LayoutOptions;
use super::parse::{GroupParser, ProvidedOption, list_field_names};
use super::text_group::TextOptions;
use super::transcoding::TranscodingOptions;
use crate::contract::Contract;
use crate::error::{ReadError, ReadErrorKind, Result, invalid_option_error};
use crate::limits::Limits;
use crate::text_format::is_same_name;

const MUTUALLY_EXCLUSIVE_KEYS: [(&str, &str); 4] = [
    ("delim", "sep"),
    ("columns", "names"),
    ("columns", "types"),
    ("sheet", "sheet_pattern"),
];

/// How files are read. By default, everything is detected.
///
/// ```
/// use tablefile_reader::{Limits, ReadOptions};
///
/// let mut options = ReadOptions::default();
/// options.csv.delim = Some(";".to_owned());
///
/// let parsed = ReadOptions::from_json(&serde_json::json!({"delim": ";"}), Limits::default())?;
/// assert_eq!(parsed.csv.delim, options.csv.delim);
/// # Ok::<(), tablefile_reader::ReadError>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// The table's position, in workbooks and CSV.
    pub layout: LayoutOptions,
    /// Schema inference, in workbooks, CSV, JSON and logs.
    pub types: TypeOptions,
    /// Declared types, in every format but Parquet.
    pub overrides: OverrideOptions,
    /// The number format, in workbooks and CSV.
    pub numbers: NumberOptions,
    /// The strings that mean NULL, in workbooks, CSV and logs.
    pub nulls: NullOptions,
    /// The encoding of CSV, JSON and logs.
    pub text: TextOptions,
    /// The encoding of CSV, JSON and logs, if it is not one of the WHATWG standard.
    pub transcoding: TranscodingOptions,
    /// Whether a file may have no rows, in every format but Parquet.
    pub empty_files: EmptyFileOptions,
    /// Matching, adding and renaming of columns, in every format.
    pub columns: ColumnOptions,
    /// The columns from a file's name, in every format but Parquet.
    pub filename: FilenameOptions,
    /// The options of workbooks.
    pub workbook: WorkbookOptions,
    /// The options of CSV.
    pub csv: CsvOptions,
    /// The options of JSON.
    pub json: JsonOptions,
    /// The options of logs.
    pub log: LogOptions,
    /// The options of Parquet.
    pub parquet: ParquetOptions,
    /// The limits on each input.
    pub limits: Limits,
    contract: Option<Arc<Contract>>,
    /// The keys of the JSON object that the options were parsed from.
    provided_options: Vec<ProvidedOption>,
}

impl ReadOptions {
    /// The default options, with `limits`.
    pub fn from_limits(limits: Limits) -> Self {
        Self {
            limits,
            ..Self::default()
        }
    }

    /// Parses the value of the setting `read_options`.
    ///
    /// Fails on an unknown key, an invalid value or conflicting options. Once the format is known,
    /// [`ReadOptions::validate_for_format`] completes the validation.
    pub fn from_json(value: &Value, limits: Limits) -> Result<Self> {
        let Some(object) = value.as_object() else {
            return Err(invalid_option_error(
                "read_options",
                format!("must be a JSON object, not {value}"),
            ));
        };
        validate_exclusive_keys(object)?;
        let mut parser = GroupParser::new(object);
        let mut options = Self::parse_groups(&mut parser, limits)?;
        options.workbook.compile_pattern(limits.backtracking)?;
        options.layout.compile_pattern(limits.backtracking)?;
        options.log.compile_pattern(limits.backtracking)?;
        options.filename.compile_pattern(limits.backtracking)?;
        options.provided_options = parser.into_provided_options()?;
        options.validate_values()?;
        Ok(options)
    }

    /// Holds every table to `contract`. The contract's own `read_options` are for the caller to parse.
    ///
    /// Fails if the contract is invalid, or if `columns` or `types` contradicts it.
    pub fn with_contract(mut self, contract: Contract) -> Result<Self> {
        contract.validate()?;
        let contradicts_contract = match &self.overrides.types {
            Some(TypeOverrides::ByName(types)) => types.iter().any(|(name, sql_type)| {
                contract
                    .columns
                    .iter()
                    .any(|column| is_same_name(&column.name, name) && column.sql_type != *sql_type)
            }),
            Some(TypeOverrides::ByPosition(_)) => true,
            None => false,
        };
        if contradicts_contract || !self.types.columns.is_empty() {
            let key = if contradicts_contract {
                "types"
            } else {
                "columns"
            };
            return Err(conflict_error(format!(
                "read_options.{key} declares types, and so does the contract"
            ))
            .with_hint(format!(
                "remove read_options.{key}, and change the types in the contract"
            )));
        }
        self.contract = Some(Arc::new(contract));
        Ok(self)
    }

    /// The contract that every table is held to.
    pub fn contract(&self) -> Option<&Contract> {
        self.contract.as_deref()
    }

    /// Whether `name`, found outside `read_options`, is probably a misplaced read option.
    pub fn is_option_name(name: &str) -> bool {
        // `columns`, `format` and `records` are as likely to be meant for the output.
        if name == "columns" || list_field_names::<JsonOptions>().contains(&name) {
            return false;
        }
        let empty_object = Map::new();
        let mut parser = GroupParser::new(&empty_object);
        Self::parse_groups(&mut parser, Limits::default()).expect("every option has a default");
        parser.valid_keys().contains(&name)
    }

    /// Fails if the options are inconsistent, or a JSON key belongs to another format.
    /// A field of another format that is assigned from Rust is not an error.
    pub fn validate_for_format(&self, format: InputFormat) -> Result<()> {
        self.validate_for_formats(&[format])
    }

    /// Accepts the options of any of `formats`, which can be mixed. An error names the first.
    pub(crate) fn validate_for_formats(&self, formats: &[InputFormat]) -> Result<()> {
        self.validate_values()?;
        let format = formats[0];
        if let Some(option) = self
            .provided_options
            .iter()
            .find(|option| !formats.iter().any(|format| option.formats.contains(format)))
        {
            return Err(inapplicable_option_error(option.key, format));
        }
        if format == InputFormat::Parquet && self.contract.is_some() {
            return Err(invalid_option_error(
                "contract",
                "does not apply to Parquet files, which have a schema of their own",
            )
            .with_hint("remove the contract, and select and cast the columns in the query"));
        }
        Ok(())
    }

    fn parse_groups(parser: &mut GroupParser<'_>, limits: Limits) -> Result<Self> {
        Ok(Self {
            workbook: parser.parse_group()?,
            layout: parser.parse_group()?,
            text: parser.parse_group()?,
            transcoding: parser.parse_group()?,
            empty_files: parser.parse_group()?,
            csv: parser.parse_group()?,
            json: parser.parse_group()?,
            log: parser.parse_group()?,
            parquet: parser.parse_group()?,
            overrides: parser.parse_group()?,
            types: parser.parse_group()?,
            nulls: parser.parse_group()?,
            numbers: parser.parse_group()?,
            columns: parser.parse_group()?,
            filename: parser.parse_group()?,
            limits,
            contract: None,
            provided_options: Vec::new(),
        })
    }

    /// Checks combinations of values, and the bounds that a field assigned from Rust can violate.
    fn validate_values(&self) -> Result<()> {
        if let Some(row_count) = self.layout.header_rows {
            if !VALID_HEADER_ROW_COUNTS.contains(&row_count) {
                let message = format!("must be a number from 1 to 20, not {row_count}");
                return Err(invalid_option_error("read_options.header_rows", message));
            }
            if self.layout.header == Some(false) {
                return Err(conflict_error(
                    "read_options.header_rows is set, but read_options.header is false",
                ));
            }
        }
        self.csv.validate_widths()?;
        if let Some(delimiter) = &self.csv.delim {
            if !is_valid_delimiter(delimiter) {
                let message = format!("must be one to four bytes of text, not {delimiter:?}");
                return Err(invalid_option_error("read_options.delim", message));
            }
            let first_byte = delimiter.bytes().next();
            if first_byte == self.csv.quote.flatten() || first_byte == self.csv.new_line {
                return Err(conflict_error(
                    "read_options.delim must differ from quote and from new_line",
                ));
            }
        }
        Ok(())
    }
}

fn validate_exclusive_keys(object: &Map<String, Value>) -> Result<()> {
    for (left, right) in MUTUALLY_EXCLUSIVE_KEYS {
        if object.contains_key(left) && object.contains_key(right) {
            return Err(conflict_error(format!(
                "read_options.{left} and read_options.{right} cannot both be set"
            )));
        }
    }
    Ok(())
}

fn conflict_error(message: impl Display) -> ReadError {
    ReadError::new(ReadErrorKind::InvalidOption, message).with_setting("read_options")
}

fn inapplicable_option_error(key: &str, format: InputFormat) -> ReadError {
    let setting = format!("read_options.{key}");
    if key == "columns" && format != InputFormat::Avro {
        let message =
            "is a list of names for Parquet, and an object of names and SQL types for other files";
        return invalid_option_error(&setting, message);
    }
    invalid_option_error(&setting, format!("does not apply to {format} files"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::choices::{JsonFormat, SheetSelector};
    use super::*;

    fn parse_options(value: Value) -> Result<ReadOptions> {
        ReadOptions::from_json(&value, Limits::default())
    }

    /// Lists the formats, other than logs, for which the options are valid.
    fn list_valid_formats(value: Value) -> String {
        let options = parse_options(value).unwrap();
        let formats = [
            InputFormat::Workbook,
            InputFormat::Csv,
            InputFormat::Json,
            InputFormat::Avro,
            InputFormat::Parquet,
        ];
        let valid_formats = formats
            .into_iter()
            .filter(|format| options.validate_for_format(*format).is_ok());
        Vec::from_iter(valid_formats.map(InputFormat::as_str)).join(" ")
    }

    #[test]
    fn from_json_normalizes_values() {
        let options = parse_options(json!({
            "sep": "\\t", "quote": "", "new_line": "\\r\\n", "nullstr": "NA", "skip": 1_u64 << 40,
            "timestampformat": "%x %X.%g", "format": "columns", "records": "false", "sheet_pattern": "^Q",
        }))
        .unwrap();
        assert_eq!(options.csv.delim.as_deref(), Some("\t"));
        assert_eq!(options.csv.quote, Some(None));
        assert_eq!(options.csv.escape, None);
        assert_eq!(options.csv.new_line, None);
        assert_eq!(options.nulls.nullstr, ["NA"]);
        assert_eq!(options.layout.skip, Some(u32::MAX));
        assert_eq!(
            options.types.timestampformat.as_deref(),
            Some("%Y-%m-%d %H:%M:%S.%f")
        );
        assert!(options.types.detect_dates);
        assert_eq!(options.json.format, JsonFormat::Columns);
        assert_eq!(options.json.records, Some(false));
        assert!(
            matches!(&options.workbook.sheets[..], [SheetSelector::Matching(regex)] if regex.as_str() == "^Q")
        );
    }

    #[test]
    fn invalid_value_error_names_key_and_expected_value() {
        for (key, value, expected) in [
            ("header", json!("yes"), "true or false"),
            ("header", json!(null), "true or false"),
            ("header_rows", json!(21), "a number from 1 to 20"),
            ("sep", json!(""), "one to four bytes of text"),
            ("columns", json!([1]), "a list of names"),
            ("columns", json!("a"), "an object of names and SQL types"),
            ("decimal_separator", json!(";"), r#"one of ".", ",""#),
            ("sample_size", json!(0.5), "a whole number"),
        ] {
            let error = parse_options(json!({key: value})).unwrap_err();
            let setting = format!("read_options.{key}");
            assert_eq!(
                error.to_string(),
                format!("{setting} must be {expected}, not {value}")
            );
            assert_eq!(error.setting(), Some(setting.as_str()));
        }
    }

    #[test]
    fn unknown_key_error_suggests_similar_key() {
        let error = parse_options(json!({"skip_foter": 1})).unwrap_err();
        assert_eq!(
            error.to_string(),
            "read_options.skip_foter is not a known setting"
        );
        assert_eq!(error.hint(), Some("did you mean \"skip_footer\"?"));
    }

    #[test]
    fn from_json_rejects_conflicting_options() {
        for (value, fragment) in [
            (json!({"delim": ",", "sep": ","}), "cannot both be set"),
            (
                json!({"columns": {"a": "INT"}, "names": ["b"]}),
                "cannot both be set",
            ),
            (
                json!({"header": false, "header_rows": 2}),
                "header is false",
            ),
            (json!({"delim": "'", "quote": "'"}), "must differ"),
        ] {
            assert!(
                parse_options(value)
                    .unwrap_err()
                    .to_string()
                    .contains(fragment),
                "{fragment}"
            );
        }
    }

    #[test]
    fn option_applies_to_formats_of_its_group() {
        for (value, expected) in [
            (json!({"fill_merged": false}), "xlsx"),
            (json!({"sep": ";"}), "csv"),
            (json!({"maximum_object_size": 1}), "json"),
            (json!({"skip": 1}), "xlsx csv"),
            (json!({"decimal_separator": ","}), "xlsx csv"),
            (json!({"nullstr": "NA"}), "xlsx csv"),
            (json!({"encoding": "utf-8"}), "xlsx csv json"),
            (json!({"sample_size": -1}), "xlsx csv json"),
            (json!({"types": ["INT"]}), "xlsx csv json avro"),
            (json!({"row_origin": true}), "xlsx csv json avro parquet"),
            (json!({"columns": {"a": "INT"}}), "xlsx csv json"),
            (json!({"columns": []}), "xlsx csv json"),
            (json!({"columns": ["a"]}), "parquet"),
            (json!({"line_pattern": "(?P<a>.)"}), ""),
        ] {
            assert_eq!(list_valid_formats(value.clone()), expected, "{value}");
        }
    }

    #[test]
    fn log_format_accepts_text_options() {
        let options =
            parse_options(json!({"line_pattern": "(?P<a>.)", "nullstr": "-", "encoding": "utf-8"}))
                .unwrap();
        assert!(options.validate_for_format(InputFormat::Log).is_ok());
    }

    #[test]
    fn validation_rejects_empty_delimiter_assigned_from_rust() {
        let mut options = ReadOptions::default();
        options.csv.delim = Some(String::new());
        let error = options.validate_for_format(InputFormat::Csv).unwrap_err();
        assert_eq!(error.setting(), Some("read_options.delim"));
    }

    #[test]
    fn is_option_name_excludes_ambiguous_keys() {
        assert!(
            ["sheet", "sep", "encoding", "row_origin"]
                .into_iter()
                .all(ReadOptions::is_option_name)
        );
        assert!(
            !["format", "columns", "dest"]
                .into_iter()
                .any(ReadOptions::is_option_name)
        );
    }
}
