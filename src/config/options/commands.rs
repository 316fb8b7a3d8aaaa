//! The settings that each command accepts.

use clap::Args;

use super::input::{InputOptions, InputPolicyOptions, SourceOptions};
use super::output::DestinationOptions;
use super::query::{QueryOptions, TemplateOptions};
use super::run::{ResultOptions, RuntimeOptions};
use super::selection::{ActionSelectionOptions, JobSelectionOptions};
use crate::config::compat::IgnoredActionOptions;
use crate::config::deserialize::deserialize_as_string;
use crate::config::option_group::{compose_option_groups, define_option_group};

compose_option_groups! {
    /// The settings of `load`: one layer of a job.
    pub struct LoadOptions {
        pub selection: JobSelectionOptions,
        pub source: SourceOptions,
        pub input_policy: InputPolicyOptions,
        pub query: QueryOptions,
        pub templates: TemplateOptions,
        pub destination: DestinationOptions,
        pub result: ResultOptions,
        pub runtime: RuntimeOptions,
    }
}

compose_option_groups! {
    /// The settings of `inspect` and `init`.
    pub struct InspectOptions {
        pub input: InputOptions,
        pub selection: JobSelectionOptions,
        pub templates: TemplateOptions,
        pub runtime: RuntimeOptions,
    }
}

compose_option_groups! {
    /// The flags of `validate`. Its `--params` are those of `load`.
    pub struct ValidateOptions {
        pub selection: JobSelectionOptions,
        pub templates: TemplateOptions,
    }
}

compose_option_groups! {
    /// The settings of `action`.
    pub struct ActionOptions {
        pub selection: ActionSelectionOptions,
        pub ignored: IgnoredActionOptions,
        pub templates: TemplateOptions,
        pub runtime: RuntimeOptions,
    }
}

define_option_group! {
    /// How `plan` splits a load, and the settings of that load which affect the plan.
    pub struct ShardingOptions {
        /// The number of shards; there are fewer if there are fewer files
        #[arg(long, value_name = "N")]
        pub shards: Option<u64>,
        /// Infer the types from this many files, evenly spaced [default: all]
        #[arg(long, value_name = "N")]
        pub sample: Option<u64>,
        /// The value that the shards will use, so that invalid rows do not fail the plan
        #[arg(long, value_name = "LIMIT")]
        #[serde(deserialize_with = "deserialize_as_string")]
        pub max_rejects: Option<String>,
        /// Exit with 99 if there are no input files
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub skip_on_empty: Option<bool>,
        /// If set, invalid rows do not fail the plan. The file is not written.
        #[arg(skip)]
        pub rejects: Option<String>,
        /// If false, a path that has no files is skipped.
        #[arg(skip)]
        pub fail_on_missing: Option<bool>,
        /// The label for logs and errors.
        #[arg(skip)]
        #[serde(deserialize_with = "deserialize_as_string")]
        #[setting(allow_null)]
        pub source: Option<String>,
    }
}

compose_option_groups! {
    /// The settings of `plan`.
    pub struct PlanOptions {
        pub sharding: ShardingOptions,
        pub source: SourceOptions,
        pub templates: TemplateOptions,
        pub runtime: RuntimeOptions,
    }
}

/// The flags of `merge`.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct MergeOptions {
    /// The Airflow connection for the shards' destination
    #[arg(long, value_name = "ID")]
    pub dest_conn_id: Option<String>,
    /// Also write the result line to this file
    #[arg(long, value_name = "PATH")]
    pub xcom_file: Option<String>,
    #[command(flatten)]
    pub runtime: RuntimeOptions,
}
