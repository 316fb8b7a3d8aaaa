"""Snowflake tests on fakesnow. A proxy mocks the behaviour that the emulator does not implement."""

import base64
import datetime
import gzip
import hashlib
import json
import re
from decimal import Decimal

import conformance
import jwt
import pytest
import servers
import snowflake.connector
import statement_faults
from conformance import NEW_ROWS_SQL, OLD_ROWS, OLD_ROWS_SQL, fetch_id_name_pairs
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa


def build_connection(port, **extra):
    extra = {"account": "xy12345.eu-west-1", "database": "analytics", "protocol": "http", **extra}
    return {
        "conn_type": "snowflake",
        "host": "127.0.0.1",
        "port": port,
        "login": "etl",
        "password": "pw",
        "extra": extra,
    }


class Snowflake:
    schema = "raw"
    build_connection = staticmethod(build_connection)

    def __init__(self, port):
        self.port = port
        self.connection = build_connection(port)
        self.login = {"account": "a", "user": "etl", "password": "pw", "database": "analytics", "schema": "public"}
        self.login |= {"host": "127.0.0.1", "port": port, "protocol": "http"}
        no_telemetry = {"CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False}
        self.client = snowflake.connector.connect(**self.login, session_parameters=no_telemetry)
        self.kill_while_publishing = conformance.create_request_killer(re.compile(b'"MERGE'), port, build_connection)

    def defer_result(self, request):
        in_progress = build_response(code="333334", data={"getResultUrl": "/queries/1/result"})
        return in_progress, servers.forward_request(self.port, request)

    def is_cancel_request(self, request, commit_request, _poll_request):
        """`cancelQuery` in gosnowflake's restful.go names the statement by the id of its request."""
        return "/abort-request" in request.path and json.loads(request.body)["requestId"] in commit_request.path

    def execute_sql(self, statement):
        return self.client.cursor().execute(statement).fetchall()

    def list_columns(self, path):
        return [row[0] for row in self.execute_sql(f"DESCRIBE TABLE {path}")]

    def list_tables(self):
        listed = self.execute_sql("SELECT table_name FROM information_schema.tables WHERE table_schema = 'RAW'")
        return [name.swapcase() for (name,) in listed]


@pytest.fixture(name="warehouse", scope="module")
def start_warehouse():
    with servers.start_fakesnow() as port:
        warehouse = Snowflake(port)
        yield warehouse
        warehouse.client.close()


class TestConformance(conformance.ConformanceSuite, statement_faults.StatementFaultSuite):
    # The emulator omits NOT NULL from a table that is created from a query.
    test_not_null_is_preserved_when_table_is_recreated = None

    # The emulator stores NUMBER(38,0) in 64 bits.
    unsupported_values = ["12345678901234567890123456789::HUGEINT"]

    def get_stored_names(self, names):
        return ["SELECT", *names[1:]]


def build_response(**body):
    return 200, json.dumps({"success": True, **body}).encode(), {}


def extract_sql(request):
    return json.loads(request.body)["sqlText"] if "query-request" in request.path else ""


def test_url_destination_requires_account(tablefile, warehouse):
    url = f"snowflake://etl@127.0.0.1:{warehouse.port}/analytics/other?protocol=http"
    load = ["load", "in.csv", "--table", '"Mixed"', "--mode", "replace", "--dest"]
    env = {"SNOWFLAKE_PASSWORD": "pw"}
    assert tablefile(*load, f"{url}&account=a", env=env).result["table"] == "ANALYTICS.OTHER.Mixed"
    tablefile(*load, url).assert_failure(2, "no account")


def test_key_pair_login_signs_jwt(table, warehouse, tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    logins = []
    encrypted_pem = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.BestAvailableEncryption(b"pw"))
    (tmp_path / "key.p8").write_bytes(encrypted_pem)
    unencrypted_pem = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())

    def record_login(request):
        if "login-request" in request.path:
            logins.append(json.loads(request.body)["data"])

    with servers.start_http_proxy(warehouse.port, record_login) as port:
        from_file = build_connection(port, private_key_file="key.p8")
        table.run_load("append", OLD_ROWS_SQL, connection=from_file).assert_success()
        table.run_load(
            "append",
            OLD_ROWS_SQL,
            connection=build_connection(port, private_key_content=base64.b64encode(unencrypted_pem).decode()),
        ).assert_success()
        table.run_load("append", OLD_ROWS_SQL, connection=from_file | {"password": "wrong"}).assert_failure(
            2, "passphrase"
        )
        table.run_load(
            "append", OLD_ROWS_SQL, connection=build_connection(port, authenticator="externalbrowser")
        ).assert_failure(2, "authenticator")
    public = key.public_key().public_bytes(pem.Encoding.DER, pem.PublicFormat.SubjectPublicKeyInfo)
    issuer = "XY12345.ETL.SHA256:" + base64.b64encode(hashlib.sha256(public).digest()).decode()
    assert len(logins) == 2
    verifier = jwt.Key.load(key.public_key(), "RS256")
    for login in logins:
        assert login["AUTHENTICATOR"] == "SNOWFLAKE_JWT" and "PASSWORD" not in login
        assert jwt.decode(login["TOKEN"], verifier, ["RS256"], issuer=issuer)["sub"] == "XY12345.ETL"


def test_statement_survives_polling_retry_and_session_renewal(table, warehouse):
    deferred_responses = []
    steps = []

    def mock_service(request):
        if extract_sql(request).startswith("COPY"):
            steps.append(
                re.search("requestId=[^&]+", request.path)[0] + (" again" if "retry=true" in request.path else "")
            )
            if len(steps) == 1:
                return 503, b"", {}
            deferred_responses.append(
                (servers.forward_request(warehouse.port, request), request.headers["authorization"].split('"')[1])
            )
            return build_response(code="333334", data={"getResultUrl": "/queries/1/result"})
        if request.path.startswith("/session/token-request"):
            steps.append("renewed")
            return build_response(data={"sessionToken": deferred_responses[0][1]})
        if request.path == "/queries/1/result":
            steps.append("polled")
            in_progress = build_response(code="333333", data={"getResultUrl": request.path})
            return [in_progress, build_response(success=False, code="390112"), deferred_responses[0][0]][
                steps.count("polled") - 1
            ]

    with servers.start_http_proxy(warehouse.port, mock_service) as port:
        table.run_load("append", OLD_ROWS_SQL, connection=build_connection(port)).assert_success()
    assert (
        steps[1:] == [steps[0] + " again", "polled", "polled", "renewed", "polled"]
        and fetch_id_name_pairs(table) == OLD_ROWS
    )


def test_load_uses_s3_stage_and_external_staging(table, warehouse, s3, tmp_path):
    """The emulator cannot read S3, so the proxy gives it a local copy of the object."""
    copies = []

    def mock_service(request):
        sql = extract_sql(request)
        if sql.startswith("PUT"):
            keys = {"AWS_KEY_ID": servers.ACCESS_KEY, "AWS_SECRET_KEY": servers.SECRET_KEY}
            stage = {"locationType": "S3", "location": "lake/internal/", "region": "us-east-1", "endPoint": s3.url}
            return build_response(data={"stageInfo": {**stage, "creds": keys}})
        if sql.startswith("COPY"):
            copies.append(sql)
            target, source = re.match(r"COPY INTO (\S+) FROM (\S+)", sql).groups()
            [key] = s3.list_keys(
                "internal/" if source.startswith("@") else source.strip("'").removeprefix("s3://lake/")
            )
            (tmp_path / "copy.parquet").write_bytes(s3.read(key))
            local = f"INSERT INTO {target} SELECT * FROM read_parquet('{tmp_path}/copy.parquet')"
            request.body = json.dumps({"sqlText": local}).encode()

    with servers.start_http_proxy(warehouse.port, mock_service) as port:
        connection = build_connection(port, schema="public", storage_integration="lake_access")
        table.run_load("append", OLD_ROWS_SQL, connection=connection).assert_success()
        table.tablefile.env |= s3.env
        options = json.dumps({"on_error": "abort_statement", "force": True, "pattern": ".*'"})
        table.run_load(
            "append", NEW_ROWS_SQL, "--staging", "s3://lake/stage", "--load-options", options, connection=connection
        ).assert_success()
    assert len(fetch_id_name_pairs(table)) == 4 and s3.list_keys("stage/") == []
    assert "rows.parquet' STORAGE_INTEGRATION = lake_access FILE_FORMAT" in copies[1]
    assert copies[1].endswith(r" ON_ERROR = abort_statement FORCE = TRUE PATTERN = '.*\''")


def test_load_fails_when_copy_skips_rows(table, warehouse):
    with servers.start_http_proxy(
        warehouse.port, lambda r: build_response(data={}) if extract_sql(r).startswith("COPY") else None
    ) as port:
        table.run_load("append", OLD_ROWS_SQL, connection=build_connection(port)).assert_failure(
            4, "2 rows were sent", "loaded 0"
        )
    assert not table.is_created()


def test_query_action_binds_parameters(table, tablefile, warehouse):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    action = {"kind": "snowflake_query", "connection": warehouse.login}
    temporal_values = "'1969-12-31 23:59:58.5'::TIMESTAMP_NTZ, '01:02:03'::TIME, true"
    query = f"SELECT id, dt, %(text)s, {temporal_values} FROM {table.path} WHERE id = %(id)s"
    run = tablefile.run_action("--action-set", "params.id=2", **action, query=query, params={"id": 1, "text": "it's"})
    assert run.result["rows"] == [["2", "2026-07-02", "it's", "1969-12-31T23:59:58.5", "01:02:03", "true"]]
    assert (
        tablefile.run_action(**action, query=f"DELETE FROM {table.path} WHERE id > %s", params=[0]).result[
            "affected_rows"
        ]
        == 2
    )


def test_query_action_returns_typed_rows(fetch_rows, warehouse):
    query = "SELECT 7, 1.50, 0.5::FLOAT, '007', '2026-07-01'::DATE, '2026-07-01 01:02:03'::TIMESTAMP_NTZ, true"
    rows = fetch_rows(kind="snowflake_query", connection=warehouse.login, query=query).rows
    timestamp = datetime.datetime(2026, 7, 1, 1, 2, 3)
    assert repr(rows) == repr([(7, Decimal("1.50"), 0.5, "007", timestamp.date(), timestamp, True)])


def test_result_set_is_read_from_json_chunks(tablefile, warehouse):
    def mock_service(request):
        if extract_sql(request):
            types = [{"name": "D", "type": "date"}, {"name": "T", "type": "timestamp_tz"}]
            chunks = [{"url": f"http://127.0.0.1:{port}/chunk"}]
            return build_response(
                data={"rowtype": types, "rowset": [], "total": 30, "chunks": chunks, "chunkHeaders": {"key": "k"}}
            )
        if request.path == "/chunk" and request.headers["key"] == "k":
            return 200, gzip.compress(b",".join([b'["-1", "86400.250000000 1620"]'] * 30)), {}

    with servers.start_http_proxy(warehouse.port, mock_service) as port:
        result = tablefile.run_action(
            kind="snowflake_query", connection=warehouse.login | {"port": port}, query="SELECT"
        ).result
    assert (result["returned_rows"], result["rows"]) == (30, [["1969-12-31", "1970-01-02T00:00:00.25Z"]] * 20)


def test_load_overrides_date_formats_of_account_and_action_does_not(table, tablefile, warehouse):
    """The account has DD/MM/YYYY: https://docs.snowflake.com/user-guide/date-time-input-output"""
    parameters = {}

    def apply_account_formats(request):
        if "login-request" in request.path:
            parameters.update(dict.fromkeys(["DATE_INPUT_FORMAT", "DATE_OUTPUT_FORMAT"], "DD/MM/YYYY"))
            parameters.update(json.loads(request.body)["data"]["SESSION_PARAMETERS"])
        sql = extract_sql(request)
        if " AS DATE)" in sql and parameters["DATE_INPUT_FORMAT"] != "AUTO":
            return build_response(success=False, code="100040", message="Date '2026-07-01' is not recognized")
        if 'CAST("DT" AS VARCHAR)' in sql and parameters["DATE_OUTPUT_FORMAT"] != "YYYY-MM-DD":
            formatted = sql.replace('CAST("DT" AS VARCHAR)', "TO_CHAR(dt, 'DD/MM/YYYY')")
            request.body = json.dumps({"sqlText": formatted}).encode()

    with servers.start_http_proxy(warehouse.port, apply_account_formats) as port:
        for sql in [OLD_ROWS_SQL, NEW_ROWS_SQL]:
            load = ("replace_partitions", sql, "--partition-by", "dt")
            result = table.run_load(*load, connection=build_connection(port)).result
        assert [partition["dt"] for partition in result["replaced_partitions"]] == ["2026-07-02"]
        action = {"kind": "snowflake_query", "connection": warehouse.login | {"port": port}}
        tablefile.run_action(**action, query="SELECT 1").assert_success()
    assert parameters["DATE_INPUT_FORMAT"] == "DD/MM/YYYY"


def test_keys_are_compared_with_collation_of_column(table, warehouse):
    """The emulator has no collations. https://docs.snowflake.com/sql-reference/collation"""
    table.run_load("replace", OLD_ROWS_SQL).assert_success()

    def mock_collation(request):
        sql = extract_sql(request)
        if sql.startswith("DESCRIBE"):
            response = json.loads(servers.forward_request(warehouse.port, request)[1])
            response["data"]["rowset"][1][1] += " COLLATE 'en-ci'"
            return 200, json.dumps(response).encode(), {}
        if "COLLATE" in sql:
            request.body = json.dumps(
                {"sqlText": sql.replace("COLLATE(", "UPPER(").replace(", 'en-ci')", ")")}
            ).encode()

    with servers.start_http_proxy(warehouse.port, mock_collation) as port:
        load = ("merge", "FROM (VALUES (1, 'x'), (2, 'X')) t(id, name)", "--merge-key", "name")
        table.run_load(*load, connection=build_connection(port)).assert_failure(2, "duplicate keys", "en-ci")


def test_primary_key_of_existing_table_is_not_duplicated(table, warehouse):
    warehouse.execute_sql("CREATE SCHEMA IF NOT EXISTS raw")
    warehouse.execute_sql(f"CREATE TABLE {table.path} (id INT PRIMARY KEY, name VARCHAR, dt DATE)")
    table.run_load("append", OLD_ROWS_SQL).assert_success()
    table.run_load("append", NEW_ROWS_SQL).assert_failure(2, "(2) in 2 rows")


def test_query_action_runs_several_statements(tablefile, warehouse):
    """The server runs one statement unless MULTI_STATEMENT_COUNT allows more, and then returns the id of each result:
    doc.go and multistatement.go in gosnowflake."""
    results = []
    statements = []

    def mock_service(request):
        sql = extract_sql(request)
        if ";" in sql:
            if json.loads(request.body).get("parameters") != {"MULTI_STATEMENT_COUNT": 0}:
                return build_response(success=False, code="000008", message="Actual statement count 2 did not match")
            statements[:], results[:] = sql.split(";"), []
            for statement in statements:
                request.body = json.dumps({"sqlText": statement}).encode()
                results.append(servers.forward_request(warehouse.port, request))
            return build_response(data={"resultIds": "0,1"})
        if match := re.fullmatch(r"/queries/(\d)/result", request.path):
            return results[int(match[1])]
        if sql == "SELECT CURRENT_TRANSACTION()":
            request.body = json.dumps({"sqlText": "SELECT 7" if "BEGIN" in statements else "SELECT NULL"}).encode()

    with servers.start_http_proxy(warehouse.port, mock_service) as port:
        action = {"kind": "snowflake_query", "connection": warehouse.login | {"port": port}}
        assert tablefile.run_action(**action, query="SELECT 'first';SELECT 'last'").result["rows"] == [["last"]]
        tablefile.run_action(**action, query="BEGIN;SELECT 1").assert_failure(4, "transaction open")


def test_upload_gets_new_credentials_when_they_have_expired(table, warehouse):
    """GCS responds with 401, after which gosnowflake's file_transfer_agent.go repeats the PUT statement."""
    put_statements = []

    def expire_first_credentials(request):
        if request.path == "/expired":
            return 401, b"", {}
        if extract_sql(request).startswith("PUT"):
            put_statements.append(request)
            if len(put_statements) == 1:
                stage = {"locationType": "GCS", "presignedUrl": f"http://127.0.0.1:{port}/expired"}
                return build_response(data={"stageInfo": stage})

    with servers.start_http_proxy(warehouse.port, expire_first_credentials) as port:
        table.run_load("append", OLD_ROWS_SQL, connection=build_connection(port)).assert_success()
    assert len(put_statements) == 2 and fetch_id_name_pairs(table) == OLD_ROWS


def run_load_with_expiry(table, statement_prefix, *load):
    """The session ends before a statement, as after four idle hours: cmd/keepalive in gosnowflake."""
    expired_tokens = []

    def expire_session(request):
        token = request.headers.get("authorization")
        if not expired_tokens and extract_sql(request).startswith(statement_prefix):
            expired_tokens.append(token)
        if token in expired_tokens:
            code = "390114" if "token-request" in request.path else "390112"
            return build_response(success=False, code=code, message="Authentication token has expired")

    with servers.start_http_proxy(table.warehouse.port, expire_session) as port:
        return table.run_load(*load, connection=build_connection(port))


def test_load_logs_in_again_when_session_has_expired(table):
    run = run_load_with_expiry(table, "CREATE TABLE", "append", OLD_ROWS_SQL).assert_success()
    assert "logging in again" in run.stderr and fetch_id_name_pairs(table) == OLD_ROWS


def test_transaction_does_not_continue_in_new_session(table):
    """In a new session, the load would be recorded without its rows."""
    load = ("append", "FROM src", "--state", "state.json")
    table.run_load("replace", "SELECT 0 AS id, 'x' AS name").assert_success()
    run_load_with_expiry(table, 'INSERT INTO "ANALYTICS"."RAW"."_TABLEFILE_LOADS"', *load).assert_failure(5, "390114")
    table.run_load(*load).assert_success()
    assert fetch_id_name_pairs(table) == [(0, "x"), *OLD_ROWS]


def test_rows_are_rolled_back_when_load_cannot_be_recorded(table, warehouse):
    def commit_before_ddl(request):
        sql = extract_sql(request)
        if re.match(r"INSERT INTO \S+_TABLEFILE_LOADS", sql):
            return build_response(success=False, code="003001", message="Insufficient privileges")
        # DDL commits the open transaction: https://docs.snowflake.com/sql-reference/transactions
        if sql.startswith("DROP"):
            commit_request = servers.Request("POST", request.path, request.headers, b'{"sqlText": "COMMIT"}')
            servers.forward_request(warehouse.port, commit_request)

    table.run_load("replace", "SELECT 0 AS id, 'x' AS name").assert_success()
    with servers.start_http_proxy(warehouse.port, commit_before_ddl) as port:
        run = table.run_load("append", "FROM src", "--state", "state.json", connection=build_connection(port))
    run.assert_failure(4, "Insufficient privileges")
    assert fetch_id_name_pairs(table) == [(0, "x")]
