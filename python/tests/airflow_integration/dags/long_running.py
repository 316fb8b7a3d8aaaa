import os
from datetime import timedelta

from airflow import DAG
from dag_runner import record_failure

from tablefile_cli.airflow import TableFileOperator

with DAG("long_running", schedule=None):
    TableFileOperator(
        task_id="long_running",
        aws_conn_id="lake",
        input_paths="s3://inbox/acme/",
        sql="SELECT sum(hash(i)) AS total FROM range(30_000_000_000_000) AS numbers(i)",
        dest="s3://lake/long_running",
        options={"temp_dir": f"{os.environ['AIRFLOW_HOME']}/temp", "threads": 1},
        execution_timeout=timedelta(seconds=3),
        on_failure_callback=record_failure,
    )
