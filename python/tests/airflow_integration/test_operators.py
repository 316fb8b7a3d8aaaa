"""The operators' validation and templating, each tested by rendering and executing one task."""

import copy
import json
import logging
import os
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import psutil
import pytest
from airflow import DAG
from dag_runner import get_dags_directory
from servers import ACCESS_KEY, SECRET_KEY

from tablefile_cli.airflow import (
    TableFileError,
    TableFileInfrastructureError,
    TableFileMergeOperator,
    TableFileOperator,
    TableFileReadError,
    TableFileToS3Operator,
    TableFileValidationError,
    lineage,
)
from tablefile_cli.airflow.compat import AirflowFailException, AirflowSkipException

SPECIAL_TEXT = 'it\'s "special": $(touch made) `id` $HOME {{ ds }}\n;.sh'


@pytest.fixture(autouse=True)
def prepare_working_directory(tmp_path, monkeypatch, endpoint):
    monkeypatch.chdir(tmp_path)
    # Outside a task runner, Airflow 3 does not look in its database.
    extra = {"endpoint_url": endpoint, "region_name": "us-east-1"}
    monkeypatch.setenv(
        "AIRFLOW_CONN_LAKE",
        json.dumps({"conn_type": "aws", "login": ACCESS_KEY, "password": SECRET_KEY, "extra": extra}),
    )
    Path("sales.csv").write_text("dt,amount\n2026-07-01,5\n")


def create_dag(native=False):
    dag = DAG("rules", schedule=None, render_template_as_native_obj=native)
    dag.fileloc = str(Path.cwd() / "rules.py")
    return dag


def create_s3_operator(native=False, **keys):
    job = {"aws_conn_id": "lake", "input_paths": ["sales.csv"], "input_format": "csv", "partition_by": "dt"}
    dest = {"dest_bucket": "lake", "dest_prefix": "rules", "filename": "data.json"}
    return TableFileToS3Operator(task_id="task", dag=create_dag(native), **{**job, **dest, **keys})


def execute_operator(operator, **values):
    context = {"ds": "2026-07-31", "nothing": None, "blank": "", **values}
    operator.render_template_fields(context)
    return operator.execute(context)


@pytest.mark.parametrize(
    "keys",
    [
        {"sql": "FROM src", "sql_file": "q.sql"},
        {"input_paths": None},
        {"filename": None},
        {"input_format": "XLSX"},
        {"partition_by": "rows"},
        {"partition_by": "my day"},
        {"fail_on_empty": "False"},
    ],
)
def test_invalid_argument_is_rejected_at_dag_parse(keys):
    with pytest.raises(TableFileValidationError, match=next(iter(keys))):
        create_s3_operator(**keys)


@pytest.mark.parametrize("key", ["sql", "sql_file", "read_options", "filename_pattern", "filename", "input_paths"])
def test_field_must_not_render_to_none(key):
    assigned_later = create_s3_operator(native=True)
    setattr(assigned_later, key, "{{ nothing }}")
    for operator in [create_s3_operator(native=True, **{key: "{{ nothing }}"}), copy.deepcopy(assigned_later)]:
        with pytest.raises(TableFileValidationError, match=f"{key} was set, but rendered to None"):
            execute_operator(operator)


def test_none_argument_is_unset_and_source_label_may_render_to_none():
    unset = dict.fromkeys(["sql", "sql_file", "read_options", "filename_pattern"])
    assert execute_operator(create_s3_operator(native=True, source="{{ nothing }}", **unset))["rows"]["written"] == 1


@pytest.mark.parametrize(
    "key", ["sql", "sql_file", "filename_pattern", "dest_bucket", "dest_prefix", "filename", "input_paths"]
)
def test_field_must_not_render_blank(key):
    with pytest.raises(TableFileValidationError, match=key):
        execute_operator(create_s3_operator(**{key: "{{ blank }}"}))


def test_input_prefix_must_not_render_to_bucket_root():
    with pytest.raises(TableFileValidationError, match="whole bucket"):
        execute_operator(create_s3_operator(input_paths="s3://inbox/{{ blank }}"))


def test_sql_file_is_found_beside_dag_and_rendered_once(store, monkeypatch):
    Path("my query.txt").write_text("\ufeffSELECT dt, '{{ ds }}' AS day, $text${{ special }}$text$ AS special FROM src")
    operator = create_s3_operator(
        sql_file="{{ name }}.txt", input_paths=[Path("sales.csv").absolute()], dest_prefix="once"
    )
    monkeypatch.chdir(get_dags_directory())
    execute_operator(operator, name="my query", special=SPECIAL_TEXT)
    assert list(store.read_rows("once/").values()) == [
        [{"dt": "2026-07-01", "day": "2026-07-31", "special": SPECIAL_TEXT}]
    ]
    assert operator.sql is None


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("absent.sql", "", "cannot be read"),
        ("q.sql ", "FROM src", "cannot be read"),
        ("q.sql", "{% if false %}FROM src{% endif %} ", "blank query"),
        ("q.sql", "FROM {{ unknown }}", "'unknown' is undefined"),
        ("/absent/q.sql", "", "is not a file"),
    ],
)
def test_invalid_sql_file_error_names_path(path, text, message):
    Path("q.sql").write_text(text)
    with pytest.raises(TableFileValidationError, match=f"sql_file {path!r} .*{message}"):
        execute_operator(create_s3_operator(sql_file=path))


def test_late_row_fails_unless_shrinking_is_allowed():
    Path("day.csv").write_text("dt,amount\n" + "2026-07-01,1\n" * 3)
    Path("late.csv").write_text("dt,amount\n2026-07-01,1\n2026-07-02,1\n")
    execute_operator(create_s3_operator(input_paths=["day.csv"], dest_prefix="late"))
    with pytest.raises(TableFileValidationError, match="allow_shrink"):
        execute_operator(create_s3_operator(input_paths=["late.csv"], dest_prefix="late"))
    result = execute_operator(create_s3_operator(input_paths=["late.csv"], dest_prefix="late", allow_shrink=True))
    assert [partition["dt"] for partition in result["replaced_partitions"]] == ["2026-07-01"]


def test_sync_takes_its_arguments_and_rejects_run_date_in_sql():
    def execute_sync(**keys):
        job = {"input_paths": "sales.csv", "dest": "out", "partition_by": "dt", "mode": "sync"}
        return execute_operator(TableFileOperator(task_id="task", dag=create_dag(), **job, **keys))

    assert execute_sync(state="state.json", latest_by="max(dt)", reload="{{ false }}")["rows"]["written"] == 1
    assert len(execute_sync(options={"state": "state.json"}, forget="sales.csv")["deleted_partitions"]) == 1
    Path("dated.sql").write_text("SELECT *, '{{ ds }}' AS loaded FROM src")
    for keys in [{"sql": "SELECT *, '{{ ds }}' AS loaded FROM src"}, {"sql_file": "dated.sql"}]:
        with pytest.raises(TableFileValidationError, match="filename_columns"):
            execute_sync(state="state.json", **keys)


def test_task_is_skipped_when_source_of_job_file_has_no_files():
    Path("job.yaml").write_text("sources: {a: {path: mistyped.csv}}\ntargets: {b: {path: out/}}\n")
    with pytest.raises(AirflowSkipException, match="mistyped.csv"):
        execute_operator(TableFileOperator(task_id="task", dag=create_dag(), config="job.yaml"))


def test_contract_is_found_beside_dag(store, monkeypatch):
    Path("sales.yaml").write_text("{version: 1, columns: [{name: dt, type: DATE}], extra_columns: ignore}")
    inputs = [Path("sales.csv").absolute()]
    operator = create_s3_operator(contract="{{ name }}.yaml", input_paths=inputs, dest_prefix="contract")
    monkeypatch.chdir(get_dags_directory())
    execute_operator(operator, name="sales")
    assert list(store.read_rows("contract/").values()) == [[{"dt": "2026-07-01"}]]


@pytest.mark.parametrize("path_type", [str, Path])
def test_sql_file_accepts_absolute_path(path_type, tmp_path_factory):
    path = tmp_path_factory.mktemp("elsewhere") / "q.sql"
    path.write_text("FROM src UNION ALL FROM src")
    assert execute_operator(create_s3_operator(sql_file=path_type(path)))["rows"]["written"] == 2


@pytest.mark.parametrize("paths", [["sales.csv"], []])
def test_list_rendered_as_text_is_rejected_with_hint(paths):
    with pytest.raises(TableFileValidationError, match=r"upstream\.output"):
        execute_operator(create_s3_operator(input_paths="{{ paths }}"), paths=paths)


def create_job_file_operator(text, **keys):
    Path("jobs").mkdir(exist_ok=True)
    Path("jobs/job.yaml").write_text(text)
    return TableFileOperator(task_id="task", dag=create_dag(), config="jobs/job.yaml", **keys)


def test_job_file_paths_are_relative_to_its_directory_unless_cwd_is_set():
    text = "{sources: {a: {path: sales.csv}}, targets: {b: {path: out.csv}}, settings: {sql_file: q.sql}}"
    operator = create_job_file_operator(text)
    Path("jobs/sales.csv").write_text("dt,amount\n2026-07-01,8\n")
    for directory in [".", "jobs"]:
        Path(directory, "q.sql").write_text("SELECT amount FROM src")
    execute_operator(operator, params={"unused": {Path("no JSON")}})
    execute_operator(create_job_file_operator(text, cwd=str(Path.cwd())))
    assert [Path(path).read_text() for path in ["jobs/out.csv", "out.csv"]] == ["amount\n8\n", "amount\n5\n"]


def test_unknown_job_file_connection_fails_only_when_used():
    text = """
sources:
  good: {path: "s3://inbox/acme/", conn_id: lake}
  bad: {path: "s3://inbox/acme/", conn_id: lkae}
targets:
  out: {path: out.csv}
"""
    assert execute_operator(create_job_file_operator(text, source="good"))["rows"]["written"] > 0
    with pytest.raises(TableFileValidationError, match=r'"lkae", but Airflow has no such connection$'):
        execute_operator(create_job_file_operator(text, source="bad"))


def test_glob_and_dest_file_declare_assets(tmp_path):
    keys = {"glob": f"{tmp_path}/s*.csv", "dest_file": f"{tmp_path}/out/{{{{ ds }}}}.csv"}
    operator = TableFileOperator(task_id="task", dag=create_dag(), **keys)
    execute_operator(operator)
    assert Path("out/2026-07-31.csv").read_text() == Path("sales.csv").read_text()
    assert [asset.uri for asset in operator.inlets + operator.outlets] == [
        f"file://{tmp_path}",
        f"file://{tmp_path}/out",
    ]


def test_explicit_outlets_are_kept_when_nothing_is_written():
    explicit_outlets = create_s3_operator().outlets
    operator = create_s3_operator(sql="FROM src LIMIT 0", outlets=explicit_outlets)
    assert execute_operator(operator)["partitions"] == []
    assert [asset.uri for asset in operator.outlets] == ["s3://lake/rules"]


def test_sql_file_must_render_to_text():
    Path("q.sql").write_text("{{ [1] }}")
    with pytest.raises(TableFileValidationError, match="rendered to a list"):
        execute_operator(create_s3_operator(native=True, sql_file="q.sql"))


def test_special_characters_are_passed_unchanged_or_rejected(store):
    Path("q.sql").write_text("dt,amount\n2026-07-01,5\n")
    prefix = "it's $(touch made); a.sh"
    keys = {
        "input_paths": ("q.sql",),
        "source": "{{ special }}",
        "sql": "FROM src -- see q.sql",
        "filename": "$HOME.bash",
    }
    execute_operator(create_s3_operator(dest_prefix=prefix, **keys), special=SPECIAL_TEXT)
    assert list(store.read_rows(prefix)) == [f"s3://lake/{prefix}/dt=2026-07-01/$HOME.bash"]
    with pytest.raises(TableFileValidationError, match="dest_prefix may not contain"):
        execute_operator(create_s3_operator(dest_prefix="{{ special }}"), special=SPECIAL_TEXT)
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("keys", "error_type", "text"),
    [
        ({"aws_conn_id": "lkae"}, TableFileValidationError, "no such connection"),
        ({"options": {"sql": "FROM src"}}, TableFileValidationError, "move it out of options"),
        ({"sql": "FROM src LIMIT 0", "fail_on_empty": True}, TableFileValidationError, "fail_on_empty"),
        ({"input_format": "xlsx"}, TableFileReadError, "sales.csv"),
        ({"read_options": {"shete": "x"}}, TableFileReadError, "shete"),
        ({"sql": "SELECT absent FROM src"}, TableFileError, "absent"),
    ],
)
def test_operator_raises_error_type_of_failure(keys, error_type, text):
    with pytest.raises(error_type, match=text) as error_info:
        execute_operator(create_s3_operator(**keys))
    assert isinstance(error_info.value, TableFileValidationError) == (error_type is TableFileValidationError)
    assert isinstance(error_info.value, TableFileReadError) == (error_type is TableFileReadError)
    assert isinstance(error_info.value, AirflowFailException) == ("aws_conn_id" not in keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"input_paths": ["late.csv"]},
        {"input_paths": ["s3://inbox/late.csv"]},
        {"input_paths": "s3://inbox/late/"},
        {"input_paths": ".", "filename_pattern": "late"},
        {"input_paths": "s3://inbox/late/", "state": "state.json", "mode": "append", "fail_on_empty": True},
    ],
)
def test_missing_input_is_retried(keys):
    with pytest.raises(TableFileValidationError) as error_info:
        execute_operator(create_s3_operator(**keys))
    assert not isinstance(error_info.value, AirflowFailException)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({"input_paths": "s3://inbox/late/"}, "hint: skip_on_empty=True "),
        ({"input_paths": "s*.csv"}, "use glob for wildcards"),
        ({"read_options": {"types": {"dt": "INTEGER"}}}, 'options["rejects"] sets'),
        ({"options": {"limits": {"columns": 1}}}, 'options={"limits": {"columns": N}}'),
    ],
)
def test_hint_names_argument_of_operator(keys, text):
    with pytest.raises(TableFileError) as error_info:
        execute_operator(create_s3_operator(**keys))
    assert text in str(error_info.value) and "--" not in error_info.value.hint


def test_permanent_error_keeps_location():
    with pytest.raises(AirflowFailException) as error_info:
        execute_operator(create_s3_operator(read_options={"types": {"dt": "INTEGER"}}))
    assert (Path(error_info.value.file).name, error_info.value.row) == ("sales.csv", 2)


def test_run_without_logical_date_uses_its_trigger_time():
    text = "{sources: {a: {path: ../sales.csv}}, targets: {b: {path: '{{ ts_nodash }}.csv'}}}"
    operator = create_job_file_operator(text, sql="SELECT '{{ ds }} {{ ts }}' AS day")
    operator.get_env = lambda _: dict(os.environ)
    context = {"dag_run": SimpleNamespace(run_after=datetime.fromisoformat("2026-08-01T01:02:03+03:00"))}
    operator.render_template_fields(context)
    operator.execute(context)
    assert Path("jobs/20260731T220203.csv").read_text() == "day\n2026-07-31 2026-07-31T22:02:03+00:00\n"


def test_s3_operator_takes_every_argument_of_python_operator(store):
    Path("sales.sql").write_text("SELECT CAST(dt AS DATE) AS dt, amount FROM src")
    for name in ["Sales.csv", "other.csv"]:
        store.put_input(f"arguments/{name}", "dt;amount\n2026-07-03;5\n")
    operator = TableFileToS3Operator(
        task_id="parse",
        dag=create_dag(),
        source="sales",
        aws_conn_id="lake",
        input_paths="s3://inbox/arguments/",
        filename_pattern=r"^Sales.*\.csv$",
        input_format="csv",
        read_options={"delim": ";", "header": True},
        sql=None,
        sql_file="sales.sql",
        partition_by="dt",
        dest_bucket="lake",
        dest_prefix="arguments",
        filename="data_{{ ds }}.json",
        fail_on_empty=False,
    )
    result = execute_operator(operator)
    path = "s3://lake/arguments/dt=2026-07-03/data_2026-07-31.json"
    assert result["partitions"] == [{"dt": "2026-07-03", "path": path, "rows": 1}]
    assert result["source_files"] == ["s3://inbox/arguments/Sales.csv"]


def test_s3_operator_takes_glob_for_partial_prefix(store):
    for day in ["07-01", "07-02", "08-01"]:
        store.put_input(f"days/dt=2026-{day}/a.csv", f"dt\n2026-{day}\n")
    operator = create_s3_operator(input_paths=None, glob="s3://inbox/days/dt=2026-07*/*", dest_prefix="days")
    assert [partition["dt"] for partition in execute_operator(operator)["partitions"]] == ["2026-07-01", "2026-07-02"]


def test_access_denied_raises_infrastructure_error(monkeypatch, endpoint):
    monkeypatch.setenv(
        "AIRFLOW_CONN_STALE", f"aws://{ACCESS_KEY}:an-old-secret@/?{urlencode({'endpoint_url': endpoint})}"
    )
    with pytest.raises(TableFileInfrastructureError) as error_info:
        execute_operator(create_s3_operator(aws_conn_id="stale"))
    assert "an-old-secret" not in str(error_info.value)
    assert not isinstance(error_info.value, AirflowFailException)


def test_undefined_aws_default_uses_default_chain(endpoint):
    env = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY, "AWS_ENDPOINT_URL": endpoint}
    assert execute_operator(create_s3_operator(aws_conn_id="aws_default", env=env))["rows"]["written"] == 1


def test_log_is_streamed_and_on_kill_stops_binary(monkeypatch):
    slow = "SELECT max(dt) AS dt, sum(hash(i)) AS total FROM src, range(3_000_000_000) AS numbers(i)"
    operator = create_s3_operator(sql=slow, env={"RUST_LOG": "debug"}, options={"threads": 1})
    commands = []

    class KillOnceReading(logging.Handler):
        def emit(self, record):
            if "data rows" in record.getMessage():
                commands.extend(child.cmdline() for child in psutil.Process().children() if child.name() == "tablefile")
                operator.on_kill()

    log = logging.Logger("task")
    log.addHandler(KillOnceReading())
    monkeypatch.setattr(TableFileToS3Operator, "log", log)
    with pytest.raises(TableFileInfrastructureError, match="stopped by a signal"):
        execute_operator(operator)
    assert [command[1:] for command in commands] == [["load", "--params", "-"]]


def test_merge_fails_when_shard_types_differ():
    Path("more.csv").write_text("dt,amount\n2026-07-01,many\n")
    results = [
        execute_operator(
            TableFileOperator(task_id="task", dag=create_dag(), input_paths=[path], shard=shard, dest="out")
        )
        for path, shard in [("sales.csv", "1/2"), ("more.csv", "2/2")]
    ]
    with pytest.raises(TableFileValidationError, match="amount"):
        execute_operator(TableFileMergeOperator(task_id="task", dag=create_dag(), results=results))


def list_dataset_ids(datasets):
    return [(dataset.namespace, dataset.name) for dataset in datasets]


def test_openlineage_reports_directories():
    keys = {"input_paths": "s3://inbox/acme/", "input_format": "xlsx", "partition_by": "Date"}
    operator = create_s3_operator(dest_prefix="/lineage//acme/", **keys)
    before = operator.get_openlineage_facets_on_start()
    execute_operator(operator)
    for facets in [before, operator.get_openlineage_facets_on_complete(None)]:
        assert (list_dataset_ids(facets.inputs), list_dataset_ids(facets.outputs)) == (
            [("s3://inbox", "acme")],
            [("s3://lake", "lineage/acme")],
        )


def test_table_lineage_excludes_credentials():
    facets = lineage.build_result_lineage(
        {"table": "public.sales"}, "postgres://user:password@db.example:5432/shop?password=p"
    )
    assert list_dataset_ids(facets.outputs) == [("postgres://db.example:5432", "public.sales")]


@pytest.mark.parametrize(
    ("location", "uris"),
    [
        ("s3://lake/acme/{{ ds }}/", ["s3://lake/acme"]),
        ("s3://lake/acme/dt=2026-07-01", ["s3://lake/acme"]),
        ("s3://{{ var.value.bucket }}/acme", []),
        ("s3://lake/отчёт", ["s3://lake/%D0%BE%D1%82%D1%87%D1%91%D1%82"]),
        ("https://user:password@files.example/a.csv?token=1", ["https://files.example/a.csv"]),
        ("/data/acme/", ["file:///data/acme"]),
        ("acme/", []),
    ],
)
def test_asset_uri_is_static_prefix_of_location(location, uris):
    operator = TableFileOperator(task_id="task", input_paths=location, dest=location)
    assert [asset.uri for asset in operator.inlets] == [asset.uri for asset in operator.outlets] == uris


def test_outlets_are_empty_when_disabled_or_dry_run():
    assert create_s3_operator(outlets=[]).outlets == create_s3_operator(options={"dry_run": True}).outlets == []
