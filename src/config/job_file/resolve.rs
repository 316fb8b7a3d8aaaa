//! Selects a run's source, transforms and targets from a job file, and merges them with the run's own settings.

use std::collections::HashSet;

use tablefile_reader::Diagnostic;

use super::entries::JobFile;
use super::model::{Section, SourceEntry, TargetEntry};
use super::origin::EntryOrigin;
use super::overrides::OverrideSet;
use super::redirect::{OutputKind, redirect_source, redirect_target, remove_side_effects};
use super::to_options::{
    PathGroup, SourceLayer, TargetLayer, convert_source, convert_target, group_paths,
};
use crate::airflow::RenderMode;
use crate::config::job::Job;
use crate::config::merge::Combine;
use crate::config::option_group::OptionGroup;
use crate::config::options::{DestinationOptions, JobSelectionOptions, LoadOptions, QueryOptions};
use crate::engine::{Transform, TransformStep};
use crate::error::{Error, ErrorKind, Result};

/// A job file, and the settings of a run that override it.
pub struct JobResolver {
    file: JobFile,
    selection: JobSelectionOptions,
    source_overrides: OverrideSet,
    target_overrides: OverrideSet,
    /// The rendered flags over `--params`, without `selection`.
    run_options: LoadOptions,
}

/// A target that has been read and converted.
pub struct ResolvedTarget {
    pub layer: TargetLayer,
    pub origin: EntryOrigin,
}

/// The target of one of a run's jobs. The default is that of a file with no targets.
#[derive(Default)]
struct RunTarget {
    layer: TargetLayer,
    origin: Option<EntryOrigin>,
    is_redirected: bool,
}

impl JobResolver {
    /// Opens the job file that `params` or `flags` name, and renders `flags`.
    pub fn new(mut params: LoadOptions, mut flags: LoadOptions, mode: RenderMode) -> Result<Self> {
        let lower = std::mem::take(&mut params.selection);
        let upper = std::mem::take(&mut flags.selection);
        let source_overrides = OverrideSet::new(
            "source_set",
            lower.source_set.as_deref(),
            upper.source_set.as_deref(),
        )?
        .with_sdk_overrides(lower.source_overrides.as_ref());
        let target_overrides = OverrideSet::new(
            "target_set",
            lower.target_set.as_deref(),
            upper.target_set.as_deref(),
        )?
        .with_sdk_overrides(lower.target_overrides.as_ref());
        let selection = upper.combine_over(lower);
        let template_options = flags
            .templates
            .clone()
            .combine_over(params.templates.clone());
        let file = JobFile::from_setting(selection.config.as_ref(), template_options, mode)?;
        flags.render_templates(file.templates())?;
        Ok(Self {
            file,
            selection,
            source_overrides,
            target_overrides,
            run_options: flags.combine_over(params),
        })
    }

    pub fn file(&self) -> &JobFile {
        &self.file
    }

    pub fn run_options(&self) -> &LoadOptions {
        &self.run_options
    }

    /// Whether the run names or overrides a source or a target.
    pub fn has_selection(&self) -> bool {
        self.selection.source.is_some()
            || self.selection.source_set.is_some()
            || self.selection.source_overrides.is_some()
            || self.has_target_selection()
    }

    /// Returns one job for the source's unrouted paths, and one for each routed path.
    pub fn resolve_jobs(&self, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Job>> {
        let (source_name, source, mut source_origin) = self.read_source()?;
        let mut groups = group_paths(&source);
        let selected_target = if self.is_read_only() {
            self.retain_read_group(source_name, &mut groups)?;
            None
        } else {
            self.select_target(source_name, &mut groups)?
        };

        let mut jobs = Vec::new();
        for group in &groups {
            let target = self.read_run_target(group, selected_target)?;
            let steps = self.collect_steps(group)?;
            let source_layer = convert_source(&source, group, &mut source_origin)
                .map_err(|error| self.file.locate_error(error, &[&source_origin]))?;
            let job = self
                .build_job(source_name, source_layer, &target, steps, warnings)
                .map_err(|error| {
                    self.locate_job_error(error, &source_origin, target.origin.as_ref())
                })?;
            jobs.push(job);
        }
        validate_distinct_outputs(&jobs).map_err(|error| {
            error.with_context(
                self.file
                    .format_location(&source_origin, &["paths".to_owned()]),
            )
        })?;
        Ok(jobs)
    }

    /// The name and the settings of each target that the run writes, with the run's own settings applied.
    pub fn resolve_targets(&self) -> Result<Vec<(String, TargetLayer)>> {
        let (source_name, source, _) = self.read_source()?;
        let mut groups = group_paths(&source);
        let selected_target = self.select_target(source_name, &mut groups)?;
        let mut targets = Vec::new();
        for group in &groups {
            let mut layer = self.read_run_target(group, selected_target)?.layer;
            layer.options = self
                .run_options
                .destination
                .clone()
                .combine_over(layer.options);
            targets.push((layer.entry.name.clone().unwrap_or_default(), layer));
        }
        Ok(targets)
    }

    /// Reads and converts the target `name`.
    pub fn read_target(&self, name: &str, overrides: &OverrideSet) -> Result<ResolvedTarget> {
        let (target, mut origin) =
            self.file
                .read_entry::<TargetEntry>(Section::Targets, name, overrides)?;
        let layer = convert_target(target, name, &mut origin)
            .map_err(|error| self.file.locate_error(error, &[&origin]))?;
        Ok(ResolvedTarget { layer, origin })
    }

    /// Reads the group of transforms `name`.
    pub fn read_steps(&self, name: &str) -> Result<Vec<TransformStep>> {
        let (transforms, origin) = self.file.read_entry::<Vec<Transform>>(
            Section::Transforms,
            name,
            &OverrideSet::default(),
        )?;
        let mut steps = Vec::new();
        for (index, transform) in transforms.into_iter().enumerate() {
            let location = self.file.format_location(&origin, &[index.to_string()]);
            steps.push(TransformStep {
                label: format!("{location}: transform {name:?}"),
                transform,
            });
        }
        Ok(steps)
    }

    /// Whether the run only returns rows, and so ignores the file's targets and all else that a load writes.
    fn is_read_only(&self) -> bool {
        self.run_options.destination.is_arrow_stream()
    }

    /// Keeps the one group that a read-only run reads: that which goes to the run's target.
    fn retain_read_group(&self, source_name: &str, groups: &mut Vec<PathGroup<'_>>) -> Result<()> {
        let targets: Vec<_> = groups
            .iter()
            .filter_map(PathGroup::route)
            .map(|route| route.target.as_str())
            .collect();
        if let Some(name) = self.selection.target.as_deref() {
            let routed_name = targets.contains(&name).then_some(name);
            groups.retain(|group| group.route().map(|route| route.target.as_str()) == routed_name);
        }
        if groups.len() == 1 {
            return Ok(());
        }
        let message = format!(
            "the paths of the source {source_name:?} go to the targets {}",
            targets.join(", ")
        );
        Err(Error::validation_error(message)
            .with_hint("select the path to read by its target, with --target"))
    }

    fn read_source(&self) -> Result<(&str, SourceEntry, EntryOrigin)> {
        let name = self
            .file
            .select_name(Section::Sources, self.selection.source.as_deref())?;
        let (source, origin) =
            self.file
                .read_entry(Section::Sources, name, &self.source_overrides)?;
        Ok((name, source, origin))
    }

    /// Reads the target of `group`, without the settings that do not apply if the run redirects it.
    fn read_run_target(
        &self,
        group: &PathGroup<'_>,
        selected_target: Option<&str>,
    ) -> Result<RunTarget> {
        if self.is_read_only() {
            return Ok(RunTarget {
                is_redirected: true,
                ..RunTarget::default()
            });
        }
        let route_target = group.route().map(|route| route.target.as_str());
        let Some(name) = route_target.or(selected_target) else {
            return Ok(RunTarget::default());
        };
        let run_destination = &self.run_options.destination;
        let output_kind = OutputKind::from_options(run_destination);
        // The entry is not read, so that the run needs none of the database's variables.
        if output_kind.is_some() && self.file.is_table_target(name) {
            return Ok(RunTarget {
                is_redirected: true,
                ..RunTarget::default()
            });
        }
        let ResolvedTarget { mut layer, origin } = if Some(name) == selected_target {
            self.read_target(name, &self.target_overrides)?
        } else {
            self.read_target(name, &OverrideSet::default())?
        };
        let is_redirected = output_kind.is_some_and(|kind| kind.is_redirect_of(&layer));
        if is_redirected {
            layer = redirect_target(layer, run_destination);
        }
        Ok(RunTarget {
            layer,
            origin: Some(origin),
            is_redirected,
        })
    }

    fn has_target_selection(&self) -> bool {
        self.selection.target.is_some()
            || self.selection.target_set.is_some()
            || self.selection.target_overrides.is_some()
    }

    /// Returns the name of the run's target, if it needs or names one. If all paths are routed, only the groups for that
    /// target are kept.
    fn select_target(
        &self,
        source_name: &str,
        groups: &mut Vec<PathGroup<'_>>,
    ) -> Result<Option<&str>> {
        let has_unrouted_paths = groups.iter().any(|group| group.route().is_none());
        let DestinationOptions { common, files, .. } = &self.run_options.destination;
        let has_destination =
            common.dest.is_some() || files.dest_file.is_some() || files.dest_bucket.is_some();
        // A file with no targets can be used with a destination from the flags.
        let uses_run_destination =
            has_destination && self.file.list_names(Section::Targets).is_empty();
        let needs_target = has_unrouted_paths && !uses_run_destination;
        if !needs_target && !self.has_target_selection() {
            return Ok(None);
        }
        let name = self
            .file
            .select_name(Section::Targets, self.selection.target.as_deref())?;
        if !has_unrouted_paths {
            groups.retain(|group| group.route().is_some_and(|route| route.target == name));
            if groups.is_empty() {
                return Err(Error::validation_error(format!(
                    "no path of the source {source_name:?} goes to {name:?}"
                )));
            }
        }
        Ok(Some(name))
    }

    fn collect_steps(&self, group: &PathGroup<'_>) -> Result<Vec<TransformStep>> {
        let route_names = group.route().into_iter().flat_map(|route| &route.transform);
        let mut steps = Vec::new();
        for name in self.selection.transform.iter().flatten().chain(route_names) {
            steps.extend(self.read_steps(name)?);
        }
        Ok(steps)
    }

    fn build_job(
        &self,
        source_name: &str,
        mut source: SourceLayer,
        target: &RunTarget,
        steps: Vec<TransformStep>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Job> {
        let mut settings = self.file.read_settings()?;
        if target.is_redirected && redirect_source(&mut source, &self.run_options) {
            settings.runtime.aws_conn_id = None;
        }
        let mut file_options = LoadOptions {
            selection: JobSelectionOptions {
                source: Some(source_name.to_owned()),
                ..JobSelectionOptions::default()
            },
            source: source.options,
            input_policy: source.input_policy,
            query: QueryOptions {
                steps: Some(steps),
                ..settings.query
            },
            destination: target.layer.options.clone(),
            result: settings.result,
            runtime: settings.runtime,
            ..LoadOptions::default()
        };
        if self.is_read_only() {
            file_options.result.dry_run = None;
            file_options.result.offline = None;
        } else if target.is_redirected && file_options.input_policy.state.is_some() {
            tracing::info!(
                "the run has another kind of destination than the job file, so it does not use that file's state"
            );
        }
        if target.is_redirected {
            remove_side_effects(&mut file_options);
        }
        let options = self.run_options.clone().combine_over(file_options);
        let job = Job::from_options(
            &options,
            source.entry,
            target.layer.entry.clone(),
            self.file.templates(),
            warnings,
        )?;
        // A run checks these later, but only here can their errors name a line.
        job.destination
            .validate_local_paths()
            .map_err(|error| error.with_setting("dest"))?;
        job.source
            .parse_read_options()
            .map_err(|error| error.with_kind(ErrorKind::Validation))?;
        Ok(job)
    }

    /// Prefixes `error` with the line of its setting, unless a flag or `--params` provided that setting.
    fn locate_job_error(
        &self,
        error: Error,
        source: &EntryOrigin,
        target: Option<&EntryOrigin>,
    ) -> Error {
        let Some(key) = error
            .setting()
            .and_then(|setting| setting.split('.').next())
        else {
            return error;
        };
        if self.run_options.list_provided_keys().contains(&key) {
            return error;
        }
        let mut origins = Vec::new();
        if !DestinationOptions::list_keys().contains(&key) {
            origins.push(source);
        }
        origins.extend(target);
        self.file.locate_error(error, &origins)
    }
}

/// Rejects jobs of one run that would overwrite each other's output.
fn validate_distinct_outputs(jobs: &[Job]) -> Result<()> {
    let mut outputs = HashSet::new();
    for job in jobs {
        let state = job
            .incremental
            .as_ref()
            .map(|incremental| &incremental.state);
        let side_outputs = job.rejects.iter().chain(state).map(ToString::to_string);
        for output in side_outputs.chain([job.destination.to_string()]) {
            if outputs.contains(&output) {
                return Err(Error::validation_error(format!("two paths would both write {output}")).with_hint(
                    "give each entry of paths its own target, state and rejects; a glob reads several files as one",
                ));
            }
            outputs.insert(output);
        }
    }
    Ok(())
}
