"""Runs one subcommand for a function of the API: its keys, its input in memory, and Airflow's connections."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, BinaryIO

from _tablefile_launcher import get_binary_path

from .errors import TableFileValidationError
from .memory_file import create_memory_file, format_descriptor_path
from .process import LOG, BinaryProcess, ProcessResult, serialize_params

_COPY_CHUNK_SIZE = 1 << 20
_BYTE_ORDER_MARK = "\ufeff"


def run_subcommand(arguments: list[str], keys: Mapping[str, Any], stdout: BinaryIO | None = None) -> ProcessResult:
    """A key that is `None` is not set. If `stdout` is given, the output is written there and is not returned."""
    keys = {key: value for key, value in keys.items() if value is not None}
    with contextlib.ExitStack() as files:
        stdin = files.enter_context(create_memory_file())
        if _is_content(keys.get("inputs")):
            keys = {**_name_content(keys["inputs"]), **keys, "inputs": _copy_content(keys["inputs"], stdin)}
        elif "inputs" in keys:
            keys["inputs"] = _normalize_paths(keys["inputs"])
            if keys["inputs"] == [] and not keys.keys() & {"glob", "input_paths"}:
                # To the binary, empty `inputs` are not set, whereas empty `input_paths` are a source with no files.
                keys["input_paths"] = keys.pop("inputs")
        keys, connections = _export_airflow_connections(keys, is_load=arguments == ["load"])
        params = files.enter_context(create_memory_file(serialize_params(keys).encode()))
        command = [get_binary_path(), *arguments, "--params", format_descriptor_path(params)]
        env = {**os.environ, **connections}
        return BinaryProcess().run_with_files(command, stdin, stdout, env, inherited_files=[params])


def _is_content(value: object) -> bool:
    return isinstance(value, bytes | bytearray | memoryview) or (
        hasattr(value, "read") and not isinstance(value, os.PathLike)
    )


def _name_content(content: object) -> dict[str, str]:
    name = getattr(content, "name", None)
    return {"stdin_name": name} if isinstance(name, str) and name else {}


def _copy_content(content: Any, stdin: BinaryIO) -> str:
    """Copies bytes, or the rest of a file object, to `stdin`. Returns the input that names it."""
    if hasattr(content, "read"):
        stdin.writelines(_read_chunks(content))
    else:
        stdin.write(content)
    stdin.seek(0)
    return "-"


def _read_chunks(file: Any) -> Iterator[bytes]:
    chunk = file.read(_COPY_CHUNK_SIZE)
    if not chunk and getattr(file, "seekable", bool)() and file.tell() > 0:
        # As an empty input, it would replace the destination with no rows.
        raise TableFileValidationError("inputs is a file object whose position is at its end; call seek(0) first")
    if chunk and isinstance(chunk, str):
        # The text is already decoded. A byte order mark overrides the `encoding` of a job, a contract or read_options.
        chunk = _BYTE_ORDER_MARK + chunk.removeprefix(_BYTE_ORDER_MARK)
    while chunk:
        yield chunk.encode() if isinstance(chunk, str) else chunk
        chunk = file.read(_COPY_CHUNK_SIZE)


def _normalize_paths(inputs: object) -> object:
    if isinstance(inputs, str | os.PathLike | Mapping) or not isinstance(inputs, Iterable):
        return inputs
    # A set's order changes from one process to the next.
    paths = sorted(inputs, key=str) if isinstance(inputs, Set) else list(inputs)
    if any(map(_is_content, paths)):
        raise TableFileValidationError("inputs must be paths, or else one bytes object or file object, not in a list")
    return paths


def _export_airflow_connections(keys: dict[str, Any], is_load: bool) -> tuple[dict[str, Any], dict[str, str]]:
    """In a process that has imported Airflow, returns the keys to run with and the variables of their connections."""
    if "airflow" not in sys.modules:
        return keys, {}
    conn_ids = set(_find_connection_ids(keys)) | set(_list_job_file_connection_ids(keys, is_load))
    if not conn_ids:
        return keys, {}
    from .airflow.connections import export_connection

    variables = {}
    for conn_id in conn_ids:
        exported = export_connection(conn_id)
        variables.update(exported)
        if not exported and conn_id == keys.get("aws_conn_id") == "aws_default":
            # Deployments with an IAM role name this connection without defining it.
            keys = {key: value for key, value in keys.items() if key != "aws_conn_id"}
    return keys, variables


def _find_connection_ids(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, member in value.items():
            if isinstance(member, str) and str(key).endswith("conn_id"):
                yield member
            # These hold data, which must not select a secret to export.
            elif key not in ("params", "vars"):
                yield from _find_connection_ids(member)


def _list_job_file_connection_ids(keys: Mapping[str, Any], is_load: bool) -> list[str]:
    if not isinstance(keys.get("config"), str | os.PathLike):
        return []
    # A load's entries may be valid only with their overrides. `validate` takes no keys of the other subcommands.
    validation_keys = keys if is_load else {key: keys[key] for key in ("config", "vars", "logical_date") if key in keys}
    command = [get_binary_path(), "validate", "--params", "-", "--json", "--log-level", "error"]
    result = BinaryProcess().run_command(command, serialize_params(validation_keys))
    if result.exit_code != 0:
        LOG.warning("the job file's connections are not known: %s", result.error)
        return []
    return list(result.parse_result()["conn_ids"])
