"""A hop that keeps its table equal to a query of another table.

Each step makes one commit, which holds the checkpoint. It first deletes the keys that the changed rows had given, and
then adds the rows that they give now, as a write with unique keys: so the writer, which has to look the keys up anyway,
is what finds a repeated one, and no ordering value can hold a new row back.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from threading import Event
from typing import TYPE_CHECKING, TypeAlias

import pyarrow as pa

from .. import _arguments as arguments
from .._errors import (
    BadInputError,
    CommitUnknownError,
    HistoryCleanedError,
    ParkaError,
    TableNotFoundError,
    UnsupportedError,
)
from .._extras import require
from .._ingest import milliseconds
from .._monitor import Gauge
from .._records import Commit
from .._rows import Scan
from .._table import HudiTable, write_hudi
from .change import Change, loosened, position, snapshot, writes_after
from .definition import Definition
from .edits import Edits, Identity, as_input
from .follow_up import FollowUp
from .function_transform import FunctionTransform
from .hold import SourceHold
from .hop import Hop
from .stage import HopStatus, Stage

if TYPE_CHECKING:
    from .duck import Duck
    from .sql_transform import SqlTransform

Transform: TypeAlias = "SqlTransform | FunctionTransform"

_REBUILD = "run the pipeline with --rebuild to start the hop again from a snapshot"


class _Stopped(BaseException):
    """Gives up a step. It is no Exception, so that the write hands it on as it is."""


def _names(value: arguments.Names | None) -> list[str]:
    return [name.strip() for name in (arguments.field_list("a field", value) or b"").decode().split(",") if name]


class Derived(Stage):
    """`awaits_source` says that another hop will make the source, so that its absence is no error."""

    def __init__(self, hop: Hop, awaits_source: bool) -> None:
        super().__init__(hop)
        self.rebuilds = False
        self._awaits_source = awaits_source
        self._source: HudiTable | None = None
        self._duck: Duck | None = None
        self._gives_up: Event | None = None
        self._follow_up: FollowUp | None = None
        self._bound: tuple[pa.Schema, Transform] | None = None
        self._hold, self._definition = SourceHold(hop, is_needed=awaits_source), Definition(hop)
        if hop.function is None:
            require("duckdb", "sql")

    def close(self) -> None:
        if self._duck is not None:
            self._duck.close()
        self._source = self._duck = self._bound = None
        super().close()

    def source(self) -> HudiTable | None:
        if self._source is None:
            hop, storage = self.hop, self.hop.source.get("storage_options", self.hop.storage_options)
            with suppress(*[TableNotFoundError] * self._awaits_source):
                self._source = HudiTable(hop.source["table"], None, storage, hop.memory_limit, hop.threads)
        return self._source

    def _checkpoint(self) -> str | None:
        target = self.target()
        return None if target is None else target.checkpoint(self.hop.name)

    def hold_source(self) -> None:
        checkpoint = self._checkpoint()
        if checkpoint is not None and (source := self.source()) is not None:
            self._hold.move(source, checkpoint)

    def release_source(self) -> None:
        if (source := self.source()) is not None:
            self._hold.release(source)

    # The query.

    def _check_stop(self) -> None:
        if self._gives_up is not None and self._gives_up.is_set():
            raise _Stopped

    def _transform(self, schema: pa.Schema) -> Transform:
        if self.hop.function is not None:
            target = self.target()
            return FunctionTransform(self.hop.function, self.hop.row_wise, None if target is None else target.schema)
        from .duck import Duck
        from .sql_transform import SqlTransform

        if self._duck is None:
            limits = arguments.open_options(None, None, self.hop.memory_limit, self.hop.threads)
            self._duck = Duck(limits.memory_limit_bytes, limits.threads, self._check_stop)
        if self._bound is None or self._bound[0] != schema:
            self._bound = schema, SqlTransform(self._duck, self.hop.sql or "SELECT * FROM source", schema)
        return self._bound[1]

    def _check_definition(self, target: HudiTable) -> None:
        if not self._definition.made(target):
            what = "SQL" if self.hop.function is None else "function"
            raise BadInputError(f"its {what} is not the one that made the table's rows; {_REBUILD}")

    def _identity(self, target: HudiTable | None) -> Identity:
        hop = self.hop
        if target is None:
            return Identity(_names(hop.record_key), _names(hop.partition_by))
        outline = target._outline()
        for name, stated in self._layout().items():
            given = _names(stated) if name in ("record_key", "ordering_fields", "partition_by") else stated
            if stated and str(given).lower() != str(outline[name]).lower():
                raise BadInputError(
                    f"its {name} is {given}, but the table was made with {outline[name]}; a rebuild cannot change "
                    "that, so delete the table or name another"
                )
        return Identity.of(outline)

    @staticmethod
    def _why_whole(transform: Transform, source: HudiTable, checkpoint: str, identity: Identity) -> str | None:
        if transform.reason is not None:
            return transform.reason
        if transform.strategy == "grouped" and not identity.key:
            return "its table has no record key"
        try:
            source.read_replaced(checkpoint, checkpoint)
        except UnsupportedError:
            return "its source has no meta columns, or a partial update mode"
        return None

    # Steps.

    def _unread(self, source: HudiTable, checkpoint: str) -> Scan:
        if json.loads(checkpoint)["source"] != source._outline()["name"]:
            raise HistoryCleanedError("its source is not the table that it read before")
        try:
            return source.read_incremental(checkpoint, deletes=True)
        except UnsupportedError:
            return source.read_cdc(checkpoint)

    def _build(self, source: HudiTable) -> Commit | None:
        target = self.target()
        is_new = target is None or (target.latest_commit() is None and not self.rebuilds)
        if not is_new and not self.rebuilds:
            raise BadInputError(
                "its table has rows that the hop did not write; run the pipeline with --rebuild to replace them"
            )
        if self._hold.position is None:
            # The snapshot is taken after the hold, or it could be cleaned first. SQL that is wrong leaves no hold.
            self._transform(loosened(source.schema))
            refused = None
            while (latest := source.read_incremental().checkpoint) != refused and not self._hold.move(source, latest):
                refused = latest
        scan = source.read_incremental()
        schema, identity = loosened(scan.schema), self._identity(target)
        answer = self._transform(schema).answer(snapshot(source, schema, scan.checkpoint))
        if not answer.schema.names:
            return None
        rows = as_input(answer, identity, False)
        checkpoints = {self.hop.name: scan.checkpoint} | self._definition.checkpoints(is_first=True)
        if target is None or (is_new and target.schema.names == rows.schema.names):
            settings = self._layout() | self._settings()
            return write_hudi(self.hop.table, rows, "append", **settings, checkpoint=checkpoints)
        return target.overwrite(rows, checkpoint=checkpoints, unique_keys=True, replace_schema=True)

    def _advance(self, source: HudiTable, target: HudiTable, start: str) -> Commit | None:
        self._check_definition(target)
        unread = self._unread(source, start)
        end = unread.checkpoint
        identity = self._identity(target)
        if position(end) == position(start):
            return None
        checkpoints = {self.hop.name: end} | self._definition.checkpoints(is_first=False)
        before, after = (loosened(_schema_at(source, checkpoint)) for checkpoint in (start, end))
        change, transform = Change(source, after, start, end), self._transform(after)
        edits = None
        if before == after:  # Otherwise even the rows that did not change may give another answer.
            edits = self._edits(transform, change, unread, target, identity)
        if edits is None:
            rows = as_input(transform.answer(change.after()), identity, False)
            return target.overwrite(rows, checkpoint=checkpoints, unique_keys=True, replace_schema=before != after)
        if identity.key:
            return target.upsert(as_input(edits, identity, True), checkpoint=checkpoints, unique_keys=True)
        return target.append(as_input(edits, identity, False), checkpoint=checkpoints)

    def _edits(
        self, transform: Transform, change: Change, unread: Scan, target: HudiTable, identity: Identity
    ) -> Edits | None:
        """None if the table has to be overwritten."""
        if self._why_whole(transform, change.table, change.start, identity) is not None:
            if not any(batch.num_rows for batch in unread):
                return Edits(loosened(target.schema), ())
            if not identity.key:
                return None
            # An overwrite would stay on the active timeline until its files were cleaned.
            stored = snapshot(target, loosened(target.schema), None)
            return replace(transform.answer(change.after()), leaving=stored.batches(identity.columns(stored.schema)))
        if not identity.key:
            return transform.answer(change.new()) if change.old().is_empty() else None
        if _keeps_identity(transform, Identity.of(change.table._outline()), identity) and change.has_unique_keys:
            return replace(transform.answer(change.new()), leaving=_touched_keys(transform, change, identity))
        return transform.edits(change, target, identity)

    def _step(self, start: str | None) -> Commit | None:
        source, target = self.source(), self.target()
        if source is None:
            return None
        if target is None or start is None or self.rebuilds:
            return self._build(source)
        try:
            return self._advance(source, target, start)
        except HistoryCleanedError as error:
            raise _stranded(error) from None

    def step(self) -> Commit | None:
        """Makes at most one commit, which brings the table up to the source as it is now."""
        while True:
            start = self._checkpoint()
            try:
                commit = self._step(start)
                break
            except CommitUnknownError:
                raise  # The checkpoint may have moved by this very commit, which a power cut could still undo.
            except ParkaError:
                # Another runner's commit shows as a conflict, or as keys that are there or files that are gone.
                if self._checkpoint() == start:
                    raise
            finally:
                if self._duck is not None:
                    self._duck.end_streams()
        self.rebuilds = False
        self.hold_source()
        return commit

    def run(self, once: bool, stop: Event, on_commit: Callable[[Commit], None], on_health: Callable[[], None]) -> None:
        """A hop that follows its source finishes its step when it is stopped. With `once` it gives up its query."""
        self._gives_up = stop if once else None
        follow_up = self._follow_up = self._follow_up or FollowUp(self.hop, self.job)
        while not stop.is_set():
            self._report_lag()
            began = time.monotonic()
            with follow_up.listening():
                try:
                    commit = self.step()
                except _Stopped:
                    return
                if commit is None and (target := self.target()) is not None:
                    follow_up.retry(target)

            on_health()
            if commit is not None:
                self.job.committed(commit, time.monotonic() - began)
                follow_up.settle()
                on_commit(commit)
                self._report_lag()
            if once or stop.wait(milliseconds("commit_every", self.hop.commit_every or 1) / 1000):
                return

    def _report_lag(self) -> None:
        if self.job.handle is None:
            return
        with suppress(ParkaError):  # Metrics must not stop a hop. A step meets the same error, if it matters.
            source = self.source()
            commits, seconds = (0, 0.0) if source is None else _lag(source, self._checkpoint())
            self.job.set(Gauge.LAG_COMMITS, commits)
            self.job.set(Gauge.LAG_SECONDS, seconds)

    def watch(self, stop: Event) -> None:
        while self.job.handle is not None and not stop.is_set():
            self._report_lag()
            stop.wait(1)

    def report(self, status: HopStatus) -> None:
        status.checkpoint = self._checkpoint()
        source, target = self.source(), self.target()
        if source is None:
            status.lag = 0
            return
        status.lag, status.lag_seconds = _lag(source, status.checkpoint)
        now = source.read_incremental()
        transform = self._transform(loosened(now.schema))
        status.reason = self._why_whole(transform, source, now.checkpoint, self._identity(target))
        status.strategy = transform.strategy if status.reason is None else "whole"
        if target is not None and status.checkpoint is not None:
            self._check_definition(target)
            try:
                self._unread(source, status.checkpoint)
            except HistoryCleanedError as error:
                raise _stranded(error) from None


def _lag(source: HudiTable, checkpoint: str | None) -> tuple[int, float]:
    """The number of commits after the checkpoint, and the age of the first in seconds."""
    unread = writes_after(source, checkpoint)
    if not unread:
        return 0, 0.0
    is_utc = source._outline()["properties"].get("hoodie.table.timeline.timezone") == "UTC"
    first = min(write.completion_time or write.requested_time for write in unread)
    completed = datetime.strptime(first.ljust(17, "0"), "%Y%m%d%H%M%S%f").replace(tzinfo=UTC if is_utc else None)
    return len(unread), round(max(datetime.now(UTC).timestamp() - completed.timestamp(), 0), 3)


def _stranded(error: HistoryCleanedError) -> HistoryCleanedError:
    cause = str(error).removesuffix("; start again from a snapshot")
    return HistoryCleanedError(f"its source was restored or cleaned past the checkpoint ({cause}); {_REBUILD}")


def _schema_at(table: HudiTable, checkpoint: str) -> pa.Schema:
    """From an empty range, which needs no files."""
    after: pa.StructType = table.read_cdc(checkpoint, checkpoint).schema.field("after").type
    return pa.schema(list(after))


def _keeps_identity(transform: Transform, source: Identity, target: Identity) -> bool:
    """Whether a source row can give only the target row of its own key and partition."""

    def origins(names: list[str]) -> set[str | None]:
        return {transform.copies.get(name) for name in names}

    same = origins(target.key) == set(source.key) and origins(target.partition) == set(source.partition)
    return same and source.is_plain and target.is_plain and source.is_global == target.is_global


def _touched_keys(transform: Transform, change: Change, identity: Identity) -> Iterator[pa.RecordBatch]:
    """Spares reading the old rows. A key that never passed the filter is deleted in vain, and harmlessly."""
    names = list(dict.fromkeys(identity.key + identity.partition))
    for batch in change.touched().batches(list({transform.copies[name] for name in names})):
        yield pa.record_batch([batch.column(transform.copies[name]) for name in names], names)
