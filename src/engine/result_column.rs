//! The name and the type of a column of a query's result.

use std::fmt;

use serde::{Deserialize, Serialize};
use tablefile_reader::{SqlType, find_column_index, suggest_name};

use crate::error::{Error, Result};

/// A column of a query's result. It is serialized as `{name, type}`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "SerializedColumn", into = "SerializedColumn")]
pub struct ResultColumn {
    /// The column's name.
    pub name: String,
    /// The column's type.
    pub sql_type: SqlType,
    type_name: String,
}

#[derive(Serialize, Deserialize)]
struct SerializedColumn {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
}

impl ResultColumn {
    /// A column whose type name is the `Display` of `sql_type`.
    pub fn new(name: String, sql_type: SqlType) -> Self {
        let type_name = sql_type.to_string();
        Self {
            name,
            sql_type,
            type_name,
        }
    }

    /// A column from a type name that DuckDB printed.
    pub(super) fn from_type_name(name: String, type_name: String) -> Self {
        let sql_type =
            SqlType::parse(&type_name).unwrap_or_else(|| SqlType::Other(type_name.clone()));
        Self {
            name,
            sql_type,
            type_name,
        }
    }

    /// The type as DuckDB printed it, for messages. Logic matches on `sql_type`.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }
}

impl PartialEq for ResultColumn {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.sql_type == other.sql_type
    }
}

impl Eq for ResultColumn {}

impl fmt::Display for ResultColumn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.name, self.type_name)
    }
}

impl From<SerializedColumn> for ResultColumn {
    fn from(column: SerializedColumn) -> Self {
        Self::from_type_name(column.name, column.type_name)
    }
}

impl From<ResultColumn> for SerializedColumn {
    fn from(column: ResultColumn) -> Self {
        Self {
            name: column.name,
            type_name: column.type_name,
        }
    }
}

/// The index of the column `name`, which `setting` refers to. An exact match precedes one in another letter case.
pub fn find_result_column(columns: &[ResultColumn], setting: &str, name: &str) -> Result<usize> {
    find_column(columns, name).ok_or_else(|| {
        Error::validation_error(format!(
            "{setting} names {name:?}, which is not a column of the result"
        ))
        .with_hint(format_unknown_column_hint(columns, name))
    })
}

pub(super) fn find_column(columns: &[ResultColumn], name: &str) -> Option<usize> {
    find_column_index(columns.iter().map(|column| &column.name), name)
}

/// Suggests the column whose name is closest to `name`, or else lists all names.
pub(super) fn format_unknown_column_hint(columns: &[ResultColumn], name: &str) -> String {
    let valid_names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    suggest_name(name, valid_names.iter().copied())
        .unwrap_or_else(|| format!("the columns are {valid_names:?}"))
}

/// Formats columns as `"a" BIGINT, "b" DATE`.
pub(super) fn format_column_list<'a>(
    columns: impl IntoIterator<Item = &'a ResultColumn>,
) -> String {
    let formatted: Vec<_> = columns.into_iter().map(ResultColumn::to_string).collect();
    formatted.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serialized_column_keeps_duckdb_type_name() {
        let json = r#"{"name":"at","type":"TIMESTAMP WITH TIME ZONE"}"#;
        let column: ResultColumn = serde_json::from_str(json).unwrap();
        assert_eq!(
            column,
            ResultColumn::new("at".to_owned(), SqlType::TimestampTz)
        );
        assert_eq!(serde_json::to_string(&column).unwrap(), json);
    }
}
