"""Refuses an UPDATE or MERGE whose upsert would write one row over another.

An upsert finds a row by its place: its key, and its partition too where a key is unique only there. A change *arrives*
at a place if it inserts a row or moves one from another partition, and *leaves* one if it deletes the row or moves it
away. No two changes may arrive at one place, and none may arrive where a stored row stays. The writer itself refuses
different values that Hudi formats alike, such as a partition of null and one of an empty string.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from .._duckdb import quoted
from .._errors import BadInputError, UnsupportedError
from .._filters import column_text, literal_text, type_at
from .._rows import Scan
from .._table import HudiTable
from .clauses import Action, Clause, Match
from .engine import Connection
from .layout import CHANGES, Layout, Path, Side, dotted

_FOUND = "$found"
_MOST_LISTED_VALUES = 1000


@dataclass(frozen=True)
class Matching:
    """What a MERGE's ON says about the rows that it inserts."""

    # Source rows with one key are then versions of one row, and not different rows whose keys clash.
    compares_key: bool = False
    # If ON is nothing but equalities of columns, whose source values are inserted as they are: those columns.
    columns: list[Path] = field(default_factory=list)


def _shown(names: list[str], values: Sequence[Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))


def _formats_times(outline: Any) -> bool:
    """Whether the table names its folders after formatted times, so that different values may share one."""
    named = (outline["properties"].get(f"hoodie.table.keygenerator.{by}", "") for by in ("type", "class"))
    return any(kind in name.lower() for name in named for kind in ("timestamp", "custom"))


def check_changed_rows(layout: Layout, connection: Connection, clauses: list[Clause]) -> None:
    """Of the stored rows that the statement updates or deletes."""
    updated = f"action = {Action.UPDATE}"
    changes_key = f"{updated} AND {layout.differ(layout.key)}"
    if layout.keyed and connection.rows(f"SELECT true FROM {CHANGES} WHERE {changes_key} LIMIT 1"):
        raise UnsupportedError("changing a record key is not supported; delete the row, and insert another")

    def repeated(paths: list[Path], among: str, is_harmless: str) -> str | None:
        values = ", ".join(layout.value("old", path) for path in paths)
        query = f"SELECT {values} FROM {CHANGES} WHERE {among} GROUP BY ALL HAVING count(*) > 1 AND NOT ({is_harmless})"
        return next((_shown(list(map(".".join, paths)), row) for row in connection.rows(f"{query} LIMIT 1")), None)

    if any(clause.match == Match.BOTH for clause in clauses):
        # An ordering field decides between updates in place, as it does in an upsert.
        settled = f"bool_and({updated} AND NOT ({layout.needs_own_delete()}))" if layout.ordering else "false"
        identity: list[Path] = [(column.name,) for column in layout.identity]
        if row := repeated(identity, f"action != {Action.INSERT}", f"{settled} OR bool_and(action = {Action.DELETE})"):
            raise BadInputError(f"several rows of the source change the row with {row}; keep one for each")
        return

    # Another engine's plain insert can store a key twice.
    updates = layout.keyed and any(clause.action == Action.UPDATE for clause in clauses)
    if updates and (row := repeated(layout.address(), updated, "false")):
        raise BadInputError(f"the table has several rows with {row}, and an update would make them one")


class _Places:
    """DuckDB's SQL for the places of the waiting rows."""

    def __init__(self, layout: Layout, connection: Connection, table: HudiTable) -> None:
        self._layout, self._connection, self._table = layout, connection, table
        self._partition = [] if layout.upsert_moves_rows else layout.partition
        self._is_formatted = bool(self._partition) and _formats_times(layout.outline)

        moves = f"({layout.moves()} AND NOT {layout.is_late()})"
        self.arrives = f"(action = {Action.INSERT} OR {moves})"
        self.leaves = f"((action = {Action.DELETE} AND NOT {layout.is_late()}) OR {moves})"

    def _row(self, side: Side | None, partition: list[Path]) -> str:
        """Without a side, of a stored row."""
        paths = self._layout.key + partition
        return (
            f"row({', '.join(dotted(*path) for path in paths)})" if side is None else self._layout.values(side, paths)
        )

    def identity(self, side: Side | None) -> str:
        """Tells stored rows apart."""
        return self._row(side, self._partition)

    def place(self, side: Side | None) -> str:
        """Only the writer formats times, so here any two might share a folder."""
        return self._row(side, [] if self._is_formatted else self._partition)

    def refusal(self, message: str, address: Sequence[Any]) -> BadInputError:
        key = _shown([".".join(path) for path in self._layout.address()], address)
        doubt = "; in a table whose folders are formatted times, that goes for the key at any time"
        return BadInputError(message.format(key=key) + doubt * self._is_formatted)

    def in_doubt(self, matching: Matching) -> str:
        """The arrivals whose place may be taken.

        If ON compares only fields of the place, a row that found no match found its place empty, which spares the usual
        MERGE a lookup. That does not hold for a null, which equals nothing.
        """
        certain = self._layout.key if self._is_formatted else self._layout.address()
        if not matching.columns or not set(matching.columns) <= set(certain):
            return self.arrives

        nulls = (f"{self._layout.value('new', path)} IS NULL" for path in matching.columns)
        return f"{self.arrives} AND (action != {Action.INSERT} OR {' OR '.join(nulls)})"

    def partition_filter(self, among: str) -> str | None:
        """Lets through the partitions of those changes, so that a lookup, and a conflict, reaches no others."""
        conditions = []
        for path in [] if self._is_formatted else self._partition:
            if type_at(self._layout.stored_schema, path) not in (pa.string(), pa.int32(), pa.int64(), pa.date32()):
                continue
            distinct = f"SELECT DISTINCT {self._layout.value('new', path)} FROM {CHANGES} WHERE {among}"
            values = [value for (value,) in self._connection.rows(f"{distinct} LIMIT {_MOST_LISTED_VALUES}")]
            if len(values) < _MOST_LISTED_VALUES and not any(value is None or "\0" in str(value) for value in values):
                conditions.append(f"{column_text(path)} IN ({', '.join(map(literal_text, values))})")
        return " AND ".join(conditions) or None

    def look_up(self, among: str, condition: str | None, as_of: str | None) -> Scan:
        """The stored rows that have the keys of those changes."""
        layout = self._layout
        key_columns = dict.fromkeys(path[0] for path in layout.key)
        keys = ", ".join(f"{layout.value('new', (name,))} AS {quoted(name)}" for name in key_columns)
        columns = list(dict.fromkeys(path[0] for path in layout.address()))
        wanted = self._connection.reader(f"SELECT {keys} FROM {CHANGES} WHERE {among}")
        return self._table.lookup(wanted, as_of, columns=columns, filter=condition)


def _check_arrivals(layout: Layout, connection: Connection, places: _Places, matching: Matching) -> None:
    # Between versions of a new row, an ordering field decides, as it does between updates of a stored one.
    settled = f"bool_and(action = {Action.INSERT})" if layout.ordering and matching.compares_key else "false"
    shown = ", ".join(f"any_value({layout.value('new', path)})" for path in layout.address())
    query = (
        f"SELECT {shown} FROM {CHANGES} WHERE {places.arrives} GROUP BY {places.place('new')} "
        f"HAVING count(*) > 1 AND NOT ({settled}) LIMIT 1"
    )
    for row in connection.rows(query):
        raise places.refusal("the statement would give several rows the key {key}", row)


def _first_taken(
    layout: Layout, connection: Connection, places: _Places, among: str, found: Scan
) -> BadInputError | None:
    """The refusal for a change that arrives where one of the rows `found` stays."""
    connection.register(_FOUND, found)
    shown = ", ".join(layout.value("new", path) for path in layout.address())
    query = f"""
        WITH leaving AS (SELECT {places.identity("old")} AS "$row" FROM {CHANGES} WHERE {places.leaves}),
        staying AS (
            SELECT {places.place(None)} AS place FROM {quoted(_FOUND)}
            ANTI JOIN leaving ON "$row" IS NOT DISTINCT FROM {places.identity(None)}
        )
        SELECT action, {shown} FROM {CHANGES} SEMI JOIN staying ON place IS NOT DISTINCT FROM {places.place("new")}
        WHERE {among} LIMIT 1"""
    for action, *row in connection.rows(query):
        culprit = "MERGE's INSERT" if action == Action.INSERT else "a row that moves there"
        return places.refusal(f"the table already has a row with the key {{key}}, which {culprit} would replace", row)
    return None


def check_new_places(
    layout: Layout, connection: Connection, clauses: list[Clause], matching: Matching, table: HudiTable, snapshot: Scan
) -> list[str | None]:
    """Returns the filter of each lookup that it made. The answer holds until a writer changes those partitions."""
    actions = {clause.action for clause in clauses}
    may_move = Action.UPDATE in actions and layout.may_need_own_delete()
    if not layout.keyed or not (may_move or Action.INSERT in actions):
        return []
    places = _Places(layout, connection, table)
    _check_arrivals(layout, connection, places, matching)

    among = places.in_doubt(matching)
    if not connection.rows(f"SELECT true FROM {CHANGES} WHERE {among} LIMIT 1"):
        return []
    condition = places.partition_filter(among)

    def refusal_as_of(time: str | None) -> BadInputError | None:
        return _first_taken(layout, connection, places, among, places.look_up(among, condition, time))

    # Only a lookup of the present can use the record index. If it finds a row that the statement's snapshot lacks, the
    # commit will conflict, and the statement will run again with that row in sight.
    if refusal_as_of(None) and (refusal := refusal_as_of(snapshot.checkpoint)):
        raise refusal
    return [condition]
