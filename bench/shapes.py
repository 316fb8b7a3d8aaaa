"""The report of make_inputs.py in other shapes. Each function writes its files from the table `report`."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import xlsxwriter


@dataclass
class Shape:
    row_count: int
    write_files: Callable[[Path], None]
    # For tablefile, and for peers.py.
    read_options: str = "{}"
    peer_flag: str | None = None
    # DuckDB reads neither xls nor ods, and cp1251 only with another extension. Polars types all rows ten times slower.
    peers: tuple[str, ...] = ("polars", "duckdb")
    needs_libreoffice: bool = False


def create_copy_writer(select: str, name: str, options: str = "") -> Callable[[Path], None]:
    def write_files(directory: Path) -> None:
        duckdb.execute(f"COPY ({select}) TO '{directory / name}' {options}")

    return write_files


def write_inline_strings(directory: Path) -> None:
    rows = duckdb.sql("FROM report")
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(directory / "report.xlsx", options) as book:
        sheet, date = book.add_worksheet(), book.add_format({"num_format": "yyyy-mm-dd"})
        sheet.write_row(0, 0, rows.columns)
        for number, (day, *rest) in enumerate(rows.fetchall(), start=1):
            sheet.write(number, 0, day, date)
            sheet.write_row(number, 1, rest)


def create_libreoffice_writer(suffix: str) -> Callable[[Path], None]:
    def write_files(directory: Path) -> None:
        (source := directory.with_suffix(".source")).mkdir(exist_ok=True)
        write_inline_strings(source)
        profile = f"-env:UserInstallation={source.resolve().as_uri()}/profile"
        command = ["soffice", profile, "--headless", "--convert-to", suffix, "--outdir", str(directory)]
        subprocess.run([*command, str(source / "report.xlsx")], check=True, capture_output=True)

    return write_files


def write_cp1251_csv(directory: Path) -> None:
    commas = ", ".join(f"replace({name}::VARCHAR, '.', ',') AS {name}" for name in ("cost", "revenue"))
    select = f"SELECT * REPLACE (strftime(day, '%d.%m.%Y') AS day, 'Москва' AS region, {commas}) FROM report"
    create_copy_writer(select, "report.csv", "(DELIM ';')")(directory)
    (directory / "report.csv").write_text((directory / "report.csv").read_text(), encoding="cp1251")


def write_tiny_files(directory: Path) -> None:
    create_copy_writer("FROM report", "all.csv")(directory)
    header, *lines = (directory / "all.csv").read_text().splitlines(keepends=True)
    (directory / "all.csv").unlink()
    for start in range(0, len(lines), 20):
        (directory / f"report_{start:06}.csv").write_text("".join([header, *lines[start : start + 20]]))


def create_fraction_writer(relative_position: float) -> Callable[[Path], None]:
    condition = f"id = (SELECT (max(id) * {relative_position})::BIGINT FROM report)"
    changed = f"if({condition}, '10.75', clicks::VARCHAR) AS clicks, if({condition}, 500, impressions) AS impressions"
    return create_copy_writer(f"SELECT * REPLACE ({changed}) FROM report ORDER BY id", "report.csv")


MORE_COLUMNS = ", ".join(f"id * {number} % 1000 / 4 AS c{number}" for number in range(488))
NESTED = "{'name': campaign, 'geo': {'region': region, 'ref': order_ref}} AS meta, [channel, 'all'] AS tags"
TWO_LINES = """SELECT * REPLACE (campaign || chr(10) || 'second, "line"' AS campaign) FROM report"""
SHAPES = {
    "inline-strings": Shape(200_000, write_inline_strings),
    "libreoffice-xlsx": Shape(200_000, create_libreoffice_writer("xlsx"), needs_libreoffice=True),
    "xls": Shape(60_000, create_libreoffice_writer("xls"), peers=("polars",), needs_libreoffice=True),
    "ods": Shape(60_000, create_libreoffice_writer("ods"), peers=("polars",), needs_libreoffice=True),
    "500-columns": Shape(40_000, create_copy_writer(f"SELECT *, {MORE_COLUMNS} FROM report", "report.csv")),
    "long-text": Shape(
        60_000, create_copy_writer("SELECT *, repeat(order_ref || ' ', 300) AS text FROM report", "report.csv")
    ),
    "multi-line": Shape(1_000_000, create_copy_writer(TWO_LINES, "report.csv", "(FORCE_QUOTE *)")),
    "cp1251-commas": Shape(1_000_000, write_cp1251_csv, '{"encoding": "cp1251"}', "--russian", peers=("polars",)),
    "fraction-last": Shape(1_000_000, create_fraction_writer(1), peer_flag="--all-rows", peers=("duckdb",)),
    "fraction-late": Shape(1_000_000, create_fraction_writer(0.9), peer_flag="--all-rows", peers=("duckdb",)),
    "shuffled": Shape(1_000_000, create_copy_writer("FROM report ORDER BY hash(id)", "report.csv")),
    "gzip": Shape(1_000_000, create_copy_writer("FROM report", "report.csv.gz")),
    "nested-json": Shape(
        500_000, create_copy_writer(f"SELECT *, {NESTED} FROM report", "report.jsonl", "(FORMAT json)")
    ),
    "json-array": Shape(500_000, create_copy_writer("FROM report", "report.json", "(FORMAT json, ARRAY true)")),
    "5000-files": Shape(100_000, write_tiny_files),
}
