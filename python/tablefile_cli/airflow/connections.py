"""Airflow's connections, from whichever backend, as the environment variables that the binary reads."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..errors import TableFileValidationError
from ..process import OVERRIDE_KEYS, ProcessResult
from .compat import AirflowNotFoundException, BaseHook
from .failures import MISSING_CONNECTION_KIND

CONNECTION_ID_KEYS = ("aws_conn_id", "input_conn_id", "dest_conn_id", "staging_conn_id")
MISSING_CONNECTION_MESSAGE = "but Airflow has no such connection"
CONNECTION_FIELDS = ("conn_type", "host", "login", "password", "schema", "port", "extra")


def export_connection(conn_id: str, extra_overrides: Mapping[str, Any] | None = None) -> dict[str, str]:
    """The variable for one connection, or an empty dict if Airflow has no connection `conn_id`."""
    try:
        connection = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        return {}
    fields = {name: value for name in CONNECTION_FIELDS if (value := getattr(connection, name)) is not None}
    if extra_overrides:
        fields["extra"] = {**connection.extra_dejson, **extra_overrides}
    return {_format_variable_name(conn_id): json.dumps(fields)}


def resolve_connections(keys: Mapping[str, Any], log: logging.Logger) -> tuple[dict[str, Any], dict[str, str]]:
    """The keys to run with, and the variables for the connections that they name."""
    keys = dict(keys)
    variables = {}
    for key, conn_id in list(_find_connection_ids(keys)):
        exported = export_connection(conn_id)
        if not exported and (key, conn_id) == ("aws_conn_id", "aws_default"):
            # Deployments with an IAM role name this connection without defining it. Any other id is a typo.
            log.info("Airflow has no connection 'aws_default', so the AWS default chain applies")
            del keys[key]
        elif not exported:
            raise create_missing_connection_error(key, conn_id)
        variables.update(exported)
    return keys, variables


def create_missing_connection_error(key: str, conn_id: str) -> TableFileValidationError:
    error = TableFileValidationError(f"{key} is {conn_id!r}, {MISSING_CONNECTION_MESSAGE}")
    error.kind = MISSING_CONNECTION_KIND
    return error


def rewrite_missing_connection_error(result: ProcessResult, missing_conn_ids: Iterable[str]) -> ProcessResult:
    """The binary advises passing a connection's variable, which cannot help if Airflow has no such connection."""
    for conn_id in missing_conn_ids:
        prefix, separator, _ = result.error.partition(f"but {_format_variable_name(conn_id)} is not set")
        if separator:
            details = {**result.error_details, "kind": MISSING_CONNECTION_KIND, "hint": None}
            return result._replace(error=prefix + MISSING_CONNECTION_MESSAGE, error_details=details)
    return result


def _format_variable_name(conn_id: str) -> str:
    return f"AIRFLOW_CONN_{conn_id.upper()}"


def _find_connection_ids(keys: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield from ((key, keys[key]) for key in CONNECTION_ID_KEYS if isinstance(keys.get(key), str))
    for key in OVERRIDE_KEYS:
        yield from _find_override_connection_ids(key, keys.get(key))


def _find_override_connection_ids(path: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _find_override_connection_ids(f"{path}.{key}", inner)
    elif isinstance(value, str) and path.endswith("conn_id"):
        yield path, value
