"""Aggregates many files: mapped tasks parse them into Parquet, and one task queries all of that."""

from datetime import datetime

from airflow import DAG

from tablefile_cli.airflow import TableFileMergeOperator, TableFileOperator, TableFilePlanOperator

PARSED = "s3://lake/staged/orders/"

with DAG(
    "tablefile_two_stage",
    start_date=datetime(2026, 7, 1),
    schedule="@daily",
    catchup=False,
    max_active_runs=1,
    default_args={"aws_conn_id": "lake"},
):
    plan = TableFilePlanOperator(task_id="plan", input_paths="s3://inbox/orders/", shards=2, skip_on_empty=True)
    parse = TableFileOperator.partial(task_id="parse", dest=PARSED, output_format="parquet").expand_kwargs(plan.output)
    # It also deletes the files of earlier shards, so that the next task reads each row once.
    merge = TableFileMergeOperator(task_id="merge", results=parse.output)
    merge >> TableFileOperator(
        task_id="aggregate",
        input_paths=PARSED,
        sql="SELECT dt, customer, sum(amount) AS amount FROM src GROUP BY ALL",
        partition_by="dt",
        dest="s3://lake/parsed/orders",
    )
