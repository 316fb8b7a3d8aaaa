"""Errors as a task raises them: without a retry where none can succeed, and with hints that name arguments."""

import contextlib
import re
from collections.abc import Collection, Iterator

from ..errors import TableFileBaseError, TableFileError, TableFileReadError, TableFileValidationError
from .compat import AirflowFailException

# A file may arrive late. Airflow reports a secrets backend that is down as a missing connection.
MISSING_CONNECTION_KIND = "missing_connection"
UNKNOWN_KIND = "unknown"
RETRYABLE_KINDS = ("missing_input", "empty", MISSING_CONNECTION_KIND, UNKNOWN_KIND)

HINT_PATTERN = re.compile(r"^\s*hint: .*", re.MULTILINE)
FLAG_PATTERN = re.compile(r"(?<=\s)--([a-z]+(?:-[a-z]+)*)(?: NAME=VALUE| (\w+)=N)?(?![\w-])")
ARGUMENT_BY_FLAG = {
    "skip-on-empty": "skip_on_empty=True",
    "allow-shrink": "allow_shrink=True",
    "reload": "reload=True",
    "merge-key": "merge_keys",
    "var": 'options={"vars": {NAME: VALUE}}',
    "shards": "shards",
    "sample": "sample",
}
OPTION_FLAGS = ("rejects", "max-rejects", "recursive", "logical-date")


class PermanentError(TableFileError, AirflowFailException):
    """A `TableFileError` that Airflow does not retry."""


class PermanentValidationError(TableFileValidationError, PermanentError):
    """A `TableFileValidationError` that Airflow does not retry."""


class PermanentReadError(TableFileReadError, PermanentError):
    """A `TableFileReadError` that Airflow does not retry."""


PERMANENT_ERROR_TYPES: dict[type, type[TableFileError]] = {
    TableFileError: PermanentError,
    TableFileValidationError: PermanentValidationError,
    TableFileReadError: PermanentReadError,
}


@contextlib.contextmanager
def convert_task_errors(argument_names: Collection[str]) -> Iterator[None]:
    """Re-raises an error for the task of an operator that has the arguments `argument_names`."""
    try:
        yield
    except TableFileBaseError as error:
        error_type = type(error)
        if error.kind not in RETRYABLE_KINDS:
            error_type = PERMANENT_ERROR_TYPES.get(error_type, error_type)
        converted = error_type(HINT_PATTERN.sub(lambda line: _replace_flags(line[0], argument_names), str(error)))
        vars(converted).update(vars(error), hint=error.hint and _replace_flags(f" {error.hint}", argument_names)[1:])
        raise converted.with_traceback(error.__traceback__) from error.__cause__


def _replace_flags(hint: str, argument_names: Collection[str]) -> str:
    def format_argument(match: re.Match[str]) -> str:
        flag, limit_name = match.groups()
        key = flag.replace("-", "_")
        if limit_name:
            return f'options={{"limits": {{"{limit_name}": N}}}}'
        if flag in OPTION_FLAGS:
            return f'options["{key}"]'
        return ARGUMENT_BY_FLAG.get(flag, key if key in argument_names else match[0])

    # Some hints give the key after the flag, as in `--reload (reload)`.
    return re.sub(r"\b(\w+)=True \(\1\)", r"\1=True", FLAG_PATTERN.sub(format_argument, hint))
