"""Distributes many files over mapped tasks. Each task sees only its own files, so the SQL must work row by row."""

from datetime import datetime

from airflow import DAG

from tablefile_cli.airflow import TableFileMergeOperator, TableFileOperator, TableFilePlanOperator

try:
    from airflow.sdk import Asset
except ImportError:
    from airflow.datasets import Dataset as Asset

DEST = "s3://lake/parsed/events"

with DAG(
    "tablefile_fan_out",
    start_date=datetime(2026, 7, 1),
    schedule="@daily",
    catchup=False,
    max_active_runs=1,
    default_args={"aws_conn_id": "lake"},
):
    plan = TableFilePlanOperator(task_id="plan", input_paths="s3://inbox/events/", shards=3, skip_on_empty=True)
    load = TableFileOperator.partial(
        task_id="load", sql="SELECT * FROM src WHERE amount > 0", partition_by="dt", dest=DEST
    ).expand_kwargs(plan.output)
    # The data is complete only after the merge, so the merge task has the outlet.
    TableFileMergeOperator(task_id="merge", results=load.output, outlets=[Asset(DEST)])
