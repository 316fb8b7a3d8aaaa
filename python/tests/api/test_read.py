"""`read`, `inspect` and `init`, and the attributes of errors."""

import datetime
import decimal
import gzip
import io
import os
import pickle
from pathlib import Path

import pandas
import polars
import pyarrow
import pytest

import tablefile_cli
from tablefile_cli import TableFileBaseError, TableFileError, TableFileReadError, TableFileValidationError

REPORT = Path(__file__).parents[3] / "examples/reports/acme-2026-07.xlsx"
TO_DICTS = {
    "arrow": pyarrow.Table.to_pylist,
    "polars": polars.DataFrame.to_dicts,
    "pandas": lambda frame: frame.to_dict("records"),
}


@pytest.mark.parametrize("into", TO_DICTS)
def test_read_returns_durations_and_other_types(into):
    sql = """SELECT INTERVAL '-1 day 2 microseconds' AS duration, sum(amount) AS total, 1.50 AS price,
        'b'::ENUM('a', 'b') AS label, TIME '01:02:03' AS time, '101'::BIT AS bits, '01:00:00+02'::TIMETZ AS zoned,
        TIMESTAMPTZ '2026-07-01 03:00:00+03' AS instant, {'wait': INTERVAL 3 SECOND} AS nested FROM src"""
    assert TO_DICTS[into](tablefile_cli.read("sales.csv", sql=sql, into=into)) == [
        {
            "duration": datetime.timedelta(days=-1, microseconds=2),
            "total": 7,
            "price": decimal.Decimal("1.50"),
            "label": "b",
            "time": datetime.time(1, 2, 3),
            "bits": "101",
            "zoned": "01:00:00+02",
            "instant": datetime.datetime(2026, 7, 1, tzinfo=datetime.timezone.utc),
            "nested": {"wait": datetime.timedelta(seconds=3)},
        }
    ]


def test_read_returns_declared_intervals_with_nulls_as_durations():
    content = b"id,spent\n1,36:00:01\n2,\n"
    frame = tablefile_cli.read(content, read_options={"types": {"spent": "INTERVAL"}})
    assert frame["spent"].tolist() == [pandas.Timedelta(hours=36, seconds=1), pandas.NaT]


def test_read_rejects_interval_of_months():
    with pytest.raises(TableFileError, match='column "gap": an interval of 1 months'):
        tablefile_cli.read("sales.csv", sql="SELECT INTERVAL 1 MONTH AS gap FROM src")


def test_polars_frame_has_types_when_result_is_empty():
    frame = tablefile_cli.read(
        "sales.csv", into="polars", sql="SELECT dt, sum(amount) AS n FROM src GROUP BY dt LIMIT 0"
    )
    assert (frame.height, dict(frame.schema)) == (0, {"dt": polars.Date, "n": polars.Int64})
    assert tablefile_cli.read(b"dt,amount\n", into="polars").shape == (0, 0)
    assert tablefile_cli.read("absent/", into="polars", fail_on_missing=False).shape == (0, 0)


@pytest.mark.parametrize("into", TO_DICTS)
def test_read_uses_types_of_all_rows_when_sample_differs(into):
    row_count = 400_000
    lines = [f"{index},{'10.75' if index == 123_457 else index},name {index}\n" for index in range(row_count)]
    Path("large.csv").write_text("id,amount,name\n" + "".join(lines))
    table = tablefile_cli.read("large.csv", into=into)
    assert len(table) == row_count
    assert TO_DICTS[into](table[123_457:123_458]) == [{"id": 123_457, "amount": 10.75, "name": "name 123457"}]


def test_pandas_frame_is_writable_and_holds_no_descriptor():
    descriptor_count = len(os.listdir("/proc/self/fd"))
    frame = tablefile_cli.read("sales.csv", sql="SELECT 1::BIGINT AS a, 1.5::DOUBLE AS b, 'x' AS c, dt FROM src")
    frame.loc[0] = [2, 2.5, "y", pandas.Timestamp("2026-01-01")]
    assert frame["a"].tolist() == [2, 1, 1]
    assert len(os.listdir("/proc/self/fd")) == descriptor_count


@pytest.mark.parametrize(
    "convert", [bytes, bytearray, io.BytesIO, gzip.compress, lambda content: io.StringIO(content.decode())]
)
def test_read_accepts_bytes_and_file_objects(convert):
    expected = tablefile_cli.read("sales.csv", into="arrow")
    assert tablefile_cli.read(convert(Path("sales.csv").read_bytes()), into="arrow") == expected


def test_file_object_gives_its_name():
    with REPORT.open("rb") as file:
        table = tablefile_cli.read(file, into="arrow", read_options={"row_origin": True})
    assert table.num_rows == tablefile_cli.read(REPORT, into="arrow").num_rows
    assert set(table["_file"].to_pylist()) == {str(REPORT)}


def test_read_accepts_file_object_that_decompresses():
    Path("sales.csv.gz").write_bytes(gzip.compress(Path("sales.csv").read_bytes()))
    with gzip.open("sales.csv.gz") as file:
        assert len(tablefile_cli.read(file)) == 3


def test_load_rejects_content_with_state_or_in_list():
    with pytest.raises(TableFileValidationError, match="state cannot record"):
        tablefile_cli.load(b"a,b\n1,2\n", dest="out", state="state.json", mode="append")
    with pytest.raises(TableFileValidationError, match="not in a list"):
        tablefile_cli.load([b"a,b\n1,2\n"], dest="out")


def test_read_of_job_ignores_targets_and_state():
    source = {"path": "sales.csv", "state": "state.json", "purge": True, "rejects": "rejects.json"}
    job = {
        "sources": {"sales": source},
        "transforms": {"large": [{"kind": "filter", "where": "amount > 2"}]},
        "targets": {"table": {"kind": "postgres", "conn_id": "db", "table": "t", "mode": "append"}},
        "settings": {"sql": "SELECT code FROM src", "xcom_file": "xcom.json"},
    }
    assert tablefile_cli.read(config=job, transform="large")["code"].tolist() == ["007"]
    assert os.listdir() == ["sales.csv"]
    with pytest.raises(TableFileValidationError, match="does not exist"):
        tablefile_cli.read(config=job, source_set={"path": "absent.csv"})


def test_read_of_job_selects_routed_path_by_target():
    Path("other.csv").write_text("a,b\n1,2\n")
    paths = [{"path": "sales.csv", "target": "sales"}, {"path": "other.csv", "target": "other"}]
    job = {"sources": {"all": {"paths": paths}}, "targets": {"sales": {"path": "a.csv"}, "other": {"path": "b.csv"}}}
    assert list(tablefile_cli.read(config=job, target="other")) == ["a", "b"]
    with pytest.raises(TableFileValidationError, match="go to the targets sales, other"):
        tablefile_cli.read(config=job)


def test_inspect_reports_columns_and_unreadable_files():
    Path("broken.csv").write_text('a,b\n1,"2\n')
    good, bad = tablefile_cli.inspect(["sales.csv", "broken.csv"])["files"]
    assert [column["type"] for column in good["columns"]] == ["DATE", "VARCHAR", "BIGINT"]
    assert "broken.csv" in bad["error"]
    assert tablefile_cli.inspect(config={"sources": {"sales": {"path": "sales.csv"}}})["files"] == [good]
    with pytest.raises(TableFileValidationError, match="does not exist"):
        tablefile_cli.inspect("absent.csv")


def test_init_returns_contract_that_read_enforces():
    contract = tablefile_cli.init("sales.csv")
    with pytest.raises(TableFileReadError, match="amount"):
        tablefile_cli.read(b"dt,code\n2026-07-01,007\n", contract=contract)
    assert tablefile_cli.init("sales.csv", out="sales.yaml") == Path("sales.yaml").read_text() == contract
    with pytest.raises(TableFileValidationError, match="exists already"):
        tablefile_cli.init("sales.csv", out="sales.yaml")
    assert tablefile_cli.init("sales.csv", out="sales.yaml", force=True) == contract


@pytest.mark.parametrize("file_count", [1, 2])
def test_read_error_has_location(file_count):
    for index in range(file_count):
        Path(f"bad{index}.csv").write_text("id,amount\n1,2\n2,many\n")
    with pytest.raises(TableFileBaseError) as error_info:
        tablefile_cli.read(glob="bad*.csv", read_options={"types": {"amount": "BIGINT"}})
    error = pickle.loads(pickle.dumps(error_info.value))
    assert (type(error), error.exit_code, error.kind) == (TableFileReadError, 3, "read")
    assert (error.file, error.sheet, error.row, error.column) == ("bad0.csv", None, 3, 2)
    assert "details" not in str(error)


def test_missing_input_error_has_kind():
    with pytest.raises(TableFileBaseError) as error_info:
        tablefile_cli.read("absent.csv")
    assert (error_info.value.kind, error_info.value.file) == ("missing_input", None)


def test_pandas_keeps_nested_integers_exact_next_to_nulls():
    large_id = 2**53 + 1
    content = f'{{"user": {{"id": {large_id}}}, "ids": [{large_id}, null]}}\n{{"user": null, "ids": [1]}}\n'
    frame = tablefile_cli.read(content.encode())
    assert frame["user"].tolist() == [{"id": large_id}, None]
    assert [ids.tolist() for ids in frame["ids"]] == [[large_id, None], [1]]


@pytest.mark.parametrize(
    "expression",
    [
        "'infinity'::DATE",
        "'-infinity'::DATE",
        "'-infinity'::TIMESTAMP",
        "'infinity'::TIMESTAMPTZ",
        "TIME '24:00:00'",
        "[{'until': 'infinity'::DATE}]",
    ],
)
def test_read_rejects_dates_and_times_that_arrow_lacks(expression):
    with pytest.raises(TableFileError, match='column "value": Arrow cannot represent'):
        tablefile_cli.read("sales.csv", sql=f"SELECT {expression} AS value FROM src")


def test_read_accepts_infinite_date_replaced_with_null():
    sql = "SELECT nullif(if(amount = 5, 'infinity'::DATE, dt), 'infinity') AS day FROM src ORDER BY day"
    days = tablefile_cli.read("sales.csv", sql=sql, into="arrow")["day"].to_pylist()
    assert days == [datetime.date(2026, 7, 1), datetime.date(2026, 7, 2), None]


@pytest.mark.parametrize("prefix", ["", "\ufeff"])
def test_text_file_object_is_not_decoded_again(prefix):
    file = io.StringIO(f"{prefix}имя,n\nЖук,1\n")
    table = tablefile_cli.read(file, read_options={"encoding": "windows-1251"}, into="arrow")
    assert table.to_pylist() == [{"имя": "Жук", "n": 1}]


def test_file_object_at_its_end_does_not_empty_destination():
    tablefile_cli.load("sales.csv", dest_file="out.csv")
    expected = Path("out.csv").read_bytes()
    file = io.BytesIO()
    file.write(b"a,b\n1,2\n")
    with pytest.raises(TableFileValidationError, match=r"seek\(0\)"):
        tablefile_cli.load(file, dest_file="out.csv")
    assert Path("out.csv").read_bytes() == expected
    assert tablefile_cli.read(io.BytesIO()).empty


def test_empty_list_of_inputs_is_source_with_no_files():
    with pytest.raises(tablefile_cli.NothingToDo):
        tablefile_cli.load(Path().glob("*.xlsx"), dest="out", skip_on_empty=True)
    with pytest.raises(TableFileValidationError, match="empty list"):
        tablefile_cli.read([])
    assert len(tablefile_cli.read([], glob="*.csv")) == 3
