"""Runs a hop's SQL over a snapshot, or over as little as a change requires."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from .._duckdb import quoted
from .._filters import literal_text
from .._rows import View
from .._table import HudiTable
from .._uuids import is_uuid, with_text
from .change import Change, loosened, snapshot
from .duck import Duck
from .edits import Edits, Identity
from .shape import TOUCHED, Grouped, RowWise, Whole, analyze, group_column
from .transform import Recompute, Spans, Transform

_MOST_LISTED_VALUES = 200_000


def _listing(columns: list[str | None], groups: pa.Table) -> str | None:
    """A filter that lets through all rows of the groups, so that a scan can skip most of the others."""
    conditions = []
    for name, values in zip(columns, groups.columns, strict=True):
        exact = pa.types.is_integer, pa.types.is_string, pa.types.is_date32, pa.types.is_boolean, is_uuid
        if name is None or not any(test(values.type) for test in exact):
            continue
        texts = with_text(pa.table([values], [name]))[name]
        listed = pc.unique(texts.drop_null()).to_pylist()
        if len(listed) > _MOST_LISTED_VALUES or any("\0" in value for value in listed if isinstance(value, str)):
            continue
        literals = ", ".join(map(str if pa.types.is_integer(values.type) else literal_text, listed))
        tests = [f"`{name}` IN ({literals})"] * bool(listed)
        conditions.append(" OR ".join(tests + [f"`{name}` IS NULL"] * bool(values.null_count)))
    return " AND ".join(f"({condition})" for condition in conditions) or None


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
        condition = _listing(shape.source_columns, groups) if is_listed else None
        entering = self._duck.batches(shape.restricted_sql, source=change.after(condition))
        shown = [name for name in shape.answer_columns if name is not None]
        if len(shown) < len(shape.answer_columns):
            return Edits(self._schema, entering, self._keys(shape.restricted_sql, identity, change.before(condition)))
        # The table itself says which rows those groups have, which spares a second pass over the source.
        tests = (f"{quoted(name)} IS NOT DISTINCT FROM {group_column(number)}" for number, name in enumerate(shown))
        names = ", ".join(map(quoted, identity.columns(self._schema)))
        stored = snapshot(
            target, loosened(target.schema), None, _listing(shape.answer_columns, groups) if is_listed else None
        )
        sql = f"SELECT {names} FROM stored SEMI JOIN {TOUCHED} ON {' AND '.join(tests)}"
        return Edits(self._schema, entering, self._duck.batches(sql, stored=stored))
