#!/usr/bin/env python3
"""Run one peer of destinations.py: destination_peers.py PEER DESTINATION IN_DIR OUT_DIR.

duckdb  DuckDB alone: 2.0 for a database file, and 1.5 with its excel extension for xlsx
polars  Polars, which writes xlsx with XlsxWriter
"""

import sys
from pathlib import Path

from peers import QUERY

OUTPUT_NAMES = {"duckdb": "warehouse.duckdb", "xlsx": "report.xlsx"}


def run_duckdb(input_directory: str, path: Path) -> None:
    import duckdb

    is_xlsx = path.suffix == ".xlsx"
    # This is the storage format that tablefile writes.
    config = {"autoinstall_known_extensions": False, "storage_compatibility_version": "v1.5.0"}
    connection = duckdb.connect(":memory:" if is_xlsx else path, config=config)
    connection.execute(f"CREATE TEMP VIEW src AS FROM read_csv('{input_directory}/*')")
    if is_xlsx:
        connection.execute(f"LOAD excel; COPY ({QUERY}) TO '{path}' (FORMAT xlsx, HEADER true)")
    else:
        connection.execute(f"CREATE TABLE report AS {QUERY}")
    connection.close()


def run_polars(input_directory: str, path: Path) -> None:
    import polars as pl

    src = pl.scan_csv(f"{input_directory}/*", try_parse_dates=True)
    pl.SQLContext(src=src).execute(QUERY).collect().write_excel(path)


if __name__ == "__main__":
    peer, destination, input_directory, output_directory = sys.argv[1:]
    Path(output_directory).mkdir(parents=True, exist_ok=True)
    run_peer = {"duckdb": run_duckdb, "polars": run_polars}[peer]
    run_peer(input_directory, Path(output_directory) / OUTPUT_NAMES[destination])
