//! DuckLake's types, and the statements that commit a load.

use tablefile_reader::SqlType;

use crate::engine::build_parquet_interval_check_sql;
use crate::sink::warehouse::column_type::ColumnType;
use crate::sink::warehouse::dialect::{Dialect, DialectCapabilities, Statement};
use crate::sink::warehouse::embedded::{build_staging_cast_sql, format_scalar_type};
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn};
use crate::sink::warehouse::sql_builder::{LoadSqlBuilder, join_with_commas};
use crate::sink::warehouse::table_name::TableName;
use crate::sql::quote_identifier;

/// 2^53. A double represents every integer of a smaller magnitude exactly.
const MAX_EXACT_DOUBLE_INTEGER: u64 = 1 << 53;

pub(super) struct DuckLakeDialect;

impl Dialect for DuckLakeDialect {
    fn format_type(&self, column_type: &ColumnType) -> String {
        match &column_type.sql_type {
            nested if nested.is_nested() && !nested.contains_type(&is_unsupported_member) => {
                nested.to_string()
            }
            _ => format_scalar_type(column_type),
        }
    }

    /// The session executes these statements in one transaction.
    fn plan_commit(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Vec<Statement> {
        LoadSqlBuilder::new(self, plan, staging).build_transaction_body()
    }

    /// DuckLake's data files store a HUGEINT as a double, and an interval with unsigned milliseconds.
    fn build_range_check_sql(&self, column_type: &ColumnType, value: &str) -> Option<String> {
        match column_type.sql_type {
            SqlType::BigNum => Some(format!(
                "abs(TRY_CAST({value} AS DOUBLE)) < {MAX_EXACT_DOUBLE_INTEGER}"
            )),
            SqlType::Interval => Some(build_parquet_interval_check_sql(value)),
            _ => None,
        }
    }

    fn select_staging_type(&self, column_type: &ColumnType) -> ColumnType {
        match column_type.sql_type {
            SqlType::Interval | SqlType::BigNum | SqlType::Json | SqlType::Other(_) => {
                ColumnType::TEXT
            }
            _ => column_type.clone(),
        }
    }

    fn cast_from_staging(&self, column: &TableColumn, staged: &str) -> String {
        build_staging_cast_sql(column, staged)
    }

    fn build_after_create_sql(&self, plan: &LoadPlan) -> Option<String> {
        if plan.partition_indexes.is_empty() {
            return None;
        }
        let keys = join_with_commas(plan.partition_columns().map(format_partition_keys));
        Some(format!(
            "ALTER TABLE {} SET PARTITIONED BY ({keys})",
            self.quote_table_name(&plan.table)
        ))
    }

    fn capabilities(&self) -> DialectCapabilities {
        DialectCapabilities {
            has_session_staging: true,
            ..DialectCapabilities::STANDARD
        }
    }
}

/// Whether DuckLake rejects `member` inside a nested type, or Parquet would round its values.
fn is_unsupported_member(member: &SqlType) -> bool {
    matches!(
        member,
        &SqlType::HUGEINT
            | SqlType::UHugeInt
            | SqlType::BigNum
            | SqlType::Interval
            | SqlType::Enum(_)
            | SqlType::Union(_)
            | SqlType::Tuple(_)
            | SqlType::Bit
            | SqlType::Null
            | SqlType::Array(..)
    )
}

/// A timestamp column is partitioned by its day.
fn format_partition_keys(column: &TableColumn) -> String {
    let name = quote_identifier(&column.name);
    if column.column_type.is_timestamp() {
        format!("year({name}), month({name}), day({name})")
    } else {
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_type_is_stored_as_json_when_member_is_unsupported() {
        for (type_name, expected) in [
            ("INTEGER[]", "INTEGER[]"),
            ("STRUCT(\"INTERVAL\" DATE)", "STRUCT(\"INTERVAL\" DATE)"),
            ("INTEGER[3]", "JSON"),
            ("STRUCT(a HUGEINT[])", "JSON"),
            ("MAP(VARCHAR, INTERVAL)", "JSON"),
        ] {
            assert_eq!(
                DuckLakeDialect.format_type(&DuckLakeDialect.parse_type(type_name)),
                expected
            );
        }
    }
}
