"""One Airflow home and one MinIO for the whole run. The connections are in Airflow's database."""

import json
import logging
import os
import shutil
import sys
import tempfile
from pathlib import Path

import boto3
import pytest
from servers import ACCESS_KEY, SECRET_KEY, start_minio, start_postgres

ROOT = Path(__file__).parents[3]
AIRFLOW_HOME = Path(tempfile.mkdtemp(prefix="tablefile-airflow-"))

# Airflow reads these when it is imported.
for name in [name for name in os.environ if name.startswith(("AIRFLOW", "AWS_", "OPENLINEAGE"))]:
    del os.environ[name]
os.environ.update(
    PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    AIRFLOW_HOME=str(AIRFLOW_HOME),
    AIRFLOW__CORE__LOAD_EXAMPLES="false",
    AIRFLOW__DATABASE__LOAD_DEFAULT_CONNECTIONS="false",
    AIRFLOW__OPENLINEAGE__DISABLED="true",
    AWS_EC2_METADATA_DISABLED="true",
)

from dag_runner import IS_AIRFLOW_2  # noqa: E402

shutil.copytree(ROOT / "example_dags", AIRFLOW_HOME / "dags")
shutil.copytree(Path(__file__).parent / "dags", AIRFLOW_HOME / "dags", dirs_exist_ok=True)

# The gmail provider has no release for Airflow 3, and the scheduler's test uses the API of Airflow 3.
collect_ignore = ["test_scheduler.py"] if IS_AIRFLOW_2 else ["test_gmail.py"]
if not IS_AIRFLOW_2:
    (AIRFLOW_HOME / "dags/tablefile_gmail.py").unlink()


def pytest_unconfigure():
    # Airflow 3 logs at exit, to a stream that pytest has closed by then.
    logging.raiseExceptions = False
    shutil.rmtree(AIRFLOW_HOME, ignore_errors=True)


@pytest.fixture(name="endpoint", scope="session")
def start_s3_endpoint():
    with start_minio(AIRFLOW_HOME / "minio") as url:
        yield url


@pytest.fixture(scope="session", autouse=True)
def initialize_database(endpoint):
    from airflow.models.connection import Connection
    from airflow.utils.db import initdb
    from airflow.utils.session import create_session

    initdb()
    extra = json.dumps({"endpoint_url": endpoint, "region_name": "us-east-1"})
    with create_session() as session:
        session.add(Connection(conn_id="lake", conn_type="aws", login=ACCESS_KEY, password=SECRET_KEY, extra=extra))
        session.add(Connection(conn_id="mailbox", conn_type="gmail"))


@pytest.fixture(name="postgres", scope="session")
def start_database():
    """A server, with the connection `warehouse`."""
    with start_postgres() as postgres, pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "AIRFLOW_CONN_WAREHOUSE", json.dumps({"conn_type": "postgres", "schema": "postgres", **postgres.fields})
        )
        yield postgres


@pytest.fixture
def read_task_log(capfd, caplog):
    """Airflow 3 prints a task's log, and Airflow 2 passes it to the handlers of `logging`."""
    return lambda: "".join(capfd.readouterr()) + caplog.text


class S3Store:
    def __init__(self, endpoint):
        self.client = boto3.client(
            "s3",
            endpoint_url=endpoint,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            region_name="us-east-1",
        )

    def put_input(self, key, body):
        self.client.put_object(Bucket="inbox", Key=key, Body=body)

    def read_rows(self, prefix):
        """The rows of each object under a prefix of the lake, by URI."""
        rows_by_uri = {}
        for item in self.client.list_objects_v2(Bucket="lake", Prefix=prefix).get("Contents", []):
            body = self.client.get_object(Bucket="lake", Key=item["Key"])["Body"].read()
            rows_by_uri[f"s3://lake/{item['Key']}"] = [json.loads(line) for line in body.splitlines()]
        return rows_by_uri


@pytest.fixture(name="workbook", scope="session")
def read_workbook():
    return (ROOT / "examples/reports/acme-2026-07.xlsx").read_bytes()


@pytest.fixture(name="store", scope="session", autouse=True)
def create_store(endpoint, workbook):
    store = S3Store(endpoint)
    for bucket in ["inbox", "lake"]:
        store.client.create_bucket(Bucket=bucket)
    store.put_input("acme/acme-2026-07.xlsx", workbook)
    return store


@pytest.fixture(scope="session")
def check_acme(store, tmp_path_factory):
    """Asserts that an XCom and a prefix hold what the demo job gives on the local disk."""
    import tablefile_cli

    keys = {"sql_file": ROOT / "sql/acme.sql", "partition_by": "dt", "dest": tmp_path_factory.mktemp("acme")}
    local = tablefile_cli.load(ROOT / "examples/reports/acme-2026-07.xlsx", **keys)["partitions"]
    days = {day["dt"]: [json.loads(line) for line in Path(day["path"]).read_text().splitlines()] for day in local}
    assert len(days) > 1

    def assert_acme_output(xcom, prefix, filename="data.json"):
        paths = {day: f"s3://lake/{prefix}/dt={day}/{filename}" for day in days}
        assert xcom["partitions"] == [{"dt": day, "path": paths[day], "rows": len(rows)} for day, rows in days.items()]
        assert store.read_rows(f"{prefix}/") == {paths[day]: rows for day, rows in days.items()}

    return assert_acme_output
