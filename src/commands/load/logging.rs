//! The log lines that describe a load: the rows that were skipped, the reader's warnings, and the summary.

use tablefile_reader::{Diagnostic, TableFragment, format_count};

use crate::config::Job;
use crate::engine::SourceTable;
use crate::error::{RepeatedLines, report_warnings};
use crate::load_result::LoadResult;
use crate::sink::Destination;

/// Further skipped ranges of one file are logged at the debug level.
const MAX_LOGGED_RANGES: usize = 20;

/// Logs which rows were skipped and why, and every warning about what was read.
pub fn log_source_table(table: &SourceTable) {
    log_files(table, &|_| true, &|_| true);
}

/// Works like [`log_source_table`] for the files that `is_new` accepts, which an earlier run has not logged.
///
/// A warning about a column names only its first file, so it is also logged if `is_new_warning` accepts it.
pub fn log_files(
    table: &SourceTable,
    is_new: &dyn Fn(&str) -> bool,
    is_new_warning: &dyn Fn(&Diagnostic) -> bool,
) {
    for report in table.reports() {
        tracing::debug!("{}: {} data rows", report.file, report.row_count);
    }
    let mut warnings = Vec::new();
    if let Some(scanned_table) = table.as_scanned() {
        let mut lines = RepeatedLines::default();
        for fragment in scanned_table
            .fragments()
            .iter()
            .filter(|fragment| is_new(&fragment.source().info.file))
        {
            add_skipped_rows(fragment, &mut lines);
            warnings.extend(fragment.report().warnings());
        }
        for line in lines.into_lines() {
            tracing::info!("{line}");
        }
        for column in scanned_table.columns() {
            if let Some(currency) = column.currency() {
                tracing::info!("column {:?} has amounts in {currency}", column.name());
            }
        }
    }
    warnings.extend(table.warnings().iter().filter(|warning| {
        warning
            .location
            .as_ref()
            .is_none_or(|location| is_new(&location.file))
            || is_new_warning(warning)
    }));
    report_warnings(warnings);
}

fn add_skipped_rows<'a>(fragment: &'a TableFragment, lines: &mut RepeatedLines<'a>) {
    let info = &fragment.source().info;
    for (index, range) in fragment.report().skipped_ranges().enumerate() {
        if index == MAX_LOGGED_RANGES {
            lines.add_line(
                "",
                &info.file,
                format!("{info}: more rows were skipped, which --log-level debug lists"),
            );
        }
        let line = format!("{info}: skipped {}", range.format_summary(info));
        if index < MAX_LOGGED_RANGES {
            lines.add_line(&format!("{:?}", range.kind), &info.file, line);
        } else {
            tracing::debug!("{line}");
        }
    }
}

/// Logs one line with a job's row counts and its destination.
pub fn log_summary(job: &Job, result: &LoadResult) {
    let label = job
        .source
        .label
        .as_ref()
        .map(|label| format!("source {label:?}: "))
        .unwrap_or_default();
    let destination = match &job.destination {
        Destination::Files(layout) if !layout.is_single_file => {
            format!(
                " in {} under {}",
                format_count(result.partitions.len() as u64, "file"),
                layout.directory
            )
        }
        Destination::Stdout(_) => String::new(),
        destination => format!(" to {destination}"),
    };
    let deletions = match result.deleted_partitions.len() {
        0 => String::new(),
        count => format!(
            "; {} lost all rows",
            format_count(count as u64, "partition")
        ),
    };
    tracing::info!(
        "{label}read {} from {} ({} skipped, {} rejected); {} {}{destination}{deletions}",
        format_count(result.rows.read, "row"),
        format_count(result.source_files.len() as u64, "file"),
        result.rows.skipped,
        result.rows.rejected,
        if result.dry_run {
            "would write"
        } else {
            "wrote"
        },
        format_count(result.rows.written, "row"),
    );
}
