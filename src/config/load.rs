//! Resolves the settings of `load`.

use tablefile_reader::Diagnostic;

use super::destination::TargetEntryConfig;
use super::job::Job;
use super::job_file::JobResolver;
use super::json::JsonObject;
use super::merge::Combine;
use super::option_group::OptionGroup;
use super::options::LoadOptions;
use super::source::SourceEntryConfig;
use super::values::setting_error;
use crate::airflow::RenderMode;
use crate::error::Result;

/// Returns the jobs of one `load`: one, or one for each target that a job file routes paths to.
///
/// `params` arrive already rendered. `flags` are rendered here, and override them.
pub fn resolve_jobs(
    params: &JsonObject,
    flags: &LoadOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Job>> {
    resolve_layers(LoadOptions::from_params(params)?, flags.clone(), warnings)
}

/// Works like [`resolve_jobs`], with `params` already deserialized.
pub fn resolve_layers(
    params: LoadOptions,
    mut flags: LoadOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Job>> {
    if params.selection.config.is_some() || flags.selection.config.is_some() {
        return JobResolver::new(params, flags, RenderMode::Strict)?.resolve_jobs(warnings);
    }
    let templates = flags
        .templates
        .clone()
        .combine_over(params.templates.clone())
        .into_context(RenderMode::Strict)?;
    flags.render_templates(&templates)?;
    let options = flags.combine_over(params);
    // Without a job file, `source` is a label.
    if let Some(key) = options
        .selection
        .list_provided_keys()
        .into_iter()
        .find(|key| *key != "source")
    {
        return Err(
            setting_error(key, "is for a job file, and config is not set")
                .with_hint("name a job file with -c job.yaml"),
        );
    }
    let job = Job::from_options(
        &options,
        SourceEntryConfig::default(),
        TargetEntryConfig::default(),
        &templates,
        warnings,
    )?;
    Ok(vec![job])
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::config::test_support::{TemporaryJobFile, convert_to_object, parse_flags};

    fn resolve_job(params: Value, flags: &[&str]) -> Result<Job> {
        Ok(resolve_jobs(
            &convert_to_object(params),
            &parse_flags(flags),
            &mut Vec::new(),
        )?
        .remove(0))
    }

    /// Asserts that `flags`, `params` and a job file with `sections` resolve to the same job.
    fn assert_equal_jobs(flags: &[&str], params: Value, sections: &Value) {
        let expected = format!("{:#?}", resolve_job(json!({}), flags).unwrap());
        assert_eq!(
            format!("{:#?}", resolve_job(params, &[]).unwrap()),
            expected
        );

        let file = TemporaryJobFile::new(&sections.to_string());
        let mut job = resolve_job(json!({"config": file.path()}), &[]).unwrap();
        assert_eq!(job.target_name.take().as_deref(), Some("archive"));
        assert_eq!(format!("{job:#?}"), expected);
    }

    fn merge_objects(objects: &[&Value]) -> Value {
        Value::Object(
            objects
                .iter()
                .flat_map(|object| convert_to_object((*object).clone()))
                .collect(),
        )
    }

    #[test]
    fn flags_params_and_job_file_resolve_to_equal_file_jobs() {
        let flags = [
            &[
                "a.csv",
                "--source=events",
                "--glob=b/*.csv",
                "--base-path=s3://inbox/acme",
                "--input-format=csv",
            ][..],
            &[
                "--filename-pattern=^a",
                "--recursive",
                r#"--read-options={"delim": ";"}"#,
                "--input-conn-id=inbox",
            ],
            &[
                "--chunk-size=2048",
                "--limit=cells=500",
                "--rejects=s3://lake/rejects.json",
                "--max-rejects=5",
            ],
            &[
                "--fail-on-missing",
                "--state=s3://lake/state.json",
                "--modified-since=2026-07-01",
                "--purge",
            ],
            &[
                "--dest=s3://lake/acme",
                "--dest-conn-id=lake",
                "--partition-by=dt,region:text",
                "--mode=append",
            ],
            &[
                "--order=query",
                "--filename=part.csv.gz",
                "--output-format=csv",
                "--compression=gzip",
            ],
            &[
                "--csv-delimiter=;",
                "--escape-formulas",
                "--sql=SELECT '{{ name }}', '{{ ds }}'",
                "--check=n > 0",
            ],
            &[
                "--unique=a,b",
                "--var=name=o'hara",
                "--logical-date=2026-07-02",
                "--fail-on-empty",
                "--dry-run",
            ],
            &[
                "--xcom-file=result.json",
                "--aws-conn-id=aws",
                "--timezone=Europe/Berlin",
                "--threads=3",
            ],
            &[
                "--memory-limit=1GB",
                "--memory-plan=midtier",
                "--temp-dir=/var/tmp",
                "--max-temp-directory-size=9GB",
            ],
        ];
        let source = json!({
            "inputs": ["a.csv"], "glob": "b/*.csv", "base_path": "s3://inbox/acme", "input_format": "csv",
            "filename_pattern": "^a", "recursive": true, "read_options": {"delim": ";"}, "input_conn_id": "inbox",
            "chunk_size": 2048, "limits": {"cells": 500}, "rejects": "s3://lake/rejects.json", "max_rejects": 5,
            "fail_on_missing": true, "state": "s3://lake/state.json", "modified_since": "2026-07-01", "purge": true,
        });
        let target = json!({
            "dest": "s3://lake/acme", "dest_conn_id": "lake", "partition_by": ["dt", "region:text"], "mode": "append",
            "order": "query", "filename": "part.csv.gz", "output_format": "csv", "compression": "gzip",
            "csv_delimiter": ";", "escape_formulas": true,
        });
        let settings = json!({
            "sql": "SELECT '{{ name }}', '{{ ds }}'", "check": "n > 0", "unique": ["a,b"], "vars": {"name": "o'hara"},
            "logical_date": "2026-07-02", "fail_on_empty": true, "dry_run": true, "xcom_file": "result.json",
            "aws_conn_id": "aws", "timezone": "Europe/Berlin", "threads": 3, "memory_limit": "1GB",
            "memory_plan": "midtier", "temp_dir": "/var/tmp", "max_temp_directory_size": "9GB",
        });
        let rendered = json!({"source": "events", "sql": "SELECT 'o''hara', '2026-07-02'", "sql_uses_run_date": true});
        assert_equal_jobs(
            &flags.concat(),
            merge_objects(&[&source, &target, &settings, &rendered]),
            &json!({"sources": {"events": source}, "targets": {"archive": target}, "settings": settings}),
        );
    }

    #[test]
    fn flags_params_and_job_file_resolve_to_equal_table_jobs() {
        let flags = [
            &[
                "a.csv",
                "--source=events",
                "--fail-on-missing=false",
                "--dest-conn-id=warehouse",
                "--table=raw.events",
            ][..],
            &[
                "--mode=merge",
                "--merge-key=id,day",
                "--allow-empty",
                "--evolve-schema",
                "--batch-size=10",
            ],
            &[
                r#"--columns=[{"name": "id", "type": "INTEGER"}]"#,
                "--staging=s3://lake/tmp",
                "--staging-conn-id=lake",
            ],
            &[
                "--use-native-support",
                "--enable-native-fallback",
                r#"--load-options={"on_error": "continue"}"#,
            ],
        ];
        let table = json!({
            "table": "raw.events", "mode": "merge", "merge_keys": ["id", "day"], "allow_empty": true,
            "evolve_schema": true, "batch_size": 10, "columns": [{"name": "id", "type": "INTEGER"}],
            "staging": "s3://lake/tmp", "staging_conn_id": "lake", "use_native_support": true,
            "enable_native_fallback": true, "load_options": {"on_error": "continue"},
        });
        let other = json!({"inputs": "a.csv", "source": "events", "fail_on_missing": false, "dest_conn_id": "warehouse"});
        let expected = resolve_job(json!({}), &flags.concat()).unwrap();
        let from_params = resolve_job(merge_objects(&[&table, &other]), &[]).unwrap();
        assert_eq!(format!("{from_params:#?}"), format!("{expected:#?}"));

        let target = merge_objects(&[
            &table,
            &json!({"kind": "snowflake", "conn_id": "warehouse"}),
        ]);
        let sections =
            json!({"sources": {"events": {"inputs": "a.csv"}}, "targets": {"archive": target}});
        let file = TemporaryJobFile::new(&sections.to_string());
        let mut from_file = resolve_job(json!({"config": file.path()}), &[]).unwrap();
        // Only a job file names its target and states the kind of database.
        from_file.target_name = None;
        let (
            crate::sink::Destination::Table(actual),
            crate::sink::Destination::Table(expected_table),
        ) = (&mut from_file.destination, &expected.destination)
        else {
            unreachable!("both destinations are tables");
        };
        assert_eq!(actual.connection.conn_id(), Some("warehouse"));
        actual.connection = expected_table.connection.clone();
        assert_eq!(format!("{from_file:#?}"), format!("{expected:#?}"));
    }

    #[test]
    fn flag_replaces_its_alternatives_in_params() {
        let params = json!({"input_paths": ["a.csv"], "sql_file": "q.sql", "dest_bucket": "lake", "dest_prefix": "old"});
        let job = resolve_job(params.clone(), &["b.csv", "--sql=FROM src", "--dest=-"]).unwrap();
        assert_eq!(job.source.input.format_paths(), ["b.csv"]);
        assert_eq!(job.query.sql, "FROM src");
        assert_eq!(job.destination.to_string(), "standard output");

        let job = resolve_job(params, &["--sql=FROM src", "--dest-prefix=new"]).unwrap();
        assert_eq!(job.destination.to_string(), "s3://lake/new/data.json");
    }

    #[test]
    fn variables_merge_across_layers() {
        let params = json!({"inputs": "a.csv", "dest": "-", "vars": {"a": 1, "b": 2}, "params": {"c": 3}, "task_id": "t"});
        let job = resolve_job(
            params,
            &[
                "--var=b=4",
                "--sql={{ a }} {{ b }} {{ params.c }} {{ task_id }}",
            ],
        )
        .unwrap();
        assert_eq!(job.query.sql, "1 4 3 t");
    }

    #[test]
    fn params_reject_internal_and_unknown_keys() {
        for key in ["_trial", "_target", "_database", "_exact_names", "shards"] {
            let error =
                resolve_job(json!({"inputs": "a.csv", "dest": "-", key: true}), &[]).unwrap_err();
            assert_eq!(error.to_string(), format!("{key} is not a known setting"));
        }
        let error = resolve_job(json!({"dest_prefx": "a"}), &[]).unwrap_err();
        assert_eq!(error.hint(), Some("did you mean \"dest_prefix\"?"));
        let error = resolve_job(json!({"sheet": "a"}), &[]).unwrap_err();
        assert_eq!(error.hint(), Some("sheet belongs inside read_options"));
    }

    #[test]
    fn params_errors_name_the_key_and_no_string_value() {
        for (params, expected) in [
            (
                json!({"threads": "hunter2"}),
                "threads must be a non-negative integer, not a string",
            ),
            (
                json!({"threads": -1}),
                "threads must be a non-negative integer, not -1",
            ),
            (
                json!({"dest": ["hunter2"]}),
                "dest must be a string, not this list",
            ),
            (
                json!({"purge": "hunter2"}),
                "purge must be true or false, not a string",
            ),
            (
                json!({"check": [1]}),
                "check must be a string or a list of strings, not this list",
            ),
            (
                json!({"vars": "hunter2"}),
                "vars must be a JSON object, not a string",
            ),
            (
                json!({"columns": [{"name": 1}]}),
                "columns[0].name must be a string, not 1",
            ),
            (
                json!({"columns": [{}]}),
                "columns[0] is invalid: missing field `name`",
            ),
            (json!({"state": null}), "state must not be null"),
            (
                json!({"target": "a"}),
                "target is for a job file, and config is not set",
            ),
        ] {
            assert_eq!(resolve_job(params, &[]).unwrap_err().to_string(), expected);
        }
    }

    #[test]
    fn params_accept_null_for_optional_operator_arguments() {
        let params = json!({"input_paths": "in", "dest": "-", "sql": null, "read_options": null, "source": null,
            "aws_conn_id": null, "table": null, "merge_keys": null, "native_support_kwargs": null, "params": null});
        assert!(resolve_job(params, &[]).unwrap().query.is_passthrough());
    }
}
