//! What `mode: sync` needs from a sink: the partitions that it has, and a way to change only some of them.

use std::collections::HashSet;

use tablefile_reader::Diagnostic;

use super::traits::{PartitionName, Sink, Staged};
use crate::engine::{BoundQuery, PartitionValues};
use crate::error::Result;
use crate::store::ObjectMetadata;

/// A sink that can tell its partitions apart, and replace or delete each of them.
pub trait SyncSink: Sink {
    /// The files or the table partitions that the destination has, whoever wrote them.
    fn list_stored_partitions(&self) -> Result<Vec<StoredPartition>>;

    /// How a partition differs from what was written with `digest`, now that its version is not the recorded one.
    fn find_drift(&self, stored: &StoredPartition, digest: &str, row_count: u64) -> Result<Drift>;

    /// Runs the query, and stages the changes that `request.plan_changes` selects.
    fn stage_changes(
        &self,
        request: SyncRequest<'_>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>>;
}

/// A file or a table partition at the destination.
#[derive(Debug, Clone)]
pub struct StoredPartition {
    /// Identifies it within the destination.
    pub id: String,
    /// The id of the job's own output that cannot exist beside this one. It is often `id`.
    pub conflicting_id: Option<String>,
    /// Its partition values and its path.
    pub name: PartitionName,
    /// The file, or the number of rows.
    pub content: StoredContent,
}

/// What a listing tells about a [`StoredPartition`].
#[derive(Debug, Clone)]
pub enum StoredContent {
    /// A file.
    File(ObjectMetadata),
    /// A number of rows in a table.
    Rows(u64),
}

/// What others have done to a partition since it was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Drift {
    /// Nothing: it was only copied or touched.
    None,
    /// Rows were deleted, so writing it again loses nothing.
    RowsDeleted,
    /// It has data that the job did not write.
    OtherData,
}

/// One partition of a query's result.
#[derive(Debug, Clone)]
pub struct ResultPartition {
    /// The id that it has once it is stored.
    pub id: String,
    /// Its partition values.
    pub values: PartitionValues,
    /// Equal for equal content.
    pub digest: String,
    /// The number of rows.
    pub row_count: u64,
}

/// What publishing does.
#[derive(Debug, Default)]
pub struct PartitionChanges {
    /// The result's partitions that are written.
    pub written_ids: HashSet<String>,
    /// The stored partitions that are deleted.
    pub deleted: Vec<StoredPartition>,
}

/// When a table may be recreated with other columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecreatePolicy {
    /// The table keeps its columns.
    Never,
    /// It may be recreated, but not because the inferred type of a column has changed.
    UnlessInferred,
    /// It is recreated if the result does not fit.
    Always,
}

/// Selects the changes from the result's partitions. The second argument is whether no stored partition will remain
/// unless it is written.
pub type ChangePlanner<'a> =
    &'a mut dyn FnMut(Vec<ResultPartition>, bool) -> Result<PartitionChanges>;

/// The arguments of [`SyncSink::stage_changes`].
pub struct SyncRequest<'a> {
    /// `None` if there are no rows to query.
    pub query: Option<&'a BoundQuery<'a>>,
    /// The stored partitions that the job did not write.
    pub foreign_partitions: &'a [StoredPartition],
    /// When a table may be recreated.
    pub recreate_policy: RecreatePolicy,
    /// Whether every partition of a table is written, because a changed row cannot be detected.
    pub is_reload: bool,
    /// Is called once.
    pub plan_changes: ChangePlanner<'a>,
}

impl StoredContent {
    /// A string that changes if others change the partition.
    pub fn to_version(&self) -> String {
        match self {
            Self::File(object) => object.version.clone(),
            Self::Rows(row_count) => row_count.to_string(),
        }
    }
}
