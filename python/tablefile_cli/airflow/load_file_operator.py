"""`load_file`, with the arguments of Astro SDK's function of that name."""

import copy
import dataclasses
import hashlib
import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

from ..errors import TableFileValidationError
from . import assets, connections, lineage
from .base_operator import JOB_KEYS
from .compat import Asset, XComArg, get_unique_task_id
from .operators import TableFileOperator
from .references import DataFrameReference, File, FileType, Table

DEFAULT_CONN_ID_BY_SCHEME = {"s3": "aws_default", "gs": "google_cloud_default"}
NDJSON_SUFFIXES = (".ndjson", ".jsonl")
# Short enough for every database, with the prefix.
NAME_DIGEST_LENGTH = 24


class LoadFileOperator(TableFileOperator):
    """Loads `input_file` into `output_table`, and pushes that table. With no table it pushes a `DataFrameReference`.

    It also takes the arguments of `TableFileOperator` that name neither an input nor a destination.
    """

    template_fields: Sequence[str] = (*TableFileOperator.template_fields, "input_file", "output_table")

    _job_keys: Mapping[str, Any] = {}

    def __init__(
        self,
        *,
        input_file: File,
        output_table: Table | None = None,
        if_exists: str = "replace",
        columns_names_capitalization: str | None = None,
        ndjson_normalize_sep: str | None = None,
        use_native_support: bool = True,
        native_support_kwargs: Mapping[str, Any] | None = None,
        enable_native_fallback: bool = False,
        **kwargs: Any,
    ) -> None:
        # An explicit None overrides default_args that are meant for other tasks.
        super().__init__(**{**dict.fromkeys((*JOB_KEYS, "options")), **kwargs})
        # Airflow renders nested fields in place, and other tasks may have the same objects.
        self.input_file = input_file if isinstance(input_file, XComArg) else copy.copy(input_file)
        self.output_table = output_table if isinstance(output_table, XComArg) else copy.deepcopy(output_table)
        self.if_exists = if_exists
        self.columns_names_capitalization = columns_names_capitalization
        self.ndjson_normalize_sep = ndjson_normalize_sep
        self.use_native_support = use_native_support
        self.native_support_kwargs = native_support_kwargs
        self.enable_native_fallback = enable_native_fallback
        self._declare_assets(_find_file_assets(input_file), _find_table_assets(output_table))

    def execute(self, context: Any) -> Any:
        if isinstance(self.output_table, Table) and not self.output_table.name:
            self.output_table = dataclasses.replace(self.output_table, name=_generate_table_name(context["ti"]))
        result = super().execute(context)
        if self.output_table is not None:
            return self.output_table
        keys = dict(self._job_keys)
        # The next task must not see files that arrive later. The result omits the query of a URL.
        if not self.input_file.path.startswith(("http://", "https://")):
            keys.pop("glob", None)
            keys["input_paths"] = result["source_files"]
        return DataFrameReference(keys, result["rows"]["written"])

    def _collect_set_keys(self) -> dict[str, Any]:
        keys = {**self._build_file_keys(), **self._build_table_keys()}
        return {**{key: value for key, value in keys.items() if value is not None}, **super()._collect_set_keys()}

    def _build_job_keys(self, context: Any) -> dict[str, Any]:
        keys = super()._build_job_keys(context)
        conn_id = DEFAULT_CONN_ID_BY_SCHEME.get(self.input_file.path.partition("://")[0])
        if (
            conn_id
            and keys.keys().isdisjoint(["input_conn_id", "aws_conn_id"])
            and connections.export_connection(conn_id)
        ):
            keys["input_conn_id"] = conn_id
        self._job_keys = keys
        if self.output_table is not None:
            return keys
        # A dry run validates every value, and writes nothing.
        return {**keys, "dest_file": os.path.join(tempfile.gettempdir(), "unused.parquet"), "dry_run": True}

    def _build_file_keys(self) -> dict[str, Any]:
        file = self.input_file
        if not isinstance(file, File) or not isinstance(file.path, str):
            raise TableFileValidationError("input_file must be a File, whose path is a string")
        is_ndjson = file.filetype == FileType.NDJSON if file.filetype else file.path.endswith(NDJSON_SUFFIXES)
        return {
            **({"glob": file.path} if _is_glob(file.path) else {"input_paths": file.path}),
            "match_key_prefix": "://" in file.path,
            "input_conn_id": file.conn_id,
            "input_format": file.filetype.value if isinstance(file.filetype, FileType) else file.filetype,
            "columns_names_capitalization": self.columns_names_capitalization,
            "ndjson_normalize_sep": self.ndjson_normalize_sep or ("_" if is_ndjson else None),
        }

    def _build_table_keys(self) -> dict[str, Any]:
        table = self.output_table
        if table is None:
            return {}
        if not isinstance(table, Table) or not table.conn_id:
            raise TableFileValidationError("output_table must be a Table that has a conn_id")
        return {
            "table": table.qualified_name,
            "dest_conn_id": table.conn_id,
            "columns": table.columns or None,
            "if_exists": self.if_exists if self.mode is None else None,
            "use_native_support": self.use_native_support,
            "native_support_kwargs": self.native_support_kwargs,
            "enable_native_fallback": self.enable_native_fallback,
        }


def load_file(input_file: File, output_table: Table | None = None, task_id: str | None = None, **kwargs: Any) -> Any:
    """Adds a `LoadFileOperator` to the DAG, and returns its output. `kwargs` are that operator's other arguments."""
    task_id = task_id or get_unique_task_id("load_file", kwargs.get("dag"), kwargs.get("task_group"))
    return LoadFileOperator(task_id=task_id, input_file=input_file, output_table=output_table, **kwargs).output


def _generate_table_name(task_instance: Any) -> str:
    """A name that differs for each task instance, and that its retries share."""
    identity = (task_instance.dag_id, task_instance.task_id, task_instance.run_id, task_instance.map_index)
    return "tmp_" + hashlib.sha256(repr(identity).encode()).hexdigest()[:NAME_DIGEST_LENGTH]


def _is_glob(path: str) -> bool:
    if "://" in path:
        return "*" in path and not path.startswith(("http://", "https://"))
    return lineage.WILDCARD_PATTERN.search(path) is not None and not os.path.exists(path)


def _find_file_assets(file: object) -> list[Asset]:
    if not isinstance(file, File) or not isinstance(file.path, str):
        return []
    keys = {"glob" if _is_glob(file.path) else "input_paths": file.path}
    return [dataset.to_asset() for dataset in lineage.find_input_datasets(keys)]


def _find_table_assets(table: object) -> list[Asset]:
    if (
        not isinstance(table, Table)
        or not table.name
        or not assets.find_table_dataset(table.conn_id, table.qualified_name)
    ):
        return []
    # DAGs that Astro SDK's loads trigger are scheduled on this URI.
    parts = {"table": table.name, "schema": table.metadata.schema, "database": table.metadata.database}
    query = urlencode({key: value for key, value in parts.items() if value})
    return [table.asset, Asset(f"astro://{table.conn_id}@?{query}")]
