//! Upper bounds on the resources that an input may consume. Each default is well above any real report.

use serde_json::Value;

use crate::error::{ReadError, ReadErrorKind, Result, invalid_option_error, unknown_option_error};

/// The number of columns of a worksheet.
pub const MAX_SHEET_COLUMNS: u32 = 16_384;
/// The hard maximum of `limits.columns`: a cell stores its column index in 16 bits.
pub const MAX_COLUMNS: u32 = 65_535;
/// The hard maximum of `limits.nesting`, which is the JSON parser's recursion limit.
pub const MAX_NESTING: u64 = 200;
/// The hard maximum of `row_bytes` and `cell_bytes`: 32 bits address a row's text, with up to two copies of it.
const MAX_TEXT_BYTES: u64 = 1 << 30;
/// `inflation_ratio` does not apply to an input that decompresses to at most this size.
const RATIO_EXEMPT_BYTES: u64 = 1 << 28;
/// The hard maximum of the limits that the implementation does not bound.
const UNBOUNDED: u64 = i64::MAX as u64;

/// One of the [`Limits`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    key: &'static str,
    max: u64,
    hard_max: u64,
}

/// The limits on an input, each under the name of its key in the setting `limits`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The decompressed size of one input.
    pub inflated_bytes: Limit,
    /// Decompressed bytes per compressed byte.
    pub inflation_ratio: Limit,
    /// The number of files in one input.
    pub archive_members: Limit,
    /// The depth of archives inside archives.
    pub archive_depth: Limit,
    /// The number of non-empty cells of one worksheet.
    pub cells: Limit,
    /// The size of one cell of an xlsx, Parquet or Avro file.
    pub cell_bytes: Limit,
    /// The size of one CSV row, JSON or Avro record, or log line.
    pub row_bytes: Limit,
    /// The number of columns of one table.
    pub columns: Limit,
    /// The depth of lists and objects in one value.
    pub nesting: Limit,
    /// The number of files that one run writes.
    pub partitions: Limit,
    /// The backtracking steps of one search with a regular expression.
    pub backtracking: Limit,
}

impl Limit {
    const fn new(key: &'static str, max: u64, hard_max: u64) -> Self {
        Self { key, max, hard_max }
    }

    /// The largest allowed count.
    #[inline]
    pub fn max(self) -> u64 {
        self.max
    }

    /// Returns this limit with another maximum. Fails if `max` is 0 or above the limit's hard maximum.
    pub fn with_max(self, max: u64) -> Result<Self> {
        if !(1..=self.hard_max).contains(&max) {
            return Err(self.invalid_max_error(&max.into()));
        }
        Ok(Self { max, ..self })
    }

    /// Fails if `count` exceeds the limit. `unit` names what is counted, in the plural.
    #[inline]
    pub fn check_count(self, count: u64, unit: &str) -> Result<()> {
        if count > self.max {
            return Err(self.exceeded_error(unit));
        }
        Ok(())
    }

    /// Builds the error for exceeding the limit. `unit` names what is counted, in the plural.
    #[cold]
    pub fn exceeded_error(self, unit: &str) -> ReadError {
        let message = format!("the input has more than {} {unit}", self.max);
        ReadError::new(ReadErrorKind::LimitExceeded, message).with_hint(self.format_hint())
    }

    /// Formats the hint that says how to raise the limit, or that it is at its hard maximum.
    pub fn format_hint(self) -> String {
        let key = self.key;
        if self.max < self.hard_max {
            format!("if that is expected, raise limits.{key}: --limit {key}=N")
        } else {
            format!("limits.{key} cannot be higher than that")
        }
    }

    fn with_json_max(self, value: &Value) -> Result<Self> {
        let max = match value {
            Value::String(string) => parse_count(string),
            other => other.as_u64(),
        };
        match max {
            Some(max) if (1..=self.hard_max).contains(&max) => Ok(Self { max, ..self }),
            _ => Err(self.invalid_max_error(value)),
        }
    }

    fn invalid_max_error(self, value: &Value) -> ReadError {
        let message = format!("must be a number from 1 to {}, not {value}", self.hard_max);
        invalid_option_error(&format!("limits.{}", self.key), message)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            inflated_bytes: Limit::new("inflated_bytes", 1 << 36, UNBOUNDED),
            inflation_ratio: Limit::new("inflation_ratio", 500, UNBOUNDED),
            archive_members: Limit::new("archive_members", 100_000, UNBOUNDED),
            archive_depth: Limit::new("archive_depth", 4, 100),
            cells: Limit::new("cells", 200_000_000, UNBOUNDED),
            cell_bytes: Limit::new("cell_bytes", 1 << 26, MAX_TEXT_BYTES),
            row_bytes: Limit::new("row_bytes", 1 << 29, MAX_TEXT_BYTES),
            columns: Limit::new("columns", MAX_SHEET_COLUMNS.into(), MAX_COLUMNS.into()),
            nesting: Limit::new("nesting", 100, MAX_NESTING),
            partitions: Limit::new("partitions", 100_000, UNBOUNDED),
            backtracking: Limit::new("backtracking", 1_000_000, UNBOUNDED),
        }
    }
}

impl Limits {
    /// Parses the value of the setting `limits`: an object of numbers, or of strings such as `"64MiB"`.
    /// A limit that the object omits keeps its default.
    pub fn from_json(value: &Value) -> Result<Self> {
        let Some(object) = value.as_object() else {
            return Err(invalid_option_error(
                "limits",
                format!("must be a JSON object, not {value}"),
            ));
        };
        let mut limits = Self::default();
        let mut valid_keys = Vec::new();
        for limit in limits.as_mut_array() {
            valid_keys.push(limit.key);
            if let Some(max) = object.get(limit.key) {
                *limit = limit.with_json_max(max)?;
            }
        }
        if let Some(key) = object
            .keys()
            .find(|key| !valid_keys.contains(&key.as_str()))
        {
            return Err(unknown_option_error("limits", key, &valid_keys));
        }
        Ok(limits)
    }

    /// Fails if a value's `depth` of lists and objects exceeds `limits.nesting`.
    pub fn check_nesting(&self, depth: u64) -> Result<()> {
        self.nesting
            .check_count(depth, "levels of nesting in one value")
    }

    /// Fails if an input's decompressed size exceeds `limits.inflated_bytes`.
    pub fn check_inflated_size(&self, inflated_bytes: u64) -> Result<()> {
        self.inflated_bytes
            .check_count(inflated_bytes, "bytes after decompression")
    }

    /// Fails if an input exceeds `limits.inflated_bytes` or `limits.inflation_ratio`.
    pub fn check_inflation(&self, compressed_bytes: u64, inflated_bytes: u64) -> Result<()> {
        self.check_inflated_size(inflated_bytes)?;
        if inflated_bytes <= RATIO_EXEMPT_BYTES {
            return Ok(());
        }
        let ratio = inflated_bytes / compressed_bytes.max(1);
        self.inflation_ratio
            .check_count(ratio, "decompressed bytes per compressed byte")
    }

    fn as_mut_array(&mut self) -> [&mut Limit; 11] {
        [
            &mut self.inflated_bytes,
            &mut self.inflation_ratio,
            &mut self.archive_members,
            &mut self.archive_depth,
            &mut self.cells,
            &mut self.cell_bytes,
            &mut self.row_bytes,
            &mut self.columns,
            &mut self.nesting,
            &mut self.partitions,
            &mut self.backtracking,
        ]
    }
}

/// Parses `1000` or `64MiB`.
fn parse_count(text: &str) -> Option<u64> {
    const UNITS: [(&str, u64); 4] = [
        ("KiB", 1 << 10),
        ("MiB", 1 << 20),
        ("GiB", 1 << 30),
        ("", 1),
    ];
    let (digits, multiplier) = UNITS
        .into_iter()
        .find_map(|(unit, multiplier)| Some((text.strip_suffix(unit)?, multiplier)))?;
    digits
        .trim_end()
        .parse::<u64>()
        .ok()?
        .checked_mul(multiplier)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn from_json_accepts_numbers_and_sizes() {
        let limits =
            Limits::from_json(&json!({"cells": 5, "row_bytes": "2 MiB", "nesting": "7"})).unwrap();
        assert_eq!(
            [limits.cells, limits.row_bytes, limits.nesting].map(Limit::max),
            [5, 2 << 20, 7]
        );
        assert_eq!(limits.columns, Limits::default().columns);
    }

    #[test]
    fn from_json_rejects_values_out_of_range() {
        for value in [
            json!(0),
            json!(201),
            json!(-1),
            json!(1.5),
            json!("1KiB"),
            json!(null),
        ] {
            let error = Limits::from_json(&json!({"nesting": value})).unwrap_err();
            assert_eq!(
                error.to_string(),
                format!("limits.nesting must be a number from 1 to 200, not {value}")
            );
            assert_eq!(error.setting(), Some("limits.nesting"));
        }
        assert!(Limits::default().nesting.with_max(201).is_err());
    }

    #[test]
    fn from_json_suggests_key_when_misspelled() {
        let error = Limits::from_json(&json!({"colums": 5})).unwrap_err();
        assert_eq!(error.to_string(), "limits.colums is not a known setting");
        assert_eq!(error.hint(), Some("did you mean \"columns\"?"));
    }

    #[test]
    fn inflation_ratio_applies_only_above_exempt_size() {
        let limits = Limits::default();
        assert!(limits.check_inflation(0, RATIO_EXEMPT_BYTES).is_ok());
        assert!(
            limits
                .check_inflation(1 << 20, RATIO_EXEMPT_BYTES + 1)
                .is_ok()
        );
        let error = limits
            .check_inflation(0, RATIO_EXEMPT_BYTES + 1)
            .unwrap_err();
        assert_eq!(error.kind(), ReadErrorKind::LimitExceeded);
        assert!(
            error
                .hint()
                .unwrap()
                .contains("raise limits.inflation_ratio")
        );
    }
}
