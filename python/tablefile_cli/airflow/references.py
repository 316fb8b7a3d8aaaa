"""`File`, `Table` and `DataFrameReference`: what `load_file` takes, and what it passes to the next task."""

import dataclasses
import enum
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ..api import read
from ..errors import TableFileReadError, TableFileValidationError
from .assets import find_table_dataset
from .compat import Asset, allow_deserialization

if TYPE_CHECKING:
    import pandas


class FileType(str, enum.Enum):
    """The formats that Astro SDK names. `File` also takes any `input_format` as a string."""

    CSV = "csv"
    JSON = "json"
    NDJSON = "ndjson"
    PARQUET = "parquet"
    XLS = "xls"
    XLSX = "xlsx"


@dataclasses.dataclass
class File:
    """A file, a directory, a prefix of keys or a glob, with the connection for its store."""

    path: str
    conn_id: str | None = None
    filetype: FileType | str | None = None

    template_fields: ClassVar[Sequence[str]] = ("path", "conn_id")


@dataclasses.dataclass
class Metadata:
    """The schema and the database of a table, where they are not the connection's."""

    schema: str | None = None
    database: str | None = None

    template_fields: ClassVar[Sequence[str]] = ("schema", "database")


@dataclasses.dataclass
class Table:
    """A table in the database of a connection. With no `name`, `load_file` generates one.

    `columns` holds `sqlalchemy.Column` objects, or the mappings of the setting `columns`, to which it converts those.
    """

    name: str = ""
    conn_id: str = ""
    metadata: Metadata = dataclasses.field(default_factory=Metadata)
    columns: Sequence[Any] = ()

    template_fields: ClassVar[Sequence[str]] = ("name", "conn_id", "metadata")

    def __post_init__(self) -> None:
        # Airflow restores a nested dataclass as a dict.
        if isinstance(self.metadata, Mapping):
            self.metadata = Metadata(**self.metadata)
        self.columns = [
            dict(column) if isinstance(column, Mapping) else _convert_column(column) for column in self.columns
        ]

    @property
    def qualified_name(self) -> str:
        """`name` after the database and the schema of `metadata`, as the setting `table` takes it."""
        if self.metadata.database and not self.metadata.schema:
            raise TableFileValidationError("metadata has a database, and so needs a schema")
        return ".".join(part for part in (self.metadata.database, self.metadata.schema, self.name) if part)

    @property
    def asset(self) -> Asset:
        """The asset that a load of this table updates, for the `schedule` of another DAG."""
        dataset = find_table_dataset(self.conn_id, self.qualified_name) if self.name else None
        if dataset is None:
            raise TableFileValidationError("a table has an asset only if its name is set and is not a template")
        return dataset.to_asset()


@dataclasses.dataclass
class DataFrameReference:
    """Files that `load_file` has validated. The XCom holds no rows: each call reads the files again."""

    settings: dict[str, Any]
    row_count: int

    def read(self, into: Any = "pandas") -> Any:
        """The rows as a `"pandas"`, `"polars"` or `"arrow"` table."""
        frame = read(into=into, **self.settings)
        if len(frame) != self.row_count:
            raise TableFileReadError(f"the files have {len(frame)} rows, and had {self.row_count} when load_file ran")
        return frame

    def to_pandas(self) -> "pandas.DataFrame":
        return self.read("pandas")


def _convert_column(column: Any) -> dict[str, Any]:
    """The entry of the setting `columns` for a `sqlalchemy.Column`."""
    from sqlalchemy.dialects import postgresql
    from sqlalchemy.types import Enum, NullType

    if column.foreign_keys or column.constraints or column.index or isinstance(column.type, Enum):
        raise TableFileValidationError(
            f"the column {column.name!r} has a foreign key, a check, an index or an enum type, which a load does not "
            'create; create the table with SQL, and use if_exists="append"'
        )
    entry = {"name": column.name, "primary_key": column.primary_key, "nullable": column.nullable}
    if column.unique:
        entry["unique"] = True
    # `default` applies only to SQLAlchemy's own inserts, and is not part of the table.
    if column.server_default is not None:
        entry["default"] = getattr(column.server_default, "arg", None)
        if not isinstance(entry["default"], str):
            raise TableFileValidationError(f"the server_default of the column {column.name!r} must be a string")
    if not isinstance(column.type, NullType):
        # The binary translates Postgres's names for each database. FLOAT has 8 bytes in Postgres, and 4 in DuckDB.
        type_name = column.type.compile(dialect=postgresql.dialect())
        entry["type"] = "DOUBLE" if type_name.startswith("FLOAT") else type_name
    return entry


allow_deserialization(File, Metadata, Table, DataFrameReference)
