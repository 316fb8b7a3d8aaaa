//! Google Cloud Storage.

use serde_json::json;

use super::conformance::{assert_store_conforms, run_with_store};
use super::round_trip::assert_round_trip;
use crate::support::http_server::{build_response, start_http_server};
use crate::support::{S3Server, Sandbox};

#[test]
#[ignore = "needs MinIO, whose XML API substitutes for that of GCS"]
fn gcs_store_conforms() {
    let server = S3Server::new();
    server.allow_anonymous_access("inbox");
    let key = json!({
        "gcs_base_url": server.endpoint,
        "disable_oauth": true,
        "client_email": "",
        "private_key": "",
        "private_key_id": "",
    });
    let connection =
        json!({"conn_type": "google_cloud_platform", "extra": {"keyfile_dict": key.to_string()}});
    run_with_store("gs://inbox", &connection, async |store| {
        assert_store_conforms(store, "suite/").await
    });
    let sandbox = Sandbox::new().with_env("AIRFLOW_CONN_GCP", connection);
    assert_round_trip(
        &sandbox,
        "gs://inbox/acme",
        &["--input-conn-id", "gcp"],
        &["--dest-conn-id", "gcp"],
    );
}

#[test]
#[ignore = "needs MinIO, whose XML API substitutes for that of GCS"]
fn gcs_listing_skips_directory_markers() {
    let server = S3Server::new();
    server.allow_anonymous_access("inbox");
    server.put_object("inbox", "marked/", "");
    server.put_object("inbox", "marked/sub/", "");
    server.put_object("inbox", "marked/a.csv", "a,b\n1,2\n");
    let sandbox = Sandbox::new().with_env("STORAGE_EMULATOR_HOST", &server.endpoint);
    assert_eq!(
        sandbox
            .load_to_stdout(&["gs://inbox/marked"])
            .parse_rows()
            .len(),
        1
    );
}

/// GCS allows an empty segment in a name, and MinIO does not: <https://cloud.google.com/storage/docs/objects#naming>.
#[test]
fn gcs_glob_ignores_unrelated_key_with_empty_segment() {
    let origin = start_http_server(|request| {
        if !request.contains("list-type") {
            let headers =
                "ETag: \"1\"\r\nLast-Modified: Wed, 01 Jul 2026 06:00:00 GMT\r\nContent-Length: 8";
            return build_response(&format!("200 OK\r\n{headers}"), "a,b\n1,2\n");
        }
        let objects = ["odd//b.txt", "odd/a.csv"].map(|key| {
            format!("<Contents><Key>{key}</Key><Size>8</Size><ETag>1</ETag><LastModified>2026-07-01T06:00:00Z</LastModified></Contents>")
        });
        build_response(
            "200 OK",
            format!("<ListBucketResult>{}</ListBucketResult>", objects.concat()),
        )
    });
    let sandbox = Sandbox::new().with_env("STORAGE_EMULATOR_HOST", origin);
    assert_eq!(
        sandbox
            .load_to_stdout(&["--glob", "gs://inbox/odd/**/*.csv"])
            .parse_result(),
        json!({"a": 1, "b": 2})
    );
    sandbox
        .load_to_stdout(&["gs://inbox/odd/"])
        .assert_failure(2, &["odd//b.txt", "rename the object"]);
}
