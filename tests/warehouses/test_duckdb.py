"""A DuckDB file. The binary writes it with DuckDB 2, and every test reads it back with DuckDB 1.5."""

import fcntl
import json
import os
import signal
import struct

import conformance
import duckdb
import pytest
import servers
from conformance import MERGED_ROWS, NEW_ROWS_SQL, OLD_ROWS, OLD_ROWS_SQL, fetch_id_name_pairs


class DuckDbFile:
    schema = "raw"

    def __init__(self, path):
        self.path = path
        self.connection = {"conn_type": "duckdb", "host": str(path)}

    def open_client(self, **config):
        return duckdb.connect(self.path, config={"autoinstall_known_extensions": False, **config})

    def execute_sql(self, statement):
        with self.open_client() as client:
            return client.execute(statement).fetchall()

    def list_columns(self, path):
        return [row[0] for row in self.execute_sql(f"DESCRIBE {path}")]

    def list_tables(self):
        return [name for (name,) in self.execute_sql("SELECT table_name FROM duckdb_tables()")]

    def get_storage_version(self):
        return self.execute_sql("SELECT tags.storage_version FROM duckdb_databases() WHERE path IS NOT NULL")[0][0]

    def has_writer(self):
        """Asks for the lock that would conflict with a reader's, without acquiring one."""
        request = struct.pack("hhqqi", fcntl.F_RDLCK, os.SEEK_SET, 0, 0, 0)
        with open(self.path) as file:
            return struct.unpack("hhqqi", fcntl.fcntl(file, fcntl.F_GETLK, request))[0] == fcntl.F_WRLCK

    def kill_while_publishing(self, table, *load, stop=signal.SIGKILL):
        """Signals the load while it writes the file. A column's default keeps its INSERT from finishing."""
        self.execute_sql(f"ALTER TABLE {table.path} ADD COLUMN delay INTEGER")
        self.execute_sql(f"ALTER TABLE {table.path} ALTER delay SET DEFAULT sleep_ms(600000)")
        process = table.start_load(*load)
        servers.wait_until(lambda: self.has_writer() or process.poll() is not None)
        process.send_signal(stop)
        assert process.wait() in (-stop, 128 + stop), process.stderr.read()
        self.execute_sql(f"ALTER TABLE {table.path} DROP COLUMN delay")


@pytest.fixture(name="warehouse")
def name_file(tmp_path):
    return DuckDbFile(tmp_path / "warehouse.duckdb")


class TestConformance(conformance.ConformanceSuite, conformance.SignalSuite):
    pass


def wait_until_blocked(process):
    assert any("waiting for another process" in line for line in process.stderr)
    return process


def test_new_file_has_format_of_duckdb_1_5_and_existing_file_keeps_its_own(tablefile, tmp_path):
    def append_rows(path, *flags):
        return tablefile("load", "in.csv", "--dest", f"duckdb:{path}", "--table", "t", "--mode", "append", *flags)

    append_rows("new/memory.duckdb", "--dry-run").assert_success()
    assert not (tmp_path / "new").exists()
    assert append_rows("new/memory.duckdb").result["table"] == "memory_db.main.t"
    assert os.listdir(tmp_path / "new") == ["memory.duckdb"]
    (tmp_path / "new/memory.duckdb").rename(tmp_path / "new.duckdb")
    assert DuckDbFile(tmp_path / "new.duckdb").get_storage_version() == "v1.5.0+"

    old_file = DuckDbFile(tmp_path / "old.duckdb")
    old_file.open_client(storage_compatibility_version="v1.0.0").close()
    append_rows("old.duckdb").assert_success()
    assert (old_file.get_storage_version(), old_file.execute_sql("FROM t")) == ("v1.0.0+", OLD_ROWS)


def test_file_of_another_format_is_rejected_and_unchanged(tablefile, tmp_path):
    (tmp_path / "a.parquet").write_text("x" * 20_000)
    run = tablefile("load", "in.csv", "--dest", "duckdb:a.parquet", "--table", "t", "--mode", "replace")
    run.assert_failure(2, "not a valid DuckDB database file")
    assert (tmp_path / "a.parquet").read_text() == "x" * 20_000


def test_types_that_only_duckdb_has_are_kept(table):
    values = {
        "170141183460469231731687303715884105727::HUGEINT": "HUGEINT",
        "INTERVAL '-1 month 1 microsecond'": "INTERVAL",
        "'infinity'::DATE": "DATE",
        "[INTERVAL 30 DAY, INTERVAL 1 MONTH]": "INTERVAL[]",
        "[1, NULL]::HUGEINT[2]": "HUGEINT[2]",
        "MAP {'a': 1}": "MAP(VARCHAR, INTEGER)",
    }
    sql = "SELECT " + ", ".join(f"{value} AS v{index}" for index, value in enumerate(values))
    for _ in range(2):
        table.run_load("append", sql).assert_success()
    assert [row[1] for row in table.warehouse.execute_sql(f"DESCRIBE {table.path}")] == list(values.values())
    expected = table.warehouse.execute_sql(f"SELECT COLUMNS(*)::VARCHAR FROM ({sql})")
    assert table.fetch_rows("COLUMNS(*)::VARCHAR") == expected * 2


def test_nested_value_is_structured_in_variant_column(table):
    table.run_load("append", "SELECT 1 AS id WHERE false").assert_success()
    table.warehouse.execute_sql(f"ALTER TABLE {table.path} ADD COLUMN v VARIANT")
    table.run_load("append", "SELECT {'a': 7} AS v").assert_success()
    assert table.fetch_rows("v.a::INT") == [(7,)]


def test_table_names_ignore_case_of_ascii_letters_only(tablefile, warehouse):
    for name in ["Äb", "äb", "äB"]:
        flags = ["--dest", "duckdb:warehouse.duckdb", "--table", name, "--mode", "append"]
        tablefile("load", "in.csv", *flags).assert_success()
    assert warehouse.execute_sql("SELECT (SELECT count(*) FROM Äb), (SELECT count(*) FROM äb)") == [(2, 4)]


def test_table_with_constraint_is_not_recreated_and_violation_rolls_back(table):
    table.warehouse.execute_sql(f"CREATE SCHEMA raw; CREATE TABLE {table.path} (id INT PRIMARY KEY, name TEXT)")
    for _ in range(2):
        table.run_load("replace", "FROM src").assert_success()
    table.run_load("replace", "SELECT 1 AS other").assert_failure(2, "other", "evolve_schema")
    table.run_load("replace", "SELECT 7 AS id FROM src").assert_failure(4, "constraint")
    assert table.fetch_rows() == OLD_ROWS


@pytest.mark.parametrize("access", ["(READ_ONLY)", ""])
def test_query_can_read_its_own_destination(table, access):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    attach = f"ATTACH 'warehouse.duckdb' {access}; USE warehouse"
    table.run_load("append", f"{attach}; SELECT id + 2 AS id, name FROM {table.path}").assert_success()
    assert fetch_id_name_pairs(table) == [*OLD_ROWS, (3, "a"), (4, "b")]
    table.run_load("replace", f"{attach}; FROM {table.path} WHERE false", "--allow-empty").assert_success()
    assert table.fetch_rows() == []


@pytest.mark.parametrize(("mode", "expected_row_count"), [("append", 12), ("merge", 2), ("replace", 2)])
def test_concurrent_loads_that_create_file_and_table_all_succeed(table, mode, expected_row_count):
    loads = [table.start_load(mode, "FROM src", *conformance.MODES[mode][0]) for _ in range(6)]
    for load in loads:
        assert load.wait(120) == 0, load.stderr.read()
    assert table.fetch_rows("count(*)") == [(expected_row_count,)]


def test_load_waits_for_reader_until_lock_timeout(table, warehouse):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    load = ("merge", NEW_ROWS_SQL, "--merge-key", "id")
    with warehouse.open_client(access_mode="read_only"):
        connection = {**warehouse.connection, "extra": {"lock_timeout": 0}}
        table.run_load(*load, connection=connection).assert_failure(5, "still locked", f"PID {os.getpid()}")
        process = wait_until_blocked(table.start_load(*load))
    assert process.wait(120) == 0
    assert fetch_id_name_pairs(table) == MERGED_ROWS


def test_load_fails_when_column_type_changes_while_it_waits(table, warehouse):
    table.run_load("replace", "SELECT 0.0::DOUBLE AS cost").assert_success()
    with warehouse.open_client(access_mode="read_only"):
        process = wait_until_blocked(table.start_load("append", "SELECT 1.5::DOUBLE AS cost"))
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
    warehouse.execute_sql(f"ALTER TABLE {table.path} ALTER cost TYPE INTEGER")
    process.send_signal(signal.SIGCONT)
    assert process.wait(120) == 5 and "concurrent writer" in process.stderr.read()
    assert table.fetch_rows() == [(0,)]


def test_job_loads_two_tables_of_one_file_and_action_queries_them(tablefile):
    connection = {"path": "sales.duckdb"}
    action = {"kind": "duckdb_query", "connection": connection}
    tablefile.run_action(**action, query="SELECT 1").assert_failure(2, "no DuckDB file", "sales.duckdb")
    target = {"kind": "duckdb", "mode": "append", "connection": connection}
    job = {
        "sources": {"inbox": {"paths": [{"path": "in.csv", "target": name} for name in "ab"]}},
        "targets": {name: {**target, "table": f"sales.main.{name}"} for name in "ab"},
    }
    (tablefile.work_directory / "job.json").write_text(json.dumps(job))
    assert tablefile("load", "-c", "job.json").result["rows"]["written"] == 4
    assert tablefile.run_action(**action, query="DELETE FROM a WHERE id = ?", params=[1]).result["affected_rows"] == 1
    tablefile.run_action(**action, query="BEGIN; DELETE FROM b").assert_failure(4, "transaction open")
    assert tablefile.run_action(**action, query="FROM a JOIN b USING (id, name)").result["rows"] == [["2", "b"]]


@pytest.mark.parametrize("collation", ["nocase", "nocase.noaccent"])
def test_keys_and_partitions_are_compared_with_collation_of_column(table, warehouse, collation):
    warehouse.execute_sql("CREATE SCHEMA IF NOT EXISTS raw")
    warehouse.execute_sql(f"CREATE TABLE {table.path} (id INTEGER, name VARCHAR COLLATE {collation})")
    table.run_load("append", "SELECT 1 AS id, 'a' AS name").assert_success()
    duplicates = "FROM (VALUES (2, 'A'), (3, 'a')) t(id, name)"
    table.run_load("merge", duplicates, "--merge-key", "name").assert_failure(2, "duplicate keys", "nocase")
    row = "SELECT 2 AS id, 'A' AS name"
    table.run_load("replace_partitions", row, "--partition-by", "name:text").assert_failure(2, "compares as equal")
    assert fetch_id_name_pairs(table) == [(1, "a")]
    table.run_load("merge", row, "--merge-key", "name").assert_success()
    assert fetch_id_name_pairs(table) == [(2, "a")]
    table.run_load("replace", row).assert_success()
    assert warehouse.execute_sql(f"SELECT id FROM {table.path} WHERE name = 'a'") == [(2,)]


def test_action_returns_nested_values_that_arrow_does_not_have_as_text(table, tablefile):
    table.run_load("replace", "FROM src").assert_success()
    tablefile.env |= table.build_env()
    values = {
        "[340282366920938463463374607431768211455::UHUGEINT]": "[340282366920938463463374607431768211455]",
        "{a: '101'::BIT}": "{'a': 101}",
        "MAP {1: [5::BIGNUM]}": "{1=[5]}",
        "['12:00:00+03'::TIMETZ]": "['12:00:00+03']",
        "(1, '101'::BIT)": "(1, 101)",
        "'returning'": "returning",
    }
    result = tablefile.run_action(kind="duckdb_query", conn_id="w", query=f"VALUES ({', '.join(values)})").result
    assert result["rows"] == [list(values.values())]


def test_action_rejects_returning_of_value_that_arrow_does_not_have(table, tablefile):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    tablefile.env |= table.build_env()
    query = f"DELETE FROM {table.path} RETURNING id, ['12:00:00+03'::TIMETZ]"
    tablefile.run_action(kind="duckdb_query", conn_id="w", query=query).assert_failure(4, "column 2", "not executed")
    assert fetch_id_name_pairs(table) == OLD_ROWS
    query = f"DELETE FROM {table.path} WHERE id = ? RETURNING id::UHUGEINT::VARCHAR"
    run = tablefile.run_action(kind="duckdb_query", conn_id="w", query=query, params=[1])
    assert run.result["rows"] == [["1"]]


def test_action_returns_values_that_arrow_does_not_have(table, tablefile):
    table.run_load("replace", "FROM src").assert_success()
    values = {
        "UHUGEINT": "340282366920938463463374607431768211455",
        "BIT": "0101",
        "BIGNUM": "12",
        "TIMETZ": "12:00:00+03",
        "DATE": "infinity",
        "TIMESTAMPTZ": "-infinity",
        "TIME": "24:00:00",
    }
    query = "SELECT " + ", ".join(f"?::{type_name} AS v" for type_name in values)
    tablefile.env |= table.build_env()
    result = tablefile.run_action(kind="duckdb_query", conn_id="w", query=query, params=list(values.values())).result
    assert (result["columns"], result["rows"]) == (["v"] * len(values), [list(values.values())])
