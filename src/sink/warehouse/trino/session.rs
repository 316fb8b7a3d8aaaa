//! A Trino connection as a [`Session`].

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tablefile_reader::Diagnostic;

use super::client::TrinoClient;
use super::config::TrinoConfig;
use super::dialect::{
    Connector, TrinoDialect, format_parameter, plan_direct_commit, plan_swap, requires_swap,
};
use crate::error::{Result, report_warning};
use crate::runtime::RunContext;
use crate::sink::warehouse::batch_insert::insert_in_batches;
use crate::sink::warehouse::bulk_load::{BulkLoadRequest, format_column_definitions};
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::error::WarehouseError;
use crate::sink::warehouse::information_schema;
use crate::sink::warehouse::load_plan::{LoadPlan, SchemaChange, TableColumn, TableMode};
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::session::{NON_ATOMIC_REPLACE, Session, parse_column_rows};
use crate::sink::warehouse::sql_builder::join_with_commas;
use crate::sink::warehouse::staging_name::generate_staging_name;
use crate::sink::warehouse::table_name::{NamePart, TableName, qualify_name};
use crate::sql::quote_literal;
use crate::store::Location;

const RUNNING_LOAD_POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct TrinoSession {
    client: TrinoClient,
    catalog: Option<String>,
    schema: Option<String>,
    /// A catalog of the Hive connector, which can read a prefix of Parquet files as a table.
    staging_catalog: String,
    staging_schema: Option<String>,
}

impl TrinoSession {
    /// Executes one statement, so that an unreachable server or invalid credentials fail here.
    pub(super) fn from_config(
        config: &TrinoConfig,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        let session = Self {
            client: TrinoClient::new(config, origin, context)?,
            catalog: config.catalog.clone(),
            schema: config.schema.clone(),
            staging_catalog: config
                .staging_catalog
                .as_deref()
                .unwrap_or("hive")
                .to_owned(),
            staging_schema: config.staging_schema.clone(),
        };
        session.execute_sql("SELECT 1")?;
        Ok(session)
    }

    /// The connector affects only partitioning, so it is not queried for a plan without partition columns.
    fn find_connector(&self, plan: &LoadPlan) -> Result<Connector> {
        if plan.partition_indexes.is_empty() {
            return Ok(Connector::Other);
        }
        let catalog = quote_literal(&plan.table.0[0]);
        let sql = format!(
            "SELECT connector_name FROM system.metadata.catalogs WHERE catalog_name = {catalog}"
        );
        let is_iceberg = self.execute_sql(&sql)?.into_first_column() == ["iceberg"];
        Ok(if is_iceberg {
            Connector::Iceberg
        } else {
            Connector::Other
        })
    }

    /// Fills a new table, and renames it to the target. `reason` says why one statement cannot replace the target.
    fn swap_table(&self, plan: &LoadPlan, staging: Option<&TableName>, reason: &str) -> Result<()> {
        let message = format!("{reason}, so {} is missing between two renames", plan.table);
        report_warning(&Diagnostic::new(NON_ATOMIC_REPLACE, message));
        let new_table = plan.table.with_name(&generate_staging_name());
        // The backup does not have the staging prefix, so a later run does not drop it as an orphan.
        let backup_table = plan
            .table
            .with_name(&generate_staging_name().replace("stage", "old"));
        let swap = plan_swap(
            plan,
            staging,
            self.find_connector(plan)?,
            &new_table,
            &backup_table,
        );
        self.execute_statements(&swap.prepare)?;
        if let Err(error) = self.execute_sql(&swap.activate) {
            // If the restore fails too, the hint names the table that has the rows.
            let _ = self.execute_sql(&swap.restore);
            let backup_table = TrinoDialect.quote_table_name(&backup_table);
            return Err(error.with_hint(format!(
                "if the table is missing, its rows are in {backup_table}"
            )));
        }
        self.execute_sql(&swap.drop_backup)?;
        Ok(())
    }
}

impl Session for TrinoSession {
    fn dialect(&self) -> &dyn Dialect {
        &TrinoDialect
    }

    fn resolve_table_name(&self, name: &[NamePart]) -> Result<TableName> {
        let levels = [
            ("catalog", self.catalog.clone()),
            ("schema", self.schema.clone()),
        ];
        qualify_name(name, &levels, |part| part.text.to_lowercase())
    }

    fn execute_query(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        let sql = sql.trim_end().trim_end_matches(';');
        if parameters.is_empty() {
            return self.client.execute_statement(sql, max_rows);
        }
        let literals = join_with_commas(parameters.iter().map(format_parameter));
        self.client.execute_statement(
            &format!("EXECUTE IMMEDIATE {} USING {literals}", quote_literal(sql)),
            max_rows,
        )
    }

    fn describe_table(&self, table: &TableName) -> Result<Vec<TableColumn>> {
        let select_list = "column_name, data_type, is_nullable";
        let result = information_schema::query_table_view(
            self,
            table,
            select_list,
            "columns",
            "ORDER BY ordinal_position",
        )?;
        Ok(parse_column_rows(result.rows, &TrinoDialect))
    }

    /// Trino ends a query whose client has gone after `query.client.timeout`, which is 5 minutes by default.
    fn wait_for_load(&self, table: &TableName, _load_id: &str) -> Result<()> {
        let table = TrinoDialect.quote_table_name(table);
        let sql = format!(
            "SELECT query_id FROM system.runtime.queries WHERE state NOT IN ('FINISHED', 'FAILED') \
             AND (starts_with(query, {}) OR starts_with(query, {}))",
            quote_literal(&format!("INSERT INTO {table} ")),
            quote_literal(&format!("CREATE TABLE {table} "))
        );
        let mut query_ids = self.execute_sql(&sql)?.into_first_column();
        for query_id in &query_ids {
            tracing::info!("waiting for the query {query_id}, which may be an earlier run's");
        }
        while !query_ids.is_empty() {
            self.client.context().sleep(RUNNING_LOAD_POLL_INTERVAL)?;
            let running_ids = self.execute_sql(&sql)?.into_first_column();
            query_ids.retain(|query_id| running_ids.contains(query_id));
        }
        Ok(())
    }

    fn has_schema(&self, schema: &TableName) -> Result<bool> {
        information_schema::has_schema(self, schema)
    }

    fn prepare_external_staging(&self, default_table: &TableName) -> Result<TableName> {
        let default_schema = default_table.parent();
        let schema_name = self
            .staging_schema
            .as_deref()
            .unwrap_or(default_schema.name());
        let table = TableName(vec![
            self.staging_catalog.clone(),
            schema_name.to_owned(),
            default_table.name().to_owned(),
        ]);
        let schema_exists = self.has_schema(&table.parent()).map_err(|error| {
            error.with_hint("staged Parquet is read through a catalog of the Hive connector: name it in staging_catalog")
        })?;
        if !schema_exists {
            self.create_schema(&table.parent())?;
        }
        Ok(table)
    }

    fn list_staging_tables(&self, schema: &TableName) -> Result<Vec<String>> {
        information_schema::list_staging_tables(self, schema)
    }

    fn bulk_load(&self, request: &BulkLoadRequest<'_>) -> Result<u64> {
        insert_in_batches(self, request)
    }

    fn bulk_load_from_store(&self, request: &BulkLoadRequest<'_>, file: &Location) -> Result<()> {
        let table = TrinoDialect.quote_table_name(request.table);
        let definitions = format_column_definitions(request.columns);
        let prefix = quote_literal(&file.with_key(file.directory_key()).to_string());
        self.execute_sql(&format!(
            "CREATE TABLE {table} ({definitions}) WITH (external_location = {prefix}, format = 'PARQUET')"
        ))?;
        Ok(())
    }

    fn commit_load(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Result<()> {
        if requires_swap(plan) {
            return self.swap_table(
                plan,
                staging,
                "Trino cannot replace a table by one with NOT NULL columns in one step",
            );
        }
        let (connector, table_exists) = match plan.schema_change {
            SchemaChange::Create { replaces_table, .. } => {
                (self.find_connector(plan)?, replaces_table)
            }
            SchemaChange::Keep { .. } => (Connector::Other, true),
        };
        let can_swap = table_exists && plan.mode == TableMode::Replace;
        match self.execute_statements(&plan_direct_commit(plan, staging, connector)) {
            Err(error)
                if can_swap && error.find_source() == Some(&WarehouseError::NotSupported) =>
            {
                self.swap_table(
                    plan,
                    staging,
                    "this catalog cannot replace a table in one step",
                )
            }
            result => result,
        }
    }
}
