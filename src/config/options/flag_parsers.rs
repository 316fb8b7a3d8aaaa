//! Parsers of flag values that are not plain strings.

use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn parse_json_flag<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|source| {
        if source.is_data() {
            source.to_string()
        } else {
            format!("the value is not JSON: {source}")
        }
    })
}

pub fn parse_name_value_flag(text: &str) -> Result<(String, Value), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.into())),
        _ => Err("expected NAME=VALUE"),
    }
}
