//! Reads the setting `contract`.

use schemars::JsonSchema;
use serde_json::Value;
use tablefile_reader::Contract;

use super::document::schema::build_schema;
use super::document::schema_validation::validate_schema;
use super::document::yaml::{KeyPathError, YamlDocument};
use super::json::JsonObject;
use crate::error::{Error, Result};

/// The forms of the setting `contract`, for the job file's schema.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "the type only defines the schema")]
pub enum ContractSetting {
    /// The path of a contract.
    Path(String),
    /// The contract itself.
    Inline(Contract),
}

/// The JSON Schema of a contract.
pub fn build_contract_schema() -> Value {
    build_schema::<Contract>()
}

/// Parses a contract from a file's path, from YAML text of several lines, or from an object.
pub fn resolve_contract(setting: Option<&Value>) -> Result<Option<Contract>> {
    let document = match setting {
        None | Some(Value::Null) => return Ok(None),
        Some(Value::String(text)) if text.contains('\n') => {
            YamlDocument::from_text("contract", text)
        }
        Some(Value::String(path)) => read_contract_file(path),
        Some(value) => Ok(YamlDocument::from_value("contract", value.clone())),
    };
    document
        .and_then(parse_contract)
        .map(Some)
        .map_err(|error| error.with_setting("contract"))
}

/// The contract's read options, with those of `provided` in their place or after them.
pub fn merge_read_options(contract: Option<&Contract>, provided: Option<Value>) -> Option<Value> {
    let mut merged: JsonObject = match contract {
        Some(contract) if !contract.read_options.is_empty() => contract.read_options.clone(),
        _ => return provided,
    };
    match provided {
        Some(Value::Object(entries)) => merged.extend(entries),
        // Parsing reports that this is no object.
        Some(other) => return Some(other),
        None => {}
    }
    Some(merged.into())
}

fn read_contract_file(path: &str) -> Result<YamlDocument> {
    let text = std::fs::read_to_string(path).map_err(|source| {
        Error::validation_error(format!("contract {path:?} cannot be read: {source}"))
            .with_hint("name a local file that tablefile init has written")
    })?;
    YamlDocument::from_text(path, &text)
}

fn parse_contract(mut document: YamlDocument) -> Result<Contract> {
    validate_schema(
        &mut document.root,
        &build_contract_schema(),
        &mut Vec::new(),
    )
    .map_err(|error| document.locate_error(error))?;
    Contract::from_json(&document.root).map_err(|source| {
        let path = source
            .setting()
            .unwrap_or_default()
            .split('.')
            .skip(1)
            .map(str::to_owned)
            .collect();
        let error = Error::validation_error(source.to_string().trim_prefix("contract."));
        document.locate_error(KeyPathError { path, error })
    })
}
