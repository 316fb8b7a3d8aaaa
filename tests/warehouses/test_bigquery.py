"""BigQuery tests on local-bigquery. A proxy mocks the behaviour that the emulator does not implement."""

import json
import re
from urllib.parse import parse_qs, unquote

import conformance
import jwt
import pytest
import requests
import servers
import statement_faults
from conformance import MERGED_ROWS, NEW_ROWS_SQL, OLD_ROWS, OLD_ROWS_SQL, fetch_id_name_pairs
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery


def build_connection(port, **extra):
    return {
        "conn_type": "gcpbigquery",
        "extra": {"project": "test", "api_endpoint": f"http://127.0.0.1:{port}", **extra},
    }


class BigQuery:
    schema = "raw"
    build_connection = staticmethod(build_connection)

    def __init__(self, port, gcs):
        self.port = port
        self.gcs = gcs
        self.connection = build_connection(port)
        endpoint = {"api_endpoint": f"http://127.0.0.1:{port}"}
        self.client = bigquery.Client("test", AnonymousCredentials(), client_options=endpoint)
        self.kill_while_publishing = conformance.create_request_killer(re.compile(b"MERGE"), port, build_connection)

    def is_cancel_request(self, request, commit_request, _poll_request):
        """https://cloud.google.com/bigquery/docs/reference/rest/v2/jobs/cancel"""
        job_id = json.loads(commit_request.body)["jobReference"]["jobId"]
        return request.method == "POST" and f"/jobs/{job_id}/cancel" in request.path

    def execute_sql(self, statement):
        return [row.values() for row in self.client.query(statement).result()]

    def list_columns(self, path):
        return [field.name for field in self.client.get_table(path).schema]

    def list_tables(self):
        listing = requests.get(f"http://127.0.0.1:{self.port}/bigquery/v2/projects/test/datasets/raw/tables").json()
        return [table["tableReference"]["tableId"] for table in listing.get("tables", [])]


@pytest.fixture(name="warehouse", scope="module")
def start_warehouse():
    with servers.start_local_bigquery() as server:
        yield BigQuery(*server)


class TestConformance(conformance.ConformanceSuite, statement_faults.StatementFaultSuite):
    # The emulator's BIGNUMERIC has 20 digits before the point.
    unsupported_values = ["12345678901234567890123456789::HUGEINT"]

    def get_stored_names(self, names):
        return ["select", "Mixed Case", "Расход_ _", "a_b", "it's", "x_y", "a_b_", "1st", "50%", "__ DROP TABLE t_ --"]


def test_service_account_login_and_retry_of_transient_errors(table, warehouse):
    key = rsa.generate_private_key(65537, 2048)
    injected_faults = []
    jobs = []

    def inject_once(name):
        if name in injected_faults:
            return False
        injected_faults.append(name)
        return True

    def mock_service(request):
        if request.path == "/token":
            assertion = parse_qs(request.body.decode())["assertion"][0]
            verifier = jwt.Key.load(key.public_key(), "RS256")
            jwt.decode(assertion, verifier, ["RS256"], issuer="etl@example.com", audience=account["token_uri"])
            return 200, b'{"access_token": "granted", "expires_in": 3600}', {}
        if request.headers.get("authorization") != "Bearer granted":
            return 401, b'{"error": {"message": "no login"}}', {}
        if inject_once("rate"):
            return 403, b'{"error": {"errors": [{"reason": "rateLimitExceeded"}]}}', {}
        if b"INSERT INTO" in request.body:
            jobs.append(json.loads(request.body)["jobReference"]["jobId"])
            if inject_once("lost response"):
                servers.forward_request(warehouse.port, request)
                return 502, b"", {}
        if "/jobs/" in request.path and inject_once("running"):
            return 200, b'{"status": {"state": "RUNNING"}}', {}
        if request.method == "PUT" and inject_once("part of a chunk"):
            total = request.headers["content-range"].split("/")[1]
            request.body, request.headers["content-range"] = request.body[:100], f"bytes 0-99/{total}"

    table.run_load("append", f"{OLD_ROWS_SQL} WHERE false").assert_success()
    with servers.start_http_proxy(warehouse.port, mock_service) as port:
        private_pem = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()).decode()
        account = {
            "client_email": "etl@example.com",
            "private_key": private_pem,
            "token_uri": f"http://127.0.0.1:{port}/token",
        }
        table.run_load(
            "append", OLD_ROWS_SQL, connection=build_connection(port, keyfile_dict=json.dumps(account))
        ).assert_success()
        table.run_load("append", OLD_ROWS_SQL, connection=build_connection(port)).assert_failure(5, "no login")
    assert len(injected_faults) == 4 and jobs == jobs[:1] * 2 and fetch_id_name_pairs(table) == OLD_ROWS


def test_load_from_gcs_passes_load_options(table, warehouse):
    """The emulator reads gs:// from a directory, which a mock GCS server writes."""
    loads = []

    def mock_gcs(request):
        file, headers = warehouse.gcs / unquote(request.path.split("?")[0])[1:], {"ETag": "1"}
        headers["Last-Modified"] = "Fri, 03 Jul 2026 00:00:00 GMT"
        if "?" in request.path:
            return 200, b"<ListBucketResult></ListBucketResult>", {}
        if request.method == "PUT":
            file.parent.mkdir(parents=True)
            file.write_bytes(request.body)
        if request.method == "DELETE":
            file.unlink()
        return 200, b"", headers | {"x-goog-generation": "1"}

    def record_load_job(request):
        if b'"load"' in request.body:
            loads.append(json.loads(request.body)["configuration"]["load"])

    with (
        servers.start_http_proxy(None, mock_gcs) as store,
        servers.start_http_proxy(warehouse.port, record_load_job) as port,
    ):
        table.tablefile.env["STORAGE_EMULATOR_HOST"] = f"127.0.0.1:{store}"
        flags = ["--staging", "gs://lake/stage", "--load-options", '{"max_bad_records": 0}', "--partition-by", "dt"]
        table.run_load("append", OLD_ROWS_SQL, *flags, connection=build_connection(port)).assert_success()
    assert loads[0]["maxBadRecords"] == 0 and loads[0]["sourceUris"][0].startswith("gs://lake/stage/")
    assert fetch_id_name_pairs(table) == OLD_ROWS and list(warehouse.gcs.rglob("*.parquet")) == []
    assert warehouse.client.get_table(table.path).time_partitioning.field == "dt"


class QueryProxy:
    """Records queries, and fails the job of each for which `find_error(sql)` returns a reason and a message."""

    def __init__(self, find_error=lambda sql: None):
        self.find_error = find_error
        self.queries = []
        self.failed_jobs = {}

    def __call__(self, request):
        path = request.path.split("?")[0]
        if request.method == "POST" and path.endswith("/jobs") and b'"query"' in request.body:
            job = json.loads(request.body)
            self.queries.append(job["configuration"]["query"]["query"])
            if error := self.find_error(self.queries[-1]):
                status = {"state": "DONE", "errorResult": {"reason": error[0], "message": error[1]}}
                self.failed_jobs[job["jobReference"]["jobId"]] = json.dumps({"status": status}).encode()
                return 200, b"{}", {}
        if body := self.failed_jobs.get(path.split("/")[-1]):
            return 200, body, {}

    def run_load(self, table, *load):
        with servers.start_http_proxy(table.warehouse.port, self) as port:
            return table.run_load(*load, connection=build_connection(port))

    def list_queries(self, prefix):
        return [sql for sql in self.queries if sql.startswith(prefix)]


def create_table(table, definition):
    table.warehouse.client.create_dataset("raw", exists_ok=True)
    table.warehouse.execute_sql(f"CREATE TABLE {table.path} {definition}")


def patch_table_resource(table, patch):
    """Returns an interceptor that calls `patch` on the table's resource, for what the emulator does not describe."""

    def patch_resource(request):
        if request.path.split("?")[0].endswith(f"/tables/{table.name}"):
            resource = json.loads(servers.forward_request(table.warehouse.port, request)[1])
            patch(resource)
            return 200, json.dumps(resource).encode(), {}

    return patch_resource


def test_json_accepts_doubles_and_rejects_numbers_that_would_be_rounded(table):
    def reject_exact_mode(sql):
        # https://github.com/airbytehq/airbyte/pull/29590
        if "PARSE_JSON" in sql and "wide_number_mode => 'round'" not in sql:
            return "invalidQuery", "Input number: 67.174118 cannot round-trip through string representation"

    proxy = QueryProxy(reject_exact_mode)
    proxy.run_load(table, "append", "SELECT {'lat': 67.174118::DOUBLE} AS geo").assert_success()
    wide_number = "SELECT {'lat': 12345678901234567890.123456789} AS geo"
    proxy.run_load(table, "append", wide_number).assert_failure(2, "geo", "12345678901234567890.123456789")
    assert table.fetch_rows("TO_JSON_STRING(geo)") == [('{"lat":67.174118}',)]


def test_replace_keeps_partitioning_and_clustering(table, warehouse):
    """BigQuery rejects any other layout: https://github.com/dbt-labs/dbt-core/issues/2000"""
    create_table(table, "(id INT64, dt DATE) PARTITION BY DATE_TRUNC(dt, MONTH) CLUSTER BY id")
    table.run_load("replace", f"SELECT id, name {OLD_ROWS_SQL}").assert_failure(2, '"dt"', "drop_table")
    proxy = QueryProxy()
    assert "recreated" in proxy.run_load(table, "replace", OLD_ROWS_SQL).assert_success().stderr
    [create_sql] = proxy.list_queries("CREATE OR REPLACE")
    assert " PARTITION BY DATE_TRUNC(`dt`, MONTH) CLUSTER BY `id` AS " in create_sql
    assert fetch_id_name_pairs(table) == OLD_ROWS
    run = table.run_load("replace", f"SELECT id, name {NEW_ROWS_SQL}", "--drop-table").assert_success()
    assert "missing between" in run.stderr and fetch_id_name_pairs(table) == [(2, "B"), (3, "C")]
    assert warehouse.client.get_table(table.path).time_partitioning is None


def test_evolve_schema_stays_within_rate_limit_and_failed_job_is_resubmitted(table):
    def limit_table_updates(sql):
        # The limit is five updates in ten seconds, of which others have used the first:
        # https://github.com/googleapis/python-bigquery/issues/1790
        if sql.startswith("ALTER") and len(proxy.list_queries("ALTER")) not in range(2, 6):
            return "jobRateLimitExceeded", "too many table update operations for this table"

    table.run_load("replace", "SELECT 1 AS id").assert_success()
    proxy = QueryProxy(limit_table_updates)
    new_columns = ", ".join(f"{number} AS n{number}" for number in range(7))
    proxy.run_load(table, "append", f"SELECT 2 AS id, {new_columns}", "--evolve-schema").assert_success()
    assert table.fetch_rows("id, n6") == [(1, None), (2, 6)] and len(proxy.list_queries("ALTER")) == 2


def test_transaction_is_not_resubmitted_after_backend_error(table):
    proxy = QueryProxy(lambda sql: sql.startswith("BEGIN") and ("jobBackendError", "Error during execution"))
    proxy.run_load(table, "append", OLD_ROWS_SQL, "--state", "state.json").assert_failure(5, "jobBackendError")
    assert len(proxy.list_queries("BEGIN")) == 1


def test_append_waits_for_job_of_killed_run(table, warehouse):
    """The job of the killed run is pending, and commits only when the next run asks for its status."""
    pending_requests = []

    def hold_transaction(request):
        if b"BEGIN TRANSACTION" in request.body and not pending_requests:
            pending_requests.append(request)
            process.kill()
            return 500, b"", {}
        if "stateFilter=pending" in request.path:
            return 200, b'{"jobs": [%b]}' % pending_requests[0].body, {}
        if pending_requests and json.loads(pending_requests[0].body)["jobReference"]["jobId"] in request.path:
            servers.forward_request(warehouse.port, pending_requests[0])

    with servers.start_http_proxy(warehouse.port, hold_transaction) as port:
        load = ("append", "FROM src", "--state", "state.json")
        process = table.start_load(*load, connection=build_connection(port))
        process.wait()
        assert "not loaded again" in table.run_load(*load, connection=build_connection(port)).stderr
    assert fetch_id_name_pairs(table) == OLD_ROWS
    # This load removes the staging table.
    table.run_load("replace", "FROM src").assert_success()


def test_every_mode_has_required_partition_filter(table):
    def require_filter(sql):
        # Only a constant condition counts: https://github.com/dbt-labs/dbt-bigquery/issues/792
        reads_table = re.search(rf"(FROM|MERGE INTO) \S+`{table.name}`", sql)
        if reads_table and not re.search(r"`dt` (IN \(CAST\('|IS NULL OR)", sql):
            return "invalidQuery", "Cannot query over table without a filter over column(s) 'dt'"

    def require_filter_in_resource(resource):
        resource["requirePartitionFilter"] = True

    create_table(table, "(id INT64, name STRING, dt DATE) PARTITION BY dt")
    proxy = QueryProxy(require_filter)
    patch = patch_table_resource(table, require_filter_in_resource)
    with servers.start_http_proxy(table.warehouse.port, lambda request: patch(request) or proxy(request)) as port:
        for load, expected in [
            (("replace", OLD_ROWS_SQL), OLD_ROWS),
            (("merge", NEW_ROWS_SQL, "--merge-key", "id"), MERGED_ROWS),
            (("replace_partitions", OLD_ROWS_SQL, "--partition-by", "dt"), [*OLD_ROWS, (3, "C")]),
            (("replace", f"{OLD_ROWS_SQL} WHERE false", "--allow-empty"), []),
            (("sync", OLD_ROWS_SQL, "--partition-by", "dt", "--state", "state.json"), OLD_ROWS),
        ]:
            table.run_load(*load, connection=build_connection(port)).assert_success()
            assert fetch_id_name_pairs(table) == expected


def test_replace_partitions_is_one_statement_that_lists_its_partitions(table):
    def cancel_transaction(sql):
        # Another load is changing the table: https://cloud.google.com/bigquery/docs/transactions
        if sql.startswith("BEGIN"):
            return "invalidQuery", "Transaction is aborted due to concurrent update against table"

    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    proxy = QueryProxy(cancel_transaction)
    proxy.run_load(table, "replace_partitions", NEW_ROWS_SQL, "--partition-by", "dt").assert_success()
    assert "`dt` IN (CAST('2026-07-02' AS DATE), CAST('2026-07-03' AS DATE))" in proxy.list_queries("MERGE")[0]
    assert fetch_id_name_pairs(table) == MERGED_ROWS


def test_repeated_and_record_columns_are_rejected_before_upload(table):
    """STRING casts to neither: https://cloud.google.com/bigquery/docs/reference/standard-sql/conversion_rules"""
    create_table(table, "(id INT64, tags ARRAY<STRING>, owner STRUCT<name STRING>)")
    table.run_load("append", "SELECT 1 AS id, 'a' AS tags").assert_failure(2, "ARRAY<STRING>", "cannot be loaded")
    nested_row = "SELECT 1 AS id, {'name': 'a'} AS owner"
    table.run_load("replace", nested_row).assert_failure(2, "RECORD", "cannot be loaded")
    table.run_load("append", "SELECT 1 AS id").assert_success()
    assert "recreated" in table.run_load("replace", nested_row, "--evolve-schema").assert_success().stderr


def test_geography_column_is_parsed_from_text(table, warehouse):
    """The emulator has no GEOGRAPHY functions, so the column is text, and the proxy removes the function."""
    create_table(table, "(area STRING)")
    patch = patch_table_resource(table, lambda resource: resource["schema"]["fields"][0].update(type="GEOGRAPHY"))
    proxy = QueryProxy(lambda sql: "AS GEOGRAPHY" in sql and ("invalidQuery", "Invalid cast from STRING to GEOGRAPHY"))

    def mock_geography(request):
        response = patch(request) or proxy(request)
        request.body = request.body.replace(b"ST_GEOGFROMTEXT", b"TRIM")
        return response

    with servers.start_http_proxy(warehouse.port, mock_geography) as port:
        table.run_load("append", "SELECT 'POINT(1 2)' AS area", connection=build_connection(port)).assert_success()
    assert "ST_GEOGFROMTEXT(staged.c0)" in proxy.list_queries("INSERT")[0] and table.fetch_rows() == [("POINT(1 2)",)]


def test_primary_key_of_existing_table_is_not_duplicated(table):
    create_table(table, "(id INT64, name STRING, dt DATE, PRIMARY KEY (id) NOT ENFORCED)")
    table.run_load("append", OLD_ROWS_SQL).assert_success()
    table.run_load("append", NEW_ROWS_SQL).assert_failure(2, "(2) in 2 rows")


def test_layout_in_load_options_applies_to_target_table(table, warehouse):
    options = {"time_partitioning": {"type": "MONTH", "field": "dt"}, "clustering_fields": ["name"]}
    table.run_load("append", OLD_ROWS_SQL, "--load-options", json.dumps(options)).assert_success()
    created = warehouse.client.get_table(table.path)
    assert (created.time_partitioning.type_, created.clustering_fields) == ("MONTH", ["name"])
    table.run_load("append", OLD_ROWS_SQL, "--load-options", '{"schema": {}}').assert_failure(2, "columns")
