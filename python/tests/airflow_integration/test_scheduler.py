"""Airflow 3's own scheduler, API server and LocalExecutor, with a home and a database of their own."""

import json
import os
import shutil
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
import servers

POLL_INTERVAL_SECONDS = 0.5


class AirflowApi:
    def __init__(self, url):
        self.url = url
        self.headers = {"Content-Type": "application/json"}

    def log_in(self):
        self.headers["Authorization"] = f"Bearer {self.send_request('auth/token')['access_token']}"

    def send_request(self, path, body=None):
        request = urllib.request.Request(f"{self.url}/{path}", body and json.dumps(body).encode(), self.headers)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=servers.STARTUP_TIMEOUT_SECONDS) as response:
            return json.load(response)

    def trigger_run(self, dag_id, run_id):
        """Starts a manual run that has no logical date."""
        body = {"dag_run_id": run_id, "logical_date": None, "run_after": "2026-07-31T12:00:00Z"}
        self.send_request(f"api/v2/dags/{dag_id}/dagRuns", body)

    def wait_for_runs(self, dag_id, run_count):
        """Returns the DAG's runs, oldest first, when there are `run_count` and all have ended."""
        deadline = time.monotonic() + servers.STARTUP_TIMEOUT_SECONDS
        while True:
            runs = self.send_request(f"api/v2/dags/{dag_id}/dagRuns?order_by=id")["dag_runs"]
            if len(runs) == run_count and all(run["state"] in ("success", "failed") for run in runs):
                return runs
            assert time.monotonic() < deadline, runs
            time.sleep(POLL_INTERVAL_SECONDS)

    def list_task_attempts(self, run):
        instances = self.send_request(f"{format_run_path(run)}/taskInstances")["task_instances"]
        return {instance["task_id"]: (instance["state"], instance["try_number"]) for instance in instances}

    def get_xcom(self, run, task_id):
        return self.send_request(f"{format_run_path(run)}/taskInstances/{task_id}/xcomEntries/return_value")["value"]


def format_run_path(run):
    return f"api/v2/dags/{run['dag_id']}/dagRuns/{urllib.request.quote(run['dag_run_id'])}"


@pytest.fixture(name="api", scope="module")
def start_airflow(postgres, tmp_path_factory):
    home = tmp_path_factory.mktemp("scheduler")
    (home / "dags").mkdir()
    shutil.copy(Path(__file__).with_name("scheduled_dags.py"), home / "dags")
    (home / "inbox/2026-07-31").mkdir(parents=True)
    (home / "inbox/2026-07-31/a.csv").write_text("dt,amount\n2026-07-01,5\n2026-07-02,6\n")
    (port,) = servers.find_free_ports(1)
    api = AirflowApi(f"http://127.0.0.1:{port}")
    settings = {
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__PARALLELISM": "2",
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
        "CORE__DAGBAG_IMPORT_TIMEOUT": str(servers.STARTUP_TIMEOUT_SECONDS),
        "API__BASE_URL": api.url,
        "API_AUTH__JWT_SECRET": "dummy-secret" * 8,
        "SCHEDULER__PARSING_CLEANUP_INTERVAL": "2",
    }
    env = {**os.environ, "AIRFLOW_HOME": str(home), **{f"AIRFLOW__{key}": value for key, value in settings.items()}}
    # The DAGs do not change, so they are parsed once, and no DAG processor runs.
    for arguments in [["db", "migrate"], ["dags", "reserialize"]]:
        subprocess.run(["airflow", *arguments], env=env, check=True, timeout=servers.STARTUP_TIMEOUT_SECONDS)
    api_server = ["airflow", "api-server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    with (
        servers.run_server(["airflow", "scheduler", "--skip-serve-logs"], home / "scheduler", lambda: None, env),
        servers.run_server(api_server, home / "api", api.log_in, env),
    ):
        api.trigger_run("sales", "first")
        api.trigger_run("retries", "first")
        yield api


def test_late_file_is_retried_and_invalid_query_is_not(api):
    (run,) = api.wait_for_runs("retries", 1)
    assert api.list_task_attempts(run) == {
        "late": ("success", 2),
        "count_rows": ("success", 1),
        "invalid": ("failed", 1),
    }
    assert api.get_xcom(run, "count_rows") == 1


def test_table_load_triggers_consumer_with_partitions_that_changed(api, postgres):
    select_rows = "SELECT dt, amount FROM scheduled.sales ORDER BY dt"
    (run,) = api.wait_for_runs("sales", 1)
    assert api.list_task_attempts(run) == {"load": ("success", 1)}
    assert postgres.execute_sql(select_rows) == ["2026-07-01|5", "2026-07-02|6"]
    assert api.get_xcom(api.wait_for_runs("consumer", 1)[0], "list_changed_days") == ["2026-07-01", "2026-07-02"]

    # A cleared task restores what was deleted.
    postgres.execute_sql("DELETE FROM scheduled.sales WHERE dt = '2026-07-02'")
    api.send_request(f"{format_run_path(run)}/clear", {"dry_run": False})
    assert api.get_xcom(api.wait_for_runs("consumer", 2)[1], "list_changed_days") == ["2026-07-02"]
    assert api.list_task_attempts(run) == {"load": ("success", 2)}
    assert postgres.execute_sql(select_rows) == ["2026-07-01|5", "2026-07-02|6"]

    api.trigger_run("sales", "unchanged")
    assert [run["state"] for run in api.wait_for_runs("sales", 2)] == ["success", "success"]
    assert api.send_request("api/v2/assets/events?source_dag_id=sales")["total_entries"] == 2


def test_connection_form_has_ducklake_fields(api):
    (form,) = [hook for hook in api.send_request("ui/connections/hook_meta") if hook["connection_type"] == "ducklake"]
    assert form["standard_fields"]["host"]["title"] == "Catalog host, or catalog file"
    assert form["extra_fields"]["aws_secret_access_key"]["schema"]["format"] == "password"
