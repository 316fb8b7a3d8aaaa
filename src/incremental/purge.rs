//! Deleting inputs.

use std::collections::HashSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tablefile_reader::{Diagnostic, DiagnosticCode, SourceLocation, format_count};

use super::config::{IncrementalJob, MAX_CONCURRENT_DELETES};
use crate::error::{Result, report_warning};
use crate::input::InputObject;

const INPUT_CHANGED: DiagnosticCode = DiagnosticCode::new("purge_skipped_changed_input");

/// A file system shows a file while it is being written, so a younger one may still grow.
const MIN_FILE_AGE: Duration = Duration::from_secs(60);

/// Deletes each listed file that `is_purgeable` accepts, and returns their number. `None` if the job does not purge.
pub fn purge_inputs(
    job: IncrementalJob<'_>,
    listed_inputs: &[InputObject],
    is_purgeable: impl Fn(&InputObject) -> bool,
) -> Result<Option<u64>> {
    if !job.config.purge {
        return Ok(None);
    }
    // A workbook is listed once for each sheet that the job names, and is kept unless all of them are purgeable.
    let mut excluded_files = HashSet::new();
    for input in listed_inputs {
        if !is_purgeable(input) {
            excluded_files.insert(input.to_identity());
        }
    }
    let mut to_delete = Vec::new();
    for input in listed_inputs {
        if input.location.capabilities().supports_writes
            && excluded_files.insert(input.to_identity())
        {
            to_delete.push(input);
        }
    }

    let cutoff = Timestamp::now() - MIN_FILE_AGE;
    let is_recent = |input: &mut &InputObject| {
        input.location.capabilities().has_directories && input.metadata.modified > cutoff
    };
    let recent_count = to_delete.extract_if(.., is_recent).count();
    if recent_count > 0 {
        let files = format_count(recent_count as u64, "file");
        tracing::info!("a later run will purge {files} that changed in the last minute");
    }

    let deletes = stream::iter(to_delete).map(|input| delete_input(job, input));
    let deleted_flags: Vec<bool> = job.context.block_on(
        deletes
            .buffer_unordered(MAX_CONCURRENT_DELETES)
            .try_collect(),
    )?;
    Ok(Some(deleted_flags.into_iter().map(u64::from).sum()))
}

/// Returns whether the input was unchanged, and so was deleted.
async fn delete_input(job: IncrementalJob<'_>, input: &InputObject) -> Result<bool> {
    let store = job
        .context
        .open_store(&job.input.credentials, &input.location)
        .await?;
    let is_deleted = store.delete_if_unchanged(&input.metadata).await?;
    let name = input.location.to_string();
    if is_deleted {
        tracing::info!("purged {name:?}");
    } else {
        let warning = Diagnostic::new(
            INPUT_CHANGED,
            format!("{name:?} has changed since it was loaded, and is kept"),
        );
        report_warning(&warning.with_location(SourceLocation::from_file(name)));
    }
    Ok(is_deleted)
}
