//! The checks of a Parquet file's size, precision and schema, made before the query reads it.

use tablefile_reader::{InputFile, Limits, ReadOptions, SqlType, is_same_name};

use super::connection::DuckDbConnection;
use super::error::DuckDbError;
use super::result_column::{ResultColumn, format_column_list};
use crate::error::{Error, Result};
use crate::input::ParquetFooter;
use crate::sql::{is_same_identifier, quote_identifier, quote_literal};

/// The `read_parquet` call that reads only the columns in the file at `path`.
pub(super) fn build_file_scan_sql(path: &str) -> String {
    format!(
        "read_parquet({}, hive_partitioning = false)",
        quote_literal(path)
    )
}

/// Rejects a file that is too wide, too deeply nested, or too large when decompressed.
pub(super) fn validate_footer(file: &InputFile, limits: &Limits) -> Result<ParquetFooter> {
    let footer = ParquetFooter::from_file(&file.path)
        .map_err(|source| {
            Error::infrastructure_error(format!("cannot read the Parquet footer: {source}"))
        })?
        .ok_or_else(|| {
            Error::read_error(
                "the file is damaged, truncated or encrypted: its Parquet footer cannot be read",
            )
            .with_hint("get the file again")
        })?;
    limits
        .columns
        .check_count(footer.leaf_column_count, "columns")?;
    limits.check_nesting(footer.nesting_depth)?;
    limits.check_inflation(footer.file_bytes, footer.uncompressed_bytes)?;
    Ok(footer)
}

/// The first selected column with a cell that exceeds `limits.cell_bytes`.
///
/// No cell is larger than its column chunk, so only a column with a large chunk has to be read.
pub(super) fn find_oversized_column<'a>(
    connection: &DuckDbConnection,
    path: &str,
    columns: &'a [ResultColumn],
    options: &ReadOptions,
) -> Result<Option<&'a ResultColumn>, DuckDbError> {
    let max_bytes = options.limits.cell_bytes.max();
    let large_leaf_paths = connection.query_values(&format!(
        "SELECT DISTINCT path_in_schema || ', ' FROM parquet_metadata({}) \
         WHERE type LIKE '%BYTE_ARRAY' AND total_uncompressed_size > {max_bytes}",
        quote_literal(path)
    ))?;
    for column in columns {
        let path_prefix = format!("{}, ", column.name);
        let has_large_chunk = large_leaf_paths
            .iter()
            .any(|leaf_path| leaf_path.starts_with(&path_prefix));
        if !has_large_chunk || !is_selected(&column.name, options) {
            continue;
        }
        let name = quote_identifier(&column.name);
        let byte_count = match column.sql_type {
            SqlType::Blob => format!("octet_length({name})"),
            _ => format!("strlen(CAST({name} AS VARCHAR))"),
        };
        let sql = format!(
            "SELECT '' FROM {} WHERE {byte_count} > {max_bytes} LIMIT 1",
            build_file_scan_sql(path)
        );
        if !connection.query_strings(&sql)?.is_empty() {
            return Ok(Some(column));
        }
    }
    Ok(None)
}

/// Rejects a decimal that DuckDB would misread, and returns the names of the timestamps that it truncates.
pub(super) fn validate_precision(
    connection: &DuckDbConnection,
    path: &str,
    columns: &[ResultColumn],
    options: &ReadOptions,
) -> Result<Vec<String>> {
    let rows = connection.query_strings(&format!(
        "SELECT name, CAST(precision AS VARCHAR) FROM parquet_schema({}) \
         WHERE precision > 38 OR (logical_type LIKE 'TimestampType(isAdjustedToUTC=1%NANOS=Nano%')",
        quote_literal(path)
    ))?;
    let mut truncated_names = Vec::new();
    for row in rows {
        let [Some(name), digit_count] = row.as_slice() else {
            continue;
        };
        // A member's name does not say which column contains it, so only a top-level column can be excluded.
        let is_top_level = columns.iter().any(|column| column.name == *name);
        if is_top_level && !is_selected(name, options) {
            continue;
        }
        if let Some(digit_count) = digit_count {
            let message =
                format!("{name:?} is a decimal of {digit_count} digits, and only 38 can be read");
            return Err(Error::read_error(message).with_hint(
                "exclude the column with read_options.columns, or have it written as text",
            ));
        }
        truncated_names.push(name.clone());
    }
    Ok(truncated_names)
}

/// Rejects a file whose selected columns differ from those of the first file, unless `union_by_name` is set.
pub(super) fn validate_same_columns(
    first_file_name: &str,
    expected: &[ResultColumn],
    actual: &[ResultColumn],
    options: &ReadOptions,
) -> Result<()> {
    if options.columns.union_by_name || expected == actual {
        return Ok(());
    }
    let mut differences = Vec::new();
    for (verb, left, right) in [("has", actual, expected), ("lacks", expected, actual)] {
        let unmatched: Vec<_> = left
            .iter()
            .filter(|column| is_selected(&column.name, options) && !contains_column(right, column))
            .collect();
        if !unmatched.is_empty() {
            differences.push(format!("{verb} {}", format_column_list(unmatched)));
        }
    }
    if differences.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the columns differ from those of {first_file_name}: this file {}",
        differences.join(" and ")
    );
    Err(Error::read_error(message).with_hint(
        "read_options.union_by_name fills missing columns with NULL, and gives each column a type that holds all values",
    ))
}

/// The read error for a file that DuckDB failed to read at `path`.
pub(super) fn corrupt_file_error(source: &DuckDbError, file_name: &str, path: &str) -> Error {
    let reason = source.to_string().replace(path, file_name);
    Error::read_error(format!("the file is damaged or truncated: {reason}"))
        .with_context(file_name)
        .with_hint("get the file again")
}

fn contains_column(columns: &[ResultColumn], expected: &ResultColumn) -> bool {
    columns.iter().any(|column| {
        is_same_identifier(&column.name, &expected.name) && column.sql_type == expected.sql_type
    })
}

fn is_selected(name: &str, options: &ReadOptions) -> bool {
    let selected_names = &options.parquet.columns;
    selected_names.is_empty()
        || selected_names
            .iter()
            .any(|selected| is_same_name(selected, name))
}
