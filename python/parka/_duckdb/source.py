"""parka's rows as DuckDB tables, with their columns and filters pushed down.

The protocol is that of `duckdb._sources`, which unlike a pyarrow dataset also carries a row count for the optimizer.
It is not public, so the extra `sql` allows only the release that it was tested with. A user's own connection may be of
another, which gets a plain stream, and filters for itself.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any, Self, cast

import duckdb
import pyarrow as pa

from .._errors import BadInputError
from .._rows import Rows, Scan, View
from .filters import condition_text

TESTED_RELEASE = "2.0."
Readable = Rows | View
# For rows of unknown number, which the optimizer would otherwise take for the small side of a join.
_MANY_ROWS = 10_000_000


class Pushdown:
    """Rows that DuckDB narrows: a scan by columns and filters, a view by columns, and others not at all."""

    schema_is_stable = True

    def __init__(self, rows: Readable) -> None:
        self.obj = rows
        self.implied: list[str] = []  # Filters of the query that DuckDB will not offer.
        self.filters_read: set[str | None] = set()  # Of each pass that has started. None is a pass over all rows.
        self._scan = rows if isinstance(rows, Scan) and rows._can_narrow() else None
        self._failures: list[Exception] | None = None

    def reporting_to(self, failures: list[Exception]) -> Self:
        """The same source, which adds to `failures` whatever a pass over it raises."""
        reporting = copy.copy(self)
        reporting._failures = failures
        return reporting

    def _exported(self, schema: pa.Schema, start: Callable[[], Iterable[pa.RecordBatch]]) -> object:
        def batches() -> Iterator[pa.RecordBatch]:
            try:
                yield from start()
            except Exception as error:
                if self._failures is not None:
                    self._failures.append(error)
                raise

        return cast(Any, pa.RecordBatchReader.from_batches(schema, batches())).__arrow_c_stream__()

    def _open(self, names: list[str] | None, condition: str | None) -> object:
        self.filters_read.add(condition)
        rows = self.obj
        if isinstance(rows, View):
            view = rows
            return self._exported(view.schema_of(names), lambda: view.batches(names))

        if self._scan is not None and (names is not None or condition is not None):
            rows = self._scan._narrow(names or rows.schema.names, condition)
        # With nobody to report to, DuckDB reads the library's stream without Python.
        return rows.__arrow_c_stream__() if self._failures is None else self._exported(rows.schema, rows.__iter__)

    def __arrow_c_schema__(self) -> object:
        return cast(Any, self.obj.schema).__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._open(None, None)

    def rows(self) -> int | None:
        """An estimate will do: DuckDB orders joins by it, and takes no answer from it."""
        if isinstance(self.obj, View):
            return _MANY_ROWS if self.obj.num_rows is None else self.obj.num_rows
        return None if self._scan is None else self._scan._estimate_rows()

    def accepts(self, predicate: Any) -> bool:
        if self._scan is None:
            return False
        try:
            # The parentheses use up the depth that joining it to other filters will.
            self._scan._narrow([], f"((({condition_text(predicate, self.obj.schema)})))")
        except (BadInputError, OverflowError, RecursionError):
            return False
        return True

    def stream(self, columns: Sequence[int] | None, filters: Sequence[Any]) -> tuple[object, bool]:
        """A pass over the rows, and whether it has just the columns that were asked for."""
        if self._scan is None and not isinstance(self.obj, View):
            return self._open(None, None), False

        schema = self.obj.schema
        exact = columns is not None and 0 < len(set(columns)) == len(columns)
        names = [schema.field(index).name for index in columns or ()] if exact else None
        condition = " AND ".join([*self.implied, *(condition_text(node, schema) for node in filters)]) or None
        return self._open(names, condition), exact


@cache
def _source_class() -> type[Pushdown]:
    """DuckDB calls `rows`, `accepts` and `stream` only on a subclass of its own source."""
    if not duckdb.__version__.startswith(TESTED_RELEASE):
        return Pushdown
    return type("ParkaScan", (Pushdown, import_module("duckdb._sources").ArrowScanSource), {})


def as_source(rows: Readable) -> Pushdown:
    """What to register with DuckDB."""
    return _source_class()(rows)
