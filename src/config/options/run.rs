//! The settings of a run as a whole.

use serde::Serialize;

use crate::config::option_group::define_option_group;
use crate::config::warning_policy::deserialize_warning_codes;

define_option_group! {
    /// How a run ends.
    #[command(next_help_heading = "Result")]
    pub struct ResultOptions {
        /// Fail if the result has no rows
        #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
        pub fail_on_empty: Option<bool>,
        /// Exit with 99 if there are no input files or no result rows
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub skip_on_empty: Option<bool>,
        /// Exit with 2, before publishing, if there is any warning, or one with these comma-separated codes
        #[arg(long, value_name = "CODES", num_args = 0..=1, default_missing_value = "all")]
        #[serde(deserialize_with = "deserialize_warning_codes")]
        #[schemars(extend("type" = ["array", "string", "boolean"]))]
        pub fail_on_warning: Option<Vec<String>>,
        /// Read, query and validate everything, but publish nothing
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub dry_run: Option<bool>,
        /// With --dry-run, do not connect to the destination: only read, query and count the rows
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub offline: Option<bool>,
        /// Also write the result line to this file
        #[arg(long, value_name = "PATH")]
        pub xcom_file: Option<String>,
    }
}

define_option_group! {
    /// The default credentials, the time zone and the resource limits.
    #[derive(Serialize)]
    #[command(next_help_heading = "Runtime")]
    pub struct RuntimeOptions {
        /// The Airflow connection for S3, read from AIRFLOW_CONN_<ID> [default: the AWS default chain]
        #[arg(long, value_name = "ID")]
        #[setting(allow_null)]
        pub aws_conn_id: Option<String>,
        /// The time zone of TIMESTAMPTZ values, such as Europe/Berlin [default: UTC]
        #[arg(long, value_name = "ZONE")]
        pub timezone: Option<String>,
        /// The number of worker threads [default: the available processors]
        #[arg(long, value_name = "N")]
        pub threads: Option<u64>,
        /// DuckDB's memory limit, such as 2GB, above which it spills to disk [default: the available memory less 640 MiB, and at most 80% of it]
        #[arg(long, value_name = "SIZE")]
        pub memory_limit: Option<String>,
        /// An alternative to --memory-limit: conservative (25% of the available memory), midtier (50%) or aggressive (80%)
        #[arg(long, value_name = "PLAN")]
        pub memory_plan: Option<String>,
        /// The directory for downloads and spill files [default: TMPDIR]
        #[arg(long, value_name = "DIR")]
        pub temp_dir: Option<String>,
        /// The maximum size of DuckDB's spill files, such as 100GB [default: 90% of the free disk space]
        #[arg(long, value_name = "SIZE")]
        pub max_temp_directory_size: Option<String>,
    }
}
