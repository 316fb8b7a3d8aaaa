//! The sink of a table: plans a load, and validates and stages its rows.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use tablefile_reader::{Diagnostic, SqlType};

use super::bulk_load::BulkLoadRequest;
use super::destination::TableDestination;
use super::inferred_type_check::{check_inferred_types, reject_inferred_recreation};
use super::key_conflicts::KeyValidator;
use super::load_log::LoadLog;
use super::load_plan::{LoadPlan, SchemaChange, TableColumn, TableMode};
use super::planner::LoadPlanner;
use super::session::Session;
use super::sql_builder::LoadSqlBuilder;
use super::staged_load::{StagedLoad, StagedRows};
use super::staging_location::StagingLocation;
use super::staging_table::{StagingContext, StagingTable};
use super::stored_partitions::TablePartitioning;
use super::table_name::TableName;
use super::validate_rows::{
    PartitionRowCount, cast_to_staging_types, convert_rows, count_partition_rows,
    find_unfit_columns, validate_key,
};
use crate::engine::{BoundQuery, Projection};
use crate::error::Result;
use crate::runtime::{ProgressStage, RunContext};
use crate::sink::shrink_guard::{SizeChange, validate_partition_size};
use crate::sink::sync::RecreatePolicy;
use crate::sink::traits::{Partition, PartitionName, Sink, Staged};

/// With more partitions than this, all of a table's are counted, so that the statement stays short.
const MAX_LISTED_PARTITIONS: usize = 500;

/// Loads results into one table.
pub struct TableSink {
    pub(super) destination: TableDestination,
    staging_location: Option<StagingLocation>,
    pub(super) table: TableName,
    pub(super) session: Rc<dyn Session>,
    dry_run: bool,
    context: Arc<RunContext>,
    /// The table as it was before the inputs were read, if reading depended on it.
    cached_table: Cell<Option<ExistingTable>>,
}

/// The current state of the target table.
struct ExistingTable {
    /// Empty if the table does not exist.
    columns: Vec<TableColumn>,
    /// The kinds of object that prevent a replace from recreating the table.
    dependent_objects: Vec<String>,
}

impl TableSink {
    /// Connects, so that a wrong password or a missing extension is reported before any file is read.
    pub fn from_destination(
        destination: &TableDestination,
        dry_run: bool,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        let (connection, staging_location) =
            destination.resolve_connection(&context.config().credentials)?;
        if let Some(location) = &staging_location {
            location.credentials.validate()?;
        }
        let session = connection.open_session(context)?;
        Self::from_session(session, destination, staging_location, dry_run, context)
    }

    pub(super) fn from_session(
        session: Rc<dyn Session>,
        destination: &TableDestination,
        staging_location: Option<StagingLocation>,
        dry_run: bool,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        Ok(Self {
            destination: destination.clone(),
            staging_location,
            table: session.resolve_table_name(&destination.name)?,
            session,
            dry_run,
            context: Arc::clone(context),
            cached_table: Cell::default(),
        })
    }

    /// Returns whether a transaction is open.
    pub(super) fn begin_load(&self) -> Result<bool> {
        let is_in_transaction = !self.dry_run && self.session.begin_load(&self.table)?;
        if is_in_transaction {
            // The transaction may have waited for another load, which may have changed the table.
            self.cached_table.set(None);
        }
        Ok(is_in_transaction)
    }

    /// Plans the load of `query`, or of no rows, against the table's current definition.
    pub(super) fn plan_result(
        &self,
        query: Option<&BoundQuery<'_>>,
        recreate_policy: RecreatePolicy,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<LoadPlan> {
        let existing = self.take_existing_table()?;
        if !existing.dependent_objects.is_empty() && recreate_policy != RecreatePolicy::Never {
            tracing::info!(
                "{} has {}, so it keeps its columns; drop it, or set drop_table in the mode replace, to have it recreated",
                self.table,
                existing.dependent_objects.join(", ")
            );
        }
        let dialect = self.session.dialect();
        let planner = LoadPlanner {
            destination: &self.destination,
            dialect,
            table: &self.table,
            result_columns: query.map_or(&[], BoundQuery::columns),
            existing_columns: &existing.columns,
            allows_recreate: existing.dependent_objects.is_empty()
                && recreate_policy != RecreatePolicy::Never,
        };
        let Some(query) = query else {
            let mut plan = planner.build_plan(|_| Ok(true), warnings)?;
            self.session.complete_plan(&mut plan)?;
            return Ok(plan);
        };
        let typed_column_names = self.destination.list_typed_column_names();
        let result_fits = |columns: &[TableColumn]| {
            let unfit_indexes = find_unfit_columns(query, columns, &typed_column_names, dialect)?;
            if recreate_policy == RecreatePolicy::UnlessInferred && !self.destination.evolve_schema
            {
                reject_inferred_recreation(query, &self.table, columns, &unfit_indexes)?;
            }
            Ok(unfit_indexes.is_empty())
        };
        let mut plan = planner.build_plan(result_fits, warnings)?;
        self.session.complete_plan(&mut plan)?;
        check_inferred_types(query, &plan, &typed_column_names, warnings)?;
        Ok(plan)
    }

    /// Runs the query once, validates its keys, and counts the rows of each partition.
    pub(super) fn validate_keys(
        &self,
        rows: &mut Projection<'_>,
        plan: &LoadPlan,
    ) -> Result<Vec<PartitionRowCount>> {
        rows.materialize_rows()?;
        validate_key(rows, "merge_keys", &plan.merge_key_indexes, plan)?;
        validate_key(rows, "the primary key", &plan.primary_key_indexes, plan)?;
        count_partition_rows(rows, plan)
    }

    /// Sends converted rows to the database. If `row_counts` is empty, they are counted as they are sent.
    pub(super) fn stage_rows(
        &self,
        plan: &LoadPlan,
        rows: &Projection<'_>,
        row_counts: &mut Vec<PartitionRowCount>,
        is_in_transaction: bool,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<StagedRows> {
        let rows = cast_to_staging_types(rows, &plan.loaded_columns, self.session.dialect());
        self.create_missing_schema(plan)?;
        if is_in_transaction && !requires_staging_table(plan) {
            let row_count = self.load_directly(plan, &rows)?;
            if row_counts.is_empty() {
                row_counts.push(PartitionRowCount {
                    values: Vec::new(),
                    row_count,
                });
            }
            return Ok(StagedRows::InTransaction);
        }
        let total_row_count: u64 = row_counts.iter().map(|partition| partition.row_count).sum();
        if total_row_count == 0 || self.dry_run {
            return Ok(StagedRows::Absent);
        }
        let table = self.load_staging_table(plan, &rows, total_row_count, warnings)?;
        Ok(StagedRows::InStagingTable(Box::new(table)))
    }

    /// The result's partitions that have rows in the table. Fails if one would lose most of them to a late row.
    fn find_replaced_partitions(
        &self,
        plan: &LoadPlan,
        row_counts: &[PartitionRowCount],
    ) -> Result<Vec<PartitionName>> {
        let partitioning = TablePartitioning::new(
            &*self.session,
            &self.table,
            plan.kept_columns(),
            &self.destination.partition_by,
        );
        let Some(partitioning) = partitioning
            .filter(|_| plan.mode == TableMode::ReplacePartitions && !row_counts.is_empty())
        else {
            return Ok(Vec::new());
        };
        let partitions: Vec<_> = row_counts
            .iter()
            .map(|partition| partition.values.clone())
            .collect();
        let selection =
            (partitions.len() <= MAX_LISTED_PARTITIONS).then_some(partitions.as_slice());
        let old_row_counts: HashMap<Vec<String>, u64> = partitioning
            .count_rows(selection)?
            .into_iter()
            .filter_map(|(values, row_count)| {
                Some((values.into_iter().collect::<Option<_>>()?, row_count))
            })
            .collect();
        let adds_partition = partitions
            .iter()
            .any(|values| !old_row_counts.contains_key(values));
        let mut replaced = Vec::new();
        for partition in row_counts {
            let Some(&old_size) = old_row_counts.get(&partition.values) else {
                continue;
            };
            let name = self
                .build_partition(partition.values.clone(), partition.row_count)
                .to_name();
            if adds_partition && !self.destination.allow_shrink {
                validate_partition_size(
                    &name,
                    SizeChange {
                        old_size,
                        new_size: partition.row_count,
                        unit: "row",
                    },
                )?;
            }
            replaced.push(name);
        }
        Ok(replaced)
    }

    /// Takes the cached state of the table, or fetches it.
    fn take_existing_table(&self) -> Result<ExistingTable> {
        match self.cached_table.take() {
            Some(existing) => Ok(existing),
            None => self.fetch_existing_table(),
        }
    }

    fn fetch_existing_table(&self) -> Result<ExistingTable> {
        let dependent_objects = if (self.destination.mode == TableMode::Replace
            && !self.destination.drops_table)
            || self.destination.is_sync
        {
            let has_declared_columns = !self.destination.columns.is_empty();
            self.session
                .list_dependent_objects(&self.table, has_declared_columns)?
        } else {
            Vec::new()
        };
        Ok(ExistingTable {
            columns: self.session.describe_table(&self.table)?,
            dependent_objects,
        })
    }

    fn can_recreate_table(&self, existing: &ExistingTable) -> bool {
        self.destination.mode == TableMode::Replace && existing.dependent_objects.is_empty()
    }

    pub(super) fn create_missing_schema(&self, plan: &LoadPlan) -> Result<()> {
        let is_new_table = matches!(
            &plan.schema_change,
            SchemaChange::Create { columns, replaces_table: false, .. } if !columns.is_empty()
        );
        let schema = plan.table.parent();
        if is_new_table && !self.dry_run && !self.session.has_schema(&schema)? {
            self.session.create_schema(&schema)?;
        }
        Ok(())
    }

    /// Loads `rows` into the target table, inside the open transaction. Returns the row count.
    fn load_directly(&self, plan: &LoadPlan, rows: &Projection<'_>) -> Result<u64> {
        self.session.bulk_load(&BulkLoadRequest {
            table: &plan.table,
            columns: &plan.loaded_columns,
            setup_statements: &LoadSqlBuilder::new(self.session.dialect(), plan, None)
                .build_transaction_body(),
            rows,
            load_options: &self.destination.load_options,
            batch_size: self.destination.batch_size,
            context: &self.context,
        })
    }

    fn load_staging_table(
        &self,
        plan: &LoadPlan,
        rows: &Projection<'_>,
        row_count: u64,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<StagingTable> {
        let context = StagingContext {
            session: &self.session,
            location: self.staging_location.as_ref(),
            load_options: &self.destination.load_options,
            batch_size: self.destination.batch_size,
            run_context: &self.context,
        };
        let staging_table = StagingTable::load_rows(context, plan, rows, row_count, warnings)?;
        KeyValidator::new(&*self.session, plan, staging_table.name()).validate_all()?;
        Ok(staging_table)
    }

    pub(super) fn build_partition(&self, values: Vec<String>, row_count: u64) -> Partition {
        let names = self.destination.partition_by.iter().cloned();
        Partition {
            values: names.zip(values.into_iter().map(Into::into)).collect(),
            path: self.table.to_string(),
            row_count,
        }
    }

    pub(super) fn build_staged_load(
        &self,
        mut plan: LoadPlan,
        row_counts: Vec<PartitionRowCount>,
        rows: StagedRows,
    ) -> StagedLoad {
        plan.partition_values = row_counts
            .iter()
            .map(|partition| partition.values.clone())
            .collect();
        let partitions = row_counts
            .into_iter()
            .filter(|partition| partition.row_count > 0)
            .map(|partition| self.build_partition(partition.values, partition.row_count))
            .collect();
        StagedLoad {
            plan,
            partitions,
            replaced_partitions: Vec::new(),
            unrecorded_load_id: None,
            rows,
            session: Rc::clone(&self.session),
        }
    }
}

impl Sink for TableSink {
    fn stage_result(
        &self,
        query: &BoundQuery<'_>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Box<dyn Staged>> {
        let dialect = self.session.dialect();
        let load_id = self
            .destination
            .load_id
            .as_deref()
            .filter(|_| !self.dry_run);
        let log = LoadLog {
            session: &*self.session,
            table: &self.table,
        };
        if load_id.is_some() {
            log.create_if_missing()?;
        }
        let is_in_transaction = self.begin_load()?;
        let mut plan = self.plan_result(Some(query), RecreatePolicy::UnlessInferred, warnings)?;
        plan.record_sql = load_id
            .filter(|_| dialect.has_transactions())
            .map(|id| log.build_record_sql(id));

        self.context
            .progress()
            .begin_stage(ProgressStage::Query, None);
        let mut rows = convert_rows(query, &plan.loaded_columns, dialect);
        let is_streamed =
            is_in_transaction && !requires_staging_table(&plan) && !has_key_columns(&plan);
        let mut row_counts = if is_streamed {
            Vec::new()
        } else {
            self.validate_keys(&mut rows, &plan)?
        };
        let replaced_partitions = self.find_replaced_partitions(&plan, &row_counts)?;
        let staged_rows =
            self.stage_rows(&plan, &rows, &mut row_counts, is_in_transaction, warnings)?;
        Ok(Box::new(StagedLoad {
            replaced_partitions,
            unrecorded_load_id: load_id
                .filter(|_| !dialect.has_transactions())
                .map(str::to_owned),
            ..self.build_staged_load(plan, row_counts, staged_rows)
        }))
    }

    fn stage_empty(&self, warnings: &mut Vec<Diagnostic>) -> Result<Box<dyn Staged>> {
        self.begin_load()?;
        let plan = self.plan_result(None, RecreatePolicy::UnlessInferred, warnings)?;
        self.create_missing_schema(&plan)?;
        Ok(Box::new(self.build_staged_load(
            plan,
            Vec::new(),
            StagedRows::Absent,
        )))
    }

    /// A rollback restores neither the values of a sequence nor the disk space of appended rows.
    fn supports_rollback(&self) -> Result<bool> {
        let existing = self.take_existing_table()?;
        let supports_rollback = self.can_recreate_table(&existing) || existing.columns.is_empty();
        self.cached_table.set(Some(existing));
        Ok(supports_rollback)
    }

    fn text_columns(&self) -> Result<Vec<String>> {
        let existing = self.fetch_existing_table()?;
        let mut names = Vec::new();
        if !self.can_recreate_table(&existing) {
            let text_columns = existing
                .columns
                .iter()
                .filter(|column| column.column_type.sql_type == SqlType::Text);
            names.extend(text_columns.map(|column| column.name.clone()));
        }
        let aliases = self.session.dialect().type_aliases();
        for declared in &self.destination.columns {
            if declared
                .parse_column_type(aliases)
                .is_some_and(|column_type| column_type.sql_type == SqlType::Text)
            {
                names.push(declared.name.clone());
            }
        }
        self.cached_table.set(Some(existing));
        Ok(names)
    }

    fn table_name(&self) -> Option<String> {
        Some(self.table.to_string())
    }
}

/// Whether a statement must read the new rows: to match them to the old rows, or to cast them to a native type.
fn requires_staging_table(plan: &LoadPlan) -> bool {
    let matches_old_rows =
        plan.keeps_rows() && (plan.mode != TableMode::Append || !plan.unenforced_keys.is_empty());
    matches_old_rows
        || plan
            .loaded_columns
            .iter()
            .any(|column| matches!(column.column_type.sql_type, SqlType::Other(_)))
}

/// Whether the plan has a key or partition columns, which are validated over the complete result.
fn has_key_columns(plan: &LoadPlan) -> bool {
    !plan.merge_key_indexes.is_empty()
        || !plan.primary_key_indexes.is_empty()
        || !plan.partition_indexes.is_empty()
}
