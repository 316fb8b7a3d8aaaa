"""Redshift tests on Postgres, with Redshift's types and functions defined in it. Postgres cannot run COPY from S3."""

import json

import conformance
import pytest
import servers
import test_postgres
from conformance import NEW_ROWS_SQL, OLD_ROWS, OLD_ROWS_SQL, fetch_id_name_pairs

REDSHIFT_BEHAVIOUR_SQL = """
    CREATE DOMAIN super AS jsonb; CREATE DOMAIN varbyte AS bytea;
    CREATE FUNCTION json_parse(text) RETURNS jsonb RETURN $1::jsonb;
    CREATE FUNCTION from_hex(text) RETURNS bytea RETURN decode($1, 'hex');

    -- Keys are declared and not enforced: https://docs.aws.amazon.com/redshift/latest/dg/t_Defining_constraints.html
    CREATE FUNCTION disable_keys() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
        UPDATE pg_index SET indisunique = false WHERE indrelid IN (SELECT objid FROM pg_event_trigger_ddl_commands());
    END $$;
    CREATE EVENT TRIGGER disable_keys ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION disable_keys();

    -- A VARCHAR keeps trailing spaces, and comparisons ignore them, as for Postgres's bpchar with no length:
    -- https://docs.aws.amazon.com/redshift/latest/dg/r_Character_types.html
    CREATE FUNCTION md5(bpchar) RETURNS text RETURN md5(textin(bpcharout($1)));

    -- https://docs.aws.amazon.com/redshift/latest/dg/SYS_QUERY_HISTORY.html
    CREATE TABLE commits (transaction_id bigint, query_text text);
    CREATE FUNCTION record_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO commits VALUES (txid_current(), current_query());
        RETURN NULL;
    END $$;
    CREATE VIEW sys_transaction_history AS SELECT transaction_id, 'committed' AS status FROM commits;
    CREATE VIEW sys_query_history AS SELECT *, 'success' AS status FROM commits
        UNION ALL SELECT 0, query, 'running' FROM pg_stat_activity WHERE state = 'active';
    CREATE SCHEMA raw"""


@pytest.fixture(name="warehouse", scope="module")
def start_warehouse():
    with servers.start_postgres() as server:
        redshift = test_postgres.Postgres(*server, conn_type="redshift")
        redshift.execute_sql(REDSHIFT_BEHAVIOUR_SQL)
        redshift.connection |= {"host": "localhost", "extra": {"sslrootcert": redshift.ca_bundle}}
        redshift.log = servers.Path(server[1]).with_name("server.log")
        yield redshift


class TestConformance(conformance.ConformanceSuite):
    def get_stored_names(self, names):
        return [name.encode().lower().decode() for name in names]


def test_varchar_length_counts_bytes(table):
    table.run_load("append", "SELECT 'жжж' AS name", "--columns", '[{"name": "name", "length": 5}]').assert_failure(
        2, "жжж"
    )


def test_copy_from_s3_uses_iam_role_and_falls_back_only_when_enabled(table, warehouse, s3):
    table.tablefile.env |= s3.env
    connection = {**warehouse.connection, "extra": {"iam_role": "arn:aws:iam::1:role/loader", "sslmode": "require"}}
    staged = ["--staging", "s3://lake/stage/"]
    table.run_load("replace", OLD_ROWS_SQL, *staged, "--use-native-support=false").assert_success()
    assert "IAM_ROLE" not in warehouse.log.read_text()

    table.run_load("replace", NEW_ROWS_SQL, *staged, connection=connection).assert_failure(
        4, "IAM_ROLE", "enable_native_fallback"
    )
    assert "rows.parquet' IAM_ROLE 'arn:aws:iam::1:role/loader' FORMAT AS PARQUET" in warehouse.log.read_text()
    assert fetch_id_name_pairs(table) == OLD_ROWS
    assert "sent directly" in table.run_load("replace", NEW_ROWS_SQL, *staged, "--enable-native-fallback").stderr
    assert fetch_id_name_pairs(table) == [(2, "B"), (3, "C")]
    assert s3.list_keys("stage/") == [] and servers.ACCESS_KEY not in warehouse.log.read_text()
    table.run_load("replace", NEW_ROWS_SQL, *staged, "--load-options", '{"CREDENTIALS": "x"}').assert_failure(
        2, "iam_role"
    )


def test_region_option_is_rejected(table):
    """https://docs.aws.amazon.com/redshift/latest/dg/copy-usage_notes-copy-from-columnar.html"""
    options = json.dumps({"region": "eu-west-1"})
    table.run_load("append", OLD_ROWS_SQL, "--load-options", options).assert_failure(2, "REGION", "database's region")


def test_keys_of_existing_table_are_not_duplicated(table, warehouse):
    warehouse.execute_sql(f"CREATE TABLE {table.path} (id int PRIMARY KEY, name varchar(9) UNIQUE, dt date)")
    table.run_load("append", OLD_ROWS_SQL).assert_success()
    table.run_load("append", NEW_ROWS_SQL).assert_failure(2, "duplicates of its key", '"id"', "(2) in 2 rows")
    table.run_load("merge", "SELECT 2 AS id, 'a' AS name", "--merge-key", "id").assert_failure(2, "(a) in 2 rows")
    table.run_load("replace", f"{NEW_ROWS_SQL} UNION ALL {NEW_ROWS_SQL}").assert_failure(2, "duplicates of its key")
    assert fetch_id_name_pairs(table) == OLD_ROWS
    swapped_names = "FROM (VALUES (1, 'b'), (2, 'a'), (3, NULL), (4, NULL)) t(id, name)"
    table.run_load("merge", swapped_names, "--merge-key", "id").assert_success()


def test_declared_unique_column_is_checked_in_new_table(table):
    declared = ["--columns", '[{"name": "id", "unique": true}]']
    table.run_load("append", "SELECT 1 AS id FROM range(2)", *declared).assert_failure(2, "(1) in 2 rows")
    assert not table.is_created()


def test_key_is_checked_again_after_waiting_for_lock(table, warehouse):
    warehouse.execute_sql(f"CREATE TABLE {table.path} (id int PRIMARY KEY, name varchar(9), dt date)")
    with warehouse.client.transaction():
        warehouse.execute_sql(f"INSERT INTO {table.path} VALUES (2, 'other')")
        load = table.start_load("append", NEW_ROWS_SQL)
        servers.wait_until(
            lambda: load.poll() is not None or warehouse.execute_sql("SELECT 1 FROM pg_locks WHERE NOT granted")
        )
    assert load.wait() == 2 and "(2) in 2 rows" in load.stderr.read()
    assert fetch_id_name_pairs(table) == [(2, "other")]


def test_values_that_differ_by_trailing_spaces_are_rejected(table, warehouse):
    warehouse.execute_sql(f"CREATE TABLE {table.path} (id int, name bpchar); INSERT INTO {table.path} VALUES (1, 'A')")
    both_values = "FROM (VALUES (2, 'B'), (3, 'B ')) t(id, name)"
    by_name = ["--partition-by", "name:text"]
    table.run_load("merge", both_values, "--merge-key", "name").assert_failure(2, "duplicate keys", "in 2 rows")
    for sql in [both_values, "SELECT 2 AS id, 'A ' AS name"]:
        table.run_load("replace_partitions", sql, *by_name).assert_failure(2, "trailing spaces")
    assert fetch_id_name_pairs(table) == [(1, "A")]
    table.run_load("replace_partitions", "SELECT 2 AS id, 'A' AS name", *by_name).assert_success()
    assert fetch_id_name_pairs(table) == [(2, "A")]


def test_serialization_failure_is_retryable(table, warehouse):
    """The error has the SQLSTATE XX000: https://github.com/aws/aws-sdk-pandas/issues/665"""
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    warehouse.execute_sql(f"""
        CREATE FUNCTION raise_1023() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE '1023' USING ERRCODE = 'XX000', DETAIL = 'Serializable isolation violation on table';
        END $$;
        CREATE TRIGGER conflict BEFORE INSERT ON {table.path} EXECUTE FUNCTION raise_1023()""")
    table.run_load("merge", NEW_ROWS_SQL, "--merge-key", "id").assert_failure(5, "Serializable isolation")


def test_certificate_is_verified_by_default(table, warehouse):
    """As in redshift-connector, whose `RedshiftProperty` has ssl=True and sslmode=verify-full."""
    for fields in [{"extra": {}}, {"host": "127.0.0.1"}]:
        connection = warehouse.connection | fields
        table.run_load("append", OLD_ROWS_SQL, connection=connection).assert_failure(5, "certificate", "sslrootcert")
    assert not table.is_created()


@pytest.mark.parametrize(("trigger_bytes", "exit_code"), [(b"BEGIN", 5), (b"COMMIT\0", 6)])
def test_stalled_statement_times_out_when_server_accepts_logins(table, warehouse, trigger_bytes, exit_code):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    with servers.start_stalling_proxy(warehouse.port, trigger_bytes, is_single_connection=True) as port:
        connection = test_postgres.configure_short_timeout(table, port=port)
        table.run_load("append", NEW_ROWS_SQL, connection=connection).assert_failure(exit_code, "timed out")
    assert fetch_id_name_pairs(table) == OLD_ROWS


def test_long_statement_does_not_time_out(table):
    table.tablefile.env |= table.build_env(test_postgres.configure_short_timeout(table))
    table.tablefile.run_action(kind="postgres_query", conn_id="w", query="SELECT pg_sleep(2)").assert_success()


def test_commit_is_looked_up_when_its_response_is_lost(table, warehouse):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    warehouse.execute_sql(f"""CREATE CONSTRAINT TRIGGER history AFTER INSERT ON {table.path}
        INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION record_commit()""")
    with servers.start_stalling_proxy(warehouse.port, b"COMMIT\0", True, stalls_response=True) as port:
        run = table.run_load("append", NEW_ROWS_SQL, connection=test_postgres.configure_short_timeout(table, port=port))
    assert "looking up the transaction" in run.assert_success().stderr and len(table.fetch_rows()) == 4
