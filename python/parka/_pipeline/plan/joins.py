"""Joins. L and R are the inputs after the step, so only the sources' latest snapshots are ever searched."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .columns import WEIGHT, Column, Expression, all_of, listed, undone, union_all, uses_of, weighted
from .linear import Item, Project, UnionAll
from .lookup import values_of
from .operator import Delta, Operator, Search
from .probe import Equality, Probe
from .step import Step


@dataclass(frozen=True)
class Condition:
    """The rows of two inputs match if all of it holds. The other side of a row is found by the `keys`."""

    keys: list[Equality]
    others: list[Expression]

    def flipped(self) -> "Condition":
        return Condition([key.flipped() for key in self.keys], self.others)

    @property
    def sql(self) -> str:
        return all_of([*(key.sql() for key in self.keys), *(each.sql for each in self.others)])


class Join(Operator):
    def __init__(self, left: Operator, right: Operator, condition: Condition, offers: Iterable[Column]) -> None:
        super().__init__([left, right], offers)
        self.left, self.right, self.condition = left, right, condition

    def _left_of(self, step: Step, right_rows: str) -> str:
        """The rows of L that may match those stored rows."""
        return step.rows(self.left, Probe.of(right_rows, self.condition.keys))

    def _right_of(self, step: Step, left_rows: str) -> str:
        return step.rows(self.right, Probe.of(left_rows, self.condition.flipped().keys))

    def _paired(self, kind: str, left: str, right: str, more: Iterable[str] = ()) -> str:
        pairs = f"({left}) AS l {kind} JOIN ({right}) AS r ON {self.condition.sql}"
        return f"SELECT {listed([*self.columns, *more])} FROM {pairs}"

    def _from_right(self, step: Step, probe: Probe) -> str:
        """The pairs whose right row matches the probe."""
        found = step.store(step.rows(self.right, probe)).sql
        return self._paired("INNER", self._left_of(step, found), found)

    def reads(self) -> set[Column]:
        keys = self.condition.keys
        return {*(key.left for key in keys), *(key.right for key in keys), *uses_of(self.condition.others)}

    def unique_key(self) -> frozenset[Column]:
        return self.left.unique_key()

    def _described(self, kind: str) -> str:
        parts = [*(key.sql() for key in self.condition.keys), *(each.sql for each in self.condition.others)]
        return f"{kind}: {' AND '.join(parts) or 'every pair'}"

    def probed(self) -> Iterable[tuple[Operator, list[Column]]]:
        keys = self.condition.keys
        return (self.left, [key.left for key in keys]), (self.right, [key.right for key in keys])

    def searches(self, columns: list[Column]) -> Iterator[Search]:
        """The other side is searched by the join's keys, as `probed` says."""
        is_right = self.left.offers.isdisjoint(columns) and not self.right.offers.isdisjoint(columns)
        first = self.right if is_right else self.left
        return first.searches([column for column in columns if column in first.offers])


class InnerJoin(Join):
    def __init__(self, left: Operator, right: Operator, condition: Condition) -> None:
        super().__init__(left, right, condition, left.offers | right.offers)

    def changes(self, step: Step) -> Delta | None:
        """Δ(L ⋈ R) = ΔL ⋈ R + L ⋈ ΔR - ΔL ⋈ ΔR"""
        left, right = step.net_changes(self.left), step.net_changes(self.right)
        terms = []
        if left:
            terms.append(self._paired("INNER", left.sql, self._right_of(step, left.sql), [WEIGHT]))
        if right:
            terms.append(self._paired("INNER", self._left_of(step, right.sql), right.sql, [WEIGHT]))

        if left and right:
            terms.append(self._paired("INNER", left.sql, right.sql, [f"-l.{WEIGHT} * r.{WEIGHT} AS {WEIGHT}"]))
            return Delta(union_all(terms))
        only = left or right
        return only and Delta(terms[0], only.may_remove)

    def rows(self, step: Step, probe: Probe | None) -> str:
        if probe is None:
            return self._paired("INNER", self.left.rows(step, None), self.right.rows(step, None))

        left, right = probe.on(self.left.offers), probe.on(self.right.offers)
        if right and (not left or _variety(step, right) > _variety(step, left)):
            return self._from_right(step, right)
        found = step.store(step.rows(self.left, left)).sql
        return self._paired("INNER", found, self._right_of(step, found))

    def describe(self) -> str:
        return self._described("Inner join")


def _variety(step: Step, probe: Probe) -> int:
    """A column with many values is likely to have few rows for each."""
    return max(values.count for values in values_of(step, probe).values())


class RowByRowJoin(Join):
    """A join J in which each left row gives what it does by itself, from the right rows that it matches.

    So J is linear in L, though not in R. These are the left, semi and anti joins, and subqueries.
    """

    @abstractmethod
    def _joined(self, left: str, right: str, carried: list[str]) -> str:
        """J(left, right), where each result has the `carried` columns of its left row."""

    def changes(self, step: Step) -> Delta | None:
        """ΔJ(L, R) = J(ΔL, R - ΔR) + J(T, R) - J(T, R - ΔR), where T are the rows of L that ΔR may match"""
        left, right = step.net_changes(self.left), step.net_changes(self.right)
        if not right:
            return left and Delta(self._joined(left.sql, self._right_of(step, left.sql), [WEIGHT]), left.may_remove)

        columns = self.left.columns
        touched = step.store(weighted(self._left_of(step, right.sql), columns))
        if not left and not touched.num_rows:
            return None
        changed = [weighted(left.sql, columns, WEIGHT)] if left else []
        against_old = union_all([*changed, weighted(touched.sql, columns, -1)])

        now = step.store(self._right_of(step, against_old)).sql
        before = undone(now, right.sql, self.right.columns)
        return Delta(union_all([self._joined(against_old, before, [WEIGHT]), self._joined(touched.sql, now, [WEIGHT])]))

    def rows(self, step: Step, probe: Probe | None) -> str:
        served = probe and probe.on(self.left.offers)
        if served is None:
            return self._joined(self.left.rows(step, None), self.right.rows(step, None), [])
        found = step.store(step.rows(self.left, served)).sql
        return self._joined(found, self._right_of(step, found), [])


class LeftJoin(RowByRowJoin):
    def __init__(self, left: Operator, right: Operator, condition: Condition) -> None:
        super().__init__(left, right, condition, left.offers | right.offers)

    def _joined(self, left: str, right: str, carried: list[str]) -> str:
        return self._paired("LEFT", left, right, (f"l.{name}" for name in carried))

    def rows(self, step: Step, probe: Probe | None) -> str:
        """A left row without a match has nulls on the right, so a probe there that has no null needs only pairs."""
        right = probe and not probe.on(self.left.offers) and probe.on(self.right.offers)
        if right and not all(values.has_null for values in values_of(step, right).values()):
            return self._from_right(step, right)
        return super().rows(step, probe)

    def describe(self) -> str:
        return self._described("Left join")


class SemiJoin(RowByRowJoin):
    def __init__(self, left: Operator, right: Operator, condition: Condition) -> None:
        super().__init__(left, right, condition, left.offers)

    def _joined(self, left: str, right: str, carried: list[str]) -> str:
        return self._paired("SEMI", left, right, (f"l.{name}" for name in carried))

    def describe(self) -> str:
        return self._described("Semi join")


class AntiJoin(RowByRowJoin):
    def __init__(self, left: Operator, right: Operator, condition: Condition) -> None:
        super().__init__(left, right, condition, left.offers)

    def _joined(self, left: str, right: str, carried: list[str]) -> str:
        return self._paired("ANTI", left, right, (f"l.{name}" for name in carried))

    def describe(self) -> str:
        return self._described("Anti join")


class SubqueryJoin(RowByRowJoin):
    """Gives each left row the `column` `PREFIX (SELECT selected FROM R WHERE condition)`, as with EXISTS or `x IN`."""

    def __init__(
        self,
        left: Operator,
        right: Operator,
        condition: Condition,
        prefix: Expression,
        selected: Expression,
        column: Column,
    ) -> None:
        super().__init__(left, right, condition, [*left.offers, column])
        self._prefix, self._selected, self._column = prefix, selected, column

    def _joined(self, left: str, right: str, carried: list[str]) -> str:
        value = f"{self._prefix.sql} (SELECT {self._selected.sql} FROM ({right}) AS r WHERE {self.condition.sql})"
        items = (f"{value} AS {column}" if column is self._column else column for column in self.columns)
        return f"SELECT {listed([*items, *carried])} FROM ({left}) AS l"

    def reads(self) -> set[Column]:
        return super().reads() | self._prefix.uses | self._selected.uses

    def describe(self) -> str:
        return self._described("Subquery")


def full_join(left: Operator, right: Operator, condition: Condition) -> Operator:
    """L ⟗ R = L ⟕ R + the rows of R without a match, with nulls on the left"""
    nulls = [Item(Expression.of(f"CAST(NULL AS {column.type})"), [column]) for column in sorted(left.offers)]
    unmatched = Project(AntiJoin(right, left, condition.flipped()), nulls)
    return UnionAll([LeftJoin(left, right, condition), unmatched], sorted(left.offers | right.offers))
