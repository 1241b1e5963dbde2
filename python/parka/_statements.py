"""The ways into SQL from Python. DuckDB and sqlglot are imported only once one is used."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from ._arguments import Location, Options
from ._data import Data
from ._extras import require
from ._records import Commit
from ._result import Result

if TYPE_CHECKING:
    from ._table import HudiTable

Parameters: TypeAlias = Mapping[str, Any] | Sequence[Any]
"""Values for the SQL: a dict for each `:name`, or a list for each `?`."""
Updates: TypeAlias = Mapping[str, str]
"""The SQL expression that gives each named column its new value."""


def sql_module(name: str) -> ModuleType:
    require("duckdb", "sql")
    require("sqlglot", "sql")
    return require(f"parka._sql.{name}", "sql")


def sql(
    query: str,
    /,
    parameters: Parameters | None = None,
    *,
    tables: Mapping[str, HudiTable | Data] | None = None,
    warehouse: Location | None = None,
    consistent: bool = False,
    options: Options | None = None,
    storage_options: Options | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
    **named_tables: HudiTable | Data,
) -> Result:
    """Runs a statement of Hudi's Spark SQL, or several between semicolons, and returns the last one's result.

    Keywords and `tables` name the tables: each is a `HudiTable`, a scan, a frame, Arrow data, or the path of a table or
    of files. Any other name is a folder of `warehouse`. `parameters` fills each `:name` from a dict, or each `?` from a
    list. The options are those of `HudiTable`, for the tables that are given by path.

    With `consistent` the warehouse is a mirror's lake, and each statement reads its tables as of one source
    transaction.
    """
    session = sql_module("session").Session(
        {**(tables or {}), **named_tables},
        warehouse,
        options,
        storage_options,
        memory_limit,
        threads,
        consistent=consistent,
    )
    result: Result = list(session.run(query, parameters))[-1]
    return result


@dataclass(frozen=True)
class Clause:
    """A WHEN of a merge. An update or insert without `updates` takes every column but those `excepted`."""

    when: Literal["matched", "not matched", "not matched by source"]
    action: Literal["update", "insert", "delete"]
    predicate: str | None
    updates: Updates | None = None
    excepted: Iterable[str] | None = None


@dataclass
class TableMerger:
    """A merge being put together, as in delta-rs. Of the clauses for a row, the first whose predicate holds applies.

    Predicates and the values of `updates` are SQL expressions. Nothing happens until `execute`.
    """

    _table: HudiTable
    _source: HudiTable | Data = field(repr=False)
    _predicate: str
    _source_alias: str
    _target_alias: str
    _merge_schema: bool = False
    _clauses: list[Clause] = field(default_factory=list)

    def _add(self, clause: Clause) -> Self:
        names = [clause.excepted] if isinstance(clause.excepted, str) else list(clause.excepted or ())
        self._clauses.append(replace(clause, excepted=names))
        return self

    def when_matched_update(self, updates: Updates, predicate: str | None = None) -> Self:
        """Sets these columns of the rows that have a match in the source."""
        return self._add(Clause("matched", "update", predicate, updates))

    def when_matched_update_all(self, predicate: str | None = None, except_cols: Iterable[str] | None = None) -> Self:
        """Sets each column that the source has a column for, and keeps the others."""
        return self._add(Clause("matched", "update", predicate, excepted=except_cols))

    def when_matched_delete(self, predicate: str | None = None) -> Self:
        """Deletes the rows that have a match in the source."""
        return self._add(Clause("matched", "delete", predicate))

    def when_not_matched_insert(self, updates: Updates, predicate: str | None = None) -> Self:
        """Inserts a row with these columns, and nulls elsewhere, for each source row that has no match."""
        return self._add(Clause("not matched", "insert", predicate, updates))

    def when_not_matched_insert_all(
        self, predicate: str | None = None, except_cols: Iterable[str] | None = None
    ) -> Self:
        """Inserts the source rows that have no match, with nulls in the columns that the source lacks."""
        return self._add(Clause("not matched", "insert", predicate, excepted=except_cols))

    def when_not_matched_by_source_update(self, updates: Updates, predicate: str | None = None) -> Self:
        """Sets these columns of the rows that have no match in the source."""
        return self._add(Clause("not matched by source", "update", predicate, updates))

    def when_not_matched_by_source_delete(self, predicate: str | None = None) -> Self:
        """Deletes the rows that have no match in the source."""
        return self._add(Clause("not matched by source", "delete", predicate))

    def execute(self, parameters: Mapping[str, Any] | None = None) -> Commit:
        """Makes one commit. `parameters` fills each `:name` in the expressions."""
        commit: Commit = sql_module("builders").merge(self, parameters)
        return commit
