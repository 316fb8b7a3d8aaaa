#!/usr/bin/env python3
"""Time loads into a DuckDB file and into a workbook beside their peers: destinations.py [--runs N] [--scale F].

Each program reads one CSV file, applies the benchmark's query, and writes one table or one sheet in the query's order.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import duckdb
import duckdb_extensions
from destination_peers import OUTPUT_NAMES
from peers import QUERY
from run import BENCH_DIR, TARGET_DIR, Benchmark, compare_benchmarks, ensure_inputs

# For each destination: the scale of the workload csv-large, and each peer with its virtual environment.
DESTINATIONS = {
    "duckdb": (1.0, {"duckdb": "duckdb2"}),
    "xlsx": (0.1, {"duckdb": "peers", "polars": "peers"}),
}


def print_digest(output_directory: str) -> None:
    (path,) = Path(output_directory).iterdir()
    rows = f"read_xlsx('{path}')"
    if path.suffix == ".duckdb":
        duckdb.sql(f"ATTACH '{path}' AS output (READ_ONLY)")
        rows = "output.report"
    exact = "day::DATE, id::BIGINT, campaign, region, order_ref, clicks::BIGINT, active"
    sums = "count(revenue), round(sum(cost), -1), round(sum(cpc), -1)"
    duckdb.sql("SET enable_progress_bar = false")
    print(*duckdb.sql(f"SELECT count(*), bit_xor(hash({exact})) >> 12, {sums} FROM {rows}").fetchall()[0])


def compute_digest(output_directory: Path) -> tuple[float, ...]:
    code = "import sys, destinations; destinations.print_digest(sys.argv[1])"
    output = subprocess.check_output([sys.executable, "-c", code, output_directory], cwd=BENCH_DIR)
    return tuple(map(float, output.split()))


def create_benchmarks(destination: str, inputs: Path, output_directory: Path) -> list[Benchmark]:
    path = output_directory / OUTPUT_NAMES[destination]
    command = [f"{TARGET_DIR}/release/tablefile", "load", str(inputs), "--sql", QUERY, "-L", "warn"]
    if destination == "duckdb":
        command += ["--dest", f"duckdb:{path}", "--table", "report", "--mode", "replace"]
    else:
        command += ["--dest-file", str(path)]
    benchmarks = [Benchmark("tablefile", command)]
    for peer, venv in DESTINATIONS[destination][1].items():
        script = [f"{TARGET_DIR}/venv/{venv}/bin/python", f"{BENCH_DIR}/destination_peers.py"]
        benchmarks.append(Benchmark(peer, [*script, peer, destination, str(inputs), str(output_directory)]))
    return benchmarks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1.0)
    args = parser.parse_args()
    duckdb_extensions.import_extension("excel")
    output_directory = TARGET_DIR / "bench" / "out"
    print("| Destination | tablefile | Fastest peer | Ratio | Other peers |\n|---|---|---|---|---|")
    for destination, (scale, _) in DESTINATIONS.items():
        inputs = ensure_inputs("csv-large", scale=scale * args.scale)
        benchmarks = create_benchmarks(destination, inputs, output_directory)
        row = compare_benchmarks(benchmarks, output_directory, args.runs, compute_digest)
        print(f"| `{destination}` | {row} |", flush=True)


if __name__ == "__main__":
    main()
