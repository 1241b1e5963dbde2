"""The values that an aggregate stores for each group, and how a change updates each kind.

In the SQL of these classes, `old` is the stored group, whose columns are null if it is new, and `change` has the
columns of `of_changes` for that group.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from .columns import WEIGHT, Column, Expression, all_of


@dataclass(frozen=True)
class Cell(ABC):
    """Aggregates `argument` over the rows for which `only` holds."""

    column: Column
    argument: Expression
    only: Expression | None = None

    def reads(self) -> frozenset[Column]:
        return self.argument.uses | (self.only.uses if self.only else frozenset())

    def _filter(self, *more: str) -> str:
        conditions = [*more, *([self.only.sql] if self.only else [])]
        return f" FILTER (WHERE {all_of(conditions)})" if conditions else ""

    @abstractmethod
    def of_rows(self) -> str:
        """Its value, from all the rows of a group."""

    @abstractmethod
    def of_changes(self) -> dict[str, str]:
        """What it needs to know of a group's changed rows, by name."""

    @abstractmethod
    def updated(self) -> str:
        """Its value after the change, unless it is stale."""

    def is_stale(self) -> str | None:
        """The condition under which only the group's rows can tell its value. None if that is never so."""
        return None


class Additive(Cell):
    def updated(self) -> str:
        total = f"coalesce(old.{self.column}, 0) + coalesce(change.{self.column}, 0)"
        return f"CAST({total} AS {self.column.type})"


class Count(Additive):
    """count(R + ΔR) = count(R) + Σ weight"""

    def of_rows(self) -> str:
        return f"count({self.argument.sql}){self._filter()}"

    def of_changes(self) -> dict[str, str]:
        return {str(self.column): f"sum({WEIGHT}){self._filter(f'({self.argument.sql}) IS NOT NULL')}"}


class Total(Additive):
    """sum(R + ΔR) = sum(R) + Σ weight * value, which is exact for integers and decimals. Without values it is 0."""

    def of_rows(self) -> str:
        return f"CAST(coalesce(sum({self.argument.sql}){self._filter()}, 0) AS {self.column.type})"

    def of_changes(self) -> dict[str, str]:
        return {str(self.column): f"sum(CAST({self.argument.sql} AS {self.column.type}) * {WEIGHT}){self._filter()}"}


class Extreme(Cell):
    """The old one stands against the values that came, unless a value went that may have been it."""

    aggregate: str
    beats: str

    def of_rows(self) -> str:
        return f"{self.aggregate}({self.argument.sql}){self._filter()}"

    def of_changes(self) -> dict[str, str]:
        call = f"{self.aggregate}({self.argument.sql})"
        return {
            f"came{self.column}": call + self._filter(f"{WEIGHT} > 0"),
            f"went{self.column}": call + self._filter(f"{WEIGHT} < 0"),
        }

    def updated(self) -> str:
        old, came = f"old.{self.column}", f"change.came{self.column}"
        return f"CASE WHEN {old} IS NULL OR {came} {self.beats} {old} THEN {came} ELSE {old} END"

    def is_stale(self) -> str:
        old, came, went = f"old.{self.column}", f"change.came{self.column}", f"change.went{self.column}"
        return f"{went} = {old} AND NOT coalesce({came} {self.beats}= {old}, false)"


class Least(Extreme):
    aggregate, beats = "min", "<"


class Greatest(Extreme):
    aggregate, beats = "max", ">"


class Recomputed(Cell):
    """Any other aggregate, whose whole call is the `argument`. Each change has the group's rows read again."""

    def of_rows(self) -> str:
        return self.argument.sql

    def of_changes(self) -> dict[str, str]:
        return {}

    def updated(self) -> str:
        return f"CAST(NULL AS {self.column.type})"

    def is_stale(self) -> str:
        return "true"
