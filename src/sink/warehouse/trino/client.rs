//! Trino's client protocol: the client posts a statement, and then follows `nextUri` through the result pages.

use std::sync::Arc;

use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use super::config::{TrinoConfig, build_base_url};
use crate::error::{Error, ErrorKind, Result};
use crate::net::{AttemptError, HttpResponse, MAX_ATTEMPTS, RetryPolicy};
use crate::runtime::RunContext;
use crate::secret::Secret;
use crate::sink::warehouse::connection_parts::{ConnectionOrigin, resolve_password};
use crate::sink::warehouse::error::{WarehouseError, unknown_outcome_error};
use crate::sink::warehouse::query_result::{QueryResult, WireType};
use crate::sink::warehouse::rest_client::{RestClient, format_json_cell};

/// The names of errors with which a cluster rejects a statement while it is temporarily unavailable.
const UNAVAILABLE_ERRORS: [&str; 4] = [
    "NO_NODES_AVAILABLE",
    "SERVER_STARTING_UP",
    "SERVER_SHUTTING_DOWN",
    "QUERY_QUEUE_FULL",
];
/// The names of errors that Trino classifies as `USER_ERROR`, although the statement is valid.
const TRANSIENT_USER_ERRORS: [&str; 5] = [
    "ABANDONED_QUERY",
    "PERMISSION_DENIED",
    "TRANSACTION_CONFLICT",
    "ADMINISTRATIVELY_KILLED",
    "ADMINISTRATIVELY_PREEMPTED",
];

pub(super) struct TrinoClient {
    rest_client: RestClient,
    base_url: String,
    identity: Arc<TrinoIdentity>,
}

/// What each request says about the user and the session. It has no `Debug`, because a header can hold a credential.
struct TrinoIdentity {
    user: String,
    password: Option<Secret>,
    token: Option<Secret>,
    headers: Vec<(&'static str, String)>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TrinoPage {
    #[serde(default)]
    id: String,
    next_uri: Option<String>,
    columns: Option<Vec<TrinoColumn>>,
    data: Option<Vec<Vec<Value>>>,
    update_type: Option<String>,
    update_count: Option<u64>,
    stats: Option<TrinoStats>,
    error: Option<TrinoQueryError>,
}

/// The coordinator's record of a query.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TrinoQueryInfo {
    state: String,
    update_type: Option<String>,
}

#[derive(Deserialize)]
struct TrinoColumn {
    name: String,
    #[serde(default, rename = "type")]
    type_name: String,
}

impl TrinoColumn {
    fn to_wire_type(&self) -> WireType {
        let has_time_zone = self.type_name.ends_with(" with time zone");
        match self
            .type_name
            .trim_suffix(" with time zone")
            .split('(')
            .next()
        {
            Some("boolean") => WireType::Boolean,
            Some("tinyint" | "smallint" | "integer" | "bigint") => WireType::Integer,
            Some("real" | "double") => WireType::Float,
            Some("decimal") => WireType::Decimal,
            Some("date") => WireType::Date,
            Some("time") if !has_time_zone => WireType::Time,
            Some("timestamp") if has_time_zone => WireType::TimestampTz,
            Some("timestamp") => WireType::Timestamp,
            Some(name) if name.eq_ignore_ascii_case("interval day to second") => {
                WireType::TrinoInterval
            }
            Some("varbinary") => WireType::Base64Binary,
            _ => WireType::Text,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TrinoStats {
    processed_rows: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TrinoQueryError {
    error_name: String,
    error_type: String,
    message: Option<String>,
}

impl TrinoClient {
    pub(super) fn new(
        config: &TrinoConfig,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        let password = resolve_password(config.password.as_ref(), "TRINO_PASSWORD");
        let has_credentials =
            password.is_some() || config.token.is_some() || config.extra_credential.is_some();
        let base_url = build_base_url(config, has_credentials, origin)?;
        let ca_bundle = origin.parse_ca_bundle(config.verify.as_deref())?;
        Ok(Self {
            rest_client: RestClient::new("Trino", ca_bundle, context)?,
            base_url,
            identity: Arc::new(TrinoIdentity {
                user: config
                    .user
                    .clone()
                    .ok_or_else(|| origin.missing_setting_error("user"))?,
                password,
                token: config.token.clone(),
                headers: build_session_headers(config, context.config().timezone.as_deref()),
            }),
        })
    }

    pub(super) fn context(&self) -> &RunContext {
        self.rest_client.context()
    }

    /// Executes `sql`, and retries it if the cluster was unavailable before the statement had processed a row.
    pub(super) fn execute_statement(&self, sql: &str, max_rows: usize) -> Result<QueryResult> {
        let policy = self.rest_client.retry_policy();
        // A node takes seconds to join the cluster, so the backoff starts higher than that of a request.
        let policy = policy.with_initial_backoff(policy.compute_backoff(4));
        policy.retry_blocking(
            |backoff| self.rest_client.context().sleep(backoff),
            |attempt| {
                let result = self.attempt_statement(sql, max_rows);
                if let Err(AttemptError::Transient { error, .. }) = &result
                    && attempt < MAX_ATTEMPTS
                {
                    tracing::info!("{error}; trying again");
                }
                result
            },
        )
    }

    fn attempt_statement(&self, sql: &str, max_rows: usize) -> Result<QueryResult, AttemptError> {
        // The POST is safe to retry: a statement starts only when the client requests its first `nextUri`.
        let statement_url = format!("{}/v1/statement", self.base_url);
        let response = self.send_request(self.rest_client.retry_policy(), |client| {
            client.post(&statement_url).body(sql.to_owned())
        })?;
        let mut page: TrinoPage = self.rest_client.parse_response(response)?;
        let query_id = page.id.clone();
        let mut result = QueryResult::default();
        loop {
            if let Some(error) = &page.error {
                return Err(classify_query_error(error, page.stats.as_ref()));
            }
            if let Some(columns) = page.columns {
                result.column_types = columns.iter().map(TrinoColumn::to_wire_type).collect();
                result.columns = columns.into_iter().map(|column| column.name).collect();
            }
            for row in page.data.unwrap_or_default() {
                result.push_row(max_rows, || row.iter().map(format_json_cell).collect());
            }
            result.affected_row_count = page.update_count.or(result.affected_row_count);
            let Some(next_uri) = page.next_uri else { break };
            page = self.fetch_next_page(&query_id, self.rebase_uri(&next_uri))?;
        }
        // An update also returns its row count as a result row.
        if page.update_type.is_some() && result.columns.len() <= 1 {
            return Ok(QueryResult {
                affected_row_count: result.affected_row_count,
                ..QueryResult::default()
            });
        }
        Ok(result)
    }

    /// Replaces the origin of `uri` with the configured one. Behind a proxy, the server may return an http URI, and
    /// the password must not be sent there.
    fn rebase_uri(&self, uri: &str) -> String {
        let path = uri.find("/v1/").map_or("", |offset| &uri[offset..]);
        format!("{}{path}", self.base_url)
    }

    /// Follows a `nextUri`. The query is cancelled with the run until a page reports its end.
    fn fetch_next_page(&self, query_id: &str, url: String) -> Result<TrinoPage> {
        let statement_name = format!("Trino's query {query_id}");
        let identity = Arc::clone(&self.identity);
        let cancel_url = url.clone();
        self.rest_client
            .set_cancel_request(&statement_name, move |client| {
                identity.add_headers(client.delete(&cancel_url))
            });
        let page: TrinoPage = self
            .send_request(self.rest_client.outage_policy(), |client| client.get(&url))
            .and_then(|response| self.rest_client.parse_response(response))
            .or_else(|error| {
                self.find_finished_update(query_id)
                    .ok_or_else(|| unknown_outcome_error(error, &statement_name))
            })?;
        if page.next_uri.is_none() || page.error.is_some() {
            self.rest_client.finish_statement(&statement_name);
        }
        Ok(page)
    }

    /// Looks up a query whose pages are lost. Returns a last page if it is an update that was committed.
    fn find_finished_update(&self, query_id: &str) -> Option<TrinoPage> {
        let url = format!("{}/v1/query/{query_id}", self.base_url);
        let response = self
            .send_request(self.rest_client.retry_policy(), |client| client.get(&url))
            .ok()?;
        let info: TrinoQueryInfo = serde_json::from_slice(&response.body).ok()?;
        (info.state == "FINISHED" && info.update_type.is_some()).then(|| TrinoPage {
            update_type: info.update_type,
            ..TrinoPage::default()
        })
    }

    fn send_request(
        &self,
        policy: RetryPolicy,
        build_request: impl Fn(&reqwest::Client) -> RequestBuilder,
    ) -> Result<HttpResponse> {
        // Under load, a coordinator may respond with an empty body.
        let is_empty =
            |response: &HttpResponse| response.status == StatusCode::OK && response.body.is_empty();
        self.rest_client
            .send_with_policy(policy, is_empty, |client| {
                self.identity.add_headers(build_request(client))
            })
    }
}

impl TrinoIdentity {
    fn add_headers(&self, request: RequestBuilder) -> RequestBuilder {
        let mut request = request.header("X-Trino-User", &self.user);
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        match (&self.token, &self.password) {
            (Some(token), _) => request.bearer_auth(token.expose()),
            (None, Some(password)) => request.basic_auth(&self.user, Some(password.expose())),
            (None, None) => request,
        }
    }
}

fn build_session_headers(
    config: &TrinoConfig,
    timezone: Option<&str>,
) -> Vec<(&'static str, String)> {
    let mut headers = vec![
        (
            "X-Trino-Source",
            config.source.as_deref().unwrap_or("tablefile").to_owned(),
        ),
        (
            "X-Trino-Time-Zone",
            config
                .timezone
                .as_deref()
                .or(timezone)
                .unwrap_or("UTC")
                .to_owned(),
        ),
        (
            "X-Trino-Client-Capabilities",
            "PARAMETRIC_DATETIME".to_owned(),
        ),
    ];
    // Trino rejects a schema header without a catalog header.
    if let Some(catalog) = &config.catalog {
        headers.push(("X-Trino-Catalog", catalog.clone()));
        if let Some(schema) = &config.schema {
            headers.push(("X-Trino-Schema", schema.clone()));
        }
    }
    for (name, value) in config.session_properties.iter().flatten() {
        if let Some(value) = format_json_cell(value) {
            headers.push(("X-Trino-Session", format_header_entry(name, &value)));
        }
    }
    for (catalog, role) in config.roles.iter().flatten() {
        let is_complete = role == "ALL" || role == "NONE" || role.starts_with("ROLE{");
        let selection = if is_complete {
            role.clone()
        } else {
            format!("ROLE{{{role}}}")
        };
        headers.push(("X-Trino-Role", format_header_entry(catalog, &selection)));
    }
    for (name, value) in config.extra_credential.iter().flatten() {
        headers.push((
            "X-Trino-Extra-Credential",
            format_header_entry(name, value.expose()),
        ));
    }
    if let Some(tags) = &config.client_tags {
        headers.push(("X-Trino-Client-Tags", tags.join(",")));
    }
    headers
}

fn format_header_entry(name: &str, value: &str) -> String {
    let encoded: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    format!("{name}={encoded}")
}

fn classify_query_error(query_error: &TrinoQueryError, stats: Option<&TrinoStats>) -> AttemptError {
    let name = query_error.error_name.as_str();
    let kind = if query_error.error_type == "USER_ERROR" && !TRANSIENT_USER_ERRORS.contains(&name) {
        ErrorKind::Query
    } else {
        ErrorKind::Infrastructure
    };
    let message = query_error.message.as_deref().unwrap_or_default();
    let mut error = Error::new(kind, format!("Trino: {message} ({name})"));
    if name == "NOT_SUPPORTED" {
        error = error.with_source(WarehouseError::NotSupported);
    }
    let processed_row_count = stats.and_then(|stats| stats.processed_rows).unwrap_or(0);
    AttemptError::new(
        error,
        processed_row_count == 0 && UNAVAILABLE_ERRORS.contains(&name),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sink::warehouse::connection::parse_test_url;
    use crate::sink::warehouse::rest_client::test_support::{MockServer, create_context};

    fn execute_against(pages: &[Value]) -> (Result<QueryResult>, MockServer) {
        let server =
            MockServer::start_with(pages.iter().map(|page| (200, page.to_string())).collect());
        let (config, origin) =
            parse_test_url(&server.url.replace("http://", "trino://etl@")).unwrap();
        let client = TrinoClient::new(&config, &origin, &create_context()).unwrap();
        (client.execute_statement("SELECT 1", 2), server)
    }

    #[test]
    fn pages_are_fetched_from_configured_origin() {
        let (result, server) = execute_against(&[
            json!({"nextUri": "http://127.0.0.1:1/v1/statement/1", "columns": [{"name": "n"}], "data": [[1]]}),
            json!({"data": [[null], ["x"]]}),
        ]);
        let result = result.unwrap();
        assert_eq!(result.columns, ["n"]);
        assert_eq!(result.rows, [[Some("1".to_owned())], [None]]);
        assert_eq!(result.returned_row_count, 3);
        assert_eq!(
            server.take_requests()[1].request_line,
            "GET /v1/statement/1"
        );
    }

    #[test]
    fn update_returns_count_without_rows() {
        let page = json!({"updateType": "DELETE", "updateCount": 7, "columns": [{"name": "rows"}], "data": [[7]]});
        let result = execute_against(&[page]).0.unwrap();
        assert_eq!(result.affected_row_count, Some(7));
        assert!(result.rows.is_empty() && result.columns.is_empty());
    }

    #[test]
    fn not_supported_error_is_identified_by_name_not_message() {
        for (name, expected) in [
            ("NOT_SUPPORTED", Some(&WarehouseError::NotSupported)),
            ("SYNTAX_ERROR", None),
        ] {
            let page = json!({"error": {"errorName": name, "errorType": "USER_ERROR", "message": "(NOT_SUPPORTED)"}});
            let error = execute_against(&[page]).0.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Query);
            assert_eq!(error.find_source(), expected);
        }
    }

    #[test]
    fn unavailable_error_is_transient_only_when_no_row_was_processed() {
        let query_error = TrinoQueryError {
            error_name: "NO_NODES_AVAILABLE".into(),
            ..TrinoQueryError::default()
        };
        for row_count in [0, 2] {
            let error = classify_query_error(
                &query_error,
                Some(&TrinoStats {
                    processed_rows: Some(row_count),
                }),
            );
            assert_eq!(
                matches!(error, AttemptError::Transient { .. }),
                row_count == 0
            );
        }
    }
}
