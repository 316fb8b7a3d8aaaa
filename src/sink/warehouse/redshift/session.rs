//! A Redshift session.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::commit::commit_transaction;
use super::config::RedshiftConfig;
use super::dialect::{MAX_NAME_BYTES, RedshiftDialect, build_begin_statements, build_copy_sql};
use crate::error::Result;
use crate::runtime::RunContext;
use crate::sink::warehouse::batch_insert::insert_in_batches;
use crate::sink::warehouse::bulk_load::BulkLoadRequest;
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::key_conflicts::KeyValidator;
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn};
use crate::sink::warehouse::postgres::{PostgresClient, ServerProfile};
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::session::{Session, reject_open_transaction};
use crate::sink::warehouse::sql_builder::LoadSqlBuilder;
use crate::sink::warehouse::table_name::{NamePart, TableName};
use crate::store::Location;

const SERVER_PROFILE: ServerProfile = ServerProfile {
    default_port: 5439,
    default_sslmode: "verify-full",
    has_client_checks: false,
    allows_pooler: false,
    build_status_sql,
};

/// A connection to Redshift.
pub struct RedshiftSession {
    client: PostgresClient,
    config: RedshiftConfig,
    origin: ConnectionOrigin,
    context: Arc<RunContext>,
}

impl RedshiftSession {
    /// Logs in.
    pub fn log_in(
        config: &RedshiftConfig,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        Ok(Self {
            client: open_client(config, origin, context)?,
            config: config.clone(),
            origin: origin.clone(),
            context: Arc::clone(context),
        })
    }

    /// The columns of the primary key and of each unique constraint of `table`.
    fn list_keys(&self, table: &TableName) -> Result<Vec<Vec<String>>> {
        let sql = format!(
            "SELECT k.conname, a.attname FROM pg_catalog.pg_constraint k \
                JOIN pg_catalog.pg_class c ON c.oid = k.conrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
                JOIN pg_catalog.pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = ANY(k.conkey) \
             WHERE k.contype IN ('p', 'u') AND n.nspname = {} AND c.relname = {} ORDER BY a.attnum",
            RedshiftDialect.quote_literal(table.parent().name()),
            RedshiftDialect.quote_literal(table.name())
        );
        let mut keys: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for row in self.execute_sql(&sql)?.rows {
            if let [Some(key_name), Some(column_name)] = row.as_slice() {
                keys.entry(key_name.clone())
                    .or_default()
                    .push(column_name.clone());
            }
        }
        Ok(keys.into_values().collect())
    }
}

impl Session for RedshiftSession {
    fn dialect(&self) -> &dyn Dialect {
        &RedshiftDialect
    }

    fn resolve_table_name(&self, name: &[NamePart]) -> Result<TableName> {
        self.client
            .resolve_table_name(name, MAX_NAME_BYTES, |part| part.text.to_ascii_lowercase())
    }

    fn execute_query(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        self.client.execute_query(sql, parameters, max_rows)
    }

    fn execute_action(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        let result = self.execute_query(sql, parameters, max_rows)?;
        reject_open_transaction(self)?;
        Ok(result)
    }

    fn describe_table(&self, table: &TableName) -> Result<Vec<TableColumn>> {
        self.client
            .describe_table(table, "format_type(a.atttypid, a.atttypmod)")
    }

    fn complete_plan(&self, plan: &mut LoadPlan) -> Result<()> {
        if !plan.creates_table() {
            for key in self.list_keys(&plan.table)? {
                plan.add_unenforced_key(&key);
            }
        }
        Ok(())
    }

    fn has_schema(&self, schema: &TableName) -> Result<bool> {
        self.client.has_schema(schema)
    }

    fn bulk_load(&self, request: &BulkLoadRequest<'_>) -> Result<u64> {
        insert_in_batches(self, request)
    }

    fn bulk_load_from_store(&self, request: &BulkLoadRequest<'_>, file: &Location) -> Result<()> {
        let table = RedshiftDialect.quote_table_name(request.table);
        let copy_sql = build_copy_sql(
            &table,
            &file.to_string(),
            self.config.copy.iam_role.as_deref(),
            request.load_options,
        )?;
        self.execute_statements(request.setup_statements)?;
        self.execute_sql(&copy_sql)?;
        Ok(())
    }

    fn commit_load(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Result<()> {
        self.execute_statements(&build_begin_statements(plan))?;
        // Another load may have added a key since the rows were staged.
        if let Some(staging) = staging.filter(|_| plan.keeps_rows()) {
            KeyValidator::new(self, plan, staging).validate_unenforced_keys()?;
        }
        self.execute_statements(
            &LoadSqlBuilder::new(&RedshiftDialect, plan, staging).build_transaction_body(),
        )?;
        commit_transaction(
            &self.client,
            || open_client(&self.config, &self.origin, &self.context),
            &self.context,
        )
    }
}

fn open_client(
    config: &RedshiftConfig,
    origin: &ConnectionOrigin,
    context: &Arc<RunContext>,
) -> Result<PostgresClient> {
    PostgresClient::log_in(
        &config.server,
        origin,
        SERVER_PROFILE,
        &RedshiftDialect,
        context,
    )
}

/// `SYS_QUERY_HISTORY` has running statements too, and exists in clusters and in Serverless.
fn build_status_sql(tag: &str) -> String {
    format!(
        "SELECT '' FROM sys_query_history \
         WHERE status NOT IN ('success', 'failed', 'canceled') AND position('{tag}' IN query_text) = 1"
    )
}
