//! The settings that select and read the input.

use clap::builder::TypedValueParser;
use serde::Serialize;
use serde_json::Value;

use super::flag_parsers::{parse_json_flag, parse_name_value_flag};
use super::render::{render_input_paths, render_json, render_string, render_strings};
use crate::config::compat::OperatorInputOptions;
use crate::config::contract::ContractSetting;
use crate::config::deserialize::{
    deserialize_as_string, deserialize_pairs, deserialize_string_list,
};
use crate::config::json::JsonObject;
use crate::config::option_group::{compose_option_groups, define_option_group};

define_option_group! {
    /// Which files to read, and how.
    #[derive(Serialize)]
    #[command(next_help_heading = "Input")]
    pub struct InputOptions {
        /// Files, directories, URLs, or objects and prefixes in s3://, gs:// or az://; report.xlsx#2 is a second sheet, and - is stdin
        #[arg(value_name = "INPUT")]
        #[serde(deserialize_with = "deserialize_string_list")]
        #[schemars(extend("type" = ["array", "string"]))]
        #[setting(render_with = render_input_paths)]
        pub inputs: Option<Vec<String>>,
        /// Files that match a glob, such as 's3://inbox/2026-*/**/*.csv'; repeatable
        #[arg(long, value_name = "PATTERN")]
        #[serde(deserialize_with = "deserialize_string_list")]
        #[schemars(extend("type" = ["array", "string"]))]
        #[setting(render_with = render_strings)]
        pub glob: Option<Vec<String>>,
        /// The name of the input - in messages and columns; its suffix helps to detect the format
        #[arg(long, value_name = "NAME")]
        #[setting(render_with = render_string)]
        pub stdin_name: Option<String>,
        /// The directory or prefix that relative inputs are resolved against
        #[arg(long, value_name = "URI")]
        #[setting(allow_null, render_with = render_string)]
        pub base_path: Option<String>,
        /// xlsx (any workbook), csv, json, parquet, avro or log [default: detected for each file]
        #[arg(long, value_name = "FORMAT")]
        pub input_format: Option<String>,
        /// Read only files whose name contains a match of this regular expression; it also filters archive members and attachments
        #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
        #[setting(allow_null, render_with = render_string)]
        pub filename_pattern: Option<String>,
        /// Include the subdirectories of a local directory
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub recursive: Option<bool>,
        /// Read only messages from this address, @domain or name; repeatable
        #[arg(long, value_name = "SENDER")]
        #[serde(deserialize_with = "deserialize_string_list")]
        #[schemars(extend("type" = ["array", "string"]))]
        #[setting(render_with = render_strings)]
        pub mail_from: Option<Vec<String>>,
        /// Read only messages whose subject contains this text
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        #[setting(render_with = render_string)]
        pub mail_subject: Option<String>,
        /// Read only messages that arrived at or after this date or time
        #[arg(long, value_name = "TIME")]
        #[setting(render_with = render_string)]
        pub mail_since: Option<String>,
        /// Read only messages that arrived before this date or time
        #[arg(long, value_name = "TIME")]
        #[setting(render_with = render_string)]
        pub mail_before: Option<String>,
        /// Read options, such as '{"sheet": "Report", "encoding": "windows-1251", "types": {"id": "VARCHAR"}}'
        #[arg(long, value_name = "JSON", value_parser = parse_json_flag::<Value>)]
        #[schemars(with = "Option<JsonObject>")]
        #[setting(allow_null, render_with = render_json)]
        pub read_options: Option<Value>,
        /// Read options for each format, such as {CSV: {separator: ";"}, EXCEL: {has_header: false}}, as in Tabsdata.
        #[arg(skip)]
        #[setting(allow_null)]
        pub format_cfg: Option<JsonObject>,
        /// Tabsdata's connector settings. Adds the file_column @td.file.path, unless tabsdata.src_metadata.drop is true.
        #[arg(skip)]
        #[setting(allow_null)]
        pub src_cfg: Option<JsonObject>,
        /// A contract from `tablefile init`: the names, types and order of the columns that every file must have
        #[arg(long, value_name = "FILE", value_parser = clap::builder::StringValueParser::new().map(Value::String))]
        #[schemars(with = "Option<ContractSetting>")]
        #[setting(allow_null, render_with = render_json)]
        pub contract: Option<Value>,
        /// The Airflow connection for the inputs' store [default: the store's own credential chain]
        #[arg(long, value_name = "ID")]
        #[setting(allow_null)]
        pub input_conn_id: Option<String>,
        /// The size of each download request, in bytes [default: 8388608]
        #[arg(long, value_name = "BYTES")]
        pub chunk_size: Option<u64>,
        /// Override an input limit, such as cells=500000000; repeatable
        #[arg(long = "limit", value_name = "NAME=N", value_parser = parse_name_value_flag)]
        #[serde(deserialize_with = "deserialize_pairs")]
        #[schemars(with = "Option<JsonObject>")]
        pub limits: Option<Vec<(String, Value)>>,
    }
}

define_option_group! {
    /// How to handle rows that are invalid, and files that are missing or already loaded.
    #[command(next_help_heading = "Invalid, missing and already loaded input")]
    pub struct InputPolicyOptions {
        /// Reject invalid rows, and write them to this file with their location and reason
        #[arg(long, value_name = "URI")]
        #[setting(render_with = render_string)]
        pub rejects: Option<String>,
        /// Reject invalid rows, but fail if they exceed this count (10) or percentage (1%)
        #[arg(long, value_name = "LIMIT")]
        #[serde(deserialize_with = "deserialize_as_string")]
        #[schemars(extend("type" = ["string", "number", "null"]))]
        pub max_rejects: Option<String>,
        /// Load the other files if no more than this count (3) or percentage (5%) cannot be read
        #[arg(long, value_name = "LIMIT")]
        #[serde(deserialize_with = "deserialize_as_string")]
        #[schemars(extend("type" = ["string", "number", "null"]))]
        pub max_bad_files: Option<String>,
        /// If false, a source that has no files is skipped with a warning [default: true, but false in a job file]
        #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
        pub fail_on_missing: Option<bool>,
        /// A JSON file that records the loaded files, so that each new or modified file is loaded once
        #[arg(long, value_name = "URI")]
        #[setting(render_with = render_string)]
        pub state: Option<String>,
        /// Never load files modified before this date or time; the state keeps the first value that it receives
        #[arg(long, value_name = "TIME")]
        #[setting(render_with = render_string)]
        pub modified_since: Option<String>,
        /// Delete each input after all of its content is loaded
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub purge: Option<bool>,
        /// With --purge, also delete a workbook that has sheets which the job does not read
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub purge_unread_sheets: Option<bool>,
        /// Tabsdata's name for modified_since.
        #[arg(skip)]
        #[setting(allow_null)]
        pub initial_last_modified: Option<String>,
        /// In the modes sync and append, load a file although one with the same bytes is loaded under another name
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub allow_duplicate_files: Option<bool>,
        /// In the mode sync, rebuild every partition, and replace other data that is in the way
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub reload: Option<bool>,
        /// In the mode sync, drop the inputs whose name matches this glob, and their rows; repeatable
        #[arg(long, value_name = "PATTERN")]
        #[serde(deserialize_with = "deserialize_string_list")]
        #[schemars(extend("type" = ["array", "string"]))]
        #[setting(render_with = render_strings)]
        pub forget: Option<Vec<String>>,
    }
}

compose_option_groups! {
    /// The input settings under all their names.
    pub struct SourceOptions {
        pub input: InputOptions,
        pub operator: OperatorInputOptions,
    }
    clear_overridden = clear_overridden_paths
}

/// `inputs`, `glob` and `input_paths` are alternatives: any of them replaces all those of a lower layer.
fn clear_overridden_paths(upper: &SourceOptions, lower: &mut SourceOptions) {
    if upper.input.inputs.is_some()
        || upper.input.glob.is_some()
        || upper.operator.input_paths.is_some()
    {
        lower.input.inputs = None;
        lower.input.glob = None;
        lower.operator.input_paths = None;
    }
}
