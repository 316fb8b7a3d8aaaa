"""Validation errors for malformed URLs and connection ids do not include the password."""

import json

import pytest

pytestmark = pytest.mark.usefixtures("duckdb_1_5")


def assert_redacted_failure(run, *fragments):
    assert "hunter2" not in run.assert_failure(2, *fragments).stderr.lower()


@pytest.mark.parametrize("setting", ["dest_conn_id", "input_conn_id", "aws_conn_id", "staging_conn_id"])
@pytest.mark.parametrize("text", ["postgres://etl:Hunter2@127.0.0.1:1/db", '{"password": "Hunter2"}'])
def test_connection_given_as_id_is_redacted(tablefile, setting, text):
    (tablefile.work_directory / "params.json").write_text(json.dumps({"dest_conn_id": "w", setting: text}))
    run = tablefile("load", "in.csv", "--table", "t", "--mode", "append", "--params", "params.json")
    assert_redacted_failure(run, setting, "not the id")


def test_connection_given_as_id_in_job_file_is_redacted(tablefile):
    url = "postgres://etl:Hunter2@127.0.0.1:1/db"
    assert_redacted_failure(tablefile.run_action(kind="postgres_query", conn_id=url, query="SELECT 1"), "not the id")
    assert_redacted_failure(tablefile("validate", "-c", "actions.json"), "not the id")


@pytest.mark.parametrize(
    "url_prefix",
    [
        "postgres:/",
        "postgresql+psycopg2:/",
        "redshift:/",
        "trino:/",
        "snowflake:/",
        "bigquery:/",
        "postgres:",
        "trino//",
    ],
)
def test_url_with_missing_slash_is_not_treated_as_directory(tablefile, url_prefix):
    assert_redacted_failure(
        tablefile("load", "in.csv", "--dest", f"{url_prefix}etl:Hunter2@127.0.0.1/lake"), "two slashes"
    )
    assert [path.name for path in tablefile.work_directory.iterdir()] == ["in.csv"]


@pytest.mark.parametrize(
    ("dest", "hint"),
    [
        ("postgres:/etl:Hunter2@127.0.0.1:1/db", "postgres://"),
        ("ducklake:etl:Hunter2@127.0.0.1/lake", "ducklake://user@host"),
        ("ducklake:/etl:Hunter2@127.0.0.1/lake", "ducklake://user@host"),
        ("ducklake:postgres:host=127.0.0.1 port=1 password=Hunter2", "ducklake://user@host"),
        ("ducklake:postgresql://etl:Hunter2@127.0.0.1:1/lake", "ducklake://user@host"),
        ("postgres://etl:a@b/#Hunter2@127.0.0.1:1/db", "percent-encoded"),
        ("postgres://etl:12?Hunter2@127.0.0.1:1/db", "percent-encoded"),
    ],
)
def test_malformed_database_url_gets_hint(tablefile, dest, hint):
    assert_redacted_failure(
        tablefile("load", "in.csv", "--dest", dest, "--table", "t", "--mode", "append", "--dry-run"), hint
    )


def test_unencoded_password_in_connection_gets_hint(tablefile):
    env = {"AIRFLOW_CONN_W": "postgres://etl:a@b/#Hunter2@127.0.0.1:1/db"}
    run = tablefile("load", "in.csv", "--dest-conn-id", "w", "--table", "t", "--mode", "append", env=env)
    assert_redacted_failure(run, "percent-encoded")
