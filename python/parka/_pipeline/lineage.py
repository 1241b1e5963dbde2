"""Which state of each upstream table a table's rows were computed from.

A table's *position* is the completion time of its latest write. Each commit of a hop notes the positions of its
*origins*: its sources, their sources, and so on. So the tables themselves say which of their snapshots belong together,
whichever process wrote them.
"""

import json
import os
from bisect import bisect_right
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property

from .. import _native
from .._table import HudiTable
from .change import SERVICES
from .definition import is_of_hop
from .notes import details_of

NOTE = "pipeline.origins"
EMPTY = "0"
"""The position of a table that has had no write."""
FILE = "file:"
"""Starts the position of a file, which has no order."""

Positions = dict[str, str]
"""By the place of each table or file."""


def relative(place: str, base: str) -> str:
    """So that tables on a disk may move together."""
    return place if "://" in place + base else os.path.relpath(place, base)


def absolute(place: str, base: str) -> str:
    return place if "://" in place + base else os.path.normpath(os.path.join(base, place))


def is_after(positions: Mapping[str, str], limits: Mapping[str, str]) -> bool:
    """Whether some table is past its limit."""
    return any(not at.startswith(FILE) and at > limits.get(place, at) for place, at in positions.items())


def time_of(table: HudiTable, position: str) -> datetime:
    is_utc = table._outline()["properties"].get("hoodie.table.timeline.timezone") == "UTC"
    time = datetime.strptime(position.ljust(17, "0"), "%Y%m%d%H%M%S%f")
    return time.replace(tzinfo=UTC) if is_utc else time.astimezone(UTC)


class Lineage:
    """A table's writes up to the completion time `until`, and its origins at each."""

    def __init__(self, table: HudiTable, place: str, until: str) -> None:
        self.table, self.place, self.until = table, place, until
        self._writes: dict[bool, list[str]] = {}
        self._notes: dict[bool, dict[str, str]] = {}

    def _listed_writes(self, archived: bool) -> list[str]:
        if archived not in self._writes:
            instants = (each for each in self.table.timeline(archived) if each.operation not in (None, *SERVICES))
            times = (each.completion_time or each.requested_time for each in instants)
            self._writes[archived] = sorted(time for time in times if time <= self.until)
        return self._writes[archived]

    def writes_from(self, time: str) -> list[str]:
        """The position at `time`, and each later one."""
        writes = self._listed_writes(False)
        if not writes or writes[0] > time:
            writes = [EMPTY, *self._listed_writes(True)]
        return writes[bisect_right(writes, time) - 1 :]

    def position_at(self, time: str) -> str:
        return self.writes_from(time)[0]

    @cached_property
    def latest(self) -> str:
        return self.position_at(self.until)

    def recent_writes(self) -> list[str]:
        return self._listed_writes(False) or [self.latest]

    @cached_property
    def has_origins(self) -> bool:
        return self.table.checkpoint(NOTE) is not None

    @cached_property
    def is_unnoted(self) -> bool:
        """Whether a hop of release 0.1.0 wrote it last, which noted no origins."""
        return not self.has_origins and is_of_hop(self.table)

    def _note_at(self, position: str, archived: bool) -> str | None:
        if archived not in self._notes:
            self._notes[archived] = json.loads(
                _native.table_checkpoint_history(self.table._handle, NOTE.encode(), archived)
            )
        notes = self._notes[archived]
        return notes.get(position) or notes.get(max((time for time in notes if time <= position), default=""))

    def positions_at(self, position: str) -> Positions:
        """Those of its origins, and its own."""
        note = (self._note_at(position, False) or self._note_at(position, True)) if self.has_origins else None
        origins = {absolute(place, self.place): at for place, at in (details_of(note) or {}).items()}
        return origins | {self.place: position}

    def earliest(self) -> str:
        """The first position that can still be read."""
        requested = self.table.describe()["earliest_commit"]
        first = next((each for each in self.table.timeline(True) if each.requested_time == requested), None)
        writes = self._listed_writes(True)
        readable = (time for time in writes if first is None or time >= (first.completion_time or ""))
        return next(readable, self.latest)
