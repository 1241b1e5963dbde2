"""The rows that a hop's query runs over: a snapshot of its source, or what a range of commits did to it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import pyarrow as pa

from .._records import Instant
from .._rows import View
from .._table import HudiTable

DELETED = "_hoodie_is_deleted"
SERVICES = ("COMPACT", "LOG_COMPACT", "CLUSTER")


def loosened(schema: pa.Schema) -> pa.Schema:
    """Every column nullable, and without the flag that some tables store."""
    return pa.schema(pa.field(field.name, field.type) for field in schema if field.name != DELETED)


def snapshot(table: HudiTable, schema: pa.Schema, checkpoint: str | None, condition: str | None = None) -> View:
    return View(schema, lambda names: table.read_snapshot(checkpoint, "completion", columns=names, filter=condition))


def position(checkpoint: str) -> str:
    """The last completion time that a table's checkpoint covers."""
    return str(json.loads(checkpoint)["to"]).rpartition("_")[2]


def writes_after(table: HudiTable, checkpoint: str | None) -> list[Instant]:
    """The commits that a reader at `checkpoint` has yet to see, without those of services."""
    start = position(checkpoint) if checkpoint else "0"
    timeline = table.timeline()
    if not any(instant.operation and (instant.completion_time or "") <= start for instant in timeline):
        timeline = table.timeline(archived=True)
    return [
        instant
        for instant in timeline
        if instant.operation is not None
        and instant.operation not in SERVICES
        and (instant.completion_time or "") > start
    ]


@dataclass(frozen=True)
class Change:
    """A source between two checkpoints. Its snapshot at the end is that at the start, less `old`, and with `new`."""

    table: HudiTable
    schema: pa.Schema
    start: str
    end: str

    @cached_property
    def has_unique_keys(self) -> bool:
        """Other engines, and writes that did not look their keys up, may have stored a key twice."""
        return all(write.num_late is not None for write in writes_after(self.table, self.start))

    def before(self, condition: str | None = None) -> View:
        return snapshot(self.table, self.schema, self.start, condition)

    def after(self, condition: str | None = None) -> View:
        return snapshot(self.table, self.schema, self.end, condition)

    def old(self) -> View:
        return View(self.schema, lambda names: self.table.read_replaced(self.start, self.end, columns=names))

    def touched(self) -> View:
        """The rows of `new`, and the key and partition of each row that is gone."""
        return View(self.schema, lambda names: self.table.read_incremental(self.start, self.end, True, columns=names))

    def new(self) -> View:
        import pyarrow.compute as pc  # Too slow to load with the package.

        def live(names: list[str]) -> Iterator[pa.RecordBatch]:
            for batch in self.touched().scan(names):
                gone = cast("pa.BooleanArray", batch.column(DELETED))
                yield batch.filter(pc.invert(gone)) if gone.true_count else batch

        return View(self.schema, live)
