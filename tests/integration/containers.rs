//! Passwords, mail messages and archives through the binary. The reader's tests cover each container's decoding.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::support::{Sandbox, compress_gzip};

const PASSWORD: &str = "dummy-päss";
const ENCRYPTED_WORKBOOK: &[u8] =
    include_bytes!("../../crates/tablefile-reader/tests/fixtures/containers/agile-sha512.xlsx");

fn build_message(subject: &str, name: &str, content: &[u8]) -> String {
    format!(
        "From: Acme <reports@example.com>\nSubject: {subject}\nDate: Wed, 1 Jul 2026 09:00:00 +0300\n\
         Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: application/octet-stream; name={name}\n\
         Content-Transfer-Encoding: base64\n\n{}\n--b--\n",
        BASE64_STANDARD.encode(content)
    )
}

#[test]
fn password_comes_from_the_environment_or_the_job_file() {
    let sandbox = Sandbox::with_file("a.xlsx", ENCRYPTED_WORKBOOK);
    let expected = json!([["item", "units"], ["tea", 3.0], ["coffee", 4.0]]);
    sandbox.load_to_stdout(&["a.xlsx"]).assert_failure(
        3,
        &["a.xlsx", "no password is set", "TABLEFILE_INPUT_PASSWORD"],
    );
    let sandbox = sandbox.with_env("TABLEFILE_INPUT_PASSWORD", "dummy-other");
    let output = sandbox
        .load_to_stdout(&["a.xlsx", "--log-level", "debug"])
        .assert_failure(3, &["the password is wrong"]);
    assert!(!output.stderr.contains("dummy-"), "{}", output.stderr);

    for key in ["password", "input_password"] {
        let job = json!({"sources": {"s": {"path": "a.xlsx", key: PASSWORD}}, "targets": {"t": {"path": "out/"}}});
        sandbox.write_file("job.yaml", job.to_string());
        let result = sandbox.run_cli(&["load", "-c", "job.yaml"]).parse_result();
        assert_eq!(result["rows"]["written"], 2);
    }
    let sandbox = sandbox.with_env("TABLEFILE_INPUT_PASSWORD", PASSWORD);
    assert_eq!(sandbox.load_to_stdout(&["a.xlsx"]).parse_table(), expected);
}

#[test]
fn inspect_shows_the_containers_of_each_file() {
    let message = build_message("July", "a.xlsx", ENCRYPTED_WORKBOOK);
    let sandbox = Sandbox::with_file("a.eml.gz", compress_gzip(message.as_bytes()))
        .with_env("TABLEFILE_INPUT_PASSWORD", PASSWORD);
    let output = sandbox
        .run_cli(&["inspect", "a.eml.gz", "--filename-pattern", "xlsx$"])
        .assert_success();
    assert!(
        output.stdout.contains("containers: gzip, mail, encryption"),
        "{}",
        output.stdout
    );
}

#[test]
fn message_with_no_report_is_empty_input() {
    let sandbox = Sandbox::with_file("in/1.eml", build_message("Invoice", "a.pdf", b"%PDF-1.7"));
    sandbox.load_to_stdout(&["in"]).assert_failure(
        2,
        &[
            "a.pdf: left out, because it is a PDF document",
            "no mail message among the inputs has a report",
        ],
    );
    sandbox.write_file("in/2.eml", build_message("July", "a.csv", b"id\n1\n"));
    assert_eq!(
        sandbox.load_to_stdout(&["in"]).parse_table(),
        json!([["id"], [1]])
    );
}

#[test]
fn attachments_of_every_format_have_the_mail_columns() {
    let sandbox = Sandbox::with_file("a.csv", "id\n1\n");
    sandbox
        .run_cli(&["load", "a.csv", "--dest-file", "out/a.parquet"])
        .assert_success();
    sandbox
        .run_cli(&["init", "a.csv", "--out", "contract.yaml"])
        .assert_success();
    for (name, path, flags) in [
        ("a.csv", "a.csv", &["--contract", "contract.yaml"][..]),
        ("a.parquet", "out/a.parquet", &[]),
    ] {
        let content = std::fs::read(sandbox.resolve_path(path)).unwrap();
        sandbox.write_file("a.eml", build_message("It's July", name, &content));
        let sql = "SELECT id::INT AS id, _mail_from, _mail_subject, CAST(_mail_date AS TEXT) AS sent FROM src";
        let arguments = [
            &[
                "a.eml",
                "--read-options",
                r#"{"row_origin": true}"#,
                "--sql",
                sql,
            ],
            flags,
        ]
        .concat();
        let table = sandbox.load_to_stdout(&arguments).parse_table();
        assert_eq!(
            table[1],
            json!([1, "reports@example.com", "It's July", "2026-07-01 06:00:00"]),
            "{name}"
        );
    }
}
