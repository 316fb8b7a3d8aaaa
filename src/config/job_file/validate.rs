//! Validates an entire job file, without credentials and without accessing a store.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use tablefile_reader::{Diagnostic, DiagnosticCode};

use super::interpolate::UnsetVariableError;
use super::model::{Section, SourceEntry};
use super::overrides::OverrideSet;
use super::resolve::{JobResolver, ResolvedTarget};
use super::to_options::{SourceLayer, convert_source, group_paths};
use crate::airflow::{RenderMode, validate_connection_id};
use crate::config::count_limit::parse_count_limit;
use crate::config::destination::resolve_destination;
use crate::config::incremental::resolve_incremental;
use crate::config::job::Job;
use crate::config::json::JsonObject;
use crate::config::option_group::OptionGroup;
use crate::config::options::{LoadOptions, ValidateOptions};
use crate::config::source::resolve_source;
use crate::engine::TransformStep;
use crate::error::{ErrorKind, Result};
use crate::sink::warehouse::ActionEntry;
use crate::store::StoreCredentials;

const UNSET_VARIABLE: DiagnosticCode = DiagnosticCode::new("unset_variable");

/// The contents of a valid job file, without any secret. An entry that is not fully validated has the value `None`.
#[derive(Default, Serialize)]
pub struct JobFileSummary {
    /// The value of the file's key `name`.
    pub name: Option<String>,
    /// The paths of each source.
    pub sources: IndexMap<String, Option<Vec<String>>>,
    /// The destination of each target.
    pub targets: IndexMap<String, Option<String>>,
    /// The step count of each group of transforms.
    pub transforms: IndexMap<String, Option<usize>>,
    /// The kind of each action.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub actions: IndexMap<String, Option<&'static str>>,
    /// The IDs of the Airflow connections that the file names.
    pub conn_ids: BTreeSet<String>,
    /// The jobs that `load` would run with the same flags. It is empty if they do not select a source and a target.
    #[serde(skip)]
    pub jobs: Vec<Job>,
    /// The steps of all groups of transforms.
    #[serde(skip)]
    pub steps: Vec<TransformStep>,
}

/// Validates the jobs that `params` and `flags` select, and then each entry separately.
pub fn validate_job_file(
    params: &JsonObject,
    flags: &ValidateOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<JobFileSummary> {
    let flags = LoadOptions {
        selection: flags.selection.clone(),
        templates: flags.templates.clone(),
        ..LoadOptions::default()
    };
    let resolver = JobResolver::new(
        LoadOptions::from_params(params)?,
        flags,
        RenderMode::ValidateOnly,
    )?;
    let file = resolver.file();
    let mut summary = JobFileSummary {
        name: file.job_name().map(str::to_owned),
        ..JobFileSummary::default()
    };
    let has_single_job = file.list_names(Section::Sources).len() == 1
        && file.list_names(Section::Targets).len() == 1;
    if resolver.has_selection() || has_single_job {
        summary.jobs = resolver.resolve_jobs(warnings)?;
    }

    let mut validator = EntryValidator {
        resolver: &resolver,
        summary,
        warnings,
    };
    validator.add_run_connection_ids()?;
    for name in file.list_names(Section::Sources) {
        validator.add_source(name)?;
    }
    for name in file.list_names(Section::Targets) {
        validator.add_target(name)?;
    }
    for name in file.list_names(Section::Transforms) {
        validator.add_transforms(name)?;
    }
    for name in file.list_names(Section::Actions) {
        validator.add_action(name)?;
    }
    // The IDs are printed, including those of entries that are not fully validated.
    for id in &validator.summary.conn_ids {
        validate_connection_id("a conn_id", id)?;
    }
    Ok(validator.summary)
}

/// Validates entries, and adds each to the summary.
struct EntryValidator<'a> {
    resolver: &'a JobResolver,
    summary: JobFileSummary,
    warnings: &'a mut Vec<Diagnostic>,
}

impl EntryValidator<'_> {
    fn add_run_connection_ids(&mut self) -> Result<()> {
        let settings = self.resolver.file().read_settings()?;
        let options = self.resolver.run_options();
        self.add_connection_id(
            options
                .runtime
                .aws_conn_id
                .as_deref()
                .or(settings.runtime.aws_conn_id.as_deref()),
        );
        self.add_connection_id(options.source.input.input_conn_id.as_deref());
        self.add_connection_id(options.destination.common.dest_conn_id.as_deref());
        self.add_connection_id(options.destination.table.staging_conn_id.as_deref());
        Ok(())
    }

    fn add_source(&mut self, name: &str) -> Result<()> {
        let result = self.validate_source(name);
        let jobs: Vec<_> = self
            .summary
            .jobs
            .iter()
            .filter(|job| job.source.label.as_deref() == Some(name))
            .collect();
        let paths = if jobs.is_empty() {
            self.allow_unset_variable(result)?
        } else {
            // The jobs were validated with their overrides, without which the entry may be incomplete.
            Some(
                jobs.iter()
                    .flat_map(|job| job.source.input.format_paths())
                    .collect(),
            )
        };
        self.summary.sources.insert(name.to_owned(), paths);
        Ok(())
    }

    fn add_target(&mut self, name: &str) -> Result<()> {
        let mut target_warnings = Vec::new();
        let result = self.validate_target(name, &mut target_warnings);
        let destination = match self
            .summary
            .jobs
            .iter()
            .find(|job| job.target_name.as_deref() == Some(name))
        {
            // The job was validated with its overrides, without which the entry may be incomplete.
            Some(job) => Some(job.destination.to_string()),
            None => {
                self.warnings.append(&mut target_warnings);
                self.allow_unset_variable(result)?
            }
        };
        self.summary.targets.insert(name.to_owned(), destination);
        Ok(())
    }

    fn add_transforms(&mut self, name: &str) -> Result<()> {
        let steps = self.allow_unset_variable(self.resolver.read_steps(name))?;
        self.summary
            .transforms
            .insert(name.to_owned(), steps.as_ref().map(Vec::len));
        self.summary.steps.extend(steps.unwrap_or_default());
        Ok(())
    }

    fn add_action(&mut self, name: &str) -> Result<()> {
        let result = self.validate_action(name);
        let kind = self.allow_unset_variable(result)?;
        self.summary.actions.insert(name.to_owned(), kind);
        Ok(())
    }

    /// Returns the source's paths.
    fn validate_source(&mut self, name: &str) -> Result<Vec<String>> {
        let file = self.resolver.file();
        let no_overrides = OverrideSet::default();
        let (source, mut origin) =
            file.read_entry::<SourceEntry>(Section::Sources, name, &no_overrides)?;
        self.add_connection_id(source.store.conn_id.as_deref());
        self.add_connection_id(source.input.input_conn_id.as_deref());
        let mut paths = Vec::new();
        for group in group_paths(&source) {
            let result =
                convert_source(&source, &group, &mut origin).and_then(validate_source_layer);
            paths.extend(result.map_err(|error| file.locate_error(error, &[&origin]))?);
            if let Some(route) = group.route() {
                file.read_entry::<Value>(Section::Targets, &route.target, &no_overrides)?;
                for transform_name in &route.transform {
                    self.resolver.read_steps(transform_name)?;
                }
            }
        }
        Ok(paths)
    }

    /// Returns the target's destination.
    fn validate_target(&mut self, name: &str, warnings: &mut Vec<Diagnostic>) -> Result<String> {
        let ResolvedTarget { layer, origin } =
            self.resolver.read_target(name, &OverrideSet::default())?;
        self.add_connection_id(layer.options.common.dest_conn_id.as_deref());
        self.add_connection_id(layer.options.table.staging_conn_id.as_deref());
        let result =
            resolve_destination(&layer.options, &layer.entry, warnings).and_then(|destination| {
                destination
                    .validate_local_paths()
                    .map_err(|error| error.with_setting("dest"))?;
                Ok(destination.to_string())
            });
        result.map_err(|error| self.resolver.file().locate_error(error, &[&origin]))
    }

    /// Returns the action's kind.
    fn validate_action(&mut self, name: &str) -> Result<&'static str> {
        let file = self.resolver.file();
        let (entry, origin) =
            file.read_entry::<ActionEntry>(Section::Actions, name, &OverrideSet::default())?;
        let action = entry
            .into_action()
            .map_err(|error| file.locate_error(error, &[&origin]))?;
        self.add_connection_id(action.connection.conn_id());
        Ok(action.kind)
    }

    /// An empty ID comes from an optional environment variable, and means that there is no connection.
    fn add_connection_id(&mut self, id: Option<&str>) {
        if let Some(id) = id
            && !id.is_empty()
        {
            self.summary.conn_ids.insert(id.to_owned());
        }
    }

    /// Turns an unset `${VAR}` into a warning, because an entry that the run does not use needs no variables.
    fn allow_unset_variable<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.find_source::<UnsetVariableError>().is_some() => {
                let message = format!("{error}, so this entry is not checked in full");
                self.warnings.push(Diagnostic::new(UNSET_VARIABLE, message));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Returns the layer's paths.
fn validate_source_layer(layer: SourceLayer) -> Result<Vec<String>> {
    let policy = &layer.input_policy;
    let source = resolve_source(
        &layer.options,
        None,
        policy.fail_on_missing,
        layer.entry,
        &StoreCredentials::default(),
    )?;
    // The mode is that of a target, so a source alone may have the settings of any.
    resolve_incremental(policy, policy.state.is_some())?;
    parse_count_limit("max_bad_files", policy.max_bad_files.as_deref())?;
    parse_count_limit("max_rejects", policy.max_rejects.as_deref())?;
    source
        .parse_read_options()
        .map_err(|error| error.with_kind(ErrorKind::Validation))?;
    Ok(source.input.format_paths())
}
