"""What a SQL statement gives."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import pyarrow as pa

from . import _html
from ._records import Commit
from ._rows import Rows, empty_batch


class Result(Rows):
    """The rows of a statement. A query's are lazy, and come from the instants that its tables had when it was made.

    `commit` is what the statement committed, if anything; the one row then has the same fields.
    """

    def __init__(
        self, schema: pa.Schema, batches: Callable[[], Iterable[pa.RecordBatch]], commit: Commit | None = None
    ) -> None:
        self._schema = schema
        self._batches = batches
        self.commit = commit

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        empty = True
        for batch in self._batches():
            empty = False
            yield batch
        if empty:
            yield empty_batch(self._schema)

    def _open(self) -> object:
        return cast(Any, pa.RecordBatchReader.from_batches(self._schema, iter(self))).__arrow_c_stream__()

    def _repr_html_(self) -> str | None:
        return _html.rows_page(self._head(_html.PREVIEW_ROWS + 1)) if self._schema.names else None


def of_rows(columns: dict[str, pa.DataType], rows: Iterable[Iterable[object]], commit: Commit | None = None) -> Result:
    schema = pa.schema(columns)
    named = [dict(zip(columns, row, strict=True)) for row in rows]
    # Only once they are asked for: to convert Python's values, pyarrow imports pandas if it is installed.
    return Result(schema, lambda: pa.Table.from_pylist(named, schema).to_batches(), commit)


def of_nothing() -> Result:
    return of_rows({}, [])


def of_commit(commit: Commit) -> Result:
    columns: dict[str, pa.DataType] = {name: pa.string() if "time" in name else pa.int64() for name in vars(commit)}
    return of_rows(columns, [vars(commit).values()], commit)
