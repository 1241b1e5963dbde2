"""A translated query, and how it stands in another's FROM."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..._duckdb import quoted
from .casts import cast
from .scope import Column
from .types import Type
from .values import Value


@dataclass(frozen=True)
class Relation:
    """`sql` can follow FROM."""

    sql: str
    columns: list[Column]


def select_list(columns: Iterable[Column]) -> str:
    return ", ".join(f"{column.value.sql} AS {quoted(column.name)}" for column in columns)


def _distinct_names(names: Iterable[str]) -> list[str]:
    """Spark lets a query have one name twice, and DuckDB needs to tell them apart."""
    distinct: dict[str, str] = {}
    for position, name in enumerate(names):
        own = f"${position}" if name.lower() in distinct else name
        distinct[own.lower()] = own
    return list(distinct.values())


def relation(source: str, alias: str, names: Sequence[str], kinds: Sequence[Type]) -> Relation:
    """`alias` is ours. It starts with a dollar, so that it hides no other alias and no lambda's variable hides it."""
    own = [quoted(name) for name in _distinct_names(names)]
    values = (Value(f"{alias}.{name}", kind, is_cheap=True) for name, kind in zip(own, kinds, strict=True))
    columns = [Column(name, value) for name, value in zip(names, values, strict=True)]
    return Relation(f"{source} AS {alias}({', '.join(own)})", columns)


@dataclass(frozen=True)
class Rows:
    sql: str
    names: list[str]
    types: list[Type]

    @classmethod
    def of(cls, sql: str, columns: Sequence[Column]) -> "Rows":
        return cls(sql, [column.name for column in columns], [column.value.type for column in columns])

    def as_relation(self, alias: str) -> Relation:
        return relation(f"({self.sql})", alias, self.names, self.types)

    def cast_to(self, kinds: Sequence[Type]) -> "Rows":
        if list(kinds) == self.types:
            return self
        source = self.as_relation('"$uncast"')
        columns = [Column(each.name, cast(each.value, kind)) for each, kind in zip(source.columns, kinds, strict=True)]
        return Rows.of(f"SELECT {select_list(columns)} FROM {source.sql}", columns)
