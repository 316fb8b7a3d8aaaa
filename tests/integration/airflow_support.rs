//! The settings that the Airflow provider uses, and the redirection of a job file.

use serde_json::{Value, json};

use crate::support::Sandbox;

const SALES: &str = "dt,amount\n2026-07-01,5\n2026-07-02,6\n";
const PRODUCTION_JOB: &str = r#"
sources:
  sales: {path: sales/, base_path: "s3://inbox", conn_id: inbox, state: state.json, purge: true}
targets:
  table:
    kind: postgres
    connection: {host: 127.0.0.1, database: shop, user: etl, password: "${UNSET_PASSWORD}"}
    table: raw.sales
    mode: sync
    partition_by: dt
  lake: {path: "s3://lake/sales/", conn_id: lake, mode: sync, partition_by: dt, format: parquet}
settings: {sql: "SELECT dt, amount * 2 AS amount FROM src", aws_conn_id: lake}
"#;

fn run_load(sandbox: &Sandbox, params: &Value) -> Value {
    sandbox
        .load_with_params(&sandbox.resolve_path(""), params)
        .parse_result()
}

#[test]
fn redirected_job_file_needs_no_credentials_and_keeps_state_and_inputs() {
    let sandbox = Sandbox::with_file("job.yaml", PRODUCTION_JOB);
    sandbox.write_file("samples/a.csv", SALES);
    let run_redirected = |target, dest| {
        sandbox.run_cli(&[
            "load", "-c", "job.yaml", "samples/", "--target", target, "--dest", dest,
        ])
    };
    for target in ["table", "lake"] {
        assert_eq!(
            run_redirected(target, "-").parse_rows(),
            [
                json!({"dt": "2026-07-01", "amount": 10}),
                json!({"dt": "2026-07-02", "amount": 12})
            ]
        );
        run_redirected(target, target).assert_success();
    }
    assert!(sandbox.resolve_path("table/data.json").exists());
    assert!(
        sandbox
            .resolve_path("lake/dt=2026-07-02/data.parquet")
            .exists()
    );
    assert!(!sandbox.resolve_path("state.json").exists());
    assert_eq!(sandbox.read_file("samples/a.csv"), SALES);
}

#[test]
fn job_file_keeps_state_when_destination_is_of_same_kind() {
    let job =
        "{sources: {a: {path: a.csv, state: state.json}}, targets: {b: {path: out/, mode: sync}}}";
    let sandbox = Sandbox::with_file("job.yaml", job);
    sandbox.write_file("a.csv", SALES);
    sandbox
        .run_cli(&["load", "-c", "job.yaml", "--dest", "other/"])
        .assert_success();
    assert!(sandbox.resolve_path("state.json").exists());
}

#[test]
fn partition_is_unchanged_when_its_bytes_are_equal_and_announced() {
    let sandbox = Sandbox::with_file("a.csv", SALES);
    let list_unchanged_days = |announced_until| {
        let params = json!({"inputs": "a.csv", "dest": "out", "partition_by": "dt", "announced_until": announced_until});
        let result = run_load(&sandbox, &params);
        let partitions = result["unchanged_partitions"]
            .as_array()
            .into_iter()
            .flatten();
        Vec::from_iter(partitions.map(|partition| partition["dt"].clone()))
    };
    assert!(list_unchanged_days("2999-01-01").is_empty());
    sandbox.write_file("a.csv", SALES.replace(",6", ",7"));
    assert_eq!(list_unchanged_days("2999-01-01"), ["2026-07-01"]);
    assert!(list_unchanged_days("2000-01-01").is_empty());
}

#[test]
fn key_prefix_matches_any_suffix_and_depth_except_backup_copy() {
    let sandbox = Sandbox::with_file("in/a.csv_1", SALES);
    sandbox.write_file("in/a.csv_2/b.csv", SALES);
    sandbox.write_file("in/b.csv.bak", SALES);
    let build_params = |path| json!({"input_paths": path, "match_key_prefix": true, "dest": "out"});
    assert_eq!(
        run_load(&sandbox, &build_params("in/a.csv"))["rows"]["read"],
        4
    );
    sandbox
        .load_with_params(&sandbox.resolve_path(""), &build_params("in/b.csv"))
        .assert_failure(2, &["does not exist"]);
}
