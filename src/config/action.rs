//! Resolves the settings of `action`.

use super::job_file::{JobFile, OverrideSet, Section};
use super::json::JsonObject;
use super::merge::Combine;
use super::option_group::OptionGroup;
use super::options::{ARROW_FORMAT, ActionOptions};
use super::runtime::resolve_runtime;
use super::values::{parse_choice, parse_output_file, setting_error};
use crate::airflow::RenderMode;
use crate::error::Result;
use crate::runtime::RuntimeConfig;
use crate::sink::warehouse::{ActionEntry, WarehouseAction};
use crate::store::Location;

/// How an action's rows are printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ActionOutput {
    /// The first rows as strings, in a table and in the result line.
    FirstRows,
    /// All rows as typed values, in the result line.
    AllRows,
    /// All rows as an Arrow IPC stream.
    Arrow,
}

/// The validated settings of `action`.
pub struct ActionConfig {
    /// The action's name in the job file.
    pub name: String,
    /// The statement and its database.
    pub action: WarehouseAction,
    /// How the rows are printed.
    pub output: ActionOutput,
    /// A file that also receives the result line.
    pub xcom_file: Option<Location>,
    /// The default credentials, the time zone and the resource limits.
    pub runtime: RuntimeConfig,
}

/// Selects an action from the job file that `params` or `flags` name.
pub fn resolve_action(params: &JsonObject, flags: &ActionOptions) -> Result<ActionConfig> {
    let params = ActionOptions::from_params(params)?;
    let overrides = OverrideSet::new(
        "action_set",
        params.selection.action_set.as_deref(),
        flags.selection.action_set.as_deref(),
    )?
    .with_sdk_overrides(params.selection.action_overrides.as_ref());
    let options = flags.clone().combine_over(params);
    let file = JobFile::from_setting(
        options.selection.config.as_ref(),
        options.templates,
        RenderMode::Strict,
    )?;
    let name = file.select_name(Section::Actions, options.selection.action.as_deref())?;
    let (entry, origin) = file.read_entry::<ActionEntry>(Section::Actions, name, &overrides)?;
    let action = entry
        .into_action()
        .map_err(|error| file.locate_error(error, &[&origin]))?;

    // The file's other settings are for its loads. Ignoring `dry_run` would run a statement that was not meant to run.
    let settings = file.read_settings()?;
    if settings.result.dry_run == Some(true) {
        let error = setting_error("dry_run", "is set, and an action does not support it");
        return Err(file.locate_error(error, &[]));
    }
    let runtime = resolve_runtime(&options.runtime.combine_over(settings.runtime))?;
    let xcom_file = options.selection.xcom_file.or(settings.result.xcom_file);
    let format = parse_choice(
        "output_format",
        options.selection.output_format.as_deref(),
        &[(ARROW_FORMAT, ActionOutput::Arrow)],
    )?;
    Ok(ActionConfig {
        output: match (format, options.selection.all_rows) {
            (Some(format), _) => format,
            (None, Some(true)) => ActionOutput::AllRows,
            (None, _) => ActionOutput::FirstRows,
        },
        name: name.to_owned(),
        action,
        xcom_file: parse_output_file("xcom_file", xcom_file.as_deref())?,
        runtime,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::test_support::{TemporaryJobFile, convert_to_object, parse_flags};

    fn resolve_from_file(content: &str, flags: &[&str]) -> Result<ActionConfig> {
        let file = TemporaryJobFile::new(content);
        let params = convert_to_object(json!({"config": file.path(), "skip_on_empty": true}));
        resolve_action(&params, &parse_flags(flags))
    }

    #[test]
    fn action_query_escapes_variables_for_its_database() {
        for (kind, expected) in [
            ("postgres_query", r"SELECT 'o''hara\'"),
            ("snowflake_query", r"SELECT 'o''hara\\'"),
        ] {
            let content = format!(
                "actions: {{a: {{kind: {kind}, conn_id: db, query: \"SELECT '{{{{ name }}}}'\"}}}}"
            );
            let action = resolve_from_file(&content, &[r"--var=name=o'hara\"])
                .unwrap()
                .action;
            assert!(
                format!("{action:?}").contains(&format!("{expected:?}")),
                "{action:?}"
            );
        }
    }

    #[test]
    fn action_params_are_rendered_whatever_their_names() {
        let content = "actions: {a: {kind: trino_query, conn_id: db, query: 'SELECT %(date_key)s', \
                       params: {date_key: 'k_{{ ds_nodash }}'}}}";
        let action = resolve_from_file(content, &["--logical-date=2026-07-01"])
            .unwrap()
            .action;
        assert!(format!("{action:?}").contains("k_20260701"), "{action:?}");
    }

    #[test]
    fn action_rejects_dry_run_and_ignores_other_load_settings() {
        let action = "actions: {a: {kind: trino_query, conn_id: db, query: SELECT 1}}\n";
        let config = resolve_from_file(
            &format!("{action}settings: {{sql: FROM src, threads: 3}}"),
            &[],
        )
        .unwrap();
        assert_eq!(config.runtime.resources.thread_count, 3);
        let error = resolve_from_file(&format!("{action}settings: {{dry_run: true}}"), &[])
            .err()
            .unwrap();
        assert!(error.to_string().contains("line 2: dry_run"), "{error}");
    }
}
