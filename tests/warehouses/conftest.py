import importlib
import itertools
import json
import os
import subprocess
from dataclasses import dataclass

import pytest
import servers

pytest.register_assert_rewrite("conformance", "statement_faults")
os.environ.update(AWS_EC2_METADATA_DISABLED="true", SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true", NO_GCE_CHECK="true")
TABLE_NUMBERS = itertools.count()


@dataclass
class RunResult:
    exit_code: int
    stdout: str
    stderr: str

    def assert_success(self):
        assert self.exit_code == 0, self.stderr
        return self

    @property
    def result(self) -> dict:
        return json.loads(self.assert_success().stdout.splitlines()[-1])

    def assert_failure(self, expected_exit_code, *fragments):
        assert (self.exit_code, self.stdout) == (expected_exit_code, ""), self.stderr
        for fragment in fragments:
            assert fragment.lower() in self.stderr.lower()
        return self


class TablefileRunner:
    """Runs the binary in its own directory, without the host's environment variables."""

    def __init__(self, work_directory, extensions):
        self.work_directory = work_directory
        self.env = {"HOME": str(work_directory), "TMPDIR": str(work_directory), "AWS_EC2_METADATA_DISABLED": "true"}
        self.env["TABLEFILE_EXTENSION_DIR"] = str(extensions)
        (work_directory / "in.csv").write_text("id,name\n1,a\n2,b\n")

    def start_process(self, *args, env=None):
        command = [servers.TARGET_DIR / "debug/tablefile", *map(str, args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.work_directory, env=self.env | (env or {}), **pipes)

    def __call__(self, *args, env=None):
        process = self.start_process(*args, env=env)
        stdout, stderr = process.communicate(timeout=300)
        return RunResult(process.returncode, stdout, stderr)

    def run_action(self, *args, **action):
        (self.work_directory / "actions.json").write_text(json.dumps({"actions": {"it": action}}))
        return self("action", "-c", "actions.json", *args)


class Table:
    """A table that does not exist yet."""

    def __init__(self, warehouse, tablefile):
        self.warehouse = warehouse
        self.tablefile = tablefile
        self.name = f"t{next(TABLE_NUMBERS)}"
        self.path = f"{warehouse.schema}.{self.name}"

    def build_arguments(self, mode, sql, *flags):
        return ["load", "in.csv", "--sql", sql, "--dest-conn-id", "w", "--table", self.path, "--mode", mode, *flags]

    def build_env(self, connection=None):
        return {"AIRFLOW_CONN_W": json.dumps(connection or self.warehouse.connection)}

    def run_load(self, mode, sql, *flags, connection=None):
        return self.tablefile(*self.build_arguments(mode, sql, *flags), env=self.build_env(connection))

    def start_load(self, mode, sql, *flags, connection=None):
        return self.tablefile.start_process(*self.build_arguments(mode, sql, *flags), env=self.build_env(connection))

    def fetch_rows(self, columns="*"):
        return [tuple(row) for row in self.warehouse.execute_sql(f"SELECT {columns} FROM {self.path} ORDER BY 1")]

    def is_created(self):
        return self.name in self.warehouse.list_tables()


@pytest.fixture(name="extensions", scope="session")
def install_extensions(tmp_path_factory):
    return servers.create_extension_directory(tmp_path_factory.mktemp("extensions"))


@pytest.fixture(name="tablefile")
def create_runner(tmp_path, extensions):
    return TablefileRunner(tmp_path, extensions)


@pytest.fixture(name="fetch_rows")
def create_row_fetcher(tablefile, monkeypatch):
    """A function that runs an action through the Python package, and returns its result with all rows."""
    monkeypatch.syspath_prepend(servers.TARGET_DIR.parent / "python")
    monkeypatch.chdir(tablefile.work_directory)

    def fetch_rows(**action):
        for name, value in {**tablefile.env, "TABLEFILE_BINARY": servers.TARGET_DIR / "debug/tablefile"}.items():
            monkeypatch.setenv(name, str(value))
        return importlib.import_module("tablefile_cli").run_action({"actions": {"it": action}}, all_rows=True)

    return fetch_rows


@pytest.fixture
def duckdb_1_5(tablefile):
    """Runs the binary on the DuckDB library for which the DuckLake extension is packaged."""
    tablefile.env["LD_LIBRARY_PATH"] = str(servers.TARGET_DIR / "duckdb-1.5.5")


@pytest.fixture(name="table")
def create_table(warehouse, tablefile):
    yield Table(warehouse, tablefile)
    assert [name for name in warehouse.list_tables() if name.startswith("tablefile_")] == []


@pytest.fixture(name="s3", scope="module")
def start_s3():
    with servers.start_minio() as server:
        yield server
