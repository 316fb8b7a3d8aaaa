"""Table locks of concurrent loads, and actions that leave a transaction open."""

import fcntl

import psycopg
import pytest
import servers
from conftest import Table
from test_ducklake import DuckLake
from test_postgres import Postgres

pytestmark = pytest.mark.usefixtures("duckdb_1_5")

ROWS_SQL = "SELECT i::INT AS id, md5(i::VARCHAR) AS name, DATE '{day}' AS dt FROM range({first}, {last}) t(i)"
SEED_SQL = ROWS_SQL.format(day="2026-07-01", first=0, last=1)
NEW_ROWS_SQL = ROWS_SQL.format(day="2026-07-02", first=1, last=100_001)
MODES = [("merge", "--merge-key", "id"), ("replace_partitions", "--partition-by", "dt")]


@pytest.fixture(name="postgres", scope="module")
def start_postgres():
    with servers.start_postgres() as (port, ca_bundle):
        yield Postgres(port, ca_bundle)


@pytest.fixture(scope="module")
def postgres_lake(postgres, extensions, tmp_path_factory):
    extra = {"engine": "postgres", "pgdbname": "postgres", "data_path": f"{tmp_path_factory.mktemp('data')}/"}
    catalog = psycopg.conninfo.make_conninfo(**postgres.login, dbname="postgres").replace("'", "''")
    fields = {"host": "127.0.0.1", "port": postgres.port, "login": "etl", "password": servers.PASSWORD}
    return DuckLake(extensions, f"'ducklake:postgres:{catalog}' AS lake", extra, **fields)


@pytest.fixture
def sqlite_lake(extensions, tmp_path):
    extra = {"engine": "sqlite", "metadata_file": "meta.sqlite"}
    return DuckLake(extensions, f"'ducklake:sqlite:{tmp_path}/meta.sqlite' AS lake", extra)


def wait_until_blocked(process):
    assert any("waiting for another load" in line for line in process.stderr)
    return process


def run_concurrent_loads(table, mode, release_lock):
    """Starts two loads, calls `release_lock` once both wait for the lock, and returns their exit codes."""
    loads = [wait_until_blocked(table.start_load(mode[0], NEW_ROWS_SQL, *mode[1:])) for _ in range(2)]
    release_lock()
    return sorted(load.wait(120) for load in loads)


def acquire_table_lock(postgres, table):
    postgres.execute_sql(f"SELECT pg_advisory_lock(hashtext('tablefile ducklake {table.path}'))")
    return lambda: postgres.execute_sql("SELECT pg_advisory_unlock_all()")


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode[0])
def test_loads_are_serialized_in_postgres_catalog(postgres, postgres_lake, tablefile, mode):
    table = Table(postgres_lake, tablefile)
    table.run_load("replace", SEED_SQL).assert_success()
    assert run_concurrent_loads(table, mode, acquire_table_lock(postgres, table)) == [0, 0]
    assert table.fetch_rows("count(*), count(DISTINCT id)") == [(100_001, 100_001)]


def test_loads_are_serialized_in_sqlite_catalog(sqlite_lake, tablefile):
    table = Table(sqlite_lake, tablefile)
    table.run_load("replace", SEED_SQL).assert_success()
    with open(tablefile.work_directory / "meta.sqlite.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert run_concurrent_loads(table, MODES[0], lock.close) == [0, 0]
    assert table.fetch_rows("count(*), count(DISTINCT id)") == [(100_001, 100_001)]


def test_concurrent_loads_that_create_table_both_succeed(postgres, postgres_lake, tablefile):
    table = Table(postgres_lake, tablefile)
    assert run_concurrent_loads(table, MODES[0], acquire_table_lock(postgres, table)) == [0, 0]
    assert table.fetch_rows("count(*)") == [(100_000,)]


def test_signal_interrupts_wait_for_table_lock(postgres, postgres_lake, tablefile):
    table = Table(postgres_lake, tablefile)
    table.run_load("replace", SEED_SQL).assert_success()
    release_lock = acquire_table_lock(postgres, table)
    load = wait_until_blocked(table.start_load("append", SEED_SQL))
    load.terminate()
    assert load.wait(120) != 0
    release_lock()
    assert table.fetch_rows("id") == [(0,)]


def test_terminated_load_cancels_its_postgres_lock_request(postgres, tablefile):
    table = Table(postgres, tablefile)
    table.run_load("replace", SEED_SQL).assert_success()
    waiting_locks_sql = "SELECT 1 FROM pg_locks WHERE NOT granted"
    with postgres.client.transaction():
        postgres.execute_sql(f"LOCK {table.path}")
        load = table.start_load("replace", SEED_SQL)
        servers.wait_until(lambda: postgres.execute_sql(waiting_locks_sql))
        load.terminate()
        assert load.wait(120) != 0
        servers.wait_until(lambda: not postgres.execute_sql(waiting_locks_sql))


@pytest.mark.parametrize("kind", ["postgres", "ducklake"])
def test_action_fails_when_transaction_is_left_open(postgres, sqlite_lake, tablefile, kind):
    table = Table(postgres if kind == "postgres" else sqlite_lake, tablefile)
    table.run_load("replace", SEED_SQL).assert_success()
    tablefile.env |= table.build_env()
    query = f"begin; insert into {table.path} (id) values (7)"
    tablefile.run_action(kind=f"{kind}_query", conn_id="w", query=query).assert_failure(4, "transaction open", "COMMIT")
    assert table.fetch_rows("id") == [(0,)]
    tablefile.run_action(kind=f"{kind}_query", conn_id="w", query=f"{query}; commit").assert_success()
    assert table.fetch_rows("id") == [(0,), (7,)]
