//! The format and the compression of the files that a job writes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tablefile_reader::{
    Diagnostic, DiagnosticCode, InputFormat, find_format_by_suffix, strip_compression_suffix,
};

use super::compression::Compression;
use crate::error::{Error, Result};

const FILENAME_FORMAT_MISMATCH: DiagnosticCode = DiagnosticCode::new("filename_format_mismatch");

/// The output settings, as the user gave them.
#[derive(Debug, Clone, Default)]
pub struct OutputOptions {
    /// `output_format`.
    pub format: Option<OutputFormatName>,
    /// `compression`.
    pub compression: Option<Compression>,
    /// `csv_delimiter`, in which `\t` stands for a tab.
    pub csv_delimiter: Option<String>,
    /// `escape_formulas`.
    pub escape_formulas: Option<bool>,
}

/// The format of the output files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputFormatName {
    /// One JSON object on each line.
    Jsonl,
    /// CSV with a header.
    Csv,
    /// Parquet.
    Parquet,
    /// A workbook of one sheet.
    Xlsx,
}

/// How rows become bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OutputEncoding {
    /// The file format.
    pub format: OutputFormat,
    /// The compression of the entire file, or in Parquet of its pages.
    pub compression: Compression,
}

/// A file format, with its options.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    /// One JSON object on each line.
    Jsonl,
    /// CSV with a header.
    Csv(CsvStyle),
    /// Parquet.
    Parquet,
    /// A workbook of one sheet.
    Xlsx,
}

/// The options of CSV output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CsvStyle {
    /// The byte between fields.
    pub delimiter: u8,
    /// Whether a string that a spreadsheet would run as a formula is prefixed with an apostrophe.
    pub escapes_formulas: bool,
}

impl OutputFormat {
    /// Whether a file starts with the names of its columns, and does not store their types.
    pub fn has_header(self) -> bool {
        matches!(self, Self::Csv(_) | Self::Xlsx)
    }
}

impl OutputEncoding {
    /// Validates `options`. Those that are not set follow the suffix of `filename`, which may be empty.
    pub fn from_options(options: &OutputOptions, filename: &str) -> Result<Self> {
        let filename = filename.to_lowercase();
        let delimiter = match &options.csv_delimiter {
            Some(delimiter) => parse_delimiter(delimiter)?,
            None if strip_compression_suffix(&filename).ends_with(".tsv") => b'\t',
            None => b',',
        };
        let format_name = options
            .format
            .unwrap_or(match find_format_by_suffix(&filename) {
                Some(InputFormat::Csv) => OutputFormatName::Csv,
                Some(InputFormat::Parquet) => OutputFormatName::Parquet,
                _ if has_xlsx_suffix(&filename) => OutputFormatName::Xlsx,
                _ => OutputFormatName::Jsonl,
            });
        let has_csv_options = options.csv_delimiter.is_some() || options.escape_formulas.is_some();
        if has_csv_options && format_name != OutputFormatName::Csv {
            return Err(Error::validation_error(
                "csv_delimiter and escape_formulas apply only when output_format is csv",
            ));
        }
        let format = match format_name {
            OutputFormatName::Jsonl => OutputFormat::Jsonl,
            OutputFormatName::Csv => OutputFormat::Csv(CsvStyle {
                delimiter,
                escapes_formulas: options.escape_formulas.unwrap_or(false),
            }),
            OutputFormatName::Parquet => OutputFormat::Parquet,
            OutputFormatName::Xlsx => OutputFormat::Xlsx,
        };
        let compression = match (format, options.compression) {
            (OutputFormat::Parquet, configured) => configured.unwrap_or(Compression::Snappy),
            (OutputFormat::Xlsx, None | Some(Compression::None)) => Compression::None,
            (OutputFormat::Xlsx, Some(_)) => {
                let message = "compression does not apply to xlsx, which is a zip file";
                return Err(Error::validation_error(message).with_setting("compression"));
            }
            (_, Some(Compression::Snappy)) => {
                let message = r#"compression must be one of "gzip", "zstd", "none", not "snappy""#;
                return Err(Error::validation_error(message).with_setting("compression"));
            }
            (_, configured) => configured.unwrap_or_else(|| Compression::from_filename(&filename)),
        };
        Ok(Self {
            format,
            compression,
        })
    }

    /// A warning if the suffix of `filename` is that of another format.
    pub(in crate::sink) fn check_filename(self, filename: &str) -> Option<Diagnostic> {
        let has_suffix = |format| find_format_by_suffix(filename) == Some(format);
        let (format_name, is_match) = match self.format {
            OutputFormat::Jsonl => ("jsonl", has_suffix(InputFormat::Json)),
            OutputFormat::Csv(_) => ("csv", has_suffix(InputFormat::Csv)),
            OutputFormat::Parquet => ("parquet", has_suffix(InputFormat::Parquet)),
            OutputFormat::Xlsx => ("xlsx", has_xlsx_suffix(filename)),
        };
        if !has_table_file_suffix(filename) || is_match {
            return None;
        }
        let message =
            format!("{filename:?} would hold {format_name}, which does not match its suffix");
        Some(
            Diagnostic::new(FILENAME_FORMAT_MISMATCH, message)
                .with_hint("output_format sets the format"),
        )
    }

    /// `data.json`, `data.csv.gz`, `data.parquet`.
    pub(in crate::sink) fn default_filename(self) -> String {
        match self.format {
            OutputFormat::Jsonl => format!("data.json{}", self.compression.file_suffix()),
            OutputFormat::Csv(_) => format!("data.csv{}", self.compression.file_suffix()),
            OutputFormat::Parquet => "data.parquet".to_owned(),
            OutputFormat::Xlsx => "data.xlsx".to_owned(),
        }
    }

    /// The media type of the files.
    pub(in crate::sink) fn content_type(self) -> &'static str {
        match (self.format, self.compression) {
            (OutputFormat::Parquet, _) => "application/vnd.apache.parquet",
            (OutputFormat::Xlsx, _) => {
                "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
            }
            (_, Compression::Gzip) => "application/gzip",
            (_, Compression::Zstd) => "application/zstd",
            (OutputFormat::Csv(_), _) => "text/csv; charset=utf-8",
            (OutputFormat::Jsonl, _) => "application/x-ndjson",
        }
    }
}

/// Whether `name` has the suffix of an output format or of a workbook.
pub fn has_table_file_suffix(name: &str) -> bool {
    matches!(
        find_format_by_suffix(name),
        Some(InputFormat::Json | InputFormat::Csv | InputFormat::Parquet | InputFormat::Workbook)
    )
}

fn has_xlsx_suffix(name: &str) -> bool {
    name.to_lowercase().ends_with(".xlsx")
}

fn parse_delimiter(text: &str) -> Result<u8> {
    match *text.replace("\\t", "\t").as_bytes() {
        // Numbers and dates are written without quotes, so none of their characters can separate fields.
        [byte] if !byte.is_ascii_alphanumeric() && !b"\r\n\"-.:() ".contains(&byte) => Ok(byte),
        _ => {
            let message = format!(
                r#"csv_delimiter must be one ASCII character such as ";" or "\t", not {text:?}"#
            );
            Err(Error::validation_error(message).with_setting("csv_delimiter"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encoding_defaults_follow_suffix() {
        let tsv = OutputFormat::Csv(CsvStyle {
            delimiter: b'\t',
            escapes_formulas: false,
        });
        for (filename, format, compression) in [
            ("", OutputFormat::Jsonl, Compression::None),
            ("a.log.zst", OutputFormat::Jsonl, Compression::Zstd),
            ("A.TSV.GZ", tsv, Compression::Gzip),
            ("a.parquet", OutputFormat::Parquet, Compression::Snappy),
        ] {
            let encoding =
                OutputEncoding::from_options(&OutputOptions::default(), filename).unwrap();
            assert_eq!(
                encoding,
                OutputEncoding {
                    format,
                    compression
                },
                "{filename}"
            );
        }
    }

    #[test]
    fn encoding_rejects_options_of_another_format() {
        let snappy = OutputOptions {
            compression: Some(Compression::Snappy),
            ..OutputOptions::default()
        };
        assert!(OutputEncoding::from_options(&snappy, "a.csv").is_err());
        let escaping = OutputOptions {
            escape_formulas: Some(false),
            ..OutputOptions::default()
        };
        assert!(OutputEncoding::from_options(&escaping, "a.json").is_err());
    }

    #[test]
    fn delimiter_excludes_characters_of_unquoted_values() {
        assert_eq!(parse_delimiter(r"\t").unwrap(), b'\t');
        for text in ["", ";;", "-", ".", "1", "\"", "é"] {
            assert!(parse_delimiter(text).is_err(), "{text}");
        }
    }
}
