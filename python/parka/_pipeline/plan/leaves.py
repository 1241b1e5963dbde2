"""The operators without inputs."""

from collections.abc import Iterator, Mapping

from ..._duckdb import quoted
from .columns import Column, listed, union_all, weighted
from .lookup import look_up
from .operator import Delta, Operator, Search
from .probe import Probe, matching
from .step import Step, buffered


class Scan(Operator):
    """A source. `names` has its name for each column, `key` its record key, and `num_rows` is an estimate."""

    def __init__(self, source: str, names: Mapping[Column, str], key: list[str], num_rows: int) -> None:
        super().__init__([], names)
        self.source, self._names, self._num_rows = source, names, num_rows
        self._key = frozenset(column for column, name in names.items() if name in key)

    def _read(self) -> dict[Column, str]:
        """Even to count rows, some column has to be read."""
        return {column: self._names[column] for column in self.columns or [min(self._key or self.offers)]}

    def _renamed(self, table: str) -> str:
        return f"SELECT {listed(f'{quoted(self._names[column])} AS {column}' for column in self.columns)} FROM {table}"

    def changes(self, step: Step) -> Delta | None:
        """Δ = the new versions of the changed rows - their old versions"""
        span, names = step.spans[self.source], list(self._read().values())
        if not span.has_moved:
            return None
        assert span.change is not None

        versions = {1: buffered(span.change.new(), names), -1: buffered(span.change.old(), names)}
        terms = {
            weight: weighted(self._renamed(step.attach(view)), self.columns, weight)
            for weight, view in versions.items()
            if view.num_rows != 0
        }
        return Delta(union_all(terms.values()), may_remove=-1 in terms) if terms else None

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
