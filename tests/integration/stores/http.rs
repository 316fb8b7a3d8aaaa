//! HTTP servers.

use serde_json::json;

use super::conformance::{assert_reads_conform, generate_large_content, run_with_store};
use crate::support::Sandbox;
use crate::support::http_server::{build_response, start_http_server};

#[test]
fn http_store_conforms_and_is_read_only() {
    let origin = start_http_server(|request| {
        if request.starts_with("get /large ") {
            build_response("200 OK", generate_large_content())
        } else {
            build_response("404 No", "")
        }
    });
    run_with_store(&origin, &json!({}), async |store| {
        let object = assert_reads_conform(store, "large").await;
        assert!(store.delete_if_unchanged(&object).await.is_err());
    });
}

#[test]
fn secrets_are_sent_only_to_their_origin() {
    let redirect_origin = start_http_server(|request| {
        let has_secret = request.contains("marker") || request.contains("authorization");
        build_response(if has_secret { "403 No" } else { "200 OK" }, "a,b\n1,2\n")
    });
    let truncated_response = b"200 OK\r\nContent-Length: 99\r\n\r\na,b\n".to_vec();
    let mut transient_responses = [build_response("503 Busy", ""), truncated_response].into_iter();
    let origin = start_http_server(move |request| {
        let secrets = [
            "?token=marker",
            "x-key: marker",
            "authorization: basic dtpw",
        ];
        if !secrets.iter().all(|secret| request.contains(secret)) {
            return build_response(
                if request.contains("/absent") {
                    "404 No"
                } else {
                    "401 No"
                },
                "",
            );
        }
        let redirect = build_response(
            &format!("302 Found\r\nLocation: {redirect_origin}/a.csv"),
            "",
        );
        transient_responses.next().unwrap_or(redirect)
    });
    let connection = json!({"conn_type": "http", "host": origin, "login": "u", "password": "p", "extra": {"X-Key": "MARKER"}});
    let sandbox = Sandbox::new().with_env("AIRFLOW_CONN_WEB", connection);
    let run_load = |url: &str, flags: &[&str]| {
        sandbox.run_cli(&[&["load", url, "--dest", "out", "-L", "debug"], flags].concat())
    };

    let url = format!("{origin}/export/?token=MARKER");
    let run = run_load(&url, &["--input-conn-id", "web"]).assert_success();
    assert!(!run.to_string().contains("MARKER"), "{run}");
    assert_eq!(sandbox.read_file("out/data.json"), "{\"a\":1,\"b\":2}\n");
    assert!(
        !run_load(&url, &["--fail-on-missing=false"])
            .assert_failure(5, &["401"])
            .stderr
            .contains("MARKER")
    );
    run_load(&format!("{origin}/absent.csv"), &[]).assert_failure(2, &["the server has no"]);
    run_load("s3://inbox/a.csv", &["--input-conn-id", "absent"])
        .assert_failure(2, &["AIRFLOW_CONN_ABSENT"]);
}

/// `HttpHook` passes these extras to its client, and sends only the others as headers.
#[test]
fn client_extras_limit_redirects_and_are_not_headers() {
    let origin = start_http_server(|request| {
        if ["redirects", "check_response", "srv_lookup"]
            .iter()
            .any(|name| request.contains(name))
        {
            build_response("400 No", "")
        } else if request.starts_with("get /old.csv ") {
            build_response("302 Found\r\nLocation: /new.csv", "")
        } else {
            build_response("200 OK", "a,b\n1,2\n")
        }
    });
    let run_load = |extra| {
        Sandbox::new()
            .with_env(
                "AIRFLOW_CONN_WEB",
                json!({"conn_type": "http", "extra": extra}),
            )
            .load_to_stdout(&[&format!("{origin}/old.csv"), "--input-conn-id", "web"])
    };
    run_load(json!({"allow_redirects": true, "max_redirects": 1, "check_response": false, "srv_lookup": false})).assert_success();
    run_load(json!({"allow_redirects": "False"}))
        .assert_failure(5, &["redirects more than 0 times"]);
    run_load(json!({"srv_lookup": true})).assert_failure(2, &["srv_lookup"]);
}
