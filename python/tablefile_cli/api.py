"""Jobs as function calls. Each keyword is a key of the binary's `--params`, and the binary checks them all."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, Literal, overload

from .dataframes import get_stream_reader
from .errors import TableFileValidationError
from .memory_file import create_memory_file
from .results import ActionResult, RunResult, build_action_result
from .subcommand import run_subcommand

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

Path = str | os.PathLike[str]
Inputs = Path | Iterable[Path] | bytes | bytearray | memoryview | IO[bytes] | IO[str] | None
Job = Path | Mapping[str, Any]
TableType = Literal["pandas", "polars", "arrow"]

# With state or purge, rows that were only read would be recorded as loaded.
_WRITE_ONLY_KEYS = {"dest", "dest_file", "output_format", "partition_by", "dry_run", "state", "purge"}


def load(inputs: Inputs = None, **keys: Any) -> RunResult:
    """Runs `tablefile load` on paths, bytes or a file object, and returns its result. `None` means "not set"."""
    return RunResult(run_subcommand(["load"], {"inputs": inputs, **keys}).parse_result())


@overload
def read(inputs: Inputs = None, *, into: Literal["pandas"] = "pandas", **keys: Any) -> "pandas.DataFrame": ...
@overload
def read(inputs: Inputs = None, *, into: Literal["polars"], **keys: Any) -> "polars.DataFrame": ...
@overload
def read(inputs: Inputs = None, *, into: Literal["arrow"], **keys: Any) -> "pyarrow.Table": ...
def read(inputs: Inputs = None, *, into: TableType = "pandas", **keys: Any) -> Any:
    """Returns the rows that `load` would write, in the query's order. With `config`, the job's targets are ignored."""
    if write_keys := sorted(keys.keys() & _WRITE_ONLY_KEYS):
        raise TableFileValidationError(f"{write_keys[0]} does not apply to read, which publishes nothing")
    return _read_table(["load", "--dest", "-"], {"inputs": inputs, **keys}, into)


def inspect(inputs: Inputs = None, **keys: Any) -> dict[str, Any]:
    """Returns the report of `tablefile inspect --json`. A file that cannot be read has the key `error` in it."""
    result = run_subcommand(["inspect", "--json"], {"inputs": inputs, **keys})
    if not result.stdout:
        result.raise_for_exit_code()
    report: dict[str, Any] = json.loads(result.stdout)
    return report


def init(inputs: Inputs = None, *, out: Path | None = None, force: bool = False, **keys: Any) -> str:
    """Returns the contract of sample files as YAML, which `contract=` accepts. With `out`, also writes it there."""
    flags = [] if out is None else [f"--out={os.path.abspath(out)}"]
    result = run_subcommand(["init", *flags, *(["--force"] if force else [])], {"inputs": inputs, **keys})
    result.raise_for_exit_code()
    if out is None:
        return result.stdout.decode()
    with open(out, encoding="utf-8") as file:
        return file.read()


def run_job(
    config: Job,
    *,
    source_name: str | None = None,
    target_name: str | None = None,
    transform_names: Sequence[str] | None = None,
    source_overrides: Mapping[str, Any] | None = None,
    target_overrides: Mapping[str, Any] | None = None,
    **keys: Any,
) -> RunResult:
    """Loads one source of a job into one of its targets. `config` is a job file's path, or its content as a dict."""
    selection = {"config": config, "source": source_name, "target": target_name, "transform": transform_names}
    return load(**{**selection, **keys}, source_overrides=source_overrides, target_overrides=target_overrides)


@overload
def run_action(
    config: Job,
    *,
    action_name: str | None = None,
    action_overrides: Mapping[str, Any] | None = None,
    all_rows: bool = False,
    into: None = None,
    **keys: Any,
) -> ActionResult: ...
@overload
def run_action(config: Job, *, into: TableType, **keys: Any) -> Any: ...
def run_action(
    config: Job,
    *,
    action_name: str | None = None,
    action_overrides: Mapping[str, Any] | None = None,
    all_rows: bool = False,
    into: TableType | None = None,
    **keys: Any,
) -> Any:
    """Runs one action of a job.

    The result has the first 20 rows as strings, or with `all_rows` every row as a tuple of Python values. With `into`,
    every row is returned as a table of that type, in place of the result.
    """
    keys = {"config": config, "action": action_name, "action_overrides": action_overrides, **keys}
    if into is not None:
        return _read_table(["action"], keys, into)
    return build_action_result(run_subcommand(["action"], {**keys, "all_rows": all_rows}).parse_result())


def _read_table(arguments: list[str], keys: Mapping[str, Any], into: TableType) -> Any:
    read_stream = get_stream_reader(into)
    with create_memory_file() as stream:
        run_subcommand([*arguments, "--output-format", "arrow"], keys, stream).raise_for_exit_code()
        return read_stream(stream)
