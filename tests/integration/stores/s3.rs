//! S3.

use serde_json::json;

use super::conformance::{assert_store_conforms, run_with_store};
use crate::support::fault_proxy::{Fault, FaultProxy};
use crate::support::http_server::{build_response, start_http_server};
use crate::support::{S3Server, Sandbox};

#[test]
#[ignore = "needs MinIO: the in-process server stores objects as files, and so reports a directory as an object"]
fn s3_store_conforms() {
    let server = S3Server::new();
    let extras = json!({"endpoint_url": server.endpoint, "region_name": "us-east-1"});
    let connection = json!({"login": S3Server::ACCESS_KEY_ID, "password": S3Server::SECRET_ACCESS_KEY, "extra": extras});
    run_with_store("s3://inbox", &connection, async |store| {
        assert_store_conforms(store, "").await
    });
}

/// Ceph and DigitalOcean Spaces match only an ETag with no quotes: <https://github.com/block/buzz/issues/3002>,
/// <https://github.com/slatedb/slatedb/issues/1818>.
#[test]
fn state_is_updated_when_server_rejects_quoted_etags() {
    let server = S3Server::new();
    let proxy = FaultProxy::new(&server.endpoint, |request| {
        if request.ends_with('"') {
            Fault::ErrorResponse(412, "PreconditionFailed")
        } else {
            Fault::None
        }
    });
    let sandbox = Sandbox::new()
        .with_s3(&server)
        .with_env("AWS_ENDPOINT_URL", &proxy.endpoint);
    let args = [
        "load",
        "s3://inbox/in/",
        "--dest",
        "lake",
        "--mode",
        "append",
        "--state",
        "s3://reports/state.json",
        "--purge",
    ];
    for id in 1..=2 {
        server.put_object("inbox", &format!("in/{id}.csv"), format!("id,n\n{id},0\n"));
        assert_eq!(sandbox.run_cli(&args).parse_result()["purged"], 1);
    }
    assert_eq!(sandbox.load_to_stdout(&["lake"]).parse_rows().len(), 2);
    assert!(server.read_objects("reports").keys().eq(["state.json"]));
    for method in ["PUT", "DELETE"] {
        assert!(
            proxy
                .list_faults()
                .iter()
                .any(|(request, _)| request.starts_with(method))
        );
    }
}

/// "For directory buckets, only prefixes that end in a delimiter (/) are supported": the documentation of `ListObjectsV2`.
#[test]
fn directory_bucket_is_listed_only_at_directories() {
    let origin = start_http_server(|request| {
        let target = request.split(' ').nth(1).unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let Some((_, prefix)) =
            form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "prefix")
        else {
            return build_response(
                "200 OK",
                format!("id,n\n{},0\n", &path[path.len() - 5..][..1]),
            );
        };
        let (keys, prefixes): (&[_], &[_]) = match &*prefix {
            "in/" => (
                &["in/stock9.csv", "in/sales1.csv"],
                &["in/sales/", "in/stock/"],
            ),
            "in/sales/" => (&["in/sales/2.csv"], &[]),
            _ => return build_response("400 No", "<Error><Code>InvalidRequest</Code></Error>"),
        };
        let objects = keys
            .iter()
            .map(|key| format!("<Contents><Key>{key}</Key><Size>9</Size></Contents>"));
        let prefixes = prefixes
            .iter()
            .map(|key| format!("<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>"));
        let entries: String = objects.chain(prefixes).collect();
        build_response(
            "200 OK",
            format!("<ListBucketResult>{entries}</ListBucketResult>"),
        )
    });
    let sandbox = Sandbox::new()
        .with_env("AWS_ENDPOINT_URL", origin)
        .with_env("AWS_ACCESS_KEY_ID", "dummy")
        .with_env("AWS_SECRET_ACCESS_KEY", "dummy")
        .with_env("AWS_S3_DISABLE_EXPRESS_SESSION_AUTH", "true");
    for (pattern, expected_id) in [("sales*.csv", 1), ("sales*/*.csv", 2)] {
        let glob = format!("s3://lake--use1-az4--x-s3/in/{pattern}");
        assert_eq!(
            sandbox.load_to_stdout(&["--glob", &glob]).parse_result()["id"],
            expected_id
        );
    }
}

#[test]
fn error_of_sts_names_the_role() {
    let origin = start_http_server(|_| {
        build_response(
            "403 No",
            "<ErrorResponse><Error><Code>AccessDenied</Code><Message>not trusted</Message></Error></ErrorResponse>",
        )
    });
    let extra = json!({"endpoint_url": origin, "role_arn": "arn:aws:iam::1:role/loader"});
    Sandbox::new()
        .with_env(
            "AIRFLOW_CONN_LAKE",
            json!({"login": "dummy", "password": "dummy", "extra": extra}),
        )
        .load_to_stdout(&["s3://inbox/a.csv", "--aws-conn-id", "lake"])
        .assert_failure(
            5,
            &[
                "cannot assume the role",
                "role/loader",
                "AccessDenied",
                &origin,
            ],
        );
}
