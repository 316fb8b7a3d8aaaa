//! The SQL of Redshift.

use serde_json::{Map, Value};
use tablefile_reader::SqlType;

use crate::error::{Error, Result};
use crate::sink::warehouse::column_type::{ColumnType, TypeAliases};
use crate::sink::warehouse::dialect::{
    Dialect, DialectCapabilities, Statement, build_year_range_check_sql, truncate_name,
};
use crate::sink::warehouse::json_numbers::{ExactNumbers, build_json_number_check_sql};
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn, TableMode};
use crate::sink::warehouse::sql_builder::LoadSqlBuilder;
use crate::sink::warehouse::table_name::TableName;
use crate::sql;

/// The maximum length of an identifier.
pub const MAX_NAME_BYTES: usize = 127;
const MAX_TEXT_BYTES: u32 = 65_535;

/// Generates Redshift SQL.
pub struct RedshiftDialect;

impl Dialect for RedshiftDialect {
    fn format_type(&self, column_type: &ColumnType) -> String {
        match &column_type.sql_type {
            // A VARCHAR with no length holds only 256 bytes.
            SqlType::Text | SqlType::Interval => {
                format!("VARCHAR({})", column_type.length.unwrap_or(MAX_TEXT_BYTES))
            }
            SqlType::Uuid => "VARCHAR(36)".to_owned(),
            SqlType::Blob => "VARBYTE".to_owned(),
            SqlType::Json => "SUPER".to_owned(),
            sql_type if sql_type.is_nested() => "SUPER".to_owned(),
            _ => column_type.to_standard_name(),
        }
    }

    fn plan_commit(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Vec<Statement> {
        let mut statements = build_begin_statements(plan);
        statements.extend(LoadSqlBuilder::new(self, plan, staging).build_transaction_body());
        statements.push("COMMIT".to_owned());
        statements
    }

    fn capabilities(&self) -> DialectCapabilities {
        DialectCapabilities {
            has_delete_alias: false,
            has_primary_keys: true,
            has_identity_override: false,
            has_session_staging: true,
        }
    }

    /// Redshift's planner trusts a table's keys, so a duplicate gives wrong query results.
    fn enforces_keys(&self) -> bool {
        false
    }

    /// Comparisons ignore trailing spaces, in `VARCHAR` too.
    fn has_inexact_equality(&self, column: &TableColumn) -> bool {
        column.column_type.sql_type == SqlType::Text
    }

    fn validate_load_options(&self, load_options: &Map<String, Value>) -> Result<()> {
        if load_options
            .keys()
            .any(|key| key.eq_ignore_ascii_case("region"))
        {
            return Err(Error::validation_error(
                "load_options has REGION, which Redshift's COPY does not accept for Parquet",
            )
            .with_hint("set staging to a bucket in the database's region"));
        }
        Ok(())
    }

    fn type_aliases(&self) -> TypeAliases {
        &[
            ("SUPER", "JSON"),
            ("VARBYTE", "BLOB"),
            ("BINARY VARYING", "BLOB"),
        ]
    }

    fn normalize_column_name(&self, header: &str) -> String {
        truncate_name(&header.to_ascii_lowercase(), MAX_NAME_BYTES)
    }

    /// Whether a backslash escapes depends on a server setting, so the literal contains none.
    fn quote_literal(&self, text: &str) -> String {
        let segments: Vec<String> = text.split('\\').map(sql::quote_literal).collect();
        segments.join(" || CHR(92) || ")
    }

    fn build_range_check_sql(&self, column_type: &ColumnType, value: &str) -> Option<String> {
        match column_type.sql_type {
            // Redshift's lengths are in bytes.
            SqlType::Text => Some(format!(
                "strlen({value}) <= {}",
                column_type.length.unwrap_or(MAX_TEXT_BYTES)
            )),
            SqlType::Json => Some(format!(
                "strlen({value}) <= {MAX_TEXT_BYTES} AND {}",
                build_json_number_check_sql(value, ExactNumbers::Decimals)
            )),
            // A blob is staged as hexadecimal text.
            SqlType::Blob => Some(format!("octet_length({value}) <= {}", MAX_TEXT_BYTES / 2)),
            _ => build_year_range_check_sql(column_type, value),
        }
    }

    fn cast_from_staging(&self, column: &TableColumn, staged: &str) -> String {
        match column.column_type.sql_type {
            SqlType::Json => format!("JSON_PARSE({staged})"),
            SqlType::Blob => format!("FROM_HEX({staged})"),
            _ => self.build_cast_sql(staged, column),
        }
    }
}

/// Begins the transaction of a load. One that reads the table locks it before its snapshot is taken, so that concurrent
/// loads wait for each other and do not fail with a serialization error.
pub fn build_begin_statements(plan: &LoadPlan) -> Vec<Statement> {
    let mut statements = vec!["BEGIN".to_owned()];
    let reads_table = plan.mode != TableMode::Append || !plan.unenforced_keys.is_empty();
    if reads_table && !plan.creates_table() {
        statements.push(format!(
            "LOCK {}",
            RedshiftDialect.quote_table_name(&plan.table)
        ));
    }
    statements
}

/// The `COPY` of the Parquet file at `uri` into `table`. An `iam_role` in `load_options` overrides `default_role`.
pub fn build_copy_sql(
    table: &str,
    uri: &str,
    default_role: Option<&str>,
    load_options: &Map<String, Value>,
) -> Result<Statement> {
    let mut role = default_role;
    let mut clauses = String::new();
    for (key, value) in load_options {
        let keyword = key.to_ascii_uppercase();
        let argument = match value {
            Value::String(text) if keyword == "IAM_ROLE" => {
                role = Some(text);
                continue;
            }
            Value::Bool(false) => continue,
            Value::Bool(true) => String::new(),
            Value::String(text) if ["ON", "OFF"].contains(&text.to_uppercase().as_str()) => {
                format!(" {text}")
            }
            Value::String(text) => format!(" {}", RedshiftDialect.quote_literal(text)),
            Value::Number(number) => format!(" {number}"),
            _ => {
                let message = format!("load_options.{key} must be text, a number, true or false");
                return Err(Error::validation_error(message));
            }
        };
        clauses.push_str(&format!(" {keyword}{argument}"));
    }
    let role = match role {
        Some(arn) if !arn.eq_ignore_ascii_case("default") => RedshiftDialect.quote_literal(arn),
        _ => "default".to_owned(),
    };
    let source = RedshiftDialect.quote_literal(uri);
    Ok(format!(
        "COPY {table} FROM {source} IAM_ROLE {role} FORMAT AS PARQUET{clauses}"
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn copy_sql_has_role_and_load_options() {
        let options = json!({"statupdate": "off", "FILLRECORD": true, "NOLOAD": false, "acceptinvchars": "?"});
        let role = Some("arn:aws:iam::1:role/r");
        assert_eq!(
            build_copy_sql(
                "t",
                "s3://b/it's.parquet",
                role,
                options.as_object().unwrap()
            )
            .unwrap(),
            "COPY t FROM 's3://b/it''s.parquet' IAM_ROLE 'arn:aws:iam::1:role/r' FORMAT AS PARQUET \
             STATUPDATE off FILLRECORD ACCEPTINVCHARS '?'"
        );
    }

    #[test]
    fn copy_sql_uses_default_role_when_none_is_set() {
        assert!(
            build_copy_sql("t", "s3://b/k", None, &Map::new())
                .unwrap()
                .contains(" IAM_ROLE default ")
        );
    }
}
