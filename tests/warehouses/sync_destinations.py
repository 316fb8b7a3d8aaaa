"""The destinations of the model test. Each has its state, a way to read it back, and a way to kill a run."""

import contextlib
import http.client
import json
import random
import shutil
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import servers
from conftest import Table, TablefileRunner

FAULT_RATE = 0.03
MAX_REQUESTS_BEFORE_KILL = 40


def read_directory(directory: Path) -> dict[str, bytes]:
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


class Destination:
    """A local directory, with a local state."""

    allowed_exit_codes: tuple[int, ...] = (0,)

    def __init__(self, tablefile: TablefileRunner, output_format: str) -> None:
        self.tablefile = tablefile
        self.directory: Path = tablefile.work_directory
        self.format_flags = ["--output-format", output_format]
        self.sync_flags = ["--dest", "lake", "--state", "state/sync.json", *self.format_flags]
        self.env: dict[str, str] = {}

    def read_state(self) -> dict[str, Any]:
        path = self.directory / "state/sync.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def has_pending_marker(self) -> bool:
        return any(self.directory.glob("state/.sync.json.*.pending"))

    def kill_at_random_point(self, process: "subprocess.Popen[str]", rng: random.Random) -> None:
        """Publishing is a small part of a run, so most kills wait for it to start."""
        if rng.random() < 0.7:
            earlier_markers = set(self.directory.glob("state/.sync.json.*.pending"))
            while process.poll() is None and set(self.directory.glob("state/.sync.json.*.pending")) <= earlier_markers:
                time.sleep(0.001)
            time.sleep(rng.choice([0, 0.002, 0.01, 0.05]) * rng.random())
        else:
            time.sleep(rng.uniform(0, 0.3))
        process.kill()

    def read_synced(self) -> object:
        files = read_directory(self.directory / "lake")
        # A killed run's staging directory is hidden, and stays until a run stages files again.
        return {key: content for key, content in files.items() if not key.startswith(".tablefile-")}

    def load_clean(self, arguments: list[str]) -> object:
        shutil.rmtree(self.directory / "clean", ignore_errors=True)
        self.tablefile(*arguments, "--dest", "clean", *self.format_flags).assert_success()
        return read_directory(self.directory / "clean")


class S3Destination(Destination):
    """A prefix with its state in the same bucket, behind a proxy that fails some requests and loses some responses."""

    allowed_exit_codes = (0, 5)

    def __init__(self, tablefile: TablefileRunner, output_format: str, s3: servers.S3, seed: int) -> None:
        super().__init__(tablefile, output_format)
        self.s3 = s3
        self.prefix = f"history-{seed}"
        self.random = random.Random(seed)
        self.sync_flags = ["--dest", f"s3://lake/{self.prefix}/out", "--state", f"s3://lake/{self.prefix}/sync.json"]
        self.sync_flags += self.format_flags
        self.fault_count = 0
        self.lock = threading.Lock()
        self.requests_until_kill = 0
        self.process_to_kill: subprocess.Popen[str] | None = None

    @contextlib.contextmanager
    def start_proxy(self, counts: Counter[str]) -> Iterator[None]:
        with servers.start_http_proxy(0, self.handle_request) as port:
            self.env = {**self.s3.env, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}
            yield
        counts["injected S3 faults"] += self.fault_count

    def handle_request(self, request: servers.Request) -> tuple[int, bytes, dict[str, str]]:
        # One request at a time, so that none of a killed run reaches the server after the test has moved on.
        with self.lock:
            self.requests_until_kill -= 1
            if self.process_to_kill and self.requests_until_kill <= 0:
                self.process_to_kill.kill()
                return 500, b"", {}
            if self.random.random() >= FAULT_RATE:
                return self.forward_request(request)
            self.fault_count += 1
            is_response_lost = self.random.random() < 0.5
            if is_response_lost:
                self.forward_request(request)
            return self.random.choice([500, 503]), b"", {}

    def forward_request(self, request: servers.Request) -> tuple[int, bytes, dict[str, str]]:
        connection = http.client.HTTPConnection(self.s3.url.removeprefix("http://"))
        with contextlib.closing(connection):
            connection.request(request.method, request.path, request.body, request.headers)
            response = connection.getresponse()
            headers = {name: value for name, value in response.getheaders() if name != "Transfer-Encoding"}
            return response.status, response.read(), headers

    def kill_at_random_point(self, process: "subprocess.Popen[str]", rng: random.Random) -> None:
        with self.lock:
            self.requests_until_kill = rng.randint(1, MAX_REQUESTS_BEFORE_KILL)
            self.process_to_kill = process
        process.wait()
        time.sleep(0.05)
        with self.lock:
            self.process_to_kill = None

    def list_keys(self, prefix: str) -> list[str]:
        return self.s3.list_keys(f"{self.prefix}/{prefix}")

    def read_state(self) -> dict[str, Any]:
        return next((json.loads(self.s3.read(key)) for key in self.list_keys("sync.json")), {})

    def has_pending_marker(self) -> bool:
        return any(key.endswith(".pending") for key in self.list_keys(".sync.json."))

    def read_synced(self) -> object:
        return {key.removeprefix(f"{self.prefix}/out/"): self.s3.read(key) for key in self.list_keys("out/")}


class TableDestination(Destination):
    """A table, with a local state. It is compared by its rows, each as a set of column names and values."""

    def __init__(self, tablefile: TablefileRunner, warehouse: Any) -> None:
        super().__init__(tablefile, "jsonl")
        self.table = Table(warehouse, tablefile)
        self.sync_flags = ["--dest-conn-id", "w", "--table", self.table.path, "--state", "state/sync.json"]
        self.env = self.table.build_env()

    def read_synced(self) -> object:
        return read_rows(self.table)

    def load_clean(self, arguments: list[str]) -> object:
        table = Table(self.table.warehouse, self.tablefile)
        flags = ["--dest-conn-id", "w", "--table", table.path, "--mode", "replace", "--allow-empty"]
        self.tablefile(*arguments, *flags, env=self.env).assert_success()
        return read_rows(table)


def read_rows(table: Table) -> Counter[frozenset[tuple[str, object]]]:
    if not table.is_created():
        return Counter()
    names = table.warehouse.list_columns(table.path)
    return Counter(frozenset(zip(names, row, strict=True)) for row in table.fetch_rows())
