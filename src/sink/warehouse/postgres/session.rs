//! A Postgres session: one transaction for each load, serialized by an advisory lock on the table's name.

use std::sync::Arc;

use bytes::Bytes;
use duckdb::arrow::array::Array;
use futures::SinkExt;
use serde_json::Value;

use super::client::{CopyStream, PostgresClient};
use super::commit::commit_transaction;
use super::config::PostgresConfig;
use super::connect::ServerProfile;
use super::copy_binary::{COPY_HEADER, COPY_TRAILER, encode_rows};
use super::dialect::{MAX_NAME_BYTES, PostgresDialect};
use crate::error::Result;
use crate::runtime::RunContext;
use crate::sink::warehouse::bulk_load::BulkLoadRequest;
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn};
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::session::{Session, reject_open_transaction};
use crate::sink::warehouse::table_name::{NamePart, TableName};
use crate::sink::warehouse::typed_result::TypedResult;
use crate::sql::split_statements;

const SERVER_PROFILE: ServerProfile = ServerProfile {
    default_port: 5432,
    default_sslmode: "prefer",
    has_client_checks: true,
    allows_pooler: true,
    build_status_sql,
};
/// The base type under all of a column's domains. A cast to the domain itself would truncate to that type's length.
const BASE_TYPE_SQL: &str = "(WITH RECURSIVE base (id, size, depth) AS (SELECT a.atttypid, a.atttypmod, 0 UNION ALL \
    SELECT typbasetype, typtypmod, depth + 1 FROM base JOIN pg_catalog.pg_type t ON t.oid = id AND typtype = 'd') \
    SELECT format_type(id, size) FROM base ORDER BY depth DESC LIMIT 1)";

/// A connection to Postgres.
pub struct PostgresSession {
    client: PostgresClient,
    context: Arc<RunContext>,
}

impl PostgresSession {
    /// Logs in.
    pub fn log_in(
        config: &PostgresConfig,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        let client =
            PostgresClient::log_in(config, origin, SERVER_PROFILE, &PostgresDialect, context)?;
        Ok(Self {
            client,
            context: Arc::clone(context),
        })
    }

    fn start_copy(&self, request: &BulkLoadRequest<'_>) -> Result<CopyStream> {
        self.execute_statements(request.setup_statements)?;
        let target = request.format_target(&PostgresDialect);
        let mut stream = self
            .client
            .start_copy(&format!("COPY {target} FROM STDIN (FORMAT binary)"))?;
        self.client
            .wait_for_request(stream.send(Bytes::from_static(COPY_HEADER)))?;
        Ok(stream)
    }
}

impl Session for PostgresSession {
    fn dialect(&self) -> &dyn Dialect {
        &PostgresDialect
    }

    fn resolve_table_name(&self, name: &[NamePart]) -> Result<TableName> {
        self.client
            .resolve_table_name(name, MAX_NAME_BYTES, |part| part.text.clone())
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

    fn execute_typed_action(&self, sql: &str, parameters: &[Value]) -> Result<TypedResult> {
        let mut result = self.execute_action(sql, parameters, usize::MAX)?;
        // Rows in text format come without their types. The last statement may need the tables of those before it.
        if let Some(statement) = split_statements(sql)
            .pop()
            .filter(|_| !result.columns.is_empty())
        {
            match self.client.describe_wire_types(&sql[statement]) {
                Ok(types) => result.column_types = types,
                // The action has been committed, so it must not fail now.
                Err(error) => tracing::info!(
                    "the rows are returned as text, because their types are unknown: {error}"
                ),
            }
        }
        TypedResult::from_text(&result)
    }

    fn begin_load(&self, table: &TableName) -> Result<bool> {
        // The schema is created outside the transaction, so that loads of its other tables need not wait for this one.
        let schema = table.parent();
        if !self.has_schema(&schema)? {
            let quoted_schema = PostgresDialect.quote_table_name(&schema);
            self.execute_sql(&format!(
                "{}; CREATE SCHEMA IF NOT EXISTS {quoted_schema}",
                build_lock_sql(&schema)
            ))?;
        }
        // Without the lock, two loads could both create the table, or both insert one key.
        self.execute_sql(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; {}",
            build_lock_sql(table)
        ))?;
        Ok(true)
    }

    fn describe_table(&self, table: &TableName) -> Result<Vec<TableColumn>> {
        self.client.describe_table(table, BASE_TYPE_SQL)
    }

    fn list_dependent_objects(
        &self,
        table: &TableName,
        has_declared_columns: bool,
    ) -> Result<Vec<String>> {
        let column_grants =
            build_exists_sql("pg_attribute", "attrelid = c.oid AND attacl IS NOT NULL");
        // A job that declares the columns also gives the new table its primary key.
        let index_condition =
            format!("indrelid = c.oid AND NOT (indisprimary AND {has_declared_columns})");
        let conditions = [
            ("grants", format!("c.relacl IS NOT NULL OR {column_grants}")),
            ("row-level security", "c.relrowsecurity".to_owned()),
            (
                "partitions",
                "c.relkind = 'p' OR c.relispartition".to_owned(),
            ),
            ("indexes", build_exists_sql("pg_index", &index_condition)),
            (
                "constraints",
                build_exists_sql(
                    "pg_constraint",
                    "conrelid = c.oid AND contype IN ('c', 'f')",
                ),
            ),
            (
                "defaults",
                build_exists_sql(
                    "pg_attribute",
                    "attrelid = c.oid AND (atthasdef OR attidentity <> '')",
                ),
            ),
            (
                "triggers",
                build_exists_sql("pg_trigger", "tgrelid = c.oid AND NOT tgisinternal"),
            ),
        ];
        let rows = conditions
            .map(|(object_kind, condition)| format!("('{object_kind}', {condition})"))
            .join(", ");
        let name = PostgresDialect.quote_literal(&PostgresDialect.quote_table_name(table));
        let sql = format!(
            "SELECT object_kind FROM pg_catalog.pg_class c, LATERAL (VALUES {rows}) AS v (object_kind, is_present) \
             WHERE c.oid = to_regclass({name}) AND is_present"
        );
        Ok(self.execute_sql(&sql)?.into_first_column())
    }

    fn has_schema(&self, schema: &TableName) -> Result<bool> {
        self.client.has_schema(schema)
    }

    fn commit_load(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Result<()> {
        let mut statements = PostgresDialect.plan_commit(plan, staging);
        statements.pop_if(|statement| statement == "COMMIT");
        self.execute_statements(&statements)?;
        self.commit_transaction()
    }

    fn commit_transaction(&self) -> Result<()> {
        commit_transaction(&self.client, &self.context)
    }

    fn bulk_load(&self, request: &BulkLoadRequest<'_>) -> Result<u64> {
        // The setup statements may lock the table, so they run only when the first batch is ready.
        let mut open_stream = None;
        let mut row_count = 0;
        request.rows.stream_batches(|batch| {
            let stream = match &mut open_stream {
                Some(stream) => stream,
                None => open_stream.insert(self.start_copy(request)?),
            };
            row_count += batch.len() as u64;
            request.context.progress().advance(batch.len() as u64);
            let encoded = encode_rows(&batch, request.columns)?;
            self.client.wait_for_request(stream.send(encoded.into()))
        })?;
        let mut stream = match open_stream {
            Some(stream) => stream,
            None => self.start_copy(request)?,
        };
        self.client.wait_for_request(async {
            stream.send(Bytes::from_static(COPY_TRAILER)).await?;
            stream.as_mut().finish().await
        })?;
        Ok(row_count)
    }
}

fn build_status_sql(tag: &str) -> String {
    format!(
        "SELECT array_to_string(pg_blocking_pids(pid), ', ') FROM pg_catalog.pg_stat_activity \
         WHERE state = 'disabled' OR (state = 'active' AND position('{tag}' IN query) = 1 \
            AND wait_event_type IS DISTINCT FROM 'Client')"
    )
}

/// The statement that locks `name` until the end of the transaction.
fn build_lock_sql(name: &TableName) -> String {
    let key = PostgresDialect.quote_literal(&format!("tablefile {name}"));
    format!("SELECT pg_advisory_xact_lock(hashtext({key}))")
}

fn build_exists_sql(catalog_table: &str, condition: &str) -> String {
    format!("EXISTS (SELECT FROM pg_catalog.{catalog_table} WHERE {condition})")
}
