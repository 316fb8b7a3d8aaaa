"""The binary's exit codes as exceptions."""

from collections.abc import Mapping
from typing import Any

NOTHING_TO_DO_EXIT_CODE = 99


class TableFileBaseError(Exception):
    """The base class of every exception of this package. An attribute is `None` if it is unknown or does not apply."""

    exit_code: int | None = None
    kind: str | None = None
    """The binary's category, which is finer than the exit code, such as `missing_input`."""
    setting: str | None = None
    """The key whose value caused the error, such as `read_options.sheet`."""
    hint: str | None = None
    file: str | None = None
    """The input that cannot be read. If there are several, this is the first, and the message names all."""
    sheet: str | None = None
    row: int | None = None
    """The number of the worksheet's row, the text file's line or the record, from 1."""
    column: int | None = None
    """The number of the worksheet's column or of the line's field, from 1."""


class TableFileError(TableFileBaseError):
    """The job or its input is invalid, so a retry will not help.

    This class itself is raised for a failed query (exit code 4), and when one target was published and a later one
    failed, or the outcome of an append is unknown (exit code 6). In those cases the message names the targets.
    """


class TableFileValidationError(TableFileError):
    """A setting is invalid, an input is missing, or the result violates a constraint of the job."""


class TableFileReadError(TableFileError):
    """A file cannot be read correctly."""


class TableFileInfrastructureError(TableFileBaseError):
    """The network, access rights or the disk failed, or the run was killed. A retry may help.

    It is not a `TableFileError`, so that a handler which skips invalid reports does not suppress an outage.
    """


class NothingToDo(TableFileBaseError):
    """`skip_on_empty` is set, and there were no input files or no result rows."""


# The names in dataloader-util's SDK.
DataloaderError = TableFileBaseError
ConfigError = TableFileValidationError

_ERROR_TYPE_BY_EXIT_CODE: dict[int, type[TableFileBaseError]] = {
    2: TableFileValidationError,
    3: TableFileReadError,
    4: TableFileError,
    6: TableFileError,
    NOTHING_TO_DO_EXIT_CODE: NothingToDo,
}


def create_exit_error(exit_code: int, message: str, details: Mapping[str, Any] | None = None) -> TableFileBaseError:
    """The exception for a run that ended with `exit_code`. A negative value is the signal that killed the run."""
    description = f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited with code {exit_code}"
    error = _ERROR_TYPE_BY_EXIT_CODE.get(exit_code, TableFileInfrastructureError)(message or f"tablefile {description}")
    vars(error).update(details or {}, exit_code=exit_code)
    return error
