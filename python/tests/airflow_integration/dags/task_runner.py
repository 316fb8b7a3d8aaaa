"""Behaviour that needs Airflow's task runner: XComs as arguments, mapping and skips."""

import os
from pathlib import Path

from airflow import DAG

from tablefile_cli.airflow import TableFileOperator, TableFileToS3Operator

try:
    from airflow.sdk import task
except ImportError:
    from airflow.decorators import task

WORK_DIR = Path(os.environ["AIRFLOW_HOME"]) / "work"
TO_S3 = {"aws_conn_id": "lake", "input_format": "csv", "partition_by": "dt", "dest_bucket": "lake"}


@task
def list_files(directory: str):
    return sorted(map(str, (WORK_DIR / directory).iterdir()))


@task
def list_files_separately(directory: str):
    return [[path] for path in list_files.function(directory)]


@task
def list_files_as_kwargs(directory: str):
    return [{"input_paths": list_files.function(directory)}]


# None for sql means "not set", and the mode is meant for a sensor.
with DAG("task_runner", schedule=None, default_args={"sql": None, "mode": "reschedule"}):
    TableFileToS3Operator(
        task_id="many", input_paths=list_files("many"), dest_prefix="many", filename="{{ ds }}.sh", **TO_S3
    )
    TableFileToS3Operator.partial(
        task_id="mapped", dest_prefix="mapped", filename="{{ ti.map_index }}.json", **TO_S3
    ).expand(input_paths=list_files_separately("special"))
    TableFileToS3Operator.partial(
        task_id="by_kwargs", dest_prefix="by-kwargs", filename="a.json", read_options={"delim": "{{ ',' }}"}, **TO_S3
    ).expand_kwargs(list_files_as_kwargs("special"))
    local = {"input_paths": str(WORK_DIR / "special"), "input_format": "csv", "mode": None, "aws_conn_id": "lake"}
    TableFileOperator(task_id="empty", sql="FROM src LIMIT 0", skip_on_empty=True, dest="s3://lake/empty", **local)
    TableFileOperator(task_id="no_rows", sql="FROM src LIMIT 0", dest="s3://lake/no-rows", **local)
    TableFileOperator(
        task_id="context",
        config="context.yaml",
        sql_file="context.sql",
        params={"client": "acme"},
        options={"vars": {"region": "north"}},
        mode=None,
    )
    TableFileOperator(
        task_id="job_file",
        config="acme.yaml",
        transform=["count"],
        target_set={"path": "s3://lake/job/{{ ds }}.csv"},
        options={"check": ["total > 0"]},
        mode=None,
    )
