#!/usr/bin/env python3
"""Time loads into Postgres beside their peers: postgres.py [WORKLOAD ...] [--runs N] [--seed N] [--scale F].

Each program reads the report, applies QUERY and fills a new table in one transaction, on a server of Postgres's
default settings that this script starts. Each time is the median of the whole process's wall time.

pandas  pandas (calamine for xlsx, pyarrow for CSV), with psycopg's COPY of CSV
polars  Polars (fastexcel for xlsx), with psycopg's COPY of CSV, streamed
duckdb  DuckDB 1.5 with its postgres extension, which uses binary COPY
"""

import argparse
import contextlib
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from peers import QUERY

BENCH_DIR = Path(__file__).resolve().parent
TARGET_DIR = BENCH_DIR.parent / "target"
CREATE_TABLE_SQL = """CREATE TABLE report (
    day date, id bigint, campaign text, region text, channel text, order_ref text,
    impressions bigint, clicks bigint, cost float8, revenue float8, active boolean, updated_at timestamp, cpc float8)"""
DIGEST_SQL = """SELECT count(*), count(revenue), round(sum(cost)::numeric, -1), round(sum(cpc)::numeric, -1),
    sum(hashtext(concat(day::date, id::bigint, campaign, region, channel, order_ref, clicks::bigint, active,
    updated_at::timestamp(0)))) FROM report"""


@contextlib.contextmanager
def copy_csv(url: str) -> Iterator[Any]:
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute(CREATE_TABLE_SQL)
        with connection.cursor().copy("COPY report FROM STDIN (FORMAT csv)") as copy:
            yield copy


def run_pandas(file: Path, url: str) -> None:
    import pandas as pd

    src = pd.read_excel(file, engine="calamine") if file.suffix == ".xlsx" else pd.read_csv(file, engine="pyarrow")
    result = src[src.impressions > 100].assign(cpc=lambda rows: rows.cost / (rows.clicks + 1))
    with copy_csv(url) as copy:
        for start in range(0, len(result), 50_000):
            copy.write(result[start : start + 50_000].to_csv(header=False, index=False))


def run_polars(file: Path, url: str) -> None:
    import polars as pl

    src = pl.read_excel(file).lazy() if file.suffix == ".xlsx" else pl.scan_csv(file, try_parse_dates=True)
    result = src.filter(pl.col("impressions") > 100).with_columns(cpc=pl.col("cost") / (pl.col("clicks") + 1))
    with copy_csv(url) as copy:
        for batch in result.collect_batches(chunk_size=50_000):
            copy.write(batch.write_csv(include_header=False))


def run_duckdb(file: Path, url: str) -> None:
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute(f"CREATE VIEW src AS FROM read_{file.suffix[1:]}('{file}')")
    connection.execute(f"ATTACH '{url}' AS pg (TYPE postgres); CREATE TABLE pg.report AS {QUERY}")


PEERS = {"pandas": run_pandas, "polars": run_polars, "duckdb": run_duckdb}


@contextlib.contextmanager
def start_postgres() -> Iterator[str]:
    bin_directory = Path(os.environ["POSTGRES_BIN"])
    user = "nobody" if os.getuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as server_directory:

        def run_program(program: str, *args: str) -> None:
            subprocess.run(
                [bin_directory / program, "-D", "data", *args],
                cwd=server_directory,
                user=user,
                check=True,
                capture_output=True,
            )

        if user:
            shutil.chown(server_directory, user)
        run_program("initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--locale", "C")
        run_program("pg_ctl", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k ''", "start")
        try:
            yield f"postgresql://bench@127.0.0.1:{port}/postgres"
        finally:
            run_program("pg_ctl", "-m", "immediate", "stop")


def measure_load(command: list[str], url: str) -> tuple[float, Any]:
    """The seconds that a load takes, and a digest of its rows."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("DROP TABLE IF EXISTS report")
        connection.execute("CHECKPOINT")
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start, connection.execute(DIGEST_SQL).fetchone()


def compare_loads(file: Path, url: str, binary: str, run_count: int, peers: list[str]) -> str:
    tablefile_command = [
        binary,
        "load",
        str(file),
        "--sql",
        QUERY,
        "--dest",
        url,
        "--table",
        "report",
        "--mode",
        "replace",
    ]
    commands = {"tablefile": [*tablefile_command, "-L", "warn"]}
    commands |= {name: [sys.executable, __file__, "--peer", name, str(file), url] for name in peers}
    durations: dict[str, list[float]] = {name: [] for name in commands}
    digests = set()
    for round_index in range(run_count):
        for name, command in commands.items():
            # pandas is much slower, and so is timed once.
            if round_index == 0 or name != "pandas":
                duration, digest = measure_load(command, url)
                durations[name].append(duration)
                digests.add(digest)
            if len(digests) > 1:
                raise SystemExit(f"{name} loaded different rows: {digests}")
    medians = {name: statistics.median(times) for name, times in durations.items()}
    tablefile_seconds = medians.pop("tablefile")
    return " | ".join(
        [
            f"{tablefile_seconds:.2f} s",
            *(f"{median:.2f} s, **{median / tablefile_seconds:.1f}×**" for median in medians.values()),
        ]
    )


def main() -> None:
    import duckdb_extensions

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=["csv-large", "xlsx-large"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--peers", type=lambda names: names.split(","), default=list(PEERS))
    parser.add_argument("--binary", default=f"{TARGET_DIR}/release/tablefile")
    args = parser.parse_intermixed_args()
    for extension in ("excel", "postgres_scanner"):
        duckdb_extensions.import_extension(extension)
    directory = TARGET_DIR / "bench" / f"seed-{args.seed}-scale-{args.scale}"

    print(f"| Workload | tablefile | {' | '.join(args.peers)} |\n|---|---|{'---|' * len(args.peers)}")
    with start_postgres() as url:
        for workload in args.workloads:
            if not (marker := directory / f"{workload}.made").exists():
                options = ["--seed", str(args.seed), "--scale", str(args.scale)]
                subprocess.run(
                    [sys.executable, BENCH_DIR / "make_inputs.py", directory, workload, *options], check=True
                )
                marker.touch()
            (file,) = (directory / workload).iterdir()
            print(
                f"| `{workload}` → Postgres | {compare_loads(file, url, args.binary, args.runs, args.peers)} |",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        PEERS[sys.argv[2]](Path(sys.argv[3]), sys.argv[4])
    else:
        main()
