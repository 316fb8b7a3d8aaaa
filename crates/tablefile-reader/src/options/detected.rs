//! Detected values, serialized as the options that specify them explicitly.

use serde_json::{Map, Value};

use super::choices::DecimalSeparator;
use crate::sql_type::SqlType;

/// The options whose values can be detected. Each field has the name of its key.
#[derive(Debug, Clone, Default)]
pub struct DetectedOptions {
    /// The worksheet's name.
    pub sheet: Option<String>,
    /// The CSV delimiter.
    pub delim: Option<String>,
    /// The number of rows above the table.
    pub skip: Option<u32>,
    /// Whether the table has a header.
    pub header: Option<bool>,
    /// The number of header rows.
    pub header_rows: Option<u64>,
    /// The decimal separator.
    pub decimal_separator: Option<DecimalSeparator>,
    /// The `strptime` format of dates.
    pub dateformat: Option<String>,
    /// Column names with their types.
    pub types: Option<Vec<(String, SqlType)>>,
}

impl DetectedOptions {
    /// Serializes the fields that are set as a `read_options` object.
    pub fn to_json(&self) -> Map<String, Value> {
        let entries = [
            ("sheet", self.sheet.as_deref().map(Value::from)),
            ("delim", self.delim.as_deref().map(Value::from)),
            ("skip", self.skip.map(Value::from)),
            ("header", self.header.map(Value::from)),
            ("header_rows", self.header_rows.map(Value::from)),
            (
                "decimal_separator",
                self.decimal_separator
                    .map(|separator| separator.as_str().into()),
            ),
            ("dateformat", self.dateformat.as_deref().map(Value::from)),
            ("types", self.types.as_deref().map(serialize_types)),
        ];
        entries
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)))
            .collect()
    }

    /// Whether a provided option with this `key` must be dropped when it is merged with detected options,
    /// which specify the same in another form.
    pub fn replaces_option(key: &str) -> bool {
        matches!(key, "sheet" | "sheet_pattern" | "sep" | "types")
    }
}

fn serialize_types(types: &[(String, SqlType)]) -> Value {
    types
        .iter()
        .map(|(name, sql_type)| (name.clone(), sql_type.to_string()))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::read_options::ReadOptions;
    use super::*;
    use crate::limits::Limits;

    #[test]
    fn to_json_is_accepted_by_from_json() {
        let detected = DetectedOptions {
            sheet: Some("July".to_owned()),
            delim: Some("\t".to_owned()),
            skip: Some(2),
            header: Some(true),
            header_rows: Some(3),
            decimal_separator: Some(DecimalSeparator::Comma),
            dateformat: Some("%d/%m/%Y".to_owned()),
            types: Some(vec![("day".to_owned(), SqlType::Date)]),
        };
        let value = Value::from(detected.to_json());
        assert_eq!(value["types"], json!({"day": "DATE"}));
        let options = ReadOptions::from_json(&value, Limits::default()).unwrap();
        assert_eq!(options.csv.delim, detected.delim);
        assert_eq!(options.layout.header_rows, Some(3));
        assert_eq!(
            options.numbers.decimal_separator,
            detected.decimal_separator
        );
    }

    #[test]
    fn to_json_omits_unset_fields() {
        assert!(DetectedOptions::default().to_json().is_empty());
    }
}
