//! The stages of a load in the mode `sync`, whose destination always equals one run over the latest version of each
//! input.

mod definition;
mod evaluate;
mod input_cache;

use std::sync::Arc;

use definition::compute_definition_digest;
use evaluate::Evaluator;
use input_cache::InputCache;

use super::input_profiler::InputProfiler;
use super::input_set::{build_reader, list_job_inputs, log_duplicates};
use super::output_guard::{ReservedLocations, SinkFactory};
use super::staged_job::StagedJob;
use crate::config::Job;
use crate::engine::BackgroundEngine;
use crate::error::Result;
use crate::incremental::sync::SyncTracker;
use crate::incremental::{IncrementalJob, SyncConfig};
use crate::load_result::LoadResult;
use crate::runtime::RunContext;

/// Finds the inputs that have changed, computes the partitions that they affect, and stages those that differ.
pub fn stage_sync_job<'a>(
    job: &'a Job,
    incremental_job: IncrementalJob<'a>,
    config: &'a SyncConfig,
    context: &'a Arc<RunContext>,
) -> Result<StagedJob<'a>> {
    let mut engine = BackgroundEngine::start_opening(context)?;
    job.validate_outputs()?;
    // A listing from before the lease could be older than the state.
    let mut tracker = SyncTracker::open_state(incremental_job, config)?;
    let listing = list_job_inputs(job, context)?;
    let read_options = job.source.parse_read_options()?;
    let reserved_locations = ReservedLocations::new(job, listing.scope)?;
    let validate_output = |output: &_| reserved_locations.validate_output(output);
    let sink = SinkFactory {
        job,
        validate_output: &validate_output,
        context,
    }
    .create_sync_sink()?;
    let mut tagged_job = job.clone();
    tagged_job.rejects = job
        .rejects
        .as_ref()
        .map(|file| file.with_tag(&tracker.file_tag()));

    let new_inputs = tracker.download_new_inputs(listing.objects)?;
    let text_columns = if job.query.is_passthrough() && !config.is_reload {
        sink.text_columns()?
    } else {
        Vec::new()
    };
    let reader = build_reader(job, read_options, text_columns, context)?;
    let mut inputs = InputCache::new(InputProfiler {
        reader: &reader,
        context,
    });
    let bad_files = inputs.add_new_inputs(new_inputs, job, &mut tracker, &mut engine)?;
    let uses_origin = job.uses_file_origin(reader.options()) || job.query.latest_by.is_some();
    let changes =
        tracker.find_input_changes(job.skips_duplicate_files(reader.options()), uses_origin)?;
    log_duplicates(&changes.duplicates);
    let input_report = LoadResult {
        table: sink.table_name(),
        bad_files,
        duplicate_files: changes.duplicates.clone(),
        ..LoadResult::default()
    };

    let evaluator = Evaluator {
        job: &tagged_job,
        definition: compute_definition_digest(job),
        is_reload: config.is_reload,
        diff: tracker.compare_destination(&*sink)?,
        changes,
        inputs,
        tracker: &mut tracker,
        sink: &*sink,
        context,
    };
    let output = evaluator.stage_changes(engine)?;
    if !job.destination.allows_shrink() {
        tracker.validate_no_reused_name()?;
    }
    match output {
        Some(output) => {
            StagedJob::from_output(tagged_job, input_report, output, Some(Box::new(tracker)))
        }
        None => StagedJob::from_no_input(tagged_job, input_report, Some(Box::new(tracker))),
    }
}
