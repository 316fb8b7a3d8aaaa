//! The partitioning and clustering of a table, as the API describes them and as DDL declares them.

use heck::ToLowerCamelCase;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tablefile_reader::{SqlType, find_column_index};

use super::quoting::{quote_identifier, quote_literal};
use crate::error::{Error, Result};
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn};
use crate::sink::warehouse::rest_client::format_json_cell;
use crate::sink::warehouse::sql_builder::join_with_commas;

/// The keys of a load job that describe its destination table. They apply to the target table, not to the staging table.
pub(super) const LAYOUT_KEYS: [&str; 5] = [
    "timePartitioning",
    "rangePartitioning",
    "clustering",
    "clusteringFields",
    "requirePartitionFilter",
];
const INGESTION_TIME_COLUMN: &str = "_PARTITIONTIME";
const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;

/// The properties that `CREATE OR REPLACE TABLE` must repeat.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TableLayout {
    time_partitioning: Option<TimePartitioning>,
    range_partitioning: Option<RangePartitioning>,
    clustering: Option<Clustering>,
    require_partition_filter: Option<bool>,
    encryption_configuration: Option<EncryptionConfiguration>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TimePartitioning {
    #[serde(rename = "type")]
    unit: Option<PartitionUnit>,
    /// Absent if the table is partitioned by ingestion time.
    field: Option<String>,
    #[serde(alias = "expiration_ms")]
    expiration_ms: Option<ApiInteger>,
    #[serde(alias = "require_partition_filter")]
    require_partition_filter: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum PartitionUnit {
    Hour,
    Day,
    Month,
    Year,
}

#[derive(Deserialize)]
struct RangePartitioning {
    field: String,
    range: PartitionRange,
}

#[derive(Deserialize)]
struct PartitionRange {
    start: ApiInteger,
    end: ApiInteger,
    interval: ApiInteger,
}

#[derive(Deserialize)]
struct Clustering {
    #[serde(default)]
    fields: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EncryptionConfiguration {
    kms_key_name: Option<String>,
}

/// The API writes an integer of 64 bits as a string, and also accepts a number.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
struct ApiInteger(i64);

impl TryFrom<Value> for ApiInteger {
    type Error = std::num::ParseIntError;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        format_json_cell(&value)
            .unwrap_or_default()
            .parse()
            .map(Self)
    }
}

impl TableLayout {
    /// The layout in `load_options`, whose keys may be in snake case.
    pub(super) fn from_load_options(load_options: &Map<String, Value>) -> Result<Self> {
        let mut resource = json!({});
        for (key, value) in load_options {
            match key.to_lower_camel_case().as_str() {
                "clusteringFields" => resource["clustering"] = json!({"fields": value}),
                key if LAYOUT_KEYS.contains(&key) => resource[key] = value.clone(),
                _ => {}
            }
        }
        serde_path_to_error::deserialize(resource)
            .map_err(|error| Error::validation_error(format!("load_options.{error}")))
    }

    /// The layout of a table that does not exist yet: that of `load_options`, or else partitions by `partition_by`.
    pub(super) fn from_plan(plan: &LoadPlan) -> Self {
        let mut layout =
            Self::from_load_options(&plan.load_options).expect("load_options were validated");
        if layout.find_partition_column().is_none() {
            // BigQuery partitions by one column, which must be a date or a timestamp unless a range is declared.
            let is_temporal = |column: &&TableColumn| {
                matches!(
                    column.column_type.sql_type,
                    SqlType::Date | SqlType::Timestamp { .. }
                )
            };
            layout.time_partitioning =
                plan.partition_columns()
                    .find(is_temporal)
                    .map(|column| TimePartitioning {
                        field: Some(column.name.clone()),
                        ..TimePartitioning::default()
                    });
        }
        layout
    }

    /// The quoted partition column, if each query must have a filter on it.
    pub(super) fn find_filter_column(&self) -> Option<String> {
        let name = self
            .find_partition_column()
            .filter(|_| self.requires_filter())?;
        Some(quote_identifier(name))
    }

    /// Whether the table is partitioned by ingestion time, which `CREATE TABLE … AS` cannot declare.
    pub(super) fn has_ingestion_time(&self) -> bool {
        self.find_partition_column() == Some(INGESTION_TIME_COLUMN)
    }

    /// The clauses that give a table of `columns` this layout. The error is the name of a column that is missing, or
    /// whose type cannot be partitioned in this way.
    pub(super) fn build_clauses(&self, columns: &[TableColumn]) -> Result<String, String> {
        let mut clauses = String::new();
        if let Some(name) = self.find_partition_column() {
            let expression = self.build_partition_expression(name, columns).ok_or(name)?;
            clauses += &format!(" PARTITION BY {expression}");
        }
        let clustering_names = self
            .clustering
            .as_ref()
            .map_or(&[][..], |clustering| &clustering.fields);
        if let Some(name) = clustering_names
            .iter()
            .find(|name| find_column_type(columns, name).is_none())
        {
            return Err(name.clone());
        }
        if !clustering_names.is_empty() {
            let names = clustering_names.iter().map(|name| quote_identifier(name));
            clauses += &format!(" CLUSTER BY {}", join_with_commas(names));
        }
        let options = self.list_options();
        if !options.is_empty() {
            clauses += &format!(" OPTIONS ({})", join_with_commas(options));
        }
        Ok(clauses)
    }

    fn find_partition_column(&self) -> Option<&str> {
        match (&self.time_partitioning, &self.range_partitioning) {
            (Some(time), _) => Some(time.field.as_deref().unwrap_or(INGESTION_TIME_COLUMN)),
            (None, range) => range.as_ref().map(|range| range.field.as_str()),
        }
    }

    fn requires_filter(&self) -> bool {
        let legacy_setting = self
            .time_partitioning
            .as_ref()
            .and_then(|time| time.require_partition_filter);
        self.require_partition_filter.or(legacy_setting) == Some(true)
    }

    fn build_partition_expression(&self, name: &str, columns: &[TableColumn]) -> Option<String> {
        let column = quote_identifier(name);
        let sql_type = if self.has_ingestion_time() {
            &SqlType::TimestampTz
        } else {
            find_column_type(columns, name)?
        };
        let Some(time) = &self.time_partitioning else {
            let PartitionRange {
                start,
                end,
                interval,
            } = self.range_partitioning.as_ref()?.range;
            return matches!(sql_type, SqlType::Integer { .. }).then(|| {
                format!(
                    "RANGE_BUCKET({column}, GENERATE_ARRAY({}, {}, {}))",
                    start.0, end.0, interval.0
                )
            });
        };
        let unit = match time.unit.unwrap_or(PartitionUnit::Day) {
            PartitionUnit::Hour => "HOUR",
            PartitionUnit::Day => "DAY",
            PartitionUnit::Month => "MONTH",
            PartitionUnit::Year => "YEAR",
        };
        match (sql_type, unit) {
            (SqlType::Date, "HOUR") => None,
            (SqlType::Date, "DAY") => Some(column),
            (SqlType::Date, _) => Some(format!("DATE_TRUNC({column}, {unit})")),
            (SqlType::Timestamp { .. } | SqlType::TimestampTz, "DAY") => {
                Some(format!("DATE({column})"))
            }
            (SqlType::Timestamp { .. }, _) => Some(format!("DATETIME_TRUNC({column}, {unit})")),
            (SqlType::TimestampTz, _) => Some(format!("TIMESTAMP_TRUNC({column}, {unit})")),
            _ => None,
        }
    }

    fn list_options(&self) -> Vec<String> {
        let mut options = Vec::new();
        if self.requires_filter() {
            options.push("require_partition_filter = true".to_owned());
        }
        if let Some(expiration) = self
            .time_partitioning
            .as_ref()
            .and_then(|time| time.expiration_ms)
        {
            let day_count = expiration.0 as f64 / MILLISECONDS_PER_DAY;
            options.push(format!("partition_expiration_days = {day_count}"));
        }
        if let Some(encryption) = &self.encryption_configuration
            && let Some(key_name) = &encryption.kms_key_name
        {
            options.push(format!("kms_key_name = {}", quote_literal(key_name)));
        }
        options
    }
}

fn find_column_type<'a>(columns: &'a [TableColumn], name: &str) -> Option<&'a SqlType> {
    let index = find_column_index(columns.iter().map(|column| &column.name), name)?;
    Some(&columns[index].column_type.sql_type)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sink::warehouse::bigquery::dialect::BigQueryDialect;
    use crate::sink::warehouse::column_type::ColumnType;
    use crate::sink::warehouse::dialect::Dialect;

    #[test]
    fn clauses_repeat_described_layout() {
        let columns = [
            ("d", SqlType::Date),
            ("ts", SqlType::TIMESTAMP),
            ("tz", SqlType::TimestampTz),
            ("n", SqlType::BIGINT),
        ]
        .map(|(name, sql_type)| {
            BigQueryDialect.build_column(name.to_owned(), &ColumnType::new(sql_type))
        });
        let by_time =
            |unit: &str, field: &str| json!({"timePartitioning": {"type": unit, "field": field}});
        let by_range = |field: &str| json!({"rangePartitioning": {"field": field, "range": {"start": "0", "end": 100, "interval": "10"}}});
        for (resource, expected) in [
            (json!({}), Ok("")),
            (by_time("DAY", "d"), Ok(" PARTITION BY `d`")),
            (
                by_time("MONTH", "d"),
                Ok(" PARTITION BY DATE_TRUNC(`d`, MONTH)"),
            ),
            (
                by_time("HOUR", "ts"),
                Ok(" PARTITION BY DATETIME_TRUNC(`ts`, HOUR)"),
            ),
            (
                by_time("YEAR", "tz"),
                Ok(" PARTITION BY TIMESTAMP_TRUNC(`tz`, YEAR)"),
            ),
            (
                by_range("n"),
                Ok(" PARTITION BY RANGE_BUCKET(`n`, GENERATE_ARRAY(0, 100, 10))"),
            ),
            (
                json!({"timePartitioning": {"expirationMs": "129600000"}, "requirePartitionFilter": true}),
                Ok(
                    " PARTITION BY DATE(`_PARTITIONTIME`) OPTIONS (require_partition_filter = true, partition_expiration_days = 1.5)",
                ),
            ),
            (
                json!({"clustering": {"fields": ["n", "d"]}, "encryptionConfiguration": {"kmsKeyName": "k"}}),
                Ok(" CLUSTER BY `n`, `d` OPTIONS (kms_key_name = 'k')"),
            ),
            (by_time("HOUR", "d"), Err("d")),
            (by_time("DAY", "n"), Err("n")),
            (by_range("d"), Err("d")),
            (json!({"clustering": {"fields": ["other"]}}), Err("other")),
        ] {
            let layout: TableLayout = serde_json::from_value(resource).unwrap();
            assert_eq!(
                layout
                    .build_clauses(&columns)
                    .as_deref()
                    .map_err(String::as_str),
                expected
            );
        }
    }
}
