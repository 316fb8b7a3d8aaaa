//! The rows that a run rejected: the limit on their number, and the file that holds them.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use tablefile_reader::{Diagnostic, DiagnosticCode, RowReport, format_count};

use crate::config::Job;
use crate::engine::SourceTable;
use crate::error::{Error, Result, report_warning};
use crate::runtime::RunContext;
use crate::store::ObjectBody;

const ROWS_REJECTED: DiagnosticCode = DiagnosticCode::new("rows_rejected");
const MAX_ROWS_IN_ERROR: usize = 3;

/// The rejected rows of the files that a run loads.
#[derive(Default)]
pub struct Rejects {
    /// The reports that have rejected rows, in file order.
    reports: Vec<RowReport>,
    /// The number of rows in those files that were not rejected.
    accepted_count: u64,
}

impl Rejects {
    /// The rejected rows of the files in `table` that `is_selected` accepts.
    pub fn from_files(table: &SourceTable, is_selected: &dyn Fn(&str) -> bool) -> Self {
        let reports = table
            .reports()
            .into_iter()
            .filter(|report| is_selected(report.file));
        let fragments = table
            .as_scanned()
            .map_or(&[][..], |table| table.fragments());
        Self {
            reports: fragments
                .iter()
                .filter(|fragment| {
                    fragment.report().rejected_row_count() > 0
                        && is_selected(&fragment.source().info.file)
                })
                .map(|fragment| fragment.report().clone())
                .collect(),
            accepted_count: reports.map(|report| report.row_count).sum(),
        }
    }

    pub fn from_table(table: &SourceTable) -> Self {
        Self::from_files(table, &|_| true)
    }

    pub fn row_count(&self) -> u64 {
        self.reports.iter().map(RowReport::rejected_row_count).sum()
    }

    /// Warns of rejected rows, and fails if they exceed `max_rejects` or no row remains.
    pub fn enforce_limit(&self, job: &Job, context: &RunContext) -> Result<()> {
        let first_rows: Vec<_> = self
            .reports
            .iter()
            .flat_map(RowReport::list_first_rejected_rows)
            .take(MAX_ROWS_IN_ERROR)
            .collect();
        let Some(first_reject) = first_rows.first() else {
            return Ok(());
        };
        let reject_count = self.row_count();
        let message = format!(
            "rejected {}; the first is {first_reject}",
            format_count(reject_count, "row")
        );
        report_warning(
            &Diagnostic::new(ROWS_REJECTED, message).with_location(first_reject.location().clone()),
        );

        let total_count = reject_count + self.accepted_count;
        let message = if self.accepted_count == 0 {
            format!("every row was rejected, {reject_count} in all")
        } else if let Some(max_count) = job
            .max_rejects
            .map(|limit| limit.compute_max_count(total_count))
            && reject_count > max_count
        {
            format!(
                "{reject_count} of {total_count} rows were rejected, and max_rejects allows {max_count}"
            )
        } else {
            return Ok(());
        };

        // The file explains the failure, so it is written although the run fails.
        self.write_file(job, context)?;
        let mut error = Error::read_error(message);
        for reject in first_rows {
            error = error.with_detail(reject);
        }
        Err(error)
    }

    /// Writes the job's `rejects` file. With no rejected rows it is empty, so that it replaces an earlier run's.
    pub fn write_file(&self, job: &Job, context: &RunContext) -> Result<()> {
        let Some(location) = &job.rejects else {
            return Ok(());
        };
        if job.dry_run {
            return Ok(());
        }
        let path = context.create_run_directory()?.join("rejects.jsonl");
        self.write_lines(&path)
            .map_err(|source| Error::from_io("write", &path, source))?;
        context.write_object(
            &job.output_credentials,
            location,
            ObjectBody::File(path),
            "application/x-ndjson",
        )
    }

    fn write_lines(&self, path: &Path) -> io::Result<()> {
        let mut output = BufWriter::new(File::create(path)?);
        for report in &self.reports {
            report.write_rejected_rows(&mut output)?;
        }
        output.flush()
    }
}
