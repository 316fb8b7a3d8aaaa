"""`DuckLakeHook`, with the arguments of airflow-provider-ducklake's hook."""

import base64
import calendar
import datetime
import decimal
import itertools
import os
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

from airflow.providers.common.sql.hooks.sql import DbApiHook

from _tablefile_launcher import get_binary_path

from ..dataframes import get_stream_reader
from ..errors import TableFileValidationError
from ..memory_file import create_memory_file
from ..process import BinaryProcess, ProcessResult, serialize_params
from ..provider_info import EXTRA_LABELS, RELABELED_FIELDS, SECRET_EXTRAS
from ..results import build_action_result
from . import connections

if TYPE_CHECKING:
    import duckdb

Parameters = Iterable[Any] | Mapping[str, Any] | None

EPOCH_ORDINAL = datetime.date(1970, 1, 1).toordinal()
MAX_DECIMAL_WIDTH = 38


class ResultCursor:
    """The finished result of one statement, as the cursor that a handler of `DbApiHook.run` reads."""

    def __init__(self, result: Mapping[str, Any]) -> None:
        self.description = [(name, None, None, None, None, None, None) for name in result["columns"]] or None
        self.rowcount = -1 if result["affected_rows"] is None else result["affected_rows"]
        self._rows = iter(result["rows"])

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchmany(self, size: int = 1) -> list[Any]:
        return list(itertools.islice(self._rows, size))

    def fetchall(self) -> list[Any]:
        return list(self._rows)


class DuckLakeHook(DbApiHook):
    """Runs SQL on the lake of a `ducklake` connection. Only `get_conn` needs the package `duckdb`.

    The resource limits override the connection's extras of the same names.
    """

    conn_name_attr = "ducklake_conn_id"
    default_conn_name = "ducklake_default"
    conn_type = "ducklake"
    hook_name = "DuckLake"
    placeholder = "?"

    def __init__(
        self,
        ducklake_conn_id: str = default_conn_name,
        *,
        threads: int | str | None = None,
        memory_limit: str | None = None,
        memory_plan: str | None = None,
        max_temp_directory_size: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(ducklake_conn_id=ducklake_conn_id, **kwargs)
        limits = {
            "threads": threads,
            "memory_limit": memory_limit,
            "memory_plan": memory_plan,
            "max_temp_directory_size": max_temp_directory_size,
        }
        self._extra_overrides = {key: value for key, value in limits.items() if value is not None}

    def run(
        self,
        sql: str | Iterable[str],
        autocommit: bool = False,
        parameters: Parameters = None,
        handler: Callable[[Any], Any] | None = None,
        split_statements: bool = False,
        return_last: bool = True,
    ) -> Any:
        """Works like `DbApiHook.run`, in one session. Each statement commits, unless it is between BEGIN and COMMIT."""
        is_single_result = isinstance(sql, str) and (return_last or not split_statements)
        request = {
            "statements": [sql] if isinstance(sql, str) else list(sql),
            "split_statements": bool(split_statements),
            "params": _encode_parameters(parameters),
        }
        response = self._run_binary(["airflow", "run-ducklake", self.ducklake_conn_id], request)
        cursors = [ResultCursor(build_action_result(result)) for result in response.parse_result()["results"]]
        if is_single_result:
            cursors = cursors[-1:]
        self.descriptions = [cursor.description for cursor in cursors]
        if handler is None:
            return None
        results = [handler(cursor) for cursor in cursors]
        return results[0] if is_single_result else results

    def get_df(self, sql: str, parameters: Parameters = None, *, df_type: str = "pandas") -> Any:
        """The rows of a query as a `"pandas"`, `"polars"` or `"arrow"` table."""
        read_stream = get_stream_reader(df_type)
        keys = {
            "config": {"actions": {"query": {"kind": "ducklake_query", "conn_id": self.ducklake_conn_id, "query": ""}}},
            # Unlike the job's own values, these are not templates.
            "action_set": {"query": sql, **({"params": _encode_parameters(parameters)} if parameters else {})},
        }
        with create_memory_file() as stream:
            self._run_binary(
                ["action", "--output-format", "arrow", "--params", "-"], keys, stream
            ).raise_for_exit_code()
            return read_stream(stream)

    def get_pandas_df(self, sql: str, parameters: Parameters = None) -> Any:
        return self.get_df(sql, parameters)

    def get_conn(self) -> "duckdb.DuckDBPyConnection":
        """A DuckDB connection whose default database is the lake. The caller closes it."""
        try:
            import duckdb
        except ImportError as error:
            raise ImportError("get_conn needs duckdb: pip install duckdb, or use run, get_records or get_df") from error
        response = self._run_binary(["airflow", "connect-ducklake", self.ducklake_conn_id], {})
        statements = response.parse_result()["statements"]
        connection = duckdb.connect()
        try:
            for statement in statements:
                connection.execute(statement)
        except BaseException:
            connection.close()
            raise
        return connection

    def get_cursor(self) -> "duckdb.DuckDBPyConnection":
        # DuckDB's cursor() opens another connection, whose default database is not the lake.
        return self.get_conn()

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        """Airflow before 3.2 builds the connection form from this and `get_connection_form_widgets`."""
        return {"hidden_fields": [], "relabeling": RELABELED_FIELDS}

    @classmethod
    def get_connection_form_widgets(cls) -> dict[str, Any]:
        from flask_appbuilder.fieldwidgets import BS3PasswordFieldWidget, BS3TextFieldWidget
        from wtforms import PasswordField, StringField

        return {
            key: PasswordField(label, widget=BS3PasswordFieldWidget())
            if key in SECRET_EXTRAS
            else StringField(label, widget=BS3TextFieldWidget())
            for key, label in EXTRA_LABELS.items()
        }

    def _run_binary(
        self, arguments: list[str], keys: Mapping[str, Any], stdout: BinaryIO | None = None
    ) -> ProcessResult:
        variables = connections.export_connection(self.ducklake_conn_id, self._extra_overrides)
        if not variables:
            raise connections.create_missing_connection_error("ducklake_conn_id", self.ducklake_conn_id)
        with create_memory_file(serialize_params(keys).encode()) as stdin:
            command = [get_binary_path(), *arguments]
            return BinaryProcess(self.log).run_with_files(command, stdin, stdout, {**os.environ, **variables})


def _encode_parameters(parameters: Parameters) -> Any:
    if isinstance(parameters, Mapping):
        return {name: _encode_value(value) for name, value in parameters.items()}
    return None if parameters is None else [_encode_value(value) for value in parameters]


def _encode_value(value: object) -> object:
    """The JSON that the binary binds with the type of `value`. A time with an offset is bound as that time in UTC."""
    if isinstance(value, datetime.datetime):
        seconds = calendar.timegm(value.utctimetuple())
        return {"$timestamp": seconds * 1_000_000 + value.microsecond}
    if isinstance(value, datetime.date):
        return {"$date": value.toordinal() - EPOCH_ORDINAL}
    if isinstance(value, decimal.Decimal):
        integer, _, fraction = f"{value:f}".partition(".")
        if not value.is_finite() or len(integer.lstrip("-0") + fraction) > MAX_DECIMAL_WIDTH:
            raise TableFileValidationError(f"a Decimal in parameters must have at most {MAX_DECIMAL_WIDTH} digits")
        return {"$decimal": [integer + fraction, len(fraction)]}
    if isinstance(value, bytes):
        return {"$blob": base64.b64encode(value).decode()}
    return str(value) if isinstance(value, datetime.time | uuid.UUID) else value
