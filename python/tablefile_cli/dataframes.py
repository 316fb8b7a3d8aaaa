"""Arrow, pandas and polars tables from the binary's Arrow stream. Only this module needs the optional extras."""

import contextlib
import importlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, BinaryIO

from .errors import TableFileValidationError
from .memory_file import format_descriptor_path

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


def get_stream_reader(into: str) -> Callable[[BinaryIO], Any]:
    """The function that converts a stream to the table type `into`. It fails before a job runs if that cannot work."""
    if into not in _READERS:
        raise TableFileValidationError(f'into must be "pandas", "polars" or "arrow", not {into!r}')
    read_stream, packages = _READERS[into]
    try:
        for package in packages:
            importlib.import_module(package)
    except ImportError as error:
        raise ImportError(f"into={into!r} needs {error.name}: pip install 'tablefile-cli[{into}]'") from error
    return read_stream


def _is_empty(stream: BinaryIO) -> bool:
    """The binary writes no stream if the source has no files."""
    return os.fstat(stream.fileno()).st_size == 0


def _read_arrow(stream: BinaryIO) -> "pyarrow.Table":
    import pyarrow

    if _is_empty(stream):
        return pyarrow.table({})
    # The table's buffers are the mapped memory itself, and keep it alive after the file is closed.
    with pyarrow.memory_map(format_descriptor_path(stream)) as mapped:
        return pyarrow.ipc.open_stream(mapped).read_all()


def _read_pandas(stream: BinaryIO) -> "pandas.DataFrame":
    import pandas
    import pyarrow

    def get_nullable_dtype(arrow_type: pyarrow.DataType) -> Any:
        # By default one NULL turns a column of integers into floats, which rounds long ids.
        if pyarrow.types.is_integer(arrow_type):
            sign = "" if pyarrow.types.is_signed_integer(arrow_type) else "U"
            return pandas.api.types.pandas_dtype(f"{sign}Int{arrow_type.bit_width}")
        return pandas.BooleanDtype() if pyarrow.types.is_boolean(arrow_type) else None

    table = _read_arrow(stream)
    # A sum of integers has 128 bits, which Arrow holds as a decimal. One that needs over 64 stays a decimal.
    for index, field in enumerate(table.schema):
        if pyarrow.types.is_decimal(field.type) and field.type.scale == 0:
            with contextlib.suppress(pyarrow.ArrowInvalid):
                table = table.set_column(index, field.name, table.column(index).cast(pyarrow.int64()))
    # types_mapper applies only to whole columns. integer_object_nulls keeps integers in lists and structs exact.
    return table.to_pandas(types_mapper=get_nullable_dtype, date_as_object=False, integer_object_nulls=True)


def _read_polars(stream: BinaryIO) -> "polars.DataFrame":
    import polars

    if _is_empty(stream):
        return polars.DataFrame()
    frame = polars.read_ipc_stream(format_descriptor_path(stream))
    # As for pandas, a sum of integers becomes an integer if it fits.
    for name, dtype in frame.schema.items():
        if isinstance(dtype, polars.Decimal) and dtype.scale == 0:
            with contextlib.suppress(polars.exceptions.InvalidOperationError):
                frame = frame.with_columns(frame[name].cast(polars.Int64))
    return frame


_READERS: dict[str, tuple[Callable[[BinaryIO], Any], list[str]]] = {
    "pandas": (_read_pandas, ["pandas", "pyarrow"]),
    "polars": (_read_polars, ["polars"]),
    "arrow": (_read_arrow, ["pyarrow"]),
}
