"""Window functions, and so QUALIFY, DISTINCT ON and LIMIT.

A partition's old rows are computed again, so they have to come out as they did before. A function that depends on the
order of rows that tie is therefore given all the other columns as tie breakers.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from .columns import Column, Expression, listed, telling_apart, undone, union_all, uses_of, weighted
from .operator import Delta, Operator
from .probe import Probe, matching, same_values
from .step import Step

TIE_BREAKERS = "parka_tie_breakers"


@dataclass(frozen=True)
class Call:
    """A window function. Its SQL has TIE_BREAKERS in an ORDER BY if it needs them."""

    expression: Expression
    column: Column
    is_rounded: bool = False


class Window(Operator):
    """All its calls have one `partition`. Those of a layer have one order, and break ties by the layers before."""

    def __init__(self, source: Operator, partition: list[Column], layers: list[list[Call]]) -> None:
        self._calls = [call for layer in layers for call in layer]
        super().__init__([source], [*source.offers, *(call.column for call in self._calls)])
        self.source, self._partition, self._layers = source, partition, layers

    def _applied(self, rows: str) -> str:
        known = self.wanted_of(self.source)
        for layer in self._layers:
            order = ", ".join(telling_apart(known)) or "NULL"
            calls = (f"{call.expression.sql.replace(TIE_BREAKERS, order)} AS {call.column}" for call in layer)
            rows = f"SELECT {listed([*known, *calls])} FROM ({rows})"
            known = known + [call.column for call in layer]
        return f"SELECT {listed(self.columns)} FROM ({rows})"

    def _partitions(self, step: Step, probe: Probe | None) -> str:
        """Whole partitions of the input, and no part of any other."""
        return matching(self.source.rows(step, probe), probe)

    def changes(self, step: Step) -> Delta | None:
        """ΔW(R) = W(P) - W(P - ΔR), where P are the partitions of R that ΔR has rows of"""
        if (delta := step.net_changes(self.source)) is None:
            return None
        now = step.store(self._partitions(step, Probe.of(delta.sql, same_values(self._partition)))).sql
        before = undone(now, delta.sql, self.wanted_of(self.source))
        return Delta(
            union_all([weighted(self._applied(now), self.columns), weighted(self._applied(before), self.columns, -1)])
        )

    def rows(self, step: Step, probe: Probe | None) -> str:
        served = probe and probe.on(self._partition)
        if served is None and self._partition and (of_input := probe and probe.on(self.source.offers)):
            found = step.store(self.source.rows(step, of_input))
            served = Probe.of(found.sql, same_values(self._partition))
        return matching(self._applied(self._partitions(step, served)), probe)

    def breaks_ties(self) -> bool:
        return any(TIE_BREAKERS in call.expression.sql for call in self._calls)

    def reads(self) -> set[Column]:
        return {*self._partition, *uses_of(call.expression for call in self._calls)}

    def unique_key(self) -> frozenset[Column]:
        """As after the usual deduplication."""
        return frozenset(self._partition)

    def rounded(self) -> set[Column]:
        return super().rounded() | {call.column for call in self._calls if call.is_rounded}

    def describe(self) -> str:
        labels = ", ".join(call.column.label for call in self._calls)
        if not self._partition:
            return f"Window: computes {labels} again over the stored groups"
        return f"Window by {listed(self._partition)}: reads each touched partition for {labels}"

    def probed(self) -> Iterable[tuple[Operator, list[Column]]]:
        return [(self.source, self._partition)]
