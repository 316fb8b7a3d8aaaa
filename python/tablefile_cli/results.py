"""The result lines: dicts with the attributes of dataloader-util's result objects."""

import base64
import datetime
import decimal
from collections.abc import Callable
from typing import Any, NamedTuple

# The keys that a result line omits when they are false or empty.
_OMITTED_KEY_TYPES: dict[str, Callable[[], Any]] = {
    "skipped": bool,
    "dry_run": bool,
    "warnings": list,
    "bad_files": list,
    "duplicate_files": list,
    "replaced_partitions": list,
    "deleted_partitions": list,
    "targets": dict,
}

_SCALAR_DECODERS: dict[str, Callable[[Any], Any]] = {
    "boolean": bool,
    "string": str,
    "integer": int,
    "float": float,
    "decimal": decimal.Decimal,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timestamp": datetime.datetime.fromisoformat,
    "duration": lambda micros: datetime.timedelta(microseconds=micros),
    "binary": base64.b64decode,
}


class _AttributeDict(dict[str, Any]):
    """A dict whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}") from None


class WriteResult(NamedTuple):
    """What a load wrote: the row count, and the table's name if the destination is one."""

    rows: int
    table: str | None


class RunResult(_AttributeDict):
    """The result line of a load."""

    def __missing__(self, key: str) -> Any:
        return _OMITTED_KEY_TYPES[key]()

    @property
    def write_result(self) -> WriteResult:
        return WriteResult(self["rows"]["written"], self.get("table"))


class ActionResult(_AttributeDict):
    """The result line of an action."""


def build_action_result(result_line: dict[str, Any]) -> ActionResult:
    """If the line has `column_types`, each row becomes a tuple of Python values."""
    result = ActionResult(result_line)
    if "column_types" in result:
        types = result["column_types"]
        result["rows"] = [tuple(map(_decode_value, row, types)) for row in result["rows"]]
    return result


def _decode_value(value: Any, value_type: Any) -> Any:
    if value is None:
        return None
    match value_type:
        case {"list": item_type}:
            return [_decode_value(item, item_type) for item in value]
        case {"struct": member_types}:
            return dict(zip(member_types, map(_decode_value, value, member_types.values()), strict=True))
        case {"map": [key_type, item_type]}:
            pairs = [(_decode_value(key, key_type), _decode_value(item, item_type)) for key, item in value]
            # A list or a dict cannot be the key of a dict.
            return dict(pairs) if isinstance(key_type, str) else pairs
    try:
        return _SCALAR_DECODERS[value_type](value)
    except ValueError:
        # Python's dates have only the years 1 to 9999. The statement has been committed, so this must not fail.
        return value
