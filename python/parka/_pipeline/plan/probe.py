"""A request for the rows that have certain values, as the other side of a join or the rest of a group needs."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from .columns import Column, all_of


@dataclass(frozen=True)
class Equality:
    left: Column
    right: Column
    matches_null: bool = False

    def flipped(self) -> "Equality":
        return replace(self, left=self.right, right=self.left)

    def sql(self, left_table: str = "", right_table: str = "") -> str:
        comparison = "IS NOT DISTINCT FROM" if self.matches_null else "="
        return f"{left_table}{self.left} {comparison} {right_table}{self.right}"


def same_values(columns: Iterable[Column]) -> list[Equality]:
    """As GROUP BY and PARTITION BY compare."""
    return [Equality(column, column, matches_null=True) for column in columns]


@dataclass(frozen=True)
class Probe:
    """Asks for the rows that match a row of the query `values`. In each key `left` is theirs, and `right` its."""

    values: str
    keys: tuple[Equality, ...]

    @classmethod
    def of(cls, values: str, keys: Iterable[Equality]) -> "Probe | None":
        """Without keys every row matches, which None stands for."""
        keys = tuple(keys)
        return cls(values, keys) if keys else None

    def on(self, columns: Collection[Column]) -> "Probe | None":
        """The wider probe that looks at those columns alone."""
        return Probe.of(self.values, (key for key in self.keys if key.left in columns))

    def through(self, originals: Mapping[Column, Column]) -> "Probe":
        """The same probe, of the columns that the sought ones are copies of."""
        return Probe(self.values, tuple(replace(key, left=originals.get(key.left, key.left)) for key in self.keys))


def matching(rows: str, probe: Probe | None, served: Probe | None = None) -> str:
    """The rows that match. `served` is the part of the probe by which they were found."""
    if probe is None or (served is not None and len(served.keys) == len(probe.keys)):
        return rows
    condition = all_of(key.sql("sought.", "given.") for key in probe.keys)
    return f"SELECT * FROM ({rows}) AS sought SEMI JOIN ({probe.values}) AS given ON {condition}"
