"""The scratch space of one step of a plan: its temporary tables, and what it has worked out so far."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

import pyarrow as pa

from ..._duckdb.source import Readable
from ..._rows import Scan, View
from ..duck import Duck
from ..groups import StoredGroups
from ..transform import Recompute, Spans
from .cache import Caches
from .columns import netted
from .operator import Delta, Operator
from .probe import Probe

_T = TypeVar("_T")
_MOST_BUFFERED_BYTES = 32 << 20
_FEW_ROWS = 20_000
_SCRATCH = re.compile(r"\bparka_scratch_\d+")


@dataclass(frozen=True)
class Table:
    name: str
    num_rows: int

    @property
    def sql(self) -> str:
        return f"FROM {self.name}"


class Step:
    """`groups` has the stored groups of each aggregate, by its number, or is None if the step computes all anew.

    Once its tables have more than `most_rows`, computing all anew would be quicker, and it raises Recompute.
    """

    _numbers: Iterator[int] = count()

    def __init__(
        self, duck: Duck, spans: Spans, groups: Mapping[int, StoredGroups] | None = None, most_rows: int | None = None
    ) -> None:
        self.duck, self.spans, self.groups = duck, spans, groups
        self.caches: Caches | None = None
        self._room = most_rows
        self._known: dict[Hashable, Any] = {}
        self._tables: list[str] = []
        self._attached: list[str] = []
        self._small: set[str] = set()

    def close(self) -> None:
        self.duck.unregister(*self._attached)
        self.duck.optimize(True)
        if self._tables:
            self.duck.execute("; ".join(f"DROP TABLE IF EXISTS {name}" for name in self._tables))

    def once(self, key: Hashable, work: Callable[[], _T]) -> _T:
        if key not in self._known:
            self._known[key] = work()
        known: _T = self._known[key]
        return known

    def new_name(self) -> str:
        return f"parka_scratch_{next(self._numbers)}"

    def note_size(self, name: str, num_rows: int | None) -> None:
        if num_rows is not None and num_rows <= _FEW_ROWS:
            self._small.add(name)

    def is_small(self, query: str) -> bool:
        """Whether all that it reads is."""
        return self._small.issuperset(_SCRATCH.findall(query))

    def execute(self, query: str, prefix: str = "") -> list[tuple[Any, ...]]:
        """Over a few rows, DuckDB's optimizer would take longer than the work that it saves."""
        self.duck.optimize(not self.is_small(query))
        return self.duck.execute(prefix + query)

    def store(self, query: str) -> Table:
        """Runs a query, for rows that are needed more than once."""
        name = self.new_name()
        self._tables.append(name)
        [(num_rows,)] = self.execute(query, f"CREATE TEMP TABLE {name} AS ")
        self.note_size(name, num_rows)

        if self._room is not None:
            self._room -= num_rows
            if self._room < 0:
                raise Recompute("the change reaches too many rows")
        return Table(name, num_rows)

    def attach(self, rows: Readable) -> str:
        """Gives the name under which queries read the rows."""
        self._attached.append(self.new_name())
        self.duck.register(self._attached[-1], rows)
        self.note_size(self._attached[-1], rows.num_rows if isinstance(rows, View) else None)
        return self._attached[-1]

    def rows(self, operator: Operator, probe: Probe | None) -> str:
        """As `operator.rows`, but from memory if the operator's output is kept there."""
        kept = self.caches.rows(self, operator, probe) if self.caches and probe else None
        return kept or operator.rows(self, probe)

    def changes(self, operator: Operator) -> Delta | None:
        return self.once((operator, "changes"), lambda: operator.changes(self))

    def net_changes(self, operator: Operator) -> Delta | None:
        """Stored, and None too if the rows that came are those that went."""

        def net() -> Delta | None:
            if (delta := self.changes(operator)) is None:
                return None
            table = self.store(netted(delta.sql, operator.columns) if delta.may_remove else delta.sql)
            return Delta(table.sql, delta.may_remove) if table.num_rows else None

        return self.once((operator, "net changes"), net)


def buffered(view: View, names: list[str]) -> View:
    """Those columns of a view. A few rows are read at once, so that their number is known."""
    schema, rows, batches, size_bytes = view.schema_of(names), view.scan(names), [], 0
    try:
        # Scattered rows come in many small batches, which pyarrow takes far sooner than Python does.
        for batch in pa.RecordBatchReader.from_stream(rows) if isinstance(rows, Scan) else rows:
            batches.append(batch)
            size_bytes += batch.get_total_buffer_size()
            if size_bytes > _MOST_BUFFERED_BYTES:
                return View(schema, view.scan)
    except (pa.ArrowException, OSError):
        return View(schema, view.scan)  # Read like that, the error has its class.

    whole = pa.Table.from_batches(batches).combine_chunks().to_batches() if batches else []
    return View(schema, lambda _: whole, sum(map(len, whole)))
