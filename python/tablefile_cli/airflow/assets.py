"""The assets (datasets in Airflow 2) that a job updates, and the events that it sends for them."""

import logging
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from _tablefile_launcher import get_binary_path

from ..errors import TableFileBaseError
from ..process import BinaryProcess, serialize_params
from .compat import Asset
from .lineage import TEMPLATE_START_PATTERN, DatasetId, find_output_datasets

LOG = logging.getLogger(__name__)
DESTINATION_KEYS = ("dest", "dest_file", "dest_bucket")
# The keys that decide which targets of a job file a run writes.
TARGET_KEYS = ("source", "target", "target_set", "table", "dest_conn_id", "dest_prefix", "vars")
DATABASE_FILE_PATTERN = re.compile(r"\w+:(?:sqlite:|duckdb:)?([^?=@]+)(?:\?.*)?", re.DOTALL)


def find_table_dataset(database: object, table: object) -> DatasetId | None:
    """The id of `table` in `database`, a connection's id or an address, if neither is a template."""
    if not isinstance(database, str) or not isinstance(table, str) or TEMPLATE_START_PATTERN.search(database + table):
        return None
    return DatasetId(f"tablefile://{database.rstrip('/')}", table)


def find_outlets(keys: Mapping[str, Any]) -> list[DatasetId]:
    """The assets of the destination that `keys` name."""
    datasets: list[DatasetId | None] = [*find_output_datasets(keys)]
    if keys.get("table"):
        database = keys.get("database") or keys.get("dest_conn_id") or _parse_address(keys.get("dest"))
        datasets = [find_table_dataset(database, keys["table"])]
    elif isinstance(file := keys.get("dest_file"), str):
        # A file in the root of a bucket says nothing about the rest of that bucket.
        datasets = [directory for directory in datasets if directory and directory.name != "/"]
        if not TEMPLATE_START_PATTERN.search(file):
            datasets.append(DatasetId.from_location(file))
    return list(dict.fromkeys(dataset for dataset in datasets if dataset))


def find_job_file_outlets(path: str, keys: Mapping[str, Any]) -> dict[str, list[DatasetId]]:
    """The assets of each target that a load of the job file at `path` writes, by the target's name."""
    params = {"config": path, **{key: keys[key] for key in TARGET_KEYS if keys.get(key) is not None}}
    try:
        command = [get_binary_path(), "airflow", "list-targets"]
        targets = BinaryProcess(LOG).run_command(command, serialize_params(params)).parse_result()["targets"]
    except TableFileBaseError as error:
        # The DAG must still parse: its templates, or the worker's variables, may complete the job.
        LOG.info("the task gets no outlets from %s: %s", path, error)
        return {}
    # A slice of a variable that only a run has, such as data_interval_start[:10], renders as an empty list.
    return {
        name: find_outlets({key: value.replace("[]", "{{ }}") for key, value in target.items()})
        for name, target in targets.items()
    }


def describe_changes(result: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The extra of an asset event: the partitions of a load's result whose rows have changed."""
    unchanged_paths = {partition["path"] for partition in result.get("unchanged_partitions", [])}
    partitions = result.get("partitions", [])
    # A table that is replaced with no rows has no partitions.
    emptied = [] if partitions else result.get("replaced_partitions", [])
    return {
        "partitions": [partition for partition in partitions if partition["path"] not in unchanged_paths],
        "deleted_partitions": [*result.get("deleted_partitions", []), *emptied],
    }


def set_event_extras(context: Any, outlets: Iterable[object], result: Mapping[str, Any]) -> None:
    """Adds the changes of `result` to the events of `outlets`. Before Airflow 2.10, an event has no extra."""
    events = context.get("outlet_events")
    for outlet in outlets:
        if events is not None and isinstance(outlet, Asset):
            events[outlet].extra.update(describe_changes(result))


def _parse_address(url: object) -> str | None:
    """The host, port and path of a database's URL, or the path of its file. It has no credentials."""
    if not isinstance(url, str):
        return None
    if "://" not in url.partition("?")[0]:
        match = DATABASE_FILE_PATTERN.fullmatch(url)
        return match[1] if match else None
    try:
        parts = urlsplit(url)
        port = f":{parts.port}" if parts.port else ""
    except ValueError:
        return None
    return f"{parts.hostname}{port}{parts.path}" if parts.hostname and "@" not in parts.path else None
