#!/usr/bin/env python3
"""Time tablefile beside its peers: run.py [WORKLOAD ...] [--runs N] [--seed N] [--scale F] [--peers NAME,...].

The workload `shapes` selects every shape in shapes.py.
The programs run round-robin, and each time is the median of the whole process's wall time.
A peer whose output rows differ from tablefile's is excluded from the ratios.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import duckdb_extensions
from peers import QUERY
from shapes import SHAPES

BENCH_DIR = Path(__file__).resolve().parent
TARGET_DIR = BENCH_DIR.parent / "target"
PEERS = ["polars", "duckdb", "clickhouse", "operator"]
# Each is the same job on these inputs and with this output, beside DuckDB alone.
CONVERSIONS = {"csv-to-parquet": ("csv-large", "parquet"), "parquet-to-jsonl": ("parquet-large", "jsonl")}
DEFAULT_WORKLOADS = ["xlsx-large", "xlsx-many", "xlsx-tiny", "csv-large", "jsonl-large", *CONVERSIONS]
# A peer this many times slower than the fastest is timed once.
MAX_REPEATED_SLOWDOWN = 2.5
COLUMNS = {
    "day": "DATE",
    "id": "DOUBLE",
    "campaign": "VARCHAR",
    "region": "VARCHAR",
    "channel": "VARCHAR",
    "order_ref": "VARCHAR",
    "impressions": "DOUBLE",
    "clicks": "DOUBLE",
    "cost": "FLOAT",
    "revenue": "FLOAT",
    "active": "BOOLEAN",
    "updated_at": "TIMESTAMP_S",
    "cpc": "DOUBLE",
}


@dataclass
class Benchmark:
    name: str
    command: list[str]
    durations: list[float] = field(default_factory=list)
    peak_mb: float = 0
    digest: tuple[float, ...] = ()

    def measure_run(self, output_directory: Path) -> None:
        shutil.rmtree(output_directory, ignore_errors=True)
        start = time.perf_counter()
        process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        self.durations.append(time.perf_counter() - start)
        if status:
            raise SystemExit(f"{self.name} failed: {self.command}")
        self.peak_mb = max(self.peak_mb, usage.ru_maxrss / 1024)

    @property
    def median_seconds(self) -> float:
        return statistics.median(self.durations)


def print_digest(output_directory: str) -> None:
    """Print a digest of the rows that does not depend on the text format of numbers and timestamps."""
    exact = ", ".join(name for name, sql_type in COLUMNS.items() if sql_type != "FLOAT" and name != "cpc")
    options = f"format='newline_delimited', hive_partitioning=false, filename=true, columns={COLUMNS}"
    rows = f"read_json('{output_directory}/**', {options})"
    if any(Path(output_directory).glob("*/*.parquet")):
        rows = f"read_parquet('{output_directory}/*/*', hive_partitioning=false, filename=true)"
    sums = "count(revenue), round(sum(cost), -1), round(sum(revenue), -1), round(sum(cpc), -1)"
    # A partition is a directory, or for the operator's core a file.
    counts = f"count(*), count(DISTINCT split_part(filename[{len(output_directory) + 2}:], '/', 1))"
    query = f"SELECT {counts}, bit_xor(hash({exact})) >> 12, {sums} FROM {rows}"
    duckdb.sql("SET enable_progress_bar = false")
    print(*duckdb.sql(query).fetchall()[0])


def compute_digest(output_directory: Path) -> tuple[float, ...]:
    # In a process of its own, because a child's peak memory starts from its parent's.
    code = "import sys, run; run.print_digest(sys.argv[1])"
    return tuple(
        map(float, subprocess.check_output([sys.executable, "-c", code, output_directory], cwd=BENCH_DIR).split())
    )


def create_benchmarks(
    inputs: Path, output_directory: Path, output: str, order: str, peers: list[str]
) -> list[Benchmark]:
    command = [f"{TARGET_DIR}/release/tablefile", "load", str(inputs), "--sql", QUERY, "--partition-by", "day"]
    command += ["-L", "warn", "--dest", str(output_directory), "--order", order, "--output-format", output]
    benchmarks = [Benchmark("tablefile", command)]
    is_xlsx = any(inputs.glob("*.xlsx"))
    flags = ["--sorted"] * (order == "all") + ["--parquet"] * (output == "parquet")
    if shape := SHAPES.get(inputs.name):
        benchmarks[0].command += ["--read-options", shape.read_options]
        flags += [shape.peer_flag] if shape.peer_flag else []
        peers = [peer for peer in peers if peer in shape.peers]
    for peer in peers:
        if (peer == "clickhouse" and is_xlsx) or (peer == "operator" and order != "all"):
            continue
        python = f"{TARGET_DIR}/venv/{'duckdb2' if peer == 'duckdb' and not is_xlsx else 'peers'}/bin/python"
        benchmarks.append(
            Benchmark(peer, [python, f"{BENCH_DIR}/peers.py", peer, str(inputs), str(output_directory), *flags])
        )
    return benchmarks


def ensure_inputs(workload: str, seed: int = 1, scale: float = 1.0) -> Path:
    """Generates a workload's inputs unless they exist, and returns their directory."""
    directory = TARGET_DIR / "bench" / f"seed-{seed}-scale-{scale}"
    if not (marker := directory / f"{workload}.made").exists():
        options = ["--seed", str(seed), "--scale", str(scale)]
        subprocess.run([sys.executable, BENCH_DIR / "make_inputs.py", directory, workload, *options], check=True)
        marker.touch()
    return directory / workload


def compare_benchmarks(
    benchmarks: list[Benchmark],
    output_directory: Path,
    run_count: int,
    digest_output: Callable[[Path], tuple[float, ...]] = compute_digest,
) -> str:
    tablefile, *peers = benchmarks
    for benchmark in benchmarks:
        benchmark.measure_run(output_directory)
        benchmark.digest = digest_output(output_directory)
    matching_peers = [peer for peer in peers if peer.digest == tablefile.digest]
    if not matching_peers:
        raise SystemExit(
            f"no peer wrote the same rows: {[(benchmark.name, benchmark.digest) for benchmark in benchmarks]}"
        )
    fastest = min(peer.median_seconds for peer in matching_peers)
    repeated_benchmarks = [
        tablefile,
        *(peer for peer in matching_peers if peer.median_seconds < MAX_REPEATED_SLOWDOWN * fastest),
    ]
    for benchmark in repeated_benchmarks:
        benchmark.durations.clear()
    for _ in range(run_count):
        for benchmark in repeated_benchmarks:
            benchmark.measure_run(output_directory)

    best = min(matching_peers, key=lambda peer: peer.median_seconds)
    others = [
        f"{peer.name} {peer.median_seconds:.2f} s" + " (other rows)" * (peer not in matching_peers)
        for peer in peers
        if peer is not best
    ]
    cells = [
        f"{tablefile.median_seconds:.2f} s, {tablefile.peak_mb:.0f} MB",
        f"{best.name} {best.median_seconds:.2f} s, {best.peak_mb:.0f} MB",
    ]
    return " | ".join([*cells, f"**{best.median_seconds / tablefile.median_seconds:.1f}×**", ", ".join(others)])


def list_available_shapes() -> list[str]:
    if shutil.which("soffice"):
        return list(SHAPES)
    print("LibreOffice is not installed, so the files that it saves are skipped.", file=sys.stderr)
    return [name for name, shape in SHAPES.items() if not shape.needs_libreoffice]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=DEFAULT_WORKLOADS)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--peers", type=lambda names: names.split(","), default=PEERS)
    args = parser.parse_intermixed_args()
    duckdb_extensions.import_extension("excel")
    output_directory = TARGET_DIR / "bench" / "out"

    print("| Workload | Order | tablefile | Fastest peer | Ratio | Other peers |\n|---|---|---|---|---|---|")
    for name in list_available_shapes() if args.workloads == ["shapes"] else args.workloads:
        workload, output = CONVERSIONS.get(name, (name, "jsonl"))
        inputs, peers = (
            ensure_inputs(workload, args.seed, args.scale),
            ["duckdb"] if name in CONVERSIONS else args.peers,
        )
        for order in ("all", "query"):
            row = compare_benchmarks(
                create_benchmarks(inputs, output_directory, output, order, peers), output_directory, args.runs
            )
            print(f"| `{name}` | {order} | {row} |", flush=True)
    shutil.rmtree(output_directory)


if __name__ == "__main__":
    main()
