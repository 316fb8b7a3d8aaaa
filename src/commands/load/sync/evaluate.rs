//! Computes the partitions that a `sync` run may change: from the inputs that affect them if that gives what all
//! inputs would, and else from all.

use std::collections::{BTreeSet, HashSet};

use tablefile_reader::is_same_name;

use super::input_cache::InputCache;
use crate::commands::load::logging::log_files;
use crate::commands::load::rejects::Rejects;
use crate::commands::load::staged_job::StagedOutput;
use crate::config::Job;
use crate::engine::{
    BackgroundEngine, BoundQuery, NullPartitionValue, PartitionValues, PreparedQuery,
    QueryAnalysis, QueryScope, RowOrder, SourceTable,
};
use crate::error::{Error, ErrorKind, Result, report_warnings};
use crate::incremental::sync::{
    DestinationDiff, Evaluation, InputChanges, OutputChanges, SyncTracker,
};
use crate::load_result::RowCounts;
use crate::runtime::RunContext;
use crate::sink::{Destination, RecreatePolicy, Staged, SyncRequest, SyncSink};

const PROGRAM_VERSION: &str = env!("CARGO_PKG_VERSION");

type PartitionSet = BTreeSet<PartitionValues>;

/// What a run knows once its new inputs are in the state.
pub struct Evaluator<'a, 'job> {
    pub job: &'a Job,
    /// The digest of the settings that decide the result.
    pub definition: String,
    pub is_reload: bool,
    pub changes: InputChanges,
    pub diff: DestinationDiff,
    pub inputs: InputCache<'a>,
    pub tracker: &'a mut SyncTracker<'job>,
    pub sink: &'a dyn SyncSink,
    pub context: &'a RunContext,
}

/// The changes that a sink has staged, and all partitions of the result that it compared.
struct StagedChanges {
    staged: Box<dyn Staged>,
    changes: OutputChanges,
    result_partitions: PartitionSet,
}

impl Evaluator<'_, '_> {
    /// Stages what differs from the destination. `None` if nothing can. `engine` has no registered table.
    pub fn stage_changes(mut self, engine: BackgroundEngine) -> Result<Option<StagedOutput>> {
        self.evaluate_changes(engine)
            .map_err(|error| self.name_inputs_without_partition_column(error))
    }

    /// If `error` is about a NULL partition value, points at a changed input that lacks the column. Excluding its rows
    /// with WHERE would delete those of its earlier version.
    fn name_inputs_without_partition_column(&self, error: Error) -> Error {
        let Some(NullPartitionValue { column_name }) = error.find_source() else {
            return error;
        };
        // A column that the query computes is missing from every input.
        let is_source_column = self.tracker.evaluation().is_some_and(|evaluation| {
            let mut columns = evaluation.source_columns.iter();
            columns.any(|column| is_same_name(&column.name, column_name))
        });
        let names: Vec<_> = self
            .changes
            .changed_keys
            .iter()
            .filter(|key| self.inputs.is_missing_column(key, column_name))
            .map(|key| self.tracker.inputs()[key].to_string())
            .collect();
        if !is_source_column || names.is_empty() {
            return error;
        }
        let detail = format!("there is no column {column_name:?} in {}", names.join(", "));
        error.with_detail(detail).with_hint(
            "get that file again, because its export may have failed; excluding its rows with WHERE also deletes those of its earlier version",
        )
    }

    fn evaluate_changes(&mut self, mut engine: BackgroundEngine) -> Result<Option<StagedOutput>> {
        let has_changes = !self.changes.changed_keys.is_empty()
            || self.changes.has_removals
            || self.diff.list_stale_partitions().next().is_some();
        if !has_changes && self.tracker.inputs().is_empty() {
            return Ok(None);
        }
        let current = self.tracker.evaluation().filter(|evaluation| {
            evaluation.definition == self.definition
                && evaluation.program_version == PROGRAM_VERSION
        });
        let is_rebuild = self.is_reload || self.tracker.has_pending_redefinition();
        let current = current
            .filter(|evaluation| !evaluation.reads_other_data && !is_rebuild)
            .cloned();
        if current.is_some() && !has_changes {
            return Ok(None);
        }
        engine.wait_until_open()?.validate_query(&self.job.query)?;
        if let Some(evaluation) = current.filter(|evaluation| evaluation.is_partition_local) {
            if let Some(output) = self.stage_affected_partitions(&evaluation, engine)? {
                return Ok(Some(output));
            }
            tracing::info!("the changed inputs may change how others are read, so all are read");
            engine = BackgroundEngine::start_opening(self.context)?;
        }
        self.stage_all_partitions(engine).map(Some)
    }

    /// `None` if the result could differ from that of all inputs.
    fn stage_affected_partitions(
        &mut self,
        evaluation: &Evaluation,
        mut first_engine: BackgroundEngine,
    ) -> Result<Option<StagedOutput>> {
        // An engine runs the job's setup statements once.
        let mut engine = BackgroundEngine::start_opening(self.context)?;
        let changed_keys = self.changes.changed_keys.clone();
        self.inputs
            .read_copies(&changed_keys, self.tracker, &mut first_engine)?;
        if self.tracker.has_evidence_changed() {
            return Ok(None);
        }
        let Some((_, table)) = self.register_with_deciding_inputs(
            changed_keys.clone(),
            evaluation,
            &mut first_engine,
        )?
        else {
            return Ok(None);
        };
        let prepared =
            first_engine
                .wait_until_open()?
                .prepare_query(&self.job.query, &table, self.context)?;
        let Some(mut affected) =
            self.record_partitions(&prepared, &prepared.analyze_query()?, &changed_keys)?
        else {
            return Ok(None);
        };
        affected.extend(
            self.changes
                .outdated_partitions
                .iter()
                .chain(self.diff.list_stale_partitions())
                .cloned(),
        );

        let mut keys = self.tracker.list_loaded_keys();
        keys.retain(|key| {
            changed_keys.contains(key)
                || !self.tracker.inputs()[key].partitions.is_disjoint(&affected)
        });
        let Some((keys, table)) =
            self.register_with_deciding_inputs(keys, evaluation, &mut engine)?
        else {
            return Ok(None);
        };
        let rejects = self.report_reading(&table, &keys, &changed_keys)?;
        let prepared =
            engine
                .wait_until_open()?
                .prepare_query(&self.job.query, &table, self.context)?;
        let query = prepared.bind_query(Some(&affected))?;
        let staged = self.stage_result(Some(&query), Some(&affected), RecreatePolicy::Never)?;
        Ok(Some(self.finish_output(
            staged, None, &table, &keys, rejects, engine,
        )))
    }

    /// Makes `src` of the inputs with `keys` and of those that decide how they are read. Returns the keys of all of
    /// them, or `None` if `src` is not that of `evaluation`.
    fn register_with_deciding_inputs(
        &mut self,
        keys: BTreeSet<String>,
        evaluation: &Evaluation,
        engine: &mut BackgroundEngine,
    ) -> Result<Option<(BTreeSet<String>, SourceTable)>> {
        let keys = self
            .tracker
            .add_deciding_keys(keys, &evaluation.source_columns);
        let table = match self.inputs.register_inputs(&keys, self.tracker, engine) {
            // Other inputs may resolve the error. If not, reading all of them reports it.
            Err(error) if error.kind() == ErrorKind::Read => return Ok(None),
            result => result?,
        };
        let is_same = table.row_count() > 0 && table.columns() == evaluation.source_columns;
        Ok(is_same.then_some((keys, table)))
    }

    fn stage_all_partitions(&mut self, mut engine: BackgroundEngine) -> Result<StagedOutput> {
        let keys = self.tracker.list_loaded_keys();
        let table = self
            .inputs
            .register_inputs(&keys, self.tracker, &mut engine)?;
        let previous = self.tracker.evaluation().cloned();
        let is_redefined = previous
            .as_ref()
            .is_some_and(|previous| previous.definition != self.definition);
        let new_keys = if is_redefined || self.is_reload {
            keys.clone()
        } else {
            self.changes.changed_keys.clone()
        };
        let rejects = self.report_reading(&table, &keys, &new_keys)?;
        let mut evaluation = Evaluation {
            definition: self.definition.clone(),
            program_version: PROGRAM_VERSION.to_owned(),
            source_columns: table.columns(),
            // With no rows the query does not run, and a table keeps its columns.
            result_columns: previous
                .as_ref()
                .map(|previous| previous.result_columns.clone())
                .unwrap_or_default(),
            ..Evaluation::default()
        };
        if table.row_count() == 0 {
            engine
                .wait_until_open()?
                .validate_empty_result(&self.job.query)?;
            let staged = self.stage_result(None, None, RecreatePolicy::Never)?;
            return Ok(self.finish_output(
                staged,
                Some(evaluation),
                &table,
                &keys,
                rejects,
                engine,
            ));
        }

        let prepared =
            engine
                .wait_until_open()?
                .prepare_query(&self.job.query, &table, self.context)?;
        let analysis = prepared.analyze_query()?;
        let reachable = self.record_partitions(&prepared, &analysis, &keys)?;
        let query = prepared.bind_query(None)?;
        let has_other_columns =
            !evaluation.result_columns.is_empty() && evaluation.result_columns != query.columns();
        let recreate_policy = if self.is_reload
            || self.tracker.has_pending_rewrite()
            || (has_other_columns && is_redefined)
        {
            RecreatePolicy::Always
        } else if has_other_columns {
            RecreatePolicy::UnlessInferred
        } else {
            RecreatePolicy::Never
        };
        let staged = self.stage_result(Some(&query), None, recreate_policy)?;
        evaluation.result_columns = query.columns().to_vec();
        evaluation.reads_other_data = analysis.reads_other_data;
        // A table may write a partition's value differently from the query, as 1 for 1.0.
        evaluation.is_partition_local =
            reachable.is_some_and(|reachable| reachable.is_superset(&staged.result_partitions));
        Ok(self.finish_output(staged, Some(evaluation), &table, &keys, rejects, engine))
    }

    /// Records the partitions that each input with one of `keys` can affect, and returns all of them. `None` if any
    /// input can affect any partition.
    fn record_partitions(
        &mut self,
        prepared: &PreparedQuery<'_>,
        analysis: &QueryAnalysis,
        keys: &BTreeSet<String>,
    ) -> Result<Option<PartitionSet>> {
        if let Some(reason) = self.find_global_dependency(prepared, analysis)? {
            tracing::info!("each change reads all inputs, because {reason}");
            return Ok(None);
        }
        let names = self.list_file_names(keys);
        let file_partitions =
            match prepared.find_file_partitions(analysis, |name| names.contains(name)) {
                Ok(partitions) => partitions,
                Err(error) if error.kind() == ErrorKind::Infrastructure => return Err(error),
                // The query may filter out the rows that fail here. If not, running it reports the error.
                Err(error) => {
                    tracing::debug!("the partitions of each input are unknown: {error}");
                    return Ok(None);
                }
            };
        for key in keys {
            let files = &self.inputs.get_input(key).extracted.files;
            let partitions = files
                .iter()
                .filter_map(|file| file_partitions.get(&file.name))
                .flatten();
            self.tracker
                .set_partitions(key, partitions.cloned().collect());
        }
        Ok(Some(file_partitions.into_values().flatten().collect()))
    }

    /// Why a partition cannot be computed and checked from its own inputs alone.
    fn find_global_dependency(
        &self,
        prepared: &PreparedQuery<'_>,
        analysis: &QueryAnalysis,
    ) -> Result<Option<String>> {
        let query = &self.job.query;
        let mut unique_keys = query.unique.clone();
        let mut keeps_query_order = query.order == RowOrder::Query;
        if let Destination::Table(table) = &self.job.destination {
            let primary_key = table.columns.iter().filter(|column| column.primary_key);
            unique_keys.push(primary_key.map(|column| column.name.clone()).collect());
            keeps_query_order = false;
        }
        let spans_partitions = |key: &&Vec<String>| {
            !key.is_empty()
                && !query
                    .partition_by
                    .iter()
                    .all(|name| key.iter().any(|column| is_same_name(column, name)))
        };
        Ok(if query.partition_by.is_empty() {
            Some("partition_by is not set".to_owned())
        } else if let QueryScope::Global(dependency) = analysis.scope
            && query.latest_by.is_none()
        {
            Some(format!(
                "the query {dependency}, which may combine rows of several partitions"
            ))
        } else if analysis.is_volatile || analysis.reads_other_data {
            Some("the query's result does not depend on its inputs alone".to_owned())
        } else if keeps_query_order {
            Some("order is query".to_owned())
        } else if let Some(key) = unique_keys.iter().find(spans_partitions) {
            Some(format!(
                "the unique key {key:?} lacks a partition_by column"
            ))
        } else {
            prepared
                .find_global_check()?
                .map(|condition| format!("the check {condition:?} is about all rows"))
        })
    }

    /// Logs what was read from the inputs with `new_keys`, and enforces the limit on their rejected rows.
    fn report_reading(
        &mut self,
        table: &SourceTable,
        keys: &BTreeSet<String>,
        new_keys: &BTreeSet<String>,
    ) -> Result<Rejects> {
        let names = self.list_file_names(new_keys);
        let codes: HashSet<_> = new_keys
            .iter()
            .flat_map(|key| &self.inputs.get_input(key).warning_codes)
            .collect();
        log_files(table, &|name| names.contains(name), &|warning| {
            codes.contains(&warning.code)
        });
        let rejects = Rejects::from_files(table, &|name| names.contains(name));
        rejects.enforce_limit(self.job, self.context)?;
        if self.job.purges_inputs() {
            self.inputs.record_purgeable_inputs(
                table,
                keys,
                self.job.purges_unread_sheets(),
                self.tracker,
            )?;
        }
        Ok(rejects)
    }

    fn list_file_names(&self, keys: &BTreeSet<String>) -> HashSet<String> {
        let files = keys
            .iter()
            .flat_map(|key| &self.inputs.get_input(key).extracted.files);
        files.map(|file| file.name.clone()).collect()
    }

    /// `query` has all rows of the partitions in `scope`, or of all partitions.
    fn stage_result(
        &self,
        query: Option<&BoundQuery<'_>>,
        scope: Option<&PartitionSet>,
        recreate_policy: RecreatePolicy,
    ) -> Result<StagedChanges> {
        let mut changes = OutputChanges::default();
        let mut result_partitions = PartitionSet::new();
        let mut warnings = Vec::new();
        let request = SyncRequest {
            query,
            foreign_partitions: self.diff.foreign_partitions(),
            recreate_policy,
            is_reload: self.is_reload,
            plan_changes: &mut |result, rewrites_all| {
                result_partitions.extend(result.iter().map(|partition| partition.values.clone()));
                let (sink_changes, output_changes) =
                    self.diff.plan_changes(result, scope, rewrites_all)?;
                changes = output_changes;
                Ok(sink_changes)
            },
        };
        let staged = self.sink.stage_changes(request, &mut warnings);
        report_warnings(&warnings);
        Ok(StagedChanges {
            staged: staged?,
            changes,
            result_partitions,
        })
    }

    fn finish_output(
        &mut self,
        staged_changes: StagedChanges,
        evaluation: Option<Evaluation>,
        table: &SourceTable,
        keys: &BTreeSet<String>,
        rejects: Rejects,
        engine: BackgroundEngine,
    ) -> StagedOutput {
        let StagedChanges {
            staged,
            mut changes,
            ..
        } = staged_changes;
        let output = StagedOutput {
            source_files: keys
                .iter()
                .map(|key| self.tracker.inputs()[key].to_string())
                .collect(),
            rows: RowCounts {
                read: table.source_row_count(),
                skipped: table.skipped_row_count(),
                rejected: rejects.row_count(),
                written: staged.row_count(),
            },
            replaced_partitions: std::mem::take(&mut changes.replaced_partitions),
            deleted_partitions: std::mem::take(&mut changes.deleted_partitions),
            columns: None,
            staged,
            rejects,
            _engine: engine,
        };
        self.tracker.set_output_changes(changes, evaluation);
        output
    }
}
