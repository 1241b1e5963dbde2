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


def schema_at(table: HudiTable, time: str) -> pa.Schema:
    """As of a checkpoint or a completion time. It comes from an empty range, which needs no files."""
    after: pa.StructType = table.read_cdc(time, time).schema.field("after").type
    return loosened(pa.schema(list(after)))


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
    def _writes(self) -> list[Instant]:
        last = position(self.end)
        return [write for write in writes_after(self.table, self.start) if (write.completion_time or "") <= last]

    def counts(self) -> tuple[int, int, int]:
        """The rows that the commits inserted, updated and deleted. Those of an overwrite count as updates."""
        inserts = sum(write.num_inserts or 0 for write in self._writes)
        replacing = sum(write.num_inserts or 0 for write in self._writes if "OVERWRITE" in (write.operation or ""))
        updates = sum(write.num_updates or 0 for write in self._writes)
        return inserts - replacing, updates + replacing, sum(write.num_deletes or 0 for write in self._writes)

    def old(self) -> View:
        return View(self.schema, lambda names: self.table.read_replaced(self.start, self.end, columns=names))

    def new(self) -> View:
        if all(write.num_late is not None for write in self._writes):
            return View(self.schema, lambda names: self.table.read_incremental(self.start, self.end, columns=names))
        import pyarrow.compute as pc  # Too slow to load with the package.

        # Another engine's write can bring an older version of a row back, which only a query with deletes looks for.
        def live(names: list[str]) -> Iterator[pa.RecordBatch]:
            for batch in self.table.read_incremental(self.start, self.end, True, columns=names):
                gone = cast("pa.BooleanArray", batch.column(DELETED))
                yield batch.filter(pc.invert(gone)) if gone.true_count else batch

        return View(self.schema, live)
