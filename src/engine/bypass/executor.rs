//! Runs a query on groups of blocks, and joins DuckDB's output to the columns that bypassed it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use duckdb::Connection;
use duckdb::arrow::array::{
    Array, AsArray, BooleanArray, BooleanBufferBuilder, Int64Array, StructArray,
};
use duckdb::arrow::compute::FilterBuilder;
use duckdb::arrow::datatypes::{Field, Int64Type};
use duckdb::arrow::error::ArrowError;
use tablefile_reader::{Batch, BlockRef, SqlType, TableScan, to_physical_type};

use super::column_plan::{ColumnPlan, OutputSource};
use super::column_usage::analyze_column_usage;
use crate::engine::bound_query::{BoundQuery, ColumnExpression, build_query_error};
use crate::engine::cell_source::build_cast_sql;
use crate::engine::connection::ENABLE_JSON_ERRORS;
use crate::engine::error::DuckDbError;
use crate::engine::query_config::RowOrder;
use crate::engine::single_thread_guard::SingleThreadGuard;
use crate::engine::source_table::SourceTable;
use crate::engine::source_view::wrap_source_query;
use crate::engine::table_function::ScanPartition;
use crate::error::{Error, Result};
use crate::sql::quote_identifier;

/// A row id has the index of its batch in the high bits, and the index of the row in this many low bits.
const ROW_INDEX_BITS: u32 = 16;
const ROW_INDEX_MASK: i64 = (1 << ROW_INDEX_BITS) - 1;

/// A prepared query that any thread may run on some of the table's blocks.
pub struct ColumnBypass<'a> {
    table: &'a SourceTable,
    scan: &'a TableScan,
    /// One connection in one transaction, so that `now()` is the same for all rows.
    connection: Mutex<Connection>,
    sql: String,
    input_partition: Arc<ScanPartition>,
    plan: ColumnPlan,
    /// What an error message says about `src`.
    source_details: String,
}

impl<'a> ColumnBypass<'a> {
    /// Returns `None` if the query is not row-wise, or no column can bypass DuckDB. The guard must outlive all runs.
    pub(in crate::engine) fn prepare_query(
        query: &BoundQuery<'a>,
        column_expression: ColumnExpression<'_>,
    ) -> Result<Option<(Self, SingleThreadGuard<'a>)>> {
        let table = query.source_table();
        let Some(scan) = table.as_cell_scan() else {
            return Ok(None);
        };
        let Some(plan) = plan_columns(query, scan) else {
            return Ok(None);
        };
        let input_types = plan
            .input_columns()
            .iter()
            .map(|index| to_physical_type(scan.columns()[*index].sql_type()));
        let input_partition =
            ScanPartition::with_queue(input_types.chain([SqlType::BIGINT]).collect());
        let source_sql = build_source_sql(scan, &plan, &input_partition);
        let sql = build_query_sql(query, source_sql, &plan, column_expression);
        let Some(guard) = query.restrict_to_single_thread(&sql)? else {
            return Ok(None);
        };
        tracing::debug!(
            "columns that bypass DuckDB: {}",
            plan.converted_columns.len() - plan.input_count
        );
        let connection = query.connection.clone_raw()?;
        connection
            .execute_batch(&format!("{ENABLE_JSON_ERRORS}; BEGIN"))
            .map_err(DuckDbError::from)?;
        let bypass = Self {
            table,
            scan,
            connection: Mutex::new(connection),
            sql,
            input_partition,
            plan,
            source_details: query.view.format_details(query.connection, table),
        };
        Ok(Some((bypass, guard)))
    }

    /// The table whose blocks the query runs on.
    pub fn scan(&self) -> &TableScan {
        self.scan
    }

    /// The result's rows for `blocks`, in order.
    pub fn query_blocks(&self, blocks: &[BlockRef]) -> Result<Vec<StructArray>> {
        let mut batches = Vec::new();
        for block in blocks {
            batches.extend(
                self.scan
                    .convert_block(*block, &self.plan.converted_columns)?,
            );
        }
        let query_output = self.run_query(&batches).map_err(|error| {
            build_query_error(error.into(), None, self.table, &self.source_details)
        })?;
        let mut result = Vec::new();
        for computed in query_output {
            let all_row_ids = computed.column(0).as_primitive::<Int64Type>().values();
            let mut offset = 0;
            for row_ids in
                all_row_ids.chunk_by(|left, right| is_later_row_of_same_batch(*left, *right))
            {
                let batch = &batches[(row_ids[0] >> ROW_INDEX_BITS) as usize];
                let joined =
                    self.join_columns(batch, row_ids, &computed.slice(offset, row_ids.len()));
                result.push(joined.map_err(Error::query_error)?);
                offset += row_ids.len();
            }
        }
        Ok(result)
    }

    fn run_query(&self, batches: &[Batch]) -> duckdb::Result<Vec<StructArray>> {
        let mut inputs = VecDeque::with_capacity(batches.len());
        for (batch_index, batch) in (0_i64..).zip(batches) {
            let row_ids = (0..batch.row_count as i64)
                .map(|row_index| batch_index << ROW_INDEX_BITS | row_index);
            let mut arrays = batch.arrays[..self.plan.input_count].to_vec();
            arrays.push(Arc::new(Int64Array::from_iter_values(row_ids)));
            inputs.push_back(Batch {
                row_count: batch.row_count,
                arrays,
            });
        }
        let connection = self
            .connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        self.input_partition.set_queued_batches(inputs);
        let result = fetch_all_batches(&connection, &self.sql);
        if result.is_err() {
            // Earlier blocks may still run, and if they fail, theirs is the error to report.
            connection.execute_batch("ROLLBACK; BEGIN")?;
        }
        result
    }

    /// Combines the rows of `batch` that have `row_ids` with the columns that DuckDB computed for them.
    fn join_columns(
        &self,
        batch: &Batch,
        row_ids: &[i64],
        computed: &StructArray,
    ) -> Result<StructArray, ArrowError> {
        let mut is_selected = BooleanBufferBuilder::new(batch.row_count);
        is_selected.append_n(batch.row_count, false);
        for row_id in row_ids {
            is_selected.set_bit((row_id & ROW_INDEX_MASK) as usize, true);
        }
        let predicate = FilterBuilder::new(&BooleanArray::new(is_selected.finish(), None))
            .optimize()
            .build();
        let mut columns = Vec::with_capacity(self.plan.outputs.len());
        for source in &self.plan.outputs {
            columns.push(match *source {
                OutputSource::Table(index) => predicate.filter(&batch.arrays[index])?,
                OutputSource::Query(index) => computed.column(index).clone(),
            });
        }
        let fields = columns
            .iter()
            .map(|column| Field::new("", column.data_type().clone(), true))
            .collect();
        StructArray::try_new(fields, columns, None)
    }
}

fn plan_columns(query: &BoundQuery<'_>, scan: &TableScan) -> Option<ColumnPlan> {
    if query.order() != RowOrder::Query || !query.is_worth_analyzing() {
        return None;
    }
    let usage = analyze_column_usage(
        query.connection,
        query.view,
        query.standalone_sql()?,
        scan.columns().len(),
    )?;
    if usage.passthrough_sources.len() != query.columns().len() {
        return None;
    }
    ColumnPlan::new(&usage, scan)
}

/// A query with the table's column names, in which each column that DuckDB does not get has the row id.
fn build_source_sql(
    scan: &TableScan,
    plan: &ColumnPlan,
    input_partition: &ScanPartition,
) -> String {
    let mut select_items = Vec::new();
    for (column_index, column) in scan.columns().iter().enumerate() {
        let value = match plan
            .input_columns()
            .iter()
            .position(|input| *input == column_index)
        {
            Some(input_index) => build_cast_sql(
                &format!("c{input_index}"),
                column.sql_type(),
                scan.is_json(),
            ),
            None => format!("c{}", plan.input_count),
        };
        select_items.push(format!("{value} AS {}", quote_identifier(column.name())));
    }
    format!(
        "SELECT {} FROM {}",
        select_items.join(", "),
        input_partition.to_sql()
    )
}

/// The transforms and the query over `source_sql`. It selects the row id, then the columns that DuckDB computes.
fn build_query_sql(
    query: &BoundQuery<'_>,
    mut source_sql: String,
    plan: &ColumnPlan,
    column_expression: ColumnExpression<'_>,
) -> String {
    for transform_sql in query.view.transform_queries() {
        source_sql = wrap_source_query(&source_sql, transform_sql);
    }
    let mut select_items = vec![format!("r.c{}", plan.row_id_index)];
    for (index, source) in plan.outputs.iter().enumerate() {
        if let OutputSource::Query(_) = source {
            let expression = column_expression(&query.columns()[index], &format!("r.c{index}"));
            select_items.push(format!("{expression} AS v{index}"));
        }
    }
    format!(
        "WITH src AS NOT MATERIALIZED ({source_sql}) SELECT {} FROM {}",
        select_items.join(", "),
        query.build_from_item()
    )
}

fn fetch_all_batches(connection: &Connection, sql: &str) -> duckdb::Result<Vec<StructArray>> {
    let mut statement = connection.prepare_cached(sql)?;
    // The iterator that this returns would panic on an error, so the loop below steps through the rows.
    let _ = statement.query_arrow([])?;
    let mut batches = Vec::new();
    while let Some(batch) = statement.step()? {
        batches.push(batch);
    }
    Ok(batches)
}

#[inline]
fn is_later_row_of_same_batch(previous_id: i64, next_id: i64) -> bool {
    previous_id >> ROW_INDEX_BITS == next_id >> ROW_INDEX_BITS && previous_id < next_id
}
