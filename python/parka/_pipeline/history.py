"""Keeps every version of a hop's rows, as a slowly changing dimension of type 2.

A step compares the answer with the current versions. It closes those that changed or went, and opens the new ones, in
the same commit as its checkpoints. So each commit of a source is applied exactly once.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from .._arguments import OpenOptions
from .._errors import BadInputError
from .._table import HudiTable
from .change import loosened
from .difference import difference, reader
from .edits import Edits, Identity, checked, conformed
from .notes import note, read_note
from .spool import Spool
from .stored_rows import KeySet

if TYPE_CHECKING:
    from .duck import Duck

VALID_FROM, VALID_TO, IS_CURRENT = COLUMNS = ("valid_from", "valid_to", "is_current")
_TIME = pa.timestamp("us", "UTC")
_FIELDS: list[Any] = [pa.field(VALID_FROM, _TIME), pa.field(VALID_TO, _TIME), pa.field(IS_CURRENT, pa.bool_())]
_NOTE = "pipeline.history"


def _opened(batches: Iterable[pa.RecordBatch], schema: pa.Schema, time: datetime) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        added: list[Any] = [
            pa.repeat(pa.scalar(time, _TIME), len(batch)),
            pa.nulls(len(batch), _TIME),
            pa.repeat(True, len(batch)),
        ]
        yield pa.RecordBatch.from_arrays([*batch.columns, *added], schema=schema)


def _closed(batches: Iterable[pa.RecordBatch], schema: pa.Schema, time: datetime) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        ended = batch.drop_columns([VALID_TO, IS_CURRENT])
        ended = ended.append_column(VALID_TO, pa.repeat(pa.scalar(time, _TIME), len(batch)))
        yield conformed(ended.append_column(IS_CURRENT, pa.repeat(False, len(batch))), schema)


class History:
    def __init__(self, duck: Callable[[], "Duck"], limits: OpenOptions) -> None:
        self._duck, self._limits = duck, limits

    @staticmethod
    def stamp(target: HudiTable | None, time: datetime) -> tuple[datetime, dict[str, str]]:
        """The step's time, and the note of it. It is part of the key, so it has to be later than the last."""
        if last := read_note(target, _NOTE):
            time = max(time, datetime.fromisoformat(last) + timedelta(milliseconds=1))
        return time, note(target, _NOTE, time.isoformat())

    @staticmethod
    def _compared_columns(target: HudiTable, answer: pa.Schema) -> pa.Schema:
        """Without those that have had only nulls and get another type now, as a source's column of text may."""
        given = {field.name.lower(): field.type for field in answer}

        def is_untyped(field: "pa.Field[pa.DataType]") -> bool:
            if given.get(field.name.lower(), field.type) == field.type or pa.types.is_nested(field.type):
                return False
            values = target.read_snapshot(columns=field.name, filter=f"`{field.name}` IS NOT NULL")
            return not any(batch.num_rows for batch in values)

        return pa.schema(f for f in loosened(target.schema) if f.name not in COLUMNS and not is_untyped(f))

    def _changes(self, target: HudiTable, columns: pa.Schema, edits: Edits, identity: Identity) -> Edits:
        current: Iterable[pa.RecordBatch] = target.read_snapshot(columns=columns.names, filter=IS_CURRENT)
        if edits.kind == "changes":
            keys = pa.schema(map(edits.schema.field, identity.columns(edits.schema)))
            leaving = Spool(keys, (conformed(batch, keys) for batch in edits.leaving))
            current = KeySet(self._duck(), identity, keys, leaving).find(target, IS_CURRENT)

        entering = (conformed(checked(batch, identity.key), edits.schema) for batch in edits.entering)
        return difference(reader(columns, current), reader(edits.schema, entering), identity.fields, self._limits)

    def versions(self, target: HudiTable | None, edits: Edits, identity: Identity, time: datetime) -> Edits:
        """Turns the edits of the answer into those of the table."""
        if taken := [name for name in edits.schema.names if name.lower() in COLUMNS]:
            raise BadInputError(f"its rows have the column {taken[0]}, which a hop with history adds itself")
        if target is None or target.latest_commit() is None:
            schema = pa.schema([*edits.schema, *_FIELDS])
            return Edits(schema, _opened((conformed(b, edits.schema) for b in edits.entering), schema, time))

        columns = self._compared_columns(target, edits.schema)
        changes = self._changes(target, columns, edits, identity)
        keys = KeySet(self._duck(), identity, changes.schema, chain(changes.leaving, changes.entering))
        ending = keys.find(target, IS_CURRENT)
        if ending.num_rows != sum(batch.num_rows for batch in changes.leaving):
            raise BadInputError("two of its rows have the same key")

        schema = pa.schema([*changes.schema, *_FIELDS])
        kept = [*columns.names, *COLUMNS]
        closed = _closed((batch.select(kept) for batch in ending), schema, time)
        written = chain(closed, _opened(changes.entering, schema, time))
        if len(kept) == len(ending.schema):
            return Edits(schema, written, ending)

        # Only an overwrite can give a column an unrelated type.
        past, current = (target.read_snapshot(columns=kept, filter=f"{IS_CURRENT} = {flag}") for flag in (False, True))
        others = (conformed(batch, schema) for batch in chain(past, keys.select(current, "ANTI")))
        return Edits(schema, chain(others, written), kind="all", has_new_columns=True)
