//! A blocking client of Postgres's wire protocol and system catalog.

use std::pin::{Pin, pin};
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use serde_json::Value;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, CopyInSink, SimpleQueryMessage};

use super::config::PostgresConfig;
use super::connect::{ServerEndpoint, ServerProfile};
use super::watchdog::Watchdog;
use crate::error::{Error, Result};
use crate::runtime::RunContext;
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::load_plan::TableColumn;
use crate::sink::warehouse::query_result::{QueryResult, WireType};
use crate::sink::warehouse::session::parse_column_rows;
use crate::sink::warehouse::sql_builder::join_with_commas;
use crate::sink::warehouse::table_name::{NamePart, TableName, qualify_name};

/// Without these settings, the session of a run that has died keeps its locks, or its queue position, for hours.
const ENABLE_CLIENT_CHECKS_SQL: &str = "SELECT set_config(name, desired, false) FROM pg_catalog.pg_settings \
    JOIN (VALUES ('client_connection_check_interval', '1s'), ('tcp_keepalives_idle', '60'), \
    ('tcp_keepalives_interval', '30')) AS own (name, desired) USING (name) WHERE source = 'default'";

/// The stream of a `COPY … FROM STDIN`.
pub type CopyStream = Pin<Box<CopyInSink<Bytes>>>;

/// One connection, whose requests a watchdog monitors.
pub struct PostgresClient {
    client: Client,
    watchdog: Watchdog,
    dialect: &'static dyn Dialect,
    default_schema: Option<String>,
    context: Arc<RunContext>,
}

impl PostgresClient {
    /// Logs in. `dialect` quotes the literals and parses the types of catalog queries.
    pub fn log_in(
        config: &PostgresConfig,
        origin: &ConnectionOrigin,
        profile: ServerProfile,
        dialect: &'static dyn Dialect,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        let endpoint = ServerEndpoint::new(config, origin, profile)?;
        let client = Self {
            client: context.block_on(endpoint.connect_with_retries())?,
            watchdog: Watchdog::new(endpoint),
            dialect,
            default_schema: config.schema.clone(),
            context: Arc::clone(context),
        };
        if profile.has_client_checks {
            client.enable_client_checks()?;
        }
        Ok(client)
    }

    /// Blocks until `request` completes or the server stalls.
    pub(super) fn wait_for_request<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        self.context.block_on(self.watchdog.watch_request(request))
    }

    /// The server, for opening another connection.
    pub(super) fn endpoint(&self) -> &ServerEndpoint {
        self.watchdog.endpoint()
    }

    /// Starts the `COPY … FROM STDIN` statement `sql`.
    pub(super) fn start_copy(&self, sql: &str) -> Result<CopyStream> {
        let sql = self.watchdog.tag_statement(sql);
        Ok(Box::pin(self.wait_for_request(self.client.copy_in(&sql))?))
    }

    /// Executes `sql`, and retains the first `max_rows` rows of its last statement.
    ///
    /// `parameters` are bound with `PREPARE` and `EXECUTE`, because only then are rows of every type returned as text.
    pub fn execute_query(
        &self,
        sql: &str,
        parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        if parameters.is_empty() {
            return self
                .context
                .block_on(self.execute_simple_query(sql, max_rows));
        }
        let prepare_sql = self
            .watchdog
            .tag_statement(&format!("PREPARE tablefile_action AS {sql}"));
        self.wait_for_request(self.client.execute_typed(&prepare_sql, &[]))?;
        let arguments = join_with_commas(
            parameters
                .iter()
                .map(|parameter| self.format_parameter(parameter)),
        );
        let execute_sql = format!("EXECUTE tablefile_action({arguments})");
        self.context
            .block_on(self.execute_simple_query(&execute_sql, max_rows))
    }

    /// The types of the columns that the statement `sql` returns. The statement is not executed.
    pub(super) fn describe_wire_types(&self, sql: &str) -> Result<Vec<WireType>> {
        let sql = self.watchdog.tag_statement(sql);
        let statement = self.wait_for_request(self.client.prepare(&sql))?;
        let types = statement
            .columns()
            .iter()
            .map(|column| match *column.type_() {
                Type::BOOL => WireType::Boolean,
                Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => WireType::Integer,
                Type::FLOAT4 | Type::FLOAT8 => WireType::Float,
                Type::NUMERIC => WireType::Decimal,
                Type::DATE => WireType::Date,
                Type::TIME => WireType::Time,
                Type::TIMESTAMP => WireType::Timestamp,
                Type::TIMESTAMPTZ => WireType::TimestampTz,
                Type::INTERVAL => WireType::PostgresInterval,
                Type::BYTEA => WireType::HexBinary,
                _ => WireType::Text,
            });
        Ok(types.collect())
    }

    /// Qualifies `name` with the default schema, and rejects a part that the server would truncate.
    pub fn resolve_table_name(
        &self,
        name: &[NamePart],
        max_name_bytes: usize,
        normalize: impl Fn(&NamePart) -> String,
    ) -> Result<TableName> {
        let mut default_schema = self.default_schema.clone();
        if default_schema.is_none() && name.len() == 1 {
            default_schema = self
                .execute_query("SELECT current_schema()", &[], 1)?
                .into_first_column()
                .pop();
        }
        let table = qualify_name(name, &[("schema", default_schema)], normalize)?;
        if let Some(part) = table.0.iter().find(|part| part.len() > max_name_bytes) {
            let message =
                format!("table: {part:?} is longer than the {max_name_bytes} bytes of a name");
            return Err(Error::validation_error(message));
        }
        Ok(table)
    }

    /// The columns of `table`. `type_name_sql` is an expression for the type of the `pg_attribute` row `a`.
    pub fn describe_table(
        &self,
        table: &TableName,
        type_name_sql: &str,
    ) -> Result<Vec<TableColumn>> {
        let sql = format!(
            "SELECT a.attname, {type_name_sql}, CASE WHEN a.attnotnull THEN 'NO' ELSE 'YES' END \
             FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid \
                JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
             WHERE n.nspname = {} AND c.relname = {} AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum",
            self.dialect.quote_literal(table.parent().name()),
            self.dialect.quote_literal(table.name())
        );
        Ok(parse_column_rows(
            self.execute_query(&sql, &[], usize::MAX)?.rows,
            self.dialect,
        ))
    }

    /// Whether `schema` exists.
    pub fn has_schema(&self, schema: &TableName) -> Result<bool> {
        let name = self.dialect.quote_literal(schema.name());
        let sql = format!("SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = {name}");
        Ok(self.execute_query(&sql, &[], 0)?.returned_row_count > 0)
    }

    fn enable_client_checks(&self) -> Result<()> {
        let sql = self.watchdog.tag_statement(ENABLE_CLIENT_CHECKS_SQL);
        self.wait_for_request(async {
            // The result is ignored: a server on Windows has the first setting, and rejects any value for it.
            let _ = self.client.batch_execute(&sql).await;
            Ok(())
        })
    }

    async fn execute_simple_query(&self, sql: &str, max_rows: usize) -> Result<QueryResult> {
        let sql = self.watchdog.tag_statement(sql);
        let mut messages = pin!(
            self.watchdog
                .watch_request(self.client.simple_query_raw(&sql))
                .await?
        );
        let mut result = QueryResult::default();
        let mut is_statement_complete = false;
        while let Some(message) = self.watchdog.watch_request(messages.try_next()).await? {
            // Of several statements, only the last one's result is returned.
            if is_statement_complete {
                result = QueryResult::default();
                is_statement_complete = false;
            }
            match message {
                SimpleQueryMessage::RowDescription(columns) => {
                    result.columns = columns
                        .iter()
                        .map(|column| column.name().to_owned())
                        .collect();
                }
                SimpleQueryMessage::Row(row) => {
                    result.push_row(max_rows, || {
                        (0..row.len())
                            .map(|index| row.get(index).map(str::to_owned))
                            .collect()
                    });
                }
                SimpleQueryMessage::CommandComplete(row_count) => {
                    result.affected_row_count = result.columns.is_empty().then_some(row_count);
                    is_statement_complete = true;
                }
                _ => {}
            }
        }
        Ok(result)
    }

    fn format_parameter(&self, parameter: &Value) -> String {
        match parameter {
            Value::Null => "NULL".to_owned(),
            Value::String(text) => self.dialect.quote_literal(text),
            value => self.dialect.quote_literal(&value.to_string()),
        }
    }
}
