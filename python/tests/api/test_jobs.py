"""Jobs and actions as dataloader-util's SDK runs them."""

import datetime
import http.server
import json
import pickle
import sys
import threading
import types
from pathlib import Path

import pytest

from tablefile_cli import ConfigError, DataloaderError, run_action, run_job

JOB = {
    "sources": {"events": {"kind": "local", "path": "absent/*.csv", "format": "csv"}},
    "targets": {"archive": {"kind": "local", "path": "out.csv", "format": "csv", "mode": "replace"}},
    "transforms": {"large": [{"kind": "sql", "sql": "SELECT * FROM <source> WHERE amount > 2"}]},
}


@pytest.fixture(name="trino")
def start_trino_stub():
    """Answers every statement with 25 rows, and records the statements."""
    columns = [{"name": "n", "type": "bigint"}, {"name": "day", "type": "date"}]
    page = json.dumps({"columns": columns, "data": [[index, "2026-07-01"] for index in range(25)]}).encode()
    statements = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            statements.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        connection = {"kind": "trino", "host": "127.0.0.1", "port": server.server_port, "user": "etl"}
        action = {"kind": "trino_query", "connection": connection, "query": "SELECT ?", "params": ["a"]}
        yield types.SimpleNamespace(job={"actions": {"sample": action}}, port=server.server_port, statements=statements)
        server.shutdown()


@pytest.mark.parametrize("is_file", [True, False])
def test_run_job_result_is_dict_with_attributes(is_file):
    Path("job.json").write_text(json.dumps(JOB))
    config = "job.json" if is_file else JOB
    names = {"source_name": "events", "target_name": "archive", "transform_names": ["large"]}
    result = run_job(config, **names, source_overrides={"path": "sales.*"})
    assert (result.write_result.rows, result.skipped, result["skipped"], result.warnings) == (1, False, False, [])
    assert json.loads(json.dumps(result)) == result == pickle.loads(pickle.dumps(result))
    assert not hasattr(result, "absent")
    result = run_job(config, **names)
    assert (result.write_result.rows, result.skipped) == (0, True)


def test_overrides_get_environment_variables_and_no_templates(monkeypatch):
    monkeypatch.setenv("STEM", "sales")
    Path("sales.csv").rename("sales{{ 1 }}.csv")
    assert run_job(JOB, source_overrides={"path": "${STEM}{{ 1 }}.csv"}).write_result.rows == 3
    assert run_job(JOB, source_set={"path": "${STEM}{{ 1 }}.csv"}).skipped
    with pytest.raises(ConfigError, match="UNSET_STEM"):
        run_job(JOB, source_overrides={"path": "${UNSET_STEM}.csv"})


@pytest.mark.parametrize(
    ("config", "keys"),
    [({"sourcs": {}}, {}), (5, {}), (JOB, {"skip_on_empty": True}), (JOB, {"temp_dir": "/proc/absent"})],
)
def test_base_exception_catches_every_failure(config, keys):
    with pytest.raises(DataloaderError):
        run_job(config, source_overrides={"path": "sales.csv"}, sql="FROM src LIMIT 0", **keys)


def test_run_action_returns_first_rows_or_all_rows(trino):
    first = run_action(trino.job, action_name="sample")
    assert (first.returned_rows, len(first.rows), first.rows[0]) == (25, 20, ["0", "2026-07-01"])
    expected = [(index, datetime.date(2026, 7, 1)) for index in range(25)]
    assert run_action(trino.job, all_rows=True).rows == expected
    assert run_action(trino.job, into="polars").rows() == expected
    assert run_action(trino.job, into="pandas")["n"].tolist() == list(range(25))


def test_action_parameters_are_never_interpolated(trino, monkeypatch):
    monkeypatch.setenv("SECRET", "planted-marker")
    run_action(trino.job, action_overrides={"params": ["${SECRET}"]})
    assert "${SECRET}" in trino.statements[-1] and "planted-marker" not in trino.statements[-1]


@pytest.mark.parametrize("is_file", [True, False])
def test_connection_comes_from_airflow_when_it_is_imported(trino, monkeypatch, is_file):
    connection = json.dumps({"conn_type": "trino", "host": "127.0.0.1", "port": trino.port, "login": "etl"})
    job = {"actions": {"sample": {"kind": "trino_query", "conn_id": "lake", "query": "SELECT 1"}}}
    Path("job.json").write_text(json.dumps(job))
    config = "job.json" if is_file else job
    with pytest.raises(ConfigError, match="AIRFLOW_CONN_LAKE"):
        run_action(config)
    stub = types.SimpleNamespace(export_connection={"lake": {"AIRFLOW_CONN_LAKE": connection}}.get)
    for name in ["airflow", "tablefile_cli.airflow", "tablefile_cli.airflow.connections"]:
        monkeypatch.setitem(sys.modules, name, stub)
    assert run_action(config).returned_rows == 25


def build_duckdb_job(query):
    run_job({"sources": {"sales": {"path": "sales.csv"}}}, dest="duckdb:sales.duckdb", table="sales", mode="replace")
    return {"actions": {"query": {"kind": "duckdb_query", "connection": {"path": "sales.duckdb"}, "query": query}}}


@pytest.mark.parametrize("into", ["polars", "pandas"])
def test_action_renames_repeated_columns_of_data_frame(into):
    frame = run_action(build_duckdb_job("SELECT 1 AS id, 'b' AS id, 3 AS id_1"), into=into)
    assert {name: frame[name][0] for name in frame.columns} == {"id": 1, "id_2": "b", "id_1": 3}


def test_action_rejects_integer_parameter_that_would_be_rounded():
    job = build_duckdb_job("SELECT ?::HUGEINT")
    for value in [-(2**63), 2**64 - 1, str(2**70 + 1)]:
        assert run_action(job, action_set={"params": [value]}, all_rows=True).rows == [(int(value),)]
    with pytest.raises(ConfigError, match="over 64 bits"):
        run_action(job, action_set={"params": [2**70 + 1]})
