//! `tablefile plan` and `tablefile merge`.

use super::args::{MergeArgs, PlanArgs};
use super::json_input::{read_json_argument, read_params};
use super::shutdown::run_in_context;
use super::stdout::print_output;
use crate::commands::shards::{merge_shards, plan_shards};
use crate::commands::write_xcom_file;
use crate::config::{resolve_merge, resolve_plan};
use crate::error::Result;
use crate::load_result::format_result_line;

pub fn run_plan_command(args: &PlanArgs) -> Result<()> {
    let params = read_params(&args.params, &args.options.runtime)?;
    let config = resolve_plan(&params, &args.options)?;
    let plan = run_in_context(&config.runtime, |context| plan_shards(&config, context))
        .map_err(|error| error.with_skip_on_empty(config.skip_on_empty))?;
    print_output(&format_result_line(&plan))
}

pub fn run_merge_command(args: &MergeArgs) -> Result<()> {
    let results = read_json_argument(
        "the input",
        "a JSON array of load's results",
        &args.results,
        &args.options.runtime,
    )?;
    let config = resolve_merge(&args.options)?;
    let result_line = run_in_context(&config.runtime, |context| {
        let merged = merge_shards(
            results,
            config.dest_connection.clone().map(Into::into),
            context,
        )?;
        let result_line = format_result_line(&merged);
        write_xcom_file(
            &result_line,
            config.xcom_file.as_ref(),
            &config.runtime.credentials,
            context,
        )?;
        Ok(result_line)
    })?;
    print_output(&result_line)
}
