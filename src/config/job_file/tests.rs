//! Tests of job files from their text to their jobs.

use serde_json::{Value, json};

use super::model::{Section, build_job_file_schema};
use super::{JobFile, JobResolver, OverrideSet, validate_job_file};
use crate::airflow::RenderMode;
use crate::config::job::Job;
use crate::config::json::JsonObject;
use crate::config::option_group::OptionGroup;
use crate::config::options::{LoadOptions, TemplateOptions};
use crate::config::test_support::{TemporaryJobFile, convert_to_object, parse_flags};
use crate::engine::Transform;
use crate::error::{ErrorKind, Result};
use crate::sink::Destination;

const SOURCE: &str = "sources: {events: {path: events.csv}}\n";
const TARGET: &str = "targets: {archive: {path: 's3://lake/events.csv'}}\n";

fn resolve_with_params(content: &str, params: Value, flags: &[&str]) -> Result<Vec<Job>> {
    let file = TemporaryJobFile::new(content);
    let params = LoadOptions::from_params(&convert_to_object(params))?;
    let flags = parse_flags(&[&["--config", file.path()], flags].concat());
    JobResolver::new(params, flags, RenderMode::Strict)?.resolve_jobs(&mut Vec::new())
}

fn resolve_job(content: &str, flags: &[&str]) -> Result<Job> {
    Ok(resolve_with_params(content, json!({}), flags)?.remove(0))
}

#[test]
fn path_is_a_glob_unless_its_store_cannot_be_listed() {
    for (path, is_glob) in [
        ("httpd/*.csv", true),
        ("https-logs/a?.csv", true),
        ("s3://inbox/*.csv", true),
        ("events.csv", false),
        ("http://127.0.0.1/events.csv?day=1", false),
        ("https://127.0.0.1/[1].csv", false),
    ] {
        let job = resolve_job(
            &format!("sources: {{events: {{path: '{path}'}}}}\n{TARGET}"),
            &[],
        )
        .unwrap();
        assert_eq!(job.source.input.globs.len(), usize::from(is_glob), "{path}");
        assert!(job.source.input.allow_missing && !job.source.input.allow_name_prefix);
    }
}

#[test]
fn template_is_rendered_under_a_key_that_resembles_a_secret() {
    let content = format!(
        "{SOURCE}transforms: {{names: [{{kind: rename, mapping: {{date_key: 'k_{{{{ ds_nodash }}}}', token: '{{{{ ds }}}}'}}}}]}}\n\
         targets: {{table: {{kind: postgres, conn_id: db, table: t, mode: merge, merge_keys: 'k_{{{{ ds_nodash }}}}'}}}}"
    );
    let job = resolve_job(
        &content,
        &["--transform=names", "--logical-date=2026-07-01"],
    )
    .unwrap();
    assert!(
        matches!(&job.query.steps[0].transform, Transform::Rename { mapping }
        if mapping["date_key"] == "k_20260701" && mapping["token"] == "2026-07-01")
    );
    assert!(
        matches!(&job.destination, Destination::Table(table) if table.merge_keys == ["k_20260701"])
    );
}

#[test]
fn secret_is_never_rendered() {
    let secret = "a{{b";
    let targets = json!({
        "s3": {"kind": "s3", "access_key_id": secret, "secret_access_key": secret, "session_token": secret},
        "azure": {"account_key": secret, "sas_token": secret, "connection_string": secret},
        "gcs": {"service_account_key": secret},
        "http": {"headers": {"X-Api": secret}},
        "postgres": {"kind": "postgres", "connection": {"host": "h", "password": secret}},
        "redshift": {"kind": "redshift", "connection": {"host": "h", "password": secret}},
        "trino": {"kind": "trino", "connection": {"host": "h", "user": "u", "password": secret, "jwt__token": secret,
            "extra_credential": {"key": secret}}},
        "snowflake": {"kind": "snowflake",
            "connection": {"account": "a", "user": "u", "password": secret, "private_key_content": secret}},
        "bigquery": {"kind": "bigquery", "connection": {"keyfile_dict": secret, "access_token": secret}},
        "ducklake": {"kind": "ducklake", "connection": {"engine": "postgres", "password": secret,
            "aws_access_key_id": secret, "aws_secret_access_key": secret, "aws_session_token": secret,
            "gcs_key_id": secret, "gcs_secret": secret, "azure_connection_string": secret}},
    });
    let path = TemporaryJobFile::new(&json!({"targets": targets}).to_string());
    let file = JobFile::from_setting(
        Some(&path.path().into()),
        TemplateOptions::default(),
        RenderMode::Strict,
    )
    .unwrap();
    for name in file.list_names(Section::Targets) {
        let (target, _) = file
            .read_entry::<Value>(Section::Targets, name, &OverrideSet::default())
            .unwrap();
        assert_eq!(target, targets[name]);
    }
}

#[test]
fn mistyped_secret_key_is_rejected_without_its_value() {
    let error = resolve_job(
        &format!("{SOURCE}{TARGET}"),
        &["--target-set=secret_acces_key=a{{hunter2}}"],
    )
    .unwrap_err();
    assert_eq!(
        error.to_string(),
        "target_set: targets.archive.secret_acces_key is not a known key"
    );
}

#[test]
fn sql_settings_escape_variables_and_other_settings_do_not() {
    let content = r#"
sources: {events: {path: "'{{ name }}'.csv"}}
transforms:
  clean:
    - {kind: sql, sql: "SELECT '{{ name }}'"}
    - {kind: filter, where: "a = '{{ name }}'"}
settings: {sql: "FROM '{{ name }}'", check: "b = '{{ name }}'", vars: {name: o'hara}}
"#;
    let job = resolve_job(content, &["--transform=clean", "--dest=-"]).unwrap();
    assert_eq!(job.source.input.format_paths(), ["'o'hara'.csv"]);
    assert_eq!(job.query.sql, "FROM 'o''hara'");
    assert_eq!(job.query.checks, ["b = 'o''hara'"]);
    assert_eq!(
        job.query.steps[0].transform,
        Transform::Sql {
            sql: "SELECT 'o''hara'".to_owned()
        }
    );
    assert_eq!(
        job.query.steps[1].transform,
        Transform::Filter {
            condition: "a = 'o''hara'".to_owned()
        }
    );
}

#[test]
fn environment_variable_is_inserted_after_rendering() {
    let content =
        format!("sources: {{events: {{path: '${{CARGO_PKG_NAME}}/{{{{ name }}}}'}}}}\n{TARGET}");
    let job = resolve_job(&content, &["--var=name=${CARGO_PKG_NAME}"]).unwrap();
    assert_eq!(
        job.source.input.format_paths(),
        ["tablefile/${CARGO_PKG_NAME}"]
    );
}

#[test]
fn params_override_the_file_and_flags_override_both() {
    let content = format!(
        "{SOURCE}{TARGET}settings: {{threads: '2', timezone: UTC, dry_run: yes, check: a}}"
    );
    let params = json!({"threads": 3, "timezone": "Asia/Tokyo", "dry_run": false, "source_set": {"path": "{{ a }}"}});
    let job = resolve_with_params(&content, params, &["--threads=4"])
        .unwrap()
        .remove(0);
    assert_eq!(job.runtime.resources.thread_count, 4);
    assert_eq!(job.runtime.timezone.as_deref(), Some("Asia/Tokyo"));
    assert!(!job.dry_run);
    assert_eq!(job.query.checks, ["a"]);
    assert_eq!(job.source.input.format_paths(), ["{{ a }}"]);
}

#[test]
fn routed_paths_resolve_to_one_job_each() {
    let content = "
sources:
  book:
    format_options: {delimiter: ';', null_values: [null, -1], compression: gzip}
    max_rejects: 1
    paths: [{path: a.csv, target: a}, {path: b.csv, target: b, format_options: {delimiter: '|'}, max_rejects: 2}]
targets: {a: {path: 's3://lake/a.csv'}, b: {path: 's3://lake/b/'}}
";
    let jobs = resolve_with_params(content, json!({}), &[]).unwrap();
    let destinations: Vec<_> = jobs.iter().map(|job| job.destination.to_string()).collect();
    assert_eq!(destinations, ["s3://lake/a.csv", "s3://lake/b/data.json"]);
    assert_eq!(
        json!(jobs[1].source.to_read_options_json()),
        json!({"delim": "|", "nullstr": ["null", "-1"]})
    );
    assert_eq!(jobs[0].max_rejects.unwrap().compute_max_count(9), 1);
    assert_eq!(jobs[1].max_rejects.unwrap().compute_max_count(9), 2);

    let jobs = resolve_with_params(content, json!({}), &["--target=b"]).unwrap();
    assert_eq!(jobs.len(), 1);
    assert_eq!(jobs[0].target_name.as_deref(), Some("b"));
}

#[test]
fn error_names_the_line_of_its_key() {
    let content = "\
sources:
  events:
    path: events.csv
    format: csv
    format_options:
      delimiter: ','
targets:
  archive:
    path: s3://lake/events.csv
    format: csv
settings:
  threads: 2
";
    for (old, new, expected) in [
        (
            "    format: csv\n    format_options",
            "    format: docx\n    format_options",
            "line 4: input_format must be",
        ),
        ("','", "''", "line 6: read_options.delim"),
        (
            "path: events.csv",
            "path: a.yaml",
            "line 3: an input is a YAML file",
        ),
        (
            "csv\nsettings",
            "xml\nsettings",
            "line 10: output_format must be",
        ),
        (
            "format: csv\nsettings",
            "batch_size: 1\nsettings",
            "line 10: targets.archive.batch_size applies only when kind",
        ),
        (
            "threads: 2",
            "threads: 0",
            "line 12: threads must be a number from 1",
        ),
        (
            "threads: 2",
            "threads: -1",
            "line 12: settings.threads must be 0 or more",
        ),
        (
            "threads: 2",
            "steps: []",
            "line 12: settings.steps is not a known key",
        ),
        (
            "threads: 2",
            "sql: '{{ missing }}'",
            "line 12: settings.sql, line 1: missing is undefined",
        ),
    ] {
        let error = resolve_job(&content.replace(old, new), &[]).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(error.kind(), ErrorKind::Validation, "{error}");
    }
    let error = resolve_job(content, &["--threads=0"]).unwrap_err();
    assert!(error.to_string().starts_with("threads must be"), "{error}");
}

#[test]
fn validate_warns_about_an_unset_variable_in_an_unselected_entry() {
    let file = TemporaryJobFile::new(
        "sources: {a: {path: '{{ ds }}/{{ team }}.csv'}, b: {path: '${TABLEFILE_UNSET}'}}\n\
         targets: {lake: {path: 's3://lake/a/', conn_id: lake}}\nsettings: {aws_conn_id: aws}",
    );
    let mut warnings = Vec::new();
    let summary = validate_job_file(
        &JsonObject::new(),
        &parse_flags(&["-c", file.path()]),
        &mut warnings,
    )
    .unwrap();
    assert_eq!(
        json!(summary),
        json!({"name": null, "sources": {"a": ["2000-01-01/1.csv"], "b": null},
            "targets": {"lake": "s3://lake/a/data.json"}, "transforms": {}, "conn_ids": ["aws", "lake"]})
    );
    assert_eq!(warnings.len(), 1);
    assert!(warnings[0].to_string().contains("TABLEFILE_UNSET"));

    let flags = parse_flags(&["-c", file.path(), "--source=b"]);
    assert!(validate_job_file(&JsonObject::new(), &flags, &mut warnings).is_err());
}

#[test]
fn schema_has_no_references() {
    // Validation and interpolation do not follow them.
    assert!(!build_job_file_schema().to_string().contains("$ref"));
}
