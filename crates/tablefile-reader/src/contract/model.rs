//! A contract as it is stored, and its validation.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::currency::Currency;
use crate::error::{Result, invalid_option_error};
use crate::sql_type::SqlType;

/// The names, types and order of a report's columns, which every file is read with and checked against.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    /// The version of this format: 1.
    #[schemars(range(min = 1, max = 1))]
    pub version: u32,
    /// The read options of the files. Those of the run override them.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub read_options: Map<String, Value>,
    /// The columns, in order.
    pub columns: Vec<ContractColumn>,
    /// What happens to a column that is not listed.
    #[serde(default)]
    pub extra_columns: ExtraColumns,
}

/// One column that a table is expected to have.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContractColumn {
    /// The column's name. A header matches it in any letter case and spacing.
    pub name: String,
    /// Other names that the column may have in a file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// A DuckDB type, such as VARCHAR, BIGINT, DATE or DECIMAL(18,2).
    #[serde(
        rename = "type",
        serialize_with = "serialize_type",
        deserialize_with = "deserialize_type"
    )]
    #[schemars(with = "String")]
    pub sql_type: SqlType,
    /// The strptime format of a date or a timestamp, such as %d/%m/%Y.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// The only currency symbol or code that an amount may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// Whether a number that is written as text must have a percent sign.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub percent: bool,
    /// Whether a value may be NULL.
    #[serde(default = "get_true")]
    pub nullable: bool,
    /// Whether every file must have the column. A missing column is NULL.
    #[serde(default = "get_true")]
    pub required: bool,
}

/// What happens to a column that a contract does not list.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExtraColumns {
    /// The read fails.
    #[default]
    Error,
    /// The column is not read.
    Ignore,
    /// The column follows those of the contract, with an inferred type.
    Keep,
}

impl Contract {
    /// The only value of `version`.
    pub const VERSION: u32 = 1;

    /// Parses and validates a contract. Its `read_options` are validated when they are parsed.
    ///
    /// ```
    /// use serde_json::json;
    /// use tablefile_reader::{Contract, InputFile, ReadOptions, ReaderBuilder};
    ///
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("sales.csv");
    /// std::fs::write(&path, "Spend,Day\n10,03/04/2026\n")?;
    /// let contract = Contract::from_json(&json!({"version": 1, "columns": [
    ///     {"name": "day", "type": "DATE", "format": "%d/%m/%Y"},
    ///     {"name": "cost", "aliases": ["Spend"], "type": "DOUBLE"},
    /// ]}))?;
    /// let options = ReadOptions::default().with_contract(contract)?;
    ///
    /// let table = ReaderBuilder::new(options).build()?.read_table(&[InputFile::from_path(path)?])?;
    /// assert_eq!(table.columns()[1].name(), "cost");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The error's setting is the path of the invalid value, such as `contract.columns.2.type`.
    pub fn from_json(value: &Value) -> Result<Self> {
        let contract: Self = serde_path_to_error::deserialize(value).map_err(|error| {
            let path = format!("contract.{}", error.path())
                .replace('[', ".")
                .replace(']', "");
            invalid_option_error(
                path.trim_end_matches('.'),
                format!("is invalid: {}", error.inner()),
            )
        })?;
        contract.validate()?;
        Ok(contract)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.version != Self::VERSION {
            let message = format!("must be {}, not {}", Self::VERSION, self.version);
            return Err(invalid_option_error("contract.version", message));
        }
        if self.columns.is_empty() {
            return Err(invalid_option_error(
                "contract.columns",
                "must not be empty",
            ));
        }
        let mut indexes_by_name = HashMap::new();
        for (index, column) in self.columns.iter().enumerate() {
            let path = format!("contract.columns.{index}");
            column.validate(&path)?;
            for name in column.list_names() {
                // SQL ignores only ASCII letter case.
                if let Some(earlier) = indexes_by_name.insert(name.to_ascii_lowercase(), index)
                    && earlier != index
                {
                    let message = format!(
                        "has the name {name:?}, as the column {:?} does",
                        self.columns[earlier].name
                    );
                    return Err(invalid_option_error(&path, message));
                }
            }
        }
        Ok(())
    }
}

impl ContractColumn {
    /// A required, nullable column with no aliases.
    pub fn new(name: impl Into<String>, sql_type: SqlType) -> Self {
        Self {
            name: name.into(),
            aliases: Vec::new(),
            sql_type,
            format: None,
            currency: None,
            percent: false,
            nullable: true,
            required: true,
        }
    }

    /// The name, and then the aliases.
    pub fn list_names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name)
            .chain(&self.aliases)
            .map(String::as_str)
    }

    fn validate(&self, path: &str) -> Result<()> {
        let fail = |key: &str, message: String| {
            Err(invalid_option_error(&format!("{path}.{key}"), message))
        };
        if self.name.is_empty() || self.name.contains('\0') {
            return fail(
                "name",
                format!("must be a column's name, not {:?}", self.name),
            );
        }
        if let Some(format) = &self.format {
            if !self.sql_type.is_date() {
                return fail(
                    "format",
                    format!("applies to dates and timestamps, not to {}", self.sql_type),
                );
            }
            if !is_valid_date_format(format) {
                return fail(
                    "format",
                    format!("must be a format such as \"%d/%m/%Y\", not {format:?}"),
                );
            }
        }
        if self.percent && !self.sql_type.is_number() {
            return fail(
                "percent",
                format!("applies to numbers, not to {}", self.sql_type),
            );
        }
        if let Some(currency) = &self.currency {
            if !self.sql_type.is_number() {
                return fail(
                    "currency",
                    format!("applies to numbers, not to {}", self.sql_type),
                );
            }
            if Currency::parse(currency).is_none() {
                return fail(
                    "currency",
                    format!(
                        "must be a symbol such as \"€\" or a code such as \"EUR\", not {currency:?}"
                    ),
                );
            }
        }
        Ok(())
    }
}

/// Whether `format` is a `strptime` format with at least one specifier.
pub fn is_valid_date_format(format: &str) -> bool {
    let sample = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC);
    format.contains('%') && jiff::fmt::strtime::format(format, &sample).is_ok()
}

fn get_true() -> bool {
    true
}

fn serialize_type<S: Serializer>(sql_type: &SqlType, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(sql_type)
}

fn deserialize_type<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SqlType, D::Error> {
    let text = String::deserialize(deserializer)?;
    SqlType::parse(&text).ok_or_else(|| D::Error::custom(format!("{text:?} is not one SQL type")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn invalid_contract_is_rejected_with_path_of_value() {
        let with_column =
            |column| json!({"version": 1, "columns": [{"name": "a", "type": "DATE"}, column]});
        for (value, expected_path) in [
            (json!({"version": 2, "columns": []}), "contract.version"),
            (json!({"version": 1, "columns": []}), "contract.columns"),
            (json!({"version": 1}), "contract"),
            (
                with_column(json!({"name": "b", "type": "DATE", "nulable": false})),
                "contract.columns.1.nulable",
            ),
            (
                with_column(json!({"name": "b", "type": "INT; --"})),
                "contract.columns.1.type",
            ),
            (
                with_column(json!({"name": "b", "type": "DATE", "aliases": ["A"]})),
                "contract.columns.1",
            ),
            (
                with_column(json!({"name": "b", "type": "DATE", "format": "dd.mm"})),
                "contract.columns.1.format",
            ),
            (
                with_column(json!({"name": "b", "type": "BIGINT", "format": "%Y"})),
                "contract.columns.1.format",
            ),
            (
                with_column(json!({"name": "b", "type": "DOUBLE", "currency": "euro"})),
                "contract.columns.1.currency",
            ),
            (
                with_column(json!({"name": "b", "type": "VARCHAR", "currency": "€"})),
                "contract.columns.1.currency",
            ),
        ] {
            assert_eq!(
                Contract::from_json(&value).unwrap_err().setting(),
                Some(expected_path),
                "{value}"
            );
        }
    }
}
