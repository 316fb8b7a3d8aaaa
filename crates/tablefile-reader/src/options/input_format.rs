//! The formats of input files.

use std::fmt;

/// A family of files that one parser reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputFormat {
    /// xlsx, xlsm, xlsb, xls, ods, SpreadsheetML 2003, HTML or MHTML.
    Workbook,
    /// Delimited or fixed-width text.
    Csv,
    /// A JSON array, JSON Lines, or concatenated JSON values.
    Json,
    /// Apache Parquet.
    Parquet,
    /// An Apache Avro container file.
    Avro,
    /// Lines that a regular expression splits into fields.
    Log,
}

impl InputFormat {
    /// The values of the setting `input_format`, each with the format that it selects.
    pub const NAMES: [(&str, Self); 7] = [
        (Self::Workbook.as_str(), Self::Workbook),
        (Self::Csv.as_str(), Self::Csv),
        (Self::Json.as_str(), Self::Json),
        (Self::Parquet.as_str(), Self::Parquet),
        (Self::Avro.as_str(), Self::Avro),
        (Self::Log.as_str(), Self::Log),
        ("jsonl", Self::Json),
    ];

    /// The other format whose files may form one table with those of this one.
    pub(crate) fn get_mixable_format(self) -> Option<Self> {
        match self {
            Self::Workbook => Some(Self::Csv),
            Self::Csv => Some(Self::Workbook),
            _ => None,
        }
    }

    /// The format's canonical name.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Workbook => "xlsx",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Parquet => "parquet",
            Self::Avro => "avro",
            Self::Log => "log",
        }
    }
}

impl fmt::Display for InputFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
