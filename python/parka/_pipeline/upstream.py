"""The tables that lie upstream of a hop, as far as it has to look at them: their holds, and their mirrors' rounds.

Hops that read one table go at their own pace, so under a steady stream of commits they might never stop at the same
one. A hop that joins their tables therefore asks for a *meeting*: it sets a hold on the shared table, at its present
position. Every hop downstream of that table, in any process, then ends a step there before it goes further.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from .. import _native
from .._arguments import Options
from .._errors import HistoryCleanedError, ParkaError, StorageError, TableNotFoundError
from .._mirror import mirror_snapshot
from .._table import HudiTable
from .change import position
from .hop import Hop, place
from .lineage import EMPTY, NOTE, Lineage, Positions, absolute, relative

_MEETING = "pipeline.meeting:"
_SEAL = "#round="


class NotYet(Exception):
    """The sources have no matching point at present. The text says why."""


def lake_of(table: str) -> str | None:
    """The folder that would be its lake. A mirror writes LAKE/schema.db/table."""
    lake, _, schema = table.rpartition("/")[0].rpartition("/")
    return lake if schema.endswith(".db") else None


class Upstream:
    def __init__(self, hop: Hop) -> None:
        self._hop, self._place = hop, place(hop.table)
        self._tables: dict[str, HudiTable | None] = {}
        self._storage: dict[str, Options | None] = {}

    def close(self) -> None:
        self._tables.clear()

    def add_source(self, lineage: Lineage, storage_options: Options | None) -> None:
        """Its origins are opened as it is. One on S3 is left alone if nothing says that the hop can reach S3."""
        self._tables[lineage.place] = lineage.table
        for origin in lineage.positions_at(lineage.latest):
            if "://" not in origin or "://" in lineage.place or storage_options:
                self._storage.setdefault(origin, storage_options)

    def _table(self, origin: str) -> HudiTable | None:
        """None for a file, and for a table that the hop may not read."""
        if origin not in self._tables:
            self._tables[origin] = None
            with suppress(ParkaError):
                if origin in self._storage:
                    self._tables[origin] = HudiTable(origin, None, self._storage[origin], self._hop.memory_limit, 1)
        return self._tables[origin]

    # The present.

    def roots_among(self, origins: Iterable[str]) -> Positions:
        """The present positions of those that no hop writes."""
        roots = {}
        for origin in origins:
            if (table := self._table(origin)) is not None and table.checkpoint(NOTE) is None:
                roots[origin] = Lineage(table, origin, position(table.read_incremental().checkpoint)).latest
        return roots

    def _is_mirrored(self, origin: str) -> bool:
        table = self._table(origin)
        return table is None or table.latest_commit() is None or table.checkpoint("mirror") is not None

    def mirror_round(self, lake: str, origins: list[str]) -> Positions:
        """The positions of those that are a mirror's, as of its last whole round. Raises NotYet if one has none."""
        try:
            commits = mirror_snapshot(lake, storage_options=self._storage.get(origins[0])).commits
        except TableNotFoundError as error:
            if "first copy" not in str(error):
                return {}  # It is no mirror's lake, or no longer.
            commits = {}

        positions = {}
        for origin in origins:
            folder, table = origin.removeprefix(f"{lake}/"), self._table(origin)
            if commit := commits.get(folder):
                time = commit.rpartition("_")[2]
                positions[origin] = time if table is None else Lineage(table, origin, time).latest
            elif folder in commits:
                raise NotYet(f"{folder} is no longer being mirrored, so it is not at the others' transaction")
            elif self._is_mirrored(origin):
                raise NotYet(f"{folder} is being copied, so it is not yet at the others' transaction")
        return positions

    # Meetings.

    def _holds(self, origin: str) -> dict[str, str]:
        holds: dict[str, str] = {}
        if (table := self._table(origin)) is not None:
            with suppress(ParkaError):  # A meeting only saves waiting.
                holds = json.loads(_native.table_holds(table._handle))
        return {name: time for name, time in holds.items() if name.startswith(_MEETING)}

    def _asker(self, name: str, origin: str) -> tuple[str, str]:
        asker, _, seal = name.removeprefix(_MEETING).partition(_SEAL)
        return absolute(asker, origin), seal

    def meetings(self, origins: Iterable[str]) -> dict[tuple[str, str], Positions]:
        """By the table of the hop that asked, and the seal."""
        meetings: dict[tuple[str, str], Positions] = defaultdict(dict)
        for origin in origins:
            for name, time in self._holds(origin).items():
                meetings[self._asker(name, origin)][origin] = time
        return meetings

    def _seal(self, positions: Positions) -> str:
        """Holds are set one by one. This shows that all of a mirror's round are there, and none of another."""
        named = sorted((relative(origin, self._place), at) for origin, at in positions.items() if at != EMPTY)
        return hashlib.sha256(json.dumps(named).encode()).hexdigest()[:16]

    def own_meeting(self, origins: Iterable[str], is_sealed: bool) -> Positions | None:
        for (asker, seal), positions in self.meetings(origins).items():
            if asker == self._place and seal == (self._seal(positions) if is_sealed else ""):
                return positions
        return None

    def ask(self, origins: Iterable[str], positions: Positions, is_sealed: bool) -> None:
        """Replaces the hop's holds of meetings on `origins` by those at `positions`."""
        seal = _SEAL + self._seal(positions) if is_sealed else ""
        for origin in origins:
            if (table := self._table(origin)) is None:
                continue
            wanted, time = f"{_MEETING}{relative(self._place, origin)}{seal}", positions.get(origin, EMPTY)
            with suppress(StorageError, HistoryCleanedError):
                for name in self._holds(origin):
                    if self._asker(name, origin)[0] == self._place and (name != wanted or time == EMPTY):
                        table.hold(name, None)
                if time != EMPTY:
                    table.hold(wanted, time)
