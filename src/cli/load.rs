//! `tablefile load`.

use std::io::IsTerminal;
use std::sync::Arc;

use super::args::LoadArgs;
use super::json_input::{read_params, validate_stdin_use};
use super::progress::create_progress_reporter;
use super::shutdown::run_with_progress;
use super::stdout::print_output;
use crate::commands::load::run_load;
use crate::config::resolve_jobs;
use crate::error::{Result, report_warnings};
use crate::load_result::format_result_line;
use crate::runtime::NoProgress;
use crate::sink::Destination;

pub fn run_load_command(args: &LoadArgs) -> Result<()> {
    let params = read_params(&args.params, &args.options.runtime)?;
    let mut warnings = Vec::new();
    let jobs = resolve_jobs(&params, &args.options, &mut warnings);
    report_warnings(&warnings);
    let jobs = jobs?;
    for job in &jobs {
        validate_stdin_use(&args.params, &job.source)?;
    }

    let prints_rows = jobs
        .iter()
        .any(|job| matches!(job.destination, Destination::Stdout(_)) && !job.dry_run);
    // A progress bar would overwrite rows on the same terminal.
    let progress = if prints_rows && std::io::stdout().is_terminal() {
        Arc::new(NoProgress)
    } else {
        create_progress_reporter()
    };
    let first_job = &jobs[0];
    let result = run_with_progress(&first_job.runtime, progress, |context| {
        run_load(&jobs, context)
    })
    .map_err(|error| error.with_skip_on_empty(first_job.skip_on_empty))?;
    if prints_rows {
        return Ok(());
    }
    print_output(&format_result_line(&result))
}
