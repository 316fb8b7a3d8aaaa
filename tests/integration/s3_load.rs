//! Loads from and to S3.

use std::fmt::Write;

use serde_json::json;

use crate::support::{RunOutput, S3Server, Sandbox};

const DAILY_CSV: &str = "dt,n\n2026-07-01,1\n2026-07-02,2\n";
const LOAD_ARGS: [&str; 6] = [
    "load",
    "in.csv",
    "--partition-by",
    "dt",
    "--dest",
    "s3://reports/out",
];

fn load_with_connection(connection: &str, sandbox: Sandbox) -> RunOutput {
    sandbox.write_file("in.csv", DAILY_CSV);
    sandbox
        .with_env("AIRFLOW_CONN_LAKE", connection)
        .run_cli(&[&LOAD_ARGS[..], &["--aws-conn-id", "lake", "-L", "debug"]].concat())
}

#[test]
fn prefix_is_read_in_order_when_listing_is_paginated() {
    let s3 = S3Server::new();
    s3.put_objects(
        "inbox",
        (0..1010).map(|n| (format!("acme/{n:04}.csv"), format!("n\n{n}\n").into_bytes())),
    );
    s3.put_object("inbox", "acme-old/0.csv", "n\n-1\n");
    let rows = Sandbox::new()
        .with_s3(&s3)
        .load_to_stdout(&["s3://inbox/acme"])
        .parse_rows();
    assert_eq!(rows, (0..1010).map(|n| json!({"n": n})).collect::<Vec<_>>());
}

#[test]
fn large_object_uses_ranged_download_and_multipart_upload() {
    let s3 = S3Server::new();
    let padding = "x".repeat(3000);
    let mut csv = "n,text\n".to_owned();
    let mut jsonl = String::new();
    for n in 0..3000 {
        writeln!(csv, "{n},{padding}").unwrap();
        writeln!(jsonl, r#"{{"n":{n},"text":"{padding}"}}"#).unwrap();
    }
    s3.put_object("inbox", "large.csv", csv);
    Sandbox::new()
        .with_s3(&s3)
        .run_cli(&["load", "s3://inbox/large.csv", "--dest", "s3://reports/out"])
        .assert_success();

    if let Some(requests) = s3.take_requests() {
        let count_requests = |prefix: &str| {
            requests
                .iter()
                .filter(|request| request.starts_with(prefix))
                .count()
        };
        assert_eq!(
            [
                count_requests("GetObject bytes="),
                count_requests("UploadPart")
            ],
            [2, 2],
            "{requests:?}"
        );
    }
    let head = s3.head_object("reports", "out/data.json");
    assert!(
        head.e_tag().unwrap().ends_with("-2\""),
        "the ETag should end with the part count: {head:?}"
    );
    assert_eq!(head.content_type(), Some("application/x-ndjson"));
    assert!(s3.read_objects("reports")["out/data.json"] == jsonl);
}

#[test]
fn objects_have_content_type_and_are_replaced_by_second_run() {
    let s3 = S3Server::new();
    let sandbox = Sandbox::with_file("in.csv", DAILY_CSV).with_s3(&s3);
    sandbox.run_cli(&LOAD_ARGS).assert_success();
    let result = sandbox
        .write_file("in.csv", "dt,n\n2026-07-02,3\n")
        .run_cli(&LOAD_ARGS)
        .parse_result();
    let path = "s3://reports/out/dt=2026-07-02/data.json";
    assert_eq!(
        result["partitions"],
        json!([{"dt": "2026-07-02", "path": path, "rows": 1}])
    );
    assert_eq!(
        s3.head_object("reports", "out/dt=2026-07-02/data.json")
            .content_type(),
        Some("application/x-ndjson")
    );
    let contents: Vec<_> = s3.read_objects("reports").into_values().collect();
    assert_eq!(
        contents,
        [
            "{\"dt\":\"2026-07-01\",\"n\":1}\n",
            "{\"dt\":\"2026-07-02\",\"n\":3}\n"
        ]
    );
}

#[test]
fn keys_are_used_verbatim() {
    let s3 = S3Server::new();
    let keys = [
        "in/100%25.csv",
        "in/a b+c.csv",
        "in/what?.csv",
        "in/отчёт #1.csv",
    ];
    for key in keys {
        s3.put_object("inbox", key, DAILY_CSV);
    }
    let result = Sandbox::new()
        .with_s3(&s3)
        .run_cli(&["load", "s3://inbox/in/", "--dest", "out"])
        .parse_result();
    assert_eq!(
        result["source_files"],
        json!(keys.map(|key| format!("s3://inbox/{key}")))
    );
}

#[test]
fn connection_uri_or_json_overrides_environment() {
    let s3 = S3Server::new();
    let url_encode =
        |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let extra = json!({"endpoint_url": s3.endpoint});
    for connection in [
        format!(
            "aws://{}:{}@/?endpoint_url={}",
            S3Server::ACCESS_KEY_ID,
            url_encode(S3Server::SECRET_ACCESS_KEY),
            url_encode(&s3.endpoint)
        ),
        json!({"conn_type": "aws", "login": S3Server::ACCESS_KEY_ID, "password": S3Server::SECRET_ACCESS_KEY, "extra": extra})
            .to_string(),
    ] {
        let sandbox = Sandbox::new().with_s3(&s3).with_env("AWS_SECRET_ACCESS_KEY", "wrong");
        let run = load_with_connection(
            &connection,
            sandbox.with_env("AWS_ENDPOINT_URL", format!("{}/wrong", s3.endpoint)),
        )
        .assert_success();
        assert!(!run.to_string().contains("secret"), "{run}");
        assert_eq!(s3.drain_bucket("reports").len(), 2);
    }
}

#[test]
fn wrong_secret_is_retryable_and_not_logged() {
    let s3 = S3Server::new();
    let connection = json!({"login": S3Server::ACCESS_KEY_ID, "password": "hunter2", "extra": {"endpoint_url": s3.endpoint}});
    let run = load_with_connection(&connection.to_string(), Sandbox::new().with_s3(&s3))
        .assert_failure(5, &["s3://reports/out/"]);
    assert!(!run.stderr.contains("hunter2"), "{run}");
    assert!(s3.read_objects("reports").is_empty());
}

#[test]
#[ignore = "needs MinIO's STS"]
fn load_writes_only_when_role_is_assumed() {
    let s3 = S3Server::new();
    let load_with_role = |duration_seconds: u32| {
        let extra = json!({
            "endpoint_url": s3.endpoint,
            "role_arn": "arn:aws:iam::123456789012:role/loader",
            "assume_role_kwargs": {"DurationSeconds": duration_seconds},
        });
        let connection = json!({"login": S3Server::ACCESS_KEY_ID, "password": S3Server::SECRET_ACCESS_KEY, "extra": extra});
        load_with_connection(&connection.to_string(), Sandbox::new().with_s3(&s3))
    };
    // STS rejects a 1-second session. The access keys alone could write, so they must not be used as a fallback.
    load_with_role(1).assert_failure(5, &["cannot assume the role", "role/loader"]);
    assert!(s3.read_objects("reports").is_empty());
    load_with_role(900).assert_success();
    assert_eq!(s3.read_objects("reports").len(), 2);
}

#[test]
fn failure_before_publishing_writes_nothing() {
    let s3 = S3Server::new();
    let sandbox = Sandbox::with_file("in.csv", DAILY_CSV).with_s3(&s3);
    sandbox.write_file(
        "bad.csv",
        "dt,n\n2026-07-03,1\n2026-07-04,1,1\n2026-07-05,1\n",
    );
    for (flags, exit_code, fragment) in [
        (&["bad.csv"][..], 3, "bad.csv, line 3"),
        (&["s3://inbox/missing.csv"], 2, "missing.csv"),
        (
            &[
                "--sql",
                "SELECT dt, if(n = 2, error('late'), n) AS n FROM src",
            ],
            4,
            "late",
        ),
        (
            &["--sql", "SELECT if(n = 2, NULL, dt) AS dt FROM src"],
            2,
            "NULL",
        ),
        (&["--check", "n < 2"], 2, "n < 2"),
    ] {
        sandbox
            .run_cli(&[&LOAD_ARGS[..], flags].concat())
            .assert_failure(exit_code, &[fragment]);
    }
    sandbox
        .run_cli(&[&LOAD_ARGS[..], &["--dry-run"]].concat())
        .assert_success();
    assert!(s3.read_objects("reports").is_empty());
}

#[test]
fn missing_bucket_error_names_bucket() {
    let s3 = S3Server::new();
    let sandbox = Sandbox::with_file("in.csv", DAILY_CSV).with_s3(&s3);
    sandbox
        .run_cli(&["load", "s3://nowhere/in/", "--dest", "out"])
        .assert_failure(2, &["nowhere"]);
}

#[test]
fn settings_are_validated_before_first_download() {
    let s3 = S3Server::new();
    s3.put_object("inbox", "in.csv", "PK\x03\x04 this would be a read error");
    let sandbox = Sandbox::new().with_s3(&s3);
    for (flags, exit_code, fragment) in [
        (["--sql", "SELEC 1"], 4, "SELEC"),
        (["--read-options", r#"{"dlim": ";"}"#], 3, "dlim"),
        (["--filename", "../x"], 2, "filename"),
    ] {
        sandbox
            .run_cli(
                &[
                    &["load", "s3://inbox/in.csv", "--dest", "s3://reports/out"][..],
                    &flags,
                ]
                .concat(),
            )
            .assert_failure(exit_code, &[fragment]);
    }
    assert!(
        !s3.take_requests()
            .unwrap_or_default()
            .iter()
            .any(|request| request.starts_with("GetObject"))
    );
}

#[test]
fn params_rejects_and_inspect_accept_object_uris() {
    let s3 = S3Server::new();
    s3.put_object(
        "inbox",
        "in.csv",
        format!("{DAILY_CSV}2026-07-03,3,3\n2026-07-04,4\n"),
    );
    let params = json!({"input_paths": ["s3://inbox/in.csv"], "dest": "out", "rejects": "s3://reports/bad.jsonl"});
    s3.put_object("inbox", "params.json", params.to_string());
    let sandbox = Sandbox::new().with_s3(&s3);
    assert_eq!(
        sandbox
            .run_cli(&["load", "--params", "s3://inbox/params.json"])
            .parse_result()["rows"]["rejected"],
        1
    );
    assert!(s3.read_objects("reports")["bad.jsonl"].contains("2026-07-03,3,3"));
    let inspect_run = sandbox.run_cli(&[
        "inspect",
        "s3://inbox/in.csv",
        "--json",
        "--read-options",
        r#"{"truncate_rows":true}"#,
    ]);
    assert_eq!(inspect_run.parse_result()["files"][0]["rows"], 4);
}

#[test]
fn incremental_load_stores_state_in_s3() {
    let s3 = S3Server::new();
    let sandbox = Sandbox::new().with_s3(&s3);
    let load_args = [
        "load",
        "s3://inbox/acme/",
        "--dest",
        "s3://reports/acme",
        "--state",
        "s3://reports/acme.json",
        "--mode",
        "append",
        "--purge",
    ];
    assert_eq!(sandbox.run_cli(&load_args).parse_result()["skipped"], true);
    for id in 1..=2 {
        s3.put_object(
            "inbox",
            &format!("acme/{id}.csv"),
            format!("id,name\n{id},x\n"),
        );
        assert_eq!(sandbox.run_cli(&load_args).parse_result()["purged"], 1);
    }
    assert!(s3.read_objects("inbox").is_empty());
    let rows: String = s3
        .read_objects("reports")
        .into_iter()
        .filter(|(key, _)| key.starts_with("acme/"))
        .map(|(_, rows)| rows)
        .collect();
    assert_eq!(
        rows,
        "{\"id\":1,\"name\":\"x\"}\n{\"id\":2,\"name\":\"x\"}\n"
    );
}

#[test]
fn job_file_uses_separate_credentials_and_never_treats_errors_as_missing_files() {
    let source_server = S3Server::new();
    let target_server = S3Server::new();
    source_server.put_object(
        "inbox",
        "raw/day=2026-01-01/events.csv",
        "id,user_id,amount\n1,u1,12.5\n2,u2,-3\n3,u3,7.25\n",
    );
    source_server.put_object("inbox", "raw/day=2026-01-01/deeper/other.csv", "no,table\n");
    let format_credentials = |s3: &S3Server| {
        format!(
            "endpoint_url: '{}', region: us-east-1, access_key_id: {}, secret_access_key: '${{SECRET}}'",
            s3.endpoint,
            S3Server::ACCESS_KEY_ID
        )
    };
    let job = format!(
        "sources: {{events: {{kind: s3, path: 's3://inbox/raw/*/*.csv', format_options: {{hive_partitioning: true}}, {}}}}}\n\
         targets: {{copy: {{kind: s3, path: 's3://reports/events.csv', {}}}}}",
        format_credentials(&source_server),
        format_credentials(&target_server)
    );
    let sandbox =
        Sandbox::with_file("job.yaml", job).with_env("SECRET", S3Server::SECRET_ACCESS_KEY);
    sandbox
        .run_cli(&["load", "-c", "job.yaml"])
        .assert_success();
    assert!(
        target_server.read_objects("reports")["events.csv"]
            .starts_with("id,user_id,amount,day\n1,u1,12.5,2026-01-01\n")
    );
    assert!(source_server.read_objects("reports").is_empty());

    let load_with_override =
        |setting: &str| sandbox.run_cli(&["load", "-c", "job.yaml", "--source-set", setting]);
    assert_eq!(
        load_with_override("path=s3://inbox/raw/day=2026-01-01/event").parse_result()["skipped"],
        true
    );
    load_with_override("path=s3://no-such-bucket/events.csv").assert_failure(2, &["NoSuchBucket"]);
    load_with_override("secret_access_key=wrong").assert_failure(5, &["cannot list"]);
}
