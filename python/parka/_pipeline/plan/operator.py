"""What every operator of a plan can do.

An operator's output is a bag of rows. A change to it is a bag with weights: the output after a step, less that before.
Operators compute nothing themselves. They write SQL, which DuckDB runs when the step stores or hands on its rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .columns import OUT_OF_REACH, Column, NotIncremental
from .probe import Probe

if TYPE_CHECKING:
    from .step import Step


@dataclass(frozen=True)
class Delta:
    """A change, as a query of an operator's columns and WEIGHT. One row may be in it several times.

    Unless it `may_remove` rows, every weight is 1.
    """

    sql: str
    may_remove: bool = True


@dataclass(frozen=True)
class Search:
    """That steps look for the rows of a source by some of its columns, or with none read all of them."""

    source: str
    columns: tuple[str, ...]


class Operator(ABC):
    """`offers` are the columns that it can give, and `columns` those that are required of it."""

    def __init__(self, inputs: list["Operator"], offers: Iterable[Column]) -> None:
        self.inputs, self.offers = inputs, frozenset(offers)
        self.columns: list[Column] = []

    # The algebra.

    @abstractmethod
    def changes(self, step: "Step") -> Delta | None:
        """How the step changes the output, or None if it does not. Callers ask `step.changes`, which remembers."""

    @abstractmethod
    def rows(self, step: "Step", probe: Probe | None) -> str:
        """A part of the output after the step, with at least the rows that match. None asks for the whole output."""

    # Planning.

    def reads(self) -> set[Column]:
        """The columns of its inputs that it needs for the required ones, other than those that it passes on."""
        return set()

    def wanted_of(self, source: "Operator") -> list[Column]:
        return sorted(source.offers & {*self.columns, *self.reads()})

    def require(self, columns: Iterable[Column]) -> None:
        self.columns = sorted({*self.columns, *columns})
        if not self.reads() <= {column for each in self.inputs for column in each.offers}:
            raise NotIncremental(OUT_OF_REACH)
        for each in self.inputs:
            each.require(self.wanted_of(each))

    def estimate_rows(self) -> int:
        return max((each.estimate_rows() for each in self.inputs), default=0)

    def unique_key(self) -> frozenset[Column]:
        """Columns that are likely to tell its rows apart, or none. Only the order of joins depends on them."""
        return frozenset()

    def is_stored(self) -> bool:
        """Whether its whole output can be had without reading a source."""
        return all(each.is_stored() for each in self.inputs)

    def rounded(self) -> set[Column]:
        """The columns whose last digits can differ between two evaluations over the same rows.

        A row that has one never cancels against its own second evaluation, so only the hop's table may receive it.
        """
        if any(each.rounded() & set(each.columns) for each in self.inputs):
            raise NotIncremental("it goes on to join or group by a window's sum of floating-point numbers")
        return set()

    # Explaining.

    @abstractmethod
    def describe(self) -> str:
        """What it does, and how it is kept."""

    def probed(self) -> Iterable[tuple["Operator", list[Column]]]:
        """The inputs that `changes` asks for rows, each with the columns of the probe."""
        return ()

    def searches(self, columns: list[Column]) -> Iterator[Search]:
        """What `rows` reads for a probe of these columns."""
        for each in self.inputs:
            yield from each.searches([column for column in columns if column in each.offers])

    def walk(self) -> list["Operator"]:
        """It and all beneath it, each once and after its inputs."""
        return list(dict.fromkeys([*(below for each in self.inputs for below in each.walk()), self]))
