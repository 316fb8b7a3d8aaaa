//! The `columns` setting, which declares a new table's columns.

use schemars::JsonSchema;
use serde::Deserialize;
use tablefile_reader::SqlType;

use super::column_type::{ColumnType, TypeAliases};
use crate::error::{Error, Result};

/// A column of a table that a load creates.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredColumn {
    /// The result's column of this name is loaded into it.
    pub name: String,
    /// Such as INTEGER, DECIMAL(12,2), VARCHAR(60), or a type of the database's own [default: the result's]
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// The maximum number of characters in a string.
    pub length: Option<u32>,
    /// With false, the column is NOT NULL.
    pub nullable: Option<bool>,
    /// Whether the column is in the primary key.
    #[serde(default)]
    pub primary_key: bool,
    /// Whether a new table gets a unique constraint on the column.
    #[serde(default)]
    pub unique: bool,
    /// The column's default in a new table. It is a string literal, and never an SQL expression.
    pub default: Option<String>,
}

impl DeclaredColumn {
    /// Whether the declaration sets the type, and does not leave it to the result.
    pub(super) fn has_type(&self) -> bool {
        self.type_name.is_some() || self.length.is_some()
    }

    /// The declared type. `None` if the declaration leaves it to the result.
    pub(super) fn parse_column_type(&self, aliases: TypeAliases) -> Option<ColumnType> {
        if self.length.is_some() {
            return Some(ColumnType::from_text_length(self.length));
        }
        Some(ColumnType::from_type_name(
            self.type_name.as_deref()?,
            aliases,
        ))
    }

    /// The clauses for `default` and `unique`, each after a space. `quote_literal` is the database's.
    pub(super) fn build_constraints_sql(&self, quote_literal: impl Fn(&str) -> String) -> String {
        let mut sql = String::new();
        if let Some(value) = &self.default {
            sql += &format!(" DEFAULT {}", quote_literal(value));
        }
        if self.unique {
            sql += " UNIQUE";
        }
        sql
    }

    /// Why the declaration is invalid, as the predicate of a sentence about it.
    fn find_violation(&self, earlier_columns: &[Self]) -> Option<&'static str> {
        let name = self.name.to_lowercase();
        if earlier_columns
            .iter()
            .any(|earlier| earlier.name.to_lowercase() == name)
        {
            return Some("is declared twice");
        }
        if self.primary_key && self.nullable == Some(true) {
            return Some("is in the primary key, and so cannot be nullable");
        }
        let type_name = self.type_name.as_deref()?;
        // The text goes into another database's SQL, where these characters can start a string or a comment.
        let has_unsafe_character = type_name.contains(['\'', '-', '/', '\\']);
        let sql_type = SqlType::parse(type_name);
        if has_unsafe_character || sql_type.is_none() {
            return Some("has a type that is not one SQL type");
        }
        if self.length.is_some() && sql_type != Some(SqlType::Text) {
            return Some("has a length, and is not text");
        }
        None
    }
}

/// Rejects duplicate names, contradictory keys, and type names that are not exactly one type.
pub fn validate_declared_columns(columns: &[DeclaredColumn]) -> Result<()> {
    for (index, column) in columns.iter().enumerate() {
        if let Some(violation) = column.find_violation(&columns[..index]) {
            let message = format!(
                "columns has the column {:?}, which {violation}",
                column.name
            );
            return Err(Error::validation_error(message).with_setting("columns"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn invalid_declarations_are_rejected() {
        for (columns, expected) in [
            (json!([{"name": "a"}, {"name": "A"}]), "declared twice"),
            (
                json!([{"name": "a", "primary_key": true, "nullable": true}]),
                "cannot be nullable",
            ),
            (
                json!([{"name": "a", "type": "INT -- x"}]),
                "not one SQL type",
            ),
            (
                json!([{"name": "a", "type": "INT, b INT"}]),
                "not one SQL type",
            ),
            (
                json!([{"name": "a", "type": "INT", "length": 3}]),
                "is not text",
            ),
        ] {
            let columns: Vec<DeclaredColumn> = serde_json::from_value(columns).unwrap();
            let error = validate_declared_columns(&columns).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
