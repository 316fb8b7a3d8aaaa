"""Loads a file into a table. Another DAG can have `schedule=[CUSTOMERS.asset]`."""

from datetime import datetime

from airflow import DAG

from tablefile_cli.airflow import File, Metadata, Table, load_file

CUSTOMERS = Table("customers", conn_id="warehouse", metadata=Metadata(schema="raw"))

with DAG("tablefile_tables", start_date=datetime(2026, 7, 1), schedule="@daily", catchup=False, max_active_runs=1):
    load_file(File("s3://inbox/customers/{{ ds }}.csv", conn_id="lake"), CUSTOMERS, task_id="load")
