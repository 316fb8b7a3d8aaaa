"""Loads into Postgres, and into a DuckLake with a Postgres catalog, through a proxy that injects faults."""

import os
from dataclasses import dataclass

import psycopg
import pytest
import servers
from conformance import MODES, NEW_ROWS_SQL, OLD_ROWS, OLD_ROWS_SQL, fetch_id_name_pairs
from conftest import Table
from postgres_fault_proxy import Fault, FaultProxy, create_commit_selector, create_seeded_selector
from test_ducklake import DuckLake
from test_postgres import Postgres

SEED_COUNT = int(os.environ.get("TABLEFILE_TEST_SEEDS", "12"))
# The run must not time out by itself on a slow machine, where no stall is injected.
LONG_TIMEOUT, SHORT_TIMEOUT = "60", "1"


@dataclass
class Destination:
    warehouse: object
    server_port: int
    # Part of a request that only a transaction with changes sends.
    write_marker: bytes
    # About how many requests one load sends.
    request_count: int

    def build_connection(self, proxy):
        connection = self.warehouse.connection
        return {**connection, "port": proxy.port, "extra": {**connection.get("extra", {}), "sslmode": "disable"}}


@pytest.fixture(name="postgres", scope="module")
def start_postgres():
    with servers.start_postgres() as server:
        yield Postgres(*server)


@pytest.fixture(name="lake", scope="module")
def define_lake(postgres, extensions, tmp_path_factory):
    extra = {"engine": "postgres", "pgdbname": "postgres", "data_path": f"{tmp_path_factory.mktemp('data')}/"}
    catalog = psycopg.conninfo.make_conninfo(**postgres.login, dbname="postgres").replace("'", "''")
    fields = {"host": "127.0.0.1", "port": postgres.port, "login": "etl", "password": servers.PASSWORD}
    lake = DuckLake(extensions, f"'ducklake:postgres:{catalog}' AS lake", extra | {"encrypted": False}, **fields)
    return Destination(lake, postgres.port, b"INSERT INTO", 150)


@pytest.fixture(name="destination", params=["postgres", "ducklake"])
def select_destination(request, postgres):
    if request.param == "postgres":
        return Destination(postgres, postgres.port, b"txid_current", 25)
    request.getfixturevalue("duckdb_1_5")
    return request.getfixturevalue("lake")


def create_old_table(destination, tablefile):
    table = Table(destination.warehouse, tablefile)
    tablefile.env["TABLEFILE_NETWORK_TIMEOUT"] = LONG_TIMEOUT
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    return table


@pytest.mark.parametrize("fault", Fault, ids=lambda fault: fault.name.lower())
def test_exit_code_says_whether_failed_commit_took_effect(destination, tablefile, fault):
    table = create_old_table(destination, tablefile)
    if fault in (Fault.STALL, Fault.STALL_RESPONSE):
        tablefile.env["TABLEFILE_NETWORK_TIMEOUT"] = "2"
    with FaultProxy(destination.server_port, create_commit_selector(fault, destination.write_marker)) as proxy:
        run = table.run_load("append", NEW_ROWS_SQL, connection=destination.build_connection(proxy))
    assert len(proxy.injected_faults) == 1, run.stderr
    if fault in (Fault.RESET, Fault.STALL, Fault.TRUNCATE_REQUEST):
        run.assert_failure(5, "looking up")
        assert fetch_id_name_pairs(table) == OLD_ROWS
    else:
        run.assert_success()
        assert fetch_id_name_pairs(table) == MODES["append"][1]


def test_lookup_of_commit_outlasts_outage(destination, tablefile):
    table = create_old_table(destination, tablefile)
    select_commit_fault = create_commit_selector(Fault.DROP_RESPONSE, destination.write_marker)

    def select_fault(request):
        return Fault.RESET if 0 < len(proxy.injected_faults) < 9 else select_commit_fault(request)

    with FaultProxy(destination.server_port, select_fault) as proxy:
        table.run_load("append", NEW_ROWS_SQL, connection=destination.build_connection(proxy)).assert_success()
    assert len(proxy.injected_faults) == 9
    assert fetch_id_name_pairs(table) == MODES["append"][1]


@pytest.mark.usefixtures("duckdb_1_5")
def test_ducklake_action_keeps_its_data_files_when_commit_response_is_lost(lake, tablefile):
    table = create_old_table(lake, tablefile)
    with FaultProxy(lake.server_port, create_commit_selector(Fault.DROP_RESPONSE, lake.write_marker)) as proxy:
        tablefile.env |= table.build_env(lake.build_connection(proxy))
        run = tablefile.run_action(kind="ducklake_query", conn_id="w", query=f"UPDATE {table.path} SET name = 'x'")
    assert proxy.injected_faults and run.result["affected_rows"] == 2
    assert fetch_id_name_pairs(table) == [(1, "x"), (2, "x")]


def run_action_with_lost_commit_response(lake, tablefile, table, query, write_marker=b"ducklake_data_file VALUES"):
    with FaultProxy(lake.server_port, create_commit_selector(Fault.DROP_RESPONSE, write_marker)) as proxy:
        tablefile.env |= table.build_env(lake.build_connection(proxy))
        run = tablefile.run_action(kind="ducklake_query", conn_id="w", query=query)
    assert proxy.injected_faults, run.stderr
    return run


@pytest.mark.usefixtures("duckdb_1_5")
@pytest.mark.parametrize(
    "query",
    [
        "USE raw; UPDATE {name} SET name = 'y'; UPDATE {name} SET name = 'x' WHERE name = 'y'",
        "BEGIN; UPDATE {path} SET name = 'x'; COMMIT; FROM {path}",
        "CREATE TEMP TABLE names AS SELECT 'x' AS name; UPDATE {path} SET name = (FROM names)",
    ],
    ids=["autocommit", "transaction", "temporary_table"],
)
def test_ducklake_script_keeps_its_data_files_when_commit_response_is_lost(lake, tablefile, query):
    table = create_old_table(lake, tablefile)
    query = query.format(name=table.name, path=table.path)
    run_action_with_lost_commit_response(lake, tablefile, table, query).assert_success()
    assert fetch_id_name_pairs(table) == [(1, "x"), (2, "x")]


@pytest.mark.usefixtures("duckdb_1_5")
def test_ducklake_transaction_keeps_its_commit_message_when_commit_response_is_lost(lake, tablefile):
    table = create_old_table(lake, tablefile)
    query = f"BEGIN; UPDATE {table.path} SET name = 'x'; CALL my_ducklake.set_commit_message('etl', 'rename'); COMMIT"
    run_action_with_lost_commit_response(lake, tablefile, table, query).assert_failure(5, "may have taken effect")
    assert fetch_id_name_pairs(table) == [(1, "x"), (2, "x")]
    assert lake.warehouse.execute_sql("SELECT author FROM lake.snapshots() WHERE commit_message = 'rename'") == [
        ("etl",)
    ]


@pytest.mark.usefixtures("duckdb_1_5")
def test_ducklake_checkpoint_keeps_merged_file_when_commit_response_is_lost(lake, tablefile):
    table = create_old_table(lake, tablefile)
    table.run_load("append", NEW_ROWS_SQL).assert_success()
    run_action_with_lost_commit_response(lake, tablefile, table, "CHECKPOINT").assert_success()
    assert fetch_id_name_pairs(table) == MODES["append"][1]
    assert len(lake.warehouse.execute_sql(f"FROM ducklake_list_files('lake', '{table.name}', schema => 'raw')")) == 1


@pytest.mark.usefixtures("duckdb_1_5")
def test_ducklake_script_keeps_its_temporary_table_and_fails_on_syntax_error_before_it_writes(lake, tablefile):
    table = create_old_table(lake, tablefile)
    tablefile.env |= table.build_env()
    run = tablefile.run_action(kind="ducklake_query", conn_id="w", query=f"DELETE FROM {table.path}; SELEC 1 1")
    run.assert_failure(4, "syntax error")
    query = f"CREATE TEMP TABLE old AS FROM {table.path}; DELETE FROM {table.path}; SELECT count(*) FROM old"
    assert tablefile.run_action(kind="ducklake_query", conn_id="w", query=query).result["rows"] == [["2"]]


@pytest.mark.usefixtures("duckdb_1_5")
@pytest.mark.parametrize("trigger_bytes", [b"ducklake_metadata", b"advisory", b"ducklake_delete_file"])
def test_stalled_ducklake_catalog_times_out(lake, tablefile, trigger_bytes):
    table = create_old_table(lake, tablefile)
    tablefile.env["TABLEFILE_NETWORK_TIMEOUT"] = SHORT_TIMEOUT
    with FaultProxy(lake.server_port, lambda request: Fault.STALL if trigger_bytes in request else None) as proxy:
        run = table.run_load("merge", NEW_ROWS_SQL, "--merge-key", "id", connection=lake.build_connection(proxy))
    run.assert_failure(5, "request to the catalog timed out")
    assert fetch_id_name_pairs(table) == OLD_ROWS


@pytest.mark.usefixtures("duckdb_1_5")
def test_long_ducklake_statement_does_not_time_out_while_it_accesses_files(lake, tablefile):
    create_old_table(lake, tablefile)
    tablefile.env |= Table(lake.warehouse, tablefile).build_env() | {"TABLEFILE_NETWORK_TIMEOUT": SHORT_TIMEOUT}
    query = "; ".join(["FROM read_text('in.csv'); SELECT sleep_ms(1000)"] * 7)
    tablefile.run_action(kind="ducklake_query", conn_id="w", query=query).assert_success()


def test_seeded_faults_leave_old_or_new_rows_and_retry_loads_them_once(destination, tablefile):
    recovered_count = failed_count = 0
    for seed in range(SEED_COUNT):
        mode = list(MODES)[seed % len(MODES)]
        flags, expected = MODES[mode]
        load = (mode, NEW_ROWS_SQL, *flags, *(["--state", f"{seed}.json"] if mode == "append" else []))
        table = create_old_table(destination, tablefile)
        tablefile.env["TABLEFILE_NETWORK_TIMEOUT"] = SHORT_TIMEOUT
        select_fault = create_seeded_selector(seed, 2 * destination.request_count, destination.write_marker)
        with FaultProxy(destination.server_port, select_fault) as proxy:
            run = table.run_load(*load, connection=destination.build_connection(proxy))
        context = f"seed {seed}: {proxy.injected_faults}\n{run.stderr}"
        if run.exit_code != 0:
            assert (run.exit_code, run.stdout) == (5, ""), context
            assert fetch_id_name_pairs(table) in (OLD_ROWS, expected), context
            tablefile.env["TABLEFILE_NETWORK_TIMEOUT"] = LONG_TIMEOUT
            table.run_load(*load).assert_success()
        assert fetch_id_name_pairs(table) == expected, context
        failed_count += run.exit_code != 0
        recovered_count += run.exit_code == 0 and bool(proxy.injected_faults)
    print(f"{SEED_COUNT} runs: {failed_count} failed, {recovered_count} recovered from a fault")
    assert failed_count and recovered_count
