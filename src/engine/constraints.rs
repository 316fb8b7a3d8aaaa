//! Validates `check` and `unique` on the complete result, before any of it is written.

use tablefile_reader::format_count;

use super::analysis::{CheckScope, analyze_check};
use super::connection::DuckDbConnection;
use super::query_config::QueryConfig;
use super::result_column::{ResultColumn, find_result_column};
use crate::error::{Error, Result};
use crate::sql::quote_identifier;

/// The temporary table that contains the result while its constraints are validated.
pub(super) const RESULT_TABLE: &str = "_result";

const MAX_EXAMPLE_ROWS: usize = 5;
const MAX_EXAMPLE_CHARS: usize = 400;

/// A constraint, as the SQL that selects the rows that violate it.
struct Constraint {
    label: String,
    filter_clause: String,
    order_by: String,
}

/// Fails with every constraint that [`RESULT_TABLE`] violates. As in SQL, a condition that is NULL is satisfied.
pub(super) fn validate_constraints(
    connection: &DuckDbConnection,
    query: &QueryConfig,
    columns: &[ResultColumn],
) -> Result<()> {
    let mut messages = Vec::new();
    for condition in &query.checks {
        messages.extend(match analyze_check(connection, condition)? {
            CheckScope::Aggregate(_) => {
                describe_aggregate_violation(connection, condition, RESULT_TABLE)?
            }
            CheckScope::Row | CheckScope::RowWithSubquery => {
                describe_violations(connection, &Constraint::from_check(condition))?
            }
        });
    }
    for key_names in &query.unique {
        messages.extend(describe_violations(
            connection,
            &Constraint::from_unique_key(key_names, columns)?,
        )?);
    }
    if messages.is_empty() {
        Ok(())
    } else {
        Err(Error::validation_error(messages.join("\n")))
    }
}

/// Fails with the first aggregate check that a result with no rows violates. Its columns are unknown.
pub(super) fn validate_empty_result(
    connection: &DuckDbConnection,
    query: &QueryConfig,
) -> Result<()> {
    for condition in &query.checks {
        let CheckScope::Aggregate(column_names) = analyze_check(connection, condition)? else {
            continue;
        };
        let columns: String = column_names
            .iter()
            .map(|name| format!(", NULL AS {}", quote_identifier(name)))
            .collect();
        let relation = format!("(SELECT 1{columns} WHERE false)");
        // A condition that needs its columns' types cannot be evaluated, so nothing shows that it holds.
        let message = describe_aggregate_violation(connection, condition, &relation)
            .unwrap_or_else(|_| {
                Some(format!(
                    "check {condition:?} cannot be evaluated, because no input has rows"
                ))
            });
        if let Some(message) = message {
            return Err(Error::validation_error(message));
        }
    }
    Ok(())
}

/// A message if the aggregate `condition` is false for the rows of `relation`.
fn describe_aggregate_violation(
    connection: &DuckDbConnection,
    condition: &str,
    relation: &str,
) -> Result<Option<String>> {
    let label = format!("check {condition:?}");
    let row_counts = connection
        .query_values(&format!(
            "SELECT CAST(count(*) AS VARCHAR) FROM {relation} HAVING NOT ({condition}\n)"
        ))
        .map_err(|error| Error::from(error).with_context(&label))?;
    let Some(row_count) = row_counts.first() else {
        return Ok(None);
    };
    let row_count = row_count.parse().map_err(Error::internal_error)?;
    Ok(Some(format!(
        "{label} fails for the result, which has {}",
        format_count(row_count, "row")
    )))
}

impl Constraint {
    fn from_check(condition: &str) -> Self {
        Self {
            label: format!("check {condition:?}"),
            filter_clause: format!("WHERE NOT ({condition}\n)"),
            order_by: "ALL".to_owned(),
        }
    }

    fn from_unique_key(key_names: &[String], columns: &[ResultColumn]) -> Result<Self> {
        let mut identifiers = Vec::new();
        for name in key_names {
            let index = find_result_column(columns, "unique", name)?;
            identifiers.push(quote_identifier(&columns[index].name));
        }
        let key = identifiers.join(", ");
        Ok(Self {
            label: format!("unique {:?}", key_names.join(",")),
            filter_clause: format!("QUALIFY count(*) OVER (PARTITION BY {key}) > 1"),
            order_by: key,
        })
    }
}

/// A message with the number of violating rows and the first few of them, or `None` if there are none.
fn describe_violations(
    connection: &DuckDbConnection,
    constraint: &Constraint,
) -> Result<Option<String>> {
    let Constraint {
        label,
        filter_clause,
        order_by,
    } = constraint;
    let sql = format!(
        "SELECT CAST(count(*) OVER () AS VARCHAR), CAST(to_json(_rows) AS VARCHAR) \
         FROM (SELECT * FROM {RESULT_TABLE} {filter_clause}) AS _rows ORDER BY {order_by} LIMIT {MAX_EXAMPLE_ROWS}"
    );
    let rows = connection
        .query_strings(&sql)
        .map_err(|error| Error::from(error).with_context(label))?;
    let Some(row_count) = rows.first().and_then(|row| row[0].as_deref()) else {
        return Ok(None);
    };
    let row_count = row_count.parse().map_err(Error::internal_error)?;
    let mut message = format!("{label} fails for {}:", format_count(row_count, "row"));
    for json in rows.iter().filter_map(|row| row[1].as_deref()) {
        match json.char_indices().nth(MAX_EXAMPLE_CHARS) {
            Some((end, _)) => message += &format!("\n  {}…", &json[..end]),
            None => message += &format!("\n  {json}"),
        }
    }
    Ok(Some(message))
}
