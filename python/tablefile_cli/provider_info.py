"""What Airflow reads at its entry point `apache_airflow_provider`.

Airflow imports this while it starts, so it is outside `tablefile_cli.airflow`, which imports Airflow.
"""

from typing import Any

RELABELED_FIELDS = {
    "host": "Catalog host, or catalog file",
    "login": "Catalog user",
    "password": "Catalog password",
    "schema": "Metadata schema",
}
# The extras that have a field of their own in the connection form, with its label. The others go in Extra.
EXTRA_LABELS = {
    "engine": "Catalog engine: duckdb, sqlite, postgres or mysql",
    "pgdbname": "Catalog database in Postgres",
    "mysqldbname": "Catalog database in MySQL",
    "dbname": "Name of the lake in SQL",
    "data_path": "Data path: a directory, or a URI in s3://, gs:// or az://",
    "aws_access_key_id": "AWS access key ID",
    "aws_secret_access_key": "AWS secret access key",
    "aws_region": "AWS region",
    "endpoint_url": "URL of an S3-compatible server",
}
SECRET_EXTRAS = ("aws_secret_access_key",)


def get_provider_info() -> dict[str, Any]:
    fields = {
        key: {
            "label": label,
            "schema": {"type": ["string", "null"], **({"format": "password"} if key in SECRET_EXTRAS else {})},
        }
        for key, label in EXTRA_LABELS.items()
    }
    return {
        "package-name": "tablefile-cli",
        "name": "tablefile",
        "description": "Loads report files into hive partitions and tables, and runs SQL on a DuckLake.",
        "connection-types": [
            {
                "connection-type": "ducklake",
                "hook-class-name": "tablefile_cli.airflow.ducklake_hook.DuckLakeHook",
                "hook-name": "DuckLake",
                "conn-fields": fields,
                "ui-field-behaviour": {"hidden-fields": [], "relabeling": RELABELED_FIELDS},
            }
        ],
    }
