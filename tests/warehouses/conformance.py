"""What every destination must do. A module runs it by deriving a class and defining a `warehouse` fixture.

A warehouse has `connection` (in Airflow's form), `schema`, `execute_sql(statement)`, `list_columns(path)`,
`list_tables()` and `kill_while_publishing(table, *load)`.
"""

import datetime as dt
import json
import math
import signal
from decimal import Decimal

import pytest
import servers

OLD_ROWS_SQL = "FROM (VALUES (1, 'a', DATE '2026-07-01'), (2, 'b', DATE '2026-07-02')) t(id, name, dt)"
NEW_ROWS_SQL = "FROM (VALUES (2, 'B', DATE '2026-07-02'), (3, 'C', DATE '2026-07-03')) t(id, name, dt)"
OLD_ROWS, MERGED_ROWS = [(1, "a"), (2, "b")], [(1, "a"), (2, "B"), (3, "C")]
MODES = {
    "replace": ([], [(2, "B"), (3, "C")]),
    "append": ([], [(1, "a"), (2, "B"), (2, "b"), (3, "C")]),
    "merge": (["--merge-key", "id"], MERGED_ROWS),
    "replace_partitions": (["--partition-by", "dt"], MERGED_ROWS),
}
SPECIAL_TEXT = 'it\'s "q" \\n \\ ; -- ? %s $1\n\tЖ 東 🙂 '
TYPES = {
    "true": True,
    "(-128)::TINYINT": -128,
    "32767::SMALLINT": 32767,
    "4294967295::UINTEGER": 4294967295,
    "(-9223372036854775807)::BIGINT": -9223372036854775807,
    "18446744073709551615::UBIGINT": 18446744073709551615,
    "12345678901234567890123456789::HUGEINT": 12345678901234567890123456789,
    "1.5::FLOAT": 1.5,
    "0.1::DOUBLE + 0.2::DOUBLE": 0.1 + 0.2,
    "-1e-300": -1e-300,
    "'inf'::DOUBLE": math.inf,
    "(-0.05)::DECIMAL(2,2)": Decimal("-0.05"),
    "12345678901234567890.123456789::DECIMAL(29,9)": Decimal("12345678901234567890.123456789"),
    "'" + SPECIAL_TEXT.replace("'", "''") + "'": SPECIAL_TEXT,
    "''": "",
    "'007'": "007",
    r"'\N'": "\\N",
    "'b'::ENUM('a', 'b')": "b",
    r"'\x00\xFFa'::BLOB": b"\x00\xffa",
    "DATE '1899-12-31'": dt.date(1899, 12, 31),
    "DATE '9999-12-31'": dt.date(9999, 12, 31),
    "TIME '23:59:58.123456'": dt.time(23, 59, 58, 123456),
    "TIMESTAMP '1969-07-20 20:17:40.000001'": dt.datetime(1969, 7, 20, 20, 17, 40, 1),
    "TIMESTAMP_S '2026-07-03 01:02:03'": dt.datetime(2026, 7, 3, 1, 2, 3),
    "TIMESTAMP_NS '2026-07-03 01:02:03.000004'": dt.datetime(2026, 7, 3, 1, 2, 3, 4),
    "TIMESTAMPTZ '2026-07-03 12:00:00.5+03'": dt.datetime(2026, 7, 3, 9, 0, 0, 500000, dt.timezone.utc),
}
FORMATTED_VALUES = {
    "'0b7e3f52-9c1d-4a6b-8e2f-5d4c3b2a1908'::UUID": ["0b7e3f52-9c1d-4a6b-8e2f-5d4c3b2a1908"],
    "INTERVAL '1 day 0.000001 seconds'": ["1 day 00:00:00.000001", "1 day, 0:00:00.000001"],
}
NESTED = {"[1, NULL, 3]": [1, None, 3], "{'a': {'b': ['x']}}": {"a": {"b": ["x"]}}, "'{\"k\": 1}'::JSON": {"k": 1}}
SPECIAL_COLUMN_NAMES = [
    "select",
    "Mixed Case",
    "Расход, ₽",
    'a"b',
    "it's",
    "x`y",
    "a.b?",
    "1st",
    "50%",
    "); DROP TABLE t; --",
]


def fetch_id_name_pairs(table):
    return sorted(table.fetch_rows("id, name"))


def sync_file(table, name, rows, *flags):
    (table.tablefile.work_directory / name).write_text("id,name,dt\n" + rows)
    destination = ["--dest-conn-id", "w", "--table", table.path, "--partition-by", "dt"]
    sync_flags = ["--mode", "sync", "--state", "state.json"]
    return table.tablefile("load", name, *destination, *sync_flags, *flags, env=table.build_env())


def create_request_killer(pattern, port, build_connection):
    """For a database behind HTTP: kills the load when it sends `pattern`, which is not forwarded to the server."""

    def kill_load(table, *load):
        def kill_on_match(request):
            if pattern.search(request.body):
                process.kill()
                return 500, b"", {}

        with servers.start_http_proxy(port, kill_on_match) as proxy_port:
            process = table.start_load(*load, connection=build_connection(proxy_port))
            assert process.wait() == -9, process.stderr.read()

    return kill_load


def build_large_csv():
    rows = (f"{id},{19.99 if id == 1100 else 1},{'x' * 1000}\n" for id in range(4500))
    return "id,amount,filler\n" + "".join(rows)


class ConformanceSuite:
    # Values that the server in the test cannot hold, though the real one can.
    unsupported_values = ()

    @pytest.mark.parametrize("mode", MODES)
    def test_mode_creates_then_updates_table(self, table, mode):
        flags, expected = MODES[mode]
        result = table.run_load(mode, OLD_ROWS_SQL, *flags).result
        assert result["table"].lower().endswith(table.path) and result["source_files"] == ["in.csv"]
        assert result["rows"]["written"] == sum(partition["rows"] for partition in result["partitions"]) == 2
        assert fetch_id_name_pairs(table) == OLD_ROWS
        # By name, whatever the order and the letter case.
        assert (
            table.run_load(mode, f"SELECT dt, name AS NAME, id {NEW_ROWS_SQL}", *flags).result["rows"]["written"] == 2
        )
        assert fetch_id_name_pairs(table) == expected

    def test_replace_partitions_replaces_entire_partitions_idempotently(self, table):
        rows = "SELECT id, DATE '2026-07-01' + to_hours(h) AS ts, region FROM (VALUES {}) t(id, h, region)"
        flags = ["--partition-by", "ts,region:text"]
        table.run_load(
            "replace_partitions", rows.format("(1, 1, 'n'), (2, 2, 'n'), (3, 1, 's'), (4, 25, 'n')"), *flags
        ).assert_success()
        for _ in range(2):
            result = table.run_load("replace_partitions", rows.format("(5, 3, 'n'), (6, 26, 's')"), *flags).result
            assert table.fetch_rows("id") == [(3,), (4,), (5,), (6,)]
        actual = [(partition["ts"], partition["region"], partition["rows"]) for partition in result["partitions"]]
        assert actual == [("2026-07-01", "n", 1), ("2026-07-02", "s", 1)]

    def test_type_inference_uses_all_rows_of_large_file(self, table):
        """A sample of the file has only integers, so the first attempt at the load is rolled back."""
        (table.tablefile.work_directory / "in.csv").write_text(build_large_csv())
        run = table.run_load(
            "append", "SELECT id, amount FROM src WHERE id IN (1, 1100)", "-L", "debug"
        ).assert_success()
        assert "the query runs again" in run.stderr
        assert table.fetch_rows() == [(1, 1.0), (1100, 19.99)]
        # Here the attempt succeeds, and must still be discarded.
        run = table.run_load("replace", "SELECT id, amount FROM src LIMIT 1").assert_success()
        assert table.fetch_rows() == [(0, 1.0)] and "recreated" not in run.stderr

    def test_merge_with_composite_key_preserves_other_columns(self, table):
        table.run_load("replace", OLD_ROWS_SQL).assert_success()
        table.run_load(
            "merge", "FROM (VALUES (1, 'a'), (2, 'z')) t(id, name)", "--merge-key", "id,name"
        ).assert_success()
        actual = sorted(table.fetch_rows("id, name, CASE WHEN dt IS NULL THEN 0 ELSE 1 END"))
        assert actual == [(1, "a", 1), (2, "b", 1), (2, "z", 0)]

    def test_all_types_round_trip(self, table):
        types = {value: expected for value, expected in TYPES.items() if value not in self.unsupported_values}
        values = [*types, *FORMATTED_VALUES, *NESTED]
        sql = ", ".join(f"CASE WHEN id = 1 THEN {value} END AS v{index}" for index, value in enumerate(values))
        # The second load uses the types that the database describes.
        for mode, flags in [("replace", []), ("merge", ["--merge-key", "id"]), ("replace", [])]:
            run = table.run_load(mode, f"SELECT id, {sql} FROM src", *flags, "--timezone", "Asia/Tokyo")
            assert run.result and "warning" not in run.stderr
        actual = dict(zip(values, table.fetch_rows()[0][1:], strict=True))
        assert {value: actual[value] for value in types} == types
        assert all(str(actual[value]) in formats for value, formats in FORMATTED_VALUES.items()), actual
        parsed = {
            value: json.loads(actual[value]) if isinstance(actual[value], str) else actual[value] for value in NESTED
        }
        assert parsed == NESTED
        all_null = " AND ".join(f"v{index} IS NULL" for index in range(len(values)))
        assert [list(row) for row in table.warehouse.execute_sql(f"SELECT id FROM {table.path} WHERE {all_null}")] == [
            [2]
        ]

    def test_special_column_names_are_supported(self, table):
        names = ['"' + name.replace('"', '""') + '"' for name in SPECIAL_COLUMN_NAMES]
        for offset in (0, 100):
            sql = ", ".join(f"{index and index + offset} AS {name}" for index, name in enumerate(names))
            table.run_load("merge", f"SELECT {sql}", "--merge-key", "select").assert_success()
        assert table.fetch_rows() == [(0, *range(101, 100 + len(names)))]
        assert table.warehouse.list_columns(table.path) == self.get_stored_names(SPECIAL_COLUMN_NAMES)

    def get_stored_names(self, names):
        return names

    def test_empty_result_is_handled_in_every_mode(self, table):
        empty_query = f"{NEW_ROWS_SQL} WHERE id < 0"
        table.run_load("append", empty_query).assert_success()
        assert table.fetch_rows() == []
        table.run_load("append", OLD_ROWS_SQL).assert_success()
        table.run_load("replace", empty_query).assert_failure(2, "no rows", "allow_empty")
        assert table.run_load("replace", empty_query, "--skip-on-empty").exit_code == 99
        for mode in ["merge", "replace_partitions"]:
            assert table.run_load(mode, empty_query, *MODES[mode][0]).result["partitions"] == []
        (table.tablefile.work_directory / "in.csv").write_text("id,name\n")
        table.run_load("replace", "FROM src").assert_failure(2, "allow_empty")
        assert fetch_id_name_pairs(table) == OLD_ROWS
        assert table.run_load("replace", "FROM src", "--allow-empty").result["rows"]["written"] == 0
        assert table.fetch_rows() == []

    def test_invalid_keys_leave_table_unchanged(self, table):
        table.run_load("replace", OLD_ROWS_SQL).assert_success()
        table.run_load("merge", f"{NEW_ROWS_SQL} UNION ALL {NEW_ROWS_SQL}", "--merge-key", "id").assert_failure(
            2, "duplicate", "(2) in 2 rows"
        )
        table.run_load("merge", f"SELECT nullif(id, 3) AS id, name {NEW_ROWS_SQL}", "--merge-key", "id").assert_failure(
            2, "NULL"
        )
        table.run_load("merge", NEW_ROWS_SQL, "--merge-key", "idd").assert_failure(2, 'did you mean "id"')
        table.run_load("replace_partitions", "SELECT 1 AS id, NULL::DATE AS dt", "--partition-by", "dt").assert_failure(
            2, "NULL"
        )
        assert fetch_id_name_pairs(table) == OLD_ROWS

    def test_text_column_receives_original_cell_text(self, table):
        def merge_rows(rows, sql="SELECT * FROM src"):
            (table.tablefile.work_directory / "in.csv").write_text("sku,stock\n" + rows)
            return table.run_load("merge", sql, "--merge-key", "sku")

        merge_rows("1.10,1\n1.1,2\nA1,3\n").assert_success()
        merge_rows("1.10,98\n", "SELECT sku, stock + 1 AS stock FROM src").assert_failure(
            2, "sku", "read_options.types"
        )
        merge_rows("1.10,99\n").assert_success()
        assert table.fetch_rows() == [("1.1", 2), ("1.10", 99), ("A1", 3)]

    def test_new_column_requires_evolve_schema(self, table):
        table.run_load("replace", OLD_ROWS_SQL).assert_success()
        table.run_load("append", "SELECT 3 AS id, 1.5 AS cost").assert_failure(2, "cost", "evolve_schema")
        table.run_load("append", "SELECT 3 AS id, 1.5 AS cost", "--evolve-schema").assert_success()
        assert table.fetch_rows("id, name, cost") == [(1, "a", None), (2, "b", None), (3, None, Decimal("1.5"))]

    def test_replace_recreates_table_when_schema_differs(self, table):
        table.run_load("replace", OLD_ROWS_SQL).assert_success()
        table.run_load("replace", "SELECT 1.5::DOUBLE AS id, 'x' AS name, NULL::DATE AS dt").assert_success()
        assert table.fetch_rows() == [(1.5, "x", None)]
        assert "recreated" in table.run_load("replace", "SELECT 'z' AS other").stderr
        assert table.fetch_rows() == [("z",)]

    def test_declared_columns_reject_values_that_do_not_fit(self, table):
        columns = [
            {"name": "id", "type": "INTEGER", "primary_key": True},
            {"name": "name", "length": 3, "nullable": False},
            {"name": "cost", "type": "DECIMAL(6,2)"},
            {"name": "dt", "type": "DATE"},
        ]
        declared = ["--columns", json.dumps(columns)]
        row = "SELECT {} AS id, {} AS name, {}::DOUBLE AS cost"
        table.run_load("append", "SELECT 1 AS id, 'a' AS name FROM range(2)", *declared).assert_failure(
            2, "duplicate", "primary key"
        )
        assert not table.is_created()
        table.run_load("append", row.format(1, "'abc'", 10.75), *declared).assert_success()
        for values, fragment in [
            ((2.5, "'a'", 1), '"2.5"'),
            ((2, "'abcd'", 1), '"abcd"'),
            ((2, "NULL", 1), "NULL"),
            ((2, "'a'", 0.125), '"0.125"'),
            ((2, "'a'", 10000), '"10000.0"'),
        ]:
            table.run_load("append", row.format(*values), *declared).assert_failure(2, fragment)
        # Without declared columns, the table's own types give the same errors.
        table.run_load("append", row.format(2, "'a'", 0.125)).assert_failure(2, "cost", '"0.125"')
        table.run_load("append", "SELECT 2 AS id, 'a' AS name, TIMESTAMP '2026-07-03 10:00' AS dt").assert_failure(
            2, "10:00"
        )
        assert table.fetch_rows() == [(1, "abc", Decimal("10.75"), None)]

    def test_declared_key_is_not_duplicated_by_later_load(self, table):
        declared = ["--columns", '[{"name": "id", "primary_key": true}, {"name": "name"}, {"name": "dt"}]']
        by_day = ["--partition-by", "dt", *declared]
        moved_row = "SELECT 1 AS id, 'A' AS name, DATE '2026-07-09' AS dt"
        table.run_load("replace", OLD_ROWS_SQL, *declared).assert_success()
        for mode, flags in [("append", declared), ("replace_partitions", by_day)]:
            run = table.run_load(mode, moved_row, *flags)
            # A database that enforces the key reports the violation itself.
            assert run.exit_code in (2, 4) and "duplicate" in run.stderr.lower(), run.stderr
        table.run_load("replace_partitions", NEW_ROWS_SQL, *by_day).assert_success()
        assert fetch_id_name_pairs(table) == MERGED_ROWS

    def test_not_null_is_preserved_when_table_is_recreated(self, table):
        table.run_load("replace", "SELECT 1 AS id", "--columns", '[{"name": "id", "nullable": false}]').assert_success()
        assert "recreated" in table.run_load("replace", OLD_ROWS_SQL).assert_success().stderr
        table.run_load("append", "SELECT NULL::INT AS id").assert_failure(2, "cannot hold NULL")
        assert fetch_id_name_pairs(table) == OLD_ROWS

    def test_failed_query_and_dry_run_leave_table_unchanged(self, table):
        assert table.run_load("replace", OLD_ROWS_SQL, "--dry-run").result["rows"]["written"] == 2
        failing = "SELECT id, if(id < 4e5, 'x', error('halfway')) AS name, NULL AS dt FROM range(400001) t(id)"
        table.run_load("replace", failing).assert_failure(4, "halfway")
        assert not table.is_created()
        table.run_load("replace", OLD_ROWS_SQL).assert_success()
        table.run_load("replace", failing).assert_failure(4, "halfway")
        assert table.run_load("replace", NEW_ROWS_SQL, "--dry-run").result["dry_run"]
        assert fetch_id_name_pairs(table) == OLD_ROWS

    def test_killed_load_preserves_old_rows_and_retry_cleans_up(self, table):
        table.run_load("replace", OLD_ROWS_SQL).assert_success()
        table.warehouse.kill_while_publishing(table, "replace_partitions", NEW_ROWS_SQL, "--partition-by", "dt")
        assert fetch_id_name_pairs(table) == OLD_ROWS
        table.run_load("replace_partitions", NEW_ROWS_SQL, "--partition-by", "dt").assert_success()
        assert fetch_id_name_pairs(table) == MERGED_ROWS

    def test_sync_replaces_and_deletes_only_changed_partitions(self, table):
        assert sync_file(table, "a.csv", "1,a,2026-07-01\n2,b,2026-07-02\n").result["rows"]["written"] == 2
        result = sync_file(table, "b.csv", "3,c,2026-07-02\n4,d,2026-07-03\n").result
        assert [(part["dt"], part["rows"]) for part in result["partitions"]] == [("2026-07-02", 2), ("2026-07-03", 1)]
        result = sync_file(table, "a.csv", "2,B,2026-07-02\n").result
        assert [partition["dt"] for partition in result["deleted_partitions"]] == ["2026-07-01"]
        assert fetch_id_name_pairs(table) == [(2, "B"), (3, "c"), (4, "d")]
        assert sync_file(table, "b.csv", "3,c,2026-07-02\n").result["partitions"] == []
        assert fetch_id_name_pairs(table) == [(2, "B"), (3, "c")]

    def test_sync_repairs_deleted_rows_and_rejects_other_rows(self, table):
        rows = "1,a,2026-07-01\n2,b,2026-07-02\n"
        sync_file(table, "a.csv", rows).assert_success()
        table.warehouse.execute_sql(f"DELETE FROM {table.path} WHERE id = 1")
        assert sync_file(table, "a.csv", rows).result["rows"]["written"] == 1
        table.run_load("append", NEW_ROWS_SQL).assert_success()
        sync_file(table, "a.csv", rows).assert_failure(2, "did not write", "2026-07-02", "--reload")
        sync_file(table, "a.csv", rows, "--reload").assert_success()
        assert fetch_id_name_pairs(table) == [*OLD_ROWS, (3, "C")]

    def test_sync_without_partitions_follows_its_query(self, table):
        def run_sync(sql, *flags):
            return table.run_load("sync", sql, "--state", "state.json", *flags)

        run_sync("FROM src").assert_success()
        assert run_sync("SELECT id, name FROM src").result["partitions"] == []
        assert fetch_id_name_pairs(table) == OLD_ROWS
        run_sync("SELECT name FROM src").assert_success()
        assert table.fetch_rows() == [("a",), ("b",)]
        run_sync("SELECT name FROM src", "--forget", "in.csv").assert_success()
        assert table.fetch_rows() == []

    def test_late_row_does_not_replace_its_partition(self, table):
        flags = ["--partition-by", "dt"]
        first_day = "SELECT i::INT AS id, 'a' AS name, DATE '2026-07-02' AS dt FROM range(3) t(i)"
        table.run_load("replace_partitions", first_day, *flags).assert_success()
        table.run_load("replace_partitions", NEW_ROWS_SQL, *flags).assert_failure(2, "2026-07-02", "3 rows to 1")
        result = table.run_load("replace_partitions", NEW_ROWS_SQL, *flags, "--allow-shrink").result
        assert [partition["dt"] for partition in result["replaced_partitions"]] == ["2026-07-02"]

    def test_table_is_not_recreated_because_of_inference(self, table):
        input_file = table.tablefile.work_directory / "in.csv"
        input_file.write_text("id,due\n1,13/04/2026\n")
        table.run_load("replace", "FROM src").assert_success()
        input_file.write_text("id,due\n2,03/04/2026\n")
        table.run_load("replace", "FROM src").assert_failure(2, "due", "date", "VARCHAR", "evolve_schema")
        table.run_load("replace", "FROM src", "--evolve-schema").assert_success()
        assert table.fetch_rows() == [(2, "03/04/2026")]

    @pytest.mark.parametrize("is_committed", [True, False])
    def test_append_is_exactly_once_when_state_was_not_written(self, table, is_committed):
        """The state and the marker are those of a run that stopped just after, or just before, its commit."""
        directory = table.tablefile.work_directory
        load = ("append", "FROM src", "--state", "state.json")
        table.run_load(*load, "--xcom-file", "in.csv/result.json").assert_failure(5, "in.csv")
        (directory / "state.json").unlink()
        if not is_committed:
            table.warehouse.execute_sql(f"DELETE FROM {table.path} WHERE true")
            load_id = json.loads(next(directory.glob(".state.json.*.unfinished")).read_text())["table_load"]["load_id"]
            log = f"{table.warehouse.schema}._tablefile_loads"
            table.warehouse.execute_sql(f"DELETE FROM {log} WHERE load_id = '{load_id}' AND rows_before IS NULL")
        (directory / "next.csv").write_text("id,name\n3,c\n")
        assert table.run_load(*load, "next.csv").result["rows"]["written"] == 3
        assert fetch_id_name_pairs(table) == [*OLD_ROWS, (3, "c")]

    def test_load_writes_multiple_batches(self, table):
        table.run_load(
            "replace", "SELECT i AS id, 'row ' || i AS name FROM range(5000) t(i)", "--batch-size", 2000
        ).assert_success()
        assert table.fetch_rows("count(*), count(DISTINCT name), sum(id)") == [(5000, 5000, 4999 * 2500)]


class SignalSuite:
    """For a warehouse whose `kill_while_publishing` takes any mode, and a signal as `stop`."""

    @pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
    @pytest.mark.parametrize("mode", MODES)
    def test_signal_preserves_old_rows_in_every_mode(self, table, mode, stop):
        flags, expected = MODES[mode]
        table.run_load("replace", OLD_ROWS_SQL).assert_success()
        table.warehouse.kill_while_publishing(table, mode, NEW_ROWS_SQL, *flags, stop=stop)
        assert fetch_id_name_pairs(table) == OLD_ROWS
        table.run_load(mode, NEW_ROWS_SQL, *flags).assert_success()
        assert fetch_id_name_pairs(table) == expected
