//! The parameters for which JSON has no type. As text they would be cast to their context's type, and so be rounded.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use duckdb::types::{Decimal, TimeUnit, Value as DuckDbValue};
use serde::Deserialize;
use serde_json::Value;

const MAX_DECIMAL_WIDTH: u8 = 38;

/// An object with one key, as `DuckLakeHook` writes it.
#[derive(Deserialize)]
enum TypedParameter {
    /// Days since 1970.
    #[serde(rename = "$date")]
    Date(i32),
    /// Microseconds since 1970.
    #[serde(rename = "$timestamp")]
    Timestamp(i64),
    /// The unscaled integer, and the scale.
    #[serde(rename = "$decimal")]
    Decimal(String, u8),
    /// Base64.
    #[serde(rename = "$blob")]
    Blob(String),
}

/// `None` if `value` is not such an object.
pub(super) fn parse_typed_parameter(value: &Value) -> Option<DuckDbValue> {
    Some(match TypedParameter::deserialize(value).ok()? {
        TypedParameter::Date(days) => DuckDbValue::Date32(days),
        TypedParameter::Timestamp(micros) => DuckDbValue::Timestamp(TimeUnit::Microsecond, micros),
        TypedParameter::Decimal(digits, scale) => {
            Decimal::new(MAX_DECIMAL_WIDTH, scale, digits.parse().ok()?)
                .ok()?
                .into()
        }
        TypedParameter::Blob(text) => DuckDbValue::Blob(BASE64_STANDARD.decode(text).ok()?),
    })
}
