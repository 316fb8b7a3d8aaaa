//! Runs the query and stages its result: once, or twice if a sampled schema differs from the schema of all rows.

use std::sync::Arc;

use tablefile_reader::{Diagnostic, Reader};

use super::logging::log_source_table;
use super::output_guard::SinkFactory;
use super::rejects::Rejects;
use crate::commands::read_inputs::InferenceMode;
use crate::config::Job;
use crate::engine::{
    BackgroundEngine, Engine, PreparedQuery, QueryConfig, QueryScope, ResultColumn, SourceTable,
};
use crate::error::{Error, Result, report_warnings};
use crate::runtime::RunContext;
use crate::sink::{Sink, Staged};
use crate::sql::is_single_query;

/// A job's input table and its staged result.
pub struct StagedResult {
    /// Never [`SourceTable::Sampled`].
    pub table: SourceTable,
    pub staged: Box<dyn Staged>,
    /// The result's columns; `None` if there were no rows, so that the query did not run.
    pub columns: Option<Vec<ResultColumn>>,
}

/// What running the query needs.
pub struct QueryStage<'a> {
    pub job: &'a Job,
    pub reader: &'a Reader,
    pub sink_factory: SinkFactory<'a>,
    pub context: &'a RunContext,
}

/// One execution of the query. Its error and warnings are reported only if the attempt is kept.
struct QueryAttempt {
    result: Result<StagedResult>,
    warnings: Vec<Diagnostic>,
}

/// Sampling is allowed if an attempt can be discarded with no side effect.
pub fn select_inference_mode(query: &QueryConfig, sink: &dyn Sink) -> Result<InferenceMode> {
    if is_single_query(&query.sql) && query.latest_by.is_none() && sink.supports_rollback()? {
        Ok(InferenceMode::AllowSampling)
    } else {
        Ok(InferenceMode::AllRows)
    }
}

impl<'a> QueryStage<'a> {
    /// Runs the query on `table`, which is registered in `engine`, and stages the result in `sink`.
    pub fn stage_output(
        &self,
        table: SourceTable,
        sink: Box<dyn Sink + 'a>,
        engine: &mut BackgroundEngine,
    ) -> Result<StagedResult> {
        let SourceTable::Sampled(sampled_table) = &table else {
            return self.stage_complete_table(&table, &*sink, engine);
        };

        // The scan profiles each block that it converts, so finalizing reads few blocks again.
        let attempt = self.attempt_query(&table, &*sink, engine);
        let complete_table = self
            .context
            .thread_pool()
            .install(|| sampled_table.finalize())?;
        if sampled_table.is_equivalent_to(&complete_table) {
            let table = SourceTable::Scanned(Arc::new(complete_table));
            self.report_reading(&table)?;
            let output = attempt.into_reported_result()?;
            return Ok(StagedResult { table, ..output });
        }

        tracing::debug!("the rows differ from their sample, so the query runs again");
        // Dropping these rolls back what was staged, and releases the sink's locks.
        drop(attempt);
        drop(sink);
        *engine = BackgroundEngine::start_opening(self.context)?;
        let sink = self.sink_factory.create_sink()?;
        let table = engine.wait_until_open()?.register_table(
            complete_table,
            self.reader.options(),
            self.context,
        )?;
        self.stage_complete_table(&table, &*sink, engine)
    }

    fn stage_complete_table(
        &self,
        table: &SourceTable,
        sink: &dyn Sink,
        engine: &mut BackgroundEngine,
    ) -> Result<StagedResult> {
        self.report_reading(table)?;
        self.attempt_query(table, sink, engine)
            .into_reported_result()
    }

    fn report_reading(&self, table: &SourceTable) -> Result<()> {
        log_source_table(table);
        Rejects::from_table(table).enforce_limit(self.job, self.context)?;
        // Rows on standard output cannot be taken back.
        self.job.warning_policy.reject_warnings()
    }

    fn attempt_query(
        &self,
        table: &SourceTable,
        sink: &dyn Sink,
        engine: &mut BackgroundEngine,
    ) -> QueryAttempt {
        let mut warnings = Vec::new();
        let result = execute_query(self.job, table, sink, engine, self.context, &mut warnings);
        QueryAttempt { result, warnings }
    }
}

impl QueryAttempt {
    fn into_reported_result(self) -> Result<StagedResult> {
        report_warnings(&self.warnings);
        self.result
    }
}

fn execute_query(
    job: &Job,
    table: &SourceTable,
    sink: &dyn Sink,
    engine: &mut BackgroundEngine,
    context: &RunContext,
    warnings: &mut Vec<Diagnostic>,
) -> Result<StagedResult> {
    let query = &job.query;
    let engine = engine.wait_until_open()?;
    engine
        .validate_query(query)
        .map_err(|error| table.add_source_details(error))?;
    if table.row_count() == 0 {
        engine.validate_empty_result(query)?;
        return Ok(StagedResult {
            table: table.clone(),
            staged: stage_empty_result(job, table, sink, engine, context, warnings)?,
            columns: None,
        });
    }
    let prepared_query = engine.prepare_query(query, table, context)?;
    if job.shard.is_some() {
        validate_sharded_query(&prepared_query)?;
    }
    let bound_query = prepared_query.bind_query(None)?;
    let staged = sink.stage_result(&bound_query, warnings)?;
    Ok(StagedResult {
        table: table.clone(),
        staged,
        columns: Some(bound_query.columns().to_vec()),
    })
}

/// Stages the result of inputs that have no rows, with a header if the sink writes one and the query can be bound.
fn stage_empty_result(
    job: &Job,
    table: &SourceTable,
    sink: &dyn Sink,
    engine: &mut Engine,
    context: &RunContext,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Box<dyn Staged>> {
    if sink.writes_header() {
        let read_options = job.source.parse_read_options()?;
        match engine.describe_empty_result(&job.query, table, &read_options, context) {
            Ok(columns) => return sink.stage_header(&columns, warnings),
            // The inputs have no header, or the query needs the types of their columns.
            Err(_) => tracing::info!(
                "the names of the result's columns are unknown, because no input has rows"
            ),
        }
    }
    sink.stage_empty(warnings)
}

/// A shard sees only its own files, so SQL that combines rows would give partial results.
fn validate_sharded_query(query: &PreparedQuery<'_>) -> Result<()> {
    let problem = match (query.analyze_query()?.scope, query.find_global_check()?) {
        (QueryScope::WithinPartition(dependency) | QueryScope::Global(dependency), _) => {
            format!("the query {dependency}")
        }
        (QueryScope::RowLocal, Some(condition)) => {
            format!("the check {condition:?} is about all rows")
        }
        (QueryScope::RowLocal, None) => return Ok(()),
    };
    Err(Error::validation_error(format!("{problem}, and with shard it would see only one shard's rows"))
        .with_hint("load in two stages: the shards write their rows as Parquet, and a second load, with no shard, queries that")
        .with_setting("shard"))
}
