"""A hop at work."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal

from .. import _arguments as arguments
from .._errors import TableNotFoundError
from .._monitor import Job
from .._records import Commit
from .._table import HudiTable
from .hop import Hop


@dataclass
class HopStatus:
    """Where a hop stands. What is not known is None.

    `strategy` is "ingest", "mirror", "row-wise", "grouped", "incremental" or "whole", and `reason` says why a hop is
    recomputed whole. `missing_indexes` are the secondary indexes that would help it, each as SOURCE.COLUMN.
    `lag` counts the "commits", "messages", "files" or "bytes" (`lag_unit`) that it has yet to read, and `lag_seconds`
    is the age of the first such commit. `rows` are those of its table, and `updated` is the completion time of its
    latest commit. A hop that reads tables has `checkpoints`, by the names of its sources.
    `waiting` says why its sources have no later matching point, and `failing` how many rows fail each expectation.
    `state` is "running", "idle", "failing" with an error that may pass, "stopped" by an error, or "killed".
    """

    name: str
    table: str
    strategy: str | None = None
    reason: str | None = None
    checkpoint: str | None = None
    lag: int | None = None
    lag_unit: str = "commits"
    lag_seconds: float | None = None
    rows: int | None = None
    updated: str | None = None
    last_error: str | None = None
    state: Literal["running", "idle", "failing", "stopped", "killed"] = "idle"
    checkpoints: dict[str, str] = field(default_factory=dict)
    waiting: str | None = None
    failing: dict[str, int] = field(default_factory=dict)
    missing_indexes: list[str] = field(default_factory=list)


class Stage(ABC):
    def __init__(self, hop: Hop) -> None:
        self.hop = hop
        self.job = Job()
        self._target: HudiTable | None = None

    def target(self) -> HudiTable | None:
        """None until the hop has made its table."""
        if self._target is None:
            with suppress(TableNotFoundError):
                self._target = HudiTable(self.hop.table, **self._settings())
        return self._target

    def _settings(self) -> dict[str, Any]:
        settings = {name: getattr(self.hop, name) for name in ("options", "storage_options", "memory_limit", "threads")}
        if formats := arguments.field_list("publish", self.hop.publish):
            # As an option it also reaches a table that was made before the hop had this key.
            settings["options"] = {**(self.hop.options or {}), "parka.publish": formats.decode()}
        return settings

    def _layout(self) -> dict[str, Any]:
        names = ("record_key", "ordering_fields", "partition_by", "table_type", "cdc")
        return {name: getattr(self.hop, name) for name in names}

    @abstractmethod
    def run(self, once: bool, stop: Event, on_commit: Callable[[Commit], None], on_health: Callable[[], None]) -> None:
        """Catches up with the source, and unless `once` follows it until `stop`. Calls `on_health` when all is well."""

    def watch(self, stop: Event) -> None:  # noqa: B027 - Only some kinds of hop can.
        """Keeps the lag of a hop that has stopped up to date in the metrics, until `stop`."""

    @abstractmethod
    def report(self, status: HopStatus) -> None:
        """Fills in what it knows, and may then raise what would stop the hop."""

    def close(self) -> None:
        self.job.close()
        self._target = None
