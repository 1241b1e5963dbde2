"""The operators that treat each row by itself. For any such f, the change of f(R) is f(ΔR)."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from .columns import WEIGHT, Column, Expression, NotIncremental, all_of, listed, union_all, uses_of
from .operator import Delta, Operator, Search
from .probe import Probe, matching
from .step import Step


class RowWise(Operator):
    """It may add columns, and as a rule `passes_on` those of its input."""

    def __init__(self, source: Operator, added: list[Column], passes_on: bool = True) -> None:
        super().__init__([source], [*(source.offers if passes_on else ()), *added])
        self.source = source

    @abstractmethod
    def _applied(self, rows: str, carried: list[str]) -> str:
        """f(rows), where each result has the `carried` columns of the row that gave it."""

    def _originals(self) -> dict[Column, Column]:
        """The added columns that are copies, each with the column of the input that it copies."""
        return {}

    def changes(self, step: Step) -> Delta | None:
        """Δf(R) = f(ΔR)"""
        delta = step.changes(self.source)
        return delta and Delta(self._applied(delta.sql, [WEIGHT]), delta.may_remove)

    def rows(self, step: Step, probe: Probe | None) -> str:
        served = probe and probe.through(self._originals()).on(self.source.offers)
        return matching(self._applied(self.source.rows(step, served), []), probe, served)

    def unique_key(self) -> frozenset[Column]:
        shown = {original: copy for copy, original in self._originals().items()}
        return frozenset(shown.get(column, column) for column in self.source.unique_key())

    def rounded(self) -> set[Column]:
        if self.source.rounded() & self.reads():
            raise NotIncremental("it chooses rows by a window's sum of floating-point numbers")
        return self.source.rounded()

    def searches(self, columns: list[Column]) -> Iterator[Search]:
        return super().searches([self._originals().get(column, column) for column in columns])


class Filter(RowWise):
    def __init__(self, source: Operator, conditions: list[Expression]) -> None:
        super().__init__(source, [])
        self._conditions = conditions

    def _applied(self, rows: str, carried: list[str]) -> str:
        condition = all_of(each.sql for each in self._conditions)
        return f"SELECT {listed([*self.columns, *carried])} FROM ({rows}) WHERE {condition}"

    def reads(self) -> set[Column]:
        return uses_of(self._conditions)

    def describe(self) -> str:
        return f"Filter: {' AND '.join(each.sql for each in self._conditions)}"


@dataclass(frozen=True)
class Item:
    """An item of a select list. With `unnest` it may give several columns, and any number of rows."""

    expression: Expression
    columns: list[Column]
    unnests: bool = False


class Project(RowWise):
    def __init__(self, source: Operator, items: list[Item], passes_on: bool = True) -> None:
        super().__init__(source, [column for item in items for column in item.columns], passes_on)
        self._items = items

    def _needed(self) -> list[Item]:
        return [item for item in self._items if item.unnests or not set(item.columns).isdisjoint(self.columns)]

    def _originals(self) -> dict[Column, Column]:
        return {item.columns[0]: original for item in self._items if (original := item.expression.column)}

    def _applied(self, rows: str, carried: list[str]) -> str:
        passed = [*(column for column in self.columns if column in self.source.offers), *carried]
        items = self._needed()
        if not items and self.columns == self.source.columns:
            return rows
        if not any(item.unnests or len(item.columns) > 1 for item in items):
            named = (f"{item.expression.sql} AS {item.columns[0]}" for item in items)
            return f"SELECT {listed([*passed, *named])} FROM ({rows})"

        computed = f"SELECT {listed([*passed, *(item.expression.sql for item in items)])} FROM ({rows})"
        names = listed([*passed, *(column for item in items for column in item.columns)])
        return f"SELECT {listed([*self.columns, *carried])} FROM ({computed}) AS computed({names})"

    def reads(self) -> set[Column]:
        return uses_of(item.expression for item in self._needed())

    def rounded(self) -> set[Column]:
        below = self.source.rounded()
        items = [item for item in self._needed() if item.expression.uses & below]
        if any(item.unnests for item in items):
            return super().rounded()
        return below | {column for item in items for column in item.columns}

    def describe(self) -> str:
        unnested = [item.expression.sql for item in self._items if item.unnests]
        return f"Unnest: {', '.join(unnested)}" if unnested else ""


class Lateral(RowWise):
    """Joins each row to what a table function, such as `unnest`, makes of it. `call` names its own columns."""

    def __init__(self, source: Operator, call: Expression, columns: list[Column]) -> None:
        super().__init__(source, columns)
        self._call = call

    def _applied(self, rows: str, carried: list[str]) -> str:
        return f"SELECT {listed([*self.columns, *carried])} FROM ({rows}) AS given, {self._call.sql}"

    def reads(self) -> set[Column]:
        return set(self._call.uses)

    def describe(self) -> str:
        return f"Unnest: {self._call.sql}"


class UnionAll(Operator):
    """Every input offers the `columns`."""

    def __init__(self, inputs: list[Operator], columns: list[Column]) -> None:
        super().__init__(inputs, columns)

    def changes(self, step: Step) -> Delta | None:
        """Δ(R + S) = ΔR + ΔS"""
        deltas = [delta for each in self.inputs if (delta := step.changes(each))]
        terms = [f"SELECT {listed(self.columns)}, {WEIGHT} FROM ({delta.sql})" for delta in deltas]
        return Delta(union_all(terms), any(delta.may_remove for delta in deltas)) if deltas else None

    def rows(self, step: Step, probe: Probe | None) -> str:
        return union_all(f"SELECT {listed(self.columns)} FROM ({each.rows(step, probe)})" for each in self.inputs)

    def estimate_rows(self) -> int:
        return sum(each.estimate_rows() for each in self.inputs)

    def rounded(self) -> set[Column]:
        return {column for each in self.inputs for column in each.rounded()}

    def describe(self) -> str:
        return "Union"
