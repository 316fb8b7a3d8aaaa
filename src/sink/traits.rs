//! The two phases of writing a result: [`Sink::stage_result`], then [`Staged::publish_output`].

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tablefile_reader::Diagnostic;

use super::sizes::ShardSizes;
use crate::engine::{BoundQuery, PartitionValues, ResultColumn};
use crate::error::Result;
use crate::runtime::RunContext;

/// One kind of destination.
pub trait Sink {
    /// Runs the query and validates all that can be validated. Nothing is visible to others yet.
    fn stage_result(
        &self,
        query: &BoundQuery<'_>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>>;

    /// Stages the result when no input has rows. The query does not run then, because its columns would have no types.
    fn stage_empty(&self, _warnings: &mut Vec<Diagnostic>) -> Result<Box<dyn Staged>> {
        Ok(Box::new(NoopStaged { row_count: 0 }))
    }

    /// Whether the output of a result with no rows has a header. [`Sink::stage_header`] then stages it.
    fn writes_header(&self) -> bool {
        false
    }

    /// Works like [`Sink::stage_empty`], for a result whose `columns` have known names and unknown types.
    fn stage_header(
        &self,
        _columns: &[ResultColumn],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>> {
        self.stage_empty(warnings)
    }

    /// Whether dropping the sink and its staged result undoes all effects of staging.
    fn supports_rollback(&self) -> Result<bool>;

    /// The schema that the sink expects: the names of the columns that it stores as text, whatever their type.
    fn text_columns(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The qualified name of the table, if the destination is one.
    fn table_name(&self) -> Option<String> {
        None
    }
}

/// A complete result that has passed validation. Dropping it removes its temporary files.
pub trait Staged {
    /// The number of rows in the result.
    fn row_count(&self) -> u64;

    /// The partitions that publishing writes, in order.
    fn partitions(&self) -> Vec<Partition>;

    /// Those of [`Staged::partitions`] that have rows which publishing removes.
    fn replaced_partitions(&self) -> Vec<PartitionName> {
        Vec::new()
    }

    /// Those of [`Staged::partitions`] that are known to have been written before `time` with the same content.
    fn find_unchanged_partitions(
        &self,
        _time: Timestamp,
        _context: &RunContext,
    ) -> Vec<PartitionName> {
        Vec::new()
    }

    /// What `merge` needs to detect a shrinking partition, if the result is a shard's.
    fn shard_sizes(&self) -> Option<ShardSizes> {
        None
    }

    /// Makes the result visible.
    fn publish_output(self: Box<Self>, context: &RunContext) -> Result<()>;
}

/// One output file, or one partition of a table, as the result line reports it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Partition {
    /// The value of each partition column, always as a string.
    #[serde(flatten)]
    pub values: serde_json::Map<String, serde_json::Value>,
    /// A URI, an absolute path, or a table's name.
    pub path: String,
    /// The number of rows in the partition.
    #[serde(rename = "rows")]
    pub row_count: u64,
}

/// A partition that was replaced or deleted, as the result line reports it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PartitionName {
    /// The value of each partition column, always as a string.
    #[serde(flatten)]
    pub values: serde_json::Map<String, serde_json::Value>,
    /// A URI, an absolute path, or a table's name.
    pub path: String,
}

impl Partition {
    /// The partition without its row count.
    pub fn to_name(&self) -> PartitionName {
        PartitionName {
            values: self.values.clone(),
            path: self.path.clone(),
        }
    }
}

impl PartitionName {
    /// The values without the names of their columns.
    pub fn list_values(&self) -> PartitionValues {
        self.values
            .values()
            .map(|value| value.as_str().unwrap_or_default().to_owned())
            .collect()
    }
}

/// Formats as `path`, followed by the values if the path does not have them.
impl fmt::Display for PartitionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        for (name, value) in self.values.keys().zip(self.list_values()) {
            let segment = format!("{name}={value}");
            if !self.path.contains(&segment) {
                write!(f, " {segment}")?;
            }
        }
        Ok(())
    }
}

/// A staged result with nothing left to publish.
pub(super) struct NoopStaged {
    pub row_count: u64,
}

impl Staged for NoopStaged {
    fn row_count(&self) -> u64 {
        self.row_count
    }

    fn partitions(&self) -> Vec<Partition> {
        Vec::new()
    }

    fn publish_output(self: Box<Self>, _context: &RunContext) -> Result<()> {
        Ok(())
    }
}
