//! Settings and a macro with which SQL written for DuckDB 1.5 keeps its meaning on DuckDB 2.

use super::connection::DuckDbConnection;
use super::error::DuckDbError;

/// Set globally, so that they reach every connection, and a job's own `SET` overrides them.
const DUCKDB_1_5_SETTINGS: [(&str, &str); 5] = [
    // `x -> x + 1` is a lambda.
    ("lambda_syntax", "ENABLE_SINGLE_ARROW"),
    // `'abc' ~ 'b'` is false.
    ("regex_match_operator_semantics", "full"),
    // `1 // 0` and `1 % 0` are NULL.
    ("error_on_division_by_zero", "false"),
    // `NULL AS x` is an INTEGER column.
    ("legacy_disable_null_type", "true"),
    // DuckDB 1.5 can read a new database file, such as a DuckLake catalog.
    ("storage_compatibility_version", "v1.5.0"),
];

/// DuckDB 2 rounds the exact binary value of a float, so `round(499.65, 1)` is 499.6 for a DOUBLE. DuckDB 1.5 scales
/// first and returns 499.7, as spreadsheets do.
const ROUND_MACRO_SQL: &str = "
    CREATE MACRO round
        (x) AS system.main.round(x),
        (x, digits) AS CASE
            WHEN typeof(x) IN ('DOUBLE', 'FLOAT') AND digits > 0 AND isfinite(x * pow(10, digits))
            THEN cast_to_type(system.main.round(x * pow(10, digits)) / pow(10, digits), system.main.round(x, digits))
            ELSE system.main.round(x, digits)
        END";

/// Does nothing on a 1.5 library, which has this behaviour and rejects most of these settings.
pub(super) fn apply_compatibility_settings(
    connection: &DuckDbConnection,
) -> Result<(), DuckDbError> {
    if connection.is_duckdb_1()? {
        return Ok(());
    }
    for (setting, value) in DUCKDB_1_5_SETTINGS {
        connection.set_global(setting, value)?;
    }
    connection.execute_sql(ROUND_MACRO_SQL)?;
    Ok(())
}
