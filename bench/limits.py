#!/usr/bin/env python3
"""Time and peak memory of other ways to run, and of the largest sizes, with no peer. It needs 30 GB of disk."""

import json
import resource
import shutil
import zipfile
from pathlib import Path

import xlsxwriter
from peers import QUERY
from run import TARGET_DIR, Benchmark, ensure_inputs

WORK_DIR = TARGET_DIR / "bench" / "limits"
OUTPUT_DIR = WORK_DIR / "out"
SHEET_PATH = "xl/worksheets/sheet1.xml"


def write_repeated_csv(repeat_count: int) -> Path:
    """The rows of csv-large, repeated, so that each partition has to be sorted."""
    (source,), path = ensure_inputs("csv-large").iterdir(), WORK_DIR / "report.csv"
    with path.open("wb") as output:
        for count in range(repeat_count):
            with source.open("rb") as rows:
                output.write(rows.readline() * (count == 0))
                shutil.copyfileobj(rows, output)
    return path


def write_max_size_sheet() -> Path:
    """1,048,576 rows of 40 cells: a day, a text and numbers. A library would take minutes to write them."""
    small, path = WORK_DIR / "small.xlsx", WORK_DIR / "report.xlsx"
    names = ["day", "text", "impressions", "clicks", "cost", *(f"c{number}" for number in range(35))]
    with xlsxwriter.Workbook(small) as book:
        book.add_worksheet().write_row(0, 0, names)
    letters = [xlsxwriter.utility.xl_col_to_name(column) for column in range(40)]
    with zipfile.ZipFile(small) as parts, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as output:
        for name in set(parts.namelist()) - {SHEET_PATH}:
            output.writestr(name, parts.read(name))
        head, tail = parts.read(SHEET_PATH).split(b"</sheetData>")
        with output.open(SHEET_PATH, "w", force_zip64=True) as sheet:
            sheet.write(head)
            for row in range(2, 1_048_577):
                cells = f'<c r="A{row}"><v>{row % 30}</v></c><c r="B{row}" t="inlineStr"><is><t>r{row}</t></is></c>'
                cells += "".join(
                    f'<c r="{letters[index]}{row}"><v>{row * index % 99991}.5</v></c>' for index in range(2, 40)
                )
                sheet.write(f'<row r="{row}">{cells}</row>'.encode())
            sheet.write(b"</sheetData>" + tail)
    return path


def write_job_file(inputs: Path) -> Path:
    """QUERY as two transforms."""
    steps = [
        {"kind": "filter", "where": "impressions > 100"},
        {"kind": "sql", "sql": "SELECT *, cost / (clicks + 1) AS cpc FROM <source>"},
    ]
    job = {"sources": {"report": {"path": str(inputs)}}, "transforms": {"clean": steps}}
    (path := WORK_DIR / "job.json").write_text(json.dumps(job))
    return path


def report_command(name: str, *arguments: str | Path) -> None:
    benchmark = Benchmark(name, [f"{TARGET_DIR}/release/tablefile", *map(str, arguments), "-L", "error"])
    benchmark.measure_run(OUTPUT_DIR)
    print(f"| {name} | {benchmark.median_seconds:.1f} s | {benchmark.peak_mb:.0f} MB |", flush=True)


def report_load(name: str, inputs: Path, *flags: str, sql: str = QUERY) -> None:
    report_command(name, "load", inputs, "--sql", sql, "--dest", OUTPUT_DIR, "--partition-by", "day", *flags)


def main() -> None:
    WORK_DIR.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    large, limit = ensure_inputs("csv-large"), ("--memory-limit", "1GB")
    print("| Run | Time | Peak memory |\n|---|---|---|")
    report_load("`csv-large`, from flags", large)
    job = ("-c", write_job_file(large), "--transform", "clean")
    report_command("From a job file with two transforms", "load", *job, "--dest", OUTPUT_DIR, "--partition-by", "day")
    report_command("To stdout, in the query's order", "load", large, "--sql", QUERY, "--dest", "-", "--order", "query")
    report_load("Grouped by day and campaign", large, sql="SELECT day, campaign, sum(cost) FROM src GROUP BY ALL")
    report_command("`inspect`", "inspect", large)
    for count in (100, 10_000):
        report_load(f"In {count:,} partitions", large, sql=f"SELECT * REPLACE (id % {count} AS day) FROM src")
    for repeat_count in (2, 10):
        file = write_repeated_csv(repeat_count)
        report_load(f"{repeat_count} × `csv-large`, limit 1GB", file, *limit)
        report_load("The same, to Parquet", file, *limit, "--output-format", "parquet")
    integer_days_sql = f"SELECT * REPLACE (day::BIGINT AS day) FROM ({QUERY})"
    report_load("A sheet of 1,048,576 × 40, limit 1GB", write_max_size_sheet(), *limit, sql=integer_days_sql)
    shutil.rmtree(WORK_DIR)


if __name__ == "__main__":
    main()
