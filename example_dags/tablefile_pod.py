"""Runs the load in a Kubernetes pod. Build the image from the Dockerfile, and push it where the cluster can pull it."""

from datetime import datetime

from airflow import DAG
from kubernetes.client import V1ResourceRequirements

from tablefile_cli.airflow import TableFilePodOperator

with DAG("tablefile_pod", start_date=datetime(2026, 7, 1), schedule="@daily", catchup=False, max_active_runs=1):
    TableFilePodOperator(
        task_id="parse",
        image="registry.example/tablefile:0.1.0",
        namespace="default",
        # The binary derives its thread count and memory limit from these limits.
        container_resources=V1ResourceRequirements(limits={"cpu": "2", "memory": "2Gi"}),
        aws_conn_id="lake",
        input_paths="s3://inbox/acme/",
        sql_file="sql/acme.sql",
        partition_by="dt",
        dest="s3://lake/pod/acme",
    )
