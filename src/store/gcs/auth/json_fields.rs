//! Reads JSON that contains secrets, with errors that quote no value.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::secret::Secret;

pub(super) fn parse_fields<T: DeserializeOwned>(value: &Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        // Only serde's message for a missing field quotes no value.
        let message = error.inner().to_string();
        Error::validation_error(if message.starts_with("missing field") {
            format!("the credential file has a {message}")
        } else {
            format!(
                "the credential file has an invalid value at {}",
                error.path()
            )
        })
    })
}

pub(super) fn get_secret_field(json: &Value, name: &str) -> Result<Secret> {
    let value = json[name].as_str().map(Secret::from);
    value.ok_or_else(|| {
        Error::infrastructure_error(format!("expected a JSON object with the string {name:?}"))
    })
}
