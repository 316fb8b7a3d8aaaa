//! A DuckDB connection for the destinations that DuckDB writes itself: a database file and a DuckLake.

use duckdb::Statement;
use duckdb::arrow::array::{Array, AsArray, StructArray};
use duckdb::arrow::compute::cast;
use duckdb::arrow::datatypes::{DataType, Int64Type, SchemaRef, TimeUnit};
use duckdb::arrow::util::display::array_value_to_string;
use duckdb::core::{LogicalTypeHandle, LogicalTypeId};
use duckdb::types::Value as DuckDbValue;
use serde_json::Value;
use tablefile_reader::calendar::MICROS_PER_DAY;

use super::connection::{DuckDbConnection, ENABLE_JSON_ERRORS};
use super::error::DuckDbError;
use super::open::open_database;
use super::typed_parameter::parse_typed_parameter;
use crate::error::{Error, Result};
use crate::runtime::{ResourceLimits, RunContext, RuntimeConfig};
use crate::sql::{SqlSyntax, is_single_query, quote_identifier, split_statements, tokenize_sql};

/// A connection that runs any statement.
pub struct RawConnection(DuckDbConnection);

impl RawConnection {
    /// Opens a database with the run's settings, apart from `resources`. The job's own SQL cannot access it.
    pub fn open_with_limits(resources: ResourceLimits, context: &RunContext) -> Result<Self> {
        let config = RuntimeConfig {
            resources,
            ..context.config().clone()
        };
        open_database(&config, context.temp_dir()?).map(Self)
    }

    /// Opens another connection to the database of `connection`.
    pub(super) fn from_sibling(connection: &DuckDbConnection) -> Result<Self> {
        let sibling = DuckDbConnection::new(connection.clone_raw()?);
        sibling.execute_sql(ENABLE_JSON_ERRORS)?;
        Ok(Self(sibling))
    }

    /// Opens another connection to the same database.
    pub fn try_clone(&self) -> Result<Self> {
        Self::from_sibling(&self.0)
    }

    /// Whether the library is DuckDB 1.x, whose DuckLake extension knows only the catalog format 1.0.
    pub fn is_duckdb_1(&self) -> Result<bool> {
        Ok(self.0.is_duckdb_1()?)
    }

    /// Runs `sql` and returns its column names. `on_row` gets, for each row, a function that formats the row's values.
    pub fn visit_rows(
        &self,
        sql: &str,
        parameters: &[Value],
        mut on_row: impl FnMut(&dyn Fn() -> Vec<Option<String>>),
    ) -> Result<Vec<String>> {
        let schema = self.stream_batches(sql, parameters, |batch| {
            for row_index in 0..batch.len() {
                on_row(&|| {
                    batch
                        .columns()
                        .iter()
                        .map(|column| format_value(column, row_index))
                        .collect()
                });
            }
        })?;
        Ok(schema
            .fields()
            .iter()
            .map(|field| field.name().clone())
            .collect())
    }

    /// Runs `sql`, passes its rows to `on_batch`, and returns their schema.
    pub fn stream_batches(
        &self,
        sql: &str,
        parameters: &[Value],
        mut on_batch: impl FnMut(StructArray),
    ) -> Result<SchemaRef> {
        let statement = self.prepare_statement(sql)?;
        let query = find_repeatable_query(sql);
        if query.is_none() {
            reject_lossy_columns(&statement, "the statement is not executed")?;
        }
        let (mut statement, mut schema) = start_statement(statement, parameters)?;
        match query {
            // The types of some columns are known only once the parameters are bound.
            None => reject_lossy_columns(&statement, "the statement may have taken effect")?,
            Some(query) if let Some(cast_sql) = build_text_cast_query(query, &statement) => {
                drop(statement);
                (statement, schema) =
                    start_statement(self.prepare_statement(&cast_sql)?, parameters)?;
            }
            Some(_) => {}
        }
        while let Some(batch) = statement.step().map_err(DuckDbError::from)? {
            on_batch(batch);
        }
        Ok(schema)
    }

    /// Executes all statements of `sql` but the last, and prepares that one.
    fn prepare_statement(&self, sql: &str) -> Result<Statement<'_>, DuckDbError> {
        Ok(self.0.as_raw().prepare(sql)?)
    }
}

fn start_statement<'a>(
    mut statement: Statement<'a>,
    parameters: &[Value],
) -> Result<(Statement<'a>, SchemaRef), DuckDbError> {
    let parameters = duckdb::params_from_iter(parameters.iter().map(to_duckdb_value));
    // The iterator would panic on an error, so the caller steps through the rows.
    let schema = statement.stream_arrow(parameters)?.get_schema();
    Ok((statement, schema))
}

/// Arrow gets a large UHUGEINT as a negative number, BIT and BIGNUM as their internal bytes, and TIMETZ without its
/// offset, at any depth.
fn is_lossy_in_arrow(logical_type: &LogicalTypeHandle) -> bool {
    matches!(
        logical_type.try_id(),
        Ok(LogicalTypeId::UHugeint
            | LogicalTypeId::Bit
            | LogicalTypeId::Bignum
            | LogicalTypeId::TimeTZ)
    ) || (0..logical_type.num_children()).any(|index| is_lossy_in_arrow(&logical_type.child(index)))
}

fn find_lossy_column(statement: &Statement<'_>) -> Option<usize> {
    (0..statement.column_count())
        .find(|&index| is_lossy_in_arrow(&statement.column_logical_type(index)))
}

fn reject_lossy_columns(statement: &Statement<'_>, outcome: &str) -> Result<()> {
    let Some(index) = find_lossy_column(statement) else {
        return Ok(());
    };
    Err(Error::query_error(format!(
        "result column {} has UHUGEINT, BIT, BIGNUM or TIMETZ values, which only a query can return; {outcome}",
        index + 1
    ))
    .with_hint("cast the column to VARCHAR, as in RETURNING x::VARCHAR"))
}

/// The last statement of `sql`, if it is a query that changes no table, and so may be started twice.
fn find_repeatable_query(sql: &str) -> Option<&str> {
    let query = &sql[split_statements(sql).pop()?];
    let has_returning = tokenize_sql(query, SqlSyntax::DUCKDB)
        .any(|token| token.text.eq_ignore_ascii_case("returning"));
    (is_single_query(query) && !has_returning).then_some(query)
}

/// If `statement`, which has started `query`, has columns that are lossy in Arrow, this is `query` with them as text.
fn build_text_cast_query(query: &str, statement: &Statement<'_>) -> Option<String> {
    find_lossy_column(statement)?;
    let needs_cast = |index| is_lossy_in_arrow(&statement.column_logical_type(index));
    let mut items = Vec::new();
    for (index, name) in statement.column_names().iter().enumerate() {
        let cast = if needs_cast(index) { "::VARCHAR" } else { "" };
        items.push(format!(
            "#{}{cast} AS {}",
            index + 1,
            quote_identifier(name)
        ));
    }
    Some(format!("SELECT {} FROM ({query}\n)", items.join(", ")))
}

/// DuckDB's text of a value for which Arrow has none: an infinite date or timestamp, or the end of the day.
fn format_special_time(column: &dyn Array, row_index: usize) -> Option<&'static str> {
    let (integer_type, infinity) = match column.data_type() {
        DataType::Date32 => (DataType::Int32, i32::MAX.into()),
        DataType::Timestamp(..) | DataType::Time64(_) => (DataType::Int64, i64::MAX),
        _ => return None,
    };
    let integers = cast(
        &cast(&column.slice(row_index, 1), &integer_type).ok()?,
        &DataType::Int64,
    )
    .ok()?;
    match integers.as_primitive::<Int64Type>().value(0) {
        value if value == infinity => Some("infinity"),
        value if value == -infinity => Some("-infinity"),
        MICROS_PER_DAY if *column.data_type() == DataType::Time64(TimeUnit::Microsecond) => {
            Some("24:00:00")
        }
        _ => None,
    }
}

fn to_duckdb_value(value: &Value) -> DuckDbValue {
    match value {
        Value::Null => DuckDbValue::Null,
        Value::Bool(boolean) => DuckDbValue::Boolean(*boolean),
        Value::Number(number) => {
            if let Some(integer) = number.as_i64() {
                DuckDbValue::BigInt(integer)
            } else if let Some(integer) = number.as_u64() {
                DuckDbValue::UBigInt(integer)
            } else {
                number
                    .as_f64()
                    .map_or(DuckDbValue::Null, DuckDbValue::Double)
            }
        }
        Value::String(string) => DuckDbValue::Text(string.clone()),
        Value::Object(_) if let Some(typed) = parse_typed_parameter(value) => typed,
        Value::Array(_) | Value::Object(_) => DuckDbValue::Text(value.to_string()),
    }
}

/// Formats a value, or returns `None` for NULL. A value that Arrow cannot format is replaced with the reason.
fn format_value(column: &dyn Array, row_index: usize) -> Option<String> {
    if column
        .logical_nulls()
        .is_some_and(|nulls| nulls.is_null(row_index))
    {
        return None;
    }
    if let Some(text) = format_special_time(column, row_index) {
        return Some(text.to_owned());
    }
    let result = match column.data_type() {
        // Arrow knows UTC offsets, but no time zone names.
        DataType::Timestamp(unit, Some(_)) => {
            cast(column, &DataType::Timestamp(*unit, Some("+00:00".into())))
                .and_then(|utc_column| array_value_to_string(&utc_column, row_index))
        }
        _ => array_value_to_string(column, row_index),
    };
    Some(result.unwrap_or_else(|error| error.to_string()))
}
