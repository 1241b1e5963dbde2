"""The temporary table in which the rows of an UPDATE, DELETE or MERGE wait, so that they are checked before any is
written.

Each has its action, its new columns (new0, new1, ...) and the old values that find it in the table (old0, old1, ...).
"""

from collections.abc import Sequence
from typing import Any, Literal

import pyarrow as pa

from .._duckdb import quoted
from .._filters import type_at
from .clauses import Action
from .columns import META_COLUMNS, PARTITION_PATH, RECORD_KEY, find, null_of, packed, stored
from .inferred import exactly
from .lossless import Care

Path = tuple[str, ...]
Side = Literal["old", "new"]
_SIDES: tuple[Side, ...] = ("old", "new")
CHANGES = '"$changes"'
_STRUCT_MEMBERS = 64


def dotted(*parts: str) -> str:
    return ".".join(map(quoted, parts))


def first_that_holds(tests: Sequence[str], outcomes: Sequence[Sequence[tuple[str, str]]], scope: str) -> str:
    """A query that gives, for each row of `scope`, the names and values that belong to the first test that holds."""
    if len(tests) == 1:
        return f"SELECT {', '.join(f'{value} AS {name}' for name, value in outcomes[0])} FROM {scope} WHERE {tests[0]}"

    # One CASE of structs makes each test once. DuckDB's time to take a struct apart grows with the square of its
    # members, so the values are packed in two levels.
    parts = {
        f"part{start}": slice(start, start + _STRUCT_MEMBERS) for start in range(0, len(outcomes[0]), _STRUCT_MEMBERS)
    }
    rows = (packed((name, packed(outcome[part])) for name, part in parts.items()) for outcome in outcomes)
    cases = " ".join(f"WHEN {test} THEN {row}" for test, row in zip(tests, rows, strict=True))
    chosen = f'SELECT "$row".* FROM (SELECT CASE {cases} END AS "$row" FROM {scope}) WHERE "$row" IS NOT NULL'
    return f"SELECT {', '.join(f'{name}.*' for name in parts)} FROM ({chosen})"


class Layout:
    """The target's columns, and which of them identify and order its rows."""

    def __init__(self, outline: Any, scanned: pa.Schema) -> None:
        self.stored_schema = pa.schema([field for field in scanned if field.name not in META_COLUMNS])
        self.schema = self.stored_schema  # Of the rows that are written, so with whatever the statement adds or widens.
        self.outline = outline
        self.keyed = bool(outline["record_key"])
        by_event = self.keyed and outline["merge_mode"] != "COMMIT_TIME_ORDERING"

        def paths(names: list[str]) -> list[Path]:
            return [(find(scanned.names, name.split(".")[0]), *name.split(".")[1:]) for name in names]

        self.key = paths(outline["record_key"])
        self.partition = paths(outline["partition_by"])
        self.upsert_moves_rows = self.keyed and outline["global_index"]
        self.ordering = paths(outline["ordering_fields"]) if by_event else []
        identity = [path[0] for path in self.key + self.partition] if self.keyed else [RECORD_KEY, PARTITION_PATH]
        self.identity = [scanned.field(name) for name in dict.fromkeys(identity) if name in scanned.names]
        self.old = [*self.identity, *(scanned.field(path[0]) for path in self.ordering + self.partition)]

    def value(self, side: Side, path: Path) -> str:
        names = [field.name for field in (self.old if side == "old" else self.schema)]
        return dotted(f"{side}{names.index(path[0])}", *path[1:])

    def values(self, side: Side, paths: list[Path]) -> str:
        return f"row({', '.join(self.value(side, path) for path in paths)})"

    def address(self) -> list[Path]:
        """The fields by which an upsert finds a row."""
        return self.key if self.upsert_moves_rows else self.key + self.partition

    def may_need_own_delete(self) -> bool:
        return bool(self.partition) and not self.upsert_moves_rows

    def needs_own_delete(self) -> str:
        """Whether an update takes its row to another partition, where an upsert would not look for the old one."""
        return "false" if self.upsert_moves_rows else self.differ(self.partition)

    def differ(self, paths: list[Path]) -> str:
        return f"{self.values('old', paths)} IS DISTINCT FROM {self.values('new', paths)}" if paths else "false"

    def moves(self) -> str:
        return f"action = {Action.UPDATE} AND {self.needs_own_delete()}"

    def is_late(self) -> str:
        """Whether the stored row is newer than the change. A null on either side lets the change through."""
        if not self.ordering:
            return "false"
        known = (f"{self.value(side, path)} IS NOT NULL" for side in _SIDES for path in self.ordering)
        return f"({' AND '.join(known)} AND {self.values('new', self.ordering)} < {self.values('old', self.ordering)})"

    def kept(self, alias: str, path: Path, kind: pa.DataType) -> str:
        """A stored value that no clause sets, in the type `kind` in which the statement writes its field."""
        own, name, value = type_at(self.stored_schema, path), ".".join(path), dotted(alias, *path)
        if own is None:
            return null_of(kind)
        if kind == own:
            return value
        return stored(exactly(value, own, kind, own, name), own, kind, name, Care(may_lack_members=True))
