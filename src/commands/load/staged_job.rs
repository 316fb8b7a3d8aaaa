//! A job that has passed its checks, and the steps that make it visible.

use tablefile_reader::format_count;

use super::logging::log_summary;
use super::rejects::Rejects;
use crate::config::Job;
use crate::engine::{BackgroundEngine, ResultColumn};
use crate::error::{Error, ErrorKind, Result};
use crate::incremental::RunRecorder;
use crate::load_result::{LoadResult, RowCounts};
use crate::runtime::RunContext;
use crate::sink::{PartitionName, Staged};

/// What a job publishes, and what its result says about that.
pub struct StagedOutput {
    pub staged: Box<dyn Staged>,
    pub rejects: Rejects,
    pub source_files: Vec<String>,
    pub rows: RowCounts,
    pub replaced_partitions: Vec<PartitionName>,
    pub deleted_partitions: Vec<PartitionName>,
    /// The result's columns, if the job is a shard.
    pub columns: Option<Vec<ResultColumn>>,
    /// Kept open for a sink that publishes through it.
    pub _engine: BackgroundEngine,
}

pub struct StagedJob<'a> {
    /// The job, with this run's tag in its file names.
    job: Job,
    result: LoadResult,
    /// `None` if there is nothing, or nothing more, to publish.
    output: Option<StagedOutput>,
    is_published: bool,
    /// Set if the job has a state.
    tracker: Option<Box<dyn RunRecorder + 'a>>,
}

impl<'a> StagedJob<'a> {
    /// A job that has no file to load. `input_report` has the table's name, and the bad and the duplicate files.
    pub fn from_no_input(
        job: Job,
        input_report: LoadResult,
        tracker: Option<Box<dyn RunRecorder + 'a>>,
    ) -> Result<Self> {
        let has_earlier_result = tracker
            .as_ref()
            .is_some_and(|tracker| !tracker.unreported_results().is_empty());
        if job.fail_on_empty && !has_earlier_result {
            return Err(Error::new(
                ErrorKind::MissingInput,
                "there are no new files, and fail_on_empty is set",
            ));
        }
        if tracker.is_some() {
            tracing::info!("there are no new files");
        }
        let result = LoadResult {
            skipped: true,
            dry_run: job.dry_run,
            shard: job.shard,
            ..input_report
        };
        Ok(Self {
            job,
            result,
            output: None,
            is_published: false,
            tracker,
        })
    }

    /// Fails if the result has no rows and the job requires some.
    pub fn from_output(
        job: Job,
        input_report: LoadResult,
        output: StagedOutput,
        tracker: Option<Box<dyn RunRecorder + 'a>>,
    ) -> Result<Self> {
        let result = LoadResult {
            partitions: output.staged.partitions(),
            source_files: output.source_files.clone(),
            rows: output.rows,
            replaced_partitions: output.replaced_partitions.clone(),
            deleted_partitions: output.deleted_partitions.clone(),
            columns: output.columns.clone(),
            shard_sizes: output.staged.shard_sizes(),
            dry_run: job.dry_run,
            shard: job.shard,
            ..input_report
        };
        if result.is_empty() {
            validate_empty_result(&job, result.rows)?;
        }
        Ok(Self {
            job,
            result,
            output: Some(output),
            is_published: false,
            tracker,
        })
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Whether the job's rows have become visible.
    pub fn is_published(&self) -> bool {
        self.is_published
    }

    /// Acquires the lease and writes the commit marker of an incremental job.
    pub fn begin_publishing(&mut self) -> Result<()> {
        match &mut self.tracker {
            Some(tracker) if !self.job.dry_run => tracker.begin_publishing(&self.result),
            _ => Ok(()),
        }
    }

    /// Writes the rejects, the rows and the state, in that order.
    pub fn publish_job(&mut self, context: &RunContext) -> Result<()> {
        if self.job.dry_run {
            return Ok(());
        }
        if let Some(output) = self.output.take() {
            if let Some(time) = self.job.announced_until {
                self.result.unchanged_partitions =
                    output.staged.find_unchanged_partitions(time, context);
            }
            if self.result.rows.rejected > 0 || self.tracker.is_none() {
                output.rejects.write_file(&self.job, context)?;
            }
            if let Some(tracker) = &self.tracker {
                tracker.verify_lease()?;
            }
            if !self.result.is_empty() || !self.job.skip_on_empty {
                output.staged.publish_output(context)?;
                self.is_published = true;
            }
        }
        match &mut self.tracker {
            Some(tracker) => tracker.commit_state(&self.result.partitions),
            None => Ok(()),
        }
    }

    pub fn purge_inputs(&mut self) -> Result<()> {
        if let Some(tracker) = self.get_committed_tracker() {
            self.result.purged_count = tracker.purge_inputs()?;
        }
        Ok(())
    }

    /// Logs a summary. Returns the job's result, with the results that earlier runs could not report.
    pub fn report_result(&self) -> LoadResult {
        if !self.result.skipped {
            log_summary(&self.job, &self.result);
        }
        let earlier_results = self
            .tracker
            .as_ref()
            .map(|tracker| tracker.unreported_results())
            .unwrap_or_default();
        if earlier_results.is_empty() {
            return self.result.clone();
        }
        tracing::info!(
            "the result includes that of an earlier run, which loaded its files and did not end"
        );
        let mut total = LoadResult::sum_results(earlier_results.iter().chain([&self.result]));
        total.table = self.result.table.clone();
        total
    }

    /// Records that the result was reported.
    pub fn remove_markers(&self) {
        if let Some(tracker) = self.get_committed_tracker() {
            tracker.remove_markers();
        }
    }

    fn get_committed_tracker(&self) -> Option<&dyn RunRecorder> {
        if self.job.dry_run {
            None
        } else {
            self.tracker.as_deref()
        }
    }
}

/// The message for a result with no rows.
pub fn describe_empty_result(rows: RowCounts) -> String {
    format!(
        "the result has no rows ({} read)",
        format_count(rows.read, "row")
    )
}

fn validate_empty_result(job: &Job, rows: RowCounts) -> Result<()> {
    let description = describe_empty_result(rows);
    if job.fail_on_empty {
        return Err(Error::validation_error(format!(
            "{description}, and fail_on_empty is set"
        )));
    }
    if job.destination.requires_rows() && !job.skip_on_empty {
        return Err(Error::validation_error(format!(
            "{description}, so replace would empty the table"
        ))
        .with_hint(
            "set allow_empty if that is meant, or skip_on_empty to leave the table as it is",
        ));
    }
    Ok(())
}
