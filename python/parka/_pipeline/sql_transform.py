"""Runs a hop's SQL over a snapshot, or over as little as a change requires."""

from collections.abc import Iterator

import pyarrow as pa

from .._duckdb import quoted
from .._rows import View
from .._table import HudiTable
from .change import Change, loosened, snapshot
from .duck import Duck
from .edits import Edits, Identity
from .listing import listing
from .shape import TOUCHED, Grouped, RowWise, Whole, analyze, group_column
from .transform import Recompute, Spans, Transform

_MOST_LISTED_VALUES = 200_000


class SqlTransform(Transform):
    """A query, bound to one schema of each source."""

    def __init__(self, duck: Duck, sql: str, spans: Spans) -> None:
        self._duck, self._sql = duck, sql
        self._schema, self._shape = analyze(duck, sql, {name: span.schema for name, span in spans.items()})
        self.strategy = {RowWise: "row-wise", Grouped: "grouped", Whole: "whole"}[type(self._shape)]
        self.reason = self._shape.reason if isinstance(self._shape, Whole) else None

    def answer(self, spans: Spans) -> Edits:
        sources = {name: span.source.rows(span.end) for name, span in spans.items()}
        return Edits(self._schema, self._duck.batches(self._sql, **sources), kind="all")

    def _keys(self, sql: str, identity: Identity, rows: View) -> Iterator[pa.RecordBatch]:
        names = ", ".join(map(quoted, identity.columns(self._schema)))
        yield from self._duck.batches(f"SELECT {names} FROM ({self._duck.as_subquery(sql)})", source=rows)

    def edits(self, spans: Spans, target: HudiTable, identity: Identity) -> Edits:
        change = spans["source"].change
        assert change is not None
        if not identity.key and (isinstance(self._shape, Grouped) or not change.old().is_empty()):
            raise Recompute("its table has no record key")
        if isinstance(self._shape, Grouped):
            return self._regroup(self._shape, change, target, identity)
        leaving = self._duck.batches(self._sql, source=change.old())
        return Edits(self._schema, self._duck.batches(self._sql, source=change.new()), leaving)

    def _regroup(self, shape: Grouped, change: Change, target: HudiTable, identity: Identity) -> Edits:
        old, new = change.old(), change.new()
        both = View(change.schema, lambda names: (batch for side in (old, new) for batch in side.scan(names)))
        self._duck.run(f"CREATE OR REPLACE TEMP TABLE {TOUCHED} AS {shape.touched_sql}", source=both)
        groups = self._duck.answer(f"FROM {TOUCHED} LIMIT {10 * _MOST_LISTED_VALUES}")
        if not groups.num_rows:
            return Edits(self._schema, ())
        is_listed = groups.num_rows < 10 * _MOST_LISTED_VALUES
        condition = listing(shape.source_columns, groups) if is_listed else None
        entering = self._duck.batches(shape.restricted_sql, source=change.after(condition))
        shown = [name for name in shape.answer_columns if name is not None]
        if len(shown) < len(shape.answer_columns):
            return Edits(self._schema, entering, self._keys(shape.restricted_sql, identity, change.before(condition)))
        # The table itself says which rows those groups have, which spares a second pass over the source.
        tests = (f"{quoted(name)} IS NOT DISTINCT FROM {group_column(number)}" for number, name in enumerate(shown))
        names = ", ".join(map(quoted, identity.columns(self._schema)))
        stored = snapshot(
            target, loosened(target.schema), None, listing(shape.answer_columns, groups) if is_listed else None
        )
        sql = f"SELECT {names} FROM stored SEMI JOIN {TOUCHED} ON {' AND '.join(tests)}"
        return Edits(self._schema, entering, self._duck.batches(sql, stored=stored))
