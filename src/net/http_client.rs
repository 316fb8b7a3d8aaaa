//! The HTTP client for the APIs of warehouse services.

use std::error::Error as _;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_LENGTH, HeaderMap, RETRY_AFTER};
use reqwest::{Client, Request, RequestBuilder, StatusCode};
use serde_json::Value;

use super::retry::{AttemptError, RetryPolicy};
use super::timeouts::NetworkTimeouts;
use super::tls::{TlsVerifyMode, build_tls_config};
use crate::error::{Error, ErrorKind, Result};

/// The `User-Agent` header of the program's own HTTP requests.
pub const USER_AGENT: &str = concat!("tablefile/", env!("CARGO_PKG_VERSION"));

/// A request gets one more transfer timeout for each multiple of this body size.
const BYTES_PER_TRANSFER_TIMEOUT: u64 = 16 << 20;
const MAX_CONNECT_ATTEMPTS: u32 = 3;
const TRANSIENT_STATUSES: [u16; 6] = [408, 429, 500, 502, 503, 504];
/// The statuses by which a service rejects the request itself.
const REJECTED_STATUSES: [u16; 3] = [400, 404, 409];
const ERROR_MESSAGE_POINTERS: [&str; 3] = ["/error/message", "/error_description", "/message"];
const MAX_ERROR_MESSAGE_CHARS: usize = 1000;

/// A client with the run's timeouts and retry policy.
pub struct HttpClient {
    client: Client,
    service_name: &'static str,
    timeouts: NetworkTimeouts,
    /// Set while the server is unreachable, so that clean-up requests are attempted only once.
    is_unreachable: AtomicBool,
}

/// A response with its complete body.
pub struct HttpResponse {
    /// The status code.
    pub status: StatusCode,
    /// The response headers.
    pub headers: HeaderMap,
    /// The response body.
    pub body: Bytes,
    service_name: &'static str,
}

/// Why one attempt did not give a final response.
enum RequestFailure {
    TransientStatus(Box<HttpResponse>),
    Transport(reqwest::Error),
}

impl HttpClient {
    /// `service_name` appears in messages. `ca_bundle` is a PEM file that replaces the system's certificates.
    pub fn new(service_name: &'static str, ca_bundle: Option<&str>) -> Result<Self> {
        let timeouts = NetworkTimeouts::from_env()?;
        let client = Client::builder()
            .tls_backend_preconfigured(build_tls_config(
                TlsVerifyMode::VerifyFull,
                ca_bundle,
                None,
            )?)
            .user_agent(USER_AGENT)
            .connect_timeout(timeouts.connect_timeout())
            .build()
            .map_err(Error::infrastructure_error)?;
        Ok(Self {
            client,
            service_name,
            timeouts,
            is_unreachable: AtomicBool::new(false),
        })
    }

    /// The timeouts that the client uses.
    pub fn timeouts(&self) -> NetworkTimeouts {
        self.timeouts
    }

    /// Sends a request with the default policy, so it must be idempotent. The last response is returned whatever its
    /// status.
    pub async fn send(
        &self,
        build_request: impl Fn(&Client) -> RequestBuilder,
    ) -> Result<HttpResponse> {
        self.send_with_policy(RetryPolicy::new(self.timeouts), |_| false, build_request)
            .await
    }

    /// Sends an idempotent request, and retries it under `policy`. `is_transient` identifies the service's own
    /// transient responses, besides those with a transient status.
    pub async fn send_with_policy(
        &self,
        mut policy: RetryPolicy,
        is_transient: fn(&HttpResponse) -> bool,
        build_request: impl Fn(&Client) -> RequestBuilder,
    ) -> Result<HttpResponse> {
        if self.is_unreachable.load(Ordering::Relaxed) {
            policy = policy.with_max_attempts(1);
        }
        let result = policy
            .retry(|attempt| {
                let retries_connect = policy.is_for_outage() || attempt < MAX_CONNECT_ATTEMPTS;
                self.attempt_request(build_request(&self.client), is_transient, retries_connect)
            })
            .await;
        let is_unreachable = match &result {
            Ok(_) => false,
            Err(RequestFailure::TransientStatus(_)) => policy.is_for_outage(),
            Err(RequestFailure::Transport(_)) => true,
        };
        self.is_unreachable.store(is_unreachable, Ordering::Relaxed);
        match result {
            Ok(response) => Ok(response),
            Err(RequestFailure::TransientStatus(response)) => Ok(*response),
            Err(RequestFailure::Transport(source)) => Err(self.transport_error(source)),
        }
    }

    async fn attempt_request(
        &self,
        request: RequestBuilder,
        is_transient: fn(&HttpResponse) -> bool,
        retries_connect: bool,
    ) -> Result<HttpResponse, AttemptError<RequestFailure>> {
        let failure = match self.execute_request(request).await {
            Ok(response) if !response.has_transient_status() && !is_transient(&response) => {
                return Ok(response);
            }
            Ok(response) => AttemptError::Transient {
                retry_after: parse_retry_after(&response.headers),
                error: RequestFailure::TransientStatus(Box::new(response)),
            },
            Err(source) => {
                let is_permanent = source.is_builder() || (source.is_connect() && !retries_connect);
                AttemptError::new(RequestFailure::Transport(source), !is_permanent)
            }
        };
        tracing::debug!("{}: an attempt of a request failed", self.service_name);
        Err(failure)
    }

    /// The timeout does not limit a statement: for a long one, each service responds with a URL to poll.
    async fn execute_request(&self, request: RequestBuilder) -> reqwest::Result<HttpResponse> {
        let mut request = request.build()?;
        let transfer_count = 1 + get_body_size(&request) / BYTES_PER_TRANSFER_TIMEOUT;
        *request.timeout_mut() = Some(self.timeouts.transfer_timeout() * transfer_count as u32);
        let response = self.client.execute(request).await?;
        Ok(HttpResponse {
            status: response.status(),
            headers: response.headers().clone(),
            body: response.bytes().await?,
            service_name: self.service_name,
        })
    }

    /// Names only the origin, because the rest of a URL may contain a signature.
    fn transport_error(&self, source: reqwest::Error) -> Error {
        let server = match source.url() {
            Some(url) => format!(
                "{} at {}",
                self.service_name,
                url.origin().ascii_serialization()
            ),
            None => self.service_name.to_owned(),
        };
        if source.is_timeout() && !source.is_connect() {
            return self.timeouts.timeout_error(&server);
        }
        let source = source.without_url();
        let root_cause = std::iter::successors(source.source(), |cause| (*cause).source()).last();
        Error::infrastructure_error(format!(
            "cannot reach {server}: {}",
            root_cause.unwrap_or(&source)
        ))
    }
}

impl HttpResponse {
    /// Whether the status says nothing about the request's outcome, so that a retry may succeed.
    pub fn has_transient_status(&self) -> bool {
        TRANSIENT_STATUSES.contains(&self.status.as_u16())
    }

    /// Fails unless the status is a success.
    pub fn error_for_status(self) -> Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        let kind = if REJECTED_STATUSES.contains(&self.status.as_u16()) {
            ErrorKind::Query
        } else {
            ErrorKind::Infrastructure
        };
        let message = extract_error_message(&self.body);
        Err(Error::new(
            kind,
            format!(
                "{} responded with {}: {message}",
                self.service_name, self.status
            ),
        ))
    }

    /// Parses the body of a successful response.
    pub fn into_json(self) -> Result<Value> {
        let response = self.error_for_status()?;
        serde_json::from_slice(&response.body).map_err(|source| {
            Error::infrastructure_error(format!(
                "the response of {} is not JSON: {source}",
                response.service_name
            ))
        })
    }
}

/// The size in bytes of a buffered body, or the declared size of a streamed one.
fn get_body_size(request: &Request) -> u64 {
    if let Some(bytes) = request.body().and_then(reqwest::Body::as_bytes) {
        return bytes.len() as u64;
    }
    let content_length = request.headers().get(CONTENT_LENGTH);
    content_length
        .and_then(|value| value.to_str().ok()?.parse().ok())
        .unwrap_or(0)
}

fn extract_error_message(body: &[u8]) -> String {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let json_message = ERROR_MESSAGE_POINTERS
        .into_iter()
        .find_map(|pointer| json.pointer(pointer)?.as_str());
    // A store's XML error may repeat the signature of the request.
    let non_xml_body = str::from_utf8(body)
        .ok()
        .filter(|body| !body.trim_start().starts_with('<'));
    let message = json_message.or(non_xml_body).unwrap_or_default();
    message
        .trim()
        .chars()
        .take(MAX_ERROR_MESSAGE_CHARS)
        .collect()
}

/// The delay in a `Retry-After` header, if it is a number of seconds.
pub fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}

/// A random UUID, by which a server recognizes a repeated request.
pub fn generate_request_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_status_error(status: u16, body: &'static str) -> Error {
        let response = HttpResponse {
            status: StatusCode::from_u16(status).unwrap(),
            headers: HeaderMap::new(),
            body: body.into(),
            service_name: "Service",
        };
        response.error_for_status().err().unwrap()
    }

    #[test]
    fn status_error_quotes_json_message() {
        let error = get_status_error(400, r#"{"error": {"message": "unknown table"}}"#);
        assert_eq!(error.kind(), ErrorKind::Query);
        assert_eq!(
            error.to_string(),
            "Service responded with 400 Bad Request: unknown table"
        );
    }

    #[test]
    fn status_error_omits_xml_body() {
        let error = get_status_error(403, " <Error>sig=dummy</Error>");
        assert_eq!(error.kind(), ErrorKind::Infrastructure);
        assert!(!error.to_string().contains("dummy"));
    }
}
