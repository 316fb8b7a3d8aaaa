//! Column types in DuckDB's own SQL.

use tablefile_reader::SqlType;

use crate::sink::warehouse::column_type::ColumnType;
use crate::sink::warehouse::load_plan::TableColumn;

/// The type that stores values of `column_type`. A nested type becomes JSON.
pub fn format_scalar_type(column_type: &ColumnType) -> String {
    match column_type.sql_type {
        SqlType::Text
        | SqlType::Integer { .. }
        | SqlType::Float
        | SqlType::Double
        | SqlType::Timestamp { .. } => column_type.to_duckdb_name(),
        _ => column_type.to_standard_name(),
    }
}

/// The expression that converts the `staged` value to the type of `column`.
pub fn build_staging_cast_sql(column: &TableColumn, staged: &str) -> String {
    // JSON is staged as text, which a direct cast to VARIANT would store as one string.
    if column.column_type.sql_type == SqlType::Json {
        format!("CAST(CAST({staged} AS JSON) AS {})", column.type_name)
    } else {
        format!("CAST({staged} AS {})", column.type_name)
    }
}
