//! Untyped JSON, for the values whose keys the user chooses.

use serde_json::{Map, Value};

/// A JSON object whose keys keep their order.
pub type JsonObject = Map<String, Value>;

/// Returns a string without quotes, and any other value as JSON text.
pub fn format_json_value(value: &Value) -> String {
    match value {
        Value::String(string) => string.clone(),
        other => other.to_string(),
    }
}
