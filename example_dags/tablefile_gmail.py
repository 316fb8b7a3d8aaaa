"""Loads a report from a mailbox into daily partitions. It needs airflow-provider-gmail[s3], which is for Airflow 2."""

from datetime import datetime

from airflow import DAG
from airflow_provider_gmail.operators.gmail import GmailAttachmentsToS3Operator
from airflow_provider_gmail.operators.resolve import GmailResolveAttachmentsOperator

from tablefile_cli.airflow import TableFileToS3Operator

# One run at a time, so that an older mail cannot overwrite a newer one.
with DAG("tablefile_gmail", start_date=datetime(2026, 7, 1), schedule="@daily", catchup=False, max_active_runs=1):
    download = GmailAttachmentsToS3Operator(
        task_id="download",
        source="acme",
        gmail_conn_id="mailbox",
        from_email="reports@acme.example",
        attachment_pattern=r"\.xlsx$",
        aws_conn_id="lake",
        bucket="inbox",
        prefix="gmail/acme",
    )
    # All three tasks name the connection: if omitted, it would be aws_default here.
    resolve = GmailResolveAttachmentsOperator(
        task_id="resolve", manifests=download.output, pick="latest", aws_conn_id="lake"
    )
    TableFileToS3Operator(
        task_id="parse",
        source="acme",
        aws_conn_id="lake",
        input_paths=resolve.output,
        input_format="xlsx",
        sql_file="sql/acme.sql",
        partition_by="dt",
        dest_bucket="lake",
        dest_prefix="mailed/acme",
        filename="data.json",
    )
