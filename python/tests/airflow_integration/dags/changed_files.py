from airflow import DAG

from tablefile_cli.airflow import TableFileOperator

with DAG("changed_files", schedule=None):
    TableFileOperator(task_id="load", config="changed_files.yaml")
