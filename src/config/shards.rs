//! Resolves the settings of `plan` and `merge`.

use serde::Serialize;
use tablefile_reader::Contract;

use super::count_limit::parse_count_limit;
use super::json::JsonObject;
use super::merge::Combine;
use super::option_group::OptionGroup;
use super::options::{MergeOptions, PlanOptions};
use super::runtime::resolve_runtime;
use super::source::{SourceConfig, SourceEntryConfig, resolve_source};
use super::values::{parse_connection_id, parse_in_range, parse_output_file, parse_positive_count};
use crate::airflow::{ConnectionRef, RenderMode};
use crate::error::{Error, Result};
use crate::runtime::RuntimeConfig;
use crate::sink::{MAX_SHARDS, Shard};
use crate::store::Location;

/// The validated settings of `plan`.
pub struct PlanConfig {
    /// The files of the entire load.
    pub source: SourceConfig,
    /// The number of shards, unless there are fewer files.
    pub max_shard_count: usize,
    /// The number of files to infer the types from. With `None`, all are read.
    pub sample_file_count: Option<usize>,
    /// Whether the shards will reject invalid rows, in which case planning must too.
    pub rejects_bad_rows: bool,
    /// Whether the run is skipped if there is no input.
    pub skip_on_empty: bool,
    /// The default credentials, the time zone and the resource limits.
    pub runtime: RuntimeConfig,
}

/// The keys of `load --params` that `plan` prints for one shard.
#[derive(Serialize)]
pub struct ShardParams {
    /// The shard's files.
    pub input_paths: Vec<String>,
    /// The shard's number and the shard count.
    pub shard: Shard,
    /// The read options that give every shard the same columns.
    pub read_options: JsonObject,
    /// The contract itself, because a shard may run where its file is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contract: Option<Contract>,
}

/// The validated settings of `merge`.
pub struct MergeConfig {
    /// The connection for the shards' destination.
    pub dest_connection: Option<ConnectionRef>,
    /// A file that also receives the result line.
    pub xcom_file: Option<Location>,
    /// The default credentials, the time zone and the resource limits.
    pub runtime: RuntimeConfig,
}

/// `params` arrive already rendered. `flags` are rendered here, and override them.
pub fn resolve_plan(params: &JsonObject, flags: &PlanOptions) -> Result<PlanConfig> {
    let params = PlanOptions::from_params(params)?;
    let mut flags = flags.clone();
    let templates = flags
        .templates
        .clone()
        .combine_over(params.templates.clone())
        .into_context(RenderMode::Strict)?;
    flags.render_templates(&templates)?;
    let options = flags.combine_over(params);

    let sharding = options.sharding;
    let runtime = resolve_runtime(&options.runtime)?;
    let entry = SourceEntryConfig::default();
    let source = resolve_source(
        &options.source,
        sharding.source,
        sharding.fail_on_missing,
        entry,
        &runtime.credentials,
    )?;
    if source.input.reads_stdin() {
        return Err(Error::validation_error(
            "the input is -, standard input, which a shard cannot read again",
        ));
    }
    let max_shard_count = parse_in_range("shards", sharding.shards, 1..=MAX_SHARDS as usize)?
        .ok_or_else(|| Error::validation_error("shards is not set").with_hint("add --shards 8"))?;
    let sample_file_count = parse_positive_count("sample", sharding.sample)?;
    let max_rejects = parse_count_limit("max_rejects", sharding.max_rejects.as_deref())?;
    Ok(PlanConfig {
        source,
        max_shard_count,
        sample_file_count,
        rejects_bad_rows: sharding.rejects.is_some() || max_rejects.is_some(),
        skip_on_empty: sharding.skip_on_empty.unwrap_or(false),
        runtime,
    })
}

/// Validates `flags`.
pub fn resolve_merge(flags: &MergeOptions) -> Result<MergeConfig> {
    Ok(MergeConfig {
        dest_connection: parse_connection_id("dest_conn_id", flags.dest_conn_id.as_deref())?,
        xcom_file: parse_output_file("xcom_file", flags.xcom_file.as_deref())?,
        runtime: resolve_runtime(&flags.runtime)?,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::load::resolve_jobs;
    use crate::config::test_support::{convert_to_object, parse_flags};

    #[test]
    fn load_accepts_shard_params() {
        let shard = Shard {
            number: 3,
            count: 8,
        };
        let read_options = convert_to_object(json!({"types": {"id": "VARCHAR"}}));
        let params = ShardParams {
            input_paths: vec!["/in/a.csv".to_owned()],
            shard,
            read_options: read_options.clone(),
            contract: None,
        };
        let params = convert_to_object(json!(params));
        let job = resolve_jobs(
            &params,
            &parse_flags(&["--dest=s3://lake/acme"]),
            &mut Vec::new(),
        )
        .unwrap()
        .remove(0);
        assert_eq!(job.shard, Some(shard));
        assert_eq!(job.source.input.format_paths(), ["/in/a.csv"]);
        assert_eq!(job.source.to_read_options_json(), read_options);
    }

    #[test]
    fn plan_accepts_the_input_keys_of_load() {
        let params = json!({"input_paths": "in", "source": "acme", "rejects": "r.json", "fail_on_missing": false});
        let params = convert_to_object(params);
        let plan = resolve_plan(&params, &parse_flags(&["--shards=2"])).unwrap();
        assert_eq!(plan.max_shard_count, 2);
        assert_eq!(plan.source.label.as_deref(), Some("acme"));
        assert!(plan.rejects_bad_rows && plan.source.input.allow_missing);

        let error = resolve_plan(&params, &parse_flags(&["--shards=0"]))
            .err()
            .unwrap();
        assert_eq!(
            error.to_string(),
            "shards must be a number from 1 to 1024, not 0"
        );
    }
}
