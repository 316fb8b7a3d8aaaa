//! Replaces `${VAR}` and renders templates in a job file's values. The schema says which are secrets and which are SQL.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::overrides::{Interpolation, OverrideSet};
use crate::airflow::TemplateContext;
use crate::config::document::schema::{find_variant_by_kind, get_property_schema, list_variants};
use crate::config::document::yaml::{KeyPath, KeyPathError};
use crate::error::{Error, Result};
use crate::sql::SqlSyntax;

/// Encloses the index of an environment variable while the text around it is rendered. It is a Unicode noncharacter.
const PLACEHOLDER_DELIMITER: char = '\u{fdd0}';

static VARIABLE_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}").expect("the pattern is valid"));

/// The source of the error for a `${VAR}` whose variable is not set.
#[derive(Debug, thiserror::Error)]
#[error("an environment variable is not set")]
pub struct UnsetVariableError;

/// How the templates in a string are rendered.
#[derive(Clone, Copy)]
enum ContentKind {
    Text,
    Sql(SqlSyntax),
    /// Never rendered, because a secret may contain any characters, and a template error would quote it.
    Secret,
}

/// Interpolates one entry.
pub struct Interpolator<'a> {
    /// With `None`, only environment variables are replaced.
    pub templates: Option<&'a TemplateContext>,
    pub overrides: &'a OverrideSet,
    /// The entry's path in the file.
    pub entry_path: &'a [String],
}

impl Interpolator<'_> {
    /// Interpolates every string in `entry`, whose schema is `schema`.
    pub fn interpolate_entry(&self, entry: &mut Value, schema: &Value) -> Result<(), KeyPathError> {
        self.interpolate_value(
            entry,
            &[schema],
            ContentKind::Text,
            &mut self.entry_path.to_vec(),
        )
    }

    /// `value` has one of `schemas`. There can be several, because it is not validated yet.
    fn interpolate_value(
        &self,
        value: &mut Value,
        schemas: &[&Value],
        inherited_kind: ContentKind,
        path: &mut KeyPath,
    ) -> Result<(), KeyPathError> {
        let schemas = expand_variants(schemas, value);
        let kind = classify_content(&schemas, inherited_kind);
        match value {
            Value::String(text) => {
                let kind = match self
                    .overrides
                    .get_interpolation(&path[self.entry_path.len()..])
                {
                    Interpolation::Literal => return Ok(()),
                    Interpolation::Variables => ContentKind::Secret,
                    Interpolation::Full => kind,
                };
                *text = self
                    .interpolate_string(text, &path.join("."), kind)
                    .map_err(|error| KeyPathError {
                        path: path.clone(),
                        error,
                    })?;
            }
            Value::Array(items) => {
                let item_schemas: Vec<_> = schemas.iter().map(|schema| &schema["items"]).collect();
                for (index, item) in items.iter_mut().enumerate() {
                    path.push(index.to_string());
                    self.interpolate_value(item, &item_schemas, kind, path)?;
                    path.pop();
                }
            }
            Value::Object(entries) => {
                for (key, member) in entries {
                    let member_schemas: Vec<_> = schemas
                        .iter()
                        .map(|schema| get_property_schema(schema, key))
                        .collect();
                    path.push(key.clone());
                    self.interpolate_value(member, &member_schemas, kind, path)?;
                    path.pop();
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Neither a variable's value nor a template's result is interpolated again.
    fn interpolate_string(&self, text: &str, setting: &str, kind: ContentKind) -> Result<String> {
        let (template, variable_values) = extract_variables(text, setting)?;
        let rendered = match (self.templates, kind) {
            (Some(templates), ContentKind::Text) => templates.render_string(setting, &template)?,
            (Some(templates), ContentKind::Sql(syntax)) => {
                templates.render_sql(setting, &template, syntax, None)?
            }
            (None, _) | (_, ContentKind::Secret) => template,
        };
        Ok(insert_variables(&rendered, &variable_values))
    }
}

/// Replaces each union with the variant that the `kind` of `value` selects, or else with all its variants.
fn expand_variants<'a>(schemas: &[&'a Value], value: &Value) -> Vec<&'a Value> {
    let mut expanded = Vec::new();
    for schema in schemas {
        let variants = list_variants(schema);
        if variants.is_empty() {
            expanded.push(*schema);
        } else if let Some(variant) = find_variant_by_kind(&variants, value) {
            expanded.push(variant);
        } else {
            expanded.extend(variants);
        }
    }
    expanded
}

fn classify_content(schemas: &[&Value], inherited_kind: ContentKind) -> ContentKind {
    // An unknown key may be a mistyped secret. Validation rejects it afterwards.
    let is_unknown_key = schemas.iter().all(|schema| **schema == false);
    let is_secret = schemas.iter().any(|schema| schema["writeOnly"] == true);
    if is_unknown_key || is_secret || matches!(inherited_kind, ContentKind::Secret) {
        return ContentKind::Secret;
    }
    match schemas
        .iter()
        .find(|schema| schema["contentMediaType"] == "application/sql")
    {
        Some(schema) if schema["x-backslash-escapes"] == true => ContentKind::Sql(SqlSyntax {
            has_backslash_escapes: true,
            has_nested_comments: false,
        }),
        Some(_) => ContentKind::Sql(SqlSyntax::DUCKDB),
        None => inherited_kind,
    }
}

/// Returns `text` with a placeholder for each `${VAR}`, and the variables' values.
fn extract_variables(text: &str, setting: &str) -> Result<(String, Vec<String>)> {
    let mut template = String::new();
    let mut values = Vec::new();
    let mut offset = 0;
    for captures in VARIABLE_PATTERN.captures_iter(text) {
        let name = &captures[1];
        let value = std::env::var(name).map_err(|_| {
            Error::validation_error(format!(
                "{setting} needs the variable {name}, which is not set"
            ))
            .with_source(UnsetVariableError)
        })?;
        let reference = captures.get_match();
        template.push_str(&text[offset..reference.start()]);
        template.push_str(&format!(
            "{PLACEHOLDER_DELIMITER}{}{PLACEHOLDER_DELIMITER}",
            values.len()
        ));
        values.push(value);
        offset = reference.end();
    }
    template.push_str(&text[offset..]);
    Ok((template, values))
}

/// Replaces each placeholder in `rendered` with its value.
fn insert_variables(rendered: &str, values: &[String]) -> String {
    let mut text = String::new();
    for (segment_index, segment) in rendered.split(PLACEHOLDER_DELIMITER).enumerate() {
        let is_placeholder = segment_index % 2 == 1;
        match segment
            .parse()
            .ok()
            .and_then(|index: usize| values.get(index))
        {
            Some(value) if is_placeholder => text.push_str(value),
            _ => text.push_str(segment),
        }
    }
    text
}
