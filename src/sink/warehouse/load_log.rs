//! The table in which an `append` with a state records each load, so that a retry can tell whether it was committed.
//!
//! Where the database has transactions, the record is committed with the rows. Elsewhere it is written first, with the
//! table's row count, and a retry compares that count.

use std::sync::Arc;

use tablefile_reader::SqlType;

use super::column_type::ColumnType;
use super::destination::TableDestination;
use super::dialect::{Dialect, Statement};
use super::load_plan::{LoadPlan, SchemaChange, TableColumn, TableMode};
use super::session::Session;
use super::sql_builder::join_with_commas;
use super::table_name::TableName;
use crate::error::{Error, Result};
use crate::runtime::RunContext;

const LOG_TABLE_NAME: &str = "_tablefile_loads";
const LOG_COLUMNS: [(&str, SqlType); 4] = [
    ("load_id", SqlType::Text),
    ("table_name", SqlType::Text),
    ("rows_before", SqlType::BIGINT),
    ("rows_after", SqlType::BIGINT),
];

/// The record of the loads into `table`, which is in the same schema.
pub(super) struct LoadLog<'a> {
    pub session: &'a dyn Session,
    pub table: &'a TableName,
}

/// Whether the load `load_id` into `destination` was committed.
pub fn is_load_committed(
    destination: &TableDestination,
    load_id: &str,
    context: &Arc<RunContext>,
) -> Result<bool> {
    let (connection, _) = destination.resolve_connection(&context.config().credentials)?;
    let session = connection.open_session(context)?;
    let table = session.resolve_table_name(&destination.name)?;
    session.wait_for_load(&table, load_id)?;
    // The table's lock waits for a commit that a killed run had already sent.
    let is_in_transaction = session.begin_load(&table)?;
    let is_committed = LoadLog {
        session: &*session,
        table: &table,
    }
    .find_load(load_id)?;
    if is_in_transaction {
        session.commit_transaction()?;
    }
    Ok(is_committed)
}

impl LoadLog<'_> {
    /// Creates the log in a transaction of its own, so that loads of other tables need not wait for this load.
    pub fn create_if_missing(&self) -> Result<()> {
        let log_table = self.get_log_table();
        if !self.session.describe_table(&log_table)?.is_empty() {
            return Ok(());
        }
        let is_in_transaction = self.session.begin_load(&log_table)?;
        if is_in_transaction && !self.session.describe_table(&log_table)?.is_empty() {
            return self.session.commit_transaction();
        }
        if !self.session.has_schema(&log_table.parent())? {
            self.session.create_schema(&log_table.parent())?;
        }
        let columns = list_log_columns(self.session.dialect());
        let schema_change = SchemaChange::Create {
            columns: columns.clone(),
            primary_key: Vec::new(),
            replaces_table: false,
        };
        let plan = LoadPlan::new(log_table, TableMode::Append, schema_change, columns);
        self.session.commit_load(&plan, None).map_err(|error| {
            error
                .with_context(format!(
                    "append with state records its loads in {}",
                    plan.table
                ))
                .with_hint("allow the job to create that table, or create it as the manual shows")
        })
    }

    /// The statement that records the load in the transaction of its rows.
    pub fn build_record_sql(&self, load_id: &str) -> Statement {
        self.build_insert_sql(load_id, &[])
    }

    /// Records a load of `row_count` rows before it starts, in a database with no transactions.
    pub fn record_row_counts(&self, load_id: &str, row_count: u64) -> Result<()> {
        let rows_before = self.count_table_rows()?;
        self.session.execute_sql(
            &self.build_insert_sql(load_id, &[rows_before, rows_before + row_count]),
        )?;
        Ok(())
    }

    fn find_load(&self, load_id: &str) -> Result<bool> {
        let dialect = self.session.dialect();
        let log_table = self.get_log_table();
        if self.session.describe_table(&log_table)?.is_empty() {
            return Ok(false);
        }
        let names = self.quote_column_names();
        let sql = format!(
            "SELECT {}, {} FROM {} WHERE {} = {}",
            names[2],
            names[3],
            dialect.quote_table_name(&log_table),
            names[0],
            dialect.quote_literal(load_id)
        );
        let (rows_before, rows_after) = match self
            .session
            .query_table(&sql)?
            .rows
            .first()
            .map(Vec::as_slice)
        {
            None => return Ok(false),
            Some([Some(rows_before), Some(rows_after)]) => {
                (rows_before.clone(), rows_after.clone())
            }
            Some(_) => return Ok(true),
        };
        let actual = self.count_table_rows()?.to_string();
        if actual == rows_before || actual == rows_after {
            return Ok(actual != rows_before);
        }
        let message = format!(
            "an earlier run stopped while it appended to {}, which has {actual} rows: neither the {rows_before} from \
             before that load nor the {rows_after} from after it",
            self.table
        );
        Err(Error::validation_error(message).with_hint(format!(
            "in {log_table}, delete the load {load_id:?} if its rows are missing, or set its rows_before to NULL if they are there"
        )))
    }

    fn count_table_rows(&self) -> Result<u64> {
        if self.session.describe_table(self.table)?.is_empty() {
            return Ok(0);
        }
        let sql = format!(
            "SELECT count(*) FROM {}",
            self.session.dialect().quote_table_name(self.table)
        );
        self.session
            .query_table(&sql)?
            .into_first_column()
            .concat()
            .parse()
            .map_err(Error::internal_error)
    }

    fn build_insert_sql(&self, load_id: &str, row_counts: &[u64]) -> Statement {
        let dialect = self.session.dialect();
        let mut values = vec![
            dialect.quote_literal(load_id),
            dialect.quote_literal(self.table.name()),
        ];
        values.extend(row_counts.iter().map(u64::to_string));
        format!(
            "INSERT INTO {} ({}) VALUES ({})",
            dialect.quote_table_name(&self.get_log_table()),
            join_with_commas(self.quote_column_names().into_iter().take(values.len())),
            join_with_commas(values)
        )
    }

    fn quote_column_names(&self) -> Vec<String> {
        let dialect = self.session.dialect();
        list_log_columns(dialect)
            .iter()
            .map(|column| dialect.quote_identifier(&column.name))
            .collect()
    }

    fn get_log_table(&self) -> TableName {
        self.table
            .with_name(&self.session.dialect().normalize_column_name(LOG_TABLE_NAME))
    }
}

fn list_log_columns(dialect: &dyn Dialect) -> Vec<TableColumn> {
    let build_column = |(name, sql_type)| {
        dialect.build_column(
            dialect.normalize_column_name(name),
            &ColumnType::new(sql_type),
        )
    };
    LOG_COLUMNS.map(build_column).to_vec()
}
