//! Compares a destination with what the state says was written, and a result with both.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::state::SyncedOutput;
use crate::engine::PartitionValues;
use crate::error::{Error, Result};
use crate::sink::{
    Drift, PartitionChanges, PartitionName, ResultPartition, StoredPartition, SyncSink,
};

const MAX_LISTED_CONFLICTS: usize = 10;

/// The partitions of a destination, by who wrote them and whether they are intact.
pub struct DestinationDiff {
    /// The stored partitions that this state wrote, by id.
    own: BTreeMap<String, StoredPartition>,
    foreign: Vec<StoredPartition>,
    /// The partitions that must be written or deleted again, by id.
    stale: BTreeMap<String, PartitionValues>,
    /// What the state records, with the current version of each partition that was only touched.
    pub(super) outputs: BTreeMap<String, SyncedOutput>,
    is_reload: bool,
}

/// What a run changes at its destination.
#[derive(Default)]
pub struct OutputChanges {
    pub(super) written: Vec<ResultPartition>,
    /// The ids that the state no longer records, with their values.
    pub(super) removed: BTreeMap<String, PartitionValues>,
    /// Whether a table may have been recreated.
    pub(super) rewrites_all: bool,
    /// The written partitions that the destination has already.
    pub replaced_partitions: Vec<PartitionName>,
    /// The stored partitions that are deleted.
    pub deleted_partitions: Vec<PartitionName>,
}

impl DestinationDiff {
    /// Lists the destination. `pending` has the partitions that an unfinished run may have changed.
    pub(super) fn new(
        sink: &dyn SyncSink,
        mut outputs: BTreeMap<String, SyncedOutput>,
        pending: BTreeMap<String, PartitionValues>,
        is_reload: bool,
    ) -> Result<Self> {
        let mut stale = pending;
        let mut own = BTreeMap::new();
        let mut foreign = Vec::new();
        let mut conflicts = Vec::new();
        for stored in sink.list_stored_partitions()? {
            if !stale.contains_key(&stored.id) {
                let Some(output) = outputs.get_mut(&stored.id) else {
                    if stored
                        .conflicting_id
                        .as_ref()
                        .is_some_and(|id| outputs.contains_key(id))
                    {
                        conflicts.push(stored.name.clone());
                    }
                    foreign.push(stored);
                    continue;
                };
                let drift = find_drift(sink, &stored, output)?;
                if drift != Drift::None {
                    stale.insert(stored.id.clone(), output.values.clone());
                }
                conflicts.extend((drift == Drift::OtherData).then(|| stored.name.clone()));
            }
            own.insert(stored.id.clone(), stored);
        }
        for (id, output) in outputs.iter().filter(|(id, _)| !own.contains_key(*id)) {
            stale.insert(id.clone(), output.values.clone());
        }
        if !is_reload {
            reject_conflicts(&conflicts)?;
        }
        Ok(Self {
            own,
            foreign,
            stale,
            outputs,
            is_reload,
        })
    }

    /// The stored partitions that this state did not write.
    pub fn foreign_partitions(&self) -> &[StoredPartition] {
        &self.foreign
    }

    /// The partitions that must be computed again although none of their inputs has changed.
    pub fn list_stale_partitions(&self) -> impl Iterator<Item = &PartitionValues> {
        self.stale.values()
    }

    /// Selects what to write of `result`, and what to delete. `result` is complete for `scope`, or for all partitions.
    pub fn plan_changes(
        &self,
        result: Vec<ResultPartition>,
        scope: Option<&BTreeSet<PartitionValues>>,
        rewrites_all: bool,
    ) -> Result<(PartitionChanges, OutputChanges)> {
        let is_in_scope = |values| scope.is_none_or(|scope| scope.contains(values));
        if let Some(partition) = result
            .iter()
            .find(|partition| !is_in_scope(&partition.values))
        {
            return Err(Error::internal_error(format!(
                "the partition {} was computed from some of its inputs",
                partition.id
            ))
            .with_hint("reload computes it from all"));
        }
        let result_ids: HashSet<_> = result.iter().map(|partition| &partition.id).collect();
        let is_in_the_way = |stored: &&StoredPartition| {
            stored
                .conflicting_id
                .as_ref()
                .is_some_and(|id| result_ids.contains(id))
        };
        let taken_over: Vec<_> = self.foreign.iter().filter(is_in_the_way).collect();
        if !self.is_reload {
            reject_conflicts(
                &taken_over
                    .iter()
                    .map(|stored| stored.name.clone())
                    .collect::<Vec<_>>(),
            )?;
        }

        let mut changes = OutputChanges {
            rewrites_all,
            ..OutputChanges::default()
        };
        let mut deleted = Vec::new();
        let recorded = self.outputs.iter().map(|(id, output)| (id, &output.values));
        for (id, values) in recorded.chain(&self.stale) {
            if is_in_scope(values)
                && !result_ids.contains(id)
                && changes.removed.insert(id.clone(), values.clone()).is_none()
            {
                deleted.extend(self.own.get(id).cloned());
            }
        }
        for stored in &taken_over {
            if result_ids.contains(&stored.id) {
                changes.replaced_partitions.push(stored.name.clone());
            } else {
                changes
                    .removed
                    .insert(stored.id.clone(), stored.name.list_values());
                deleted.push((*stored).clone());
            }
        }
        // A partition whose file gets another name is replaced, not deleted.
        let result_values: HashSet<_> = result.iter().map(|partition| &partition.values).collect();
        let (renamed, emptied): (Vec<_>, Vec<_>) = deleted
            .iter()
            .map(|stored| stored.name.clone())
            .partition(|name| result_values.contains(&name.list_values()));
        changes.replaced_partitions.extend(renamed);
        changes.deleted_partitions = emptied;

        for partition in &result {
            let is_current = !self.stale.contains_key(&partition.id)
                && self
                    .outputs
                    .get(&partition.id)
                    .is_some_and(|output| output.digest == partition.digest);
            if rewrites_all || !is_current {
                changes.replaced_partitions.extend(
                    self.own
                        .get(&partition.id)
                        .map(|stored| stored.name.clone()),
                );
                changes.written.push(partition.clone());
            }
        }
        let written_ids = changes
            .written
            .iter()
            .map(|partition| partition.id.clone())
            .collect();
        Ok((
            PartitionChanges {
                written_ids,
                deleted,
            },
            changes,
        ))
    }
}

/// Also records the new version of a partition that was only touched.
fn find_drift(
    sink: &dyn SyncSink,
    stored: &StoredPartition,
    output: &mut SyncedOutput,
) -> Result<Drift> {
    let version = stored.content.to_version();
    if !version.is_empty() && version == output.version {
        return Ok(Drift::None);
    }
    let drift = sink.find_drift(stored, &output.digest, output.row_count)?;
    if drift == Drift::None {
        output.version = version;
    }
    Ok(drift)
}

fn reject_conflicts(conflicts: &[PartitionName]) -> Result<()> {
    if conflicts.is_empty() {
        return Ok(());
    }
    let mut error = Error::validation_error("the destination has data that this state did not write, where its own goes:")
        .with_hint("check the state's path; --reload (reload) takes these partitions over, and replaces their rows");
    for name in conflicts.iter().take(MAX_LISTED_CONFLICTS) {
        error = error.with_detail(format!("  {name}"));
    }
    if conflicts.len() > MAX_LISTED_CONFLICTS {
        error = error.with_detail(format!(
            "  and {} more",
            conflicts.len() - MAX_LISTED_CONFLICTS
        ));
    }
    Err(error)
}
