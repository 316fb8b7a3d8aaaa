//! Generates a JSON Schema, and queries the subset of that standard which `schemars` uses.

use schemars::JsonSchema;
use serde_json::Value;

/// The schema of `T`, with no references.
pub fn build_schema<T: JsonSchema>() -> Value {
    let settings = schemars::generate::SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true);
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// The alternatives that `schema` offers, except `null`. It is empty if the schema is not a union.
pub fn list_variants(schema: &Value) -> Vec<&Value> {
    let mut variants = Vec::new();
    for variant in ["anyOf", "oneOf"]
        .into_iter()
        .filter_map(|keyword| schema[keyword].as_array())
        .flatten()
    {
        let nested = list_variants(variant);
        if !nested.is_empty() {
            variants.extend(nested);
        } else if variant["type"] != "null" {
            variants.push(variant);
        }
    }
    variants
}

/// The strings that `schema` allows, if it is an enumeration.
pub fn list_choices(schema: &Value) -> Vec<&str> {
    let own = schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([&schema["const"]])
        .filter_map(Value::as_str);
    own.chain(list_variants(schema).into_iter().flat_map(list_choices))
        .collect()
}

/// The values of the key `kind` that select `variant`.
pub fn list_kinds(variant: &Value) -> Vec<&str> {
    list_choices(&variant["properties"]["kind"])
}

/// The variant that the `kind` of `value` selects.
pub fn find_variant_by_kind<'a>(variants: &[&'a Value], value: &Value) -> Option<&'a Value> {
    let kind = value["kind"].as_str()?;
    variants
        .iter()
        .copied()
        .find(|variant| list_kinds(variant).contains(&kind))
}

/// The names of the JSON types that `schema` allows, except `null`.
pub fn list_types(schema: &Value) -> Vec<&str> {
    let names = schema["type"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([&schema["type"]]);
    names
        .filter_map(Value::as_str)
        .filter(|name| *name != "null")
        .collect()
}

/// The schema of the entry `key` of an object. It is `false` if the key is not allowed, and `null` if any value is.
pub fn get_property_schema<'a>(schema: &'a Value, key: &str) -> &'a Value {
    schema["properties"]
        .get(key)
        .unwrap_or(&schema["additionalProperties"])
}
