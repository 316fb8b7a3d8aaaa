//! Publishes the staged jobs of a run, and builds its result.

use super::staged_job::{StagedJob, describe_empty_result};
use crate::commands::xcom::write_xcom_file;
use crate::error::{Error, ErrorKind, Result, list_reported_warnings};
use crate::load_result::{LoadResult, format_result_line};
use crate::runtime::RunContext;

/// Makes every job's output visible, in order, then purges inputs and writes the XCom file.
pub fn publish_output(
    mut staged_jobs: Vec<StagedJob<'_>>,
    context: &RunContext,
) -> Result<LoadResult> {
    if let Err(error) = publish_jobs(&mut staged_jobs, context) {
        return Err(add_published_targets(error, &staged_jobs));
    }

    let mut target_results = Vec::new();
    for staged_job in &staged_jobs {
        let target_name = staged_job.job().target_name.clone().unwrap_or_default();
        target_results.push((target_name, staged_job.report_result()));
    }
    let mut result = LoadResult::from_targets(target_results);
    result.warnings = list_reported_warnings();

    // These settings are the same in all jobs of a run.
    let job = staged_jobs
        .first()
        .expect("a load has at least one job")
        .job();
    let is_skipped = job.skip_on_empty && result.is_empty();
    if !is_skipped {
        write_xcom_file(
            &format_result_line(&result),
            job.xcom_file.as_ref(),
            &job.output_credentials,
            context,
        )
        .map_err(|error| add_published_targets(error, &staged_jobs))?;
    }
    for staged_job in &staged_jobs {
        staged_job.remove_markers();
    }
    if is_skipped {
        return Err(Error::new(
            ErrorKind::Empty,
            describe_empty_result(result.rows),
        ));
    }
    Ok(result)
}

fn publish_jobs(staged_jobs: &mut [StagedJob<'_>], context: &RunContext) -> Result<()> {
    for staged_job in staged_jobs.iter() {
        staged_job.job().warning_policy.reject_warnings()?;
    }
    for staged_job in staged_jobs.iter_mut() {
        staged_job.begin_publishing()?;
    }
    for staged_job in staged_jobs.iter_mut() {
        staged_job
            .publish_job(context)
            .map_err(|error| staged_job.job().source.add_label_context(error))?;
    }
    for staged_job in staged_jobs.iter_mut() {
        staged_job.purge_inputs()?;
    }
    Ok(())
}

/// Exit codes 2 to 4 promise that nothing was published, so after a target was published they become 6.
fn add_published_targets(error: Error, staged_jobs: &[StagedJob<'_>]) -> Error {
    let mut published_targets = Vec::new();
    for staged_job in staged_jobs {
        if !staged_job.is_published() {
            continue;
        }
        let job = staged_job.job();
        published_targets.push(match &job.target_name {
            Some(name) => format!("target {name:?} ({})", job.destination),
            None => job.destination.to_string(),
        });
    }
    if published_targets.is_empty()
        || matches!(
            error.kind(),
            ErrorKind::Infrastructure | ErrorKind::ClosedPipe
        )
    {
        return error;
    }
    error
        .with_kind(ErrorKind::PartiallyPublished)
        .with_detail(format!(
            "published before this error: {}",
            published_targets.join(", ")
        ))
}
