"""Loads mailed reports into daily partitions. Each message is fetched once, and the latest report of a day wins."""

from datetime import datetime

from airflow import DAG

from tablefile_cli.airflow import TableFileOperator

with DAG("tablefile_mailbox", start_date=datetime(2026, 7, 1), schedule="@hourly", catchup=False, max_active_runs=1):
    TableFileOperator(
        task_id="load",
        input_conn_id="imap_default",
        input_paths="imaps:///INBOX",
        options={"mail_from": "reports@acme.example"},
        filename_pattern=r"\.xlsx$",
        sql_file="sql/acme.sql",
        partition_by="dt",
        aws_conn_id="lake",
        dest="s3://lake/mailbox/acme",
        latest_by="max(_modified)",
        mode="sync",
        state="s3://lake/state/mailbox.json",
        skip_on_empty=True,
    )
