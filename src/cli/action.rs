//! `tablefile action`.

use std::sync::Arc;

use console::{Alignment, measure_text_width, pad_str};
use serde::Serialize;
use serde_json::Value;
use tablefile_reader::format_count;

use super::args::ActionArgs;
use super::json_input::read_params;
use super::shutdown::run_in_context;
use super::stdout::print_output;
use super::typed_json::{convert_rows, describe_type};
use crate::commands::write_xcom_file;
use crate::config::{ActionConfig, ActionOutput, resolve_action};
use crate::error::Result;
use crate::load_result::format_result_line;
use crate::runtime::RunContext;
use crate::sink::ArrowStdoutStream;
use crate::sink::warehouse::{
    ActionResult, QueryResult, TypedResult, execute_action, execute_typed_action,
};
use crate::text_format::escape_control_chars;

const MAX_COLUMN_WIDTH: usize = 60;
const COLUMN_SPACING: usize = 2;

/// The result line.
#[derive(Serialize)]
struct ActionReport<'a> {
    action: &'a str,
    kind: &'a str,
    table: Option<String>,
    affected_rows: Option<u64>,
    returned_rows: u64,
    columns: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    column_types: Option<Vec<Value>>,
    rows: Vec<Value>,
}

pub fn run_action_command(args: &ActionArgs) -> Result<()> {
    let params = read_params(&args.params, &args.options.runtime)?;
    let config = resolve_action(&params, &args.options)?;
    let output = run_in_context(&config.runtime, |context| {
        let (report, table) = build_report(&config, context)
            .map_err(|error| error.with_context(format!("action {:?}", config.name)))?;
        log_row_counts(&report);
        let result_line = format_result_line(&report);
        write_xcom_file(
            &result_line,
            config.xcom_file.as_ref(),
            &config.runtime.credentials,
            context,
        )?;
        Ok(match config.output {
            ActionOutput::FirstRows | ActionOutput::AllRows => table + &result_line,
            ActionOutput::Arrow => String::new(),
        })
    })?;
    print_output(&output)
}

/// Runs the action. Returns its report, and the table of rows that is printed above it.
fn build_report<'a>(
    config: &'a ActionConfig,
    context: &Arc<RunContext>,
) -> Result<(ActionReport<'a>, String)> {
    if config.output == ActionOutput::FirstRows {
        let ActionResult {
            table_name,
            query_result,
        } = execute_action(&config.action, context)?;
        let table = format_rows(&query_result);
        let report = ActionReport {
            action: &config.name,
            kind: config.action.kind,
            table: table_name,
            affected_rows: query_result.affected_row_count,
            returned_rows: query_result.returned_row_count,
            columns: query_result.columns,
            column_types: None,
            rows: query_result.rows.into_iter().map(Value::from).collect(),
        };
        return Ok((report, table));
    }

    let ActionResult {
        table_name,
        query_result,
    } = execute_typed_action(&config.action, context)?;
    let rows = if config.output == ActionOutput::Arrow {
        print_arrow_stream(&query_result)?;
        Vec::new()
    } else {
        convert_rows(&query_result.batches)?
    };
    let fields = query_result.schema.fields();
    let report = ActionReport {
        action: &config.name,
        kind: config.action.kind,
        table: table_name,
        affected_rows: query_result.affected_row_count,
        returned_rows: query_result.row_count(),
        columns: fields.iter().map(|field| field.name().clone()).collect(),
        column_types: Some(
            fields
                .iter()
                .map(|field| describe_type(field.data_type()))
                .collect(),
        ),
        rows,
    };
    Ok((report, String::new()))
}

fn print_arrow_stream(result: &TypedResult) -> Result<()> {
    let mut stream = ArrowStdoutStream::new(&result.schema)?;
    for batch in &result.batches {
        stream.write_batch(batch)?;
    }
    stream.finish_stream()
}

fn log_row_counts(report: &ActionReport<'_>) {
    let affected = match report.affected_rows {
        Some(row_count) => format!("{} affected, ", format_count(row_count, "row")),
        None => String::new(),
    };
    let returned = format_count(report.returned_rows, "row");
    tracing::info!(
        "action {:?} ({}): {affected}{returned} returned",
        report.action,
        report.kind
    );
}

/// The returned rows in aligned columns under their names; empty if there are no rows.
fn format_rows(result: &QueryResult) -> String {
    if result.rows.is_empty() {
        return String::new();
    }
    let mut lines: Vec<Vec<String>> = vec![
        result
            .columns
            .iter()
            .map(|name| escape_control_chars(name))
            .collect(),
    ];
    for row in &result.rows {
        lines.push(
            row.iter()
                .map(|cell| escape_control_chars(cell.as_deref().unwrap_or("NULL")))
                .collect(),
        );
    }
    let mut widths = vec![0; lines.iter().map(Vec::len).max().unwrap_or(0)];
    for line in &lines {
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = measure_text_width(cell).min(MAX_COLUMN_WIDTH).max(*width);
        }
    }

    let mut output = String::new();
    for line in &lines {
        let mut padded_line = String::new();
        for (cell, width) in line.iter().zip(&widths) {
            padded_line += &pad_str(cell, width + COLUMN_SPACING, Alignment::Left, Some("… "));
        }
        output += padded_line.trim_end();
        output.push('\n');
    }
    output
}
