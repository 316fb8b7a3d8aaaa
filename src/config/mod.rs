//! Resolves flags, `--params` and job files to validated, typed configs. It reads nothing but the job's own files.
//!
//! `options` defines each setting once. Each layer is parsed into those structs, the layers are merged, and `job`
//! converts the result to the configs of the lower modules.

mod action;
mod compat;
mod contract;
mod count_limit;
mod deserialize;
mod destination;
mod document;
mod incremental;
mod inspect;
mod job;
mod job_file;
mod json;
mod load;
mod loader_options;
mod mail;
mod merge;
mod option_group;
mod options;
mod query;
mod read_option_aliases;
mod runtime;
mod shards;
mod source;
#[cfg(test)]
mod test_support;
mod values;
mod warning_policy;

pub use action::{ActionConfig, ActionOutput, resolve_action};
pub use contract::build_contract_schema;
pub use count_limit::CountLimit;
pub use inspect::{CommandArgument, resolve_inspect};
pub use job::Job;
pub use job_file::{JobFileSummary, build_job_file_schema, summarize_targets, validate_job_file};
pub use json::JsonObject;
pub use load::resolve_jobs;
pub use options::{
    ActionOptions, InspectOptions, LoadOptions, MergeOptions, PlanOptions, RuntimeOptions,
    ValidateOptions,
};
pub use runtime::resolve_runtime;
pub use shards::{PlanConfig, ShardParams, resolve_merge, resolve_plan};
pub use source::SourceConfig;
