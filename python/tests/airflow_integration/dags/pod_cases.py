from airflow import DAG
from dag_runner import record_failure

from tablefile_cli.airflow import TableFilePodOperator

REPORT = "s3://inbox/acme/acme-2026-07.xlsx"

defaults = {"image": "tablefile", "namespace": "default", "aws_conn_id": "lake", "input_paths": [REPORT]}
with DAG("pod_cases", schedule=None, default_args={**defaults, "on_failure_callback": record_failure}):
    TableFilePodOperator(task_id="dollars", sql="SELECT '$(AIRFLOW_CTX_DAG_ID) $$' AS text", dest="s3://lake/dollars")
    TableFilePodOperator(task_id="long", sql=f"SELECT length('{'x' * 200_000}') AS n", dest="s3://lake/long")
    TableFilePodOperator(task_id="empty", sql="FROM src LIMIT 0", skip_on_empty=True, dest="s3://lake/no-rows")
    TableFilePodOperator(task_id="unreadable", read_options={"sheet": "Absent"}, dest="s3://lake/unreadable")
    TableFilePodOperator(task_id="late", input_paths=["s3://inbox/late.csv"], dest="s3://lake/late")
    TableFilePodOperator(task_id="no_rights", namespace="pods-only", dest="s3://lake/no-rights")
    TableFilePodOperator.partial(task_id="mapped", dest="s3://lake/pods", sql="SELECT 1 AS n").expand_kwargs(
        [{"filename": "a.json"}, {"filename": "b.json"}]
    )
