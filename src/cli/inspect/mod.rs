//! `tablefile inspect`.

mod report_writer;
mod suggested_command;

use console::Term;
use report_writer::format_inspection;

use super::args::InspectArgs;
use super::json_input::{read_params, validate_stdin_use};
use super::shutdown::run_in_context;
use super::stdout::print_output;
use crate::commands::inspect::{inspect_source, read_raw_cells};
use crate::config::resolve_inspect;
use crate::env::read_variable;
use crate::error::{Error, Result};

const DEFAULT_TERMINAL_WIDTH: usize = 120;
const MIN_TERMINAL_WIDTH: usize = 30;

pub fn run_inspect_command(args: &InspectArgs) -> Result<()> {
    let params = read_params(&args.params, &args.options.runtime)?;
    let config = resolve_inspect(&params, &args.options)?;
    validate_stdin_use(&args.params, &config.source)?;
    if args.cells {
        let cells = run_in_context(&config.runtime, |context| {
            read_raw_cells(&config.source, context)
        })?;
        return print_output(&format!("{cells}\n"));
    }

    let inspection = run_in_context(&config.runtime, |context| {
        inspect_source(&config.source, context)
    })?;
    if !args.json {
        print_output(&format_inspection(
            &inspection,
            &args.options.to_arguments(),
            detect_terminal_width(),
        ))?;
    } else {
        let json = serde_json::to_string(&inspection).map_err(Error::internal_error)?;
        print_output(&format!("{json}\n"))?;
    }
    match inspection.first_error {
        Some(error) => Err(error),
        None => Ok(()),
    }
}

fn detect_terminal_width() -> usize {
    let width = match Term::stdout().size_checked() {
        Some((_, width)) => Some(usize::from(width)),
        None => read_variable("COLUMNS").and_then(|width| width.parse().ok()),
    };
    width
        .unwrap_or(DEFAULT_TERMINAL_WIDTH)
        .max(MIN_TERMINAL_WIDTH)
}
