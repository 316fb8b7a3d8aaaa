//! DuckDB's types, and the statements that commit a load.

use tablefile_reader::SqlType;

use crate::sink::warehouse::column_type::ColumnType;
use crate::sink::warehouse::dialect::{Dialect, DialectCapabilities, Statement};
use crate::sink::warehouse::embedded::{build_staging_cast_sql, format_scalar_type};
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn};
use crate::sink::warehouse::sql_builder::LoadSqlBuilder;
use crate::sink::warehouse::table_name::TableName;

pub(super) struct DuckDbDialect;

impl Dialect for DuckDbDialect {
    fn format_type(&self, column_type: &ColumnType) -> String {
        match &column_type.sql_type {
            nested if nested.is_nested() && !nested.contains_type(&is_unsupported_member) => {
                nested.to_string()
            }
            SqlType::Interval => "INTERVAL".to_owned(),
            SqlType::BigNum if column_type.scale == Some(0) => "HUGEINT".to_owned(),
            _ => format_scalar_type(column_type),
        }
    }

    /// The session executes these statements in one transaction.
    fn plan_commit(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Vec<Statement> {
        LoadSqlBuilder::new(self, plan, staging).build_transaction_body()
    }

    fn capabilities(&self) -> DialectCapabilities {
        DialectCapabilities {
            has_session_staging: true,
            ..DialectCapabilities::STANDARD
        }
    }

    fn build_range_check_sql(&self, _column_type: &ColumnType, _value: &str) -> Option<String> {
        None
    }

    fn select_staging_type(&self, column_type: &ColumnType) -> ColumnType {
        column_type.clone()
    }

    fn build_cast_sql(&self, value: &str, column: &TableColumn) -> String {
        match column.split_collation() {
            (base_type, Some(collation)) => {
                format!("(CAST({value} AS {base_type}) COLLATE {collation})")
            }
            (type_name, None) => format!("CAST({value} AS {type_name})"),
        }
    }

    fn cast_from_staging(&self, column: &TableColumn, staged: &str) -> String {
        if self.has_inexact_equality(column) {
            return self.build_cast_sql(staged, column);
        }
        build_staging_cast_sql(column, staged)
    }
}

/// Whether a table in the format of DuckDB 1.5 cannot have `member` inside a nested type.
fn is_unsupported_member(member: &SqlType) -> bool {
    matches!(member, SqlType::Tuple(_) | SqlType::Null)
}
