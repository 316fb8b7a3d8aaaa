//! Other tools' names for options: those of the Airflow operators that this tool replaces, of the Astro SDK and of
//! dataloader-util. `read_option_aliases` converts those that are read options.
//!
//! The option groups here are keys of `--params` only. They have no flags, and a job file cannot contain them.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::deserialize::{convert_to_strings, deserialize_as_string, invalid_type_error};
use super::json::{JsonObject, format_json_value};
use super::option_group::define_option_group;
use crate::error::{Error, Result};
use crate::secret::Secret;

define_option_group! {
    /// The operator's keys for the input.
    pub struct OperatorInputOptions {
        /// Replaces `inputs` and `glob`.
        #[arg(skip)]
        #[schemars(skip)]
        pub input_paths: Option<OperatorInputPaths>,
        /// Whether a path that names no file or directory is a prefix of keys at any depth, whatever its suffix.
        #[arg(skip)]
        pub match_key_prefix: Option<bool>,
        /// An Airflow connection as a URI or as JSON, in place of `input_conn_id`.
        #[arg(skip)]
        #[serde(deserialize_with = "deserialize_as_string")]
        pub input_connection: Option<Secret>,
        /// The Astro SDK's name for `read_options.name_case`: original, lower or upper.
        #[arg(skip)]
        #[setting(allow_null)]
        pub columns_names_capitalization: Option<String>,
        /// The Astro SDK's name for `read_options.flatten`.
        #[arg(skip)]
        #[setting(allow_null)]
        pub ndjson_normalize_sep: Option<String>,
    }
}

define_option_group! {
    /// The operator's keys for any destination.
    pub struct OperatorOutputOptions {
        /// An Airflow connection as a URI or as JSON, in place of `dest_conn_id`.
        #[arg(skip)]
        #[serde(deserialize_with = "deserialize_as_string")]
        pub dest_connection: Option<Secret>,
    }
}

define_option_group! {
    /// The operator's keys for a table.
    pub struct OperatorTableOptions {
        /// The Astro SDK's name for `mode`: append, or replace, which implies `drop_table`.
        #[arg(skip)]
        #[setting(allow_null)]
        pub if_exists: Option<String>,
        /// Another name for `load_options`, whose entries take precedence.
        #[arg(skip)]
        #[setting(allow_null)]
        pub native_support_kwargs: Option<JsonObject>,
        /// An Airflow connection as a URI or as JSON, in place of `staging_conn_id`.
        #[arg(skip)]
        #[serde(deserialize_with = "deserialize_as_string")]
        pub staging_connection: Option<Secret>,
    }
}

define_option_group! {
    /// The arguments of every Airflow operator that templates can refer to.
    pub struct OperatorTemplateOptions {
        /// The values of `params.NAME`.
        #[arg(skip)]
        #[setting(allow_null)]
        pub params: Option<JsonObject>,
        /// The value of `task_id`.
        #[arg(skip)]
        pub task_id: Option<String>,
        /// Whether Airflow has rendered the run's date or id into the SQL.
        #[arg(skip)]
        pub sql_uses_run_date: Option<bool>,
        /// The time until which Airflow has announced all writes. It enables the result's `unchanged_partitions`.
        #[arg(skip)]
        pub announced_until: Option<String>,
    }
}

define_option_group! {
    /// The keys of `load` that `action` accepts and ignores, so that both can share one set of arguments.
    /// `dry_run` is not among them, because no action can honour it.
    pub struct IgnoredActionOptions {
        #[arg(skip)]
        #[setting(allow_null)]
        pub sql: Option<Value>,
        #[arg(skip)]
        #[setting(allow_null)]
        pub sql_file: Option<Value>,
        #[arg(skip)]
        #[setting(allow_null)]
        pub check: Option<Value>,
        #[arg(skip)]
        #[setting(allow_null)]
        pub unique: Option<Value>,
        #[arg(skip)]
        #[setting(allow_null)]
        pub fail_on_empty: Option<Value>,
        #[arg(skip)]
        #[setting(allow_null)]
        pub skip_on_empty: Option<Value>,
    }
}

/// The value of `input_paths`, whose JSON type decides its meaning.
#[derive(Clone)]
pub enum OperatorInputPaths {
    /// A string: a file, a directory or a name prefix.
    Listed(String),
    /// A list: each item is exactly one file.
    Exact(Vec<String>),
}

impl<'de> Deserialize<'de> for OperatorInputPaths {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let paths = match Value::deserialize(deserializer)? {
            Value::String(path) => Some(Self::Listed(path)),
            Value::Array(items) => convert_to_strings(items).map(Self::Exact),
            _ => None,
        };
        paths.ok_or_else(|| invalid_type_error::<D>("a string or a list of strings"))
    }
}

/// Converts an entry of a job file's `format_options` to a read option. Returns `None` if it has no effect.
pub fn convert_format_option<'a>(key: &'a str, value: &Value) -> Result<Option<(&'a str, Value)>> {
    match (key, value) {
        // A null disables quoting.
        ("quote_char", _) => Ok(Some((key, value.clone()))),
        (_, Value::Null) => Ok(None),
        // The compression is detected from the file's content.
        ("compression", codec)
            if ["none", "gzip", "zstd", "auto"]
                .iter()
                .any(|name| codec == name) =>
        {
            Ok(None)
        }
        ("compression", codec) => Err(Error::validation_error(format!(
            "format_options.compression must be none, gzip or zstd, not {codec}"
        ))
        .with_setting("format_options.compression")),
        ("delimiter", _) => Ok(Some(("delim", value.clone()))),
        // YAML reads an unquoted null or -1 in this list as a value that is not a string.
        ("null_values", Value::Array(items)) => Ok(Some((
            "nullstr",
            items.iter().map(format_json_value).collect(),
        ))),
        ("null_values", _) => Ok(Some(("nullstr", value.clone()))),
        _ => Ok(Some((key, value.clone()))),
    }
}
