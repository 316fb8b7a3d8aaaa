//! Staging tables: loading them, and dropping them again, also after a run that was killed.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Map, Value};
use tablefile_reader::{Diagnostic, DiagnosticCode};

use super::bulk_load::{BulkLoadRequest, format_column_definitions};
use super::dialect::Dialect;
use super::load_plan::{LoadPlan, TableColumn};
use super::session::Session;
use super::staging_location::StagingLocation;
use super::staging_name::{generate_staging_name, is_orphaned};
use super::table_name::TableName;
use crate::engine::Projection;
use crate::error::{Error, Result, report_warning};
use crate::runtime::RunContext;
use crate::store::Location;

const STAGING_FALLBACK: DiagnosticCode = DiagnosticCode::new("staging_fallback");
const STAGING_CLEANUP_FAILED: DiagnosticCode = DiagnosticCode::new("staging_cleanup_failed");

/// The session and the settings with which a staging table is loaded.
#[derive(Clone, Copy)]
pub struct StagingContext<'a> {
    /// The connection to the database.
    pub session: &'a Rc<dyn Session>,
    /// The prefix through which the database loads the rows, if the job has one.
    pub location: Option<&'a StagingLocation>,
    /// The user's options for the database's own loader.
    pub load_options: &'a Map<String, Value>,
    /// The maximum number of rows in one `INSERT`.
    pub batch_size: usize,
    /// The run's stores, temporary directory and progress.
    pub run_context: &'a Arc<RunContext>,
}

/// A staging table and its file in a store. Both are removed when this value is dropped.
pub struct StagingTable {
    name: TableName,
    uploaded_file: Option<(StagingLocation, Location)>,
    session: Rc<dyn Session>,
    run_context: Arc<RunContext>,
}

impl StagingTable {
    /// Loads `row_count` rows into a new staging table, through the staging location if there is one.
    pub fn load_rows(
        context: StagingContext<'_>,
        plan: &LoadPlan,
        rows: &Projection<'_>,
        row_count: u64,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self> {
        let error = match Self::try_load_rows(context, plan, rows, row_count) {
            Ok(table) => return Ok(table),
            Err(error) => error,
        };
        match context.location {
            Some(location) if location.allows_fallback => {
                let message =
                    format!("loading from {} failed, so the rows are sent directly: {error}", location.prefix);
                warnings.push(Diagnostic::new(STAGING_FALLBACK, message));
                Self::try_load_rows(StagingContext { location: None, ..context }, plan, rows, row_count)
            }
            Some(_) if error.hint().is_none() => Err(error.with_hint(
                "use_native_support: false loads without the bucket, and enable_native_fallback does so after a failure",
            )),
            _ => Err(error),
        }
    }

    /// The staging table's full name.
    pub fn name(&self) -> &TableName {
        &self.name
    }

    fn try_load_rows(
        context: StagingContext<'_>,
        plan: &LoadPlan,
        rows: &Projection<'_>,
        row_count: u64,
    ) -> Result<Self> {
        let session = context.session;
        let dialect = session.dialect();
        // This value exists before the table does, so that a partial load is cleaned up too.
        let mut table = Self {
            name: choose_table_name(context, plan)?,
            uploaded_file: None,
            session: Rc::clone(session),
            run_context: Arc::clone(context.run_context),
        };
        if let Err(error) = remove_orphans(context, &table.name) {
            let message =
                format!("cannot remove the staging tables or files of earlier runs: {error}");
            report_warning(&Diagnostic::new(STAGING_CLEANUP_FAILED, message));
        }
        let columns = build_staging_columns(plan, dialect);
        let create_sql = dialect.build_create_staging_sql(
            &dialect.quote_table_name(&table.name),
            &format_column_definitions(&columns),
        );
        let request = BulkLoadRequest {
            table: &table.name,
            columns: &columns,
            setup_statements: &[create_sql],
            rows,
            load_options: context.load_options,
            batch_size: context.batch_size,
            context: context.run_context,
        };
        if let Some(location) = context.location {
            let parquet = request.write_parquet()?;
            let file = location.locate_file(table.name.name());
            table.uploaded_file = Some((location.clone(), file.clone()));
            location.upload_file(&parquet.path, &file, context.run_context)?;
            session.bulk_load_from_store(&request, &file)?;
        } else {
            session.bulk_load(&request)?;
        }
        table.verify_row_count(row_count)?;
        Ok(table)
    }

    /// Fails if the table does not have `expected` rows. A loader's options can make it skip rows.
    fn verify_row_count(&self, expected: u64) -> Result<()> {
        let sql = format!(
            "SELECT count(*) FROM {}",
            self.session.dialect().quote_table_name(&self.name)
        );
        let actual = self.session.execute_sql(&sql)?.into_first_column().concat();
        if actual != expected.to_string() {
            return Err(Error::query_error(format!(
                "{expected} rows were sent, and the database loaded {actual}"
            )));
        }
        Ok(())
    }
}

impl Drop for StagingTable {
    fn drop(&mut self) {
        let table_result = if self.session.dialect().capabilities().has_session_staging {
            Ok(())
        } else {
            drop_table(&*self.session, &self.name)
        };
        let file_result = match &self.uploaded_file {
            Some((location, file)) => location.delete_file(file, &self.run_context),
            None => Ok(()),
        };
        if let Err(error) = table_result.and(file_result) {
            let message = format!("{} is left for a later run to remove: {error}", self.name);
            report_warning(&Diagnostic::new(STAGING_CLEANUP_FAILED, message));
        }
    }
}

fn choose_table_name(context: StagingContext<'_>, plan: &LoadPlan) -> Result<TableName> {
    let dialect = context.session.dialect();
    let name = dialect.normalize_column_name(&generate_staging_name());
    let table = if dialect.capabilities().has_session_staging {
        TableName(vec![name])
    } else {
        plan.table.with_name(&name)
    };
    if context.location.is_some() {
        context.session.prepare_external_staging(&table)
    } else {
        Ok(table)
    }
}

fn build_staging_columns(plan: &LoadPlan, dialect: &dyn Dialect) -> Vec<TableColumn> {
    let mut columns = Vec::new();
    for (index, column) in plan.loaded_columns.iter().enumerate() {
        let column_type = dialect.select_staging_type(&column.column_type);
        columns.push(TableColumn {
            name: dialect.normalize_column_name(&format!("c{index}")),
            type_name: dialect.format_type(&column_type),
            column_type,
            is_required: false,
        });
    }
    columns
}

/// Removes what killed runs staged in the schema of `staging_table` and under the staging prefix.
fn remove_orphans(context: StagingContext<'_>, staging_table: &TableName) -> Result<()> {
    for name in context
        .session
        .list_staging_tables(&staging_table.parent())?
    {
        if is_orphaned(&name) {
            tracing::info!("dropping {name}, which an earlier run left behind");
            drop_table(&**context.session, &staging_table.with_name(&name))?;
        }
    }
    if let Some(location) = context.location {
        location.remove_orphaned_files(context.run_context)?;
    }
    Ok(())
}

fn drop_table(session: &dyn Session, table: &TableName) -> Result<()> {
    session.execute_sql(&format!(
        "DROP TABLE IF EXISTS {}",
        session.dialect().quote_table_name(table)
    ))?;
    Ok(())
}
