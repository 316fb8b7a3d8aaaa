//! BigQuery's REST API. The client generates each job's id, so a job that is submitted twice runs once.

use std::cell::RefCell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_RANGE, LOCATION, RANGE};
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::auth::GoogleCredentials;
use super::config::BigQueryConfig;
use super::job_status::{JobAtomicity, JobStatus};
use crate::env::read_variable;
use crate::error::{Error, ErrorKind, Result};
use crate::net::{AttemptError, HttpResponse, RetryPolicy, generate_request_id};
use crate::runtime::RunContext;
use crate::secret::Secret;
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::sink::warehouse::error::unknown_outcome_error;
use crate::sink::warehouse::rest_client::RestClient;

const DEFAULT_BASE_URL: &str = "https://bigquery.googleapis.com";
const PATH_SEGMENT_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
/// Google requires a multiple of 256 KiB.
const UPLOAD_CHUNK_BYTES: u64 = 16 << 20;
/// The limit on the chunks of one upload after which the server has stored no new byte.
const MAX_STALLED_CHUNKS: u32 = 5;
const INITIAL_POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// The first backoff is that of this attempt of the default policy: by default 1 second, and 15 in all. That is longer
/// than the 10 seconds over which BigQuery counts a table's updates.
const INITIAL_BACKOFF_ATTEMPT: u32 = 3;

pub(super) struct BigQueryClient {
    rest_client: RestClient,
    credentials: GoogleCredentials,
    base_url: String,
    /// The project that is billed for jobs.
    project: String,
    /// The location in which jobs run: the configured one, until that of the dataset is known.
    location: RefCell<Option<String>>,
}

#[derive(Deserialize)]
struct BigQueryJob {
    status: Option<JobStatus>,
}

impl BigQueryClient {
    /// Fetches a token, so that invalid credentials fail here.
    pub(super) fn new(
        config: &BigQueryConfig,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        let base_url = match config
            .api_endpoint
            .clone()
            .or_else(|| read_variable("BIGQUERY_EMULATOR_HOST"))
        {
            Some(url) if url.contains("://") => url.trim_end_matches('/').to_owned(),
            Some(host) => format!("http://{host}"),
            None => DEFAULT_BASE_URL.to_owned(),
        };
        let credentials =
            GoogleCredentials::from_config(config, is_google_endpoint(&base_url), origin)?;
        let project = config
            .project
            .as_deref()
            .or(credentials.project_id())
            .map(str::to_owned);
        let project = project
            .or_else(|| read_variable("GOOGLE_CLOUD_PROJECT"))
            .ok_or_else(|| origin.missing_setting_error("project"))?;
        let rest_client = RestClient::new(
            "BigQuery",
            origin.parse_ca_bundle(config.verify.as_deref())?,
            context,
        )?;
        credentials.fetch_token(&rest_client)?;
        Ok(Self {
            rest_client,
            credentials,
            base_url,
            project,
            location: RefCell::new(config.location.clone()),
        })
    }

    pub(super) fn project(&self) -> &str {
        &self.project
    }

    pub(super) fn location(&self) -> Option<String> {
        self.location.borrow().clone()
    }

    pub(super) fn set_location(&self, location: String) {
        self.location.replace(Some(location));
    }

    /// Gets the resource at `projects/` followed by `segments`. Returns `None` if it does not exist.
    pub(super) fn get_resource<T: DeserializeOwned>(
        &self,
        segments: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Option<T>> {
        let url = self.build_url("", segments);
        let response = self.send_request(|client| client.get(&url).query(query))?;
        if response.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        self.rest_client.parse_response(response).map(Some)
    }

    /// Adds `resource` to the collection at `segments`, unless it exists.
    pub(super) fn create_resource(&self, segments: &[&str], resource: &Value) -> Result<()> {
        let url = self.build_url("", segments);
        let response = self.send_request(|client| client.post(&url).json(resource))?;
        if response.status != StatusCode::CONFLICT {
            response.error_for_status()?;
        }
        Ok(())
    }

    /// Runs a job, with the file at `upload_path` as its data, and returns its id. A job that BigQuery reports as failed
    /// for a transient reason is submitted again under a new id.
    pub(super) fn run_job(
        &self,
        configuration: &Value,
        upload_path: Option<&Path>,
        atomicity: JobAtomicity,
    ) -> Result<String> {
        self.build_retry_policy().retry_blocking(
            |backoff| self.rest_client.context().sleep(backoff),
            |_| {
                let job_id = format!("tablefile_{}", generate_request_id());
                self.submit_job(&job_id, configuration, upload_path)?;
                let status = self
                    .wait_for_job(&job_id)
                    .map_err(|error| unknown_outcome_error(error, &format_job_name(&job_id)))?;
                status.into_result(atomicity)?;
                Ok(job_id)
            },
        )
    }

    /// Waits until none of this account's pending or running queries contains `text`.
    pub(super) fn wait_for_queries(&self, text: &str) -> Result<()> {
        let mut page_token = String::new();
        loop {
            let mut query = vec![
                ("stateFilter", "pending"),
                ("stateFilter", "running"),
                ("projection", "full"),
            ];
            if !page_token.is_empty() {
                query.push(("pageToken", &page_token));
            }
            let page: Value = self
                .get_resource(&[&self.project, "jobs"], &query)?
                .unwrap_or_default();
            for job in page["jobs"].as_array().into_iter().flatten() {
                if job["configuration"]["query"]["query"]
                    .as_str()
                    .is_some_and(|sql| sql.contains(text))
                    && let Some(job_id) = job["jobReference"]["jobId"].as_str()
                {
                    tracing::info!("waiting for the job {job_id} of an earlier run");
                    self.wait_for_job(job_id)?;
                }
            }
            page_token = page["nextPageToken"]
                .as_str()
                .unwrap_or_default()
                .to_owned();
            if page_token.is_empty() {
                return Ok(());
            }
        }
    }

    /// Gets a job's status from the collection `jobs`, or its rows from the collection `queries`.
    pub(super) fn get_job_resource<T: DeserializeOwned>(
        &self,
        collection: &str,
        job_id: &str,
    ) -> Result<T> {
        let url = self.build_url("", &[&self.project, collection, job_id]);
        let query = self.build_location_query();
        // A job can be missing for some time after BigQuery has accepted it.
        let is_transient = |response: &HttpResponse| {
            is_rate_limited(response) || response.status == StatusCode::NOT_FOUND
        };
        let response =
            self.send_with_policy(self.rest_client.outage_policy(), is_transient, |client| {
                client.get(&url).query(&query)
            })?;
        self.rest_client.parse_response(response)
    }

    fn submit_job(
        &self,
        job_id: &str,
        configuration: &Value,
        upload_path: Option<&Path>,
    ) -> Result<()> {
        let mut job = json!({"jobReference": {"projectId": self.project, "jobId": job_id}, "configuration": configuration});
        if let Some(location) = self.location() {
            job["jobReference"]["location"] = location.into();
        }
        if let Some(path) = upload_path {
            return self.submit_job_with_file(&job, path);
        }
        let job_name = format_job_name(job_id);
        let url = self.build_url("", &[&self.project, "jobs"]);
        self.set_cancel_request(job_id)?;
        let response = self
            .send_with_policy(
                self.rest_client.outage_policy(),
                is_rate_limited,
                |client| client.post(&url).json(&job),
            )
            .map_err(|error| unknown_outcome_error(error, &job_name))?;
        // A conflict means that an earlier attempt has created the job.
        if response.status == StatusCode::CONFLICT {
            return Ok(());
        }
        let is_outage = response.has_transient_status();
        match response.error_for_status() {
            Ok(_) => Ok(()),
            Err(error) if is_outage => Err(unknown_outcome_error(error, &job_name)),
            Err(error) => {
                self.rest_client.finish_statement(&job_name);
                Err(error)
            }
        }
    }

    fn wait_for_job(&self, job_id: &str) -> Result<JobStatus> {
        let mut poll_interval = INITIAL_POLL_INTERVAL;
        loop {
            // A job can outlast the token of an earlier cancel request.
            self.set_cancel_request(job_id)?;
            let job: BigQueryJob = self.get_job_resource("jobs", job_id)?;
            if let Some(status) = job.status.filter(JobStatus::is_done) {
                self.rest_client.finish_statement(&format_job_name(job_id));
                return Ok(status);
            }
            self.rest_client.context().sleep(poll_interval)?;
            poll_interval = (poll_interval * 2).min(MAX_POLL_INTERVAL);
        }
    }

    fn set_cancel_request(&self, job_id: &str) -> Result<()> {
        let url = self.build_url("", &[&self.project, "jobs", job_id, "cancel"]);
        let query = self.build_location_query();
        let token = self.fetch_token(self.rest_client.outage_policy())?;
        self.rest_client
            .set_cancel_request(&format_job_name(job_id), move |client| {
                add_token(
                    client.post(&url).query(&query).json(&json!({})),
                    token.as_ref(),
                )
            });
        Ok(())
    }

    fn build_location_query(&self) -> Vec<(&'static str, String)> {
        Vec::from_iter(self.location().map(|location| ("location", location)))
    }

    /// Uses a resumable upload: after each chunk, the server reports how many bytes it has stored.
    fn submit_job_with_file(&self, job: &Value, path: &Path) -> Result<()> {
        let to_read_error = |source| Error::from_io("read", path, source);
        let file = File::open(path).map_err(to_read_error)?;
        let size_bytes = file.metadata().map_err(to_read_error)?.len();
        let upload_url = self.start_upload(job, size_bytes)?;
        let mut offset = 0;
        let mut stalled_chunk_count = 0;
        while stalled_chunk_count < MAX_STALLED_CHUNKS && offset < size_bytes {
            let chunk_bytes = UPLOAD_CHUNK_BYTES.min(size_bytes - offset);
            let mut chunk = vec![0; chunk_bytes as usize];
            file.read_exact_at(&mut chunk, offset)
                .map_err(to_read_error)?;
            let chunk = Bytes::from(chunk);
            let range = format!("bytes {offset}-{}/{size_bytes}", offset + chunk_bytes - 1);
            let response = self.send_request(|client| {
                client
                    .put(&upload_url)
                    .header(CONTENT_RANGE, &range)
                    .body(chunk.clone())
            })?;
            // The status 308 means that the upload is incomplete.
            if response.status != StatusCode::PERMANENT_REDIRECT {
                response.error_for_status()?;
                return Ok(());
            }
            let stored_bytes = parse_stored_bytes(&response).unwrap_or(0);
            if stored_bytes <= offset {
                stalled_chunk_count += 1;
            }
            offset = stored_bytes;
        }
        Err(Error::infrastructure_error(format!(
            "the upload to BigQuery did not complete: the server has stored {offset} of {size_bytes} bytes"
        )))
    }

    /// Returns the URL of a new upload session.
    fn start_upload(&self, job: &Value, size_bytes: u64) -> Result<String> {
        let url = self.build_url("/upload", &[&self.project, "jobs"]) + "?uploadType=resumable";
        let response = self
            .send_request(|client| {
                client
                    .post(&url)
                    .header("X-Upload-Content-Length", size_bytes)
                    .json(job)
            })?
            .error_for_status()?;
        let upload_url = response
            .headers
            .get(LOCATION)
            .and_then(|value| value.to_str().ok());
        upload_url.map(str::to_owned).ok_or_else(|| {
            Error::infrastructure_error(
                "BigQuery's response to the start of an upload has no Location header",
            )
        })
    }

    fn build_url(&self, path_prefix: &str, segments: &[&str]) -> String {
        let mut url = format!("{}{path_prefix}/bigquery/v2/projects", self.base_url);
        for segment in segments {
            url.push('/');
            url.extend(utf8_percent_encode(segment, PATH_SEGMENT_ESCAPES));
        }
        url
    }

    /// Sends an authorized request, and retries it while it exceeds a rate limit.
    fn send_request(
        &self,
        build_request: impl Fn(&reqwest::Client) -> RequestBuilder,
    ) -> Result<HttpResponse> {
        self.send_with_policy(self.build_retry_policy(), is_rate_limited, build_request)
    }

    fn send_with_policy(
        &self,
        policy: RetryPolicy,
        is_transient: fn(&HttpResponse) -> bool,
        build_request: impl Fn(&reqwest::Client) -> RequestBuilder,
    ) -> Result<HttpResponse> {
        let token = self.fetch_token(policy)?;
        self.rest_client
            .send_with_policy(policy, is_transient, |client| {
                add_token(build_request(client), token.as_ref())
            })
    }

    /// A token that is due for renewal during an outage is requested for as long as a job is polled.
    fn fetch_token(&self, policy: RetryPolicy) -> Result<Option<Secret>> {
        policy.retry_blocking(
            |backoff| self.rest_client.context().sleep(backoff),
            |_| {
                self.credentials
                    .fetch_token(&self.rest_client)
                    .map_err(|error| {
                        let is_transient =
                            policy.is_for_outage() && error.kind() == ErrorKind::Infrastructure;
                        AttemptError::new(error, is_transient)
                    })
            },
        )
    }

    fn build_retry_policy(&self) -> RetryPolicy {
        let policy = self.rest_client.retry_policy();
        policy.with_initial_backoff(policy.compute_backoff(INITIAL_BACKOFF_ATTEMPT))
    }
}

fn format_job_name(job_id: &str) -> String {
    format!("BigQuery's job {job_id}")
}

fn add_token(request: RequestBuilder, token: Option<&Secret>) -> RequestBuilder {
    match token {
        Some(token) => request.bearer_auth(token.expose()),
        None => request,
    }
}

fn is_google_endpoint(base_url: &str) -> bool {
    url::Url::parse(base_url).is_ok_and(|url| {
        url.scheme() == "https"
            && url
                .host_str()
                .is_some_and(|host| host.ends_with(".googleapis.com"))
    })
}

/// Google reports an exceeded rate limit with the status 403, not 429.
fn is_rate_limited(response: &HttpResponse) -> bool {
    response.status == StatusCode::FORBIDDEN
        && serde_json::from_slice::<Value>(&response.body)
            .is_ok_and(|body| body["error"]["errors"][0]["reason"] == "rateLimitExceeded")
}

/// Parses the header `Range: bytes=0-LAST`, which is absent until the server has stored a byte.
fn parse_stored_bytes(response: &HttpResponse) -> Option<u64> {
    let range = response.headers.get(RANGE)?.to_str().ok()?;
    let last_offset: u64 = range.rsplit('-').next()?.parse().ok()?;
    Some(last_offset + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sink::warehouse::connection::parse_test_url;
    use crate::sink::warehouse::rest_client::test_support::{MockServer, create_context};

    fn run_job_against(responses: &[(u16, Value)]) -> (Result<String>, MockServer) {
        let server = MockServer::start_with(
            responses
                .iter()
                .map(|(status, body)| (*status, body.to_string()))
                .collect(),
        );
        let url = format!(
            "bigquery://shop/raw?location=EU&access_token=dummy&api_endpoint={}",
            server.url
        );
        let (config, origin) = parse_test_url(&url).unwrap();
        let client = BigQueryClient::new(&config, &origin, &create_context()).unwrap();
        (
            client.run_job(&json!({}), None, JobAtomicity::Atomic),
            server,
        )
    }

    #[test]
    fn job_is_polled_after_rate_limit_and_duplicate_submission() {
        let (job_id, server) = run_job_against(&[
            (
                403,
                json!({"error": {"errors": [{"reason": "rateLimitExceeded"}]}}),
            ),
            (409, json!({})),
            (404, json!({})),
            (200, json!({"status": {"state": "RUNNING"}})),
            (200, json!({"status": {"state": "DONE"}})),
        ]);
        let requests = server.take_requests();
        assert_eq!(requests[0].body, requests[1].body);
        assert_eq!(
            requests[3].request_line,
            format!(
                "GET /bigquery/v2/projects/shop/jobs/{}?location=EU",
                job_id.unwrap()
            )
        );
        assert_eq!(requests[3].headers["authorization"], "Bearer dummy");
    }

    #[test]
    fn google_endpoint_requires_https_and_google_domain() {
        assert!(is_google_endpoint(DEFAULT_BASE_URL));
        for url in [
            "http://bigquery.googleapis.com",
            "https://googleapis.com.example",
            "https://example/.googleapis.com",
        ] {
            assert!(!is_google_endpoint(url), "{url}");
        }
    }
}
