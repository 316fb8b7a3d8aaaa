//! Snowflake's types and identifiers, and the statements that load and commit rows.

use serde_json::{Map, Value};
use tablefile_reader::SqlType;

use crate::sink::warehouse::column_type::{ColumnType, TypeAliases};
use crate::sink::warehouse::dialect::{
    Dialect, Statement, apply_collation, build_year_range_check_sql, quote_with_backslashes,
};
use crate::sink::warehouse::json_numbers::{ExactNumbers, build_json_number_check_sql};
use crate::sink::warehouse::load_plan::{
    LoadPlan, SchemaChange, TableColumn, TableMode, split_collation,
};
use crate::sink::warehouse::sql_builder::{LoadSqlBuilder, join_with_commas};
use crate::sink::warehouse::table_name::{NamePart, TableName};

/// The length that Snowflake reports for a `VARCHAR` that was declared without one.
const DEFAULT_VARCHAR_LENGTH: u32 = 16_777_216;
const MAX_IDENTIFIER_CHARS: usize = 255;
/// The key of `load_options` that overrides the connection's setting of the same name.
const STORAGE_INTEGRATION_KEY: &str = "storage_integration";

pub(super) struct SnowflakeDialect;

impl Dialect for SnowflakeDialect {
    fn format_type(&self, column_type: &ColumnType) -> String {
        let name = match &column_type.sql_type {
            SqlType::Integer { .. } => "NUMBER(38,0)",
            SqlType::Float | SqlType::Double => "FLOAT",
            SqlType::Blob => "BINARY",
            SqlType::Timestamp { .. } => "TIMESTAMP_NTZ",
            SqlType::TimestampTz => "TIMESTAMP_TZ",
            SqlType::Uuid => "VARCHAR",
            SqlType::Json => "VARIANT",
            nested if nested.is_nested() => "VARIANT",
            _ => return column_type.to_standard_name(),
        };
        name.to_owned()
    }

    fn plan_commit(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Vec<Statement> {
        let builder = LoadSqlBuilder::new(self, plan, staging);
        if let Some([insert_rows, insert_record]) = builder.build_recorded_insert_statements() {
            let mut statements = self.plan_commit(plan, None);
            statements.extend([
                "BEGIN".to_owned(),
                insert_rows,
                insert_record,
                "COMMIT".to_owned(),
            ]);
            return statements;
        }
        let mut statements = builder.build_add_column_statements();
        if let SchemaChange::Create { replaces_table, .. } = plan.schema_change {
            statements.push(build_create_sql(builder, replaces_table));
        } else if plan.mode == TableMode::Replace
            && let Some(insert) = builder.build_insert_sql()
        {
            statements.push(insert.replacen("INSERT", "INSERT OVERWRITE", 1));
        } else {
            statements.extend(builder.build_atomic_change_statements());
        }
        statements
    }

    fn type_aliases(&self) -> TypeAliases {
        &[
            ("NUMBER", "DECIMAL"),
            ("TIMESTAMP_NTZ", "TIMESTAMP"),
            ("TIMESTAMP_TZ", "TIMESTAMPTZ"),
            ("TIMESTAMP_LTZ", "TIMESTAMPTZ"),
        ]
    }

    fn parse_type(&self, type_name: &str) -> ColumnType {
        let (type_name, _) = split_collation(type_name);
        if type_name == "ARRAY" || type_name == "OBJECT" {
            return ColumnType::new(SqlType::Json);
        }
        let column_type = ColumnType::from_type_name(type_name, self.type_aliases());
        match column_type.sql_type {
            SqlType::Float => ColumnType::new(SqlType::Double),
            SqlType::Text if column_type.length >= Some(DEFAULT_VARCHAR_LENGTH) => ColumnType::TEXT,
            _ => column_type,
        }
    }

    /// Converts a lower-case identifier to upper case, so that queries need no quotes. Other headers keep their case.
    fn normalize_column_name(&self, header: &str) -> String {
        let is_lowercase_identifier = header
            .starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
            && header
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '$');
        if is_lowercase_identifier {
            header.to_uppercase()
        } else {
            header.chars().take(MAX_IDENTIFIER_CHARS).collect()
        }
    }

    fn quote_literal(&self, text: &str) -> String {
        quote_with_backslashes(text, '\'')
    }

    /// Text cannot be cast to a structured type.
    fn can_load_column(&self, column: &TableColumn) -> bool {
        !["ARRAY(", "OBJECT(", "MAP(", "VECTOR("]
            .iter()
            .any(|prefix| column.type_name.starts_with(prefix))
    }

    fn build_range_check_sql(&self, column_type: &ColumnType, value: &str) -> Option<String> {
        match column_type.sql_type {
            SqlType::Json => Some(build_json_number_check_sql(value, ExactNumbers::Decimals)),
            _ => build_year_range_check_sql(column_type, value),
        }
    }

    fn build_cast_sql(&self, value: &str, column: &TableColumn) -> String {
        let (base_type, collation) = column.split_collation();
        apply_collation(format!("CAST({value} AS {base_type})"), collation)
    }

    fn cast_from_staging(&self, column: &TableColumn, staged: &str) -> String {
        match column.column_type.sql_type {
            SqlType::Blob => format!("TO_BINARY({staged}, 'HEX')"),
            SqlType::Json if column.type_name == "VARIANT" => format!("PARSE_JSON({staged})"),
            SqlType::Json => self.build_cast_sql(&format!("PARSE_JSON({staged})"), column),
            _ => self.build_cast_sql(staged, column),
        }
    }

    fn build_create_staging_sql(&self, table: &str, columns: &str) -> String {
        format!("CREATE TRANSIENT TABLE {table} ({columns})")
    }
}

/// Returns the name as Snowflake stores it: in upper case, unless it was quoted.
pub(super) fn normalize_name_part(part: &NamePart) -> String {
    if part.is_quoted {
        part.text.clone()
    } else {
        part.text.to_uppercase()
    }
}

/// The storage integration that `load_options` names, if any.
pub(super) fn find_storage_integration(load_options: &Map<String, Value>) -> Option<&str> {
    let (_, name) = load_options
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(STORAGE_INTEGRATION_KEY))?;
    name.as_str()
}

/// Builds `COPY INTO table FROM source`. `source` is `@stage` or a quoted URI.
pub(super) fn build_copy_sql(
    table: &TableName,
    source: &str,
    storage_integration: Option<&str>,
    load_options: &Map<String, Value>,
) -> String {
    let mut sql = format!(
        "COPY INTO {} FROM {source}",
        SnowflakeDialect.quote_table_name(table)
    );
    if let Some(name) = storage_integration {
        sql.push_str(&format!(
            " STORAGE_INTEGRATION = {}",
            format_keyword_or_literal(name)
        ));
    }
    // Without `NULL_IF = ()`, the string `\N` would be loaded as NULL.
    sql.push_str(
        " FILE_FORMAT = (TYPE = PARQUET NULL_IF = ()) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE",
    );
    for (key, value) in load_options {
        if !key.eq_ignore_ascii_case(STORAGE_INTEGRATION_KEY) {
            sql.push_str(&format!(
                " {} = {}",
                key.to_uppercase(),
                format_option_value(value)
            ));
        }
    }
    sql
}

fn build_create_sql(builder: LoadSqlBuilder<'_>, replaces_table: bool) -> Statement {
    let table = builder.quote_table();
    let definitions = builder.build_column_definitions();
    let mut sql = if replaces_table {
        format!("CREATE OR REPLACE TABLE {table} ({definitions}) COPY GRANTS")
    } else {
        format!("CREATE TABLE {table} ({definitions})")
    };
    if builder.staging.is_some() {
        sql.push_str(&format!(" AS {}", builder.build_select_all_sql()));
    }
    sql
}

fn format_option_value(value: &Value) -> String {
    match value {
        Value::String(text) => format_keyword_or_literal(text),
        Value::Array(items) => format!(
            "({})",
            join_with_commas(items.iter().map(format_option_value))
        ),
        Value::Object(entries) => {
            let entries: Vec<_> = entries
                .iter()
                .map(|(key, value)| format_option_entry(key, value))
                .collect();
            format!("({})", entries.join(" "))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string().to_uppercase(),
    }
}

/// Formats an entry of a nested option, in which a string is always a literal.
fn format_option_entry(key: &str, value: &Value) -> String {
    let value = match value {
        Value::String(text) => SnowflakeDialect.quote_literal(text),
        other => format_option_value(other),
    };
    format!("{} = {value}", format_keyword_or_literal(key))
}

fn format_keyword_or_literal(text: &str) -> String {
    let is_keyword =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_keyword {
        text.to_owned()
    } else {
        SnowflakeDialect.quote_literal(text)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn described_types_map_to_snowflake_types() {
        for (described, expected) in [
            ("NUMBER(12,2)", "DECIMAL(12,2)"),
            ("FLOAT", "FLOAT"),
            ("VARCHAR(16777216)", "VARCHAR"),
            ("VARCHAR(3)", "VARCHAR(3)"),
            ("BINARY(8388608)", "BINARY"),
            ("TIME(9)", "TIME"),
            ("TIMESTAMP_NTZ(9)", "TIMESTAMP_NTZ"),
            ("TIMESTAMP_LTZ(9)", "TIMESTAMP_TZ"),
            ("OBJECT", "VARIANT"),
            ("VARIANT", "VARIANT"),
        ] {
            assert_eq!(
                SnowflakeDialect.format_type(&SnowflakeDialect.parse_type(described)),
                expected
            );
        }
    }

    #[test]
    fn copy_sql_quotes_option_values_that_are_not_keywords() {
        let options = json!({"on_error": "continue", "Storage_Integration": "lake", "files": ["a'b"], "tag": {"k": "v"}, "force": true});
        let options = options.as_object().unwrap();
        assert_eq!(
            build_copy_sql(
                &TableName(vec!["T".into()]),
                "@s",
                find_storage_integration(options),
                options
            ),
            "COPY INTO \"T\" FROM @s STORAGE_INTEGRATION = lake FILE_FORMAT = (TYPE = PARQUET NULL_IF = ()) \
             MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = continue FILES = ('a\\'b') TAG = (k = 'v') FORCE = TRUE"
        );
    }
}
