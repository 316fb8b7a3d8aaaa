//! The settings that name a job file, and select and override its entries.

use clap::builder::TypedValueParser;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::render::render_string;
use crate::config::deserialize::{
    convert_to_strings, deserialize_as_string, deserialize_string_list, invalid_type_error,
};
use crate::config::json::JsonObject;
use crate::config::option_group::define_option_group;

define_option_group! {
    /// The job file of `load` and `validate`.
    #[command(next_help_heading = "Job file")]
    pub struct JobSelectionOptions {
        /// A YAML or JSON file of named sources, targets and transforms. Flags override it
        #[arg(short, long, value_name = "FILE", value_parser = clap::builder::StringValueParser::new().map(Value::String))]
        pub config: Option<Value>,
        /// The source to read, if the file has several. Without a job file, a label for logs and errors
        #[arg(long, value_name = "NAME")]
        #[serde(deserialize_with = "deserialize_as_string")]
        #[setting(allow_null, render_with = render_string)]
        pub source: Option<String>,
        /// The target to write, if the file has several
        #[arg(long, value_name = "NAME")]
        #[setting(allow_null)]
        pub target: Option<String>,
        /// A group of transforms to apply; repeatable, and applied in order
        #[arg(long, value_name = "NAME")]
        #[serde(deserialize_with = "deserialize_string_list")]
        #[setting(allow_null)]
        pub transform: Option<Vec<String>>,
        /// Override a key of the source, such as format_options.header=false; repeatable
        #[arg(long, value_name = "KEY=VALUE")]
        #[serde(deserialize_with = "deserialize_overrides")]
        #[schemars(skip)]
        #[setting(allow_null)]
        pub source_set: Option<Vec<OverrideArgument>>,
        /// Override a key of the target; repeatable
        #[arg(long, value_name = "KEY=VALUE")]
        #[serde(deserialize_with = "deserialize_overrides")]
        #[schemars(skip)]
        #[setting(allow_null)]
        pub target_set: Option<Vec<OverrideArgument>>,
        /// Overrides below those of `source_set`, in which `${VAR}` is replaced, as in dataloader-util's SDK.
        #[arg(skip)]
        #[schemars(skip)]
        pub source_overrides: Option<JsonObject>,
        /// Overrides below those of `target_set`, in which `${VAR}` is replaced, as in dataloader-util's SDK.
        #[arg(skip)]
        #[schemars(skip)]
        pub target_overrides: Option<JsonObject>,
    }
}

define_option_group! {
    /// The job file of `action`, and the file for its result.
    pub struct ActionSelectionOptions {
        /// A YAML or JSON job file with actions
        #[arg(short, long, value_name = "FILE", value_parser = clap::builder::StringValueParser::new().map(Value::String))]
        pub config: Option<Value>,
        /// The action to run, if the file has several
        #[arg(long, value_name = "NAME")]
        #[setting(allow_null)]
        pub action: Option<String>,
        /// Override a key of the action, such as 'params=[AMD]'; repeatable
        #[arg(long, value_name = "KEY=VALUE")]
        #[serde(deserialize_with = "deserialize_overrides")]
        #[schemars(skip)]
        #[setting(allow_null)]
        pub action_set: Option<Vec<OverrideArgument>>,
        /// Overrides below those of `action_set`, in which `${VAR}` is replaced, as in dataloader-util's SDK.
        #[arg(skip)]
        #[schemars(skip)]
        pub action_overrides: Option<JsonObject>,
        /// Put all rows in the result line, as typed values, in place of the first 20 as strings
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub all_rows: Option<bool>,
        /// arrow prints all rows as an Arrow IPC stream, in place of the result line
        #[arg(long, value_name = "FORMAT")]
        pub output_format: Option<String>,
        /// Also write the result line to this file
        #[arg(long, value_name = "PATH")]
        pub xcom_file: Option<String>,
    }
}

/// One item of `source_set`, `target_set` or `action_set`.
#[derive(Clone)]
pub enum OverrideArgument {
    /// `a.b=value`. It is parsed later, because an error from clap would print the value, which may be a secret.
    Assignment(String),
    /// `{"a": {"b": value}}`.
    Nested(JsonObject),
}

impl From<String> for OverrideArgument {
    fn from(assignment: String) -> Self {
        Self::Assignment(assignment)
    }
}

fn deserialize_overrides<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<OverrideArgument>>, D::Error> {
    let arguments = match Value::deserialize(deserializer)? {
        Value::Null => return Ok(None),
        Value::Object(object) => Some(vec![OverrideArgument::Nested(object)]),
        Value::Array(items) => convert_to_strings(items)
            .map(|strings| strings.into_iter().map(OverrideArgument::from).collect()),
        _ => None,
    };
    arguments
        .map(Some)
        .ok_or_else(|| invalid_type_error::<D>("an object or a list of KEY=VALUE strings"))
}
