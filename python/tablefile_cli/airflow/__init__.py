"""The provider for Airflow 2.9.1 to 3.x. It renders a job and passes it to the binary, which validates and runs it."""

import importlib
from typing import TYPE_CHECKING, Any

from ..errors import (
    TableFileBaseError,
    TableFileError,
    TableFileInfrastructureError,
    TableFileReadError,
    TableFileValidationError,
)
from .operators import TableFileMergeOperator, TableFileOperator, TableFilePlanOperator, TableFileToS3Operator

if TYPE_CHECKING:
    from .ducklake_hook import DuckLakeHook as DuckLakeHook
    from .load_file_operator import LoadFileOperator as LoadFileOperator
    from .load_file_operator import load_file as load_file
    from .pod import TableFilePodOperator as TableFilePodOperator
    from .references import DataFrameReference as DataFrameReference
    from .references import File as File
    from .references import FileType as FileType
    from .references import Metadata as Metadata
    from .references import Table as Table

__all__ = [
    "TableFileBaseError",
    "TableFileError",
    "TableFileInfrastructureError",
    "TableFileMergeOperator",
    "TableFileOperator",
    "TableFilePlanOperator",
    "TableFileReadError",
    "TableFileToS3Operator",
    "TableFileValidationError",
]

# These import the Kubernetes provider, which is optional, or parts of Airflow that are slow to import.
_MODULE_BY_LAZY_NAME = {
    "TableFilePodOperator": "pod",
    "DuckLakeHook": "ducklake_hook",
    **dict.fromkeys(["LoadFileOperator", "load_file"], "load_file_operator"),
    **dict.fromkeys(["DataFrameReference", "File", "FileType", "Metadata", "Table"], "references"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_LAZY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULE_BY_LAZY_NAME[name]}", __name__), name)
