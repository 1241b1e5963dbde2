"""The rows that only one of two streams has, as the library's parka_difference finds them."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from .. import _arguments as arguments
from .. import _native
from .._data import relayed
from .._rows import Rows
from .change import DELETED, loosened
from .edits import Edits
from .spool import Spool


class _Result(Rows):
    def __init__(self, stream: object) -> None:
        super().__init__(_native.stream_schema(stream))
        self._stream = stream

    def _open(self) -> object:
        return self._stream


def reader(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.RecordBatchReader:
    def typed() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.RecordBatch.from_arrays([batch.column(name) for name in schema.names], schema=schema)

    return pa.RecordBatchReader.from_batches(schema, typed())


def difference(
    before: pa.RecordBatchReader, after: pa.RecordBatchReader, key: list[str], limits: arguments.OpenOptions
) -> Edits:
    """Compares bit for bit, and reads `after` first. With a `key`, all rows of a key are in the result if any is.

    The result's two sides are `Spool`s, in types that hold the values of both.
    """
    with relayed(before) as old_rows, relayed(after) as new_rows:
        result = _Result(_native.difference(old_rows, new_rows, arguments.names("key", key), limits))

    schema = loosened(result.schema)
    leaving, entering = Spool(schema), Spool(schema)
    for batch in result:
        flags: Any = batch.column(DELETED)  # A batch is of one side.
        (leaving if flags.true_count else entering).add(batch.drop_columns([DELETED]))
    return Edits(schema, entering, leaving, is_net=True)
