//! The stages of a load, in order. Nothing is visible to others until every job of the run is staged.

mod bad_files;
mod execute;
mod input_profiler;
mod input_set;
mod logging;
mod output_guard;
mod publish;
mod rejects;
mod staged_job;
mod sync;

use std::sync::Arc;

use execute::{QueryStage, select_inference_mode};
use input_set::InputSet;
use output_guard::SinkFactory;
use publish::publish_output;
use staged_job::StagedJob;
use sync::stage_sync_job;

use super::read_inputs::infer_table;
use crate::config::Job;
use crate::engine::BackgroundEngine;
use crate::error::Result;
use crate::load_result::LoadResult;
use crate::runtime::RunContext;
use crate::sink::Destination;

/// Runs the jobs of one `load`: one for each target, and at least one.
pub fn run_load(jobs: &[Job], context: &Arc<RunContext>) -> Result<LoadResult> {
    let staged_jobs = stage_jobs(jobs, context)?;
    publish_output(staged_jobs, context)
}

/// Lists, downloads and reads a job's inputs, runs its query, and stages the result.
fn stage_job<'a>(job: &'a Job, context: &'a Arc<RunContext>) -> Result<StagedJob<'a>> {
    if let Some(incremental_job) = job.to_incremental_job(context)
        && let Some(config) = &incremental_job.config.sync
    {
        return stage_sync_job(job, incremental_job, config, context);
    }
    let mut engine = BackgroundEngine::start_opening(context)?;

    let (mut inputs, reserved_locations) = InputSet::list_inputs(job, context)?;
    let job = inputs.build_tagged_job();
    let validate_output = |output: &_| reserved_locations.validate_output(output);
    let sink_factory = SinkFactory {
        job: &job,
        validate_output: &validate_output,
        context,
    };
    let sink = sink_factory.create_sink()?;
    let reader = inputs.build_reader(&*sink)?;

    let files = inputs.download_inputs(&reader, &mut engine)?;
    if files.is_empty() {
        drop(sink);
        return inputs.finish_without_output(job);
    }

    let mode = select_inference_mode(&job.query, &*sink)?;
    let query_stage = QueryStage {
        job: &job,
        reader: &reader,
        sink_factory,
        context,
    };
    let result = infer_table(&files, &reader, mode, &mut engine, context)
        .and_then(|table| query_stage.stage_output(table, sink, &mut engine))
        .map_err(|error| inputs.add_other_bad_files(error, &reader))?;

    inputs.finish_with_output(job, result, &reader, engine)
}

/// Stages every job, and returns them in the order of `jobs`.
fn stage_jobs<'a>(jobs: &'a [Job], context: &'a Arc<RunContext>) -> Result<Vec<StagedJob<'a>>> {
    // A staged table stays locked. Every run locks tables in one order, so that two runs cannot deadlock.
    let mut lock_order: Vec<_> = jobs.iter().enumerate().collect();
    lock_order.sort_by_cached_key(|(_, job)| match &job.destination {
        Destination::Table(table) => table.lock_order_key(),
        Destination::Files(_) | Destination::Stdout(_) => Vec::new(),
    });
    let mut staged_jobs = Vec::new();
    for (job_index, job) in lock_order {
        let staged_job =
            stage_job(job, context).map_err(|error| job.source.add_label_context(error))?;
        staged_jobs.push((job_index, staged_job));
    }
    staged_jobs.sort_by_key(|(job_index, _)| *job_index);
    Ok(staged_jobs
        .into_iter()
        .map(|(_, staged_job)| staged_job)
        .collect())
}
