//! Validates a document against its own JSON Schema, so that `validate` and an editor cannot disagree.
//!
//! A message shows a value only if it should have been one of a few keywords, because any other may be a secret.

use serde_json::Value;
use tablefile_reader::suggest_name;

use super::schema::{
    find_variant_by_kind, get_property_schema, list_choices, list_kinds, list_types, list_variants,
};
use super::yaml::{KeyPath, KeyPathError};
use crate::config::json::JsonObject;
use crate::error::Error;

/// Validates `value`, which is at `path`. It coerces a value whose meaning is clear, such as `"5432"` for a port, or one
/// name for a list of names, and it removes the keys whose value is `null`.
pub fn validate_schema(
    value: &mut Value,
    schema: &Value,
    path: &mut KeyPath,
) -> Result<(), KeyPathError> {
    // Such a value can be validated only after interpolation.
    let needs_interpolation = value
        .as_str()
        .is_some_and(|text| text.contains("${") || text.contains("{{"));
    if needs_interpolation && !list_types(schema).contains(&"array") {
        return Ok(());
    }
    let choices = list_choices(schema);
    if !choices.is_empty() {
        if value
            .as_str()
            .is_some_and(|keyword| choices.contains(&keyword))
        {
            return Ok(());
        }
        return Err(invalid_choice_error(path, &choices, value));
    }
    let variants = list_variants(schema);
    let schema = select_variant(value, &variants, path)?.unwrap_or(schema);
    coerce_type(value, schema, path)?;
    validate_range(value, schema, path)?;
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                path.push(index.to_string());
                validate_schema(item, &schema["items"], path)?;
                path.pop();
            }
        }
        Value::Object(entries) => {
            entries
                .retain(|key, value| !(value.is_null() && schema["properties"].get(key).is_some()));
            validate_keys(entries, schema, &variants, path)?;
            for (key, member) in entries {
                path.push(key.clone());
                validate_schema(member, get_property_schema(schema, key), path)?;
                path.pop();
            }
        }
        _ => {}
    }
    Ok(())
}

/// Selects a variant by the `kind` of `value`, or else by its type. Returns `None` if there are no variants.
fn select_variant<'a>(
    value: &Value,
    variants: &[&'a Value],
    path: &[String],
) -> Result<Option<&'a Value>, KeyPathError> {
    if let [first, _, ..] = variants
        && first["properties"].get("kind").is_some()
        && let Some(kind) = value.get("kind")
    {
        return find_variant_by_kind(variants, value)
            .map(Some)
            .ok_or_else(|| {
                let kinds: Vec<_> = variants
                    .iter()
                    .flat_map(|variant| list_kinds(variant))
                    .collect();
                invalid_choice_error(&append_key(path, "kind"), &kinds, kind)
            });
    }
    let by_type = variants
        .iter()
        .find(|variant| list_types(variant).iter().any(|name| has_type(value, name)));
    Ok(by_type.or(variants.first()).copied())
}

fn coerce_type(value: &mut Value, schema: &Value, path: &[String]) -> Result<(), KeyPathError> {
    if let Some(expected) = list_types(schema).first()
        && !has_type(value, expected)
    {
        *value = convert_value(value, expected)
            .ok_or_else(|| key_path_error(path, &format!("must be {}", describe_type(expected))))?;
    }
    Ok(())
}

fn validate_range(value: &Value, schema: &Value, path: &[String]) -> Result<(), KeyPathError> {
    if schema["minimum"] == 0 && value.as_i64().is_some_and(i64::is_negative) {
        return Err(key_path_error(path, "must be 0 or more"));
    }
    if let Some(max) = schema["maximum"].as_u64()
        && value.as_u64().is_some_and(|actual| actual > max)
    {
        return Err(key_path_error(path, &format!("must be {max} or less")));
    }
    Ok(())
}

/// Rejects an unknown key or a missing one. `variants` are the alternatives from which `schema` was selected.
fn validate_keys(
    entries: &JsonObject,
    schema: &Value,
    variants: &[&Value],
    path: &[String],
) -> Result<(), KeyPathError> {
    let mut required_keys = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let missing_key = required_keys.find(|key| !entries.contains_key(*key));
    // Without `kind`, the valid keys are not known.
    if missing_key != Some("kind")
        && let Some(key) = entries
            .keys()
            .find(|key| get_property_schema(schema, key) == false)
    {
        return Err(unknown_key_error(key, schema, variants, path));
    }
    match missing_key {
        Some(key) => Err(key_path_error(path, &format!("needs the key {key}"))),
        None => Ok(()),
    }
}

fn unknown_key_error(
    key: &str,
    schema: &Value,
    variants: &[&Value],
    parent_path: &[String],
) -> KeyPathError {
    let path = append_key(parent_path, key);
    let variants_with_key = variants
        .iter()
        .filter(|variant| variant["properties"].get(key).is_some());
    let kinds: Vec<_> = variants_with_key
        .flat_map(|variant| list_kinds(variant))
        .collect();
    if !kinds.is_empty() {
        return key_path_error(
            &path,
            &format!("applies only when kind is one of {}", kinds.join(", ")),
        );
    }
    let properties = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(JsonObject::keys);
    let valid_keys: Vec<_> = properties
        .map(String::as_str)
        .filter(|name| !name.starts_with('$'))
        .collect();
    let hint = suggest_name(key, valid_keys.iter().copied())
        .unwrap_or_else(|| format!("the keys here are {}", valid_keys.join(", ")));
    let KeyPathError { path, error } = key_path_error(&path, "is not a known key");
    KeyPathError {
        path,
        error: error.with_hint(hint),
    }
}

fn invalid_choice_error(path: &[String], choices: &[&str], actual: &Value) -> KeyPathError {
    key_path_error(
        path,
        &format!("must be one of {}, not {actual}", choices.join(", ")),
    )
}

fn key_path_error(path: &[String], predicate: &str) -> KeyPathError {
    let subject = if path.is_empty() {
        "the file".to_owned()
    } else {
        path.join(".")
    };
    KeyPathError {
        path: path.to_vec(),
        error: Error::validation_error(format!("{subject} {predicate}")),
    }
}

fn append_key(path: &[String], key: &str) -> KeyPath {
    [path, &[key.to_owned()]].concat()
}

fn has_type(value: &Value, type_name: &str) -> bool {
    match type_name {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        _ => value.is_object(),
    }
}

fn convert_value(value: &Value, type_name: &str) -> Option<Value> {
    let converted = match (value, type_name) {
        (Value::Number(_) | Value::Bool(_), "string") => value.to_string().into(),
        (Value::String(text), "integer" | "number") => Value::Number(text.trim().parse().ok()?),
        (Value::String(text), "boolean") => match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => true.into(),
            "false" | "no" | "off" | "0" => false.into(),
            _ => return None,
        },
        (Value::String(_), "array") => vec![value.clone()].into(),
        _ => return None,
    };
    has_type(&converted, type_name).then_some(converted)
}

fn describe_type(type_name: &str) -> &'static str {
    match type_name {
        "string" => "a string",
        "integer" => "an integer",
        "number" => "a number",
        "boolean" => "true or false",
        "array" => "a list",
        _ => "a mapping of keys to values",
    }
}
