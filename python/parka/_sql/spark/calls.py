"""Translates a function's call with its clauses. The name decides: an entry of the table, refused, or DuckDB's own."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from sqlglot import exp

from ..._duckdb import quoted
from ..._errors import BadInputError, UnsupportedError
from ..syntax import allow_only, refuse, sql_text
from . import types
from .registry import Call, Entry, Lambda, Role, entry_named, spark_entry
from .scope import Column, Scope
from .spark_names import ADVICE, SPARK_FUNCTIONS
from .values import Value, constant
from .windows import window_sql

if TYPE_CHECKING:
    from .expressions import Expressions

CLAUSES = (exp.Window, exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)
NODES = (exp.Anonymous, *CLAUSES)
_NAMED_ARGUMENTS = (exp.PropertyEQ, exp.Kwarg)


def entry_of(node: exp.Expr) -> Entry | None:
    return spark_entry(node.name.lower()) if isinstance(node, exp.Anonymous) else None


def has_role(node: exp.Expr, role: Role) -> bool:
    entry = entry_of(node)
    return entry is not None and entry.role == role


def _take_clauses(outer: Expressions, node: exp.Expr) -> tuple[Call, list[exp.Expr], Expressions]:
    """The call, its arguments, and where to translate those."""
    clauses: list[exp.Expr] = []
    while isinstance(node, CLAUSES):
        clauses.append(node)
        node = node.this
    if not isinstance(node, exp.Anonymous):
        raise refuse(f"the expression {sql_text(clauses[0])}")

    call, entry, arguments = Call(node.name.lower(), outer.statement), entry_of(node), list(node.expressions)
    # sqlglot wraps the last argument in the clauses that stand inside the parentheses.
    while arguments and isinstance(arguments[-1], exp.IgnoreNulls | exp.RespectNulls | exp.Order):
        clauses.append(arguments[-1])
        arguments[-1] = arguments[-1].this
    if len(arguments) == 1 and isinstance(arguments[0], exp.Distinct):
        call.distinct, arguments = True, arguments[0].expressions

    aggregates = entry and entry.role == Role.AGGREGATE and not isinstance(next(iter(clauses), None), exp.Window)
    inner = outer.within(outer.scope.for_aggregate()) if aggregates else outer
    for clause in clauses:
        match clause:
            case exp.Window():
                call.window = window_sql(outer, clause)
            case exp.Filter():
                call.condition = inner.condition(clause.expression.this, "FILTER")
            case exp.IgnoreNulls():
                call.ignores_nulls = True
            case exp.WithinGroup() | exp.Order():
                keys = clause.expressions or clause.expression.expressions
                call.order = [inner.sort_key(key) for key in keys]
    return call, arguments, inner


def _check_clauses(call: Call, entry: Entry) -> None:
    aggregates = entry.role == Role.AGGREGATE
    for clause, given, allowed in (
        ("DISTINCT", call.distinct, aggregates),
        ("FILTER", call.condition is not None, aggregates),
        ("OVER", call.window is not None, aggregates or entry.role == Role.WINDOW),
        ("IGNORE NULLS", call.ignores_nulls, "IGNORE NULLS" in entry.clauses),
        ("ORDER BY", bool(call.order), "ORDER BY" in entry.clauses),
    ):
        if given and not allowed:
            raise BadInputError(f"{call.name} takes no {clause}")
    if entry.role == Role.WINDOW and call.window is None:
        raise BadInputError(f"{call.name} needs OVER")


def _lambda(outer: Expressions, node: exp.Lambda) -> Lambda:
    def apply(*variables: Value) -> Value:
        named = [Column(name.name, variable) for name, variable in zip(node.expressions, variables, strict=False)]
        return outer.within(Scope(named, outer.scope)).value(node.this)

    return Lambda(len(node.expressions), apply)


def _arguments(inner: Expressions, call: Call, nodes: list[exp.Expr]) -> list[Value | Lambda]:
    arguments: list[Value | Lambda] = []
    for node in nodes:
        is_star = isinstance(node, exp.Star | exp.Column) and node.is_star
        if is_star and call.name == "count" and len(nodes) == 1 and not call.distinct:
            if not isinstance(node, exp.Star):
                raise BadInputError(f"count({sql_text(node)}) is ambiguous; write count(*), or name the columns")
            arguments.append(constant(1, types.INT))
        elif is_star:
            arguments += (replace(column.value, name=column.name) for column in inner.star(node))
        else:
            arguments.append(_lambda(inner, node) if isinstance(node, exp.Lambda) else inner.argument(node))
    return arguments


def _of_spark(call: Call, entry: Entry, nodes: list[exp.Expr], inner: Expressions) -> Value:
    _check_clauses(call, entry)
    arguments = _arguments(inner, call, nodes)
    result = entry.apply(call, arguments)
    is_constant = entry.role == Role.SCALAR and all(isinstance(each, Value) and each.is_constant for each in arguments)
    return replace(result, is_constant=is_constant, is_literal=False, name=None)


def stand_in(value: Value) -> str:
    """SQL of the same type that reads no column, with which DuckDB can be asked for a result's type."""
    return value.sql if value.is_constant else f"CAST(NULL AS {value.type.duckdb})"


def _duckdb_lambda(inner: Expressions, node: exp.Lambda, items: Value | None) -> tuple[str, str]:
    """DuckDB's list functions pass a lambda an item and its position, and `list_reduce` two items."""
    if items is None or items.kind != types.Kind.ARRAY:
        raise refuse(f"the lambda {sql_text(node)} in this place")
    reduces = node.parent is not None and "reduce" in node.parent.name.lower()
    kinds = [items.type.element] * (2 if reduces else 1) + [types.BIGINT]
    variables = [
        Value(quoted(f"${name.name}"), kind, is_cheap=True) for name, kind in zip(node.expressions, kinds, strict=False)
    ]
    body, start = _lambda(inner, node).apply(*variables), f"lambda {', '.join(each.sql for each in variables)}"
    return f"{start}: {body.sql}", f"{start}: CAST(NULL AS {body.type.duckdb})"


def duckdb_arguments(inner: Expressions, nodes: list[exp.Expr]) -> tuple[str, str]:
    """The arguments of one of DuckDB's own functions, and their stand-ins."""
    pairs, first = [], None
    for node in nodes:
        if isinstance(node, exp.Lambda):
            pairs.append(_duckdb_lambda(inner, node, first))
            continue
        # A table function's options are also written `name = value`.
        is_option = isinstance(node, exp.EQ) and node.parent is not None and isinstance(node.parent.parent, exp.Table)
        is_named = is_option or isinstance(node, _NAMED_ARGUMENTS)
        name, value = (
            f"{quoted(node.this.name)} := " if is_named else "",
            inner.value(node.expression if is_named else node),
        )
        pairs.append((name + value.sql, name + stand_in(value)))
        first = first or value
    return ", ".join(real for real, _ in pairs), ", ".join(probe for _, probe in pairs)


def _of_duckdb(call: Call, nodes: list[exp.Expr], inner: Expressions) -> Value:
    arguments, stand_ins = duckdb_arguments(inner, nodes)
    if call.ignores_nulls:
        raise BadInputError(f"{call.name} takes no IGNORE NULLS")
    text = call.aggregate(quoted(call.name), types.VOID, Value(arguments, types.VOID)).sql
    probe = f"{quoted(call.name)}({stand_ins})" + ("" if call.window is None else " OVER ()")
    return Value(text, inner.statement.type_in_duckdb(probe))


def translate(outer: Expressions, node: exp.Expr, generates: bool = False) -> Value:
    """`generates` says that the call stands where a generator such as `explode` may."""
    call, arguments, inner = _take_clauses(outer, node)
    if isinstance(node, exp.Anonymous):
        allow_only(node, call.name, "this", "expressions")
    entry = entry_named(call.name, call.context)
    if entry is None and call.name in SPARK_FUNCTIONS:
        raise UnsupportedError(f"Spark's function {call.name} is not supported{ADVICE.get(call.name, '')}")
    if entry is None:
        return _of_duckdb(call, arguments, inner)
    if entry.role == Role.GENERATOR and not generates:
        raise BadInputError(f"{call.name} makes rows, so it cannot stand inside an expression")
    return _of_spark(call, entry, arguments, inner)
