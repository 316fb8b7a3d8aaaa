//! Deserialization of settings, with errors that name the key and never quote a string, which may be a secret.

use serde::de::{DeserializeOwned, Error as _, Unexpected};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_path_to_error::Segment;

use super::json::{JsonObject, format_json_value};
use crate::error::{Error, Result};

/// Deserializes the keys of `params` that are fields of `T`.
pub fn deserialize_params<T: DeserializeOwned>(params: &JsonObject) -> Result<T> {
    serde_path_to_error::deserialize(params).map_err(|source| {
        let path = source.path();
        let message = match (classify_error(source.inner()), find_value(params, path)) {
            (DeserializeFailure::Expected(expected), Some(actual)) => {
                format!("{path} must be {expected}, not {}", describe_value(actual))
            }
            (failure, _) => format!("{path} is invalid{}", failure.format_reason()),
        };
        Error::validation_error(message).with_setting(path)
    })
}

/// Deserializes a part of a job file. `name` is its dotted path.
pub fn deserialize_entry<T: DeserializeOwned>(name: &str, value: &Value) -> Result<T> {
    // Serde buffers flattened and tagged types, so the path inside an entry is not available.
    T::deserialize(value).map_err(|source| {
        Error::validation_error(format!(
            "{name} has an invalid value{}",
            classify_error(&source).format_reason()
        ))
    })
}

/// The part of a serde error that contains no value.
enum DeserializeFailure {
    /// The description of the expected type.
    Expected(String),
    /// A message about a missing or unknown key.
    InvalidKey(String),
    Other,
}

impl DeserializeFailure {
    fn format_reason(&self) -> String {
        match self {
            Self::Expected(expected) => format!(": expected {expected}"),
            Self::InvalidKey(message) => format!(": {message}"),
            Self::Other => String::new(),
        }
    }
}

/// Parses the text of a serde error, which has no structured fields.
fn classify_error(error: &serde_json::Error) -> DeserializeFailure {
    let message = error.to_string();
    if message.starts_with("missing field") || message.starts_with("unknown field") {
        return DeserializeFailure::InvalidKey(message);
    }
    let Some((_, expected)) = message.rsplit_once(", expected ") else {
        return DeserializeFailure::Other;
    };
    let description = match expected {
        "a boolean" => "true or false",
        "u8" | "u16" | "u32" | "u64" => "a non-negative integer",
        "a sequence" => "a list",
        "a map" => "a JSON object",
        other if other.starts_with("struct ") => "a JSON object",
        other => other,
    };
    DeserializeFailure::Expected(description.to_owned())
}

fn find_value<'a>(params: &'a JsonObject, path: &serde_path_to_error::Path) -> Option<&'a Value> {
    let mut segments = path.iter();
    let Some(Segment::Map { key }) = segments.next() else {
        return None;
    };
    segments.try_fold(params.get(key)?, |parent, segment| match segment {
        Segment::Map { key } => parent.get(key),
        Segment::Seq { index } => parent.get(index),
        Segment::Enum { .. } | Segment::Unknown => None,
    })
}

fn describe_value(value: &Value) -> String {
    match value {
        Value::String(_) => "a string".to_owned(),
        Value::Array(_) => "this list".to_owned(),
        Value::Object(_) => "this object".to_owned(),
        scalar => scalar.to_string(),
    }
}

/// The error of a custom deserializer. `expected` completes "must be".
pub fn invalid_type_error<'de, D: Deserializer<'de>>(expected: &str) -> D::Error {
    D::Error::invalid_type(Unexpected::Other("value"), &expected)
}

/// Converts a JSON array whose items are all strings.
pub fn convert_to_strings(items: Vec<Value>) -> Option<Vec<String>> {
    items
        .into_iter()
        .map(|item| serde_json::from_value(item).ok())
        .collect()
}

/// Deserializes a list of strings, or one string as a list of one.
pub fn deserialize_string_list<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<String>>, D::Error> {
    let strings = match Value::deserialize(deserializer)? {
        Value::Null => return Ok(None),
        Value::String(string) => Some(vec![string]),
        Value::Array(items) => convert_to_strings(items),
        _ => None,
    };
    strings
        .map(Some)
        .ok_or_else(|| invalid_type_error::<D>("a string or a list of strings"))
}

/// Deserializes a string, or any other value as its JSON text.
pub fn deserialize_as_string<'de, D: Deserializer<'de>, T: From<String>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let value = Option::<Value>::deserialize(deserializer)?;
    Ok(value.map(|value| format_json_value(&value).into()))
}

/// Deserializes an object as the list of pairs that a repeated `NAME=VALUE` flag gives.
pub fn deserialize_pairs<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<(String, Value)>>, D::Error> {
    let object = Option::<JsonObject>::deserialize(deserializer)?;
    Ok(object.map(|object| object.into_iter().collect()))
}
