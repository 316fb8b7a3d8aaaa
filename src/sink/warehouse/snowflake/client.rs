//! The protocol of Snowflake's drivers. The public SQL API is not used, because it supports neither file uploads nor
//! passwords.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use reqwest::RequestBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::config::{SnowflakeConfig, SnowflakeEndpoint, resolve_endpoint};
use super::login::{SessionPurpose, build_login_data};
use crate::error::{Error, ErrorKind, Result};
use crate::net::{RetryPolicy, generate_request_id};
use crate::runtime::RunContext;
use crate::secret::Secret;
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::sink::warehouse::error::unknown_outcome_error;
use crate::sink::warehouse::rest_client::{RestClient, format_json_cell};

const IN_PROGRESS_CODES: [&str; 2] = ["333333", "333334"];
const SESSION_EXPIRED_CODE: &str = "390112";
/// A session that has been idle for four hours cannot be renewed.
const MASTER_TOKEN_EXPIRED_CODE: &str = "390114";
/// The prefix of the error codes for logins and sessions.
const SESSION_CODE_PREFIX: &str = "390";
/// The SQLSTATE prefixes for a connection error, a cancelled statement or a lock timeout, an internal error, and
/// insufficient privileges.
const INFRASTRUCTURE_SQLSTATES: [&str; 4] = ["08", "57", "XX", "42501"];
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct SnowflakeClient {
    rest_client: RestClient,
    config: SnowflakeConfig,
    origin: ConnectionOrigin,
    endpoint: SnowflakeEndpoint,
    purpose: SessionPurpose,
    tokens: RefCell<SessionTokens>,
    /// Whether a statement depends on earlier ones, as in a transaction, so that it must not run in a new session.
    is_session_pinned: Cell<bool>,
}

/// The `data` of a login response.
#[derive(Clone, Deserialize)]
struct SessionTokens {
    #[serde(rename = "token")]
    session_token: Secret,
    /// Authorizes the renewal of `session_token`.
    #[serde(rename = "masterToken")]
    master_token: Option<Secret>,
}

/// The `data` of a response to a session renewal.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RenewedTokens {
    session_token: Secret,
    master_token: Option<Secret>,
}

/// The envelope of every response.
#[derive(Deserialize)]
struct SnowflakeResponse {
    success: Option<bool>,
    code: Option<String>,
    message: Option<String>,
    data: Option<Map<String, Value>>,
}

impl SnowflakeClient {
    pub(super) fn log_in(
        config: &SnowflakeConfig,
        origin: &ConnectionOrigin,
        purpose: SessionPurpose,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        let endpoint = resolve_endpoint(config, origin)?;
        let rest_client = RestClient::new(
            "Snowflake",
            origin.parse_ca_bundle(config.verify.as_deref())?,
            context,
        )?;
        let tokens = request_session(&rest_client, config, origin, &endpoint, purpose)?;
        Ok(Self {
            rest_client,
            config: config.clone(),
            origin: origin.clone(),
            endpoint,
            purpose,
            tokens: RefCell::new(tokens),
            is_session_pinned: Cell::new(false),
        })
    }

    pub(super) fn rest_client(&self) -> &RestClient {
        &self.rest_client
    }

    /// Runs `operation`, whose statements fail if the current session has expired.
    pub(super) fn pin_session<T>(&self, operation: impl FnOnce() -> T) -> T {
        let was_pinned = self.is_session_pinned.replace(true);
        let result = operation();
        self.is_session_pinned.set(was_pinned);
        result
    }

    /// Executes `sql`, polls until it completes, and deserializes the `data` of the final response.
    pub(super) fn execute_statement<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: &[Value],
    ) -> Result<T> {
        self.rest_client
            .parse_value(self.execute_query_request(&build_query_body(sql, parameters))?)
    }

    /// Executes any number of statements, and deserializes the `data` of the last. The server splits `sql`, because
    /// only its parser tells separate statements from those in a scripting block.
    pub(super) fn execute_script<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: &[Value],
    ) -> Result<T> {
        let mut body = build_query_body(sql, parameters);
        body["parameters"] = json!({"MULTI_STATEMENT_COUNT": 0});
        let mut data = self.execute_query_request(&body)?;
        let result_ids = data["resultIds"].as_str().unwrap_or_default();
        if let Some(last_id) = result_ids.rsplit(',').find(|id| !id.is_empty()) {
            data = self
                .send_in_session(&format!("/queries/{last_id}/result"), None)?
                .into_data()?;
        }
        self.rest_client.parse_value(data)
    }

    fn execute_query_request(&self, body: &Value) -> Result<Value> {
        let request_id = generate_request_id();
        let statement_name = format!("Snowflake's request {request_id}");
        let path = format!("/queries/v1/query-request?requestId={request_id}");
        let to_unknown_outcome = |error| unknown_outcome_error(error, &statement_name);
        let submit = || {
            self.set_cancel_request(&statement_name, &request_id);
            self.send_in_session(&path, Some(body))
                .map_err(to_unknown_outcome)
        };
        let mut response = submit()?;
        if response.code() == MASTER_TOKEN_EXPIRED_CODE && !self.is_session_pinned.get() {
            self.rest_client.finish_statement(&statement_name);
            tracing::info!("the Snowflake session has expired; logging in again");
            self.tokens.replace(request_session(
                &self.rest_client,
                &self.config,
                &self.origin,
                &self.endpoint,
                self.purpose,
            )?);
            response = submit()?;
        }
        let mut result_path = String::new();
        while IN_PROGRESS_CODES.contains(&response.code()) {
            if let Some(path) = response.get_data_string("getResultUrl") {
                path.clone_into(&mut result_path);
            }
            // The session token may have been renewed.
            self.set_cancel_request(&statement_name, &request_id);
            self.rest_client.context().sleep(POLL_INTERVAL)?;
            response = self
                .send_in_session(&result_path, None)
                .map_err(to_unknown_outcome)?;
            // An error of the session says nothing about the statement.
            if response.code().starts_with(SESSION_CODE_PREFIX) {
                return response.into_data().map_err(to_unknown_outcome);
            }
        }
        self.rest_client.finish_statement(&statement_name);
        response.into_data()
    }

    fn set_cancel_request(&self, statement_name: &str, request_id: &str) {
        let url = format!(
            "{}/queries/v1/abort-request?requestId={}",
            self.endpoint.base_url,
            generate_request_id()
        );
        let body = json!({"requestId": request_id});
        let token = self.tokens.borrow().session_token.clone();
        self.rest_client
            .set_cancel_request(statement_name, move |client| {
                add_token(client.post(&url).json(&body), token.expose())
            });
    }

    /// Renews the session token if it has expired. It is valid for one hour, and a statement can run for longer.
    fn send_in_session(&self, path: &str, body: Option<&Value>) -> Result<SnowflakeResponse> {
        let policy = self.rest_client.outage_policy();
        let tokens = self.tokens.borrow().clone();
        let response = self.send_with_token(policy, path, body, tokens.session_token.expose())?;
        if response.code() != SESSION_EXPIRED_CODE {
            return Ok(response);
        }
        let renewal_path = format!("/session/token-request?requestId={}", generate_request_id());
        let renewal_body =
            json!({"oldSessionToken": tokens.session_token.expose(), "requestType": "RENEW"});
        let master_token = tokens.master_token.as_ref().map_or("", Secret::expose);
        let renewal =
            self.send_with_token(policy, &renewal_path, Some(&renewal_body), master_token)?;
        if renewal.success != Some(true) {
            return Ok(renewal);
        }
        let renewed: RenewedTokens = self.rest_client.parse_value(renewal.into_data()?)?;
        self.tokens.replace(SessionTokens {
            session_token: renewed.session_token.clone(),
            master_token: renewed.master_token.or(tokens.master_token),
        });
        self.send_with_token(policy, path, body, renewed.session_token.expose())
    }

    /// Sends a POST request with `body`, or a GET request without one.
    fn send_with_token(
        &self,
        policy: RetryPolicy,
        path: &str,
        body: Option<&Value>,
        token: &str,
    ) -> Result<SnowflakeResponse> {
        let attempt_count = Cell::new(0);
        let build_request = |client: &reqwest::Client| {
            let retry_count = attempt_count.replace(attempt_count.get() + 1);
            let mut url = format!("{}{path}", self.endpoint.base_url);
            // With `retry=true`, the server looks up the request id, and does not execute the statement twice.
            if retry_count > 0 && path.contains('?') {
                url.push_str(&format!("&retry=true&retryCount={retry_count}"));
            }
            let request = match body {
                Some(body) => client.post(url).json(body),
                None => client.get(url),
            };
            add_token(request, token)
        };
        let response = self
            .rest_client
            .send_with_policy(policy, |_| false, build_request)?;
        self.rest_client.parse_response(response)
    }
}

impl Drop for SnowflakeClient {
    /// Closes the session, which drops its temporary stage. If the request fails, the session expires on the server.
    fn drop(&mut self) {
        let _ = self.send_with_token(
            self.rest_client.retry_policy(),
            "/session?delete=true",
            Some(&json!({})),
            self.tokens.borrow().session_token.expose(),
        );
    }
}

impl SnowflakeResponse {
    fn code(&self) -> &str {
        self.code.as_deref().unwrap_or_default()
    }

    fn get_data_string(&self, key: &str) -> Option<&str> {
        self.data.as_ref()?.get(key)?.as_str()
    }

    /// Returns the `data` object of a successful response, or the error that the response reports.
    fn into_data(self) -> Result<Value> {
        if self.success == Some(true) {
            return Ok(Value::Object(self.data.unwrap_or_default()));
        }
        let code = self.code();
        let sqlstate = self.get_data_string("sqlState").unwrap_or_default();
        let is_infrastructure = code.starts_with(SESSION_CODE_PREFIX)
            || INFRASTRUCTURE_SQLSTATES
                .iter()
                .any(|prefix| sqlstate.starts_with(prefix));
        let kind = if is_infrastructure {
            ErrorKind::Infrastructure
        } else {
            ErrorKind::Query
        };
        Err(Error::new(
            kind,
            format!(
                "Snowflake: {} ({code})",
                self.message.as_deref().unwrap_or_default()
            ),
        ))
    }
}

/// Logs in.
fn request_session(
    rest_client: &RestClient,
    config: &SnowflakeConfig,
    origin: &ConnectionOrigin,
    endpoint: &SnowflakeEndpoint,
    purpose: SessionPurpose,
) -> Result<SessionTokens> {
    let body = json!({"data": build_login_data(config, &endpoint.account_name, purpose, origin)?});
    let query = [
        ("databaseName", &config.database),
        ("schemaName", &config.schema),
        ("warehouse", &config.warehouse),
        ("roleName", &config.role),
    ];
    let query: Vec<_> = query
        .into_iter()
        .filter_map(|(key, value)| Some((key, value.as_ref()?)))
        .collect();

    let url = format!("{}/session/v1/login-request", endpoint.base_url);
    let response = rest_client.send_request(|client| {
        client
            .post(&url)
            .query(&query)
            .header("Accept", "application/json")
            .json(&body)
    })?;
    let response: SnowflakeResponse = rest_client.parse_response(response)?;
    let data = response
        .into_data()
        .map_err(|error| error.with_kind(ErrorKind::Infrastructure))?;
    rest_client.parse_value(data)
}

fn add_token(request: RequestBuilder, token: &str) -> RequestBuilder {
    request
        .header("Accept", "application/json")
        .header("Authorization", format!("Snowflake Token=\"{token}\""))
}

fn build_query_body(sql: &str, parameters: &[Value]) -> Value {
    let mut body = json!({"sqlText": sql, "asyncExec": false});
    if !parameters.is_empty() {
        body["bindings"] = build_bindings(parameters);
    }
    body
}

/// Maps the 1-based position of each parameter to its type and its value as text.
fn build_bindings(parameters: &[Value]) -> Value {
    let mut bindings = Map::new();
    for (index, value) in parameters.iter().enumerate() {
        let type_name = match value {
            Value::Bool(_) => "BOOLEAN",
            Value::Number(number) if number.is_f64() => "REAL",
            Value::Number(_) => "FIXED",
            _ => "TEXT",
        };
        bindings.insert(
            (index + 1).to_string(),
            json!({"type": type_name, "value": format_json_cell(value)}),
        );
    }
    Value::Object(bindings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sink::warehouse::connection::parse_test_url;
    use crate::sink::warehouse::rest_client::test_support::{MockServer, create_context};

    #[test]
    fn statement_is_polled_and_expired_session_is_renewed() {
        let responses = [
            json!({"success": true, "code": null, "data": {"token": "first", "masterToken": "master"}}),
            json!({"success": true, "code": "333334", "data": {"getResultUrl": "/result"}}),
            json!({"success": false, "code": "390112", "data": null}),
            json!({"success": true, "data": {"sessionToken": "second"}}),
            json!({"success": true, "data": {"total": 1}}),
            json!({"success": true}),
        ];
        let server =
            MockServer::start_with(responses.map(|response| (200, response.to_string())).into());
        let url =
            server.url.replace("http://", "snowflake://etl:dummy@") + "?account=a&protocol=http";
        let (config, origin) = parse_test_url(&url).unwrap();
        let client =
            SnowflakeClient::log_in(&config, &origin, SessionPurpose::Load, &create_context())
                .unwrap();
        assert_eq!(
            client
                .execute_statement::<Value>("SELECT ?", &[json!(1.5)])
                .unwrap(),
            json!({"total": 1})
        );
        drop(client);

        let requests = server.take_requests();
        let tokens: Vec<_> = requests[1..]
            .iter()
            .map(|request| request.headers["authorization"].split('"').nth(1).unwrap())
            .collect();
        assert_eq!(tokens, ["first", "first", "master", "second", "second"]);
        assert_eq!(requests[4].request_line, "GET /result");
        assert_eq!(requests[5].request_line, "POST /session?delete=true");
        let query: Value = serde_json::from_slice(&requests[1].body).unwrap();
        assert_eq!(
            query["bindings"],
            json!({"1": {"type": "REAL", "value": "1.5"}})
        );
    }

    #[test]
    fn error_kind_depends_on_code_and_sqlstate() {
        for (code, sqlstate, expected) in [
            ("002003", "42S02", ErrorKind::Query),
            ("003001", "42501", ErrorKind::Infrastructure),
            ("000625", "57014", ErrorKind::Infrastructure),
            ("390114", "", ErrorKind::Infrastructure),
        ] {
            let response = json!({"success": false, "code": code, "message": "failed", "data": {"sqlState": sqlstate}});
            let error = serde_json::from_value::<SnowflakeResponse>(response)
                .unwrap()
                .into_data()
                .unwrap_err();
            assert_eq!(error.kind(), expected, "{code}");
            assert_eq!(error.to_string(), format!("Snowflake: failed ({code})"));
        }
    }
}
