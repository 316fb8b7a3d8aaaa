//! Decides, for each column of a result, whether its values are formatted here or by DuckDB.

use std::sync::atomic::AtomicU64;

use tablefile_reader::SqlType;

use super::format::OutputFormat;
use super::json;
use crate::engine::ResultColumn;

const PADDED_KEY_BYTES: usize = 32;

/// The encoding state that all rows of a column share.
pub(super) struct ColumnEncoding {
    /// What precedes the value in JSON: `{"name":` or `,"name":`.
    pub json_key: Vec<u8>,
    /// `json_key`, padded for a copy of fixed size, if it fits.
    padded_json_key: Option<[u8; PADDED_KEY_BYTES]>,
    /// Whether DuckDB has formatted the values as JSON.
    pub is_json: bool,
    /// Whether a value can contain any string, and so a formula.
    pub is_string: bool,
    /// Whether a line lacks the column.
    pub is_omitted: bool,
    /// How many NaNs and infinities were written as `null`.
    pub non_finite_count: AtomicU64,
}

impl ColumnEncoding {
    /// `position` is the column's index among those that a line has, or `None` if a line omits it.
    pub fn new(position: Option<usize>, column: &ResultColumn, format: OutputFormat) -> Self {
        let mut json_key = vec![if position == Some(0) { b'{' } else { b',' }];
        json::write_string(&mut json_key, column.name.as_bytes());
        json_key.push(b':');
        let padded_json_key = (json_key.len() <= PADDED_KEY_BYTES)
            .then(|| std::array::from_fn(|index| json_key.get(index).copied().unwrap_or(0)));
        Self {
            json_key,
            padded_json_key,
            is_omitted: position.is_none(),
            is_json: uses_to_json(&column.sql_type, format),
            is_string: is_string_type(&column.sql_type),
            non_finite_count: AtomicU64::new(0),
        }
    }

    #[inline(always)]
    pub fn write_json_key(&self, output: &mut Vec<u8>) {
        match &self.padded_json_key {
            Some(padded) => json::write_prefix(output, padded, self.json_key.len()),
            None => output.extend_from_slice(&self.json_key),
        }
    }
}

/// Whether [`RowEncoder::write_sort_key`](super::RowEncoder::write_sort_key) orders rows of `columns` as SQL does.
pub fn supports_sort_keys(columns: &[ResultColumn], format: OutputFormat) -> bool {
    columns
        .iter()
        .all(|column| find_flat_type(&column.sql_type, format).is_some())
}

/// The SQL that converts `reference` to a flat type, or else to the VARCHAR that is written.
pub(super) fn build_column_sql(
    sql_type: &SqlType,
    reference: &str,
    format: OutputFormat,
) -> String {
    if uses_to_json(sql_type, format) {
        return format!("CAST(to_json({reference}) AS VARCHAR)");
    }
    format!(
        "CAST({reference} AS {})",
        find_flat_type(sql_type, format).unwrap_or(SqlType::Text)
    )
}

/// The type that is encoded here, represents every value of `sql_type`, and formats it identically, if there is one.
fn find_flat_type(sql_type: &SqlType, format: OutputFormat) -> Option<SqlType> {
    match *sql_type {
        SqlType::HUGEINT => None,
        SqlType::UBIGINT => Some(SqlType::UBIGINT),
        SqlType::Integer { .. } => Some(SqlType::BIGINT),
        // As a double, 0.1 would gain digits that DuckDB's CSV does not have.
        SqlType::Float if matches!(format, OutputFormat::Csv(_) | OutputFormat::Xlsx) => None,
        SqlType::Float | SqlType::Double => Some(SqlType::Double),
        SqlType::Timestamp { digits: 0 | 3 } => Some(SqlType::TIMESTAMP),
        SqlType::Boolean | SqlType::Text | SqlType::Date | SqlType::Timestamp { .. } => {
            Some(sql_type.clone())
        }
        _ => None,
    }
}

/// Whether DuckDB's `to_json` formats the column. In CSV and xlsx it formats only nested types.
fn uses_to_json(sql_type: &SqlType, format: OutputFormat) -> bool {
    match format {
        OutputFormat::Csv(_) | OutputFormat::Xlsx => sql_type.is_nested(),
        OutputFormat::Jsonl | OutputFormat::Parquet => find_flat_type(sql_type, format).is_none(),
    }
}

fn is_string_type(sql_type: &SqlType) -> bool {
    match sql_type {
        SqlType::Text | SqlType::Json | SqlType::Blob | SqlType::Enum(_) | SqlType::Variant => true,
        SqlType::List(item) | SqlType::Array(item, _) => is_string_type(item),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sink::encode::format::CsvStyle;

    #[test]
    fn column_sql_depends_on_type_and_format() {
        let csv = OutputFormat::Csv(CsvStyle {
            delimiter: b',',
            escapes_formulas: false,
        });
        let to_json = "to_json(c) AS VARCHAR";
        for (type_name, expected_in_json, expected_in_csv) in [
            ("UINTEGER", "c AS BIGINT", "c AS BIGINT"),
            ("UBIGINT", "c AS UBIGINT", "c AS UBIGINT"),
            ("HUGEINT", to_json, "c AS VARCHAR"),
            ("FLOAT", "c AS DOUBLE", "c AS VARCHAR"),
            ("TIMESTAMP_MS", "c AS TIMESTAMP", "c AS TIMESTAMP"),
            ("TIMESTAMP_NS", "c AS TIMESTAMP_NS", "c AS TIMESTAMP_NS"),
            ("UUID[2]", to_json, to_json),
        ] {
            let sql_type = SqlType::parse(type_name).unwrap();
            assert_eq!(
                build_column_sql(&sql_type, "c", OutputFormat::Jsonl),
                format!("CAST({expected_in_json})")
            );
            assert_eq!(
                build_column_sql(&sql_type, "c", csv),
                format!("CAST({expected_in_csv})")
            );
        }
    }
}
