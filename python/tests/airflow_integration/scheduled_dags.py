"""The DAGs that test_scheduler.py gives to a real scheduler."""

import os
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, task

from tablefile_cli.airflow import File, Metadata, Table, TableFileOperator, load_file

HOME = Path(os.environ["AIRFLOW_HOME"])
SALES = Table("sales", "warehouse", Metadata(schema="scheduled"))


def deliver_late_file(context):
    (HOME / "late.csv").write_text("id\n1\n")


@task
def count_rows(reference):
    return len(reference.to_pandas())


@task
def list_changed_days(triggering_asset_events):
    return [
        partition["dt"] for event in triggering_asset_events[SALES.asset] for partition in event.extra["partitions"]
    ]


with DAG("sales", schedule=None):
    TableFileOperator(
        task_id="load",
        input_paths=f"{HOME}/inbox/{{{{ ds }}}}/",
        dest_conn_id="warehouse",
        table="scheduled.sales",
        partition_by="dt",
        mode="sync",
        state=f"{HOME}/state.json",
    )

with DAG("consumer", schedule=[SALES.asset]):
    list_changed_days()

with DAG("retries", schedule=None, default_args={"retries": 2, "retry_delay": timedelta(0)}):
    count_rows(load_file(File(f"{HOME}/late.csv"), task_id="late", on_retry_callback=deliver_late_file))
    TableFileOperator(
        task_id="invalid", input_paths=f"{HOME}/inbox/2026-07-31/", sql="SELECT absent FROM src", dest=f"{HOME}/out"
    )
