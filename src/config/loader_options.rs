//! The entries of `native_support_kwargs` that tell BigQuery's loader how to parse a CSV file.
//!
//! The database gets Parquet, and never the user's file, so these become read options.

use serde_json::Value;

use super::json::{JsonObject, format_json_value};
use super::options::LoadOptions;
use super::values::setting_error;
use crate::error::Result;

const SKIP_KEY: &str = "skip_leading_rows";
/// Each loader option whose value is used unchanged, with its read option.
const RENAMED_OPTIONS: [(&str, &str); 6] = [
    ("allow_jagged_rows", "null_padding"),
    ("ignore_unknown_values", "truncate_rows"),
    ("field_delimiter", "delim"),
    ("quote", "quote"),
    ("null_marker", "nullstr"),
    ("encoding", "encoding"),
];

/// Moves those entries to `read_options`, whose own entries take precedence.
pub fn move_parsing_options(mut options: LoadOptions) -> Result<LoadOptions> {
    let Some(loader_options) = &mut options.destination.operator_table.native_support_kwargs else {
        return Ok(options);
    };
    let mut converted = JsonObject::new();
    for (key, name) in RENAMED_OPTIONS {
        // `false` is the default, so it is valid for every format.
        if let Some(value) = loader_options
            .shift_remove(key)
            .filter(|value| *value != false)
        {
            converted.insert(name.to_owned(), value);
        }
    }
    if let Some(value) = loader_options.shift_remove(SKIP_KEY) {
        let row_count: u64 = format_json_value(&value).parse().map_err(|_| {
            setting_error(
                "native_support_kwargs",
                format!("must have a count in {SKIP_KEY}, not {value}"),
            )
        })?;
        // The last of the skipped rows has the names of the columns.
        if let Some(title_row_count) = row_count.checked_sub(1) {
            converted.insert("skip".to_owned(), title_row_count.into());
            converted.insert("header".to_owned(), true.into());
        }
    }
    let read_options = &mut options.source.input.read_options;
    match read_options {
        Some(Value::Object(provided)) => converted.append(provided),
        None | Some(Value::Null) => {}
        // Parsing reports that this is no object.
        Some(_) => return Ok(options),
    }
    *read_options = Some(converted.into());
    Ok(options)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::option_group::OptionGroup;
    use crate::config::test_support::convert_to_object;

    #[test]
    fn parsing_options_move_and_others_stay() {
        let params = json!({
            "native_support_kwargs": {
                "skip_leading_rows": "3", "allow_jagged_rows": true, "ignore_unknown_values": false,
                "field_delimiter": ",", "create_session": true,
            },
            "read_options": {"delim": ";"},
        });
        let options = LoadOptions::from_params(&convert_to_object(params)).unwrap();
        let options = move_parsing_options(options).unwrap();
        assert_eq!(
            options.source.input.read_options.unwrap(),
            json!({"null_padding": true, "delim": ";", "skip": 2, "header": true})
        );
        assert_eq!(
            json!(options.destination.operator_table.native_support_kwargs),
            json!({"create_session": true})
        );
    }
}
