//! Validates and converts a result in DuckDB, before the database receives any of it.

use tablefile_reader::SqlType;

use super::conversion::SourceValue;
use super::dialect::Dialect;
use super::load_plan::{LoadPlan, TableColumn};
use super::sql_builder::{MAX_REPORTED_KEYS, join_with_commas};
use crate::engine::{BoundQuery, Projection, ResultColumn, null_partition_error};
use crate::error::{Error, Result};
use crate::sql::quote_literal;

/// The number of rows in one partition of a result.
pub struct PartitionRowCount {
    /// The value of each partition column. Empty if the load has no `partition_by`.
    pub values: Vec<String>,
    /// The number of rows.
    pub row_count: u64,
}

/// The result in the types of `columns`. Reading it fails at the first value that does not fit.
pub fn convert_rows<'a>(
    query: &'a BoundQuery<'a>,
    columns: &[TableColumn],
    dialect: &dyn Dialect,
) -> Projection<'a> {
    let expressions =
        query
            .columns()
            .iter()
            .zip(columns)
            .enumerate()
            .map(|(index, (result_column, column))| {
                build_checked_conversion_sql(index, result_column, column, dialect)
            });
    Projection::new(query).map_columns(expressions)
}

fn build_checked_conversion_sql(
    index: usize,
    result_column: &ResultColumn,
    column: &TableColumn,
    dialect: &dyn Dialect,
) -> String {
    let source = SourceValue::new(index, &result_column.sql_type);
    let value = &source.sql;
    let converted = source.build_conversion_sql(&column.column_type);
    let mut conditions = source.build_lossless_conditions(&column.column_type);
    conditions.extend(dialect.build_range_check_sql(&column.column_type, &converted));
    let mut type_description = column.type_name.clone();
    if let Some(length) = column.column_type.length {
        conditions.push(format!("length({converted}) <= {length}"));
        type_description = format!("text of at most {length} characters");
    }
    if conditions.is_empty() && !column.is_required {
        return converted;
    }
    let if_null = if column.is_required {
        Projection::build_rejection_sql(&quote_literal(&format!(
            "the column {:?} cannot hold NULL",
            column.name
        )))
    } else {
        "NULL".to_owned()
    };
    if conditions.is_empty() {
        return format!("CASE WHEN {value} IS NULL THEN {if_null} ELSE {converted} END");
    }
    let message_prefix = quote_literal(&format!(
        "the column {:?} is {type_description}, and cannot hold the {} ",
        column.name,
        result_column.type_name()
    ));
    let if_invalid = Projection::build_rejection_sql(&format!(
        "{message_prefix} || {}",
        source.build_excerpt_sql()
    ));
    let is_valid = conditions.join(" AND ");
    format!(
        "CASE WHEN {value} IS NULL THEN {if_null} WHEN {is_valid} THEN {converted} ELSE {if_invalid} END"
    )
}

/// The indexes of the `columns` whose types are not suitable for the result. A suitable type need not be the one that
/// the result would get.
///
/// `typed_column_names` are the lower-case names of the columns with a declared type, which are always suitable.
pub fn find_unfit_columns(
    query: &BoundQuery<'_>,
    columns: &[TableColumn],
    typed_column_names: &[String],
    dialect: &dyn Dialect,
) -> Result<Vec<usize>> {
    let mut violations = Vec::new();
    for (index, (result_column, column)) in query.columns().iter().zip(columns).enumerate() {
        let source = SourceValue::new(index, &result_column.sql_type);
        let column_type = &column.column_type;
        let default_type = dialect.parse_type(&dialect.format_type(&source.column_type));
        if default_type == *column_type
            || typed_column_names.contains(&result_column.name.to_lowercase())
        {
            continue;
        }
        let is_compatible = column_type.is_compatible_with(&source.column_type)
            || column_type.is_compatible_with(&default_type);
        // An incompatible type is accepted only if every value is NULL, since the inferred type then means nothing.
        let conditions = if is_compatible {
            source.build_lossless_conditions(column_type)
        } else {
            vec!["false".to_owned()]
        };
        if !conditions.is_empty() {
            violations.push(format!(
                "CAST(max(CASE WHEN {} IS NOT NULL AND ({}) IS NOT TRUE THEN {index} END) AS VARCHAR)",
                source.sql,
                conditions.join(" AND ")
            ));
        }
    }
    if violations.is_empty() {
        return Ok(Vec::new());
    }
    let rows = Projection::new(query).query_strings(&violations.join(", "), "")?;
    rows.into_iter()
        .flatten()
        .flatten()
        .map(|index| index.parse().map_err(Error::internal_error))
        .collect()
}

/// Casts converted rows to the types in which the dialect stages them.
pub fn cast_to_staging_types<'a>(
    rows: &Projection<'a>,
    columns: &[TableColumn],
    dialect: &dyn Dialect,
) -> Projection<'a> {
    rows.map_columns(columns.iter().enumerate().map(|(index, column)| {
        let staging_type = dialect.select_staging_type(&column.column_type);
        match (&column.column_type.sql_type, &staging_type.sql_type) {
            (SqlType::Blob, SqlType::Text) => format!("hex(c{index})"),
            (SqlType::TimestampTz, SqlType::Text) => {
                format!("CAST(make_timestamp(epoch_us(c{index})) AS VARCHAR) || '+00:00'")
            }
            _ => format!("CAST(c{index} AS {})", staging_type.to_duckdb_name()),
        }
    }))
}

/// Rejects NULL and duplicate values of the key at `key_indexes`. `setting` names the key in the message.
pub fn validate_key(
    rows: &Projection<'_>,
    setting: &str,
    key_indexes: &[usize],
    plan: &LoadPlan,
) -> Result<()> {
    if key_indexes.is_empty() {
        return Ok(());
    }
    let values: Vec<String> = key_indexes
        .iter()
        .map(|index| format!("c{index}"))
        .collect();
    let excerpts = join_with_commas(
        values
            .iter()
            .map(|value| format!("coalesce(left(CAST({value} AS VARCHAR), 80), 'NULL')")),
    );
    let has_null = format!("({} IS NULL)", values.join(" IS NULL OR "));
    let violations = rows.query_strings(
        &format!("concat_ws(', ', {excerpts}), CAST(count(*) AS VARCHAR), CAST({has_null} AS VARCHAR)"),
        &format!(
            "GROUP BY {} HAVING count(*) > 1 OR {has_null} ORDER BY 3 DESC, 1 LIMIT {MAX_REPORTED_KEYS}",
            values.join(", ")
        ),
    )?;
    let Some(first_violation) = violations.first() else {
        return Ok(());
    };
    let (violation_kind, hint) = if first_violation[2].as_deref() == Some("true") {
        (
            "NULL",
            "give those rows a key in the query, or exclude them with WHERE",
        )
    } else {
        (
            "duplicate",
            "keep one row for each key, as with QUALIFY row_number() OVER (PARTITION BY … ORDER BY …) = 1",
        )
    };
    let names: Vec<&String> = key_indexes
        .iter()
        .map(|index| &plan.loaded_columns[*index].name)
        .collect();
    let mut error = Error::validation_error(format!(
        "the result has {violation_kind} keys in {setting} {names:?}:"
    ))
    .with_hint(hint);
    for violation in &violations {
        let key = violation[0].as_deref().unwrap_or_default();
        let row_count = violation[1].as_deref().unwrap_or_default();
        let noun = if row_count == "1" { "row" } else { "rows" };
        error = error.with_detail(format!("  ({key}) in {row_count} {noun}"));
    }
    Err(error)
}

/// Counts the rows of each partition, in partition order. With no `partition_by`, all rows are one partition.
pub fn count_partition_rows(
    rows: &Projection<'_>,
    plan: &LoadPlan,
) -> Result<Vec<PartitionRowCount>> {
    let key_strings: String = list_partition_keys(plan)
        .iter()
        .map(|key| format!("CAST({key} AS VARCHAR), "))
        .collect();
    rows.query_strings(
        &format!("{key_strings}CAST(count(*) AS VARCHAR)"),
        &build_partition_clauses(plan),
    )?
    .into_iter()
    .map(|row| parse_partition_row(row, plan))
    .collect()
}

/// For each partition that has rows, in partition order, a digest that does not depend on the order of its rows.
pub fn compute_partition_digests(rows: &Projection<'_>, plan: &LoadPlan) -> Result<Vec<String>> {
    let values = join_with_commas(
        (0..plan.loaded_columns.len()).map(|index| format!("CAST(c{index} AS VARCHAR)")),
    );
    let digest =
        format!("CAST(sum(md5_number_lower(CAST(to_json([{values}]) AS VARCHAR))) AS VARCHAR)");
    Ok(rows
        .query_strings(&digest, &build_partition_clauses(plan))?
        .into_iter()
        .flatten()
        .flatten()
        .collect())
}

/// The rows that are in `partitions`.
pub fn filter_partitions<'a>(
    rows: &Projection<'a>,
    plan: &LoadPlan,
    partitions: &[PartitionRowCount],
) -> Projection<'a> {
    if partitions.is_empty() {
        return rows.filter_rows("false");
    }
    let keys = join_with_commas(
        list_partition_keys(plan)
            .iter()
            .map(|key| format!("CAST({key} AS VARCHAR)")),
    );
    let lists = partitions.iter().map(|partition| {
        format!(
            "([{}])",
            join_with_commas(partition.values.iter().map(|value| quote_literal(value)))
        )
    });
    rows.filter_rows(&format!("[{keys}] IN (VALUES {})", join_with_commas(lists)))
}

fn list_partition_keys(plan: &LoadPlan) -> Vec<String> {
    let indexes = plan.partition_indexes.iter();
    indexes
        .map(|&index| plan.loaded_columns[index].build_partition_key_sql(&format!("c{index}")))
        .collect()
}

/// The clauses that give one row for each partition, in partition order.
fn build_partition_clauses(plan: &LoadPlan) -> String {
    match list_partition_keys(plan).as_slice() {
        [] => String::new(),
        keys => format!("GROUP BY {0} ORDER BY {0}", keys.join(", ")),
    }
}

/// Parses a row that holds a partition's values and then its row count.
fn parse_partition_row(mut row: Vec<Option<String>>, plan: &LoadPlan) -> Result<PartitionRowCount> {
    let row_count = row
        .pop()
        .flatten()
        .and_then(|count| count.parse().ok())
        .expect("count(*) returns a non-negative integer");
    let mut values = Vec::new();
    for (value, column) in row.into_iter().zip(plan.partition_columns()) {
        values.push(value.ok_or_else(|| null_partition_error(&column.name))?);
    }
    Ok(PartitionRowCount { values, row_count })
}
