"""Runs the `tablefile` binary from Python. The Airflow operators are in `tablefile_cli.airflow`."""

from typing import TYPE_CHECKING

from _tablefile_launcher import get_binary_path as binary

from .api import init, inspect, load, read, run_action, run_job
from .errors import (
    ConfigError,
    DataloaderError,
    NothingToDo,
    TableFileBaseError,
    TableFileError,
    TableFileInfrastructureError,
    TableFileReadError,
    TableFileValidationError,
)
from .results import ActionResult, RunResult, WriteResult

__all__ = [
    "ActionResult",
    "ConfigError",
    "DataloaderError",
    "NothingToDo",
    "RunResult",
    "TableFileBaseError",
    "TableFileError",
    "TableFileInfrastructureError",
    "TableFileReadError",
    "TableFileValidationError",
    "WriteResult",
    "binary",
    "init",
    "inspect",
    "load",
    "read",
    "run_action",
    "run_job",
]

if TYPE_CHECKING:
    __version__: str
else:

    def __getattr__(name: str) -> str:
        # Looked up on demand, so that importing the package reads no files.
        if name != "__version__":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib.metadata import version

        return version("tablefile-cli")
