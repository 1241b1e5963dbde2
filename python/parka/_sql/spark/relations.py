"""Translates FROM: tables, subqueries, table functions, joins and lateral views."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlglot import exp

from ..._duckdb import quoted
from ..._errors import BadInputError
from ..syntax import allow_only, refuse, sql_text
from . import calls, types
from .coercion import coerced
from .expressions import Expressions
from .pivots import pivoted
from .registry import Role
from .rows import Relation, relation
from .scope import Column, Scope
from .spark_names import SPARK_FUNCTIONS
from .values import Value, member, sql

if TYPE_CHECKING:
    from .translator import Translator


def generated_columns(inner: Expressions, node: exp.Expr, keeps_empty: bool = False) -> list[Column] | None:
    """The columns of a generator such as `explode`, or None if `node` is none. DuckDB unnests them side by side."""
    if not calls.has_role(node, Role.GENERATOR):
        return None
    rows = calls.translate(inner, node, generates=True)
    if keeps_empty or node.name.lower().endswith("_outer"):
        rows = sql("CASE WHEN len({0}) > 0 THEN {0} ELSE CAST([NULL] AS {type}) END", rows.type, rows)
    row = Value(f"unnest({rows.sql})", rows.type.element)
    return [Column(name, member(row, position)) for position, name in enumerate(row.type.names)]


def renamed(columns: Sequence[Column], names: Sequence[str], what: str) -> list[Column]:
    if names and len(names) != len(columns):
        raise BadInputError(f"{what} has {len(columns)} columns, but {len(names)} names")
    return [replace(column, name=name) for column, name in zip(columns, names, strict=False)] or list(columns)


def _with_alias(source: Relation, node: exp.Expr, default: str = "") -> Relation:
    table = node.alias or default
    if not table and not node.alias_column_names:
        return source
    columns = renamed([each for each in source.columns if not each.needs_table], node.alias_column_names, table)
    return Relation(source.sql, [replace(column, table=table) for column in columns])


class Relations:
    """Translates the FROM of one query, which sees the names of `outer`."""

    def __init__(self, translator: Translator, outer: Scope | None) -> None:
        self._translator, self._outer = translator, outer

    def _seeing(self, columns: Sequence[Column]) -> Expressions:
        return Expressions(self._translator, Scope(columns, self._outer))

    def of_select(self, select: exp.Expr) -> Relation | None:
        start = select.args.get("from_")
        source = self.joined(self.item(start.this), select) if start else None
        for view in select.args.get("laterals") or ():
            source = self._with_view(source, view)
        return source

    def _with_view(self, source: Relation | None, view: exp.Expr) -> Relation:
        if source is None:
            return self.item(view)
        rows = self.item(view, source.columns)
        return Relation(f"{source.sql} CROSS JOIN {rows.sql}", source.columns + rows.columns)

    def item(self, node: exp.Expr, before: Sequence[Column] = ()) -> Relation:
        """`before` are the columns to its left, which a table function and a lateral subquery see."""
        translator, default_alias = self._translator, ""
        own_parts = ("this", "alias", "joins", "laterals", "pivots", "sample")
        match node:
            case exp.Table() if isinstance(node.this, exp.Identifier):
                allow_only(node, "FROM", *own_parts)
                source, default_alias = translator.table(node.name), node.name
            case exp.Table() | exp.Lateral() if isinstance(node.this, exp.Anonymous):
                allow_only(node, "a table function", *own_parts, "view", "outer")
                source = self._function(node.this, before, bool(node.args.get("outer")))
                default_alias = node.this.name
            case exp.Lateral() if isinstance(node.this, exp.Subquery):
                allow_only(node, "LATERAL", *own_parts)
                source = Relations(translator, Scope(before, self._outer)).item(node.this)
            case exp.Unnest():
                allow_only(node, "UNNEST", "expressions", "alias")
                source = self._function(exp.Anonymous(this="unnest", expressions=node.expressions), before, False)
            case exp.Subquery() if isinstance(node.this, exp.Table) or node.this.args.get("alias"):
                allow_only(node, "FROM", *own_parts)
                source = self.item(node.this)
                source = replace(source, sql=f"({source.sql})") if node.this.args.get("joins") else source
            case exp.Subquery():
                allow_only(node, "a subquery", *own_parts)
                source = translator.query(node.this, self._outer).as_relation(translator.new_alias())
            case exp.Values():
                allow_only(node, "VALUES", "expressions", *own_parts)
                source = translator.values(node, self._outer).as_relation(translator.new_alias())
            case _:
                raise refuse(f"{sql_text(node)} in FROM")

        source = _with_alias(source, node, default_alias)
        if sample := node.args.get("sample"):
            source = self._sampled(source, sample)
        for pivot in node.args.get("pivots") or ():
            source = _with_alias(pivoted(translator, self._seeing(source.columns), source, pivot), pivot)
        source = self.joined(source, node)
        for view in node.args.get("laterals") or ():
            source = self._with_view(source, view)
        return source

    def _function(self, node: exp.Anonymous, before: Sequence[Column], keeps_empty: bool) -> Relation:
        inner, name, translator = self._seeing(before), node.name.lower(), self._translator
        if columns := generated_columns(inner, node, keeps_empty):
            return translator.projection(columns).as_relation(translator.new_alias())
        if name == "range" and 1 <= len(node.expressions) <= 4:  # The fourth is a number of partitions.
            bounds = [coerced(inner.value(each), types.BIGINT, "an argument of range") for each in node.expressions[:3]]
            call = f"range({', '.join(bound.sql for bound in bounds)})"
            return relation(call, translator.new_alias(), ["id"], [types.BIGINT])
        if name in SPARK_FUNCTIONS:
            raise refuse(f"Spark's function {name} in FROM")

        arguments, stand_ins = calls.duckdb_arguments(inner, node.expressions)
        described = translator.describe(f"FROM {quoted(name)}({stand_ins})")
        return relation(f"{quoted(name)}({arguments})", translator.new_alias(), described.names, described.types)

    def _sampled(self, source: Relation, sample: exp.Expr) -> Relation:
        allow_only(sample, "TABLESAMPLE", "percent", "size")
        amount = self._seeing([]).value(sample.args.get("percent") or sample.args["size"])
        clause = f"WHERE random() * 100 < {amount.sql}" if sample.args.get("percent") else f"LIMIT {amount.sql}"
        rows = self._translator.projection(source.columns, f"FROM {source.sql} {clause}")
        sampled = rows.as_relation(self._translator.new_alias())
        pairs = zip(source.columns, sampled.columns, strict=True)
        return Relation(sampled.sql, [replace(old, value=new.value) for old, new in pairs])

    def joined(self, source: Relation, owner: exp.Expr) -> Relation:
        for join in owner.args.get("joins") or ():
            source = self._join(source, join)
        return source

    def _join(self, left: Relation, join: exp.Join) -> Relation:
        allow_only(join, "JOIN", "this", "on", "side", "kind", "using", "method")
        right = self.item(join.this, left.columns)
        filters = join.kind in ("SEMI", "ANTI")
        if join.method not in ("", "NATURAL", "ASOF") or (filters and join.side not in ("", "LEFT")):
            raise refuse(" ".join(filter(None, (join.method, join.side, join.kind, "JOIN"))))

        shared = [name.name for name in join.args.get("using") or ()]
        if join.method == "NATURAL":
            offered = {column.name.lower() for column in right.columns if not column.needs_table}
            shared = [each.name for each in left.columns if not each.needs_table and each.name.lower() in offered]
        columns = left.columns + right.columns
        if shared:
            condition, columns = self._using(left, right, shared, join.side)
        else:
            on = join.args.get("on")
            condition = self._seeing(columns).condition(on, "ON").sql if on else "true"
        if filters:
            own = {column.value.sql for column in left.columns}
            columns = [column for column in columns if column.value.sql in own]

        words = ("ASOF " if join.method == "ASOF" else "") + (join.kind if filters else join.side or "INNER")
        nested = f"({right.sql})" if join.this.args.get("joins") else right.sql
        if words == "INNER" and condition == "true":
            return Relation(f"{left.sql} CROSS JOIN {nested}", columns)
        return Relation(f"{left.sql} {words} JOIN {nested} ON {condition}", columns)

    def _using(self, left: Relation, right: Relation, names: list[str], side: str) -> tuple[str, list[Column]]:
        """The condition and the columns. As in Spark, the shared ones come first, and each is one side's own."""
        sides = [Expressions(self._translator, Scope(each.columns)) for each in (left, right)]
        visible = {column.value.sql: column for column in left.columns + right.columns if not column.needs_table}
        tests, shared, hidden, used = [], [], [], set()
        for name in names:
            own, other = (visible[each.value(exp.column(name, quoted=True)).sql] for each in sides)
            tests.append(sides[0].operator("=", own.value, other.value).sql)
            used |= {own.value.sql, other.value.sql}
            if side == "FULL":
                shared.append(Column(own.name, sides[0].operator("coalesce", own.value, other.value)))
                hidden += [own, other]
            else:
                shared.append(other if side == "RIGHT" else own)
                hidden.append(own if side == "RIGHT" else other)

        rest = [column for column in left.columns + right.columns if column.value.sql not in used]
        return " AND ".join(tests), shared + [replace(column, needs_table=True) for column in hidden] + rest
