//! Workload Identity Federation and impersonation, against one server that plays each of Google's parts.
//!
//! The requests that it expects are those of <https://google.aip.dev/auth/4117> and of the Python package google-auth.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::http_server::{build_response, start_http_server_with_bodies};

const AUDIENCE: &str =
    "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/p";
const SUBJECT_TOKEN: &str = "MARKER-subject";

/// The path of each request, and the bearer token of each request for data.
type RequestLog = Arc<Mutex<Vec<String>>>;

fn start_google_server() -> (String, RequestLog) {
    let log = RequestLog::default();
    let server_log = log.clone();
    let origin = start_http_server_with_bodies(move |head, body| {
        let path = head.split([' ', '?']).nth(1).unwrap();
        let bearer = head
            .lines()
            .find_map(|line| line.strip_prefix("authorization: bearer "));
        if path.starts_with("/inbox") {
            server_log
                .lock()
                .unwrap()
                .push(bearer.unwrap_or("anonymous").to_owned());
            return build_response("200 OK", "<ListBucketResult></ListBucketResult>");
        }
        server_log.lock().unwrap().push(path.to_owned());
        match respond_to_token_request(path, head, body) {
            Some(response) => build_response("200 OK", response),
            None => build_response(
                "400 No",
                r#"{"error": "invalid_grant", "error_description": "not granted"}"#,
            ),
        }
    });
    (origin, log)
}

fn respond_to_token_request(path: &str, head: &str, body: &str) -> Option<String> {
    let form: HashMap<_, _> = form_urlencoded::parse(body.as_bytes())
        .into_owned()
        .collect();
    let has_field =
        |name: &str, expected: &str| form.get(name).is_some_and(|value| value == expected);
    let has_imds_session = head.contains("x-aws-ec2-metadata-token: session");
    let source_token = json!({"access_token": "marker-source", "expires_in": 3600}).to_string();
    match path {
        "/oidc" if head.contains("metadata: true") => {
            Some(json!({"value": SUBJECT_TOKEN}).to_string())
        }
        "/imds/session" if head.starts_with("put ") => Some("session".into()),
        "/imds/zone" if has_imds_session => Some("eu-west-1b".into()),
        "/imds/role" if has_imds_session => Some("etl".into()),
        "/imds/role/etl" if has_imds_session => Some(
            json!({"AccessKeyId": "KEY", "SecretAccessKey": "MARKER", "Token": "MARKER"})
                .to_string(),
        ),
        "/sts" => {
            let is_valid = has_field(
                "grant_type",
                "urn:ietf:params:oauth:grant-type:token-exchange",
            ) && has_field("audience", AUDIENCE)
                && has_field("scope", "https://www.googleapis.com/auth/cloud-platform")
                && (has_field("subject_token", SUBJECT_TOKEN)
                    || is_aws_token(&form["subject_token"]));
            is_valid.then_some(source_token)
        }
        "/oauth" => (has_field("refresh_token", "MARKER") && has_field("client_id", "gcloud"))
            .then_some(source_token),
        "/impersonate" if head.contains("authorization: bearer marker-source") => {
            let request: Value = serde_json::from_str(body).unwrap();
            (request["lifetime"] == "3600s" && request["scope"].is_array())
                .then(|| json!({"accessToken": "marker-impersonated"}).to_string())
        }
        _ => None,
    }
}

fn is_aws_token(token: &str) -> bool {
    let request = percent_encoding::percent_decode_str(token).decode_utf8_lossy();
    [
        "/eu-west-1/sts/aws4_request",
        "Credential=KEY/",
        "x-amz-security-token",
        AUDIENCE,
    ]
    .iter()
    .all(|part| request.contains(part))
}

fn build_external_account(origin: &str, source: Value) -> Value {
    json!({
        "type": "external_account", "audience": AUDIENCE, "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": format!("{origin}/sts"), "credential_source": source,
    })
}

/// A sandbox whose connection `gcp` has `extra`, and whose default credentials are `credentials`.
fn create_sandbox(origin: &str, credentials: &Value, mut extra: Value) -> Sandbox {
    extra["endpoint_url"] = origin.into();
    let sandbox = Sandbox::with_file("credentials.json", credentials.to_string())
        .with_env("GOOGLE_APPLICATION_CREDENTIALS", "credentials.json")
        .with_env(
            "AIRFLOW_CONN_GCP",
            json!({"conn_type": "google_cloud_platform", "extra": extra}),
        );
    sandbox.write_file("token", format!("{SUBJECT_TOKEN}\n"));
    sandbox
}

/// Lists two prefixes of an empty bucket.
fn assert_listing_fails(sandbox: &Sandbox, exit_code: i32, message: &str) {
    let run = sandbox.load_to_stdout(&[
        "gs://inbox/a/",
        "gs://inbox/b/",
        "--input-conn-id",
        "gcp",
        "-L",
        "debug",
    ]);
    let stderr = run.assert_failure(exit_code, &[message]).stderr;
    assert!(!stderr.to_lowercase().contains("marker"), "{stderr}");
}

#[test]
fn each_credential_type_yields_one_token_for_all_requests() {
    let (origin, log) = start_google_server();
    let file_account = build_external_account(&origin, json!({"file": "token"}));
    let url_source = json!({"url": format!("{origin}/oidc"), "headers": {"Metadata": "True"}, "format": {"type": "json", "subject_token_field_name": "value"}});
    let mut url_account = build_external_account(&origin, url_source);
    url_account["service_account_impersonation_url"] = format!("{origin}/impersonate").into();
    let aws_source = json!({
        "environment_id": "aws1", "region_url": format!("{origin}/imds/zone"), "url": format!("{origin}/imds/role"),
        "imdsv2_session_token_url": format!("{origin}/imds/session"),
        "regional_cred_verification_url": format!("{origin}/{{region}}?Action=GetCallerIdentity&Version=2011-06-15"),
    });
    let impersonated_account = json!({
        "type": "impersonated_service_account", "service_account_impersonation_url": format!("{origin}/impersonate"), "delegates": [],
        "source_credentials": {"type": "authorized_user", "client_id": "gcloud", "client_secret": "MARKER", "refresh_token": "MARKER", "token_uri": format!("{origin}/oauth")},
    });
    let invalid_account = json!({"type": "unused"});
    for (credentials, extra, expected) in [
        (&file_account, json!({}), "/sts marker-source"),
        (
            &url_account,
            json!({}),
            "/oidc /sts /impersonate marker-impersonated",
        ),
        (
            &build_external_account(&origin, aws_source),
            json!({}),
            "/sts marker-source",
        ),
        (
            &impersonated_account,
            json!({}),
            "/oauth /impersonate marker-impersonated",
        ),
        (
            &invalid_account,
            json!({"credential_config_file": file_account}),
            "/sts marker-source",
        ),
        (
            &file_account,
            json!({"credential_config_file": "credentials.json"}),
            "/sts marker-source",
        ),
    ] {
        assert_listing_fails(&create_sandbox(&origin, credentials, extra), 2, "no files");
        let mut requests = std::mem::take(&mut *log.lock().unwrap());
        requests.retain(|request| !request.starts_with("/imds/"));
        let last_request = requests.pop().unwrap();
        assert_eq!(requests.last(), Some(&last_request));
        assert_eq!(requests.join(" "), expected, "{credentials}");
    }
}

#[test]
fn invalid_or_rejected_credentials_are_named_without_their_secrets() {
    let (origin, _) = start_google_server();
    for (source, exit_code, message) in [
        (
            json!({"file": "credentials.json"}),
            5,
            "the external account cannot log in",
        ),
        (
            json!({"executable": {"command": "MARKER"}}),
            2,
            "credential_source must have",
        ),
        (
            json!({"file": "token", "format": "MARKER"}),
            2,
            "invalid value at format",
        ),
    ] {
        let sandbox = create_sandbox(&origin, &build_external_account(&origin, source), json!({}));
        assert_listing_fails(&sandbox, exit_code, message);
    }
}

#[test]
fn bigquery_sends_the_token_of_an_external_account() {
    let (origin, log) = start_google_server();
    let extra = json!({"project": "shop", "credential_config_file": build_external_account(&origin, json!({"file": "token"}))});
    let sandbox = create_sandbox(&format!("{origin}/inbox"), &json!({}), extra);
    sandbox.write_file("a.csv", "id,n\n1,2\n");
    // The server records the token, and does not implement BigQuery's API.
    sandbox
        .run_cli(&[
            "load",
            "a.csv",
            "--dest-conn-id",
            "gcp",
            "--table",
            "raw.t",
            "--mode",
            "append",
        ])
        .assert_failure(5, &["is not JSON"]);
    assert_eq!(log.lock().unwrap()[..2], ["/sts", "marker-source"]);
}
