"""The outlets of files, tables and job files, and when a task sends their events."""

from datetime import timedelta

import pytest
from airflow import DAG
from dag_runner import LOGICAL_DATE, DagRun, get_dags_directory

from tablefile_cli.airflow import Metadata, Table, TableFileOperator

JOB = """
sources:
  sales: {path: sales.csv}
  routed: {paths: [{path: a.csv, target: lake}, {path: b.csv, target: table}]}
targets:
  lake: {path: "s3://lake/sales/{{ ds }}/"}
  table: {kind: postgres, conn_id: warehouse, table: raw.sales, mode: replace}
"""


@pytest.mark.parametrize(
    ("keys", "uris"),
    [
        ({"dest_file": "s3://lake/a.parquet"}, ["s3://lake/a.parquet"]),
        ({"dest_file": "s3://lake/{{ ds }}.parquet"}, []),
        ({"dest_file": "s3://lake/x/a.parquet"}, ["s3://lake/x", "s3://lake/x/a.parquet"]),
        ({"dest_conn_id": "warehouse", "table": "raw.sales"}, ["tablefile://warehouse/raw.sales"]),
        ({"dest_conn_id": "warehouse", "table": "sales_{{ ds_nodash }}"}, []),
        ({"dest": "postgres://etl:dummy@db:5432/shop?password=a@b", "table": "t"}, ["tablefile://db:5432/shop/t"]),
        ({"dest": "postgres://etl:dum/my@db/shop", "table": "t"}, []),
        ({"dest": "ducklake:lake.db?data_path=s3://lake/", "table": "t"}, ["tablefile://lake.db/t"]),
        ({"dest": "ducklake:postgres:host=db password=dummy", "table": "t"}, []),
    ],
)
def test_outlets_name_destination_without_credentials(keys, uris):
    assert [asset.uri for asset in TableFileOperator(task_id="task", **keys).outlets] == uris


def test_table_object_has_asset_of_its_load():
    operator = TableFileOperator(task_id="task", dest_conn_id="warehouse", table="raw.sales")
    assert operator.outlets == [Table("sales", "warehouse", Metadata(schema="raw")).asset]


@pytest.mark.parametrize(
    ("keys", "uris"),
    [
        ({"source": "sales", "target": "lake"}, ["s3://lake/sales"]),
        ({"source": "sales", "target": "table"}, ["tablefile://warehouse/raw.sales"]),
        ({"source": "routed"}, ["s3://lake/sales", "tablefile://warehouse/raw.sales"]),
        ({"source": "sales", "target": "lake", "target_set": {"path": "s3://lake/b/{{ ds }}/"}}, ["s3://lake/b"]),
        ({"source": "sales", "target": "lake", "dest": "s3://lake/c"}, ["s3://lake/c"]),
        ({"source": "sales", "target": "{{ params.target }}"}, []),
        ({"source": "sales", "target": "lake", "outlets": []}, []),
        ({"source": "sales", "target": "lake", "options": {"dry_run": True}}, []),
    ],
)
def test_job_file_declares_outlets_of_selected_targets(keys, uris, tmp_path):
    (tmp_path / "job.yaml").write_text(JOB)
    with DAG("assets", schedule=None, template_searchpath=str(tmp_path)):
        operator = TableFileOperator(task_id="task", config="job.yaml", **keys)
    assert [asset.uri for asset in operator.outlets] == uris


def test_emptied_table_keeps_outlet_and_empty_append_does_not(postgres, tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n")
    postgres.execute_sql("CREATE TABLE emptied AS SELECT 1::bigint AS n")
    keys = {"input_paths": str(tmp_path), "sql": "FROM src LIMIT 0", "dest_conn_id": "warehouse", "table": "emptied"}
    for mode, outlet_count in [("append", 0), ("replace", 1)]:
        operator = TableFileOperator(task_id="task", mode=mode, options={"allow_empty": mode == "replace"}, **keys)
        operator.execute({})
        assert len(operator.outlets) == outlet_count


def test_event_is_sent_only_for_target_whose_bytes_changed():
    work_directory = get_dags_directory().parent / "changes"
    work_directory.mkdir()
    (work_directory / "a.csv").write_text("amount\n1\n")
    (work_directory / "b.csv").write_text("amount\n1\n")
    DagRun("changed_files")
    (work_directory / "b.csv").write_text("amount\n2\n")
    run = DagRun("changed_files", LOGICAL_DATE + timedelta(days=1))
    assert run.task_states == {"load": "success"}
    assert sorted(uri.rpartition("/")[2] for _, uri in run.asset_events) == ["out-a", "out-b", "out-b"]
