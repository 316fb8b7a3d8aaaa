"""Runs a DAG with `dag.test()`, and reads back what Airflow recorded."""

import contextlib
import json
import os
from datetime import datetime, timezone
from pathlib import Path

import airflow

IS_AIRFLOW_2 = airflow.__version__.startswith("2.")
LOGICAL_DATE = datetime(2026, 7, 31, tzinfo=timezone.utc)
FAILURES = {}


def get_dags_directory():
    return Path(os.environ["AIRFLOW_HOME"]) / "dags"


def record_failure(context):
    """An `on_failure_callback` for the tests' DAGs."""
    FAILURES[context["task"].task_id] = context["exception"]


def parse_dag(dag_id):
    if IS_AIRFLOW_2:
        from airflow.models.dagbag import DagBag
    else:
        from airflow.dag_processing.dagbag import DagBag

    bag = DagBag(get_dags_directory() / f"{dag_id}.py")
    assert not bag.import_errors
    if IS_AIRFLOW_2:
        # As the scheduler would: this serialises the DAG, and registers its datasets.
        assert not bag.sync_to_db()
    return bag.dags[dag_id]


class DagRun:
    def __init__(self, dag_id, logical_date=LOGICAL_DATE):
        self.dag = parse_dag(dag_id)
        if IS_AIRFLOW_2:
            from airflow.exceptions import AirflowTaskTimeout

            # It records the failure, and then re-raises this exception.
            with contextlib.suppress(AirflowTaskTimeout):
                self.dag.test(execution_date=logical_date)
        else:
            self.dag.test(logical_date=logical_date)

    def _select_rows(self, columns, table, condition="1 = 1", **values):
        from airflow.utils.session import create_session
        from sqlalchemy import text

        with create_session() as session:
            query = text(f"SELECT {columns} FROM {table} WHERE {condition}")
            return [tuple(row) for row in session.execute(query, {"dag": self.dag.dag_id, **values})]

    @staticmethod
    def _build_task_table_sql(table_in_2, table_in_3):
        return table_in_2 if IS_AIRFLOW_2 else f"{table_in_3} JOIN task_instance ti ON ti.id = task_instance_id"

    @property
    def task_states(self):
        """The states that each task's instances ended in."""
        task_states = {}
        for task_id, state in self._select_rows("task_id, state", "task_instance", "dag_id = :dag"):
            task_states.setdefault(task_id, set()).add(state)
        return {
            task_id: "/".join(sorted(map(str, instance_states))) for task_id, instance_states in task_states.items()
        }

    def get_xcoms(self, task_id):
        condition = "dag_id = :dag AND task_id = :task AND key = 'return_value'"
        rows = self._select_rows("value", self._build_task_table_sql("xcom", "xcom_v2"), condition, task=task_id)
        return [json.loads(value) for (value,) in rows]

    def get_xcom(self, task_id):
        (value,) = self.get_xcoms(task_id)
        return value

    @property
    def rendered_fields(self):
        table = self._build_task_table_sql("rendered_task_instance_fields", "rtif_v2")
        return str(self._select_rows("rendered_fields", table, "dag_id = :dag"))

    @property
    def asset_events(self):
        """The tasks that updated an asset, with its URI."""
        kind = "dataset" if IS_AIRFLOW_2 else "asset"
        table = f"{kind}_event JOIN {kind} ON {kind}.id = {kind}_id"
        return self._select_rows("source_task_id, uri", table, "source_dag_id = :dag")
