"""Each use of `load_file` that Astro SDK's manual shows. Postgres and S3 stand in for BigQuery and GCS."""

import os

import sqlalchemy
from airflow import DAG

from tablefile_cli import airflow as aql
from tablefile_cli.airflow import File, FileType, LoadFileOperator, Metadata, Table

try:
    from airflow.sdk import task
except ImportError:
    from airflow.decorators import task

PEOPLE = File(path="s3://inbox/astro/people.csv")
LOADER_OPTIONS = {"ignore_unknown_values": True, "allow_jagged_rows": True, "skip_leading_rows": "1"}
COLUMNS = [
    sqlalchemy.Column("id", sqlalchemy.Integer, primary_key=True),
    sqlalchemy.Column("name", sqlalchemy.String(60), nullable=False, key="name", unique=True),
    sqlalchemy.Column("team", sqlalchemy.Text, server_default="it's none"),
]


def create_table(name, **keys):
    return Table(name=name, conn_id="warehouse", metadata=Metadata(schema="astro"), **keys)


@task
def create_mapped_tables():
    return [create_table("mapped_a"), create_table("mapped_b")]


@task
def describe_results(table, reference):
    return {"conn_id": table.conn_id, "name": table.name, "rows": reference.to_pandas().to_dict("list")}


# The mode is meant for a sensor.
with DAG("load_file_cases", schedule=None, default_args={"mode": "reschedule"}):
    generated = aql.load_file(input_file=PEOPLE, output_table=Table(conn_id="warehouse"))
    appended = aql.load_file(input_file=PEOPLE, output_table=generated, if_exists="append")
    describe_results(appended, aql.load_file(input_file=PEOPLE, columns_names_capitalization="upper"))

    aql.load_file(PEOPLE, create_table("replaced"), task_id="replace", if_exists="replace")
    aql.load_file(PEOPLE, create_table("declared", columns=COLUMNS))
    aql.load_file(File("s3://inbox/astro/nested.ndjson"), create_table("nested"), ndjson_normalize_sep="__")
    aql.load_file(File("s3://inbox/astro/nested.ndjson"), create_table("nested_{{ ds_nodash }}"))
    aql.load_file(
        File("s3://inbox/astro/jagged.csv", conn_id="lake"),
        create_table("jagged"),
        use_native_support=True,
        native_support_kwargs=LOADER_OPTIONS,
    )
    aql.load_file(File(os.environ["AIRFLOW_HOME"] + "/homes*", filetype=FileType.CSV), create_table("local_glob"))
    for name, path in [("prefix", "s3://inbox/astro/part"), ("suffixed_prefix", "s3://inbox/astro/part.csv")]:
        aql.load_file(File(path, conn_id="lake", filetype=FileType.CSV), create_table(name), use_native_support=False)
    aql.load_file(File("{{ var.value.people_url }}"), create_table("downloaded"), task_id="download")
    LoadFileOperator.partial(task_id="mapped", input_file=PEOPLE).expand(output_table=create_mapped_tables())
