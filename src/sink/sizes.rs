//! The sizes of files that the shrink guard compares, and that a shard reports to `merge`.

use serde::{Deserialize, Serialize};

use super::shrink_guard::SizeChange;

/// How the rows of a stored file are counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum RowFormat {
    Parquet,
    Csv,
    Jsonl,
    Xlsx,
}

/// The total size of one or more files.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct FileSize {
    /// `None` if the rows of a file were not counted.
    #[serde(rename = "rows")]
    pub row_count: Option<u64>,
    #[serde(rename = "bytes")]
    pub byte_count: u64,
}

/// The sizes of a shard's files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShardSizes {
    pub(super) format: RowFormat,
    /// In the order of the shard's partitions.
    pub(super) files: Vec<WrittenSize>,
}

/// The size of one file of a shard.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct WrittenSize {
    pub size: FileSize,
    /// The size of the file that had its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overwritten: Option<FileSize>,
}

impl FileSize {
    pub fn add_size(self, other: Self) -> Self {
        let row_counts = self.row_count.zip(other.row_count);
        Self {
            row_count: row_counts.map(|(left, right)| left.saturating_add(right)),
            byte_count: self.byte_count.saturating_add(other.byte_count),
        }
    }

    /// The change from `self` to `new`, in rows if both have a row count.
    pub fn compare_with(self, new: Self) -> SizeChange {
        let (old_size, new_size, unit) = match self.row_count.zip(new.row_count) {
            Some((old_count, new_count)) => (old_count, new_count, "row"),
            None => (self.byte_count, new.byte_count, "byte"),
        };
        SizeChange {
            old_size,
            new_size,
            unit,
        }
    }
}
