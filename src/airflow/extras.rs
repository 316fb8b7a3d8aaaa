//! The extras of an Airflow connection, which each backend reads into its own struct.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::lenient::{LenientError, LenientValue, format_value};
use crate::error::{Error, Result};

/// The type-specific settings of a connection. It has no `Debug`, because they can contain secrets.
///
/// An extra that is null, an empty string or an empty object counts as not set.
#[derive(Clone, Default)]
pub struct Extras(Map<String, Value>);

impl Extras {
    /// Normalizes the extras as Airflow stores them.
    pub fn new(values: Map<String, Value>) -> Self {
        let mut extras = Map::new();
        for (key, value) in values {
            extras.insert(
                strip_legacy_prefix(&key).to_owned(),
                parse_nested_object(value),
            );
        }
        extras.retain(|_, value| is_set(value));
        Self(extras)
    }

    /// Deserializes the extras into a struct, and ignores the keys that it lacks. `subject` names the connection in
    /// errors, which never contain a value.
    ///
    /// Numbers, booleans and lists may be given as strings, because a URI has no other type. `#[serde(flatten)]` and
    /// `#[serde(untagged)]` bypass that conversion. In a custom `Deserialize`, `Error::custom` completes "must be …".
    pub fn parse<T: DeserializeOwned>(&self, subject: &str) -> Result<T> {
        let deserializer = LenientValue(Value::Object(self.0.clone()));
        serde_path_to_error::deserialize(deserializer).map_err(|error| {
            Error::validation_error(match error.inner() {
                LenientError::Expected(expected) => {
                    format!("in {subject}, {} must be {expected}", error.path())
                }
                LenientError::MissingField(key) => format!("{subject} has no {key}"),
            })
        })
    }

    /// The names of the extras that are set.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The extra at `path`, if it is set. A nested path is `outer/inner`.
    pub fn get_value(&self, path: &str) -> Option<&Value> {
        let mut keys = path.split('/');
        let mut value = self.0.get(keys.next()?)?;
        for key in keys {
            value = value.get(key)?;
        }
        is_set(value).then_some(value)
    }

    /// The extra at `path` as a string. A value of another type is formatted as JSON.
    pub fn get_string(&self, path: &str) -> Option<String> {
        self.get_value(path).map(format_value)
    }
}

/// Older Airflow versions write `sas_token` as `extra__wasb__sas_token`.
fn strip_legacy_prefix(key: &str) -> &str {
    match key
        .strip_prefix("extra__")
        .and_then(|rest| rest.split_once("__"))
    {
        Some((_conn_type, name)) => name,
        None => key,
    }
}

/// In a URI, a nested extra is a string of JSON.
fn parse_nested_object(value: Value) -> Value {
    match value.as_str().map(serde_json::from_str) {
        Some(Ok(object)) => Value::Object(object),
        _ => value,
    }
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(string) => !string.is_empty(),
        Value::Object(object) => !object.is_empty(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::secret::Secret;

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum SampleMode {
        Fast,
        Safe,
    }

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct SampleExtras {
        port: Option<u16>,
        encrypted: Option<bool>,
        mode: Option<SampleMode>,
        token: Option<Secret>,
        extensions: Vec<String>,
    }

    fn create_extras(value: Value) -> Extras {
        Extras::new(serde_json::from_value(value).unwrap())
    }

    #[test]
    fn parse_accepts_typed_values_and_strings() {
        let expected = SampleExtras {
            port: Some(8080),
            encrypted: Some(false),
            mode: Some(SampleMode::Safe),
            token: Some("123".into()),
            extensions: vec!["a".to_owned()],
        };
        for value in [
            json!({"port": 8080, "encrypted": false, "mode": "safe", "token": 123, "extensions": ["a"], "other": 1}),
            json!({"port": " 8080", "encrypted": "Off", "mode": "safe", "token": "123", "extensions": "[\"a\"]"}),
            json!({"extra__x__port": "8080", "encrypted": 0, "mode": "safe", "token": "123", "extensions": "a"}),
        ] {
            assert_eq!(
                create_extras(value).parse::<SampleExtras>("dest").unwrap(),
                expected
            );
        }
    }

    #[test]
    fn parse_treats_empty_values_as_unset() {
        let extras = create_extras(json!({"port": "", "encrypted": null, "mode": {}}));
        assert_eq!(
            extras.parse::<SampleExtras>("dest").unwrap(),
            SampleExtras::default()
        );
        assert_eq!(extras.keys().count(), 0);
    }

    #[test]
    fn parse_error_names_key_and_omits_value() {
        for (value, expected) in [
            (
                json!({"port": "dummy"}),
                "in dest, port must be a whole number",
            ),
            (
                json!({"port": 70000}),
                "in dest, port must be a whole number from 0 to 65535",
            ),
            (
                json!({"encrypted": "dummy"}),
                "in dest, encrypted must be true or false",
            ),
            (
                json!({"mode": "dummy"}),
                r#"in dest, mode must be one of "fast", "safe""#,
            ),
            (
                json!({"extensions": 5}),
                "in dest, extensions must be a list of strings",
            ),
        ] {
            assert_eq!(
                create_extras(value)
                    .parse::<SampleExtras>("dest")
                    .unwrap_err()
                    .to_string(),
                expected
            );
        }
    }

    #[test]
    fn get_value_reads_nested_json_string() {
        let extras = create_extras(json!({"config": r#"{"s3": {"style": "path", "region": ""}}"#}));
        assert_eq!(
            extras.get_string("config/s3/style").as_deref(),
            Some("path")
        );
        assert_eq!(extras.get_value("config/s3/region"), None);
    }
}
