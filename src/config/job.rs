//! One validated load, and its construction from merged options.

use std::sync::Arc;

use jiff::Timestamp;
use tablefile_reader::{Diagnostic, OriginColumn, ReadOptions};

use super::count_limit::{CountLimit, parse_count_limit};
use super::destination::{
    TargetEntryConfig, is_sync_mode, resolve_destination, resolve_output_credentials,
};
use super::incremental::{parse_time_setting, resolve_incremental};
use super::loader_options::move_parsing_options;
use super::options::LoadOptions;
use super::query::resolve_query;
use super::runtime::resolve_runtime;
use super::source::{SourceConfig, SourceEntryConfig, resolve_source};
use super::values::{parse_output_file, setting_error};
use super::warning_policy::WarningPolicy;
use crate::airflow::{RenderTarget, TemplateContext};
use crate::engine::{QueryConfig, find_run_time_function};
use crate::error::{Error, Result};
use crate::incremental::{IncrementalConfig, IncrementalJob};
use crate::runtime::{RunContext, RuntimeConfig};
use crate::sink::{Destination, Shard};
use crate::store::{Location, StoreCredentials};

/// One source, one query and one destination.
#[derive(Debug, Clone)]
pub struct Job {
    /// The files to read.
    pub source: SourceConfig,
    /// The SQL to run on them.
    pub query: QueryConfig,
    /// Where the query's result is written.
    pub destination: Destination,
    /// The job file's name for the destination.
    pub target_name: Option<String>,
    /// The credentials for all files that the job writes.
    pub output_credentials: StoreCredentials,
    /// Set if only new files are loaded.
    pub incremental: Option<IncrementalConfig>,
    /// Set if other runs load the rest of the files.
    pub shard: Option<Shard>,
    /// The file for rejected rows.
    pub rejects: Option<Location>,
    /// The limit on rejected rows.
    pub max_rejects: Option<CountLimit>,
    /// The limit on inputs that cannot be read.
    pub max_bad_files: Option<CountLimit>,
    /// The warnings that fail the run.
    pub warning_policy: WarningPolicy,
    /// Whether the SQL or the name of the output files has the run's date or id.
    uses_run_date: bool,
    /// Whether a result with no rows is an error.
    pub fail_on_empty: bool,
    /// Whether the run is skipped if there is no input or no result row.
    pub skip_on_empty: bool,
    /// Whether the run stops before it publishes.
    pub dry_run: bool,
    /// If set, the result names the files that were written before this time with the same bytes.
    pub announced_until: Option<Timestamp>,
    /// Whether a dry run only counts its rows, with no access to the destination.
    pub is_offline: bool,
    /// A file that also receives the result line.
    pub xcom_file: Option<Location>,
    /// The default credentials, the time zone and the resource limits.
    pub runtime: RuntimeConfig,
}

impl Job {
    /// Validates the merged and rendered `options`. `templates` renders the content of `sql_file`.
    pub(super) fn from_options(
        options: &LoadOptions,
        source_entry: SourceEntryConfig,
        target_entry: TargetEntryConfig,
        templates: &TemplateContext,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self> {
        let options = &move_parsing_options(options.clone())?;
        let policy = &options.input_policy;
        let query = resolve_query(&options.query, &options.destination, templates)?;
        let destination = resolve_destination(&options.destination, &target_entry, warnings)?;
        let runtime = resolve_runtime(&options.runtime)?;
        let output_credentials = resolve_output_credentials(
            &options.destination,
            &target_entry,
            &destination,
            &runtime.credentials,
        )?;
        let sql_run_date = find_run_date(&query, options, templates);
        let label = options.selection.source.clone();
        let mut job = Self {
            source: resolve_source(
                &options.source,
                label,
                policy.fail_on_missing,
                source_entry,
                &runtime.credentials,
            )?,
            query,
            destination,
            target_name: target_entry.name,
            output_credentials,
            incremental: resolve_incremental(policy, is_sync_mode(&options.destination))?,
            shard: options
                .destination
                .common
                .shard
                .as_deref()
                .map(parse_shard)
                .transpose()?,
            rejects: parse_output_file("rejects", policy.rejects.as_deref())?,
            max_rejects: parse_count_limit("max_rejects", policy.max_rejects.as_deref())?,
            max_bad_files: parse_count_limit("max_bad_files", policy.max_bad_files.as_deref())?,
            warning_policy: WarningPolicy::from_entries(
                options
                    .result
                    .fail_on_warning
                    .as_deref()
                    .unwrap_or_default(),
            )?,
            uses_run_date: sql_run_date.is_some()
                || templates
                    .find_run_variable(RenderTarget::Filename)
                    .is_some(),
            fail_on_empty: options.result.fail_on_empty.unwrap_or(false),
            skip_on_empty: options.result.skip_on_empty.unwrap_or(false),
            dry_run: options.result.dry_run.unwrap_or(false),
            announced_until: parse_time_setting(
                "announced_until",
                options.templates.operator.announced_until.as_deref(),
            )?,
            is_offline: options.result.offline.unwrap_or(false),
            xcom_file: parse_output_file("xcom_file", options.result.xcom_file.as_deref())?,
            runtime,
        };
        job.validate_combinations()?;
        if let Some(name) = sql_run_date.filter(|_| job.is_sync()) {
            return Err(Error::validation_error(format!(
                "mode is sync, and the SQL uses {name}, so a rebuild would give earlier inputs other rows"
            ))
            .with_hint("take the date from each file's name, with read_options.filename_columns, or from its rows")
            .with_setting("mode"));
        }
        if let Some(shard) = job.shard {
            job.tag_outputs(&shard.file_tag());
            // `merge` needs a result from every shard.
            job.skip_on_empty = false;
        }
        Ok(job)
    }

    /// Inserts `tag` into the names of the output files, to distinguish them from those of other runs.
    pub fn tag_outputs(&mut self, tag: &str) {
        self.destination.tag_files(tag);
        self.rejects = self.rejects.as_ref().map(|file| file.with_tag(tag));
    }

    /// Whether an invalid row is rejected instead of failing the run.
    pub fn rejects_bad_rows(&self) -> bool {
        self.rejects.is_some() || self.max_rejects.is_some()
    }

    /// Whether inputs are deleted after they are loaded.
    pub fn purges_inputs(&self) -> bool {
        self.incremental
            .as_ref()
            .is_some_and(|incremental| incremental.purge)
    }

    /// Whether `purge` also deletes a workbook of which some sheets are not read.
    pub fn purges_unread_sheets(&self) -> bool {
        self.incremental
            .as_ref()
            .is_some_and(|incremental| incremental.purges_unread_sheets)
    }

    /// Whether the result may depend on an input's name or modification time, when it is read with `options`.
    pub fn uses_file_origin(&self, options: &ReadOptions) -> bool {
        let latest_by = self
            .query
            .latest_by
            .as_deref()
            .unwrap_or_default()
            .to_ascii_lowercase();
        options.columns.row_origin
            || options.columns.file_column.is_some()
            || options.columns.hive_partitioning
            || options.filename.filename_columns.is_some()
            || [OriginColumn::File, OriginColumn::Modified]
                .iter()
                .any(|column| latest_by.contains(column.name()))
    }

    /// Whether a file is left out if one with the same bytes is loaded, which would give the same rows.
    pub fn skips_duplicate_files(&self, options: &ReadOptions) -> bool {
        let is_allowed = self
            .incremental
            .as_ref()
            .is_none_or(|incremental| incremental.allow_duplicate_files);
        (self.is_sync() || self.destination.is_append())
            && !is_allowed
            && !self.uses_run_date
            && !self.uses_file_origin(options)
    }

    /// The parts of the job that its state needs. `None` if it has none.
    pub fn to_incremental_job<'a>(
        &'a self,
        context: &'a Arc<RunContext>,
    ) -> Option<IncrementalJob<'a>> {
        Some(IncrementalJob {
            config: self.incremental.as_ref()?,
            input: &self.source.input,
            destination: &self.destination,
            credentials: &self.output_credentials,
            dry_run: self.dry_run,
            context,
        })
    }

    /// Validates the local paths and the credentials of the outputs, which may change after the job is resolved.
    pub fn validate_outputs(&self) -> Result<()> {
        self.destination.validate_local_paths()?;
        if self.is_offline {
            return Ok(());
        }
        self.output_credentials.validate()
    }

    fn is_sync(&self) -> bool {
        self.incremental
            .as_ref()
            .is_some_and(|incremental| incremental.sync.is_some())
    }

    /// The files that the job writes in addition to its result.
    pub fn list_side_outputs(&self) -> impl Iterator<Item = &Location> {
        let state = self
            .incremental
            .as_ref()
            .map(|incremental| &incremental.state);
        self.rejects.iter().chain(&self.xcom_file).chain(state)
    }

    fn validate_combinations(&self) -> Result<()> {
        if self.fail_on_empty && self.skip_on_empty {
            return Err(setting_error(
                "fail_on_empty",
                "and skip_on_empty cannot both be set",
            ));
        }
        if self.is_offline && (!self.dry_run || self.incremental.is_some()) {
            return Err(setting_error("offline", "needs dry_run, and no state"));
        }
        if self.shard.is_some() {
            self.validate_shard()?;
        }
        if self.source.input.reads_stdin() && self.incremental.is_some() {
            return Err(
                setting_error("state", "cannot record the input -, standard input")
                    .with_hint("write the input to a file, and load that"),
            );
        }
        let is_stdout = matches!(self.destination, Destination::Stdout(_));
        if self.purges_inputs() && is_stdout {
            return Err(setting_error(
                "purge",
                "cannot be set when dest is -, because the run cannot verify that the rows were stored",
            ));
        }
        if self.purges_inputs()
            && self
                .source
                .input
                .paths
                .locations()
                .iter()
                .any(Location::is_mailbox)
        {
            return Err(
                setting_error("purge", "cannot be set for a mailbox, which is only read")
                    .with_hint("remove purge: with state, each message is loaded once"),
            );
        }
        if self.is_sync() && is_stdout {
            return Err(setting_error("mode", "cannot be sync when dest is -"));
        }
        if self.is_sync() {
            return Ok(());
        }
        if self.query.latest_by.is_some() && (self.incremental.is_some() || self.shard.is_some()) {
            return Err(
                setting_error("latest_by", "would compare only one run's files")
                    .with_hint("set mode to sync, and no shard"),
            );
        }
        self.destination.validate_mode(self.incremental.is_some())
    }

    fn validate_shard(&self) -> Result<()> {
        if self.incremental.is_some() {
            return Err(setting_error("shard", "and state cannot both be set"));
        }
        if !self.query.unique.is_empty() {
            return Err(setting_error("unique", "would check only one shard's rows"));
        }
        if self.fail_on_empty {
            return Err(setting_error(
                "fail_on_empty",
                "would check only one shard's rows",
            ));
        }
        if !matches!(self.destination, Destination::Files(_)) {
            return Err(setting_error(
                "shard",
                "needs a directory of files as its destination",
            ));
        }
        Ok(())
    }
}

/// The variable or the function through which the SQL depends on the run's date or id.
fn find_run_date(
    query: &QueryConfig,
    options: &LoadOptions,
    templates: &TemplateContext,
) -> Option<String> {
    let is_rendered_by_airflow = options.templates.operator.sql_uses_run_date == Some(true);
    let name = templates
        .find_run_variable(RenderTarget::Sql)
        .or_else(|| query.list_sql().find_map(find_run_time_function));
    name.map(|name| format!("{name}, the run's date or id"))
        .or_else(|| is_rendered_by_airflow.then(|| "the run's date or id".to_owned()))
}

fn parse_shard(text: &str) -> Result<Shard> {
    Shard::try_from(text.to_owned()).map_err(|_| {
        setting_error(
            "shard",
            format!("must be NUMBER/COUNT, such as \"3/8\", not {text:?}"),
        )
    })
}
