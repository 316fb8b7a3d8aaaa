//! The result of a load: the line of JSON that Airflow takes as its XCom.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::engine::ResultColumn;
use crate::error::WarningSummary;
use crate::sink::{Partition, PartitionName, Shard, ShardSizes};
use crate::text_format::is_unsafe_char;

/// The result of a `load`.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct LoadResult {
    /// The files written, ordered by their partition values.
    pub partitions: Vec<Partition>,
    /// The inputs, in reading order.
    pub source_files: Vec<String>,
    pub rows: RowCounts,
    /// Those of `partitions` that had rows before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaced_partitions: Vec<PartitionName>,
    /// Those of `partitions` whose files had the same bytes before. Only set for a job with `announced_until`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchanged_partitions: Vec<PartitionName>,
    /// The partitions that have lost all their rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deleted_partitions: Vec<PartitionName>,
    /// The inputs that could not be read, and that `max_bad_files` allows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bad_files: Vec<BadFile>,
    /// The inputs that were not loaded, because another has the same bytes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub duplicate_files: Vec<DuplicateFile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<WarningSummary>,
    /// The full name of the table that was loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// Whether there was no file, or no new file, to load.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// The number of inputs that `purge` deleted.
    #[serde(rename = "purged", skip_serializing_if = "Option::is_none")]
    pub purged_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// A shard's result columns, which `merge` compares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Vec<ResultColumn>>,
    /// The sizes of a shard's files and of those that they overwrote, which `merge` compares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard_sizes: Option<ShardSizes>,
    /// The result of each target, if a job file routed paths to several.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub targets: BTreeMap<String, LoadResult>,
}

/// An input that cannot be read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BadFile {
    pub path: String,
    pub error: String,
}

/// An input with the bytes of another.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DuplicateFile {
    pub path: String,
    pub duplicate_of: String,
}

/// The number of rows at each stage of a load.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct RowCounts {
    /// Data rows passed to the query.
    pub read: u64,
    /// Titles, notes, totals, and rows that read options exclude.
    pub skipped: u64,
    /// Malformed rows and rows with invalid values.
    pub rejected: u64,
    /// Rows of the query's result.
    pub written: u64,
}

impl LoadResult {
    /// The result of a run, from the name and the result of each of its targets.
    pub fn from_targets(mut targets: Vec<(String, Self)>) -> Self {
        if targets.len() == 1 {
            let (_, result) = targets.remove(0);
            return result;
        }
        let mut total = Self::sum_results(targets.iter().map(|(_, result)| result));
        total.targets = targets.into_iter().collect();
        total
    }

    /// Whether the run writes no row and deletes no partition.
    pub fn is_empty(&self) -> bool {
        self.rows.written == 0 && self.deleted_partitions.is_empty()
    }

    /// The combined files and row counts of several runs.
    pub fn sum_results<'a>(results: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self {
            skipped: true,
            ..Self::default()
        };
        let mut source_files = IndexSet::new();
        for result in results {
            total.partitions.extend(result.partitions.iter().cloned());
            total
                .replaced_partitions
                .extend(result.replaced_partitions.iter().cloned());
            total
                .deleted_partitions
                .extend(result.deleted_partitions.iter().cloned());
            total
                .unchanged_partitions
                .extend(result.unchanged_partitions.iter().cloned());
            total.bad_files.extend(result.bad_files.iter().cloned());
            total
                .duplicate_files
                .extend(result.duplicate_files.iter().cloned());
            for warning in &result.warnings {
                warning.clone().add_to(&mut total.warnings);
            }
            source_files.extend(result.source_files.iter().cloned());
            total.rows.read += result.rows.read;
            total.rows.skipped += result.rows.skipped;
            total.rows.rejected += result.rows.rejected;
            total.rows.written += result.rows.written;
            total.skipped &= result.skipped;
            total.dry_run |= result.dry_run;
            if let Some(purged_count) = result.purged_count {
                *total.purged_count.get_or_insert(0) += purged_count;
            }
        }
        total.source_files = source_files.into_iter().collect();
        total
    }
}

/// Serializes a command's result as one line of JSON, with its line ending.
///
/// Characters at which Python would split the line, or that control a terminal, are escaped.
pub fn format_result_line(result: &impl Serialize) -> String {
    let json = serde_json::to_string(result).expect("a result has only string keys");
    let mut line = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if is_unsafe_char(character) {
            line += &format!("\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
    line.push('\n');
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn result_line_escapes_unicode_line_separators() {
        assert_eq!(
            format_result_line(&"a\u{2028}b\u{85}"),
            "\"a\\u2028b\\u0085\"\n"
        );
    }

    #[test]
    fn sum_counts_a_shared_source_file_once_and_is_skipped_only_when_all_are() {
        let loaded = LoadResult {
            source_files: vec!["a.csv".to_owned()],
            rows: RowCounts {
                read: 3,
                skipped: 1,
                rejected: 1,
                written: 2,
            },
            purged_count: Some(1),
            ..LoadResult::default()
        };
        let skipped = LoadResult {
            skipped: true,
            ..LoadResult::default()
        };

        let total = LoadResult::sum_results([&loaded, &skipped, &loaded]);
        assert_eq!(
            format_result_line(&total).trim_end(),
            r#"{"partitions":[],"source_files":["a.csv"],"rows":{"read":6,"skipped":2,"rejected":2,"written":4},"purged":2}"#
        );
        assert!(LoadResult::sum_results([&skipped, &skipped]).skipped);
    }
}
