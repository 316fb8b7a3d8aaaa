//! The options that say how bytes are decoded.

use encoding_rs::Encoding;
use serde::Deserialize;
use serde_json::Value;

use super::deserialize;
use super::input_format::InputFormat::{self, Csv, Json, Log, Workbook};
use super::parse::OptionGroup;
use super::transcoding::TranscodingOptions;

/// How the bytes of a CSV, JSON or log file, or of an Excel 95 workbook, are decoded.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TextOptions {
    /// The encoding of a file that has no byte order mark.
    #[serde(deserialize_with = "deserialize::parse_encoding")]
    pub encoding: Option<&'static Encoding>,
}

impl OptionGroup for TextOptions {
    const FORMATS: &[InputFormat] = &[Csv, Json, Log, Workbook];

    fn accepts_value(key: &str, value: &Value) -> bool {
        !TranscodingOptions::accepts_value(key, value)
    }
}
