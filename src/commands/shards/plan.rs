//! Splits a load into shards that will have the same columns.

use std::cmp::Reverse;

use serde::Serialize;
use tablefile_reader::{Table, format_count};

use crate::commands::read_inputs::{
    InferenceMode, configure_reader, download_reports, infer_table,
};
use crate::config::{JsonObject, PlanConfig, ShardParams};
use crate::engine::{BackgroundEngine, ResultColumn};
use crate::error::{Error, Result, report_warnings};
use crate::input::{InputObject, list_inputs};
use crate::runtime::RunContext;
use crate::sink::Shard;

/// The result of `plan`.
#[derive(Serialize)]
pub struct ShardPlan {
    /// The keys of `load --params` for each shard.
    shards: Vec<ShardParams>,
    /// The columns of the files.
    columns: Vec<ResultColumn>,
}

/// Lists the files, infers their types from all or a sample of them, and assigns them to shards.
pub fn plan_shards(config: &PlanConfig, context: &RunContext) -> Result<ShardPlan> {
    let source = &config.source;
    let mut engine = BackgroundEngine::start_opening(context)?;
    let inputs = list_inputs(&source.input, config.skip_on_empty, context)?.objects;
    if let Some(input) = inputs.iter().find(|input| input.location.has_secrets()) {
        return Err(Error::validation_error(format!(
            "a plan cannot hold {input}, whose query or login may be secret"
        ))
        .with_hint("load it without shards, or give its credentials in a connection"));
    }

    let options = source.parse_read_options()?;
    let files = download_reports(
        source,
        &sample_inputs(&inputs, config.sample_file_count),
        context,
    )?;
    let reader = configure_reader(source, options, context)?
        .with_rejects(config.rejects_bad_rows)
        .build()?;
    let table = infer_table(
        &files,
        &reader,
        InferenceMode::AllRows,
        &mut engine,
        context,
    )?;
    report_warnings(table.warnings());
    let mut read_options = source.to_read_options_json();
    if let Some(scanned_table) = table.as_scanned()
        && scanned_table.row_count() > 0
    {
        add_detected_options(scanned_table, &mut read_options);
    }

    let sizes: Vec<_> = inputs.iter().map(|input| input.metadata.size).collect();
    let assignments = assign_shards(&sizes, config.max_shard_count);
    let count = assignments.len() as u32;
    tracing::info!(
        "{} in {}",
        format_count(inputs.len() as u64, "file"),
        format_count(count.into(), "shard")
    );
    let mut shards = Vec::new();
    for (number, input_indexes) in (1..).zip(assignments) {
        shards.push(ShardParams {
            input_paths: input_indexes
                .into_iter()
                .map(|index| format_absolute_path(&inputs[index]))
                .collect(),
            shard: Shard { number, count },
            read_options: read_options.clone(),
            contract: source.contract.clone(),
        });
    }
    Ok(ShardPlan {
        shards,
        columns: table.columns(),
    })
}

/// At most `max_count` inputs, evenly spaced.
fn sample_inputs(inputs: &[InputObject], max_count: Option<usize>) -> Vec<InputObject> {
    let sample_count = max_count.unwrap_or(usize::MAX).min(inputs.len());
    (0..sample_count)
        .map(|index| inputs[index * inputs.len() / sample_count].clone())
        .collect()
}

/// Adds what was inferred from all files together, which a shard could not infer from its own files.
fn add_detected_options(table: &Table, read_options: &mut JsonObject) {
    if table.options().types.columns.is_empty() {
        let mut types = JsonObject::new();
        for column in table.columns() {
            types.insert(
                column.name().to_owned(),
                column.sql_type().to_string().into(),
            );
        }
        read_options.insert("types".to_owned(), types.into());
    }
    if table.is_json() {
        return;
    }
    if table.has_decimal_commas() {
        read_options
            .entry("decimal_separator")
            .or_insert(",".into());
    }
    if let Some(date_format) = table.get_slashed_date_format() {
        read_options
            .entry("dateformat")
            .or_insert(date_format.into());
    }
}

/// The file indexes of each shard. Files are assigned largest first, each to the shard with the fewest bytes.
/// Within a shard, files keep their order.
fn assign_shards(file_sizes: &[u64], max_shard_count: usize) -> Vec<Vec<usize>> {
    let shard_count = max_shard_count.min(file_sizes.len());
    let mut shard_bytes = vec![0; shard_count];
    let mut shards = vec![Vec::new(); shard_count];

    let mut largest_first: Vec<_> = (0..file_sizes.len()).collect();
    largest_first.sort_by_key(|file_index| Reverse(file_sizes[*file_index]));
    for file_index in largest_first {
        let shard_index = (0..shard_count)
            .min_by_key(|index| shard_bytes[*index])
            .expect("there is at least one shard");
        // An empty file counts too, so that no shard is left without a file.
        shard_bytes[shard_index] += file_sizes[file_index].max(1);
        shards[shard_index].push(file_index);
    }
    for file_indexes in &mut shards {
        file_indexes.sort_unstable();
    }
    shards.sort();
    shards
}

/// A shard's task has another working directory, so a local path must be absolute.
fn format_absolute_path(input: &InputObject) -> String {
    let path = input.to_string();
    if input.location.is_local()
        && let Ok(absolute_path) = std::path::absolute(&path)
    {
        return absolute_path.to_string_lossy().into_owned();
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_are_balanced_by_size_and_keep_file_order() {
        assert_eq!(
            assign_shards(&[10, 30, 10, 10], 2),
            [vec![0, 2, 3], vec![1]]
        );
    }

    #[test]
    fn every_shard_gets_a_file_when_files_are_empty_or_few() {
        assert_eq!(assign_shards(&[0, 0], 8), [[0], [1]]);
    }
}
