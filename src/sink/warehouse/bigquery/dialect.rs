//! BigQuery's types and identifiers.

use heck::ToLowerCamelCase;
use serde_json::{Map, Value};
use tablefile_reader::SqlType;

use super::commit::plan_commit;
use super::quoting::{quote_identifier, quote_literal};
use super::table_layout::TableLayout;
use crate::error::{Error, Result};
use crate::sink::warehouse::column_type::{ColumnType, TypeAliases};
use crate::sink::warehouse::dialect::{
    Dialect, Statement, apply_collation, build_year_range_check_sql,
};
use crate::sink::warehouse::json_numbers::{ExactNumbers, build_json_number_check_sql};
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn, split_collation};
use crate::sink::warehouse::table_name::TableName;

/// The options of a load job that would apply to the staging table alone, each with what to do instead.
const UNSUPPORTED_LOAD_OPTIONS: [(&str, &str); 3] = [
    ("schema", "declare the table with columns"),
    (
        "destinationEncryptionConfiguration",
        "set the dataset's default key, which also encrypts the staging table",
    ),
    (
        "destinationTableProperties",
        "set the description and the labels on the table itself",
    ),
];
/// The characters that a column name may contain, apart from letters and digits.
const COLUMN_NAME_SYMBOLS: &str = "_ -&%=+:'<>#|";
const MAX_COLUMN_NAME_CHARS: usize = 300;

pub(super) struct BigQueryDialect;

impl Dialect for BigQueryDialect {
    fn format_type(&self, column_type: &ColumnType) -> String {
        let name = match column_type.sql_type {
            SqlType::Boolean => "BOOL",
            SqlType::Integer { .. } => "INT64",
            SqlType::Float | SqlType::Double => "FLOAT64",
            // NUMERIC has at most 29 digits before the decimal point, and 9 after it.
            SqlType::Decimal { width, scale } if scale <= 9 && width - scale <= 29 => {
                return format!("NUMERIC({width},{scale})");
            }
            SqlType::Decimal { width, scale } => return format!("BIGNUMERIC({width},{scale})"),
            SqlType::BigNum if column_type.scale == Some(0) => "BIGNUMERIC(38,0)",
            SqlType::BigNum => "BIGNUMERIC",
            SqlType::Text if let Some(length) = column_type.length => {
                return format!("STRING({length})");
            }
            SqlType::Text | SqlType::Uuid | SqlType::Interval => "STRING",
            SqlType::Blob => "BYTES",
            SqlType::Timestamp { .. } => "DATETIME",
            SqlType::TimestampTz => "TIMESTAMP",
            _ => return column_type.to_standard_name(),
        };
        name.to_owned()
    }

    /// Plans for a table that does not exist. The session gives a table that is recreated its current layout.
    fn plan_commit(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Vec<Statement> {
        plan_commit(self, plan, staging, &TableLayout::from_plan(plan))
    }

    fn can_load_column(&self, column: &TableColumn) -> bool {
        !["ARRAY", "RECORD", "STRUCT"]
            .iter()
            .any(|name| column.type_name.to_uppercase().starts_with(name))
    }

    fn validate_load_options(&self, load_options: &Map<String, Value>) -> Result<()> {
        for key in load_options.keys() {
            let api_key = key.to_lower_camel_case();
            if let Some((_, hint)) = UNSUPPORTED_LOAD_OPTIONS
                .iter()
                .find(|(name, _)| *name == api_key)
            {
                let message = format!("load_options.{key} would apply only to the staging table");
                return Err(Error::validation_error(message).with_hint(hint));
            }
        }
        TableLayout::from_load_options(load_options).map(drop)
    }

    fn build_range_check_sql(&self, column_type: &ColumnType, value: &str) -> Option<String> {
        match column_type.sql_type {
            SqlType::Json => Some(build_json_number_check_sql(value, ExactNumbers::Integers)),
            _ => build_year_range_check_sql(column_type, value),
        }
    }

    fn type_aliases(&self) -> TypeAliases {
        &[
            ("FLOAT64", "DOUBLE"),
            ("BIGNUMERIC", "DECIMAL"),
            ("BYTES", "BLOB"),
        ]
    }

    /// Several names that the API reports mean a different type in DuckDB.
    fn parse_type(&self, type_name: &str) -> ColumnType {
        let (type_name, _) = split_collation(type_name);
        match type_name {
            "INTEGER" => ColumnType::new(SqlType::BIGINT),
            "FLOAT" => ColumnType::new(SqlType::Double),
            "NUMERIC" => ColumnType::new(SqlType::Decimal {
                width: 38,
                scale: 9,
            }),
            "BIGNUMERIC" => ColumnType::from_wide_decimal(Some(38)),
            "TIMESTAMP" => ColumnType::new(SqlType::TimestampTz),
            "INTERVAL" => ColumnType::from_native_name(type_name),
            _ => ColumnType::from_type_name(type_name, self.type_aliases()),
        }
    }

    fn normalize_column_name(&self, header: &str) -> String {
        header
            .chars()
            .map(|c| {
                if c.is_alphanumeric() || COLUMN_NAME_SYMBOLS.contains(c) {
                    c
                } else {
                    '_'
                }
            })
            .take(MAX_COLUMN_NAME_CHARS)
            .collect()
    }

    fn quote_identifier(&self, name: &str) -> String {
        quote_identifier(name)
    }

    fn quote_literal(&self, text: &str) -> String {
        quote_literal(text)
    }

    /// `CAST` accepts neither type parameters nor the legacy type names that the API reports.
    fn build_cast_sql(&self, value: &str, column: &TableColumn) -> String {
        let (base_type, collation) = column.split_collation();
        let type_name = match base_type.split('(').next().unwrap_or_default() {
            "INTEGER" => "INT64",
            "FLOAT" => "FLOAT64",
            "BOOLEAN" => "BOOL",
            name => name,
        };
        apply_collation(format!("CAST({value} AS {type_name})"), collation)
    }

    fn cast_from_staging(&self, column: &TableColumn, staged: &str) -> String {
        match column.column_type.sql_type {
            SqlType::Blob => format!("FROM_HEX({staged})"),
            // The default mode rejects many doubles, such as 67.174118. The range check rejects what this mode rounds.
            SqlType::Json => format!("PARSE_JSON({staged}, wide_number_mode => 'round')"),
            _ if column.type_name.eq_ignore_ascii_case("GEOGRAPHY") => {
                format!("ST_GEOGFROMTEXT({staged})")
            }
            _ => self.build_cast_sql(staged, column),
        }
    }

    fn build_create_staging_sql(&self, table: &str, columns: &str) -> String {
        let expiration = "TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 1 DAY)";
        format!("CREATE TABLE {table} ({columns}) OPTIONS (expiration_timestamp = {expiration})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn described_types_map_to_bigquery_types() {
        for (described, expected) in [
            ("INTEGER", "INT64"),
            ("FLOAT", "FLOAT64"),
            ("NUMERIC", "NUMERIC(38,9)"),
            ("BIGNUMERIC", "BIGNUMERIC"),
            ("BIGNUMERIC(38,0)", "BIGNUMERIC(38,0)"),
            ("STRING(3)", "STRING(3)"),
            ("BYTES", "BYTES"),
            ("DATETIME", "DATETIME"),
            ("TIMESTAMP", "TIMESTAMP"),
            ("INTERVAL", "INTERVAL"),
            ("ARRAY<STRING>", "ARRAY<STRING>"),
        ] {
            assert_eq!(
                BigQueryDialect.format_type(&BigQueryDialect.parse_type(described)),
                expected
            );
        }
    }
}
