//! Combines the results of a load's shards.

use tablefile_reader::format_count;

use crate::engine::ResultColumn;
use crate::error::{Error, Result};
use crate::load_result::LoadResult;
use crate::runtime::RunContext;
use crate::sink::{Partition, Shard, ShardFiles, delete_stale_shards};
use crate::store::{Location, StoreConnection};

/// Validates that all shards are present and agree, and deletes what earlier runs left in their partitions.
pub fn merge_shards(
    mut results: Vec<LoadResult>,
    connection: Option<StoreConnection>,
    context: &RunContext,
) -> Result<LoadResult> {
    results.sort_by_key(|result| result.shard);
    validate_shards_are_complete(&results)?;
    validate_columns_match(&results)?;

    let mut merged = LoadResult::sum_results(&results);
    merged.partitions.sort_by_cached_key(build_sort_key);
    if merged.dry_run {
        return Ok(merged);
    }
    let mut shards = Vec::new();
    for result in &results {
        let locations = result
            .partitions
            .iter()
            .map(|partition| Location::parse_writable("a shard's path", &partition.path));
        shards.push(ShardFiles {
            locations: locations.collect::<Result<_>>()?,
            sizes: result.shard_sizes.as_ref(),
        });
    }
    if let Some(first_file) = shards.iter().find_map(|shard| shard.locations.first()) {
        let credentials = context
            .config()
            .credentials
            .with_connection(first_file.backend(), connection);
        context.block_on(delete_stale_shards(&shards, &credentials, context))?;
    }
    tracing::info!(
        "merged {}: read {} from {}; wrote {} in {}",
        format_count(results.len() as u64, "shard"),
        format_count(merged.rows.read, "row"),
        format_count(merged.source_files.len() as u64, "file"),
        format_count(merged.rows.written, "row"),
        format_count(merged.partitions.len() as u64, "file"),
    );
    Ok(merged)
}

/// Orders integer partition values numerically, and all others as strings.
fn build_sort_key(partition: &Partition) -> Vec<(Option<i128>, String)> {
    let mut key = Vec::new();
    for value in partition.values.values() {
        let string = value.as_str().unwrap_or_default();
        key.push((string.parse().ok(), string.to_owned()));
    }
    key
}

fn validate_shards_are_complete(results: &[LoadResult]) -> Result<()> {
    let shards: Option<Vec<Shard>> = results.iter().map(|result| result.shard).collect();
    let shards = shards.unwrap_or_default();
    let Some(first_shard) = shards.first() else {
        return Err(Error::validation_error(
            "merge takes the results of loads that were given a shard",
        ));
    };
    let count = first_shard.count;
    if let Some(other_shard) = shards.iter().find(|shard| shard.count != count) {
        return Err(Error::validation_error(format!(
            "the shards {first_shard} and {other_shard} are of different plans"
        )));
    }
    for number in 1..=count {
        let message = match shards.iter().filter(|shard| shard.number == number).count() {
            0 => format!("the result of shard {number}/{count} is missing"),
            1 => continue,
            _ => format!("the result of shard {number}/{count} is given more than once"),
        };
        return Err(Error::validation_error(message));
    }
    Ok(())
}

/// A shard with no rows reports no columns, and is not compared.
fn validate_columns_match(results: &[LoadResult]) -> Result<()> {
    let mut shard_columns = results
        .iter()
        .filter_map(|result| result.shard.zip(result.columns.as_deref()));
    let Some((first_shard, expected)) = shard_columns.next() else {
        return Ok(());
    };
    let Some((other_shard, actual)) = shard_columns.find(|(_, actual)| *actual != expected) else {
        return Ok(());
    };
    let column_index = expected
        .iter()
        .zip(actual)
        .take_while(|(left, right)| left == right)
        .count();
    let message = format!(
        "the shards wrote different columns: as column {}, shard {first_shard} has {} and shard {other_shard} has {}",
        column_index + 1,
        format_column(expected.get(column_index)),
        format_column(actual.get(column_index)),
    );
    Err(Error::validation_error(message).with_hint(
        "give each shard the read_options of its plan, made without --sample, and the same query",
    ))
}

fn format_column(column: Option<&ResultColumn>) -> String {
    column.map_or("nothing".to_owned(), ResultColumn::to_string)
}
