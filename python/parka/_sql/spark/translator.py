"""Translates the queries of one statement. It knows the statement's sources and its common tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from ..._duckdb import quoted
from ..._errors import BadInputError
from ..syntax import allow_only, refuse, sql_text
from . import selects, types
from .calls import stand_in
from .casts import cast
from .coercion import common_type
from .expressions import Expressions
from .functions.time_zones import SESSION_ZONE, duckdb_zone
from .rows import Relation, Rows, relation, select_list
from .scope import Column, Scope
from .types import Type
from .values import Value, failure, sql

if TYPE_CHECKING:
    from ..engine import Connection


def _widened(cell: Value, kind: Type) -> Value:
    """A decimal that overflows its column of VALUES is an error. Spark makes it a null that its own plans overlook."""
    own_digits, digits = cell.type.precision - cell.type.scale, kind.precision - kind.scale
    if kind.kind != types.Kind.DECIMAL or cell.kind != types.Kind.DECIMAL or own_digits <= digits:
        return cast(cell, kind)
    overflow = failure(f"a number in VALUES does not fit in {kind}, the type of its column; write a CAST", kind)
    return sql("CASE WHEN {0} IS NOT NULL THEN coalesce({1}, {2}) END", kind, cell, cast(cell, kind), overflow)


class Translator:
    def __init__(self, connection: "Connection") -> None:
        self.standard = connection.engine.standard
        self._connection = connection
        self._common: dict[str, Rows] = {}  # By name in lower case. The SQL of each is our name for it.
        self._numbers = count(1)
        zone = connection.engine.time_zone or ""
        # DuckDB knows the machine's zone, and the proper spelling of one such as 'europe/oslo'.
        SESSION_ZONE.set(zone if duckdb_zone(zone) else connection.rows("SELECT current_setting('TimeZone')")[0][0])

    def new_alias(self) -> str:
        return quoted(f"$from{next(self._numbers)}")

    def describe(self, query: str) -> Rows:
        """Has DuckDB bind one of its own queries, without running it."""
        names, kinds = self._connection.bind(query)
        intervals = types.DAY_TIME if self._connection.engine.has_durations() else types.CALENDAR_INTERVAL
        return Rows(query, names, [types.of_duckdb(kind, intervals) for kind in kinds])

    def type_in_duckdb(self, expression: str) -> Type:
        _, [kind] = self._connection.bind(f"SELECT {expression}")
        return types.of_duckdb(kind)

    def by_duckdb(self, template: str, *operands: Value) -> Value:
        return sql(template, self.type_in_duckdb(template.format(*map(stand_in, operands))), *operands)

    def evaluate(self, value: Value) -> Any:
        return self._connection.rows(f"SELECT {value.sql}")[0][0]

    def table(self, name: str, alias: str | None = None) -> Relation:
        """A common table, or one of the engine's."""
        rows = self._common.get(name.lower()) or replace(self.describe(f"FROM {quoted(name)}"), sql=quoted(name))
        return relation(rows.sql, alias or self.new_alias(), rows.names, rows.types)

    def projection(self, columns: Sequence[Column], clauses: str = "") -> Rows:
        return Rows.of(f"SELECT {select_list(columns)} {clauses}", columns)

    def expressions(self, columns: Sequence[Column] = ()) -> Expressions:
        return Expressions(self, Scope(columns))

    def values(self, node: exp.Expr, outer: Scope | None) -> Rows:
        inner = Expressions(self, Scope([], outer))
        rows = [[inner.argument(cell) for cell in row.expressions] for row in node.expressions]
        if len({len(row) for row in rows}) != 1:
            raise BadInputError("the rows of VALUES differ in length")
        columns = zip(*rows, strict=True)
        kinds = [common_type([cell.type for cell in column], "VALUES", with_strings=False) for column in columns]
        texts = (", ".join(_widened(cell, kind).sql for cell, kind in zip(row, kinds, strict=True)) for row in rows)
        names = [cell.name or f"col{position + 1}" for position, cell in enumerate(rows[0])]
        source = relation(f"(VALUES ({'), ('.join(texts)}))", self.new_alias(), names, kinds)
        return self.projection(source.columns, f"FROM {source.sql}")

    def _set_operation(self, node: exp.SetOperation, outer: Scope | None) -> Rows:
        allow_only(
            node, node.key.upper(), "this", "expression", "distinct", "with_", "by_name", *selects.ORDER_AND_LIMIT
        )
        left, right = self.query(node.this, outer), self.query(node.expression, outer)
        if node.args.get("by_name"):
            names = list({name.lower(): name for name in reversed(left.names + right.names)}.values())
            names.sort(key=(left.names + right.names).index)
            left, right = self._by_name(left, names), self._by_name(right, names)
        word = node.key.upper() + ("" if node.args.get("distinct") else " ALL")
        if len(left.types) != len(right.types):
            raise BadInputError(f"the sides of {word} have {len(left.types)} and {len(right.types)} columns")
        kinds = [common_type(pair, word) for pair in zip(left.types, right.types, strict=True)]
        return Rows(f"({left.cast_to(kinds).sql}) {word} ({right.cast_to(kinds).sql})", left.names, kinds)

    def _by_name(self, rows: Rows, names: Sequence[str]) -> Rows:
        source = rows.as_relation(self.new_alias())
        own, missing = {column.name.lower(): column.value for column in source.columns}, Value("NULL", types.VOID)
        return self.projection([Column(name, own.get(name.lower(), missing)) for name in names], f"FROM {source.sql}")

    def _recursive(self, common: exp.Expr, name: str, outer: Scope | None) -> Rows:
        """The rows so far have the first side's types, widened until they hold the second side's too."""
        rows = self.query(common.this.this, outer)
        for _ in range(4):
            self._common[common.alias.lower()] = Rows(name, common.alias_column_names or rows.names, rows.types)
            rows, before = self.query(common.this, outer), rows
            if rows.types == before.types:
                return rows
        raise BadInputError(f"the types of {common.alias} grow at each step; write a CAST")

    def define(self, clause: exp.Expr | None, outer: Scope | None = None) -> str:
        """Translates a WITH, whose tables are known from then on."""
        if clause is None:
            return ""
        definitions = []
        for common in clause.expressions:
            name = quoted(f"$with{next(self._numbers)}")
            recurses = clause.args.get("recursive") and isinstance(common.this, exp.Union)
            rows = self._recursive(common, name, outer) if recurses else self.query(common.this, outer)
            names = common.alias_column_names or rows.names
            if len(names) != len(rows.names):
                raise BadInputError(f"{common.alias} has {len(rows.names)} columns, but {len(names)} names")
            self._common[common.alias.lower()] = Rows(name, names, rows.types)
            definitions.append(f"{name} AS ({rows.sql})")
        return f"WITH {'RECURSIVE ' if clause.args.get('recursive') else ''}{', '.join(definitions)} "

    @contextmanager
    def _defining(self, clause: exp.Expr | None, outer: Scope | None) -> Iterator[str]:
        before = dict(self._common)
        try:
            yield self.define(clause, outer)
        finally:
            self._common = before

    def _body(self, node: exp.Expr, outer: Scope | None) -> Rows:
        match node:
            case exp.Select():
                return selects.translate(self, node, outer)
            case exp.SetOperation():
                rows = self._set_operation(node, outer)
            case exp.Subquery():
                allow_only(node, "a subquery", "this", "with_", *selects.ORDER_AND_LIMIT)
                rows = self.query(node.this, outer)
            case exp.Values():
                allow_only(node, "VALUES", "expressions", "alias", "with_", *selects.ORDER_AND_LIMIT)
                rows = self.values(node, outer)
                if len(node.alias_column_names) not in (0, len(rows.names)):
                    raise BadInputError(f"VALUES has {len(rows.names)} columns, but another number of names")
                rows = replace(rows, names=node.alias_column_names or rows.names)
            case _:
                raise refuse(f"the query {sql_text(node)}")
        is_renamed = isinstance(node, exp.Values) and node.alias_column_names
        if not is_renamed and not any(map(node.args.get, selects.ORDER_AND_LIMIT)):
            return rows
        return selects.Select(self, node, rows.as_relation(self.new_alias()), outer).ordered()

    def query(self, node: exp.Expr, outer: Scope | None = None) -> Rows:
        with self._defining(node.args.get("with_"), outer) as common:
            rows = self._body(node, outer)
        return replace(rows, sql=f"{common}({rows.sql})") if common else rows
