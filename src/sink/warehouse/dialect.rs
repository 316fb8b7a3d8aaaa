//! The SQL of one database. The defaults are standard SQL.
//!
//! By default, rows are staged as booleans, integers, doubles and strings, and the database casts the strings.
//! Databases disagree on how to read Parquet's other types, and some of them round silently.

use serde_json::{Map, Value};
use tablefile_reader::SqlType;

use super::column_type::{ColumnType, TypeAliases};
use super::load_plan::{LoadPlan, TableColumn};
use super::table_name::TableName;
use crate::error::Result;
use crate::sql;

/// The text of one request to a database.
pub type Statement = String;

/// The optional SQL features that the shared statements depend on.
#[derive(Debug, Clone, Copy)]
pub struct DialectCapabilities {
    /// Whether `DELETE` accepts an alias for its table.
    pub has_delete_alias: bool,
    /// Whether a new table gets a `PRIMARY KEY` clause.
    pub has_primary_keys: bool,
    /// Whether `INSERT` needs `OVERRIDING SYSTEM VALUE` to write to an identity column.
    pub has_identity_override: bool,
    /// Whether staging tables are temporary: in no schema, and dropped with their session.
    pub has_session_staging: bool,
}

impl DialectCapabilities {
    /// The default capabilities.
    pub const STANDARD: Self = Self {
        has_delete_alias: true,
        has_primary_keys: false,
        has_identity_override: false,
        has_session_staging: false,
    };
}

/// Generates one database's SQL. No method does I/O.
pub trait Dialect {
    /// The database type in which to store values of `column_type`.
    fn format_type(&self, column_type: &ColumnType) -> String;

    /// The statements that publish a load atomically. `staging` is `None` if there are no rows to move.
    fn plan_commit(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Vec<Statement>;

    /// The optional SQL features of the database.
    fn capabilities(&self) -> DialectCapabilities {
        DialectCapabilities::STANDARD
    }

    /// The database's own names for types that DuckDB has. They apply to declared and to described columns.
    fn type_aliases(&self) -> TypeAliases {
        &[]
    }

    /// The values that a column holds, from its type in the database's SQL.
    fn parse_type(&self, type_name: &str) -> ColumnType {
        ColumnType::from_type_name(type_name, self.type_aliases())
    }

    /// The column in which the database stores values of `column_type`.
    fn build_column(&self, name: String, column_type: &ColumnType) -> TableColumn {
        let type_name = self.format_type(column_type);
        TableColumn {
            name,
            column_type: self.parse_type(&type_name),
            type_name,
            is_required: false,
        }
    }

    /// Whether one transaction can change two tables.
    fn has_transactions(&self) -> bool {
        true
    }

    /// Whether the database itself rejects a duplicate of a table's key.
    fn enforces_keys(&self) -> bool {
        self.capabilities().has_primary_keys
    }

    /// Whether `column` stores text as it is written, and yet compares some different strings as equal.
    fn has_inexact_equality(&self, column: &TableColumn) -> bool {
        column.split_collation().1.is_some()
    }

    /// Whether [`Dialect::cast_from_staging`] can produce the type of `column`.
    fn can_load_column(&self, _column: &TableColumn) -> bool {
        true
    }

    /// Rejects the `load_options` that cannot have their effect.
    fn validate_load_options(&self, _load_options: &Map<String, Value>) -> Result<()> {
        Ok(())
    }

    /// The name under which the database stores a column called `header`.
    fn normalize_column_name(&self, header: &str) -> String {
        header.to_owned()
    }

    /// `name` as a quoted identifier.
    fn quote_identifier(&self, name: &str) -> String {
        sql::quote_identifier(name)
    }

    /// `text` as a string literal.
    fn quote_literal(&self, text: &str) -> String {
        sql::quote_literal(text)
    }

    /// The full name, with each part quoted.
    fn quote_table_name(&self, table: &TableName) -> String {
        let parts: Vec<String> = table
            .0
            .iter()
            .map(|part| self.quote_identifier(part))
            .collect();
        parts.join(".")
    }

    /// A condition in DuckDB's SQL that is false where the database would not return `value` unchanged.
    fn build_range_check_sql(&self, column_type: &ColumnType, value: &str) -> Option<String> {
        build_year_range_check_sql(column_type, value)
    }

    /// The type in which values of `column_type` are staged.
    fn select_staging_type(&self, column_type: &ColumnType) -> ColumnType {
        match column_type.sql_type {
            SqlType::Boolean | SqlType::Double => column_type.clone(),
            SqlType::Integer { .. } => ColumnType::new(SqlType::BIGINT),
            _ => ColumnType::TEXT,
        }
    }

    /// A cast of `value` to the type of `column`.
    fn build_cast_sql(&self, value: &str, column: &TableColumn) -> String {
        format!("CAST({value} AS {})", column.type_name)
    }

    /// The expression that converts the `staged` value to the type of `column`.
    fn cast_from_staging(&self, column: &TableColumn, staged: &str) -> String {
        self.build_cast_sql(staged, column)
    }

    /// The statement that follows `CREATE TABLE` in a transaction.
    fn build_after_create_sql(&self, _plan: &LoadPlan) -> Option<String> {
        None
    }

    /// The statement that deletes every row, in a way that a transaction can roll back.
    fn build_delete_all_sql(&self, table: &str) -> String {
        format!("DELETE FROM {table} WHERE true")
    }

    /// The statement that creates a staging table with the definitions in `columns`.
    fn build_create_staging_sql(&self, table: &str, columns: &str) -> String {
        if self.capabilities().has_session_staging {
            format!("CREATE TEMPORARY TABLE {table} ({columns})")
        } else {
            format!("CREATE TABLE {table} ({columns})")
        }
    }
}

/// The range check of dates and timestamps: most databases support only the years 1 to 9999, and no infinity.
pub fn build_year_range_check_sql(column_type: &ColumnType, value: &str) -> Option<String> {
    match column_type.sql_type {
        SqlType::TimestampTz => Some(format!(
            "year(make_timestamp(epoch_us({value}))) BETWEEN 1 AND 9999"
        )),
        SqlType::Date | SqlType::Timestamp { .. } => {
            Some(format!("year({value}) BETWEEN 1 AND 9999"))
        }
        _ => None,
    }
}

/// `value` under `collation`, so that staged values are compared as their column's are.
pub fn apply_collation(value: String, collation: Option<&str>) -> String {
    match collation {
        Some(collation) => format!("COLLATE({value}, {collation})"),
        None => value,
    }
}

/// The longest prefix of `name` that has at most `max_bytes` bytes.
pub fn truncate_name(name: &str, max_bytes: usize) -> String {
    name[..name.floor_char_boundary(max_bytes)].to_owned()
}

/// `text` between two `quote` characters, for databases in which a backslash escapes.
pub fn quote_with_backslashes(text: &str, quote: char) -> String {
    let escaped = text
        .replace('\\', "\\\\")
        .replace('\n', "\\n")
        .replace('\r', "\\r")
        .replace(quote, &format!("\\{quote}"));
    format!("{quote}{escaped}{quote}")
}
