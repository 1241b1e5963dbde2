"""What a hop's SQL reads, as the runner sees it: something with checkpoints, and with a snapshot at each."""

import json
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import pyarrow as pa

from .. import _native
from .._errors import HistoryCleanedError, TableNotFoundError, UnsupportedError
from .._rows import Scan, View
from .._table import HudiTable, _Query
from .change import Change, loosened, position, schema_at, writes_after
from .definition import DERIVED
from .hold import SourceHold
from .hop import Hop, writer_of


class Source(ABC):
    """`name` is the source's in the hop's SQL. The hop's table stores its checkpoint under `checkpoint_name`."""

    def __init__(self, hop: Hop, name: str) -> None:
        self.name = name
        self.checkpoint_name = hop.name if hop.sources is None else f"{hop.name}:{name}"

    @abstractmethod
    def exists(self) -> bool:
        """False while the hop that makes it has not yet run."""

    @abstractmethod
    def reach(self, start: str | None, upto: str | None = None) -> str:
        """The checkpoint to store for a step from `start` to `upto`, or to the present."""

    @abstractmethod
    def is_same(self, first: str, second: str) -> bool:
        """Whether two checkpoints name one snapshot."""

    @abstractmethod
    def schema_at(self, checkpoint: str) -> pa.Schema:
        """With every column nullable."""

    def was_altered(self, start: str, end: str) -> bool:
        """Whether columns may have changed though the schema is the same, as after two have swapped their names."""
        return False

    @abstractmethod
    def snapshot(self, checkpoint: str, condition: str | None = None) -> View:
        """`condition` is a filter that only saves work, and so may be ignored."""

    def rows(self, checkpoint: str) -> View | Scan:
        """The snapshot, for a query that reads it whole."""
        return self.snapshot(checkpoint)

    def estimate_rows(self, checkpoint: str) -> int:
        return 0

    def record_key(self) -> list[str]:
        return []

    def access(self, column: str) -> str | None:
        """What finds the rows that have some values in the column, if anything but statistics does."""
        return None

    def why_untold(self, checkpoint: str) -> str | None:
        """Why every step has to be whole on account of this source, if it has to."""
        return None

    def change(self, start: str, end: str) -> Change | None:
        """None if it cannot tell."""
        return None

    def may_differ(self, start: str, end: str) -> bool:
        """False if it is known that no row has changed."""
        return True

    def hold(self, checkpoint: str) -> None:  # noqa: B027 - Only tables are cleaned.
        """Keeps the snapshot there readable, and the changes after it."""

    def hold_present(self) -> None:  # noqa: B027
        """Keeps the present readable, unless an earlier checkpoint is held."""

    def release(self) -> None:  # noqa: B027
        """Ends the hold."""

    @abstractmethod
    def lag(self, checkpoint: str | None) -> tuple[int, float]:
        """The number of changes after the checkpoint, and the age of the first in seconds."""

    def close(self) -> None:  # noqa: B027
        """Lets go of its handles."""


class TableSource(Source):
    """`writer` is the hop of this pipeline that will make the table, whose absence is then no error."""

    def __init__(self, hop: Hop, name: str, writer: Hop | None) -> None:
        super().__init__(hop, name)
        self._hop, self._keys, self._writer = hop, hop.inputs[name], writer
        self._hold = SourceHold(hop, self._keys["table"], is_needed=writer is not None)
        self._exists = False
        self._table: HudiTable | None = None
        self._present: Scan | None = None
        self._accesses: dict[str, str] | None = None
        self._estimate: tuple[str, int] | None = None
        self._schemas: dict[str, pa.Schema] = {}  # By position.

    def close(self) -> None:
        self._table = self._present = None

    def table(self) -> HudiTable:
        if self._table is None:
            hop, storage = self._hop, self._keys.get("storage_options", self._hop.storage_options)
            self._table = HudiTable(self._keys["table"], None, storage, hop.memory_limit, hop.threads)
        return self._table

    def exists(self) -> bool:
        with suppress(*[TableNotFoundError] * (self._writer is not None)):
            self._exists = self._exists or not self._awaits_first_step()
        return self._exists

    def _awaits_first_step(self) -> bool:
        """A hop's table is made before its first commit. Till then it is empty, but not as any moment's answer is."""
        outline = self.table()._outline()
        is_derived = (self._writer is not None and self._writer.inputs) or outline["properties"].get(
            f"parka.option.{DERIVED}"
        ) == "true"
        return bool(is_derived) and outline["latest_commit"] is None

    def _unread(self, start: str, end: str | None) -> Scan:
        try:
            return self.table().read_incremental(start, end, deletes=True)
        except UnsupportedError:
            return self.table().read_cdc(start, end)

    def reach(self, start: str | None, upto: str | None = None) -> str:
        self._present = self._accesses = None
        if start is None:
            return self.table().read_incremental(None, upto).checkpoint
        if json.loads(start)["source"] != self.table()._outline()["name"]:
            raise HistoryCleanedError("its source is not the table that it read before")
        return self._unread(start, upto).checkpoint

    def is_same(self, first: str, second: str) -> bool:
        return position(first) == position(second)

    def schema_at(self, checkpoint: str) -> pa.Schema:
        at = position(checkpoint)
        if at not in self._schemas:
            self._schemas = dict(list(self._schemas.items())[-1:]) | {at: schema_at(self.table(), checkpoint)}
        return self._schemas[at]

    def was_altered(self, start: str, end: str) -> bool:
        table = self.table()
        # Only a table with a schema history can have been, and for that alone the archive is worth reading.
        has_history = "hoodie.schema.on.read.enable" in table._outline()["properties"]
        return any(
            instant.operation == "ALTER_SCHEMA" and position(start) < (instant.completion_time or "") <= position(end)
            for instant in (writes_after(table, start) if has_history else table.timeline())
        )

    def _scan(self, checkpoint: str, names: list[str], condition: str | None) -> Scan:
        """Only a query of the present uses the table's indexes, so it is one while the checkpoint is the latest."""
        table = self.table()
        present = self._present = self._present or table.read_incremental()
        if self.is_same(present.checkpoint, checkpoint) and loosened(present.schema) == self.schema_at(checkpoint):
            return table._scan(_Query.SNAPSHOT, names, condition, False, same_state_as=present)
        return table.read_snapshot(checkpoint, "completion", columns=names, filter=condition)

    def snapshot(self, checkpoint: str, condition: str | None = None) -> View:
        return View(self.schema_at(checkpoint), lambda names: self._scan(checkpoint, names, condition))

    def rows(self, checkpoint: str) -> Scan:
        return self._scan(checkpoint, self.schema_at(checkpoint).names, None)

    def estimate_rows(self, checkpoint: str) -> int:
        if self._estimate is None or not self.is_same(self._estimate[0], checkpoint):
            self._estimate = checkpoint, self.rows(checkpoint)._estimate_rows()
        return self._estimate[1]

    def record_key(self) -> list[str]:
        return [name for name in _native.table_record_key(self.table()._handle).split(",") if name]

    def access(self, column: str) -> str | None:
        if self._accesses is None:
            outline = self.table()._outline()
            indexes = (index for index in self.table().indexes() if index.type == "secondary_index")
            self._accesses = {index.column: f"the index {index.name}" for index in indexes if index.column}
            self._accesses |= dict.fromkeys(outline["partition_by"], "its partitions")
            self._accesses |= dict.fromkeys(outline["record_key"][:1], "its record key")
        return self._accesses.get(column)

    def why_untold(self, checkpoint: str) -> str | None:
        try:
            self.table().read_replaced(checkpoint, checkpoint)
        except UnsupportedError:
            which = "its source" if self._hop.sources is None else f"its source {self.name}"
            return f"{which} has no meta columns, or a partial update mode"
        return None

    def change(self, start: str, end: str) -> Change | None:
        try:
            self.table().read_replaced(start, end)  # Raises if the old rows have been cleaned.
        except UnsupportedError:
            return None
        return Change(self.table(), self.schema_at(end), start, end)

    def may_differ(self, start: str, end: str) -> bool:
        return any(batch.num_rows for batch in self._unread(start, end))

    def hold(self, checkpoint: str) -> None:
        self._hold.move(self.table(), checkpoint)

    def hold_present(self) -> None:
        if self._hold.position is not None:
            return
        table, refused = self.table(), None
        while (latest := table.read_incremental().checkpoint) != refused and not self._hold.move(table, latest):
            refused = latest

    def release(self) -> None:
        self._hold.release(self.table())

    def lag(self, checkpoint: str | None) -> tuple[int, float]:
        unread = writes_after(self.table(), checkpoint)
        if not unread:
            return 0, 0.0

        is_utc = self.table()._outline()["properties"].get("hoodie.table.timeline.timezone") == "UTC"
        first = min(write.completion_time or write.requested_time for write in unread)
        completed = datetime.strptime(first.ljust(17, "0"), "%Y%m%d%H%M%S%f").replace(tzinfo=UTC if is_utc else None)
        return len(unread), round(max(datetime.now(UTC).timestamp() - completed.timestamp(), 0), 3)


def open_sources(hop: Hop, hops: list[Hop]) -> dict[str, Source]:
    """`hops` are those of the whole pipeline."""
    from .file_source import FileSource

    return {
        name: FileSource(hop, name) if "file" in keys else TableSource(hop, name, writer_of(keys, hops))
        for name, keys in hop.inputs.items()
    }


@dataclass(frozen=True)
class Span:
    """A source as one step reads it, from the stored checkpoint to the next. A build has no start."""

    source: Source
    start: str | None
    end: str

    @cached_property
    def schema(self) -> pa.Schema:
        return self.source.schema_at(self.end)

    @cached_property
    def has_moved(self) -> bool:
        return self.start is None or not self.source.is_same(self.start, self.end)

    @cached_property
    def has_new_columns(self) -> bool:
        if self.start is None or not self.has_moved:
            return self.start is None
        return self.source.schema_at(self.start) != self.schema or self.source.was_altered(self.start, self.end)

    @cached_property
    def change(self) -> Change | None:
        """None if the changed rows cannot be told."""
        return None if self.start is None else self.source.change(self.start, self.end)

    def may_differ(self) -> bool:
        return self.start is None or (self.has_moved and self.source.may_differ(self.start, self.end))

    def after(self, condition: str | None = None) -> View:
        return self.source.snapshot(self.end, condition)
