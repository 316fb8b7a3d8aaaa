"""The order in which a run that loads several Postgres tables acquires their locks."""

import json

import pytest
import servers
from test_postgres import Postgres


@pytest.fixture(name="postgres", scope="module")
def start_postgres():
    with servers.start_postgres() as server:
        yield Postgres(*server)


def start_job(tablefile, postgres, table_names):
    """Starts one run that appends to each table, with the targets in the order of `table_names`."""
    target = {"kind": "postgres", "mode": "append", "connection": {**postgres.login, "database": "postgres"}}
    job = {
        "sources": {"inbox": {"paths": [{"path": "in.csv", "target": name} for name in table_names]}},
        "targets": {name: {**target, "table": f"raw.{name}"} for name in table_names},
    }
    job_file = tablefile.work_directory / f"{'_'.join(table_names)}.json"
    job_file.write_text(json.dumps(job))
    return tablefile.start_process("load", "-c", job_file)


def test_runs_with_opposite_table_order_do_not_deadlock(tablefile, postgres):
    table_orders = [["a", "b"], ["b", "a"]]
    postgres.execute_sql("CREATE SCHEMA raw")
    # Holding both locks queues each run at its first table, so that both resume at the same time.
    for name in table_orders[0]:
        postgres.execute_sql(f"SELECT pg_advisory_lock(hashtext('tablefile raw.{name}'))")
    processes = [start_job(tablefile, postgres, table_names) for table_names in table_orders]
    try:
        servers.wait_until(lambda: len(postgres.execute_sql("SELECT 1 FROM pg_locks WHERE NOT granted")) == 2)
        postgres.execute_sql("SELECT pg_advisory_unlock_all()")
        for process, table_names in zip(processes, table_orders, strict=True):
            stdout, stderr = process.communicate(timeout=30)
            assert process.returncode == 0, stderr
            paths = [partition["path"] for partition in json.loads(stdout)["partitions"]]
            assert paths == [f"raw.{name}" for name in table_names]
    finally:
        for process in processes:
            process.kill()
    assert postgres.execute_sql("SELECT (SELECT count(*) FROM raw.a), (SELECT count(*) FROM raw.b)") == [(4, 4)]
