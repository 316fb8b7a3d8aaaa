#!/usr/bin/env python3
"""Time the standard job on other file formats: formats.py [WORKLOAD ...] [--runs N] [--scale F] [--binary PATH].

Rows keep the query's order. A peer counts only if it writes the same rows. To add a workload, add an entry to
WORKLOADS, and its peers to format_peers.py.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
from container_inputs import PASSWORD, SEVEN_ZIP, create_archive_writer, write_encrypted_workbook, write_message
from format_inputs import WIDTHS, write_fixed_width, write_html, write_spreadsheetml, write_xlsb
from make_inputs import build_report_query
from peers import QUERY
from run import BENCH_DIR, TARGET_DIR, Benchmark, compare_benchmarks
from shapes import create_libreoffice_writer

WORK_DIR = TARGET_DIR / "bench" / "formats"
OUTPUT_DIR = WORK_DIR / "out"


@dataclass
class Workload:
    row_count: int
    # Writes one file from the table `report` to a directory.
    write_file: Callable[[Path], None]
    peers: tuple[str, ...]
    widths: list[int] = field(default_factory=list)
    needs_libreoffice: bool = False


WORKLOADS = {
    "html": Workload(200_000, write_html, ("lxml-html", "pandas.read_html")),
    "spreadsheetml": Workload(200_000, write_spreadsheetml, ("lxml-xml",)),
    "fixed-width": Workload(1_000_000, write_fixed_width, ("polars-slices", "pandas.read_fwf"), WIDTHS),
    "ods": Workload(100_000, create_libreoffice_writer("ods"), ("fastexcel",), needs_libreoffice=True),
    # An xls has at most 65,536 rows.
    "xls": Workload(65_000, create_libreoffice_writer("xls"), ("fastexcel",), needs_libreoffice=True),
    "xlsb": Workload(500_000, write_xlsb, ("fastexcel",)),
    "tar": Workload(1_000_000, create_archive_writer("report.tar"), ("tarfile", "7-Zip")),
    "bzip2": Workload(500_000, create_archive_writer("report.csv.bz2"), ("7-Zip", "bz2")),
    "xz": Workload(500_000, create_archive_writer("report.csv.xz"), ("7-Zip", "lzma")),
    "7z": Workload(500_000, create_archive_writer("report.7z"), ("7-Zip",)),
    "deflate64": Workload(500_000, create_archive_writer("report.zip", "-mm=Deflate64"), ("7-Zip",)),
    "eml": Workload(250_000, write_message, ("fast-mail-parser", "email")),
    # Above 7 MB, msoffcrypto-tool lists one FAT sector too many, and the file is invalid.
    "encrypted-xlsx": Workload(60_000, write_encrypted_workbook, ("msoffcrypto",)),
}


def write_input(name: str, row_count: int, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    duckdb.execute(f"CREATE TABLE report AS {build_report_query(0, row_count, 30, 1)}")
    # In an ods, fastexcel reads a timestamp at midnight as NULL.
    duckdb.execute("UPDATE report SET updated_at = updated_at + INTERVAL 1 SECOND WHERE updated_at::TIME = '00:00'")
    WORKLOADS[name].write_file(directory)
    directory.with_suffix(".made").touch()


def ensure_input(name: str, scale: float) -> Path:
    """Generates a workload's file unless it exists, and returns its path."""
    row_count = int(WORKLOADS[name].row_count * scale)
    directory = WORK_DIR / f"{name}-{row_count}"
    if not directory.with_suffix(".made").exists():
        # In a process of its own, because a child's peak memory starts from its parent's.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_input, (name, row_count, directory))
    return next(directory.iterdir())


def create_benchmarks(workload: Workload, path: Path, binary: Path) -> list[Benchmark]:
    command = [str(binary), "load", str(path), "--sql", QUERY, "--partition-by", "day", "--order", "query"]
    command += ["-L", "warn", "--dest", str(OUTPUT_DIR)]
    if workload.widths:
        command += ["--read-options", json.dumps({"widths": workload.widths})]
    arguments = [str(path), str(OUTPUT_DIR), *map(str, workload.widths)]
    script = f"{BENCH_DIR}/format_peers.py"
    peers = [Benchmark(peer, [sys.executable, script, peer, *arguments]) for peer in workload.peers]
    return [Benchmark("tablefile", command), *peers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--binary", type=Path, default=TARGET_DIR / "release" / "tablefile")
    args = parser.parse_intermixed_args()
    os.environ.update(TABLEFILE_INPUT_PASSWORD=PASSWORD, SEVEN_ZIP=str(SEVEN_ZIP))

    print("| Workload | File | tablefile | Fastest peer | Ratio | Other peers |\n|---|---|---|---|---|---|")
    for name in args.workloads:
        workload = WORKLOADS[name]
        if workload.needs_libreoffice and not shutil.which("soffice"):
            print(f"LibreOffice is not installed, so {name} is skipped.", file=sys.stderr)
            continue
        path = ensure_input(name, args.scale)
        row = compare_benchmarks(create_benchmarks(workload, path, args.binary), OUTPUT_DIR, args.runs)
        print(f"| `{name}` | {path.stat().st_size / 1e6:.0f} MB | {row} |", flush=True)
        shutil.rmtree(OUTPUT_DIR)


if __name__ == "__main__":
    main()
