import contextlib
import datetime
import http.server
import json
import logging
import os
import socket
import threading
from pathlib import Path

import pandas
import pyarrow
import pytest

import tablefile_cli
from tablefile_cli import TableFileError, TableFileInfrastructureError, TableFileReadError, TableFileValidationError

JOB_YAML = """
sources:
  sales: {kind: local, path: nowhere/*.csv, format: csv}
targets:
  archive: {kind: local, path: unused.csv, format: csv, mode: replace}
transforms:
  large:
    - {kind: filter, where: "amount > 2"}
"""


def test_load_returns_result(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    result = tablefile_cli.load(Path("sales.csv"), partition_by="dt", dest=tmp_path / "out", sql=None)
    assert result["partitions"] == [
        {"dt": "2026-07-01", "path": f"{tmp_path}/out/dt=2026-07-01/data.json", "rows": 1},
        {"dt": "2026-07-02", "path": f"{tmp_path}/out/dt=2026-07-02/data.json", "rows": 2},
    ]
    assert result["source_files"] == ["sales.csv"]
    assert json.loads(Path(result["partitions"][0]["path"]).read_text())["code"] == "010"
    assert [record.levelname for record in caplog.records if "wrote 3 rows" in record.message] == ["INFO"]


def test_contract_is_path_or_mapping():
    columns = [{"name": "amount", "type": "DOUBLE"}, {"name": "day", "aliases": ["dt"], "type": "DATE"}]
    contract = {"version": 1, "columns": columns, "extra_columns": "ignore"}
    Path("sales.yaml").write_text(json.dumps(contract))
    for setting in [contract, Path("sales.yaml")]:
        table = tablefile_cli.read("sales.csv", into="arrow", contract=setting)
        assert table.schema == pyarrow.schema({"amount": pyarrow.float64(), "day": pyarrow.date32()})
    with pytest.raises(TableFileReadError, match='"code" is not in the contract'):
        tablefile_cli.read("sales.csv", contract={**contract, "extra_columns": "error"})


def test_sql_file_is_rendered_with_vars_and_logical_date():
    Path("q.sql").write_text("SELECT '{{ who }}' AS who, amount FROM src WHERE dt = '{{ ds }}'")
    keys = {"sql_file": "q.sql", "vars": {"who": "acme"}, "logical_date": datetime.date(2026, 7, 1)}
    tablefile_cli.load("sales.csv", dest="out", **keys)
    assert Path("out/data.json").read_text() == '{"who":"acme","amount":2}\n'


@pytest.mark.parametrize(
    ("keys", "error_type", "text"),
    [
        ({"partiton_by": "dt"}, TableFileValidationError, 'did you mean "partition_by"'),
        ({"unique": {"dt"}}, TableFileValidationError, "unique cannot be used"),
        ({"dest": "-"}, TableFileValidationError, "tablefile_cli.read"),
        ({"read_options": {"types": {"dt": "BIGINT"}}}, TableFileReadError, "sales.csv"),
        ({"sql": "SELECT nothing FROM src"}, TableFileError, "nothing"),
        ({"sql": "FROM src LIMIT 0", "skip_on_empty": True}, tablefile_cli.NothingToDo, "nothing to do"),
    ],
)
def test_operator_raises_error_type_of_failure(keys, error_type, text):
    with pytest.raises(error_type, match=text) as error_info:
        tablefile_cli.load("sales.csv", **{"dest": "out", **keys})
    assert error_info.type is error_type
    assert not Path("out").exists()


def test_network_failure_raises_infrastructure_error(monkeypatch):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        extra = {"endpoint_url": f"http://127.0.0.1:{closed_socket.getsockname()[1]}", "region_name": "us-east-1"}
        monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps({"login": "key", "password": "secret", "extra": extra}))
        with pytest.raises(TableFileInfrastructureError) as error_info:
            tablefile_cli.load("sales.csv", dest="s3://lake/sales", aws_conn_id="lake")
    assert not isinstance(error_info.value, TableFileError)


def test_exit_code_6_raises_non_retryable_error(monkeypatch, tmp_path):
    stub = tmp_path / "stub-binary"
    stub.write_text("#!/bin/sh\necho 'error: target archive was published, and target warehouse failed' >&2\nexit 6\n")
    stub.chmod(0o755)
    monkeypatch.setenv("TABLEFILE_BINARY", str(stub))
    with pytest.raises(TableFileError, match="archive was published") as error_info:
        tablefile_cli.load("sales.csv", dest="out")
    assert error_info.type is TableFileError


def test_missing_binary_error_names_path(monkeypatch, tmp_path):
    monkeypatch.setenv("TABLEFILE_BINARY", str(tmp_path / "absent"))
    with pytest.raises(TableFileInfrastructureError, match="absent"):
        tablefile_cli.load("sales.csv", dest="out")


def test_read_preserves_order_types_and_large_integers():
    frame = tablefile_cli.read("sales.csv", sql="SELECT code, amount + 9007199254740992 AS id FROM src")
    assert frame["code"].tolist() == ["007", "010", "011"]
    assert frame["id"].tolist() == [9007199254740997, 9007199254740994, pandas.NA]


def test_pandas_reads_synced_lake_with_defaults_when_partition_columns_are_omitted():
    keys = {"partition_by": "dt", "dest": "lake", "output_format": "parquet", "omit_partition_columns": True}
    for day in ["2026-07-01", "2026-07-02"]:
        Path(f"{day}.csv").write_text(f"dt,amount\n{day},5\n")
        tablefile_cli.load(f"{day}.csv", mode="sync", state="state.json", fail_on_warning=True, **keys)
    assert pandas.read_parquet("lake").to_dict("list") == {"amount": [5, 5], "dt": ["2026-07-01", "2026-07-02"]}


def test_read_returns_columns_when_result_is_empty():
    full = tablefile_cli.read("sales.csv", into="arrow")
    empty = tablefile_cli.read("sales.csv", into="arrow", sql="FROM src WHERE false")
    assert full.schema.types == [pyarrow.date32(), pyarrow.string(), pyarrow.int64()]
    assert (empty.num_rows, empty.schema) == (0, full.schema)


def test_read_returns_no_columns_when_input_has_only_header():
    Path("header.csv").write_text("dt,amount\n")
    assert tablefile_cli.read("header.csv").shape == (0, 0)


def test_inputs_accept_generator_and_set():
    Path("more.csv").write_text("dt,code,amount\n2026-07-03,012,1\n")
    assert tablefile_cli.load({Path("sales.csv"), "more.csv"}, dest="out")["source_files"] == ["more.csv", "sales.csv"]
    assert len(tablefile_cli.read(Path().glob("*.csv"))) == 4
    assert list(tablefile_cli.read(Path().glob("*.csv"), sql="FROM src LIMIT 0")) == ["dt", "code", "amount"]


def test_read_converts_dates_and_sums_to_pandas_types():
    sums = "SELECT max(dt) AS dt, DATE '9999-12-31' AS never, sum(amount) AS total, total << 70 AS huge FROM src"
    frame = tablefile_cli.read("sales.csv", sql=sums)
    assert (frame["dt"].dt.year[0], frame["never"].dt.year[0]) == (2026, 9999)
    assert (frame["total"].dtype, frame["total"][0], frame["huge"][0]) == ("Int64", 7, 7 << 70)
    assert tablefile_cli.read("sales.csv", sql=f"{sums} LIMIT 0")["total"].dtype == "Int64"


def test_override_expands_dots_in_top_level_keys_only():
    Path("job.yaml").write_text(JOB_YAML)
    Path("dots.csv").write_text("a.b,c\n1,gone\n2,x\n")
    source = {"path": "dots.csv", "format_options.nullstr": "gone", "format_options": {"types": {"a.b": "DOUBLE"}}}
    tablefile_cli.run_job("job.yaml", source_overrides=source)
    assert Path("unused.csv").read_text().splitlines()[1:] == ["1.0,", "2.0,x"]


def test_read_rejects_write_only_keys():
    with pytest.raises(TableFileValidationError, match="purge"):
        tablefile_cli.read("sales.csv", purge=True)
    assert Path("sales.csv").exists()


def test_run_job_applies_names_and_overrides():
    Path("job.yaml").write_text(JOB_YAML)
    names = {"source_name": "sales", "target_name": "archive", "transform_names": ["large"]}
    assert tablefile_cli.run_job("job.yaml", **names)["skipped"] is True
    overrides = {"source_overrides": {"path": "sales.csv"}, "target_overrides": {"path": "large.csv"}}
    assert tablefile_cli.run_job(Path("job.yaml"), **names, **overrides)["rows"]["written"] == 1
    assert Path("large.csv").read_text().splitlines() == ["dt,code,amount", "2026-07-02,007,5"]


def test_password_is_absent_from_command_lines():
    def list_command_lines():
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if os.getpgid(int(path.parent.name)) == os.getpgid(0):
                    yield path.read_text(errors="replace")

    command_lines = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            command_lines.extend(list_command_lines())
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"id,n\n1,2\n")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        tablefile_cli.load(
            f"http://etl:planted-marker@127.0.0.1:{server.server_port}/a.csv?sig=planted-marker", dest="out"
        )
        server.shutdown()
    assert any("--params" in line for line in command_lines) and "planted-marker" not in "".join(command_lines)
