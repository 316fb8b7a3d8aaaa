//! `tablefile init`.

use super::args::InitArgs;
use super::json_input::{read_params, validate_stdin_use};
use super::shutdown::run_in_context;
use super::stdout::print_output;
use crate::commands::init::{infer_contract, write_contract_file};
use crate::config::resolve_inspect;
use crate::error::Result;

pub fn run_init_command(args: &InitArgs) -> Result<()> {
    let params = read_params(&args.params, &args.options.runtime)?;
    let config = resolve_inspect(&params, &args.options)?;
    validate_stdin_use(&args.params, &config.source)?;
    let yaml = run_in_context(&config.runtime, |context| {
        infer_contract(&config.source, context)
    })?;
    match args.out.as_ref().filter(|path| path.as_os_str() != "-") {
        Some(path) => write_contract_file(path, &yaml, args.force),
        None => print_output(&yaml),
    }
}
