"""Columns and expressions, and the pieces of SQL that every operator needs.

Each column of a plan has a name that no other has, so an expression means the same wherever it stands.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

WEIGHT = "_weight"
"""The column of a change that says how many copies of a row came, or if it is negative how many went."""
NAME = re.compile(r"\b_c\d+\b")
OUT_OF_REACH = "it uses a column where parka cannot follow it, as in a subquery two levels down"

_INTEGERS = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)")
# Their values can be equal in SQL and yet differ, as 0.0 and -0.0 do, or a month and 30 days.
_LOOSELY_EQUAL = re.compile(r"FLOAT|DOUBLE|INTERVAL|VARIANT")


class NotIncremental(Exception):
    """The query has to be recomputed whole. The text says why, and follows "as"."""


@dataclass(eq=False)
class Column:
    """`label` is for people, and `type` is DuckDB's name for it."""

    number: int
    label: str
    type: str = ""

    def __str__(self) -> str:
        return f"_c{self.number}"

    def __lt__(self, other: "Column") -> bool:
        return self.number < other.number

    @property
    def is_integer(self) -> bool:
        return _INTEGERS.fullmatch(self.type) is not None

    def compares_plainly(self, other: "Column") -> bool:
        """Whether `=` between the two needs no cast under which different values could become equal."""
        return self.type == other.type or (self.is_integer and other.is_integer)


@dataclass(frozen=True)
class Expression:
    sql: str
    uses: frozenset[Column]

    @classmethod
    def of(cls, sql: str, *uses: Column) -> "Expression":
        return cls(sql, frozenset(uses))

    @property
    def column(self) -> Column | None:
        """The column that it is, if it is no more than that."""
        return next((column for column in self.uses if str(column) == self.sql), None)


def uses_of(expressions: Iterable[Expression]) -> set[Column]:
    return {column for expression in expressions for column in expression.uses}


def listed(items: Iterable[object]) -> str:
    """A select list. SQL has no rows without columns, so it may be a constant."""
    return ", ".join(map(str, items)) or "true AS _nothing"


def all_of(conditions: Iterable[str]) -> str:
    return " AND ".join(f"({condition})" for condition in conditions) or "true"


def union_all(queries: Iterable[str]) -> str:
    return " UNION ALL ".join(f"({query})" for query in queries)


def group_by(items: Iterable[object]) -> str:
    text = ", ".join(map(str, items))
    return text and f"GROUP BY {text}"


def telling_apart(columns: Iterable[Column]) -> list[str]:
    """Expressions on which two rows agree only if they are the same in every way."""
    columns = list(columns)
    texts = [f"CAST({column} AS VARCHAR)" for column in columns if _LOOSELY_EQUAL.search(column.type)]
    return [*map(str, columns), *texts]


def weighted(rows: str, columns: list[Column], weight: object = 1) -> str:
    return f"SELECT {listed(columns)}, CAST({weight} AS BIGINT) AS {WEIGHT} FROM ({rows})"


def netted(changes: str, columns: list[Column]) -> str:
    """The same change, with each row once, and without the rows that came as often as they went."""
    return (
        f"SELECT {listed(columns)}, CAST(sum({WEIGHT}) AS BIGINT) AS {WEIGHT} FROM ({changes}) "
        f"{group_by(telling_apart(columns))} HAVING sum({WEIGHT}) <> 0"
    )


def copies(changes: str, columns: list[Column], sign: str = "") -> str:
    """The rows that a net change adds, each as often as it does. With the `sign` "-", those that it removes."""
    return f"SELECT {listed(columns)} FROM (SELECT *, unnest(range({sign}{WEIGHT})) FROM ({changes}))"


def undone(rows: str, changes: str, columns: list[Column]) -> str:
    """Rows as they were before a change. Where `rows` are only some, so is the result."""
    both = union_all([weighted(rows, columns), weighted(changes, columns, f"-{WEIGHT}")])
    return copies(netted(both, columns), columns)
