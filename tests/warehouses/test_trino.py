import base64
import datetime
import json
import re
import signal
from decimal import Decimal

import conformance
import pytest
import servers
import statement_faults
import trino
from conformance import MERGED_ROWS, NEW_ROWS_SQL, OLD_ROWS_SQL, fetch_id_name_pairs


def build_connection(port, **extra):
    return {
        "conn_type": "trino",
        "host": "127.0.0.1",
        "port": port,
        "login": "etl",
        "extra": {"catalog": "iceberg", **extra},
    }


class Trino:
    schema = "raw"
    build_connection = staticmethod(build_connection)

    def __init__(self, port):
        self.port = port
        self.connection = build_connection(port)
        self.client = trino.dbapi.connect(host="127.0.0.1", port=port, user="etl", catalog="iceberg")
        self.kill_while_publishing = conformance.create_request_killer(re.compile(b"^MERGE"), port, build_connection)

    def is_cancel_request(self, request, _commit_request, poll_request):
        return (request.method, request.path) == ("DELETE", poll_request.path)

    def execute_sql(self, statement):
        return self.client.cursor().execute(statement).fetchall()

    def list_columns(self, path):
        return [row[0] for row in self.execute_sql(f"DESCRIBE {path}")]

    def list_tables(self, catalog="iceberg"):
        rows = self.execute_sql(
            f"SELECT table_name FROM {catalog}.information_schema.tables WHERE table_schema = 'raw'"
        )
        return [name for (name,) in rows]


@pytest.fixture(name="warehouse", scope="module")
def start_warehouse(s3):
    with servers.start_trino(s3) as port:
        yield Trino(port)


class TestConformance(conformance.ConformanceSuite, statement_faults.StatementFaultSuite):
    def get_stored_names(self, names):
        return [name.lower() for name in names]


def test_all_types_round_trip_through_staged_parquet(table, warehouse, s3):
    table.tablefile.env |= s3.env
    load = table.run_load
    table.run_load = lambda *args: load(*args, "--staging", "s3://lake/stage")
    TestConformance().test_all_types_round_trip(table)
    assert warehouse.execute_sql("SELECT 1 FROM system.runtime.queries WHERE query LIKE 'CREATE%s3://lake/stage/%'")
    assert s3.list_keys("stage/") == [] and warehouse.list_tables("hive") == []


def test_replace_scales_to_large_tables(table, s3):
    """A join of every new row with every old one would never end."""
    table.tablefile.env |= s3.env
    for mode, first in [("replace", 0), ("replace", 1), ("replace_partitions", 2)]:
        sql = f"SELECT id + {first} AS id, DATE '2026-07-01' AS dt FROM range(200000) t(id)"
        table.run_load(mode, sql, "--partition-by", "dt", "--staging", "s3://lake/stage").assert_success()
        assert table.fetch_rows("count(*), min(id)") == [(200000, first)]


def test_staging_failure_falls_back_only_when_enabled(table, warehouse, s3):
    table.tablefile.env |= s3.env
    staged, connection = ["--staging", "s3://lake/stage"], build_connection(warehouse.port, staging_catalog="none")
    table.run_load("append", OLD_ROWS_SQL, *staged, connection=connection).assert_failure(4, "staging_catalog")
    assert not table.is_created()
    table.run_load(
        "append", OLD_ROWS_SQL, *staged, "--enable-native-fallback", "--partition-by", "dt", connection=connection
    ).assert_success()
    table.run_load("replace", NEW_ROWS_SQL).assert_success()
    assert "partitioning = ARRAY['dt']" in warehouse.execute_sql(f"SHOW CREATE TABLE {table.path}")[0][0]


def test_replace_swaps_tables_when_catalog_has_no_atomic_replace(table, warehouse):
    table.path = f"memory.{table.path}"
    for sql in [f"SELECT id, name {OLD_ROWS_SQL}", OLD_ROWS_SQL, NEW_ROWS_SQL]:
        table.run_load("replace", sql).assert_success()
    assert fetch_id_name_pairs(table) == [(2, "B"), (3, "C")]
    assert warehouse.list_tables("memory") == [table.name]


def test_password_requires_tls_and_503_is_retried(table, warehouse, tmp_path):
    servers.generate_certificates(tmp_path)
    authorizations = []

    def record_authorization(request):
        authorizations.append(request.headers.pop("authorization"))
        return (503, b"", {}) if len(authorizations) in (1, 3) else None

    with servers.start_http_proxy(warehouse.port, record_authorization, certificates=tmp_path) as port:
        connection = {**build_connection(port, verify="ca.pem"), "host": "localhost", "password": servers.PASSWORD}
        table.run_load("append", OLD_ROWS_SQL, connection=connection).assert_success()
        table.run_load("append", OLD_ROWS_SQL, connection=connection | {"extra": {}}).assert_failure(5, "certificate")
        table.run_load("append", OLD_ROWS_SQL, connection=connection | {"extra": {"protocol": "http"}}).assert_failure(
            2, "https"
        )
    assert set(authorizations) == {"Basic " + base64.b64encode(f"etl:{servers.PASSWORD}".encode()).decode()}
    assert len(fetch_id_name_pairs(table)) == 2


def test_statement_is_retried_only_when_no_row_was_processed(table, warehouse):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    processed_row_counts = []

    def reject_merge(request):
        if request.body.startswith(b"MERGE") and processed_row_counts:
            error = {"errorName": "NO_NODES_AVAILABLE", "errorType": "INTERNAL_ERROR", "message": "No nodes"}
            return (
                200,
                json.dumps({"error": error, "stats": {"processedRows": processed_row_counts.pop()}}).encode(),
                {},
            )

    with servers.start_http_proxy(warehouse.port, reject_merge) as port:
        processed_row_counts.append(2)
        table.run_load("merge", NEW_ROWS_SQL, "--merge-key", "id", connection=build_connection(port)).assert_failure(
            5, "NO_NODES_AVAILABLE"
        )
        processed_row_counts.append(0)
        assert (
            "trying again"
            in table.run_load("merge", NEW_ROWS_SQL, "--merge-key", "id", connection=build_connection(port))
            .assert_success()
            .stderr
        )
    assert fetch_id_name_pairs(table) == MERGED_ROWS


def test_query_action_binds_parameters(table, tablefile, warehouse):
    table.run_load("replace", f"{OLD_ROWS_SQL} UNION ALL {NEW_ROWS_SQL}").assert_success()
    action = {
        "kind": "trino_query",
        "connection": {
            "host": "127.0.0.1",
            "port": warehouse.port,
            "user": "etl",
            "catalog": "iceberg",
            "schema": "raw",
        },
    }
    run = tablefile.run_action(**action, query=f"DELETE FROM {table.name} WHERE name = ? AND id = ?;", params=["b", 2])
    assert (run.result["affected_rows"], fetch_id_name_pairs(table)) == (1, MERGED_ROWS)
    run = tablefile.run_action(
        **action, query="SELECT ?, '?' FROM UNNEST(sequence(1, 9999)), UNNEST(sequence(1, 30))", params=["it's"]
    )
    assert (run.result["returned_rows"], run.result["rows"]) == (9999 * 30, [["it's", "?"]] * 20)


def test_query_action_returns_typed_rows(fetch_rows, warehouse):
    query = """SELECT 7, 1.50, nan(), DATE '2026-07-01', TIMESTAMP '2026-07-01 00:00:00 UTC', INTERVAL '-26' HOUR,
        X'00ff', TIME '01:02:03' FROM UNNEST(sequence(1, 30))"""
    connection = {"host": "127.0.0.1", "port": warehouse.port, "user": "etl"}
    instant = datetime.datetime(2026, 7, 1, tzinfo=datetime.timezone.utc)
    expected = (7, Decimal("1.50"), float("nan"), instant.date(), instant, datetime.timedelta(hours=-26))
    expected += (b"\x00\xff", datetime.time(1, 2, 3))
    assert repr(fetch_rows(kind="trino_query", connection=connection, query=query).rows) == repr([expected] * 30)


def test_register_action_adds_files_and_rolls_back_on_failure(table, tablefile, warehouse):
    """This server has no add_files. A proxy reports a newer version, and mocks that statement."""
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    added = []
    supports_add_files = False

    def mock_add_files(request):
        if request.body == b"SELECT version()":
            request.body = b"SELECT '461'"
        elif b"add_files" in request.body and supports_add_files:
            added.append(request.body.decode())
            return 200, json.dumps({"updateType": "ALTER TABLE EXECUTE", "updateCount": 7}).encode(), {}

    def register_files(port, **keys):
        files = {"table": f"iceberg.{table.path}", "location": "s3://lake/it's/", "mode": "replace"}
        files["schema"] = {"id": "INTEGER", "name": "VARCHAR", "dt": "DATE"}
        connection = {"host": "127.0.0.1", "port": port, "user": "etl"}
        return tablefile.run_action(kind="trino_iceberg_register", connection=connection, **files | keys)

    register_files(warehouse.port).assert_failure(2, "461", "434")
    with servers.start_http_proxy(warehouse.port, mock_add_files) as port:
        register_files(port, table="iceberg.raw.none", mode="append", create_table_if_missing=False).assert_failure(
            2, "does not exist"
        )
        register_files(port).assert_failure(4, "ADD_FILES", "old rows again")
        assert len(fetch_id_name_pairs(table)) == 2
        supports_add_files = True
        # `addFiles` in Trino's MigrationUtils.java rejects a partitioned table.
        register_files(port, partitioning=["month(dt)"]).assert_failure(2, "partitioned table")
        assert register_files(port, recursive_directory="fail").result["affected_rows"] == 7
    arguments = "location => 's3://lake/it''s/', format => 'PARQUET', recursive_directory => 'FAIL'"
    assert added == [f'ALTER TABLE "iceberg"."raw"."{table.name}" EXECUTE add_files({arguments})']
    assert fetch_id_name_pairs(table) == []


def test_empty_response_is_retried(table, warehouse):
    """Trino's Python client retries it as transient: `max_attempts` in its client.py."""
    paths = set()

    def respond_empty_once(request):
        if request.path not in paths and len(paths) < 2:
            paths.add(request.path)
            return 200, b"", {}

    with servers.start_http_proxy(warehouse.port, respond_empty_once) as port:
        table.run_load("append", OLD_ROWS_SQL, connection=build_connection(port)).assert_success()
    assert len(fetch_id_name_pairs(table)) == 2


def test_update_is_looked_up_when_its_pages_are_lost(table, warehouse):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    commit_requests = []

    def lose_last_page(request):
        if statement_faults.COMMIT_PATTERN.search(request.body):
            commit_requests.append(request)
            request.headers.pop("host")
            page = json.loads(servers.forward_request(warehouse.port, request)[1])
            first_page = {"id": page["id"], "nextUri": "/v1/statement/lost"}
            while "nextUri" in page:
                page = servers.requests.get(page["nextUri"], headers={"X-Trino-User": "etl"}).json()
            return 200, json.dumps(first_page).encode(), {}
        if request.path == "/v1/statement/lost":
            return 410, b"", {}

    with servers.start_http_proxy(warehouse.port, lose_last_page) as port:
        table.run_load("append", NEW_ROWS_SQL, connection=build_connection(port)).assert_success()
    assert (len(commit_requests), len(table.fetch_rows())) == (1, 4)


def test_signal_ends_query_on_server(tablefile, warehouse):
    query = (
        "SELECT count(*) FROM UNNEST(sequence(1, 9999)) a(x), UNNEST(sequence(x, 9999)) b(y), UNNEST(sequence(y, 9999))"
    )
    connection = {"host": "127.0.0.1", "port": warehouse.port, "user": "etl", "source": "cancelled"}
    job = {"actions": {"it": {"kind": "trino_query", "connection": connection, "query": query}}}
    (tablefile.work_directory / "actions.json").write_text(json.dumps(job))

    def fetch_status():
        return warehouse.execute_sql(
            "SELECT state, error_code FROM system.runtime.queries WHERE source = 'cancelled' AND query <> 'SELECT 1'"
        )

    process = tablefile.start_process("action", "-c", "actions.json")
    servers.wait_until(lambda: fetch_status() == [["RUNNING", None]])
    process.send_signal(signal.SIGTERM)
    process.wait()
    servers.wait_until(lambda: fetch_status() == [["FAILED", "USER_CANCELED"]], timeout_seconds=60)


def test_append_waits_for_insert_of_killed_run(table, warehouse):
    """The killed run's INSERT has started, and its client never fetches the result."""
    table.run_load("replace", "SELECT 0 AS id, 'x' AS name").assert_success()
    pages = []

    def fetch_page():
        pages.append(servers.requests.get(pages[-1]["nextUri"], headers={"X-Trino-User": "etl"}).json())

    def kill_after_insert_starts(request):
        if statement_faults.COMMIT_PATTERN.search(request.body):
            process.kill()
            request.headers.pop("host")
            pages.append(json.loads(servers.forward_request(warehouse.port, request)[1]))
            fetch_page()
            return 500, b"", {}

    load = ("append", "FROM src", "--state", "state.json")
    with servers.start_http_proxy(warehouse.port, kill_after_insert_starts) as port:
        process = table.start_load(*load, connection=build_connection(port))
        process.wait()
        servers.wait_until(lambda: len(pages) == 2)
    retry = table.start_load(*load)
    assert any(f"waiting for the query {pages[0]['id']}" in line for line in retry.stderr)
    while "nextUri" in pages[-1]:
        fetch_page()
    retry.communicate()
    assert fetch_id_name_pairs(table) == [(0, "x"), (1, "a"), (2, "b")]
    # This load removes the staging table.
    table.run_load("replace", "FROM src").assert_success()


def test_airflow_extras_are_sent_as_headers(table, tablefile, warehouse, tmp_path):
    """TrinoHook passes these extras to Trino's Python client, whose headers are the expected ones."""
    extras = {"roles": {"system": "ALL"}, "extra_credential": [["s3.key", "a b/c"]], "client_tags": ["etl", "daily"]}
    expected = trino.client.TrinoRequest("127.0.0.1", 1, trino.client.ClientSession("etl", **extras)).http_headers
    servers.generate_certificates(tmp_path)
    requests = []
    with servers.start_http_proxy(warehouse.port, requests.append, certificates=tmp_path) as port:
        connection = build_connection(port, verify="ca.pem", timezone="Asia/Tokyo", **extras) | {"host": "localhost"}
        tablefile.env |= table.build_env(connection)
        result = tablefile.run_action(kind="trino_query", conn_id="w", query="SELECT current_timezone()").result
    assert result["rows"] == [["Asia/Tokyo"]]
    for name in ["x-trino-role", "x-trino-extra-credential", "x-trino-client-tags"]:
        assert {request.headers[name] for request in requests} == {expected[name]}


def test_array_column_is_rejected_before_staging(table, warehouse):
    warehouse.execute_sql("CREATE SCHEMA IF NOT EXISTS raw")
    warehouse.execute_sql(f"CREATE TABLE {table.path} (tags array(varchar))")
    table.run_load("append", "SELECT 'a' AS tags").assert_failure(2, "array(varchar)", "cannot be loaded")
