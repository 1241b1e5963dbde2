"""Rows that the library streams out, and the ways to take them into Python."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from . import _arguments as arguments
from . import _html, _native, _pandas, _progress, _uuids
from ._errors import UnsupportedError
from ._extras import require

if TYPE_CHECKING:
    import duckdb
    import pandas
    import polars


@dataclass
class _Exported:
    """Hands capsules to pyarrow, whose public functions take only objects that can make them."""

    schema: object
    array: object = None

    def __arrow_c_schema__(self) -> object:
        return self.schema

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.schema, self.array


def import_schema(capsule: object) -> pa.Schema:
    return pa.schema(cast(Any, _Exported(capsule)))


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def empty_table(schema: pa.Schema) -> pa.Table:
    """The schema's own method fails on UUIDs within a list or struct."""
    return pa.Table.from_batches([empty_batch(schema)])


@dataclass(frozen=True)
class View:
    """Lazy rows, of which a reader decodes only the columns that it names."""

    schema: pa.Schema
    scan: Callable[[list[str]], Iterable[pa.RecordBatch]]
    num_rows: int | None = None

    def schema_of(self, names: list[str] | None) -> pa.Schema:
        return self.schema if names is None else pa.schema(map(self.schema.field, names))

    def batches(self, names: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.schema_of(names)
        for batch in self.scan(schema.names):
            if batch.num_rows:
                yield pa.RecordBatch.from_arrays([batch.column(name) for name in schema.names], schema=schema)

    def is_empty(self) -> bool:
        return next(self.batches(self.schema.names[:1]), None) is None


class Rows(ABC):
    """Rows that are read only when you ask for them. Each use reads them again from the start.

    Iterate over them to stream `pyarrow.RecordBatch`es, or give them to any library that takes `__arrow_c_stream__`.
    """

    def __init__(self, schema_capsule: object) -> None:
        self._schema = import_schema(schema_capsule)

    @abstractmethod
    def _open(self) -> object:
        """Starts a pass, as a stream capsule."""

    @property
    def schema(self) -> pa.Schema:
        """The columns, known before any row is read."""
        return self._schema

    def __arrow_c_schema__(self) -> object:
        return cast(Any, self._schema).__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._open()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        """Streams the rows in batches. If there are none, one empty batch carries the schema."""
        stream = self._open()
        empty = True
        while (array := _native.stream_next(stream)) is not None:
            empty = False
            yield pa.record_batch(cast(Any, _Exported(_native.stream_schema(stream), array)))
        if empty:
            yield empty_batch(self._schema)

    def to_arrow(self) -> pa.Table:
        """Reads every row into memory."""
        batches, rows = [], 0
        try:
            for batch in self:
                batches.append(batch)
                rows += len(batch)
                _progress.report("reading", rows, -1)
        finally:
            _progress.finish()
        return pa.Table.from_batches(batches, self._schema)

    def _head(self, count: int) -> pa.Table:
        batches: list[pa.RecordBatch] = []
        for batch in self:
            batches.append(batch)
            if sum(map(len, batches)) >= count:
                break
        return pa.Table.from_batches(batches, self._schema).slice(0, count)

    def to_pandas(self, **options: Any) -> pandas.DataFrame:
        """Reads every row into a pandas frame, in types that lose nothing. `options` go to pyarrow's `to_pandas`."""
        require("pandas", "pandas")
        return _pandas.to_pandas(self.to_arrow(), options)

    def to_polars(self) -> polars.DataFrame:
        """Reads every row into a Polars frame. Polars has no UUIDs, so it gets their text."""
        from_arrow = require("polars", "polars").from_arrow
        return cast("polars.DataFrame", from_arrow(_uuids.with_text(self.to_arrow()), rechunk=False))

    def __repr__(self) -> str:
        columns = ", ".join(f"{field.name}: {field.type}" for field in self._schema)
        return f"<parka.{type(self).__name__} {columns}>"


class Scan(Rows):
    """A query, pinned to the state that its table had when it was made. Rows come in no promised order."""

    def __init__(self, handle: _native.Scan, storage_options: arguments.Pairs = ()) -> None:
        super().__init__(_native.scan_schema(handle))
        self._handle, self._storage_options = handle, storage_options

    def _open(self) -> object:
        return _native.scan_stream(self._handle)

    @property
    def checkpoint(self) -> str:
        """Text that identifies the table, and the range that this scan reads.

        Give it to the write that stores these rows elsewhere, and start the next incremental query from it.
        """
        return _native.scan_checkpoint(self._handle)

    def register(self, connection: duckdb.DuckDBPyConnection, name: str) -> None:
        """Makes these rows a view of a DuckDB connection, whose queries push their columns and filters down."""
        from ._duckdb import as_source

        connection.register(name, as_source(self))

    def _narrow(self, columns: Iterable[str], filter: str | None) -> Scan:
        condition = None if filter is None else arguments.text("filter", filter)
        return Scan(
            _native.scan_narrow(self._handle, arguments.names("columns", columns), condition), self._storage_options
        )

    def _estimate_rows(self) -> int:
        return _native.scan_estimate_rows(self._handle)

    def _can_narrow(self) -> bool:
        try:
            self._narrow([], None)
        except UnsupportedError:
            return False
        return True

    def _repr_html_(self) -> str:
        return _html.rows_page(self._head(_html.PREVIEW_ROWS + 1))

    def explain(self) -> str:
        """Runs the query, and says what it read and what it skipped."""
        return _native.scan_explain(self._handle)
