//! `tablefile airflow`.

use serde_json::{Value, json};

use super::args::AirflowCommand;
use super::json_input::read_json_argument;
use super::shutdown::run_in_context;
use super::stdout::print_output;
use super::typed_json::{convert_rows, describe_type};
use crate::config::{RuntimeOptions, summarize_targets};
use crate::error::Result;
use crate::load_result::format_result_line;
use crate::runtime::RuntimeConfig;
use crate::sink::warehouse::{DuckLakeHook, TypedResult};

pub fn run_airflow_command(command: &AirflowCommand) -> Result<()> {
    let runtime = RuntimeConfig::default();
    let result = match command {
        AirflowCommand::ListTargets => json!({"targets": summarize_targets(&read_request()?)?}),
        AirflowCommand::ConnectDucklake { conn_id } => run_in_context(&runtime, |context| {
            let statements = DuckLakeHook::new(conn_id, context)?.build_client_statements()?;
            Ok(json!({"statements": statements}))
        })?,
        AirflowCommand::RunDucklake { conn_id } => {
            let script = read_request()?;
            let results = run_in_context(&runtime, |context| {
                DuckLakeHook::new(conn_id, context)?.execute_script(&script)
            })?;
            let results: Vec<_> = results.iter().map(convert_result).collect::<Result<_>>()?;
            json!({"results": results})
        }
    };
    print_output(&format_result_line(&result))
}

fn read_request<T: serde::de::DeserializeOwned>() -> Result<T> {
    read_json_argument(
        "the request",
        "a JSON object",
        "-",
        &RuntimeOptions::default(),
    )
}

/// The keys of `action --all-rows` that describe one statement's result.
fn convert_result(result: &TypedResult) -> Result<Value> {
    let fields = result.schema.fields();
    Ok(json!({
        "affected_rows": result.affected_row_count,
        "columns": Vec::from_iter(fields.iter().map(|field| field.name())),
        "column_types": Vec::from_iter(fields.iter().map(|field| describe_type(field.data_type()))),
        "rows": convert_rows(&result.batches)?,
    }))
}
