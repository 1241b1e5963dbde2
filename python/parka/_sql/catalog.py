"""What the names and paths in a statement stand for."""

import glob
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from sqlglot import exp

from .. import _arguments as arguments
from .. import _uuids
from .._arguments import Location
from .._data import as_stream, file_input
from .._errors import BadInputError, TableNotFoundError
from .._files import read_files
from .._rows import Rows
from .._table import HudiTable
from .syntax import refuse

QUERY_TYPE = "hoodie.datasource.query.type"
MATERIALIZED_VIEW = "pipeline.view"  # The checkpoint that has its definition.
_SUFFIXES = {"_ro": "read_optimized", "_rt": "snapshot"}
_FILE_FORMATS = {"csv": "csv", "json": "jsonl", "parquet": "parquet"}


def _as_table(name: str, stream: Any) -> pa.Table:
    try:
        table = stream if isinstance(stream, pa.Table) else pa.table(stream)
    except pa.ArrowInvalid as error:
        advice = "; cast Polars' 128-bit integers to Decimal" if "'_pl" in str(error) else ""
        raise BadInputError(f"{name} cannot be read: {error}{advice}") from error
    # DuckDB has no float16.
    fields = (field.with_type(_uuids.replaced(field.type, pa.types.is_float16, pa.float32())) for field in table.schema)
    return _uuids.cast_table(table, pa.schema(fields))


@dataclass(frozen=True)
class Name:
    """`may_be_path` is for what was written in quotes."""

    name: str
    database: str = ""
    may_be_path: bool = False

    @classmethod
    def of_table(cls, table: exp.Expr) -> "Name":
        if not isinstance(table, exp.Table) or not isinstance(table.this, exp.Identifier | exp.Literal):
            raise BadInputError(f"expected a table's name or path, not {table.sql()}")
        if table.catalog not in ("", "spark_catalog"):
            raise refuse(f"the catalog {table.catalog}")
        return cls(table.name, table.db, isinstance(table.this, exp.Literal) or table.this.quoted)

    @classmethod
    def of_text(cls, text: str) -> "Name":
        """As the argument of a table function or a procedure."""
        database, _, name = text.rpartition(".")
        return cls(name, database) if database.isidentifier() and name.isidentifier() else cls(text, "", True)

    @property
    def key(self) -> str:
        return (self.name if self.database.lower() in ("", "default") else str(self)).lower()

    def __str__(self) -> str:
        return f"{self.database}.{self.name}" if self.database else self.name


@dataclass(frozen=True)
class View:
    query: exp.Expr
    time_zone: str | None  # The session's when the view was made.


def _is_uri(path: str) -> bool:
    return "://" in path or path.startswith("file:")


def _identity(uri: str) -> str:
    return uri.rstrip("/") if _is_uri(uri) else os.path.realpath(uri)


def _is_folder_name(name: str) -> bool:
    return "/" not in name and not name.startswith(".")


class Catalog:
    """The given names come first, then the warehouse's folders, then paths."""

    def __init__(self, tables: Mapping[str, Any], warehouse: Location | None, settings: dict[str, Any]) -> None:
        self.named = {arguments.text("a table's name", name).decode().lower(): data for name, data in tables.items()}
        self.views: dict[str, View] = {}
        self.settings = settings
        self._warehouse = None if warehouse is None else os.fsdecode(arguments.location("warehouse", warehouse))
        self._overrides: dict[str, str] = {}
        self._handles: dict[str, HudiTable] = {}

    @property
    def options(self) -> dict[str, Any]:
        return {**(self.settings["options"] or {}), **self._overrides}

    def set_option(self, name: str, value: str | None) -> None:
        self._overrides.pop(name, None)
        if value is not None:
            self._overrides[name] = value
        self._handles.clear()

    def open(self, place: HudiTable | Location) -> HudiTable:
        """One handle for each table, however it is named, so that a statement can pin all its scans together."""
        uri = place._outline()["uri"] if isinstance(place, HudiTable) else os.fspath(place)
        key = _identity(uri)
        if key not in self._handles and isinstance(place, HudiTable):
            self._handles[key] = place._with_options(self._overrides)
        elif key not in self._handles:
            settings: dict[str, Any] = self.settings | {"options": self.options}
            self._handles[key] = HudiTable(uri, **settings)
        return self._handles[key]

    def _folders(self, name: Name) -> Iterator[str]:
        if self._warehouse is None or not _is_folder_name(name.name) or not _is_folder_name(name.database):
            return
        parents = [f"{name.database.lower()}.db", name.database] if "." in name.key and name.database else [""]
        for parent in parents:
            for folder in dict.fromkeys([name.name, name.name.lower()]):
                yield os.path.join(self._warehouse, parent, folder)
        # A folder may have capitals, as a mirror's has for the table "User", and SQL's names match in any case.
        for parent in parents:
            place = os.path.join(self._warehouse, parent)
            alike = [folder for folder in glob.glob("*", root_dir=place) if folder.lower() == name.name.lower()]
            if len(alike) > 1 and not {name.name, name.name.lower()} & set(alike):
                raise BadInputError(f"{name} could be {' or '.join(sorted(alike))}; write it in the folder's case")
            yield from (os.path.join(place, folder) for folder in alike)

    def place_for(self, name: Name) -> HudiTable | str | None:
        """Where a new table of that name goes."""
        if name.key in self.named:
            given = self.named[name.key]
            if not isinstance(given, HudiTable | str | os.PathLike):
                raise BadInputError(f"{name} already names other rows")
            return given if isinstance(given, HudiTable) else os.fspath(given)
        if name.may_be_path and (name.database.lower() == "hudi" or not _is_folder_name(name.name)):
            return name.name
        existing = (folder for folder in self._folders(name) if os.path.isdir(folder))
        new = self._folders(Name(name.name.lower(), name.database))
        return next(existing, None) or next(new, name.name if name.may_be_path else None)

    def is_in_warehouse(self, name: Name) -> bool:
        """Whether a table that was given this name is also the one that the warehouse has under it."""
        given = self.named[name.key]
        if not isinstance(given, HudiTable | str | os.PathLike):
            return False
        place = _identity(given._uri if isinstance(given, HudiTable) else os.fspath(given))
        return any(_identity(folder) == place for folder in self._folders(name))

    def forget(self, name: Name) -> None:
        """After a drop. A handle would take the place for a table without looking."""
        self.named.pop(name.key, None)
        self._handles.clear()

    def _files(self, paths: Any, format_name: str | None = None) -> Rows:
        options = {"format": format_name} if format_name else None
        limits = {name: self.settings[name] for name in ("memory_limit", "threads")}
        return read_files(paths, file_options=options, **limits)

    def _at_path(self, path: str, format_name: str | None = None) -> HudiTable | Rows:
        if format_name is None and (_is_uri(path) or os.path.isdir(os.path.join(path, ".hoodie"))):
            return self.open(path)
        matches = [path] if os.path.exists(path) else sorted(glob.glob(path))
        if not matches or (os.path.isdir(path) and not os.listdir(path)):
            raise TableNotFoundError(f"there is no Hudi table and no file at {path}")
        return self._files(matches, format_name)

    def _given(self, key: str) -> object:
        data = self.named[key]
        if isinstance(data, HudiTable):
            return self.open(data)
        if isinstance(data, str | os.PathLike):
            return self._at_path(os.fspath(data))
        if not isinstance(data, Rows):
            stream = as_stream(data)
            # A stream can be read once, and a statement may need it more often.
            paths = None if stream is not None else file_input(data, None).paths
            self.named[key] = self._files(map(os.fsdecode, paths)) if paths else _as_table(key, stream)
        return self.named[key]

    def _by_name(self, name: Name) -> object:
        if name.key in self.named:
            return self._given(name.key)
        for folder in self._folders(name):
            try:
                return self.open(folder)
            except TableNotFoundError:
                continue
        return None

    def find(self, name: Name) -> tuple[object, dict[str, str]]:
        """A table or other rows, and the read options that the name implies."""
        if (found := self._by_name(name)) is not None:
            return found, {}
        if (query_type := _SUFFIXES.get(name.name[-3:].lower())) and name.name[:-3]:
            found = self._by_name(Name(name.name[:-3], name.database))
            if isinstance(found, HudiTable):
                return found, {QUERY_TYPE: query_type} if query_type != "snapshot" else {}
        prefix = name.database.lower()
        if name.may_be_path and prefix in ("", "hudi", *_FILE_FORMATS):
            return self.open(name.name) if prefix == "hudi" else self._at_path(name.name, _FILE_FORMATS.get(prefix)), {}
        known = ", ".join(self.names()[:30])
        advice = f"there are: {known}" if known else "name it, give a warehouse, or write its path in quotes"
        raise TableNotFoundError(f"there is no table named {name}; {advice}")

    def table(self, name: Name) -> HudiTable:
        """For a statement that needs a Hudi table itself."""
        found, options = (None, {}) if name.key in self.views else self.find(name)
        if not isinstance(found, HudiTable):
            raise BadInputError(f"{name} is not a Hudi table")
        if options:
            raise BadInputError(f"{name} is a read-optimized view; name the table itself")
        return found

    def writable(self, name: Name) -> HudiTable:
        table = self.table(name)
        if table.checkpoint(MATERIALIZED_VIEW) is not None:
            raise BadInputError(f"{name} is a materialized view, so only REFRESH changes its rows")
        return table

    def names(self) -> list[str]:
        marks = (
            glob.glob("*/.hoodie/hoodie.properties", root_dir=self._warehouse) if self._warehouse is not None else []
        )
        marks += (
            glob.glob("*.db/*/.hoodie/hoodie.properties", root_dir=self._warehouse)
            if self._warehouse is not None
            else []
        )
        return sorted({*self.named, *self.views, *(mark.rsplit("/", 2)[0].replace(".db/", ".") for mark in marks)})


def target_of(statement: exp.Expr) -> exp.Table:
    table: exp.Table = statement.this.this if isinstance(statement.this, exp.Schema) else statement.this
    return table
