#!/usr/bin/env python3
"""Time other jobs than the standard one beside DuckDB and Polars: jobs.py [JOB ...] [--runs N] [--scale F].

Each program writes one file in the query's order. A peer counts only if the file has the same ids.
"""

import argparse
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from make_inputs import build_report_query
from run import TARGET_DIR, Benchmark

WORK_DIR = TARGET_DIR / "bench" / "jobs"
OUTPUT_DIR = WORK_DIR / "out"
DUCKDB_PYTHON = f"{TARGET_DIR}/venv/duckdb2/bin/python"
ALL_ROWS = "SELECT * FROM src"


@dataclass
class Input:
    row_count: int
    suffix: str
    # Selects from `report`.
    select: str = "FROM report"
    file_count: int = 1


@dataclass
class Job:
    input_name: str
    output_suffix: str
    # An expression in which `files` is the input's glob. `None` if Polars cannot do the job.
    polars: str | None
    sql: str = ALL_ROWS
    flags: tuple[str, ...] = ()
    # DuckDB's statements before the last, which writes `result`. `None` if it cannot do the job.
    duckdb: str | None = "CREATE VIEW src AS FROM '{files}'; CREATE VIEW result AS {sql}"


def build_deep_select(depth: int) -> str:
    value = "clicks"
    for level in range(depth):
        value = f"{{'n{level}': impressions, 'child': {value}}}"
    return f"SELECT id, {value} AS tree FROM report"


OBJECTS = ", ".join(f"{{'name': campaign, 'n': clicks + {index}, 'cost': cost}} AS o{index}" for index in range(10))
WIDE_COLUMNS = ", ".join(f"(id * {index}) % 1000 AS c{index}" for index in range(15_999))
SUBTOTALS = """
    SELECT * EXCLUDE (part) FROM (
        SELECT campaign, id, clicks, impressions, id // 10 AS part FROM report
        UNION ALL SELECT 'Subtotal', NULL, sum(clicks), sum(impressions), id // 10 FROM report GROUP BY id // 10
    ) ORDER BY part, id"""
INPUTS = {
    "csv": Input(2_000_000, "csv"),
    "2000-parquet": Input(200_000, "parquet", file_count=2000),
    "2000-csv": Input(200_000, "csv", file_count=2000),
    "10-objects": Input(200_000, "jsonl", f"SELECT id, {OBJECTS} FROM report"),
    "25-levels": Input(100_000, "jsonl", build_deep_select(25)),
    "16000-columns": Input(200, "csv", f"SELECT id, {WIDE_COLUMNS} FROM report"),
    "subtotals": Input(2_000_000, "csv", SUBTOTALS),
    "avro": Input(2_000_000, "avro"),
}
SCAN_CSV = "pl.scan_csv(files, try_parse_dates=True)"
CHECKS = """CREATE TABLE result AS FROM '{files}';
    SELECT error('check') FROM result WHERE NOT (cost >= 0)"""
JOBS = {
    "2000-parquet": Job("2000-parquet", "jsonl", "pl.scan_parquet(files)"),
    "decimal-to-parquet": Job(
        "csv",
        "parquet",
        "pl.scan_csv(files, try_parse_dates=True, schema_overrides={'cost': pl.Decimal(18, 2)})",
        flags=("--read-options", '{"types": {"cost": "DECIMAL(18,2)"}}'),
        duckdb="CREATE VIEW result AS FROM read_csv('{files}', types = {{'cost': 'DECIMAL(18,2)'}})",
    ),
    "10-objects": Job("10-objects", "jsonl", "pl.scan_ndjson(files)"),
    "25-levels": Job("25-levels", "jsonl", "pl.scan_ndjson(files)"),
    "qualify": Job(
        "csv",
        "jsonl",
        f"{SCAN_CSV}.filter(pl.col('id') == pl.col('id').max().over('campaign', 'day'))",
        sql=f"{ALL_ROWS} QUALIFY row_number() OVER (PARTITION BY campaign, day ORDER BY id DESC) = 1",
    ),
    "check": Job(
        "csv",
        "jsonl",
        f"frame.lazy() if ((frame := {SCAN_CSV}.collect())['cost'] >= 0).all() else None",
        flags=("--check", "cost >= 0"),
        duckdb=CHECKS,
    ),
    "unique": Job(
        "csv",
        "jsonl",
        f"frame.lazy() if (frame := {SCAN_CSV}.collect())['id'].n_unique() == len(frame) else None",
        flags=("--unique", "id"),
        duckdb="CREATE TABLE result AS FROM '{files}'; SELECT error('key') FROM result GROUP BY id HAVING count(*) > 1",
    ),
    "not-exists": Job(
        "csv",
        "jsonl",
        f"{SCAN_CSV}.join(pl.scan_csv(files).select(pl.col('id') - 1), on='id', how='anti')",
        sql=f"{ALL_ROWS} WHERE NOT EXISTS (FROM src q WHERE q.id = src.id + 1)",
    ),
    "avro": Job("avro", "jsonl", "pl.read_avro(files.replace('*', 'report.avro')).lazy()", duckdb=None),
    "16000-columns": Job("16000-columns", "jsonl", "pl.scan_csv(files)"),
    "16000-columns-to-parquet": Job("16000-columns", "parquet", "pl.scan_csv(files)"),
    "subtotals": Job(
        "subtotals",
        "jsonl",
        "pl.scan_csv(files).filter(pl.col('campaign') != 'Subtotal')",
        duckdb="CREATE VIEW result AS FROM '{files}' WHERE campaign <> 'Subtotal'",
    ),
}


def run_duckdb(sql: str) -> str:
    """Runs `sql` in a process of its own, because a child's peak memory starts from its parent's."""
    code = "import sys, duckdb; print(duckdb.execute(sys.stdin.read()).fetchall())"
    script = f"SET enable_progress_bar = false; {sql}"
    return subprocess.check_output([DUCKDB_PYTHON, "-c", code], input=script, text=True)


def ensure_input(name: str, scale: float) -> Path:
    directory = WORK_DIR / f"{name}-{scale}"
    if directory.exists():
        return directory
    spec = INPUTS[name]
    row_count = max(spec.file_count, int(spec.row_count * scale))
    (partial := WORK_DIR / "partial").mkdir(parents=True, exist_ok=True)
    statements = [f"CREATE TABLE report AS {build_report_query(0, row_count, 365, seed=7)}"]
    suffix = "parquet" if spec.suffix == "avro" else spec.suffix
    for index in range(spec.file_count):
        rows = spec.select + (f" WHERE id % {spec.file_count} = {index}" if spec.file_count > 1 else "")
        statements.append(f"COPY ({rows}) TO '{partial}/{index:04}.{suffix}' (FORMAT {suffix.removesuffix('l')})")
    run_duckdb(";".join(statements))
    if spec.suffix == "avro":
        code = "import polars; polars.read_parquet('0000.parquet').write_avro('report.avro', name='report')"
        subprocess.run([sys.executable, "-c", code], cwd=partial, check=True)
        (partial / "0000.parquet").unlink()
    return partial.rename(directory)


def create_benchmarks(job: Job, directory: Path, binary: str) -> list[Benchmark]:
    output, files = OUTPUT_DIR / f"data.{job.output_suffix}", f"{directory}/*"
    command = [binary, "load", str(directory), "--sql", job.sql, "--dest-file", str(output), "--order", "query"]
    benchmarks = [Benchmark("tablefile", [*command, *job.flags, "-L", "error"])]
    create_directory = f"import os; os.mkdir('{OUTPUT_DIR}')"
    if job.duckdb:
        sql = job.duckdb.format(files=f"{files}.{INPUTS[job.input_name].suffix}", sql=job.sql)
        sql += f"; COPY (FROM result) TO '{output}' (FORMAT {job.output_suffix.removesuffix('l')})"
        code = f"{create_directory}; import duckdb; duckdb.execute({sql!r})"
        benchmarks.append(Benchmark("duckdb", [DUCKDB_PYTHON, "-c", code]))
    if job.polars:
        sink = "sink_parquet" if job.output_suffix == "parquet" else "sink_ndjson"
        code = f"{create_directory}; import polars as pl; files = '{files}'; ({job.polars}).{sink}('{output}')"
        benchmarks.append(Benchmark("polars", [sys.executable, "-c", code]))
    return benchmarks


def compute_digest(job: Job) -> str:
    scan = f"(SELECT (json->>'id')::BIGINT AS id FROM read_ndjson_objects('{OUTPUT_DIR}/*'))"
    if job.output_suffix == "parquet":
        scan = f"read_parquet('{OUTPUT_DIR}/*')"
    return run_duckdb(f"SELECT count(*), sum(id) FROM {scan}")


def format_row(name: str, tablefile: Benchmark, peer: Benchmark) -> str:
    cells = [f"{each.median_seconds:.2f} s, {each.peak_mb:.0f} MB" for each in (tablefile, peer)]
    ratio = peer.median_seconds / tablefile.median_seconds
    return f"| `{name}` | {cells[0]} | {peer.name} {cells[1]} | **{ratio:.1f}×** |"


def measure_job(name: str, binary: str, scale: float, run_count: int) -> str:
    job = JOBS[name]
    benchmarks = create_benchmarks(job, ensure_input(job.input_name, scale), binary)
    digests = []
    for benchmark in benchmarks:
        benchmark.measure_run(OUTPUT_DIR)
        digests.append(compute_digest(job))
    peers = [peer for peer, digest in zip(benchmarks[1:], digests[1:], strict=True) if digest == digests[0]]
    if not peers:
        raise SystemExit(f"{name}: no peer wrote the same rows: {digests}")
    pair = (benchmarks[0], min(peers, key=lambda peer: peer.median_seconds))
    for _ in range(run_count - 1):
        for benchmark in pair:
            benchmark.measure_run(OUTPUT_DIR)
    return format_row(name, *pair)


def measure_inspect(binary: str, scale: float, run_count: int) -> str:
    """No peer describes each file, so `inspect` runs beside a load of the same files."""
    directory = str(ensure_input("2000-csv", scale))
    inspect = Benchmark("tablefile", [binary, "inspect", directory, "-L", "error"])
    load = Benchmark("`load`", [binary, "load", directory, "--dest", str(OUTPUT_DIR), "-L", "error"])
    for _ in range(run_count):
        inspect.measure_run(OUTPUT_DIR)
        load.measure_run(OUTPUT_DIR)
    return format_row("inspect", inspect, load)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=[*JOBS, "inspect"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--binary", default=f"{TARGET_DIR}/release/tablefile")
    args = parser.parse_intermixed_args()
    print("| Job | tablefile | Fastest peer | Ratio |\n|---|---|---|---|")
    for name in args.jobs:
        if name == "inspect":
            print(measure_inspect(args.binary, args.scale, args.runs), flush=True)
        else:
            print(measure_job(name, args.binary, args.scale, args.runs), flush=True)
    shutil.rmtree(OUTPUT_DIR, ignore_errors=True)


if __name__ == "__main__":
    main()
