"""Stores the groups of a hop's aggregates, each as a table of its own under the hop table's `.hoodie/.aux`.

They are a cache. The hop's commit names a new token for each table of groups that it changes, and only then is that
table written, with the same token as its checkpoint. So groups whose token is the one that the hop's table names are
those of the hop's rows. After a kill between the two commits, a restore or an erasure the tokens differ, and the next
step computes everything anew.
"""

import hashlib
import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from .._errors import CommitConflictError, ParkaError, TableNotFoundError
from .._rows import Scan, View
from .._table import HudiTable, _Query
from .change import DELETED
from .duck import Duck
from .hop import Hop, place

ID = "id"
"""The record key. Groups have numbers, since their keys may be null or of any type."""

FOLDER = ".hoodie/.aux/parka-groups"  # As in src/table/nesting.h.
_CHECKPOINT = "pipeline.groups"
_OPTIONS = {"hoodie.metadata.enable": False, "hoodie.clean.commits.retained": 2}


def _checkpoint(start: str | None, end: str) -> dict[str, str]:
    return {_CHECKPOINT: json.dumps({"source": "groups", "from": start, "to": end})}


def _stored(table: HudiTable | None) -> str | None:
    text = None if table is None else table.checkpoint(_CHECKPOINT)
    return None if text is None else str(json.loads(text)["to"])


@dataclass(frozen=True)
class GroupEdits:
    """A query of all groups, or of the touched ones with DELETED. No group has an id from `next_id` on."""

    sql: str
    next_id: int


class StoredGroups:
    """The groups of one aggregate."""

    def __init__(self, hop: Hop, number: int) -> None:
        self._uri = f"{place(hop.table)}/{FOLDER}/{number}"
        self._settings: dict[str, Any] = {
            key: getattr(hop, key) for key in ("storage_options", "memory_limit", "threads")
        }
        self._table: HudiTable | None = None
        self._pinned: Scan | None = None
        self.token: str | None = None

    @property
    def next_id(self) -> int:
        return int((self.token or "").partition(".")[2])

    def pin(self, token: str) -> bool:
        """Whether the table has that token. If so, `snapshot` goes on reading it as it is now."""
        try:
            table = self._table = self._table or HudiTable(self._uri, **self._settings)
            # No token comes twice, so if it is there before and after, the scan between is of its commit.
            if self.token == token or _stored(table) == token:
                self._pinned, self.token = table.read_snapshot(), token
                if _stored(table) == token:
                    return True
        except ParkaError:
            self._table = None
        self._pinned = self.token = None
        return False

    def snapshot(self, condition: str | None) -> View:
        table, pinned = self._table, self._pinned
        assert table is not None
        assert pinned is not None
        return View(
            pinned.schema, lambda names: table._scan(_Query.SNAPSHOT, names, condition, False, same_state_as=pinned)
        )

    def write(self, duck: Duck, edits: GroupEdits, token: str) -> None:
        rows = duck.reader(edits.sql)
        if DELETED in rows.schema.names:
            assert self._table is not None
            self._table.upsert(rows, checkpoint=_checkpoint(self.token, token))
        else:
            self._table = self._made(rows.schema)
            self._table.overwrite(rows, checkpoint=_checkpoint(None, token), replace_schema=True)
        self.token = token

    def _made(self, schema: pa.Schema) -> HudiTable:
        try:
            return HudiTable(self._uri, **self._settings)
        except TableNotFoundError:
            return HudiTable.create(self._uri, schema, ID, table_type="mor", options=_OPTIONS, **self._settings)


class GroupStore:
    """The groups of all of a plan's aggregates. `signature` changes with the meaning of the plan's rows and groups."""

    def __init__(self, hop: Hop, count: int, signature: str) -> None:
        self._groups = {number: StoredGroups(hop, number) for number in range(count)}
        self._signature = signature
        self._pending: dict[int, tuple[GroupEdits, str]] = {}

    def _stamp(self, checkpoints: Mapping[str, str]) -> str:
        """It covers the sources' positions too, so it does not outlast a commit that knew nothing of it."""
        positions = sorted((name, json.loads(text)["to"]) for name, text in checkpoints.items())
        return hashlib.sha256(json.dumps([self._signature, positions]).encode()).hexdigest()[:16]

    def pin(self, target: HudiTable, starts: Mapping[str, str]) -> dict[int, StoredGroups] | None:
        """None unless this plan wrote the table's rows, and its groups are all there."""
        stamp, *tokens = (_stored(target) or "").split(",")
        if stamp != self._stamp(starts):
            return None
        pairs = zip(self._groups.values(), tokens, strict=True)
        return self._groups if all(groups.pin(token) for groups, token in pairs) else None

    def prepare(
        self, target: HudiTable | None, ends: Mapping[str, str], edits: Mapping[int, GroupEdits]
    ) -> dict[str, str]:
        """The checkpoint for the hop's commit, after which `write` is due."""
        self._pending = {number: (each, f"{secrets.token_hex(8)}.{each.next_id}") for number, each in edits.items()}
        tokens = (self._pending[n][1] if n in edits else groups.token or "" for n, groups in self._groups.items())
        return _checkpoint(_stored(target), ",".join([self._stamp(ends), *tokens]))

    def write(self, duck: Duck) -> None:
        for number, (edits, token) in self._pending.items():
            # In a conflict another runner has already stored later groups.
            with suppress(CommitConflictError):
                self._groups[number].write(duck, edits, token)
