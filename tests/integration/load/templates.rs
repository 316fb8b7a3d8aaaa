//! Templates in flags, SQL files and job files.

use insta::assert_snapshot;
use serde_json::json;

use super::{COSTS_CSV, PEOPLE_CSV, run_load};
use crate::support::Sandbox;

#[test]
fn templates_render_flags_and_airflow_context() {
    let sandbox =
        Sandbox::with_file("in.csv", COSTS_CSV).with_env("AIRFLOW_CTX_DAG_RUN_ID", "manual_1");
    let sql = "SELECT '{{ ds }} {{ ts_nodash }} {{ run_id }} {{ params.a }} {{ b }}' AS text";
    sandbox.write_file("q.sql", sql);
    let flags = [
        "--logical-date=2026-07-01T06:00:00Z",
        "--var=a=1",
        "--var=b={{ ds }}",
        "--filename={{ ds_nodash }}.json",
    ];
    run_load(&sandbox, &[&["--sql-file", "q.sql"], &flags[..]].concat()).assert_success();
    assert_eq!(
        sandbox.read_file("out/20260701.json"),
        "{\"text\":\"2026-07-01 20260701T060000 manual_1 1 {{ ds }}\"}\n"
    );
    assert_snapshot!(run_load(&sandbox, &["--sql", "SELECT {{ params.limit }}"]), @r"
    exit 2
    --- stderr
    error: sql, line 1: params.limit is undefined
    hint: --var NAME=VALUE sets NAME and params.NAME; --logical-date sets ds, ds_nodash, ts and ts_nodash
    ");
}

#[test]
fn params_file_names_and_cells_are_not_rendered() {
    let sandbox = Sandbox::with_file("in/{{ a }}.csv", "text\n{{ b }}\n");
    let params = json!({"input_paths": "in", "input_format": "csv", "dest": "-", "sql": "SELECT *, '{{ c }}' AS c FROM src"});
    assert_eq!(
        sandbox
            .load_with_params(&sandbox.resolve_path(""), &params)
            .parse_rows(),
        [json!({"text": "{{ b }}", "c": "{{ c }}"})]
    );
}

#[test]
fn job_file_renders_a_template_when_its_key_resembles_a_secret() {
    let job = "sources: {people: {path: in.csv}}\n\
               transforms: {names: [{kind: rename, mapping: {date_key: 'k_{{ ds_nodash }}'}}]}";
    let sandbox = Sandbox::with_file("job.yaml", job);
    sandbox.write_file("in.csv", PEOPLE_CSV);
    let run = sandbox.run_cli(&[
        "load",
        "-c",
        "job.yaml",
        "--transform=names",
        "--logical-date=2026-07-01",
        "--dest=-",
    ]);
    assert_eq!(
        run.parse_rows()[0],
        json!({"name": "o'hara", "k_20260701": 1})
    );
}

#[test]
fn template_variable_stays_text_in_every_sql_setting() {
    let job = r#"
sources: {people: {path: in.csv}}
transforms:
  select: [{kind: sql, sql: "FROM <source> WHERE name = '{{ name }}'"}]
  filter: [{kind: filter, where: "name = '{{ name }}'"}]
settings: {check: "name = '{{ name }}'"}
"#;
    let sandbox = Sandbox::with_file("job.yaml", job);
    sandbox.write_file("in.csv", PEOPLE_CSV);
    sandbox.write_file(
        "sql/query.sql",
        "FROM src WHERE name = '{% include \"name.sql\" %}'",
    );
    sandbox.write_file("sql/name.sql", "{{ params.name }}");
    for flags in [
        &[
            "in.csv",
            "--sql=FROM src WHERE name = '{{ name }}'",
            "--check=name = '{{ name }}'",
        ][..],
        &[
            "in.csv",
            r#"--sql=FROM src WHERE name = '{{ name | replace("'", "''") }}'"#,
        ],
        &["in.csv", "--sql-file=sql/query.sql"],
        &["--config=job.yaml", "--transform=select"],
        &["--config=job.yaml", "--transform=filter"],
    ] {
        let run = sandbox.run_cli(&[&["load", "--dest=-", "--var=name=o'hara"], flags].concat());
        assert_eq!(
            run.parse_rows(),
            [json!({"name": "o'hara", "date_key": 1})],
            "{flags:?}"
        );
    }
}
