"""Servers that accept a connection and never respond."""

import socket

import pytest

pytestmark = pytest.mark.usefixtures("duckdb_1_5")


@pytest.mark.parametrize(
    ("dest", "fragment"),
    [
        ("postgres://etl@127.0.0.1:{}/db", "timed out"),
        ("redshift://etl@127.0.0.1:{}/db", "timed out"),
        ("ducklake://etl@127.0.0.1:{}?engine=postgres&pgdbname=db&data_path=data/", "timed out"),
        ("trino://etl@127.0.0.1:{}/iceberg/raw", "127.0.0.1"),
        ("snowflake://etl@127.0.0.1:{}/db/raw?account=a&protocol=http", "127.0.0.1"),
        ("bigquery://test/raw?api_endpoint=http://127.0.0.1:{}", "127.0.0.1"),
    ],
)
def test_load_times_out_when_server_never_responds(tablefile, dest, fragment):
    env = {"TABLEFILE_NETWORK_TIMEOUT": "0.05", "SNOWFLAKE_PASSWORD": "dummy"}
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        dest = dest.format(unresponsive_server.getsockname()[1])
        tablefile("load", "in.csv", "--dest", dest, "--table", "t", "--mode", "append", env=env).assert_failure(
            5, fragment
        )
