//! Credentials stay out of all output, and out of command lines.

use serde_json::json;

use crate::support::{S3Server, Sandbox};

#[test]
fn credentials_are_absent_from_logs_errors_results_and_state() {
    let s3 = S3Server::new();
    s3.put_object("inbox", "a.csv", "id,n\n1,1\n");
    let server = &s3.endpoint;
    let host = s3.endpoint.trim_start_matches("http://");
    let service_key = json!({"gcs_base_url": server, "client_email": "a", "private_key": "MARKER", "private_key_id": "a"});
    let http_url = format!("{server}/inbox/a.csv");
    let signed_url = format!("http://u:MARKER@{host}/inbox/a.csv?sig=MARKER");
    let connections = [
        (
            "s3://inbox/a.csv",
            json!({"login": S3Server::ACCESS_KEY_ID, "password": "MARKER", "extra": {"endpoint_url": server, "aws_session_token": "MARKER"}}),
        ),
        (
            "s3://inbox/a.csv",
            json!({"login": "a", "password": "b", "extra": {"endpoint_url": format!("http://u:MARKER@{host}")}}),
        ),
        (
            "s3://inbox/a.csv",
            json!({"login": "a", "password": "b", "extra": {"endpoint_url": format!("http://u:MARKER@{host}/?a b")}}),
        ),
        (
            "s3://inbox/a.csv",
            json!({"login": "a", "password": "b", "extra": {"endpoint_url": server, "aws_session_token": "MARKER\nx"}}),
        ),
        (
            "s3://inbox/a.csv",
            json!(format!("aws://key:MAR/KER/MARKER@/?endpoint_url={server}")),
        ),
        ("s3://inbox/a.csv", json!("{\"password\": \"MARKER\"")),
        (
            "az://inbox/a.csv",
            json!({"conn_type": "wasb", "host": server, "login": "a", "password": "MARKER!"}),
        ),
        (
            "az://inbox/a.csv",
            json!({"conn_type": "wasb", "host": format!("http://u:MARKER@{host}"), "login": "a", "password": "dGVzdA=="}),
        ),
        (
            "az://inbox/a.csv",
            json!({"conn_type": "wasb", "host": server, "login": "a", "extra": {"sas_token": "sv=1&sig=MARKER"}}),
        ),
        (
            "az://inbox/a.csv",
            json!({"conn_type": "wasb", "host": server, "login": "a", "extra": {"sas_token": "MARKER"}}),
        ),
        (
            "gs://inbox/a.csv",
            json!({"conn_type": "google_cloud_platform", "extra": {"keyfile_dict": service_key}}),
        ),
        (
            "gs://inbox/a.csv",
            json!({"conn_type": "google_cloud_platform", "extra": {"keyfile_dict": "\"MARKER\""}}),
        ),
        (
            &http_url,
            json!({"conn_type": "http", "host": server, "login": "u", "password": "MARKER", "extra": {"X-Key": "MARKER"}}),
        ),
        (&signed_url, json!({"conn_type": "http", "host": server})),
    ];
    let create_tracing_sandbox = || {
        Sandbox::new()
            .with_s3(&s3)
            .with_env("RUST_LOG", "trace,tablefile=trace")
    };
    for (input, connection) in connections {
        let text = connection
            .as_str()
            .map_or_else(|| connection.to_string(), str::to_owned);
        let run = create_tracing_sandbox()
            .with_env("AIRFLOW_CONN_IN", text)
            .load_to_stdout(&[input, "--input-conn-id", "in"]);
        assert!(
            [2, 5].contains(&run.exit_code) && !run.to_string().contains("MARKER"),
            "{connection}: {run}"
        );
    }

    let sandbox = create_tracing_sandbox();
    let load_args = [
        "load",
        "s3://inbox/a.csv",
        "--dest",
        "out",
        "--state",
        "s.json",
        "--mode",
        "append",
        "--xcom-file",
        "x.json",
    ];
    let all_output = sandbox.run_cli(&load_args).assert_success().to_string()
        + &sandbox.read_files("").into_values().collect::<String>();
    assert!(
        !all_output.contains(S3Server::SECRET_ACCESS_KEY)
            && !all_output.contains(S3Server::ACCESS_KEY_ID),
        "{all_output}"
    );
}

#[test]
fn credentials_are_absent_from_process_command_lines() {
    let s3 = S3Server::new();
    s3.put_object("inbox", "a.csv", "id,n\n1,1\n");
    let keys = json!({"Version": 1, "AccessKeyId": S3Server::ACCESS_KEY_ID, "SecretAccessKey": S3Server::SECRET_ACCESS_KEY});
    let connection =
        json!({"login": S3Server::ACCESS_KEY_ID, "password": S3Server::SECRET_ACCESS_KEY});
    // The one child that the binary can have is a profile's credential_process, which here lists itself and its parents.
    let list_script = "id=$$; while [ $id != $TEST_ID ]; do cat /proc/$id/cmdline; id=$(sed -n 's/^PPid:\\s*//p' /proc/$id/status); done";
    let sandbox = Sandbox::with_file("keys.json", keys.to_string())
        .with_env("PATH", std::env::var("PATH").unwrap())
        .with_env("TEST_ID", std::process::id())
        .with_env("AWS_CONFIG_FILE", "config")
        .with_env("AWS_ENDPOINT_URL", &s3.endpoint)
        .with_env("AIRFLOW_CONN_OUT", connection);
    sandbox.write_file("keys.sh", format!("{list_script} > listed; cat keys.json"));
    sandbox.write_file(
        "config",
        "[default]\nregion = us-east-1\ncredential_process = sh keys.sh\n",
    );
    sandbox
        .run_cli(&[
            "load",
            "s3://inbox/a.csv",
            "--dest",
            "s3://reports/out",
            "--dest-conn-id",
            "out",
        ])
        .assert_success();
    let command_lines = sandbox.read_file("listed");
    assert!(
        command_lines.contains("keys.sh") && command_lines.contains("--dest-conn-id"),
        "{command_lines:?}"
    );
    assert!(
        !command_lines.contains(S3Server::SECRET_ACCESS_KEY)
            && !command_lines.contains(S3Server::ACCESS_KEY_ID),
        "{command_lines:?}"
    );
}

#[test]
fn inline_json_is_not_echoed_when_params_expects_file() {
    let run = Sandbox::new()
        .run_cli(&["load", "--params", r#"{"password": "Hunter2"}"#])
        .assert_failure(2, &["takes a file"]);
    assert!(!run.stderr.contains("Hunter2"));
}
