"""The hook on a real lake. The binary runs on the DuckDB library for which the extension is packaged."""

import datetime
import decimal
import json
import os
import site
import sys
from pathlib import Path

import duckdb
import pytest
from airflow import DAG
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers_manager import ProvidersManager
from servers import ACCESS_KEY, SECRET_KEY

from tablefile_cli.airflow import DuckLakeHook, TableFileError, TableFileValidationError


@pytest.fixture(autouse=True)
def install_extensions(tmp_path, monkeypatch):
    (platform,) = duckdb.execute("PRAGMA platform").fetchone()
    directory = tmp_path / "extensions" / f"v{duckdb.__version__}" / platform
    directory.mkdir(parents=True)
    for file in Path(site.getsitepackages()[0]).glob("duckdb_extension_*/extensions/*/*.duckdb_extension"):
        (directory / file.name).symlink_to(file)
    monkeypatch.setenv("TABLEFILE_EXTENSION_DIR", str(tmp_path / "extensions"))
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ["TABLEFILE_TEST_DUCKDB_1_5"])
    extra = {"engine": "duckdb", "storage_type": "local", "local_data_path": f"{tmp_path}/data", "threads": "many"}
    connection = {"conn_type": "ducklake", "host": f"{tmp_path}/lake.db", "extra": extra}
    monkeypatch.setenv("AIRFLOW_CONN_DUCKLAKE_DEFAULT", json.dumps(connection))


def test_provider_registers_connection_type_and_form():
    manager = ProvidersManager()
    assert manager.hooks["ducklake"].hook_class_name.endswith(".DuckLakeHook")
    widgets = manager.connection_form_widgets
    assert widgets["extra__ducklake__aws_secret_access_key"].is_sensitive
    assert not widgets["extra__ducklake__engine"].is_sensitive
    assert manager.field_behaviours["ducklake"]["relabeling"]["schema"] == "Metadata schema"


def test_queries_return_all_rows_typed_without_duckdb_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    hook = DuckLakeHook()
    assert (
        hook.run("CREATE TABLE t AS SELECT range AS id, 1.50 AS price, DATE '2026-07-01' AS dt FROM range(100)") is None
    )
    assert hook.get_records("FROM t WHERE dt = ? ORDER BY id", [datetime.date(2026, 7, 1)]) == [
        (index, decimal.Decimal("1.50"), datetime.date(2026, 7, 1)) for index in range(100)
    ]
    assert hook.get_first("SELECT '{{ ds }} ${HOME}', %(name)s", {"name": "o'hara"}) == ("{{ ds }} ${HOME}", "o'hara")
    frame = hook.get_df("SELECT id, '{{ ds }}' AS text FROM t WHERE id >= ? ORDER BY id", (98,))
    assert frame.to_dict("list") == {"id": [98, 99], "text": ["{{ ds }}"] * 2}
    with pytest.raises(ImportError, match="pip install duckdb"):
        hook.get_conn()


def test_parameters_keep_their_types():
    hook = DuckLakeHook()
    values = (datetime.datetime(1969, 7, 1, 12, 0, 0, 5), datetime.date(2026, 7, 1), decimal.Decimal("-0.050"), b"\\x")
    assert hook.get_first("SELECT ?, ?, ?, ?", values) == values
    # As text, each would be cast to the type of the other operand.
    noon = datetime.datetime.fromisoformat("2026-07-01T01:00:00-11:00")
    comparisons = "SELECT DATE '2026-07-01' < ?, TIMESTAMPTZ '2026-07-01 12:00:00Z' = ?, 2 > ?"
    assert hook.get_df(comparisons, [noon, noon, decimal.Decimal("1.5")]).values.tolist() == [[True, True, True]]


def test_statements_of_one_call_share_session():
    statements = ["CREATE SCHEMA raw", "USE raw", "CREATE TABLE t AS SELECT 1 AS n", "FROM my_ducklake.raw.t"]
    with DAG("sql", schedule=None):
        operator = SQLExecuteQueryOperator(task_id="task", conn_id="ducklake_default", sql=statements)
    assert operator.execute({}) == [None, None, None, [(1,)]]

    hook = DuckLakeHook()
    with pytest.raises(TableFileError, match="absent"):
        hook.run(["BEGIN", "DELETE FROM raw.t", "FROM absent", "COMMIT"])
    with pytest.raises(TableFileError, match="transaction open"):
        hook.run(["BEGIN", "DELETE FROM raw.t"])
    script = "SELECT ';'; FROM raw.t;"
    assert hook.run(script, handler=lambda cursor: cursor.fetchall(), split_statements=True, return_last=False) == [
        [(";",)],
        [(1,)],
    ]


def test_get_conn_attaches_provider_connection_with_limits_of_hook(postgres, store, endpoint, monkeypatch):
    extra = {
        "engine": "postgres",
        "dbname": "sales_lake",
        "pgdbname": "postgres",
        "storage_type": "s3",
        "s3_bucket": "lake",
        "s3_path": "hook/",
        "encrypted": True,
        "aws_access_key_id": ACCESS_KEY,
        "aws_secret_access_key": SECRET_KEY,
        "aws_region": "us-east-1",
        "endpoint_url": endpoint,
        "expire_older_than": "2 days",
        "parquet_version": 2,
        "threads": 2,
        "install_extensions": ["spatial"],
        "load_extensions": ["spatial"],
        "connect_stack": ["INSTALL httpfs;", "LOAD httpfs;", "INSTALL ducklake;", "LOAD ducklake;"],
    }
    monkeypatch.setenv("AIRFLOW_CONN_SALES", json.dumps({"conn_type": "ducklake", **postgres.fields, "extra": extra}))
    hook = DuckLakeHook(ducklake_conn_id="sales", memory_limit="1GiB", max_temp_directory_size="100GiB", threads=3)
    settings = (
        "SELECT current_setting('threads'), current_setting('memory_limit'), current_setting('max_temp_directory_size')"
    )
    with hook.get_conn() as connection:
        connection.execute("CREATE TABLE t AS SELECT ST_X(ST_Point(4, 5)) AS x")
        assert connection.execute(settings).fetchone() == hook.get_first(settings) == (3, "1.0 GiB", "100.0 GiB")
    assert hook.get_records("FROM sales_lake.t") == [(4.0,)]
    assert hook.get_first("SELECT value FROM sales_lake.options() WHERE option_name = 'expire_older_than'") == (
        "2 days",
    )
    assert store.client.list_objects_v2(Bucket="lake", Prefix="hook/")["KeyCount"] == 1

    def get_memory_bytes(plan):
        with DuckLakeHook("sales", memory_plan=plan).get_conn() as connection:
            return connection.execute("SELECT parse_formatted_bytes(current_setting('memory_limit'))").fetchone()[0]

    assert get_memory_bytes("midtier") / get_memory_bytes("conservative") == pytest.approx(2, rel=0.2)


def test_missing_connection_is_named():
    with pytest.raises(TableFileValidationError, match="ducklake_conn_id is 'absent'"):
        DuckLakeHook("absent").run("SELECT 1")
