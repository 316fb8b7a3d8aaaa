//! The functions that `#[setting(render_with = …)]` can name.

use std::path::Path;

use serde_json::Value;

use crate::airflow::TemplateContext;
use crate::error::Result;
use crate::sql::SqlSyntax;

pub fn render_string(value: &mut String, key: &str, templates: &TemplateContext) -> Result<()> {
    *value = templates.render_string(key, value)?;
    Ok(())
}

pub fn render_strings(
    values: &mut impl AsMut<[String]>,
    key: &str,
    templates: &TemplateContext,
) -> Result<()> {
    for value in values.as_mut() {
        render_string(value, key, templates)?;
    }
    Ok(())
}

pub fn render_sql(sql: &mut String, key: &str, templates: &TemplateContext) -> Result<()> {
    *sql = templates.render_sql(key, sql, SqlSyntax::DUCKDB, None)?;
    Ok(())
}

pub fn render_sql_list(
    values: &mut impl AsMut<[String]>,
    key: &str,
    templates: &TemplateContext,
) -> Result<()> {
    for sql in values.as_mut() {
        render_sql(sql, key, templates)?;
    }
    Ok(())
}

/// Renders each path that does not exist. The shell may have expanded a wildcard, and a file's name is not a template.
pub fn render_input_paths(
    paths: &mut impl AsMut<[String]>,
    _key: &str,
    templates: &TemplateContext,
) -> Result<()> {
    for path in paths.as_mut() {
        if !Path::new(path).exists() {
            render_string(path, "input_paths", templates)?;
        }
    }
    Ok(())
}

/// Renders every string in `value`, but no object key.
pub fn render_json(value: &mut Value, key: &str, templates: &TemplateContext) -> Result<()> {
    match value {
        Value::String(string) => render_string(string, key, templates)?,
        Value::Array(items) => {
            for item in items {
                render_json(item, key, templates)?;
            }
        }
        Value::Object(entries) => {
            for item in entries.values_mut() {
                render_json(item, key, templates)?;
            }
        }
        _ => {}
    }
    Ok(())
}
