"""The operators without inputs."""

from array import array
from collections.abc import Iterator, Mapping

import pyarrow as pa

from ..._duckdb import quoted
from ..._rows import View
from .columns import WEIGHT, Column, listed
from .lookup import look_up
from .operator import Delta, Operator, Search
from .probe import Probe, matching
from .step import Step, buffered

_SIGN = "_hoodie_sign"  # No table has a column of this name.


def _signed(new: View, old: View) -> View:
    """The rows of both, with 1 or -1 as one more column."""

    def scan(wanted: list[str]) -> Iterator[pa.RecordBatch]:
        for view, sign in ((new, 1), (old, -1)):
            for batch in view.batches([name for name in wanted if name != _SIGN] or view.schema.names[:1]):
                signs = pa.py_buffer(array("q", [sign]) * len(batch))
                yield batch.append_column(_SIGN, pa.Array.from_buffers(pa.int64(), len(batch), [None, signs]))

    num_rows = None if new.num_rows is None or old.num_rows is None else new.num_rows + old.num_rows
    return View(new.schema.append(pa.field(_SIGN, pa.int64())), scan, num_rows)


class Scan(Operator):
    """A source. `names` has its name for each column, `key` its record key, and `num_rows` is an estimate."""

    def __init__(self, source: str, names: Mapping[Column, str], key: list[str], num_rows: int) -> None:
        super().__init__([], names)
        self.source, self._names, self._num_rows = source, names, num_rows
        self._key = frozenset(column for column, name in names.items() if name in key)

    def _read(self) -> dict[Column, str]:
        """Even to count rows, some column has to be read."""
        return {column: self._names[column] for column in self.columns or [min(self._key or self.offers)]}

    def _renamed(self, table: str, *more: str) -> str:
        items = (f"{quoted(self._names[column])} AS {column}" for column in self.columns)
        return f"SELECT {listed([*items, *more])} FROM {table}"

    def changes(self, step: Step) -> Delta | None:
        """Δ = the new versions of the changed rows - their old versions"""
        span, names = step.spans[self.source], list(self._read().values())
        if not span.has_moved:
            return None

        def read() -> tuple[str, bool] | None:
            assert span.change is not None
            new, old = buffered(span.change.new(), names), buffered(span.change.old(), names)
            both = _signed(new, old)
            return None if both.num_rows == 0 else (step.attach(both), old.num_rows != 0)

        found = step.once((self.source, *names), read)
        return found and Delta(self._renamed(found[0], f"{_SIGN} AS {WEIGHT}"), may_remove=found[1])

    def rows(self, step: Step, probe: Probe | None) -> str:
        span = step.spans[self.source]
        if probe is None:
            return self._renamed(step.attach(span.source.rows(span.end)))
        found, served = look_up(step, span.after, self._read(), probe, span.source.access)
        return matching(self._renamed(step.attach(found)), probe, served)

    def estimate_rows(self) -> int:
        return self._num_rows

    def unique_key(self) -> frozenset[Column]:
        return self._key

    def is_stored(self) -> bool:
        return False

    def describe(self) -> str:
        return f"Source {self.source}: {', '.join(self._read().values())}"

    def searches(self, columns: list[Column]) -> Iterator[Search]:
        yield Search(self.source, tuple(self._names[column] for column in columns))


class Constant(Operator):
    """Rows that depend on no source, such as VALUES."""

    def __init__(self, query: str, columns: list[Column]) -> None:
        super().__init__([], columns)
        self._query = query

    def changes(self, step: Step) -> Delta | None:
        """Δ = ∅"""
        return None

    def rows(self, step: Step, probe: Probe | None) -> str:
        return matching(f"SELECT {listed(self.columns)} FROM ({self._query})", probe)

    def describe(self) -> str:
        return "Constant rows"
