import json

from dag_runner import DagRun
from servers import ACCESS_KEY, SECRET_KEY


def test_standalone_example_writes_partitions(check_acme, read_task_log):
    run = DagRun("tablefile_standalone")
    assert run.task_states == {"parse": "success"}
    check_acme(run.get_xcom("parse"), "parsed/acme")
    assert run.get_xcom("parse")["source_files"] == ["s3://inbox/acme/acme-2026-07.xlsx"]
    assert run.asset_events == [("parse", "s3://lake/parsed/acme")]
    assert [asset.uri for asset in run.dag.get_task("parse").inlets] == ["s3://inbox/acme"]

    log = read_task_log()
    assert "under s3://lake/parsed/acme" in log
    assert "sql/acme.sql" in run.rendered_fields
    # Airflow masks no login, so its absence shows that the connection was never there to be masked.
    for sensitive_text in [ACCESS_KEY, SECRET_KEY, "GROUP BY"]:
        assert sensitive_text not in log + run.rendered_fields


def test_bash_example_writes_each_row_once(check_acme, read_task_log):
    run = DagRun("tablefile_bash")
    assert run.task_states == {"parse": "success"}
    check_acme(json.loads(run.get_xcom("parse")), "history/acme")
    assert "AIRFLOW_CONN_LAKE" in run.rendered_fields
    assert SECRET_KEY not in read_task_log() + run.rendered_fields
    assert DagRun("tablefile_bash").task_states == {"parse": "skipped"}


def test_two_stage_example_sums_rows_of_all_shards(store):
    for amount in range(1, 7):
        store.put_input(f"orders/{amount}.csv", f"dt,customer,amount\n2026-07-01,ann,{amount}\n")
    run = DagRun("tablefile_two_stage")
    assert set(run.task_states.values()) == {"success"}
    assert list(store.read_rows("parsed/orders/").values()) == [[{"dt": "2026-07-01", "customer": "ann", "amount": 21}]]


def test_fan_out_example_merges_shards(store):
    # Only one file has a fraction, so shards that each inferred their own types would disagree on the type.
    amounts = [1, 2, 0, 4, 5, 6.5]
    for index, amount in enumerate(amounts):
        store.put_input(f"events/{index} {{{{ ds }}}}.csv", f"dt,amount\n2026-07-01,{amount}\n2026-07-02,{amount}\n")
    store.client.put_object(Bucket="lake", Key="parsed/events/dt=2026-07-01/data.shard-0009.json", Body='{"old":1}\n')

    run = DagRun("tablefile_fan_out")
    assert run.task_states == {"plan": "success", "load": "success", "merge": "success"}
    assert len(run.get_xcoms("load")) == 3
    merged, objects = run.get_xcom("merge"), store.read_rows("parsed/events/")
    assert {part["path"]: part["rows"] for part in merged["partitions"]} == {k: len(v) for k, v in objects.items()}
    written = [row["amount"] for rows in objects.values() for row in rows]
    assert sorted(written) == sorted(2 * [1, 2, 4, 5, 6.5])
    assert all(isinstance(amount, float) for amount in written)
    assert len(merged["source_files"]) == 6
    assert merged["rows"]["written"] == 10
    assert run.asset_events == [("merge", "s3://lake/parsed/events")]


def test_tables_example_loads_table_and_updates_its_asset(store, postgres):
    store.put_input("customers/2026-07-31.csv", "id,name\n1,ann\n")
    run = DagRun("tablefile_tables")
    assert postgres.execute_sql("SELECT id, name FROM raw.customers") == ["1|ann"]
    assert ("load", "tablefile://warehouse/raw.customers") in run.asset_events
