//! The blocking HTTP client and the JSON conversions that Trino, Snowflake and BigQuery share.

use std::sync::Arc;

use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::net::{HttpClient, HttpResponse, RetryPolicy};
use crate::runtime::RunContext;

/// An [`HttpClient`] whose requests block until they complete or the run is cancelled.
pub(super) struct RestClient {
    service_name: &'static str,
    http_client: Arc<HttpClient>,
    context: Arc<RunContext>,
}

impl RestClient {
    /// `ca_bundle` is the path of a PEM file that replaces the system's root certificates.
    pub(super) fn new(
        service_name: &'static str,
        ca_bundle: Option<&str>,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        Ok(Self {
            service_name,
            http_client: Arc::new(HttpClient::new(service_name, ca_bundle)?),
            context: Arc::clone(context),
        })
    }

    pub(super) fn context(&self) -> &RunContext {
        &self.context
    }

    /// The default policy, for retries of a whole statement or of a service-specific error.
    pub(super) fn retry_policy(&self) -> RetryPolicy {
        RetryPolicy::new(self.http_client.timeouts())
    }

    /// The policy for a request about a statement that may be running.
    pub(super) fn outage_policy(&self) -> RetryPolicy {
        RetryPolicy::for_outage(self.http_client.timeouts())
    }

    /// Sends a request and retries it after a transient error, so the request must be idempotent.
    pub(super) fn send_request(
        &self,
        build_request: impl Fn(&reqwest::Client) -> RequestBuilder,
    ) -> Result<HttpResponse> {
        self.context.block_on(self.http_client.send(build_request))
    }

    /// Sends an idempotent request under `policy`. `is_transient` identifies the service's own transient responses.
    pub(super) fn send_with_policy(
        &self,
        policy: RetryPolicy,
        is_transient: fn(&HttpResponse) -> bool,
        build_request: impl Fn(&reqwest::Client) -> RequestBuilder,
    ) -> Result<HttpResponse> {
        self.context.block_on(self.http_client.send_with_policy(
            policy,
            is_transient,
            build_request,
        ))
    }

    /// Sets the request that cancels `statement_name` if the run ends before [`Self::finish_statement`] is called.
    pub(super) fn set_cancel_request(
        &self,
        statement_name: &str,
        build_request: impl Fn(&reqwest::Client) -> RequestBuilder + Send + Sync + 'static,
    ) {
        let http_client = Arc::clone(&self.http_client);
        let request = async move {
            http_client.send(build_request).await?.error_for_status()?;
            Ok(())
        };
        self.context
            .running_statements()
            .insert(statement_name, Box::pin(request));
    }

    /// Records that the server has reported the outcome of `statement_name`.
    pub(super) fn finish_statement(&self, statement_name: &str) {
        self.context.running_statements().remove(statement_name);
    }

    /// Deserializes the JSON body of a successful response. Any other status is an error.
    pub(super) fn parse_response<T: DeserializeOwned>(&self, response: HttpResponse) -> Result<T> {
        self.parse_value(response.into_json()?)
    }

    /// Deserializes a JSON value that the service returned.
    pub(super) fn parse_value<T: DeserializeOwned>(&self, value: Value) -> Result<T> {
        // Only the path is reported, because serde's message may quote a token from the response.
        serde_path_to_error::deserialize(value).map_err(|error| {
            Error::infrastructure_error(format!(
                "the response from {} has a missing or invalid field at {}",
                self.service_name,
                error.path()
            ))
        })
    }
}

/// Formats a JSON value as a cell of a query result: `None` for null, and a string without its quotes.
pub(super) fn format_json_cell(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

#[cfg(test)]
pub(super) mod test_support {
    //! Fixtures for the unit tests of the backends: a loopback HTTP server, and configs from every source.

    use std::collections::HashMap;
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::{TcpListener, TcpStream};
    use std::sync::{Arc, mpsc};

    use serde_json::Value;

    use crate::airflow::ConnectionRef;
    use crate::runtime::{NoProgress, RunContext, RuntimeConfig};
    use crate::sink::warehouse::connection::WarehouseConnection;
    use crate::sink::warehouse::connection_entry::ConnectionKeys;
    use crate::sink::warehouse::registry::WarehouseConfig;

    pub struct RecordedRequest {
        /// The method and the request target, such as `GET /v1/info`.
        pub request_line: String,
        /// The keys are in lower case.
        pub headers: HashMap<String, String>,
        pub body: Vec<u8>,
    }

    pub struct MockServer {
        pub url: String,
        requests: mpsc::Receiver<RecordedRequest>,
    }

    impl MockServer {
        /// Serves one request for each `(status, body)` of `responses`, in order, and then stops listening.
        pub fn start_with(responses: Vec<(u16, String)>) -> Self {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            let (sender, requests) = mpsc::channel();
            std::thread::spawn(move || {
                for (status, body) in responses {
                    let (mut stream, _) = listener.accept().unwrap();
                    let _ = sender.send(read_request(&stream));
                    let length = body.len();
                    write!(stream, "HTTP/1.1 {status} Mock\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}").unwrap();
                }
            });
            Self { url, requests }
        }

        pub fn take_requests(&self) -> Vec<RecordedRequest> {
            self.requests.try_iter().collect()
        }
    }

    fn read_request(stream: &TcpStream) -> RecordedRequest {
        let mut reader = BufReader::new(stream);
        let mut lines = reader
            .by_ref()
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty());
        let request_line = lines
            .next()
            .unwrap()
            .trim_end_matches(" HTTP/1.1")
            .to_owned();
        let mut headers = HashMap::new();
        for line in lines {
            let (name, value) = line.split_once(": ").unwrap();
            headers.insert(name.to_lowercase(), value.to_owned());
        }
        let mut body = vec![
            0;
            headers
                .get("content-length")
                .map_or(0, |length| length.parse().unwrap())
        ];
        reader.read_exact(&mut body).unwrap();
        RecordedRequest {
            request_line,
            headers,
            body,
        }
    }

    /// Builds a config from a URL, from a job file's `connection`, and from an Airflow connection.
    pub fn parse_all_sources(url: &str, job_file: &Value, airflow: &Value) -> [WarehouseConfig; 3] {
        let from_url = WarehouseConnection::from_url(url).unwrap();
        let keys = ConnectionKeys {
            conn_id: None,
            connection: job_file.as_object().cloned(),
        };
        let from_job_file =
            WarehouseConnection::from_job_file(from_url.kind().unwrap(), keys).unwrap();
        let reference = ConnectionRef::Inline {
            setting: "dest_connection",
            text: airflow.to_string().into(),
        };
        [
            from_url,
            from_job_file,
            WarehouseConnection::from_airflow(reference, None),
        ]
        .map(|connection| connection.resolve_config().unwrap().config)
    }

    pub fn create_context() -> Arc<RunContext> {
        Arc::new(RunContext::new(RuntimeConfig::default(), Arc::new(NoProgress)).unwrap())
    }
}
