"""Tabsdata's `AzureBlobSrc` as a source of a job. Its arguments are keys of a source, which the binary converts."""

import dataclasses
import datetime
import enum
from collections.abc import Mapping, Sequence
from typing import Any

from .api import TableType, read
from .errors import TableFileValidationError
from .subcommand import run_subcommand

AzureBlobValidateException = TableFileValidationError


class SrcFileFormat(str, enum.Enum):
    AUTO = "AUTO"
    CSV = "CSV"
    JSON = "JSON"
    AVRO = "AVRO"
    PARQUET = "PARQUET"
    LOG = "LOG"
    EXCEL = "EXCEL"


@dataclasses.dataclass
class AzureBlobSrc:
    """Files of which each path gives one table. The tables have the column `@td.file.path`."""

    paths: Sequence[str]
    format: SrcFileFormat = SrcFileFormat.AUTO
    format_cfg: Mapping[SrcFileFormat, Mapping[str, Any]] | None = None
    initial_last_modified: datetime.datetime | None = None
    src_cfg: Mapping[str, Any] | None = None
    purge: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.paths, str):
            raise AzureBlobValidateException(f"paths must be a list, such as [{self.paths!r}]")

    def to_source(self, path: str, **source_keys: Any) -> dict[str, Any]:
        """The entry of a job's `sources` for `path`. `source_keys` add `base_path`, credentials and `state`."""
        keys = {name: value for name, value in vars(self).items() if name != "paths" and value is not None}
        return {"path": path, "src_cfg": {}, **keys, **source_keys}

    def validate(self) -> None:
        """Raises `AzureBlobValidateException` if an argument is invalid. It accesses no store."""
        state = {} if self.initial_last_modified is None else {"state": "state.json"}
        sources = {path: self.to_source(path, **state) for path in self.paths}
        run_subcommand(["validate"], {"config": {"sources": sources}}).raise_for_exit_code()

    def read(self, *, into: TableType = "polars", **source_keys: Any) -> list[Any]:
        """One table for each path. `source_keys` add `base_path` and credentials."""
        if self.initial_last_modified is not None or self.purge:
            raise TableFileValidationError(
                "initial_last_modified and purge need a load with a state: give run_job to_source(path, state=...)"
            )
        job = {"sources": {"files": self.to_source("", **source_keys)}}
        # In source_set, a path is never a template.
        return [read(config=job, source_set={"path": path}, into=into) for path in self.paths]
