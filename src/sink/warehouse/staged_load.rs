//! A load into a table that is ready to be committed.

use std::rc::Rc;

use super::error::WarehouseError;
use super::load_log::LoadLog;
use super::load_plan::{LoadPlan, SchemaChange, TableMode};
use super::session::Session;
use super::staging_table::StagingTable;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::RunContext;
use crate::sink::traits::{Partition, PartitionName, Staged};

/// Where the rows of a staged load are.
pub(super) enum StagedRows {
    /// There are no rows, or this is a dry run.
    Absent,
    /// In the target table, inside the session's open transaction.
    InTransaction,
    /// In a staging table.
    InStagingTable(Box<StagingTable>),
}

/// A load whose values and keys have all been validated.
pub(super) struct StagedLoad {
    pub plan: LoadPlan,
    pub partitions: Vec<Partition>,
    pub replaced_partitions: Vec<PartitionName>,
    /// The id that is recorded before the commit, in a database with no transactions.
    pub unrecorded_load_id: Option<String>,
    pub rows: StagedRows,
    pub session: Rc<dyn Session>,
}

impl Staged for StagedLoad {
    fn row_count(&self) -> u64 {
        self.partitions
            .iter()
            .map(|partition| partition.row_count)
            .sum()
    }

    fn partitions(&self) -> Vec<Partition> {
        self.partitions.clone()
    }

    fn replaced_partitions(&self) -> Vec<PartitionName> {
        let is_new_table = matches!(
            self.plan.schema_change,
            SchemaChange::Create {
                replaces_table: false,
                ..
            }
        );
        // Otherwise the result would not show that a table has been emptied.
        if self.plan.mode == TableMode::Replace && self.partitions.is_empty() && !is_new_table {
            return vec![PartitionName {
                values: serde_json::Map::new(),
                path: self.plan.table.to_string(),
            }];
        }
        self.replaced_partitions.clone()
    }

    fn publish_output(self: Box<Self>, _context: &RunContext) -> Result<()> {
        if matches!(&self.plan.schema_change, SchemaChange::Create { columns, .. } if columns.is_empty())
        {
            tracing::info!(
                "{} is not created: with no rows, its columns are unknown",
                self.plan.table
            );
            return Ok(());
        }
        if let Some(load_id) = &self.unrecorded_load_id {
            let log = LoadLog {
                session: &*self.session,
                table: &self.plan.table,
            };
            log.record_row_counts(load_id, self.row_count())?;
        }
        let result = match &self.rows {
            StagedRows::Absent => return self.session.commit_load(&self.plan, None),
            StagedRows::InTransaction => self.session.commit_transaction(),
            StagedRows::InStagingTable(table) => {
                self.session.commit_load(&self.plan, Some(table.name()))
            }
        };
        result.map_err(|error| self.prevent_unsafe_retry(error))
    }
}

impl StagedLoad {
    /// Makes `error` one that schedulers do not retry, if a retry could append the rows a second time.
    fn prevent_unsafe_retry(&self, error: Error) -> Error {
        let is_recorded = self.plan.record_sql.is_some() || self.unrecorded_load_id.is_some();
        if self.plan.mode != TableMode::Append
            || is_recorded
            || error.find_source() != Some(&WarehouseError::OutcomeUnknown)
        {
            return error;
        }
        error.with_kind(ErrorKind::PartiallyPublished).with_hint(format!(
            "check whether {} has the rows before you run the job again; with a state, a retry checks that itself",
            self.plan.table
        ))
    }
}
