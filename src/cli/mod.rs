//! The command line: it parses arguments, prints results and exits.

mod action;
mod airflow;
mod args;
mod error_details;
mod extension;
mod generate;
mod init;
mod inspect;
mod json_input;
mod load;
mod logging;
mod progress;
mod shards;
mod shutdown;
mod stdout;
mod text_table;
mod typed_json;
mod validate;

use args::{Cli, Command};
use clap::Parser;

use crate::error::{Error, ErrorKind, Result};

/// Runs the command that the process's arguments name, and exits.
pub fn main() -> ! {
    let cli = Cli::parse();
    logging::start_logging(cli.log_level);
    std::panic::set_hook(Box::new(|panic| tracing::debug!("{panic}")));
    let exit_code = match run_command(&cli.command) {
        Ok(()) => 0,
        Err(error) => report_error(&error),
    };
    // DuckDB's threads may still be running, and its static destructors must not race them.
    signal_hook::low_level::exit(exit_code)
}

fn run_command(command: &Command) -> Result<()> {
    match command {
        Command::Load(args) => load::run_load_command(args),
        Command::Inspect(args) => inspect::run_inspect_command(args),
        Command::Init(args) => init::run_init_command(args),
        Command::Validate(args) => validate::run_validate_command(args),
        Command::Action(args) => action::run_action_command(args),
        Command::Extension(command) => extension::run_extension_command(command),
        Command::Schema { contract: false } => generate::print_job_file_schema(),
        Command::Schema { contract: true } => generate::print_contract_schema(),
        Command::Plan(args) => shards::run_plan_command(args),
        Command::Merge(args) => shards::run_merge_command(args),
        Command::Airflow(command) => airflow::run_airflow_command(command),
        Command::Completions { shell } => generate::print_completions(*shell),
        Command::Man => generate::print_man_page(),
    }
}

/// Logs an error, and returns its exit code.
fn report_error(error: &Error) -> i32 {
    match error.kind() {
        ErrorKind::Skipped => tracing::info!("nothing to do: {error}"),
        ErrorKind::ClosedPipe => {}
        _ => logging::print_error(error),
    }
    error_details::print_error_details(error);
    error.kind().exit_code()
}
