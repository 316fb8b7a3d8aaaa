//! A table as the destination of `mode: sync`. A partition's id is its values as a JSON array.

use serde::Serialize;
use tablefile_reader::Diagnostic;

use super::load_plan::{LoadPlan, TableMode};
use super::sql_builder::join_with_commas;
use super::staged_load::StagedRows;
use super::stored_partitions::TablePartitioning;
use super::table_sink::TableSink;
use super::validate_rows::{
    PartitionRowCount, compute_partition_digests, convert_rows, filter_partitions,
};
use crate::error::Result;
use crate::sha256::compute_digest;
use crate::sink::sync::{
    Drift, PartitionChanges, RecreatePolicy, ResultPartition, StoredContent, StoredPartition,
    SyncRequest, SyncSink,
};
use crate::sink::traits::Staged;

impl SyncSink for TableSink {
    fn list_stored_partitions(&self) -> Result<Vec<StoredPartition>> {
        let columns = self.session.describe_table(&self.table)?;
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        let find_partitioning =
            |names| TablePartitioning::new(&*self.session, &self.table, &columns, names);
        // A table that lacks a partition column is one partition, which no result has.
        let partitioning = find_partitioning(&self.destination.partition_by)
            .or_else(|| find_partitioning(&[]))
            .expect("no partition column can be missing from an empty list");
        let mut partitions = Vec::new();
        for (values, row_count) in partitioning.count_rows(None)? {
            let id = compute_id(&values);
            let values = values
                .into_iter()
                .map(|value| value.unwrap_or_else(|| "NULL".to_owned()));
            partitions.push(StoredPartition {
                conflicting_id: Some(id.clone()),
                id,
                name: self.build_partition(values.collect(), row_count).to_name(),
                content: StoredContent::Rows(row_count),
            });
        }
        Ok(partitions)
    }

    fn find_drift(&self, stored: &StoredPartition, _digest: &str, row_count: u64) -> Result<Drift> {
        Ok(match stored.content {
            StoredContent::Rows(actual) if actual < row_count => Drift::RowsDeleted,
            _ => Drift::OtherData,
        })
    }

    fn stage_changes(
        &self,
        request: SyncRequest<'_>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>> {
        let is_in_transaction = self.begin_load()?;
        // Recreating the table would delete the rows that others wrote, unless the run takes all of them over.
        let is_taken_over = request.is_reload && self.destination.partition_by.is_empty();
        let recreate_policy = if request.foreign_partitions.is_empty() || is_taken_over {
            request.recreate_policy
        } else {
            RecreatePolicy::Never
        };
        let mut plan = self.plan_result(request.query, recreate_policy, warnings)?;
        let Some(query) = request.query else {
            let changes = (request.plan_changes)(Vec::new(), false)?;
            self.apply_changes(&mut plan, &changes);
            return Ok(Box::new(self.build_staged_load(
                plan,
                Vec::new(),
                StagedRows::Absent,
            )));
        };

        let mut rows = convert_rows(query, &plan.loaded_columns, self.session.dialect());
        let mut row_counts = self.validate_keys(&mut rows, &plan)?;
        row_counts.retain(|partition| partition.row_count > 0);
        let partitions =
            describe_partitions(&row_counts, compute_partition_digests(&rows, &plan)?, &plan);
        let changes =
            (request.plan_changes)(partitions, plan.creates_table() || request.is_reload)?;
        self.apply_changes(&mut plan, &changes);

        let partition_count = row_counts.len();
        row_counts.retain(|partition| changes.written_ids.contains(&compute_id(&partition.values)));
        if row_counts.len() < partition_count {
            rows = filter_partitions(&rows, &plan, &row_counts);
        }
        let staged_rows = if row_counts.is_empty() {
            self.create_missing_schema(&plan)?;
            StagedRows::Absent
        } else {
            self.stage_rows(&plan, &rows, &mut row_counts, is_in_transaction, warnings)?
        };
        Ok(Box::new(self.build_staged_load(
            plan,
            row_counts,
            staged_rows,
        )))
    }
}

impl TableSink {
    /// Makes `plan` change only the partitions of `changes`.
    fn apply_changes(&self, plan: &mut LoadPlan, changes: &PartitionChanges) {
        let partition_by = &self.destination.partition_by;
        let has_changes = !changes.written_ids.is_empty() || !changes.deleted.is_empty();
        plan.mode = if partition_by.is_empty() && has_changes {
            TableMode::Replace
        } else {
            TableMode::ReplacePartitions
        };
        if !partition_by.is_empty()
            && !changes.deleted.is_empty()
            && let Some(partitioning) = TablePartitioning::new(
                &*self.session,
                &self.table,
                plan.kept_columns(),
                partition_by,
            )
        {
            let partitions: Vec<_> = changes
                .deleted
                .iter()
                .map(|stored| stored.name.list_values())
                .collect();
            plan.delete_condition = Some(partitioning.build_condition(&partitions));
        }
    }
}

/// `row_digests` has the digest of the rows of each of `row_counts`.
fn describe_partitions(
    row_counts: &[PartitionRowCount],
    row_digests: Vec<String>,
    plan: &LoadPlan,
) -> Vec<ResultPartition> {
    let columns = join_with_commas(
        plan.loaded_columns
            .iter()
            .map(|column| format!("{:?}", column.name)),
    );
    let partitions = row_counts.iter().zip(row_digests);
    partitions
        .map(|(partition, row_digest)| ResultPartition {
            id: compute_id(&partition.values),
            values: partition.values.clone(),
            digest: compute_digest(
                format!("{columns} {} {row_digest}", partition.row_count).as_bytes(),
            ),
            row_count: partition.row_count,
        })
        .collect()
}

fn compute_id(values: &impl Serialize) -> String {
    serde_json::to_string(values).expect("a list of strings is JSON")
}
