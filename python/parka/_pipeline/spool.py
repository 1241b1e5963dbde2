"""Rows that wait for a later part of a step."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from io import FileIO

import pyarrow as pa

from .._errors import StorageError
from .._rows import View

_MOST_BYTES_IN_MEMORY = 8 << 20


class Spool:
    """Keeps batches in memory while they are few, and then in a scratch file that has no name.

    Once it has been read it takes no more, but it may be read again.
    """

    def __init__(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch] = ()) -> None:
        self.schema, self.num_rows = schema, 0
        self._batches: list[pa.RecordBatch] = []
        self._bytes = 0
        self._file: FileIO | None = None
        self._writer: pa.RecordBatchStreamWriter | None = None
        self._spilled: pa.Buffer | None = None
        for batch in batches:
            self.add(batch)

    def add(self, batch: pa.RecordBatch) -> None:
        if not batch.num_rows:
            return
        self.num_rows += batch.num_rows
        self._bytes += batch.nbytes
        self._batches.append(batch)
        if self._bytes > _MOST_BYTES_IN_MEMORY:
            self._spill()

    def _spill(self) -> None:
        try:
            if self._writer is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - It is closed when it is mapped.
                self._writer = pa.ipc.new_stream(self._file, self.schema)
            for batch in self._batches:
                self._writer.write_batch(batch)
        except OSError as error:
            raise StorageError(f"cannot spill rows to a scratch file: {error.strerror or error}") from None
        self._batches, self._bytes = [], 0

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        if self._file is not None:
            with self._file:
                self._spilled = pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
            self._file = self._writer = None
        if self._spilled is not None:
            yield from pa.ipc.open_stream(self._spilled)
        yield from self._batches

    def view(self) -> View:
        return View(self.schema, lambda _: self)
