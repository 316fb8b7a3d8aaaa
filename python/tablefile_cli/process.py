"""One run of the binary: parameters on stdin, log lines streamed from stderr, and the result on stdout."""

import datetime
import json
import logging
import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, BinaryIO, NamedTuple

from .errors import NOTHING_TO_DO_EXIT_CODE, TableFileInfrastructureError, TableFileValidationError, create_exit_error
from .memory_file import create_memory_file

LOG = logging.getLogger("tablefile_cli")
TERMINATION_TIMEOUT_SECONDS = 10
OVERRIDE_KEYS = ("source_set", "target_set", "action_set", "source_overrides", "target_overrides", "action_overrides")
LOG_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


class ProcessResult(NamedTuple):
    """The exit code, the standard output and the error of a finished run."""

    exit_code: int
    stdout: bytes
    error: str
    error_details: Mapping[str, Any] = MappingProxyType({})
    """The attributes of the exception, such as `kind` and `file`."""

    def raise_for_exit_code(self) -> None:
        """Raises the exception for the exit code, unless the run succeeded."""
        if self.exit_code != 0:
            message = "there is nothing to do" if self.exit_code == NOTHING_TO_DO_EXIT_CODE else self.error
            raise create_exit_error(self.exit_code, message, self.error_details)

    def parse_result(self) -> dict[str, Any]:
        """Returns the result line, or raises the exception for the exit code."""
        self.raise_for_exit_code()
        result: dict[str, Any] = json.loads(self.stdout.splitlines()[-1])
        return result


class BinaryProcess:
    """Runs the binary in the caller's process group, so that a signal to the group reaches the binary too."""

    def __init__(self, log: logging.Logger = LOG) -> None:
        self._log = log
        self._child: subprocess.Popen[bytes] | None = None

    def run_command(
        self, command: Sequence[str], stdin: str = "", env: Mapping[str, str] | None = None, cwd: str | None = None
    ) -> ProcessResult:
        with create_memory_file(stdin.encode()) as stdin_file:
            return self.run_with_files(command, stdin_file, None, env, cwd)

    def run_with_files(
        self,
        command: Sequence[str],
        stdin: BinaryIO,
        stdout: BinaryIO | None,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        inherited_files: Sequence[BinaryIO] = (),
    ) -> ProcessResult:
        """The result has the standard output, unless that is written to `stdout`."""
        # Colours would hide the labels of the log lines.
        env = {**(os.environ if env is None else env), "CLICOLOR_FORCE": "0", "TABLEFILE_ERROR_DETAILS": "1"}
        with create_memory_file() as captured_output:
            try:
                child = subprocess.Popen(
                    command,
                    stdin=stdin,
                    stdout=stdout or captured_output,
                    stderr=subprocess.PIPE,
                    env=env,
                    cwd=cwd,
                    pass_fds=[file.fileno() for file in inherited_files],
                )
            except OSError as os_error:
                raise TableFileInfrastructureError(f"tablefile cannot be started: {os_error}") from os_error
            self._child = child
            with child:
                try:
                    error, error_details = self._forward_log(child.stderr or ())
                    exit_code = child.wait()
                finally:
                    _terminate_and_wait(child)
            if exit_code == 0 and error:
                self._log.error("%s", error)
            captured_output.seek(0)
            return ProcessResult(exit_code, captured_output.read(), error, error_details)

    def stop(self) -> None:
        """Sends SIGTERM, on which the binary cleans up and exits. It does not wait, so a signal handler may call it."""
        if self._child:
            self._child.terminate()

    def _forward_log(self, stderr: Iterable[bytes]) -> tuple[str, dict[str, Any]]:
        """Logs each line at its level, except those of the error. Returns the error's text and its details."""
        error = []
        details = {}
        level = logging.ERROR
        for raw_line in stderr:
            line = raw_line.decode(errors="backslashreplace").rstrip("\n")
            label, _, rest = line.partition(": ")
            if label == "details":
                details = json.loads(rest)
                continue
            if label in LOG_LEVELS:
                level, line = LOG_LEVELS[label], rest
            elif not line.startswith(" "):
                # A hint, or output from outside the binary's logger, such as an error of the dynamic loader.
                level = logging.ERROR
            if level == logging.ERROR:
                error.append(line)
            else:
                self._log.log(level, "%s", line)
        return "\n    ".join(line.removeprefix("    ") for line in error), details


def _terminate_and_wait(child: "subprocess.Popen[bytes]") -> None:
    """Stops the binary after a timeout or an interrupt, so that it cannot run concurrently with its retry."""
    child.terminate()
    try:
        child.wait(TERMINATION_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        child.kill()


def serialize_params(keys: Mapping[str, Any]) -> str:
    """Serializes a job's keys as the JSON that `--params` takes."""
    if keys.get("dest") == "-":
        raise TableFileValidationError("dest cannot be - here; tablefile_cli.read returns the rows")
    keys = {key: _expand_dotted_keys(value) if key in OVERRIDE_KEYS else value for key, value in keys.items()}
    return "{" + ",".join(f"{json.dumps(key)}:{serialize_value(key, value)}" for key, value in keys.items()) + "}"


def _expand_dotted_keys(overrides: object) -> object:
    """Expands dots in top-level keys, as `--source-set` does. Nested keys may be column names, and are not split."""
    if not isinstance(overrides, Mapping):
        return overrides
    nested: object = {}
    for key, value in overrides.items():
        for name in reversed(str(key).split(".")):
            value = {name: value}
        nested = _merge_mappings(nested, value)
    return nested


def _merge_mappings(base: object, override: object) -> object:
    if isinstance(base, Mapping) and isinstance(override, Mapping):
        return {**base, **{key: _merge_mappings(base.get(key), value) for key, value in override.items()}}
    return override


def serialize_value(key: str, value: object) -> str:
    try:
        text = json.dumps(value, default=_to_json_value, allow_nan=False, separators=(",", ":"))
        json.loads(text, parse_int=_check_integer_range)
    except (TypeError, ValueError) as error:
        raise TableFileValidationError(f"{key} cannot be used: {error}") from None
    return text


def _check_integer_range(digits: str) -> None:
    """The binary's JSON parser would round an integer of over 64 bits to a float."""
    if not -(2**63) <= int(digits) < 2**64:
        raise ValueError("an integer needs over 64 bits; pass it as a string, and cast it in SQL")


def _to_json_value(value: object) -> object:
    if isinstance(value, os.PathLike):
        # An object-store path includes its scheme only in str().
        return str(value) if "://" in str(value) else os.fspath(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    # Airflow passes the results of mapped tasks as a lazy sequence.
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"a value of type {type(value).__name__} is not JSON serializable")
