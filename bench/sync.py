#!/usr/bin/env python3
"""The time to add one file to a lake of many synced files, against no change and against a full rebuild."""

import argparse
import datetime
import json
import random
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

TARGET_DIR = Path(__file__).resolve().parent.parent / "target"
WORK_DIR = TARGET_DIR / "bench" / "sync"
FILES_PER_DAY = 10
QUERIES = {
    "row-local": "SELECT * FROM src",
    "grouped": "SELECT day, campaign, sum(clicks) AS clicks FROM src GROUP BY ALL",
    "global": "SELECT *, sum(clicks) OVER () AS total_clicks FROM src",
}


def write_report(index: int, row_count: int) -> None:
    generator = random.Random(index)
    day = datetime.date(2020, 1, 1) + datetime.timedelta(days=index // FILES_PER_DAY)
    rows = (f"{day},campaign {generator.randrange(50)},{generator.randrange(10_000)}\n" for _ in range(row_count))
    (WORK_DIR / "inbox" / f"report-{index:06}.csv").write_text("day,campaign,clicks\n" + "".join(rows))


def time_load(binary: Path, sql: str, *flags: str) -> tuple[float, dict[str, Any]]:
    command = [str(binary), "load", "inbox/", "--sql", sql, "--partition-by", "day", "--output-format", "parquet"]
    start = time.perf_counter()
    process = subprocess.run([*command, *flags], cwd=WORK_DIR, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise SystemExit(process.stderr)
    return seconds, json.loads(process.stdout)


def read_lake(name: str) -> dict[Path, bytes]:
    root = WORK_DIR / name
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.parquet")}


def measure_lake(binary: Path, file_count: int, row_count: int, query_name: str, run_count: int) -> None:
    shutil.rmtree(WORK_DIR, ignore_errors=True)
    (WORK_DIR / "inbox").mkdir(parents=True)
    for index in range(file_count):
        write_report(index, row_count)
    sql, sync_flags = QUERIES[query_name], ["--dest", "lake", "--state", "state/lake.json", "--mode", "sync"]
    first_seconds, _ = time_load(binary, sql, *sync_flags)
    add_seconds, unchanged_seconds = [], []
    for index in range(file_count, file_count + run_count):
        write_report(index, row_count)
        seconds, result = time_load(binary, sql, *sync_flags)
        add_seconds.append(seconds)
        unchanged_seconds.append(time_load(binary, sql, *sync_flags)[0])
    clean_seconds, _ = time_load(binary, sql, "--dest", "clean")
    if read_lake("lake") != read_lake("clean"):
        raise SystemExit(f"the synced lake differs from a clean load: see {WORK_DIR}")
    times = [first_seconds, statistics.median(add_seconds), statistics.median(unchanged_seconds), clean_seconds]
    cells = [f"{file_count:,}", query_name, *(f"{seconds:.2f} s" for seconds in times), len(result["source_files"])]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=TARGET_DIR / "release" / "tablefile")
    parser.add_argument("--files", type=int, nargs="+", default=[1_000, 10_000])
    parser.add_argument("--rows", type=int, default=200, help="rows in each file")
    parser.add_argument("--queries", nargs="+", choices=QUERIES, default=list(QUERIES))
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print("| Files | Query | First sync | Add one file | No change | Clean `replace` | Files read to add one |")
    print("|---|---|---|---|---|---|---|")
    for file_count in arguments.files:
        for query_name in arguments.queries:
            measure_lake(arguments.binary.resolve(), file_count, arguments.rows, query_name, arguments.runs)
    shutil.rmtree(WORK_DIR)


if __name__ == "__main__":
    main()
