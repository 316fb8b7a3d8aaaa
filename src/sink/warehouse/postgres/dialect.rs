//! The SQL of Postgres.

use tablefile_reader::SqlType;

use crate::sink::warehouse::column_type::{ColumnType, TypeAliases};
use crate::sink::warehouse::dialect::{Dialect, DialectCapabilities, Statement, truncate_name};
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn};
use crate::sink::warehouse::sql_builder::LoadSqlBuilder;
use crate::sink::warehouse::table_name::TableName;
use crate::sql;

/// The maximum length of an identifier.
pub const MAX_NAME_BYTES: usize = 63;
/// DuckDB aliases that mean something else in Postgres: blank-padded text, and names free for user-defined types.
const NATIVE_TYPE_NAMES: [&str; 5] = ["bpchar", "logical", "long", "short", "signed"];

/// Generates Postgres SQL.
pub struct PostgresDialect;

impl Dialect for PostgresDialect {
    fn format_type(&self, column_type: &ColumnType) -> String {
        match &column_type.sql_type {
            SqlType::BigNum => "numeric".to_owned(),
            SqlType::Text if column_type.length.is_none() => "text".to_owned(),
            SqlType::Blob => "bytea".to_owned(),
            SqlType::Interval => "interval".to_owned(),
            SqlType::Json => "jsonb".to_owned(),
            sql_type if sql_type.is_nested() => "jsonb".to_owned(),
            _ => column_type.to_standard_name().to_lowercase(),
        }
    }

    /// The session has already begun the transaction.
    fn plan_commit(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Vec<Statement> {
        let mut statements = Vec::new();
        if let Some(staging) = staging {
            // Autovacuum does not collect statistics on a temporary table.
            statements.push(format!("ANALYZE {}", self.quote_table_name(staging)));
        }
        statements.extend(LoadSqlBuilder::new(self, plan, staging).build_transaction_body());
        statements.push("COMMIT".to_owned());
        statements
    }

    fn capabilities(&self) -> DialectCapabilities {
        DialectCapabilities {
            has_delete_alias: true,
            has_primary_keys: true,
            // `COPY` writes to identity columns too, so both ways of loading agree.
            has_identity_override: true,
            has_session_staging: true,
        }
    }

    fn type_aliases(&self) -> TypeAliases {
        &[("JSONB", "JSON")]
    }

    fn parse_type(&self, type_name: &str) -> ColumnType {
        let column_type = ColumnType::from_type_name(type_name, self.type_aliases());
        if column_type.sql_type.is_nested() || NATIVE_TYPE_NAMES.contains(&type_name) {
            ColumnType::from_native_name(type_name)
        } else {
            column_type
        }
    }

    fn normalize_column_name(&self, header: &str) -> String {
        truncate_name(header, MAX_NAME_BYTES)
    }

    /// An escape string, whose meaning does not depend on `standard_conforming_strings`.
    fn quote_literal(&self, text: &str) -> String {
        format!("E{}", sql::quote_literal(&text.replace('\\', "\\\\")))
    }

    fn build_range_check_sql(&self, column_type: &ColumnType, value: &str) -> Option<String> {
        match &column_type.sql_type {
            // Arrow counts an interval's time in nanoseconds, which overflow after 292 years.
            SqlType::Interval => Some(format!("abs(hour({value})) < 2562047")),
            // The server silently truncates longer strings of these two types.
            SqlType::Other(name) if name == "name" => {
                Some(format!("strlen({value}) <= {MAX_NAME_BYTES}"))
            }
            SqlType::Other(name) if name == "\"char\"" => Some(format!("strlen({value}) <= 1")),
            _ => None,
        }
    }

    fn select_staging_type(&self, column_type: &ColumnType) -> ColumnType {
        match column_type.sql_type {
            SqlType::Decimal { .. } => ColumnType::from_wide_decimal(None),
            SqlType::TINYINT => ColumnType::new(SqlType::SMALLINT),
            SqlType::Other(_) | SqlType::Json | SqlType::Text => ColumnType::TEXT,
            _ => column_type.clone(),
        }
    }

    fn cast_from_staging(&self, column: &TableColumn, staged: &str) -> String {
        let cast = self.build_cast_sql(staged, column);
        let SqlType::Other(type_name) = &column.column_type.sql_type else {
            return cast;
        };
        // A cast with a length truncates. A cast without one leaves it to the column to reject a long value.
        if type_name.starts_with("bit(") || type_name.starts_with("bit varying(") {
            let array_suffix = if type_name.ends_with(']') { "[]" } else { "" };
            return format!("CAST({staged} AS varbit{array_suffix})");
        }
        if type_name.starts_with("character") {
            return format!("CAST({staged} AS text[])");
        }
        let Some(unbounded_type) = find_unbounded_array_type(type_name) else {
            return cast;
        };
        // An SQL expression cannot raise an error, but casting a message to an array does.
        let is_lossless =
            format!("CAST({cast} AS {unbounded_type}) = CAST({staged} AS {unbounded_type})");
        let message = format!("'an item would be rounded or cut: ' || {staged}");
        self.build_cast_sql(
            &format!("CASE WHEN {is_lossless} THEN {staged} ELSE {message} END"),
            column,
        )
    }

    fn build_delete_all_sql(&self, table: &str) -> String {
        format!("TRUNCATE {table}")
    }

    fn build_create_staging_sql(&self, table: &str, columns: &str) -> String {
        format!("CREATE TEMPORARY TABLE {table} ({columns}) ON COMMIT DROP")
    }
}

/// For an array type that silently rounds or truncates its items, the array type that does not.
fn find_unbounded_array_type(type_name: &str) -> Option<String> {
    let item_type = type_name.strip_suffix("[]")?;
    if item_type == "name" || item_type == "\"char\"" {
        return Some("text[]".to_owned());
    }
    let (base_name, modifiers) = item_type.split_once('(')?;
    let (_, suffix) = modifiers.split_once(')')?;
    ["numeric", "time", "timestamp", "interval"]
        .contains(&base_name)
        .then(|| format!("{base_name}{suffix}[]"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_and_user_defined_types_are_native() {
        for type_name in [
            "integer[]",
            "numeric(5,2)[]",
            "\"char\"[]",
            "bpchar",
            "short",
            "mood",
        ] {
            assert_eq!(
                PostgresDialect.parse_type(type_name),
                ColumnType::from_native_name(type_name)
            );
        }
        assert_eq!(
            PostgresDialect.parse_type("jsonb"),
            ColumnType::new(SqlType::Json)
        );
    }

    #[test]
    fn unbounded_array_type_has_no_modifiers() {
        for (type_name, expected) in [
            ("numeric(5,2)[]", Some("numeric[]")),
            (
                "timestamp(0) with time zone[]",
                Some("timestamp with time zone[]"),
            ),
            ("name[]", Some("text[]")),
            ("integer[]", None),
            ("interval(3)", None),
        ] {
            assert_eq!(find_unbounded_array_type(type_name).as_deref(), expected);
        }
    }
}
