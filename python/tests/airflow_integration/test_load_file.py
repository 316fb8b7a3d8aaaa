import json
from pathlib import Path

import pytest
import sqlalchemy
from airflow import DAG
from dag_runner import DagRun, get_dags_directory
from servers import ACCESS_KEY, SECRET_KEY

from tablefile_cli.airflow import File, Table, TableFileReadError, TableFileValidationError, load_file
from tablefile_cli.airflow.compat import Asset

PEOPLE = "id,name\n1,ann\n2,bob\n"


@pytest.fixture(name="run", scope="module")
def run_load_file_cases(postgres, store, endpoint):
    objects = {
        "people.csv": PEOPLE,
        "nested.ndjson": '{"a": {"b": "c"}}\n',
        "jagged.csv": "id,name\n1\n2,bob,extra\n3,cy\n",
    }
    # The backup is not loaded with the file that it starts with.
    objects |= dict.fromkeys(["people.csv.bak", "part.csv_1", "part.csv_2", "parts/3.csv"], PEOPLE)
    for key, body in objects.items():
        store.put_input(f"astro/{key}", body)
    for name in ["homes_1", "homes_2"]:
        (get_dags_directory().parent / name).write_text(PEOPLE)
    postgres.execute_sql("CREATE SCHEMA astro; CREATE TABLE astro.replaced (old date PRIMARY KEY)")
    url = store.client.generate_presigned_url("get_object", {"Bucket": "inbox", "Key": "astro/people.csv"})
    aws = {"conn_type": "aws", "login": ACCESS_KEY, "password": SECRET_KEY}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW_VAR_PEOPLE_URL", url)
        patch.setenv("AIRFLOW_CONN_AWS_DEFAULT", json.dumps({**aws, "extra": {"endpoint_url": endpoint}}))
        run = DagRun("load_file_cases")
    assert set(run.task_states.values()) == {"success"}, run.task_states
    return run


def test_next_task_gets_generated_table_and_data_frame(run, postgres):
    described = run.get_xcom("describe_results")
    assert described["conn_id"] == "warehouse" and described["rows"] == {"ID": [1, 2], "NAME": ["ann", "bob"]}
    assert postgres.execute_sql(f"SELECT id FROM {described['name']} ORDER BY id") == ["1", "1", "2", "2"]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("id, name FROM astro.replaced", ["1|ann", "2|bob"]),
        ("id, name, team FROM astro.declared", ["1|ann|it's none", "2|bob|it's none"]),
        ("a__b FROM astro.nested", ["c"]),
        ("a_b FROM astro.nested_20260731", ["c"]),
        ("id, name FROM astro.jagged", ["1|", "2|bob", "3|cy"]),
        ("count(*) FROM astro.local_glob", ["4"]),
        ("count(*) FROM astro.prefix", ["6"]),
        ("count(*) FROM astro.suffixed_prefix", ["4"]),
        ("count(*) FROM astro.mapped_a, astro.mapped_b", ["4"]),
        ("name FROM astro.downloaded", ["ann", "bob"]),
    ],
)
def test_table_has_expected_rows(run, postgres, query, rows):
    assert postgres.execute_sql(f"SELECT {query} ORDER BY 1") == rows


def test_sqlalchemy_columns_declare_table(run, postgres):
    columns = "SELECT format_type(atttypid, atttypmod), attnotnull FROM pg_attribute WHERE attnum > 0 AND attrelid = {}"
    constraints = (
        "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype <> 'n' AND conrelid = {} ORDER BY 1"
    )
    table = "'astro.declared'::regclass"
    assert postgres.execute_sql(columns.format(table)) == ["integer|t", "character varying(60)|t", "text|f"]
    assert postgres.execute_sql(constraints.format(table)) == ["PRIMARY KEY (id)", "UNIQUE (name)"]


def test_assets_are_source_file_and_table(run):
    assert [asset.uri for asset in run.dag.get_task("replace").inlets] == ["s3://inbox/astro/people.csv"]
    assert {uri for task_id, uri in run.asset_events if task_id == "replace"} == {
        "tablefile://warehouse/astro.replaced",
        Asset("astro://warehouse@?table=replaced&schema=astro").uri,
    }


def test_data_frame_reference_ignores_later_files_and_rejects_changed_ones(tmp_path):
    (tmp_path / "a.csv").write_text(PEOPLE)
    with DAG("reference", schedule=None):
        reference = load_file(File(f"{tmp_path}/*.csv")).operator.execute({})
    (tmp_path / "b.csv").write_text(PEOPLE)
    assert reference.read("arrow")["name"].to_pylist() == ["ann", "bob"]
    Path(tmp_path, "a.csv").write_text(PEOPLE + "3,cy\n")
    with pytest.raises(TableFileReadError, match="3 rows, and had 2"):
        reference.to_pandas()


def test_column_feature_that_load_cannot_create_is_rejected():
    with pytest.raises(TableFileValidationError, match="foreign key"):
        Table(columns=[sqlalchemy.Column("id", sqlalchemy.Integer, sqlalchemy.ForeignKey("other.id"))])
