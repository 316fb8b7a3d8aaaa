//! Job files: selection of sources and targets, overrides, and the locations of errors.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Sandbox, list_files};

const EVENTS: &str = "id,user_id,amount\n1,u1,12.5\n2,u2,-3\n3,u3,7.25\n";
const JOB: &str = r#"
name: nightly
sources:
  events:
    kind: local
    path: ./data/*.csv
    format: csv
    format_options: {delimiter: ",", header: true, null_values: ["", "null"], compression: none}
  absent: {kind: local, path: ./data/events, format: csv}
targets:
  sheet: &sheet {kind: local, path: ./out/events.csv, format: csv, mode: replace}
  archive: {<<: *sheet, path: ./out/events.parquet, format: parquet}
transforms:
  positive:
    - kind: filter
      where: "amount > 0"
  cents:
    - kind: sql
      sql: "SELECT id, user_id, amount * 100 AS cents FROM <source> ORDER BY id DESC;"
    - kind: cast
      columns: {cents: INTEGER}
    - kind: rename
      mapping: {user_id: userId}
"#;

fn create_job_sandbox() -> Sandbox {
    let sandbox = Sandbox::with_file("job.yaml", JOB);
    sandbox.write_file("data/events.csv", EVENTS);
    sandbox
}

fn build_load_args<'a>(source: &'a str, target: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    [
        &[
            "load", "-c", "job.yaml", "--source", source, "--target", target,
        ],
        flags,
    ]
    .concat()
}

#[test]
fn transforms_run_in_flag_order() {
    let sandbox = create_job_sandbox();
    let result = sandbox
        .run_cli(&build_load_args(
            "events",
            "sheet",
            &["--transform", "positive", "--transform", "cents"],
        ))
        .parse_result();
    assert_eq!(
        result["rows"],
        json!({"read": 3, "skipped": 0, "rejected": 0, "written": 2})
    );
    assert_eq!(
        sandbox.read_file("out/events.csv"),
        "id,userId,cents\n3,u3,725\n1,u1,1250\n"
    );
    sandbox
        .run_cli(&build_load_args(
            "events",
            "sheet",
            &["--transform", "cents", "--transform", "positive"],
        ))
        .assert_failure(
            4,
            &[
                "job.yaml, line 15: transform \"positive\"",
                "amount",
                "\"userId\" VARCHAR",
            ],
        );
}

#[test]
fn empty_result_replaces_named_file() {
    let sandbox = create_job_sandbox();
    sandbox.write_file("out/events.csv", "old");
    sandbox
        .run_cli(&build_load_args(
            "events",
            "sheet",
            &["--sql", "FROM src WHERE id > 9"],
        ))
        .assert_success();
    assert_eq!(sandbox.read_file("out/events.csv"), "id,user_id,amount\n");
}

#[test]
fn overrides_and_variables_are_interpolated_once() {
    let sandbox = create_job_sandbox().with_env("DIRECTORY", "a{{b}}");
    sandbox.write_file("a{{b}}/2026-07-01.txt", "7|x\n8|y\n");
    let overrides = [
        ["--source-set", "path=${DIRECTORY}/{{ ds }}.txt"],
        ["--source-set", "format_options.header=false"],
        ["--source-set", "format_options.delimiter=|"],
        ["--target-set", "path=out/{{ name }}.csv"],
        ["--var", "name=$x"],
        ["--logical-date", "2026-07-01"],
    ];
    sandbox
        .run_cli(&build_load_args(
            "events",
            "sheet",
            overrides.as_flattened(),
        ))
        .assert_success();
    assert_eq!(
        sandbox.read_file("out/$x.csv"),
        "column0,column1\n7,x\n8,y\n"
    );

    let params = json!({"config": "job.yaml", "source": "events", "target": "sheet", "dry_run": true,
        "source_set": {"path": "a{{b}}/2026-07-01.txt", "format_options": {"delimiter": "|", "header": false}}});
    assert_eq!(
        sandbox
            .load_with_params(&sandbox.resolve_path(""), &params)
            .parse_result()["rows"]["read"],
        2
    );
    sandbox
        .run_cli(&build_load_args(
            "events",
            "sheet",
            &["--source-set", "path=${UNSET}"],
        ))
        .assert_failure(2, &["source_set", "UNSET"]);
}

#[test]
fn missing_source_is_skipped_unless_fail_on_missing_is_set() {
    let sandbox = create_job_sandbox();
    let run = sandbox
        .run_cli(&build_load_args("absent", "sheet", &[]))
        .assert_stderr_contains(&["warning: the source has no data"]);
    assert_eq!(run.parse_result()["skipped"], true);
    assert!(!sandbox.resolve_path("out").exists());
    sandbox
        .run_cli(&build_load_args(
            "absent",
            "sheet",
            &["--source-set", "fail_on_missing=true"],
        ))
        .assert_failure(2, &["does not exist"]);
    sandbox
        .run_cli(&build_load_args("absent", "sheet", &["--skip-on-empty"]))
        .assert_failure(99, &["nothing to do"]);
}

#[test]
fn errors_include_line_number() {
    for (old, new, fragments) in [
        (
            "format: csv\n    format_o",
            "fromat: csv\n    format_o",
            &["line 7", "sources.events.fromat", "did you mean \"format\""][..],
        ),
        (
            "header: true",
            "heder: true",
            &["line 8", "did you mean \"header\""],
        ),
        (
            "mode: replace",
            "mode: merge",
            &["line 11", "mode must be one of"],
        ),
        (
            "kind: filter",
            "kind: where",
            &["line 15", "sql, filter, rename, cast"],
        ),
        (
            "where: \"amount > 0\"",
            "where: \"amount >\"",
            &["line 15", "Parser Error"],
        ),
        (
            "{cents: INTEGER}",
            "[cents]",
            &["line 21", "must be a mapping"],
        ),
        (
            "  absent: {kind: local",
            "  absent: {kind: s3",
            &["line 9", "path must be s3://"],
        ),
        ("  absent:", "  events:", &["line 9", "given twice"]),
        ("name: nightly", "name: [nightly", &["not valid YAML"]),
    ] {
        assert!(JOB.contains(old), "{old}");
        Sandbox::with_file("job.yaml", JOB.replace(old, new))
            .run_cli(&["validate", "-c", "job.yaml"])
            .assert_failure(2, fragments);
    }
    create_job_sandbox()
        .run_cli(&["load", "-c", "job.yaml"])
        .assert_failure(2, &["several sources: events, absent", "--source"]);
    create_job_sandbox()
        .run_cli(&build_load_args("events", "archiv", &[]))
        .assert_failure(2, &["did you mean \"archive\""]);
}

#[test]
fn validate_neither_needs_nor_prints_credentials() {
    let job = json!({
        "sources": {"web": {"path": "https://user:MARKER@reports.example/{{ ds }}.csv?token=MARKER", "headers": {"X-Key": "MARKER"}}},
        "targets": {"a": {"kind": "s3", "path": "s3://lake/a.csv", "access_key_id": "MARKER", "secret_access_key": "${SECRET}"},
                    "b": {"path": "az://lake/{{ params.team }}/", "conn_id": "blob"}},
    });
    let sandbox = Sandbox::with_file("job.json", job.to_string()).with_env("SECRET", "MARKER");
    let run = sandbox
        .run_cli(&["validate", "-c", "job.json", "--target", "a", "-L", "debug"])
        .assert_success();
    assert!(
        !run.to_string().contains("MARKER") && run.stdout.contains("s3://lake/a.csv"),
        "{run}"
    );
    assert_eq!(
        sandbox
            .run_cli(&["validate", "-c", "job.json", "--json"])
            .parse_result()["conn_ids"],
        json!(["blob"])
    );
    let invalid_run = sandbox.run_cli(&[
        "validate",
        "-c",
        "job.json",
        "--target",
        "a",
        "--target-set",
        "secret_access_key=[MARKER]",
    ]);
    assert!(
        !invalid_run
            .assert_failure(2, &["must be a string"])
            .stderr
            .contains("MARKER")
    );
}

#[test]
fn schema_has_key_for_every_load_flag() {
    let sandbox = Sandbox::new();
    let schema = sandbox.run_cli(&["schema"]).assert_success().stdout;
    serde_json::from_str::<Value>(&schema).unwrap();
    let help = sandbox.run_cli(&["load", "--help"]).assert_success().stdout;
    let flags: Vec<_> = help
        .lines()
        .filter_map(|line| line.strip_prefix("      --")?.split([' ', '[']).next())
        .collect();
    assert!(flags.len() > 30, "{flags:?}");
    let selector_flags = [
        "params",
        "source",
        "target",
        "transform",
        "source-set",
        "target-set",
    ];
    for key in flags
        .iter()
        .filter(|flag| !selector_flags.contains(flag))
        .map(|flag| flag.replace('-', "_"))
    {
        assert!(
            schema.contains(&format!("\"{key}\": {{"))
                || schema.contains(&format!("\"{key}s\": {{")),
            "{key}"
        );
    }
}

#[test]
fn all_targets_are_staged_before_any_is_published() {
    let job = "sources:\n  inbox:\n    base_path: data\n    paths: [{path: a.csv, target: a}, {path: b.csv, target: b}]\n\
               targets: {a: {path: out/a.csv}, b: {path: out/b.csv}}";
    let sandbox = Sandbox::with_file("job.yaml", job);
    sandbox
        .write_file("data/a.csv", "x,y\n1,2\n")
        .write_file("data/b.csv", "z,w\n1,\"2\n");
    sandbox
        .run_cli(&["load", "-c", "job.yaml"])
        .assert_failure(3, &["b.csv"]);
    assert_eq!(list_files(&sandbox.resolve_path("out")), [""; 0]);

    sandbox.write_file("data/b.csv", "z,w\n1,2\n3,4\n");
    let result = sandbox.run_cli(&["load", "-c", "job.yaml"]).parse_result();
    assert_eq!(
        (
            &result["rows"]["written"],
            &result["targets"]["b"]["rows"]["written"]
        ),
        (&json!(3), &json!(2))
    );
    assert_eq!(sandbox.read_file("out/a.csv"), "x,y\n1,2\n");
    sandbox.write_file("job.yaml", job.replace("out/b.csv", "out/a.csv"));
    sandbox
        .run_cli(&["load", "-c", "job.yaml"])
        .assert_failure(2, &["line 4", "both write"]);
}

#[test]
fn examples_run_with_command_on_their_first_line() {
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    let sandbox = Sandbox::new();
    for directory in ["examples", "sql"] {
        std::os::unix::fs::symlink(project.join(directory), sandbox.resolve_path(directory))
            .unwrap();
    }
    let examples: Vec<_> = list_files(&project.join("examples"))
        .into_iter()
        .filter(|name| name.ends_with(".yaml") && !name.contains('/'))
        .collect();
    assert!(examples.len() >= 3);
    for name in examples {
        let text = sandbox.read_file(&format!("examples/{name}"));
        let command: Vec<_> = text.lines().next().unwrap().split(' ').skip(2).collect();
        assert!(
            sandbox.run_cli(&command).parse_result()["rows"]["written"].as_u64() > Some(0),
            "{name}"
        );
    }
}

#[test]
fn common_mistakes_have_specific_errors() {
    let sandbox = create_job_sandbox().with_env("SECRET", "MARKER");
    let assert_rejected = |flags: &[&str], fragments: &[&str]| {
        sandbox
            .run_cli(&[&["load", "data"], flags].concat())
            .assert_failure(2, fragments);
    };
    assert_rejected(&["--dest", "out.parquet"], &["dest_file"]);
    assert_rejected(&["--dest-file", "out.ods"], &["would hold jsonl"]);
    assert_rejected(&["--dest", "s3:/lake/acme"], &["lacks a slash"]);
    assert_rejected(
        &["--dest", "out", "--rejects", "out/data.json"],
        &["written twice"],
    );
    assert_rejected(&["--dest", "out", "--sql", "sql/acme.sql"], &["sql_file"]);
    assert_rejected(
        &["--dest", "out", "--shard", "1/2", "--unique", "id"],
        &["one shard"],
    );
    assert_rejected(&["job.yaml", "--dest", "out"], &["-c job.yaml"]);
    sandbox
        .run_cli(&build_load_args(
            "events",
            "archive",
            &["--dest-file", "out.csv"],
        ))
        .assert_failure(2, &["would hold parquet"]);
    assert!(
        sandbox
            .run_cli(&build_load_args("events", "sheet", &["--dest", "-"]))
            .assert_success()
            .stdout
            .starts_with("id,user_id")
    );

    let upstream_params = json!({"config": "job.yaml", "source": "events", "target": "sheet", "source_set": {"path": "${SECRET}.csv"}});
    assert!(
        !sandbox
            .load_with_params(&sandbox.resolve_path(""), &upstream_params)
            .assert_success()
            .stderr
            .contains("MARKER")
    );
}

#[test]
fn sql_transform_keeps_source_placeholder_in_string_literal() {
    let job = r#"
sources:
  tags: {kind: local, path: tags.csv}
targets:
  out: {kind: local, path: out.csv}
transforms:
  literal:
    - kind: sql
      sql: "SELECT * FROM <source> /* it's <source> */ WHERE tag = '<source>'"
"#;
    let sandbox = Sandbox::with_file("job.yaml", job);
    sandbox.write_file("tags.csv", "id,tag\n1,src\n2,<source>\n");
    sandbox
        .run_cli(&[
            "load",
            "-c",
            "job.yaml",
            "--source",
            "tags",
            "--target",
            "out",
            "--transform",
            "literal",
        ])
        .assert_success();
    assert_eq!(sandbox.read_file("out.csv"), "id,tag\n2,<source>\n");
}
