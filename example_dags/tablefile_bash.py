"""The binary alone, with no Python package. The XCom is the result line, as text."""

from datetime import datetime
from pathlib import Path

from airflow import DAG

try:
    from airflow.providers.standard.operators.bash import BashOperator
except ImportError:
    from airflow.operators.bash import BashOperator

with DAG("tablefile_bash", start_date=datetime(2026, 7, 1), schedule="@daily", catchup=False, max_active_runs=1):
    BashOperator(
        task_id="parse",
        # The command is logged and the shell reads it, so secrets and templates go in env.
        bash_command=(
            "exec tablefile load s3://inbox/acme/ --aws-conn-id lake --sql-file sql/acme.sql"
            ' --partition-by dt --dest "$DEST" --mode sync --state s3://lake/state/acme.json --skip-on-empty'
        ),
        env={"AIRFLOW_CONN_LAKE": "{{ conn.lake.as_json() }}", "DEST": "s3://lake/history/acme"},
        append_env=True,
        cwd=str(Path(__file__).parent),
    )
