//! `init`, and `--contract` in each command.

use serde_json::{Value, json};

use crate::support::Sandbox;

const CONTRACT: &str = r#"
version: 1
read_options: { delim: ";", nullstr: unknown }
columns:
  - { name: day, type: DATE, format: "%d/%m/%Y", nullable: false }
  - { name: cost, aliases: [Spend], type: "DECIMAL(18,2)", currency: "€" }
  - { name: 2026, type: VARCHAR, required: false }
"#;
const TYPES_SQL: &str = "SELECT typeof(COLUMNS(*)) FROM src LIMIT 1";

fn create_sandbox(csv: &str) -> Sandbox {
    let sandbox = Sandbox::with_file("in/a.csv", csv);
    sandbox.write_file("acme.yaml", CONTRACT);
    sandbox
}

#[test]
fn contract_from_first_day_reads_second_day_with_same_types() {
    let sandbox = Sandbox::with_file(
        "d1.csv",
        "dt,zip,amount,units,\"a \"\"b\"\": #c\"\n13/03/2026,10001,10,1,\n",
    );
    sandbox.write_file(
        "d2.csv",
        "Report\n\nAMOUNT,dt,zip,units,\"a \"\"b\"\": #c\"\n19.99,03/04/2026,02134,2,late\n",
    );
    sandbox
        .run_cli(&["init", "d1.csv", "--out", "contracts/acme.yaml"])
        .assert_success();
    let load = |input, sql| {
        sandbox
            .load_to_stdout(&[input, "--contract", "contracts/acme.yaml", "--sql", sql])
            .parse_rows()
    };

    assert_eq!(load("d1.csv", TYPES_SQL), load("d2.csv", TYPES_SQL));
    assert_eq!(
        load("d2.csv", "FROM src"),
        [
            json!({"dt": "2026-04-03", "zip": "02134", "amount": 19.99, "units": 2, "a \"b\": #c": "late"})
        ]
    );
}

#[test]
fn open_choices_fail_until_they_are_uncommented() {
    let sandbox = Sandbox::with_file("a.csv", "day;weight\n03/04/2026;1,200\n");
    sandbox
        .run_cli(&["init", "a.csv", "--out", "acme.yaml"])
        .assert_success()
        .assert_stderr_contains(&["\"day\"", "decimal_separator"]);
    let load = || sandbox.load_to_stdout(&["a.csv", "--contract", "acme.yaml"]);
    for (expected, line) in [
        ("decimal_separator", "decimal_separator: \",\""),
        ("set its format", "format: \"%m/%d/%Y\""),
    ] {
        load().assert_failure(3, &[expected]);
        sandbox.write_file(
            "acme.yaml",
            sandbox
                .read_file("acme.yaml")
                .replace(&format!("# {line}"), line),
        );
    }
    assert_eq!(
        load().parse_rows(),
        [json!({"day": "2026-03-04", "weight": 1.2})]
    );
}

#[test]
fn init_replaces_existing_file_only_when_forced() {
    let sandbox = create_sandbox("day,n\n2026-07-01,1\n");
    sandbox
        .run_cli(&["init", "in", "--out", "acme.yaml"])
        .assert_failure(2, &["--force"]);
    assert_eq!(sandbox.read_file("acme.yaml"), CONTRACT);
    sandbox
        .run_cli(&["init", "in", "--out", "acme.yaml", "--force"])
        .assert_success();
    assert_eq!(
        sandbox.read_file("acme.yaml"),
        sandbox.run_cli(&["init", "in"]).stdout
    );
}

#[test]
fn nested_json_sample_fits_its_own_contract() {
    let record = json!({"id": 7, "at": "2026-07-01 10:00:00", "tags": ["a"], "size": {"w h": 1.5}, "any": null});
    let sandbox = Sandbox::with_file("a.json", record.to_string());
    sandbox
        .run_cli(&["init", "a.json", "--out", "acme.yaml"])
        .assert_success();
    let mut expected = record;
    expected["id"] = "7".into();
    assert_eq!(
        sandbox
            .load_to_stdout(&["a.json", "--contract", "acme.yaml"])
            .parse_rows(),
        [expected]
    );
}

#[test]
fn differences_fail_every_command_and_publish_nothing() {
    let sandbox = create_sandbox("day;Outlay\n04/25/2026;5\n");
    for arguments in [
        &["load", "--dest", "out"][..],
        &["plan", "--shards", "2"],
        &["inspect"],
    ] {
        let run = sandbox.run_cli(&[arguments, &["in", "--contract", "acme.yaml"]].concat());
        assert_eq!(run.exit_code, 3, "{run}");
        run.assert_stderr_contains(&["add \"Outlay\" to the aliases of \"cost\"", "04/25/2026"]);
    }
    assert!(!sandbox.resolve_path("out").exists());
}

#[test]
fn invalid_values_follow_rejects() {
    let sandbox = create_sandbox("day;cost\n03/04/2026;5 €\n;6 €\n04/04/2026;$7\n");
    let flags = ["in", "--contract", "acme.yaml", "--rejects", "rejects.json"];
    assert_eq!(sandbox.load_to_stdout(&flags).parse_rows().len(), 1);
    assert_eq!(sandbox.read_file("rejects.json").lines().count(), 2);
    sandbox.write_file("in/a.csv", "day;cost\n04/04/2026;$7\n");
    sandbox
        .load_to_stdout(&flags)
        .assert_failure(3, &["every row was rejected"]);
}

#[test]
fn flags_job_files_and_params_give_same_rows() {
    let sandbox = create_sandbox("Spend;day\nunknown;03/04/2026\n");
    let expected = [json!({"day": "2026-04-03", "cost": null, "2026": null})];
    assert_eq!(
        sandbox
            .load_to_stdout(&["in", "--contract", "acme.yaml"])
            .parse_rows(),
        expected
    );
    let params = json!({"input_paths": "in", "contract": CONTRACT, "dest": "-"});
    assert_eq!(
        sandbox
            .load_with_params(&sandbox.resolve_path(""), &params)
            .parse_rows(),
        expected
    );
    for contract in ["acme.yaml".to_owned(), CONTRACT.replace('\n', "\n      ")] {
        sandbox.write_file("job.yaml", format!("sources:\n  acme:\n    path: in/a.csv\n    contract: {contract}\ntargets:\n  file: {{ path: out.jsonl }}\n"));
        sandbox
            .run_cli(&["load", "-c", "job.yaml"])
            .assert_success();
        assert_eq!(
            serde_json::from_str::<Value>(&sandbox.read_file("out.jsonl")).unwrap(),
            expected[0]
        );
    }
}

#[test]
fn read_options_of_run_override_those_of_contract() {
    let sandbox = create_sandbox("day|cost\n03/04/2026|unknown\n");
    let flags = [
        "in",
        "--contract",
        "acme.yaml",
        "--read-options",
        r#"{"delim": "|"}"#,
    ];
    assert_eq!(
        sandbox.load_to_stdout(&flags).parse_rows()[0]["cost"],
        Value::Null
    );
}

#[test]
fn shard_needs_no_contract_file() {
    let sandbox = create_sandbox("day;cost\n03/04/2026;5 €\n");
    sandbox.write_file("in/b.csv", "2026;Spend;day\nx;6;04/04/2026\n");
    let plan = sandbox
        .run_cli(&["plan", "in", "--shards", "2", "--contract", "acme.yaml"])
        .parse_result();
    std::fs::remove_file(sandbox.resolve_path("acme.yaml")).unwrap();
    for shard in plan["shards"].as_array().unwrap() {
        let mut params = shard.clone();
        params["dest"] = "out".into();
        let result = sandbox
            .load_with_params(&sandbox.resolve_path(""), &params)
            .parse_result();
        assert_eq!(result["columns"], plan["columns"]);
    }
}

#[test]
fn invalid_contract_is_reported_with_its_line() {
    let sandbox = create_sandbox("day;cost\n03/04/2026;5\n");
    for (valid, invalid, expected) in [
        (
            "nullable",
            "nulable",
            &["line 5", "did you mean \"nullable\""][..],
        ),
        ("\"€\"", "euro", &["line 6", "columns.1.currency"]),
        ("version: 1", "version: 2", &["line 2", "version"]),
    ] {
        sandbox.write_file("acme.yaml", CONTRACT.replace(valid, invalid));
        sandbox
            .load_to_stdout(&["in", "--contract", "acme.yaml"])
            .assert_failure(2, expected);
    }
    sandbox
        .load_to_stdout(&["in", "--contract", "absent.yaml"])
        .assert_failure(2, &["absent.yaml", "init"]);
}

#[test]
fn schema_describes_contract() {
    let schema: Value =
        serde_json::from_str(&Sandbox::new().run_cli(&["schema", "--contract"]).stdout).unwrap();
    assert_eq!(schema["required"], json!(["version", "columns"]));
    assert_eq!(
        schema["properties"]["columns"]["items"]["additionalProperties"],
        false
    );
}
