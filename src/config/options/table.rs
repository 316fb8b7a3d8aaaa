//! The settings that apply only to a table.

use super::flag_parsers::parse_json_flag;
use super::render::render_string;
use crate::config::deserialize::deserialize_string_list;
use crate::config::json::JsonObject;
use crate::config::option_group::define_option_group;
use crate::sink::warehouse::DeclaredColumn;

/// With this alias, clap reads the list from one flag value instead of from a repeated flag.
type DeclaredColumns = Vec<DeclaredColumn>;

define_option_group! {
    /// Which table to load, and how.
    #[command(next_help_heading = "Table")]
    pub struct TableOptions {
        /// The table to load, as name, schema.name or catalog.schema.name; it requires a mode
        #[arg(long, value_name = "NAME")]
        #[setting(allow_null, render_with = render_string)]
        pub table: Option<String>,
        /// The columns that identify a row, in the mode merge; repeatable or comma-separated
        #[arg(long = "merge-key", alias = "merge-keys", value_name = "COLUMN", value_delimiter = ',')]
        #[serde(deserialize_with = "deserialize_string_list")]
        #[schemars(extend("type" = ["array", "string"]))]
        #[setting(allow_null)]
        pub merge_keys: Option<Vec<String>>,
        /// Allow the mode replace to empty the table when the result has no rows
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub allow_empty: Option<bool>,
        /// In the mode replace, always drop the table, with its indexes, constraints and grants, and create it anew
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub drop_table: Option<bool>,
        /// A new table's columns, such as '[{"name": "id", "type": "INTEGER", "primary_key": true}]' [default: the result's]
        #[arg(long, value_name = "JSON", value_parser = parse_json_flag::<DeclaredColumns>)]
        #[setting(allow_null)]
        pub columns: Option<DeclaredColumns>,
        /// A prefix in s3:// or gs:// from which the database bulk-loads the rows, as Parquet
        #[arg(long, value_name = "URI")]
        #[setting(allow_null, render_with = render_string)]
        pub staging: Option<String>,
        /// The Airflow connection for the staging prefix [default: the store's own credential chain]
        #[arg(long, value_name = "ID")]
        #[setting(allow_null)]
        pub staging_conn_id: Option<String>,
        /// If false, the staging prefix is not used [default: true]
        #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
        pub use_native_support: Option<bool>,
        /// Send the rows directly if loading from the staging prefix fails
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub enable_native_fallback: Option<bool>,
        /// Options for Snowflake's or Redshift's COPY, or BigQuery's load job
        #[arg(long, value_name = "JSON", value_parser = parse_json_flag::<JsonObject>)]
        #[setting(allow_null)]
        pub load_options: Option<JsonObject>,
        /// The maximum row count of one INSERT, for Trino or Redshift without a staging prefix [default: 5000]
        #[arg(long, value_name = "N")]
        pub batch_size: Option<u64>,
    }
}
