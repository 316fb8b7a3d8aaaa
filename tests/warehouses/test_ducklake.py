import datetime
import gzip
import json
import signal
import tarfile
from decimal import Decimal
from pathlib import Path

import conformance
import duckdb
import psycopg
import pytest
import requests
import servers
from azure.storage.blob import ContainerClient
from conformance import MERGED_ROWS, NEW_ROWS_SQL, OLD_ROWS, OLD_ROWS_SQL, fetch_id_name_pairs
from conftest import Table
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa
from test_duckdb import DuckDbFile, wait_until_blocked

pytestmark = pytest.mark.usefixtures("duckdb_1_5")


class DuckLake:
    """Read back by Python's DuckDB, which holds the catalog only for a statement."""

    schema = "raw"

    def __init__(self, extensions, attach, extra, setup_sql="", **fields):
        self.connection = {"conn_type": "ducklake", "extra": extra, **fields}
        self.config = {"extension_directory": str(extensions), "autoinstall_known_extensions": False}
        self.connect_sql = f"{setup_sql}; ATTACH {attach}; USE lake"

    def execute_sql(self, statement):
        with duckdb.connect(config=self.config) as client:
            return client.execute(self.connect_sql).execute(statement).fetchall()

    def list_columns(self, path):
        return [row[0] for row in self.execute_sql(f"DESCRIBE {path}")]

    def list_tables(self):
        return [
            name for (name,) in self.execute_sql("SELECT table_name FROM duckdb_tables() WHERE database_name = 'lake'")
        ]

    def get_options(self):
        return dict(self.execute_sql("SELECT option_name, value FROM lake.options()"))

    def kill_while_publishing(self, table, mode, _sql, *flags, stop=signal.SIGKILL):
        """Kills a long load once it writes its first data file."""
        data_directory = servers.Path(self.connection["extra"]["data_path"])
        before = set(data_directory.rglob("*.parquet"))
        sql = "SELECT i::INT AS id, md5(i::VARCHAR) AS name, DATE '2026-07-02' AS dt FROM range(2000000) t(i)"
        process = table.start_load(mode, sql, *flags)
        servers.wait_until(lambda: set(data_directory.rglob("*.parquet")) - before)
        process.send_signal(stop)
        assert process.wait() in (-stop, 128 + stop)


@pytest.fixture(name="warehouse", scope="module")
def start_warehouse(extensions, tmp_path_factory):
    lake_directory = tmp_path_factory.mktemp("lake")
    extra = {
        "engine": "duckdb",
        "metadata_file": f"{lake_directory}/meta.ducklake",
        "data_path": f"{lake_directory}/data/",
    }
    lake = DuckLake(
        extensions, f"'ducklake:{lake_directory}/meta.ducklake' AS lake (DATA_PATH '{lake_directory}/data/')", extra
    )
    lake.list_tables()
    return lake


class TestConformance(conformance.ConformanceSuite, conformance.SignalSuite):
    pass


def build_secret_sql(kind, s3):
    return f"""CREATE SECRET (TYPE {kind}, KEY_ID '{servers.ACCESS_KEY}', SECRET '{servers.SECRET_KEY}',
        REGION 'us-east-1', ENDPOINT '{s3.url.removeprefix("http://")}', URL_STYLE 'path', USE_SSL false)"""


def load_twice(lake, tablefile):
    table = Table(lake, tablefile)
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    table.run_load("merge", NEW_ROWS_SQL, "--merge-key", "id").assert_success()
    assert fetch_id_name_pairs(table) == MERGED_ROWS
    return table


def test_provider_connection_with_postgres_catalog_on_s3(tablefile, extensions, s3):
    with servers.start_postgres() as (port, _):
        login = {"host": "127.0.0.1", "port": port, "user": "etl", "password": servers.PASSWORD, "dbname": "postgres"}
        extra = {
            "engine": "postgres",
            "pgdbname": "postgres",
            "dbname": "my lake",
            "storage_type": "s3",
            "threads": "2",
        }
        extra |= {"s3_bucket": "lake", "s3_path": "provider/", "endpoint_url": s3.url, "memory_plan": "conservative"}
        extra |= {
            "aws_access_key_id": servers.ACCESS_KEY,
            "aws_secret_access_key": servers.SECRET_KEY,
            "encrypted": "true",
        }
        extra |= {"install_extensions": ["icu"], "connect_stack": ["INSTALL httpfs;", "LOAD httpfs;"]}
        catalog = psycopg.conninfo.make_conninfo(**login).replace("'", "''")
        attach = f"'ducklake:postgres:{catalog}' AS lake (METADATA_SCHEMA 'duckdb', CREATE_IF_NOT_EXISTS false)"
        fields = {"host": "127.0.0.1", "port": port, "login": "etl"}
        lake = DuckLake(extensions, attach, extra, build_secret_sql("s3", s3), **fields, password=servers.PASSWORD)
        table = load_twice(lake, tablefile)
        run = table.run_load("replace", OLD_ROWS_SQL, connection={**lake.connection, "password": "wrong w/rd'1"})
        assert "w/rd" not in run.assert_failure(5, "authentication failed").stderr
    files = [s3.read(key) for key in s3.list_keys("provider/")]
    assert files and all(file.endswith(b"PARE") for file in files)


def test_sqlite_catalog_on_azure(tablefile, extensions, tmp_path):
    with servers.start_azurite() as connection_string:
        container = ContainerClient.from_connection_string(connection_string, "lake")
        container.create_container()
        extra = {"engine": "sqlite", "storage_type": "azure", "azure_account_name": "testaccount"}
        extra |= {"azure_container": "lake", "azure_path": "data/", "azure_connection_string": connection_string}
        setup_sql = f"CREATE SECRET (TYPE azure, CONNECTION_STRING '{connection_string}')"
        attach = f"'ducklake:sqlite:{tmp_path}/meta.sqlite' AS lake"
        load_twice(DuckLake(extensions, attach, extra, setup_sql, host="meta.sqlite"), tablefile)
        assert any(name.startswith("data/raw/") for name in container.list_blob_names())


def test_data_path_on_gcs_requires_key(tablefile, extensions, tmp_path, s3):
    extra = {"engine": "duckdb", "metadata_file": "meta.ducklake", "data_path": "gs://lake/gcs/", "encrypted": False}
    keys = {"gcs_key_id": servers.ACCESS_KEY, "gcs_secret": servers.SECRET_KEY, "endpoint_url": s3.url}
    lake = DuckLake(
        extensions, f"'ducklake:{tmp_path}/meta.ducklake' AS lake", extra | keys, build_secret_sql("gcs", s3)
    )
    table = load_twice(lake, tablefile)
    assert s3.read(s3.list_keys("gcs/")[0]).endswith(b"PAR1")
    table.run_load("append", OLD_ROWS_SQL, connection={"conn_type": "ducklake", "extra": extra}).assert_failure(
        2, "HMAC"
    )


def test_service_account_key_gives_bearer_token_for_gcs(tablefile, extensions, tmp_path, s3):
    key = rsa.generate_private_key(65537, 2048)
    authorizations = set()

    def mock_google(request):
        if request.path == "/token":
            return 200, b'{"access_token": "granted", "expires_in": 3600}', {}
        # MinIO knows no bearer tokens, and allows anonymous requests to this prefix.
        authorizations.add(request.headers.pop("authorization", None))
        response = requests.request(request.method, s3.url + request.path, headers=request.headers, data=request.body)
        return response.status_code, response.content, response.headers

    statement = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": "arn:aws:s3:::lake/bearer/*"}
    s3.client.put_bucket_policy(Bucket="lake", Policy=json.dumps({"Version": "2012-10-17", "Statement": [statement]}))
    with servers.start_http_proxy(None, mock_google) as port:
        account = {
            "client_email": "etl@example.com",
            "private_key": key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()).decode(),
            "token_uri": f"http://127.0.0.1:{port}/token",
        }
        extra = {"engine": "duckdb", "metadata_file": "meta.ducklake", "data_path": "gs://lake/bearer/"}
        extra |= {"service_account_key": json.dumps(account), "endpoint_url": f"http://127.0.0.1:{port}"}
        attach = f"'ducklake:{tmp_path}/meta.ducklake' AS lake"
        load_twice(DuckLake(extensions, attach, extra, build_secret_sql("gcs", s3)), tablefile)
    assert authorizations == {"Bearer granted"}


def test_lake_is_created_when_password_is_part_of_error_text(tablefile, extensions):
    with servers.start_postgres() as (port, _):
        login = {"host": "127.0.0.1", "port": port, "user": "etl", "dbname": "postgres"}
        with psycopg.connect(**login, password=servers.PASSWORD) as connection:
            connection.execute("ALTER ROLE etl PASSWORD 'x'")
        attach = f"'ducklake:postgres:{psycopg.conninfo.make_conninfo(**login, password='x')}' AS lake"
        extra = {"engine": "postgres", "pgdbname": "postgres", "data_path": "data/"}
        load_twice(
            DuckLake(extensions, attach, extra, host="127.0.0.1", port=port, login="etl", password="x"), tablefile
        )


def test_mysql_catalog_supports_only_replace(tablefile, extensions):
    with servers.start_mysql() as port:
        extra = {"engine": "mysql", "mysqldbname": "lake", "storage_type": "local", "local_data_path": "data"}
        attach = f"'ducklake:mysql:host=127.0.0.1 port={port} user=etl password=mysql-password database=lake' AS lake"
        attach += " (METADATA_SCHEMA 'duckdb')"
        lake = DuckLake(extensions, attach, extra, host="127.0.0.1", port=port, login="etl", password="mysql-password")
        table = Table(lake, tablefile)
        table.run_load("append", OLD_ROWS_SQL).assert_success()
        table.run_load("append", NEW_ROWS_SQL).assert_failure(4, "MySQL catalog", "second time")
        assert fetch_id_name_pairs(table) == OLD_ROWS
        table.run_load("replace", NEW_ROWS_SQL).assert_success()
        assert fetch_id_name_pairs(table) == [(2, "B"), (3, "C")]


def test_default_options_apply_only_to_new_catalog(tablefile, extensions, tmp_path):
    def append_rows(dest, *flags):
        assert tablefile("load", "in.csv", "--dest", dest, "--table", "t", "--mode", "append", *flags).result

    append_rows("ducklake:new/meta.ducklake", "--dry-run")
    assert not (tmp_path / "new").exists()
    append_rows("ducklake:new/meta.ducklake")
    options = DuckLake(extensions, f"'ducklake:{tmp_path}/new/meta.ducklake' AS lake", {}).get_options()
    names = ["encrypted", "expire_older_than", "delete_older_than", "parquet_version"]
    assert [options[name] for name in names] == ["true", "1 day", "1 day", "V2"]

    existing_lake = DuckLake(extensions, f"'ducklake:{tmp_path}/theirs.ducklake' AS lake", {})
    existing_lake.execute_sql("CALL lake.set_option('expire_older_than', '90 days')")
    append_rows("ducklake:theirs.ducklake?delete_older_than=7 days")
    assert [existing_lake.get_options().get(name) for name in names] == ["false", "90 days", "7 days", None]


def test_catalog_file_keeps_its_storage_format(tablefile, tmp_path):
    duckdb.connect(tmp_path / "meta.ducklake", config={"storage_compatibility_version": "v1.2.0"}).close()
    for _ in range(2):
        tablefile(
            "load", "in.csv", "--dest", "ducklake:meta.ducklake", "--table", "t", "--mode", "append"
        ).assert_success()
    assert DuckDbFile(tmp_path / "meta.ducklake").get_storage_version() == "v1.2.0+"


def test_load_waits_for_process_that_has_catalog_file_open(table, warehouse):
    with duckdb.connect(warehouse.connection["extra"]["metadata_file"], read_only=True):
        load = wait_until_blocked(table.start_load("append", OLD_ROWS_SQL))
    assert load.wait(120) == 0
    assert fetch_id_name_pairs(table) == OLD_ROWS


@pytest.mark.parametrize("interval", ["-1 day", "-1 minute", "1194 hours", "1 microsecond"])
def test_interval_that_data_file_would_change_is_rejected(table, warehouse, interval):
    warehouse.execute_sql(f"CREATE SCHEMA IF NOT EXISTS raw; CREATE TABLE {table.path} (v INTERVAL)")
    table.run_load("append", f"SELECT INTERVAL '{interval}' AS v").assert_failure(2, "cannot hold")


@pytest.fixture
def released_lake(tmp_path):
    """The catalog file of an encrypted lake in which tablefile 0.1.0 replaced raw.sales, and then merged into it."""
    with tarfile.open(Path(__file__).parent / "fixtures/ducklake-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    catalog_path = tmp_path / "meta.ducklake"
    # A catalog stores the absolute path of its data.
    with duckdb.connect(catalog_path) as catalog:
        catalog.execute("UPDATE ducklake_metadata SET value = ? WHERE key = 'data_path'", [f"{catalog_path}.files/"])
    return catalog_path


def test_lake_of_release_0_1_0_is_read_and_appended_to(tablefile, released_lake):
    flags = ["--dest", f"ducklake:{released_lake}", "--table", "raw.sales", "--mode", "append"]
    tablefile(
        "load", "in.csv", "--sql", "SELECT 4 AS id, 'd' AS name, DATE '2026-07-03' AS dt", *flags
    ).assert_success()
    connection = {"engine": "duckdb", "metadata_file": str(released_lake)}
    run = tablefile.run_action(kind="ducklake_query", connection=connection, query="FROM raw.sales ORDER BY id")
    assert run.result["rows"] == [
        ["1", "a", "2026-07-01"],
        ["2", "B", "2026-07-01"],
        ["3", "C", "2026-07-02"],
        ["4", "d", "2026-07-03"],
    ]


def test_catalog_file_of_release_0_1_0_opens_on_duckdb_2(tablefile, released_lake):
    del tablefile.env["LD_LIBRARY_PATH"]
    sql = f"""ATTACH '{released_lake}' AS catalog (TYPE duckdb);
        SELECT version()[:2] AS duckdb, table_name, value AS format
        FROM catalog.ducklake_table, catalog.ducklake_metadata WHERE key = 'version'"""
    run = tablefile("load", "in.csv", "--sql", sql, "--dest", "-")
    assert run.result == {"duckdb": "v2", "table_name": "sales", "format": "1.0"}


def test_job_loads_two_tables_and_action_queries_them(tablefile):
    connection = {"engine": "duckdb", "metadata_file": "meta.ducklake"}
    job = {
        "sources": {"inbox": {"paths": [{"path": "in.csv", "target": name} for name in "ab"]}},
        "targets": {
            name: {"kind": "ducklake", "table": f"s.{name}", "mode": "append", "connection": connection}
            for name in "ab"
        },
    }
    (tablefile.work_directory / "job.json").write_text(json.dumps(job))
    assert tablefile("load", "-c", "job.json").result["rows"]["written"] == 4
    action = {"kind": "ducklake_query", "connection": connection}
    assert (
        tablefile.run_action(**action, query="DELETE FROM s.a WHERE name = ?", params=["a"]).result["affected_rows"]
        == 1
    )
    run = tablefile.run_action(
        **action, query="SELECT id, b.name, NULL FROM s.a JOIN s.b USING (id) WHERE id > ?", params=[0]
    )
    assert run.result["rows"] == [["2", "b", None]]
    assert tablefile.run_action(**action, query="SELECT count(*) AS Count FROM s.b").result["rows"] == [["2"]]


def test_action_returns_all_rows_typed(tablefile, fetch_rows):
    connection = {"engine": "duckdb", "metadata_file": "meta.ducklake"}
    target = {"kind": "ducklake", "table": "a", "mode": "append", "connection": connection}
    job = {"sources": {"in": {"path": "in.csv"}}, "targets": {"a": target}}
    tablefile("load", env={"TABLEFILE_PARAMS": json.dumps({"config": job})}).assert_success()
    action = {"kind": "ducklake_query", "connection": connection}
    query = """SELECT i, 1::HUGEINT << 70, 1.50, 'nan'::DOUBLE, 'b'::ENUM('a', 'b'), [INTERVAL 1 DAY, NULL],
        {'day': DATE '2026-07-01'}, MAP {1: 'x'::BLOB}, TIMESTAMPTZ '2026-07-01 03:00:00+03', NULL
        FROM range(5000) t(i)"""
    rows = fetch_rows(**action, query=query).rows
    assert [row[0] for row in rows] == list(range(5000))
    assert repr(rows[-1][1:]) == repr(
        (1 << 70, Decimal("1.50"), float("nan"), "b", [datetime.timedelta(days=1), None])
        + (
            {"day": datetime.date(2026, 7, 1)},
            {1: b"x"},
            datetime.datetime(2026, 7, 1, tzinfo=datetime.timezone.utc),
            None,
        )
    )
    result = fetch_rows(**action, query="DELETE FROM a WHERE id = ?", params=[1])
    assert (result.affected_rows, result.rows) == (1, [])


def test_action_does_not_create_lake(tablefile):
    connection = {"engine": "duckdb", "metadata_file": "typo.ducklake"}
    tablefile.run_action(kind="ducklake_query", connection=connection, query="SELECT 1").assert_failure(
        2, "typo.ducklake"
    )
    assert not list(tablefile.work_directory.glob("typo*"))


def test_missing_extension_is_reported_and_install_verifies_signature(tablefile, extensions, tmp_path):
    del tablefile.env["TABLEFILE_EXTENSION_DIR"]
    load = ["load", "in.csv", "--dest", "ducklake:sqlite:meta.sqlite", "--table", "t", "--mode", "append"]
    tablefile(*load).assert_failure(2, "tablefile extension install ducklake")
    tablefile("load", "in.csv", "--dest", "-", "--sql", "LOAD azure; FROM src").assert_failure(
        2, "extension install azure"
    )

    signed = next(extensions.glob("*/*/ducklake.duckdb_extension")).read_bytes()
    (tmp_path / "ducklake.duckdb_extension").write_bytes(signed[:5000] + bytes([signed[5000] ^ 1]) + signed[5001:])
    tablefile("extension", "install", "ducklake", "--from", ".").assert_failure(2, "signature")
    tablefile("extension", "install", "sqlite", "--from", ".").assert_failure(
        2, "sqlite_scanner.duckdb_extension is in neither"
    )
    assert "ducklake" not in tablefile("extension", "list").stdout

    def mock_repository(request):
        is_known = request.path.startswith("/v1.5.5/") and request.path.endswith("/ducklake.duckdb_extension.gz")
        return (200, gzip.compress(signed, 1), {}) if is_known else (404, b"", {})

    with servers.start_http_proxy(None, mock_repository) as port:
        assert tablefile("extension", "install", "ducklake", "--from", f"http://127.0.0.1:{port}").exit_code == 0
    tablefile(*load).assert_failure(2, "tablefile extension install httpfs")
    assert tablefile("extension", "install", "sqlite", "httpfs", "--from", extensions).exit_code == 0
    assert f"{tmp_path}/.duckdb/extensions" in tablefile("extension", "list").stdout
    assert tablefile(*load).result["table"] == "my_ducklake.main.t"


def test_example_job_files_run(tablefile):
    for name in ["examples", "sql"]:
        (tablefile.work_directory / name).symlink_to(servers.TARGET_DIR.parent / name)
    targets, actions = "examples/warehouses/targets.yaml", "examples/warehouses/actions.yaml"
    env = dict.fromkeys(["POSTGRES_PASSWORD", "SNOWFLAKE_ACCOUNT", "SNOWFLAKE_KEY_FILE"], "x")
    for file in [targets, actions]:
        assert tablefile("validate", "-c", file, env=env).stderr == ""
    partitions = tablefile("load", "-c", targets, "--target", "lake").result["partitions"]
    days = tablefile("action", "-c", actions, "--action", "days").result["rows"]
    assert days and days == [[partition["dt"], str(partition["rows"])] for partition in partitions]
