"""What a job reads and writes, as Assets (Datasets in Airflow 2) and for OpenLineage."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from .compat import Asset

TEMPLATE_START_PATTERN = re.compile(r"\{[{%#]")
WILDCARD_PATTERN = re.compile(r"[*?\[]")
# Partition directories change from run to run; the dataset is their parent directory.
PARTITION_PATTERN = re.compile(r"/[^/=]+=.*", re.DOTALL)
FILE_SCHEMES = ("s3", "gs", "az", "abfss", "http", "https")


class DatasetId(NamedTuple):
    """A store and a directory in it, or a database and a table. Neither includes credentials."""

    namespace: str
    name: str

    @classmethod
    def from_location(cls, location: object, *, is_file: bool = False) -> "DatasetId | None":
        """The part of a location that is the same in every run, if it has one."""
        if not isinstance(location, str):
            return None
        static_prefix, *templated = TEMPLATE_START_PATTERN.split(location, maxsplit=1)
        if static_prefix.startswith(("http://", "https://")):
            static_prefix = re.split("[?#]", static_prefix)[0]
        if templated or is_file:
            static_prefix = static_prefix.rpartition("/")[0]
        if static_prefix.startswith("/"):
            return cls("file", PARTITION_PATTERN.sub("", static_prefix).rstrip("/") or "/")
        scheme, _, rest = static_prefix.partition("://")
        host, slash, path = rest.partition("/")
        if scheme != "abfss":
            host = host.rpartition("@")[2]
        if scheme not in FILE_SCHEMES or not host:
            return None
        return cls(f"{scheme}://{host}", PARTITION_PATTERN.sub("", slash + path).strip("/") or "/")

    def to_asset(self) -> Asset:
        namespace = "file://" if self.namespace == "file" else self.namespace
        return Asset(quote(f"{namespace}/{self.name.lstrip('/')}", safe="/:@"))


def find_input_datasets(keys: Mapping[str, Any]) -> list[DatasetId]:
    if globs := keys.get("glob"):
        patterns = globs if isinstance(globs, list | tuple) else [globs]
        return _find_parent_datasets(
            WILDCARD_PATTERN.split(pattern)[0] for pattern in patterns if isinstance(pattern, str)
        )
    paths = keys.get("input_paths")
    if isinstance(paths, list | tuple):
        return _find_parent_datasets(paths)
    return _deduplicate_datasets([DatasetId.from_location(paths)])


def find_output_datasets(keys: Mapping[str, Any]) -> list[DatasetId]:
    bucket = keys.get("dest_bucket")
    prefix = keys.get("dest_prefix")
    if isinstance(bucket, str) and isinstance(prefix, str):
        return _deduplicate_datasets(
            [DatasetId.from_location(f"s3://{bucket}/" + re.sub("/+", "/", prefix).strip("/"))]
        )
    if keys.get("dest_file"):
        return _find_parent_datasets([keys["dest_file"]])
    return [] if keys.get("table") else _deduplicate_datasets([DatasetId.from_location(keys.get("dest"))])


def build_planned_lineage(keys: Mapping[str, Any]) -> Any:
    """The lineage of a job that has not run yet."""
    return _build_operator_lineage(find_input_datasets(keys), find_output_datasets(keys))


def build_result_lineage(result: Mapping[str, Any], dest: object = None) -> Any:
    """The lineage of a finished job, which is also known for a job file."""
    partitions = [] if result.get("dry_run") else result.get("partitions", [])
    datasets = _find_parent_datasets(partition.get("path") for partition in partitions)
    if "table" in result and not result.get("dry_run"):
        url = urlsplit(dest if isinstance(dest, str) else "")
        server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}" if url.netloc else "tablefile"
        datasets = [DatasetId(server, result["table"])]
    return _build_operator_lineage(_find_parent_datasets(result.get("source_files", [])), datasets)


def _find_parent_datasets(files: Iterable[object]) -> list[DatasetId]:
    return _deduplicate_datasets(DatasetId.from_location(file, is_file=True) for file in files)


def _deduplicate_datasets(datasets: Iterable[DatasetId | None]) -> list[DatasetId]:
    return list(dict.fromkeys(dataset for dataset in datasets if dataset))


def _build_operator_lineage(inputs: list[DatasetId], outputs: list[DatasetId]) -> Any:
    # Only the OpenLineage provider calls this, so it is installed.
    from airflow.providers.openlineage.extractors import OperatorLineage

    try:
        from openlineage.client.event_v2 import Dataset
    except ImportError:
        from openlineage.client.run import Dataset

    return OperatorLineage(
        inputs=[Dataset(*dataset) for dataset in inputs], outputs=[Dataset(*dataset) for dataset in outputs]
    )
