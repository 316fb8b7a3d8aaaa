import datetime
import json
import os
import re
import signal
import subprocess
from decimal import Decimal
from urllib.parse import quote

import conformance
import psycopg
import pytest
import servers
from conformance import NEW_ROWS_SQL, OLD_ROWS, OLD_ROWS_SQL, fetch_id_name_pairs
from postgres_fault_proxy import Fault, FaultProxy, create_commit_selector


class Postgres:
    schema = "raw"

    def __init__(self, port, ca_bundle, conn_type="postgres"):
        self.port = port
        self.ca_bundle = ca_bundle
        self.login = {"host": "127.0.0.1", "port": port, "user": "etl", "password": servers.PASSWORD}
        self.client = psycopg.connect(**self.login, dbname="postgres", autocommit=True)
        self.connection = {**self.login, "conn_type": conn_type, "login": "etl", "schema": "postgres"}

    def execute_sql(self, statement):
        cursor = self.client.execute(statement)
        return cursor.description and cursor.fetchall()

    def list_columns(self, path):
        return [column.name for column in self.client.execute(f"SELECT * FROM {path}").description]

    def list_tables(self):
        return [name for (name,) in self.execute_sql("SELECT tablename FROM pg_tables WHERE schemaname = 'raw'")]

    def kill_while_publishing(self, table, *load, stop=signal.SIGKILL):
        """Signals the load during its INSERT, after it has deleted the old rows."""
        self.execute_sql(f"""
            CREATE OR REPLACE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
            CREATE TRIGGER hold BEFORE INSERT ON {table.path} FOR EACH ROW EXECUTE FUNCTION hold();
            SELECT pg_advisory_lock(1)""")
        process = table.start_load(*load)
        servers.wait_until(lambda: self.execute_sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        process.send_signal(stop)
        assert process.wait() in (-stop, 128 + stop)
        self.execute_sql(f"SELECT pg_advisory_unlock(1); DROP TRIGGER hold ON {table.path}")


@pytest.fixture(name="warehouse", scope="module")
def start_warehouse():
    with servers.start_postgres() as server:
        yield Postgres(*server)


class TestConformance(conformance.ConformanceSuite, conformance.SignalSuite):
    pass


def build_url(warehouse, query="", host="127.0.0.1", password=servers.PASSWORD):
    return f"postgresql://etl:{quote(password, safe='')}@{host}:{warehouse.port}/postgres{query}"


@pytest.mark.parametrize("mode", ["merge", "append"])
def test_retry_converges_when_commit_cannot_be_looked_up(table, warehouse, mode):
    flags, expected = conformance.MODES[mode]
    load = (mode, NEW_ROWS_SQL, *flags, "--state", "state.json", "--purge")
    os.utime(table.tablefile.work_directory / "in.csv", (0, 0))
    # This creates the log of loads, so that the commit whose response is lost is that of the rows.
    table.run_load("append", OLD_ROWS_SQL, "--state", "first.json").assert_success()
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    select_commit_fault = create_commit_selector(Fault.DROP_RESPONSE, b"COPY")

    def select_fault(request):
        return Fault.RESET if proxy.injected_faults else select_commit_fault(request)

    with FaultProxy(warehouse.port, select_fault) as proxy:
        connection = configure_short_timeout(table, port=proxy.port)
        table.run_load(*load, connection=connection).assert_failure(5, "may have been committed")
    del table.tablefile.env["TABLEFILE_NETWORK_TIMEOUT"]
    assert fetch_id_name_pairs(table) == expected and (table.tablefile.work_directory / "in.csv").exists()
    assert table.run_load(*load).result["purged"] == 1
    assert fetch_id_name_pairs(table) == expected


def test_append_without_state_is_not_retryable_when_commit_is_unknown(table, warehouse):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    select_commit_fault = create_commit_selector(Fault.DROP_RESPONSE, b"COPY")
    with FaultProxy(
        warehouse.port, lambda request: Fault.RESET if proxy.injected_faults else select_commit_fault(request)
    ) as proxy:
        run = table.run_load("append", NEW_ROWS_SQL, connection=configure_short_timeout(table, port=proxy.port))
    run.assert_failure(6, "may have been committed", "check whether")


def configure_short_timeout(table, **fields):
    """Sets the network timeout to 0.1 s, and returns the connection to use with it."""
    table.tablefile.env["TABLEFILE_NETWORK_TIMEOUT"] = "0.1"
    return {**table.warehouse.connection, "extra": {"sslmode": "disable", "connect_timeout": 120}, **fields}


@pytest.mark.parametrize("is_single_connection", [True, False], ids=["one connection", "the server"])
@pytest.mark.parametrize("trigger_bytes", [b"BEGIN", b"stall here", b"COMMIT\0"])
def test_stalled_connection_times_out_and_preserves_old_rows(table, warehouse, trigger_bytes, is_single_connection):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    # More than the socket buffers hold, so that sending blocks.
    rows = "SELECT i::INT AS id, repeat('stall here', 1000) AS name, NULL::DATE AS dt FROM range(3000) t(i)"
    with servers.start_stalling_proxy(warehouse.port, trigger_bytes, is_single_connection) as port:
        run = table.run_load(
            "replace",
            rows if trigger_bytes == b"stall here" else NEW_ROWS_SQL,
            connection=configure_short_timeout(table, port=port),
        )
        run.assert_failure(5, "timed out", "TABLEFILE_NETWORK_TIMEOUT")
    assert fetch_id_name_pairs(table) == OLD_ROWS


def test_long_statement_and_lock_wait_do_not_time_out(table, tablefile, warehouse):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    connection = configure_short_timeout(table)
    tablefile.env |= table.build_env(connection)
    tablefile.run_action(kind="postgres_query", conn_id="w", query="SELECT pg_sleep(2)").assert_success()
    with warehouse.client.transaction():
        warehouse.execute_sql(f"LOCK {table.path}")
        load = table.start_load("append", NEW_ROWS_SQL, connection=connection)
        holder = warehouse.client.info.backend_pid
        assert any(f"waiting for a lock of the server's process {holder}" in line for line in load.stderr)
        with pytest.raises(subprocess.TimeoutExpired):
            load.wait(2)
    assert (load.wait(), len(table.fetch_rows())) == (0, 4)


def test_lease_is_renewed_during_publish(table, warehouse):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    lease_file = table.tablefile.work_directory / ".state.json.turn"
    with warehouse.client.transaction():
        warehouse.execute_sql(f"LOCK {table.path}")
        load = table.start_load("merge", NEW_ROWS_SQL, "--merge-key", "id", "--state", "state.json")
        servers.wait_until(lease_file.read_text)
        first = lease_file.read_text()
        servers.wait_until(lambda: lease_file.read_text() != first)
    assert (load.wait(), lease_file.exists(), fetch_id_name_pairs(table)) == (0, False, conformance.MERGED_ROWS)


def test_retry_reports_rows_when_run_failed_after_state_write(table):
    load = ("append", "FROM src", "--state", "state.json", "--xcom-file")
    table.run_load(*load, "in.csv/result.json").assert_failure(5, "in.csv")
    result = table.run_load(*load, "result.json").result
    assert (result["table"], result["rows"]["written"], len(table.fetch_rows())) == (table.path, 2, 2)
    assert table.run_load(*load, "result.json").result["skipped"]


def create_postgres_table(table, columns):
    table.warehouse.execute_sql(f"CREATE SCHEMA IF NOT EXISTS raw; CREATE TABLE {table.path} ({columns})")


def test_length_limited_types_reject_long_values(table, warehouse):
    warehouse.execute_sql("CREATE DOMAIN code AS varchar(2); CREATE DOMAIN country AS code")
    create_postgres_table(table, 'n name, c "char", d country, b varbit(2)')
    for column, value in [("n", "ж" * 32), ("c", "ab"), ("c", "ж"), ("d", "abc")]:
        table.run_load("append", f"SELECT '{value}' AS {column}").assert_failure(2, value)
    table.run_load("append", "SELECT '101' AS b").assert_failure(4, "too long")
    table.run_load("append", "SELECT repeat('x', 63) AS n, 'a' AS c, 'ab' AS d, '10' AS b").assert_success()
    assert table.fetch_rows() == [("x" * 63, "a", "ab", "10")]


def test_array_items_are_not_rounded_or_truncated(table):
    create_postgres_table(table, "n numeric(5,2)[], t timestamptz(0)[], w name[]")
    for column, item in [("n", "1.005"), ("t", "2026-07-01 10:00:00.5"), ("w", "x" * 64)]:
        table.run_load("append", f"SELECT '{{{item}}}' AS {column}").assert_failure(4, "rounded or cut", item)
    table.run_load("append", "SELECT '{1.5,NULL}' AS n, NULL::VARCHAR AS t, '{ab}' AS w").assert_success()
    assert table.fetch_rows() == [([Decimal("1.50"), None], None, ["ab"])]


@pytest.mark.parametrize(("sql_type", "keys"), [("char(3)", ["a", "a "]), ("inet", ["10.0.0.1", "10.0.0.1/32"])])
def test_merge_rejects_keys_equal_in_database(table, sql_type, keys):
    create_postgres_table(table, f"id {sql_type}, n int")
    table.run_load("merge", f"SELECT unnest({keys}) AS id", "--merge-key", "id").assert_failure(
        2, "duplicate", "in 2 rows"
    )
    for n, key in enumerate(keys):
        table.run_load("merge", f"SELECT '{key}' AS id, {n} AS n", "--merge-key", "id").assert_success()
    assert table.fetch_rows("n") == [(1,)]


def test_large_file_consumes_one_sequence_value_per_row(table):
    create_postgres_table(table, "serial bigint GENERATED ALWAYS AS IDENTITY, id bigint")
    (table.tablefile.work_directory / "in.csv").write_text(conformance.build_large_csv())
    table.run_load("append", "SELECT id FROM src").assert_success()
    assert table.fetch_rows("max(serial)") == [(4500,)]


def test_merge_supports_generated_always_key(table):
    create_postgres_table(table, "id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text, dt date")
    for rows in [OLD_ROWS_SQL, NEW_ROWS_SQL]:
        table.run_load("merge", rows, "--merge-key", "id").assert_success()
    assert fetch_id_name_pairs(table) == conformance.MERGED_ROWS


def test_replace_preserves_view_and_fails_when_columns_differ(table, warehouse):
    create_postgres_table(table, "id numeric(5), name varchar(9)")
    warehouse.execute_sql(f"CREATE VIEW {table.path}_view AS SELECT name FROM {table.path}")
    table.run_load("replace", "FROM src").assert_success()
    table.run_load("replace", NEW_ROWS_SQL).assert_failure(4, "depend", f"{table.name}_view")
    assert warehouse.execute_sql(f"SELECT * FROM {table.path}_view") == [("a",), ("b",)]


def test_replace_preserves_table_with_dependent_objects(table, warehouse):
    columns = "id int PRIMARY KEY, name text, cost numeric(12,2), origin text DEFAULT 'mail'"
    create_postgres_table(table, columns)
    warehouse.execute_sql(f"GRANT SELECT ON {table.path} TO PUBLIC")
    table.run_load("replace", "SELECT 1 AS id, 1.505 AS cost").assert_failure(2, "1.505")
    table.run_load("replace", "SELECT 1 AS id, 1 AS extra").assert_failure(
        2, "evolve_schema", "grants, indexes, defaults"
    )
    table.run_load("replace", "SELECT 1 AS id, 94105 AS name, 7 AS extra", "--evolve-schema").assert_success()
    assert table.fetch_rows() == [(1, "94105", None, "mail", 7)]
    assert warehouse.execute_sql(f"SELECT has_table_privilege('public', '{table.path}', 'SELECT')") == [(True,)]


def test_load_waits_for_lease_and_takes_over_expired_lease(table):
    lease_file = table.tablefile.work_directory / ".state.json.turn"
    lease_file.touch()
    waiting_load = table.start_load("append", "FROM src", "--state", "state.json")
    with pytest.raises(subprocess.TimeoutExpired):
        waiting_load.wait(2)
    assert not table.is_created()
    os.utime(lease_file, (0, 0))
    assert "an earlier run stopped" in waiting_load.communicate()[1]
    assert (len(table.fetch_rows()), lease_file.exists()) == (2, False)


def test_unwritable_state_leaves_table_unchanged(table):
    table.run_load("append", "FROM src", "--state", "in.csv/state.json").assert_failure(5, "in.csv")
    assert not table.is_created()


def test_all_null_column_is_created_with_warning(table):
    (table.tablefile.work_directory / "in.csv").write_text("id,cost\n1,\n")
    assert '"cost" has no values' in table.run_load("append", "FROM src").stderr


def test_constraint_violation_rolls_back_load(table, warehouse):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    warehouse.execute_sql(f"ALTER TABLE {table.path} ADD CHECK (id < 90000)")
    table.run_load(
        "replace", "SELECT i::INT AS id, 'x' AS name, NULL::DATE AS dt FROM range(99999) t(i)"
    ).assert_failure(4, "check")
    assert fetch_id_name_pairs(table) == OLD_ROWS


def test_database_specific_types_are_loaded_from_text(table, warehouse):
    warehouse.execute_sql(f"""
        CREATE SCHEMA IF NOT EXISTS raw; CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN short AS varchar(2);
        CREATE TABLE {table.path} (id serial, m mood, a inet, s short,
            n numeric, d date, t timestamp(0), j json, l varchar(1)[])""")
    numbers = ["0.0", "-1e-7", "1.2345e+25", "10000.5", "123456.789", "NaN", "-Infinity"]
    values = f"unnest({numbers}::DOUBLE[]) AS n, 'ok' AS m, '10.0.0.1' AS a, '-infinity'::DATE AS d, '{{x}}' AS l"
    table.run_load("append", f"SELECT {values}, 'infinity'::TIMESTAMP AS t, '[1,  2]' AS j").assert_success()
    actual = table.fetch_rows("id, n, concat_ws(' ', m, a, d, t, j, l)")
    assert [str(row[1].normalize()) for row in actual] == [str(Decimal(number).normalize()) for number in numbers]
    assert actual[0][2] == "ok 10.0.0.1 -infinity infinity [1,  2] {x}"
    table.run_load("append", "SELECT 'abc' AS s").assert_failure(2, '"abc"')
    table.run_load("append", "SELECT TIMESTAMP '2026-07-03 00:00:00.5' AS t").assert_failure(2, "00.5")
    table.run_load("append", "SELECT '{xy}' AS l").assert_failure(4, "too long")
    table.run_load("append", "SELECT 'sad' AS m").assert_failure(4, "sad")


def test_long_column_names_are_truncated_unless_they_collide(table):
    long_name = "ж" * 40
    assert "cannot store the name" in table.run_load("append", f"SELECT 1 AS {long_name}").stderr
    table.run_load("append", f"SELECT 2 AS {long_name}").assert_success()
    assert table.fetch_rows(long_name) == [(1,), (2,)]
    table.run_load("replace", f"SELECT 1 AS {long_name}1, 2 AS {long_name}2").assert_failure(2, "would both be")


def test_concurrent_loads_of_table_are_serialized(table):
    sql = "SELECT i AS id FROM range(20000) t(i)"
    processes = [table.start_load("merge", sql, "--merge-key", "id") for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert table.fetch_rows("count(*)") == [(20000,)]


def test_password_is_redacted_and_sslmode_is_enforced(tablefile, warehouse):
    def load_with_url(dest, **env):
        run = tablefile("load", "in.csv", "--dest", dest, "--table", "tls", "--mode", "replace", "-L", "debug", env=env)
        assert "w/rd" not in run.stderr + run.stdout and "w%2Frd" not in run.stderr + run.stdout
        return run

    assert load_with_url(build_url(warehouse, password=""), PGPASSWORD=servers.PASSWORD).result["table"] == "public.tls"
    load_with_url(build_url(warehouse, password="wrong w/rd")).assert_failure(5, "password authentication failed")
    load_with_url(build_url(warehouse, "?sslmod=require")).assert_failure(2, 'did you mean "sslmode"')
    ca_parameter = f"&sslrootcert={warehouse.ca_bundle}"
    load_with_url(build_url(warehouse, "?sslmode=verify-full" + ca_parameter, host="localhost")).assert_success()
    load_with_url(build_url(warehouse, "?sslmode=verify-ca" + ca_parameter)).assert_success()
    load_with_url(build_url(warehouse, "?sslmode=verify-full" + ca_parameter)).assert_failure(5, "not valid for name")
    load_with_url(build_url(warehouse, "?sslmode=verify-ca")).assert_failure(5, "certificate")
    query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    for mode, is_encrypted in [("prefer", "t"), ("require", "t"), ("disable", "f")]:
        connection = {**warehouse.login, "database": "postgres", "sslmode": mode}
        assert tablefile.run_action(kind="postgres_query", connection=connection, query=query).result["rows"] == [
            [is_encrypted]
        ]


def test_job_file_loads_two_tables_and_state_skips_loaded_files(tablefile, warehouse):
    connection = {**warehouse.login, "kind": "postgres", "database": "postgres", "password": "${DB_PASSWORD}"}
    target = {"kind": "postgres", "mode": "merge", "merge_keys": ["id"], "batch_size": 10, "connection": connection}
    job = {
        "sources": {"inbox": {"paths": [{"path": "in.csv", "target": name} for name in "ab"]}},
        "targets": {name: {**target, "table": f"fresh.{name}"} for name in "ab"},
    }
    (tablefile.work_directory / "job.json").write_text(json.dumps(job))
    result = tablefile("load", "-c", "job.json", env={"DB_PASSWORD": servers.PASSWORD}).result
    assert result["targets"]["b"]["table"] == "fresh.b"
    assert warehouse.execute_sql("SELECT count(*) FROM fresh.a JOIN fresh.b USING (id)") == [(2,)]

    load = [
        "load",
        "in.csv",
        "--dest",
        build_url(warehouse),
        "--table",
        "fresh.once",
        "--state",
        "state.json",
        "--mode",
    ]
    tablefile(*load, "replace").assert_failure(2, "state", "merge")
    assert [tablefile(*load, "append").result["rows"]["written"] for _ in range(2)] == [2, 0]


@pytest.mark.parametrize(
    ("flags", "fragment"),
    [
        (["--table", "t"], "mode is not set"),
        (["--mode", "append"], "table is not set"),
        (["--table", "t", "--mode", "merge"], "merge_keys is not set"),
        (["--table", "t", "--mode", "append", "--merge-key", "id"], "mode is not merge"),
        (["--table", "t", "--mode", "replace_partitions"], "partition_by is not set"),
        (["--table", "a.b.c", "--mode", "append"], "too many parts"),
        (["--table", "t", "--mode", "append", "--staging", "s3://b/k"], "cannot load from"),
        (["--table", "t", "--mode", "append", "--columns", '[{"name": "id", "type": "INT); --"}]'], "not one SQL type"),
    ],
)
def test_invalid_table_settings_are_rejected(tablefile, warehouse, flags, fragment):
    tablefile("load", "in.csv", "--dest", build_url(warehouse), *flags).assert_failure(2, fragment)


def test_query_action_binds_parameters_and_prints_twenty_rows(table, tablefile, warehouse):
    action = {"kind": "postgres_query", "connection": {**warehouse.login, "database": "postgres"}}
    text = "'); DROP TABLE x; -- \\"
    run = tablefile.run_action(
        **action, query="SELECT i, %(t)s::text AS t FROM generate_series(1, %(n)s::int) i", params={"n": 25, "t": text}
    )
    assert (run.result["returned_rows"], len(run.result["rows"]), run.result["rows"][19]) == (25, 20, ["20", text])
    assert len(run.stdout.splitlines()) == 1 + 20 + 1
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    run = tablefile.run_action(
        "--action-set", "params=[2]", **action, query=f"DELETE FROM {table.path} WHERE id = ?", params=[9]
    )
    assert (run.result["affected_rows"], fetch_id_name_pairs(table)) == (1, [(1, "a")])
    tablefile.run_action(**action, query="SELECT nothing").assert_failure(4, "nothing")
    keys = {"config": "actions.json", "action": "it", "action_set": {"query": "SELECT %(a)s", "params": {"a": "b"}}}
    assert tablefile("run", env={"TABLEFILE_PARAMS": json.dumps(keys)}).result["rows"] == [["b"]]
    run = tablefile("action", "-c", "actions.json", env={"TABLEFILE_PARAMS": '{"dry_run": true}'})
    run.assert_failure(2, "dry_run")
    assert "action it: postgres_query" in tablefile("validate", "-c", "actions.json").stdout


@pytest.mark.parametrize("keys", [{"mode": "replace", "drop_table": True}, {"if_exists": "replace"}])
def test_replace_drops_table_with_index_when_asked(table, tablefile, warehouse, keys):
    table.run_load("replace", "SELECT id AS old FROM src").assert_success()
    warehouse.execute_sql(f"CREATE INDEX ON {table.path} (old)")
    table.run_load("replace", "FROM src").assert_failure(2, "drop_table")

    def run_load(**keys):
        params = {"inputs": "in.csv", "dest_conn_id": "w", "table": table.path, **keys}
        return tablefile("load", env={**table.build_env(), "TABLEFILE_PARAMS": json.dumps(params)})

    run_load(**keys, sql="SELECT name::INT AS n FROM src").assert_failure(4)
    assert table.fetch_rows("old") == [(1,), (2,)]
    assert "warnings" not in run_load(**keys).result
    run_load(if_exists="append").assert_success()
    assert table.fetch_rows() == [(1, "a"), (1, "a"), (2, "b"), (2, "b")]
    run_load(mode="append", drop_table=True).assert_failure(2, "drop_table is for the mode replace")


def test_query_action_returns_all_rows_typed(fetch_rows, warehouse):
    action = {"kind": "postgres_query", "connection": {**warehouse.login, "database": "postgres"}}
    query = """SELECT i, i > 0, 1.50, 0.1::float8, '007', DATE '2026-07-01', TIME '01:02:03.5',
        TIMESTAMP '2026-07-01 01:02:03', TIMESTAMPTZ '2026-07-01 03:00:00+03', INTERVAL '-1 day +2 hours',
        decode('00ff', 'hex'), NULL::int, 'infinity'::date FROM generate_series(1, ?::int) i"""
    rows = fetch_rows(**action, query=query, params=[10_000]).rows
    assert [row[0] for row in rows] == list(range(1, 10_001))
    assert repr(rows[-1][1:]) == repr(
        (True, Decimal("1.50"), 0.1, "007", datetime.date(2026, 7, 1), datetime.time(1, 2, 3, 500_000))
        + (datetime.datetime(2026, 7, 1, 1, 2, 3), datetime.datetime(2026, 7, 1, tzinfo=datetime.timezone.utc))
        + (datetime.timedelta(hours=-22), b"\x00\xff", None, "infinity")
    )
    result = fetch_rows(**action, query="CREATE TEMP TABLE a (n int); INSERT INTO a VALUES (1) RETURNING n")
    assert (result.columns, result.rows) == (["n"], [(1,)])
    assert fetch_rows(**action, query="CREATE TEMP TABLE a AS SELECT 1").affected_rows == 1


def test_example_loads_parquet_from_s3(tablefile, warehouse, s3):
    examples = servers.TARGET_DIR.parent / "examples"
    env = {**s3.env, "POSTGRES_PORT": str(warehouse.login["port"]), "POSTGRES_PASSWORD": servers.PASSWORD}
    tablefile(
        "load", examples / "data/events.csv", "--dest-file", "s3://lake/events/a.parquet", env=env
    ).assert_success()
    job = ["-c", examples / "warehouses/from-s3.yaml", "--transform", "purchases"]
    tablefile("validate", *job, env={**env, "TRINO_PORT": "1"}).assert_success()
    for target in ["download", "postgres_replace", "postgres_merge", "postgres_merge"]:
        assert tablefile("load", *job, "--target", target, env=env).result["rows"]["written"] == 2
    assert warehouse.execute_sql("SELECT id FROM raw.purchases ORDER BY id") == [(1,), (3,)]


def test_doc_examples_run(tablefile, warehouse):
    root = servers.TARGET_DIR.parent
    for directory in ["examples", "sql"]:
        (tablefile.work_directory / directory).symlink_to(root / directory)
    pages = "".join(page.read_text() for page in [*root.glob("*.md"), *root.glob("docs/*.md")])
    blocks = [block for block in re.findall(r"```sh\n(.*?)```", pages, re.DOTALL) if "postgres://" in block]
    env = tablefile.env | {"PATH": str(servers.TARGET_DIR / "debug"), "PGPASSWORD": servers.PASSWORD}
    for block in blocks:
        script = re.sub(r"postgres://\S+", build_url(warehouse, password=""), block.replace("PGPASSWORD=… ", ""))
        subprocess.run(["/bin/sh", "-ec", script], cwd=tablefile.work_directory, env=env, check=True)
    assert warehouse.execute_sql("SELECT count(*) > 0 FROM raw.acme") == [(True,)]


@pytest.mark.parametrize(("target_order", "expected_exit_code"), [(["archive", "table"], 6), (["table", "archive"], 4)])
def test_failed_commit_exits_6_only_when_another_target_was_published(
    warehouse, tablefile, table, target_order, expected_exit_code
):
    warehouse.execute_sql("CREATE SCHEMA IF NOT EXISTS raw")
    warehouse.execute_sql(f"CREATE TABLE {table.path} (id bigint CHECK (id < 2), name text)")
    connection = {**warehouse.login, "database": "postgres"}
    # A merge changes the table only when it is published, so the constraint cannot fail earlier.
    merge_options = {"mode": "merge", "merge_keys": ["id"]}
    job = {
        "sources": {"inbox": {"paths": [{"path": "in.csv", "target": name} for name in target_order]}},
        "targets": {
            "archive": {"path": "archive.jsonl"},
            "table": {"kind": "postgres", "table": table.path, "connection": connection, **merge_options},
        },
    }
    (tablefile.work_directory / "job.json").write_text(json.dumps(job))

    run = tablefile("load", "-c", "job.json").assert_failure(expected_exit_code, "check constraint")
    is_archive_published = expected_exit_code == 6
    assert (tablefile.work_directory / "archive.jsonl").exists() == is_archive_published
    assert ('published before this error: target "archive"' in run.stderr) == is_archive_published
    assert table.fetch_rows() == []
