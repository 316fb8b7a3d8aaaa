//! A Snowflake connection as a [`Session`].

use std::cell::{Cell, OnceCell};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::client::SnowflakeClient;
use super::config::SnowflakeConfig;
use super::dialect::{
    SnowflakeDialect, build_copy_sql, find_storage_integration, normalize_name_part,
};
use super::login::SessionPurpose;
use super::result_set::read_result_set;
use super::upload::{PutResponse, upload_to_stage};
use crate::error::{Error, Result};
use crate::net::AttemptError;
use crate::runtime::RunContext;
use crate::sink::warehouse::bulk_load::BulkLoadRequest;
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::information_schema;
use crate::sink::warehouse::load_plan::{LoadPlan, TableColumn};
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::session::{Session, open_transaction_error, parse_column_rows};
use crate::sink::warehouse::table_name::{NamePart, TableName, qualify_name};
use crate::store::Location;

/// Each file is uploaded with credentials of its own, so that no upload outlasts them. Snowflake loads files of this
/// size in parallel.
const STAGE_FILE_BYTES: u64 = 100 << 20;
/// The indexes of fields in a row of `DESCRIBE TABLE`.
const COLUMN_KIND_INDEX: usize = 2;
const PRIMARY_KEY_INDEX: usize = 5;

pub(super) struct SnowflakeSession {
    /// Set by the first request, which decides the purpose of the login.
    client: OnceCell<SnowflakeClient>,
    config: SnowflakeConfig,
    origin: ConnectionOrigin,
    context: Arc<RunContext>,
    /// Whether a failed commit may have left a transaction open. Dropping the staging table would commit it.
    needs_rollback: Cell<bool>,
}

impl SnowflakeSession {
    pub(super) fn new(
        config: &SnowflakeConfig,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Self {
        Self {
            client: OnceCell::new(),
            config: config.clone(),
            origin: origin.clone(),
            context: Arc::clone(context),
            needs_rollback: Cell::new(false),
        }
    }

    /// Logs in for `purpose`, unless the session has logged in.
    fn get_client(&self, purpose: SessionPurpose) -> Result<&SnowflakeClient> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = SnowflakeClient::log_in(&self.config, &self.origin, purpose, &self.context)?;
        Ok(self.client.get_or_init(|| client))
    }

    fn fetch_column_rows(&self, table: &TableName) -> Result<Vec<Vec<Option<String>>>> {
        Ok(self
            .execute_sql(&format!(
                "DESCRIBE TABLE {}",
                SnowflakeDialect.quote_table_name(table)
            ))?
            .rows)
    }

    /// Uploads the file at `path`. Each store reports expired credentials differently, so any failure gets new ones.
    fn put_file(&self, path: &Path, stage_name: &str) -> Result<()> {
        let client = self.get_client(SessionPurpose::Load)?;
        let file_uri = SnowflakeDialect.quote_literal(&format!("file://{}", path.display()));
        let put_sql = format!("PUT {file_uri} @{stage_name} AUTO_COMPRESS = FALSE");
        client
            .rest_client()
            .retry_policy()
            .with_max_attempts(2)
            .retry_blocking(
                |backoff| self.context.sleep(backoff),
                |_| {
                    let response: PutResponse = client.execute_statement(&put_sql, &[])?;
                    upload_to_stage(path, &response.stage_info, client.rest_client())
                        .map_err(AttemptError::transient)
                },
            )
    }

    fn copy_into_table(
        &self,
        request: &BulkLoadRequest<'_>,
        source: &str,
        storage_integration: Option<&str>,
    ) -> Result<()> {
        self.execute_statements(request.setup_statements)?;
        self.execute_sql(&build_copy_sql(
            request.table,
            source,
            storage_integration,
            request.load_options,
        ))?;
        Ok(())
    }
}

impl Session for SnowflakeSession {
    fn dialect(&self) -> &dyn Dialect {
        &SnowflakeDialect
    }

    fn resolve_table_name(&self, name: &[NamePart]) -> Result<TableName> {
        // Invalid credentials fail here, before any file is read.
        self.get_client(SessionPurpose::Load)?;
        let schema = self.config.schema.as_deref().and_then(parse_identifier);
        let levels = [
            (
                "database",
                self.config.database.as_deref().and_then(parse_identifier),
            ),
            (
                "schema",
                Some(schema.unwrap_or_else(|| "PUBLIC".to_owned())),
            ),
        ];
        qualify_name(name, &levels, normalize_name_part)
    }

    fn execute_query(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        let client = self.get_client(SessionPurpose::Load)?;
        if self.needs_rollback.get() {
            client.execute_statement::<Value>("ROLLBACK", &[])?;
            self.needs_rollback.set(false);
        }
        read_result_set(
            client.execute_statement(sql, parameters)?,
            max_rows,
            client.rest_client(),
        )
    }

    fn execute_action(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        let client = self.get_client(SessionPurpose::Action)?;
        if !sql.trim_end().trim_end_matches(';').contains(';') {
            return self.execute_query(sql, parameters, max_rows);
        }
        let result = read_result_set(
            client.execute_script(sql, parameters)?,
            max_rows,
            client.rest_client(),
        )?;
        if !self
            .execute_sql("SELECT CURRENT_TRANSACTION()")?
            .into_first_column()
            .is_empty()
        {
            return Err(open_transaction_error());
        }
        Ok(result)
    }

    /// The statements may be one transaction, so only the first may start a new session.
    fn execute_statements(&self, statements: &[String]) -> Result<()> {
        let Some((first, others)) = statements.split_first() else {
            return Ok(());
        };
        self.execute_sql(first)?;
        self.get_client(SessionPurpose::Load)?.pin_session(|| {
            others
                .iter()
                .try_for_each(|sql| self.execute_sql(sql).map(drop))
        })
    }

    fn describe_table(&self, table: &TableName) -> Result<Vec<TableColumn>> {
        if information_schema::query_table_view(self, table, "1", "tables", "")?.returned_row_count
            == 0
        {
            return Ok(Vec::new());
        }
        let mut rows = self.fetch_column_rows(table)?;
        for row in &mut rows {
            row.remove(COLUMN_KIND_INDEX);
        }
        Ok(parse_column_rows(rows, &SnowflakeDialect))
    }

    fn complete_plan(&self, plan: &mut LoadPlan) -> Result<()> {
        if plan.creates_table() {
            return Ok(());
        }
        let key_names: Vec<String> = self
            .fetch_column_rows(&plan.table)?
            .into_iter()
            .filter(|row| row.get(PRIMARY_KEY_INDEX).and_then(Option::as_deref) == Some("Y"))
            .filter_map(|row| row.into_iter().next()?)
            .collect();
        plan.add_unenforced_key(&key_names);
        Ok(())
    }

    fn commit_load(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Result<()> {
        let result = self.execute_statements(&SnowflakeDialect.plan_commit(plan, staging));
        self.needs_rollback
            .set(result.is_err() && plan.record_sql.is_some());
        result
    }

    fn has_schema(&self, schema: &TableName) -> Result<bool> {
        information_schema::has_schema(self, schema)
    }

    fn list_staging_tables(&self, schema: &TableName) -> Result<Vec<String>> {
        information_schema::list_staging_tables(self, schema)
    }

    fn bulk_load(&self, request: &BulkLoadRequest<'_>) -> Result<u64> {
        let directory = self.context.create_temp_dir()?;
        let row_count = request
            .rows
            .write_parquet_files(directory.path(), STAGE_FILE_BYTES)?;
        let stage_name = request.table.name();
        self.execute_sql(&format!(
            "USE SCHEMA {}",
            SnowflakeDialect.quote_table_name(&request.table.parent())
        ))?;
        self.execute_sql(&format!(
            "CREATE TEMPORARY STAGE {stage_name} ENCRYPTION = (TYPE = 'SNOWFLAKE_SSE')"
        ))?;
        let to_read_error = |source| Error::from_io("read", directory.path(), source);
        for entry in std::fs::read_dir(directory.path()).map_err(to_read_error)? {
            self.put_file(&entry.map_err(to_read_error)?.path(), stage_name)?;
        }
        self.copy_into_table(request, &format!("@{stage_name}"), None)?;
        Ok(row_count)
    }

    fn bulk_load_from_store(&self, request: &BulkLoadRequest<'_>, file: &Location) -> Result<()> {
        let mut uri = file.to_string();
        if let Some(bucket_and_key) = uri.strip_prefix("gs://") {
            uri = format!("gcs://{bucket_and_key}");
        }
        let storage_integration = find_storage_integration(request.load_options)
            .or(self.config.storage_integration.as_deref());
        self.copy_into_table(
            request,
            &SnowflakeDialect.quote_literal(&uri),
            storage_integration,
        )
    }
}

/// Returns the stored form of the first part of `name`, or `None` if `name` is not a valid name.
fn parse_identifier(name: &str) -> Option<String> {
    NamePart::parse_all(name)
        .ok()?
        .first()
        .map(normalize_name_part)
}
