"""The invariant of the mode sync, on seeded random histories.

TABLEFILE_TEST_HISTORIES sets their number, and TABLEFILE_TEST_FIRST_SEED the seed of the first. A seed fixes the
deliveries and the runs, but not the instant of a kill.
"""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest
import servers
from conftest import TablefileRunner
from sync_destinations import Destination, S3Destination, TableDestination
from sync_history import History
from test_ducklake import DuckLake
from test_postgres import Postgres

FIRST_SEED = int(os.environ.get("TABLEFILE_TEST_FIRST_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("TABLEFILE_TEST_HISTORIES", "20")))
# A DuckLake run is the slowest.
KINDS = ["local", "s3", "postgres", "local", "ducklake", "local", "s3", "postgres", "local", "local"]
OUTPUT_FORMATS = ["jsonl", "parquet", "csv"]


@pytest.fixture(name="counts", scope="module")
def print_counts() -> Iterator[Counter[str]]:
    counts: Counter[str] = Counter()
    yield counts
    print("".join(f"\n{count:6} {name}" for name, count in sorted(counts.items())))


@pytest.fixture(name="postgres", scope="module")
def start_postgres() -> Iterator[Postgres]:
    with servers.start_postgres() as server:
        yield Postgres(*server)


def create_lake(directory: Path, extensions: Path) -> DuckLake:
    extra = {"engine": "duckdb", "metadata_file": f"{directory}/meta.ducklake", "data_path": f"{directory}/data/"}
    lake = DuckLake(
        extensions, f"'ducklake:{extra['metadata_file']}' AS lake (DATA_PATH '{extra['data_path']}')", extra
    )
    lake.list_tables()
    return lake


@pytest.mark.parametrize("seed", SEEDS, ids=lambda seed: f"{KINDS[seed % len(KINDS)]}-{seed}")
def test_destination_equals_clean_run_after_each_success(
    seed: int, tablefile: TablefileRunner, counts: Counter[str], request: pytest.FixtureRequest
) -> None:
    kind = KINDS[seed % len(KINDS)]
    output_format = OUTPUT_FORMATS[seed % len(OUTPUT_FORMATS)]
    with contextlib.ExitStack() as stack:
        if kind == "local":
            destination = Destination(tablefile, output_format)
        elif kind == "s3":
            destination = S3Destination(tablefile, output_format, request.getfixturevalue("s3"), seed)
            stack.enter_context(destination.start_proxy(counts))
        elif kind == "postgres":
            destination = TableDestination(tablefile, request.getfixturevalue("postgres"))
        else:
            request.getfixturevalue("duckdb_1_5")
            lake = create_lake(tablefile.work_directory, request.getfixturevalue("extensions"))
            destination = TableDestination(tablefile, lake)
        History(seed, tablefile, destination, counts).play()
    counts[f"histories: {kind}"] += 1
