//! `tablefile validate`.

use tablefile_reader::format_count;

use super::args::ValidateArgs;
use super::json_input::read_params;
use super::shutdown::run_in_context;
use super::stdout::print_output;
use crate::commands::validate_job_sql;
use crate::config::{JobFileSummary, RuntimeOptions, validate_job_file};
use crate::error::{Result, report_warnings};
use crate::load_result::format_result_line;
use crate::text_format::escape_control_chars;

pub fn run_validate_command(args: &ValidateArgs) -> Result<()> {
    let params = read_params(&args.params, &RuntimeOptions::default())?;
    let mut warnings = Vec::new();
    let summary = validate_job_file(&params, &args.options, &mut warnings);
    report_warnings(&warnings);
    let summary = summary?;

    let runtime = summary
        .jobs
        .first()
        .map(|job| job.runtime.clone())
        .unwrap_or_default();
    run_in_context(&runtime, |context| validate_job_sql(&summary, context))?;
    if args.json {
        print_output(&format_result_line(&summary))
    } else {
        print_output(&format_summary(&summary))
    }
}

fn format_summary(summary: &JobFileSummary) -> String {
    let mut lines = vec![format!(
        "{} is valid",
        summary.name.as_deref().unwrap_or("the job file")
    )];
    for (name, paths) in &summary.sources {
        lines.push(format_entry(
            "source",
            name,
            paths.as_ref().map(|paths| paths.join(", ")),
        ));
    }
    for (name, step_count) in &summary.transforms {
        lines.push(format_entry(
            "transform",
            name,
            step_count.map(|count| format_count(count as u64, "step")),
        ));
    }
    for (name, destination) in &summary.targets {
        lines.push(format_entry("target", name, destination.clone()));
    }
    for (name, kind) in &summary.actions {
        lines.push(format_entry("action", name, kind.map(str::to_owned)));
    }
    for id in &summary.conn_ids {
        lines.push(format!("  connection {id}"));
    }
    lines
        .iter()
        .map(|line| escape_control_chars(line) + "\n")
        .collect()
}

fn format_entry(section: &str, name: &str, description: Option<String>) -> String {
    format!(
        "  {section} {name}: {}",
        description.as_deref().unwrap_or("not checked in full")
    )
}
