"""One random history of deliveries and runs in the mode sync, compared with a clean run after each success."""

import hashlib
import json
import random
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Mapping

from conftest import RunResult, TablefileRunner
from sync_destinations import Destination

QUERIES = {
    "row-local": [
        ["--sql", "SELECT * FROM src"],
        ["--sql", "SELECT dt, id, amount * 2 AS amount FROM src WHERE id <> 3"],
    ],
    "grouped": [
        ["--sql", "SELECT dt, id, sum(amount) AS amount FROM src GROUP BY ALL"],
        ["--sql", "SELECT dt, count(*) AS n FROM src GROUP BY dt HAVING count(*) > 1"],
        ["--sql", "SELECT * FROM src QUALIFY rank() OVER (PARTITION BY dt ORDER BY id) = 2"],
        ["--latest-by", "max(version)"],
    ],
    "global": [
        ["--sql", "SELECT dt, id, amount - min(amount) OVER () AS amount FROM src"],
        ["--sql", "SELECT max(dt) AS dt, id, count(*) AS n FROM src GROUP BY id"],
    ],
}
BROKEN_CONTENTS = [b"PK\x03\x04 a truncated upload", b"\x1f\x8b\x08 a truncated upload"]
EVENTS = ["new", "new", "new", "late", "corrected", "corrected", "duplicate", "broken", "deleted", "changed SQL"]
RUN_KINDS = ["single", "single", "killed", "killed", "concurrent"]
INFRASTRUCTURE_EXIT_CODE = 5
MAX_ATTEMPTS = 8


class History:
    """`loaded` is the model: the latest readable version of each file that a run has committed.

    A duplicate leaves the model when a run no longer finds it.
    """

    def __init__(self, seed: int, tablefile: TablefileRunner, destination: Destination, counts: Counter[str]) -> None:
        self.random = random.Random(seed)
        self.tablefile = tablefile
        self.destination = destination
        self.counts = counts
        self.inbox = tablefile.work_directory / "inbox"
        self.inbox.mkdir()
        self.loaded: dict[str, bytes] = {}
        self.duplicate_names: set[str] = set()
        self.version = 0
        self.today = 3
        self.has_fractions = self.random.random() < 0.5
        self.select_query()

    def play(self) -> None:
        self.deliver_report("new")
        for _ in range(self.random.randint(3, 4)):
            for event in self.random.choices(EVENTS, k=self.random.randint(1, 3)):
                self.apply_event(event)
            kind = self.random.choice(RUN_KINDS)
            if kind == "killed":
                self.run_and_kill()
            else:
                self.run_to_success(is_concurrent=kind == "concurrent")
            ends_with_kill = kind == "killed"
        if ends_with_kill:
            self.run_to_success(is_concurrent=False)

    def select_query(self) -> None:
        self.scope = self.random.choice(list(QUERIES))
        self.query = self.random.choice(QUERIES[self.scope])

    def apply_event(self, event: str) -> None:
        self.counts[f"event: {event}"] += 1
        self.version += 1
        existing_names = sorted({*self.loaded, *self.read_inbox()})
        if event in ("new", "late", "corrected"):
            self.deliver_report(event, self.random.choice(existing_names or [""]) if event == "corrected" else "")
        elif event == "duplicate" and (contents := sorted({*self.loaded.values(), *self.read_inbox().values()})):
            (self.inbox / self.create_name()).write_bytes(self.random.choice(contents))
        elif event == "broken":
            name = self.random.choice([*existing_names, self.create_name()])
            (self.inbox / name).write_bytes(self.random.choice(BROKEN_CONTENTS))
        elif event == "deleted" and existing_names:
            (self.inbox / self.random.choice(existing_names)).unlink(missing_ok=True)
        elif event == "changed SQL":
            self.select_query()

    def create_name(self) -> str:
        """A name at a random position in the reading order."""
        return f"{self.random.choice('abc')}{self.version}.csv"

    def deliver_report(self, event: str, name: str = "") -> None:
        self.today += event == "new"
        days = range(1, self.today) if event != "new" else range(self.today - 1, self.today + 1)
        columns = ["dt", "id", "amount", "version"]
        if self.random.random() < 0.1:
            columns.reverse()
        lines = [",".join(columns)]
        for _ in range(self.random.choice([0, 1, 2, 3, 3, 4, 4, 5])):
            has_fraction = self.has_fractions and self.random.random() < 0.3
            row = {
                "dt": f"2026-07-{self.random.choice(days):02}",
                "id": self.random.randint(1, 4),
                "amount": self.random.randint(1, 50) + (0.5 if has_fraction else 0),
                "version": self.version,
            }
            lines.append(",".join(str(row[column]) for column in columns))
        (self.inbox / (name or self.create_name())).write_text("\n".join(lines) + "\n")

    def read_inbox(self) -> dict[str, bytes]:
        """The files that can be read."""
        contents = {path.name: path.read_bytes() for path in self.inbox.iterdir()}
        return {name: content for name, content in contents.items() if content not in BROKEN_CONTENTS}

    def start_sync(self, *flags: str) -> "subprocess.Popen[str]":
        arguments = ["load", "inbox/", "--partition-by", "dt", "--mode", "sync", "--max-bad-files", "100%", *flags]
        return self.tablefile.start_process(
            *arguments, *self.query, *self.destination.sync_flags, env=self.destination.env
        )

    def run_and_kill(self) -> None:
        process = self.start_sync()
        self.destination.kill_at_random_point(process, self.random)
        run = finish_process(process)
        assert run.exit_code in (0, -9, INFRASTRUCTURE_EXIT_CODE) or is_type_conflict(run), run.stderr
        self.counts["runs killed"] += run.exit_code == -9
        self.counts["runs killed while publishing"] += run.exit_code == -9 and self.destination.has_pending_marker()
        # Only the state tells whether the run had committed.
        recorded = {
            entry["name"]: entry["sha256"] for entry in self.destination.read_state().get("inputs", {}).values()
        }
        for name, content in self.read_inbox().items():
            if recorded.get(f"inbox/{name}") == hashlib.sha256(content).hexdigest():
                self.loaded[name] = content
        self.drop_unlisted_duplicates({name for name in self.duplicate_names if f"inbox/{name}" not in recorded})

    def drop_unlisted_duplicates(self, names: set[str]) -> None:
        """Drops those of `names` that the inbox lacks, and reads which inputs are duplicates now."""
        for name in names - self.read_inbox().keys():
            del self.loaded[name]
        entries = self.destination.read_state().get("inputs", {}).values()
        self.duplicate_names = {entry["name"].removeprefix("inbox/") for entry in entries if "duplicate_of" in entry}

    def run_to_success(self, *, is_concurrent: bool) -> None:
        flags: list[str] = []
        for _ in range(MAX_ATTEMPTS):
            processes = [self.start_sync(*flags)]
            if is_concurrent:
                time.sleep(self.random.uniform(0, 0.05))
                processes.append(self.start_sync(*flags))
                self.counts["pairs of concurrent runs"] += 1
            runs = [finish_process(process) for process in processes]
            for run in runs:
                assert run.exit_code in self.destination.allowed_exit_codes or is_type_conflict(run), run.stderr
            if successes := [run for run in runs if run.exit_code == 0]:
                self.verify_destination(successes)
                return
            self.counts["runs retried"] += 1
            if any(map(is_type_conflict, runs)):
                self.counts["reloads for a table's types"] += 1
                flags = ["--reload"]
        raise AssertionError(runs[0].stderr)

    def verify_destination(self, runs: list[RunResult]) -> None:
        inbox = self.read_inbox()
        self.loaded |= inbox
        self.drop_unlisted_duplicates(self.duplicate_names)
        broken_paths = {f"inbox/{path.name}" for path in self.inbox.iterdir() if path.name not in inbox}
        for run in runs:
            assert {bad_file["path"] for bad_file in run.result.get("bad_files", [])} == broken_paths, run.stderr
        actual = self.destination.read_synced()
        assert actual == self.load_clean(), (self.query, self.loaded, runs[0].stderr)
        self.counts[f"comparisons: {self.scope}"] += 1
        read_count = max(len(run.result["source_files"]) for run in runs)
        self.counts["runs that read only some inputs"] += 0 < read_count < len(set(self.loaded.values()))

    def load_clean(self) -> object:
        """What one run in the mode replace writes to an empty destination."""
        directory = self.tablefile.work_directory / "latest"
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        for name in select_originals(self.loaded, self.destination.read_state().get("inputs", {})):
            (directory / name).write_bytes(self.loaded[name])
        arguments = ["load", "latest/", "--partition-by", "dt", "--fail-on-missing=false", *self.query]
        return self.destination.load_clean(arguments)


def select_originals(loaded: Mapping[str, bytes], recorded: Mapping[str, Mapping[str, str]]) -> list[str]:
    """One name for each content. Any would do, but its position decides the order of columns, so the state chooses."""
    duplicates = {entry["name"] for entry in recorded.values() if "duplicate_of" in entry}
    names = [name for name in loaded if f"inbox/{name}" not in duplicates]
    assert sorted(loaded[name] for name in names) == sorted(set(loaded.values())), json.dumps(recorded)
    return names


def finish_process(process: "subprocess.Popen[str]") -> RunResult:
    stdout, stderr = process.communicate(timeout=300)
    return RunResult(process.returncode, stdout, stderr)


def is_type_conflict(run: RunResult) -> bool:
    """A table is not recreated because of inference alone."""
    return run.exit_code == 2 and ("and was read as" in run.stderr or "and cannot hold the" in run.stderr)
