//! The files of a destination keep one schema.

use serde_json::{Value, json};

use super::{list_members, run_append, run_load, write_lines};
use crate::support::{RunOutput, S3Server, Sandbox};

/// Loads two days in two runs, and returns the second run.
fn load_two_days(sandbox: &Sandbox, days: [&str; 2], format: &str, flags: &[&str]) -> RunOutput {
    write_lines(sandbox, "1.csv", days[0]);
    write_lines(sandbox, "2.csv", days[1]);
    run_load(sandbox, "1.csv", &["--output-format", format]).assert_success();
    run_load(
        sandbox,
        "2.csv",
        &[&["--output-format", format], flags].concat(),
    )
}

/// The columns of the second day's Parquet file, each as its name and its type.
fn describe_second_day(sandbox: &Sandbox) -> Value {
    let sql = "SELECT list(column_name || ' ' || column_type) AS c FROM (DESCRIBE src)";
    sandbox
        .load_to_stdout(&["lake/dt=2/data.parquet", "--sql", sql])
        .parse_result()["c"]
        .take()
}

#[test]
fn result_is_converted_to_types_and_order_of_destination() {
    let sandbox = Sandbox::new();
    let days = [
        "dt,amount,zip,n / 1,19.99,02134,1",
        "n,zip,AMOUNT,dt / ,10001,10,2",
    ];
    load_two_days(&sandbox, days, "parquet", &[]).assert_success();
    assert_eq!(
        describe_second_day(&sandbox),
        json!(["dt BIGINT", "amount DOUBLE", "zip VARCHAR", "n BIGINT"])
    );
    let row = sandbox
        .load_to_stdout(&["lake/dt=2/data.parquet"])
        .parse_result();
    assert_eq!(
        row,
        json!({"dt": 2, "amount": 10.0, "zip": "10001", "n": null})
    );
}

#[test]
fn value_that_conversion_would_change_fails_with_both_types() {
    for (days, fragments) in [
        (
            ["dt,v / 1,10", "dt,v / 2,19.99"],
            ["\"v\" is BIGINT", "DOUBLE \"19.99\""],
        ),
        (
            ["dt,v / 1,10001", "dt,v / 2,02134"],
            ["\"v\" is BIGINT", "VARCHAR \"02134\""],
        ),
        (
            ["dt,v / 1,true", "dt,v / 2,1"],
            ["\"v\" is BOOLEAN", "BIGINT \"1\""],
        ),
        (
            ["dt,v / 1,abc", "dt,v / 2,1.10"],
            ["\"v\" is VARCHAR", "DOUBLE"],
        ),
    ] {
        let sandbox = Sandbox::new();
        load_two_days(&sandbox, days, "parquet", &[]).assert_failure(2, &fragments);
        assert!(!sandbox.resolve_path("lake/dt=2").exists());
    }
}

#[test]
fn renamed_dropped_or_added_column_fails() {
    for format in ["parquet", "csv"] {
        for (second_day, fragment) in [
            ("dt,id,costs / 2,1,1", "did you mean \"cost\""),
            ("dt,id / 2,1", "lacks [\"cost\"]"),
            ("dt,id,cost,note / 2,1,1,x", "adds [\"note\"]"),
        ] {
            load_two_days(
                &Sandbox::new(),
                ["dt,id,cost / 1,1,1", second_day],
                format,
                &[],
            )
            .assert_failure(2, &[fragment, "evolve_schema"]);
        }
    }
}

#[test]
fn evolve_schema_adds_columns_last_and_fills_missing_ones() {
    let sandbox = Sandbox::new();
    load_two_days(
        &sandbox,
        ["dt,id,cost / 1,1,1", "note,id,dt / x,7,2"],
        "csv",
        &["--evolve-schema"],
    )
    .assert_success();
    assert_eq!(
        sandbox.read_file("lake/dt=2/data.csv"),
        "dt,id,cost,note\n2,7,,x\n"
    );
}

#[test]
fn types_may_change_when_every_file_is_replaced() {
    let sandbox = Sandbox::new();
    load_two_days(&sandbox, ["dt,v / 2,10", "dt,v / 2,19.99"], "parquet", &[]).assert_success();
    assert_eq!(
        describe_second_day(&sandbox),
        json!(["dt BIGINT", "v DOUBLE"])
    );
}

#[test]
fn type_that_parquet_stores_as_another_is_no_difference() {
    let sandbox = Sandbox::new();
    let flags = [
        "--output-format",
        "parquet",
        "--sql",
        "SELECT dt, sum(v) AS v, 'a'::ENUM('a') AS e FROM src GROUP BY dt",
    ];
    for lines in ["dt,v / 1,1", "dt,v / 2,2"] {
        write_lines(&sandbox, "a.csv", lines);
        assert!(
            !run_load(&sandbox, "a.csv", &flags)
                .assert_success()
                .stderr
                .contains("converted")
        );
    }
}

#[test]
fn appended_files_are_compared_with_those_of_earlier_runs() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,v\n1,10\n");
    run_append(&sandbox, &["--output-format", "parquet"]).assert_success();
    write_lines(&sandbox, "in/b.csv", "dt,v / 1,19.99");
    run_append(&sandbox, &["--output-format", "parquet"]).assert_failure(2, &["BIGINT", "DOUBLE"]);
}

#[test]
fn difference_in_json_lines_is_a_warning() {
    let result = load_two_days(
        &Sandbox::new(),
        ["dt,zip,a / 1,10001,1", "dt,zip,b / 2,02134,1"],
        "jsonl",
        &[],
    )
    .parse_result();
    assert_eq!(
        list_members(&result, "warnings", "code"),
        json!(["json_schema_differs"])
    );
    let message = result["warnings"][0]["message"].as_str().unwrap();
    assert!(
        message.ends_with(r#"adds ["b"] and lacks ["a"] and has "zip" string in place of number"#),
        "{message}"
    );
    let result = load_two_days(
        &Sandbox::new(),
        ["dt,v,w / 1,10,", "dt,v,w / 2,19.99,x"],
        "jsonl",
        &[],
    )
    .parse_result();
    assert_eq!(result.get("warnings"), None);
}

#[test]
fn unreadable_file_at_destination_is_a_warning() {
    let sandbox = Sandbox::with_file("lake/dt=1/data.parquet", "not Parquet at all");
    write_lines(&sandbox, "a.csv", "dt,v / 2,1");
    let result = run_load(&sandbox, "a.csv", &["--output-format", "parquet"]).parse_result();
    assert_eq!(
        list_members(&result, "warnings", "code"),
        json!(["destination_not_read"])
    );
}

#[test]
fn number_of_files_read_from_a_bucket_is_bounded() {
    let s3 = S3Server::new();
    let rows: String = (1..=40).map(|day| format!("{day},10\n")).collect();
    let sandbox = Sandbox::with_file("1.csv", format!("dt,v\n{rows}")).with_s3(&s3);
    let load = |input| {
        sandbox.run_cli(&[
            "load",
            input,
            "--partition-by",
            "dt",
            "--dest",
            "s3://reports/out",
            "--output-format",
            "parquet",
        ])
    };
    load("1.csv").assert_success();
    s3.take_requests();
    write_lines(&sandbox, "2.csv", "dt,v / 41,19.99");
    load("2.csv").assert_failure(2, &["BIGINT", "DOUBLE"]);
    let requests = s3.take_requests().unwrap_or_default();
    assert!(requests.len() <= 8, "{requests:?}");
}
